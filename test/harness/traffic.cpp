#include "test/harness/traffic.hpp"

namespace dapple::test {
namespace {

constexpr int size_bits = 17;
constexpr std::uint64_t content = 1;

Buffer area(const Buffer& memory, std::size_t index, std::size_t size = 1U << size_bits) {
    return memory.slice(index << size_bits, size);
}

} // namespace

Traffic::Traffic(const Channel& peer, Host& host)
    : endpoint(host.make_ep(host.make_evd(every_event))),
      memory_(host.make_buffer(areas << size_bits)),
      random_(peer.active) {
    area(memory_, source).fill(content);
    peers_memory_ = peer.exchange(memory_);
    post(first_receive);
    post(second_receive);
}

Traffic::~Traffic() {
    dat_ep_free(endpoint.handle); // unless the test has
    OK(dat_evd_free(endpoint.connections));
    OK(dat_lmr_free(memory_.lmr));
}

void Traffic::post(Slot slot) {
    const std::size_t size = random_.magnitude(size_bits);
    const Buffer from = area(memory_, source, size);
    switch (slot) {
    case sending: OK(endpoint.post_send(from, slot)); break;
    case writing:
        OK(endpoint.post_write(from, area(peers_memory_, peers_sink).remote(), slot));
        break;
    case reading:
        OK(endpoint.post_read(area(memory_, slot), area(peers_memory_, source, size).remote(),
                              slot));
        break;
    default: OK(endpoint.post_recv(area(memory_, slot), slot));
    }
    in_flight_.set(slot);
}

void Traffic::complete(const DAT_DTO_COMPLETION_EVENT_DATA& completion) {
    const std::uint64_t slot = completion.user_cookie.as_64;
    CHECK(slot < slots && in_flight_.test(slot));
    in_flight_.reset(slot);
    if (completion.status != DAT_DTO_SUCCESS) {
        CHECK_EQ(completion.status, DAT_DTO_ERR_FLUSHED);
        return;
    }
    CHECK(!ended_);
    if (slot != sending && slot != writing) {
        const Buffer landed = area(memory_, slot, completion.transfered_length);
        CHECK(landed.size > 0 && landed.holds(content));
        std::fill(landed.bytes().begin(), landed.bytes().end(), 0);
    }
    post(static_cast<Slot>(slot));
}

DAT_EVENT_NUMBER Traffic::step() {
    const DAT_EVENT event = next_event(endpoint.connections);
    if (event.event_number == DAT_DTO_COMPLETION_EVENT) {
        complete(event.event_data.dto_completion_event_data);
    } else if (event.event_number == DAT_CONNECTION_EVENT_ESTABLISHED) {
        CHECK(!std::exchange(established_, true));
        for (const Slot slot : {sending, writing, reading}) post(slot);
    } else if (event.event_number == DAT_CONNECTION_REQUEST_EVENT) {
        OK(dat_cr_accept(event.event_data.cr_arrival_event_data.cr_handle, endpoint.handle, 0,
                         nullptr));
    } else {
        ended_ = true;
    }
    return event.event_number;
}

DAT_EVENT_NUMBER Traffic::run() {
    for (;;) {
        const DAT_EVENT_NUMBER number = step();
        if (ended_) return number;
    }
}

void Traffic::expect_all_returned() {
    ended_ = true;
    for (DAT_EVENT event; dat_evd_dequeue(endpoint.connections, &event) == DAT_SUCCESS;) {
        CHECK_EQ(event.event_number, DAT_DTO_COMPLETION_EVENT);
        complete(event.event_data.dto_completion_event_data);
    }
    CHECK(in_flight_.none());
}

} // namespace dapple::test
