// A C++ program that brings its own runtime, and checks that Dapple leaves it alone. It uses only
// what GCC 5's runtime has. Run it under `dapple run`.

#include <cxxabi.h>
#include <dat2/udat.h>
#include <dlfcn.h>
#include <err.h>
#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace {

std::atomic<int> allocations;
DAT_IA_HANDLE ia;

void require(bool condition, const char* what) {
    if (!condition) errx(1, "not so: %s", what);
}

struct Own : std::runtime_error {
    explicit Own(int value) : runtime_error("the program's own"), number(value) {}
    int number;
};

/// Within the provider, a refusal is an exception.
void be_refused() {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    const DAT_RETURN result = dat_evd_create(ia, -1, DAT_HANDLE_NULL, DAT_EVD_DTO_FLAG, &evd);
    require(DAT_GET_TYPE(result) == DAT_INVALID_PARAMETER, "a negative length is refused");
}

struct CallsWhileUnwinding {
    bool& ran;
    ~CallsWhileUnwinding() {
        be_refused();
        ran = true;
    }
};

void throw_around_refusals() {
    bool unwound = false;
    try {
        try {
            const CallsWhileUnwinding guard{unwound};
            throw Own(7);
        } catch (const std::exception&) {
            be_refused();
            throw;
        }
    } catch (const Own& own) {
        require(unwound && own.number == 7, "an exception outlives the calls made around it");
    }
}

DAT_EVD_HANDLE software_evd(DAT_CNO_HANDLE cno) {
    DAT_EVD_HANDLE evd = DAT_HANDLE_NULL;
    require(dat_evd_create(ia, 4, cno, DAT_EVD_SOFTWARE_FLAG, &evd) == DAT_SUCCESS, "an EVD");
    return evd;
}

template <class Condition>
void await(Condition condition, const char* what) {
    for (int tries = 0; !condition(); ++tries) {
        require(tries < 30'000, what);
        usleep(1000);
    }
}

void throw_within_an_agent() {
    static std::atomic<bool> ran;
    const auto agent = [](DAT_PVOID, DAT_EVD_HANDLE) {
        throw_around_refusals();
        ran = true;
    };
    DAT_CNO_HANDLE cno = DAT_HANDLE_NULL;
    require(dat_cno_create(ia, {nullptr, agent}, &cno) == DAT_SUCCESS, "a CNO");
    DAT_EVENT event{.event_number = DAT_SOFTWARE_EVENT};
    require(dat_evd_post_se(software_evd(cno), &event) == DAT_SUCCESS, "an event");
    await([] { return ran.load(); }, "the agent runs");
}

struct Waiter {
    DAT_EVD_HANDLE evd;
    int cancel_type;
    bool unwound = false;
    bool recognised = false;
};

/// Asynchronous cancellation may strike anywhere in here, so this frame has nothing to clean up.
[[gnu::noinline]] void wait_for_ever(const Waiter& waiter) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    pthread_setcanceltype(waiter.cancel_type, nullptr);
    dat_evd_wait(waiter.evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
}

void* wait_until_cancelled(void* argument) {
    Waiter& waiter = *static_cast<Waiter*>(argument);
    try {
        const CallsWhileUnwinding guard{waiter.unwound};
        wait_for_ever(waiter);
    } catch (const abi::__forced_unwind&) {
        waiter.recognised = true;
        throw;
    }
    return nullptr;
}

void cancel_a_wait(int cancel_type) {
    Waiter waiter{software_evd(DAT_HANDLE_NULL), cancel_type};
    pthread_t thread{};
    require(pthread_create(&thread, nullptr, wait_until_cancelled, &waiter) == 0, "a thread");
    DAT_EVENT event;
    await([&] { return DAT_GET_TYPE(dat_evd_dequeue(waiter.evd, &event)) == DAT_INVALID_STATE; },
          "the thread comes to wait");
    void* result = nullptr;
    pthread_cancel(thread);
    pthread_join(thread, &result);
    require(result == PTHREAD_CANCELED, "the wait is cancelled");
    require(waiter.unwound && waiter.recognised, "cancellation unwinds the program's frames");
    require(dat_evd_free(waiter.evd) == DAT_SUCCESS, "cancellation unwinds the provider's frames");
}

void show_source_of(const char* symbol) {
    Dl_info library{};
    require(dladdr(dlsym(RTLD_DEFAULT, symbol), &library) != 0, symbol);
    std::printf("%s comes from %s\n", symbol, library.dli_fname);
}

} // namespace

void* operator new(std::size_t size) {
    ++allocations;
    if (void* block = std::malloc(size)) return block;
    throw std::bad_alloc();
}

void operator delete(void* block) noexcept {
    std::free(block);
}

void operator delete(void* block, std::size_t) noexcept {
    std::free(block);
}

int main() { // NOLINT(bugprone-exception-escape): one that did would fail the test
    char name[] = "ofa-v2-ib0";
    DAT_EVD_HANDLE async = DAT_HANDLE_NULL;
    const int before = allocations;
    require(dat_ia_open(name, 8, &async, &ia) == DAT_SUCCESS, "the adapter opens");
    require(allocations == before, "the program's operator new is the program's alone");

    throw_around_refusals();
    throw_within_an_agent();
    cancel_a_wait(PTHREAD_CANCEL_DEFERRED);
    cancel_a_wait(PTHREAD_CANCEL_ASYNCHRONOUS);
    throw_around_refusals();
    require(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG) == DAT_SUCCESS, "the adapter closes");

    for (const char* symbol : {"__cxa_throw", "__gxx_personality_v0", "dat_ia_openv"})
        show_source_of(symbol);
}
