// The registry, and opening, querying and closing an IA.
#include <cstring>
#include <vector>

#include "test/harness/side.hpp"

namespace dapple::test {
namespace {

struct Registry : Side {
    static std::vector<DAT_PROVIDER_INFO> list() {
        DAT_COUNT total = 0;
        RETURNS(dat_registry_list_providers(0, &total, nullptr), DAT_INVALID_PARAMETER);
        std::vector<DAT_PROVIDER_INFO> entries(total);
        std::vector<DAT_PROVIDER_INFO*> pointers(total);
        for (DAT_COUNT i = 0; i < total; ++i) pointers[i] = &entries[i];
        DAT_COUNT listed = 0;
        OK(dat_registry_list_providers(total, &listed, pointers.data()));
        CHECK_EQ(listed, total);
        return entries;
    }

    static DAT_PROVIDER_INFO own_entry() {
        for (const DAT_PROVIDER_INFO& entry : list()) {
            if (entry.ia_name == options().ia_name && entry.dapl_version_major == 2) return entry;
        }
        fail("the adapter is not listed");
    }

    static DAT_RETURN open(std::string name, DAT_UINT32 major = 2) {
        DAT_EVD_HANDLE evd = nullptr;
        DAT_IA_HANDLE opened = nullptr;
        return dat_ia_openv(name.data(), 8, &evd, &opened, major, 0, DAT_THREADSAFE);
    }
};

SOLO_TEST(Registry, lists_the_adapter_with_the_version_that_it_reports) {
    const DAT_PROVIDER_INFO entry = own_entry();
    CHECK_EQ(provider.dapl_version_major, entry.dapl_version_major);
    CHECK_EQ(provider.dapl_version_minor, entry.dapl_version_minor);
    CHECK_EQ(provider.is_thread_safe, entry.is_thread_safe);
}

SOLO_TEST(Registry, listing_into_a_null_element_is_invalid) {
    DAT_PROVIDER_INFO* pointers[] = {nullptr};
    DAT_COUNT listed = 0;
    RETURNS(dat_registry_list_providers(1, &listed, pointers), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Registry, an_unknown_adapter_name_or_version_is_not_found) {
    RETURNS(open("no-such-adapter"), DAT_PROVIDER_NOT_FOUND);
    RETURNS(open(options().ia_name + "x"), DAT_PROVIDER_NOT_FOUND);
    RETURNS(open(options().ia_name, 9), DAT_PROVIDER_NOT_FOUND);
}

SOLO_TEST(Registry, a_null_or_overlong_adapter_name_is_invalid) {
    DAT_EVD_HANDLE evd = nullptr;
    DAT_IA_HANDLE opened = nullptr;
    RETURNS(dat_ia_open(nullptr, 8, &evd, &opened), DAT_INVALID_PARAMETER);
    RETURNS(open(std::string(DAT_NAME_MAX_LENGTH + 1, 'x')), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Registry, a_provider_is_added_once_and_removed) {
    DAT_PROVIDER_INFO info{"added-by-conformance", 2, 0, DAT_FALSE};
    const DAT_PROVIDER table{.device_name = info.ia_name};
    RETURNS(dat_registry_add_provider(nullptr, &info), DAT_INVALID_PARAMETER);
    OK(dat_registry_add_provider(&table, &info));
    RETURNS(dat_registry_add_provider(&table, &info), DAT_PROVIDER_ALREADY_REGISTERED);
    RETURNS(dat_registry_remove_provider(nullptr, &info), DAT_INVALID_PARAMETER);
    OK(dat_registry_remove_provider(&table, &info));
    RETURNS(open(info.ia_name), DAT_PROVIDER_NOT_FOUND);
}

SOLO_TEST(Registry, a_provider_with_an_open_adapter_cannot_be_removed) {
    const DAT_PROVIDER_INFO entry = own_entry();
    RETURNS(dat_registry_remove_provider(DAT_HANDLE_TO_PROVIDER(pz), &entry), DAT_PROVIDER_IN_USE);
}

SOLO_TEST(Registry, providers_related_agrees_with_ha_support) {
    NEED_FUNCTION(dat_registry_providers_related);
    char* name = options().ia_name.data();
    char unknown[] = "no-such-adapter";
    DAT_HA_RELATIONSHIP answer = DAT_HA_CONFLICTING;
    OK(dat_registry_providers_related(name, name, &answer));
    CHECK(answer == DAT_HA_FALSE || (answer == DAT_HA_TRUE && provider.ha_supported));
    RETURNS(dat_registry_providers_related(name, unknown, &answer), DAT_PROVIDER_NOT_FOUND,
            DAT_INVALID_PARAMETER);
}

SOLO_TEST(Registry, strerror_names_type_and_subtype) {
    const char* type = nullptr;
    const char* subtype = nullptr;
    OK(dat_strerror(DAT_CLASS_ERROR + DAT_INVALID_HANDLE + DAT_INVALID_HANDLE_EP, &type, &subtype));
    CHECK_TEXT(type, "DAT_INVALID_HANDLE");
    CHECK_TEXT(subtype, "DAT_INVALID_HANDLE_EP");
    OK(dat_strerror(DAT_QUEUE_EMPTY, &type, &subtype));
    CHECK_TEXT(type, "DAT_QUEUE_EMPTY");
    CHECK_TEXT(subtype, "");
    RETURNS(dat_strerror(0x0ABC0000, &type, &subtype), DAT_INVALID_PARAMETER);
}

struct Ia : Side {
    static DAT_IA_HANDLE open(DAT_EVD_HANDLE& evd, DAT_COUNT length = 8) {
        DAT_IA_HANDLE opened = nullptr;
        OK(dat_ia_open(options().ia_name.data(), length, &evd, &opened));
        return opened;
    }

    static DAT_EVD_HANDLE async_evd_of(DAT_IA_HANDLE opened) {
        DAT_EVD_HANDLE evd = nullptr;
        OK(dat_ia_query(opened, &evd, 0, nullptr, 0, nullptr));
        return evd;
    }

    void close_abruptly() {
        OK(dat_ia_close(ia, DAT_CLOSE_ABRUPT_FLAG));
        ia = nullptr;
    }
};

SOLO_TEST(Ia, one_name_opens_many_independent_instances) {
    const Adapter second;
    const Adapter third;
    CHECK(second.ia != ia && third.ia != second.ia && second.async_evd != async_evd);
    OK(dat_ia_close(second.ia, DAT_CLOSE_ABRUPT_FLAG));
    third.make_ep();
    OK(dat_ia_close(third.ia, DAT_CLOSE_ABRUPT_FLAG));
}

SOLO_TEST(Ia, reopens_after_the_last_close) {
    close_abruptly();
    const Adapter again;
    again.make_ep();
    OK(dat_ia_close(again.ia, DAT_CLOSE_ABRUPT_FLAG));
}

SOLO_TEST(Ia, open_makes_an_async_evd_and_close_destroys_it) {
    DAT_EVD_HANDLE evd = nullptr;
    DAT_IA_HANDLE opened = open(evd, 37);
    DAT_EVD_PARAM param{};
    OK(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param));
    CHECK(param.evd_qlen >= 37 && (param.evd_flags & DAT_EVD_ASYNC_FLAG) != 0);
    CHECK_EQ(param.cno_handle, nullptr);
    CHECK_EQ(async_evd_of(opened), evd);
    RETURNS(dat_evd_free(evd), DAT_INVALID_STATE);
    OK(dat_ia_close(opened, DAT_CLOSE_GRACEFUL_FLAG));
    RETURNS(dat_evd_query(evd, DAT_EVD_FIELD_ALL, &param), DAT_INVALID_HANDLE);
}

SOLO_TEST(Ia, open_takes_an_existing_async_evd_and_close_spares_it) {
    for (const DAT_CLOSE_FLAGS how : {DAT_CLOSE_GRACEFUL_FLAG, DAT_CLOSE_ABRUPT_FLAG}) {
        DAT_EVD_HANDLE evd = async_evd;
        DAT_IA_HANDLE opened = open(evd, 0);
        CHECK_EQ(async_evd_of(opened), async_evd);
        OK(dat_ia_close(opened, how));
        CHECK(is_empty(async_evd));
    }
}

SOLO_TEST(Ia, open_refuses_an_async_evd_that_is_none) {
    DAT_IA_HANDLE opened = nullptr;
    for (DAT_HANDLE wrong : {pz, arrivals}) {
        RETURNS(dat_ia_open(options().ia_name.data(), 8, &wrong, &opened), DAT_INVALID_HANDLE);
    }
}

SOLO_TEST(Ia, an_async_evd_that_exists_elsewhere_is_out_of_scope) {
    DAT_EVD_HANDLE evd = DAT_EVD_ASYNC_EXISTS;
    DAT_IA_HANDLE opened = open(evd);
    CHECK_EQ(async_evd_of(opened), DAT_EVD_OUT_OF_SCOPE);
    OK(dat_ia_close(opened, DAT_CLOSE_GRACEFUL_FLAG));
}

// dapltest -T L does so.
PAIR_TEST(Ia, an_ep_may_use_the_connect_evd_of_another_instance_and_outlive_it) {
    const Adapter other;
    ep = make_ep({.connections = other.make_evd(DAT_EVD_CONNECTION_FLAG)});
    establish(ep);
    OK(dat_ia_close(other.ia, DAT_CLOSE_ABRUPT_FLAG));
    expect_working(ep);
}

SOLO_TEST(Ia, query_gives_names_and_the_real_address) {
    CHECK(std::strlen(limits.adapter_name) > 0 && std::strlen(provider.provider_name) > 0);
    const std::string host = host_of(limits.ia_address_ptr);
    CHECK(!host.empty() && host != "0.0.0.0" && host != "::");
    if (!options().address.empty()) CHECK_TEXT(host, options().address);
}

SOLO_TEST(Ia, query_takes_null_for_what_is_not_asked) {
    DAT_IA_ATTR only{};
    OK(dat_ia_query(ia, nullptr, DAT_IA_FIELD_IA_MAX_EPS, &only, 0, nullptr));
    CHECK_EQ(only.max_eps, limits.max_eps);
}

SOLO_TEST(Ia, query_refuses_unknown_mask_bits) {
    const DAT_UINT64 unknown = DAT_UINT64{1} << 60;
    RETURNS(dat_ia_query(ia, nullptr, unknown, &limits, 0, nullptr), DAT_INVALID_PARAMETER);
    RETURNS(dat_ia_query(ia, nullptr, 0, nullptr, unknown, &provider), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Ia, close_refuses_unknown_flags) {
    RETURNS(dat_ia_close(ia, static_cast<DAT_CLOSE_FLAGS>(0x40)), DAT_INVALID_PARAMETER);
}

SOLO_TEST(Ia, graceful_close_waits_for_every_object_to_be_freed) {
    const Adapter other;
    const auto expect_refusal = [&](Where where = here()) {
        check_return(dat_ia_close(other.ia, DAT_CLOSE_GRACEFUL_FLAG), {DAT_INVALID_STATE},
                     "dat_ia_close", where);
    };
    expect_refusal();
    OK(dat_pz_free(other.pz));
    DAT_EVD_HANDLE evd = other.make_evd(DAT_EVD_SOFTWARE_FLAG);
    expect_refusal();
    OK(dat_evd_free(evd));
    DAT_CNO_HANDLE cno = other.make_cno();
    expect_refusal();
    OK(dat_cno_free(cno));
    OK(dat_ia_close(other.ia, DAT_CLOSE_GRACEFUL_FLAG));
}

PAIR_TEST(Ia, graceful_close_succeeds_after_frees_in_the_safe_order) {
    const Buffer buffer = make_buffer(64);
    OK(ep.post_recv(buffer));
    establish(ep);
    OK(dat_ep_disconnect(ep, DAT_CLOSE_GRACEFUL_FLAG));
    ep.expect(DAT_CONNECTION_EVENT_DISCONNECTED);
    if (passive) OK(dat_psp_free(psp));
    OK(dat_ep_free(ep));
    OK(dat_lmr_free(buffer.lmr));
    for (DAT_EVD_HANDLE evd : {arrivals, ep.receives, ep.requests, ep.connections}) {
        OK(dat_evd_free(evd));
    }
    OK(dat_pz_free(pz));
    OK(dat_ia_close(ia, DAT_CLOSE_GRACEFUL_FLAG));
    ia = nullptr;
}

SOLO_TEST(Ia, abrupt_close_aborts_evd_waiters) {
    const auto wait_on = [](DAT_EVD_HANDLE evd) {
        DAT_EVENT event;
        DAT_COUNT more = 0;
        return dat_evd_wait(evd, DAT_TIMEOUT_INFINITE, 1, &event, &more);
    };
    Sleeper on_receives([&] { return wait_on(ep.receives); });
    Sleeper on_async([&] { return wait_on(async_evd); });
    close_abruptly();
    RETURNS(on_receives.result(), DAT_ABORT);
    RETURNS(on_async.result(), DAT_ABORT);
}

SOLO_TEST(Ia, abrupt_close_wakes_cno_waiters_and_agents_with_no_evd) {
    std::atomic<DAT_EVD_HANDLE> told = pz;
    const auto agent = [](void* data, DAT_EVD_HANDLE evd) {
        *static_cast<std::atomic<DAT_EVD_HANDLE>*>(data) = evd;
    };
    DAT_CNO_HANDLE cno = make_cno({&told, agent});
    make_evd(DAT_EVD_SOFTWARE_FLAG, 1, cno);
    DAT_EVD_HANDLE woken_by = pz;
    Sleeper waiter([&] { return dat_cno_wait(cno, DAT_TIMEOUT_INFINITE, &woken_by); });
    close_abruptly();
    waiter.result();
    CHECK_EQ(woken_by, nullptr);
    CHECK_EQ(told.load(), nullptr);
}

PAIR_TEST(Ia, abrupt_close_rejects_an_unanswered_request) {
    request(ep);
    if (passive) close_abruptly();
    if (active) ep.expect(DAT_CONNECTION_EVENT_NON_PEER_REJECTED);
}

} // namespace
} // namespace dapple::test
