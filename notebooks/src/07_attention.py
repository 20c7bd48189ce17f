# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 07 · Attention
#
# The linear layers, ReLU and the norms all treat each position alone. To predict what follows
# `Qapl`, the last position has to learn something about the others. **Attention** lets it take a
# weighted average of the positions so far, with weights that depend on what is there.
#
# Its backward pass has a reputation, but it is two matrix products and a softmax, and we have
# derived both.
#
# **Short route:** 20 minutes, as far as the link to the next stop.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.course import (
    all_checks,
    blank_like,
    c_layers,
    caught,
    check,
    check_answer,
    check_backward,
    check_c,
    check_gradient,
    check_parameters,
    cost,
    draw_matrix,
    explains,
    show,
    show_c,
    style,
)
from qapla.model.trunk import attention
from qapla.model.trunk.softmax import softmax_forward

check_parameters()
style.use_style()
rng = np.random.default_rng(7)

# %% [markdown] tags=["derives:attention"]
# ## One head
#
# Three linear layers give each position three vectors of $S$ numbers. Its **query** $q_t$ says what
# it is looking for, its **key** $k_t$ says what it can be found by, and its **value** $v_t$ is what
# it hands over when found. For one window, $q$, $k$ and $v$ have shape $[T, S]$.
#
# We write $t$ for the position that reads, $u$ for the position that is read and $c$ for a channel.
# The scores $s$ become *attention weights* $p$, which are computed afresh and not learned, and
# those give the output $y$, in four steps:
#
# $$
# \begin{aligned}
# s_{tu} &= \frac{1}{\sqrt{S}} \sum_c q_{tc} \, k_{uc}
# && [T, T] && \text{score each query against each key} \\
# \tilde{s}_{tu} &= \begin{cases} s_{tu} & u \le t \\ -\infty & u > t \end{cases}
# && [T, T] && \text{hide the future} \\
# p_t &= \operatorname{softmax}(\tilde{s}_t)
# && [T, T] && \text{turn each row into weights} \\
# y_{tc} &= \sum_u p_{tu} \, v_{uc}
# && [T, S] && \text{average the values}
# \end{aligned}
# $$
#
# The second step is the **causal mask**. Position $t$ is being trained to predict the symbol at
# $t + 1$, so it must not see it. Since $e^{-\infty} = 0$, later positions get a weight of exactly
# zero. The factor $1/\sqrt{S}$ is there because a sum of $S$ unrelated terms of size 1 has a size
# of about $\sqrt{S}$, and large scores would push softmax to weights of 0 and 1, where its gradient
# vanishes.
#
# ### By hand
#
# Take the window `Qapl` and $S = 4$, so that the scale is $1/2$. We make up vectors in which
# channel 0 of the key means "I am a vowel", and the last position's query looks for one.

# %%
window = "Qapl"
T, S = 4, 4
q = np.array([[1, 0, 0, 1], [0, 2, 0, 0], [1, 0, 2, 0], [2, 0, 0, 0]], float)
k = np.array([[0, 1, 0, 0], [2, 0, 0, 1], [0, 1, 1, 0], [0, 0, 1, 1]], float)
v = np.array([[1, 0, 0, 2], [0, 2, 0, 0], [1, 0, 1, 0], [0, -1, 2, 1]], float)

scale = 1 / np.sqrt(S)
visible = np.tri(T, dtype=bool)  # true where u <= t

scores = scale * q @ k.T
masked = np.where(visible, scores, -np.inf)
p = softmax_forward(masked)
y = p @ v

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the four steps
panels = {
    "scores": (scores, "u, being read", "t, reading"),
    "masked": (masked, "u", "t"),
    "p": (p, "u", "t"),
    "y": (y, "channel", "t"),
}
_, axes = plt.subplots(1, len(panels), figsize=(9, 2.7))
for ax, (title, (values, xlabel, ylabel)) in zip(axes, panels.items(), strict=True):
    columns = range(S) if xlabel == "channel" else window
    draw_matrix(ax, values, title, rows=window, columns=columns, xlabel=xlabel, ylabel=ylabel)
plt.show()


