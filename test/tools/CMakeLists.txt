add_executable(tools-opener opener.c)
target_link_libraries(tools-opener PRIVATE dat2)

add_executable(tools-opener-1.2 opener.c)
target_compile_definitions(tools-opener-1.2 PRIVATE USE_DAT_1_2)
target_link_libraries(tools-opener-1.2 PRIVATE dat)

add_executable(tools-visitor visitor.c)
target_link_libraries(tools-visitor PRIVATE dat_headers ${CMAKE_DL_LIBS})

add_library(tools-pretender MODULE pretender.c)
target_link_libraries(tools-pretender PRIVATE dat_headers)

add_executable(tools-puppet puppet.c)
target_link_libraries(tools-puppet PRIVATE dat2)

# Preloaded to show that `perf --check` can fail.
add_library(tools-corrupter MODULE corrupter.c)
target_link_libraries(tools-corrupter PRIVATE dat2)

set(script ${CMAKE_CURRENT_SOURCE_DIR}/tool_test.py)
set(site_script ${CMAKE_CURRENT_SOURCE_DIR}/site_test.py)
set(tree PYTHONDONTWRITEBYTECODE=1
         BUILD_TREE=${PROJECT_BINARY_DIR} CC=${CMAKE_C_COMPILER} CXX=${CMAKE_CXX_COMPILER})
foreach(suite CommandLine Examples Perf Info Doctor Run)
    dapple_test(tools.${suite} ISOLATED ENVIRONMENT ${tree} COMMAND ${script} ${suite})
endforeach()
foreach(suite Site Peer Silence)
    dapple_test(tools.${suite} ISOLATED ENVIRONMENT ${tree} COMMAND ${site_script} ${suite})
endforeach()
set(stat_script ${CMAKE_CURRENT_SOURCE_DIR}/stat_test.py)
dapple_test(tools.Stat ISOLATED ENVIRONMENT ${tree} COMMAND ${stat_script} Stat)
# ThreadSanitizer has a thread that keeps waking, and allows none to start in a forked child.
foreach(suite Access Trace)
    dapple_test(tools.${suite} ISOLATED LABEL release ENVIRONMENT ${tree}
                COMMAND ${stat_script} ${suite})
endforeach()
foreach(suite Patience Crowd)
    dapple_test(tools.${suite} ISOLATED LABEL full ENVIRONMENT ${tree}
                COMMAND ${stat_script} ${suite})
endforeach()
if(TARGET dapple-verbs)
    dapple_test(tools.WithoutRdmaCore ISOLATED ENVIRONMENT ${tree}
                COMMAND ${site_script} WithoutRdmaCore)
    dapple_test(tools.Fallback ISOLATED ENVIRONMENT ${tree} COMMAND ${script} Fallback)
else()
    dapple_skipped_test(tools.WithoutRdmaCore "built without rdma-core")
    dapple_skipped_test(tools.Fallback "built without rdma-core")
endif()

# These preload libraries or run programs that were built without a sanitizer.
dapple_test(tools.ForeignPrograms ISOLATED LABEL release ENVIRONMENT ${tree}
            COMMAND ${script} ForeignPrograms)
dapple_test(tools.Limits ISOLATED LABEL release ENVIRONMENT ${tree} COMMAND ${site_script} Limits)
dapple_test(tools.OtherRegistry ISOLATED LABEL release ENVIRONMENT ${tree}
            COMMAND ${site_script} OtherRegistry)
dapple_test(tools.docs ISOLATED LABEL release ENVIRONMENT ${tree}
            COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py examples)
dapple_test(tools.links LABEL release COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/docs_test.py links)
