dapple_internal_library(dapple_udapl
    os/address.cpp os/descriptor.cpp os/error.cpp os/events.cpp os/log.cpp os/network.cpp
    os/shared_memory.cpp os/socket.cpp os/thread.cpp
    progress/engine.cpp progress/helper.cpp progress/lock.cpp progress/reactor.cpp
    transport/regions.cpp
    settings.cpp)
target_link_libraries(dapple_udapl PUBLIC dat_headers Boost::boost fmt::fmt Threads::Threads
                                          ${CMAKE_DL_LIBS})
