#include "test/reliability/support/adapter.hpp"

#include <cstring>

namespace dapple::reliability {
namespace {

constexpr DAT_COUNT evd_length = 1 << 16;

/// Calls `visit` with each piece of `bytes` and what belongs there, until it returns false.
bool each_word(std::span<std::uint8_t> bytes, std::uint64_t number, const auto& visit) {
    const std::uint64_t start = Random::mix(number + 1);
    for (std::size_t at = 0; at < bytes.size(); at += sizeof start) {
        const std::uint64_t word = Random::mix(start + at) | 0x0101010101010101;
        if (!visit(&bytes[at], &word, std::min(sizeof word, bytes.size() - at))) return false;
    }
    return true;
}

} // namespace

void ok(DAT_RETURN result, Where where) {
    if (result == DAT_SUCCESS) return;
    const char* type = "?";
    const char* subtype = "";
    dat_strerror(result, &type, &subtype);
    fail(fmt::format("unexpected result {} {}", type, subtype), where);
}

const Buffer& Buffer::fill(std::uint64_t number) const {
    each_word(bytes, number, [](void* place, const void* word, std::size_t size) {
        return std::memcpy(place, word, size) != nullptr;
    });
    return *this;
}

bool Buffer::holds(std::uint64_t number) const {
    return each_word(bytes, number, [](const void* place, const void* word, std::size_t size) {
        return std::memcmp(place, word, size) == 0;
    });
}

DAT_RETURN Buffer::enrol(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz) {
    DAT_VLEN length = 0;
    DAT_VADDR start = 0;
    return dat_lmr_create(ia, DAT_MEM_TYPE_VIRTUAL, {.for_va = bytes.data()}, bytes.size(), pz,
                          DAT_MEM_PRIV_ALL_FLAG, DAT_VA_TYPE_VA, &lmr, &local_key, &remote_key,
                          &length, &start);
}

Target loopback(DAT_CONN_QUAL qualifier) {
    return {{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}, qualifier};
}

DAT_EVENT next_event(DAT_EVD_HANDLE evd, Where where) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    DAT_RETURN result = DAT_SUCCESS;
    do {
        result = dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
    } while (is(result, DAT_INTERRUPTED_CALL));
    ok(result, where);
    heartbeat();
    return event;
}

DAT_DTO_COMPLETION_EVENT_DATA next_success(DAT_EVD_HANDLE evd, Where where) {
    const DAT_EVENT event = next_event(evd, where);
    const auto& completion = event.event_data.dto_completion_event_data;
    if (event.event_number != DAT_DTO_COMPLETION_EVENT || completion.status != DAT_DTO_SUCCESS) {
        fail(fmt::format("event {:#x} with status {}", +event.event_number, +completion.status),
             where);
    }
    return completion;
}

bool is_empty(DAT_EVD_HANDLE evd) {
    DAT_EVENT event;
    return is(dat_evd_dequeue(evd, &event), DAT_QUEUE_EMPTY);
}

