// The targets whose input is a script for both ends of a live connection: what the peer sends, and
// what Dapple's consumer does meanwhile. Whatever the script, the connection ends once, every
// operation completes once, and no byte changes that the peer has no right to.
#include "test/fuzz/target.hpp"

namespace dapple::test::fuzz {
namespace {

enum class Step : U8 {
    segment,
    raw_bytes,
    post_receive,
    post_send,
    post_read,
    post_atomic,
    post_write,
    bind,
    revoke,
    disconnect,
    // Only for the target `control_target`.
    control,
    offer,
    accept_offer,
    scribble,
    count,
};

/// Keys are random, so a script writes "KEY" and one of these wherever it wants one.
enum class Key : U8 { open, read_only, other_zone, window };

constexpr U32 token(Key key) {
    return 0x4B455900 | static_cast<U8>(key);
}

// The first byte of a script.
constexpr U8 with_crc = 1;
constexpr U8 with_markers = 2;
constexpr U8 with_rtr = 4;
constexpr U8 as_responder = 8; // the peer is

constexpr std::size_t region_size = 66'000;
constexpr int max_steps = 100;

class Session {
public:
    Session(const Server& host, DAT_PZ_HANDLE other_zone, Bytes input)
        : script_(input),
          open_(host, region_size),
          read_only_(host, 64, DAT_MEM_PRIV_REMOTE_READ_FLAG),
          foreign_(host, 64, every_right, other_zone),
          windowed_(host, 64),
          endpoint_(host, 2),
          peer_(connect(host)) {}

    void play(Step limit) {
        for (int steps = 0; steps < max_steps && !script_.empty() && !stalled_; ++steps) {
            take(Step(script_.number() % static_cast<U8>(limit)));
            advance();
        }
        finish();
    }

private:
    Peer connect(const Server& host) {
        static Responder responder;
        const U8 options = script_.number();
        const unsigned flags =
            (options & with_crc ? 0x40 : 0) | (options & with_markers ? 0x80 : 0);
        const std::string frame = options & with_rtr
                                      ? fmt::format("{:02x} 02 0004 8004 4004", flags | 0x10)
                                      : fmt::format("{:02x} 01 0000", flags);
        if (!(options & as_responder)) {
            Peer peer(host);
            peer.call(host, endpoint_, frame);
            return peer;
        }
        OK(endpoint_.connect(loopback(responder.port())));
        Peer peer = responder.accept();
        peer.crc =
            mpa::decode(mpa::FrameType::request, peer.read_frame()).crc || options & with_crc;
        peer.markers = options & with_markers;
        peer.write(reply_frame(frame));
        peer.next();
        return peer;
    }

    void take(Step step) {
        switch (step) {
        case Step::segment: return send_segment();
        case Step::raw_bytes: return write(script_.chunk());
        case Step::bind:
            if (endpoint_.state() != DAT_EP_STATE_CONNECTED || window_ != 0) return;
            return bind();
        case Step::revoke: return open_.revoke();
        case Step::disconnect:
            return OK(dat_ep_disconnect(endpoint_.handle, DAT_CLOSE_FLAGS(script_.number() & 1)));
        case Step::control: return send_control();
        case Step::offer: return offer();
        case Step::accept_offer: return accept_offer();
        case Step::scribble:
            if (!ring_) return;
            scribble(script_, ring_->layout);
            return ring_->ring_doorbell();
        default: return post(step);
        }
    }

    void write(Bytes bytes) { stalled_ |= peer_.push(bytes, 20ms) < bytes.size(); }

    /// Its start is from the script, and zeros may follow. Over TCP it arrives in two parts.
    void send_segment() {
        Data ulpdu = with_keys(script_.chunk());
        ulpdu.resize(std::min<std::size_t>(ulpdu.size() + script_.number<U16>(), 0xFFFF));
        const std::size_t split = script_.number();
        if (const auto header = ddp::decode(ulpdu); header && ring_ && endpoint_.path() == "shm") {
            try {
                ring_->send({*header, Data() + Bytes(ulpdu).subspan(header->size())});
            } catch (const shm::Corrupt&) {
                // The script has scribbled on what its own writer reads.
            }
            return;
        }
        Data bytes = Data(fpdu::length_size) + ulpdu;
        bytes.resize(fpdu::size_for(ulpdu.size()));
        fpdu::Framer(peer_.crc, false).seal(bytes.data(), ulpdu.size());
        const std::size_t first = bytes.size() * split / 256;
        write(Bytes(bytes).first(first));
        if (first > 0) advance();
        write(Bytes(bytes).subspan(first));
    }

    Data with_keys(Bytes bytes) const {
        const std::array keys{open_.rmr_context, read_only_.rmr_context, foreign_.rmr_context,
                              window_};
        Data result = Data() + bytes;
        for (std::size_t at = 0; at + sizeof(U32) <= bytes.size(); ++at) {
            const U32 index = wire::Reader(&bytes[at]).get<U32>() - token(Key::open);
            if (index < keys.size()) wire::Writer(&result[at]).put(keys[index]);
        }
        return result;
    }

