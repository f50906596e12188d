// What the tests of libdat2 and libdat.so.1 share. Include <dat2/udat.h> or <dat/udat.h> first.
//
// The registry reads dat.conf once, so each test runs in a process of its own.
#pragma once

#include <gtest/gtest.h>
#include <pthread.h>

#include <algorithm>
#include <string>
#include <vector>

#include "test/registry/mock.hpp"

/// Makes `text` the process's dat.conf, and gives its path.
std::string use_conf(const std::string& text);

/// A line of dat.conf for the mock provider.
std::string entry(const std::string& name, const std::string& manner = "x 0",
                  const std::string& interface = "u2.0 nonthreadsafe");

namespace {

using mock::Calls;
using mock::take_calls;

constexpr DAT_RETURN error(DAT_UINT32 type, DAT_UINT32 subtype = DAT_NO_SUBTYPE) {
    return DAT_CLASS_ERROR | type | subtype;
}

inline constexpr DAT_RETURN unknown_name = error(DAT_PROVIDER_NOT_FOUND, DAT_NAME_NOT_REGISTERED);

template <typename Work>
std::string stderr_of(const Work& work) {
    testing::internal::CaptureStderr();
    work();
    return testing::internal::GetCapturedStderr();
}

/// Opens an adapter and closes it again. Gives the result of the open.
inline DAT_RETURN probe(std::string name, DAT_UINT32 major = DAT_VERSION_MAJOR,
                        DAT_UINT32 minor = DAT_VERSION_MINOR, DAT_BOOLEAN thread_safe = DAT_FALSE) {
    DAT_EVD_HANDLE async_evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    const DAT_RETURN result =
        dat_ia_openv(name.data(), 8, &async_evd, &ia, major, minor, thread_safe);
    if (result == DAT_SUCCESS) {
        EXPECT_EQ(dat_ia_close(ia, DAT_CLOSE_DEFAULT), DAT_SUCCESS);
    }
    return result;
}

inline DAT_IA_HANDLE open_adapter(const char* name) {
    DAT_EVD_HANDLE async_evd = nullptr;
    DAT_IA_HANDLE ia = nullptr;
    EXPECT_EQ(dat_ia_open(name, 8, &async_evd, &ia), DAT_SUCCESS);
    return ia;
}

/// An open adapter of the mock provider, which takes it for a handle of any type.
inline DAT_HANDLE any_handle() {
    use_conf(entry("a"));
    DAT_IA_HANDLE ia = open_adapter("a");
    take_calls();
    return ia;
}

/// The adapters, as "name u2.0" with " threadsafe" where that holds.
inline std::vector<std::string> listed(DAT_COUNT capacity = 16) {
    std::vector<DAT_PROVIDER_INFO> infos(capacity);
    std::vector<DAT_PROVIDER_INFO*> list(capacity);
    for (DAT_COUNT i = 0; i < capacity; ++i) list[i] = &infos[i];
    DAT_COUNT count = 0;
    EXPECT_EQ(dat_registry_list_providers(capacity, &count, list.data()), DAT_SUCCESS);
    std::vector<std::string> names(count);
    for (DAT_COUNT i = 0; i < count; ++i)
        names[i] =
            fmt::format("{} u{}.{}{}", infos[i].ia_name, infos[i].dapl_version_major,
                        infos[i].dapl_version_minor, infos[i].is_thread_safe ? " threadsafe" : "");
    return names;
}

/// Cancels a thread that sleeps in dat_evd_wait, first deferred and then asynchronously.
inline void expect_cancellable_wait(DAT_EVD_HANDLE evd) {
    struct Waiter {
        DAT_EVD_HANDLE evd;
        int type;
        DAT_EVENT event;
    };
    const auto wait = [](void* argument) -> void* {
        auto* waiter = static_cast<Waiter*>(argument);
        pthread_setcanceltype(waiter->type, nullptr); // NOLINT(bugprone-*)
        dat_evd_wait(waiter->evd, DAT_TIMEOUT_INFINITE, 1, &waiter->event, nullptr);
        return nullptr;
    };
    for (const int type : {PTHREAD_CANCEL_DEFERRED, PTHREAD_CANCEL_ASYNCHRONOUS}) {
        Waiter waiter{evd, type};
        pthread_t thread{};
        void* outcome = nullptr;
        ASSERT_EQ(pthread_create(&thread, nullptr, wait, &waiter), 0);
        mock::await_sleeper();
        pthread_cancel(thread);
        pthread_join(thread, &outcome);
        EXPECT_EQ(outcome, PTHREAD_CANCELED);
    }
}

} // namespace
