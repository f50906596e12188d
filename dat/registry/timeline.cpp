#include "dat/registry/timeline.hpp"

#include <dat2/dat_ib_extensions.h>

#include <map>

#include "dat/registry/support.hpp"
#include "dat/registry/timeline_file.hpp"
#include "udapl/os/log_file.hpp"

namespace dapple::registry {
namespace {

constexpr std::string_view receive_name = "Receive";

constexpr std::pair<std::string_view, std::string_view> posts[] = {
    {"dat_ep_post_recv", receive_name},
    {"dat_srq_post_recv", receive_name},
    {"dat_ep_post_send", "Send"},
    {"dat_ep_post_send_with_invalidate", "Send"},
    {"dat_ib_post_send_ud", "Send"},
    {"dat_ep_post_rdma_write", "Write"},
    {"dat_ib_post_rdma_write_immed", "Write"},
    {"dat_ep_post_rdma_read", "Read"},
    {"dat_ep_post_rdma_read_to_rmr", "Read"},
    {"dat_ib_post_fetch_and_add", "Fetch and add"},
    {"dat_ib_post_cmp_and_swap", "Compare and swap"},
    {"dat_rmr_bind", "Bind"},
};

bool is_receive(DAT_UINT32 operation) {
    for (const DAT_UINT32 each : std::initializer_list<DAT_UINT32>{
             DAT_DTO_RECEIVE, DAT_DTO_RECEIVE_WITH_INVALIDATE, DAT_IB_DTO_RECV_IMMED,
             DAT_IB_DTO_RECV_MSG_IMMED, DAT_IB_DTO_RECV_UD, DAT_IB_DTO_RECV_UD_IMMED})
        if (each == operation) return true;
    return false;
}

std::uint64_t bytes_of(const Call& post) {
    std::uint64_t bytes = 0;
    for (const Argument& argument : post.arguments)
        for (const DAT_LMR_TRIPLET& each : post.segments(argument)) bytes += each.segment_length;
    return post["local"].bits != 0 ? post["local"].as<DAT_RMR_TRIPLET>()->segment_length : bytes;
}

/// One process's operations. A completion belongs to the oldest post with its queue and cookie.
class Timeline {
public:
    explicit Timeline(const char* path) : file(path) {}

    void add(const Call& call);

    const pid_t process = getpid();
    TimelineFile file;
    Timeline* parents = nullptr; ///< In a forked child; it is only kept reachable.

private:
    struct Key {
        auto operator<=>(const Key&) const = default;

        std::uint64_t owner; // the handle of an endpoint, an SRQ or an RMR
        bool receives;
        std::uint64_t cookie;
    };
    struct Start {
        std::string_view name;
        std::uint64_t number;
    };
    struct End {
        WallTime time;
        long thread;
        std::string details;
    };

    void post(std::string_view name, const Call& call);
    void complete(const DAT_EVENT& event);
    void complete(Key key, End end);
    void forget(std::uint64_t owner);
    void write(char phase, const Start& start, const End& moment);

