// The passive side until the consumer's answer.
#pragma once

#include "providers/socket/services.hpp"
#include "providers/socket/tcp/tcp_socket.hpp"

namespace dapple {

Held<Listener> listen_on_port(Services& services, const os::Address& address, ListenerUser& user);

Held<Listener> listen_on_socket(Services& services, TcpSocket socket, Bytes final_message,
                                ListenerUser& user);

} // namespace dapple
