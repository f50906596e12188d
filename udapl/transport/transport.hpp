// The seam between the DAT rules and the ways of moving bytes. The core has checked every
// argument, state and limit before it calls a transport, and nothing blocks. A function that may
// fail throws `Error` and changes nothing.
//
// What is marked "data path" runs under one worker's lock, as do the callbacks of an established
// channel. It may touch only that channel, and defers the rest. All else runs under all locks.
#pragma once

#include "udapl/os/address.hpp"
#include "udapl/os/bytes.hpp"
#include "udapl/os/error.hpp"
#include "udapl/progress/sources.hpp"
#include "udapl/transport/ia_address.hpp"
#include "udapl/transport/work.hpp"

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace dapple {

class Carrier;
class Fabric;
class Regions;
class Transport;
class WorkQueues;
struct NamedValue;
struct Observation;
struct Settings;

/// What a transport can do. Zero means "none".
struct Capabilities {
    DAT_COUNT max_endpoints;
    DAT_COUNT max_zones;
    DAT_COUNT max_regions;
    DAT_COUNT max_windows;
    DAT_COUNT max_shared_queues;
    DAT_COUNT max_queue_depth;
    DAT_COUNT max_shared_queue_depth;
    DAT_COUNT max_segments; ///< in any one operation
    DAT_COUNT max_reads_in;
    DAT_COUNT max_reads_out;
    DAT_COUNT max_private_data;
    std::uint32_t max_message_size;
    std::uint64_t max_region_size;
    std::uint32_t mtu;
    bool zone_windows;     ///< RMRs that serve every EP of a PZ
    bool endpoint_windows; ///< RMRs of one EP
    bool send_with_invalidate;
    bool zero_based;
    bool immediate_data;
    bool atomics;
    bool read_needs_remote_write;      ///< on the sink
    bool shared_queue_needs_same_zone; ///< as its endpoints
    DAT_EXTENSION natural_extension;
    bool atomic_result_aligned; ///< it must be
    // An answer may exceed `max_private_data` up to these, as OFA's provider lets it.
    DAT_COUNT accept_data_room;
    DAT_COUNT reject_data_room;
};

/// Frees an object by its `release`, which makes it fall silent at once and lets it outlive the
/// callback that it may be in, or finish closing a connection.
struct Release {
    void operator()(auto* object) const noexcept { object->release(); }
};

template <class T>
using Held = std::unique_ptr<T, Release>;

// Memory. Once one of these is destroyed, the network can no longer reach memory through it.

/// A protection zone.
class Zone : Pinned {
public:
    virtual ~Zone() = default;
};

/// The memory of an LMR.
class RegisteredMemory : Pinned {
public:
    virtual ~RegisteredMemory() = default;

    DAT_LMR_CONTEXT local_key = 0;  ///< goes with host addresses, even if zero-based
    DAT_RMR_CONTEXT remote_key = 0; ///< the core discloses it only along with a remote right
};

/// What a bind makes of a window.
struct Binding {
    RegisteredMemory* registration; ///< null to unbind
    MutableBytes memory;
    DAT_MEM_PRIV_FLAGS rights;
    DAT_VA_TYPE addressing;
};

/// An RMR.
class Window : Pinned {
public:
    virtual ~Window() = default;

    /// Binds it without a channel's help, and returns its new context.
    virtual DAT_RMR_CONTEXT bind(const Binding& binding) = 0;
};

/// Issues an adapter's contexts, which are good on all its transports: a device, or else software.
class MemoryDomain {
public:
    virtual std::unique_ptr<Zone> create_zone() = 0;
    virtual std::unique_ptr<RegisteredMemory> register_memory(Zone& zone, MutableBytes memory,
                                                              DAT_MEM_PRIV_FLAGS rights,
                                                              DAT_VA_TYPE addressing) = 0;
    virtual std::unique_ptr<Window> create_window(Zone& zone, DAT_RMR_SCOPE scope) = 0;

protected:
    ~MemoryDomain() = default;
};

// A device's own queues. They are made when a connection first needs them, and migrate with the
// EVD or the SRQ that they serve.

class DeviceCompletions : Pinned {
public:
    virtual ~DeviceCompletions() = default;

    /// Data path. A caller found the EVD empty: report at once what the device has completed.
    virtual void collect() noexcept = 0;
};

/// An EVD, as a transport sees it.
struct CompletionSink {
    Strand& strand;
    std::shared_ptr<DeviceCompletions> device;
    std::weak_ptr<void> mailbox; ///< what its datagram endpoints share in software
};

class DeviceReceives : Pinned {
public:
    virtual ~DeviceReceives() = default;

    /// Data path. The buffer is the device's until `WorkQueues::adopt_shared`.
    virtual void lend(Work& buffer) = 0;
    /// Data path. Asks for one lent buffer back, through a later `ReceiveSource::reclaimed`.
    virtual void reclaim() noexcept = 0;
    /// Whether the device is taking one back already, which cannot be called off.
    virtual bool reclaiming() const noexcept = 0;
};

/// An SRQ, as a transport sees it. Software takes its buffers through `WorkQueues`.
class ReceiveSource {
public:
    struct Shape {
        Strand& strand;
        Zone& zone;
        DAT_COUNT depth;
        DeviceReceives* device;
    };

    virtual Shape shape() = 0;
    virtual void attach(std::unique_ptr<DeviceReceives> device) = 0;
    /// Data path. `buffer` is no longer the device's. If it is null, `reclaim` must be asked again.
    virtual void reclaimed(Work* buffer) noexcept = 0;

protected:
    ~ReceiveSource() = default;
};

// Connections.

enum class Path { verbs, tcp, shm };

struct Route {
    /// As far as the addresses show: two ends on one host may also have different ones.
    bool within_host() const { return remote.is_loopback() || remote.same_host(local); }

    Path path;
    os::Address local;
    os::Address remote;
    bool encrypted = false; ///< its data travels inside TLS
};

/// How a connection, or the attempt to make one, ended. The core derives the event from this and
/// the endpoint's state.
enum class Ending {
    nobody_listens, ///< the core tries again for a little while
    unreachable,
    rejected,     ///< by the peer's consumer
    disconnected, ///< by the peer, deliberately
    failed,
};

/// One connection, from the first attempt on. Receives that were posted before it was made are in
/// the user's queues already. `release` is a deliberate close: completed work is still delivered,
/// the peer sees a disconnect, and the channel never again touches the queues or their memory.
/// It is on the data path only inside the channel's own call of `ChannelUser::ended`.
class Channel : public Padded, Pinned {
public:
    /// Data path. The newest member of a queue; requests come only after `established`. Trouble is
    /// reported as a completion or through `ChannelUser::ended`, possibly before these return.
    virtual void request_posted(Work& /*request*/) noexcept {}
    virtual void receive_posted(Work& /*receive*/) noexcept {}

    /// Prepares `request`, a bind that is posted next, and returns the window's new context.
    virtual DAT_RMR_CONTEXT bind(Work& /*request*/, Window& window, const Binding& binding) {
        return window.bind(binding);
    }

    /// The consumer is ending the connection: the last chance to complete what the device has
    /// finished. It does not call `ended`.
    virtual void conclude() noexcept {}
    /// Makes the coming `release` look like a failure to the peer.
    virtual void abort() noexcept {}
    virtual void release() noexcept = 0;

    /// During set-up: whether the peer's host has answered. It decides what a time-out is called.
    virtual bool reached_peer() const { return true; }
    virtual const Route& route() const = 0;
    virtual const Capabilities& capabilities() const = 0;
    virtual void observe(Observation& /*seen*/) const noexcept {}

protected:
    ~Channel() = default;
};

/// What a channel needs to know about its endpoint. It is fixed while the channel lasts.
struct ChannelShape {
    Zone& zone;
    const DAT_EP_ATTR& attributes;
    // Any of these may be null.
    ReceiveSource* srq;
    CompletionSink* request_evd;
    CompletionSink* receive_evd;
    bool default_attributes; ///< the program has named none
};

/// The endpoint, as its channel sees it. A channel makes none of these calls before the function
/// that made it has returned. Any of them may release the channel.
class ChannelUser {
public:
    virtual ChannelShape shape() const = 0;
    virtual WorkQueues& queues() = 0;
    /// It holds all locks until `established`, and only its own from then on.
    virtual Strand& strand() = 0;
    /// For `Transport::connect`: what the port in its address was folded from.
    virtual DAT_CONN_QUAL called_qualifier() const = 0;

    /// Before `established`: `channel` takes the place of the present one, which is released.
    virtual void moved(Held<Channel> channel) noexcept = 0;
    /// It precedes every completion. `private_data` is the accepting peer's.
    virtual void established(Bytes private_data) noexcept = 0;
    /// The core releases the channel and flushes the queues.
    virtual void ended(Ending ending, Bytes private_data = {}) noexcept = 0;

protected:
    ~ChannelUser() = default;
};

/// A peer's request to connect. Destroying it unanswered refuses it, not in the consumer's name.
class ConnectionRequest : Pinned {
public:
    virtual ~ConnectionRequest() = default;

    virtual const Route& route() const = 0;
    virtual Bytes private_data() const = 0;
    /// Such a request is tied to the endpoint that was reserved for its socket.
    virtual bool on_converted_socket() const { return false; }

    /// A peer that has gone meanwhile is no error here: the channel reports it.
    virtual Held<Channel> accept(ChannelUser& user, Bytes private_data) = 0;
    virtual void reject(Bytes private_data) = 0;
};

class ListenerUser {
public:
    /// It may release the listener. Requests outlive their listener.
    virtual void request_arrived(std::unique_ptr<ConnectionRequest> request) noexcept = 0;
    /// No request will ever come.
    virtual void listener_failed() noexcept {}
    /// What the port to listen on was folded from, if the program gave a qualifier.
    virtual std::optional<DAT_CONN_QUAL> qualifier() const { return std::nullopt; }

protected:
    ~ListenerUser() = default;
};

class Listener : Pinned {
public:
    virtual std::uint16_t port() const = 0;
    /// The port is free again when this returns.
    virtual void release() noexcept = 0;

protected:
    ~Listener() = default;
};

/// How a connection begins.
enum class Origin {
    address,
    socket, ///< a connected TCP socket of the program's
};

/// A way of making connections. The core destroys all that it made before the transport itself.
class Transport : Pinned {
public:
    virtual ~Transport() = default;

    virtual const Capabilities& capabilities() const = 0;
    virtual const IaAddress& ia_address() const = 0;
    /// Provider-specific attributes, `DAPPLE_TRANSPORT` among them.
    virtual std::vector<NamedValue> attributes() const = 0;
    /// Fills in the vendor's name and the hardware and firmware versions.
    virtual void describe_hardware(DAT_IA_ATTR& /*attributes*/) const {}
    virtual bool serves(Origin origin) const = 0;

    /// Port 0 asks for any free one.
    virtual Held<Listener> listen(const os::Address& address, ListenerUser& user) = 0;
    /// The core keeps the time-out.
    virtual Held<Channel> connect(const os::Address& address, ChannelUser& user,
                                  Bytes private_data) = 0;
    /// Sends `final_message` as plain bytes, then waits for one request.
    virtual Held<Listener> listen_on_socket(int /*socket*/, Bytes /*final_message*/,
                                            ListenerUser&) {
        fail(DAT_MODEL_NOT_SUPPORTED);
    }
    virtual Held<Channel> connect_on_socket(int /*socket*/, ChannelUser&, Bytes /*private_data*/) {
        fail(DAT_MODEL_NOT_SUPPORTED);
    }

    /// Null if it moves no datagrams.
    virtual Carrier* carrier() { return nullptr; }

    /// Whether released channels are still delivering data. That ends within `linger`.
    virtual bool draining() const { return false; }
};

/// What the adapter lends its transports. All of it outlives them.
struct TransportHost {
    Strand& strand; ///< for what is no endpoint's; it holds all locks
    const Regions& regions;
    const Settings& settings;
    /// Tells every IA that the device is gone for good.
    std::function<void()> report_catastrophe;
};

/// What a provider opens an adapter with.
struct Transports {
    /// The best first. One may rely on those before it.
    std::vector<std::unique_ptr<Transport>> list;
    MemoryDomain* memory = nullptr; ///< part of one of them
    Fabric* fabric = nullptr;       ///< of the first, if that is a device
    /// Why the provider's own transport is not in use, or empty.
    std::string fallback_reason;
};

} // namespace dapple
