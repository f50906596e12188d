set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# libdat.so.1 comes first, so the tests' calls are 1.2's. libdat2 is for the mock provider.
add_executable(compat_test translation_test.cpp)
target_link_libraries(compat_test PRIVATE registry_fixture dat dat2)
dapple_test(compat COMMAND compat_test)

# One library for each version, as when a program uses two plug-ins.
add_library(peer_1_2 SHARED peer.c)
add_library(peer_2_0 SHARED peer.c)
target_link_libraries(peer_1_2 PRIVATE dat)
target_link_libraries(peer_2_0 PRIVATE dat2)
target_compile_definitions(peer_2_0 PRIVATE DAT_USE_2_0)

add_executable(compat_conversation conversation.c)
target_link_libraries(compat_conversation PRIVATE peer_1_2 peer_2_0 Threads::Threads)
foreach(target peer_1_2 peer_2_0 compat_conversation)
    target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR})
endforeach()

foreach(adapter tcp shm)
    dapple_test(compat.conversation.${adapter} ISOLATED COMMAND compat_conversation ${adapter})
endforeach()
