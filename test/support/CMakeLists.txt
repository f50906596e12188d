# What every test folder shares: a dat.conf, a network namespace and one way to declare a test.

set(DAPPLE_TEST_CONF ${PROJECT_BINARY_DIR}/test/dat.conf CACHE INTERNAL "The tests' dat.conf")
set(DAPPLE_ISOLATE ${CMAKE_CURRENT_SOURCE_DIR}/isolate CACHE INTERNAL "Network namespace wrapper")

set(socket ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libdapple-socket.so.2)
set(verbs ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libdapple-verbs.so.2)
configure_file(dat.conf.in ${DAPPLE_TEST_CONF} @ONLY)

# dapple_test(NAME [ISOLATED] [LABEL release|full|lab] [TIMEOUT SECONDS]
#             [ENVIRONMENT VARIABLE=VALUE...] COMMAND PROGRAM ARGUMENT...)
# A test that reads the tests' dat.conf, and counts as skipped if it exits with 77.
# PROGRAM may be a target. ISOLATED gives the test a network namespace of its own.
function(dapple_test name)
    cmake_parse_arguments(PARSE_ARGV 1 arg ISOLATED "LABEL;TIMEOUT" "ENVIRONMENT;COMMAND")
    list(POP_FRONT arg_COMMAND program)
    if(TARGET ${program})
        set(program $<TARGET_FILE:${program}>)
    endif()
    if(arg_ISOLATED)
        list(PREPEND program ${DAPPLE_ISOLATE})
    endif()
    if(NOT arg_TIMEOUT)
        set(arg_TIMEOUT 300)
    endif()
    add_test(NAME ${name} COMMAND ${program} ${arg_COMMAND})
    set_tests_properties(${name} PROPERTIES
        SKIP_RETURN_CODE 77 TIMEOUT ${arg_TIMEOUT} LABELS "${arg_LABEL}"
        ENVIRONMENT "DAT_OVERRIDE=${DAPPLE_TEST_CONF};${arg_ENVIRONMENT}")
endfunction()
