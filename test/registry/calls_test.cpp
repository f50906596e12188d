// Opening and closing, dispatch, the profiling interface and the trace.
#include <dat2/dat_ib_extensions.h>
#include <dat2/pdat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "test/registry/fixture.hpp"

extern "C" DAT_RETURN dats_get_ia_handle(DAT_IA_HANDLE handle, DAT_IA_HANDLE* other);

namespace {

int wrapped_calls = 0;

} // namespace

/// A wrapper, as a profiling tool would write it.
DAT_RETURN dat_pz_free(DAT_PZ_HANDLE pz) {
    ++wrapped_calls;
    return pdat_pz_free(pz);
}

namespace {

constexpr DAT_RETURN no_adapter = error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_IA);

/// Makes every call on `handle`, and gives `check` its result and what the provider should record.
template <typename Check>
void make_every_call(DAT_HANDLE handle, const Check& check) {
#define CALL(name) std::apply(check, mock::call_with_samples(#name, dat_##name, handle));
    CALLS_OF_1_2(CALL)
    CALLS_NEW_IN_2_0(CALL)
}

void expect_every_call_to_give(DAT_HANDLE handle, DAT_RETURN_TYPE type) {
    make_every_call(handle, [&](DAT_RETURN result, const std::string& call) {
        EXPECT_EQ(DAT_GET_TYPE(result), type) << call;
    });
    EXPECT_EQ(DAT_GET_TYPE(dat_extension_op(handle, 1, UINT64_C(0))), type);
    EXPECT_EQ(take_calls(), Calls{});
}

void expect_every_call_to_arrive(DAT_HANDLE handle) {
    std::size_t calls = 0;
    mock::answer(DAT_QUEUE_EMPTY);
    make_every_call(handle, [&](DAT_RETURN result, const std::string& call) {
        ++calls;
        EXPECT_EQ(result, DAT_QUEUE_EMPTY) << call;
        EXPECT_EQ(take_calls(), Calls{call});
    });
    // Besides these, the table has two words of data and four slots that the registry treats apart.
    EXPECT_EQ(calls + 6, sizeof(DAT_PROVIDER) / sizeof(void*));
}

TEST(Dispatch, EveryCallReachesItsSlotUnchanged) {
    DAT_HANDLE handle = any_handle();
    EXPECT_EQ(stderr_of([&] { expect_every_call_to_arrive(handle); }), "");
}

TEST(Dispatch, NullSmallAndBlankHandlesAreInvalid) {
    void* blank = nullptr;
    for (void* handle : {mock::sample<void*>(0), mock::sample<void*>(1), mock::sample<void*>(4096),
                         static_cast<void*>(&blank)}) {
        expect_every_call_to_give(handle, DAT_INVALID_HANDLE);
        EXPECT_EQ(dat_ia_close(handle, DAT_CLOSE_DEFAULT), no_adapter);
    }
    EXPECT_EQ(dat_ep_free(nullptr), error(DAT_INVALID_HANDLE, DAT_INVALID_HANDLE_EP));
}

TEST(Dispatch, AnEmptySlotIsNotImplemented) {
    use_conf(entry("a", "empty"));
    DAT_IA_HANDLE ia = open_adapter("a");
    take_calls();
    expect_every_call_to_give(ia, DAT_NOT_IMPLEMENTED);
}

TEST(Dispatch, AWaitCanBeCancelled) {
    expect_cancellable_wait(any_handle());
}

TEST(Dispatch, AWrapperSeesACallAndPassesItOn) {
    DAT_HANDLE pz = any_handle();
    EXPECT_EQ(dat_pz_free(pz), DAT_SUCCESS);
    EXPECT_EQ(wrapped_calls, 1);
    EXPECT_EQ(take_calls(), Calls{"pz_free(" + mock::show(pz) + ")"});
}

