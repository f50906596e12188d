# The layer that makes rxe behave as other drivers; see layer.hpp. drivers.py runs tests under it.
add_compile_options(-O0 -U_FORTIFY_SOURCE)
set(CMAKE_UNITY_BUILD ON)

add_library(lab-driver-profiles MODULE connections.cpp device.cpp layer.cpp memory.cpp queues.cpp)
target_include_directories(lab-driver-profiles PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(lab-driver-profiles PRIVATE ibverbs rdmacm ${CMAKE_DL_LIBS})
target_link_options(lab-driver-profiles PRIVATE
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
set_target_properties(lab-driver-profiles PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(lab-habits habits.cpp)
target_link_libraries(lab-habits PRIVATE conformance_harness)
