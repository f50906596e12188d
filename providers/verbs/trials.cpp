#include "providers/verbs/trials.hpp"

namespace dapple::verbs {
namespace {

/// The largest number from `least` to `most` that fits, or else `least`.
std::uint32_t largest(std::uint32_t least, std::uint32_t most, const auto& fits) {
    for (std::uint32_t next = most; least < most; next = (least + most + 1) / 2) {
        if (fits(next)) {
            least = next;
        } else {
            most = next - 1;
        }
    }
    return least;
}

} // namespace

Trials::Trials(ibv_context& context) : domain_(own(ibv_alloc_pd(&context), "ibv_alloc_pd")) {}

bool Trials::has_windows(ibv_mw_type type) const {
    return Owned<ibv_mw>(ibv_alloc_mw(domain_.get(), type)) != nullptr;
}

std::uint32_t Trials::most_segments(std::uint32_t most) {
    return largest(1, most, [&](std::uint32_t segments) { return grants(segments, 0); });
}

std::uint32_t Trials::most_inline(std::uint32_t most, std::uint32_t segments) {
    return largest(0, most, [&](std::uint32_t size) { return grants(segments, size); });
}

/// A shortage says nothing about the device. The first connection will report it.
bool Trials::grants(std::uint32_t segments, std::uint32_t inline_size) {
    if (!queue_) queue_.reset(ibv_create_cq(domain_->context, 2, nullptr, nullptr, 0));
    if (!queue_) return true;
    ibv_qp_init_attr attributes{.send_cq = queue_.get(),
                                .recv_cq = queue_.get(),
                                .cap = {1, 1, segments, segments, inline_size},
                                .qp_type = IBV_QPT_RC};
    const Owned<ibv_qp> pair(ibv_create_qp(domain_.get(), &attributes));
    return pair || !is_too_large(errno);
}

} // namespace dapple::verbs