TEST(Trace, ShowsArgumentsAndTheNamedResult) {
    setenv("DAPPLE_TRACE", "1", 1);
    DAT_HANDLE handle = nullptr;
    const std::string opening = stderr_of([&] { handle = any_handle(); });
    const std::string shown = mock::show(handle);
    EXPECT_NE(opening.find(" dat_ia_openv(name=\"a\", async_qlen=8, async_evd=[0x0], ia=[" + shown +
                           "], major=2, minor=0, thread_safe=0x0) = DAT_SUCCESS\n"),
              opening.npos)
        << opening;

    const auto traced = [](const auto& call) {
        const std::string line = stderr_of(call);
        return line.substr(line.find(" dat_") + 1);
    };
    EXPECT_EQ(traced([] { dat_srq_resize(nullptr, -5); }),
              "dat_srq_resize(srq=0x0, max_recv_dtos=-5) = DAT_INVALID_HANDLE "
              "(DAT_INVALID_HANDLE_SRQ)\n");

    const auto dequeued = [&](DAT_UINT32 number) {
        DAT_EVENT event{};
        mock::report(number, DAT_DTO_ERR_FLUSHED);
        const std::string line = stderr_of([&] { dat_evd_dequeue(handle, &event); });
        return line.substr(line.find("event="));
    };
    EXPECT_EQ(dequeued(DAT_DTO_COMPLETION_EVENT),
              "event=[DAT_DTO_COMPLETION_EVENT ep=0x65 cookie=0x66 status=1 length=103]) = "
              "DAT_SUCCESS\n");
    EXPECT_EQ(dequeued(DAT_CONNECTION_EVENT_BROKEN),
              "event=[DAT_CONNECTION_EVENT_BROKEN ep=0x65]) = DAT_SUCCESS\n");
    EXPECT_EQ(dequeued(DAT_IW_EXTENSION_RANGE_BASE), "event=[event 0x80000]) = DAT_SUCCESS\n");

    mock::answer(DAT_IB_ERR);
    EXPECT_EQ(traced([&] { dat_extension_op(handle, 2, UINT64_C(0)); }),
              "dat_extension_op(handle=" + shown + ", op=2) = 0x10000000\n");
}

TEST(Trace, ChangesNothingAndMissesNoCall) {
    setenv("DAPPLE_TRACE", "1", 1);
    DAT_HANDLE handle = any_handle();
    const std::string lines = stderr_of([&] { expect_every_call_to_arrive(handle); });
    EXPECT_EQ(std::ranges::count(lines, '\n'), 75);
    expect_cancellable_wait(handle);
}

TEST(Trace, ZeroMeansOff) {
    setenv("DAPPLE_TRACE", "0", 1);
    EXPECT_EQ(stderr_of([] { dat_pz_free(any_handle()); }), "");
}

TEST(Adapters, AProviderLivesFromTheFirstOpenToTheLastClose) {
    use_conf(entry("a") + entry("b", "untidy"));
    for (const std::string name : {"a", "a", "b", "b"}) {
        DAT_IA_HANDLE first = open_adapter(name.c_str());
        EXPECT_EQ(probe(name), DAT_SUCCESS);
        EXPECT_EQ(dat_ia_close(first, DAT_CLOSE_GRACEFUL_FLAG), DAT_SUCCESS);
        const Calls calls = take_calls();
        ASSERT_EQ(calls.size(), 6U);
        EXPECT_TRUE(calls[0].starts_with("init(" + name));
        EXPECT_EQ(calls[4], "ia_close(0x1)");
        EXPECT_EQ(calls[5], "fini(" + name + ")");
    }
}

TEST(Adapters, AFailedOpenGivesTheProvidersErrorAndFinalisesIt) {
    use_conf(entry("a"));
    mock::answer(error(DAT_INVALID_ADDRESS));
    EXPECT_EQ(probe("a"), error(DAT_INVALID_ADDRESS));
    EXPECT_EQ(take_calls(), (Calls{"init(a u2.0, 'x 0', 'k=v')", "ia_open(a)", "fini(a)"}));
}

TEST(Adapters, OpenChecksItsArguments) {
    use_conf(entry(std::string(255, 'a')));
    DAT_HANDLE out = nullptr;
    EXPECT_EQ(dat_ia_open(nullptr, 8, &out, &out), error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    EXPECT_EQ(dat_ia_open("a", 8, nullptr, &out), error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG3));
    EXPECT_EQ(dat_ia_open("a", 8, &out, nullptr), error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG4));
    EXPECT_EQ(probe(std::string(256, 'a')), error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    EXPECT_EQ(probe(std::string(255, 'a')), DAT_SUCCESS);
}

TEST(Adapters, ARefusedCloseKeepsTheHandleAndAClosedOneIsInvalid) {
    DAT_IA_HANDLE ia = any_handle();
    mock::answer(error(DAT_INVALID_STATE));
    EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG), error(DAT_INVALID_STATE));
    mock::answer(DAT_SUCCESS);
    DAT_IA_HANDLE other = nullptr;
    EXPECT_EQ(dats_get_ia_handle(ia, &other), DAT_SUCCESS);
    EXPECT_EQ(other, ia);
    EXPECT_EQ(DAT_GET_TYPE(dats_get_ia_handle(ia, nullptr)), DAT_INVALID_PARAMETER);

    EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_DEFAULT), DAT_SUCCESS);
    EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_DEFAULT), no_adapter);
    EXPECT_EQ(dat_pz_create(ia, &other), no_adapter);
    EXPECT_EQ(dats_get_ia_handle(ia, &other), no_adapter);
}

