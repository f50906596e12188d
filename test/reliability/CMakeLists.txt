# Faults, shortage and load, through the public API. The script `long` runs the long forms.

set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 6)
add_compile_options(-O1)

# reliability_program(NAME LIBRARY SOURCE...)
function(reliability_program name library)
    add_executable(${name} ${ARGN})
    target_link_libraries(${name} PRIVATE load_harness ${library})
    add_dependencies(${name} dat2 dapple-socket)
endfunction()

# reliability_test(PROGRAM AREA ADAPTERS [OPTION OF dapple_test...])
function(reliability_test program area adapters)
    foreach(adapter ${adapters})
        dapple_test(reliability.${area}.${adapter} ${ARGN}
            COMMAND ${program} --ia ${adapter} ${area}.)
    endforeach()
endfunction()

reliability_program(dapple-reliability harness_host
    path.cpp progress.cpp threads.cpp guest.cpp death.cpp faults.cpp outage.cpp growth.cpp
    stress/actions.cpp stress/ledger.cpp stress/actor.cpp)

reliability_program(dapple-shortage harness_host
    shortage/budget.cpp shortage/sweep.cpp shortage/supply.cpp)
if(DAPPLE_SANITIZE)
    target_compile_definitions(dapple-shortage PRIVATE DAPPLE_SANITIZED)
endif()

reliability_program(dapple-unload harness_system unload.cpp)
set_target_properties(dapple-unload PROPERTIES BUILD_RPATH ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

set(both tcp shm)
reliability_test(dapple-reliability path shm ISOLATED)
reliability_test(dapple-reliability wakeups "${both}")
reliability_test(dapple-reliability threads "${both}")
reliability_test(dapple-reliability signals "${both}" LABEL release)
reliability_test(dapple-reliability backlog "${both}" LABEL release)
# ThreadSanitizer does not see that reading one byte of an atomic word acquires it.
reliability_test(dapple-reliability order "${both}" LABEL release)
# These two connect to ports that have been given up, and which must not be anyone else's by then.
reliability_test(dapple-reliability stress "${both}" ISOLATED)
reliability_test(dapple-reliability death "${both}" ISOLATED)
reliability_test(dapple-reliability network tcp ISOLATED LABEL release)
reliability_test(dapple-reliability outage tcp ISOLATED LABEL release)
reliability_test(dapple-reliability stall tcp LABEL release)
reliability_test(dapple-reliability stall shm LABEL full)
reliability_test(dapple-reliability guest "${both}")
reliability_test(dapple-reliability fork "${both}" LABEL release)
reliability_test(dapple-reliability cancel "${both}" LABEL release)
reliability_test(dapple-reliability growth "${both}" ISOLATED LABEL full)
reliability_test(dapple-shortage allocation "${both}")
reliability_test(dapple-shortage shortage "${both}")
reliability_test(dapple-shortage pages shm)
reliability_test(dapple-shortage epoll tcp LABEL release)
reliability_test(dapple-unload unload shm LABEL release)

foreach(adapter ${both})
    dapple_test(reliability.soak.${adapter} ISOLATED LABEL release
        COMMAND ${DAPPLE_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/soak.py
                ${PROJECT_BINARY_DIR} ${adapter} 2)
endforeach()
