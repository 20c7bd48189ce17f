/* The RAM of a run: the engine's regions for good, and one block for the text. */
#ifndef QAPLA_APP_MEMORY_H
#define QAPLA_APP_MEMORY_H

#include "../../engine/engine.h"

/* Allocates the regions and attaches the trainer; or, if they do not all fit, keeps none. */
bool qp_memory_start(qp_trainer *trainer);

bool qp_memory_has_engine(void);

/* Frees the text's block and allocates another. NULL if there is no room. */
void *qp_memory_for_text(uint32_t bytes);

/* All that is set aside, the application's own share included. */
uint32_t qp_memory_bytes(void);

/* What the last allocation that failed was asked for; 0 once all is well. */
uint32_t qp_memory_missing_bytes(void);

/* What was planned for internal RAM and had to go to PSRAM. */
uint32_t qp_memory_displaced_bytes(void);

#endif
