// One connection through rdma_cm. It turns what happens into the events of its `Lifecycle`, and
// carries out the actions.
#pragma once

#include "providers/verbs/close_notifier.hpp"
#include "providers/verbs/connect_thread.hpp"
#include "providers/verbs/data_path.hpp"
#include "providers/verbs/lifecycle.hpp"
#include "udapl/transport/move.hpp"

namespace dapple::verbs {

/// What a peer's request says.
struct PeerRequest {
    Owned<rdma_cm_id> id;
    ReadDepths depths;
    std::optional<std::uint32_t> mark;
};

class Connection final : public Channel,
                         public Listed<Connection>,
                         public Disposable,
                         CmHandler,
                         DataPathOwner {
public:
    /// With an `observer` it is a move: it reports to that, and waits for `commit`.
    static Held<Connection> connect(Nic& nic, ChannelUser& user, MoveObserver* observer,
                                    const os::Address& address, Bytes private_data);
    /// Takes the id out of `request`, unless it throws.
    static Held<Connection> accept(Nic& nic, ChannelUser& user, MoveObserver* observer,
                                   PeerRequest& request, Bytes private_data);

    Connection(Nic& nic, ChannelUser& user, MoveObserver* observer);

    /// A move reports the addresses of the socket that it came from.
    void take_route(const Route& route) { route_ = {Path::verbs, route.local, route.remote}; }
    void commit(Bytes private_data) noexcept;
    void device_lost(const char* why = "it has failed or has been removed") noexcept {
        pair_failed("the device is of no use", why);
    }
    /// Whether it has ended as `nobody_listens`, which a move's observer is not told.
    bool was_refused() const { return refused_; }
    /// Whether it has been released, and its iWARP stream has yet to close.
    bool closing_stream() const { return traits_.iwarp && life_.state == State::disconnecting; }
    /// Cuts short the closing of a released connection.
    void shut_down() noexcept { handle(Event::shutdown); }

    void request_posted(Work& request) noexcept override { data_.post_request(request); }
    void receive_posted(Work& receive) noexcept override { data_.post_receive(receive); }
    DAT_RMR_CONTEXT bind(Work& request, Window& window, const Binding& binding) override;
    void conclude() noexcept override;
    void abort() noexcept override { life_.facts.add(Fact::failed); }
    void release() noexcept override;
    bool reached_peer() const override {
        return life_.state != State::resolving && !connect_thread_;
    }
    const Route& route() const override { return route_; }
    const Capabilities& capabilities() const override { return nic_.device.capabilities(); }

private:
    /// What an event's action may need.
    struct Details {
        const CmEvent* cm;
        Bytes private_data;
        Ending ending;
    };

    void handle(Event event, const Details& details = {}) noexcept;
    void perform(Action action, const Details& details, State from);
    bool knows(Fact fact) const { return life_.facts.has(fact); }

    void cm_event(CmEvent& event) noexcept override;
    void peer_spoke() noexcept override { peer_spoke_.defer(); }
    void pair_stopped() noexcept override { pair_stopped_.defer(); }
    void pair_failed(const char* what, const char* why) noexcept override;
    void notifier_changed() noexcept;

    void resolve_address();
    void resolve_route();
    /// Counts the try.
    bool may_resolve_again(const CmEvent& event) noexcept;
    void send_request();
    void join_connect_thread() noexcept;
    void request_sent(int error) noexcept;
    void send_reply(const PeerRequest& request, Bytes private_data);
    void take_reply(const CmEvent& event);
    rdma_conn_param parameters(const PrivateData& data);
    void add_notifier() noexcept;
    void connect_notifier(std::uint32_t peer);
    void nudge() noexcept;

    void drain() noexcept;
    void report_reject(const CmEvent& event) noexcept;
    void report_cm_error(const CmEvent& event) noexcept;
    void report_end(Ending ending, Bytes private_data = {}) noexcept;
    /// Keeps the first cause of a failure for `log_cause`.
    template <class... Args>
    void record_cause(fmt::format_string<const Args&...> format, const Args&... arguments) noexcept;
    void log_cause(State state) noexcept;
    void await_delivery() noexcept;
    void destroy() noexcept;

    Nic& nic_;
    const Traits traits_;
    ChannelUser& user_;
    MoveObserver* observer_;
    Lifecycle life_;
    Route route_{Path::verbs};
    ReadDepths depths_;
    PrivateData request_data_;
    bool peer_answers_last_read_ = false; // it is Dapple, and loses data at the end as this does
    bool refused_ = false;
    std::string cause_;

    Owned<rdma_event_channel> last_channel_;
    Owned<rdma_cm_id> id_;
    DataPath data_;
    std::unique_ptr<CloseNotifier> notifier_;
    std::unique_ptr<ConnectThread> connect_thread_;

    int address_retries_ = 0;
    int route_retries_ = 0;
    int nudges_ = 0;
    Timer nudge_timer_{nic_.strand, [this] { nudge(); }};
    Timer pause_timer_{nic_.strand, [this] { handle(Event::pause_over); }};
    Timer end_timer_{nic_.strand, [this] { due_.defer(); }};
    Task due_{[this] { handle(Event::due); }};
    Task pair_stopped_{[this] { handle(Event::pair_stopped); }};
    Task peer_spoke_{[this] { handle(Event::peer_spoke); }};
};

} // namespace dapple::verbs
