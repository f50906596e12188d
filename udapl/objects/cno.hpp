#pragma once

#include "udapl/objects/evd.hpp"
#include "udapl/progress/waiter.hpp"

#include <optional>

namespace dapple {

/// Consumer notification object. It remembers which EVDs have triggered it, but not how often.
class Cno final : public EventObject {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_CNO;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_CNO;

    static void create(Ia& ia, DAT_OS_WAIT_PROXY_AGENT agent, DAT_CNO_HANDLE* result);
    static void create_with_descriptor(Ia& ia, DAT_FD* descriptor, DAT_CNO_HANDLE* result);
    void modify_agent(DAT_OS_WAIT_PROXY_AGENT agent);
    void query(DAT_CNO_PARAM_MASK mask, DAT_CNO_PARAM* result) const;
    DAT_RETURN wait(DAT_TIMEOUT timeout, DAT_EVD_HANDLE* evd);
    /// dat_cno_trigger: gives and forgets the EVD that triggered the CNO first, or null.
    void take_trigger(DAT_EVD_HANDLE* evd);
    void free();

    void trigger(Evd& evd) noexcept;
    void evd_joins() noexcept { ++evds_; }
    void evd_leaves(Evd& evd, bool freed) noexcept;

private:
    struct Sleeper final : Waiter, Listed<> {
        using Waiter::Waiter;

        DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    };

    explicit Cno(Ia& ia) : EventObject(ia, type) {}
    ~Cno() override;

    DAT_EVD_HANDLE take_oldest() noexcept;
    Evd& pop_trigger() noexcept;
    void forget_emptied() noexcept;
    void update_descriptor() noexcept;
    void wake_one(DAT_EVD_HANDLE evd) noexcept;
    void call_agent(DAT_EVD_HANDLE evd) noexcept;

    List<Evd, Cno> triggers_; // the oldest first
    bool unreported_ = false; // an EVD has triggered since the consumer was last given one
    List<Sleeper> sleepers_;
    int evds_ = 0;
    std::unique_ptr<Agents::Call> agent_call_; // made beforehand, since a trigger cannot fail
    std::optional<os::Bell> descriptor_;       // readable while there are triggers
};

} // namespace dapple