DAT_RETURN Endpoint::connect(Target target, DAT_TIMEOUT timeout) const {
    return dat_ep_connect(ep, target.as_address(), target.qualifier, timeout, 0, nullptr,
                          DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
}

DAT_RETURN Endpoint::receive(const Buffer& buffer, std::uint64_t cookie) const {
    DAT_LMR_TRIPLET segment = buffer.local();
    return dat_ep_post_recv(ep, 1, &segment, cookie_of(cookie), no_flags);
}

DAT_RETURN Endpoint::send(const Buffer& buffer, std::uint64_t cookie) const {
    DAT_LMR_TRIPLET segment = buffer.local();
    return dat_ep_post_send(ep, 1, &segment, cookie_of(cookie), no_flags);
}

DAT_RETURN Endpoint::write(const Buffer& from, const DAT_RMR_TRIPLET& to,
                           std::uint64_t cookie) const {
    DAT_LMR_TRIPLET segment = from.local();
    return dat_ep_post_rdma_write(ep, 1, &segment, cookie_of(cookie), &to, no_flags);
}

DAT_RETURN Endpoint::read(const Buffer& to, const DAT_RMR_TRIPLET& from,
                          std::uint64_t cookie) const {
    DAT_LMR_TRIPLET segment = to.local();
    return dat_ep_post_rdma_read(ep, 1, &segment, cookie_of(cookie), &from, no_flags);
}

void Endpoint::expect(DAT_EVENT_NUMBER number, Where where) const {
    const DAT_EVENT_NUMBER came = next_event(connection, where).event_number;
    if (came != number) fail(fmt::format("event {:#x}, not {:#x}", +came, +number), where);
}

void Endpoint::expect_path(std::string_view path, Where where) const {
    DAT_EP_PARAM parameters;
    ok(dat_ep_query(ep, DAT_EP_FIELD_ALL, &parameters), where);
    const DAT_EP_ATTR& attributes = parameters.ep_attr;
    std::string_view taken = "missing";
    for (const DAT_NAMED_ATTR& attribute :
         std::span(attributes.ep_provider_specific, attributes.ep_provider_specific_count)) {
        if (std::strcmp(attribute.name, "DAPPLE_PATH") == 0) taken = attribute.value;
    }
    if (taken != path) fail(fmt::format("DAPPLE_PATH is {}, not {}", taken, path), where);
}

Adapter::Adapter() {
    ok(dat_ia_open(options().ia.c_str(), evd_length, &async, &ia));
    ok(dat_pz_create(ia, &pz));
    arrivals = make_evd(DAT_EVD_CR_FLAG);
}

void Adapter::close() {
    if (ia) ok(dat_ia_close(std::exchange(ia, nullptr), DAT_CLOSE_ABRUPT_FLAG));
    heartbeat();
}

DAT_EVD_HANDLE Adapter::make_evd(DAT_EVD_FLAGS flags, DAT_CNO_HANDLE cno) const {
    DAT_EVD_HANDLE evd = nullptr;
    ok(dat_evd_create(ia, evd_length, cno, flags, &evd));
    return evd;
}

Endpoint Adapter::make_endpoint(DAT_EVD_HANDLE evd) const {
    Endpoint made{.receives = evd ? evd : make_evd(DAT_EVD_DTO_FLAG),
                  .requests = evd ? evd : make_evd(DAT_EVD_DTO_FLAG),
                  .connection = evd ? evd : make_evd(DAT_EVD_CONNECTION_FLAG)};
    ok(dat_ep_create(ia, pz, made.receives, made.requests, made.connection, nullptr, &made.ep));
    return made;
}

Buffer Adapter::make_buffer(std::size_t size) {
    Buffer buffer{memory_.emplace_back(size)};
    ok(buffer.enrol(ia, pz));
    return buffer;
}

Target Adapter::listen(DAT_CONN_QUAL qualifier) const {
    DAT_PSP_HANDLE psp = nullptr;
    ok(qualifier != 0 ? dat_psp_create(ia, qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp)
                      : dat_psp_create_any(ia, &qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
    DAT_IA_ATTR attributes;
    ok(dat_ia_query(ia, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr));
    return {*reinterpret_cast<const sockaddr_in*>(attributes.ia_address_ptr), qualifier};
}

void Adapter::accept(const Endpoint& endpoint) const {
    const DAT_EVENT request = next_event(arrivals);
    ok(dat_cr_accept(request.event_data.cr_arrival_event_data.cr_handle, endpoint.ep, 0, nullptr));
}

void Adapter::establish(const Peer& peer, const Endpoint& endpoint, const Target& target,
                        std::string_view path) const {
    if (peer.active) {
        ok(endpoint.connect(peer.hear<Target>()));
    } else {
        peer.tell(target);
        accept(endpoint);
    }
    endpoint.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    endpoint.expect_path(path);
    peer.meet();
}

Endpoint Adapter::establish(const Peer& peer, std::string_view path) const {
    const Endpoint endpoint = make_endpoint();
    establish(peer, endpoint, peer.active ? Target() : listen(), path);
    return endpoint;
}

Loop::Loop(Adapter& adapter)
    : near(adapter.make_endpoint()),
      far(adapter.make_endpoint()),
      buffer(adapter.make_buffer(160 * kibibyte)) {
    ok(near.connect(adapter.listen()));
    adapter.accept(far);
    for (const Endpoint& end : {near, far}) {
        end.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        end.expect_path();
    }
}

void Loop::expect_working() {
    const std::size_t size = buffer.size() / 4;
    const auto quarter = [&](std::size_t index) { return buffer.part(index * size, size); };
    ok(far.receive(quarter(1)));
    ok(near.send(quarter(0).fill(++rounds)));
    ok(near.write(quarter(0), quarter(2).remote()));
    ok(near.read(quarter(3), quarter(2).remote()));
    for (int request = 0; request < 3; ++request) next_success(near.requests);
    CHECK_EQ(next_success(far.receives).transfered_length, size);
    CHECK(quarter(1).holds(rounds) && quarter(3).holds(rounds));
    CHECK(is_empty(near.connection) && is_empty(far.connection));
}

void stream(const Peer& peer, Adapter& adapter, const Endpoint& endpoint, std::size_t count) {
    constexpr std::size_t window = 8;
    constexpr int size_bits = 17;
    const Buffer buffer = adapter.make_buffer(window << size_bits);
    const auto message = [&](std::size_t number) {
        return buffer.part(number % window << size_bits, Random(number).magnitude(size_bits));
    };
    for (std::size_t posted = 0, done = 0; done < count; ++done) {
        for (; posted < std::min(count, done + window); ++posted) {
            ok(peer.active ? endpoint.send(message(posted).fill(posted), posted)
                           : endpoint.receive(message(posted), posted));
        }
        const auto completion = next_success(peer.active ? endpoint.requests : endpoint.receives);
        CHECK_EQ(completion.user_cookie.as_64, done);
        CHECK_EQ(completion.transfered_length, message(done).size());
        CHECK(message(done).holds(done));
    }
    peer.meet();
}

} // namespace dapple::reliability
