# A project that uses Dapple: an installed one or, given DAPPLE_URL, one that it fetches.
cmake_minimum_required(VERSION 3.25)
project(Consumer C)

if(DAPPLE_URL)
    include(FetchContent)
    FetchContent_Declare(Dapple GIT_REPOSITORY ${DAPPLE_URL} GIT_TAG main)
    FetchContent_MakeAvailable(Dapple)
else()
    find_package(Dapple 0.1 REQUIRED)
endif()

add_executable(program program.c)
target_link_libraries(program PRIVATE Dapple::dat2)

add_executable(old_program old_program.c)
target_compile_definitions(old_program PRIVATE USE_DAT_1_2)
target_link_libraries(old_program PRIVATE Dapple::dat)
