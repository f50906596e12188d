# It needs nothing of rdma-core, so that every build can test and fuzz it.
dapple_internal_library(dapple_verbs_codec codec/offer.cpp codec/private_data.cpp lifecycle.cpp
    scm/record.cpp)
target_link_libraries(dapple_verbs_codec PUBLIC dapple_udapl)
set_target_properties(dapple_verbs_codec PROPERTIES EXCLUDE_FROM_ALL ON)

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
    close_notifier.cpp cm_channel.cpp completions.cpp connect_thread.cpp connection.cpp
    data_path.cpp device.cpp listener.cpp memory.cpp mover.cpp queue_pair.cpp rdma_core.cpp
    reclaimer.cpp shared_receives.cpp transport.cpp
    handles.cpp overflow.cpp probe.cpp sizing.cpp trials.cpp tuning.cpp)
add_subdirectory(scm)
target_sources(dapple_hardware PRIVATE datagram_pair.cpp)
target_link_libraries(dapple_hardware PUBLIC dapple_verbs_codec dapple_udapl PkgConfig::rdma_core)

dapple_provider(dapple-verbs entry.cpp)
target_link_libraries(dapple-verbs PRIVATE dapple_hardware dapple_software dapple_ext)
