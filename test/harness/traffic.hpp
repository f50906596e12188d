#pragma once

#include <bitset>

#include "test/harness/host.hpp"

namespace dapple::test {

// Keeps an endpoint busy with Sends, Writes and Reads for as long as its connection lasts, and
// compares what comes in. Both sides make one, and then connect `endpoint`.
class Traffic {
public:
    Traffic(const Channel& peer, Host& host);
    Traffic(const Traffic&) = delete;
    ~Traffic();

    // Waits for one event and acts on it. Returns its number.
    DAT_EVENT_NUMBER step();
    // Steps until the connection, or the attempt at one, ends. Returns the event that says so.
    DAT_EVENT_NUMBER run();
    // Every posted operation must have come back, and no other event.
    void expect_all_returned();

    bool established() const { return established_; }

    Endpoint endpoint;

private:
    // Each has one operation in flight, with the slot as its cookie.
    enum Slot { first_receive, second_receive, sending, writing, reading, slots };
    enum Area { source = slots, peers_sink, areas };

    void post(Slot slot);
    void complete(const DAT_DTO_COMPLETION_EVENT_DATA& completion);

    Buffer memory_;
    Buffer peers_memory_;
    Random random_;
    std::bitset<slots> in_flight_;
    bool established_ = false;
    bool ended_ = false;
};

} // namespace dapple::test
