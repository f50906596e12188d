#include "dat/compat/translate.hpp"

#include <dat2/dat_ib_types.h>

#include <algorithm>
#include <cstring>
#include <type_traits>

namespace dapple::v1 {
namespace {

constexpr DAT_RETURN not_implemented = 0xFFFF0000;

/// The subtypes that 2.0 put into the middle of the list.
constexpr DAT_UINT32 inserted_subtypes[] = {DAT_INVALID_HANDLE_CSP, DAT_INVALID_STATE_SRQ_SHUTDOWN};

DAT_UINT32 type_down(DAT_UINT32 type) {
    if (type <= DAT_CONN_QUAL_UNAVAILABLE) return type;
    switch (type) {
    case DAT_RESERVED_LMR: return DAT_INVALID_PARAMETER;
    case DAT_PORT_IN_USE: return DAT_CONN_QUAL_IN_USE;
    case DAT_COMM_NOT_SUPPORTED: return DAT_MODEL_NOT_SUPPORTED;
    default: return DAT_INTERNAL_ERROR;
    }
}

DAT_UINT32 subtype_down(DAT_UINT32 subtype) {
    if (std::ranges::count(inserted_subtypes, subtype) > 0) return DAT_NO_SUBTYPE;
    return subtype - std::ranges::count_if(inserted_subtypes, [&](auto n) { return n < subtype; });
}

DAT_SEG_LENGTH at_most_32_bits(DAT_VLEN length) {
    return std::min<DAT_VLEN>(length, UINT32_MAX);
}

/// Copies the run of fields from `first` to `last`, which both versions lay out alike.
#define COPY_FIELDS(to, from, first, last)                                    \
    copy_bytes<FIELDS_SIZE(to, first, last), FIELDS_SIZE(from, first, last)>( \
        reinterpret_cast<char*>(&(to)) + OFFSET(to, first),                   \
        reinterpret_cast<const char*>(&(from)) + OFFSET(from, first))
#define OFFSET(object, field) offsetof(std::remove_cvref_t<decltype(object)>, field)
#define FIELDS_SIZE(object, first, last) \
    (OFFSET(object, last) + sizeof(decltype((object).last)) - OFFSET(object, first))

template <std::size_t size, std::size_t source_size>
void copy_bytes(char* to, const char* from) {
    static_assert(size == source_size);
    std::memcpy(to, from, size);
}

template <typename To, typename From>
To ep_attr(const From& from) {
    To to{.service_type = from.service_type,
          .max_message_size = at_most_32_bits(from.max_message_size),
          .max_rdma_size = at_most_32_bits(from.max_rdma_size)};
    COPY_FIELDS(to, from, qos, ep_transport_specific_count);
    COPY_FIELDS(to, from, ep_transport_specific, ep_provider_specific);
    return to;
}

template <typename To, typename From>
To ep_param(const From& from) {
    To to{.ia_handle = from.ia_handle,
          .ep_state = down(from.ep_state),
          .ep_attr = ep_attr<decltype(To::ep_attr)>(from.ep_attr)};
    COPY_FIELDS(to, from, local_ia_address_ptr, srq_handle);
    return to;
}

} // namespace

DAT_RETURN result_down(DAT_RETURN result) {
    if (result == DAT_SUCCESS) return result;
    if (DAT_GET_TYPE(result) == DAT_NOT_IMPLEMENTED) return not_implemented;
    return (result & (DAT_CLASS_ERROR | DAT_CLASS_WARNING)) | type_down(DAT_GET_TYPE(result)) |
           subtype_down(DAT_GET_SUBTYPE(result));
}

DAT_RETURN result_up(DAT_RETURN result) {
    DAT_UINT32 subtype = DAT_GET_SUBTYPE(result);
    for (const DAT_UINT32 inserted : inserted_subtypes)
        if (subtype >= inserted && subtype < DAT_SUBTYPE_MASK) ++subtype;
    return (result & ~DAT_SUBTYPE_MASK) | subtype;
}

DAT_RETURN without_parameters(DAT_RETURN result, std::initializer_list<unsigned> added) {
    constexpr unsigned positions = DAT_INVALID_ARG1 - DAT_INVALID_HANDLE1;
    const DAT_UINT32 subtype = DAT_GET_SUBTYPE(result);
    if (subtype < DAT_INVALID_HANDLE1 || subtype > DAT_INVALID_ARG10) return result;
    const unsigned position = (subtype - DAT_INVALID_HANDLE1) % positions + 1;
    return result - std::ranges::count_if(added, [&](unsigned n) { return n < position; });
}

DAT_EP_PARAM_MASK ep_mask_up(DAT_EP_PARAM_MASK mask) {
    // DAT_EP_FIELD_COMM pushed the bits of the addresses and handles up by one.
    constexpr DAT_EP_PARAM_MASK moved = DAT_EP_FIELD_SRQ_HANDLE - DAT_EP_FIELD_COMM;
    return (mask & ~moved) | (mask & moved) << 1;
}

std::optional<::DAT_LMR_TRIPLET> up(const DAT_LMR_TRIPLET& segment) {
    if (segment.segment_length > UINT32_MAX) return {};
    return ::DAT_LMR_TRIPLET{segment.virtual_address, at_most_32_bits(segment.segment_length),
                             segment.lmr_context};
}

::DAT_RMR_TRIPLET up(const DAT_RMR_TRIPLET& segment) {
    return {segment.target_address, at_most_32_bits(segment.segment_length), segment.rmr_context};
}

::DAT_EP_ATTR up(const DAT_EP_ATTR& attr) {
    return ep_attr<::DAT_EP_ATTR>(attr);
}

::DAT_EP_PARAM up(const DAT_EP_PARAM& param) {
    return ep_param<::DAT_EP_PARAM>(param);
}

::DAT_EVENT up(const DAT_EVENT& event) {
    return {event.event_number,
            event.evd_handle,
            {.software_event_data = event.event_data.software_event_data}};
}

DAT_EP_STATE down(DAT_EP_STATE state) {
    const bool names_paths =
        state == DAT_EP_STATE_CONNECTED_SINGLE_PATH || state == DAT_EP_STATE_CONNECTED_MULTI_PATH;
    return names_paths ? DAT_EP_STATE_CONNECTED : state;
}

DAT_EVENT down(const ::DAT_EVENT& event) {
    // A 2.0 peer's Write with immediate data uses up a receive, which has to complete.
    if (event.event_number == DAT_DTO_COMPLETION_EVENT ||
        event.event_number == DAT_UINT32{DAT_IB_DTO_EVENT}) {
        const auto& dto = event.event_data.dto_completion_event_data;
        const auto status =
            dto.status == DAT_DTO_ERR_LOCAL_MM_ERROR ? DAT_DTO_ERR_LOCAL_PROTECTION : dto.status;
        return {DAT_DTO_COMPLETION_EVENT,
                event.evd_handle,
                {.dto_completion_event_data = {dto.ep_handle, dto.user_cookie, status,
                                               dto.transfered_length}}};
    }
    // 2.0 only appends to the other members.
    DAT_EVENT to{event.event_number, event.evd_handle};
    std::memcpy(&to.event_data, &event.event_data, sizeof to.event_data);
    return to;
}

DAT_IA_ATTR down(const ::DAT_IA_ATTR& attr) {
    DAT_IA_ATTR to{.max_lmr_block_size = attr.max_lmr_block_size,
                   .max_lmr_virtual_address = attr.max_lmr_virtual_address,
                   .max_pzs = attr.max_pzs,
                   .max_message_size = attr.max_message_size,
                   .max_rdma_size = attr.max_rdma_size,
                   .max_rmrs = attr.max_rmrs,
                   .num_transport_attr = attr.num_transport_attr};
    COPY_FIELDS(to, attr, adapter_name, max_lmrs);
    COPY_FIELDS(to, attr, max_rmr_target_address, max_rdma_read_per_ep_out_guaranteed);
    COPY_FIELDS(to, attr, transport_attr, vendor_attr);
    for (DAT_COUNT* limit : {&to.max_iov_segments_per_dto, &to.max_iov_segments_per_rdma_read,
                             &to.max_iov_segments_per_rdma_write})
        *limit = std::min(*limit, max_segments);
    return to;
}

DAT_PROVIDER_ATTR down(const ::DAT_PROVIDER_ATTR& attr) {
    DAT_PROVIDER_ATTR to{.num_provider_specific_attr = attr.num_provider_specific_attr,
                         .provider_specific_attr = attr.provider_specific_attr};
    COPY_FIELDS(to, attr, provider_name, rdma_write_for_rdma_read_req);
    to.dapl_version_major = 1;
    to.dapl_version_minor = 2;
    to.completion_flags_supported = static_cast<DAT_COMPLETION_FLAGS>(
        to.completion_flags_supported & ~DAT_COMPLETION_LMR_INVALIDATE_FENCE_FLAG);
    return to;
}

DAT_EP_PARAM down(const ::DAT_EP_PARAM& param) {
    return ep_param<DAT_EP_PARAM>(param);
}

DAT_LMR_PARAM down(const ::DAT_LMR_PARAM& param) {
    return {param.ia_handle,       param.mem_type,          param.region_desc, param.length,
            param.pz_handle,       param.mem_priv,          param.lmr_context, param.rmr_context,
            param.registered_size, param.registered_address};
}

DAT_RMR_PARAM down(const ::DAT_RMR_PARAM& param) {
    const auto& [address, length, context] = param.lmr_triplet;
    return {param.ia_handle,
            param.pz_handle,
            {context, 0, address, length},
            param.mem_priv,
            param.rmr_context};
}

DAT_CNO_PARAM down(const ::DAT_CNO_PARAM& param) {
    const bool has_agent = param.proxy_type == DAT_PROXY_TYPE_AGENT;
    return {param.ia_handle, has_agent ? param.proxy.agent : DAT_OS_WAIT_PROXY_AGENT_NULL};
}

DAT_SRQ_PARAM down(DAT_SRQ_PARAM param) {
    // In 1.2, OPERATIONAL is 0 and ERROR is 1.
    param.srq_state = static_cast<DAT_SRQ_STATE>(param.srq_state != DAT_SRQ_STATE_OPERATIONAL);
    return param;
}

} // namespace dapple::v1
