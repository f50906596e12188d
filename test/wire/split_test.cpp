// TCP may cut the stream at any byte.
#include "test/wire/peer.hpp"

#include <sys/ioctl.h>

namespace dapple::test {
namespace {

/// Input for a live endpoint, with and without CRCs.
struct Split : Fixture {
    static constexpr std::array<std::string_view, 2> values{"40 01 0000", "00 01 0000"};

    /// Returns when Dapple has read the bytes, so that TCP cannot join them to the next.
    static void feed(Peer& peer, Bytes bytes) {
        const os::Address own = peer.socket.local_address();
        const auto is_other_end = [&](int descriptor) {
            sockaddr_in address{};
            socklen_t size = sizeof address;
            auto* generic = reinterpret_cast<sockaddr*>(&address);
            return getpeername(descriptor, generic, &size) == 0 &&
                   os::Address::from(generic) == own;
        };
        peer.write(bytes);
        CHECK(eventually([&] {
            int descriptor = 0;
            while (descriptor < 256 && !is_other_end(descriptor)) ++descriptor;
            int unread = 0;
            return ioctl(descriptor, FIONREAD, &unread) == 0 && unread == 0;
        }));
    }

    static void feed(Peer& peer, Bytes bytes, std::size_t split) {
        feed(peer, bytes.first(split));
        feed(peer, bytes.subspan(split));
    }

    Server host{"tcp-nocrc"};
    ScopedBuffer inbox{host, 20'000};
    ScopedBuffer region{host, 64};
};

SOLO_TEST_OF_EACH(Split, a_request_and_a_reply_at_every_byte) {
    const std::string digits = std::string(value.substr(0, 6)) + "0002 6869";
    Responder responder;
    for (std::size_t split = 1; split < request_frame(digits).size(); ++split) {
        Peer caller(host);
        feed(caller, request_frame(digits), split);
        DAT_CR_HANDLE request = host.next_request();
        DAT_CR_PARAM parameters{};
        OK(dat_cr_query(request, DAT_CR_FIELD_ALL, &parameters));
        CHECK_TEXT(
            std::string(static_cast<char*>(parameters.private_data), parameters.private_data_size),
            "hi");
        OK(dat_cr_reject(request, 0, nullptr));

        const ScopedEndpoint endpoint(host);
        Peer callee = responder.answer(endpoint, {});
        feed(callee, reply_frame(digits), split);
        const auto event = next_event(endpoint.connections).event_data.connect_event_data;
        CHECK_TEXT(std::string(static_cast<char*>(event.private_data), event.private_data_size),
                   "hi");
    }
}

SOLO_TEST_OF_EACH(Split, a_write_a_read_and_a_send_at_every_byte) {
    const ScopedEndpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint, value);
    for (std::uint32_t split = 1;; ++split) {
        const Data content = noise(13, split);
        const Data stream = write_message(region.rmr_context, 3, content).fpdu(peer.crc) +
                            read_request(split, region.rmr_context, 3, 13).fpdu(peer.crc) +
                            send_message(split, content).unfinished().fpdu(peer.crc) +
                            send_message(split, text("hello"), 13).fpdu(peer.crc);
        if (split == stream.size()) break;
        OK(endpoint.post_recv(inbox));
        feed(peer, stream, split);
        CHECK_EQ(peer.next().payload, content);
        CHECK_EQ(inbox.first(endpoint.next_receive().transfered_length), content + text("hello"));
    }
}

/// Without CRCs the middle of this is read straight into place, and its two ends are not.
SOLO_TEST_OF_EACH(Split, a_long_send_at_every_byte_near_its_ends) {
    const ScopedEndpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint, value);
    constexpr std::size_t size = 19'999;
    const Data source = noise(size + 300);
    for (std::uint32_t msn = 1; msn < 300; ++msn) {
        in_case(std::to_string(msn));
        const Data content = Data() + Bytes(source).subspan(msn, size);
        const Data stream = send_message(msn, content).fpdu(peer.crc);
        OK(endpoint.post_recv(inbox.slice(0, size)));
        const std::size_t start = std::min(msn, 100U);
        feed(peer, Bytes(stream).first(start));
        feed(peer, Bytes(stream).subspan(start), stream.size() - start - (300 - msn));
        CHECK_EQ(inbox.first(endpoint.next_receive().transfered_length), content);
    }
    CHECK_EQ(inbox.first(size + 1).back(), region.first(1).back()); // neither was ever written
}

/// Without CRCs, how a source is cut depends on its place in a page. The peer reads late, so the
/// socket also stops inside an FPDU.
SOLO_TEST_OF_EACH(Split, long_sends_from_every_place_near_the_start_of_a_page) {
    const ScopedEndpoint endpoint(host);
    Peer peer = Peer::established(host, endpoint, value);
    constexpr std::size_t size = 700'001;
    ScopedBuffer memory(host, size + 2 * smallest_page);
    const Data content = noise(size + 2 * smallest_page);
    memory.store(content);
    const std::size_t first = (-32 - reinterpret_cast<std::uintptr_t>(memory.data)) % smallest_page;
    for (std::size_t start = first; start < first + 64; start += 16) {
        for (std::size_t offset = start; offset < start + 16; ++offset) {
            OK(endpoint.post_send(memory.slice(offset, size)));
        }
        for (std::size_t offset = start; offset < start + 16; ++offset) {
            Data got;
            for (bool last = false; !last;) {
                const Message segment = peer.next();
                CHECK_EQ(segment.header.offset, got.size());
                got.insert(got.end(), segment.payload.begin(), segment.payload.end());
                last = segment.header.last();
            }
            CHECK(got == Data() + Bytes(content).subspan(offset, size));
            CHECK_EQ(endpoint.next_request().status, DAT_DTO_SUCCESS);
        }
    }
}

} // namespace
} // namespace dapple::test