# %% [markdown]
# Follow the last row. The query of `l` is $(2, 0, 0, 0)$. Its dot products with the four keys are
# $(0, 4, 0, 0)$, so its scores are $(0, 2, 0, 0)$. Their exponentials are $(1, 7.39, 1, 1)$, with a
# total of 10.39, so the weights are $(0.096, 0.711, 0.096, 0.096)$. The output is mostly the value
# of `a`: in channel 1 it is $0.711 \cdot 2 + 0.096 \cdot (-1) \approx 1.33$. The first row is
# simpler. `Q` can see only itself, so its output is its own value.
#
# ### Backward
#
# We undo the four steps, last first, with rules that we have already.
#
# - **The average** is the product $y = p\,v$. By notebook 04's rule, each factor gets
#   $\mathrm{d}y$ times the other, transposed.
# - **Softmax** works row by row, so notebook 03's result gives $\mathrm{d}\tilde{s}$.
# - **The mask** is a gate, like ReLU. But $\mathrm{d}\tilde{s}$ has $p$ as a factor, which is
#   already zero wherever the gate is shut. So $\mathrm{d}s = \mathrm{d}\tilde{s}$, and the mask
#   needs no code.
# - **The scores** are the product $s = q\,k^\top / \sqrt{S}$. The rule gives $k^\top$ the gradient
#   $q^\top \mathrm{d}s / \sqrt{S}$, and $\mathrm{d}k$ is its transpose.
#
# $$
# \boxed{\;
# \begin{aligned}
# \mathrm{d}v &= p^\top \mathrm{d}y &
# \mathrm{d}p &= \mathrm{d}y \; v^\top \\
# \mathrm{d}s &= p \odot \bigl( \mathrm{d}p - \operatorname{rowsum}(\mathrm{d}p \odot p) \bigr) \\
# \mathrm{d}q &= \mathrm{d}s \; k \,/ \sqrt{S} &
# \mathrm{d}k &= \mathrm{d}s^\top q \,/ \sqrt{S}
# \end{aligned}
# \;}
# $$
#
# We transpose with `.mT`, which swaps only the last two axes, so that the same lines will work on a
# stack of windows and heads.


# %%
def one_head_forward(q, k, v):
    T, S = q.shape[-2:]
    scores = q @ k.mT / np.sqrt(S)
    p = softmax_forward(np.where(np.tri(T, dtype=bool), scores, -np.inf))
    return p @ v, p


def one_head_backward(dy, q, k, v, p):
    scale = 1 / np.sqrt(q.shape[-1])
    dv = p.mT @ dy
    dp = dy @ v.mT
    dscores = p * (dp - np.sum(dp * p, axis=-1, keepdims=True))
    dq = scale * dscores @ k
    dk = scale * dscores.mT @ q
    return dq, dk, dv


dy = rng.normal(size=(T, S))
dq, dk, dv = one_head_backward(dy, q, k, v, p)
check_backward((dq, dk, dv), lambda *qkv: np.sum(dy * one_head_forward(*qkv)[0]), q=q, k=k, v=v)


# %% [markdown]
# ### Exercise
#
# Some transformers add a learned `bias` to the scores, the same for every window. Write this head's
# whole backward pass, softmax's line included, if you can without looking back. It has no scale,
# and `.mT` transposes each window's matrix.


# %% tags=["exercise"]
def biased_forward(q, k, v, bias):  # q, k and v are [B, T, S], and bias is [T, T]
    scores = q @ k.mT + bias
    p = softmax_forward(np.where(np.tri(len(bias), dtype=bool), scores, -np.inf))
    return p @ v, p


def biased_backward(dy, q, k, v, p):
    dv = ...
    dp = ...
    dscores = ...
    dq = ...
    dk = ...
    dbias = ...
    return dq, dk, dv, dbias


shape = (2, 4, 3)
check_answer(biased_backward, biased_forward, q=shape, k=shape, v=shape, bias=(4, 4))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Use the linear layer's rule on `p @ v`, then softmax's, then the linear layer's again. The bias
# was copied to every window. If `dq`, `dk` and `dbias` are all wrong, look at `dp` and `dscores`.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def biased_backward(dy, q, k, v, p):
#     dv = p.mT @ dy
#     dp = dy @ v.mT
#     dscores = p * (dp - (dp * p).sum(axis=-1, keepdims=True))
#     dq = dscores @ k
#     dk = dscores.mT @ q
#     dbias = dscores.sum(axis=0)
#     return dq, dk, dv, dbias
# ```
#
# </details>

