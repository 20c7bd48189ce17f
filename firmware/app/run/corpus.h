/* Reading a corpus image, and tokenising it for the engine. */
#ifndef QAPLA_APP_CORPUS_H
#define QAPLA_APP_CORPUS_H

#include "../storage/source.h"
#include "alphabet.h"

typedef struct {
    bool loaded;
    uint32_t hash;
    qp_alphabet alphabet;
    qp_text texts[QP_SPLIT_COUNT];
} qp_corpus;

typedef enum {
    QP_CORPUS_SOUND,
    QP_CORPUS_DAMAGED,
    QP_CORPUS_TOO_MANY_SYMBOLS,
    QP_CORPUS_TOO_SHORT,
    QP_CORPUS_NO_MEMORY
} qp_corpus_verdict;

/* The image that is compiled into the firmware. */
void qp_image_open_builtin(qp_source *image);
uint32_t qp_image_builtin_hash(void);

/* The image with that hash: the built-in one if it is the same, else the file in `slot`. */
void qp_image_open(qp_source *image, uint32_t hash, uint32_t slot);

/* Reads the header and checks it against the image's size, but does not check the hash. */
bool qp_image_header_of(qp_image_header *header, const qp_source *image);

/* Checks all that can be checked without tokenising. */
qp_corpus_verdict qp_image_check(const qp_source *image, uint32_t hash);

/* Whether the image's alphabet begins with this one. */
bool qp_image_extends(const qp_source *image, const qp_alphabet *alphabet);

/* Does nothing if that text is loaded already. After a failure none may be. */
qp_corpus_verdict qp_corpus_load(qp_corpus *corpus, const qp_source *image, uint32_t hash);

qp_sources qp_corpus_sources(const qp_corpus *corpus);

#endif
