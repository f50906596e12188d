set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_UNITY_BUILD ON)

add_library(fuzz_targets STATIC parsers.cpp scm.cpp session.cpp)
target_link_libraries(fuzz_targets PUBLIC wire_rig PRIVATE dat_conf dapple_verbs_codec)

add_executable(fuzz_replay replay.cpp)
target_link_libraries(fuzz_replay PRIVATE fuzz_targets)

option(DAPPLE_FUZZ "Build the fuzzers, in a clang build with -fsanitize=fuzzer-no-link" OFF)
if(DAPPLE_FUZZ)
    # Only the product's branches should guide the search.
    foreach(library wire_rig harness_checks)
        target_compile_options(${library} PUBLIC -fno-sanitize=fuzzer-no-link)
    endforeach()
    add_executable(fuzzers fuzzer.cpp)
    target_link_libraries(fuzzers PRIVATE fuzz_targets)
    target_link_options(fuzzers PRIVATE -fsanitize=fuzzer)
    # The provider's coverage counters report to the program.
    set_target_properties(fuzzers PROPERTIES ENABLE_EXPORTS ON)
endif()

foreach(target conf startup stream control ring scm)
    dapple_test(replay.${target} ISOLATED COMMAND fuzz_replay ${target})
    if(DAPPLE_FUZZ)
        dapple_test(fuzz.${target} ISOLATED LABEL fuzz TIMEOUT 86400
            COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:fuzzers> ${target})
    endif()
endforeach()
