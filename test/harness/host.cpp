#include "test/harness/host.hpp"

namespace dapple::test {

Host::Host(const std::string& name, DAT_COUNT backlog)
    : Adapter(name, long_evd), arrivals(make_evd(DAT_EVD_CR_FLAG, backlog)) {}

void Host::close() {
    if (ia) OK(dat_ia_close(std::exchange(ia, nullptr), DAT_CLOSE_ABRUPT_FLAG));
    for (const Memory& memory : memory_) CHECK(memory.guards_intact());
    heartbeat();
}

Endpoint Host::make_ep(DAT_EVD_HANDLE evd) const {
    Endpoint made = with_evds({.receives = evd, .requests = evd, .connections = evd});
    OK(dat_ep_create(ia, pz, made.receives, made.requests, made.connections, nullptr,
                     &made.handle));
    return made;
}

Buffer Host::make_buffer(std::size_t size) {
    Buffer buffer = memory_.emplace_back(size);
    OK(buffer.create_lmr(ia, pz));
    return buffer;
}

Target Host::listen(DAT_CONN_QUAL qualifier) const {
    DAT_PSP_HANDLE psp = nullptr;
    OK(qualifier != 0 ? dat_psp_create(ia, qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp)
                      : dat_psp_create_any(ia, &qualifier, arrivals, DAT_PSP_CONSUMER_FLAG, &psp));
    return target_at(limits.ia_address_ptr, qualifier);
}

DAT_CR_HANDLE Host::next_request() const {
    return expect_event(arrivals, DAT_CONNECTION_REQUEST_EVENT)
        .event_data.cr_arrival_event_data.cr_handle;
}

void Host::accept(const Endpoint& endpoint) const {
    OK(endpoint.accept(next_request()));
}

void Host::establish(const Channel& peer, const Endpoint& endpoint, const Target& target,
                     std::string_view path) const {
    if (peer.active) {
        OK(endpoint.connect(peer.hear<Target>()));
    } else {
        peer.tell(target);
        accept(endpoint);
    }
    endpoint.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    endpoint.expect_path(path);
    peer.meet();
}

Endpoint Host::establish(const Channel& peer, std::string_view path) const {
    const Endpoint endpoint = make_ep();
    establish(peer, endpoint, peer.active ? Target() : listen(), path);
    return endpoint;
}

Loop::Loop(Host& host)
    : near(host.make_ep()), far(host.make_ep()), buffer(host.make_buffer(160 * kib)) {
    OK(near.connect(host.listen()));
    host.accept(far);
    for (const Endpoint& end : {near, far}) {
        end.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        end.expect_path();
    }
}

void Loop::expect_working() {
    const std::size_t size = buffer.size / 4;
    const auto quarter = [&](std::size_t index) { return buffer.slice(index * size, size); };
    OK(far.post_recv(quarter(1)));
    OK(near.post_send(quarter(0).fill(++rounds)));
    OK(near.post_write(quarter(0), quarter(2).remote()));
    OK(near.post_read(quarter(3), quarter(2).remote()));
    for (int request = 0; request < 3; ++request) next_success(near.requests);
    CHECK_EQ(next_success(far.receives).transfered_length, size);
    CHECK(quarter(1).holds(rounds) && quarter(3).holds(rounds));
    CHECK(is_empty(near.connections) && is_empty(far.connections));
}

void stream(const Channel& peer, Host& host, const Endpoint& endpoint, std::size_t count) {
    constexpr std::size_t window = 8;
    constexpr int size_bits = 17;
    const Buffer buffer = host.make_buffer(window << size_bits);
    const auto message = [&](std::size_t number) {
        return buffer.slice(number % window << size_bits, Random(number).magnitude(size_bits));
    };
    for (std::size_t posted = 0, done = 0; done < count; ++done) {
        for (; posted < std::min(count, done + window); ++posted) {
            OK(peer.active ? endpoint.post_send(message(posted).fill(posted), posted)
                           : endpoint.post_recv(message(posted), posted));
        }
        const auto completion = next_success(peer.active ? endpoint.requests : endpoint.receives);
        CHECK_EQ(completion.user_cookie.as_64, done);
        CHECK_EQ(completion.transfered_length, message(done).size);
        CHECK(message(done).holds(done));
    }
    peer.meet();
}

} // namespace dapple::test
