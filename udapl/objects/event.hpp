// How a finished record reads as a DAT_EVENT.
#pragma once

#include "udapl/transport/work.hpp"

#include <dat2/dat_ib_extensions.h>
#include <cstring>

namespace dapple {
namespace detail {

inline void describe_transfer(const Work& work, unsigned operation, DAT_EVENT& event) {
    event.event_number = DAT_DTO_COMPLETION_EVENT;
    event.event_data.dto_completion_event_data = {
        .ep_handle = work.subject,
        .user_cookie = work.cookie,
        .status = work.status,
        .transfered_length = work.size,
        .operation = static_cast<DAT_DTOS>(operation),
    };
}

inline void describe_extension(const Work& work, DAT_IB_DTOS operation, DAT_IB_EXT_TYPE type,
                               DAT_EVENT& event) {
    describe_transfer(work, operation, event);
    event.event_number = static_cast<DAT_EVENT_NUMBER>(DAT_IB_DTO_EVENT);
    DAT_IB_EXTENSION_EVENT_DATA data{};
    data.type = type;
    data.status = work.status == DAT_DTO_SUCCESS ? DAT_OP_SUCCESS : DAT_IB_OP_ERR;
    data.val.immed.data = static_cast<DAT_UINT32>(work.operand);
    static_assert(sizeof data <= sizeof event.event_extension_data);
    std::memcpy(event.event_extension_data, &data, sizeof data);
}

} // namespace detail

/// Fills in all but the EVD's handle.
inline void describe(const Work& work, DAT_EVENT& event) {
    using detail::describe_extension;
    using detail::describe_transfer;
    switch (work.operation) {
    case Operation::send:
    case Operation::send_with_invalidate: return describe_transfer(work, DAT_DTO_SEND, event);
    case Operation::write: return describe_transfer(work, DAT_DTO_RDMA_WRITE, event);
    case Operation::read: return describe_transfer(work, DAT_DTO_RDMA_READ, event);
    case Operation::receive: return describe_transfer(work, DAT_DTO_RECEIVE, event);
    case Operation::receive_with_invalidate:
        describe_transfer(work, DAT_DTO_RECEIVE_WITH_INVALIDATE, event);
        event.event_data.dto_completion_event_data.rmr_context =
            static_cast<DAT_RMR_CONTEXT>(work.operand);
        return;
    case Operation::write_with_immediate:
        return describe_extension(work, DAT_IB_DTO_RDMA_WRITE_IMMED, DAT_IB_RDMA_WRITE_IMMED,
                                  event);
    case Operation::fetch_and_add:
        return describe_extension(work, DAT_IB_DTO_FETCH_ADD, DAT_IB_FETCH_AND_ADD, event);
    case Operation::compare_and_swap:
        return describe_extension(work, DAT_IB_DTO_CMP_SWAP, DAT_IB_CMP_AND_SWAP, event);
    case Operation::receive_with_immediate:
        return describe_extension(work, DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_RECV_IMMED_DATA, event);
    case Operation::receive_of_write_with_immediate:
        return describe_extension(work, DAT_IB_DTO_RECV_IMMED, DAT_IB_RDMA_WRITE_IMMED_DATA, event);
    case Operation::send_datagram:
        return describe_extension(work, DAT_IB_DTO_SEND_UD, DAT_IB_UD_SEND, event);
    case Operation::receive_datagram:
        return describe_extension(work, DAT_IB_DTO_RECV_UD, DAT_IB_UD_RECV, event);
    case Operation::bind:
        event.event_number = DAT_RMR_BIND_COMPLETION_EVENT;
        event.event_data.rmr_completion_event_data = {work.subject, work.cookie, work.status};
        return;
    case Operation::extended_notice:
        std::memcpy(event.event_extension_data, work.extension.get(), sizeof *work.extension);
        [[fallthrough]];
    case Operation::notice:
        event.event_number = work.notice.number;
        event.event_data = work.notice.data;
        return;
    }
}

} // namespace dapple
