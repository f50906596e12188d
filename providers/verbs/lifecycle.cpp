#include "providers/verbs/lifecycle.hpp"

#include <optional>

namespace dapple::verbs {
namespace {

using enum State;
using enum Event;
using enum Action;
using F = Fact;

struct Row {
    Set<State> states;
    Set<Event> events;
    std::optional<State> next;
    Action action;
    Set<Fact> when;
    Set<Fact> unless;
};

constexpr std::nullopt_t same = std::nullopt;
constexpr Set setting_up{resolving, connecting, accepting, pausing};
constexpr Set live{resolving, connecting, accepting, pausing, ready, established};
constexpr Set held{resolving, connecting,  accepting,   pausing,
                   ready,     ready_ended, established, ended};
constexpr Set closing{abandoned, notifying, disconnecting};
constexpr Set cm_ends{cm_rejected, cm_error, cm_disconnected};
constexpr Set cm_events{address_resolved, route_resolved, cm_response,    cm_established,
                        cm_rejected,      cm_error,       cm_disconnected};

// The first row that fits is taken.
// clang-format off
constexpr Row table[] = {
    // Setting up.
    {{resolving},  {address_resolved},            same,       resolve_route},
    {{resolving},  {resolution_timed_out},        same,       resolve_again},
    {{resolving},  {route_resolved},              connecting, send_request},
    {{connecting}, {cm_response, cm_established}, same,       take_reply},
    {{connecting}, {reply_taken},                 ready,      report_ready},
    {{connecting}, {cm_rejected},                 ended,      report_reject},
    {{accepting},  {cm_established},              same,       none,         {F::hello_expected}},
    {{accepting},  {cm_established},              pausing,    pause,        {F::pause_needed}},
    // A message may overtake the handshake's last. rdma_notify is never called: if a disconnect
    // follows it closely, Linux goes on repeating the reply, and rdma_destroy_id blocks a minute.
    {{accepting},  {cm_established, peer_spoke},  ready,      report_ready},
    {{accepting},  {drained},                     ready,      report_ready, {F::notice_heard}},
    {{pausing},    {pause_over, peer_spoke, drained}, ready,  report_ready},
    {setting_up,   {cm_rejected, cm_error},       ended,      report_cm_error},
    {setting_up,   {step_failed},                 ended,      report_step_failed},
    {{ready},       {commit}, established, report_established},
    {{ready_ended}, {commit}, established, report_established_and_examine},

    // Ending. The verdict waits until all the evidence is in.
    {live, cm_ends,                     same, examine_soon},
    {live, {pair_failed, notice_heard}, same, examine_soon},
    {live, {pair_stopped},              same, await_explanation},
    {live, {due},                       same, drain},
    {{established}, {drained}, same,        settle},
    {{established}, {settled}, ended,       report_disconnected, {F::notice_heard}, {F::failed}},
    {{established}, {settled}, ended,       report_disconnected, {F::peer_gone},
                                                                 {F::failed, F::notice_agreed}},
    {{ready},       {settled}, ready_ended, none},
    {live,          {settled}, ended,       report_broken},

    // Closing.
    {held,                     {release}, abandoned,     stop_pair,   {F::cm_busy}},
    {held,                     {release}, disconnecting, disconnect,  {F::iwarp, F::cm_connected},
                                                                      {F::failed, F::peer_gone}},
    {held,                     {release}, closed,        destroy,     {F::iwarp}},
    {{accepting, established}, {release}, notifying,     send_notice, {F::notice_agreed},
                                                            {F::failed, F::peer_gone, F::move}},
    {held,                     {release}, disconnecting, disconnect},
    {{notifying},     {notice_sent},      disconnecting, disconnect},
    {{notifying},     {cm_established},   same,          none},
    // rdma_cm takes no disconnect before the handshake is over.
    {{disconnecting}, {cm_established},   same,          disconnect},
    {closing,         cm_events,          closed,        destroy},
    {closing,         {due, shutdown},    closed,        destroy},
};
// clang-format on

} // namespace

Action Lifecycle::step(Event event) noexcept {
    if (event == handshake_sent && facts.has(F::iwarp)) facts.add(F::cm_busy);
    if (cm_events.has(event)) facts.remove(F::cm_busy);
    if (event == cm_established) facts.add(F::cm_connected);
    if (event == cm_disconnected || (cm_ends.has(event) && !setting_up.has(state))) {
        facts.add(F::peer_gone);
    }
    if (event == pair_failed) facts.add(F::failed);
    if (event == notice_heard) facts.add(F::notice_heard);
    if (event == commit) facts.remove(F::move);

    for (const Row& row : table) {
        if (row.states.has(state) && row.events.has(event) && facts.has_all(row.when) &&
            !facts.has_any(row.unless)) {
            state = row.next.value_or(state);
            return row.action;
        }
    }
    return none;
}

} // namespace dapple::verbs
