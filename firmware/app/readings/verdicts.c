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

static void send(qp_verdicts *sent, qp_run *run, uint8_t kind, uint8_t flag, uint32_t values) {
    qp_packet *packet = &sent->latest;
    packet->kind = kind;
    packet->flag = flag;
    packet->number = (uint16_t)sent->packets++;
    packet->token = run->record.token;
    sent->latest_bytes = offsetof(qp_packet, values) + values * sizeof(float);
    sent->verdicts += kind != QP_PACKET_FAULT;
    if (qp_port_board()->on_packet)
        qp_port_board()->on_packet((const uint8_t *)packet, sent->latest_bytes);
    qp_begin_event(run->link, "verdict");
    qp_put_text(run->link, "text", run->caption);
    qp_put_bytes(run->link, "packet", (const uint8_t *)packet, sent->latest_bytes);
    qp_send(run->link);
}

void qp_send_verdict(qp_verdicts *sent, qp_run *run, const qp_verdict *verdict, float threshold) {
    char *end = add_text(run->caption, verdict->alarm ? "Alarm: score " : "Normal: score ");
    add_float(add_float(end, verdict->score, 1, ",\nthreshold "), threshold, 1, "");
    sent->alarms += verdict->alarm;
    sent->latest.values[0] = verdict->score;
    sent->latest.values[1] = threshold;
    __builtin_memcpy(sent->latest.values + 2, verdict->scores, sizeof verdict->scores);
    send(sent, run, QP_PACKET_VERDICT, verdict->alarm, 2 + QP_MEASURES);
}

void qp_send_forecast(qp_verdicts *sent, qp_run *run, const qp_outlook *outlook, float now) {
    uint32_t decimals = __builtin_fabsf(now) < 10.0f ? 4 : 2;
    char *end = add_float(add_text(run->caption, "Now "), now, decimals, "");
    for (int h = 1; h < QP_HORIZONS; h += 2) {
        end = add_number(add_text(end, ",\n"), outlook->hours[h], " h: ");
        end = add_float(add_float(end, outlook->value[h], decimals, " ± "), outlook->spread[h],
                        decimals, "");
    }
    sent->latest.values[0] = now;
    __builtin_memcpy(sent->latest.values + 1, outlook->value, sizeof outlook->value);
    __builtin_memcpy(sent->latest.values + 1 + QP_HORIZONS, outlook->spread,
                     sizeof outlook->spread);
    send(sent, run, QP_PACKET_FORECAST, 0, 1 + 2 * QP_HORIZONS);
}

void qp_send_fault(qp_verdicts *sent, qp_run *run, qp_fault fault) {
    static const char *const words[] = {"Sensor: working again.",
                                        "Sensor: no answer. Check its wires.",
                                        "Sensor: beyond its range.", "Sensor: stuck on one value."};
    qp_run_set_caption(run, words[fault]);
    send(sent, run, QP_PACKET_FAULT, (uint8_t)fault, 0);
}

void qp_show_collected(qp_run *run, uint32_t frames, uint32_t wanted) {
    add_number(run->caption, 100 * frames / wanted, "% of the readings to learn from.");
}

void qp_show_threshold(qp_run *run, float threshold) {
    add_float(add_text(run->caption, "Alarms begin at a score of "), threshold, 1, ".");
}
