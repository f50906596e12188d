set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_UNITY_BUILD ON)

add_executable(unit_test
    burst_test.cpp codec_test.cpp loan_test.cpp memory_test.cpp policy_test.cpp reactor_test.cpp
    settings_test.cpp verbs_codec_test.cpp verbs_lifecycle_test.cpp choice_test.cpp)
target_link_libraries(unit_test PRIVATE wire_rig dapple_verbs_codec GTest::gtest_main)
dapple_test(unit COMMAND unit_test)
