/* Numbers as text. Each function returns how many characters it wrote, and adds no NUL. */
#ifndef QAPLA_APP_DIGITS_H
#define QAPLA_APP_DIGITS_H

#include "../base/basics.h"

enum { QP_DIGITS_LONGEST = 24 };

uint32_t qp_digits_decimal(char *text, uint64_t value);

/* Always eight digits. */
uint32_t qp_digits_hex(char *text, uint32_t value);

/* About five digits, for people to read. */
uint32_t qp_digits_rounded(char *text, float value);

#endif
