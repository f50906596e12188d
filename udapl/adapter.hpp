#pragma once

#include "udapl/objects/address_book.hpp"
#include "udapl/objects/object.hpp"
#include "udapl/paths/paths.hpp"
#include "udapl/progress/agents.hpp"
#include "udapl/progress/per_worker.hpp"
#include "udapl/progress/workers.hpp"
#include "udapl/provider_instance.hpp"
#include "udapl/settings.hpp"
#include "udapl/stat/device_sends.hpp"
#include "udapl/stat/post_clock.hpp"
#include "udapl/stat/stat_socket.hpp"
#include "udapl/transport/regions.hpp"

namespace dapple {

/// The most events that an EVD may be asked to hold.
constexpr DAT_COUNT max_evd_length = 1 << 20;
/// Every class of service is accepted, and all are served alike.
constexpr auto every_qos =
    DAT_QOS(DAT_QOS_HIGH_THROUGHPUT | DAT_QOS_LOW_LATENCY | DAT_QOS_ECONOMY | DAT_QOS_PREMIUM);
constexpr auto every_completion_flag =
    DAT_COMPLETION_FLAGS(DAT_COMPLETION_SUPPRESS_FLAG | DAT_COMPLETION_SOLICITED_WAIT_FLAG |
                         DAT_COMPLETION_UNSIGNALLED_FLAG | DAT_COMPLETION_BARRIER_FENCE_FLAG |
                         DAT_COMPLETION_EVD_THRESHOLD_FLAG);

/// Events on their way to the EVDs of other workers.
class Outbox final : Deferred {
public:
    void send(Work& notice) noexcept {
        notices_.push_back(notice);
        defer();
    }

private:
    void run_deferred() noexcept override;

    WorkList notices_; // the subject of each is its EVD
};

/// What all the open IAs of one dat.conf entry share. It exists from the first open to the last
/// close, and so do its threads and descriptors.
class Adapter : Pinned {
public:
    explicit Adapter(ProviderInstance& its_instance);
    /// It unlocks while connections drain and the threads end.
    ~Adapter();

    /// The best transport for such connections. That for addresses describes the adapter.
    Transport& transport_for(Origin origin) const;
    std::span<const std::unique_ptr<Transport>> transports() const { return transports_.list; }
    Paths& paths() { return paths_; }
    MemoryDomain& memory() const { return *transports_.memory; }
    const IaAddress& ia_address() const { return transport_for(Origin::address).ia_address(); }
    const Capabilities& capabilities() const { return capabilities_; }

    void describe(DAT_IA_ATTR& attributes);
    void describe(DAT_PROVIDER_ATTR& attributes);
    /// For the consumer, which may write to it.
    DAT_IA_ADDRESS_PTR reported_address() { return reported_address_.get(); }

    /// Gives a new object its handle, if the limit for its type allows.
    HandleCell& allocate_handle(Object& object, DAT_HANDLE_TYPE type);
    void free_handle(HandleCell& cell) noexcept;

    /// Checks the second and third arguments of a post, and makes them the memory of `work`.
    void gather(Work& work, DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, const Pz* pz,
                DAT_MEM_PRIV_FLAGS right) const {
        require_argument(within(count, 0, capabilities_.max_segments), 2);
        require_argument(triplets || count == 0, 3);
        regions.gather(work, std::span(triplets, count), pz, right);
    }
    /// Checks private data, whose size is the argument at `position`.
    Bytes private_data(DAT_COUNT size, const void* data, int position, DAT_COUNT room = 0) const;

    std::uint64_t next_connection_number() { return ++connections_; }

    /// At exit: closes every connection, with no events.
    void hang_up();
    /// Unlocks until connections have drained, for at most `linger`. It looks at `adapter` anew
    /// each time, since another thread may close it meanwhile.
    static void wait_for_drains(Adapter* const& adapter);

    ProviderInstance& instance;
    Settings settings;
    Regions regions;
    AddressBook address_book;
    PerWorker<WorkPool> works;
    PerWorker<Outbox> outbox;
    Workers workers;
    Strand strand{workers.first(), Strand::Holds::all_locks};
    Agents agents;
    List<Object, Object> ias;
    PostClock post_clock{workers.first(), [this] { device_sends_.expect(); }};

private:
    DAT_COUNT limit(DAT_HANDLE_TYPE type) const;
    void collect_named_attributes();
    void report_catastrophe() noexcept;

    TransportHost host_;
    Transports transports_;
    Paths paths_{settings, transports_};
    Capabilities capabilities_;
    os::Address reported_address_;
    std::vector<NamedValue> named_values_;
    std::vector<DAT_NAMED_ATTR> named_attributes_; // point into named_values_
    std::array<DAT_COUNT, handle_types> population_{};
    std::uint64_t connections_ = 0;
    DeviceSends device_sends_{*this};
    StatSocket stat_socket_{*this};
};

} // namespace dapple
