target_sources(dapple_udapl PRIVATE
    cross_memory.cpp
    address.cpp descriptor.cpp descriptor_limit.cpp error.cpp events.cpp facilities.cpp log.cpp
    mappings.cpp network.cpp process.cpp random.cpp shared_memory.cpp signals.cpp socket.cpp tcp.cpp
    thread.cpp udp.cpp unlink_watch.cpp beacon.cpp)
