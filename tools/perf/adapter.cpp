#include "tools/perf/adapter.hpp"

#include <fmt/core.h>
#include <netdb.h>
#include <netinet/in.h>

#include <cstring>
#include <stdexcept>

namespace dapple {
namespace {

std::string describe_event(unsigned number) {
    switch (number) {
    case DAT_IB_UD_CONNECTION_ERROR_EVENT: return "the peer gave no datagram address";
    case DAT_IB_UD_CONNECTION_REJECT_EVENT:
    case DAT_CONNECTION_EVENT_PEER_REJECTED: return "the peer rejected the connection";
    case DAT_CONNECTION_EVENT_NON_PEER_REJECTED: return "nobody listens at that address and port";
    case DAT_CONNECTION_EVENT_UNREACHABLE: return "the peer is unreachable";
    case DAT_CONNECTION_EVENT_TIMED_OUT: return "the connection timed out";
    case DAT_CONNECTION_EVENT_DISCONNECTED: return "the peer disconnected";
    case DAT_CONNECTION_EVENT_ACCEPT_COMPLETION_ERROR:
    case DAT_CONNECTION_EVENT_BROKEN: return "the connection broke";
    default: return fmt::format("unexpected event {:#x}", number);
    }
}

} // namespace

std::string describe(DAT_RETURN result) {
    const char* type = "";
    const char* subtype = "";
    if (dat_strerror(result, &type, &subtype) != DAT_SUCCESS) return fmt::format("{:#x}", result);
    return *subtype != '\0' ? fmt::format("{} ({})", type, subtype) : type;
}

void throw_failure(DAT_RETURN result, std::string_view action) {
    throw std::runtime_error(fmt::format("cannot {}: {}", action, describe(result)));
}

Adapter::Adapter(const std::string& name)
    : Adapter(name, DAT_VERSION_MAJOR, DAT_VERSION_MINOR, DAT_THREADSAFE, dat_ia_openv) {}

Adapter::Adapter(const DAT_PROVIDER_INFO& entry, Open open)
    : Adapter(entry.ia_name, entry.dapl_version_major, entry.dapl_version_minor,
              entry.is_thread_safe, open) {}

Adapter::Adapter(std::string name, DAT_UINT32 major, DAT_UINT32 minor, DAT_BOOLEAN thread_safe,
                 Open open) {
    DAT_EVD_HANDLE async_events = DAT_HANDLE_NULL;
    DAT_HANDLE made = DAT_HANDLE_NULL;
    check(open(name.data(), 8, &async_events, &made, major, minor, thread_safe),
          "open adapter " + name);
    ia_.reset(made);
    check(dat_pz_create(handle(), &made), "create a protection zone");
    pz_.reset(made);
    check(dat_ia_query(handle(), nullptr, DAT_IA_FIELD_ALL, &attributes_, DAT_PROVIDER_FIELD_ALL,
                       &provider_),
          "query the adapter");
}

std::span<const DAT_NAMED_ATTR> Adapter::named_attributes() const {
    return {provider_.provider_specific_attr, std::size_t(provider_.num_provider_specific_attr)};
}

socklen_t Adapter::address_size() const {
    return attributes_.ia_address_ptr->sa_family == AF_INET ? sizeof(sockaddr_in)
                                                            : sizeof(sockaddr_in6);
}

std::string Adapter::address() const {
    char host[NI_MAXHOST] = "";
    getnameinfo(attributes_.ia_address_ptr, address_size(), host, sizeof host, nullptr, 0,
                NI_NUMERICHOST);
    return host;
}

Evd Adapter::make_evd(DAT_COUNT length, DAT_EVD_FLAGS flags) const {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    check(dat_evd_create(handle(), length, DAT_HANDLE_NULL, flags, &evd), "create an EVD");
    return Evd(evd);
}

Endpoint Adapter::make_endpoint(const Evd& completions, const Evd& connection_events,
                                const DAT_EP_ATTR* attributes) const {
    DAT_EP_HANDLE endpoint = DAT_HANDLE_NULL;
    check(dat_ep_create(handle(), pz_.get(), completions.get(), completions.get(),
                        connection_events.get(), attributes, &endpoint),
          "create an endpoint");
    return Endpoint(endpoint);
}

Region Adapter::make_region(std::span<std::byte> memory) const {
    Region region;
    DAT_LMR_HANDLE lmr = DAT_HANDLE_NULL;
    check(dat_lmr_create(handle(), DAT_MEM_TYPE_VIRTUAL, {.for_va = memory.data()}, memory.size(),
                         pz_.get(), DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr,
                         &region.lmr_context, &region.rmr_context, nullptr, nullptr),
          "register memory");
    region.lmr.reset(lmr);
    return region;
}

Listener::Listener(const Adapter& adapter, DAT_CONN_QUAL qualifier)
    : requests_(adapter.make_evd(128, DAT_EVD_CR_FLAG)) {
    DAT_PSP_HANDLE psp = DAT_HANDLE_NULL;
    check(qualifier == 0 ? dat_psp_create_any(adapter.handle(), &qualifier, requests_.get(),
                                              DAT_PSP_CONSUMER_FLAG, &psp)
                         : dat_psp_create(adapter.handle(), qualifier, requests_.get(),
                                          DAT_PSP_CONSUMER_FLAG, &psp),
          "listen");
    psp_.reset(psp);
    std::memcpy(&service_.address, adapter.attributes().ia_address_ptr, adapter.address_size());
    service_.qualifier = qualifier;
}

DAT_CR_HANDLE Listener::next_request() const {
    return next_event(requests_, DAT_TIMEOUT_INFINITE).event_data.cr_arrival_event_data.cr_handle;
}

DAT_EVENT next_event(const Evd& evd, DAT_TIMEOUT timeout) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    DAT_RETURN result = DAT_SUCCESS;
    do {
        result = dat_evd_wait(evd.get(), timeout, 1, &event, &more);
    } while (DAT_GET_TYPE(result) == DAT_INTERRUPTED_CALL);
    check(result, "wait for the peer");
    return event;
}

void require_event(const DAT_EVENT& event, unsigned number) {
    if (event.event_number != number) throw std::runtime_error(describe_event(event.event_number));
}

DAT_EVENT_DATA expect(const Evd& evd, DAT_EVENT_NUMBER number, DAT_TIMEOUT timeout) {
    const DAT_EVENT event = next_event(evd, timeout);
    require_event(event, number);
    return event.event_data;
}

void start_connect(const Endpoint& endpoint, Service service, std::span<std::byte> private_data) {
    check(dat_ep_connect(endpoint.get(), reinterpret_cast<sockaddr*>(&service.address),
                         service.qualifier, setup_timeout / 2, DAT_COUNT(private_data.size()),
                         private_data.data(), DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG),
          "connect");
}

std::string value_of(std::span<const DAT_NAMED_ATTR> attributes, std::string_view name) {
    for (const DAT_NAMED_ATTR& attribute : attributes)
        if (attribute.name == name) return attribute.value;
    return {};
}

std::string path_of(const Endpoint& endpoint) {
    DAT_EP_PARAM param{};
    check(dat_ep_query(endpoint.get(), DAT_EP_FIELD_ALL, &param), "query the endpoint");
    const DAT_EP_ATTR& attributes = param.ep_attr;
    return value_of(
        {attributes.ep_provider_specific, std::size_t(attributes.ep_provider_specific_count)},
        attributes.service_type == DAT_SERVICE_TYPE_RC ? "DAPPLE_PATH" : "DAPPLE_CARRIER");
}

} // namespace dapple
