#include "verdicts.h"

#include "../wire/encoding.h"

/* The caption has room for all that is written here: no number is longer than 12 characters. */
static char *add_text(char *end, const char *text) {
    uint32_t size = qp_string_length(text);
    __builtin_memcpy(end, text, size + 1);
    return end + size;
}

static char *add_number(char *end, uint32_t number, const char *after) {
    return add_text(end + qp_digits_decimal(end, number), after);
}

/* With that many decimals, at most four, unless it is so large as to need an exponent. */
static char *add_float(char *end, float value, uint32_t decimals, const char *after) {
    static const int32_t scales[] = {1, 10, 100, 1000, 10000};
    if (!(__builtin_fabsf(value) < 1e5f))
        return add_text(end + qp_digits_rounded(end, value), after);
    uint32_t scale = (uint32_t)scales[decimals];
    uint32_t scaled = (uint32_t)(int32_t)(__builtin_fabsf(value) * (float)scales[decimals] + 0.5f);
    end = add_number(add_text(end, value < 0.0f && scaled ? "-" : ""), scaled / scale, "");
    /* The added `scale` keeps the fraction's leading zeros, and its 1 becomes the point. */
    char *point = end;
    end = add_number(end, scale + scaled % scale, after);
    *point = '.';
    return end;
}

/* The other packets are the node's. docs/formats.md describes them all. */
enum { FAULT = 3 };

typedef struct {
    uint8_t kind, fault;
    uint16_t number;
    uint32_t token;
} fault_packet;

static void begin_line(qp_run *run) {
    qp_begin_event(run->link, "verdict");
    qp_put_text(run->link, "text", run->caption);
}

static void put_packet(qp_verdicts *sent, qp_run *run, const void *packet, uint32_t size) {
    __builtin_memcpy(sent->latest, packet, sent->latest_bytes = size);
    sent->packets++;
    if (qp_port_board()->on_packet)
        qp_port_board()->on_packet(sent->latest, size);
    qp_put_bytes(run->link, "packet", sent->latest, size);
}

static void send(qp_verdicts *sent, qp_run *run, const void *packet, uint32_t size) {
    begin_line(run);
    put_packet(sent, run, packet, size);
    qp_send(run->link);
}

static void add_cause(char *end, const qp_cause *cause) {
    static const char *const changes[] = {" is higher", " is lower", " is out of rhythm"};
    end = cause->hz > 0.0f ? add_float(end, cause->hz, cause->hz < 1.0f ? 3 : 1, " Hz")
                           : add_number(add_text(end, "channel "), cause->index + 1, "");
    add_text(end, changes[cause->change]);
}

static void add_states(char *end, const qp_node *node) {
    add_number(add_text(end, "Healthy states: "), qp_node_states(node), "");
}

void qp_send_news(qp_verdicts *sent, qp_run *run, const qp_node *node, qp_news news) {
    if (!(news & (QP_VERDICT | QP_PACKET | QP_TAUGHT)))
        return;
    uint8_t kind = news & QP_PACKET ? node->packet[0] : 0;
    const qp_verdict *verdict = &node->verdict;
    const qp_event *event = &node->event;
    bool is_alarm = news & QP_VERDICT && !(verdict->score <= 1.0f);
    char *text = run->caption;
    const char *alarm = kind == QP_EVENT_BEGAN ? "Began: score " : "Alarm: score ";
    if (news & QP_TAUGHT)
        add_states(add_text(text, kind == QP_EVENT_ENDED ? "Ended: accepted.\n" : "Learned.\n"),
                   node);
    else if (kind == QP_EVENT_ENDED)
        add_cause(add_number(add_text(text, "Ended after "), event->end - event->start, " s:\n"),
                  &event->cause);
    else if (is_alarm)
        add_cause(add_float(add_text(text, alarm), verdict->score, 2, ",\n"), &verdict->cause);
    else if (news & QP_VERDICT)
        add_float(add_text(text, "Normal: score "), verdict->score, 2, "");
    sent->verdicts += !!(news & QP_VERDICT);
    sent->alarms += is_alarm;
    sent->events += kind == QP_EVENT_BEGAN;

    begin_line(run);
    if (news & QP_VERDICT)
        qp_put_float(run->link, "score", verdict->score);
    if (kind)
        put_packet(sent, run, node->packet, sizeof node->packet);
    qp_send(run->link);
}

void qp_send_teaching(qp_run *run) {
    qp_run_set_caption(run, "Learning more. Keep the machine healthy.");
    begin_line(run);
    qp_send(run->link);
}

void qp_send_forecast(qp_verdicts *sent, qp_run *run, const qp_node *node) {
    const qp_forecast *forecast = &node->forecast;
    uint32_t decimals = __builtin_fabsf(forecast->now) < 10.0f ? 4 : 2;
    char *end = add_float(add_text(run->caption, "Now "), forecast->now, decimals, ",\n");
    if (*forecast->advice) {
        add_text(end, forecast->advice);
    } else {
        end = add_float(add_text(end, "if dry, 24 h: "), forecast->if_dry[1], decimals, ",\n");
        add_float(add_text(end, "72 h: "), forecast->if_dry[3], decimals, "");
    }
    sent->verdicts++;
    send(sent, run, node->packet, sizeof node->packet);
}

void qp_show_fault(qp_readings_state *state, qp_run *run, qp_fault fault) {
    static const char *const words[] = {"Sensor: working again.",
                                        "Sensor: no answer. Check its wires.",
                                        "Sensor: beyond its range.", "Sensor: stuck on one value."};
    state->fault = fault;
    qp_run_set_caption(run, words[fault]);
}

void qp_send_fault(qp_readings_state *state, qp_run *run, qp_fault fault) {
    qp_show_fault(state, run, fault);
    fault_packet packet = {FAULT, (uint8_t)fault, (uint16_t)state->sent.packets, run->record.token};
    send(&state->sent, run, &packet, sizeof packet);
}

void qp_set_fault(qp_readings_state *state, qp_run *run, qp_fault fault) {
    if (fault != state->fault)
        qp_send_fault(state, run, fault);
}

void qp_show_collected(qp_run *run, uint32_t frames, uint32_t wanted) {
    add_number(run->caption, 100 * frames / wanted, "% of the readings to learn from.");
}

void qp_show_learned(qp_run *run, const qp_node *node) {
    if (node)
        add_states(add_text(run->caption, "Learned.\n"), node);
    else
        qp_run_set_caption(run, "Failed to learn, so it can raise no alarm.");
}
