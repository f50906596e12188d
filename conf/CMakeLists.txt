set(provider $<IF:$<TARGET_EXISTS:dapple-verbs>,verbs,socket>)

set(conf ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/dapple/run.conf)
configure_file(run.conf.in run.conf.in @ONLY)
file(GENERATE OUTPUT ${conf} INPUT ${CMAKE_CURRENT_BINARY_DIR}/run.conf.in)
install(FILES ${conf} DESTINATION ${CMAKE_INSTALL_LIBDIR}/dapple)

set(conf ${PROJECT_BINARY_DIR}/etc/dat.conf)
configure_file(dat.conf.in dat.conf.in @ONLY)
file(GENERATE OUTPUT ${conf} INPUT ${CMAKE_CURRENT_BINARY_DIR}/dat.conf.in)

# A file that is already there belongs to the administrator.
install(CODE "
    cmake_path(APPEND CMAKE_INSTALL_PREFIX \"${CMAKE_INSTALL_SYSCONFDIR}\" OUTPUT_VARIABLE folder)
    if(EXISTS \"\$ENV{DESTDIR}\${folder}/dat.conf\")
        message(STATUS \"Keeping: \$ENV{DESTDIR}\${folder}/dat.conf\")
    else()
        file(INSTALL \"${conf}\" DESTINATION \"\${folder}\")
    endif()")
