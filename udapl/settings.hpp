// What a dat.conf entry and the environment say about an adapter.
#pragma once

#include "udapl/os/clock.hpp"
#include "udapl/os/log.hpp"
#include "udapl/transport/ia_address.hpp"

#include <dat2/udat.h>
#include <string>
#include <vector>

namespace dapple {

/// What an MPA initiator offers.
enum class MpaMode { peer_to_peer, revision_2, revision_1 };

/// Whose behaviour holds where OFA's library departs from the specification.
enum class Compat { off, ofa };

/// When a Write completes in software: in the peer's memory, or on its way there.
enum class WriteCompletion { placed, sent };

/// How a device's connections are set up: by rdma_cm, or over TCP as OFA's libdaploscm does.
enum class Cm { automatic, rdmacm, socket };

/// Its other values are InfiniBand's codes, from 1 for 256 bytes.
enum class Mtu { automatic };

struct PortRange {
    std::uint16_t low;
    std::uint16_t high; ///< inclusive
};

struct NamedValue {
    std::string name;
    std::string value;
};

/// The defaults and the help are in the table in settings.cpp.
struct Settings {
    /// Reads fields 7 and 8, then OFA's variables, then `DAPPLE_<KEY>`. A bad setting is logged and
    /// left at its default, but one that keeps strangers out throws. The `log` setting takes effect
    /// at once.
    Settings(std::string_view instance_data, std::string_view platform_data);

    /// Each setting with the value in force, as `DAPPLE_SETTING_<KEY>`.
    std::vector<NamedValue> attributes() const;

    /// The names of OFA's variables that have an effect on such a device.
    static std::string ofa_variables(bool iwarp, Cm manager);

    /// Whether only peers that hold the key get in.
    bool keyed() const { return !key_file.empty(); }
    /// Whether `allow` lets this host connect.
    bool allows(const os::Address& peer) const;

    /// The candidates in field 7 or `DAPPLE_INTERFACE`, preferred ones first. None means any.
    std::vector<Place> places;

    bool fallback{};
    bool crc{};
    bool shm{};
    MpaMode mpa{};
    Cm cm{};
    Compat compat{};
    WriteCompletion write_completion{};
    std::optional<PortRange> ports;
    std::string key_file;          ///< empty for none
    std::vector<os::Subnet> allow; ///< empty for everyone
    bool multipath{};
    std::chrono::seconds linger{};
    std::chrono::seconds peer_timeout{};
    DAT_EXTENSION extension{}; ///< DAT_EXTENSION_NONE until the transport is known
    log::Level log{};

    // For a device. One without a value is left to the connection manager.
    int pkey{}; ///< 0 for the usual partition
    std::optional<int> service_level;
    std::optional<int> traffic_class;
    Mtu mtu{};
    std::optional<int> ack_timer;
    int ack_retry{};
    int rnr_timer{};
    int rnr_retry{};
    int max_inline{};
    int address_timeout_ms{};
    int address_retries{};
    int route_timeout_ms{};
    int route_retries{};
};

} // namespace dapple
