# idf.py build flash monitor
cmake_minimum_required(VERSION 3.16)

# In a project of your own, put the library's folder in components/ instead.
get_filename_component(library "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
get_filename_component(name "${library}" NAME)
set(EXTRA_COMPONENT_DIRS "${library}")
set(COMPONENTS main "${name}" esp_adc esp_driver_gpio esp_driver_i2c esp_partition)

include($ENV{IDF_PATH}/tools/cmake/project.cmake)
project(example)
