// Queue pairs, SRQs and completion queues. Each work request goes to rxe under a number of the
// layer's, so that the layer knows what is outstanding and what each completion is for.
#include <cerrno>
#include <deque>
#include <set>
#include <span>
#include <utility>

#include "test/lab/profiles/layer.hpp"

namespace dapple::test::profiles {
namespace {

struct Posted {
    std::uint64_t serial;
    std::uint64_t id; // the program's
    bool signalled = true;
};

struct Pair {
    ibv_qp* real;
    ibv_qp_cap granted;
    bool signals_all;
    ibv_qp_state state = IBV_QPS_RESET;
    bool started = false; // it has been ready to receive
    bool last_wqe_reported = false;
    std::deque<Posted> requests;
    std::deque<Posted> receives;
};

struct SharedQueue {
    ibv_srq_attr granted;
    std::map<std::uint64_t, std::uint64_t> ids; // by serial number
    bool may_have_lost_buffers = false;
};

auto& pairs = *new std::map<std::uint32_t, Pair>;
auto& shared_queues = *new std::map<ibv_srq*, SharedQueue>;
auto& queues_with_dead_completions = *new std::set<ibv_cq*>;
std::uint64_t last_serial = 0;

/// A request's is odd.
std::uint64_t next_serial(bool request) {
    return 2 * ++last_serial + (request ? 1 : 0);
}

std::nullptr_t refuse(int error) {
    errno = error;
    return nullptr;
}

bool fits(const ibv_qp_cap& size) {
    const Profile& driver = profile();
    return std::cmp_less_equal(std::max(size.max_send_sge, size.max_recv_sge), driver.segments) &&
           std::cmp_less_equal(std::max(size.max_send_wr, size.max_recv_wr), driver.depth) &&
           size.max_inline_data <= driver.inline_bytes &&
           (!driver.entry_bytes ||
            size.max_send_wr * driver.entry_bytes(size) <= driver.send_queue_bytes);
}

void enter_error_state(Pair& pair) {
    if (std::exchange(pair.state, IBV_QPS_ERR) == IBV_QPS_ERR) return;
    if (pair.real->srq && !profile().has(iwarp)) raise_last_wqe_reached(*pair.real);
    pair_failed(pair.real->qp_num);
}

/// rxe does not look at what is posted to a failed pair until it is told to fail again.
void flush_if_failed(const Pair& pair) {
    ibv_qp_attr error{.qp_state = IBV_QPS_ERR};
    if (pair.state == IBV_QPS_ERR) REAL(ibv_modify_qp)(pair.real, &error, IBV_QP_STATE);
}

bool refuses_posts(const Pair& pair) {
    return profile().has(refuses_posts_at_close) && pair.state == IBV_QPS_ERR;
}

/// A full queue refuses a post, which costs the connection unless that has ended already.
bool is_full(const Pair& pair, const std::deque<Posted>& queue, std::uint32_t granted) {
    const bool full = queue.size() >= granted;
    forbid(full && pair.state != IBV_QPS_ERR, "a work queue has overflowed");
    return full;
}

std::span<const ibv_sge> checked_elements(const auto& request, std::uint32_t granted) {
    forbid(std::cmp_greater(request.num_sge, granted),
           "a work request has more elements than its queue was granted");
    forbid(profile().has(reads_first_element) && request.num_sge == 0 && request.sg_list &&
               request.sg_list->length != 0,
           "an empty work request points at an element, whose memory the driver would use");
    return {request.sg_list, static_cast<std::size_t>(request.num_sge)};
}

void check_receive(const ibv_recv_wr& receive, std::uint32_t granted) {
    for (const ibv_sge& element : checked_elements(receive, granted)) {
        forbid(profile().has(empty_element_is_huge) && element.length == 0,
               "a receive has an element of length 0, which stands for 2 GiB");
    }
}

void check_read(const ibv_send_wr& read, std::span<const ibv_sge> sinks) {
    forbid(read.num_sge > profile().read_segments, "a Read has more elements than max_sge_rd");
    forbid(profile().has(drops_read_fence) && (read.send_flags & IBV_SEND_FENCE),
           "a Read has a fence, which the driver drops");
    for (const ibv_sge& sink : sinks) {
        const unsigned* access = access_of(sink.lkey);
        forbid(profile().has(iwarp) && access && !(*access & IBV_ACCESS_REMOTE_WRITE),
               "a Read's sink lacks the remote write right, which iWARP needs");
    }
}

/// Returns the driver's error, if it would refuse the request in the ordinary course of things.
int check_request(const Pair& pair, const ibv_send_wr& request) {
    const Profile& driver = profile();
    forbid(pair.state < IBV_QPS_RTS, "a request was posted before its pair was ready to send");
    if (is_full(pair, pair.requests, pair.granted.max_send_wr)) return ENOMEM;
    if (request.opcode == IBV_WR_BIND_MW) return 0;

    const std::span<const ibv_sge> elements = checked_elements(request, pair.granted.max_send_sge);
    std::size_t size = 0;
    for (const ibv_sge& element : elements) {
        size += element.length;
        if (driver.has(posts_in_kernel) && element.length > 0 && !access_of(element.lkey)) {
            return EINVAL;
        }
    }
    forbid((request.send_flags & IBV_SEND_INLINE) && !driver.has(posts_in_kernel) &&
               size > pair.granted.max_inline_data,
           "a request has more inline data than its pair was granted");
    switch (request.opcode) {
    case IBV_WR_RDMA_READ: check_read(request, elements); break;
    case IBV_WR_SEND_WITH_IMM:
    case IBV_WR_RDMA_WRITE_WITH_IMM:
        forbid(!driver.has(immediate_data), "the driver has no immediate data");
        break;
    case IBV_WR_ATOMIC_CMP_AND_SWP:
    case IBV_WR_ATOMIC_FETCH_AND_ADD:
        forbid(!driver.has(atomics), "the driver has no atomics");
        forbid(driver.has(posts_in_kernel) && (elements.empty() || elements[0].addr % 8 != 0),
               "an atomic's result is not aligned to 8 bytes");
        break;
    default: break;
    }
    return 0;
}

int post_request(Pair& pair, ibv_send_wr request) {
    if (refuses_posts(pair)) return -EINVAL;
    if (const int error = check_request(pair, request)) return error;
    if (request.opcode == IBV_WR_BIND_MW) narrow_region(request);
    if (profile().has(posts_in_kernel)) request.send_flags &= ~IBV_SEND_INLINE;
    const Posted posted{next_serial(true), request.wr_id,
                        pair.signals_all || (request.send_flags & IBV_SEND_SIGNALED)};
    request.wr_id = posted.serial;
    ibv_send_wr* refused = nullptr;
    if (const int error = rxe.post_send(pair.real, &request, &refused)) return error;
    pair.requests.push_back(posted);
    flush_if_failed(pair);
    return 0;
}

int post_receive(Pair& pair, ibv_recv_wr receive) {
    if (refuses_posts(pair)) return -EINVAL;
    check_receive(receive, pair.granted.max_recv_sge);
    if (is_full(pair, pair.receives, pair.granted.max_recv_wr)) return ENOMEM;
    const Posted posted{next_serial(false), receive.wr_id};
    receive.wr_id = posted.serial;
    ibv_recv_wr* refused = nullptr;
    if (const int error = rxe.post_recv(pair.real, &receive, &refused)) return error;
    pair.receives.push_back(posted);
    flush_if_failed(pair);
    return 0;
}

SharedQueue& in_use(ibv_srq* queue) {
    SharedQueue& shared = shared_queues.at(queue);
    forbid(shared.may_have_lost_buffers,
           "a pair was destroyed before IBV_EVENT_QP_LAST_WQE_REACHED, and its SRQ is still used");
    return shared;
}

int post_shared_receive(ibv_srq* queue, ibv_recv_wr receive) {
    SharedQueue& shared = in_use(queue);
    check_receive(receive, shared.granted.max_sge);
    const std::uint64_t id = std::exchange(receive.wr_id, next_serial(false));
    ibv_recv_wr* refused = nullptr;
    if (const int error = rxe.post_srq_recv(queue, &receive, &refused)) return error;
    shared.ids[receive.wr_id] = id;
    return 0;
}

/// Gives `post` each request of a list by itself.
template <class Request>
int post_each(Request* list, Request** refused, const auto& post) {
    const auto guard = lock();
    for (*refused = list; *refused; *refused = (*refused)->next) {
        Request single = **refused;
        single.next = nullptr;
        if (const int error = post(single)) return error;
    }
    return 0;
}

/// Returns the program's id. The unsignalled requests before this one have ended too.
std::uint64_t retire(std::deque<Posted>& queue, std::uint64_t serial) {
    const auto found = std::ranges::find(queue, serial, &Posted::serial);
    forbid(found == queue.end(), "rxe has completed work twice, or out of order");
    const std::uint64_t id = found->id;
    queue.erase(queue.begin(), found + 1);
    return id;
}

/// Makes one of rxe's completions the driver's. Returns false if the driver would have deleted it.
bool translate(ibv_wc& completion) {
    const auto found = pairs.find(completion.qp_num);
    if (found == pairs.end()) return false;
    Pair& pair = found->second;
    const bool request = completion.wr_id % 2 == 1;
    if (!request && pair.real->srq) {
        completion.wr_id = in_use(pair.real->srq).ids.extract(completion.wr_id).mapped();
    } else {
        completion.wr_id = retire(request ? pair.requests : pair.receives, completion.wr_id);
    }

    constexpr unsigned kernels_invalidate_flag = 1 << 2;
    if (completion.wc_flags & kernels_invalidate_flag) {
        completion.wc_flags ^= kernels_invalidate_flag;
        completion.wc_flags |= IBV_WC_WITH_INV;
    }
    if (completion.status == IBV_WC_SUCCESS) return true;
    if (!request && completion.status == IBV_WC_LOC_QP_OP_ERR) {
        completion.status = IBV_WC_LOC_LEN_ERR;
    }
    // These mean nothing in a failed completion.
    completion.opcode = request ? IBV_WC_RECV : IBV_WC_SEND;
    completion.byte_len = completion.wc_flags = completion.imm_data = UINT32_MAX;
    enter_error_state(pair);
    return true;
}

int poll_cq(ibv_cq* queue, int most, ibv_wc* completions) {
    const auto guard = lock();
    forbid(queues_with_dead_completions.contains(queue),
           "a queue was polled that holds completions of a destroyed pair: a use after free");
    int count = 0;
    while (count < most && rxe.poll_cq(queue, 1, &completions[count]) == 1) {
        if (translate(completions[count])) ++count;
    }
    return count;
}

/// What the destruction of a pair does to those that it shared queues with.
void leave_behind(const Pair& pair) {
    const bool flushes = pair.started || pair.state == IBV_QPS_ERR;
    if (flushes && profile().has(keeps_dead_completions)) {
        if (!pair.receives.empty()) queues_with_dead_completions.insert(pair.real->recv_cq);
        if (std::ranges::any_of(pair.requests, &Posted::signalled)) {
            queues_with_dead_completions.insert(pair.real->send_cq);
        }
    }
    if (pair.started && pair.real->srq && !pair.last_wqe_reported &&
        profile().has(loses_shared_buffers)) {
        shared_queues.at(pair.real->srq).may_have_lost_buffers = true;
    }
}

} // namespace

void take_over_queues(ibv_context_ops& operations) {
    operations.poll_cq = poll_cq;
    operations.post_send = [](ibv_qp* pair, ibv_send_wr* list, ibv_send_wr** refused) {
        return post_each(list, refused, [&](const ibv_send_wr& request) {
            return post_request(pairs.at(pair->qp_num), request);
        });
    };
    operations.post_recv = [](ibv_qp* pair, ibv_recv_wr* list, ibv_recv_wr** refused) {
        return post_each(list, refused, [&](const ibv_recv_wr& receive) {
            return post_receive(pairs.at(pair->qp_num), receive);
        });
    };
    operations.post_srq_recv = [](ibv_srq* queue, ibv_recv_wr* list, ibv_recv_wr** refused) {
        return post_each(list, refused, [&](const ibv_recv_wr& receive) {
            return post_shared_receive(queue, receive);
        });
    };
}

ibv_qp* pair_numbered(std::uint32_t number) {
    const auto found = pairs.find(number);
    return found == pairs.end() ? nullptr : found->second.real;
}

void last_wqe_reported(ibv_qp& pair) {
    pairs.at(pair.qp_num).last_wqe_reported = true;
}

extern "C" {

ibv_cq* ibv_create_cq(ibv_context* context, int size, void* owner, ibv_comp_channel* channel,
                      int vector) {
    const RealContext real(*context);
    ibv_cq* queue = REAL(ibv_create_cq)(context, size, owner, channel, vector);
    queues_with_dead_completions.erase(queue); // an earlier one may have had this address
    return queue;
}

ibv_srq* ibv_create_srq(ibv_pd* domain, ibv_srq_init_attr* wanted) {
    const ibv_srq_attr size = wanted->attr;
    if (profile().shared_segments == 0) return refuse(EOPNOTSUPP);
    if (std::cmp_greater(size.max_sge, profile().shared_segments) ||
        std::cmp_greater(size.max_wr, profile().depth)) {
        return refuse(EINVAL);
    }
    const RealContext real(*domain->context);
    ibv_srq* queue = REAL(ibv_create_srq)(domain, wanted);
    if (queue) shared_queues[queue] = {wanted->attr = size};
    return queue;
}

/// It grants no more than was asked, so that nothing can depend on rxe's rounding.
ibv_qp* ibv_create_qp(ibv_pd* domain, ibv_qp_init_attr* wanted) {
    if (profile().has(iwarp) && wanted->qp_type != IBV_QPT_RC) return refuse(EOPNOTSUPP);
    if (!fits(wanted->cap)) return refuse(EINVAL);
    if (profile().has(posts_in_kernel)) wanted->cap.max_inline_data = 0;
    const ibv_qp_cap size = wanted->cap;
    const RealContext real(*domain->context);
    ibv_qp* pair = REAL(ibv_create_qp)(domain, wanted);
    if (pair) pairs[pair->qp_num] = {pair, wanted->cap = size, wanted->sq_sig_all != 0};
    return pair;
}

int ibv_modify_qp(ibv_qp* real, ibv_qp_attr* wanted, int mask) {
    ibv_qp_attr attributes = *wanted;
    if (profile().has(iwarp)) {
        attributes.rnr_retry = 0; // a Send that finds no receive ends the connection
        if (attributes.qp_state == IBV_QPS_SQD) attributes.qp_state = IBV_QPS_ERR;
    }
    if (((mask & IBV_QP_MAX_DEST_RD_ATOMIC) &&
         attributes.max_dest_rd_atomic > profile().reads_in) ||
        ((mask & IBV_QP_MAX_QP_RD_ATOMIC) && attributes.max_rd_atomic > profile().reads_out)) {
        return errno = EINVAL;
    }
    const auto guard = lock();
    const int error = REAL(ibv_modify_qp)(real, &attributes, mask);
    if (error != 0 || !(mask & IBV_QP_STATE)) return error;
    Pair& pair = pairs.at(real->qp_num);
    if (attributes.qp_state == IBV_QPS_ERR) enter_error_state(pair);
    pair.state = attributes.qp_state;
    if (pair.state == IBV_QPS_RTR) pair.started = true;
    return 0;
}

int ibv_destroy_qp(ibv_qp* real) {
    release_pair(real->qp_num);
    {
        const auto guard = lock();
        leave_behind(pairs.extract(real->qp_num).mapped());
        drop_events_of(*real);
    }
    return REAL(ibv_destroy_qp)(real);
}

} // extern "C"

} // namespace dapple::test::profiles
