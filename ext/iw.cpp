// The iWARP extension: turning a connected TCP socket into an RDMA connection.
#include "ext/operations.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/objects/service_point.hpp"

namespace dapple::iw {
namespace {

/// Socket service point: an RSP whose one request comes over the program's socket.
class Ssp final : public ServicePoint {
public:
    static constexpr auto type = static_cast<DAT_HANDLE_TYPE>(DAT_IW_HANDLE_TYPE_SSP);

    Ssp(Ia& ia, DAT_IW_SOCKET socket, Ep& ep, DAT_EVD_HANDLE evd, Bytes final_message)
        : ServicePoint(ia, type, evd, Endpoints::consumer, Lifetime::single_use), socket_(socket) {
        Transport& transport = adapter().transport_for(Origin::socket);
        ep.require_available();
        reserve(ep);
        listener_ = transport.listen_on_socket(socket, final_message, *this);
        qualifier_ = listener_->port();
    }

    void query(DAT_IW_SSP_PARAM_MASK mask, DAT_IW_SSP_PARAM* result) const {
        require_query(mask, DAT_IW_SSP_FIELD_ALL, result);
        *result = {ia().handle(), socket_, evd_.handle(), ep_handle_,
                   listener_ ? DAT_IW_SSP_STATE_OPERATIONAL : DAT_IW_SSP_STATE_NON_OPERATIONAL};
    }

private:
    void request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept override {
        ServicePoint::request_arrived(std::move(request));
        if (!listener_) return;
        log::warn("cannot convert socket {}: its one request could not be delivered", socket_);
        listener_failed();
    }

    DAT_IW_SOCKET socket_;
};

} // namespace

void create_ssp(Ia& ia, Arguments arguments) {
    arguments.next<DAT_IA_HANDLE>(); // the IA again, perhaps as a registry's index
    const auto socket = arguments.next<DAT_IW_SOCKET>();
    Ep& ep = ia.argument<Ep>(arguments.next<DAT_EP_HANDLE>());
    auto* const evd = arguments.next<DAT_EVD_HANDLE>();
    const auto* message = static_cast<const std::byte*>(arguments.next<const void*>());
    const auto size = arguments.next<DAT_COUNT>();
    auto* result = arguments.next<DAT_IW_SSP_HANDLE*>();
    require_argument(message || size <= 0, 5);
    require_argument(size >= 0, 6);
    require_argument(result != nullptr, 7);
    *result = (new Ssp(ia, socket, ep, evd, Bytes(message, size)))->handle();
}

void on_ssp(Object& ssp, DAT_EXTENDED_OP operation, Arguments arguments) {
    require(ssp.handle_type() == Ssp::type, DAT_INVALID_HANDLE, DAT_INVALID_HANDLE1);
    if (operation == DAT_IW_SSP_FREE_OP) return static_cast<Ssp&>(ssp).free();
    const auto mask = arguments.next<DAT_IW_SSP_PARAM_MASK>();
    static_cast<Ssp&>(ssp).query(mask, arguments.next<DAT_IW_SSP_PARAM*>());
}

void connect_socket(Ep& ep, Arguments arguments) {
    const auto socket = arguments.next<DAT_IW_SOCKET>();
    const auto timeout = arguments.next<DAT_TIMEOUT>();
    const auto size = arguments.next<DAT_COUNT>();
    ep.connect_on_socket(socket, timeout, size, arguments.next<const void*>());
}

} // namespace dapple::iw
