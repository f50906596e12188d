// Connect and accept on a datagram endpoint, where they only exchange addresses.
#include "udapl/objects/datagrams.hpp"
#include "udapl/objects/ia.hpp"
#include "udapl/transport/address_card.hpp"
#include "udapl/transport/fabric.hpp"

#include <fmt/format.h>
#include <cstring>
#include <stdexcept>
#include <tuple>

namespace dapple {
namespace {

/// Each question holds a socket until it is answered, so the rest of an endpoint's wait their turn.
constexpr int max_asked = 256;
/// As for a connection, a peer may be about to listen.
constexpr int retries_when_refused = 25;
constexpr Duration retry_interval = 10ms;
constexpr std::chrono::seconds time_to_remind = 10s;
constexpr const char* why_no_answer =
    "check the address, any firewall, and that the program there accepts";

/// Makes `notice` one with extension data.
DAT_IB_EXTENSION_EVENT_DATA& extend(Work& notice) {
    notice.extension = std::make_unique<DAT_IB_EXTENSION_EVENT_DATA>();
    notice.operation = Operation::extended_notice;
    return *notice.extension;
}

/// An IPv4 address lies there as a sockaddr_in, which is how programs read it.
DAT_SOCK_ADDR6 as_ia_address(const os::Address& address) {
    DAT_SOCK_ADDR6 result{};
    std::memcpy(&result, address.get(), address.size());
    return result;
}

} // namespace

/// One exchange with one peer. All the memory for its event is taken at the start.
class Datagrams::Resolution : Pinned {
public:
    Resolution(Datagrams& owner, const os::Address& peer)
        : owner_(owner), peer_(peer), notice_(owner.ep_.adapter().works->take(Operation::notice)) {
        extend(*notice_).status = DAT_IB_OP_ERR;
        notice_->extension->remote_ah.ia_addr = as_ia_address(peer);
    }

    void succeed(DAT_IB_EXT_TYPE side, const DatagramAddress& address, Bytes private_data) noexcept
        try {
        for (std::size_t carrier = 0; carrier < owner_.ports_.size(); ++carrier) {
            Carrier& candidate = owner_.ports_[carrier].carrier;
            auto destination = candidate.find(peer_, address);
            if (!destination) continue;
            log::info("datagrams to {} go over {}", peer_, candidate.name());
            owner_.carrier_attribute_.value = candidate.name();
            AddressBook::Entry& entry = keep(private_data);
            DAT_IB_EXTENSION_EVENT_DATA& extension = *notice_->extension;
            extension.status = DAT_OP_SUCCESS;
            // NOLINTNEXTLINE(performance-no-int-to-ptr): it is only a name
            extension.remote_ah.ah = reinterpret_cast<ibv_ah*>(entry.name);
            extension.remote_ah.qpn = destination->number;
            entry.carrier = carrier;
            entry.destination = std::move(destination);
            ++owner_.ep_.ia().counters[DCNT_IA_CM_AH_RESOLVED];
            return announce(DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED, side);
        }
        give_up("it offers no way that this adapter has");
    } catch (const std::exception& error) {
        give_up(error.what());
    }

    void rejected(Bytes private_data) noexcept try {
        if (!private_data.empty()) keep(private_data);
        announce(DAT_IB_UD_CONNECTION_REJECT_EVENT, DAT_IB_UD_CONNECT_REJECT);
    } catch (const std::exception& error) {
        give_up(error.what());
    }

    /// `cause` is empty if a transport has logged it.
    void give_up(std::string_view cause) noexcept {
        if (!cause.empty()) log::warn("no datagram address for {}: {}", peer_, cause);
        announce(DAT_IB_UD_CONNECTION_ERROR_EVENT, DAT_IB_UD_CONNECT_ERROR);
    }

protected:
    Datagrams& owner_;
    os::Address peer_;

private:
    /// Events of many peers may be queued at once, so each has its own copy of the private data.
    AddressBook::Entry& keep(Bytes private_data) {
        std::vector copy(private_data.begin(), private_data.end());
        AddressBook::Entry& entry = owner_.book_.add();
        owner_.entries_.push_back(entry);
        data_.private_data_size = static_cast<DAT_COUNT>(copy.size());
        data_.private_data = entry.private_data.emplace(std::move(copy)).data();
        notice_->extension->context.as_64 = entry.name;
        return entry;
    }

