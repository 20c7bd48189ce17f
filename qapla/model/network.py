"""The whole network, from symbols to the loss and back.

`weights` are the layout's views of one flat array. Windows may be shorter than the context.
"""

from typing import NamedTuple

from qapla.model.arrays import Floats, Integers, Mask, Tensors
from qapla.model.batches import Batch
from qapla.model.block import BlockSaved, block_backward, block_forward
from qapla.model.entrance import EntranceSaved, entrance_backward, entrance_forward
from qapla.model.layers.cross_entropy import cross_entropy_backward, cross_entropy_forward
from qapla.model.layers.dropout import dropout_backward, dropout_forward
from qapla.model.layers.embedding import (
    bigram_index,
    embedding_backward,
    embedding_forward,
    position_index,
)
from qapla.model.layers.head import head_backward, head_forward
from qapla.model.recipe import Recipe


class NetworkSaved(NamedTuple):
    lookups: dict[str, Integers]  # for each table that was read, the rows
    masks: Mask | None
    blocks: list[BlockSaved]
    final: EntranceSaved


def network_forward(
    symbols: Integers, weights: Tensors, recipe: Recipe, masks: Mask | None = None
) -> tuple[Floats, NetworkSaved]:
    """symbols [B, T] -> logits [B, T, V]. `masks` [sites, B, T, D] are dropout's, in training."""
    lookups = {"embedding": symbols}
    if recipe.positions == "learned":
        lookups["position"] = position_index(symbols)
    if recipe.bigram_rows:
        lookups["bigram"] = bigram_index(symbols, recipe.vocabulary, recipe.bigram_rows)
    x, *others = (embedding_forward(weights[name], index) for name, index in lookups.items())
    x = sum(others, x)
    if masks is not None:
        x = dropout_forward(x, masks[0], recipe.dropout)
    blocks = []
    for i in range(recipe.blocks):
        own_masks = None if masks is None else masks[2 * i + 1 : 2 * i + 3]
        x, saved = block_forward(x, block_weights(weights, i), recipe, own_masks)
        blocks.append(saved)
    final = entrance_forward(x, weights, "final")
    logits = head_forward(final.a, weights["embedding" if recipe.tied_head else "head"])
    return logits, NetworkSaved(lookups, masks, blocks, final)


def network_backward(
    dlogits: Floats, saved: NetworkSaved, weights: Tensors, recipe: Recipe
) -> Tensors:
    """dlogits [B, T, V] -> the gradient of every tensor."""
    table = weights["embedding" if recipe.tied_head else "head"]
    da, dtable = head_backward(dlogits, saved.final.a, table)
    dx, gradients = entrance_backward(da, saved.final, weights, "final")
    for i in reversed(range(recipe.blocks)):
        dx, of_block = block_backward(dx, saved.blocks[i], block_weights(weights, i), recipe)
        gradients |= {f"block{i}.{name}": gradient for name, gradient in of_block.items()}
    if saved.masks is not None:
        dx = dropout_backward(dx, saved.masks[0], recipe.dropout)
    for name, index in saved.lookups.items():
        gradients[name] = embedding_backward(dx, index, len(weights[name]))
    if recipe.tied_head:
        gradients["embedding"] += dtable
    else:
        gradients["head"] = dtable
    return gradients


def block_weights(weights: Tensors, index: int) -> Tensors:
    """One block's tensors, without their prefix."""
    prefix = f"block{index}."
    return {name[len(prefix) :]: w for name, w in weights.items() if name.startswith(prefix)}


def batch_loss(batch: Batch, weights: Tensors, recipe: Recipe) -> float:
    """The mean cross-entropy, in nats."""
    logits, _ = network_forward(batch.symbols, weights, recipe, batch.masks)
    losses, _ = cross_entropy_forward(logits, batch.targets)
    return float(losses.mean())


def loss_and_gradients(batch: Batch, weights: Tensors, recipe: Recipe) -> tuple[float, Tensors]:
    logits, saved = network_forward(batch.symbols, weights, recipe, batch.masks)
    losses, p = cross_entropy_forward(logits, batch.targets)
    dlogits = cross_entropy_backward(p, batch.targets)
    return float(losses.mean()), network_backward(dlogits, saved, weights, recipe)
