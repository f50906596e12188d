# What `bench` counts, and the script `compare` in the lab's guest. It reads x86-64's program counter.
if(NOT TARGET dapple-verbs OR NOT CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
    return()
endif()

add_executable(bench-instructions stepper.cpp workload.cpp)
add_dependencies(bench-programs bench-instructions)
target_include_directories(bench-instructions PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(bench-instructions PROPERTIES ENABLE_EXPORTS ON) # its clock_gettime
target_link_libraries(bench-instructions PRIVATE dat2 fmt::fmt)
# RUNPATH lets LD_LIBRARY_PATH select OFA's libdat2, and no call may include a symbol look-up.
target_link_options(bench-instructions PRIVATE LINKER:--enable-new-dtags LINKER:-z,now)
