#include "udapl/objects/evd.hpp"

#include "udapl/objects/cno.hpp"
#include "udapl/objects/cr.hpp"
#include "udapl/objects/event.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/objects/srq.hpp"
#include "udapl/progress/waiter.hpp"

namespace dapple {
namespace {

constexpr unsigned every_stream =
    DAT_EVD_DEFAULT_FLAG | DAT_EVD_SOFTWARE_FLAG | DAT_EVD_EXTENSION_BASE;

void require_length(DAT_COUNT length) {
    require_argument(length > 0, 2);
    require(length <= max_evd_length, DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEVD);
}

bool ends_connection(const Work& work, DAT_EP_HANDLE ep) {
    return work.operation == Operation::notice &&
           work.notice.number > DAT_CONNECTION_EVENT_ESTABLISHED &&
           work.notice.number <= DAT_CONNECTION_EVENT_UNREACHABLE &&
           work.notice.data.connect_event_data.ep_handle == ep;
}

} // namespace

/// The thread in `wait`. It owns the EVD until it leaves, however it leaves.
struct Evd::Sleeper final : Waiter {
    Sleeper(Evd& its_evd, DAT_COUNT its_threshold)
        : Waiter(its_evd.strand()), evd(&its_evd), threshold(its_threshold) {
        evd->sleeper_ = this;
    }
    ~Sleeper() {
        if (evd) evd->sleeper_ = nullptr;
    }

