#include "exported_corpus.h"

#include "qapla_corpus.h"

const unsigned char *const qp_exported_image = qapla_corpus_image;
const uint32_t qp_exported_image_bytes = sizeof qapla_corpus_image;
const uint32_t qp_exported_answer = QAPLA_KNOWN_ANSWER;
const char *const qp_exported_recipe = QAPLA_RECIPE_JSON;
