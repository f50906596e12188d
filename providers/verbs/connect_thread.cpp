#include "providers/verbs/connect_thread.hpp"

#include <pthread.h>

namespace dapple::verbs {

ConnectThread::ConnectThread(Strand& strand, rdma_cm_id& id, const rdma_conn_param& request,
                             std::function<void()> on_return)
    : watch_(strand, [on_return = std::move(on_return)](os::Readiness) { on_return(); }) {
    watch_.start(returned_.descriptor(), os::readable);
    thread_ = os::Thread("dapple-connect", [this, &id, request = request]() mutable {
        // The call is one write(2), and holds nothing while it waits.
        error_ = rdma_connect(&id, &request) == 0 ? 0 : errno;
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, nullptr);
        returned_.ring();
    });
}

int ConnectThread::result() noexcept {
    thread_.join();
    return error_;
}

int ConnectThread::cancel() noexcept {
    thread_.cancel();
    return result();
}

} // namespace dapple::verbs
