// The targets whose input goes straight to parsers: dat.conf and settings, what either provider
// reads as a connection starts, and a ring.
#include "dat/registry/conf.hpp"
#include "providers/verbs/codec/offer.hpp"
#include "providers/verbs/codec/private_data.hpp"
#include "test/fuzz/target.hpp"
#include "udapl/settings.hpp"

#include <boost/algorithm/string/case_conv.hpp>
#include <deque>

namespace dapple::test::fuzz {
namespace {

bool lies_in(Bytes part, Bytes whole) {
    return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

/// What an adapter reports of its settings must mean the same when it is read back.
void read_settings(std::string_view instance_data, std::string_view platform_data) try {
    const auto spelled = [](const Settings& settings) {
        std::string words;
        for (const auto& [name, value] : settings.attributes()) {
            words += fmt::format("{}={} ", name.substr(std::strlen("DAPPLE_SETTING_")), value);
        }
        return words;
    };
    const std::string words = spelled({instance_data, platform_data});
    check(spelled({"", words}) == words, "settings to survive being written out");
} catch (const Error&) {
    const std::string text =
        boost::to_lower_copy(fmt::format("{}{}", instance_data, platform_data));
    check(text.find("key") != text.npos || text.find("allow") != text.npos,
          "only a setting that keeps strangers out to fail the open");
}

void run_conf(Bytes input) {
    const std::string_view content(reinterpret_cast<const char*>(input.data()), input.size());
    const registry::Conf parsed = registry::parse_conf(content);
    check(parsed.problems.size() == std::min(parsed.problem_count, registry::max_problems),
          "every problem to be counted");
    for (const registry::Entry& entry : parsed.entries) {
        const std::string fields =
            entry.name + entry.library + entry.instance_data + entry.platform_data;
        check(!entry.name.empty() && entry.name.size() < DAT_NAME_MAX_LENGTH &&
                  fields.find('\0') == fields.npos,
              "an entry to fit C strings");
        read_settings(registry::with_port(entry.instance_data), entry.platform_data);
    }
    read_settings(content, registry::alias_settings(content, "ofa-v2-ib0").value_or(""));
}

std::vector<Data> conf_seeds() {
    return {
        text("dapple u2.0 nonthreadsafe default libdapple-verbs.so.2 dapple.2.0 \"\" \"\"\n"),
        text("# note\r\na u1.2 threadsafe nondefault l x.1.2 'lo 0' 'shm=off crc=on mpa=2'\r\n"),
        text("\uFEFFa\\ b k2.0 threadsafe default l x.1.2 \u201Clo 0\u201D\u00A0\"\" # note"),
        text("b u2.0 threadsafe default l x.2.0 \"::1 linger=7\" \"peer_timeout=9,log=off\""),
        text("other-? crc=off; ofa-v2-[a-z]* extension=ib fallback=off"),
        text("\xFF\xFE"),
    };
}

/// The frame that `input` begins with, found as a reader of a socket finds it.
std::optional<mpa::Frame> find_frame(mpa::FrameType type, Bytes input) {
    for (std::size_t have = 0; have <= input.size(); ++have) {
        const auto size = mpa::frame_size(type, input.first(have));
        if (!size) break;
        check(*size >= have && *size <= mpa::frame_header_size + mpa::max_private_data,
              "a frame's size to be bounded");
        if (*size > have) continue;
        const mpa::Frame frame = mpa::decode(type, input.first(have));
        const Data again = mpa::encode(frame);
        check(again.size() == have && mpa::encode(mpa::decode(type, again)) == again,
              "a frame to survive being written out");
        return frame;
    }
    return std::nullopt;
}

void await_end(const Endpoint& endpoint) {
    while (endpoint.next_connection_event() == established) {
    }
    check(!take_event(endpoint.connections), "a connection to end once");
}

void play_request(const Server& host, Bytes input) {
    Peer peer(host);
    peer.push(input, patience() * 1us);
    peer.send_fin();
    const auto request = find_frame(mpa::FrameType::request, input);
    if (!request) return check(peer.ends() && !take_event(host.arrivals), "garbage to be dropped");

    const ScopedEndpoint endpoint(host);
    OK(endpoint.accept(host.next_request()));
    const Data bytes = peer.read_frame();
    const mpa::Frame reply = find_frame(mpa::FrameType::reply, bytes).value();
    check(reply.revision == request->revision && (reply.crc || !request->crc) &&
              reply.enhancement.has_value() == request->enhancement.has_value(),
          "a Reply in kind");
    await_end(endpoint);
}

void play_reply(const Server& host, Bytes input) {
    static Responder responder;
    const ScopedEndpoint endpoint(host);
    Peer peer = responder.answer(endpoint, input);
    peer.send_fin();
    if (find_frame(mpa::FrameType::reply, input)) return await_end(endpoint);
    check(endpoint.next_connection_event() == DAT_CONNECTION_EVENT_NON_PEER_REJECTED,
          "garbage to fail the attempt");
}

/// As the verbs provider reads a request, a reply and a reject.
void read_private_data(Bytes input) {
    const verbs::MarkedData marked = verbs::decode(input);
    check(lies_in(marked.data, input), "the consumer's data to lie in what came");
    check(marked.mark || marked.data.size() == input.size(), "unmarked data to stay whole");
    if (marked.mark) {
        const verbs::PrivateData bytes = verbs::encode(marked, verbs::Field::unpadded);
        const verbs::MarkedData again = verbs::decode(verbs::view(bytes));
        check(again.mark == marked.mark && std::ranges::equal(again.data, marked.data),
              "a mark to survive being written out");
    }
    for (const Bytes reject : {input, marked.data}) {
        const auto data = verbs::without_reject_prefix(reject);
        check(!data || std::ranges::equal(verbs::with_reject_prefix(*data), reject),
              "a reject to lose only its prefix");
    }
}

void read_verbs_offer(Bytes input) {
    check(verbs::holds_token(input, {}) ==
              (input.size() >= 16 && Data() + input.first(16) == Data(16)),
          "a token to match only itself");
    const auto offer = verbs::Offer::decode(input);
    check(offer.has_value() == (input.size() >= 35), "an offer to be refused only if it is short");
    if (!offer) return;
    const Data again = offer->encode();
    check(std::ranges::equal(Bytes(again).first(34), input.first(34)) &&
              offer->iwarp == (input[34] != std::byte{}),
          "an offer to survive being written out");
}

void run_startup(Bytes input) {
    static const Server host("tcp-nocrc");
    read_private_data(input.first(std::min(input.size(), verbs::PrivateData::capacity())));
    read_verbs_offer(input);
    play_request(host, input);
    if (!input.empty()) play_reply(host, input); // no Reply at all means "try revision 1"
}

std::vector<Data> startup_seeds() {
    std::vector<Data> seeds;
    for (const char* digits :
         {"40 01 0000", "80 01 0002 6869", "00 02 0000", "20 01 0001 00", "10 02 0004 3fff 3fff",
          "10 02 0006 8004 c004 6869", "50 02 0004 c001 0001", "70 02 0004 0000 3ffe"}) {
        seeds.push_back(request_frame(digits));
        seeds.push_back(reply_frame(digits) + write_message(0, 0).fpdu());
    }
    // For the verbs provider: three marks, the last on a reject; a bare reject; two offers.
    seeds.insert(
        seeds.end(),
        {text("hi") + hex("da991e01 02 000001"), text("hi") + Data(46) + hex("da991e01 02 123456"),
         hex("02000200 6e6f") + Data(134) + hex("da991e01 06 000000"), hex("02000200 6e6f"),
         Data(16) + hex("00000000 00000000 0000ffff 7f000001 1b58 01"),
         noise(16) + hex("00000000 00000000 00000000 00000001 1b58 00")});
    return seeds;
}

enum class RingStep : U8 { write, read, scribble, count };

/// Until something scribbles on it a ring is a faithful queue. Afterwards it stays in bounds.
void run_ring(Bytes input) {
    static const Data source = noise(64 * kib);
    static const auto layout = std::make_unique<shm::Layout>();
    std::ranges::fill(mutable_bytes_of(layout->rings), std::byte{});
    shm::RingWriter writer(layout->rings[0], layout->bulk[0]);
    shm::RingReader reader(layout->rings[0], layout->bulk[0]);
    std::deque<Bytes> queued;
    bool scribbled = false;

    const auto write = [&](Bytes bytes) {
        PlainOutbound message(Header::make_tagged(Opcode::write, 1, 0), bytes);
        while (!message.finished() && writer.write(message)) {
            queued.push_back(bytes.first(bytes.size() - message.remaining));
            bytes = bytes.last(message.remaining);
        }
        check(scribbled || !queued.empty(), "an empty ring to have room");
    };
    const auto read = [&] {
        const auto record = reader.front();
        check(scribbled || record.has_value() != queued.empty(), "a record for each write");
        if (!record) return;
        const Bytes payload = record->payload;
        check(lies_in(payload, layout->rings[0].lines) || lies_in(payload, layout->bulk[0]),
              "a payload inside its ring");
        if (!scribbled) {
            check(payload.size() == queued[0].size() &&
                      std::memcmp(payload.data(), queued[0].data(), payload.size()) == 0,
                  "the payload that was written");
            queued.pop_front();
        }
        reader.pop();
    };

    try {
        for (Script script(input); !script.empty();) {
            switch (RingStep(script.number() % static_cast<U8>(RingStep::count))) {
            case RingStep::write: write(Bytes(source).last(script.number<U16>())); break;
            case RingStep::read:
                for (int count = script.number(); count > 0; --count) read();
                break;
            default: scribbled = true; scribble(script, *layout);
            }
        }
    } catch (const shm::Corrupt&) {
        check(scribbled, "an honest ring not to be called corrupt");
    }
}

std::vector<Data> ring_seeds() {
    std::vector<Data> seeds;
    const Data read_all = numbers(RingStep::read, U8{255});
    for (const U16 size : {0, 43, 1024, 1025, 40'000}) {
        Data lap;
        for (int i = 0; i < 16; ++i) lap += numbers(RingStep::write, size);
        seeds.push_back(lap + read_all + lap + read_all);
        for (const U16 place : {0, 8, 196, 214}) { // the positions, a size, a bulk piece
            seeds.push_back(lap + numbers(RingStep::scribble, place) + chunk(hex("4001")) +
                            read_all + lap);
        }
    }
    return seeds;
}

} // namespace

const FuzzTarget conf{"conf", run_conf, conf_seeds};
const FuzzTarget startup{"startup", run_startup, startup_seeds};
const FuzzTarget ring{"ring", run_ring, ring_seeds};

} // namespace dapple::test::fuzz
