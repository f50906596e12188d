#include "providers/socket/tls/tls_stream.hpp"

#include "providers/socket/codec/wire.hpp"
#include "udapl/os/log.hpp"

#include <algorithm>
#include <cstring>

namespace dapple::tls {
namespace {

constexpr std::byte handshake_record{22};
constexpr std::size_t message_header_size = 4;
constexpr std::size_t min_hello = 64;
constexpr std::size_t max_hello = 2 * kibibyte;

/// Records leave when there are this many bytes of them, so that the peer works while we seal more.
constexpr std::size_t full_flight = 128 * kibibyte;
static_assert(full_flight + 3 * max_plaintext <= BufferPool::block_size,
              "a block holds a flight, the record that fills it, and a record's plaintext");

MutableBytes bytes_in(const iovec& piece) {
    return {static_cast<std::byte*>(piece.iov_base), piece.iov_len};
}

/// Cuts pieces of any sizes into the plaintexts of full records.
class Plaintexts {
public:
    explicit Plaintexts(std::span<const iovec> pieces) : rest_(pieces) { advance(0); }

    bool empty() const { return piece_.empty(); }

    /// It is gathered in `scratch`, unless it lies in one piece.
    Bytes next(MutableBytes scratch) {
        if (piece_.size() >= scratch.size() || rest_.empty()) return advance(scratch.size());
        MutableBytes room = scratch;
        while (!room.empty() && !empty()) {
            const Bytes part = advance(room.size());
            std::memcpy(room.data(), part.data(), part.size());
            room = room.subspan(part.size());
        }
        return scratch.first(scratch.size() - room.size());
    }

private:
    Bytes advance(std::size_t most) {
        const Bytes part = piece_.first(std::min(most, piece_.size()));
        piece_ = piece_.subspan(part.size());
        for (; piece_.empty() && !rest_.empty(); rest_ = rest_.subspan(1)) {
            piece_ = bytes_in(rest_.front());
        }
        return part;
    }

