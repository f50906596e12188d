// How a responder tells the initiator of a move where its device listens. There is no I/O here.
#pragma once

#include "udapl/os/address.hpp"
#include "udapl/os/bytes.hpp"

#include <array>
#include <optional>
#include <vector>

namespace dapple::verbs {

using Token = std::array<std::byte, 16>;

struct Offer {
    /// Nothing if `received` is too short. Bytes beyond an offer are ignored.
    static std::optional<Offer> decode(Bytes received);
    std::vector<std::byte> encode() const;

    Token token;
    os::Address listener;
    bool iwarp; ///< the two families of devices cannot reach each other
};

/// Whether a request's private data is `token`, padded or not. It takes the same time however much
/// of a guess is right.
bool holds_token(Bytes private_data, const Token& token);

} // namespace dapple::verbs
