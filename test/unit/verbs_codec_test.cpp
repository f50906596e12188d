// What the verbs provider puts on the wire, against docs/protocol.md. It needs no device.
#include "providers/verbs/codec/offer.hpp"
#include "providers/verbs/codec/private_data.hpp"
#include "test/wire/data.hpp"
#include "udapl/objects/memory.hpp"

#include <fmt/format.h>

#include <gtest/gtest.h>

namespace dapple::test {
namespace {

using verbs::Field;

Data marked(Bytes data, std::optional<std::uint32_t> mark, Field field) {
    return Data() + verbs::view(verbs::encode({data, mark}, field));
}

TEST(VerbsMark, ends_the_padding_or_follows_the_data) {
    const Data mark = hex("da991e01 02 123456");
    const std::pair<Field, std::size_t> paddings[] = {
        {Field::unpadded, 0}, {Field::request, 46}, {Field::reject, 138}, {Field::reply, 186}};
    for (const auto& [field, padding] : paddings) {
        const Data bytes = text("hi") + Data(padding) + mark;
        EXPECT_EQ(marked(text("hi"), 0x123456, field), bytes);
        EXPECT_EQ(Data() + verbs::decode(bytes).data, text("hi"));
        EXPECT_EQ(verbs::decode(bytes).mark, 0x123456U);
    }
}

TEST(VerbsMark, is_left_out_for_a_foreign_peer_or_for_lack_of_room) {
    EXPECT_EQ(marked(text("hi"), std::nullopt, Field::reply), text("hi"));
    EXPECT_EQ(marked(noise(48), 7, Field::request), noise(48) + hex("da991e01 30 000007"));
    EXPECT_EQ(marked(noise(49), 7, Field::request), noise(49));
}

TEST(VerbsMark, that_is_short_of_another_version_or_overstates_the_data_is_data) {
    for (const char* digits :
         {"", "da991e01 00 0000", "6869 da991e02 02 000007", "6869 da991e01 03 000007"}) {
        const Data bytes = hex(digits);
        EXPECT_FALSE(verbs::decode(bytes).mark) << digits;
        EXPECT_EQ(Data() + verbs::decode(bytes).data, bytes) << digits;
    }
}

TEST(VerbsReject, has_the_prefix_of_ofas_provider) {
    const Data bytes = hex("02000200 6e6f");
    EXPECT_EQ(Data() + verbs::view(verbs::with_reject_prefix(text("no"))), bytes);
    EXPECT_EQ(Data() + verbs::without_reject_prefix(bytes).value(), text("no"));
    EXPECT_TRUE(verbs::without_reject_prefix(Bytes(bytes).first(4)).value().empty());
    EXPECT_FALSE(verbs::without_reject_prefix(Bytes(bytes).first(3)));
    EXPECT_FALSE(verbs::without_reject_prefix(hex("02000201 6e6f")));
}

TEST(VerbsOffer, has_the_documented_layout) {
    const Data token = noise(16);
    const std::tuple<const char*, const char*, bool> offers[] = {
        {"00000000 00000000 0000ffff c0000207 1b58 01", "192.0.2.7:7000", true},
        {"20010db8 00000000 00000000 00000007 1b58 00", "[2001:db8::7]:7000", false}};
    for (const auto& [digits, listener, iwarp] : offers) {
        const Data bytes = token + hex(digits);
        const verbs::Offer offer = verbs::Offer::decode(bytes).value();
        EXPECT_EQ(Data() + offer.token, token);
        EXPECT_EQ(fmt::format("{}", offer.listener), listener);
        EXPECT_EQ(offer.iwarp, iwarp);
        EXPECT_EQ(offer.encode(), bytes);
        EXPECT_EQ(verbs::Offer::decode(bytes + text("more")).value().encode(), bytes);
        EXPECT_FALSE(verbs::Offer::decode(Bytes(bytes).first(bytes.size() - 1)));
    }
}

TEST(VerbsOffer, every_bit_of_the_token_counts_and_padding_does_not) {
    verbs::Token token{};
    std::ranges::copy(noise(token.size()), token.begin());
    EXPECT_TRUE(verbs::holds_token(token, token));
    EXPECT_TRUE(verbs::holds_token(Data() + token + Data(40), token));
    EXPECT_FALSE(verbs::holds_token(Bytes(token).first(15), token));
    for (std::size_t bit = 0; bit < 8 * token.size(); ++bit) {
        verbs::Token guess = token;
        guess[bit / 8] ^= std::byte{1} << bit % 8;
        EXPECT_FALSE(verbs::holds_token(guess, token)) << bit;
    }
}

TEST(VerbsContexts, one_that_the_device_issues_again_belongs_to_its_new_owner) {
    constexpr std::uint32_t key = 0x100, same_slot = key + (1 << 18);
    Regions regions;
    const Region stale{}, fresh{}, other{};
    Listing first(regions, regions.remote), second(regions, regions.remote),
        third(regions, regions.remote);
    first.publish(key, stale);
    second.publish(key, fresh);
    third.publish(same_slot, other);
    EXPECT_EQ(regions.remote.find(key), &fresh);
    first.revoke();
    EXPECT_EQ(regions.remote.find(key), &fresh);
    second.revoke();
    EXPECT_EQ(regions.remote.find(key), nullptr);
}

} // namespace
} // namespace dapple::test
