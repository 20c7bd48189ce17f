#include "request.h"

#include "../base/crc.h"
#include "base64.h"
#include "line.h"

enum { CHECKSUM_BYTES = 9, LONGEST_NAME = 24 };

static void mark(qp_request *request, const char *key) {
    if (!request->fault)
        request->fault = key;
}

/* The readers return where they stopped, or NULL. */

static char *read_number(uint32_t *number, char *text) {
    char *next = text;
    for (*number = 0; *next >= '0' && *next <= '9'; next++) {
        uint32_t digit = (uint32_t)(*next - '0');
        if (*number > (UINT32_MAX - digit) / 10)
            return NULL;
        *number = *number * 10 + digit;
    }
    return next == text ? NULL : next;
}

static char *read_name(char *text) {
    char *next = text;
    while ((*next >= 'a' && *next <= 'z') || *next == '_')
        next++;
    return next == text || next - text > LONGEST_NAME ? NULL : next;
}

/* Leaves a quoted value unescaped and NUL-ended where its opening quote was. */
static char *read_value(char *text) {
    char *next = text;
    if (*next != '"') {
        while (*next && *next != ' ')
            next++;
        return next;
    }
    for (next++; *next != '"'; next++) {
        uint32_t byte = (uint8_t)*next;
        if (byte == '%') {
            if (!qp_read_hex(&byte, next + 1, 2))
                return NULL;
            next += 2;
        }
        if (!byte)
            return NULL;
        *text++ = (char)byte;
    }
    *text = '\0';
    return next + 1;
}

static bool read_fields(qp_request *request, char *next) {
    while (next && *next == ' ' && request->field_count < QP_REQUEST_FIELDS) {
        *next++ = '\0';
        char *equals = read_name(next);
        if (!equals || *equals != '=')
            return false;
        *equals = '\0';
        request->fields[request->field_count++] = (qp_field){next, equals + 1, false};
        next = read_value(equals + 1);
    }
    return next && !*next;
}

bool qp_request_parse(qp_request *request, char *line, uint32_t size) {
    if (size && line[size - 1] == '\r')
        size--;
    if (size <= CHECKSUM_BYTES || line[0] != '>')
        return false;
    size -= CHECKSUM_BYTES;
    uint32_t crc;
    if (line[size] != '*' || !qp_read_hex(&crc, line + size + 1, 8))
        return false;
    if (crc != qp_crc(0, line, size))
        return false;
    line[size] = '\0';

    char *next = read_number(&request->id, line + 1);
    if (!next || !request->id || *next != ' ')
        return false;
    request->command = next + 1;
    request->field_count = 0;
    request->fault = NULL;
    if (qp_string_length(line) != size || !read_fields(request, read_name(next + 1)))
        mark(request, "");
    return true;
}

static qp_field *find(qp_request *request, const char *key) {
    for (uint32_t i = 0; i < request->field_count; i++)
        if (qp_same_string(request->fields[i].key, key))
            return &request->fields[i];
    return NULL;
}

static char *take(qp_request *request, const char *key) {
    qp_field *field = find(request, key);
    if (!field)
        return NULL;
    field->taken = true;
    return field->value;
}

void qp_require(qp_request *request, const char *key) {
    if (!find(request, key))
        mark(request, key);
}

uint32_t qp_take_number(qp_request *request, const char *key, uint32_t usual, uint32_t least,
                        uint32_t most) {
    char *value = take(request, key);
    if (!value)
        return usual;
    uint32_t number;
    const char *end = read_number(&number, value);
    if (end && !*end && number >= least && number <= most)
        return number;
    mark(request, key);
    return usual;
}

bool qp_take_flag(qp_request *request, const char *key) {
    return qp_take_number(request, key, 0, 0, 1) != 0;
}

uint32_t qp_take_hash(qp_request *request, const char *key) {
    const char *value = take(request, key);
    uint32_t hash;
    if (value && qp_read_hex(&hash, value, 8) && !value[8])
        return hash;
    mark(request, key);
    return 0;
}

float qp_take_float(qp_request *request, const char *key, float usual) {
    const char *value = take(request, key);
    if (!value)
        return usual;
    while (*value && *value != '/')
        value++;
    uint32_t bits;
    if (*value && qp_read_hex(&bits, value + 1, 8) && !value[9] && bits < 0x7f800000u)
        return qp_float_of(bits);
    mark(request, key);
    return usual;
}

const char *qp_take_text(qp_request *request, const char *key) {
    const char *value = take(request, key);
    return value ? value : "";
}

uint32_t qp_take_choice(qp_request *request, const char *key, const char *const *choices,
                        uint32_t count) {
    const char *value = take(request, key);
    if (!value)
        return 0;
    for (uint32_t i = 0; i < count; i++)
        if (qp_same_string(value, choices[i]))
            return i;
    mark(request, key);
    return 0;
}

const uint8_t *qp_take_bytes(qp_request *request, const char *key, uint32_t *size) {
    char *value = take(request, key);
    int32_t decoded = value ? qp_base64_decode(value) : -1;
    if (decoded < 0)
        mark(request, key);
    *size = decoded < 0 ? 0 : (uint32_t)decoded;
    return (const uint8_t *)value;
}

static bool refuse_field(const char *key, const char *message) {
    qp_begin_reply("error");
    qp_put_number("lines", 0);
    qp_put_message("bad-request", message, 0);
    qp_put_word("field", key);
    qp_send();
    return false;
}

bool qp_request_sound(const qp_request *request) {
    if (request->fault && !*request->fault)
        return qp_refuse("bad-request", "The line is not a command and key=value fields.", 0);
    if (request->fault)
        return refuse_field(request->fault, "A field is missing, malformed or out of range.");
    for (uint32_t i = 0; i < request->field_count; i++)
        if (!request->fields[i].taken)
            return refuse_field(request->fields[i].key, "A field is unknown or repeated.");
    return true;
}
