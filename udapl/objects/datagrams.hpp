#pragma once

#include "udapl/objects/address_book.hpp"
#include "udapl/objects/ep.hpp"

#include <vector>

namespace dapple {

/// What makes an endpoint a datagram endpoint. It never leaves UNCONNECTED, which keeps every other
/// kind of request off it. datagrams.cpp moves the data, and datagram_peers.cpp resolves addresses.
class Datagrams final : public Padded, PortUser, Pinned {
public:
    static constexpr auto service_type = DAT_SERVICE_TYPE(DAT_IB_SERVICE_TYPE_UD);

    // datagrams.cpp

    /// Why `adapter` can have no datagram endpoints, or null.
    static const char* obstacle(const Adapter& adapter);

    /// `ep` is not configured yet.
    Datagrams(Ep& ep, const DAT_EP_ATTR& attributes, Evd* receive_evd);
    ~Datagrams();

    DAT_RETURN post_send(DAT_COUNT count, const DAT_LMR_TRIPLET* triplets,
                         const DAT_IB_ADDR_HANDLE* destination, DAT_DTO_COOKIE cookie,
                         DAT_COMPLETION_FLAGS flags);

    /// Completes what dat_ep_query says.
    void describe(DAT_EP_PARAM& parameters);

    // datagram_peers.cpp

    /// The event for a request at a service point, which `notice` is made ready for. It throws to
    /// refuse a question unless the consumer is free to name the endpoint.
    static DAT_EVENT_NUMBER classify(std::unique_ptr<ConnectionRequest>& request, Work& notice,
                                     const Adapter& adapter, bool consumer_names_endpoint);

    /// These are dat_ep_connect and dat_cr_accept. Each ends in one event.
    void ask(const os::Address& address, DAT_TIMEOUT timeout, Bytes private_data);
    void answer(ConnectionRequest& request, Bytes private_data);
    void free_resolution(DAT_CONTEXT context);
    void free_destination(const DAT_IB_ADDR_HANDLE* destination);

private:
    class Resolution;
    class Question;

    struct Port {
        Carrier& carrier;
        std::unique_ptr<DatagramPort> port;
    };

    void send_queued() noexcept;
    void arrived(const RouteHeader& header, Bytes payload) noexcept override;
    void dropped(Drop why, std::uint32_t count) noexcept override;

    void ask_waiting() noexcept;
    void forget_peers() noexcept;

    Ep& ep_;
    AddressBook& book_;
    DatagramAddress own_;
    std::vector<Port> ports_; // the best first, and alike on all endpoints of the adapter
    DAT_NAMED_ATTR carrier_attribute_{"DAPPLE_CARRIER", nullptr}; // to the newest peer
    Timer await_room_;
    unsigned drops_logged_ = 0; // a bit for each `Drop`
    bool fallback_logged_ = false;

    List<AddressBook::Entry, AddressBook::Entry> entries_;
    List<Question, Question> waiting_; // for their turn
    List<Question, Question> asked_;
    int asked_count_ = 0;
    Task next_turn_{[this] { ask_waiting(); }};
};

} // namespace dapple
