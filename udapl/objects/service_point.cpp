#include "udapl/objects/service_point.hpp"

#include "udapl/objects/cr.hpp"
#include "udapl/objects/datagrams.hpp"
#include "udapl/objects/ia.hpp"

namespace dapple {

ServicePoint::ServicePoint(Ia& ia, DAT_HANDLE_TYPE type, DAT_EVD_HANDLE evd, Endpoints endpoints,
                           Lifetime lifetime)
    : Object(ia, type),
      evd_(&Evd::for_stream(ia, evd, DAT_EVD_CR_FLAG, DAT_INVALID_HANDLE_EVD_CR)),
      endpoints_(endpoints),
      lifetime_(lifetime) {}

ServicePoint::~ServicePoint() {
    if (reserved_) reserved_->let_go();
}

void ServicePoint::listen(const os::Address& address) {
    try {
        listener_ = adapter().paths().listen(address, *this);
    } catch (const Error& error) {
        const bool in_use = error.system_error() == EADDRINUSE;
        require(error.system_error() != EACCES && !(in_use && address.port() == 0),
                DAT_CONN_QUAL_UNAVAILABLE);
        require(!in_use || handle_type() != DAT_HANDLE_TYPE_CSP, DAT_PORT_IN_USE);
        throw;
    }
    qualifier_ = given_qualifier_.value_or(listener_->port());
    ++ia().counters[DCNT_IA_CM_LISTEN];
}

void ServicePoint::listen(DAT_CONN_QUAL qualifier) {
    given_qualifier_ = qualifier;
    listen(adapter().ia_address().bound.with_port(port_for(qualifier)));
}

void ServicePoint::reserve(Ep& ep) {
    ep.reserve();
    reserved_ = &ep;
    ep_handle_ = ep.handle();
}

ServicePoint* ServicePoint::listening_on(Ia& ia, DAT_CONN_QUAL qualifier) {
    for (const DAT_HANDLE_TYPE type : {Psp::type, Rsp::type, Csp::type}) {
        for (Object& object : ia.objects(type)) {
            auto& point = static_cast<ServicePoint&>(object);
            if (point.listener_ && point.qualifier_ == qualifier) return &point;
        }
    }
    return nullptr;
}

void ServicePoint::request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept {
    // Every transport refuses such a request sooner. None may get round the key by forgetting to.
    if (adapter().settings.keyed() && !request->route().encrypted) return;
    ++ia().counters[DCNT_IA_CM_REQ_RX];
    if (!evd_) return;
    // The EVD's length is the backlog.
    if (lifetime_ == Lifetime::persistent && evd_->is_full()) {
        ++ia().counters[DCNT_IA_CM_ERR_REQ_FULLQ];
        return evd_->overflow();
    }
    try {
        raise(request);
    } catch (const std::exception& error) {
        log::warn("refusing a connection request: {}", error.what());
    }
}

void ServicePoint::raise(std::unique_ptr<ConnectionRequest>& request) {
    WorkPool::Pointer notice = adapter().works->take(Operation::notice);
    const DAT_EVENT_NUMBER number = Datagrams::classify(
        request, *notice, adapter(), endpoints_ == Endpoints::consumer && !reserved_);
    Cr& cr = Cr::create(ia(), request, reserved_, endpoints_ == Endpoints::provider);
    reserved_ = nullptr;
    if (lifetime_ == Lifetime::single_use) {
        listener_.reset();
        ep_handle_ = cr.ep_handle();
    }
    ++ia().counters[DCNT_IA_SP_CR];
    evd_->announce(std::move(notice), number,
                   {.cr_arrival_event_data = {.sp_handle = {handle()},
                                              .local_ia_address_ptr = cr.local_address(),
                                              .conn_qual = qualifier_,
                                              .cr_handle = cr.handle()}});
}

void ServicePoint::listener_failed() noexcept {
    listener_.reset();
    if (reserved_) std::exchange(reserved_, nullptr)->break_reservation();
}

Psp::Psp(Ia& ia, std::optional<DAT_CONN_QUAL> qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags)
    : ServicePoint(ia, type, evd,
                   flags == DAT_PSP_PROVIDER_FLAG ? Endpoints::provider : Endpoints::consumer,
                   Lifetime::persistent) {
    require_argument(flags == DAT_PSP_CONSUMER_FLAG || flags == DAT_PSP_PROVIDER_FLAG, 4);
    if (qualifier) {
        listen(*qualifier);
    } else {
        listen(adapter().ia_address().bound.with_port(0));
    }
}

void Psp::create(Ia& ia, DAT_CONN_QUAL qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                 DAT_PSP_HANDLE* result) {
    require_argument(result != nullptr, 5);
    *result = (new Psp(ia, qualifier, evd, flags))->handle();
}

void Psp::create_any(Ia& ia, DAT_CONN_QUAL* qualifier, DAT_EVD_HANDLE evd, DAT_PSP_FLAGS flags,
                     DAT_PSP_HANDLE* result) {
    require_argument(qualifier != nullptr, 2);
    require_argument(result != nullptr, 5);
    const auto* psp = new Psp(ia, std::nullopt, evd, flags);
    ++ia.counters[DCNT_IA_PSP_CREATE_ANY];
    *qualifier = psp->qualifier_;
    *result = psp->handle();
}

void Psp::query(DAT_PSP_PARAM_MASK mask, DAT_PSP_PARAM* result) const {
    require_query(mask, DAT_PSP_FIELD_ALL, result);
    *result = {ia().handle(), qualifier_, evd_.handle(),
               endpoints_ == Endpoints::provider ? DAT_PSP_PROVIDER_FLAG : DAT_PSP_CONSUMER_FLAG};
}

Rsp::Rsp(Ia& ia, DAT_CONN_QUAL qualifier, Ep* ep, DAT_EVD_HANDLE evd)
    : ServicePoint(ia, type, evd, ep ? Endpoints::consumer : Endpoints::provider,
                   Lifetime::single_use) {
    if (ep) {
        ep->require_available();
        reserve(*ep);
    }
    listen(qualifier);
}

void Rsp::create(Ia& ia, DAT_CONN_QUAL qualifier, DAT_EP_HANDLE ep, DAT_EVD_HANDLE evd,
                 DAT_RSP_HANDLE* result) {
    Ep* endpoint = ep ? &ia.argument<Ep>(ep) : nullptr;
    require_argument(result != nullptr, 5);
    *result = (new Rsp(ia, qualifier, endpoint, evd))->handle();
}

void Rsp::query(DAT_RSP_PARAM_MASK mask, DAT_RSP_PARAM* result) const {
    require_query(mask, DAT_RSP_FIELD_ALL, result);
    *result = {ia().handle(), qualifier_, evd_.handle(), ep_handle_};
}

Csp::Csp(Ia& ia, const DAT_COMM& comm, const os::Address& address, DAT_EVD_HANDLE evd)
    : ServicePoint(ia, type, evd, Endpoints::consumer, Lifetime::persistent), comm_(comm) {
    // An adapter that is tied to one address listens on no other.
    const os::Address& bound = adapter().ia_address().bound;
    require(bound.is_any() || address.is_any() || address.same_host(bound), DAT_INVALID_ADDRESS);
    listen(bound.is_any() ? address : bound.with_port(address.port()));
    address_ = address.with_port(listener_->port());
}

void Csp::create(Ia& ia, const DAT_COMM* comm, const DAT_SOCK_ADDR* address, DAT_EVD_HANDLE evd,
                 DAT_CSP_HANDLE* result) {
    require_argument(comm != nullptr, 2);
    require_argument(address != nullptr, 3);
    require_argument(result != nullptr, 5);
    require((comm->domain == AF_INET || comm->domain == AF_INET6) && comm->type == SOCK_STREAM &&
                (comm->protocol == 0 || comm->protocol == IPPROTO_TCP),
            DAT_COMM_NOT_SUPPORTED);
    const auto local = os::Address::from(address);
    require(local.has_value(), DAT_INVALID_ADDRESS, DAT_INVALID_ADDRESS_UNSUPPORTED);
    *result = (new Csp(ia, *comm, *local, evd))->handle();
}

void Csp::query(DAT_CSP_PARAM_MASK mask, DAT_CSP_PARAM* result) {
    require_query(mask, DAT_CSP_FIELD_ALL, result);
    *result = {ia().handle(), &comm_, address_.get(), evd_.handle()};
}

} // namespace dapple
