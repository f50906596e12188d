# The suite spends its time in the provider, so it is built for a quick compile.
add_compile_options(-O0 -U_FORTIFY_SOURCE)

add_executable(dapple-conformance
    adapter.cpp handles.cpp evd.cpp cno.cpp memory.cpp rmr.cpp endpoint.cpp service_point.cpp
    connection.cpp disconnect.cpp transfer.cpp srq.cpp limits.cpp legacy.cpp iwarp_extension.cpp
    ib_extension.cpp datagrams.cpp lengths.cpp placement.cpp)
target_link_libraries(dapple-conformance PRIVATE conformance_harness)
set_target_properties(dapple-conformance PROPERTIES UNITY_BUILD ON)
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

# two_hosts(NAME LABEL): a function of two_hosts.py.
function(two_hosts name label)
    dapple_test(conformance.two-hosts.${name} ISOLATED LABEL ${label} TIMEOUT 900
        COMMAND ${DAPPLE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/two_hosts.py ${PROJECT_BINARY_DIR} ${name})
endfunction()

if(NOT DAPPLE_KIT)
    two_hosts(sample release)
    two_hosts(mishaps release)
    two_hosts(suite full)
endif()

conformance_run(tcp tcp 127.0.0.1)
conformance_run(shm shm 127.0.0.1)
conformance_run(tcp-nocrc tcp 127.0.0.1 LABEL full)
conformance_run(tcp6 tcp ::1 LABEL full)
if(TARGET dapple-verbs)
    conformance_run(fallback tcp 127.0.0.1 LABEL full)
    conformance_run(dapple shm 127.0.0.1 LABEL full
                    ENVIRONMENT DAT_OVERRIDE=${PROJECT_BINARY_DIR}/etc/dat.conf)
endif()
