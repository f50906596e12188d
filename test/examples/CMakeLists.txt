set(python ${DAPPLE_PYTHON} -B)
set(here ${CMAKE_CURRENT_SOURCE_DIR})

add_executable(dapple-manual-examples ${PROJECT_SOURCE_DIR}/docs/man/examples.c)
target_link_libraries(dapple-manual-examples PRIVATE dat2)

foreach(adapter tcp shm)
    dapple_test(examples.block.${adapter} ISOLATED
        COMMAND ${python} ${here}/block_test.py $<TARGET_FILE:dapple-example-block> ${adapter})
    dapple_test(examples.manual.${adapter} ISOLATED COMMAND dapple-manual-examples ${adapter})
endforeach()

dapple_test(examples.completion ISOLATED LABEL release
    COMMAND ${python} ${here}/completion_test.py ${PROJECT_SOURCE_DIR}/tools/completion.bash
            $<TARGET_FILE:dapple>)

if(TARGET dapple-manual)
    dapple_test(examples.pages LABEL release
        COMMAND ${python} ${here}/manual_test.py ${PROJECT_BINARY_DIR}/docs/man
                ${PROJECT_SOURCE_DIR}/dat/include/dat2 $<TARGET_FILE:dat2>)
else()
    dapple_skipped_test(examples.pages "doxygen or xsltproc is not installed")
endif()

dapple_test(examples.demo LABEL lab
    COMMAND bash -o pipefail -c [["$0" "$1" | grep 'over verbs']]
            ${PROJECT_SOURCE_DIR}/test/support/demo ${PROJECT_BINARY_DIR})
