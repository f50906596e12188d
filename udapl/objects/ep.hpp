#pragma once

#include "udapl/objects/attempt.hpp"
#include "udapl/objects/evd.hpp"
#include "udapl/objects/srq.hpp"

namespace dapple {

class Datagrams;

/// The TCP or rdma_cm port for a connection qualifier. Large ones fold as in OFA's provider.
constexpr std::uint16_t port_for(DAT_CONN_QUAL qualifier) {
    const bool is_port = qualifier > 0 && qualifier <= 65535;
    return static_cast<std::uint16_t>(is_port ? qualifier : 33534 + qualifier % 32001);
}

constexpr DAT_RETURN queue_full = error_code(DAT_INSUFFICIENT_RESOURCES, DAT_RESOURCE_TEP);

/// Endpoint. Its four jobs have a file each: ep.cpp (attributes), ep_connection.cpp (states),
/// ep_post.cpp (work going in) and ep_queues.cpp (work coming out).
class Ep final : public WorkerObject, public ChannelUser {
public:
    static constexpr auto type = DAT_HANDLE_TYPE_EP;
    static constexpr auto invalid_handle = DAT_INVALID_HANDLE_EP;

    // ep.cpp

    static void create(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                       DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                       const DAT_EP_ATTR* attributes, DAT_EP_HANDLE* result);
    static void create_with_srq(Ia& ia, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                                DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd,
                                DAT_SRQ_HANDLE srq, const DAT_EP_ATTR* attributes,
                                DAT_EP_HANDLE* result);
    /// One that the provider makes for a request, and takes back unless that is accepted.
    static Ep& create_tentative(Ia& ia);
    void query(DAT_EP_PARAM_MASK mask, DAT_EP_PARAM* result);
    void modify(DAT_EP_PARAM_MASK mask, const DAT_EP_PARAM* changes);
    void get_status(DAT_EP_STATE* state, DAT_BOOLEAN* receives_idle, DAT_BOOLEAN* requests_idle);
    void free();

    // ep_connection.cpp

    void connect(const DAT_SOCK_ADDR* address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                 DAT_COUNT size, const void* data, DAT_QOS qos, DAT_CONNECT_FLAGS flags);
    void dup_connect(DAT_EP_HANDLE model, DAT_TIMEOUT timeout, DAT_COUNT size, const void* data,
                     DAT_QOS qos);
    void common_connect(const DAT_SOCK_ADDR* address, DAT_TIMEOUT timeout, DAT_COUNT size,
                        const void* data);
    void connect_on_socket(int socket, DAT_TIMEOUT timeout, DAT_COUNT size, const void* data);
    void disconnect(DAT_CLOSE_FLAGS flags);
    void reset();

    /// Throws unless the endpoint is UNCONNECTED and has a PZ.
    void require_available() const;
    /// The steps of the passive side: a service point holds it, a request names it, and it is
    /// accepted or let go.
    void reserve();
    void await_answer(const Route& route) noexcept;
    void accept(ConnectionRequest& request, Bytes private_data);
    void let_go() noexcept;
    /// Its reservation has come to nothing.
    void break_reservation() noexcept { finish(DAT_CONNECTION_EVENT_BROKEN); }
    /// At exit: closes the connection, with no events.
    void hang_up() noexcept;

    bool is_tentative() const { return state_ == DAT_EP_STATE_TENTATIVE_CONNECTION_PENDING; }
    Channel* channel() const { return channel_.get(); }
    /// Null unless it is a datagram endpoint.
    Datagrams* datagrams() const { return datagrams_.get(); }
    const Pz* pz() const { return pz_.get(); }
    std::uint64_t connection() const { return queues_.connection_; }

    // ep_post.cpp

