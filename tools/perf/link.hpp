// One end of the connection that carries a trial: its buffers, its queues and its way of waiting.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "tools/perf/adapter.hpp"
#include "tools/perf/trial.hpp"

namespace dapple {

enum class Role : std::uint8_t { initiator, target };

/// Messages are numbered from 0 in each direction. A signal is a one-byte Send that paces the
/// peer. An end receives either messages or signals, never both, so any posted receive fits.
class Link {
public:
    Link(const Adapter& adapter, const Trial& trial, Role role);

    const Endpoint& endpoint() const { return endpoint_; }
    const Evd& connection_events() const { return connection_events_; }
    /// Follows a connect or an accept.
    DAT_CONNECTION_EVENT_DATA await_established();
    /// The initiator disconnects, and both wait for the end. Datagrams need neither.
    void close(Role role);
    /// What the peer needs to reach our buffers, and the reverse.
    DAT_RMR_TRIPLET buffers() const;
    void set_peer(const DAT_RMR_TRIPLET& buffers) { peer_ = buffers; }

    /// How many messages can be in flight before one overwrites another. It is 1, and all share a
    /// buffer as they do in ucx_perftest, unless somebody looks at the data.
    std::uint32_t slots() const { return slots_; }
    /// How many receives the target of a stream of Sends keeps posted.
    std::uint32_t stream_receives() const;

    /// Posts message `number`, first waiting for room in the window. Most completions are
    /// suppressed; `report` asks for this one's, so that `await_requests` can see it.
    void post(std::uint32_t number, bool report = false);
    void signal();
    /// Replaces the receives that have been used.
    void replenish();

    /// Waits, in the trial's way, until message `number` is here.
    void await_message(std::uint32_t number);
    /// Waits, in the trial's way, for the only signal that can be on its way.
    void await_signal();
    /// Waits for the next receive, by its completion.
    void await_receive();
    void await_requests();

    /// Throws unless message `number` is in its slot; then clears the slot.
    void verify(std::uint32_t number);

private:
    struct alignas(4096) Page {
        std::byte bytes[4096];
    };

    // The memory is a page for signals, then the source slots, then the sink slots.
    static constexpr std::size_t signal_source = 0;
    static constexpr std::size_t signal_sink = 64;
    static constexpr std::size_t route_header = 128; // of every datagram
    std::size_t source(std::uint32_t number) const {
        return sizeof(Page) + (number & (slots_ - 1)) * slot_size_;
    }
    std::size_t sink(std::uint32_t number) const { return source(number) + slots_ * slot_size_; }
    std::byte* at(std::size_t offset) {
        return reinterpret_cast<std::byte*>(pages_.data()) + offset;
    }
    DAT_LMR_TRIPLET local(std::size_t offset, std::uint32_t size);
    DAT_RMR_TRIPLET remote(std::size_t offset) const;

    void fill(std::uint32_t number);
    DAT_COMPLETION_FLAGS admit_request(bool report);
    void send(DAT_LMR_TRIPLET ours, DAT_COMPLETION_FLAGS flags);
    void watch(std::size_t offset);
    void poll();
    void notice_loss();
    void advance();
    void count(const DAT_DTO_COMPLETION_EVENT_DATA& completion);

    DAT_IA_HANDLE ia_;
    Trial trial_;
    bool datagrams_;
    bool separate_slots_;
    bool receives_messages_;
    std::uint32_t slots_;
    std::uint32_t receive_depth_;
    std::size_t slot_size_;

    std::vector<Page> pages_;
    Region region_;
    Evd completions_;
    Evd connection_events_;
    Endpoint endpoint_;
    DAT_RMR_TRIPLET peer_{};
    DAT_IB_ADDR_HANDLE destination_{};
    std::optional<std::chrono::steady_clock::time_point> idle_since_;

    std::uint64_t requests_posted_ = 0;
    std::uint64_t requests_reported_ = 0; ///< Up to the last whose completion was asked for.
    std::uint64_t requests_done_ = 0;
    std::uint32_t receives_posted_ = 0;
    std::uint32_t receives_done_ = 0;
    std::uint32_t receives_used_ = 0;
};

} // namespace dapple
