#include "udapl/objects/ep.hpp"

#include "udapl/objects/datagrams.hpp"
#include "udapl/objects/ia.hpp"

namespace dapple {
namespace {

DAT_EP_ATTR default_attributes(const Capabilities& can) {
    const DAT_COUNT depth = std::min(can.max_queue_depth, 128);
    const DAT_COUNT segments = std::min(can.max_segments, 16);
    return {
        .service_type = DAT_SERVICE_TYPE_RC,
        .max_message_size = can.max_message_size,
        .max_rdma_size = can.max_message_size,
        .max_recv_dtos = depth,
        .max_request_dtos = depth,
        .max_recv_iov = segments,
        .max_request_iov = segments,
        .max_rdma_read_in = std::min(can.max_reads_in, 16),
        .max_rdma_read_out = std::min(can.max_reads_out, 16),
        .srq_soft_hw = DAT_HW_DEFAULT,
        .max_rdma_read_iov = segments,
        .max_rdma_write_iov = segments,
    };
}

/// The sizes and the RDMA segment counts are neither checked nor enforced: programs leave them at
/// zero or unset, and count on the device's limits.
DAT_EP_ATTR checked(DAT_EP_ATTR wanted, const Capabilities& can, int position) {
    constexpr unsigned receive_flags = DAT_COMPLETION_SOLICITED_WAIT_FLAG |
                                       DAT_COMPLETION_UNSIGNALLED_FLAG |
                                       DAT_COMPLETION_EVD_THRESHOLD_FLAG;
    const bool known_service = wanted.service_type == DAT_SERVICE_TYPE_RC ||
                               wanted.service_type == Datagrams::service_type;
    require_argument(known_service && (wanted.qos & ~every_qos) == 0 &&
                         (wanted.recv_completion_flags & ~receive_flags) == 0 &&
                         (wanted.request_completion_flags & ~every_completion_flag) == 0 &&
                         within(wanted.max_recv_dtos, 0, can.max_queue_depth) &&
                         within(wanted.max_request_dtos, 0, can.max_queue_depth) &&
                         within(wanted.max_recv_iov, 0, can.max_segments) &&
                         within(wanted.max_request_iov, 0, can.max_segments) &&
                         within(wanted.max_rdma_read_in, 0, can.max_reads_in) &&
                         within(wanted.max_rdma_read_out, 0, can.max_reads_out),
                     position);
    // Dapple defines no named attributes to set.
    wanted.ep_transport_specific_count = wanted.ep_provider_specific_count = 0;
    wanted.ep_transport_specific = wanted.ep_provider_specific = nullptr;
    return wanted;
}

void require_joinable(const Srq* srq, const Pz* pz) {
    require(!srq || pz == srq->pz() || !srq->adapter().capabilities().shared_queue_needs_same_zone,
            DAT_MODEL_NOT_SUPPORTED);
}

/// Copies the fields that `mask` selects.
void apply(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM& from, DAT_EP_PARAM& to) {
    const auto handle = [&](DAT_EP_PARAM_MASK field, DAT_HANDLE DAT_EP_PARAM::*member) {
        if (mask & field) to.*member = from.*member;
    };
    const auto attribute = [&](DAT_EP_PARAM_MASK field, auto DAT_EP_ATTR::*member) {
        if (mask & field) to.ep_attr.*member = from.ep_attr.*member;
    };
    handle(DAT_EP_FIELD_PZ_HANDLE, &DAT_EP_PARAM::pz_handle);
    handle(DAT_EP_FIELD_RECV_EVD_HANDLE, &DAT_EP_PARAM::recv_evd_handle);
    handle(DAT_EP_FIELD_REQUEST_EVD_HANDLE, &DAT_EP_PARAM::request_evd_handle);
    handle(DAT_EP_FIELD_CONNECT_EVD_HANDLE, &DAT_EP_PARAM::connect_evd_handle);
    attribute(DAT_EP_FIELD_EP_ATTR_SERVICE_TYPE, &DAT_EP_ATTR::service_type);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_MESSAGE_SIZE, &DAT_EP_ATTR::max_message_size);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_SIZE, &DAT_EP_ATTR::max_rdma_size);
    attribute(DAT_EP_FIELD_EP_ATTR_QOS, &DAT_EP_ATTR::qos);
    attribute(DAT_EP_FIELD_EP_ATTR_RECV_COMPLETION_FLAGS, &DAT_EP_ATTR::recv_completion_flags);
    attribute(DAT_EP_FIELD_EP_ATTR_REQUEST_COMPLETION_FLAGS,
              &DAT_EP_ATTR::request_completion_flags);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_RECV_DTOS, &DAT_EP_ATTR::max_recv_dtos);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_DTOS, &DAT_EP_ATTR::max_request_dtos);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_RECV_IOV, &DAT_EP_ATTR::max_recv_iov);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_REQUEST_IOV, &DAT_EP_ATTR::max_request_iov);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IN, &DAT_EP_ATTR::max_rdma_read_in);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_OUT, &DAT_EP_ATTR::max_rdma_read_out);
    attribute(DAT_EP_FIELD_EP_ATTR_SRQ_SOFT_HW, &DAT_EP_ATTR::srq_soft_hw);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_READ_IOV, &DAT_EP_ATTR::max_rdma_read_iov);
    attribute(DAT_EP_FIELD_EP_ATTR_MAX_RDMA_WRITE_IOV, &DAT_EP_ATTR::max_rdma_write_iov);
}

} // namespace

