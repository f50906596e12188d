// Dapple's side of a test on the wire: the harness's fixtures, in forms that end with their scope.
#pragma once

#include "test/harness/host.hpp"
#include "test/wire/data.hpp"
#include "udapl/list.hpp"
#include "udapl/os/clock.hpp"

#include <dat2/dat_ib_extensions.h>

namespace dapple::test {

constexpr auto established = DAT_CONNECTION_EVENT_ESTABLISHED;
constexpr auto disconnected = DAT_CONNECTION_EVENT_DISCONNECTED;
constexpr auto broken = DAT_CONNECTION_EVENT_BROKEN;

constexpr auto every_right =
    DAT_MEM_PRIV_FLAGS(unsigned{DAT_MEM_PRIV_ALL_FLAG} | DAT_IB_MEM_PRIV_REMOTE_ATOMIC);

/// A host that listens on a port that the system picks.
struct Server : Host {
    static constexpr DAT_COUNT backlog = 16;

    explicit Server(const char* name) : Host(name, backlog) {}

    std::uint16_t port = static_cast<std::uint16_t>(listen().qualifier);
};

/// Registered memory whose guard bytes AddressSanitizer also keeps from being read.
struct ScopedBuffer : Memory {
    ScopedBuffer(const Host& host, std::size_t its_size, DAT_MEM_PRIV_FLAGS rights = every_right,
                 DAT_PZ_HANDLE zone = nullptr, DAT_VA_TYPE addressing = DAT_VA_TYPE_ZB);
    ~ScopedBuffer();

    void revoke();
    void store(Bytes content);
    Data first(std::size_t length) const;

    /// Whether the guards, and the memory from `offset` on, are as they were made.
    bool untouched_from(std::size_t offset) const;
    bool untouched() const { return untouched_from(0); }
    bool guards_intact() const { return untouched_from(size); }

private:
    void set_poison(bool on) const;

    // For synchronising: ThreadSanitizer cannot see the order that a peer's answer gives.
    DAT_IA_HANDLE ia_;
};

/// An endpoint with EVDs of its own.
struct ScopedEndpoint : Endpoint, Pinned {
    static constexpr DAT_COUNT depth = 256;

    explicit ScopedEndpoint(const Host& host, DAT_COUNT ord = 4);
    ~ScopedEndpoint();

    /// Binds the one RMR of this endpoint's scope to all of `buffer`, and returns its context.
    DAT_RMR_CONTEXT bind(const Buffer& buffer);

private:
    DAT_PZ_HANDLE pz_;
    DAT_RMR_HANDLE window_ = nullptr;
};

} // namespace dapple::test
