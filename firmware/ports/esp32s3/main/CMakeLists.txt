get_filename_component(firmware "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT CMAKE_BUILD_EARLY_EXPANSION)
    file(GLOB_RECURSE arithmetic CONFIGURE_DEPENDS "${firmware}/engine/*.c" "${firmware}/data/*.c")
    file(GLOB_RECURSE portable CONFIGURE_DEPENDS
        "${firmware}/app/*.c" "${firmware}/ports/sensors/*.c")
    list(APPEND portable ${arithmetic})
    file(GLOB kernels CONFIGURE_DEPENDS "${firmware}/engine/kernels/*.S")
endif()

idf_component_register(
    SRCS button.c cores.c display.c flash.c handover.c i2c.c main.c memory.c radio.c sensor.c
         serial.c "${firmware}/ports/littlefs/files.c" ${portable} ${kernels}
    PRIV_INCLUDE_DIRS "${firmware}" "${firmware}/engine/include"
    # Without esp_psram in the build, the profiles' PSRAM options would not exist.
    PRIV_REQUIRES esp_adc esp_app_format esp_driver_gpio esp_driver_i2c esp_driver_uart
                  esp_driver_usb_serial_jtag esp_partition esp_psram esp_timer joltwallet__littlefs)

idf_component_get_property(littlefs joltwallet__littlefs COMPONENT_DIR)
target_include_directories(${COMPONENT_LIB} SYSTEM PRIVATE "${littlefs}/src" "${littlefs}/src/littlefs")
target_include_directories(${COMPONENT_LIB} PRIVATE "${QAPLA_EXPORT}")
target_compile_definitions(${COMPONENT_LIB} PRIVATE LFS_CONFIG=lfs_config.h)

# A warning that only a newer compiler knows should be seen, but should not stop a user's build.
get_target_property(options ${COMPONENT_LIB} COMPILE_OPTIONS)
set_property(TARGET ${COMPONENT_LIB} PROPERTY COMPILE_OPTIONS "$<FILTER:${options},EXCLUDE,^-Werror>")

# GCC would otherwise fuse a * b + c on the chip and not on the host, and the bits would differ.
target_compile_options(${COMPONENT_LIB} PRIVATE
    -ffp-contract=off -fno-math-errno -Wshadow -Wdouble-promotion -Wvla)
set_source_files_properties(${portable} PROPERTIES COMPILE_OPTIONS
    "-Wpedantic;-Wsign-compare;-Wunused-parameter")
# ESP-IDF adds -freorder-blocks to -Os. GCC's own -O2 leaves it off for Xtensa's short branches.
set_property(SOURCE ${arithmetic} APPEND PROPERTY COMPILE_OPTIONS -O2 -fno-reorder-blocks)

set(QAPLA_DISPLAY sh1106 CACHE STRING "sh1106, ssd1306 or none")
set(QAPLA_SDA 8 CACHE STRING "The display's data pin")
set(QAPLA_SCL 9 CACHE STRING "The display's clock pin")
set(QAPLA_DISPLAY_OFFSET "" CACHE STRING "The display's first column; empty for the usual one")
set(QAPLA_DISPLAY_RESET "" CACHE STRING "The pin that resets the display when low, if any")
set(QAPLA_DISPLAY_POWER "" CACHE STRING "The pin that powers the display when low, if any")
set(QAPLA_SENSOR_SDA ${QAPLA_SDA} CACHE STRING "The accelerometer's data pin")
set(QAPLA_SENSOR_SCL ${QAPLA_SCL} CACHE STRING "The accelerometer's clock pin")
set(QAPLA_SOIL_PIN 4 CACHE STRING "The soil probe's pin")
set(QAPLA_SOIL_DRY 0 CACHE STRING "Its millivolts that read as 0; with both at 0, it reads millivolts")
set(QAPLA_SOIL_WET 0 CACHE STRING "Its millivolts that read as 100")
set(QAPLA_FIRMWARE "" CACHE STRING "The name that status reports; empty for the ELF's hash")

if(NOT QAPLA_DISPLAY MATCHES "^(sh1106|ssd1306|none)$")
    message(FATAL_ERROR "QAPLA_DISPLAY is '${QAPLA_DISPLAY}'; use sh1106, ssd1306 or none.")
endif()
string(TOUPPER "${QAPLA_DISPLAY}" kind)
set(wiring QAPLA_DISPLAY_${kind})
set(record "version:2,display:${QAPLA_DISPLAY}")
foreach(name SDA SCL DISPLAY_OFFSET DISPLAY_RESET DISPLAY_POWER SENSOR_SDA SENSOR_SCL SOIL_PIN
             SOIL_DRY SOIL_WET)
    if(NOT QAPLA_${name} STREQUAL "")
        list(APPEND wiring QAPLA_${name}=${QAPLA_${name}})
        string(TOLOWER "${record},${name}:${QAPLA_${name}}" record)
    endif()
endforeach()
set_property(SOURCE display.c i2c.c main.c sensor.c PROPERTY COMPILE_DEFINITIONS ${wiring})

idf_build_get_property(profile QAPLA_PROFILE)
set_property(SOURCE main.c APPEND PROPERTY COMPILE_DEFINITIONS
    QAPLA_PROFILE="${profile}" QAPLA_FIRMWARE="${QAPLA_FIRMWARE}" QAPLA_WIRING="${record}")
