#pragma once

#include "providers/socket/tcp/buffer.hpp"
#include "providers/socket/tls/engine.hpp"
#include "udapl/os/socket.hpp"

#include <optional>

namespace dapple::tls {

/// A responder gathers the whole ClientHello before it spends anything on a stranger.
bool begins_hello(Bytes input);
/// Its size as far as `input` shows, or nothing unless it fills one short record.
std::optional<std::size_t> hello_size(Bytes input);

/// A byte stream inside TLS, over the socket that each call is given. Many records share a system
/// call, and the blocks that they pass through are borrowed only while they hold bytes.
class TlsStream : Pinned {
public:
    /// `input` is what has been read from the socket already.
    TlsStream(std::unique_ptr<Session> session, BufferPool& pool, Bytes input = {});

    /// `closed` means that the socket has ended, with `error`. An initiator's last record waits for
    /// the first `send`, which Nagle's algorithm would otherwise hold back.
    Status shake_hands(os::Socket& socket);
    int error() const { return input_end_.error != 0 ? input_end_.error : output_end_.error; }
    bool sent_any() const { return sent_any_; }
    bool received_any() const { return received_any_; }

    /// Until this is called, nothing is read beyond the record that is needed, so that the socket
    /// can go back to the program.
    void read_ahead() noexcept { reads_ahead_ = true; }

    // As a socket's. A record that fails its check ends the input with EBADMSG, and an end of
    // stream that the peer has not vouched for, with ECONNRESET.
    [[gnu::noinline]] os::Transfer send(os::Socket& socket, std::span<const iovec> pieces) noexcept;
    [[gnu::noinline]] os::Transfer receive(os::Socket& socket,
                                           std::span<const iovec> pieces) noexcept;
    /// Vouches for the end of the output, if the socket has room for that.
    void close(os::Socket& socket) noexcept;

    /// Some of what `send` took waits for room in the socket, and for the next `send`.
    bool holds_output() const { return !output_.empty(); }
    /// `receive` has something to report, which the socket will not signal.
    bool holds_input() const { return !starved_; }

private:
    template <class Call>
    Status with_wire(MutableBytes room, const Call& call);
    os::Transfer fail_output(os::Socket& socket, int error) noexcept;
    bool flush(os::Socket& socket) noexcept;
    bool fetch(os::Socket& socket, std::size_t ahead);
    void fill(os::Socket& socket, MutableBytes& space);

    std::unique_ptr<Session> session_;
    Buffer input_;
    Buffer output_;
    os::Transfer input_end_;
    os::Transfer output_end_;
    std::size_t wanted_ = record_header_size;
    bool starved_ = true;  // the session has had all input
    bool drained_ = false; // so has the socket, during this `receive`
    bool reads_ahead_ = false;
    bool sent_any_ = false;
    bool received_any_ = false;
};

} // namespace dapple::tls
