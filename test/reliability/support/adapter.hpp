// DAT objects for cases whose subject lies elsewhere. Any call that fails here fails the case.
#pragma once

#include <dat2/udat.h>
#include <netinet/in.h>

#include <span>
#include <vector>

#include "test/reliability/support/process.hpp"

namespace dapple::reliability {

constexpr std::size_t kibibyte = 1024;
constexpr std::size_t mebibyte = 1024 * kibibyte;
constexpr auto every_event = DAT_EVD_FLAGS(DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG);
constexpr auto no_flags = DAT_COMPLETION_DEFAULT_FLAG;

void ok(DAT_RETURN result, Where where = here());

inline bool is(DAT_RETURN result, DAT_RETURN_TYPE type) {
    return DAT_GET_TYPE(result) == static_cast<DAT_RETURN>(type);
}

inline DAT_CONTEXT cookie_of(std::uint64_t number) {
    return {.as_64 = number};
}

/// Registered memory, or a part of some.
struct Buffer {
    Buffer part(std::size_t offset, std::size_t size) const {
        return {bytes.subspan(offset, size), lmr, local_key, remote_key};
    }
    DAT_LMR_TRIPLET local() const { return {address(), size(), local_key}; }
    DAT_RMR_TRIPLET remote() const { return {address(), size(), remote_key}; }
    DAT_VADDR address() const { return reinterpret_cast<DAT_VADDR>(bytes.data()); }
    DAT_SEG_LENGTH size() const { return static_cast<DAT_SEG_LENGTH>(bytes.size()); }

    /// The bytes that `number` stands for. None of them is zero.
    const Buffer& fill(std::uint64_t number) const;
    bool holds(std::uint64_t number) const;

    /// Registers `bytes` with every right, and fills in the rest.
    [[nodiscard]] DAT_RETURN enrol(DAT_IA_HANDLE ia, DAT_PZ_HANDLE pz);

    std::span<std::uint8_t> bytes;
    DAT_LMR_HANDLE lmr = nullptr;
    DAT_LMR_CONTEXT local_key = 0;
    DAT_RMR_CONTEXT remote_key = 0;
};

struct Target {
    DAT_IA_ADDRESS_PTR as_address() { return reinterpret_cast<DAT_IA_ADDRESS_PTR>(&address); }

    sockaddr_in address;
    DAT_CONN_QUAL qualifier;
};

Target loopback(DAT_CONN_QUAL qualifier);

/// Waits with no time-out, whose expiry could hide a lost wake-up.
DAT_EVENT next_event(DAT_EVD_HANDLE evd, Where where = here());
/// The next event, which must be a successful completion.
DAT_DTO_COMPLETION_EVENT_DATA next_success(DAT_EVD_HANDLE evd, Where where = here());
bool is_empty(DAT_EVD_HANDLE evd);

struct Endpoint {
    [[nodiscard]] DAT_RETURN connect(Target target,
                                     DAT_TIMEOUT timeout = DAT_TIMEOUT_INFINITE) const;
    [[nodiscard]] DAT_RETURN receive(const Buffer& buffer, std::uint64_t cookie = 0) const;
    [[nodiscard]] DAT_RETURN send(const Buffer& buffer, std::uint64_t cookie = 0) const;
    [[nodiscard]] DAT_RETURN write(const Buffer& from, const DAT_RMR_TRIPLET& to,
                                   std::uint64_t cookie = 0) const;
    [[nodiscard]] DAT_RETURN read(const Buffer& to, const DAT_RMR_TRIPLET& from,
                                  std::uint64_t cookie = 0) const;

    /// The next connection event must be `number`.
    void expect(DAT_EVENT_NUMBER number, Where where = here()) const;
    void expect_path(std::string_view path = options().ia, Where where = here()) const;

    DAT_EP_HANDLE ep = nullptr;
    DAT_EVD_HANDLE receives = nullptr;
    DAT_EVD_HANDLE requests = nullptr;
    DAT_EVD_HANDLE connection = nullptr;
};

/// An open IA with a PZ. What is made of it lasts until it is closed.
class Adapter {
public:
    Adapter();
    Adapter(const Adapter&) = delete;
    ~Adapter() { close(); }

    void close();

    DAT_EVD_HANDLE make_evd(DAT_EVD_FLAGS flags, DAT_CNO_HANDLE cno = nullptr) const;
    /// An endpoint with one EVD for all its events, or else with three of its own.
    Endpoint make_endpoint(DAT_EVD_HANDLE evd = nullptr) const;
    Buffer make_buffer(std::size_t size);

    /// Makes a PSP whose requests go to `arrivals`. The system picks the qualifier for 0.
    Target listen(DAT_CONN_QUAL qualifier = 0) const;
    void accept(const Endpoint& endpoint) const;
    /// Both sides call it. Only the passive side's `target` counts.
    void establish(const Peer& peer, const Endpoint& endpoint, const Target& target,
                   std::string_view path = options().ia) const;
    Endpoint establish(const Peer& peer, std::string_view path = options().ia) const;

    DAT_IA_HANDLE ia = nullptr;
    DAT_EVD_HANDLE async = nullptr;
    DAT_PZ_HANDLE pz = nullptr;
    DAT_EVD_HANDLE arrivals = nullptr;

private:
    std::vector<std::vector<std::uint8_t>> memory_;
};

/// A connection from an adapter to itself.
struct Loop {
    explicit Loop(Adapter& adapter);

    /// Moves and compares a Send, a Write and a Read.
    void expect_working();

    Endpoint near;
    Endpoint far;
    Buffer buffer;
    std::uint64_t rounds = 0;
};

/// The active side sends `count` messages of seeded sizes, and the other compares them.
void stream(const Peer& peer, Adapter& adapter, const Endpoint& endpoint, std::size_t count);

} // namespace dapple::reliability
