/* What `qapla export` gives the application. Only exported_corpus.c reads the generated header, so
 * the rest compiles once for all recipes and texts. */
#ifndef QAPLA_APP_EXPORTED_CORPUS_H
#define QAPLA_APP_EXPORTED_CORPUS_H

#include <stdint.h>

extern const unsigned char *const qp_exported_image;
extern const uint32_t qp_exported_image_bytes;
extern const uint32_t qp_exported_answer;
extern const char *const qp_exported_recipe; /* JSON */

#endif
