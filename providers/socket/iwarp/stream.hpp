#pragma once

#include "providers/socket/iwarp/acknowledger.hpp"
#include "providers/socket/iwarp/stall.hpp"
#include "providers/socket/services.hpp"

namespace dapple {

/// How many Reads and atomics the endpoint keeps outstanding. Even one that asked for none may have
/// to send a Read as its RTR.
inline std::uint16_t wanted_ord(const ChannelUser& user) {
    return std::clamp<int>(user.shape().attributes.max_rdma_read_out, 1, software_ird);
}

/// What MPA's start-up settled.
struct Terms {
    enum class Role { initiator, responder };
    /// The initiator's first message, which frees the responder to send (RFC 6581).
    enum class Rtr { none, send, write, read };

    Role role;
    Rtr rtr = Rtr::none;
    bool converted_socket = false;
    bool peer_serves_reads = false; ///< as far as it has said
    /// If the initiator cannot live with the Reply: what it terminates the stream with.
    std::optional<rdmap::Fault> objection;
};

/// A step that a stream goes through before it carries the endpoint's messages alone.
class Prelude : public Disposable {
public:
    /// Sees each segment first, and says whether it has dealt with it. It throws `Violation`.
    virtual bool intercept(const ddp::Header& header, Bytes payload) = 0;
    virtual void release() noexcept = 0;
};

/// An RDMAP stream over some link: a software connection from the end of MPA's start-up until it
/// has drained. It joins a `Sender`, a `Receiver` and at first a `Prelude`, and decides how the
/// connection ends.
class Stream final : public Channel, public LinkUser, public Disposable, public Listed<Stream> {
public:
    /// Nothing happens until `greet` or `resume`.
    static Held<Stream> make(Services& services, ChannelUser& user, std::unique_ptr<Link> link,
                             const Route& route, unsigned ord);

    /// Begins a connection that has just left MPA's start-up. `private_data` is the peer's.
    void greet(const Terms& terms, Bytes private_data);
    /// Begins on a new link, for two Dapple peers that have greeted each other on another.
    void resume() noexcept;
    bool is_draining() const { return state_ == State::draining; }

    void request_posted(Work& request) noexcept override;
    void receive_posted(Work& receive) noexcept override;
    void abort() noexcept override;
    void release() noexcept override;
    const Route& route() const override { return route_; }
    const Capabilities& capabilities() const override { return services_.transport.capabilities(); }
    void observe(Observation& seen) const noexcept override;

private:
    friend class Greeting;
    friend class PathChange;

    enum class State {
        open,
        parting,  ///< the peer has disconnected, but some of its Sends still wait for receives
        draining, ///< the link is delivering the last of our output
        closed,
    };

    Stream(Services& services, ChannelUser& user, std::unique_ptr<Link> link, const Route& route,
           unsigned ord);

    void segment_arrived(const ddp::Header& header, Bytes payload) noexcept override;
    void input_delivered() noexcept override;
    MutableBytes destination(const ddp::Header& header, std::size_t size) noexcept override;
    std::optional<Writable> next_to_be_written() noexcept override {
        return receiver_.next_to_be_written();
    }
    std::size_t appetite() const noexcept override { return receiver_.room(); }
    void link_writable() noexcept override;
    void link_faulted(rdmap::Fault fault) noexcept override;
    void link_ended(int error) noexcept override;

    /// Runs a step of the protocol, and terminates the stream if that fails.
    template <class Step>
    void guard(const Step& step) noexcept {
        try {
            step();
        } catch (const Violation& violation) {
            terminate(violation);
        } catch (const std::exception& error) {
            terminate(error);
        }
    }

    void send(const Control& control, Bytes payload = {});
    void give_up_on_silence() noexcept;
    void meet_dapple(const Control& hello);
    void meet_standard_peer();
    void rely_on(Proof proof);
    [[gnu::noinline]] void hear(const Control& control);

    [[gnu::noinline]] void take_segment(const ddp::Header& header, Bytes payload) noexcept;
    [[gnu::noinline]] void advance_after_post() noexcept;
    [[gnu::noinline]] void advance_after_input() noexcept;
    [[gnu::noinline]] void advance_sender();
    void send_overdue_acknowledgement() noexcept;
    void end_stall() noexcept;
    [[gnu::noinline]] void flush_requests() noexcept;
    void deliver_waiting();
    [[gnu::cold, gnu::noinline]] void terminate(const Violation& violation) noexcept;
    [[gnu::cold, gnu::noinline]] void terminate(const std::exception& error) noexcept;
    [[gnu::cold, gnu::noinline]] void terminated_by_peer(Bytes body) noexcept;
    [[gnu::cold, gnu::noinline]] void peer_disconnected() noexcept;
    void fall_silent() noexcept;
    void drain(Outbound* last) noexcept;
    void close_link() noexcept;
    void linger_expired() noexcept;
    void end(Ending ending) noexcept;

    Services& services_;
    ChannelUser* user_; // null once released
    WorkQueues& queues_;
    Route route_;
    std::unique_ptr<Link> link_;
    Sender sender_;
    Receiver receiver_;
    Acknowledger acknowledger_;
    StallTimer stall_timer_;
    Held<Prelude> prelude_;
    Timer linger_;
    State state_ = State::open;
    bool peer_is_dapple_ = false;
};

} // namespace dapple
