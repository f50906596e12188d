dapple_internal_library(dapple_udapl
    adapter.cpp attributes.cpp provider.cpp settings.cpp table.cpp
    objects/cno.cpp objects/cr.cpp objects/ep.cpp objects/ep_connection.cpp objects/ep_post.cpp
    objects/ep_queues.cpp objects/evd.cpp objects/ia.cpp objects/memory.cpp objects/object.cpp
    objects/datagram_peers.cpp objects/datagrams.cpp transport/address_card.cpp
    objects/service_point.cpp objects/srq.cpp objects/worker_object.cpp
    objects/attempt.cpp paths/choice.cpp paths/paths.cpp
    progress/agents.cpp progress/lock.cpp progress/policy.cpp progress/reactor.cpp
    progress/sources.cpp progress/waiter.cpp progress/worker.cpp progress/workers.cpp
    stat/census.cpp stat/device_sends.cpp stat/post_clock.cpp stat/stat_socket.cpp
    transport/ia_address.cpp transport/regions.cpp)
target_link_libraries(dapple_udapl PUBLIC dat_headers Boost::boost fmt::fmt Threads::Threads
                                          ${CMAKE_DL_LIBS})
set_source_files_properties(attributes.cpp PROPERTIES COMPILE_DEFINITIONS
    "DAPPLE_VERSION_MAJOR=${PROJECT_VERSION_MAJOR};DAPPLE_VERSION_MINOR=${PROJECT_VERSION_MINOR}")
add_subdirectory(os)