    /// The memory is the region's two ends. A post that is refused counts for nothing.
    void post(Step step) {
        const std::size_t size = script_.number<U16>();
        std::array local{open_.slice(region_size - size / 2, size / 2).local(),
                         open_.slice(0, size - size / 2).local()};
        const DAT_RMR_TRIPLET remote{0, static_cast<DAT_SEG_LENGTH>(size), 7};
        DAT_EP_HANDLE ep = endpoint_.handle;
        const DAT_RETURN result =
            step == Step::post_receive ? dat_ep_post_recv(ep, 2, local.data(), {}, {})
            : step == Step::post_send  ? dat_ep_post_send(ep, 2, local.data(), {}, {})
            : step == Step::post_write
                ? dat_ep_post_rdma_write(ep, 2, local.data(), {}, &remote, {})
            : step == Step::post_read
                ? dat_ep_post_rdma_read(ep, 2, local.data(), {}, &remote, {})
                : dat_ib_post_fetch_and_add(ep, 1, local.data(), {}, &remote, {});
        posted_ += result == DAT_SUCCESS;
    }

    void bind() {
        window_ = endpoint_.bind(windowed_);
        ++posted_;
    }

    void send_control() {
        const Kind kind{script_.number()};
        const U8 value = script_.number();
        write(control_message({kind, value}, script_.chunk()).fpdu(peer_.crc));
    }

    /// An offer that Dapple can follow, to a socket of our own.
    void offer() {
        if (offered_) return;
        const Data secrets = noise(2 * RingPeer::secret_size, peer_.socket.local_address().port());
        offered_ = os::Socket(AF_UNIX);
        offered_.bind(RingPeer::socket_name(secrets));
        offered_.listen();
        write(control_message({Kind::offer}, secrets + text(view_)).fpdu(peer_.crc));
    }

    /// Takes up Dapple's offer, rightly or with one bit of the token wrong.
    void accept_offer() {
        const bool wrong = script_.number() & 1;
        while (offer_due_ && peer_.absorb(20ms)) advance();
        if (offer_.empty() || endpoint_.state() != DAT_EP_STATE_COMPLETION_PENDING) return;
        offer_[RingPeer::secret_size] ^= std::byte{wrong};
        try {
            ring_.emplace(std::exchange(offer_, {}));
        } catch (const Error&) {
            return; // the offer has just been withdrawn
        }
        peer_.absorb(20ms); // the verdict
    }

    /// Lets Dapple take its input, and reads its output.
    void advance() {
        completed_ += take_event(endpoint_.receives);
        completed_ += take_event(endpoint_.requests);
        while (peer_.absorb(0s)) {
        }
        while (peer_.has_message()) notice(peer_.next());
        if (peer_.markers) peer_.discard();
    }

    void notice(const Message& message) {
        const auto control = Control::from(message.header);
        if (!control) return;
        if (control->kind == Kind::offer) offer_ = message.payload;
        // An offer comes from a timer. Whatever the peer sends meanwhile may call it off.
        offer_due_ = control->kind == Kind::hello && (control->value & Control::move_bits) != 0;
    }

    void finish() {
        if (stalled_) peer_.reset();
        if (!stalled_) peer_.send_fin();
        ring_.reset();
        offered_ = {};
        // A graceful disconnect may be waiting for output that only our reading lets through,
        // and the peer's last Sends for receives.
        check(eventually([&] {
                  advance();
                  posted_ += dat_ep_post_recv(endpoint_, 0, nullptr, {}, {}) == DAT_SUCCESS;
                  return endpoint_.state() == DAT_EP_STATE_DISCONNECTED;
              }),
              "the connection to end");
        if (endpoint_.next_connection_event() == established) endpoint_.next_connection_event();
        check(!take_event(endpoint_.connections), "the connection to end once");
        while (take_event(endpoint_.receives) || take_event(endpoint_.requests)) ++completed_;
        check(completed_ == posted_, "every operation to complete once");
        check(open_.guards_intact() && windowed_.guards_intact(), "no write outside a region");
        check(read_only_.untouched() && foreign_.untouched(), "no write without the right");
    }

    Script script_;
    ScopedBuffer open_;
    ScopedBuffer read_only_;
    ScopedBuffer foreign_;
    ScopedBuffer windowed_;
    DAT_RMR_CONTEXT window_ = 0;
    ScopedEndpoint endpoint_;
    Peer peer_;
    std::string view_ =
        fmt::format("{} {}", peer_.socket.local_address(), peer_.socket.remote_address());
    bool stalled_ = false;
    int posted_ = 0;
    int completed_ = 0;

