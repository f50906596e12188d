#include "udapl/progress/agents.hpp"

namespace dapple {

std::unique_ptr<Agents::Call> Agents::prepare(const DAT_OS_WAIT_PROXY_AGENT& agent) {
    if (!agent.proxy_agent_func) return nullptr;
    if (!thread_.joinable()) thread_ = os::Thread("dapple-agents", [this] { run(); });
    return std::make_unique<Call>(Call{.agent = agent});
}

void Agents::make(std::unique_ptr<Call> call) noexcept {
    const std::lock_guard guard(mutex_);
    due_.push_back(*call.release());
    changed_.notify_one();
}

void Agents::stop(Locks& locks) noexcept {
    if (!thread_.joinable()) return;
    const Unlocked unlocked(locks);
    {
        const std::lock_guard guard(mutex_);
        stopping_ = true;
        changed_.notify_one();
    }
    thread_.join();
}

void Agents::run() noexcept {
    std::unique_lock guard(mutex_);
    for (;;) {
        changed_.wait(guard, [this] { return stopping_ || !due_.empty(); });
        if (due_.empty()) return;
        const std::unique_ptr<Call> call(&pop_front(due_));
        const Unlocked unlocked(guard);
        call->agent.proxy_agent_func(call->agent.instance_data, call->evd);
    }
}

} // namespace dapple
