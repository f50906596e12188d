// What a thread of the stress test may do next, and how often.
#include <dat2/dat_ib_extensions.h>
#include <dat2/dat_iw_extensions.h>

#include "test/reliability/stress/actor.hpp"

namespace dapple::test {
namespace {

using Entry = Ledger::Entry;
using Kind = Ledger::Kind;

char wild_mark; // the private data of a wild connection

template <auto Call, Type Of>
DAT_RETURN call(Actor& a) {
    return Call(a.pick(Of));
}

template <class Mask, class Parameters>
DAT_RETURN query_with(DAT_RETURN (*function)(DAT_HANDLE, Mask, Parameters*), DAT_HANDLE handle) {
    Parameters parameters;
    return function(handle, Mask(1), &parameters);
}

template <auto Call, Type Of>
DAT_RETURN query(Actor& a) {
    return query_with(Call, a.pick(Of));
}

template <auto Call, Type Of>
DAT_RETURN set_count(Actor& a) {
    return Call(a.pick(Of), static_cast<DAT_COUNT>(a.random.magnitude(7)));
}

template <Kind Of, auto Post>
DAT_RETURN post(Actor& a) {
    return a.post(Of, Post);
}

DAT_EP_HANDLE busy_ep(Actor& a) {
    return a.pick(a.random.one_in(16) ? Type::ep : Type::connected_ep);
}

DAT_TIMEOUT some_timeout(Actor& a) {
    return a.random.one_in(2) ? DAT_TIMEOUT_INFINITE : a.random.magnitude(16);
}

DAT_OS_WAIT_PROXY_AGENT agent() {
    return {nullptr, [](DAT_PVOID, DAT_EVD_HANDLE evd) { query_with(dat_evd_query, evd); }};
}

/// A buffer in three segments, any of which may be empty.
struct Scattered {
    Scattered(Actor& a, const Buffer& buffer) {
        const std::size_t second = a.random.below(buffer.size + 1);
        const std::size_t first = a.random.below(second + 1);
        segments = {buffer.slice(0, first).local(), buffer.slice(first, second - first).local(),
                    buffer.slice(second, buffer.size - second).local()};
    }
    operator DAT_LMR_TRIPLET*() { return segments.data(); }

