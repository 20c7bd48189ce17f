# Kconfig drops, without a word, an option that is misspelt or whose component is not in the build.
# The board would then run at 160 MHz, or without its PSRAM. So every default must have survived.
function(qapla_check_sdkconfig sdkconfig)
    file(STRINGS "${sdkconfig}" generated REGEX "CONFIG_")
    set(lost "")
    foreach(setting IN LISTS ARGN)
        string(REGEX REPLACE "^(.*)=n$" "# \\1 is not set" line "${setting}")
        if(NOT line IN_LIST generated)
            string(APPEND lost "  ${setting}\n")
        endif()
    endforeach()
    if(lost)
        message(FATAL_ERROR "${sdkconfig} lacks settings that the firmware relies on:\n${lost}"
                            "Use ESP-IDF 5.5 and delete that file. To change one of these on "
                            "purpose, edit sdkconfig.defaults or the file in profiles/.")
    endif()
endfunction()
