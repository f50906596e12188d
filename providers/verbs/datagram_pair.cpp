#include "providers/verbs/datagram_pair.hpp"

#include "udapl/os/cancellation.hpp"
#include "udapl/os/random.hpp"

#include <unistd.h>
#include <algorithm>
#include <cstring>

namespace dapple::verbs {
namespace {

constexpr int most_receive_buffers = 4096;
constexpr int most_send_buffers = 64;
/// How long freeing an endpoint waits for the device to send what the consumer was told is sent.
constexpr Duration patience_with_last_sends = 100ms;
/// A Q_Key with the top bit set is privileged.
constexpr std::uint32_t highest_key = 0x7FFF'FFFF;

/// On RoCE a GID is an IP address.
os::Address address_in(const Gid& gid) {
    sockaddr_in6 address{.sin6_family = AF_INET6};
    std::ranges::copy(gid, address.sin6_addr.s6_addr);
    return *os::Address::from(reinterpret_cast<sockaddr*>(&address));
}

struct PairDestination final : Destination {
    std::shared_ptr<ibv_ah> handle; ///< a send that is under way has a share
    std::uint32_t key = 0;
};

/// Whole pages, since a registration may keep its pages from a forked child.
class Pages {
public:
    explicit Pages(std::size_t least) {
        const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
        size_ = (least + page - 1) / page * page;
        start_.reset(static_cast<std::byte*>(std::aligned_alloc(page, size_)));
        if (!start_) throw std::bad_alloc();
    }

    MutableBytes bytes() const { return {start_.get(), size_}; }

private:
    std::unique_ptr<std::byte, void (*)(void*)> start_{nullptr, std::free};
    std::size_t size_;
};

/// A work request's id is the number of its buffer. The send buffers come first, and are a ring.
class DatagramPair final : public DatagramPort, CompletionHandler {
public:
    DatagramPair(Nic& nic, Zone& zone, PortUser& user, const PortShape& shape)
        : device_(nic.device),
          user_(user),
          sends_(depth(shape.sends, most_send_buffers)),
          receives_(depth(shape.receives, most_receive_buffers)),
          buffer_size_(sizeof(RouteHeader) + device_.capabilities().mtu),
          memory_((sends_ + receives_) * buffer_size_),
          region_(device_, zone, memory_.bytes(), DAT_MEM_PRIV_LOCAL_WRITE_FLAG),
          handles_(sends_),
          queue_(nic.completion_channel, shape.strand, static_cast<int>(sends_ + receives_)) {
        ibv_qp_init_attr attributes{.send_cq = queue_.get(),
                                    .recv_cq = queue_.get(),
                                    .cap = {sends_, receives_, 1, 1},
                                    .qp_type = IBV_QPT_UD,
                                    .sq_sig_all = 1};
        pair_ = own(ibv_create_qp(ProtectionDomain::of(zone).get(), &attributes), "ibv_create_qp");
        queue_.attach(number(), *this);
        start();
    }

    ~DatagramPair() override {
        if (sending_ == 0) return;
        queue_.await(number(), (next_send_ + sends_ - 1) % sends_, patience_with_last_sends);
    }

    std::uint32_t number() const { return pair_->qp_num; }
    std::uint32_t key() const { return key_; }

    bool send(const Destination& destination, const Work& datagram) noexcept override {
        if (state_ == State::flushing || sending_ == sends_) return false;
        const auto& peer = static_cast<const PairDestination&>(destination);
        std::byte* end = buffer(next_send_).data();
        for (const Segment& segment : datagram.segments) {
            end = std::copy_n(segment.data, segment.size, end);
        }
        ibv_sge source = segment_of(next_send_, datagram.size);
        ibv_send_wr request{.wr_id = next_send_,
                            .sg_list = &source,
                            .num_sge = datagram.size > 0 ? 1 : 0,
                            .opcode = IBV_WR_SEND};
        request.wr.ud = {peer.handle.get(), peer.number, peer.key};
        ibv_send_wr* refused = nullptr;
        const os::Uncancellable uncancellable;
        if (const int error =
                state_ == State::lost ? ENODEV : ibv_post_send(pair_.get(), &request, &refused)) {
            complain(os::describe(std::abs(error)));
            user_.dropped(Drop::unsent, 1);
            return true;
        }
        handles_[next_send_] = peer.handle;
        next_send_ = (next_send_ + 1) % sends_;
        ++sending_;
        return true;
    }

private:
    /// One failure stops a queue pair, as when a link is down. Once it is flushed it starts again.
    enum class State { working, flushing, lost };

