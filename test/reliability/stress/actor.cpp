// Several threads call the whole API at random, on objects that they share and free at any time.
// The seed fixes each thread's choices, but not how the threads interleave.
#include "test/reliability/stress/actor.hpp"

#include <mutex>

namespace dapple::test {
namespace {

constexpr int threads = 4;
constexpr int steps_per_round = 3000;
constexpr int steps_after_close = 8;
constexpr std::uint64_t orderly_mark = 0x0d0d;

Buffer registered_with(const Host& host, Buffer buffer) {
    OK(buffer.create_lmr(host.ia, host.pz));
    return buffer;
}

bool is_endpoint(Type type) {
    return type == Type::ep || type == Type::connected_ep;
}

} // namespace

Round::Round()
    : memory(registered_with(subject, keeper.make_buffer(Ledger::memory_size))), ledger(memory) {
    DAT_PSP_HANDLE psp = nullptr;
    OK(dat_psp_create_any(ia, &service.qualifier, evds[0], DAT_PSP_CONSUMER_FLAG, &psp));
}

void Round::close() {
    const std::lock_guard guard(closing);
    subject.close();
}

DAT_RETURN Actor::perform(const Action& action) {
    picked_wrong_type_ = false;
    const DAT_RETURN result = action.perform(*this);
    if (is(result, DAT_INTERNAL_ERROR) || is(result, DAT_NOT_IMPLEMENTED)) {
        fail(fmt::format("{} returned {:#x}", action.name, result));
    }
    if (picked_wrong_type_ && result == DAT_SUCCESS) {
        fail(fmt::format("{} took a handle of the wrong type", action.name));
    }
    return result;
}

DAT_HANDLE Actor::pick(Type type) {
    Type other = random.one_in(30) ? any_type() : type;
    // The two extensions use the same numbers, so each would take the other's call for its own.
    if ((type == Type::ssp && is_endpoint(other)) || (other == Type::ssp && is_endpoint(type))) {
        other = type;
    }
    DAT_HANDLE handle = pool(other).pick(random);
    if (handle && other != type && !(is_endpoint(other) && is_endpoint(type))) {
        picked_wrong_type_ = true;
    }
    return handle;
}

Target Actor::some_target() {
    const DAT_CONN_QUAL qualifier = round.qualifiers.pick(random);
    return qualifier == 0 || random.one_in(3) ? round.service
                                              : Target{round.service.storage, qualifier};
}

DAT_EP_HANDLE Actor::make_endpoint(Manner manner) {
    const bool wild = manner == Manner::wild;
    const bool picked_wrong_type = picked_wrong_type_;
    DAT_EP_HANDLE ep = nullptr;
    DAT_PZ_HANDLE pz = wild ? some_pz() : round.subject.pz;
    DAT_EVD_HANDLE connection = wild ? some_evd() : lasting_evd();
    const DAT_EP_ATTR attributes{.service_type = DAT_SERVICE_TYPE_RC,
                                 .max_recv_dtos = 64,
                                 .max_request_dtos = 64,
                                 .max_rdma_read_out = static_cast<DAT_COUNT>(random.magnitude(4))};
    ++round.objects_made;
    if (!random.one_in(4) ||
        dat_ep_create_with_srq(round.ia, pz, lasting_evd(), lasting_evd(), connection,
                               pick(Type::srq), &attributes, &ep) != DAT_SUCCESS) {
        dat_ep_create(round.ia, pz, lasting_evd(), lasting_evd(), connection, &attributes, &ep);
    }
    picked_wrong_type_ = picked_wrong_type;
    if (ep && wild) pool(Type::ep).add(ep);
    if (ep && !wild) dat_set_consumer_context(ep, cookie_of(orderly_mark));
    return ep;
}

DAT_RETURN Actor::post(Ledger::Kind kind, DAT_RETURN (*call)(Actor&, const Ledger::Entry&)) {
    Ledger::Entry& entry = round.ledger.open(kind, random);
    for (Buffer* buffer : {&entry.source, &entry.sink}) {
        if (random.one_in(10)) buffer->lmr_context = round.local_keys.pick(random);
        if (random.one_in(400)) buffer->rmr_context = round.remote_keys.pick(random);
    }
    const DAT_RETURN result = call(*this, entry);
    entry.accepted = result == DAT_SUCCESS;
    return result;
}

DAT_RETURN Actor::take(DAT_RETURN result, const DAT_EVENT& event) {
    if (result != DAT_SUCCESS) return result;
    if (event.event_number == DAT_CONNECTION_REQUEST_EVENT) {
        answer(event.event_data.cr_arrival_event_data.cr_handle);
    } else if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
        welcome(event.event_data.connect_event_data.ep_handle);
    } else {
        round.ledger.account_for(event);
    }
    return result;
}

