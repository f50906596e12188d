// The iWARP codec against the RFCs' vectors and against bytes captured from Linux's siw.
#include "test/wire/peer.hpp"

#include <gtest/gtest.h>
#include <numeric>
#include <random>

namespace dapple::test {
namespace {

using fpdu::Front;
using mpa::FrameType;
using rdmap::AtomicRequest;

Data sealed(fpdu::Framer& framer, const Message& message) {
    const Data ulpdu = message.ulpdu();
    Data bytes(fpdu::Framer::room_for(ulpdu.size()), std::byte{0xEE});
    std::ranges::copy(ulpdu, &bytes[fpdu::length_size]);
    bytes.resize(framer.seal(bytes.data(), ulpdu.size()));
    return bytes;
}

Data encoded(const auto& body) {
    return Data() + body.encode().bytes();
}

Message read_of(const rdmap::ReadRequest& request) {
    return untagged(Opcode::read_request, Queue::request, 1, encoded(request));
}

struct Vector {
    Message message;
    const char* digits;
    bool crc = true;
};

std::vector<Vector> fpdu_vectors() {
    return {
        {send_message(1, text("hello")),
         "00174143 00000000 00000000 00000001 00000000 68656c6c 6f000000 b990b10c"},
        {write_message(0, 0), "000ec140 00000000 00000000 00000000 a30572ab"},
        {read_of({0x11223344, 0x1000, 16, 0x55667788, 0x2000}),
         "002e4141 00000000 00000001 00000001 00000000 11223344 00000000 00001000 00000010"
         "55667788 00000000 00002000 a062dda9"},
        {untagged(Opcode::terminate, Queue::terminate, 1, encoded(rdmap::Terminate{Fault::crc})),
         "00164147 00000000 00000002 00000001 00000000 20020000 7fe42585"},
        // From siw.
        {send_message(1, Data(16)),
         "0022 4143 00000000 00000000 00000001 00000000 00000000000000000000000000000000 84609a12"},
        {read_of({0xaa6fba00, 0x555d849f7560, 13, 0x1100, 0x1000}),
         "002e 4141 00000000 00000001 00000001 00000000"
         "aa6fba00 0000555d849f7560 0000000d 00001100 0000000000001000 6df01ee8"},
        {write_message(0x2200, 0x2000, text("hello-iwarp!") + Data(1)),
         "001b c140 00002200 0000000000002000 68656c6c6f2d69776172702100 000000 cdc42877"},
        {write_message(1, 0), "000e c140 00000001 0000000000000000 00000000", false},
        {read_of({0, 0, 0, 1, 0}),
         "002e 4141 00000000 00000001 00000001 00000000"
         "00000000 0000000000000000 00000000 00000001 0000000000000000 00000000",
         false},
        {tagged(Opcode::read_response, 1, 0), "000e c142 00000001 0000000000000000 21a3e83e"},
    };
}

TEST(Crc, matches_rfc_7143) {
    std::array<std::uint8_t, 32> rising{};
    std::iota(rising.begin(), rising.end(), 0);
    const Data up = Data() + bytes_of(rising);
    EXPECT_EQ(fpdu::crc32c(Data(32)), 0x8a9136aa);
    EXPECT_EQ(fpdu::crc32c(Data(32, std::byte{0xff})), 0x62a8ab43U);
    EXPECT_EQ(fpdu::crc32c(up), 0x46dd794eU);
    EXPECT_EQ(fpdu::crc32c(Data(up.rbegin(), up.rend())), 0x113fdb5cU);
    EXPECT_EQ(fpdu::crc32c(text("123456789")), 0xe3069283);
}

TEST(Fpdu, is_sealed_as_in_the_vectors) {
    for (const auto& [message, digits, crc] : fpdu_vectors()) {
        fpdu::Framer framer(crc, false);
        EXPECT_EQ(sealed(framer, message), hex(digits)) << digits;
    }
}

TEST(Fpdu, is_whole_at_its_last_byte_and_not_before) {
    for (const auto& [message, digits, crc] : fpdu_vectors()) {
        SCOPED_TRACE(digits);
        const Data stream = hex(digits) + noise(9);
        for (std::size_t size = 0; size <= stream.size(); ++size) {
            const Data arrived = Data() + Bytes(stream).first(size);
            const Front front = fpdu::parse(arrived, crc);
            const bool whole = size >= hex(digits).size();
            ASSERT_EQ(front.state, whole ? Front::State::whole : Front::State::incomplete) << size;
            const bool has_header = size >= fpdu::length_size + message.header.size();
            EXPECT_EQ(ddp::decode(front.ulpdu),
                      has_header ? std::optional(message.header) : std::nullopt);
            if (!whole) continue;
            EXPECT_EQ(Data() + front.ulpdu.subspan(message.header.size()), message.payload);
        }
    }
}

TEST(Fpdu, no_flipped_bit_passes_the_crc) {
    for (const Vector& vector : fpdu_vectors()) {
        const Data good = vector.message.fpdu();
        for (std::size_t bit = 0; bit < 8 * good.size(); ++bit) {
            Data bad = good;
            bad[bit / 8] ^= std::byte{1} << bit % 8;
            EXPECT_NE(fpdu::parse(bad, true).state, Front::State::whole);
            if (bit < 8 * fpdu::length_size) continue;
            EXPECT_EQ(fpdu::parse(bad, false).state, Front::State::whole);
        }
    }
}

TEST(Markers, match_figures_5_and_6_of_rfc_5044) {
    fpdu::Framer framer(true, true);
    EXPECT_EQ(
        sealed(framer, send_message(1, Data(24))),
        hex("00000000 002a4143 00000000 00000000 00000001 00000000") + Data(24) + hex("52239983"));

    framer = {true, true};
    ASSERT_EQ(sealed(framer, send_message(1, Data(464))).size(), 0x1ecU);
    EXPECT_EQ(
        sealed(framer, send_message(2, Data(24))),
        hex("002a4143 00000000 00000000 00000002 00000000 00000014") + Data(24) + hex("84925898"));
}

TEST(Markers, one_between_fpdus_is_the_next_ones_and_one_before_a_crc_is_not) {
    fpdu::Framer framer(false, true);
    ASSERT_EQ(sealed(framer, send_message(1, Data(484))).size(), 512U);
    const Message second = send_message(2, noise(488));
    EXPECT_EQ(sealed(framer, second),
              hex("00000000 01fa") + second.ulpdu() + hex("000001fc 00000000"));
}

TEST(Mulpdu, follows_the_mss_within_the_limits_of_rfc_5044) {
    EXPECT_EQ(fpdu::mulpdu(1448, false), 1442U);
    EXPECT_EQ(fpdu::mulpdu(1451, false), 1442U);
    EXPECT_EQ(fpdu::mulpdu(1448, true), 1430U);
    EXPECT_EQ(fpdu::mulpdu(65483, false), 64768U);
    EXPECT_EQ(fpdu::mulpdu(0, false), 128U);
    EXPECT_EQ(fpdu::mulpdu(88, true), 128U);
}

TEST(Startup, frames_match_those_of_siw_and_are_whole_only_at_their_last_byte) {
    const Data six = text("sixsix");
    const Data version_word = hex("02000200");
    const auto frame = [](std::uint8_t revision, bool crc, std::optional<mpa::Enhancement> more) {
        return mpa::Frame{.revision = revision, .crc = crc, .enhancement = more};
    };
    const std::pair<const char*, mpa::Frame> vectors[] = {
        {"00 01 0000", frame(1, false, {})},
        {"40 01 0000", frame(1, true, {})},
        {"00 02 0000", frame(2, false, {})},
        {"10 02 0004 0001 0001", frame(2, false, {{1, 1}})},
        {"10 02 0004 0004 0008", frame(2, false, {{4, 8}})},
        {"10 02 0004 0008 0004", frame(2, false, {{8, 4}})},
        {"10 02 0004 8001 c001", frame(2, false, {{1, 1, true, false, true, true}})},
        {"50 02 0004 8001 c001", frame(2, true, {{1, 1, true, false, true, true}})},
        {"50 02 0004 8001 8001", frame(2, true, {{1, 1, true, false, true, false}})},
        {"50 02 0004 8001 4001", frame(2, true, {{1, 1, true, false, false, true}})},
        {"50 02 0004 c001 0001", frame(2, true, {{1, 1, true, true, false, false}})},
        {"c0 01 0000", {.markers = true, .crc = true}},
        {"60 01 0000", {.crc = true, .reject = true}},
        {"20 01 0004 02000200", {.reject = true, .private_data = version_word}},
        {"10 02 000a 0004 0002 736978736978",
         {.revision = 2, .enhancement = {{4, 2}}, .private_data = six}},
    };
    for (auto [digits, expected] : vectors) {
        for (const FrameType type : {FrameType::request, FrameType::reply}) {
            if (expected.reject && type == FrameType::request) continue;
            SCOPED_TRACE(digits);
            const Data bytes = (type == FrameType::request ? request_frame : reply_frame)(digits);
            expected.type = type;
            EXPECT_EQ(mpa::encode(expected), bytes);
            for (std::size_t size = 0; size <= bytes.size(); ++size) {
                EXPECT_EQ(mpa::frame_size(type, Data() + Bytes(bytes).first(size)),
                          size < mpa::frame_header_size ? mpa::frame_header_size : bytes.size());
            }
            const mpa::Frame decoded = mpa::decode(type, bytes);
            EXPECT_EQ(decoded.enhancement, expected.enhancement);
            EXPECT_EQ(mpa::encode(decoded), bytes);
        }
    }
}

TEST(Startup, a_bad_frame_is_refused_as_soon_as_it_shows) {
    const Data good = request_frame("40 01 0200");
    EXPECT_EQ(mpa::frame_size(FrameType::request, good), 532U);
    EXPECT_FALSE(mpa::frame_size(FrameType::reply, good));
    for (std::size_t size = 1; size <= 16; ++size) {
        Data start = Data() + Bytes(good).first(size);
        start.back() ^= std::byte{0x20};
        EXPECT_FALSE(mpa::frame_size(FrameType::request, start)) << size;
    }
    for (const char* digits : {"40 00 0000", "40 03 0000", "40 01 0201", "10 02 0003"}) {
        EXPECT_FALSE(mpa::frame_size(FrameType::request, request_frame(digits))) << digits;
    }
}

TEST(Terminate, has_the_layout_of_rfc_5040) {
    const rdmap::ReadRequest request{1, 2, 3, 4, 5};
    const Message read = read_of(request);
    const Message write = write_message(7, 8);
    const Message send = send_message(9);
    const std::pair<rdmap::Terminate, Data> vectors[] = {
        {{Fault::crc}, hex("2002 0000")},
        {{Fault::tagged_invalid_stag, write.header, 13}, hex("1100 c000 001b") + write.ulpdu()},
        {{Fault::source_invalid_stag, read.header, 28, request},
         hex("0100 e000 002e") + read.ulpdu()},
        {{Fault::no_buffer, send.header, 16}, hex("1202 c000 0022") + send.ulpdu()},
        {{Fault::stream_catastrophe, send.header, 0}, hex("0207 c000 0012") + send.ulpdu()},
    };
    for (const auto& [terminate, bytes] : vectors) {
        EXPECT_EQ(encoded(terminate), bytes);
        EXPECT_EQ(rdmap::Terminate::decode(bytes).fault, terminate.fault);
    }
    EXPECT_EQ(rdmap::Terminate::decode(hex("20")).fault, Fault::unspecified);
}

TEST(Terminate, the_misordered_control_words_of_siw_are_still_read) {
    for (const char* word : {"02020000", "11000300", "10000700", "21020300", "20070300"}) {
        const Fault fault = rdmap::Terminate::decode(hex(word)).fault;
        EXPECT_EQ(static_cast<unsigned>(fault), std::stoul(word, nullptr, 16) >> 16);
        EXPECT_STRNE(describe(fault), "");
    }
}

TEST(Bodies, are_decoded_as_they_are_encoded) {
    const auto again = []<class Body>(const Body& body, const char* digits) {
        EXPECT_EQ(encoded(body), hex(digits));
        EXPECT_EQ(encoded(Body::decode(hex(digits))), hex(digits));
    };
    again(rdmap::ReadRequest{1, 2, 3, 4, 5},
          "00000001 0000000000000002 00000003 00000004 0000000000000005");
    again(AtomicRequest{2, 3, 4, 5, 6, 7, 8, 9},
          "00000002 00000003 00000004 0000000000000005 0000000000000006 0000000000000007"
          "0000000000000008 0000000000000009");
    again(rdmap::AtomicResponse{1, 2}, "00000001 0000000000000002");
    again(rdmap::Immediate{0x01020304}, "01020304 00000000");
}

TEST(Atomics, fetch_add_drops_the_carry_out_of_each_masked_bit) {
    std::mt19937_64 random(1);
    for (int round = 0; round < 10'000; ++round) {
        const std::uint64_t value = random();
        AtomicRequest add{.code = AtomicRequest::fetch_add, .operand = random()};
        ASSERT_EQ(add.apply(value), value + add.operand);

        add.operand_mask = random();
        for (int thinning = round % 4; thinning > 0; --thinning) add.operand_mask &= random();
        std::uint64_t expected = 0;
        for (std::uint64_t bit = 0, carry = 0; bit < 64; ++bit) {
            const std::uint64_t sum = (value >> bit & 1) + (add.operand >> bit & 1) + carry;
            expected |= (sum & 1) << bit;
            carry = add.operand_mask >> bit & 1 ? 0 : sum >> 1;
        }
        ASSERT_EQ(add.apply(value), expected);
    }
}

TEST(Atomics, compare_swap_compares_and_swaps_only_masked_bits) {
    const AtomicRequest swap{.code = AtomicRequest::compare_swap,
                             .operand = 0xAAAA'BBBB'CCCC'DDDD,
                             .operand_mask = 0xFFFF'0000'0000'00FF,
                             .comparand = 0x9999'2222'9999'9999,
                             .comparand_mask = 0x0000'FFFF'0000'0000};
    EXPECT_EQ(swap.apply(0x1111'2222'3333'4444), 0xAAAA'2222'3333'44DD);
    EXPECT_EQ(swap.apply(0x1111'2223'3333'4444), 0x1111'2223'3333'4444U);
}

TEST(ControlMessages, are_told_from_other_writes) {
    const Control control{Kind::ready, 0xABCDEF};
    EXPECT_EQ(control.offset(), 0xDA991E'01'03'ABCDEF);
    EXPECT_EQ(Control::from(control.as_write()).value().offset(), control.offset());
    EXPECT_FALSE(Control::from(Control::stag + 1, control.offset()));
    EXPECT_FALSE(Control::from(Control::stag, control.offset() ^ 1ULL << 40));
    EXPECT_FALSE(
        Control::from(tagged(Opcode::read_response, Control::stag, control.offset()).header));
}

} // namespace
} // namespace dapple::test
