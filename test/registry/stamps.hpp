// Gives each field that DAT 1.2 and 2.0 share a value of its own. The mock provider compiles this
// with 2.0's layouts and the tests of libdat.so.1 with 1.2's, so a field that goes astray shows.
#pragma once

#include <algorithm>
#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/stringize.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <cstring>
#include <string>

#include "test/registry/mock.hpp"

namespace mock {
namespace {

#define FIELD(r, unused, name) visit(it.name, BOOST_PP_STRINGIZE(name));
#define FIELDS(...) BOOST_PP_SEQ_FOR_EACH(FIELD, ~, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))

template <typename Visit>
void each_field(DAT_IA_ATTR& it, Visit& visit) {
    FIELDS(adapter_name, vendor_name, hardware_version_major, hardware_version_minor,
           firmware_version_major, firmware_version_minor, ia_address_ptr, max_eps, max_dto_per_ep,
           max_rdma_read_per_ep_in, max_rdma_read_per_ep_out, max_evds, max_evd_qlen,
           max_iov_segments_per_dto, max_lmrs, max_lmr_block_size, max_lmr_virtual_address, max_pzs,
           max_message_size, max_rdma_size, max_rmrs, max_rmr_target_address, max_srqs,
           max_ep_per_srq, max_recv_per_srq, max_iov_segments_per_rdma_read,
           max_iov_segments_per_rdma_write, max_rdma_read_in, max_rdma_read_out,
           max_rdma_read_per_ep_in_guaranteed, max_rdma_read_per_ep_out_guaranteed,
           num_transport_attr, transport_attr, num_vendor_attr, vendor_attr);
}

template <typename Visit>
void each_field(DAT_PROVIDER_ATTR& it, Visit& visit) {
    FIELDS(provider_name, provider_version_major, provider_version_minor, lmr_mem_types_supported,
           iov_ownership_on_return, dat_qos_supported, is_thread_safe, max_private_data_size,
           supports_multipath, ep_creator, pz_support, optimal_buffer_alignment,
           evd_stream_merging_supported, srq_supported, srq_watermarks_supported,
           srq_ep_pz_difference_supported, srq_info_supported, ep_recv_info_supported, lmr_sync_req,
           dto_async_return_guaranteed, rdma_write_for_rdma_read_req, num_provider_specific_attr,
           provider_specific_attr);
}

template <typename Visit>
void each_field(DAT_EP_ATTR& it, Visit& visit) {
    FIELDS(service_type, max_message_size, max_rdma_size, qos, recv_completion_flags,
           request_completion_flags, max_recv_dtos, max_request_dtos, max_recv_iov, max_request_iov,
           max_rdma_read_in, max_rdma_read_out, srq_soft_hw, max_rdma_read_iov, max_rdma_write_iov,
           ep_transport_specific_count, ep_transport_specific, ep_provider_specific_count,
           ep_provider_specific);
}

template <typename Visit>
void each_field(DAT_EP_PARAM& it, Visit& visit) {
    FIELDS(ia_handle, local_ia_address_ptr, local_port_qual, remote_ia_address_ptr,
           remote_port_qual, pz_handle, recv_evd_handle, request_evd_handle, connect_evd_handle,
           srq_handle);
    each_field(it.ep_attr, visit);
}

template <typename Visit>
void each_field(DAT_LMR_PARAM& it, Visit& visit) {
    FIELDS(ia_handle, mem_type, region_desc, length, pz_handle, mem_priv, lmr_context, rmr_context,
           registered_size, registered_address);
}

template <typename Visit>
void each_field(DAT_RMR_PARAM& it, Visit& visit) {
    FIELDS(ia_handle, pz_handle, mem_priv, rmr_context, lmr_triplet.lmr_context,
           lmr_triplet.virtual_address, lmr_triplet.segment_length);
}

template <typename Visit>
void each_field(DAT_SRQ_PARAM& it, Visit& visit) {
    FIELDS(ia_handle, pz_handle, max_recv_dtos, max_recv_iov, low_watermark, available_dto_count,
           outstanding_dto_count);
}

template <typename Visit>
void each_field(DAT_DTO_COMPLETION_EVENT_DATA& it, Visit& visit) {
    FIELDS(ep_handle, user_cookie, transfered_length);
}

template <typename Visit>
void each_field(DAT_CR_ARRIVAL_EVENT_DATA& it, Visit& visit) {
    FIELDS(sp_handle, local_ia_address_ptr, conn_qual, cr_handle);
}

/// Makes each field read as the next number from 101 up.
template <typename T>
void stamp(T& it) {
    std::uint64_t next = 100;
    auto visit = [&]<typename Field>(Field& field, const char*) {
        std::memcpy(&field, &++next, std::min(sizeof(Field), sizeof next)); // NOLINT
    };
    each_field(it, visit);
}

/// The names of the fields that lack their stamp.
template <typename T>
std::string unstamped(T it) {
    std::uint64_t next = 100;
    std::string names;
    auto visit = [&](const auto& field, const char* name) {
        if (show(field) != show(++next)) names += std::string(" ") + name;
    };
    each_field(it, visit);
    return names;
}

} // namespace
} // namespace mock
