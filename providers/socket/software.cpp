#include "providers/socket/software.hpp"

#include "providers/socket/shm/shm_mover.hpp"
#include "providers/socket/tcp/initiator.hpp"
#include "providers/socket/tcp/responder.hpp"
#include "providers/socket/udp/udp_carrier.hpp"
#include "udapl/os/descriptor_limit.hpp"
#include "udapl/os/mappings.hpp"

namespace dapple {
namespace {

constexpr Capabilities software_capabilities{
    .max_endpoints = 1 << 20,
    .max_zones = 1 << 20,
    // Keys have 32 bits, and must stay hard to guess.
    .max_regions = 1 << 20,
    .max_windows = 1 << 20,
    .max_shared_queues = 1 << 20,
    .max_queue_depth = 1 << 16,
    .max_shared_queue_depth = 1 << 20,
    .max_segments = max_software_segments,
    .max_reads_in = software_ird,
    .max_reads_out = software_ird,
    .max_private_data = mpa::max_private_data - mpa::enhancement_size,
    .max_message_size = 1U << 31,
    .max_region_size = std::numeric_limits<std::ptrdiff_t>::max(),
    .mtu = 4096, // a size that programs take for their buffers; nothing here depends on it
    .zone_windows = true,
    .endpoint_windows = true,
    .send_with_invalidate = true,
    .zero_based = true,
    .immediate_data = true,
    .atomics = true,
    .read_needs_remote_write = false,
    .natural_extension = DAT_EXTENSION_IW,
};

/// A connection takes a descriptor. An endpoint that is not connected takes none, so this is only
/// reported, and not enforced.
DAT_COUNT room_for_connections() {
    constexpr std::size_t kept_back = 16; // for listeners, and for moves that are under way
    const std::size_t spare = std::max(os::spare_descriptors(), kept_back + 1) - kept_back;
    return static_cast<DAT_COUNT>(
        std::min<std::size_t>(spare, software_capabilities.max_endpoints));
}

class SoftwareWindow final : public Window {
public:
    explicit SoftwareWindow(const Regions& regions) : regions_(regions) {}

    DAT_RMR_CONTEXT bind(const Binding& binding) override {
        return binding.registration ? regions_.random_key() : 0;
    }

private:
    const Regions& regions_;
};

/// The core's table is all that memory needs, so this only checks it and makes up keys.
class SoftwareMemory final : public MemoryDomain {
public:
    explicit SoftwareMemory(const Regions& regions) : regions_(regions) {}

    std::unique_ptr<Zone> create_zone() override { return std::make_unique<Zone>(); }

    std::unique_ptr<RegisteredMemory> register_memory(Zone&, MutableBytes memory,
                                                      DAT_MEM_PRIV_FLAGS rights,
                                                      DAT_VA_TYPE) override {
        // A device refuses such memory too. Here it would let a peer crash the process.
        const bool writing = (rights & (DAT_MEM_PRIV_LOCAL_WRITE_FLAG | remote_changes)) != 0;
        const bool accessible =
            os::is_accessible(memory, writing ? os::Permission::write : os::Permission::read);
        if (!accessible) {
            log::info("not registering {} bytes at {}: some page of them cannot be {}",
                      memory.size(), static_cast<const void*>(memory.data()),
                      writing ? "written" : "read");
        }
        require_argument(accessible, 3);
        auto registration = std::make_unique<RegisteredMemory>();
        registration->local_key = registration->remote_key = regions_.random_key();
        return registration;
    }

    std::unique_ptr<Window> create_window(Zone&, DAT_RMR_SCOPE) override {
        return std::make_unique<SoftwareWindow>(regions_);
    }

private:
    const Regions& regions_;
};

class Software final : public Transport {
public:
    Software(const TransportHost& host, const IaAddress& ia_address,
             const std::vector<Mover*>& movers)
        : memory(host.regions), ia_address_(ia_address), services_(host, *this), shm_(services_) {
        if (host.settings.shm) services_.movers.push_back(&shm_);
        services_.movers.insert(services_.movers.end(), movers.begin(), movers.end());
    }

    const Capabilities& capabilities() const override { return software_capabilities; }
    const IaAddress& ia_address() const override { return ia_address_; }

    std::vector<NamedValue> attributes() const override {
        return {{"DAPPLE_TRANSPORT", "software"},
                {"DAT_IB_DEVICE_NAME", "software"},
                {"DAT_IB_CONNECTIVITY_MODE", "iWARP"},
                {"DAT_IB_PORT_STATUS", "ACTIVE"}};
    }

    void describe_hardware(DAT_IA_ATTR& attributes) const override {
        std::strcpy(attributes.vendor_name, "Dapple");
        attributes.max_eps = max_connections_;
    }

    bool serves(Origin) const override { return true; }

    Held<Listener> listen(const os::Address& address, ListenerUser& user) override {
        return listen_on_port(services_, address, user);
    }

    Held<Channel> connect(const os::Address& address, ChannelUser& user,
                          Bytes private_data) override {
        return Held<Channel>(new Initiator(services_, user, address, private_data));
    }

    Held<Listener> listen_on_socket(int socket, Bytes final_message, ListenerUser& user) override {
        return dapple::listen_on_socket(services_, TcpSocket::convert(socket), final_message, user);
    }

    Held<Channel> connect_on_socket(int socket, ChannelUser& user, Bytes private_data) override {
        return Held<Channel>(
            new Initiator(services_, user, TcpSocket::convert(socket), private_data));
    }

    Carrier* carrier() override { return &udp_; }

    bool draining() const override {
        return std::ranges::any_of(services_.streams, &Stream::is_draining);
    }

    SoftwareMemory memory;

private:
    IaAddress ia_address_;
    Services services_;
    shm::ShmMover shm_;
    UdpCarrier udp_{services_.settings, ia_address_};
    DAT_COUNT max_connections_ = room_for_connections();
};

} // namespace

void add_software(Transports& transports, const TransportHost& host, const IaAddress& ia_address,
                  const std::vector<Mover*>& movers) {
    auto software = std::make_unique<Software>(host, ia_address, movers);
    if (!transports.memory) transports.memory = &software->memory;
    transports.list.push_back(std::move(software));
}

} // namespace dapple