    Bytes piece_;
    std::span<const iovec> rest_;
};

} // namespace

bool begins_hello(Bytes input) {
    return !input.empty() && input.front() == handshake_record;
}

std::optional<std::size_t> hello_size(Bytes input) {
    if (input.size() < record_header_size + message_header_size) return min_hello;
    std::uint8_t type = 0;
    std::uint16_t version = 0;
    std::uint16_t length = 0;
    std::uint32_t message = 0; // its type, above its length
    wire::Reader(input.data()).get(type, version, length, message);
    if (length < min_hello || length > max_hello) return std::nullopt;
    if ((message & 0xFFFFFF) + message_header_size != length) return std::nullopt;
    return record_header_size + length;
}

TlsStream::TlsStream(std::unique_ptr<Session> session, BufferPool& pool, Bytes input)
    : session_(std::move(session)), input_(pool), output_(pool), received_any_(!input.empty()) {
    if (input.empty()) return;
    std::ranges::copy(input, input_.space().data());
    input_.append(input.size());
}

/// `room` is empty, or the start of the output's space.
template <class Call>
Status TlsStream::with_wire(MutableBytes room, const Call& call) {
    Wire wire{input_.bytes(), room};
    const Status status = call(wire);
    input_.consume(input_.size() - wire.input.size());
    output_.append(room.size() - wire.room.size());
    if (status == Status::starved) wanted_ = wire.wanted;
    return status;
}

Status TlsStream::shake_hands(os::Socket& socket) {
    Status status{};
    do {
        status =
            with_wire(output_.space(), [&](Wire& wire) { return session_->shake_hands(wire); });
        if (status != Status::done) flush(socket);
    } while (status == Status::starved && !output_end_.ended && fetch(socket, 0));
    input_.return_if_empty();
    output_.return_if_empty();
    if (status == Status::done) wanted_ = record_header_size;
    const bool ended = input_end_.ended || output_end_.ended;
    return status == Status::starved && ended ? Status::closed : status;
}

os::Transfer TlsStream::send(os::Socket& socket, std::span<const iovec> pieces) noexcept try {
    Plaintexts plaintexts(pieces);
    std::size_t taken = 0;
    do {
        while (!plaintexts.empty() && output_.size() < full_flight && !output_end_.ended) {
            const MutableBytes space = output_.space(3 * max_plaintext);
            const Bytes plaintext = plaintexts.next(space.last(max_plaintext));
            const Status status =
                with_wire(space.first(space.size() - max_plaintext),
                          [&](Wire& wire) { return session_->seal(wire, plaintext); });
            if (status != Status::done) return fail_output(socket, EPROTO);
            taken += plaintext.size();
        }
    } while (flush(socket) && !plaintexts.empty());
    return output_end_.ended ? output_end_ : os::Transfer{.size = taken};
} catch (const std::bad_alloc&) {
    return fail_output(socket, ENOMEM);
}

/// A socket that fails a send ends its input too, and that is where its user looks for the end.
os::Transfer TlsStream::fail_output(os::Socket& socket, int error) noexcept {
    socket.shut_down(SHUT_RD);
    output_.consume(output_.size());
    return input_end_ = output_end_ = {.ended = true, .error = error};
}

/// Says whether there is room for more.
bool TlsStream::flush(os::Socket& socket) noexcept {
    if (!output_.empty() && !output_end_.ended) {
        const os::Transfer transfer = socket.send(output_.bytes());
        if (transfer.ended) output_end_ = transfer;
        sent_any_ |= transfer.size > 0;
        output_.consume(transfer.size);
    }
    if (output_end_.ended) output_.consume(output_.size());
    output_.return_if_empty();
    return output_.empty() && !output_end_.ended;
}

void TlsStream::close(os::Socket& socket) noexcept try {
    if (!flush(socket)) return;
    with_wire(output_.space(), [&](Wire& wire) {
        session_->close(wire);
        return Status::done;
    });
    flush(socket);
    output_.consume(output_.size());
} catch (const std::bad_alloc&) {
    // The peer takes the close for a failure, unless it has had a goodbye.
}

os::Transfer TlsStream::receive(os::Socket& socket, std::span<const iovec> pieces) noexcept {
    std::size_t size = 0;
    drained_ = false;
    try {
        for (const iovec& piece : pieces) {
            MutableBytes space = bytes_in(piece);
            fill(socket, space);
            size += piece.iov_len - space.size();
            if (!space.empty()) break;
        }
    } catch (const std::bad_alloc&) {
        input_end_ = {.ended = true, .error = ENOMEM};
    }
    input_.return_if_empty();
    if (input_end_.ended) starved_ = size == 0;
    return size > 0 ? os::Transfer{.size = size} : input_end_;
}

/// Moves `space` past what it has put there.
void TlsStream::fill(os::Socket& socket, MutableBytes& space) {
    while (!space.empty() && !input_end_.ended) {
        if (starved_ && (drained_ || !fetch(socket, reads_ahead_ ? space.size() : 0))) {
            if (input_end_.ended && input_end_.error == 0) input_end_.error = ECONNRESET;
            return;
        }
        const Status status =
            with_wire({}, [&](Wire& wire) { return session_->open(wire, space); });
        starved_ = input_.empty() && !session_->holds_plaintext();
        if (status == Status::done) {
            wanted_ = record_header_size;
        } else if (status == Status::closed) {
            input_end_ = {.ended = true};
        } else if (status != Status::starved) {
            log::warn("a TLS record failed its check: the bytes were changed on their way here");
            input_end_ = {.ended = true, .error = EBADMSG};
        }
    }
}

/// Says whether anything came. A user that is short of room asks for little, so `ahead` follows
/// what it asks for, and a connection that is held back keeps little here.
bool TlsStream::fetch(os::Socket& socket, std::size_t ahead) {
    const MutableBytes space = input_.space().first(wanted_ + std::min(ahead, full_flight));
    const os::Transfer transfer = socket.receive(space);
    if (transfer.ended) input_end_ = transfer;
    input_.append(transfer.size);
    drained_ = transfer.size < space.size();
    received_any_ |= transfer.size > 0;
    return transfer.size > 0;
}

} // namespace dapple::tls
