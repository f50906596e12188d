#pragma once

#include "providers/verbs/mover.hpp"

namespace dapple::verbs {

/// RDMA devices, through libibverbs and librdmacm.
class VerbsTransport final : public Transport, public MemoryDomain, ManagerClient {
public:
    VerbsTransport(const TransportHost& host, Device device);
    ~VerbsTransport() override;

    Mover& mover() { return mover_; }

    const Capabilities& capabilities() const override { return nic_.device.capabilities(); }
    const IaAddress& ia_address() const override { return nic_.device.ia_address(); }
    std::vector<NamedValue> attributes() const override { return nic_.device.attributes(); }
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

    bool draining() const override { return nic_.goodbyes_under_way > 0; }

private:
    void manager_reported(ManagerEvent& event) noexcept override;
    void drain_events() noexcept;
    void take_event(ibv_event_type type, Completer* completer) noexcept;
    void watch_device_file();
    void check_device_file() noexcept;
    void lose_device() noexcept;
    /// For whatever makes something new.
    Nic& usable();

    Nic nic_;
    PairMover mover_{nic_};
    std::function<void()> report_catastrophe_;
    Watch events_;
    Owned<rdma_cm_id> lookout_; // hears of the device's removal even if nothing is connected
    os::Descriptor file_changes_;
    Watch file_watch_;
    bool lost_ = false;
};

} // namespace dapple::verbs
