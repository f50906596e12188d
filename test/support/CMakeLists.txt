# What every test folder shares: a dat.conf, a network namespace and one way to declare a test.

set(DAPPLE_TEST_CONF ${PROJECT_BINARY_DIR}/test/dat.conf CACHE INTERNAL "The tests' dat.conf")
set(DAPPLE_LAB_CONF ${PROJECT_BINARY_DIR}/test/lab.conf CACHE INTERNAL "The lab's dat.conf")
set(DAPPLE_ISOLATE ${CMAKE_CURRENT_SOURCE_DIR}/isolate CACHE INTERNAL "Network namespace wrapper")
find_program(DAPPLE_PYTHON python3 HINTS /usr/bin REQUIRED)

set(socket ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libdapple-socket.so.2)
set(verbs ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libdapple-verbs.so.2)
configure_file(dat.conf.in ${DAPPLE_TEST_CONF} @ONLY)
configure_file(lab.conf.in ${DAPPLE_LAB_CONF} @ONLY)

set(DAPPLE_TEST_KEY ${PROJECT_BINARY_DIR}/test/key CACHE INTERNAL "The tests' key_file")
string(REPEAT 0123456789abcdef 4 digits)
file(WRITE ${DAPPLE_TEST_KEY} ${digits})
file(CHMOD ${DAPPLE_TEST_KEY} PERMISSIONS OWNER_READ OWNER_WRITE)

# dapple_test(NAME [ISOLATED] [LABEL release|full|lab] [TIMEOUT SECONDS]
#             [ENVIRONMENT VARIABLE=VALUE...] COMMAND PROGRAM ARGUMENT...)
# A test that reads the tests' dat.conf, and counts as skipped if it exits with 77.
# PROGRAM may be a target. ISOLATED gives the test a network namespace of its own.
# A test labelled lab runs in the guest, and reads the lab's dat.conf instead.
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
    set(conf ${DAPPLE_TEST_CONF})
    if(arg_LABEL STREQUAL "lab")
        set(conf ${DAPPLE_LAB_CONF})
    endif()
    add_test(NAME ${name} COMMAND ${program} ${arg_COMMAND})
    set_tests_properties(${name} PROPERTIES
        SKIP_RETURN_CODE 77 TIMEOUT ${arg_TIMEOUT} LABELS "${arg_LABEL}"
        ENVIRONMENT "DAT_OVERRIDE=${conf};${arg_ENVIRONMENT}")
endfunction()

# dapple_skipped_test(NAME REASON)
# Stands in for a test that this build or machine cannot run, so that it is still counted.
function(dapple_skipped_test name reason)
    add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "SKIP: ${reason}")
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION SKIP)
endfunction()
