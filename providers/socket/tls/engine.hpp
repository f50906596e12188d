// The seam between a provider and libdapple-tls, the module that holds the TLS library. The two
// have separate C++ runtimes, so no exception crosses it. The module does no I/O.
#pragma once

#include "udapl/os/bytes.hpp"

#include <array>
#include <memory>

namespace dapple::tls {

using Key = std::array<std::byte, 32>;

constexpr std::size_t max_keys = 2;
constexpr std::size_t record_header_size = 5;
constexpr std::size_t max_plaintext = 16 * kibibyte; ///< in one record

/// The records that a call may take and leave. It moves each span past what it has used.
struct Wire {
    Bytes input;
    MutableBytes room;
    std::size_t wanted = 0; ///< after `starved`: more input that is sure to be the session's
};

enum class Status {
    done,
    starved,
    closed,    ///< by the peer, in good order
    wrong_key, ///< the responder does not hold the initiator's key
    failed,
};

/// One end of a TLS 1.3 connection. After anything but `done` and `starved` it is of no more use.
class Session {
public:
    virtual ~Session() = default;

    /// `done` means that the peer has proved the key, in this very handshake.
    virtual Status shake_hands(Wire& wire) noexcept = 0;
    /// Makes one record.
    virtual Status seal(Wire& wire, Bytes plaintext) noexcept = 0;
    /// Fills the start of `space` from a record that has passed its check, and moves past that.
    virtual Status open(Wire& wire, MutableBytes& space) noexcept = 0;
    /// Whether `open` has some of the last record left.
    virtual bool holds_plaintext() const noexcept = 0;
    /// Tells the peer that nothing was cut off the end.
    virtual void close(Wire& wire) noexcept = 0;
};

/// Makes sessions, or null if memory is short. It must outlive them.
class Engine {
public:
    virtual ~Engine() = default;

    /// Offers the key at that index.
    virtual std::unique_ptr<Session> initiate(std::size_t key) noexcept = 0;
    /// Accepts any of the keys.
    virtual std::unique_ptr<Session> respond() noexcept = 0;
};

} // namespace dapple::tls

/// The module's one export. It returns null if the library cannot start.
extern "C" dapple::tls::Engine* dapple_tls_engine(const dapple::tls::Key* keys,
                                                  std::size_t count) noexcept;
