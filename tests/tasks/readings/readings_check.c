/* Does on Xtensa what a board does with readings: frames, training, and then what a node learns.
 * It writes the weights and the node's knowledge to its output. */
#include "engine/include/qapla_readings.h"
#include "semihosting.h"

static _Alignas(16) uint8_t descriptor[4096], memory[1 << 18], frame_memory[1 << 17];
static qp_engine engine;
static qp_recording recording;
static qp_framer framer;
static qp_frames frames;
static qp_readings readings;

static bool read_frames(const qp_model *model) {
    int file = semihosting_open("readings.bin", SEMIHOSTING_READ);
    semihosting_read(file, &recording, sizeof recording);
    if (qp_framer_init(&framer, model, &recording))
        return false;
    qp_frames_init(&frames, model, frame_memory, sizeof frame_memory / qp_frame_bytes(model));
    float reading[QP_MOST_CHANNELS];
    while (semihosting_read(file, reading, recording.channels * sizeof(float)) > 0)
        if (qp_framer_add(&framer, reading))
            qp_frames_add(&frames, &framer.frame);
    return qp_readings_init(&readings, &frames, NULL) == QP_OK;
}

static bool learn(const float *weights) {
    static uint8_t node_memory[QP_NODE_LEARNING_BYTES];
    qp_node node;
    qp_node_config config = {recording.job, recording.channels, recording.rate,
                             frames.count,  recording.spectra,  NULL,
                             &engine};
    if (qp_node_open(&node, &config, node_memory, sizeof node_memory))
        return false;
    for (uint32_t i = 0; i < frames.count; i++)
        qp_frames_add(qp_node_lesson(&node), qp_frames_at(&frames, i));
    qp_node_prepare(&node, weights);
    while (qp_node_learn(&node) == QP_BUSY) {
    }
    uint32_t size;
    const void *knowledge = qp_node_save(&node, QP_KNOWLEDGE, &size);
    return semihosting_write(SEMIHOSTING_OUTPUT, knowledge, size);
}

int main(void) {
    const qp_model *model = (const qp_model *)descriptor;
    semihosting_read(semihosting_open("model.bin", SEMIHOSTING_READ), descriptor, 4096);
    if (qp_open(&engine, model, QP_FOR_TRAINING, memory, sizeof memory) || !read_frames(model))
        return 1;
    if (qp_test(&engine).known_answer != QP_ANSWER_PASSED)
        return 2;
    engine.source = &readings.train.source;
    for (qp_reset(&engine); engine.progress.step < engine.settings.steps;)
        if (qp_step(&engine))
            return 3;
    const float *weights = qp_model_weights(&engine);
    semihosting_write(SEMIHOSTING_OUTPUT, weights, (uint32_t)model->parameters * sizeof(float));
    return learn(weights) ? 0 : 4;
}