Ep::Ep(Ia& ia, const Configuration& configuration, Srq* srq)
    : WorkerObject(ia, type, Strand::Holds::all_locks),
      queues_(*this, adapter().regions),
      srq_(srq) {
    if (srq) queues_.shared_pz_ = srq->pz();
    route_.local = adapter().ia_address().published;
    gather_on_one_worker(configuration);
    receive_evd_.tied_user = request_evd_.tied_user = srq_.tied_user = this;
    if (configuration.attributes.service_type == Datagrams::service_type) {
        require(configuration.pz != nullptr, DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_PZ);
        datagrams_ =
            std::make_unique<Datagrams>(*this, configuration.attributes, configuration.receive_evd);
    }
    configure(configuration);
}

Ep::~Ep() {
    conclude();
    hang_up();
    flush();
    count_quiet_streams(-1);
    works().give_back(spare_notices_);
}

Ep::Configuration Ep::resolve(const Object& user, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                              DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd) {
    const auto evd = [&](DAT_EVD_HANDLE handle, DAT_EVD_FLAGS stream, DAT_RETURN_SUBTYPE subtype) {
        return handle ? &Evd::for_stream(user, handle, stream, subtype) : nullptr;
    };
    return {pz ? &user.argument<Pz>(pz) : nullptr,
            evd(receive_evd, DAT_EVD_DTO_FLAG, DAT_INVALID_HANDLE_EVD_RECV),
            evd(request_evd, DAT_EVD_DTO_FLAG, DAT_INVALID_HANDLE_EVD_REQUEST),
            evd(connect_evd, DAT_EVD_CONNECTION_FLAG, DAT_INVALID_HANDLE_EVD_CONN),
            default_attributes(user.adapter().capabilities())};
}

void Ep::create(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd, DAT_EVD_HANDLE request_evd,
                DAT_EVD_HANDLE connect_evd, const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* result) {
    Configuration configuration = resolve(ia, pz, receive_evd, request_evd, connect_evd);
    if (attributes) configuration.attributes = checked(*attributes, ia.adapter().capabilities(), 6);
    configuration.default_attributes = !attributes;
    require_argument(result != nullptr, 7);
    *result = (new Ep(ia, configuration, nullptr))->handle();
}

