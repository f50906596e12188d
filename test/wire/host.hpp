// Dapple's side of a test on the wire, through the public API. Every failure is an exception.
#pragma once

#include "udapl/list.hpp"
#include "udapl/os/address.hpp"
#include "udapl/os/bytes.hpp"
#include "udapl/os/clock.hpp"

#include <dat2/udat.h>

#include <dat2/dat_ib_extensions.h>
#include <string>
#include <vector>

namespace dapple::rig {

using Data = std::vector<std::byte>;
using Completion = DAT_DTO_COMPLETION_EVENT_DATA;

/// How long anything that must happen may take, on however loaded a machine.
constexpr Duration patience = 30s;

constexpr auto established = DAT_CONNECTION_EVENT_ESTABLISHED;
constexpr auto disconnected = DAT_CONNECTION_EVENT_DISCONNECTED;
constexpr auto broken = DAT_CONNECTION_EVENT_BROKEN;

constexpr auto every_right =
    DAT_MEM_PRIV_FLAGS(unsigned{DAT_MEM_PRIV_ALL_FLAG} | DAT_IB_MEM_PRIV_REMOTE_ATOMIC);

void insist(bool condition, const char* expectation);
void check(DAT_RETURN result, const char* file = __builtin_FILE(), int line = __builtin_LINE());

/// Blanks are ignored.
Data hex(std::string_view digits);
Data text(std::string_view characters);
Data noise(std::size_t size, unsigned seed = 1);
void operator+=(Data& front, Bytes back);
Data operator+(Data front, Bytes back);

os::Address loopback(std::uint16_t port);

/// Sets an environment variable for a scope.
class Variable : Pinned {
public:
    Variable(const char* name, const char* value);
    ~Variable();

private:
    const char* name_;
};

/// An open adapter of the tests' dat.conf, listening on a port that the system picks.
struct Host : Pinned {
    static constexpr DAT_COUNT backlog = 16;

    explicit Host(const char* adapter);
    ~Host() { dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG); }

    DAT_PZ_HANDLE make_zone() const;
    DAT_CR_HANDLE next_request() const;
    bool has_request() const;

    DAT_IA_HANDLE ia = nullptr;
    DAT_PZ_HANDLE pz = nullptr;
    DAT_EVD_HANDLE arrivals = nullptr;
    std::uint16_t port = 0;
};

/// A region between guard bytes, which AddressSanitizer also keeps from being read.
class Memory : Pinned {
public:
    Memory(const Host& host, std::size_t size, DAT_MEM_PRIV_FLAGS rights = every_right,
           DAT_PZ_HANDLE zone = nullptr, DAT_VA_TYPE addressing = DAT_VA_TYPE_ZB);
    ~Memory();

    void revoke();
    void fill(Bytes content);
    Data first(std::size_t size) const;
    DAT_LMR_TRIPLET part(std::size_t offset, std::size_t size) const;
    DAT_LMR_TRIPLET all() const { return part(0, size_); }

    /// Whether the guards, and the region from `offset` on, are as they were made.
    bool untouched_from(std::size_t offset) const;
    bool untouched() const { return untouched_from(0); }
    bool guards_intact() const { return untouched_from(size_); }

    DAT_LMR_HANDLE lmr = nullptr;
    DAT_RMR_CONTEXT key = 0;
    DAT_VADDR address = 0;

private:
    void set_guards(bool on) const;

    std::size_t size_;
    Data storage_;
    DAT_LMR_CONTEXT local_key_ = 0;
};

/// An endpoint with EVDs of its own.
struct Endpoint : Pinned {
    static constexpr DAT_COUNT depth = 256;

    explicit Endpoint(const Host& host, DAT_COUNT ord = 4);
    ~Endpoint();

    void connect(std::uint16_t port, Bytes private_data = {}) const;
    void accept(DAT_CR_HANDLE request, Bytes private_data = {}) const;
    void post_receive(DAT_LMR_TRIPLET sink) const;
    void post_send(DAT_LMR_TRIPLET source) const;
    void post_read(DAT_LMR_TRIPLET sink, DAT_RMR_CONTEXT key, DAT_VADDR address = 0) const;
    /// Binds the one RMR of this endpoint's scope to all of `memory`, and returns its context.
    DAT_RMR_CONTEXT bind(const Memory& memory);

    DAT_EVENT_NUMBER next_change() const;
    Completion next_receive() const;
    Completion next_request() const;
    DAT_EP_STATE state() const;
    std::string path() const;

    DAT_EP_HANDLE handle = nullptr;
    DAT_EVD_HANDLE receives = nullptr;
    DAT_EVD_HANDLE requests = nullptr;
    DAT_EVD_HANDLE changes = nullptr;

private:
    DAT_PZ_HANDLE pz_;
    DAT_RMR_HANDLE window_ = nullptr;
};

DAT_EVENT next_event(DAT_EVD_HANDLE evd);
/// Takes an event if there is one. It also advances the adapter.
bool take_event(DAT_EVD_HANDLE evd);

} // namespace dapple::rig
