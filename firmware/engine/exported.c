/* The only part of the engine that is compiled again for each recipe. */
#include "model.h"

#include "qapla_model.h"

static const qp_tensor tensors[] = QAPLA_TENSORS;
static const qp_block_layout block_layouts[] = QAPLA_BLOCK_LAYOUTS;
static const qp_block_saved blocks_saved[] = QAPLA_BLOCKS_SAVED;

const qp_model qp_exported_model = QAPLA_MODEL(tensors, block_layouts, blocks_saved);
