// Whether this device reaches a host. rdma_cm cannot tell a host with no device from a program that
// is slow to accept, so a request is no way to find out. A probe asks for a datagram service on
// port 0 instead, where nobody can listen: the host's kernel says so at once, if it hears.
#pragma once

#include "providers/verbs/nic.hpp"
#include "udapl/transport/fabric.hpp"

#include <map>
#include <vector>

namespace dapple::verbs {

/// What is known of one host. The connects to it share that.
class Probe final : CmHandler, Pinned {
public:
    Probe(Nic& nic, const os::Address& peer) : nic_(nic), peer_(peer.with_port(0)) {}

    void ask(Inquiry& inquiry);

private:
    void start(Duration age);
    void launch();
    void resolve(rdma_cm_id& id) noexcept;
    void cm_event(CmEvent& event) noexcept override;
    void send(rdma_cm_id& id) noexcept;
    void end_head_start() noexcept;
    void repeat() noexcept;
    void fail_to_resolve() noexcept;
    void announce(Reach reach) noexcept;
    void settle(Reach reach) noexcept;

    Nic& nic_;
    os::Address peer_;
    Reach reach_ = Reach::unasked;
    Time updated_;
    bool hurried_ = false;               // the latest try is at its first, short time-out
    std::vector<Owned<rdma_cm_id>> ids_; // one for each try that is under way
    List<Inquiry, Inquiry> inquiries_;
    Timer head_start_{nic_.strand, [this] { end_head_start(); }};
    Timer repetition_{nic_.strand, [this] { repeat(); }};
};

class Prober final : public Fabric {
public:
    explicit Prober(Nic& nic) : nic_(nic) {}

    bool is_tcp() const override { return nic_.device.traits().iwarp; }
    void ask(const os::Address& peer, Inquiry& inquiry) override;

private:
    Nic& nic_;
    std::map<std::vector<std::uint8_t>, Probe> probes_; // by host
};

} // namespace dapple::verbs
