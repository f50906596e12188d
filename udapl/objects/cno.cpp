#include "udapl/objects/cno.hpp"

#include "udapl/objects/ia.hpp"

namespace dapple {
namespace {

std::unique_ptr<Upcall> prepare_call(const DAT_OS_WAIT_PROXY_AGENT& agent) {
    if (!agent.proxy_agent_func) return nullptr;
    return std::make_unique<Upcall>(Upcall{.agent = agent});
}

} // namespace

void Cno::create(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* result) {
    require_argument(result != nullptr, 3);
    std::unique_ptr<Upcall> call = prepare_call(agent);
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
    agent_call_ = prepare_call(agent);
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
    if (!triggered_by_ && timeout == 0) adapter().engine.poll();
    *evd = clear_trigger();
    if (*evd) return DAT_SUCCESS;
    if (timeout == 0) return DAT_QUEUE_EMPTY;

    Sleeper sleeper;
    sleepers_.push_back(sleeper);
    const WaitResult outcome = adapter().engine.wait(sleeper, deadline_after(timeout));
    *evd = sleeper.evd; // the CNO may be gone
    if (outcome == WaitResult::interrupted) return error_code(DAT_INTERRUPTED_CALL);
    return outcome == WaitResult::timed_out ? DAT_QUEUE_EMPTY : DAT_SUCCESS;
}

void Cno::take_trigger(DAT_EVD_HANDLE* evd) {
    require_argument(evd != nullptr, 2);
    *evd = clear_trigger();
}

void Cno::trigger(const Evd& evd) noexcept {
    call_agent(evd.handle());
    if (!sleepers_.empty()) return wake_one(evd.handle());
    triggered_by_ = evd.handle();
    if (descriptor_) descriptor_->ring();
}

void Cno::evd_leaves(const Evd& evd, bool freed) noexcept {
    if (freed && triggered_by_ == evd.handle() && evds_ == 1) clear_trigger();
    if (--evds_ > 0 || !freed) return;
    while (!sleepers_.empty()) wake_one(DAT_HANDLE_NULL);
}

DAT_EVD_HANDLE Cno::clear_trigger() noexcept {
    if (descriptor_) descriptor_->clear();
    return std::exchange(triggered_by_, DAT_HANDLE_NULL);
}

void Cno::wake_one(DAT_EVD_HANDLE evd) noexcept {
    Sleeper& sleeper = pop_front(sleepers_);
    sleeper.evd = evd;
    adapter().engine.finish(sleeper);
}

/// The agent is called once, and must be set again to be called again.
void Cno::call_agent(DAT_EVD_HANDLE evd) noexcept {
    if (!agent_call_) return;
    agent_call_->evd = evd;
    adapter().entry.lock.call_after_unlock(std::move(agent_call_));
}

} // namespace dapple