    const std::size_t host_ = std::hash<std::string_view>()(lines::host_name().get());
    std::mutex mutex_;
    std::uint64_t operations_ = 0;
    std::multimap<Key, Start> unfinished_;
    std::multimap<Key, End> early_; // dequeued by one thread before another's post had returned
    std::map<std::uint64_t, std::uint64_t> srq_of_;
};

void Timeline::add(const Call& call) {
    const std::string_view name = call.name();
    if (name == "dat_ia_close") return file.flush(); // `_exit` may follow
    const std::lock_guard guard(mutex_);
    for (const auto& [function, operation] : posts)
        if (name == function) return post(operation, call);
    if (name == "dat_evd_dequeue" || name == "dat_evd_wait")
        complete(*call["event"].as<DAT_EVENT>());
    if (!name.starts_with("dat_ep_create") && name != "dat_srq_create") return;
    // Completions can be dequeued after their endpoint is freed, so its posts stay until its handle
    // is given out again.
    const std::uint64_t made = Argument(*call.arguments.back().as<DAT_HANDLE>()).bits;
    forget(made);
    if (name == "dat_ep_create_with_srq") srq_of_[made] = call["srq"].bits;
}

void Timeline::post(std::string_view name, const Call& call) {
    const Key key{call.arguments.front().bits, name == receive_name, call["cookie"].bits};
    const Start start{name, ++operations_};
    const long thread = lines::thread_number();
    write('b', start,
          {call.began, thread,
           fmt::format(R"("{}":"{:#x}","cookie":"{:#x}","bytes":{})", call.parameter(0), key.owner,
                       key.cookie, bytes_of(call))});
    if (call["flags"].bits & DAT_COMPLETION_SUPPRESS_FLAG)
        return write('e', start, {WallTime::clock::now(), thread, R"("suppressed":true)"});

    const auto [first, last] = early_.equal_range(key);
    const auto early =
        std::find_if(first, last, [&](const auto& each) { return each.second.time >= call.began; });
    if (early == last) return void(unfinished_.emplace(key, start));
    write('e', start, early->second);
    early_.erase(early);
}

void Timeline::complete(const DAT_EVENT& event) {
    End end{WallTime::clock::now(), lines::thread_number(), {}};
    if (event.event_number == DAT_RMR_BIND_COMPLETION_EVENT) {
        const auto& bind = event.event_data.rmr_completion_event_data;
        end.details = fmt::format(R"("status":{})", DAT_UINT32{bind.status});
        complete({Argument(bind.rmr_handle).bits, false, bind.user_cookie.as_64}, std::move(end));
    } else if (completes_transfer(event)) {
        const auto& dto = event.event_data.dto_completion_event_data;
        end.details = fmt::format(R"("ep":"{}","status":{},"transferred":{})", dto.ep_handle,
                                  DAT_UINT32{dto.status}, dto.transfered_length);
        Key key{Argument(dto.ep_handle).bits, is_receive(dto.operation), dto.user_cookie.as_64};
        if (key.receives && srq_of_.contains(key.owner)) key.owner = srq_of_[key.owner];
        complete(key, std::move(end));
    }
}

void Timeline::complete(Key key, End end) {
    const auto oldest = unfinished_.lower_bound(key);
    if (oldest == unfinished_.end() || oldest->first != key)
        return void(early_.emplace(key, std::move(end)));
    write('e', oldest->second, end);
    unfinished_.erase(oldest);
}

void Timeline::forget(std::uint64_t owner) {
    const Key first{owner, false, 0};
    const Key beyond{owner + 1, false, 0};
    unfinished_.erase(unfinished_.lower_bound(first), unfinished_.lower_bound(beyond));
    early_.erase(early_.lower_bound(first), early_.lower_bound(beyond));
    srq_of_.erase(owner);
}

/// Operations overlap, so they are what the format calls asynchronous events.
void Timeline::write(char phase, const Start& start, const End& moment) {
    const auto nanoseconds = moment.time.time_since_epoch() / std::chrono::nanoseconds(1);
    file.add(fmt::format(
        R"({{"ph":"{}","name":"{}","cat":"dat","id":"{:x}.{}.{}","ts":{}.{:03},"pid":{},"tid":{},)"
        R"("args":{{{}}}}})",
        phase, start.name, host_ & 0xffffff, process, start.number, nanoseconds / 1000,
        nanoseconds % 1000, process, moment.thread, moment.details));
}

constinit std::atomic<Timeline*> newest_timeline;

/// A forked child starts its own, since its parent's may be locked and has events to write.
Timeline* own_timeline() {
    Timeline* known = newest_timeline;
    return known && known->process == getpid() ? known : nullptr;
}

[[gnu::destructor]] void flush_timeline_at_exit() {
    if (Timeline* timeline = own_timeline()) timeline->file.flush();
}

} // namespace

const char* timeline_path() {
    const char* path = secure_getenv("DAPPLE_TIMELINE");
    return path && *path ? path : nullptr;
}

void add_to_timeline(const Call& call) {
    if (call.result != DAT_SUCCESS) return;
    Timeline* known = newest_timeline;
    if (!known || known->process != getpid()) {
        const char* path = timeline_path();
        if (!path) return;
        auto made = std::make_unique<Timeline>(path);
        made->parents = known;
        if (newest_timeline.compare_exchange_strong(known, made.get())) known = made.release();
    }
    known->add(call);
}

} // namespace dapple::registry
