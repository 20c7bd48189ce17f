/* Does on Xtensa what a board does with readings, through qapla.h alone: frames, training, and then
 * limits and a verdict or a forecast. It writes the weights and those results to its output. */
#include "engine/include/qapla.h"
#include "semihosting.h"

static _Alignas(16) uint8_t descriptor[4096], memory[1 << 18], frame_memory[1 << 17];
static qp_engine engine;
static qp_framer framer;
static qp_frames frames;
static qp_readings readings;

static bool read_frames(const qp_model *model) {
    int file = semihosting_open("readings.bin", SEMIHOSTING_READ);
    qp_recording recording;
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

static bool watch(const float *weights) {
    qp_calibration calibration;
    qp_verdict verdict;
    qp_calibration_begin(&calibration, &readings, weights);
    while (!qp_calibration_advance(&calibration, &engine)) {
    }
    return qp_detect(&verdict, &engine, weights, &readings.scaling, &calibration.limits, &frames) &&
           semihosting_write(SEMIHOSTING_OUTPUT, verdict.scores, sizeof verdict.scores);
}

static bool forecast(const float *weights) {
    qp_outlook outlook;
    return qp_forecast(&outlook, &engine, weights, &readings.scaling, &frames) &&
           semihosting_write(SEMIHOSTING_OUTPUT, outlook.value, sizeof outlook.value) &&
           semihosting_write(SEMIHOSTING_OUTPUT, outlook.spread, sizeof outlook.spread);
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
    return (model->head == QP_HEAD_GAUSSIAN ? watch(weights) : forecast(weights)) ? 0 : 4;
}
