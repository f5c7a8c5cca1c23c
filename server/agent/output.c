/* What a share's procs print, on its way from their launcher to the service. */
#include "api/clock.h"
#include "server/agent/state.h"

#include <sys/socket.h>

void mw_output_take(mw_share *share, const mw_text_packet *packet, size_t size) {
    mw_allowance *allowance = &share->provision.printing;
    mw_bytes lines = {(const uint8_t *)packet->text, size};
    if (!allowance->most)
        *allowance = mw_allowance_of_launcher(share->count, mw_now());
    /* Only a launcher that its procs have tampered with passes its allowance. */
    if (packet->head.index >= share->count || mw_allowance_refill(allowance, mw_now()) <= 0)
        return;
    allowance->credit -= MW_LINE_COST + mw_lines_cost(lines);
    Pb__Output output = PB__OUTPUT__INIT;
    output.mesh = share->id;
    output.rank = share->first + packet->head.index;
    output.lost = packet->lost;
    Pb__Report report = PB__REPORT__INIT;
    report.kind_case = PB__REPORT__KIND_OUTPUT;
    report.output = &output;
    mw_agent_report(share->agent, &report, lines);
}

static void report_flushed(const mw_share *share, uint64_t number) {
    Pb__LogMark mark = PB__LOG_MARK__INIT;
    mark.mesh = share->id;
    mark.number = number;
    Pb__Report report = PB__REPORT__INIT;
    report.kind_case = PB__REPORT__KIND_LOGS_FLUSHED;
    report.logs_flushed = &mark;
    mw_agent_report(share->agent, &report, (mw_bytes){0});
}

void mw_output_ask_flush(mw_share *share, uint64_t number) {
    mw_provision *self = &share->provision;
    mw_launch_packet order = {.kind = MW_LAUNCH_FLUSH};
    self->flush_asked = number;
    if (self->flush_sent)
        return;
    /* A launcher that has been dismissed sends everything before it goes. */
    if (share->launcher &&
        (share->dismissed ||
         mw_packet_send(share->launcher_socket, &order, sizeof order, NULL, 0, MSG_DONTWAIT) > 0))
        self->flush_sent = number;
    else
        report_flushed(share, number);
}

void mw_output_flushed(mw_share *share) {
    mw_provision *self = &share->provision;
    uint64_t answered = self->flush_sent;
    if (!answered)
        return;
    self->flush_sent = 0;
    report_flushed(share, answered);
    if (self->flush_asked > answered)
        mw_output_ask_flush(share, self->flush_asked);
}