    static constexpr DAT_COUNT count = 3;
    std::array<DAT_LMR_TRIPLET, count> segments;
};

// Posting.

DAT_RETURN receive(Actor& a, const Entry& e) {
    return dat_ep_post_recv(busy_ep(a), Scattered::count, Scattered(a, e.sink), cookie_of(e.number),
                            no_flags);
}

DAT_RETURN shared_receive(Actor& a, const Entry& e) {
    return dat_srq_post_recv(a.pick(Type::srq), Scattered::count, Scattered(a, e.sink),
                             cookie_of(e.number));
}

DAT_RETURN send(Actor& a, const Entry& e) {
    return dat_ep_post_send(busy_ep(a), Scattered::count, Scattered(a, e.source),
                            cookie_of(e.number), e.flags);
}

DAT_RETURN send_with_invalidate(Actor& a, const Entry& e) {
    return dat_ep_post_send_with_invalidate(busy_ep(a), Scattered::count, Scattered(a, e.source),
                                            cookie_of(e.number), e.flags, DAT_TRUE,
                                            a.round.remote_keys.pick(a.random));
}

DAT_RETURN write(Actor& a, const Entry& e) {
    const DAT_RMR_TRIPLET sink = e.sink.remote();
    return dat_ep_post_rdma_write(busy_ep(a), Scattered::count, Scattered(a, e.source),
                                  cookie_of(e.number), &sink, e.flags);
}

DAT_RETURN write_with_immediate(Actor& a, const Entry& e) {
    const DAT_RMR_TRIPLET sink = e.sink.remote();
    return dat_ib_post_rdma_write_immed(busy_ep(a), Scattered::count, Scattered(a, e.source),
                                        cookie_of(e.number), &sink, e.number, e.flags);
}

DAT_RETURN read(Actor& a, const Entry& e) {
    const DAT_RMR_TRIPLET source = e.source.remote();
    return dat_ep_post_rdma_read(busy_ep(a), Scattered::count, Scattered(a, e.sink),
                                 cookie_of(e.number), &source, e.flags);
}

DAT_RETURN read_to_rmr(Actor& a, const Entry& e) {
    const DAT_RMR_TRIPLET source = e.source.remote();
    const DAT_RMR_TRIPLET sink = e.sink.remote();
    return dat_ep_post_rdma_read_to_rmr(busy_ep(a), &sink, cookie_of(e.number), &source, e.flags);
}

DAT_RETURN fetch_and_add(Actor& a, const Entry& e) {
    const DAT_LMR_TRIPLET result = e.sink.local();
    const DAT_RMR_TRIPLET counter = a.round.ledger.counter().remote();
    return dat_ib_post_fetch_and_add(busy_ep(a), 1, &result, cookie_of(e.number), &counter,
                                     e.flags);
}

/// The counter never matches, so it must not change.
DAT_RETURN compare_and_swap(Actor& a, const Entry& e) {
    const DAT_LMR_TRIPLET result = e.sink.local();
    const DAT_RMR_TRIPLET counter = a.round.ledger.counter().remote();
    return dat_ib_post_cmp_and_swap(busy_ep(a), ~0ULL, ~0ULL, &result, cookie_of(e.number),
                                    &counter, e.flags);
}

DAT_RETURN bind(Actor& a, const Entry& e) {
    const DAT_LMR_TRIPLET all = a.round.memory.local();
    DAT_RMR_CONTEXT key = 0;
    const DAT_RETURN result =
        dat_rmr_bind(a.pick(Type::rmr), a.round.memory.lmr, &all, DAT_MEM_PRIV_ALL_FLAG,
                     DAT_VA_TYPE_VA, busy_ep(a), cookie_of(e.number), e.flags, &key);
    if (key != 0) a.round.remote_keys.add(key);
    return result;
}

// Events.

DAT_RETURN dequeue(Actor& a) {
    DAT_EVD_HANDLE evd = a.random.one_in(8) ? a.pick(Type::evd) : a.lasting_evd();
    DAT_EVENT event;
    const DAT_RETURN result = a.take(dat_evd_dequeue(evd, &event), event);
    for (int more = 0; more < 4 && result == DAT_SUCCESS; ++more) {
        a.take(dat_evd_dequeue(evd, &event), event);
    }
    return result;
}

DAT_RETURN wait(Actor& a) {
    DAT_EVENT event;
    DAT_COUNT more = 0;
    return a.take(dat_evd_wait(a.some_evd(), a.random.magnitude(10) - 1,
                               static_cast<DAT_COUNT>(a.random.magnitude(2)), &event, &more),
                  event);
}

DAT_RETURN wait_on_cno(Actor& a) {
    DAT_EVD_HANDLE evd = nullptr;
    return a.random.one_in(2) ? dat_cno_wait(a.pick(Type::cno), a.random.magnitude(10) - 1, &evd)
                              : dat_cno_trigger(a.pick(Type::cno), &evd);
}

// Connections.

DAT_RETURN connect_in_order(Actor& a) {
    return Endpoint{a.make_endpoint(Manner::orderly)}.connect(a.round.service);
}

DAT_RETURN connect_wildly(Actor& a) {
    Target target = a.some_target().with_port();
    DAT_EP_HANDLE ep = a.random.one_in(2) ? a.make_endpoint(Manner::wild) : a.pick(Type::ep);
    switch (a.random.below(4)) {
    case 0:
        return dat_ep_dup_connect(ep, busy_ep(a), some_timeout(a), 1, &wild_mark,
                                  DAT_QOS_BEST_EFFORT);
    case 1: return dat_ep_common_connect(ep, target.address(), some_timeout(a), 1, &wild_mark);
    default:
        return dat_ep_connect(ep, target.address(), target.qualifier, some_timeout(a), 1,
                              &wild_mark, DAT_QOS_BEST_EFFORT, DAT_CONNECT_DEFAULT_FLAG);
    }
}

/// Two threads may get each other's sockets, which does no harm.
DAT_RETURN convert_socket(Actor& a) {
    const Descriptor caller = dial(a.round.plain_listener.target);
    const Descriptor callee = a.round.plain_listener.accept();
    dat_iw_socket_connect(a.make_endpoint(Manner::wild), caller, some_timeout(a), 1, &wild_mark);
    return a.make(Type::ssp, [&](DAT_HANDLE* ssp) {
        return dat_iw_ssp_create(a.round.ia, callee, a.make_endpoint(Manner::wild), a.some_evd(),
                                 nullptr, 0, ssp);
    });
}

DAT_RETURN accept(Actor& a) {
    DAT_EP_HANDLE ep = a.random.one_in(2) ? a.make_endpoint(Manner::wild) : a.pick(Type::ep);
    return dat_cr_accept(a.pick(Type::cr), ep, 1, &wild_mark);
}

DAT_RETURN disconnect(Actor& a) {
    return dat_ep_disconnect(a.pick(a.random.one_in(2) ? Type::ep : Type::connected_ep),
                             a.random.one_in(2) ? DAT_CLOSE_ABRUPT_FLAG : DAT_CLOSE_GRACEFUL_FLAG);
}

DAT_RETURN modify_endpoint(Actor& a) {
    const DAT_EP_PARAM changes{.pz_handle = a.some_pz(),
                               .recv_evd_handle = a.lasting_evd(),
                               .request_evd_handle = a.lasting_evd(),
                               .connect_evd_handle = a.some_evd()};
    return dat_ep_modify(a.pick(Type::ep),
                         DAT_EP_FIELD_PZ_HANDLE | DAT_EP_FIELD_RECV_EVD_HANDLE |
                             DAT_EP_FIELD_REQUEST_EVD_HANDLE | DAT_EP_FIELD_CONNECT_EVD_HANDLE,
                         &changes);
}

DAT_RETURN inspect_endpoint(Actor& a) {
    DAT_EP_STATE state{};
    DAT_COUNT held = 0;
    return a.random.one_in(2) ? dat_ep_get_status(busy_ep(a), &state, nullptr, nullptr)
                              : dat_ep_recv_query(busy_ep(a), &held, nullptr);
}

DAT_RETURN inspect_any(Actor& a) {
    DAT_HANDLE_TYPE type{};
    dat_set_consumer_context(a.pick_any(), {});
    return dat_get_handle_type(a.pick_any(), &type);
}

template <auto Call>
DAT_RETURN synchronise(Actor& a) {
    return Call(a.round.ia, Scattered(a, a.round.memory), Scattered::count);
}

DAT_RETURN query_counters(Actor& a) {
    DAT_UINT64 value = 0;
    return dat_ib_query_counters(a.round.ia, DCNT_IA_EP_CREATE, &value, a.random.one_in(2));
}

DAT_RETURN list_providers(Actor&) {
    std::array<DAT_PROVIDER_INFO, 16> entries;
    std::array<DAT_PROVIDER_INFO*, 16> places{};
    for (std::size_t n = 0; n < places.size(); ++n) places[n] = &entries[n];
    DAT_COUNT listed = 0;
    return dat_registry_list_providers(places.size(), &listed, places.data());
}

// Making objects. Each takes a place for the handle.

template <Type Of, auto Create>
DAT_RETURN make(Actor& a) {
    return a.make(Of, [&](DAT_HANDLE* handle) { return Create(a, handle); });
}

DAT_RETURN create_pz(Actor& a, DAT_HANDLE* pz) {
    return dat_pz_create(a.round.ia, pz);
}

DAT_RETURN create_lmr(Actor& a, DAT_HANDLE* lmr) {
    Buffer again = a.round.memory;
    const DAT_RETURN result = again.create_lmr(a.round.ia, a.some_pz());
    a.round.local_keys.add(again.lmr_context);
    a.round.remote_keys.add(again.rmr_context);
    *lmr = again.lmr;
    return result;
}

DAT_RETURN create_rmr(Actor& a, DAT_HANDLE* rmr) {
    return (a.random.one_in(2) ? dat_rmr_create : dat_rmr_create_for_ep)(a.some_pz(), rmr);
}

DAT_RETURN create_evd(Actor& a, DAT_HANDLE* evd) {
    return dat_evd_create(a.round.ia, static_cast<DAT_COUNT>(a.random.magnitude(5)),
                          a.random.one_in(2) ? a.pick(Type::cno) : nullptr, every_event, evd);
}

DAT_RETURN create_cno(Actor& a, DAT_HANDLE* cno) {
    DAT_FD descriptor = -1;
    return a.random.one_in(2) ? dat_cno_create(a.round.ia, agent(), cno)
                              : dat_cno_fd_create(a.round.ia, &descriptor, cno);
}

DAT_RETURN create_srq(Actor& a, DAT_HANDLE* srq) {
    DAT_SRQ_ATTR attributes{.max_recv_dtos = 32, .max_recv_iov = Scattered::count};
    return dat_srq_create(a.round.ia, a.some_pz(), &attributes, srq);
}

DAT_RETURN create_psp(Actor& a, DAT_HANDLE* psp) {
    const auto flags = a.random.one_in(2) ? DAT_PSP_CONSUMER_FLAG : DAT_PSP_PROVIDER_FLAG;
    DAT_CONN_QUAL qualifier = a.some_target().qualifier;
    if (a.random.one_in(4)) return dat_psp_create(a.round.ia, qualifier, a.some_evd(), flags, psp);
    const DAT_RETURN result = dat_psp_create_any(a.round.ia, &qualifier, a.some_evd(), flags, psp);
    a.round.qualifiers.add(qualifier);
    return result;
}

DAT_RETURN create_rsp(Actor& a, DAT_HANDLE* rsp) {
    return dat_rsp_create(a.round.ia, a.some_target().qualifier, a.make_endpoint(Manner::wild),
                          a.some_evd(), rsp);
}

DAT_RETURN create_csp(Actor& a, DAT_HANDLE* csp) {
    DAT_COMM comm{AF_INET, SOCK_STREAM, IPPROTO_TCP};
    Target any_port = Target{a.round.service.storage, 0}.with_port();
    return dat_csp_create(a.round.ia, &comm, any_port.address(), a.some_evd(), csp);
}

constexpr Action table[] = {
    {"ep_post_recv", 200, post<Kind::receive, receive>},
    {"srq_post_recv", 30, post<Kind::shared_receive, shared_receive>},
    {"ep_post_send", 100, post<Kind::send, send>},
    {"ep_post_send_with_invalidate", 1, post<Kind::send, send_with_invalidate>},
    {"ep_post_rdma_write", 80, post<Kind::write, write>},
    {"ib_post_rdma_write_immed", 30, post<Kind::write, write_with_immediate>},
    {"ep_post_rdma_read", 80, post<Kind::read, read>},
    {"ep_post_rdma_read_to_rmr", 10, post<Kind::read, read_to_rmr>},
    {"ib_post_fetch_and_add", 10, post<Kind::atomic, fetch_and_add>},
    {"ib_post_cmp_and_swap", 5, post<Kind::atomic, compare_and_swap>},
    {"rmr_bind", 10, post<Kind::bind, bind>},

    {"evd_dequeue", 300, dequeue},
    {"evd_wait", 40, wait},
    {"cno_wait", 10, wait_on_cno},
    {"evd_post_se", 10, [](Actor& a) { return post_software_event(a.some_evd()); }},
    {"evd_resize", 1, set_count<dat_evd_resize, Type::evd>},
    {"evd_enable", 2, call<dat_evd_enable, Type::evd>},
    {"evd_disable", 1, call<dat_evd_disable, Type::evd>},
    {"evd_set_unwaitable", 1, call<dat_evd_set_unwaitable, Type::evd>},
    {"evd_clear_unwaitable", 2, call<dat_evd_clear_unwaitable, Type::evd>},
    {"evd_modify_cno", 2,
     [](Actor& a) { return dat_evd_modify_cno(a.pick(Type::evd), a.pick(Type::cno)); }},
    {"cno_modify_agent", 4,
     [](Actor& a) { return dat_cno_modify_agent(a.pick(Type::cno), agent()); }},

    {"ep_connect, orderly", 6, connect_in_order},
    {"ep_connect, wild", 8, connect_wildly},
    {"iw_ssp_create", 2, convert_socket},
    {"cr_accept", 6, accept},
    {"cr_reject", 2, [](Actor& a) { return dat_cr_reject(a.pick(Type::cr), 1, &wild_mark); }},
    {"cr_handoff", 3,
     [](Actor& a) { return dat_cr_handoff(a.pick(Type::cr), a.some_target().qualifier); }},
    {"ep_disconnect", 4, disconnect},
    {"ep_reset", 4, [](Actor& a) { return dat_ep_reset(busy_ep(a)); }},
    {"ep_modify", 4, modify_endpoint},
    {"ep_set_watermark", 1,
     [](Actor& a) {
         return dat_ep_set_watermark(busy_ep(a), 2, static_cast<DAT_COUNT>(a.random.below(64)));
     }},
    {"srq_resize", 1, set_count<dat_srq_resize, Type::srq>},
    {"srq_set_lw", 1, set_count<dat_srq_set_lw, Type::srq>},

    {"pz_create", 1, make<Type::pz, create_pz>},
    {"lmr_create", 6, make<Type::lmr, create_lmr>},
    {"rmr_create", 2, make<Type::rmr, create_rmr>},
    {"evd_create", 3, make<Type::evd, create_evd>},
    {"cno_create", 2, make<Type::cno, create_cno>},
    {"srq_create", 2, make<Type::srq, create_srq>},
    {"psp_create", 3, make<Type::psp, create_psp>},
    {"rsp_create", 3, make<Type::rsp, create_rsp>},
    {"csp_create", 1, make<Type::csp, create_csp>},

    {"pz_free", 1, call<dat_pz_free, Type::pz>},
    {"lmr_free", 4, call<dat_lmr_free, Type::lmr>},
    {"rmr_free", 1, call<dat_rmr_free, Type::rmr>},
    {"evd_free", 2, call<dat_evd_free, Type::evd>},
    {"cno_free", 1, call<dat_cno_free, Type::cno>},
    {"srq_free", 1, call<dat_srq_free, Type::srq>},
    {"psp_free", 3, call<dat_psp_free, Type::psp>},
    {"rsp_free", 1, call<dat_rsp_free, Type::rsp>},
    {"csp_free", 1, call<dat_csp_free, Type::csp>},
    {"iw_ssp_free", 1, call<dat_iw_ssp_free, Type::ssp>},
    {"ep_free", 3, call<dat_ep_free, Type::ep>},
    {"ep_free, connected", 2, call<dat_ep_free, Type::connected_ep>},

    {"pz_query", 1, query<dat_pz_query, Type::pz>},
    {"lmr_query", 1, query<dat_lmr_query, Type::lmr>},
    {"rmr_query", 1, query<dat_rmr_query, Type::rmr>},
    {"evd_query", 1, query<dat_evd_query, Type::evd>},
    {"cno_query", 1, query<dat_cno_query, Type::cno>},
    {"srq_query", 1, query<dat_srq_query, Type::srq>},
    {"psp_query", 1, query<dat_psp_query, Type::psp>},
    {"rsp_query", 1, query<dat_rsp_query, Type::rsp>},
    {"csp_query", 1, query<dat_csp_query, Type::csp>},
    {"iw_ssp_query", 1, query<dat_iw_ssp_query, Type::ssp>},
    {"cr_query", 1, query<dat_cr_query, Type::cr>},
    {"ep_query", 2, query<dat_ep_query, Type::ep>},
    {"ep_get_status", 4, inspect_endpoint},
    {"get_handle_type", 2, inspect_any},
    {"ia_query", 1,
     [](Actor& a) {
         DAT_IA_ATTR attributes;
         return dat_ia_query(a.round.ia, nullptr, DAT_IA_FIELD_ALL, &attributes, 0, nullptr);
     }},
    {"lmr_sync_rdma_read", 1, synchronise<dat_lmr_sync_rdma_read>},
    {"lmr_sync_rdma_write", 1, synchronise<dat_lmr_sync_rdma_write>},
    {"ib_query_counters", 1, query_counters},
    {"registry_list_providers", 1, list_providers},
    {"ia_open", 1,
     [](Actor& a) {
         a.round.objects_made += 4;
         const Host another;
         return DAT_RETURN{DAT_SUCCESS};
     }},
};

} // namespace

std::span<const Action> actions() {
    return table;
}

} // namespace dapple::test
