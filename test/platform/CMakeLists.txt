# Old kernels, containers that filter system calls, and a batch system's limits.

add_executable(old-kernel old_kernel.c)

add_executable(dapple-platform batch.cpp kernels.cpp loans.cpp regions.cpp)
target_link_libraries(dapple-platform PRIVATE load_harness harness_host)
add_dependencies(dapple-platform dat2 dapple-socket)
set_target_properties(dapple-platform PROPERTIES UNITY_BUILD ON)

dapple_test(platform.filtered LABEL release COMMAND dapple-platform --ia shm filtered.)
dapple_test(platform.loans LABEL release COMMAND dapple-platform --ia shm loans.)
dapple_test(platform.regions LABEL release COMMAND dapple-platform regions.)
foreach(adapter tcp shm)
    dapple_test(platform.descriptors.${adapter} ISOLATED LABEL release
        COMMAND dapple-platform --ia ${adapter} descriptors.)
endforeach()
# The C library reads this limit when a program starts.
dapple_test(platform.stack LABEL release
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-huge-stack $<TARGET_FILE:dapple-platform> stack.)

foreach(kernel 3.10 4.18)
    set(filter old-kernel ${kernel})
    string(REPLACE . _ area linux_${kernel})
    dapple_test(platform.${kernel} LABEL release
        COMMAND ${filter} $<TARGET_FILE:dapple-platform> --ia shm regions. ${area}.)
    foreach(adapter tcp shm)
        dapple_test(platform.${kernel}.conformance.${adapter} ISOLATED LABEL release TIMEOUT 900
            COMMAND ${filter} $<TARGET_FILE:dapple-conformance> --ia ${adapter} --path ${adapter}
                    --address 127.0.0.1 --no-skips --time-scale 3 --gtest_brief=1)
    endforeach()
endforeach()
