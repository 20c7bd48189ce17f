/* Finds requests among the bytes of the serial channels. */
#ifndef QAPLA_APP_RECEIVER_H
#define QAPLA_APP_RECEIVER_H

#include "request.h"

/* Takes a channel's waiting bytes up to the end of a request. On true, replies are addressed to it,
 * and its fields are valid until the channel is next read. */
bool qp_receive(qp_request *request, uint32_t channel);

#endif