    DAT_RETURN post_receive(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                            DAT_COMPLETION_FLAGS flags);
    DAT_RETURN post_send(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                         DAT_COMPLETION_FLAGS flags);
    DAT_RETURN post_send_with_invalidate(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets,
                                         DAT_DTO_COOKIE cookie, DAT_COMPLETION_FLAGS flags,
                                         DAT_BOOLEAN invalidate, DAT_RMR_CONTEXT context);
    DAT_RETURN post_write(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                          const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
    DAT_RETURN post_write_with_immediate(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets,
                                         DAT_DTO_COOKIE cookie, const DAT_RMR_TRIPLET* remote,
                                         std::uint32_t immediate, DAT_COMPLETION_FLAGS flags);
    DAT_RETURN post_read(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                         const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
    DAT_RETURN post_read_to_rmr(const DAT_RMR_TRIPLET* sink, DAT_DTO_COOKIE cookie,
                                const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
    DAT_RETURN post_atomic(Operation operation, std::uint64_t operand, std::uint64_t comparand,
                           const DAT_LMR_TRIPLET* result, DAT_DTO_COOKIE cookie,
                           const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);

    /// Checks that a request may be posted now. `flags` is the argument at `flags_position`.
    /// Null if the queue is full.
    WorkPool::Pointer make_request(Operation operation, DAT_CONTEXT cookie,
                                   DAT_COMPLETION_FLAGS flags, int flags_position);
    DAT_RETURN submit(WorkPool::Pointer request) noexcept;

    // ep_queues.cpp

    void query_receives(DAT_COUNT* held, DAT_COUNT* span) const;
    void set_watermarks(DAT_COUNT soft, DAT_COUNT hard);

    std::array<std::uint64_t, DCNT_EP_ALL_COUNTERS> counters{};

private:
    friend Datagrams;
    friend class Census;
    friend Attempt;
    friend WorkQueues;

    /// What the consumer chooses at creation, and may modify.
    struct Configuration {
        Pz* pz;
        Evd* receive_evd;
        Evd* request_evd;
        Evd* connect_evd;
        DAT_EP_ATTR attributes;
        bool default_attributes = true;
    };

    Ep(Ia& ia, const Configuration& configuration, Srq* srq);
    ~Ep() override;

    static Configuration resolve(const Object& user, DAT_PZ_HANDLE pz, DAT_EVD_HANDLE receive_evd,
                                 DAT_EVD_HANDLE request_evd, DAT_EVD_HANDLE connect_evd);
    void gather_on_one_worker(const Configuration& configuration);
    Ties ties() const override { return {receive_evd_.get(), request_evd_.get(), srq_.get()}; }
    void configure(const Configuration& configuration) noexcept;
    void count_quiet_streams(int change) noexcept;
    [[noreturn, gnu::cold, gnu::noinline]] void fail_for_state() const;

    void connect_to(const os::Address& address, DAT_CONN_QUAL qualifier, DAT_TIMEOUT timeout,
                    Bytes private_data);
    void begin_attempt(std::unique_ptr<Attempt> attempt) noexcept;
    void prepare_connection();
    void conclude() noexcept;
    void give_up(DAT_EVENT_NUMBER event, const char* cause) noexcept;
    DAT_EVENT_NUMBER event_for(Ending ending) const;
    [[gnu::cold, gnu::noinline]] void finish(DAT_EVENT_NUMBER event,
                                             Bytes private_data = {}) noexcept;
    void announce(DAT_EVENT_NUMBER event, Bytes private_data) noexcept;

    ChannelShape shape() const override;
    WorkQueues& queues() override { return queues_; }
    Strand& strand() override { return WorkerObject::strand(); }
    DAT_CONN_QUAL called_qualifier() const override { return called_qualifier_; }
    void moved(Held<Channel> channel) noexcept override;
    void established(Bytes private_data) noexcept override;
    void ended(Ending ending, Bytes private_data) noexcept override;

    const Capabilities& channel_capabilities() const;
    WorkPool::Pointer make_send(Operation operation, DAT_COUNT count,
                                const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                                DAT_COMPLETION_FLAGS flags);
    WorkPool::Pointer make_write(Operation operation, DAT_COUNT count,
                                 const DAT_LMR_TRIPLET* triplets, DAT_DTO_COOKIE cookie,
                                 const DAT_RMR_TRIPLET* remote, DAT_COMPLETION_FLAGS flags);
    DAT_RETURN submit_read(WorkPool::Pointer read, const DAT_RMR_TRIPLET& remote);
    void tally(DAT_EP_COUNTERS operations, std::uint32_t bytes) noexcept {
        ++counters[operations];
        counters[operations + 1] += bytes; // each has its _DATA twin behind it
    }

    void report_request(Work& work) noexcept;
    [[gnu::noinline]] void complete_last_request(Work& work) noexcept;
    void deliver(Work& work, const Reference<Evd>& evd, bool notify) noexcept;
    [[gnu::noinline]] void discard(Work& work) noexcept;
    [[gnu::noinline]] void flush() noexcept;
    [[gnu::cold, gnu::noinline]] void flush_late_post(const Reference<Evd>& evd) noexcept;
    bool check_watermarks() noexcept;
    void close_if_due() noexcept;

    DAT_EP_STATE state_ = DAT_EP_STATE_UNCONNECTED;
    WorkQueues queues_;
    Held<Channel> channel_;
    Reference<Pz> pz_;
    Reference<Evd> receive_evd_;
    Reference<Evd> request_evd_;
    Reference<Evd> connect_evd_;
    Reference<Srq> srq_;
    std::unique_ptr<Datagrams> datagrams_;
    bool default_attributes_ = true;
    DAT_EP_ATTR attributes_{};
    DAT_COUNT soft_watermark_ = DAT_WATERMARK_INFINITE; // until it has fired
    DAT_COUNT hard_watermark_ = DAT_WATERMARK_INFINITE;

    // The data path cannot release a channel that has not asked for it.
    Task closing_{[this] { close_if_due(); }};
    bool passed_hard_watermark_ = false;

    std::unique_ptr<Attempt> attempt_;
    // A connection's events must not depend on memory that may be lacking by then.
    WorkList spare_notices_;
    bool end_may_be_queued_ = false; // the event that ended the last connection
    std::vector<std::byte> peer_private_data_;
    DAT_CONN_QUAL called_qualifier_ = 0;
    Route route_{};
    Route reported_route_{}; // the consumer may write to it
    DAT_NAMED_ATTR path_attribute_{"DAPPLE_PATH", nullptr};
    std::array<DAT_NAMED_ATTR, 2> reported_attributes_{};
};

} // namespace dapple