void Ep::create_with_srq(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                         DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd, DAT_SRQ_HANDLE srq,
                         const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* result) {
    Configuration configuration = resolve(ia, pz, receive_evd, request_evd, connect_evd);
    Srq& shared = ia.argument<Srq>(srq);
    require_joinable(&shared, configuration.pz);
    if (attributes) configuration.attributes = checked(*attributes, ia.adapter().capabilities(), 7);
    configuration.default_attributes = !attributes;
    require_argument(result != nullptr, 8);
    *result = (new Ep(ia, configuration, &shared))->handle();
}

Ep& Ep::create_tentative(Ia& ia) {
    auto* ep = new Ep(ia, {.attributes = default_attributes(ia.adapter().capabilities())}, nullptr);
    ep->state_ = DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING;
    return *ep;
}

/// New objects start on the first worker, so any other is where a thread wants them.
void Ep::gather_on_one_worker(const Configuration& configuration) {
    const Ties others{configuration.receive_evd, configuration.request_evd, srq_.get()};
    Worker* common = &worker();
    for (const WorkerObject* other : others) {
        if (other && &other->worker() != &adapter().workers.first()) common = &other->worker();
    }
    for (WorkerObject* other : others) {
        if (other) other->migrate(*common);
    }
    migrate(*common);
}

void Ep::configure(const Configuration& configuration) noexcept {
    count_quiet_streams(-1);
    pz_.reset(configuration.pz);
    receive_evd_.reset(configuration.receive_evd);
    request_evd_.reset(configuration.request_evd);
    connect_evd_.reset(configuration.connect_evd);
    // Programs that have no use for this field leave it zero or unset.
    const DAT_COUNT soft = configuration.attributes.srq_soft_hw;
    if (srq_ && soft != attributes_.srq_soft_hw) {
        soft_watermark_ = soft > 0 ? soft : DAT_WATERMARK_INFINITE;
    }
    attributes_ = configuration.attributes;
    default_attributes_ = configuration.default_attributes;
    count_quiet_streams(+1);

    queues_.pz_ = configuration.pz;
    for (Work& receive : queues_.receives_) receive.checked_at = 0;
}

void Ep::count_quiet_streams(int change) noexcept {
    constexpr unsigned quiet = DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG;
    if (receive_evd_ && (attributes_.recv_completion_flags & quiet)) {
        receive_evd_->count_quiet_streams(change);
    }
    if (request_evd_ && (attributes_.request_completion_flags & DAT_COMPLETION_UNSIGNALLED_FLAG)) {
        request_evd_->count_quiet_streams(change);
    }
}

void Ep::query(DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* result) {
    require_query(mask, DAT_EP_FIELD_ALL, result);
    reported_route_ = route_;
    *result = {
        .ia_handle = ia().handle(),
        .ep_state = state_,
        .comm = {route_.local.family(), SOCK_STREAM, IPPROTO_TCP},
        .local_ia_address_ptr = reported_route_.local.get(),
        .local_port_qual = route_.local.port(),
        .remote_ia_address_ptr = reported_route_.remote.get(),
        .remote_port_qual = route_.remote.port(),
        .pz_handle = pz_.handle(),
        .recv_evd_handle = receive_evd_.handle(),
        .request_evd_handle = request_evd_.handle(),
        .connect_evd_handle = connect_evd_.handle(),
        .srq_handle = srq_.handle(),
        .ep_attr = attributes_,
    };
    if (datagrams_) return datagrams_->describe(*result);
    if (path_attribute_.value) {
        const bool encrypted = route_.encrypted && route_.path == Path::tcp;
        reported_attributes_ = {{path_attribute_, {"DAPPLE_ENCRYPTED", encrypted ? "yes" : "no"}}};
        result->ep_attr.ep_provider_specific_count =
            static_cast<DAT_COUNT>(reported_attributes_.size());
        result->ep_attr.ep_provider_specific = reported_attributes_.data();
    }
}

