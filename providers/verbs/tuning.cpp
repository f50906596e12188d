#include "providers/verbs/tuning.hpp"

namespace dapple::verbs {
namespace {

constexpr int full_member = 0x8000;

/// The port's entry for that partition: as a full member, or else as a limited one.
std::optional<std::uint16_t> index_of(int key, const Device& device) {
    std::optional<std::uint16_t> limited;
    for (std::uint16_t index = 0; index < device.link().pkey_tbl_len; ++index) {
        __be16 entry = 0;
        if (ibv_query_pkey(device.context(), device.port(), index, &entry) != 0) break;
        if (ntohs(entry) == (key | full_member)) return index;
        if (ntohs(entry) == (key & ~full_member)) limited = index;
    }
    return limited;
}

} // namespace

Tuner::Tuner(const Settings& settings, const Device& device) : settings_(settings) {
    if ((settings.pkey & ~full_member) == 0 || device.traits().iwarp) return;
    partition_index_ = index_of(settings.pkey, device);
    if (partition_index_) return;
    log::warn("ignoring pkey={:#x}: port {} of {} is not in that partition", settings.pkey,
              device.port(), std::string_view(device.context()->device->name));
}

void Tuner::apply(ibv_qp_attr& attributes) const noexcept {
    if (partition_index_) attributes.pkey_index = *partition_index_;
    if (settings_.service_level) attributes.ah_attr.sl = *settings_.service_level;
    if (settings_.traffic_class) attributes.ah_attr.grh.traffic_class = *settings_.traffic_class;
    if (settings_.ack_timer) attributes.timeout = *settings_.ack_timer;
    attributes.retry_cnt = settings_.ack_retry;
    attributes.min_rnr_timer = settings_.rnr_timer;
    attributes.rnr_retry = settings_.rnr_retry;
}

void Tuner::apply(rdma_cm_id& id) const {
    if (!settings_.traffic_class) return;
    auto type_of_service = static_cast<std::uint8_t>(*settings_.traffic_class);
    os::check(rdma_set_option(&id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &type_of_service,
                              sizeof type_of_service),
              "rdma_set_option");
}

} // namespace dapple::verbs
