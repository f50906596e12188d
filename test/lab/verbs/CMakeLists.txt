# What the verbs provider does beyond the conformance suite, on that suite's harness.

add_executable(lab-verbs
    device.cpp events.cpp faults.cpp hosts.cpp move.cpp paths.cpp queues.cpp tuning.cpp)
target_link_libraries(lab-verbs PRIVATE conformance_harness harness_system ibverbs ${CMAKE_DL_LIBS})
set_target_properties(lab-verbs PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(lab-verbs PRIVATE -O0 -U_FORTIFY_SOURCE)

set(verbs ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libdapple-verbs.so.2)
configure_file(dat.conf.in dat.conf @ONLY)

function(verbs_test device name filter)
    dapple_test(verbs.${device}.${name} LABEL lab TIMEOUT 600
        ENVIRONMENT DAT_OVERRIDE=${CMAKE_CURRENT_BINARY_DIR}/dat.conf
        COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-spare ${device} $<TARGET_FILE:lab-verbs>
                --ia ${device} --time-scale 4 --gtest_brief=1 --gtest_filter=${filter} ${ARGN})
endfunction()

foreach(device siw rxe)
    verbs_test(${device} device Choice.*:Guest.*)
    verbs_test(${device} events Events.*:Queues.*:Endings.*)
    verbs_test(${device} move *Move.*)
    verbs_test(${device} paths Paths.*:Threads.*)
    verbs_test(${device} removal Removal.*)
    verbs_test(${device} faults Faults.*)
    verbs_test(${device} outage ShortOutage.*)
    verbs_test(${device} crowd SlowFabric.* --time-scale 20)
endforeach()
verbs_test(rxe arp Arp.*)
verbs_test(rxe tuning Tuning.*)

configure_file(hosts.conf.in hosts.conf @ONLY)
dapple_test(verbs.hosts LABEL lab TIMEOUT 600
    ENVIRONMENT DAT_OVERRIDE=${CMAKE_CURRENT_BINARY_DIR}/hosts.conf
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/with-hosts $<TARGET_FILE:lab-verbs>
            --ia roce1 --time-scale 4 --gtest_brief=1 --gtest_filter=Hosts.*)

# The example uses RMRs of endpoint scope, which siw lacks.
dapple_test(verbs.rxe.block-example LABEL lab TIMEOUT 600
    ENVIRONMENT DAT_OVERRIDE=${CMAKE_CURRENT_BINARY_DIR}/dat.conf
    COMMAND ${DAPPLE_PYTHON} -B ${PROJECT_SOURCE_DIR}/test/examples/block_test.py
            $<TARGET_FILE:dapple-example-block> rxe)

dapple_test(verbs.symbols COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check-symbols ${verbs})
