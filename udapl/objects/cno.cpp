#include "udapl/objects/cno.hpp"

#include "udapl/objects/ia.hpp"

namespace dapple {

void Cno::create(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* result) {
    require_argument(result != nullptr, 3);
    auto call = ia.adapter().agents.prepare(agent);
    auto* cno = new Cno(ia);
    cno->agent_call_ = std::move(call);
    *result = cno->handle();
}

void Cno::create_with_descriptor(Ia& ia, DAT_FD* descriptor, DAT_CNO_HANDLE* result) {
    require_argument(descriptor != nullptr, 2);
    require_argument(result != nullptr, 3);
    os::Bell bell;
    auto* cno = new Cno(ia);
    *descriptor = bell.descriptor();
    cno->descriptor_ = std::move(bell);
    *result = cno->handle();
}

/// Only an abrupt close finds anyone still waiting.
Cno::~Cno() {
    while (!sleepers_.empty()) wake_one(DAT_HANDLE_NULL);
    call_agent(DAT_HANDLE_NULL);
}

void Cno::free() {
    require(sleepers_.empty() && evds_ == 0, DAT_INVALID_STATE, DAT_INVALID_STATE_CNO_IN_USE);
    agent_call_.reset();
    delete this;
}

void Cno::modify_agent(DAT_OS_WAIT_PROXY_AGENT agent) {
    require_argument(!descriptor_, 1); // the descriptor is the CNO's proxy for life
    agent_call_ = adapter().agents.prepare(agent);
    for (Evd& evd : triggers_) evd.trigger_is_known = false;
}

void Cno::query(DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* result) const {
    // These fields are numbered, not bits, and programs OR them together all the same.
    require_query(mask, DAT_CNO_FIELD_PROXY | DAT_CNO_FIELD_ALL, result);
    *result = {.ia_handle = ia().handle(), .proxy_type = DAT_PROXY_TYPE_NONE};
    if (descriptor_) {
        result->proxy_type = DAT_PROXY_TYPE_FD;
        result->proxy.fd = descriptor_->descriptor();
    } else if (agent_call_) {
        result->proxy_type = DAT_PROXY_TYPE_AGENT;
        result->proxy.agent = agent_call_->agent;
    }
}

DAT_RETURN Cno::wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd) {
    require_argument(evd != nullptr, 3);
    forget_emptied();
    if (triggers_.empty() && timeout == 0) worker().poll();
    *evd = take_oldest();
    if (*evd) return DAT_SUCCESS;
    if (timeout == 0) return DAT_QUEUE_EMPTY;

    Sleeper sleeper(strand());
    sleepers_.push_back(sleeper);
    const WaitResult outcome = sleeper.wait(deadline_after(timeout));
    *evd = sleeper.evd; // the CNO may be gone
    if (outcome == WaitResult::interrupted) return error_code(DAT_INTERRUPTED_CALL);
    return outcome == WaitResult::timed_out ? DAT_QUEUE_EMPTY : DAT_SUCCESS;
}

void Cno::take_trigger(DAT_EVD_HANDLE* evd) {
    require_argument(evd != nullptr, 2);
    *evd = take_oldest();
}

void Cno::trigger(Evd& evd) noexcept {
    call_agent(evd.handle());
    if (!sleepers_.empty()) return wake_one(evd.handle());
    if (!evd.Listed<Cno>::is_linked()) triggers_.push_back(evd);
    evd.trigger_is_known.store(!descriptor_, std::memory_order_relaxed);
    unreported_ = true;
    update_descriptor();
}

void Cno::evd_leaves(Evd& evd, bool freed) noexcept {
    evd.Listed<Cno>::unlink();
    evd.trigger_is_known = false;
    if (triggers_.empty()) update_descriptor();
    if (--evds_ > 0 || !freed) return;
    while (!sleepers_.empty()) wake_one(DAT_HANDLE_NULL);
}

DAT_EVD_HANDLE Cno::take_oldest() noexcept {
    DAT_EVD_HANDLE evd = triggers_.empty() ? DAT_HANDLE_NULL : pop_trigger().handle();
    unreported_ = false;
    update_descriptor();
    return evd;
}

/// A consumer that polls all its EVDs after a wait has dealt with their triggers too. Only a
/// trigger that came after that wait must end the next one, whatever has become of its event.
void Cno::forget_emptied() noexcept {
    while (!triggers_.empty() && triggers_.front().is_locked() && triggers_.front().is_empty()) {
        if (unreported_ && &triggers_.front() == &triggers_.back()) return;
        pop_trigger();
    }
}

Evd& Cno::pop_trigger() noexcept {
    Evd& evd = pop_front(triggers_);
    evd.trigger_is_known.store(false, std::memory_order_relaxed);
    return evd;
}

void Cno::update_descriptor() noexcept {
    if (descriptor_) triggers_.empty() ? descriptor_->clear() : descriptor_->ring_again();
}

void Cno::wake_one(DAT_EVD_HANDLE evd) noexcept {
    Sleeper& sleeper = pop_front(sleepers_);
    sleeper.evd = evd;
    sleeper.finish();
}

/// The agent is called once, and must be set again to be called again.
void Cno::call_agent(DAT_EVD_HANDLE evd) noexcept {
    if (!agent_call_) return;
    agent_call_->evd = evd;
    adapter().agents.make(std::move(agent_call_));
}

} // namespace dapple
