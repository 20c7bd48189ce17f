get_filename_component(firmware "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
if(NOT CMAKE_BUILD_EARLY_EXPANSION)
    file(GLOB_RECURSE portable CONFIGURE_DEPENDS "${firmware}/engine/*.c" "${firmware}/app/*.c")
    file(GLOB kernels CONFIGURE_DEPENDS "${firmware}/engine/kernels/*.S")
endif()

idf_component_register(
    SRCS cores.c display.c flash.c handover.c main.c memory.c serial.c
         "${firmware}/ports/littlefs/files.c" ${portable} ${kernels}
    PRIV_INCLUDE_DIRS "${firmware}"
    # Without esp_psram in the build, the profiles' PSRAM options would not exist.
    PRIV_REQUIRES esp_app_format esp_driver_i2c esp_driver_uart esp_driver_usb_serial_jtag
                  esp_partition esp_psram esp_timer joltwallet__littlefs)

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

set(QAPLA_DISPLAY sh1106 CACHE STRING "sh1106, ssd1306 or none")
set(QAPLA_SDA 8 CACHE STRING "The display's data pin")
set(QAPLA_SCL 9 CACHE STRING "The display's clock pin")
set(QAPLA_DISPLAY_OFFSET "" CACHE STRING "The display's first column; empty for the usual one")
set(QAPLA_FIRMWARE "" CACHE STRING "The name that status reports; empty for the ELF's hash")

if(NOT QAPLA_DISPLAY MATCHES "^(sh1106|ssd1306|none)$")
    message(FATAL_ERROR "QAPLA_DISPLAY is '${QAPLA_DISPLAY}'; use sh1106, ssd1306 or none.")
endif()
string(TOUPPER "${QAPLA_DISPLAY}" kind)
set(display QAPLA_DISPLAY_${kind} QAPLA_SDA=${QAPLA_SDA} QAPLA_SCL=${QAPLA_SCL})
if(NOT QAPLA_DISPLAY_OFFSET STREQUAL "")
    list(APPEND display QAPLA_DISPLAY_OFFSET=${QAPLA_DISPLAY_OFFSET})
endif()
set_property(SOURCE display.c PROPERTY COMPILE_DEFINITIONS ${display})

idf_build_get_property(profile QAPLA_PROFILE)
set_property(SOURCE main.c PROPERTY COMPILE_DEFINITIONS
    QAPLA_PROFILE="${profile}" QAPLA_FIRMWARE="${QAPLA_FIRMWARE}")
