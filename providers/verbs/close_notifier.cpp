#include "providers/verbs/close_notifier.hpp"

namespace dapple::verbs {
namespace {

enum : std::uint64_t { ours, theirs };

} // namespace

CloseNotifier::CloseNotifier(Nic& nic, std::function<void()> on_change)
    : nic_(nic),
      on_change_(std::move(on_change)),
      pair_(nic, *this, *nic.empty_pd,
            {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
            {nic.own_completions}, {nic.own_completions}) {
    ++nic.close_notifiers;
}

CloseNotifier::~CloseNotifier() {
    stop_counting();
    --nic_.close_notifiers;
}

void CloseNotifier::connect(rdma_cm_id& id, std::uint32_t peer) {
    pair_.start(id, {.depths = {1, 1}, .other_peer = peer});
    ibv_recv_wr request{.wr_id = theirs};
    check_status(pair_.post(request), "ibv_post_recv");
}

void CloseNotifier::send() noexcept {
    ibv_send_wr request{.wr_id = ours, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
    under_way_ = pair_.post(request) == 0;
    if (under_way_) ++nic_.notices_under_way;
}

void CloseNotifier::completed(const ibv_wc& completion) noexcept {
    if (completion.wr_id == ours) {
        stop_counting();
    } else if (completion.status == IBV_WC_SUCCESS) {
        heard_ = true;
    } else {
        return;
    }
    on_change_.defer();
}

void CloseNotifier::stop_counting() noexcept {
    if (std::exchange(under_way_, false)) --nic_.notices_under_way;
}

} // namespace dapple::verbs