# %% [markdown]
# ## Several heads
#
# One softmax gives each position one set of weights, so it can look for one thing. To look for
# several, we cut the $D$ channels of $q$, $k$ and $v$ into $H$ **attention heads** of $S = D/H$
# channels, run attention on each, and lay the outputs side by side. (They have nothing to do with
# the network's *head*, which makes the logits.)
#
# Each number is only moved, and **the backward of a rearrangement is the opposite rearrangement**.
# We split $\mathrm{d}y$ because the forward pass merged $y$, and we merge $\mathrm{d}q$,
# $\mathrm{d}k$ and $\mathrm{d}v$ because it split them. In numpy the heads become an axis, and all
# go through together.

# %%
explains("split_heads", "merge_heads", "attention_forward", "attention_backward")

# %% [markdown]
# **The short route** leads to [09 · Block and network](09_block_and_network.ipynb). The rest of
# this notebook is a side trip.

# %% [markdown]
# ## One head, entry by entry
#
# ### Step 4 backward: the average
#
# In $y_{tc} = \sum_u p_{tu} v_{uc}$, both factors need a gradient. A weight $p_{tu}$ affects every
# channel of one output, $y_t$, each at the rate $v_{uc}$. A value $v_{uc}$ affects one channel of
# every output that reads it, each at the rate $p_{tu}$. With letters of its own for the output,
#
# $$
# \frac{\partial y_{mj}}{\partial p_{tu}} = [m = t] \, v_{uj},
# \qquad
# \frac{\partial y_{mj}}{\partial v_{uc}} = [j = c] \, p_{mu} .
# $$
#
# Multiply by $\mathrm{d}y_{mj}$ and sum over $m$ and $j$. Each bracket removes one of the sums:
#
# $$
# \mathrm{d}p_{tu} = \sum_j \mathrm{d}y_{tj} \, v_{uj},
# \qquad
# \mathrm{d}v_{uc} = \sum_m p_{mu} \, \mathrm{d}y_{mc} .
# $$
#
# So $\mathrm{d}p_{tu}$ says how much the loss would rise if $t$ took more of $u$'s value. And a
# value is blamed for each output in proportion to how much of it that output took.
#
# For the example, let only the last output matter, and only its channel 1, with
# $\mathrm{d}y_{31} = -1$: the loss would like that number larger. Then the last row of
# $\mathrm{d}p$ is minus channel 1 of the values, $(0, -2, 0, 1)$.

# %%
dy = np.zeros((T, S))
dy[3, 1] = -1

dp, dv = np.zeros((T, T)), np.zeros((T, S))
for t, u in np.ndindex(T, T):
    dp[t, u] = dy[t] @ v[u]
    dv[u] += p[t, u] * dy[t]

show(last_row_of_dp=dp[3], channel_1_of_dv=dv[:, 1])

# %% [markdown]
# ### Step 3 backward: softmax
#
# Each row is a softmax of its own, so notebook 03's result applies row by row. With $r$ as a second
# letter for the position read,
#
# $$
# \mathrm{d}\tilde{s}_{tu} = p_{tu} \Bigl( \mathrm{d}p_{tu} - \sum_r p_{tr} \, \mathrm{d}p_{tr}
# \Bigr) .
# $$
#
# In the last row the weighted average is $0.711 \cdot (-2) + 0.096 \cdot 1 \approx -1.33$. So the
# score of `a` gets $0.711 \cdot (-2 + 1.33) \approx -0.48$, and the other three get positive
# gradients. To lower the loss, `l` should attend to `a` still more.

# %%
dmasked = np.zeros((T, T))
for t in range(T):
    dmasked[t] = p[t] * (dp[t] - p[t] @ dp[t])

show(last_row_of_dmasked=dmasked[3])

# %% [markdown]
# ### Step 2 backward: the mask
#
# The gate is $\mathrm{d}s_{tu} = [u \le t] \; \mathrm{d}\tilde{s}_{tu}$. The $-\infty$ causes no
# trouble, since the backward pass uses $p$ and never the scores.

# %%
dscores = visible * dmasked
check("the gate changes nothing", dscores, dmasked)

