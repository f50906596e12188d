#pragma once

#include "udapl/paths/paths.hpp"

namespace dapple {

class Ep;

/// An active side's attempt to connect. It keeps the time-out, and takes the steps that `choose`
/// names. The endpoint destroys it once that is established or has given up.
class Attempt : Pinned {
public:
    /// For a converted socket, whose one channel the endpoint makes.
    Attempt(Ep& ep, DAT_TIMEOUT timeout);
    /// Takes the first steps. If it throws, the endpoint is as it was.
    Attempt(Ep& ep, DAT_TIMEOUT timeout, const os::Address& peer, Bytes private_data);

    /// The endpoint's channel has ended. False if the attempt has no say in that; otherwise it goes
    /// on or gives up, and may be gone.
    bool take_over(Ending ending) noexcept;
    Route as_published(const Route& route) const noexcept;

private:
    void advance() noexcept;
    void take_steps();
    void begin_round();
    void call(const Choice& choice, Path path, CallState& record);
    void hang_up(CallState outcome) noexcept;
    bool has_alternative() const { return known_.device || path_ == Path::shm; }
    /// Whether the present call is sure not to have reached a program.
    bool can_be_recalled() const;
    void notice_silence() noexcept;
    void start_over() noexcept;
    void time_out() noexcept;

    Ep& ep_;
    const Paths& paths_;
    os::Address peer_;
    os::Address nearby_; // if `known_` says that there is one
    std::vector<std::byte> private_data_;
    Circumstances known_{};
    CallState* current_ = nullptr; // the one in `known_` that the endpoint's channel is making
    Path path_{};                  // where that call should lead
    unsigned noted_ = 0;           // a bit for each path whose try is in the log
    Inquiry inquiry_{[this] { advance(); }};
    Time patience_ends_;
    Duration back_off_{}; // 0 until the first refusal
    Timer time_limit_;
    Timer reminder_;
    Timer silence_;
    Timer pause_;
};

} // namespace dapple
