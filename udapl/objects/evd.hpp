#pragma once

#include "udapl/adapter.hpp"
#include "udapl/objects/worker_object.hpp"

#include <dat2/dat_ib_extensions.h>

namespace dapple {

class Cno;

/// When a wait of `timeout` microseconds ends.
inline Time deadline_after(DAT_TIMEOUT timeout) {
    if (timeout == DAT_TIMEOUT_INFINITE) return never;
    return Clock::now() + std::chrono::microseconds(timeout);
}

/// Event dispatcher. Passing its length is reported as an overflow, but loses no event.
class Evd final : public EventObject, public Listed<Cno> {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_EVD;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE1;

    static void create(Ia& ia, DAT_COUNT length, DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags,
                       DAT_EVD_HANDLE* result);
    void query(DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* result) const;
    void modify_cno(DAT_CNO_HANDLE cno);
    void enable() { enabled_ = true; }
    void disable() { enabled_ = false; }
    void set_unwaitable();
    void clear_unwaitable() { waitable_ = true; }
    void resize(DAT_COUNT length);
    void post_software_event(const DAT_EVENT* event);
    DAT_RETURN dequeue(DAT_EVENT* event);
    DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event, DAT_COUNT* more);
    void free() { free_unless_used(DAT_INVALID_STATE_EVD_IN_USE); }

    /// The EVD that an argument of a call on `user` names for one stream of events. It may belong
    /// to another IA of the adapter.
    static Evd& for_stream(const Object& user, DAT_EVD_HANDLE handle, DAT_EVD_FLAGS stream,
                           DAT_RETURN_SUBTYPE subtype);

    /// Takes over a completed operation. An event that does not notify wakes nobody.
    void push(Work& work, bool notify) noexcept {
        events_.push_back(work);
        if (count() > length_ || sleeper_ || cno_) react_to_push(notify);
    }
    void notify_if_not_empty() noexcept {
        if (!events_.empty() && (sleeper_ || cno_)) notify_consumer();
    }
    /// It may be called from any worker.
    void announce(WorkPool::Pointer notice, DAT_EVENT_NUMBER number,
                  const DAT_EVENT_DATA& data) noexcept;
    /// Moves the newest event ahead of the one that ended the connection of `ep`. False if that one
    /// is not queued.
    bool put_newest_before_end_of(DAT_EP_HANDLE ep) noexcept;
    /// Reports an overflow, once until the queue has had room again.
    [[gnu::cold, gnu::noinline]] void overflow() noexcept;

    bool is_empty() const { return events_.empty(); }
    bool is_full() const { return count() >= length_; }
    /// So far past any length that nothing more should be started for it.
    bool is_swamped() const { return count() >= max_evd_length; }

    /// A stream whose completions may not notify rules out thresholds above 1.
    void count_quiet_streams(int change) noexcept { quiet_streams_ += change; }
    void forget(const Srq& srq) noexcept;
    CompletionSink& sink() { return sink_; }

    std::array<std::uint64_t, DCNT_EVD_ALL_COUNTERS> counters{};
    /// Its CNO has it as a trigger, and would do nothing about another.
    std::atomic<bool> trigger_is_known = false;

private:
    friend class Census;
    friend Outbox;
    struct Sleeper;

    Evd(Ia& ia, DAT_COUNT length, DAT_EVD_FLAGS flags, Cno* cno);
    ~Evd() override;

    DAT_COUNT count() const { return static_cast<DAT_COUNT>(events_.size()); }
    void pop(DAT_EVENT& event) noexcept;
    void collect() const noexcept {
        if (sink_.device) sink_.device->collect();
    }
    void take_notice(Work& notice) noexcept;
    [[gnu::noinline]] void react_to_push(bool notify) noexcept;
    void notify_consumer() noexcept;
    void trigger_cno() noexcept;
    void dismiss_sleeper(DAT_RETURN result) noexcept;
    DAT_RETURN nothing_yet(DAT_RETURN_TYPE outcome) const;
    void attach(Cno* cno) noexcept;

    WorkList events_;
    DAT_COUNT length_;
    DAT_EVD_FLAGS flags_;
    Sleeper* sleeper_ = nullptr;
    Reference<Cno> cno_;
    Task distant_trigger_{[this] { trigger_cno(); }};
    CompletionSink sink_{strand()};
    int quiet_streams_ = 0;
    bool enabled_ = true;
    bool waitable_ = true;
    bool overflowed_ = false;
};

} // namespace dapple
