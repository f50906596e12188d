option(DAPPLE_VERBS "Build the verbs provider, if rdma-core is found" ON)
if(NOT DAPPLE_VERBS)
    return()
endif()

pkg_check_modules(rdma_core IMPORTED_TARGET libibverbs librdmacm)
if(NOT rdma_core_FOUND)
    message(STATUS "Leaving out the verbs provider: it needs libibverbs and librdmacm")
    return()
endif()

dapple_internal_library(dapple_hardware
    completions.cpp connection.cpp device.cpp dialer.cpp farewell.cpp greeting.cpp listener.cpp
    manager.cpp memory.cpp mover.cpp queue_pair.cpp raw_pair.cpp shared_receives.cpp transport.cpp)
target_link_libraries(dapple_hardware PUBLIC dapple_udapl PkgConfig::rdma_core)

dapple_provider(dapple-verbs entry.cpp)
target_link_libraries(dapple-verbs PRIVATE dapple_hardware dapple_software dapple_ext)
