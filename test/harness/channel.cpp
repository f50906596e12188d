#include <sys/socket.h>

#include "test/harness/process.hpp"

namespace dapple::test {

void Channel::send(const void* data, std::size_t size, Where where) const {
    reach(where);
    check_equal(::send(socket, data, size, MSG_NOSIGNAL), size, "the size told to the peer", where);
}

void Channel::receive(void* data, std::size_t size, Where where) const {
    reach(where);
    const ssize_t told = recv(socket, data, size, MSG_TRUNC);
    if (told == 0) fail("the other process is gone", where);
    check_equal(told, size, "the size that the peer told", where);
    heartbeat();
}

} // namespace dapple::test