# %% [markdown]
# ### Step 1 backward: the scores
#
# In $s_{tu} = \frac{1}{\sqrt{S}} \sum_c q_{tc} k_{uc}$, the query of $t$ appears all along *row*
# $t$, and the key of $u$ all down *column* $u$. For one entry of each,
#
# $$
# \frac{\partial s_{tu}}{\partial q_{mj}} = \frac{[t = m] \, k_{uj}}{\sqrt{S}},
# \qquad
# \frac{\partial s_{tu}}{\partial k_{mj}} = \frac{[u = m] \, q_{tj}}{\sqrt{S}} .
# $$
#
# Multiply by $\mathrm{d}s_{tu}$ and sum over $t$ and $u$. Each bracket removes a different sum:
#
# $$
# \mathrm{d}q_{mj} = \frac{1}{\sqrt{S}} \sum_u \mathrm{d}s_{mu} \, k_{uj},
# \qquad
# \mathrm{d}k_{mj} = \frac{1}{\sqrt{S}} \sum_t \mathrm{d}s_{tm} \, q_{tj} .
# $$
#
# In the example, channel 0 of `a`'s key gets
# $\tfrac12 \cdot (-0.48) \cdot 2 = -0.48$: a step against the gradient makes `a` look even more
# like what `l` was looking for.

# %%
dq, dk = np.zeros((T, S)), np.zeros((T, S))
for t, u in np.ndindex(T, T):
    dq[t] += scale * dscores[t, u] * k[u]
    dk[u] += scale * dscores[t, u] * q[t]

show(last_row_of_dq=dq[3], channel_0_of_dk=dk[:, 0])

NAMES = ("dq", "dk", "dv")
with all_checks():
    for name, ours, theirs in zip(
        NAMES, one_head_backward(dy, q, k, v, p), (dq, dk, dv), strict=True
    ):
        check(f"{name}, collapsed against small steps", ours, theirs)

# %% [markdown]
# Information flows only forward in the text, so blame flows only backward: a mistake late in a
# window teaches the model what to notice early in it.

# %% [markdown]
# ### In C
#
# The functions handle one head of one window. Forward, notebook 03's `qp_exponentiate` applies
# both the scale and the mask. Backward, `dp` and `dscores` share one array, which is scaled once
# for both products, and `s` is our $u$. `width` is the distance between rows, $S$ for a single
# head. The triangular modes and `seen` skip the masked half. In training, `first_row` is 0.

# %%
show_c("trunk/attention.c", "qp_attention_forward", "qp_attention_backward")

# %%
c = c_layers()
c_q, c_k, c_v = np.float32([q, k, v])
c_y, c_p, c_dq, c_dk, c_dv, c_dscores = blank_like(y, p, q, k, v, p)
c.attention_forward(c_y, c_p, c_q, c_k, c_v, 0, T, T, S, S)
c.attention_backward(c_dq, c_dk, c_dv, c_dscores, np.float32(dy), c_p, c_q, c_k, c_v, T, S, S)

with all_checks():
    check_c("p", c_p, p)
    check_c("y", c_y, y)
    check_c("scaled dscores", c_dscores, scale * dscores)
    check_c("dq", c_dq, dq)
    check_c("dk", c_dk, dk)
    check_c("dv", c_dv, dv)


# %% [markdown]
# ## Several heads, checked
#
# Channel $c$ of head $h$ is channel $hS + c$ of the whole.


