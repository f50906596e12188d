#include "providers/socket/iwarp/receiver.hpp"

namespace dapple {
namespace {

using ddp::Opcode;
using ddp::Queue;
using rdmap::Fault;
using Blame = Violation::Blame;

/// What a waiting segment costs besides its payload, so that empty ones count too.
constexpr std::size_t waiting_overhead = 128;

constexpr std::optional<Queue> queue_of(Opcode opcode) {
    switch (opcode) {
    case Opcode::send:
    case Opcode::send_invalidate:
    case Opcode::send_solicited:
    case Opcode::send_solicited_invalidate:
    case Opcode::immediate:
    case Opcode::immediate_solicited: return Queue::send;
    case Opcode::read_request:
    case Opcode::atomic_request: return Queue::request;
    case Opcode::atomic_response: return Queue::atomic_response;
    default: return std::nullopt;
    }
}

bool is_answer(Opcode opcode) {
    return opcode == Opcode::read_response || opcode == Opcode::atomic_response;
}

bool is_immediate(Opcode opcode) {
    return opcode == Opcode::immediate || opcode == Opcode::immediate_solicited;
}

bool is_send(Opcode opcode) {
    return opcode >= Opcode::send && opcode <= Opcode::send_solicited_invalidate;
}

} // namespace

void Receiver::Subject::refuse(Fault fault, Blame blame, DAT_DTO_COMPLETION_STATUS status) const {
    if (fault == Fault::local_catastrophe) throw Violation{{fault}, blame, status};
    throw Violation{{fault, header, size}, blame, status};
}

Receiver::~Receiver() {
    waiting_.clear();
    if (waiting_bytes_ > 0) backlog_.give_back(waiting_bytes_);
}

void Receiver::accept(const ddp::Header& header, Bytes payload) {
    check_header({header, payload.size()});
    const Subject segment{header, payload.size(), count_arrival(header, payload.size())};
    if ((waiting_.empty() || is_answer(header.opcode())) && deliver(segment, payload)) return;
    if (waiting_bytes_ >= max_parting_bytes) segment.refuse(Fault::no_buffer);
    waiting_.push_back({header, {payload.begin(), payload.end()}, segment.write_size});
    waiting_bytes_ += payload.size() + waiting_overhead;
    backlog_.take(payload.size() + waiting_overhead);
    full_ = room() == 0;
}

bool Receiver::accept_at_once(const ddp::Header& header, Bytes payload) noexcept {
    if (!waiting_.empty() || !between_messages() || payload.empty()) return false;
    if (header.ends(Opcode::send)) {
        std::uint32_t& delivered = delivered_[static_cast<int>(Queue::send)];
        if (header.queue != Queue::send || header.msn != delivered + 1 || header.offset != 0 ||
            queues_.receives().empty()) {
            return false;
        }
        Work& receive = queues_.receives().front();
        if (receive.segments.size() != 1 || payload.size() > receive.size ||
            !queues_.still_valid(receive)) {
            return false;
        }
        publish(receive.segments[0].data, payload);
        ++delivered;
        queues_.complete_receive({static_cast<std::uint32_t>(payload.size())});
    } else if (header.ends(Opcode::write)) {
        const auto [target, fault] = queues_.reach(header.stag, header.offset, payload.size(),
                                                   DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
        if (fault != AccessFault::none) return false;
        publish(target, payload);
        write_size_ = payload.size();
        write_key_ = header.stag;
        ++writes.arrived;
        ++writes.placed;
    } else {
        return false;
    }
    if (header.requests_ack()) writes.asked = writes.arrived;
    return true;
}

std::size_t Receiver::room() const {
    const std::size_t share = backlog_.share();
    return share - std::min(share, waiting_bytes_);
}

/// Returns the segment's `Subject::write_size`.
std::uint32_t Receiver::count_arrival(const ddp::Header& header, std::size_t size) {
    (header.tagged() ? inside_tagged_ : inside_untagged_) = !header.last();
    if (header.opcode() == Opcode::write) {
        write_size_ = (std::exchange(inside_write_, !header.last()) ? write_size_ : 0) + size;
        if (header.last() && write_size_ > 0) ++writes.arrived;
    }
    if (header.requests_ack()) writes.asked = writes.arrived + inside_write_;
    return is_immediate(header.opcode()) ? std::exchange(write_size_, 0) : write_size_;
}

bool Receiver::deliver_waiting() {
    if (waiting_.empty() || !deliver(waiting_.front())) return false;
    waiting_.pop_front();
    return true;
}

void Receiver::place_waiting_writes() {
    for (auto each = waiting_.begin(); each != waiting_.end();) {
        each = each->header.tagged() && deliver(*each) ? waiting_.erase(each) : std::next(each);
    }
}

bool Receiver::deliver(Waiting& waiting) {
    auto& [header, payload, write_size] = waiting;
    if (!deliver({header, payload.size(), write_size}, payload)) return false;
    const std::size_t cost = std::exchange(payload, {}).size() + waiting_overhead;
    waiting_bytes_ -= cost;
    backlog_.give_back(cost);
    full_ = waiting_bytes_ > 0 && room() == 0;
    return true;
}

/// DDP's checks come before RDMAP's (RFC 5040 §7.2).
void Receiver::check_header(const Subject& segment) const {
    const ddp::Header& header = segment.header;
    if (!header.known_ddp_version()) {
        segment.refuse(header.tagged() ? Fault::tagged_version : Fault::untagged_version);
    }
    if (static_cast<std::size_t>(header.queue) >= ddp::queue_count) {
        segment.refuse(Fault::invalid_queue);
    }
    if (!header.known_rdmap_version()) segment.refuse(Fault::rdmap_version);
    const Opcode opcode = header.opcode();
    const bool expected = header.tagged()
                              ? opcode == Opcode::write || opcode == Opcode::read_response
                              : queue_of(opcode) == header.queue;
    if (!expected) segment.refuse(Fault::unexpected_opcode);
}

/// False if the segment has to wait for a receive.
bool Receiver::deliver(const Subject& segment, Bytes payload) {
    const ddp::Header& header = segment.header;
    if (!header.tagged()) return deliver_untagged(segment, payload);
    if (header.opcode() == Opcode::read_response) {
        deliver_read_response(segment, payload);
        return true;
    }
    // The STag and offset of an empty message must not be checked.
    if (!payload.empty()) {
        std::byte* target = write_target(segment);
        write_key_ = header.stag;
        if (target != payload.data()) publish(target, payload);
    }
    if (header.last() && segment.write_size > 0) ++writes.placed;
    return true;
}

bool Receiver::deliver_untagged(const Subject& segment, Bytes payload) {
    const ddp::Header& header = segment.header;
    std::uint32_t& delivered = delivered_[static_cast<int>(header.queue)];
    if (header.msn != delivered + 1) segment.refuse(Fault::invalid_msn);

    switch (header.opcode()) {
    case Opcode::read_request:
        sender_.add({header, whole<rdmap::ReadRequest>(segment, payload)});
        break;
    case Opcode::atomic_request:
        sender_.add({header, whole<rdmap::AtomicRequest>(segment, payload)});
        break;
    case Opcode::atomic_response: deliver_atomic_response(segment, payload); break;
    case Opcode::immediate:
    case Opcode::immediate_solicited:
        if (!deliver_immediate(segment, payload)) return false;
        break;
    default:
        if (!deliver_send(segment, payload)) return false;
    }
    if (header.last()) ++delivered;
    return true;
}

/// RDMAP's own messages are shorter than the least MULPDU, so each is one segment.
template <class Body>
Body Receiver::whole(const Subject& segment, Bytes payload) const {
    if (segment.header.offset != 0) segment.refuse(Fault::invalid_offset);
    if (payload.size() > Body::wire_size) segment.refuse(Fault::too_long);
    if (payload.size() < Body::wire_size || !segment.header.last()) {
        segment.refuse(Fault::stream_catastrophe);
    }
    return Body::decode(payload);
}

std::byte* Receiver::write_target(const Subject& segment) const {
    const auto [data, fault] = queues_.reach(segment.header.stag, segment.header.offset,
                                             segment.size, DAT_MEM_PRIV_REMOTE_WRITE_FLAG);
    switch (fault) {
    case AccessFault::none: return data;
    case AccessFault::other_zone: segment.refuse(Fault::tagged_other_stream);
    case AccessFault::wraps: segment.refuse(Fault::tagged_wrap);
    case AccessFault::out_of_bounds: segment.refuse(Fault::tagged_bounds);
    default: segment.refuse(Fault::tagged_invalid_stag); // DDP has no code for a missing right
    }
}

/// The receive that the segment fits, with `send_` at its place; or null if none is posted.
Work* Receiver::send_target(const Subject& segment) {
    if (segment.header.offset != send_.size) segment.refuse(Fault::invalid_offset);
    Work* receive = queues_.claim_receive();
    if (!receive) return nullptr;
    if (!queues_.still_valid(*receive)) {
        segment.refuse(Fault::local_catastrophe, Blame::receive, DAT_DTO_ERR_LOCAL_PROTECTION);
    }
    if (segment.size > receive->size - send_.size) {
        segment.refuse(Fault::too_long, Blame::receive, DAT_DTO_ERR_LOCAL_LENGTH);
    }
    if (send_.size == 0) send_.cursor = Cursor(receive->segments.data());
    return receive;
}

/// The Read that the segment answers, with `response_` at its place.
Work& Receiver::response_target(const Subject& segment) {
    const ddp::Header& header = segment.header;
    Work* read = sender_.awaited();
    if (!read || read->operation != Operation::read) segment.refuse(Fault::tagged_invalid_stag);
    const auto bad_response = [&](Fault fault) {
        segment.refuse(fault, Blame::request, DAT_DTO_ERR_BAD_RESPONSE);
    };
    const std::size_t expected = read->size - response_.size;
    if (segment.size > 0 && header.stag != sender_.awaited_msn()) {
        bad_response(Fault::tagged_invalid_stag);
    }
    if ((segment.size > 0 && header.offset != response_.size) || segment.size > expected ||
        (header.last() && segment.size != expected)) {
        bad_response(Fault::tagged_bounds);
    }
    if (!queues_.still_valid(*read)) {
        segment.refuse(Fault::local_catastrophe, Blame::request, DAT_DTO_ERR_LOCAL_PROTECTION);
    }
    if (response_.size == 0) response_.cursor = Cursor(read->segments.data());
    return *read;
}

MutableBytes Receiver::destination(const ddp::Header& header, std::size_t size) noexcept try {
    const Subject segment{header, size};
    check_header(segment);
    if (header.opcode() == Opcode::read_response) {
        response_target(segment);
        return response_.cursor.peek(size);
    }
    if (!waiting_.empty()) return {};
    if (header.tagged()) return {write_target(segment), size};
    const bool next_send =
        is_send(header.opcode()) && header.msn == delivered_[static_cast<int>(Queue::send)] + 1;
    return next_send && send_target(segment) ? send_.cursor.peek(size) : MutableBytes();
} catch (const Violation&) {
    return {}; // it is refused when it has arrived
}

std::optional<Writable> Receiver::next_to_be_written() const noexcept {
    const Region* region = queues_.writable(write_key_);
    if (!region || !waiting_.empty() || !between_messages()) return std::nullopt;
    return Writable{write_key_, region->start, region->memory};
}

bool Receiver::deliver_send(const Subject& segment, Bytes payload) {
    if (!send_target(segment)) return false;
    send_.cursor.place(payload);
    send_.size += payload.size();
    if (!segment.header.last()) return true;

    const Opcode opcode = segment.header.opcode();
    Arrival arrival{.size = std::exchange(send_.size, 0),
                    .solicited = opcode >= Opcode::send_solicited};
    if (opcode == Opcode::send_invalidate || opcode == Opcode::send_solicited_invalidate) {
        if (!queues_.invalidate(segment.header.stag)) segment.refuse(Fault::cannot_invalidate);
        arrival.operation = Operation::receive_with_invalidate;
        arrival.value = segment.header.stag;
    }
    queues_.complete_receive(arrival);
    return true;
}

bool Receiver::deliver_immediate(const Subject& segment, Bytes payload) {
    const auto immediate = whole<rdmap::Immediate>(segment, payload);
    if (send_.size != 0) segment.refuse(Fault::invalid_offset);
    if (!queues_.claim_receive()) return false;
    queues_.complete_receive({segment.write_size, Operation::receive_of_write_with_immediate,
                              immediate.value,
                              segment.header.opcode() == Opcode::immediate_solicited});
    return true;
}

void Receiver::deliver_read_response(const Subject& segment, Bytes payload) {
    if (payload.empty() && sender_.awaits_empty_read()) return sender_.empty_read_answered();
    Work& read = response_target(segment);
    response_.cursor.place(payload);
    response_.size += payload.size();
    if (!segment.header.last()) return;
    response_.size = 0;
    sender_.answered(read);
}

void Receiver::deliver_atomic_response(const Subject& segment, Bytes payload) {
    const auto response = whole<rdmap::AtomicResponse>(segment, payload);
    Work* atomic = sender_.awaited();
    if (!atomic || atomic->operation == Operation::read) segment.refuse(Fault::no_buffer);
    if (response.id != sender_.awaited_msn()) {
        segment.refuse(Fault::stream_catastrophe, Blame::request, DAT_DTO_ERR_BAD_RESPONSE);
    }
    if (!queues_.still_valid(*atomic)) {
        segment.refuse(Fault::local_catastrophe, Blame::request, DAT_DTO_ERR_LOCAL_PROTECTION);
    }
    Cursor(atomic->segments.data()).place(bytes_of(response.original));
    sender_.answered(*atomic);
}

} // namespace dapple
