// Every workaround for one driver. Code asks for a quirk by its name, and never for the driver.
#pragma once

#include <cstdint>

namespace dapple::verbs {

struct Quirks {
    /// By vendor id.
    enum Driver : std::uint32_t {
        siw = 0x626d74,
        rxe = 0xffffff,
        cxgb4 = 0x1425,
        erdma = 0x1ded,
        irdma = 0x8086,
        rdmavt = 0x1175, ///< hfi1 and qib
    } driver{};

    /// rdma_connect makes the TCP connection itself, which takes minutes if the host is silent.
    bool connect_blocks = driver == siw;
    /// It loses or refuses data right behind an MPA Reply, lets a responder send too early, and
    /// drops what it has not read when the stream ends.
    bool loses_data_at_start_and_end = driver == siw;
    /// A Send or Write completes once TCP has taken it, even ahead of an earlier Read.
    bool reads_complete_late = driver == siw;
    /// A Read's fence is refused or ignored, so an empty Write carries it.
    bool cannot_fence_reads = driver == siw || driver == cxgb4;
    /// Unlike other iWARP devices, it needs no remote right on a Read's sink.
    bool read_sink_is_local = driver == siw;
    /// It takes a Read's sink from the first element even if there is none, and siw refuses such a
    /// receive. Other devices take an element of length 0 for one of 2 GiB.
    bool needs_one_element = driver == siw || driver == erdma;
    /// An MPA reject is ECONNRESET and no listener ECONNREFUSED, the other way round from the rest.
    bool swaps_refusals = driver == siw;
    /// A request does not show its read depths, and the caller gives up if the reply exceeds them.
    bool hides_read_depths = driver == irdma;
    /// It refuses an atomic whose local result is not aligned.
    bool aligns_atomic_results = driver == rdmavt;
    /// It flushes as it enters the error state, and ignores what is posted later.
    bool flushes_only_once = driver == siw;
    /// It raises no IBV_EVENT_QP_LAST_WQE_REACHED, and keeps a destroyed pair's completions.
    bool omits_last_wqe_event = driver == siw || driver == rxe;
    /// A solicited message wakes nobody who waits for such alone.
    bool ignores_solicited = driver == siw;
    /// Work that a closing peer cuts off is refused, fails or raises an event, as if at fault.
    bool reports_close_as_fault = driver == siw;
    /// The kernel cannot take the device from a process. It unlinks the device's file and waits,
    /// and may tell rdma_cm only afterwards.
    bool removal_only_unlinks = driver == siw || driver == rxe;
    /// A window's accesses are checked only against the bounds of the region under it.
    bool ignores_window_bounds = driver == rxe;
    /// An SRQ's buffers are checked against the queue pair's protection domain.
    bool srq_uses_pd_of_pair = driver == rxe;
    /// A completion flags an invalidation with the kernel's bit.
    bool kernel_invalidate_flag = driver == rxe;
    /// A Send that is longer than its receive gives IBV_WC_LOC_QP_OP_ERR.
    bool misnames_length_error = driver == rxe;
};

} // namespace dapple::verbs
