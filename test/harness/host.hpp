// An adapter for tests whose subject lies elsewhere. Any call that fails here fails the test.
#pragma once

#include <list>
#include <vector>

#include "test/harness/adapter.hpp"
#include "test/harness/environment.hpp"
#include "test/harness/system.hpp"

namespace dapple::test {

constexpr auto every_event = DAT_EVD_FLAGS(DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG);

// An adapter with long EVDs, which closes and frees its buffers at the end of its scope.
class Host : public Adapter {
public:
    static constexpr DAT_COUNT long_evd = 1 << 16;

    explicit Host(const std::string& name = options().ia_name, DAT_COUNT backlog = long_evd);
    Host(const Host&) = delete;
    ~Host() { close(); }

    void close();

    // With the provider's own attributes, and with `evd` for all events or else three new EVDs.
    Endpoint make_ep(DAT_EVD_HANDLE evd = nullptr) const;
    Buffer make_buffer(std::size_t size);

    // Makes a PSP whose requests go to `arrivals`. The system picks the qualifier for 0.
    Target listen(DAT_CONN_QUAL qualifier = 0) const;
    DAT_CR_HANDLE next_request() const;
    void accept(const Endpoint& endpoint) const;
    // Both sides call it. Only the passive side's `target` counts.
    void establish(const Channel& peer, const Endpoint& endpoint, const Target& target,
                   std::string_view path = options().ia_name) const;
    Endpoint establish(const Channel& peer, std::string_view path = options().ia_name) const;

    DAT_EVD_HANDLE arrivals;

private:
    std::list<Memory> memory_;
};

// A connection from an adapter to itself.
struct Loop {
    explicit Loop(Host& host);

    // Moves and compares a Send, a Write and a Read.
    void expect_working();

    Endpoint near;
    Endpoint far;
    Buffer buffer;
    std::uint64_t rounds = 0;
};

// The active side sends `count` messages of seeded sizes, and the other compares them.
void stream(const Channel& peer, Host& host, const Endpoint& endpoint, std::size_t count);

} // namespace dapple::test
