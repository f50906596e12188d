target_sources(dapple_hardware PRIVATE
    connection.cpp line.cpp listener.cpp mover.cpp port.cpp wiring.cpp)
