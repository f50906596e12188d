#include "udapl/objects/cr.hpp"

#include "udapl/objects/ia.hpp"
#include "udapl/objects/service_point.hpp"

namespace dapple {

Cr::Cr(Ia& ia, const ConnectionRequest& request, Ep* reserved, bool make_ep)
    : Object(ia, type),
      route_(adapter().paths().as_published(request.route())),
      private_data_(request.private_data().begin(), request.private_data().end()),
      ep_(make_ep ? &Ep::create_tentative(ia) : reserved) {
    if (ep_) ep_->await_answer(route_);
}

Cr::~Cr() {
    if (ep_) ep_->let_go();
}

Cr& Cr::create(Ia& ia, std::unique_ptr<ConnectionRequest>& request, Ep* reserved, bool make_ep) {
    auto* cr = new Cr(ia, *request, reserved, make_ep);
    cr->request_ = std::move(request);
    return *cr;
}

/// The event may be read after the answer, so it points at the adapter's copy where it can.
DAT_IA_ADDRESS_PTR Cr::local_address() {
    const bool usual = route_.local.same_host(adapter().ia_address().published);
    return usual ? adapter().reported_address() : route_.local.get();
}

void Cr::query(DAT_CR_PARAM_MASK mask, DAT_CR_PARAM* result) {
    require_query(mask, DAT_CR_FIELD_ALL, result);
    *result = {
        .remote_ia_address_ptr = route_.remote.get(),
        .remote_port_qual = request_->route().remote.port(),
        .private_data_size = static_cast<DAT_COUNT>(private_data_.size()),
        .private_data = private_data_.data(),
        .local_ep_handle = ep_handle(),
    };
}

void Cr::accept(DAT_EP_HANDLE ep, DAT_COUNT size, const void* data) {
    Ep& endpoint = ep_ && !ep ? *ep_ : argument<Ep>(ep);
    require(!ep_ || &endpoint == ep_, DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    const DAT_COUNT room = endpoint.datagrams() ? 0 : adapter().capabilities().accept_data_room;
    const Bytes private_data = adapter().private_data(size, data, 3, room);
    if (!ep_ && !endpoint.datagrams()) endpoint.require_available();
    endpoint.accept(*request_, private_data);
    ++ia().counters[DCNT_IA_SP_CR_ACCEPTED];
    ep_ = nullptr;
    delete this;
}

void Cr::reject(DAT_COUNT size, const void* data) {
    request_->reject(
        adapter().private_data(size, data, 2, adapter().capabilities().reject_data_room));
    ++ia().counters[DCNT_IA_SP_CR_REJECTED];
    delete this;
}

void Cr::hand_off(DAT_CONN_QUAL qualifier) {
    ServicePoint* target = ServicePoint::listening_on(ia(), qualifier);
    require_argument(target != nullptr, 2);
    require(!request_->on_converted_socket(), DAT_MODEL_NOT_SUPPORTED);
    std::unique_ptr<ConnectionRequest> request = std::move(request_);
    delete this;
    target->request_arrived(std::move(request));
}

} // namespace dapple
