#include "providers/verbs/sizing.hpp"

#include "udapl/transport/work_queues.hpp"

namespace dapple::verbs {

PairSize size_for(const Nic& nic, ChannelUser& user) {
    const ChannelShape shape = user.shape();
    const Traits& traits = nic.device.traits();
    const std::uint32_t operations = shape.attributes.max_request_dtos;
    // Programs post more segments than they declare.
    const std::uint32_t segments = nic.device.capabilities().max_segments;
    const std::uint32_t receives = shape.srq ? 0 : shape.attributes.max_recv_dtos + 1; // a hello
    PairSize size{
        .on_device = {operations + Device::spare_requests, receives, segments,
                      shape.srq ? 0 : segments, nic.inline_size},
        .requests = operations * nic.device.requests_per_operation() + Device::spare_requests,
        .receives = receives};
    if (!shape.default_attributes) return size;

    // A program that names no depths pins only the places that OFA's provider would give it. The
    // closing Read of siw must not wait for one, and a receive may wait only if its Send will.
    constexpr std::size_t usual_depth = Device::spare_requests;
    if (!traits.quirks.loses_data_at_start_and_end) size.on_device.max_send_wr = usual_depth;
    if (!traits.iwarp && nic.settings.rnr_retry == most_retries) {
        const std::size_t posted = user.queues().receives().size();
        size.on_device.max_recv_wr = std::min<std::size_t>(std::max(usual_depth, posted), receives);
    }
    return size;
}

} // namespace dapple::verbs
