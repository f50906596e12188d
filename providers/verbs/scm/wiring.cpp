#include "providers/verbs/scm/wiring.hpp"

#include <algorithm>

namespace dapple::verbs::scm {
namespace {

/// The record has no field for it, so both ends assume it.
constexpr std::uint32_t first_sequence_number = 1;
/// 4.3 s for each try, as OFA has it. With no path record, nothing says how long the fabric takes.
constexpr std::uint8_t acknowledgement_timeout = 20;

bool on_ethernet(const Nic& nic) {
    return nic.device.link().link_layer == IBV_LINK_LAYER_ETHERNET;
}

ibv_ah_attr path_to(const Nic& nic, const PairAddress& peer) {
    ibv_ah_attr path{.grh = {.hop_limit = UINT8_MAX},
                     .dlid = peer.lid,
                     .is_global = on_ethernet(nic),
                     .port_num = nic.device.port()};
    std::ranges::copy(peer.gid, path.grh.dgid.raw);
    return path;
}

void modify(const Nic& nic, QueuePair& pair, ibv_qp_attr attributes, int mask) {
    nic.tuner.apply(attributes);
    check_status(ibv_modify_qp(&pair.get(), &attributes, IBV_QP_STATE | mask), "ibv_modify_qp");
}

} // namespace

PairAddress address_of(const Nic& nic, const QueuePair& pair) {
    return {nic.device.link().lid, std::to_array(nic.device.gid().raw), pair.number()};
}

ibv_mtu largest_mtu(const Nic& nic) {
    const ibv_mtu active = nic.device.link().active_mtu;
    const auto wanted = static_cast<ibv_mtu>(nic.settings.mtu);
    return nic.settings.mtu == Mtu::automatic ? active : std::min(active, wanted);
}

const char* objection_to(const Nic& nic, const PairAddress& peer) {
    if (peer.type != PairAddress::Type::reliable) return "its endpoint is not a reliable one";
    if (on_ethernet(nic) == (peer.lid == 0)) return nullptr;
    return on_ethernet(nic) ? "it is on InfiniBand, and this adapter is on RoCE"
                            : "it is on RoCE, and this adapter is on InfiniBand";
}

void prepare(const Nic& nic, QueuePair& pair) {
    const unsigned atomics = nic.device.capabilities().atomics ? IBV_ACCESS_REMOTE_ATOMIC : 0;
    modify(nic, pair,
           {.qp_state = IBV_QPS_INIT,
            .qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | atomics,
            .port_num = nic.device.port()},
           IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX | IBV_QP_PORT);
}

void start(const Nic& nic, QueuePair& pair, const Wiring& wiring) {
    modify(nic, pair,
           {.qp_state = IBV_QPS_RTR,
            .path_mtu = wiring.mtu,
            .rq_psn = first_sequence_number,
            .dest_qp_num = wiring.peer.number,
            .ah_attr = path_to(nic, wiring.peer),
            .max_dest_rd_atomic = wiring.depths.in},
           IBV_QP_PATH_MTU | IBV_QP_RQ_PSN | IBV_QP_DEST_QPN | IBV_QP_AV |
               IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER);
    modify(nic, pair,
           {.qp_state = IBV_QPS_RTS,
            .sq_psn = first_sequence_number,
            .max_rd_atomic = wiring.depths.out,
            .timeout = acknowledgement_timeout},
           IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
               IBV_QP_RNR_RETRY);
}

void join(const Nic& nic, QueuePair& one, QueuePair& other) {
    for (const auto& [pair, peer] : {std::pair(&one, &other), std::pair(&other, &one)}) {
        prepare(nic, *pair);
        start(nic, *pair, {address_of(nic, *peer), largest_mtu(nic), {1, 1}});
    }
}

} // namespace dapple::verbs::scm
