#include "known_answer.h"

#include "maths.h"
#include "random.h"

/* Enough for the longest window, 257 symbols of 10 bits. */
#define TEXT_WORDS 96

uint32_t qp_known_answer(const qp_trainer *trainer) {
    qp_model model = *trainer->model;
    model.batch = 1;
    model.shuffle_lines = false;

    uint32_t memory[TEXT_WORDS];
    qp_text text;
    qp_text_init(&text, &model, memory, (uint32_t)model.context + 1);
    for (uint32_t t = 0; t < text.capacity; t++)
        qp_text_append(&text, (qp_symbol)(qp_random(0, t) % (uint32_t)model.symbols));

    qp_trainer trial = *trainer;
    trial.model = &model;
    trial.sources = (qp_sources){.train = &text};
    trial.settings = (qp_settings){.seed = 1, .steps = 1, .learning_rate = 0.5f, .muon_rate = 0.5f};

    /* Not the recipe's own start, whose zeros would leave most of the backward pass untested. */
    uint32_t count = model.regions[QP_WEIGHTS].floats;
    for (uint32_t i = 0; i < count; i++)
        trial.regions[QP_WEIGHTS][i] = (qp_uniform(1, i) - 0.5f) * 0.25f;
    qp_trainer_restart(&trial);
    qp_train_advance(&trial);
    qp_train_update(&trial);

    uint32_t answer = qp_bits_of(trial.loss);
    const float *weights = qp_model_weights(&trial), *momentum = trial.regions[QP_MOMENTUM];
    for (uint32_t i = 0; i < count; i++)
        answer = qp_mix(qp_mix(answer ^ qp_bits_of(weights[i])) ^ qp_bits_of(momentum[i]));
    return answer;
}
