// What dat_ia_query says about an adapter.
#include "udapl/adapter.hpp"
#include "udapl/objects/datagrams.hpp"
#include "udapl/os/facilities.hpp"

#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_iw_extensions.h>
#include <limits>

namespace dapple {
namespace {

constexpr DAT_BOOLEAN boolean(bool value) {
    return value ? DAT_TRUE : DAT_FALSE;
}

/// `field` starts as zeros.
void set_name(std::span<char> field, std::string_view name) {
    name.copy(field.data(), field.size() - 1);
}

DAT_COUNT product(DAT_COUNT a, DAT_COUNT b) {
    constexpr std::int64_t most = std::numeric_limits<DAT_COUNT>::max();
    return static_cast<DAT_COUNT>(std::min(std::int64_t{a} * b, most));
}

DAT_RMR_SCOPE rmr_scopes(const Capabilities& can) {
    if (can.zone_windows && can.endpoint_windows) return DAT_RMR_SCOPE_ANY;
    return can.endpoint_windows ? DAT_RMR_SCOPE_EP : DAT_RMR_SCOPE_PZ;
}

} // namespace

void Adapter::collect_named_attributes() {
    const Capabilities& can = capabilities_;
    named_values_ = {
        {DAT_EXTENSION_ATTR, "TRUE"},
        {DAT_EXTENSION_ATTR_VERSION, DAT_EXTENSION_ATTR_VERSION_VALUE},
        {DAT_IW_ATTR_SSP, "TRUE"},
        {DAT_IB_ATTR_COUNTERS, "TRUE"},
        {"DAT_IB_PROVIDER_NAME", "dapple"},
        {"DAT_IB_RDMA_READ", can.max_reads_out > 0 ? "TRUE" : "FALSE"},
        {"DAT_IB_TRANSPORT_MTU", std::to_string(can.mtu)},
    };
    // Some programs look only for the name, so what is lacking is left out.
    if (can.immediate_data) named_values_.push_back({DAT_IB_ATTR_IMMED_DATA, "TRUE"});
    if (!Datagrams::obstacle(*this)) named_values_.push_back({DAT_IB_ATTR_UD, "TRUE"});
    if (can.atomics) {
        named_values_.push_back({DAT_IB_ATTR_FETCH_AND_ADD, "TRUE"});
        named_values_.push_back({DAT_IB_ATTR_CMP_AND_SWAP, "TRUE"});
    }
    if (!transports_.fallback_reason.empty()) {
        named_values_.push_back({"DAPPLE_FALLBACK", transports_.fallback_reason});
    }
    for (const os::Lack& lack : os::lacks()) {
        named_values_.push_back({std::string("DAPPLE_LACKS_") + lack.name, lack.explanation});
    }
    for (const auto& more : {transport_for(Origin::address).attributes(), settings.attributes()}) {
        named_values_.insert(named_values_.end(), more.begin(), more.end());
    }
    for (const auto& [name, value] : named_values_) {
        named_attributes_.push_back({name.c_str(), value.c_str()});
    }
}

void Adapter::describe(DAT_IA_ATTR& attributes) {
    constexpr std::uint64_t longest_segment = std::numeric_limits<DAT_SEG_LENGTH>::max();
    constexpr DAT_VADDR highest_address = std::numeric_limits<std::uintptr_t>::max();
    const Capabilities& can = capabilities_;
    attributes = {
        .ia_address_ptr = reported_address(),
        .max_eps = can.max_endpoints,
        .max_dto_per_ep = can.max_queue_depth,
        .max_rdma_read_per_ep_in = can.max_reads_in,
        .max_rdma_read_per_ep_out = can.max_reads_out,
        .max_evds = limit(DAT_HANDLE_TYPE_EVD),
        .max_evd_qlen = max_evd_length,
        .max_iov_segments_per_dto = can.max_segments,
        .max_lmrs = can.max_regions,
        .max_lmr_block_size =
            static_cast<DAT_SEG_LENGTH>(std::min(can.max_region_size, longest_segment)),
        .max_lmr_virtual_address = highest_address,
        .max_pzs = can.max_zones,
        .max_message_size = can.max_message_size,
        .max_rdma_size = can.max_message_size,
        .max_rmrs = can.max_windows,
        .max_rmr_target_address = highest_address,
        .max_srqs = can.max_shared_queues,
        .max_ep_per_srq = can.max_shared_queues > 0 ? can.max_endpoints : 0,
        .max_recv_per_srq = can.max_shared_queue_depth,
        .max_iov_segments_per_rdma_read = can.max_segments,
        .max_iov_segments_per_rdma_write = can.max_segments,
        .max_rdma_read_in = product(can.max_reads_in, can.max_endpoints),
        .max_rdma_read_out = product(can.max_reads_out, can.max_endpoints),
        .max_rdma_read_per_ep_in_guaranteed = DAT_TRUE,
        .max_rdma_read_per_ep_out_guaranteed = DAT_TRUE,
        .zb_supported = boolean(can.zero_based),
        .extension_supported = settings.extension,
        .extension_version = DAT_IB_EXTENSION_VERSION,
    };
    set_name(attributes.adapter_name, instance.info.ia_name);
    transport_for(Origin::address).describe_hardware(attributes);
    attributes.max_ep_per_srq = std::min(attributes.max_ep_per_srq, attributes.max_eps);
}

void Adapter::describe(DAT_PROVIDER_ATTR& attributes) {
    const Capabilities& can = capabilities_;
    const bool srq = can.max_shared_queues > 0;
    attributes = {
        .provider_version_major = DAPPLE_VERSION_MAJOR,
        .provider_version_minor = DAPPLE_VERSION_MINOR,
        // OFA's registry finds the entry again by the version and the thread flag.
        .dapl_version_major = instance.info.dapl_version_major,
        .dapl_version_minor = instance.info.dapl_version_minor,
        .lmr_mem_types_supported = DAT_MEM_TYPE(DAT_MEM_TYPE_LMR | DAT_MEM_TYPE_SHARED_VIRTUAL),
        .iov_ownership_on_return = DAT_IOV_CONSUMER,
        .dat_qos_supported = every_qos,
        .completion_flags_supported = every_completion_flag,
        .is_thread_safe = instance.info.is_thread_safe,
        .max_private_data_size = can.max_private_data,
        .supports_multipath = DAT_FALSE,
        .ep_creator = DAT_PSP_CREATES_EP_IFASKED,
        .pz_support = DAT_PZ_UNIQUE,
        .optimal_buffer_alignment = 64,
        .srq_supported = boolean(srq),
        .srq_watermarks_supported = srq ? 0x111 : 0, // low, soft high and hard high
        .srq_ep_pz_difference_supported = boolean(srq && !can.shared_queue_needs_same_zone),
        .srq_info_supported = srq ? 0x11 : 0, // the available and the outstanding count
        .ep_recv_info_supported = 0x11,       // the count and the span
        .lmr_sync_req = DAT_FALSE,
        .dto_async_return_guaranteed = DAT_FALSE, // a post may complete before it returns
        .rdma_write_for_rdma_read_req = boolean(can.read_needs_remote_write),
        .rdma_read_lmr_rmr_context_exposure = boolean(can.read_needs_remote_write),
        .rmr_scope_supported = rmr_scopes(can),
        .is_signal_safe = DAT_FALSE,
        .ha_supported = DAT_FALSE,
        .ha_loadbalancing = DAT_HA_LB_NONE,
        .num_provider_specific_attr = static_cast<DAT_COUNT>(named_attributes_.size()),
        .provider_specific_attr = named_attributes_.data(),
    };
    set_name(attributes.provider_name, "dapple");
    for (auto& row : attributes.evd_stream_merging_supported) std::ranges::fill(row, DAT_TRUE);
}

} // namespace dapple
