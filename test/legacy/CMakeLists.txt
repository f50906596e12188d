# Debian's DAPL programs, unmodified, on Dapple. cases.py is the table.

set(python ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_SOURCE_DIR}/test ${DAPPLE_PYTHON})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cases.py __main__.py)
execute_process(COMMAND ${python} -m legacy OUTPUT_VARIABLE names COMMAND_ERROR_IS_FATAL ANY)

find_program(DAPPLE_DTEST dtest)
if(NOT DAPPLE_DTEST)
    dapple_skipped_test(legacy "Debian's dapl2-utils is not installed")
    return()
endif()

foreach(name ${names})
    string(REPLACE "." ";" arguments ${name})
    set(label release)
    if(name MATCHES "dtest-defaults") # moves gigabytes
        set(label full)
    endif()
    if(name MATCHES "^fallback" AND NOT TARGET dapple-verbs)
        dapple_skipped_test(legacy.${name} "built without rdma-core")
    else()
        dapple_test(legacy.${name} ISOLATED LABEL ${label}
                    COMMAND ${python} -m legacy ${PROJECT_BINARY_DIR} ${arguments})
    endif()
endforeach()

dapple_test(legacy.judge ISOLATED LABEL release
            COMMAND ${python} -m legacy.judge_test ${PROJECT_BINARY_DIR})