void Actor::answer(DAT_CR_HANDLE cr) {
    round.objects_made += 2; // it may have brought an endpoint
    DAT_CR_PARAM request;
    if (dat_cr_query(cr, DAT_CR_FIELD_ALL, &request) != DAT_SUCCESS) return;
    if (request.private_data_size == 0) {
        dat_cr_accept(cr, make_endpoint(Manner::orderly), 0, nullptr);
        return;
    }
    pool(Type::cr).add(cr);
    if (request.local_ep_handle) pool(Type::ep).add(request.local_ep_handle);
    if (request.local_ep_handle && random.one_in(2)) dat_cr_accept(cr, nullptr, 0, nullptr);
}

void Actor::welcome(DAT_EP_HANDLE ep) {
    const std::shared_lock guard(round.closing);
    DAT_CONTEXT mark;
    if (dat_get_consumer_context(ep, &mark) != DAT_SUCCESS) return;
    if (mark.as_64 == orderly_mark) {
        Endpoint{ep}.expect_path(options().path.empty() ? options().ia_name : options().path);
        OK(dat_set_consumer_context(ep, {}));
        ++round.connections;
    }
    pool(Type::connected_ep).add(ep);
}

namespace {

class Stress {
public:
    Stress() : successes_(actions().size()) {
        for (std::size_t index = 0; index < actions().size(); ++index) {
            lottery_.insert(lottery_.end(), actions()[index].weight, index);
        }
    }

    void run_round() {
        Round round;
        std::atomic<bool> closed = false;
        std::vector<std::thread> crew(threads);
        for (std::thread& thread : crew) {
            thread = std::thread([&, stream = streams_++] {
                Actor actor(round, stream);
                for (int n = 0; n < steps_per_round && !closed && !round.is_over(); ++n)
                    step(actor);
                if (!closed.exchange(true)) round.close();
                for (int n = 0; n < steps_after_close; ++n) step(actor);
            });
        }
        for (std::thread& thread : crew) thread.join();
        for (DAT_EVD_HANDLE evd : round.evds) {
            for (DAT_EVENT event; dat_evd_dequeue(evd, &event) == DAT_SUCCESS;) {
                round.ledger.account_for(event);
            }
        }
        operations_ += round.ledger.audit();
        connections_ += round.connections;
    }

    /// Null once every action has succeeded, but for those that a device says it lacks.
    const char* unproven() const {
        const auto zero = std::find(successes_.begin(), successes_.end(), 0U);
        return zero == successes_.end() ? nullptr : actions()[zero - successes_.begin()].name;
    }

    void report() const {
        print_figure("{} rounds, {} steps, {} ends of connections on {}, {} successful operations",
                     streams_ / threads, steps_.load(), connections_, options().ia_name,
                     operations_);
        CHECK(connections_ > 0 && operations_ > 0);
    }

private:
    void step(Actor& actor) {
        const std::size_t index = lottery_[actor.random.below(lottery_.size())];
        const DAT_RETURN result = actor.perform(actions()[index]);
        const bool proven = result == DAT_SUCCESS ||
                            (options().path == "verbs" && is(result, DAT_MODEL_NOT_SUPPORTED));
        // Relaxed, so that counting orders nothing that ThreadSanitizer should see unordered.
        successes_[index].fetch_add(proven, std::memory_order_relaxed);
        steps_.fetch_add(1, std::memory_order_relaxed);
    }

    std::vector<std::size_t> lottery_;
    std::vector<std::atomic<std::size_t>> successes_;
    std::atomic<std::size_t> steps_ = 0;
    std::uint64_t streams_ = 0;
    std::size_t operations_ = 0;
    std::size_t connections_ = 0;
};

BARE_TEST(stress, random_calls_from_several_threads) {
    setenv("DAPPLE_LOG", "error", 0); // it breaks connections all the time
    set_limit(RLIMIT_NOFILE, 4096);
    const auto start = Clock::now();
    Stress stress;
    stress.run_round();
    const int descriptors = count_descriptors();
    for (int round = 1;
         round < 10 || stress.unproven() ||
         (options().long_form && Clock::now() - start < Seconds(options().long_form_seconds));
         ++round) {
        if (round > 300 && stress.unproven()) {
            fail(fmt::format("{} never succeeded", stress.unproven()));
        }
        stress.run_round();
        CHECK_EQ(count_descriptors(), descriptors);
        CHECK_EQ(count_shared_segments(), 0);
    }
    stress.report();
}

} // namespace
} // namespace dapple::test
