// Short forms of the calls that most tests make: posting work and awaiting events.
#pragma once

#include <netinet/in.h>

#include "test/harness/buffer.hpp"
#include "test/harness/process.hpp"

namespace dapple::test {

using Completion = DAT_DTO_COMPLETION_EVENT_DATA;
using Cookie = std::uint64_t;

constexpr DAT_COMPLETION_FLAGS no_flags = DAT_COMPLETION_DEFAULT_FLAG;

constexpr DAT_CONTEXT cookie_of(Cookie value) {
    return {.as_64 = value};
}

DAT_EVENT next_event(DAT_EVD_HANDLE evd, Where where = here());
DAT_EVENT expect_event(DAT_EVD_HANDLE evd, int number, Where where = here());
// The next event, which must be a successful completion.
Completion next_success(DAT_EVD_HANDLE evd, Where where = here());
// These take the event that they find, and let the provider advance.
bool take_event(DAT_EVD_HANDLE evd);
bool is_empty(DAT_EVD_HANDLE evd);
bool stays_empty(DAT_EVD_HANDLE evd);
DAT_RETURN post_software_event(DAT_EVD_HANDLE evd, std::uintptr_t value = 0);

// An address and a qualifier to connect to. It can be passed to the other process.
struct Target {
    sockaddr_storage storage;
    DAT_CONN_QUAL qualifier;

    sockaddr* address() { return reinterpret_cast<sockaddr*>(&storage); }
    // The address with the qualifier as its port.
    Target with_port() const;
};

Target target_at(const sockaddr* address, DAT_CONN_QUAL qualifier);
Target loopback(DAT_CONN_QUAL qualifier);
std::string host_of(const sockaddr* address);
DAT_PORT_QUAL port_of(const sockaddr* address);

// An EP and its EVDs. It converts to its handle.
struct Endpoint {
    DAT_EP_HANDLE handle = nullptr;
    DAT_EVD_HANDLE receives = nullptr;
    DAT_EVD_HANDLE requests = nullptr;
    DAT_EVD_HANDLE connections = nullptr;

    operator DAT_EP_HANDLE() const { return handle; }

    DAT_EP_STATE state(Where where = here()) const;
    DAT_EP_PARAM query(Where where = here()) const;
    // Its DAPPLE_PATH; empty if it reports none.
    std::string path(Where where = here()) const;
    // The tests' adapters are named after the path of a connection that nothing hinders.
    void expect_path(std::string_view expected = options().ia_name, Where where = here()) const;

    [[nodiscard]] DAT_RETURN connect(Target target, std::string private_data = "",
                                     DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE) const;
    [[nodiscard]] DAT_RETURN accept(DAT_CR_HANDLE cr, std::string private_data = "") const;

    [[nodiscard]] DAT_RETURN post_recv(Buffer sink, Cookie cookie = 0,
                                       DAT_COMPLETION_FLAGS flags = no_flags) const;
    [[nodiscard]] DAT_RETURN post_send(Buffer source, Cookie cookie = 0,
                                       DAT_COMPLETION_FLAGS flags = no_flags) const;
    [[nodiscard]] DAT_RETURN post_write(Buffer source, DAT_RMR_TRIPLET sink, Cookie cookie = 0,
                                        DAT_COMPLETION_FLAGS flags = no_flags) const;
    [[nodiscard]] DAT_RETURN post_read(Buffer sink, DAT_RMR_TRIPLET source, Cookie cookie = 0,
                                       DAT_COMPLETION_FLAGS flags = no_flags) const;

    // Each posts the operation and awaits its success.
    Completion send(Buffer source, Where where = here()) const;
    Completion write(Buffer source, DAT_RMR_TRIPLET sink, Where where = here()) const;
    Completion read(Buffer sink, DAT_RMR_TRIPLET source, Where where = here()) const;

    // Each awaits the next event of its EVD, whatever that says.
    Completion next_request(Where where = here()) const;
    Completion next_receive(Where where = here()) const;
    DAT_EVENT_NUMBER next_connection_event(Where where = here()) const;

    // Each awaits the next event of its EVD, which must be for this EP and as described.
    Completion expect_request(Cookie cookie = 0, DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS,
                              Where where = here()) const;
    Completion expect_receive(Cookie cookie = 0, DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS,
                              Where where = here()) const;
    DAT_CONNECTION_EVENT_DATA expect(DAT_EVENT_NUMBER number, Where where = here()) const;

    // Awaits requests 0 to count - 1, which must end in order, and fail from the first failure
    // on. Returns how many succeeded.
    Cookie drain_requests(Cookie count, Where where = here()) const;
};

// The value of a named attribute; empty if it is not listed.
std::string value_of(std::string_view name, const DAT_NAMED_ATTR* attributes, DAT_COUNT count);

} // namespace dapple::test
