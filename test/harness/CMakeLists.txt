# The one harness of the tests that use the DAT API; docs/testing.md describes it. Tests spend their
# time in the provider, so it is built for a quick compile.
add_compile_options(-O0 -U_FORTIFY_SOURCE)
set(CMAKE_UNITY_BUILD ON)

# harness_library(NAME SOURCES SOURCE... USES LIBRARY...)
function(harness_library name)
    cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES")
    add_library(${name} STATIC ${arg_SOURCES})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
    target_link_libraries(${name} PUBLIC ${arg_USES})
endfunction()

harness_library(harness_checks SOURCES channel.cpp check.cpp other_host.cpp timing.cpp
    USES dat_headers fmt::fmt Threads::Threads)
harness_library(harness_fixtures
    SOURCES adapter.cpp buffer.cpp check_return.cpp endpoint.cpp environment.cpp side.cpp
    USES harness_checks dat2)
# The runner with one of its two command lines. Only these include GoogleTest.
harness_library(conformance_harness SOURCES conformance_main.cpp facts.cpp runner.cpp
    USES harness_fixtures GTest::gtest)
if(DAPPLE_KIT)
    return()
endif()

harness_library(harness_system SOURCES system.cpp USES harness_checks)
harness_library(harness_host SOURCES host.cpp network.cpp traffic.cpp
    USES harness_fixtures harness_system)
add_dependencies(harness_host dapple-socket)
harness_library(load_harness SOURCES load_main.cpp runner.cpp USES harness_system GTest::gtest)

add_executable(conformance-self-test self_test.cpp)
target_link_libraries(conformance-self-test PRIVATE conformance_harness)
dapple_test(conformance.runner LABEL release
    COMMAND conformance-self-test --ia tcp --time-scale 0.2)
set_tests_properties(conformance.runner PROPERTIES PASS_REGULAR_EXPRESSION
    "Mishap +1 +7 +1\n +1 skipped: lacks a capability")
