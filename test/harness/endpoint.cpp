#include "test/harness/endpoint.hpp"

#include <netdb.h>

#include <cstring>

#include "test/harness/process.hpp"
#include "test/harness/timing.hpp"

namespace dapple::test {
namespace {

std::string event_name(int event_number) {
    switch (event_number) {
    case DAT_DTO_COMPLETION_EVENT: return "DTO_COMPLETION";
    case DAT_RMR_BIND_COMPLETION_EVENT: return "RMR_BIND_COMPLETION";
    case DAT_CONNECTION_REQUEST_EVENT: return "CONNECTION_REQUEST";
    case DAT_CONNECTION_EVENT_ESTABLISHED: return "ESTABLISHED";
    case DAT_CONNECTION_EVENT_PEER_REJECTED: return "PEER_REJECTED";
    case DAT_CONNECTION_EVENT_NON_PEER_REJECTED: return "NON_PEER_REJECTED";
    case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR: return "ACCEPT_COMPLETION_ERROR";
    case DAT_CONNECTION_EVENT_DISCONNECTED: return "DISCONNECTED";
    case DAT_CONNECTION_EVENT_BROKEN: return "BROKEN";
    case DAT_CONNECTION_EVENT_TIMED_OUT: return "TIMED_OUT";
    case DAT_CONNECTION_EVENT_UNREACHABLE: return "UNREACHABLE";
    default: return "number " + std::to_string(event_number);
    }
}

socklen_t size_of(const sockaddr* address) {
    return address->sa_family == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

Completion next_completion(DAT_EVD_HANDLE evd, DAT_EP_HANDLE ep, Cookie cookie, Where where) {
    const DAT_EVENT event = expect_event(evd, DAT_DTO_COMPLETION_EVENT, where);
    const Completion& completion = event.event_data.dto_completion_event_data;
    check_equal(completion.user_cookie.as_64, cookie, "the completion's cookie", where);
    check(completion.ep_handle == ep, "'the completion names its EP'", where);
    return completion;
}

Completion with_status(Completion completion, DAT_DTO_COMPLETION_STATUS status, Where where) {
    check_equal(completion.status, status, "the completion's status", where);
    return completion;
}

// An empty Buffer is posted as no segments at all.
struct Segments {
    explicit Segments(const Buffer& buffer) : count(buffer.data ? 1 : 0), only(buffer.local()) {}
    DAT_LMR_TRIPLET* list() { return count != 0 ? &only : nullptr; }

    DAT_COUNT count;
    DAT_LMR_TRIPLET only;
};

} // namespace

DAT_EVENT next_event(DAT_EVD_HANDLE evd, Where where) {
    reach(where);
    DAT_EVENT event{};
    DAT_COUNT more = 0;
    DAT_RETURN result = DAT_SUCCESS;
    const Deadline deadline;
    do {
        result = dat_evd_wait(evd, patience(), 1, &event, &more);
    } while (is(result, DAT_INTERRUPTED_CALL) && !options().signals_end_waits &&
             !deadline.passed());
    check_return(result, {DAT_SUCCESS}, "dat_evd_wait", where);
    heartbeat();
    check(event.evd_handle == evd, "'the event names its EVD'", where);
    return event;
}

DAT_EVENT expect_event(DAT_EVD_HANDLE evd, int number, Where where) {
    const DAT_EVENT event = next_event(evd, where);
    if (static_cast<int>(event.event_number) !=
        number) { // Only then, since some tests count allocations.
        check_text(event_name(event.event_number), event_name(number), "the event", where);
    }
    return event;
}

Completion next_success(DAT_EVD_HANDLE evd, Where where) {
    const DAT_EVENT event = expect_event(evd, DAT_DTO_COMPLETION_EVENT, where);
    return with_status(event.event_data.dto_completion_event_data, DAT_DTO_SUCCESS, where);
}

bool take_event(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    return dat_evd_dequeue(evd, &event) == DAT_SUCCESS;
}

bool is_empty(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    return DAT_GET_TYPE(dat_evd_dequeue(evd, &event)) == DAT_QUEUE_EMPTY;
}

bool stays_empty(DAT_EVD_HANDLE evd) {
    sleep_for(moment);
    return is_empty(evd);
}

DAT_RETURN post_software_event(DAT_EVD_HANDLE evd, std::uintptr_t value) {
    DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
    event.event_data.software_event_data.pointer = reinterpret_cast<void*>(value);
    return dat_evd_post_se(evd, &event);
}

Target Target::with_port() const {
    static_assert(offsetof(sockaddr_in, sin_port) == offsetof(sockaddr_in6, sin6_port));
    Target result = *this;
    reinterpret_cast<sockaddr_in*>(&result.storage)->sin_port = htons(qualifier);
    return result;
}

Target target_at(const sockaddr* address, DAT_CONN_QUAL qualifier) {
    Target target{.qualifier = qualifier};
    std::memcpy(&target.storage, address, size_of(address));
    return target;
}

Target loopback(DAT_CONN_QUAL qualifier) {
    const sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    return target_at(reinterpret_cast<const sockaddr*>(&address), qualifier);
}

std::string host_of(const sockaddr* address) {
    char host[NI_MAXHOST] = "";
    if (address == nullptr) return "no address";
    getnameinfo(address, size_of(address), host, sizeof host, nullptr, 0, NI_NUMERICHOST);
    return host;
}

DAT_PORT_QUAL port_of(const sockaddr* address) {
    return ntohs(reinterpret_cast<const sockaddr_in*>(address)->sin_port);
}

std::string value_of(std::string_view name, const DAT_NAMED_ATTR* attributes, DAT_COUNT count) {
    for (DAT_COUNT i = 0; i < count; ++i) {
        if (name == attributes[i].name) return attributes[i].value;
    }
    return "";
}

DAT_EP_STATE Endpoint::state(Where where) const {
    DAT_EP_STATE result{};
    DAT_BOOLEAN idle{};
    check_return(dat_ep_get_status(handle, &result, &idle, &idle), {DAT_SUCCESS},
                 "dat_ep_get_status", where);
    return result;
}

DAT_EP_PARAM Endpoint::query(Where where) const {
    DAT_EP_PARAM param{};
    check_return(dat_ep_query(handle, DAT_EP_FIELD_ALL, &param), {DAT_SUCCESS}, "dat_ep_query",
                 where);
    return param;
}

std::string Endpoint::path(Where where) const {
    const DAT_EP_ATTR attr = query(where).ep_attr;
    return value_of("DAPPLE_PATH", attr.ep_provider_specific, attr.ep_provider_specific_count);
}

void Endpoint::expect_path(std::string_view expected, Where where) const {
    check_text(path(where), expected, "DAPPLE_PATH", where);
}

DAT_RETURN Endpoint::connect(Target target, std::string private_data, DAT_TIMEOUT timeout) const {
    return dat_ep_connect(handle, target.address(), target.qualifier, timeout,
                          static_cast<DAT_COUNT>(private_data.size()), private_data.data(),
                          DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

DAT_RETURN Endpoint::accept(DAT_CR_HANDLE cr, std::string private_data) const {
    return dat_cr_accept(cr, handle, static_cast<DAT_COUNT>(private_data.size()),
                         private_data.data());
}

DAT_RETURN Endpoint::post_recv(Buffer sink, Cookie cookie, DAT_COMPLETION_FLAGS flags) const {
    Segments local(sink);
    return dat_ep_post_recv(handle, local.count, local.list(), cookie_of(cookie), flags);
}

DAT_RETURN Endpoint::post_send(Buffer source, Cookie cookie, DAT_COMPLETION_FLAGS flags) const {
    Segments local(source);
    return dat_ep_post_send(handle, local.count, local.list(), cookie_of(cookie), flags);
}

DAT_RETURN Endpoint::post_write(Buffer source, DAT_RMR_TRIPLET sink, Cookie cookie,
                                DAT_COMPLETION_FLAGS flags) const {
    Segments local(source);
    return dat_ep_post_rdma_write(handle, local.count, local.list(), cookie_of(cookie), &sink,
                                  flags);
}

DAT_RETURN Endpoint::post_read(Buffer sink, DAT_RMR_TRIPLET source, Cookie cookie,
                               DAT_COMPLETION_FLAGS flags) const {
    Segments local(sink);
    return dat_ep_post_rdma_read(handle, local.count, local.list(), cookie_of(cookie), &source,
                                 flags);
}

Completion Endpoint::send(Buffer source, Where where) const {
    check_return(post_send(source), {DAT_SUCCESS}, "dat_ep_post_send", where);
    return expect_request(0, DAT_DTO_SUCCESS, where);
}

Completion Endpoint::write(Buffer source, DAT_RMR_TRIPLET sink, Where where) const {
    check_return(post_write(source, sink), {DAT_SUCCESS}, "dat_ep_post_rdma_write", where);
    return expect_request(0, DAT_DTO_SUCCESS, where);
}

Completion Endpoint::read(Buffer sink, DAT_RMR_TRIPLET source, Where where) const {
    check_return(post_read(sink, source), {DAT_SUCCESS}, "dat_ep_post_rdma_read", where);
    return expect_request(0, DAT_DTO_SUCCESS, where);
}

Completion Endpoint::next_request(Where where) const {
    return next_event(requests, where).event_data.dto_completion_event_data;
}

Completion Endpoint::next_receive(Where where) const {
    return next_event(receives, where).event_data.dto_completion_event_data;
}

DAT_EVENT_NUMBER Endpoint::next_connection_event(Where where) const {
    return next_event(connections, where).event_number;
}

Completion Endpoint::expect_request(Cookie cookie, DAT_DTO_COMPLETION_STATUS status,
                                    Where where) const {
    return with_status(next_completion(requests, handle, cookie, where), status, where);
}

Completion Endpoint::expect_receive(Cookie cookie, DAT_DTO_COMPLETION_STATUS status,
                                    Where where) const {
    return with_status(next_completion(receives, handle, cookie, where), status, where);
}

DAT_CONNECTION_EVENT_DATA Endpoint::expect(DAT_EVENT_NUMBER number, Where where) const {
    const DAT_EVENT event = expect_event(connections, number, where);
    check(event.event_data.connect_event_data.ep_handle == handle, "'the event names its EP'",
          where);
    if (number != DAT_CONNECTION_EVENT_ESTABLISHED) {
        check_equal(state(where), DAT_EP_STATE_DISCONNECTED, "the EP's state", where);
    } else if (!options().path.empty()) {
        expect_path(options().path, where);
    }
    return event.event_data.connect_event_data;
}

Cookie Endpoint::drain_requests(Cookie count, Where where) const {
    Cookie succeeded = 0;
    for (Cookie cookie = 0; cookie < count; ++cookie) {
        if (next_completion(requests, handle, cookie, where).status != DAT_DTO_SUCCESS) continue;
        check(succeeded++ == cookie, "'no request succeeds after a failed one'", where);
    }
    check(is_empty(requests), "'each request completes once'", where);
    return succeeded;
}

} // namespace dapple::test
