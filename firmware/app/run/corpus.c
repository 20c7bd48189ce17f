#include "corpus.h"

#include "../base/utf8.h"
#include "../exported_corpus.h"
#include "../wire/line.h"
#include "memory.h"

/* More than any board's flash, and small enough that no size computed from it overflows. */
enum { LARGEST_IMAGE = 1 << 26 };

static uint32_t alphabet_offset(uint32_t symbol) {
    return sizeof(qp_image_header) + symbol * sizeof(uint32_t);
}

void qp_image_open_builtin(qp_source *image) {
    *image = (qp_source){0};
    qp_source_add(image, qp_exported_image, qp_exported_image_bytes);
}

uint32_t qp_image_builtin_hash(void) {
    uint32_t hash;
    __builtin_memcpy(&hash, qp_exported_image + offsetof(qp_image_header, hash), sizeof hash);
    return hash;
}

void qp_image_open(qp_source *image, uint32_t hash, uint32_t slot) {
    if (hash == qp_image_builtin_hash())
        qp_image_open_builtin(image);
    else
        qp_source_open(image, QP_TEXT_FILE(slot), UINT32_MAX);
}

bool qp_image_header_of(qp_image_header *header, const qp_source *image) {
    if (!qp_source_read(image, 0, header, sizeof *header))
        return false;
    if (header->magic != QP_MAGIC_TEXT || header->version != QP_FORMAT)
        return false;
    if (header->size != image->size || header->size > LARGEST_IMAGE)
        return false;
    if (header->symbols < 2 || header->symbols > header->size)
        return false;
    if (header->fold_symbol != QP_NO_SYMBOL && header->fold_symbol >= header->symbols)
        return false;
    uint32_t total = alphabet_offset(header->symbols) + header->about_bytes;
    for (int split = 0; split < QP_SPLIT_COUNT; split++) {
        if (header->bytes[split] > header->size)
            return false;
        if (header->characters[split] > header->bytes[split])
            return false;
        total += header->bytes[split];
    }
    return header->about_bytes <= header->size && total == header->size;
}

qp_corpus_verdict qp_image_check(const qp_source *image, uint32_t hash) {
    qp_image_header header;
    uint32_t crc = 0;
    if (!qp_image_header_of(&header, image) || header.hash != hash ||
        !qp_source_crc(image, &crc, offsetof(qp_image_header, symbols), image->size) || crc != hash)
        return QP_CORPUS_DAMAGED;
    if (header.symbols > (uint32_t)qp_exported_model.symbols)
        return QP_CORPUS_TOO_MANY_SYMBOLS;
    if (header.characters[QP_TRAIN] <= (uint32_t)qp_exported_model.context ||
        !header.characters[QP_VALIDATION] || !header.characters[QP_TEST])
        return QP_CORPUS_TOO_SHORT;
    return QP_CORPUS_SOUND;
}

bool qp_image_extends(const qp_source *image, const qp_alphabet *alphabet) {
    qp_image_header header;
    if (!qp_image_header_of(&header, image) || header.symbols < alphabet->size)
        return false;
    for (uint32_t symbol = 0, code_point; symbol < alphabet->size; symbol++)
        if (!qp_source_read(image, alphabet_offset(symbol), &code_point, sizeof code_point) ||
            qp_alphabet_find(alphabet, code_point) != symbol)
            return false;
    return true;
}

static bool read_alphabet(qp_alphabet *alphabet, const qp_source *image, uint32_t symbols) {
    for (uint32_t symbol = 0, code_point; symbol < symbols; symbol++)
        if (!qp_source_read(image, alphabet_offset(symbol), &code_point, sizeof code_point) ||
            !qp_alphabet_add(alphabet, code_point))
            return false;
    return qp_alphabet_find(alphabet, '\n') == QP_NEWLINE;
}

static bool tokenise(qp_text *text, const qp_alphabet *alphabet, const qp_source *image,
                     uint32_t at, uint32_t end) {
    uint8_t chunk[QP_CHUNK_BYTES];
    uint32_t symbol = QP_NEWLINE;
    while (at < end) {
        uint32_t size = qp_least(sizeof chunk, end - at), used = 0;
        if (!qp_source_read(image, at, chunk, size))
            return false;
        /* A character that may cross the chunk's end is left for the next. */
        uint32_t last_start = at + size == end ? size - 1 : size - QP_UTF8_LONGEST;
        while (used <= last_start) {
            uint32_t code_point, length = qp_utf8_decode(&code_point, chunk + used, size - used);
            symbol = length ? qp_alphabet_encode(alphabet, code_point) : QP_NO_SYMBOL;
            if (symbol == QP_NO_SYMBOL || !qp_text_append(text, (qp_symbol)symbol))
                return false;
            used += length;
        }
        at += used;
        qp_keep_alive();
    }
    return symbol == QP_NEWLINE && text->length == text->capacity;
}

qp_corpus_verdict qp_corpus_load(qp_corpus *corpus, const qp_source *image, uint32_t hash) {
    if (corpus->loaded && corpus->hash == hash)
        return QP_CORPUS_SOUND;
    qp_image_header header;
    qp_corpus_verdict verdict = qp_image_check(image, hash);
    if (verdict != QP_CORPUS_SOUND)
        return verdict;
    if (!qp_image_header_of(&header, image))
        return QP_CORPUS_DAMAGED;

    const qp_model *model = &qp_exported_model;
    if (!(model->headwords > 0.0f))
        header.characters[QP_EXTRA] = 0;
    uint32_t alphabet_bytes = (uint32_t)model->symbols * sizeof(uint32_t), bytes = alphabet_bytes;
    for (int split = 0; split < QP_SPLIT_COUNT; split++)
        bytes += qp_text_bytes(model, header.characters[split]);
    *corpus = (qp_corpus){.hash = hash};
    uint8_t *memory = qp_memory_for_text(bytes);
    if (!memory)
        return QP_CORPUS_NO_MEMORY;

    corpus->alphabet = (qp_alphabet){(void *)memory, 0, header.fold_symbol};
    bool sound = read_alphabet(&corpus->alphabet, image, header.symbols);
    memory += alphabet_bytes;
    uint32_t at = alphabet_offset(header.symbols);
    for (int split = 0; sound && split < QP_SPLIT_COUNT && header.characters[split]; split++) {
        qp_text *text = &corpus->texts[split];
        qp_text_init(text, model, memory, header.characters[split]);
        sound = tokenise(text, &corpus->alphabet, image, at, at + header.bytes[split]);
        memory += qp_text_bytes(model, header.characters[split]);
        at += header.bytes[split];
    }
    corpus->loaded = sound;
    return sound ? QP_CORPUS_SOUND : QP_CORPUS_DAMAGED;
}

qp_sources qp_corpus_sources(const qp_corpus *corpus) {
    uint32_t space = qp_alphabet_find(&corpus->alphabet, ' ');
    return (qp_sources){&corpus->texts[QP_TRAIN], &corpus->texts[QP_EXTRA],
                        (qp_symbol)(space == QP_NO_SYMBOL ? QP_NEWLINE : space)};
}
