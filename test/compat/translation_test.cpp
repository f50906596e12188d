// libdat.so.1 as a 1.2 program sees it, over a 2.0 provider that records what reaches it.
// Numbers in hexadecimal are 2.0's, whose names this file cannot see.
#include <dat/dat_registry.h>
#include <dat/udat.h>
#include <fmt/format.h>

#include <set>

#include "test/registry/fixture.hpp"
#include "test/registry/stamps.hpp"

extern "C" DAT_RETURN dats_get_ia_handle(unsigned long index, DAT_IA_HANDLE* ia);

namespace {

using mock::unstamped;

constexpr DAT_VLEN four_gib = DAT_VLEN{1} << 32;

constexpr DAT_RETURN invalid(DAT_RETURN_SUBTYPE argument) {
    return error(DAT_INVALID_PARAMETER, argument);
}

class Translated : public testing::Test {
protected:
    /// The calls that have reached the provider, one a line, with "h" for the handle.
    std::string received() const {
        const std::string shown = mock::show(h);
        std::string text = fmt::format("{}", fmt::join(take_calls(), "\n"));
        for (std::size_t at = 0; (at = text.find(shown)) != text.npos;)
            text.erase(at, shown.size() - 1)[at] = 'h';
        return text;
    }

    DAT_HANDLE h = any_handle();
    DAT_LMR_TRIPLET segments[2] = {{5, 99, 0x1000, 0x10}, {6, 99, 0x2000, 0x20}};
};

TEST(Registry, EachNameIsListedOnceAndServedByEitherKindOfEntry) {
    use_conf(entry("both", "new") + entry("both", "old", "u1.2 nonthreadsafe") + entry("new") +
             entry("old", "x 0", "u1.2 threadsafe") + entry("future", "", "u3.0 threadsafe"));
    EXPECT_EQ(listed(), (std::vector<std::string>{"both u1.2", "new u1.2", "old u1.2 threadsafe"}));
    EXPECT_EQ(probe("both"), DAT_SUCCESS);
    EXPECT_EQ(take_calls(), (Calls{"init(both u2.0, 'old', 'k=v')", "ia_open(both)",
                                   "ia_close(0x0)", "fini(both)"}));
    EXPECT_EQ(probe("new"), DAT_SUCCESS);
    EXPECT_EQ(probe("old"), DAT_SUCCESS);
    EXPECT_EQ(probe("absent"), 0x800A0062);
    EXPECT_EQ(probe("new", 2, 0), error(DAT_PROVIDER_NOT_FOUND, DAT_MAJOR_NOT_FOUND));
    EXPECT_EQ(probe("new", 1, 3), error(DAT_PROVIDER_NOT_FOUND, DAT_MINOR_NOT_FOUND));
    setenv("DAPPLE_ALIASES", "OpenIB-*", 1);
    EXPECT_EQ(probe("OpenIB-cma"), DAT_SUCCESS);
}

TEST(Registry, A12ProviderIsRefused) {
    const DAT_PROVIDER table{};
    const DAT_PROVIDER_INFO info{"own", 1, 2, DAT_FALSE};
    EXPECT_EQ(dat_registry_add_provider(&table, &info), error(DAT_MODEL_NOT_SUPPORTED));
    EXPECT_EQ(dat_registry_remove_provider(&table, nullptr), invalid(DAT_INVALID_ARG2));
}

TEST_F(Translated, EveryCallReachesItsSlotAndHasItsResultTranslated) {
    const std::set<std::string> changed{"ia_query",   "ep_query",  "lmr_query",
                                        "rmr_query",  "cno_query", "srq_query",
                                        "lmr_create", "rmr_bind",  "cr_reject"};
    mock::answer(error(DAT_PRIVILEGES_VIOLATION, 0x59));
    const auto check = [&](const std::string& name,
                           const std::pair<DAT_RETURN, std::string>& made) {
        EXPECT_EQ(made.first, error(DAT_PRIVILEGES_VIOLATION, DAT_PRIVILEGES_READ)) << name;
        const std::string arrived = take_calls().at(0);
        EXPECT_TRUE(changed.contains(name) ? arrived.starts_with(name + '(')
                                           : arrived == made.second)
            << arrived << " for " << made.second;
    };
#define CALL(name) check(#name, mock::call_with_samples(#name, dat_##name, h));
    CALLS_OF_1_2(CALL)

    DAT_IA_HANDLE same = nullptr;
    EXPECT_EQ(dats_get_ia_handle(reinterpret_cast<unsigned long>(h), &same), DAT_SUCCESS);
    EXPECT_EQ(same, h);
}

TEST_F(Translated, EverySubtypeKeepsItsName) {
    const auto names = [](DAT_RETURN result) {
        const char* type = nullptr;
        const char* subtype = nullptr;
        EXPECT_EQ(dat_strerror(result, &type, &subtype), DAT_SUCCESS);
        return fmt::format("{} {}", type, subtype);
    };
    EXPECT_EQ(names(invalid(DAT_INVALID_ARG1)), "DAT_INVALID_PARAMETER DAT_INVALID_ARG1");
    EXPECT_EQ(names(DAT_NOT_IMPLEMENTED), "DAT_NOT_IMPLEMENTED ");

    DAT_UINT32 next = 0;
    std::set<std::string> distinct;
    for (DAT_UINT32 subtype = 0; subtype <= 0x67; ++subtype) {
        mock::answer(error(DAT_ABORT, subtype));
        const bool only_in_2_0 = subtype == 0x1A || subtype == 0x58;
        const DAT_RETURN result = dat_pz_free(h);
        EXPECT_EQ(result, error(DAT_ABORT, only_in_2_0 ? 0 : next++)) << subtype;
        distinct.insert(names(result));
    }
    EXPECT_EQ(distinct.size(), DAT_THREAD_SAFETY_NOT_FOUND + 1U);
    EXPECT_EQ(names(unknown_name), "DAT_PROVIDER_NOT_FOUND DAT_NAME_NOT_REGISTERED");
    EXPECT_FALSE(distinct.contains("DAT_ABORT DAT_INVALID_HANDLE_CSP"));
    EXPECT_FALSE(distinct.contains("DAT_ABORT DAT_INVALID_STATE_SRQ_SHUTDOWN"));
}

TEST_F(Translated, EveryTypeOfResult) {
    const auto through = [&](DAT_RETURN result) {
        mock::answer(result);
        return dat_pz_free(h);
    };
    for (DAT_UINT32 type = 0; type <= DAT_CONN_QUAL_UNAVAILABLE; type += DAT_ABORT) {
        EXPECT_EQ(through(type), type); // programs notice a class bit that was not there
        EXPECT_EQ(through(error(type)), error(type));
    }
    EXPECT_EQ(through(error(0x150000)), error(DAT_INVALID_PARAMETER));
    EXPECT_EQ(through(error(0x160000)), error(DAT_CONN_QUAL_IN_USE));
    EXPECT_EQ(through(error(0x170000)), error(DAT_MODEL_NOT_SUPPORTED));
    EXPECT_EQ(through(error(0x10000000)), error(DAT_INTERNAL_ERROR));
    EXPECT_EQ(through(error(0x3FFF0000)), DAT_NOT_IMPLEMENTED);
}

TEST_F(Translated, CallsThatGainedParameters) {
    const auto create = [&] { return mock::call_with_samples("", dat_lmr_create, h).first; };
    const auto bind = [&] {
        return dat_rmr_bind(h, segments, DAT_MEM_PRIV_ALL_FLAG, h, {.as_64 = 9},
                            DAT_COMPLETION_SUPPRESS_FLAG, nullptr);
    };
    create();
    bind();
    dat_cr_reject(h);
    EXPECT_EQ(received(),
              "lmr_create(h, 0x1, 0x2, 0x3, 0x4, 0x5, 0x0, 0x0, 0x0, 0x0, 0x0, 0x0)\n"
              "rmr_bind(h, 0x0, [0x1000+0x10 key 5], 0x33, 0x0, h, 0x9, 0x1, 0x0)\n"
              "cr_reject(h, 0x0, 0x0)");

    // For each position in the 2.0 call, the position in the 1.2 call.
    const unsigned in_create[] = {1, 2, 3, 4, 5, 6, 7, 7, 8, 9};
    const unsigned in_bind[] = {1, 2, 2, 3, 4, 4, 5, 6, 7, 8};
    for (const auto& [new_first, old_first] :
         {std::pair(0x1B, DAT_INVALID_HANDLE1), {0x25, DAT_INVALID_ARG1}}) {
        for (int i = 0; i < 10; ++i) {
            mock::answer(error(DAT_ABORT, new_first + i));
            EXPECT_EQ(create(), error(DAT_ABORT, old_first + in_create[i] - 1));
            EXPECT_EQ(bind(), error(DAT_ABORT, old_first + in_bind[i] - 1));
        }
    }
    segments[0].segment_length = four_gib;
    EXPECT_EQ(bind(), error(DAT_LENGTH_ERROR));
}

TEST_F(Translated, Posts) {
    const DAT_DTO_COOKIE cookie{.as_64 = 9};
    const auto flags = DAT_COMPLETION_BARRIER_FENCE_FLAG;
    const DAT_RMR_TRIPLET remote{7, 99, 0x3000, 0x30};
    const DAT_RMR_TRIPLET vast{7, 99, 0x3000, four_gib + 1};
    dat_ep_post_send(h, 2, segments, cookie, flags);
    dat_ep_post_recv(h, 1, segments, cookie, flags);
    dat_srq_post_recv(h, 1, segments, cookie);
    dat_ep_post_rdma_read(h, 1, segments, cookie, &remote, flags);
    dat_ep_post_rdma_write(h, 1, segments, cookie, &vast, flags);
    EXPECT_EQ(
        received(),
        "ep_post_send(h, 0x2, [0x1000+0x10 key 5][0x2000+0x20 key 6], 0x9, 0x8)\n"
        "ep_post_recv(h, 0x1, [0x1000+0x10 key 5], 0x9, 0x8)\n"
        "srq_post_recv(h, 0x1, [0x1000+0x10 key 5], 0x9)\n"
        "ep_post_rdma_read(h, 0x1, [0x1000+0x10 key 5], 0x9, [0x3000+0x30 key 7], 0x8)\n"
        "ep_post_rdma_write(h, 0x1, [0x1000+0x10 key 5], 0x9, [0x3000+0xffffffff key 7], 0x8)");

    segments[1].segment_length = four_gib + 1;
    EXPECT_EQ(dat_ep_post_send(h, 2, segments, cookie, flags), error(DAT_LENGTH_ERROR));
    EXPECT_EQ(dat_ep_post_send(h, 257, segments, cookie, flags), invalid(DAT_INVALID_ARG2));
    EXPECT_EQ(received(), "");
}

TEST_F(Translated, ALongSyncGoesInPieces) {
    segments[1].segment_length = four_gib + 1;
    EXPECT_EQ(dat_lmr_sync_rdma_read(h, segments, 2), DAT_SUCCESS);
    mock::answer(error(DAT_ABORT));
    EXPECT_EQ(dat_lmr_sync_rdma_write(h, segments, 2), error(DAT_ABORT));
    EXPECT_EQ(received(),
              "lmr_sync_rdma_read(h, [0x1000+0x10 key 5], 0x1)\n"
              "lmr_sync_rdma_read(h, [0x2000+0xffffffff key 6], 0x1)\n"
              "lmr_sync_rdma_read(h, [0x100001fff+0x2 key 6], 0x1)\n"
              "lmr_sync_rdma_write(h, [0x1000+0x10 key 5], 0x1)");
}

TEST_F(Translated, Events) {
    DAT_EVENT event{};
    const auto& dto = event.event_data.dto_completion_event_data;
    for (const auto& [number, status, seen] : {std::tuple(0x1, 0x1, DAT_DTO_ERR_FLUSHED),
                                               {0x1, 0xC, DAT_DTO_ERR_LOCAL_PROTECTION},
                                               {0x40000, 0x0, DAT_DTO_SUCCESS}}) {
        mock::report(number, status);
        EXPECT_EQ(dat_evd_dequeue(h, &event), DAT_SUCCESS);
        EXPECT_EQ(event.event_number, DAT_DTO_COMPLETION_EVENT);
        EXPECT_EQ(dto.status, seen);
        EXPECT_EQ(unstamped(dto), "");
    }
    mock::report(DAT_CONNECTION_REQUEST_EVENT, 0);
    EXPECT_EQ(dat_evd_wait(h, 5, 1, &event, nullptr), DAT_SUCCESS);
    EXPECT_EQ(event.event_number, DAT_CONNECTION_REQUEST_EVENT);
    EXPECT_EQ(mock::show(event.evd_handle), "0x7");
    EXPECT_EQ(unstamped(event.event_data.cr_arrival_event_data), "");

    take_calls();
    event = {DAT_SOFTWARE_EVENT, nullptr, {.software_event_data = {h}}};
    dat_evd_post_se(h, &event);
    EXPECT_EQ(received(), "evd_post_se(h, 0x10001:h)");
    mock::answer(DAT_QUEUE_EMPTY);
    EXPECT_EQ(dat_evd_dequeue(h, &event), DAT_QUEUE_EMPTY);
    EXPECT_EQ(event.event_number, DAT_SOFTWARE_EVENT);
}

TEST_F(Translated, AWaitCanBeCancelled) {
    expect_cancellable_wait(h);
}

TEST_F(Translated, AdapterQuery) {
    DAT_IA_ATTR adapter{};
    DAT_PROVIDER_ATTR provider{};
    EXPECT_EQ(dat_ia_query(h, nullptr, 0, &adapter, 0, &provider), DAT_SUCCESS);
    EXPECT_EQ(adapter.max_eps + provider.max_private_data_size, 0);
    take_calls();
    EXPECT_EQ(dat_ia_query(h, nullptr, DAT_IA_FIELD_IA_VENDOR_ATTR, &adapter,
                           DAT_PROVIDER_FIELD_ALL, &provider),
              DAT_SUCCESS);
    EXPECT_EQ(received(), "ia_query(h, 0x0, 0x3fffffffff, out, 0x7fffffff, out)");
    EXPECT_EQ(unstamped(adapter) + unstamped(provider), "");
    EXPECT_EQ(std::pair(provider.dapl_version_major, provider.dapl_version_minor),
              std::pair(1U, 2U));
    EXPECT_EQ(provider.completion_flags_supported, 0x1FU);
    EXPECT_EQ(dat_ia_query(h, nullptr, DAT_IA_ALL + 1, &adapter, 0, nullptr),
              invalid(DAT_INVALID_ARG3));
    EXPECT_EQ(dat_ia_query(h, nullptr, 0, nullptr, DAT_PROVIDER_FIELD_ALL + 1, &provider),
              invalid(DAT_INVALID_ARG5));
}

TEST_F(Translated, MemoryQueries) {
    DAT_LMR_PARAM lmr{};
    DAT_RMR_PARAM rmr{};
    EXPECT_EQ(dat_lmr_query(h, DAT_LMR_FIELD_ALL, &lmr), DAT_SUCCESS);
    EXPECT_EQ(dat_rmr_query(h, DAT_RMR_FIELD_ALL, &rmr), DAT_SUCCESS);
    EXPECT_EQ(dat_rmr_query(h, DAT_RMR_PARAM_MASK{0x20}, &rmr), invalid(DAT_INVALID_ARG2));
    EXPECT_EQ(received(), "lmr_query(h, 0x7ff, out)\nrmr_query(h, 0x7f, out)");
    EXPECT_EQ(unstamped(lmr) + unstamped(rmr), "");
}

TEST_F(Translated, SrqAndCnoQueries) {
    DAT_SRQ_PARAM srq{};
    for (const auto& [state, seen] : {std::pair(0x0, DAT_SRQ_STATE_ERROR),
                                      {0x1, DAT_SRQ_STATE_OPERATIONAL},
                                      {0x2, DAT_SRQ_STATE_ERROR}}) {
        mock::report(0, state);
        EXPECT_EQ(dat_srq_query(h, DAT_SRQ_FIELD_ALL, &srq), DAT_SUCCESS);
        EXPECT_EQ(srq.srq_state, seen);
        EXPECT_EQ(unstamped(srq), "");
    }
    EXPECT_EQ(dat_srq_query(h, DAT_SRQ_PARAM_MASK{0x100}, &srq), invalid(DAT_INVALID_ARG2));

    DAT_CNO_PARAM cno{};
    for (const auto& [proxy_type, agent] : {std::pair(0x1, "0x2"), {0x2, "0x0"}}) {
        mock::report(0, proxy_type);
        EXPECT_EQ(dat_cno_query(h, DAT_CNO_FIELD_ALL, &cno), DAT_SUCCESS);
        EXPECT_EQ(take_calls().back(), "cno_query(" + mock::show(h) + ", 0x4, out)");
        EXPECT_EQ(mock::show(cno.ia_handle), "0x1");
        EXPECT_EQ(mock::show(cno.agent.instance_data), agent);
    }
}

TEST_F(Translated, EndpointsStatesAndAttributes) {
    DAT_EP_PARAM param{};
    DAT_EP_STATE state{};
    for (DAT_UINT32 each = 0; each <= 0xE; ++each) {
        mock::report(0, each);
        EXPECT_EQ(dat_ep_query(h, DAT_EP_FIELD_ALL, &param), DAT_SUCCESS);
        EXPECT_EQ(dat_ep_get_status(h, &state, nullptr, nullptr), DAT_SUCCESS);
        EXPECT_EQ(state, each > DAT_EP_STATE_COMPLETION_PENDING ? DAT_EP_STATE_CONNECTED
                                                                : DAT_EP_STATE{each});
        EXPECT_EQ(param.ep_state, state);
    }
    EXPECT_EQ(unstamped(param), "");
    take_calls();

    mock::stamp(param.ep_attr);
    dat_ep_create(h, h, h, h, h, &param.ep_attr, nullptr);
    dat_ep_create_with_srq(h, h, h, h, h, h, &param.ep_attr, nullptr);
    param.ep_attr.max_rdma_size += four_gib; // must not wrap round to its stamp
    dat_ep_create(h, h, h, h, h, &param.ep_attr, nullptr);
    EXPECT_EQ(received(),
              "ep_create(h, h, h, h, h, stamped, 0x0)\n"
              "ep_create_with_srq(h, h, h, h, h, h, stamped, 0x0)\n"
              "ep_create(h, h, h, h, h, stamped max_rdma_size, 0x0)");
}

TEST_F(Translated, EveryBitOfTheEndpointMask) {
    DAT_EP_PARAM param{};
    mock::stamp(param);
    for (DAT_EP_PARAM_MASK bit = 1; bit != 0; bit <<= 1) {
        if (bit & DAT_EP_FIELD_ALL) {
            const bool moved =
                bit >= DAT_EP_FIELD_LOCAL_IA_ADDRESS_PTR && bit <= DAT_EP_FIELD_SRQ_HANDLE;
            EXPECT_EQ(dat_ep_modify(h, bit, &param), DAT_SUCCESS);
            EXPECT_EQ(received(),
                      fmt::format("ep_modify(h, {:#x}, stamped)", moved ? bit * 2 : bit));
        } else {
            EXPECT_EQ(dat_ep_modify(h, bit, &param), invalid(DAT_INVALID_ARG2));
            EXPECT_EQ(dat_ep_query(h, bit, &param), invalid(DAT_INVALID_ARG2));
        }
    }
}

} // namespace
