#include "tools/perf/link.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstring>
#include <stdexcept>

namespace dapple {
namespace {

/// A request's cookie is its position in the queue, from 1.
constexpr std::uint64_t receive_cookie = 0;
constexpr std::uint32_t route_header_size = 40;
/// Nothing is sent again, so a trial that has heard nothing for this long has lost a datagram.
constexpr std::chrono::microseconds patience_with_datagrams = std::chrono::seconds(10);

/// Never zero, since a watcher takes zero to mean that nothing has arrived.
std::byte content(std::uint32_t number, std::uint32_t offset) {
    return std::byte(1 + (number * 37 + offset + (offset >> 12)) % 251);
}

[[noreturn]] void throw_transfer_failure(DAT_DTO_COMPLETION_STATUS status) {
    if (status == DAT_DTO_ERR_FLUSHED) throw std::runtime_error("the connection ended early");
    throw std::runtime_error(fmt::format("a transfer failed with DTO status {}", int(status)));
}

[[noreturn]] void throw_loss() {
    throw std::runtime_error(
        "a datagram was lost; a firewall may drop UDP, or --window may be too large");
}

/// ThreadSanitizer does not see that reading one byte acquires the store of its whole word.
void clear(std::byte& watched) {
    std::atomic_ref(watched).store(std::byte{0}, std::memory_order_relaxed);
}

} // namespace

Link::Link(const Adapter& adapter, const Trial& trial, Role role)
    : ia_(adapter.handle()),
      trial_(trial),
      datagrams_(trial.operation == Operation::datagram),
      slot_size_((trial.size + 63) / 64 * 64) {
    const bool sends = trial.sends();
    const bool stream = trial.test == Test::stream;
    separate_slots_ = stream && (trial.check || (sends && trial.wait == Wait::memory));
    receives_messages_ = sends && (!stream || role == Role::target);
    slots_ =
        separate_slots_ ? std::bit_floor(std::min(trial.window, Trial::max_size / trial.size)) : 1;
    receive_depth_ = receives_messages_ && stream ? stream_receives() : 16;

    pages_.resize(1 + (2 * slots_ * slot_size_ + sizeof(Page) - 1) / sizeof(Page));
    *at(signal_source) = std::byte{1};
    for (std::uint32_t slot = 0; slot < slots_; ++slot) fill(slot);
    region_ = adapter.make_region(std::as_writable_bytes(std::span(pages_)));

    const auto window = DAT_COUNT(trial.window);
    const DAT_EP_ATTR attributes{
        .service_type = datagrams_ ? DAT_SERVICE_TYPE(DAT_IB_SERVICE_TYPE_UD) : DAT_SERVICE_TYPE_RC,
        .max_message_size = trial.size,
        .max_rdma_size = trial.size,
        .max_recv_dtos = DAT_COUNT(receive_depth_),
        .max_request_dtos = window,
        .max_recv_iov = datagrams_ ? 2 : 1,
        .max_request_iov = 1,
        .max_rdma_read_in = std::min(window, adapter.attributes().max_rdma_read_per_ep_in),
        .max_rdma_read_out = std::min(window, adapter.attributes().max_rdma_read_per_ep_out),
        .max_rdma_read_iov = 1,
        .max_rdma_write_iov = 1,
    };
    completions_ = adapter.make_evd(attributes.max_recv_dtos + window, DAT_EVD_DTO_FLAG);
    connection_events_ = adapter.make_evd(4, DAT_EVD_CONNECTION_FLAG);
    endpoint_ = adapter.make_endpoint(completions_, connection_events_, &attributes);
    replenish();
}

DAT_CONNECTION_EVENT_DATA Link::await_established() {
    const DAT_EVENT event = next_event(connection_events_);
    if (datagrams_) {
        require_event(event, DAT_IB_UD_CONNECTION_EVENT_ESTABLISHED);
        DAT_IB_EXTENSION_EVENT_DATA extension;
        std::memcpy(&extension, event.event_extension_data, sizeof extension);
        destination_ = extension.remote_ah;
    } else {
        require_event(event, DAT_CONNECTION_EVENT_ESTABLISHED);
    }
    return event.event_data.connect_event_data;
}

void Link::close(Role role) {
    if (datagrams_) return;
    if (role == Role::initiator)
        check(dat_ep_disconnect(endpoint_.get(), DAT_CLOSE_GRACEFUL_FLAG), "disconnect");
    expect(connection_events_, DAT_CONNECTION_EVENT_DISCONNECTED);
}

DAT_RMR_TRIPLET Link::buffers() const {
    return {reinterpret_cast<DAT_VADDR>(pages_.data()),
            DAT_SEG_LENGTH(pages_.size() * sizeof(Page)), region_.rmr_context};
}

std::uint32_t Link::stream_receives() const {
    if (separate_slots_) return slots_;
    // A datagram is complete once it is sent, so only the receives limit how many are in flight.
    return datagrams_ ? trial_.window : 512;
}

DAT_LMR_TRIPLET Link::local(std::size_t offset, std::uint32_t size) {
    return {reinterpret_cast<DAT_VADDR>(at(offset)), size, region_.lmr_context};
}

DAT_RMR_TRIPLET Link::remote(std::size_t offset) const {
    return {peer_.virtual_address + offset, trial_.size, peer_.rmr_context};
}

void Link::fill(std::uint32_t number) {
    std::byte* message = at(source(number));
    for (std::uint32_t i = 0; i < trial_.size; ++i) message[i] = content(number, i);
}

void Link::verify(std::uint32_t number) {
    // The source of a Read is filled once, so its content depends on the slot alone.
    const std::uint32_t filled_as = trial_.operation == Operation::read ? number % slots_ : number;
    const DAT_LMR_TRIPLET arrived = local(sink(number), trial_.size);
    check(dat_lmr_sync_rdma_write(ia_, &arrived, 1), "synchronise with the adapter");
    std::byte* message = at(sink(number));
    for (std::uint32_t i = 0; i < trial_.size; ++i) {
        if (message[i] != content(filled_as, i))
            throw std::runtime_error(fmt::format("byte {} of message {} is wrong", i, number));
    }
    std::fill_n(message, trial_.size, std::byte{0});
}

DAT_COMPLETION_FLAGS Link::admit_request(bool report) {
    while (requests_posted_ - requests_done_ >= trial_.window) advance();
    ++requests_posted_;
    if (!report && requests_posted_ - requests_reported_ < trial_.window / 2)
        return DAT_COMPLETION_SUPPRESS_FLAG;
    requests_reported_ = requests_posted_;
    return DAT_COMPLETION_DEFAULT_FLAG;
}

void Link::post(std::uint32_t number, bool report) {
    const bool read = trial_.operation == Operation::read;
    if (trial_.check && !read) fill(number);
    const DAT_COMPLETION_FLAGS flags = admit_request(report);
    const DAT_DTO_COOKIE cookie{.as_64 = requests_posted_};
    DAT_LMR_TRIPLET ours = local(read ? sink(number) : source(number), trial_.size);
    const DAT_RMR_TRIPLET theirs = remote(read ? source(number) : sink(number));
    switch (trial_.operation) {
    case Operation::send:
    case Operation::datagram: send(ours, flags); break;
    case Operation::write:
        check(dat_ep_post_rdma_write(endpoint_.get(), 1, &ours, cookie, &theirs, flags),
              "post a Write");
        // A Write raises no event at its target, so a sleeper needs a Send behind it.
        if (trial_.wait == Wait::block && trial_.test == Test::latency) signal();
        break;
    case Operation::read:
        check(dat_ep_post_rdma_read(endpoint_.get(), 1, &ours, cookie, &theirs, flags),
              "post a Read");
        break;
    }
}

void Link::signal() {
    send(local(signal_source, 1), admit_request(false));
}

void Link::send(DAT_LMR_TRIPLET ours, DAT_COMPLETION_FLAGS flags) {
    const DAT_DTO_COOKIE cookie{.as_64 = requests_posted_};
    check(datagrams_ ? dat_ib_post_send_ud(endpoint_.get(), 1, &ours, &destination_, cookie, flags)
                     : dat_ep_post_send(endpoint_.get(), 1, &ours, cookie, flags),
          "post a Send");
}

void Link::replenish() {
    for (; receives_posted_ - receives_used_ < receive_depth_; ++receives_posted_) {
        DAT_LMR_TRIPLET ours[]{local(route_header, route_header_size),
                               receives_messages_ ? local(sink(receives_posted_), trial_.size)
                                                  : local(signal_sink, 1)};
        const int first = datagrams_ ? 0 : 1;
        check(dat_ep_post_recv(endpoint_.get(), 2 - first, ours + first, {.as_64 = receive_cookie},
                               DAT_COMPLETION_DEFAULT_FLAG),
              "post a Receive");
    }
}

void Link::await_message(std::uint32_t number) {
    const bool write = trial_.operation == Operation::write;
    const bool watched = trial_.wait == Wait::memory || (write && trial_.wait == Wait::poll);
    const std::size_t last_byte = sink(number) + trial_.size - 1;
    if (watched) watch(last_byte);
    if (trial_.operation == Operation::read) {
        await_requests();
    } else if (!write || !watched) {
        await_receive();
    }
    if (trial_.check) verify(number);
    if (watched) clear(*at(last_byte));
}

void Link::await_signal() {
    if (trial_.wait == Wait::memory) watch(signal_sink);
    await_receive();
    clear(*at(signal_sink));
}

void Link::await_receive() {
    while (receives_done_ == receives_used_) advance();
    ++receives_used_;
}

void Link::await_requests() {
    while (requests_done_ < requests_reported_) advance();
}

void Link::watch(std::size_t offset) {
    // Even a pure watcher looks at its EVD after some milliseconds, or it would outlive a dead
    // peer.
    const std::uint32_t poll_mask = trial_.wait == Wait::poll ? 0 : (1U << 24) - 1;
    const std::atomic_ref byte(*at(offset));
    for (std::uint32_t spins = 1; byte.load(std::memory_order_acquire) == std::byte{0}; ++spins)
        if ((spins & poll_mask) == 0) poll();
}

void Link::poll() {
    DAT_EVENT event;
    const DAT_RETURN result = dat_evd_dequeue(completions_.get(), &event);
    if (DAT_GET_TYPE(result) == DAT_QUEUE_EMPTY) return notice_loss();
    check(result, "dequeue a completion");
    count(event.event_data.dto_completion_event_data);
}

void Link::notice_loss() {
    if (!datagrams_) return;
    const auto now = std::chrono::steady_clock::now();
    if (!idle_since_) idle_since_ = now;
    if (now - *idle_since_ > patience_with_datagrams) throw_loss();
}

void Link::advance() {
    if (trial_.wait != Wait::block) return poll();
    const auto timeout =
        datagrams_ ? DAT_TIMEOUT(patience_with_datagrams.count()) : DAT_TIMEOUT_INFINITE;
    DAT_EVENT event;
    DAT_COUNT more = 0;
    const DAT_RETURN result = dat_evd_wait(completions_.get(), timeout, 1, &event, &more);
    if (DAT_GET_TYPE(result) == DAT_INTERRUPTED_CALL) return;
    if (DAT_GET_TYPE(result) == DAT_TIMEOUT_EXPIRED) throw_loss();
    check(result, "wait for the peer");
    count(event.event_data.dto_completion_event_data);
}

void Link::count(const DAT_DTO_COMPLETION_EVENT_DATA& completion) {
    idle_since_.reset();
    if (completion.status != DAT_DTO_SUCCESS) throw_transfer_failure(completion.status);
    if (completion.user_cookie.as_64 == receive_cookie) {
        ++receives_done_;
    } else {
        requests_done_ = completion.user_cookie.as_64;
    }
}

} // namespace dapple
