// The threads of the stress test, and what they share for one round.
#pragma once

#include <array>
#include <shared_mutex>

#include "test/harness/network.hpp"
#include "test/reliability/stress/ledger.hpp"

namespace dapple::test {

/// A few recent values. Nothing is ever taken out, so many of them are stale.
template <class T>
class Pool {
public:
    void add(T value) { slots_[added_++ % slots_.size()] = value; }
    T pick(Random& random) const { return slots_[random.below(slots_.size())]; }

private:
    std::array<std::atomic<T>, 6> slots_{};
    std::atomic<std::size_t> added_ = 0;
};

enum class Type { pz, lmr, rmr, evd, cno, ep, connected_ep, srq, psp, rsp, csp, ssp, cr, count };

struct Round {
    Round();

    /// Closes the subject under the other threads' feet.
    void close();
    /// A handle's value comes back after 4,096 frees, and would then be stale no longer.
    bool is_over() const { return objects_made > 3000 || ledger.nearly_full(); }

    Host keeper;  // owns the memory and `evds`, so that what the close flushes can be counted
    Host subject; // owns all else
    DAT_IA_HANDLE ia = subject.ia;
    std::array<DAT_EVD_HANDLE, 2> evds{keeper.make_evd(every_event), keeper.make_evd(every_event)};
    Buffer memory;
    Ledger ledger;
    Target service = target_at(subject.limits.ia_address_ptr, 0); // a PSP that lasts the round
    Listener plain_listener;

    std::array<Pool<DAT_HANDLE>, static_cast<int>(Type::count)> handles;
    Pool<std::uint32_t> local_keys;
    Pool<std::uint32_t> remote_keys;
    Pool<DAT_CONN_QUAL> qualifiers;
    std::atomic<int> objects_made = 0;
    std::atomic<int> connections = 0;

    std::shared_mutex closing; // held while reading memory that the subject owns
};

class Actor;

struct Action {
    const char* name;
    std::size_t weight;
    DAT_RETURN (*perform)(Actor&);
};

std::span<const Action> actions();

/// An orderly connection is left alone until it is established, so its path is certain.
/// A wild one may be disturbed at any time, and shows it by having private data.
enum class Manner { orderly, wild };

class Actor {
public:
    Actor(Round& its_round, std::uint64_t stream) : round(its_round), random(stream) {}

    DAT_RETURN perform(const Action& action);
    /// Passes on `result`, and handles `event` if that is a success.
    DAT_RETURN take(DAT_RETURN result, const DAT_EVENT& event);

    /// A handle that is live, stale, or now and then of the wrong type.
    DAT_HANDLE pick(Type type);
    DAT_HANDLE pick_any() { return pool(any_type()).pick(random); }
    DAT_EVD_HANDLE lasting_evd() { return round.evds[random.below(round.evds.size())]; }
    DAT_EVD_HANDLE some_evd() { return random.one_in(2) ? lasting_evd() : pick(Type::evd); }
    DAT_PZ_HANDLE some_pz() { return random.one_in(8) ? pick(Type::pz) : round.subject.pz; }
    Target some_target();

    /// Calls `create` with a place for the new handle, and shares that.
    DAT_RETURN make(Type type, const auto& create) {
        DAT_HANDLE handle = nullptr;
        ++round.objects_made;
        const DAT_RETURN result = create(&handle);
        if (result == DAT_SUCCESS) pool(type).add(handle);
        return result;
    }
    /// Null if it cannot be made.
    DAT_EP_HANDLE make_endpoint(Manner manner);

    /// Opens an entry and passes it to `call`. A few get keys that may be freed at any time.
    DAT_RETURN post(Ledger::Kind kind, DAT_RETURN (*call)(Actor&, const Ledger::Entry&));

    Round& round;
    Random random;

private:
    Type any_type() { return static_cast<Type>(random.below(round.handles.size())); }
    Pool<DAT_HANDLE>& pool(Type type) { return round.handles[static_cast<int>(type)]; }
    void answer(DAT_CR_HANDLE cr);
    void welcome(DAT_EP_HANDLE ep);

    bool picked_wrong_type_ = false;
};

} // namespace dapple::test
