#pragma once

#include "providers/verbs/cm_channel.hpp"
#include "udapl/os/thread.hpp"

namespace dapple::verbs {

/// Calls rdma_connect in a thread of its own, for `Quirks::connect_blocks`.
class ConnectThread : Pinned {
public:
    /// `id` and the private data must stay as they are until the call has ended.
    ConnectThread(Strand& strand, rdma_cm_id& id, const rdma_conn_param& request,
                  std::function<void()> on_return);
    ~ConnectThread() { cancel(); }

    /// Waits for the call, and returns its error number.
    int result() noexcept;
    /// Interrupts the call if it is still waiting.
    int cancel() noexcept;

private:
    int error_ = ECANCELED;
    os::Bell returned_;
    Watch watch_;
    os::Thread thread_;
};

} // namespace dapple::verbs