TEST(Adapters, ThreadsOpenAndCloseAtOnce) {
    use_conf(entry("a") + entry("b"));
    {
        std::vector<std::jthread> threads;
        for (const char* name : {"a", "a", "a", "b"})
            threads.emplace_back([name] {
                for (int i = 0; i < 300; ++i) EXPECT_EQ(probe(name), DAT_SUCCESS);
            });
    }
    int alive = 0;
    for (const std::string& call : take_calls()) {
        alive += call.starts_with("init(a") - call.starts_with("fini(a");
        ASSERT_TRUE(call == "ia_open(a)" ? alive == 1 : alive == 0 || alive == 1);
    }
    EXPECT_EQ(alive, 0);
}

TEST(Adapters, AForkedChildFindsNoLockHeld) {
    DAT_IA_HANDLE ia = any_handle();
    std::atomic<bool> started = false;
    const std::jthread busy([&](const std::stop_token& stop) {
        for (DAT_IA_HANDLE same = nullptr; !stop.stop_requested(); started = true)
            dats_get_ia_handle(ia, &same);
    });
    while (!started) std::this_thread::yield();
    for (int i = 0; i < 50; ++i) {
        if (fork() == 0) {
            alarm(60);
            _exit(probe("a") != DAT_SUCCESS || dat_ia_close(ia, DAT_CLOSE_DEFAULT) != DAT_SUCCESS);
        }
        int status = -1;
        wait(&status);
        ASSERT_EQ(status, 0);
    }
}

constexpr const char* late_entry =
    "a u2.0 nonthreadsafe default \"" LATE_MOCK_PATH "\" mock.2.0 x\n";

TEST(Adapters, AForkWaitsForALibraryThatIsLoading) {
    static std::atomic<bool> begun;
    static std::atomic<bool> loaded;
    mock::while_loading = [] {
        begun = true;
        std::this_thread::sleep_for(std::chrono::milliseconds(100));
        loaded = true;
    };
    use_conf(late_entry);
    const std::jthread opener([] { EXPECT_EQ(probe("a"), DAT_SUCCESS); });
    while (!begun) std::this_thread::yield();
    if (fork() == 0) {
        alarm(60);
        _exit(!loaded || probe("a") != DAT_SUCCESS);
    }
    int status = -1;
    wait(&status);
    EXPECT_EQ(status, 0);
}

TEST(Adapters, ALibraryMayForkWhileItLoads) {
    mock::while_loading = [] {
        if (fork() == 0) _exit(0);
        wait(nullptr);
    };
    use_conf(late_entry);
    alarm(60);
    EXPECT_EQ(probe("a"), DAT_SUCCESS);
}

TEST(Adapters, AProgramCanRegisterItsOwnProvider) {
    use_conf("");
    static DAT_PROVIDER table{};
    static DAT_PROVIDER* object = &table;
    table.ia_open_func = [](DAT_NAME_PTR, DAT_COUNT, DAT_EVD_HANDLE*, DAT_IA_HANDLE* ia) {
        *ia = &object;
        return DAT_RETURN{};
    };
    table.ia_close_func = [](DAT_IA_HANDLE, DAT_CLOSE_FLAGS) { return DAT_RETURN{}; };
    const DAT_PROVIDER_INFO info{"own", 2, 0, DAT_TRUE};

    EXPECT_EQ(DAT_GET_TYPE(dat_registry_add_provider(nullptr, &info)), DAT_INVALID_PARAMETER);
    EXPECT_EQ(DAT_GET_TYPE(dat_registry_remove_provider(&table, nullptr)), DAT_INVALID_PARAMETER);
    EXPECT_EQ(dat_registry_add_provider(&table, &info), DAT_SUCCESS);
    EXPECT_EQ(dat_registry_add_provider(&table, &info), error(DAT_PROVIDER_ALREADY_REGISTERED));
    EXPECT_TRUE(listed().empty());
    EXPECT_EQ(probe("other"), unknown_name);

    DAT_IA_HANDLE ia = open_adapter("own");
    EXPECT_EQ(ia, &object);
    EXPECT_EQ(dat_registry_remove_provider(&table, &info), error(DAT_PROVIDER_IN_USE));
    EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_DEFAULT), DAT_SUCCESS);
    EXPECT_EQ(dat_registry_remove_provider(&table, &info), DAT_SUCCESS);
    EXPECT_EQ(dat_registry_remove_provider(&table, &info), unknown_name);
    EXPECT_EQ(probe("own"), unknown_name);
}

