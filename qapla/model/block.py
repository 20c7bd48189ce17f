"""A residual block: attention, then the feed-forward layers, each added to the stream x.

`weights` holds one block's tensors without their prefix: "wq", not "block0.wq".
"""

from typing import NamedTuple

from qapla.model.arrays import Floats, Mask, Tensors
from qapla.model.entrance import EntranceSaved, entrance_backward, entrance_forward
from qapla.model.layers.attention import attention_backward, attention_forward
from qapla.model.layers.dropout import dropout_backward, dropout_forward
from qapla.model.layers.linear import linear_backward, linear_forward
from qapla.model.layers.relu import relu_backward, relu_forward
from qapla.model.layers.rotary import rotary_backward, rotary_forward, rotary_tables
from qapla.model.recipe import Recipe


class BlockSaved(NamedTuple):
    attention: EntranceSaved
    q: Floats  # q and k as attention saw them: after rotary
    k: Floats
    v: Floats
    p: Floats  # [B, H, T, T], the attention weights
    mixed: Floats  # attention's output, before wo
    feed_forward: EntranceSaved
    up: Floats  # ReLU's input: only so that a gradient check can keep clear of the kink
    h: Floats  # ReLU's output
    masks: Mask | None


def block_forward(
    x: Floats, weights: Tensors, recipe: Recipe, masks: Mask | None = None
) -> tuple[Floats, BlockSaved]:
    """x [B, T, D] -> the new x. `masks` [2, B, T, D] are dropout's, in training."""
    attention = entrance_forward(x, weights, "attention")
    q, k, v = (linear_forward(attention.a, weights[name]) for name in ("wq", "wk", "wv"))
    if recipe.positions == "rotary":
        tables = rotary_tables(x.shape[-2], recipe.head_size, recipe.rotary_base)
        q, k = rotary_forward(q, *tables), rotary_forward(k, *tables)
    mixed, p = attention_forward(q, k, v, recipe.heads)
    out = linear_forward(mixed, weights["wo"])
    x = x + (out if masks is None else dropout_forward(out, masks[0], recipe.dropout))

    feed_forward = entrance_forward(x, weights, "feed_forward")
    up = linear_forward(feed_forward.a, weights["w_up"], weights.get("b_up"))
    h = relu_forward(up)
    down = linear_forward(h, weights["w_down"], weights.get("b_down"))
    x = x + (down if masks is None else dropout_forward(down, masks[1], recipe.dropout))
    return x, BlockSaved(attention, q, k, v, p, mixed, feed_forward, up, h, masks)


def block_backward(
    dx: Floats, saved: BlockSaved, weights: Tensors, recipe: Recipe
) -> tuple[Floats, Tensors]:
    """The gradient of the block's output -> that of its input, and those of its tensors."""
    masks = saved.masks
    ddown = dx if masks is None else dropout_backward(dx, masks[1], recipe.dropout)
    dh, dw_down, db_down = linear_backward(ddown, saved.h, weights["w_down"])
    dup = relu_backward(dh, saved.h)
    da, dw_up, db_up = linear_backward(dup, saved.feed_forward.a, weights["w_up"])
    dx_feed_forward, gradients = entrance_backward(da, saved.feed_forward, weights, "feed_forward")
    gradients |= {"w_up": dw_up, "w_down": dw_down}
    if recipe.biases:
        gradients |= {"b_up": db_up, "b_down": db_down}
    dx = dx + dx_feed_forward

    dout = dx if masks is None else dropout_backward(dx, masks[0], recipe.dropout)
    dmixed, dwo, _ = linear_backward(dout, saved.mixed, weights["wo"])
    dq, dk, dv = attention_backward(dmixed, saved.q, saved.k, saved.v, saved.p)
    if recipe.positions == "rotary":
        tables = rotary_tables(dx.shape[-2], recipe.head_size, recipe.rotary_base)
        dq, dk = rotary_backward(dq, *tables), rotary_backward(dk, *tables)
    da_q, dwq, _ = linear_backward(dq, saved.attention.a, weights["wq"])
    da_k, dwk, _ = linear_backward(dk, saved.attention.a, weights["wk"])
    da_v, dwv, _ = linear_backward(dv, saved.attention.a, weights["wv"])
    da = da_q + da_k + da_v
    dx_attention, of_entrance = entrance_backward(da, saved.attention, weights, "attention")
    gradients |= of_entrance | {"wq": dwq, "wk": dwk, "wv": dwv, "wo": dwo}
    return dx + dx_attention, gradients
