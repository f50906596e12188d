# The key, allow= and Multipath TCP. No sanitizer can see into OpenSSL, hence the labels.

if(NOT TARGET dapple-tls)
    dapple_skipped_test(security "built without OpenSSL")
    return()
endif()

add_executable(security_test admission_test.cpp relay_test.cpp)
target_link_libraries(security_test PRIVATE load_harness harness_host)
target_compile_options(security_test PRIVATE -O0 -U_FORTIFY_SOURCE)
set_target_properties(security_test PROPERTIES
    UNITY_BUILD ON RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

foreach(area key allow relay)
    dapple_test(security.${area} ISOLATED LABEL release COMMAND security_test --ia tcp ${area}.)
endforeach()
dapple_test(security.crowd ISOLATED LABEL full COMMAND security_test --ia tcp crowd.)

set(python ${CMAKE_COMMAND} -E env PYTHONDONTWRITEBYTECODE=1 BUILD_TREE=${PROJECT_BINARY_DIR}
           PYTHONPATH=${PROJECT_SOURCE_DIR}/test ${DAPPLE_PYTHON})
dapple_test(security.tool ISOLATED LABEL release COMMAND ${python} -m security.tool_test)
dapple_test(security.multipath ISOLATED LABEL full COMMAND ${python} -m security.multipath_test)

# Other folders' tests, again with a key.
set(keyed ISOLATED LABEL full ENVIRONMENT DAPPLE_KEY_FILE=${DAPPLE_TEST_KEY})

foreach(adapter tcp shm)
    dapple_test(security.conformance.${adapter} ${keyed} TIMEOUT 900
        COMMAND dapple-conformance --ia ${adapter} --path ${adapter} --no-skips --time-scale 3
                --gtest_brief=1 --gtest_filter=-*Datagram*)
endforeach()
foreach(area stress death network outage stall backlog order fork cancel)
    dapple_test(security.${area} ${keyed} COMMAND dapple-reliability --ia tcp ${area}.)
endforeach()
if(DAPPLE_DTEST)
    dapple_test(security.legacy ${keyed} COMMAND ${python} -m security.legacy_test)
endif()
