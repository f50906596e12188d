#pragma once

#include "providers/socket/iwarp/receiver.hpp"
#include "udapl/progress/sources.hpp"

namespace dapple {

/// Tells a Dapple peer how many of its Writes are placed: once for each batch of input, and at
/// once, unless this side's program has been answering Writes with posts of its own. Then the
/// acknowledgement waits for that post, or else leaves as a `Batch` does.
class Acknowledger final : Batch {
public:
    /// `on_overdue` calls `send_if_due` and flushes.
    Acknowledger(Strand& strand, Link& link, Receiver& receiver, std::function<void()> on_overdue)
        : Batch(strand), link_(link), receiver_(receiver), on_overdue_(std::move(on_overdue)) {}

    void start() noexcept { started_ = true; }
    void stop() noexcept;

    /// Whether all has been acknowledged that the peer has asked about, and it is not held back.
    bool is_idle() const {
        return receiver_.writes.acknowledged >= receiver_.writes.asked && !receiver_.is_full();
    }
    void note_post() { posted_ = true; }

    /// These give the link what is due, and throw as it does. The caller flushes it.
    void after_input() {
        if (is_due()) acknowledge_input();
    }
    void after_post() {
        note_post();
        if (is_postponed()) back_off_ = 0;
        send_if_due();
    }
    void send_if_due() {
        if (is_due()) send();
    }

    /// Before a Terminate, so that it is not blamed on a Write that was placed.
    void send_last() noexcept;

    Acknowledgement current() const;

private:
    bool is_due() const {
        return started_ &&
               (receiver_.writes.must_acknowledge() || (receiver_.is_full() && !told_full_));
    }
    void acknowledge_input();
    void send();
    void flush() noexcept override;

    Link& link_;
    Receiver& receiver_;
    std::function<void()> on_overdue_;
    bool started_ = false;
    bool told_full_ = false;
    bool posted_ = false; // since the last input that asked
    // Each wait that no post ends makes more of the next acknowledgements leave at once.
    std::uint16_t back_off_ = 0;
    std::uint16_t prompt_ = 0;
};

} // namespace dapple
