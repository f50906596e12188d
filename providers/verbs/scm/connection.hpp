// One connection whose queue pairs are set up over TCP: request, reply, ready. The socket then
// stays open, and tells of the peer's close or death.
#pragma once

#include "providers/verbs/data_path.hpp"
#include "providers/verbs/scm/line.hpp"
#include "udapl/transport/move.hpp"

namespace dapple::verbs::scm {

/// A request that has been read, and the socket that awaits its answer.
struct Call {
    os::Socket socket;
    Route route;
    Record request;
};

class Connection final : public Channel,
                         public Listed<Connection>,
                         public Disposable,
                         LineUser,
                         DataPathOwner {
public:
    // With an `observer` it is a move: it tries the fabric, reports to that, and awaits `commit`.
    // The ports of routes and addresses are qualifiers, where there is one.
    static Held<Connection> connect(Nic& nic, ChannelUser& user, MoveObserver* observer,
                                    const os::Address& address, Bytes private_data);
    /// Takes the socket out of `call`, unless it throws.
    static Held<Connection> accept(Nic& nic, ChannelUser& user, MoveObserver* observer, Call& call,
                                   Bytes private_data);

    /// A move reports the addresses of the connection that it came from.
    void take_route(const Route& route) { route_ = {Path::verbs, route.local, route.remote}; }
    void commit(Bytes private_data) noexcept;
    void device_lost(const char* why) noexcept { pair_failed("the device is of no use", why); }

    void request_posted(Work& request) noexcept override { data_.post_request(request); }
    void receive_posted(Work& receive) noexcept override { data_.post_receive(receive); }
    DAT_RMR_CONTEXT bind(Work&, Window& window, const Binding& binding) override {
        return data_.prepare_bind(static_cast<MemoryWindow&>(window), binding);
    }
    void conclude() noexcept override;
    void abort() noexcept override { failed_ = true; }
    void release() noexcept override;
    bool reached_peer() const override { return line_ && line_->sent_any(); }
    const Route& route() const override { return route_; }
    const Capabilities& capabilities() const override { return nic_.device.capabilities(); }

private:
    enum class State {
        connecting, ///< awaits the reply
        accepting,  ///< awaits the ready
        probing,    ///< a move's initiator awaits the answer to an empty Write
        ready,      ///< a move awaits `commit`
        established,
        ended,
    };

    Connection(Nic& nic, ChannelUser& user, MoveObserver* observer, State state);

    Record own_record(Record::Kind kind, Bytes private_data);
    void open_line(os::Socket& socket);
    ibv_mtu start_pair(const Record& peer);
    void take_answer(const Record& answer);
    void become_ready(Bytes private_data) noexcept;

    void record_arrived(const Record& record) noexcept override;
    void line_ended(int error) noexcept override;
    void peer_spoke() noexcept override { probe_answered_.defer(); }
    void pair_stopped() noexcept override { pair_stopped_.defer(); }
    void pair_failed(const char* what, const char* why) noexcept override;

    void await_explanation() noexcept;
    void give_up(const char* what, const char* why, Ending ending = Ending::failed) noexcept;
    void note_cause(const char* what, const char* why) noexcept;
    void examine() noexcept;
    void end(Ending ending, Bytes private_data = {}) noexcept;
    void log_cause() noexcept;

    Nic& nic_;
    ChannelUser& user_;
    MoveObserver* observer_;
    State state_;
    Route route_{Path::verbs};
    ReadDepths depths_;
    DataPath data_;
    std::optional<Line> line_;
    int connect_error_ = 0; // if connect(2) itself gave one

    bool peer_is_dapple_ = false;
    bool peer_closed_ = false; // deliberately, as far as can be told
    bool failed_ = false;
    bool over_ = false;              // while it awaited `commit`
    const char* line_end_ = nullptr; // how the socket ended, once it has
    const char* cause_ = nullptr;
    const char* detail_ = nullptr;

    Task examining_{[this] { examine(); }};
    Timer unexplained_{nic_.strand, [this] { examine(); }};
    Task pair_stopped_{[this] { await_explanation(); }};
    Task probe_answered_{[this] {
        if (state_ == State::probing) become_ready({});
    }};
};

} // namespace dapple::verbs::scm
