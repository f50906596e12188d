// What a device can do is found by trying it, since drivers advertise more than they give.
#pragma once

#include "providers/verbs/handles.hpp"

namespace dapple::verbs {

class Trials {
public:
    explicit Trials(ibv_context& context);

    bool has_windows(ibv_mw_type type) const;
    /// The most segments, up to `most`, that a queue pair can have.
    std::uint32_t most_segments(std::uint32_t most);
    /// The most inline bytes, up to `most`, that go with so many segments.
    std::uint32_t most_inline(std::uint32_t most, std::uint32_t segments);

private:
    bool grants(std::uint32_t segments, std::uint32_t inline_size);

    Owned<ibv_pd> domain_;
    Owned<ibv_cq> queue_;
};

/// Whether ibv_create_qp, failing with `error`, may succeed with less.
constexpr bool is_too_large(int error) {
    return error == EINVAL || error == E2BIG;
}

} // namespace dapple::verbs
