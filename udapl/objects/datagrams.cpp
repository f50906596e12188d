// Sending and receiving on a datagram endpoint.
#include "udapl/objects/datagrams.hpp"

#include "udapl/objects/ia.hpp"

#include <algorithm>
#include <atomic>

namespace dapple {
namespace {

/// How soon a port that had no room is tried again.
constexpr Duration room_interval = 100us;

struct DropReport {
    DAT_IA_COUNTERS counter;
    const char* cause; ///< null if the carrier logs it, and knows more
};

/// In the order of `Drop`. The list of counters is fixed, so each is the one that a device would
/// use.
constexpr std::array<DropReport, 5> drop_reports{{
    {DCNT_IA_DIAG_ERR_RQ_UDSDPRD, "no receive was posted for it"},
    {DCNT_IA_LNK_ERR_RCV, "it is longer than the MTU, or than the receive less its 40-byte header"},
    {DCNT_IA_LNK_ERR_RCV_CONSTRAINT, nullptr},
    {DCNT_IA_LNK_ERR_EXC_BUF_OVERRUN, "the socket's buffer was full; raise net.core.rmem_max"},
    {DCNT_IA_LNK_ERR_XMT_DISCARDS, nullptr},
}};

/// Copies the header and then the payload into a receive that has room for them.
void scatter(const Work& receive, Bytes header, Bytes payload) {
    for (const Segment& segment : receive.segments) {
        MutableBytes room(segment.data, segment.size);
        for (Bytes* source : {&header, &payload}) {
            const std::size_t size = std::min(room.size(), source->size());
            std::ranges::copy(source->first(size), room.begin());
            *source = source->subspan(size);
            room = room.subspan(size);
        }
    }
}

} // namespace

const char* Datagrams::obstacle(const Adapter& adapter) {
    if (adapter.settings.keyed()) return "key_file is set, and the key cannot protect datagrams";
    if (adapter.transports().size() > 1 && !adapter.settings.fallback) {
        return "they exchange addresses over TCP, which fallback=off forbids";
    }
    return nullptr;
}

Datagrams::Datagrams(Ep& ep, const DAT_EP_ATTR& attributes, Evd* receive_evd)
    : ep_(ep),
      book_(ep.adapter().address_book),
      await_room_(ep.strand(), [this] { send_queued(); }) {
    if (const char* cause = obstacle(ep.adapter())) {
        log::warn("no datagram endpoints on this adapter: {}", cause);
        fail(DAT_MODEL_NOT_SUPPORTED);
    }
    ep.strand().set(Strand::Holds::own_lock);
    ReceiveSource* srq = ep.srq_.get();
    const PortShape shape{ep.strand(), receive_evd ? &receive_evd->sink() : nullptr,
                          srq ? srq->shape().depth : attributes.max_recv_dtos,
                          attributes.max_request_dtos};
    for (const auto& transport : ep.adapter().transports()) {
        Carrier* carrier = transport->carrier();
        if (carrier) ports_.push_back({*carrier, carrier->open(*this, shape, own_)});
    }
}

Datagrams::~Datagrams() {
    forget_peers();
}

void Datagrams::describe(DAT_EP_PARAM& parameters) {
    parameters.comm.type = SOCK_DGRAM;
    parameters.comm.protocol = IPPROTO_UDP;
    if (!carrier_attribute_.value) return;
    parameters.ep_attr.ep_provider_specific_count = 1;
    parameters.ep_attr.ep_provider_specific = &carrier_attribute_;
}

DAT_RETURN Datagrams::post_send(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets,
                                const DAT_IB_ADDR_HANDLE* destination, DAT_DTO_COOKIE cookie,
                                DAT_COMPLETION_FLAGS flags) {
    const AddressBook::Entry& entry = book_.argument(destination, 4);
    WorkPool::Pointer work = ep_.make_request(Operation::send_datagram, cookie, flags, 6);
    if (!work) return queue_full;
    ep_.adapter().gather(*work, count, triplets, ep_.pz(), DAT_MEM_PRIV_LOCAL_READ_FLAG);
    if (work->size > entry.destination->mtu) {
        log::info("refusing a datagram of {} bytes: the MTU to that peer is {}", work->size,
                  entry.destination->mtu);
        dropped(Drop::unsent, 1);
        fail(DAT_LENGTH_ERROR);
    }
    work->remote_address = entry.name;
    ep_.tally(DCNT_EP_POST_SEND_UD, work->size);
    work->posted = ep_.adapter().post_clock.now();
    ep_.queues_.requests_.push_back(*work.release());
    send_queued();
    return DAT_SUCCESS;
}

/// While a send waits for room, the consumer may free its memory or its destination.
void Datagrams::send_queued() noexcept {
    WorkQueues& queues = ep_.queues_;
    while (!queues.requests().empty()) {
        Work& datagram = queues.requests().front();
        const AddressBook::Entry* entry = book_.find(datagram.remote_address);
        if (!entry || !entry->destination) {
            queues.complete_request(DAT_DTO_ERR_FLUSHED);
        } else if (!queues.still_valid(datagram)) {
            queues.complete_request(DAT_DTO_ERR_LOCAL_PROTECTION);
        } else if (ports_[entry->carrier].port->send(*entry->destination, datagram)) {
            queues.complete_request();
        } else {
            if (!await_room_.running()) await_room_.start(room_interval);
            return;
        }
    }
}

/// No datagram, whoever sent it, makes a receive fail or stops the endpoint.
void Datagrams::arrived(const RouteHeader& header, Bytes payload) noexcept {
    WorkQueues& queues = ep_.queues_;
    Work* receive = queues.claim_receive();
    for (; receive && !queues.still_valid(*receive); receive = queues.claim_receive()) {
        queues.fail_receive(DAT_DTO_ERR_LOCAL_PROTECTION);
    }
    if (!receive) return dropped(Drop::no_receive, 1);
    const auto size = static_cast<std::uint32_t>(header.size() + payload.size());
    if (size > receive->size) return dropped(Drop::oversized, 1);
    scatter(*receive, header, payload);
    ep_.tally(DCNT_EP_RECV_UD, size);
    // No carrier can tell which datagrams were solicited, so all wake a waiter.
    queues.complete_receive(
        {.size = size, .operation = Operation::receive_datagram, .solicited = true});
}

void Datagrams::dropped(Drop why, std::uint32_t count) noexcept {
    const auto index = static_cast<unsigned>(why);
    const auto [counter, cause] = drop_reports[index];
    std::atomic_ref(ep_.ia().counters[counter]).fetch_add(count, std::memory_order_relaxed);
    if (!cause || (drops_logged_ & 1U << index)) return;
    drops_logged_ |= 1U << index;
    log::warn("dropped a datagram: {}. More like it on this endpoint are only counted", cause);
}

} // namespace dapple
