// The life of one connection through rdma_cm: set-up, the verdict on how it ended, and closing.
#pragma once

#include "providers/verbs/dialer.hpp"
#include "providers/verbs/farewell.hpp"
#include "providers/verbs/queue_pair.hpp"
#include "udapl/transport/move.hpp"

namespace dapple::verbs {

/// What a peer's request says.
struct Call {
    Owned<rdma_cm_id> id;
    ReadDepths depths;
    std::optional<std::uint32_t> mark;
};

class Connection final : public Channel,
                         public Tenant,
                         public Disposable,
                         ManagerClient,
                         PairOwner {
public:
    /// With an `observer` it is a move: it reports to that, and waits for `commit`.
    static Held<Connection> connect(Nic& nic, ChannelUser& user, MoveObserver* observer,
                                    const os::Address& address, Bytes private_data);
    /// Takes the id out of `call`, unless it throws.
    static Held<Connection> accept(Nic& nic, ChannelUser& user, MoveObserver* observer, Call& call,
                                   Bytes private_data);

    Connection(Nic& nic, ChannelUser& user, MoveObserver* observer);

    /// A move reports the addresses of the socket that it came from.
    void take_route(const Route& route) { route_ = {Path::verbs, route.local, route.remote}; }
    void commit(Bytes private_data) noexcept;
    void device_lost() noexcept override {
        pair_failed("the device is gone", "it has failed or has been removed");
    }
    void finish() noexcept override;

    void request_posted(Work& request) noexcept override { pair_.post_request(request); }
    void receive_posted(Work& receive) noexcept override { pair_.post_receive(receive); }
    DAT_RMR_CONTEXT bind(Work& request, Window& window, const Binding& binding) override;
    void conclude() noexcept override;
    void abort() noexcept override;
    void release() noexcept override;
    bool reached_peer() const override { return state_ != State::resolving && !dialer_; }
    const Route& route() const override { return route_; }
    const Capabilities& capabilities() const override { return nic_.device.capabilities(); }

private:
    enum class State {
        resolving,
        connecting,
        accepting,
        ready, ///< a move that waits for its commit
        established,
        silent, ///< it has reported its end
        saying_goodbye,
        closing,
        finished,
    };
    bool released() const { return state_ >= State::saying_goodbye; }

    void manager_reported(ManagerEvent& event) noexcept override;
    void set_up(const ManagerEvent& event);
    void send_request();
    void finish_dialing() noexcept;
    void request_sent(int error) noexcept;
    void send_reply(const Call& call, Bytes private_data);
    void take_reply(const ManagerEvent& event);
    void take_reject(const ManagerEvent& event) noexcept;
    rdma_conn_param parameters(const PrivateData& data);
    void add_farewell() noexcept;
    void establish(Bytes private_data) noexcept;
    void nudge() noexcept;

    void peer_spoke() noexcept override;
    void pair_stopped() noexcept override;
    void pair_failed(const char* what, const char* why) noexcept override;
    void hear_peer() noexcept;
    void await_explanation() noexcept;
    void farewell_changed() noexcept;
    void end_soon() noexcept { ending_.defer(); }
    void end() noexcept;
    void report_end(Ending ending, Bytes private_data = {}) noexcept;
    /// Keeps the first cause of a failure for `tell_cause`.
    template <class... Args>
    void blame(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept;
    void tell_cause() noexcept;
    void suggest_software(log::Level level) const noexcept;
    void see_delivered() noexcept;
    void disconnect() noexcept;

    Nic& nic_;
    const Traits traits_;
    ChannelUser& user_;
    MoveObserver* observer_;
    State state_ = State::resolving;
    Route route_{Path::verbs};
    ReadDepths depths_;
    PrivateData request_data_;

    Owned<rdma_event_channel> last_channel_;
    Owned<rdma_cm_id> id_;
    QueuePair pair_;
    std::unique_ptr<Farewell> farewell_;
    std::unique_ptr<Dialer> dialer_;

    bool manager_busy_ = false;  // on iWARP, destroying anything would wait for its next event
    bool dapple_on_siw_ = false; // at both ends
    bool expects_hello_ = false;
    bool accepted_ = false;     // rdma_cm has told the passive side that the connection stands
    bool disconnected_ = false; // rdma_cm has told of the peer's end
    bool failed_ = false;
    bool end_awaits_commit_ = false;
    std::string cause_;

    Timer start_timer_; // the active side's nudges, or the passive side's pause
    int nudges_ = 0;
    Timer end_timer_;
    Task ending_{[this] { released() ? finish() : end(); }};
    Task awaiting_explanation_{[this] { await_explanation(); }};
    Task hearing_peer_{[this] { hear_peer(); }};
    bool peer_spoke_ = false;
};

} // namespace dapple::verbs
