pkg_check_modules(isal REQUIRED IMPORTED_TARGET libisal)

dapple_internal_library(dapple_software
    services.cpp software.cpp udp/udp_carrier.cpp
    codec/fpdu.cpp codec/mpa.cpp codec/rdmap.cpp
    iwarp/acknowledger.cpp iwarp/backlog.cpp iwarp/greeting.cpp iwarp/path_change.cpp
    iwarp/receiver.cpp iwarp/sender.cpp iwarp/stall.cpp iwarp/stream.cpp
    shm/joint_copy.cpp shm/loan.cpp shm/pusher.cpp shm/ring.cpp shm/shm_link.cpp shm/shm_mover.cpp
    tcp/initiator.cpp tcp/responder.cpp tcp/startup.cpp tcp/tcp_input.cpp tcp/tcp_link.cpp
    tcp/tcp_output.cpp tcp/tcp_socket.cpp
    tls/keyring.cpp tls/tls_stream.cpp)
target_link_libraries(dapple_software PUBLIC dapple_udapl PRIVATE PkgConfig::isal)
add_subdirectory(tls)

dapple_provider(dapple-socket entry.cpp)
target_link_libraries(dapple-socket PRIVATE dapple_software dapple_ext)
