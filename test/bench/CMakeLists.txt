# What the script `bench` runs, besides the peers.

file(GENERATE OUTPUT dat.conf CONTENT
     "bench u2.0 threadsafe default \"$<TARGET_FILE:dapple-socket>\" dapl.2.0 \"\" \"\"\n")

pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)
add_executable(bench-bare-tcp bare_tcp.cpp)
target_link_libraries(bench-bare-tcp PRIVATE PkgConfig::isal Threads::Threads)

add_executable(bench-bare-line bare_line.cpp)
target_link_libraries(bench-bare-line PRIVATE Threads::Threads)

add_executable(bench-idle idle.cpp)
target_link_libraries(bench-idle PRIVATE dapple_perf)

add_executable(bench-threads threads.cpp)
target_link_libraries(bench-threads PRIVATE dapple_perf Threads::Threads)

add_executable(bench-regions regions.cpp)
target_link_libraries(bench-regions PRIVATE dat2)

add_custom_target(bench-programs
    DEPENDS dapple bench-bare-tcp bench-bare-line bench-idle bench-regions bench-threads)

if(TARGET dapple_openssl)
    add_executable(bench-bare-tls bare_tls.cpp)
    target_link_libraries(bench-bare-tls PRIVATE dapple_openssl)
    add_dependencies(bench-programs bench-bare-tls)
endif()

add_subdirectory(instructions)