# %%
def split_heads(x, heads):  # [B, T, D] -> [B, T, H, S] -> [B, H, T, S]
    B, T, D = x.shape
    return x.reshape(B, T, heads, D // heads).swapaxes(1, 2)


def merge_heads(x):  # [B, H, T, S] -> [B, T, H, S] -> [B, T, D]
    B, H, T, S = x.shape
    return x.swapaxes(1, 2).reshape(B, T, H * S)


def attention_forward(q, k, v, heads):
    y, p = one_head_forward(*(split_heads(x, heads) for x in (q, k, v)))
    return merge_heads(y), p


def attention_backward(dy, q, k, v, p):
    H = p.shape[1]
    gradients = one_head_backward(*(split_heads(x, H) for x in (dy, q, k, v)), p)
    return [merge_heads(gradient) for gradient in gradients]


# %%
H = 3  # the sizes all differ: 2 windows, 5 positions, 3 heads of 4 channels
many_q, many_k, many_v, many_dy = rng.normal(size=(4, 2, 5, H * S))
many_y, many_p = attention_forward(many_q, many_k, many_v, H)
many_dq, many_dk, many_dv = attention_backward(many_dy, many_q, many_k, many_v, many_p)


def attention_loss(q=many_q, k=many_k, v=many_v):
    return np.sum(many_dy * attention_forward(q, k, v, H)[0])


check_backward((many_dq, many_dk, many_dv), attention_loss, q=many_q, k=many_k, v=many_v)

package_y, package_p = attention.attention_forward(many_q, many_k, many_v, H)
package = attention.attention_backward(many_dy, many_q, many_k, many_v, package_p)
with all_checks():
    check("y against the package", many_y, package_y)
    for name, ours, theirs in zip(NAMES, (many_dq, many_dk, many_dv), package, strict=True):
        check(f"{name} against the package", ours, theirs)

# %% [markdown]
# ### In C
#
# The C never splits or merges anything. A head is a pointer to its first channel,
# with rows `width` apart, handed to the same two functions.

# %%
show_c("trunk/block.c", "head_start", "attention_backward")

# %% [markdown]
# We do that for three heads of one window, cut to four positions to suit the kernels.

# %%
four = [x[:1, :T] for x in (many_q, many_k, many_v, many_dy)]
c_q, c_k, c_v, c_dy = (np.float32(x[0]) for x in four)
c_y, c_dq, c_dk, c_dv = blank_like(c_q, c_q, c_q, c_q)
for h in range(H):
    at = np.s_[:, h * S :]
    inputs, gradients = (c_q[at], c_k[at], c_v[at]), (c_dq[at], c_dk[at], c_dv[at])
    c.attention_forward(c_y[at], c_p, *inputs, 0, T, T, S, H * S)
    c.attention_backward(*gradients, c_dscores, c_dy[at], c_p, *inputs, T, S, H * S)

four_y, four_p = attention_forward(*four[:3], H)
four_gradients = attention_backward(four[3], *four[:3], four_p)
with all_checks():
    check_c("y", c_y, four_y[0])
    for name, ours, theirs in zip(NAMES, (c_dq, c_dk, c_dv), four_gradients, strict=True):
        check_c(name, ours, theirs[0])

# %% [markdown]
# There are two products forward and four backward, each of $T \cdot T \cdot S$ multiply-adds for a
# head, counting the masked half. Over $H$ heads and $B$ windows that is $NTD$ each. So more heads
# cost no more multiply-adds, but each has its own $p$ to save. Attention is the only layer whose
# cost for each position grows with the window; at our short windows it is still less than that of
# the four linear layers around it.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The cost at each recipe's sizes
cost(
    "Attention in one block",
    lambda s: {
        "multiply-adds forward, $2NTD$": 2 * s.N * s.T * s.D,
        "multiply-adds backward, $4NTD$": 4 * s.N * s.T * s.D,
        "the four linear layers, both ways, $12ND^2$": 12 * s.N * s.D**2,
        "floats saved: $q$, $k$ and $v$, $3ND$": 3 * s.N * s.D,
        "floats saved: $p$, $NHT$": s.N * s.H * s.T,
    },
)

# %% [markdown]
# ## The usual mistakes
#
# $p$ and $\mathrm{d}s$ are square whatever sizes you test with, so numpy can never object to a
# missing transpose here. The scale is easy to forget. And heads merged with a bare `reshape` have
# the right shape with the numbers in the wrong places.

# %%
heads_dy, heads_q, heads_v = (split_heads(x, H) for x in (many_dy, many_q, many_v))
heads_dp = heads_dy @ heads_v.mT
heads_dscores = many_p * (heads_dp - np.sum(heads_dp * many_p, axis=-1, keepdims=True))

mistakes = {
    "dscores not transposed": merge_heads(scale * heads_dscores @ heads_q),
    "the scale forgotten": merge_heads(heads_dscores.mT @ heads_q),
    "a bare reshape": (scale * heads_dscores.mT @ heads_q).reshape(many_k.shape),
}
for mistake, wrong_dk in mistakes.items():
    with caught(mistake):
        check_gradient("dk", wrong_dk, lambda k: attention_loss(k=k), many_k)

# %% [markdown]
# One mistake no gradient check will catch is leaving the mask out altogether, since forward and
# backward then agree with each other. The sign of it is a training loss too good to be true. It
# needs a test of its own: change the last position, and see that no earlier output moves.

# %%
changed = [x.copy() for x in (many_q, many_k, many_v)]
for x in changed:
    x[:, -1] += 1
check("earlier outputs are unmoved", attention_forward(*changed, H)[0][:, :-1], many_y[:, :-1])

# %% [markdown]
# Next: [08 · Rotary and convolution](08_rotary_and_convolution.ipynb).
#
# ## References
#
# - Vaswani et al. (2017), [Attention Is All You Need](https://arxiv.org/abs/1706.03762). The scale,
#   the mask and several heads.
