# The programs that the lab's checks run. `./dev lab` runs the checks; see checks.py.

add_library(lab-peer-code OBJECT peer.cpp)
target_link_libraries(lab-peer-code PUBLIC dat2)

add_executable(lab-peer)
target_link_libraries(lab-peer PRIVATE lab-peer-code)
# OFA's registry lacks two of its calls, which only the scene for Dapple alone makes.
target_link_options(lab-peer PRIVATE LINKER:-z,lazy)

add_library(lab-peer-plugin MODULE)
target_link_libraries(lab-peer-plugin PRIVATE lab-peer-code)

add_executable(lab-peer-local local_scope.c)
target_link_libraries(lab-peer-local PRIVATE ${CMAKE_DL_LIBS})

if(TARGET dapple-verbs)
    add_subdirectory(profiles)
    add_subdirectory(verbs)
endif()
