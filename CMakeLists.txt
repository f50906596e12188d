cmake_minimum_required(VERSION 3.25)
project(Dapple VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "The DAT RDMA API (uDAPL) over verbs, TCP and shared memory")

if(POLICY CMP0167)
    cmake_policy(SET CMP0167 NEW) # Boost describes itself
endif()

include(GNUInstallDirs)
include(cmake/Options.cmake)
include(cmake/Linking.cmake)
include(cmake/Targets.cmake)

add_subdirectory(dat)
add_subdirectory(conf)
add_subdirectory(udapl)
add_subdirectory(ext)
add_subdirectory(providers/socket)
add_subdirectory(providers/verbs)
add_subdirectory(tools)
add_subdirectory(docs/man)

include(cmake/Package.cmake)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
    enable_testing()
    add_subdirectory(test)
endif()
