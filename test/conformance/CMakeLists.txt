# The suite spends its time in the provider, so it is built for a quick compile. Only the runner
# includes GoogleTest.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_library(conformance_harness OBJECT
    harness/buffer.cpp harness/check.cpp harness/endpoint.cpp harness/environment.cpp
    harness/main.cpp harness/runner.cpp harness/side.cpp harness/timing.cpp)
target_include_directories(conformance_harness PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(conformance_harness PUBLIC dat2 GTest::gtest fmt::fmt Threads::Threads)

add_executable(dapple-conformance
    adapter.cpp handles.cpp evd.cpp cno.cpp memory.cpp rmr.cpp endpoint.cpp service_point.cpp
    connection.cpp disconnect.cpp transfer.cpp srq.cpp limits.cpp legacy.cpp iwarp_extension.cpp
    ib_extension.cpp lengths.cpp placement.cpp)
target_link_libraries(dapple-conformance PRIVATE conformance_harness)
set_target_properties(conformance_harness dapple-conformance PROPERTIES UNITY_BUILD ON)
# RUNPATH and not RPATH, so that LD_LIBRARY_PATH can select another libdat2.
target_link_options(dapple-conformance PRIVATE LINKER:--enable-new-dtags)
get_target_property(run_path dapple INSTALL_RPATH)
set_target_properties(dapple-conformance PROPERTIES INSTALL_RPATH "${run_path}")
install(TARGETS dapple-conformance)

# conformance_run(ADAPTER PATH ADDRESS [OPTION OF dapple_test...])
function(conformance_run adapter path address)
    dapple_test(conformance.${adapter} ISOLATED TIMEOUT 900 ${ARGN}
        COMMAND dapple-conformance --ia ${adapter} --path ${path} --address ${address}
                --no-skips --time-scale 3 --gtest_brief=1)
endfunction()

conformance_run(tcp tcp 127.0.0.1)
conformance_run(shm shm 127.0.0.1)
conformance_run(tcp-nocrc tcp 127.0.0.1 LABEL full)
conformance_run(tcp6 tcp ::1 LABEL full)
if(TARGET dapple-verbs)
    conformance_run(fallback tcp 127.0.0.1 LABEL full)
    conformance_run(dapple shm 127.0.0.1 LABEL full
                    ENVIRONMENT DAT_OVERRIDE=${PROJECT_BINARY_DIR}/etc/dat.conf)
endif()

add_executable(conformance-self-test harness/self_test.cpp)
target_link_libraries(conformance-self-test PRIVATE conformance_harness)
dapple_test(conformance.runner LABEL release
    COMMAND conformance-self-test --ia tcp --time-scale 0.2)
set_tests_properties(conformance.runner PROPERTIES PASS_REGULAR_EXPRESSION
    "Mishap +1 +6 +1\n +1 skipped: lacks a capability")
