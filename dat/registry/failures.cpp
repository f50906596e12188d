#include "dat/registry/failures.hpp"

#include <unistd.h>

#include <cstdio>
#include <set>
#include <tuple>

#include "dat/registry/locks.hpp"
#include "dat/registry/support.hpp"

namespace dapple::registry {
namespace {

/// The first failure of a program that may be probing. It is never freed.
struct KeptBack {
    std::string reason;
    pid_t process = getpid();
};

constinit std::atomic<bool> has_listed;
constinit std::atomic<bool> settled; // the program has had an adapter, or has been told
constinit std::atomic<const KeptBack*> kept_back;
constinit std::atomic<unsigned> failures;

/// `latest` is the failure that ends the search, if one does.
void tell(std::string_view latest) {
    if (settled.exchange(true)) return;
    const KeptBack* first = kept_back;
    std::string text(first ? first->reason : latest);
    if (!latest.empty() && latest != text) text += fmt::format("; {}", latest);
    if (failures > 2) text += fmt::format("; in all, {} opens failed", failures.load());
    log(Level::warn, "{}; see `dapple doctor`", text);
}

/// The library is never unloaded, so this runs only at exit.
[[gnu::destructor]] void tell_at_exit() {
    const KeptBack* first = kept_back;
    if (!first || first->process != getpid()) return;
    guarded([] {
        tell({});
        return DAT_SUCCESS;
    });
}

} // namespace

void note_listing() noexcept {
    has_listed = true;
}

void note_success() noexcept {
    settled = true;
}

void note_failure(Position position, const std::string& reason) {
    ++failures;
    const KeptBack* first = kept_back;
    const bool in_order = has_listed || position.first || first;
    const bool probing = in_order && !position.last && !(first && first->reason == reason);
    if (!settled && !probing) return tell(reason);

    log(Level::info, "{}", reason);
    if (settled || first) return;
    auto kept = std::make_unique<const KeptBack>(KeptBack{reason});
    if (kept_back.compare_exchange_strong(first, kept.get())) std::ignore = kept.release();
}

void note_shortage() noexcept {
    if (settled.exchange(true) || !logs(Level::warn)) return;
    std::fputs(
        "dapple: warning: an adapter does not open for lack of memory, descriptors or "
        "threads; see `ulimit -a` and `dapple doctor`\n",
        stderr);
}

void warn_once(const std::string& text) {
    struct Given : std::set<std::string> {};
    constexpr std::size_t most = 32;
    auto lock = lock_tables();
    const bool fresh = the<Given>().size() < most && the<Given>().insert(text).second;
    lock.unlock();
    log(fresh ? Level::warn : Level::info, "{}", text);
}

} // namespace dapple::registry
