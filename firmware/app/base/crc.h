#ifndef QAPLA_APP_CRC_H
#define QAPLA_APP_CRC_H

#include <stdint.h>

/* zlib's CRC-32. Pass 0 to begin, or an earlier result to go on. */
uint32_t qp_crc(uint32_t crc, const void *bytes, uint32_t size);

#endif
