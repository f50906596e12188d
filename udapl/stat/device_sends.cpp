#include "udapl/stat/device_sends.hpp"

#include "udapl/objects/ep.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/transport/observation.hpp"

namespace dapple {
namespace {

/// A look visits every endpoint with all workers stopped.
constexpr Duration least_time_between_looks = 1s;

bool needs_receive(const Work& request) {
    return request.operation == Operation::send ||
           request.operation == Operation::send_with_invalidate ||
           request.operation == Operation::write_with_immediate;
}

} // namespace

DeviceSends::DeviceSends(Adapter& adapter)
    : adapter_(adapter), timer_(adapter.strand, [this] { look(); }) {}

void DeviceSends::expect() noexcept {
    if (!timer_.running()) timer_.start(suspicious_wait);
}

/// A Send comes of age between one pair of looks, and so is reported once.
void DeviceSends::look() noexcept {
    const Time now = Clock::now();
    const auto due = [](const Work& request) { return request.posted + suspicious_wait; };
    const auto is_young = [&](const Work& request) { return due(request) > now; };
    Time next_look = never;
    for (Object& ia : adapter_.ias) {
        for (Object& object : static_cast<Ia&>(ia).objects(Ep::type)) {
            Ep& ep = static_cast<Ep&>(object);
            const WorkView requests = static_cast<ChannelUser&>(ep).queues().requests();
            if (requests.empty() || !ep.channel()) continue;
            const Route& route = ep.channel()->route();
            if (route.path != Path::verbs) continue;

            const Work& oldest = requests.front();
            if (needs_receive(oldest) && !is_young(oldest) && due(oldest) > last_look_) {
                log::warn(
                    "a Send to {} has waited {} s, probably for a Receive that the peer has not "
                    "posted; all that follows it on the connection waits too",
                    route.remote, suspicious_wait.count());
            }
            const auto young = std::find_if(requests.begin(), requests.end(), is_young);
            if (young != requests.end()) next_look = std::min(next_look, due(*young));
        }
    }
    last_look_ = now;
    if (next_look != never) timer_.start(std::max(next_look - now, least_time_between_looks));
}

} // namespace dapple