void Ep::modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* changes) {
    constexpr DAT_EP_PARAM_MASK changeable =
        DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE | DAT_EP_FIELD_REQUEST_EVD_HANDLE |
        DAT_EP_FIELD_CONNECT_EVD_HANDLE | DAT_EP_FIELD_EP_ATTR_ALL;
    constexpr DAT_EP_PARAM_MASK named_attributes =
        DAT_EP_FIELD_EP_ATTR_NUM_TRANSPORT_ATTR | DAT_EP_FIELD_EP_ATTR_TRANSPORT_SPECIFIC_ATTR |
        DAT_EP_FIELD_EP_ATTR_NUM_PROVIDER_ATTR | DAT_EP_FIELD_EP_ATTR_PROVIDER_SPECIFIC_ATTR;
    require_query(mask, changeable, changes);

    const bool spoken_for =
        state_ == DAT_EP_STATE_RESERVED || state_ == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING;
    const bool allowed = state_ == DAT_EP_STATE_UNCONNECTED ||
                         (is_tentative() && !(mask & named_attributes)) ||
                         (spoken_for && !(mask & (named_attributes | DAT_EP_FIELD_PZ_HANDLE)));
    if (!allowed) fail_for_state();

    DAT_EP_PARAM wanted;
    query(0, &wanted);
    apply(mask, *changes, wanted);
    Configuration configuration = resolve(*this, wanted.pz_handle, wanted.recv_evd_handle,
                                          wanted.request_evd_handle, wanted.connect_evd_handle);
    require_joinable(srq_.get(), configuration.pz);
    configuration.attributes = checked(wanted.ep_attr, adapter().capabilities(), 3);
    // A datagram endpoint's ports are opened when it is made.
    require(
        configuration.attributes.service_type == attributes_.service_type &&
            (!datagrams_ || (configuration.receive_evd == receive_evd_.get() && configuration.pz)),
        DAT_MODEL_NOT_SUPPORTED);
    configuration.default_attributes = default_attributes_ && !(mask & DAT_EP_FIELD_EP_ATTR_ALL);
    if (const auto posted = static_cast<DAT_COUNT>(queues_.receives_.size()); posted > 0) {
        require(wanted.ep_attr.recv_completion_flags == attributes_.recv_completion_flags &&
                    wanted.ep_attr.max_recv_dtos >= posted,
                DAT_INVALID_STATE);
    }
    gather_on_one_worker(configuration);
    configure(configuration);
}

void Ep::get_status(DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle, DAT_BOOLEAN* requests_idle) {
    store_if_wanted(state, state_);
    store_if_wanted(receives_idle, queues_.receives_.empty() ? DAT_TRUE : DAT_FALSE);
    store_if_wanted(requests_idle, queues_.requests_.empty() ? DAT_TRUE : DAT_FALSE);
}

void Ep::free() {
    if (state_ == DAT_EP_STATE_RESERVED || state_ == DAT_EP_STATE_PASSIVE_CONNECTION_PENDING ||
        is_tentative()) {
        fail_for_state();
    }
    delete this;
}

void Ep::fail_for_state() const {
    const auto subtype = [this] {
        switch (state_) {
        case DAT_EP_STATE_UNCONNECTED: return DAT_INVALID_STATE_EP_UNCONNECTED;
        case DAT_EP_STATE_RESERVED: return DAT_INVALID_STATE_EP_RESERVED;
        case DAT_EP_STATE_PASSIVE_CONNECTION_PENDING: return DAT_INVALID_STATE_EP_PASSCONNPENDING;
        case DAT_EP_STATE_ACTIVE_CONNECTION_PENDING: return DAT_INVALID_STATE_EP_ACTCONNPENDING;
        case DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING: return DAT_INVALID_STATE_EP_TENTCONNPENDING;
        case DAT_EP_STATE_COMPLETION_PENDING: return DAT_INVALID_STATE_EP_COMPLPENDING;
        case DAT_EP_STATE_CONNECTED: return DAT_INVALID_STATE_EP_CONNECTED;
        case DAT_EP_STATE_DISCONNECT_PENDING: return DAT_INVALID_STATE_EP_DISCPENDING;
        default: return DAT_INVALID_STATE_EP_DISCONNECTED;
        }
    };
    fail(DAT_INVALID_STATE, subtype());
}

} // namespace dapple
