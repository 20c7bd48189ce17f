#include "../base/utf8.h"
#include "../run/training.h"
#include "../run/writer.h"
#include "commands.h"

enum { MOST_LENGTH = 10000 };

typedef struct {
    qp_writer writer;
    uint32_t index, piece;
} sample;

static uint32_t next_character(uint32_t *code_point, const char *text) {
    uint32_t size = qp_least(qp_string_length(text), QP_UTF8_LONGEST);
    return qp_utf8_decode(code_point, (const uint8_t *)text, size);
}

static bool accept_prompt(const char *prompt) {
    for (uint32_t place = 1, code_point; *prompt; place++) {
        uint32_t length = next_character(&code_point, prompt);
        if (!length)
            return qp_refuse("bad-request", "The prompt is not UTF-8.", 0);
        if (qp_alphabet_encode(&qp_run.corpus.alphabet, code_point) == QP_NO_SYMBOL)
            return qp_refuse("alphabet",
                             "Character # of the prompt is not in the model's alphabet. Leave it "
                             "out.",
                             place);
        prompt += length;
    }
    return true;
}

static void send_piece(sample *line, bool more) {
    qp_begin_reply("sample");
    qp_put_number("index", line->index);
    qp_put_number("piece", line->piece++);
    if (more)
        qp_put_number("more", 1);
    qp_put_text("text", line->writer.text);
    qp_send();
    qp_writer_drain(&line->writer);
}

static void make_room(sample *line) {
    if (line->writer.size + QP_UTF8_LONGEST > QP_LINE_TEXT_BYTES)
        send_piece(line, true);
}

static void send_sample(const float *weights, const qp_sample_order *order, const char *prompt) {
    sample line = {.index = order->index};
    qp_writer_begin(&line.writer, weights, order);
    for (uint32_t code_point; *prompt;) {
        prompt += next_character(&code_point, prompt);
        qp_writer_feed(&line.writer, code_point);
        make_room(&line);
    }
    while (!qp_reply_abandoned() && !qp_writer_advance(&line.writer)) {
        make_room(&line);
        qp_keep_alive();
    }
    send_piece(&line, false);
    qp_keep_alive();
}

void qp_command_generate(qp_request *request) {
    const char *prompt = qp_take_text(request, "prompt");
    uint32_t count = qp_take_number(request, "count", 1, 1, QP_MOST_SAMPLES);
    qp_sample_order order;
    order.seed = qp_take_number(request, "seed", 0, 0, UINT32_MAX);
    order.index = qp_take_number(request, "first", 0, 0, INT32_MAX);
    order.length = qp_take_number(request, "length", QP_USUAL_SAMPLE_LENGTH, 1, MOST_LENGTH);
    order.temperature = qp_take_float(request, "temperature", 1.0f);
    if (!qp_request_sound(request))
        return;
    if (!qp_run.is_loaded) {
        qp_refuse("no-model", "The board has no model loaded. Train one first.", 0);
        return;
    }
    if (!accept_prompt(prompt))
        return;
    const float *weights = qp_training_lend_model();
    if (!weights) {
        qp_refuse("storage", "The model in flash is damaged. Reset the board to rebuild it.", 0);
        return;
    }
    for (; count && !qp_reply_abandoned(); count--, order.index++)
        send_sample(weights, &order, prompt);
    qp_begin_ok();
    qp_send();
}
