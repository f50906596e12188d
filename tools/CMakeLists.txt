# The dapple command and the examples. They use the public API alone.

find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_package(nlohmann_json 3.9 REQUIRED)

dapple_internal_library(dapple_perf perf/adapter.cpp perf/link.cpp perf/measure.cpp)
target_link_libraries(dapple_perf PUBLIC dat2 fmt::fmt PRIVATE Boost::headers)

add_executable(dapple
    command/main.cpp command/doctor.cpp command/environment.cpp command/examine_adapters.cpp
    command/examine_limits.cpp command/examine_peer.cpp command/examine_program.cpp
    command/info.cpp command/loader.cpp command/meeting.cpp command/perf.cpp command/process.cpp
    command/run.cpp command/survey.cpp command/examine_network.cpp command/keygen.cpp
    command/examine_variables.cpp
    command/history.cpp command/look.cpp command/prometheus.cpp command/stat.cpp)
target_compile_definitions(dapple PRIVATE DAPPLE_VERSION="${PROJECT_VERSION}")
target_link_libraries(dapple PRIVATE dapple_perf Boost::program_options nlohmann_json::nlohmann_json
                                     ${CMAKE_DL_LIBS})
set_target_properties(dapple PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
add_dependencies(dapple dat dapple-stand-in)

# RPATH rather than RUNPATH, so that an LD_LIBRARY_PATH that leads to OFA's libdat2 cannot win.
file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(dapple PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
target_link_options(dapple PRIVATE LINKER:--disable-new-dtags)
install(TARGETS dapple)
install(FILES ${PROJECT_SOURCE_DIR}/docs/man/dapple.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES completion.bash RENAME dapple
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)

foreach(example hello shout socket block)
    add_executable(dapple-example-${example} examples/${example}.c)
    target_link_libraries(dapple-example-${example} PRIVATE dat2)
    install(FILES examples/${example}.c DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples)
endforeach()

# Providers are loaded at run time, so nothing else tells the build that these programs need them.
foreach(provider dapple-socket dapple-verbs)
    if(TARGET ${provider})
        foreach(program dapple dapple-example-hello dapple-example-shout dapple-example-socket
                        dapple-example-block)
            add_dependencies(${program} ${provider})
        endforeach()
    endif()
endforeach()