    std::uint32_t depth(DAT_COUNT wanted, int most) const {
        return std::clamp(wanted, 1, std::min(most, device_.capabilities().max_queue_depth));
    }
    MutableBytes buffer(std::uint64_t id) const {
        return memory_.bytes().subspan(id * buffer_size_, buffer_size_);
    }
    ibv_sge segment_of(std::uint64_t id, std::size_t size) const {
        return {reinterpret_cast<std::uintptr_t>(buffer(id).data()),
                static_cast<std::uint32_t>(size), region_.local_key};
    }

    void modify(ibv_qp_attr attributes, int mask = 0) {
        check_status(ibv_modify_qp(pair_.get(), &attributes, IBV_QP_STATE | mask), "ibv_modify_qp");
    }

    void start() {
        modify({.qp_state = IBV_QPS_INIT, .qkey = key_, .port_num = device_.port()},
               IBV_QP_QKEY | IBV_QP_PKEY_INDEX | IBV_QP_PORT);
        for (std::uint32_t i = 0; i < receives_; ++i) post_receive(sends_ + i);
        modify({.qp_state = IBV_QPS_RTR});
        modify({.qp_state = IBV_QPS_RTS}, IBV_QP_SQ_PSN);
        state_ = State::working;
    }

    void post_receive(std::uint64_t id) {
        ibv_sge sink = segment_of(id, buffer_size_);
        ibv_recv_wr request{.wr_id = id, .sg_list = &sink, .num_sge = 1};
        ibv_recv_wr* refused = nullptr;
        check_status(ibv_post_recv(pair_.get(), &request, &refused), "ibv_post_recv");
        ++receiving_;
    }

    void completed(const ibv_wc& completion) noexcept override try {
        const bool good = completion.status == IBV_WC_SUCCESS;
        const bool was_send = completion.wr_id < sends_;
        --(was_send ? sending_ : receiving_);
        if (was_send) {
            handles_[completion.wr_id].reset();
            if (!good) user_.dropped(Drop::unsent, 1);
        } else if (good) {
            deliver(completion);
        } else if (completion.status == IBV_WC_LOC_LEN_ERR) {
            user_.dropped(Drop::oversized, 1);
        }

        if (state_ == State::working && !good) {
            complain(ibv_wc_status_str(completion.status));
            state_ = State::flushing;
            modify({.qp_state = IBV_QPS_ERR});
        }
        if (state_ == State::working && !was_send) post_receive(completion.wr_id);
        if (state_ == State::flushing && sending_ + receiving_ == 0) {
            modify({.qp_state = IBV_QPS_RESET});
            start();
        }
    } catch (const std::exception& error) {
        log::error("a datagram endpoint has lost its queue pair: {}", error.what());
        state_ = State::lost;
    }

    void deliver(const ibv_wc& completion) noexcept {
        const Bytes bytes = buffer(completion.wr_id);
        RouteHeader header{};
        // Within one InfiniBand subnet there is none, and its room holds anything.
        if (completion.wc_flags & IBV_WC_GRH) std::memcpy(&header, bytes.data(), sizeof header);
        const std::size_t size =
            std::clamp<std::size_t>(completion.byte_len, sizeof header, bytes.size());
        user_.arrived(header, bytes.first(size).subspan(sizeof header));
    }

