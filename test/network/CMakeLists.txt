# Which network an adapter takes, on hosts that the tests make out of namespaces.

add_executable(network-probe probe.cpp)
target_link_libraries(network-probe PRIVATE dat2)
set_target_properties(network-probe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(provider socket verbs)
    if(NOT TARGET dapple-${provider})
        dapple_skipped_test(network.${provider} "built without rdma-core")
        continue()
    endif()
    dapple_test(network.${provider} ISOLATED
        COMMAND ${DAPPLE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/network_test.py
                $<TARGET_FILE:network-probe> $<TARGET_FILE:dapple-${provider}>)
endforeach()
