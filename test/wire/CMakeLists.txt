set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_UNITY_BUILD ON)

# A raw iWARP peer and the adapter that it talks to. test/unit and test/fuzz use them too.
add_library(wire_rig STATIC data.cpp peer.cpp server.cpp)
target_link_libraries(wire_rig PUBLIC dapple_software harness_host)

add_executable(peer_test standard_test.cpp placement_test.cpp log_test.cpp split_test.cpp
                         violation_test.cpp exhaustion_test.cpp)
target_link_libraries(peer_test PRIVATE wire_rig conformance_harness)
# The fixtures name their own adapters.
set(run $<TARGET_FILE:peer_test> --ia shm --time-scale 6)
dapple_test(peer.standard ISOLATED COMMAND ${run} --gtest_filter=-Hostile*)
dapple_test(peer.hostile ISOLATED ENVIRONMENT DAPPLE_LOG=error
    COMMAND ${run} --gtest_filter=Hostile*:-*two_thousand*:*48_mib*)
dapple_test(peer.crowd ISOLATED COMMAND ${run} --gtest_filter=*two_thousand*)
# The setting belongs to the test's own namespace. If it is refused, the test skips.
set(enlarge_buffers "echo 4096 134217728 134217728 >/proc/sys/net/ipv4/tcp_rmem || true")
dapple_test(peer.parting ISOLATED ENVIRONMENT DAPPLE_LOG=error
    COMMAND sh -c "${enlarge_buffers} && exec \"$@\"" sh
            ${run} --gtest_filter=*48_mib*)
set_tests_properties(peer.crowd peer.parting PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: lacks")
