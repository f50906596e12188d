cmake_minimum_required(VERSION 3.25)
project(Dapple VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "The DAT RDMA API (uDAPL) over verbs, TCP and shared memory")

include(GNUInstallDirs)
include(cmake/Options.cmake)
include(cmake/Targets.cmake)

foreach(room dat conf udapl ext providers/socket providers/verbs tools)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${room}/CMakeLists.txt)
        add_subdirectory(${room})
    endif()
endforeach()

include(cmake/Package.cmake OPTIONAL)

if(PROJECT_IS_TOP_LEVEL AND BUILD_TESTING)
    enable_testing()
    add_subdirectory(test)
endif()
