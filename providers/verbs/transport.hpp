#pragma once

#include "providers/verbs/connection.hpp"
#include "providers/verbs/datagram_pair.hpp"
#include "providers/verbs/mover.hpp"
#include "providers/verbs/scm/connection.hpp"
#include "providers/verbs/scm/mover.hpp"
#include "udapl/os/unlink_watch.hpp"

namespace dapple::verbs {

/// RDMA devices, through libibverbs and librdmacm.
class VerbsTransport final : public Transport, public MemoryDomain, CmHandler {
public:
    VerbsTransport(const TransportHost& host, Device device);
    ~VerbsTransport() override;

    Fabric& fabric() { return mover_.fabric(); }
    /// The best first.
    std::vector<Mover*> movers() {
        if (by_socket()) return {&socket_mover_};
        if (nic_.device.traits().iwarp) return {&mover_};
        return {&mover_, &socket_mover_};
    }

    const Capabilities& capabilities() const override { return nic_.device.capabilities(); }
    const IaAddress& ia_address() const override { return nic_.device.ia_address(); }
    std::vector<NamedValue> attributes() const override;
    void describe_hardware(DAT_IA_ATTR& attributes) const override {
        nic_.device.describe(attributes);
    }

    std::unique_ptr<Zone> create_zone() override;
    std::unique_ptr<RegisteredMemory> register_memory(Zone& zone, MutableBytes memory,
                                                      DAT_MEM_PRIV_FLAGS rights,
                                                      DAT_VA_TYPE addressing) override;
    std::unique_ptr<Window> create_window(Zone& zone, DAT_RMR_SCOPE scope) override;

    bool serves(Origin origin) const override { return origin == Origin::address; }
    Held<Listener> listen(const os::Address& address, ListenerUser& user) override;
    Held<Channel> connect(const os::Address& address, ChannelUser& user,
                          Bytes private_data) override;

    Carrier* carrier() override { return nic_.device.traits().iwarp ? nullptr : &carrier_; }

    bool draining() const override;

private:
    bool by_socket() const { return nic_.device.cm() == Cm::socket; }
    void cm_event(CmEvent& event) noexcept override;
    void drain_events() noexcept;
    void take_event(const ibv_async_event& event) noexcept;
    void check_address() noexcept;
    void break_connections(const char* why) noexcept;
    void watch_device_file();
    void lose_device(const char* how = "has failed or has been removed") noexcept;
    /// For whatever makes something new.
    Nic& usable();

    Nic nic_;
    VerbsMover mover_{nic_};
    scm::SocketMover socket_mover_{nic_};
    PairCarrier carrier_{nic_};
    std::function<void()> report_catastrophe_;
    Watch events_;
    Owned<rdma_cm_id> removal_id_; // hears of the device's removal even if nothing is connected
    std::optional<os::UnlinkWatch> device_file_;
    Watch file_watch_;
    Timer address_check_{nic_.strand, [this] { check_address(); }};
    /// A device tells an idle connection nothing of a dead port.
    Timer outage_{nic_.strand,
                  [this] { break_connections("its port has been down for peer_timeout"); }};
    bool lost_ = false;
};

} // namespace dapple::verbs