    void complain(const char* cause) noexcept {
        if (std::exchange(complained_, true)) return;
        log::warn(
            "the device dropped a datagram: {}. More like it on this endpoint are only counted",
            cause);
    }

    const Device& device_;
    PortUser& user_;
    std::uint32_t key_ = os::random<std::uint32_t>() & highest_key;
    std::uint32_t sends_;
    std::uint32_t receives_;
    std::size_t buffer_size_;
    Pages memory_;
    MemoryRegion region_;
    std::vector<std::shared_ptr<ibv_ah>> handles_; // by send buffer
    CompletionQueue queue_;
    Owned<ibv_qp> pair_;

    State state_ = State::working;
    std::uint32_t next_send_ = 0;
    std::uint32_t sending_ = 0;
    std::uint32_t receiving_ = 0;
    bool complained_ = false;
};

} // namespace

/// On RoCE, the GID that is the adapter's address. Linux lists it for version 1 and then for
/// version 2, which routers pass on. Otherwise the first.
void PairCarrier::choose_gid() {
    const Device& device = nic_.device;
    gid_ = std::to_array(device.gid().raw);
    if (device.link().link_layer != IBV_LINK_LAYER_ETHERNET) return;
    const Gid wanted = gid_of(device.ia_address().published);
    for (int index = std::min(device.link().gid_tbl_len, UINT8_MAX + 1) - 1; index >= 0; --index) {
        ibv_gid gid{};
        if (ibv_query_gid(device.context(), device.port(), index, &gid) != 0) continue;
        if (std::to_array(gid.raw) != wanted) continue;
        gid_ = wanted;
        gid_index_ = static_cast<std::uint8_t>(index);
        return;
    }
}

std::unique_ptr<DatagramPort> PairCarrier::open(PortUser& user, const PortShape& shape,
                                                DatagramAddress& own) {
    const Device& device = nic_.device;
    if (!zone_) {
        choose_gid();
        zone_.emplace(device);
    }
    auto pair = std::make_unique<DatagramPair>(nic_, *zone_, user, shape);
    own.device = {pair->number(), pair->key(), device.link().lid, gid_,
                  static_cast<std::uint16_t>(device.capabilities().mtu)};
    return pair;
}

std::unique_ptr<Destination> PairCarrier::find(const os::Address& host,
                                               const DatagramAddress& peer) {
    const Device& device = nic_.device;
    const bool ethernet = device.link().link_layer == IBV_LINK_LAYER_ETHERNET;
    if (!peer.device || ethernet != (peer.device->lid == 0)) return nullptr;
    const os::Address remote = address_in(peer.device->gid);
    if (ethernet &&
        (remote.family() != address_in(gid_).family() || !nic_.settings.allows(remote))) {
        log::warn(
            "datagrams to {} cannot use the device: its address there, {}, is of another "
            "family or outside allow=",
            host, remote);
        return nullptr;
    }
    ibv_ah_attr path{.grh = {.sgid_index = gid_index_, .hop_limit = UINT8_MAX},
                     .dlid = peer.device->lid,
                     .is_global = ethernet,
                     .port_num = device.port()};
    std::ranges::copy(peer.device->gid, path.grh.dgid.raw);
    ibv_ah* handle = ibv_create_ah(ProtectionDomain::of(*zone_).get(), &path);
    if (!handle) {
        log::warn("datagrams to {} cannot use the device: ibv_create_ah: {}", host,
                  os::describe(errno));
        return nullptr;
    }
    std::shared_ptr<ibv_ah> shared(handle, ibv_destroy_ah);
    auto destination = std::make_unique<PairDestination>();
    destination->number = peer.device->pair;
    destination->mtu = std::min<std::uint32_t>(device.capabilities().mtu, peer.device->mtu);
    destination->handle = std::move(shared);
    destination->key = peer.device->key;
    return destination;
}

} // namespace dapple::verbs