    bool offer_due_ = false;
    Data offer_;
    std::optional<RingPeer> ring_;
    os::Socket offered_;
};

void run_stream(Bytes input) {
    static const Server host("tcp-nocrc");
    static DAT_PZ_HANDLE other_zone = host.make_pz();
    Session(host, other_zone, input).play(Step::control);
}

void run_control(Bytes input) {
    static const Server host("shm");
    static DAT_PZ_HANDLE other_zone = host.make_pz();
    Session(host, other_zone, input).play(Step::count);
}

Data segment(const Message& message, U16 zeros = 0, U8 split = 0) {
    return numbers(Step::segment) + chunk(message.ulpdu()) + numbers(zeros, split);
}

Data control(Kind kind, U8 value = 0) {
    return numbers(Step::control, kind, value) + chunk({});
}

/// Scripts for a connection that is established.
std::vector<Data> conversations() {
    const Data receive = numbers(Step::post_receive, U16{60'000});
    const Data hello = text("hello");
    Message invalidate = untagged(Opcode::send_invalidate, Queue::send, 1, hello);
    invalidate.header.stag = token(Key::window);
    const rdmap::AtomicRequest swap{2, 1, token(Key::open), 8, 1, ~0ULL, 0, 1};
    return {
        receive + segment(send_message(1, hello).unfinished()) + segment(send_message(1, hello, 5)),
        receive + segment(send_message(1), 50'000, 30),
        segment(send_message(1, hello)) + segment(write_message(token(Key::open), 0, hello)) +
            receive,
        segment(write_message(token(Key::open), 6000), 60'000, 10) + receive +
            segment(untagged(Opcode::immediate, Queue::send, 1), 8),
        segment(read_request(1, token(Key::read_only), 0, 64)) +
            segment(read_request(2, token(Key::open), 0, region_size)) + numbers(Step::revoke),
        segment(fetch_add(1, token(Key::open), 8, 1)) +
            segment(untagged(Opcode::atomic_request, Queue::request, 2, swap.encode().bytes())),
        numbers(Step::post_read, U16{20'000}) +
            segment(tagged(Opcode::read_response, 1, 0), 20'000, 20),
        numbers(Step::post_atomic, U16{16}) +
            segment(untagged(Opcode::atomic_response, Queue::atomic_response, 1, hex("00000001")),
                    8),
        numbers(Step::bind) + receive + segment(write_message(token(Key::window), 0, hello)) +
            segment(invalidate) + segment(write_message(token(Key::other_zone), 0, hello)),
        numbers(Step::post_read, U16{8}, Step::post_send, U16{40'000}, Step::disconnect, U8{1}) +
            segment(untagged(Opcode::terminate, Queue::terminate, 1, hex("0100 0000"))),
        receive + numbers(Step::revoke, Step::raw_bytes) + chunk(send_message(1, hello).fpdu()),
    };
}

std::vector<Data> stream_seeds() {
    std::vector<Data> seeds;
    for (const U8 options : std::array<U8, 4>{0, with_crc, with_markers, as_responder}) {
        for (const Data& script : conversations()) {
            seeds.push_back(numbers(options) + segment(write_message(0, 0)) + script);
        }
    }
    return seeds;
}

std::vector<Data> control_seeds() {
    const Data proposal = numbers(with_rtr) + segment(marked_rtr({Kind::hello, 1}));
    const Data moved = proposal + numbers(Step::accept_offer, U8{0}) + control(Kind::ready);
    const Data choice = numbers(U8{with_rtr | as_responder}) + control(Kind::hello, 1) +
                        segment(tagged(Opcode::read_response, 1, 0));
    std::vector<Data> seeds{
        numbers(U8{0}) + control(Kind::hello) + control(Kind::goodbye),
        numbers(U8{0}) + segment(control_message({Kind::hello, Control::acknowledges_writes})) +
            numbers(Step::post_write, U16{8}, Step::post_write, U16{8}) +
            control(Kind::acknowledgement, 1) + control(Kind::goodbye, 2),
        proposal + control(Kind::decline) + control(Kind::goodbye),
        proposal + numbers(Step::accept_offer, U8{1}) + control(Kind::ready),
        moved + numbers(Step::scribble, U16{192}) + chunk(hex("00000080 1e00 0100 c140")),
        moved + numbers(Step::scribble, U16{0}) + chunk(hex("ffffffff")) +
            segment(send_message(1), 2000),
        moved + segment(control_message({Kind::goodbye})),
        choice + numbers(Step::offer) + control(Kind::ready) + numbers(Step::post_send, U16{2000}),
        choice + numbers(Step::offer) + control(Kind::decline),
        choice + numbers(Step::control, Kind::offer, U8{0}) + chunk(noise(40)),
    };
    for (const Data& script : conversations()) seeds.push_back(moved + script);
    return seeds;
}

} // namespace

const FuzzTarget stream{"stream", run_stream, stream_seeds};
const FuzzTarget control_target{"control", run_control, control_seeds};

} // namespace dapple::test::fuzz
