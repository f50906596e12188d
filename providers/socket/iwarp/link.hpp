// The seam between RDMAP and what carries its DDP segments: TCP with MPA, or shared memory.
#pragma once

#include "providers/socket/codec/rdmap.hpp"
#include "providers/socket/iwarp/cursor.hpp"
#include "udapl/transport/observation.hpp"

namespace dapple {

/// The most segments in one operation.
constexpr std::size_t max_software_segments = 64;

/// What is left of a message to send. A link cuts it into segments of the sizes that suit it.
struct Outbound {
    bool finished() const { return header.last(); }

    /// The header for a segment of the next `size` bytes, which the link then takes from `payload`.
    ddp::Header cut(std::size_t size) {
        remaining -= size;
        header.set_last(remaining == 0);
        const ddp::Header result = header;
        header.offset += size;
        return result;
    }

    ddp::Header header;
    Cursor payload;
    std::size_t remaining;
    bool declined = false; ///< the peer would not fetch the payload itself
};

/// A region that the peer may write.
struct Writable {
    std::uint32_t key;
    std::uint64_t start;
    Bytes memory;
};

/// A message whose payload is in one piece of our own memory.
struct PlainOutbound : Outbound, Pinned {
    explicit PlainOutbound(const ddp::Header& first, Bytes body = {})
        : Outbound{first, Cursor(nullptr), body.size()},
          segment{const_cast<std::byte*>(body.data()), static_cast<std::uint32_t>(body.size()), 0} {
        payload = Cursor(&segment); // only now is there a segment to point at
    }

    Segment segment;
};

/// These are called only from the callbacks of its sources, and any of them may close the link.
class LinkUser {
public:
    virtual void segment_arrived(const ddp::Header& header, Bytes payload) noexcept = 0;
    /// That was all for now. The link flushes afterwards.
    virtual void input_delivered() noexcept = 0;
    /// Where the start of a payload of `size` bytes belongs, or nothing. The link may read some of
    /// it to there, and then report that part as a segment of its own.
    virtual MutableBytes destination(const ddp::Header& header, std::size_t size) noexcept = 0;
    /// The region of the latest Write, if all input has been delivered, so that the peer could
    /// place the next one itself.
    virtual std::optional<Writable> next_to_be_written() noexcept = 0;
    /// How much more input is sure to be welcome. Beyond it, a link takes a segment at a time.
    virtual std::size_t appetite() const noexcept = 0;
    /// There is room again, after `Link::send` found none.
    virtual void link_writable() noexcept = 0;
    /// What arrived is no segment. No more input follows.
    virtual void link_faulted(rdmap::Fault fault) noexcept = 0;
    /// All input has been delivered. `error` is an errno, or 0 if the peer closed between segments.
    virtual void link_ended(int error) noexcept = 0;

protected:
    ~LinkUser() = default;
};

enum class AtOnce { no, sent, placed };

class Link : public Padded, Pinned {
public:
    virtual ~Link() = default;

    /// Call it before any of those callbacks.
    virtual void start(LinkUser& user) noexcept = 0;

    /// Takes as much of `message` as there is room for, and says whether that was all. If it keeps
    /// a pointer to the payload, it is a `Lender`.
    virtual bool send(Outbound& message) = 0;
    /// The short way, for a link that has one: sends and flushes a whole message of one segment.
    /// Or it puts a Write in place, behind all that went before, and the peer never hears of it.
    virtual AtOnce send_at_once(const ddp::Header& /*header*/, Bytes /*payload*/) noexcept {
        return AtOnce::no;
    }
    /// Sends what has been taken.
    virtual void flush() noexcept = 0;
    /// The same, except that a burst of posts may be merged.
    virtual void push() noexcept { flush(); }
    /// The peer is Dapple, so segments need not fit the network's packets.
    virtual void allow_long_segments() noexcept {}

    /// Holds the peer back. A link whose peer has gone delivers the rest regardless.
    virtual void pause(bool paused) noexcept = 0;

    /// Closes after all that was taken and then `last`, which is short and always has room. Input
    /// is discarded from now on. True if that is done already; otherwise `link_ended` will tell.
    virtual bool finish(Outbound* last) noexcept = 0;
    /// Closes now, and calls the user no more. What has been flushed is still delivered.
    virtual void close() noexcept = 0;
    /// The same, but the peer sees a failure.
    virtual void abort() noexcept = 0;

    virtual void observe(Observation& /*seen*/) const noexcept {}
};

/// Thrown where the peer, or the consumer's memory, makes it impossible to go on.
struct Violation {
    /// The posted operation, if any, that takes the blame: the oldest of its queue.
    enum class Blame { none, request, receive };

    rdmap::Terminate terminate;
    Blame blame = Blame::none;
    DAT_DTO_COMPLETION_STATUS status = DAT_DTO_SUCCESS;
};

} // namespace dapple
