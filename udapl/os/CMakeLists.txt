target_sources(dapple_udapl PRIVATE
    address.cpp descriptor.cpp error.cpp events.cpp log.cpp mappings.cpp network.cpp
    shared_memory.cpp socket.cpp thread.cpp)