TEST(Adapters, TwoProvidersAnswersAreCombined) {
    use_conf(entry("yes", "yes") + entry("no", "no") + entry("unsure") + entry("empty", "empty"));
    DAT_HA_RELATIONSHIP answer = DAT_HA_EXTENSION_BASE;
    const auto ask = [&](const char* first, const char* second) {
        return dat_registry_providers_related(DAT_AS_NAME(first), DAT_AS_NAME(second), &answer);
    };
    for (const auto& [first, second, expected] : {std::tuple("yes", "yes", DAT_HA_TRUE),
                                                  {"no", "no", DAT_HA_FALSE},
                                                  {"yes", "no", DAT_HA_CONFLICTING},
                                                  {"unsure", "yes", DAT_HA_TRUE},
                                                  {"no", "unsure", DAT_HA_FALSE},
                                                  {"unsure", "empty", DAT_HA_UNKNOWN}}) {
        EXPECT_EQ(ask(first, second), DAT_SUCCESS);
        EXPECT_EQ(answer, expected) << first << ", " << second;
        EXPECT_EQ(take_calls().back(), fmt::format("fini({})", second));
    }
    EXPECT_EQ(ask("yes", "absent"), unknown_name);
    EXPECT_EQ(ask(nullptr, "yes"), error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG1));
    EXPECT_EQ(ask("yes", nullptr), error(DAT_INVALID_PARAMETER, DAT_INVALID_ARG2));
}

TEST(Extensions, AnOperationReachesTheProviderWithItsArguments) {
    DAT_HANDLE ep = any_handle();
    EXPECT_EQ(dat_ib_post_fetch_and_add(ep, UINT64_MAX, nullptr, {}, nullptr, {}), DAT_SUCCESS);
    EXPECT_EQ(dat_extension_op(ep, -1, UINT64_C(5)), DAT_SUCCESS); // not an open, for all its bits
    EXPECT_EQ(take_calls(),
              (Calls{"extension(0x0, 0xffffffffffffffff)", "extension(0xffffffff, 0x5)"}));
}

TEST(Extensions, AQueryOpensAndClosesAnAdapter) {
    use_conf(entry("a"));
    const auto open = [](const char* name, DAT_IA_HANDLE* ia) {
        return dat_ib_open_query(name, ia, 0, nullptr, 0, nullptr);
    };
    DAT_IA_HANDLE ia = nullptr;
    EXPECT_EQ(open("b", &ia), unknown_name);
    EXPECT_EQ(DAT_GET_TYPE(open(nullptr, &ia)), DAT_INVALID_PARAMETER);
    EXPECT_EQ(DAT_GET_TYPE(open("a", nullptr)), DAT_INVALID_PARAMETER);
    EXPECT_EQ(open("a", &ia), DAT_SUCCESS);
    EXPECT_EQ(dat_ib_close_query(ia), DAT_SUCCESS);
    EXPECT_EQ(dat_ib_close_query(ia), no_adapter);
    EXPECT_EQ(take_calls(),
              (Calls{"init(a u2.0, 'x 0', 'k=v')", "ia_open(a)", "ia_close(0x0)", "fini(a)"}));
}

TEST(Strerror, NamesEveryResult) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    for (DAT_UINT32 value = 0; value <= DAT_COMM_NOT_SUPPORTED; value += DAT_ABORT)
        EXPECT_EQ(dat_strerror(value, &type, nullptr), DAT_SUCCESS) << value;
    for (DAT_UINT32 value = 0; value <= DAT_THREAD_SAFETY_NOT_FOUND; ++value)
        EXPECT_EQ(dat_strerror(error(DAT_ABORT, value), &type, &subtype), DAT_SUCCESS) << value;
    dat_strerror(unknown_name, &type, &subtype);
    EXPECT_EQ(fmt::format("{} {}", type, subtype),
              "DAT_PROVIDER_NOT_FOUND DAT_NAME_NOT_REGISTERED");
    dat_strerror(DAT_NOT_IMPLEMENTED, &type, &subtype);
    EXPECT_EQ(fmt::format("{} {}", type, subtype), "DAT_NOT_IMPLEMENTED ");
}

TEST(Strerror, RefusesTheUnknownButSetsBothStrings) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    EXPECT_EQ(DAT_GET_TYPE(dat_strerror(0x7770777, &type, &subtype)), DAT_INVALID_PARAMETER);
    EXPECT_TRUE(type && subtype);
    EXPECT_EQ(DAT_GET_TYPE(dat_strerror(DAT_SUCCESS, nullptr, nullptr)), DAT_INVALID_PARAMETER);
}

} // namespace
