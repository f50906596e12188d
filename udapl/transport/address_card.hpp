// How two datagram endpoints learn each other's address. The question is a connection request whose
// private data starts with a *card*, and the answer is a reject with another. So it needs no port
// of its own, passes the same checks as a connection, and leaves nothing open.
#pragma once

#include "udapl/transport/datagram.hpp"

namespace dapple {

struct Card {
    enum class Kind : std::uint8_t { question = 1, answer = 2, refusal = 3 };
    /// So that a card and what follows it also pass through an iWARP device's listener.
    static constexpr std::size_t max_private_data = 128;

    /// Nothing unless `bytes` start with a whole card of that kind.
    static std::optional<Card> decode(Kind kind, Bytes bytes);
    std::vector<std::byte> encode(Kind kind) const;

    DatagramAddress address;
    Bytes private_data; ///< the consumer's
};

/// A request that carries a question.
class AddressRequest final : public ConnectionRequest {
public:
    /// Makes `request` one of these if it carries a question, and says whether it does.
    static bool recognise(std::unique_ptr<ConnectionRequest>& request);

    AddressRequest(std::unique_ptr<ConnectionRequest>& request, const Card& card)
        : request_(std::move(request)), card_(card) {}

    const DatagramAddress& peer() const { return card_.address; }
    /// A peer that has gone meanwhile is no error.
    void answer(const Card& own) { request_->reject(own.encode(Card::Kind::answer)); }

    const Route& route() const override { return request_->route(); }
    Bytes private_data() const override { return card_.private_data; }
    void reject(Bytes data) override { request_->reject(data); }
    /// Only a datagram endpoint can answer.
    Held<Channel> accept(ChannelUser&, Bytes) override {
        fail(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP);
    }

private:
    std::unique_ptr<ConnectionRequest> request_;
    Card card_; // points into the request
};

} // namespace dapple