    void announce(DAT_IB_EVENT_NUMBER number, DAT_IB_EXT_TYPE type) noexcept {
        const Ep& ep = owner_.ep_;
        if (!ep.connect_evd_) return;
        notice_->extension->type = type;
        data_.ep_handle = ep.handle();
        ep.connect_evd_->announce(std::move(notice_), static_cast<DAT_EVENT_NUMBER>(number),
                                  {.connect_event_data = data_});
    }

    WorkPool::Pointer notice_;
    DAT_CONNECTION_EVENT_DATA data_{};
};

/// The active side's resolution. It stands in for the endpoint towards a channel that is never
/// meant to be established, and frees itself when it ends.
class Datagrams::Question final : public Listed<Question>, Resolution, ChannelUser, Disposable {
public:
    Question(Datagrams& owner, const os::Address& peer, DAT_TIMEOUT timeout, Bytes private_data)
        : Resolution(owner, peer), private_data_(private_data.begin(), private_data.end()) {
        if (timeout != DAT_TIMEOUT_INFINITE) time_limit_.start(timeout * 1us);
        reminder_.start(time_to_remind);
    }

    void ask() {
        Adapter& adapter = owner_.ep_.adapter();
        if (owner_.own_.device && fabric_.reach == Reach::unasked) {
            adapter.paths().ask_fabric(peer_, fabric_);
        }
        if (fabric_.reach != Reach::awaited) {
            fabric_.withdraw();
            Card card{owner_.own_, private_data_};
            if (!offers_device()) card.address.device.reset();
            channel_ = adapter.transport_for(Origin::socket)
                           .connect(peer_, *this, card.encode(Card::Kind::question));
        }
        if (std::exchange(has_turn_, true)) return;
        Listed<Question>::unlink();
        owner_.asked_.push_back(*this);
        ++owner_.asked_count_;
    }

    void ask_or_end() noexcept try { ask(); } catch (const std::exception& error) {
        give_up(error.what());
        end();
    }

private:
    /// Nothing tells of a datagram that is lost, so the fabric is asked before it is chosen.
    bool offers_device() const {
        return fabric_.reach == Reach::yes || fabric_.reach == Reach::doubtful;
    }

    void answered(Card card) noexcept {
        if (card.address.device && !offers_device()) {
            card.address.device.reset();
            if (owner_.own_.device && !std::exchange(owner_.fallback_logged_, true)) {
                log::warn(
                    "datagrams to {} go over UDP: it has a device too, but the fabric does "
                    "not reach it",
                    peer_);
            }
        }
        succeed(DAT_IB_UD_REMOTE_AH, card.address, card.private_data);
    }

    ChannelShape shape() const override { return owner_.ep_.shape(); }
    WorkQueues& queues() override { return owner_.ep_.queues(); }
    Strand& strand() override { return owner_.ep_.adapter().strand; }
    DAT_CONN_QUAL called_qualifier() const override { return peer_.port(); }

    /// Only an acceptance leads to either of these.
    void moved(Held<Channel> channel) noexcept override {
        channel_ = std::move(channel);
        established({});
    }
    void established(Bytes) noexcept override {
        channel_->abort();
        give_up(
            "its library does not know Dapple's datagram endpoints, and took the question for "
            "a connection request");
        end();
    }

    void ended(Ending ending, Bytes data) noexcept override {
        if (const auto card = Card::decode(Card::Kind::answer, data)) {
            answered(*card);
        } else if (Card::decode(Card::Kind::refusal, data)) {
            give_up("that service point serves no datagram endpoints; its log says why");
        } else if (ending == Ending::rejected) {
            rejected(data);
        } else if (ending != Ending::nobody_listens) {
            give_up({});
        } else if (++refusals_ > retries_when_refused) {
            give_up("nothing listens there, or a firewall refuses the TCP port");
        } else {
            channel_.reset();
            return retry_.start(retry_interval);
        }
        end();
    }

