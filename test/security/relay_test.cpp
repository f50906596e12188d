// A relay between two processes that hold the key. It tampers with one of the caller's records.
#include "test/harness/network.hpp"
#include "test/security/keys.hpp"

#include <sys/socket.h>

namespace dapple::test {
namespace {

using Record = std::string;
constexpr std::size_t header_size = 5;

/// Gets a record and the next, and returns what to pass on instead of them.
struct Tampering {
    const char* name;
    std::string (*apply)(Record first, const Record& second);
    bool cuts = false; ///< after that, the relay closes in good order
};

std::string flipped(Record record, std::size_t at) {
    record[at] ^= 1;
    return record;
}

constexpr Tampering none{"none", [](Record a, const Record& b) { return a += b; }};
constexpr std::array<Tampering, 9> tamperings{{
    {"flip the type", [](Record a, const Record& b) { return flipped(std::move(a), 0) + b; }},
    {"flip the length", [](Record a, const Record& b) { return flipped(std::move(a), 4) + b; }},
    {"flip the data", [](Record a, const Record& b) { return flipped(std::move(a), 9) + b; }},
    {"flip the tag", [](Record a, const Record& b) { return a += flipped(b, b.size() - 1); }},
    {"replay", [](Record a, const Record& b) { return a += a + b; }},
    {"reorder", [](Record a, const Record& b) { return b + std::move(a); }},
    {"leave out", [](Record a, const Record& b) { return a = b; }},
    {"cut within", [](Record a, const Record&) { return a.erase(a.size() / 2); }, true},
    {"cut between", [](Record a, const Record&) { return a; }, true},
}};

class RecordRelay {
public:
    /// With `tampering` null, it closes before the record at `index`.
    RecordRelay(const Target& exit, int index, const Tampering* tampering)
        : thread_([=, this] {
              const Descriptor inner = listener_.accept();
              const Descriptor outer = dial(exit);
              std::thread back([&] { pass(outer, inner, -1, nullptr, seen_[1]); });
              pass(inner, outer, index, tampering, seen_[0]);
              back.join();
          }) {}

    const Target& entrance() const { return listener_.target; }

    /// Waits until the connection has ended, and returns all that it carried.
    std::string finish() {
        thread_.join();
        return seen_[0] + seen_[1];
    }

private:
    /// Empty at the end.
    static Record next_record(int from) {
        Record record(header_size, '\0');
        if (recv(from, record.data(), header_size, MSG_WAITALL) != header_size) return {};
        const ssize_t length = std::uint8_t(record[3]) << 8 | std::uint8_t(record[4]);
        record.resize(header_size + length);
        return recv(from, &record[header_size], length, MSG_WAITALL) == length ? record : "";
    }

    static void pass(int from, int to, int index, const Tampering* tampering, std::string& seen) {
        for (int count = 0; count != index || tampering; ++count) {
            Record record = next_record(from);
            if (record.empty()) break;
            seen += record;
            if (count == index) record = tampering->apply(record, next_record(from));
            send(to, record.data(), record.size(), MSG_NOSIGNAL);
            if (count == index && tampering->cuts) break;
        }
        shutdown(to, SHUT_WR);
        while (!next_record(from).empty()) continue;
    }

    Listener listener_;
    std::array<std::string, 2> seen_;
    std::thread thread_;
};

/// Both sides call it. The active one writes a MiB through the relay, and the connection must end
/// as `ending` says. Returns how much was placed.
std::size_t write_through(const Channel& peer, Host& host, const Tampering& tampering,
                          DAT_EVENT_NUMBER ending) {
    constexpr int record_in_the_write = 20;
    const std::string secret = "the private data";
    const Endpoint endpoint = host.make_ep();
    const Buffer buffer = host.make_buffer(mib);
    const DAT_RMR_TRIPLET sink = peer.exchange(buffer.remote());
    const Target target = peer.exchange(host.listen());
    if (peer.active) {
        RecordRelay relay(target, record_in_the_write, &tampering);
        OK(endpoint.connect(relay.entrance(), secret));
        endpoint.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        OK(endpoint.post_write(buffer.fill(), sink));
        const bool harmless = ending == DAT_CONNECTION_EVENT_DISCONNECTED;
        CHECK_EQ(endpoint.next_request().status == DAT_DTO_SUCCESS, harmless);
        if (harmless) OK(dat_ep_disconnect(endpoint, DAT_CLOSE_GRACEFUL_FLAG));
        endpoint.expect(ending);
        const std::string seen = relay.finish();
        for (const std::string& text : {secret, pattern(32, kib), std::string("MPA ID")}) {
            CHECK(seen.find(text) == seen.npos);
        }
        return peer.hear<std::size_t>();
    }
    OK(endpoint.accept(host.next_request(), secret));
    endpoint.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
    endpoint.expect(ending);
    const std::size_t placed = std::ranges::find(buffer.bytes(), 0) - buffer.bytes().begin();
    CHECK(buffer.slice(0, placed).holds() && buffer.slice(placed, mib - placed).blank());
    peer.tell(placed);
    return placed;
}

BARE_TEST(relay, one_that_only_listens_learns_nothing) {
    run_pair([](const Channel& peer) {
        Host host = host_with(old_key);
        CHECK_EQ(write_through(peer, host, none, DAT_CONNECTION_EVENT_DISCONNECTED), mib);
    });
}

BARE_TEST(relay, one_that_tampers_breaks_the_connection_and_places_no_wrong_byte) {
    const Setting quiet("DAPPLE_LOG", "error");
    run_pair([](const Channel& peer) {
        Host host = host_with(old_key);
        for (const Tampering& tampering : tamperings) {
            in_case(tampering.name);
            const std::size_t placed =
                write_through(peer, host, tampering, DAT_CONNECTION_EVENT_BROKEN);
            CHECK(placed > 0 && placed < mib / 2);
        }
    });
}

// Before its greeting, a peer owes no goodbye.
BARE_TEST(relay, a_cut_before_the_greeting_is_no_disconnect) {
    constexpr int record_after_the_request = 3;
    const Setting revision("DAPPLE_MPA", "1");
    const Host host = host_with(old_key);
    const Endpoint near = host.make_ep();
    const Endpoint far = host.make_ep();
    RecordRelay relay(host.listen(), record_after_the_request, nullptr);
    OK(near.connect(relay.entrance()));
    host.accept(far);
    for (const Endpoint& end : {far, near}) {
        end.expect(DAT_CONNECTION_EVENT_ESTABLISHED);
        end.expect(DAT_CONNECTION_EVENT_BROKEN);
    }
    relay.finish();
}

} // namespace
} // namespace dapple::test
