#ifndef QAPLA_APP_BASE64_H
#define QAPLA_APP_BASE64_H

#include "../base/basics.h"

/* Writes 4 characters for every 3 bytes begun, and returns how many. */
uint32_t qp_base64_encode(char *text, const uint8_t *bytes, uint32_t size);

/* Turns NUL-ended text into its bytes, in place. Returns their number, or -1 if it is malformed. */
int32_t qp_base64_decode(char *text);

#endif