    void remind() const noexcept {
        log::warn("still asking {} for its datagram address after {} s: {}", peer_,
                  time_to_remind.count(), why_no_answer);
    }

    void time_out() noexcept {
        ++owner_.ep_.ia().counters[DCNT_IA_CM_ERR_TIMEOUT];
        log::warn("no datagram address for {} within the time-out: {}", peer_, why_no_answer);
        give_up({});
        end();
    }

    void end() noexcept {
        channel_.reset();
        fabric_.withdraw();
        for (Timer* timer : {&time_limit_, &reminder_, &retry_}) timer->stop();
        Listed<Question>::unlink();
        if (has_turn_) --owner_.asked_count_;
        owner_.next_turn_.defer();
        delete_later();
    }

    std::vector<std::byte> private_data_;
    Timer time_limit_{strand(), [this] { time_out(); }};
    Timer reminder_{strand(), [this] { remind(); }};
    Timer retry_{strand(), [this] { ask_or_end(); }};
    Inquiry fabric_{[this] { ask_or_end(); }};
    Held<Channel> channel_;
    int refusals_ = 0;
    bool has_turn_ = false;
};

DAT_EVENT_NUMBER Datagrams::classify(std::unique_ptr<ConnectionRequest>& request, Work& notice,
                                     const Adapter& adapter, bool consumer_names_endpoint) {
    if (!AddressRequest::recognise(request)) return DAT_CONNECTION_REQUEST_EVENT;
    const char* cause =
        consumer_names_endpoint ? obstacle(adapter) : "this service point has its own endpoints";
    if (cause) {
        const os::Address asker = request->route().remote;
        // Through an iWARP device, a bare refusal would look like the consumer's reject.
        request->reject(Card{}.encode(Card::Kind::refusal));
        throw std::runtime_error(
            fmt::format("{} asks for a datagram endpoint, but {}", asker, cause));
    }
    extend(notice).type = DAT_IB_UD_CONNECT_REQUEST;
    return static_cast<DAT_EVENT_NUMBER>(DAT_IB_UD_CONNECTION_REQUEST_EVENT);
}

void Datagrams::ask(const os::Address& address, DAT_TIMEOUT timeout, Bytes private_data) {
    require_argument(private_data.size() <= Card::max_private_data, 5);
    auto question = std::make_unique<Question>(*this, address, timeout, private_data);
    waiting_.push_back(*question);
    if (asked_count_ < max_asked) question->ask();
    std::ignore = question.release();
    ++ep_.counters[DCNT_EP_CONNECT];
    ++ep_.ia().counters[DCNT_IA_CM_AH_REQ_TX];
}

void Datagrams::ask_waiting() noexcept {
    while (!waiting_.empty() && asked_count_ < max_asked) waiting_.front().ask_or_end();
}

void Datagrams::answer(ConnectionRequest& request, Bytes private_data) {
    auto* question = dynamic_cast<AddressRequest*>(&request);
    require(question != nullptr, DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    require_argument(private_data.size() <= Card::max_private_data, 3);
    Resolution resolution(*this, request.route().remote);
    question->answer({own_, private_data});
    ++ep_.ia().counters[DCNT_IA_CM_AH_REQ_RX];
    resolution.succeed(DAT_IB_UD_PASSIVE_REMOTE_AH, question->peer(), request.private_data());
}

void Datagrams::free_resolution(DAT_CONTEXT context) {
    if (context.as_64 == 0) return; // that event left nothing behind
    AddressBook::Entry* entry = book_.find(context.as_64);
    require_argument(entry && entry->private_data, 2);
    entry->private_data.reset();
    book_.remove_if_empty(*entry);
}

void Datagrams::free_destination(const DAT_IB_ADDR_HANDLE* destination) {
    AddressBook::Entry& entry = book_.argument(destination, 2);
    entry.destination.reset();
    book_.remove_if_empty(entry);
}

void Datagrams::forget_peers() noexcept {
    waiting_.clear_and_dispose(std::default_delete<Question>());
    asked_.clear_and_dispose(std::default_delete<Question>());
    while (!entries_.empty()) book_.remove(entries_.front());
}

} // namespace dapple
