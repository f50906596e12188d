foreach(adapter tcp shm)
    dapple_test(examples.block.${adapter} ISOLATED
        COMMAND ${DAPPLE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/block_test.py
                $<TARGET_FILE:dapple-example-block> ${adapter})
endforeach()