    Evd* evd; // null once dismissed: the EVD may be gone by the time the thread runs
    DAT_COUNT threshold;
    DAT_RETURN dismissal = DAT_SUCCESS;
};

Evd::Evd(Ia& ia, DAT_COUNT length, DAT_EVD_FLAGS flags, Cno* cno)
    : EventObject(ia, type), length_(length), flags_(flags) {
    attach(cno);
}

Evd::~Evd() {
    dismiss_sleeper(error_code(DAT_ABORT));
    if (cno_) cno_->evd_leaves(*this, true);
    while (!events_.empty()) {
        DAT_EVENT event;
        pop(event);
        // Nobody can learn of this request any more, so refuse it.
        if (event.event_number == DAT_CONNECTION_REQUEST_EVENT ||
            event.event_number == DAT_EVENT_NUMBER(DAT_IB_UD_CONNECTION_REQUEST_EVENT)) {
            delete find(&adapter().instance.table, event.event_data.cr_arrival_event_data.cr_handle,
                        Cr::type);
        }
    }
}

void Evd::create(Ia& ia, DAT_COUNT length, DAT_CNO_HANDLE cno, DAT_EVD_FLAGS flags,
                 DAT_EVD_HANDLE* result) {
    require_length(length);
    Cno* its_cno = cno ? &ia.argument<Cno>(cno) : nullptr;
    require_argument(flags != 0 && (flags & ~every_stream) == 0, 4);
    require_argument(result != nullptr, 5);
    *result = (new Evd(ia, length, flags, its_cno))->handle();
}

Evd& Evd::for_stream(const Object& user, DAT_EVD_HANDLE handle, DAT_EVD_FLAGS stream,
                     DAT_RETURN_SUBTYPE subtype) {
    Evd& evd = user.adapter_argument<Evd>(handle, subtype);
    require((evd.flags_ & stream) != 0, DAT_INVALID_HANDLE, subtype);
    return evd;
}

void Evd::query(DAT_EVD_PARAM_MASK mask, DAT_EVD_PARAM* result) const {
    require_query(mask, DAT_EVD_FIELD_ALL, result);
    const unsigned state = (enabled_ ? DAT_EVD_STATE_ENABLED : DAT_EVD_STATE_DISABLED) |
                           (waitable_ ? DAT_EVD_STATE_WAITABLE : DAT_EVD_STATE_UNWAITABLE);
    *result = {ia().handle(), length_, DAT_EVD_STATE(state), cno_.handle(), flags_};
}

void Evd::modify_cno(DAT_CNO_HANDLE cno) {
    attach(cno ? &argument<Cno>(cno) : nullptr);
}

void Evd::attach(Cno* cno) noexcept {
    if (cno == cno_.get()) return;
    if (cno_) cno_->evd_leaves(*this, false);
    cno_.reset(cno);
    if (cno) cno->evd_joins();
}

void Evd::set_unwaitable() {
    waitable_ = false;
    dismiss_sleeper(error_code(DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE));
}

void Evd::resize(DAT_COUNT length) {
    require_length(length);
    require(length >= count(), DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_IN_USE);
    require(!sleeper_ || length >= sleeper_->threshold, DAT_INVALID_STATE,
            DAT_INVALID_STATE_EVD_WAITER);
    length_ = length;
}

void Evd::post_software_event(const DAT_EVENT* event) {
    require(flags_ & DAT_EVD_SOFTWARE_FLAG, DAT_INVALID_HANDLE, invalid_handle);
    require_argument(event && event->event_number == DAT_SOFTWARE_EVENT, 2);
    require(!is_full(), DAT_QUEUE_FULL);
    announce(works().take(Operation::notice), DAT_SOFTWARE_EVENT,
             {.software_event_data = event->event_data.software_event_data});
}

DAT_RETURN Evd::dequeue(DAT_EVENT* event) {
    require_argument(event != nullptr, 2);
    require(!sleeper_, DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
    ++counters[DCNT_EVD_DEQUEUE];
    if (events_.empty()) collect();
    if (events_.empty()) {
        ++counters[DCNT_EVD_DEQUEUE_POLL];
        worker().poll();
        if (events_.empty()) {
            ++counters[DCNT_EVD_DEQUEUE_NOT_FOUND];
            return nothing_yet(DAT_QUEUE_EMPTY);
        }
        ++counters[DCNT_EVD_DEQUEUE_POLL_FOUND];
    }
    ++counters[DCNT_EVD_DEQUEUE_FOUND];
    worker().found_event();
    pop(*event);
    return DAT_SUCCESS;
}

DAT_RETURN Evd::wait(DAT_TIMEOUT timeout, DAT_COUNT threshold, DAT_EVENT* event, DAT_COUNT* more) {
    require_argument(threshold >= 1 && threshold <= length_, 3);
    require_argument(event != nullptr, 4);
    require_argument(more != nullptr, 5);
    require(!sleeper_, DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_WAITER);
    require(waitable_, DAT_INVALID_STATE, DAT_INVALID_STATE_EVD_UNWAITABLE);
    require(threshold == 1 || quiet_streams_ == 0, DAT_INVALID_STATE,
            DAT_INVALID_STATE_EVD_CONFIG_NOTIFY);
    ++counters[DCNT_EVD_WAIT];

    if (count() < threshold) collect();
    WaitResult outcome = WaitResult::finished;
    if (count() < threshold) {
        Sleeper sleeper(*this, threshold);
        if (timeout == 0) {
            worker().poll();
            if (count() < threshold) outcome = WaitResult::timed_out;
        } else {
            ++counters[DCNT_EVD_WAIT_BLOCKED];
            outcome = sleeper.wait(deadline_after(timeout));
            if (!sleeper.evd) return sleeper.dismissal;
        }
    }
    if (outcome == WaitResult::finished) pop(*event);
    *more = count();
    if (outcome == WaitResult::interrupted) return error_code(DAT_INTERRUPTED_CALL);
    if (outcome == WaitResult::timed_out) return nothing_yet(DAT_TIMEOUT_EXPIRED);
    return DAT_SUCCESS;
}

/// Programs compare what a DTO EVD returns with the bare constant.
DAT_RETURN Evd::nothing_yet(DAT_RETURN_TYPE outcome) const {
    return flags_ & DAT_EVD_DTO_FLAG ? static_cast<DAT_RETURN>(outcome) : error_code(outcome);
}

void Evd::pop(DAT_EVENT& event) noexcept {
    Work& work = pop_front(events_);
    describe(work, event);
    event.evd_handle = handle();
    if (work.srq) work.srq->buffer_returned();
    works().give_back(work);
    if (overflowed_ && !is_full()) overflowed_ = false;
}

void Evd::announce(WorkPool::Pointer notice, DAT_EVENT_NUMBER number,
                   const DAT_EVENT_DATA& data) noexcept {
    notice->notice = {number, data};
    notice->subject = handle();
    is_locked() ? take_notice(*notice.release()) : adapter().outbox->send(*notice.release());
}

void Outbox::run_deferred() noexcept {
    while (!notices_.empty()) {
        Work& notice = pop_front(notices_);
        static_cast<Evd*>(cell_of(notice.subject)->object)->take_notice(notice);
    }
}

/// Nothing else limits the asynchronous events.
void Evd::take_notice(Work& notice) noexcept {
    const DAT_EVENT_NUMBER number = notice.notice.number;
    const bool asynchronous =
        number >= DAT_ASYNC_ERROR_EVD_OVERFLOW && number <= DAT_ASYNC_ERROR_PROVIDER_INTERNAL_ERROR;
    asynchronous&& is_swamped() ? works().give_back(notice) : push(notice, true);
}

bool Evd::put_newest_before_end_of(DAT_EP_HANDLE ep) noexcept {
    const auto end = std::find_if(events_.rbegin(), events_.rend(),
                                  [ep](const Work& work) { return ends_connection(work, ep); });
    if (end == events_.rend()) return false;
    events_.splice(events_.iterator_to(*end), events_, std::prev(events_.end()));
    return true;
}

void Evd::react_to_push(bool notify) noexcept {
    if (count() > length_) overflow();
    if (notify && (sleeper_ || cno_)) notify_consumer();
}

void Evd::notify_consumer() noexcept {
    if (!sleeper_) {
        trigger_cno();
    } else if (count() >= sleeper_->threshold) {
        ++counters[DCNT_EVD_WAIT_NOTIFY];
        sleeper_->finish();
    }
}

void Evd::trigger_cno() noexcept {
    if (!cno_ || !enabled_) return;
    if (cno_->is_locked()) return cno_->trigger(*this);
    if (!trigger_is_known.load(std::memory_order_relaxed)) distant_trigger_.defer();
}

void Evd::dismiss_sleeper(DAT_RETURN result) noexcept {
    if (!sleeper_) return;
    sleeper_->evd = nullptr;
    sleeper_->dismissal = result;
    std::exchange(sleeper_, nullptr)->finish();
}

void Evd::overflow() noexcept {
    if (std::exchange(overflowed_, true) || (flags_ & DAT_EVD_ASYNC_FLAG)) return;
    ia().report(DAT_ASYNC_ERROR_EVD_OVERFLOW, *this, DAT_EVD_OVERFLOW_ERROR);
}

void Evd::forget(const Srq& srq) noexcept {
    for (Work& work : events_) {
        if (work.srq == &srq) work.srq = nullptr;
    }
}

} // namespace dapple
