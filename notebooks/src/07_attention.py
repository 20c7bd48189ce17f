# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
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
# derived both. The new things are a mask, and keeping track of who is reading and who is being
# read.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.analysis.style import use_style
from qapla.engine.layers import c_layers
from qapla.model.layers import attention
from qapla.model.layers.softmax import softmax_forward
from qapla.notebook import check_parameters
from qapla.teaching import cost, show, show_c
from qapla.teaching.checks import blank_like, caught, check, check_c, check_gradient
from qapla.teaching.drawing import draw_matrix

check_parameters()
use_style()
rng = np.random.default_rng(7)
c = c_layers()

# %% [markdown] tags=["derives:attention"]
# ## One head
#
# Three linear layers give each position three vectors of $S$ numbers. Its **query** $q_t$ says what
# it is looking for, its **key** $k_t$ says what it can be found by, and its **value** $v_t$ is what
# it hands over when found. For one window, $q$, $k$ and $v$ have shape $[T, S]$.
#
# We write $t$ for the position that reads, $u$ for the position that is read and $c$ for a channel.
# The scores $s$ become weights $p$, and those give the output $y$, in four steps:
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
def draw_steps(panels):
    _, axes = plt.subplots(1, len(panels), figsize=(9, 2.7))
    for ax, (title, (values, xlabel, ylabel)) in zip(axes, panels.items(), strict=True):
        columns = range(S) if xlabel == "channel" else window
        draw_matrix(ax, values, title, rows=window, columns=columns, xlabel=xlabel, ylabel=ylabel)
    plt.show()


draw_steps(
    {
        "scores": (scores, "u, being read", "t, reading"),
        "masked": (masked, "u", "t"),
        "p": (p, "u", "t"),
        "y": (y, "channel", "t"),
    }
)

# %% [markdown]
# Follow the last row. The query of `l` is $(2, 0, 0, 0)$. Its dot products with the four keys are
# $(0, 4, 0, 0)$, so its scores are $(0, 2, 0, 0)$. Their exponentials are $(1, 7.39, 1, 1)$, with a
# total of 10.39, so the weights are $(0.096, 0.711, 0.096, 0.096)$. The output is mostly the value
# of `a`: in channel 1 it is $0.711 \cdot 2 + 0.096 \cdot (-1) \approx 1.33$. The first row is
# simpler. `Q` can see only itself, so its output is its own value.
#
# Now we undo the four steps, last first.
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
# These are the linear layer's two sums, with $p$ as the input and $v$ as the weights:
#
# $$
# \mathrm{d}p = \mathrm{d}y \; v^\top, \qquad \mathrm{d}v = p^\top \mathrm{d}y .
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
# Each row is a softmax of its own, so notebook 03's result applies row by row. With $w$ as a second
# letter for the position read,
#
# $$
# \mathrm{d}\tilde{s}_{tu} = p_{tu} \Bigl( \mathrm{d}p_{tu} - \sum_w p_{tw} \, \mathrm{d}p_{tw}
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
# Where $u \le t$ the mask copies the score, with slope 1. Where $u > t$ it puts a constant in its
# place, with slope 0. Like ReLU, it is a gate:
#
# $$
# \mathrm{d}s_{tu} = [u \le t] \; \mathrm{d}\tilde{s}_{tu} .
# $$
#
# But look at the formula for $\mathrm{d}\tilde{s}_{tu}$. It has $p_{tu}$ as a factor, and $p_{tu}$
# is zero wherever $u > t$. The gradient there is zero already, so
# $\mathrm{d}s = \mathrm{d}\tilde{s}$, and **the mask needs no code in the backward pass**.
#
# This is not because $\mathrm{d}p_{tu}$ is zero for the future. It generally is not: it reports,
# correctly, that a look at a later value would change the loss. But no finite change to a hidden
# score can move its weight from zero, so that report goes no further. It does not leak into the
# row's average either, where it is again multiplied by $p_{tw} = 0$. Nor does the $-\infty$ cause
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
# The first is a matrix product as it stands. In the second the shared index $t$ is the first of
# $\mathrm{d}s$, so $\mathrm{d}s$ is transposed. In the example, channel 0 of `a`'s key gets
# $\tfrac12 \cdot (-0.48) \cdot 2 = -0.48$: a step against the gradient makes `a` look even more
# like what `l` was looking for.

# %%
dq, dk = np.zeros((T, S)), np.zeros((T, S))
for t, u in np.ndindex(T, T):
    dq[t] += scale * dscores[t, u] * k[u]
    dk[u] += scale * dscores[t, u] * q[t]

show(last_row_of_dq=dq[3], channel_0_of_dk=dk[:, 0])

# %% [markdown]
# ### Collapsed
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
def head_forward(q, k, v):
    T, S = q.shape[-2:]
    scores = q @ k.mT / np.sqrt(S)
    p = softmax_forward(np.where(np.tri(T, dtype=bool), scores, -np.inf))
    return p @ v, p


def head_backward(dy, q, k, v, p):
    scale = 1 / np.sqrt(q.shape[-1])
    dv = p.mT @ dy
    dp = dy @ v.mT
    dscores = p * (dp - np.sum(dp * p, axis=-1, keepdims=True))
    dq = scale * dscores @ k
    dk = scale * dscores.mT @ q
    return dq, dk, dv


check("collapsed against small steps", head_backward(dy, q, k, v, p), (dq, dk, dv))
check_gradient("dq", dq, lambda q: np.sum(dy * head_forward(q, k, v)[0]), q)
check_gradient("dk", dk, lambda k: np.sum(dy * head_forward(q, k, v)[0]), k)
check_gradient("dv", dv, lambda v: np.sum(dy * head_forward(q, k, v)[0]), v)

# %% [markdown]
# ### A picture: gradient flows only into the past
#
# This time put a gradient on the output of the third letter alone, and watch where it goes.

# %%
one_dy = np.zeros((T, S))
one_dy[2] = [1, -1, 2, 1]
one_dp = one_dy @ v.T
one_dscores = p * (one_dp - np.sum(one_dp * p, axis=-1, keepdims=True))
one_dq, one_dk, one_dv = head_backward(one_dy, q, k, v, p)

assert one_dp[2, 3] != 0 and not one_dk[3].any() and not one_dv[3].any()

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing where the gradient goes
draw_steps(
    {"dy": (one_dy, "channel", "t"), "dp": (one_dp, "u", "t"), "dscores": (one_dscores, "u", "t")}
)
draw_steps(
    {"dq": (one_dq, "channel", "t"), "dk": (one_dk, "channel", "u"), "dv": (one_dv, "channel", "u")}
)

# %% [markdown]
# In `dp`, the largest entry belongs to `l`, which is in the future. In `dscores` it is gone. The
# one query that asked gets a gradient; so do the keys and values of every position up to it; and
# `l` gets nothing. Information flows only forward in the text, so blame flows only backward. This
# is how a mistake late in a window teaches the model what to notice early in it.
#
# ### In C
#
# The functions handle one head of one window. `dp` and `dscores` share one array, and the scale is
# applied once, to `dscores`, and not to both products. The loops' `s` is our $u$, and `width` is
# the distance from one row to the next, which for a single head is $S$.

# %%
show_c("layers/attention.c", "qp_attention_forward", "qp_attention_backward")

# %%
c_q, c_k, c_v = np.float32([q, k, v])
c_y, c_p, c_dq, c_dk, c_dv, c_dscores = blank_like(y, p, q, k, v, p)
c.attention_forward(c_y, c_p, c_q, c_k, c_v, T, S, S)
c.attention_backward(c_dq, c_dk, c_dv, c_dscores, np.float32(dy), c_p, c_q, c_k, c_v, T, S, S)

check_c("p", c_p, p)
check_c("y", c_y, y)
check_c("scaled dscores", c_dscores, scale * dscores)
check_c("dq", c_dq, dq)
check_c("dk", c_dk, dk)
check_c("dv", c_dv, dv)

# %% [markdown]
# ## Several heads
#
# One softmax gives each position one set of weights, so it can look for one thing. To look for
# several, we cut the $D$ channels of $q$, $k$ and $v$ into $H$ **heads** of $S = D/H$ channels, run
# attention on each, and lay the outputs side by side. Channel $c$ of head $h$ is channel $hS + c$
# of the whole:
#
# $$
# q^{(h)}_{tc} = q_{t,\, hS + c}, \qquad
# y_{t,\, hS + c} = y^{(h)}_{tc} .
# $$
#
# ### By hand
#
# Take two positions, $D = 4$ and two heads, and number the entries so that we can follow them:
#
# $$
# q = \begin{pmatrix} 0 & 1 & 2 & 3 \\ 4 & 5 & 6 & 7 \end{pmatrix}, \qquad
# q^{(0)} = \begin{pmatrix} 0 & 1 \\ 4 & 5 \end{pmatrix}, \qquad
# q^{(1)} = \begin{pmatrix} 2 & 3 \\ 6 & 7 \end{pmatrix} .
# $$
#
# The 6 is $q_{12}$, and it becomes $q^{(1)}_{10}$ and nothing else. Nudging one is nudging the
# other, so whatever gradient head 1 finds for its entry $(1, 0)$ is $\mathrm{d}q_{12}$.
#
# ### The derivation
#
# Pick one entry of the whole, $q_{mj}$, and sum over everything that the split puts out:
#
# $$
# \frac{\partial q^{(h)}_{tc}}{\partial q_{mj}} = [t = m] \, [hS + c = j],
# \qquad
# \mathrm{d}q_{mj} = \sum_h \sum_t \sum_c \mathrm{d}q^{(h)}_{tc} \, [t = m] \, [hS + c = j] .
# $$
#
# Only one $h$ and one $c$ make $j$, its quotient and remainder on division by $S$, so one term is
# left:
#
# $$
# \boxed{\; \mathrm{d}q_{t,\, hS + c} = \mathrm{d}q^{(h)}_{tc} \;}
# $$
#
# **The backward of a rearrangement is the opposite rearrangement.** We split $\mathrm{d}y$ because
# the forward pass merged $y$, and we merge $\mathrm{d}q$, $\mathrm{d}k$ and $\mathrm{d}v$ because
# it split them. Heads share no numbers with each other, and nor do the windows of a batch, so there
# is nothing to add up.
#
# ### In numpy
#
# First one head of one window at a time, as a slice of channels. The numbers are random, and the
# sizes all differ: 2 windows, 5 positions, 3 heads of 4 channels.

# %%
H = 3
many_q, many_k, many_v, many_dy = rng.normal(size=(4, 2, 5, H * S))

loop_dq, loop_dk, loop_dv = np.zeros((3, *many_q.shape))
for b, h in np.ndindex(2, H):
    at = np.s_[b, :, h * S : (h + 1) * S]
    inputs = many_q[at], many_k[at], many_v[at]
    _, head_p = head_forward(*inputs)
    loop_dq[at], loop_dk[at], loop_dv[at] = head_backward(many_dy[at], *inputs, head_p)

# %% [markdown]
# Collapsed, the heads become an axis, and all of them go through together.


# %%
def split_heads(x, H):  # [B, T, D] -> [B, T, H, S] -> [B, H, T, S]
    B, T, D = x.shape
    return x.reshape(B, T, H, D // H).swapaxes(1, 2)


def merge_heads(x):  # [B, H, T, S] -> [B, T, H, S] -> [B, T, D]
    B, H, T, S = x.shape
    return x.swapaxes(1, 2).reshape(B, T, H * S)


def attention_forward(q, k, v, H):
    y, p = head_forward(*(split_heads(x, H) for x in (q, k, v)))
    return merge_heads(y), p


def attention_backward(dy, q, k, v, p):
    H = p.shape[1]
    gradients = head_backward(*(split_heads(x, H) for x in (dy, q, k, v)), p)
    return [merge_heads(gradient) for gradient in gradients]


# %%
many_y, many_p = attention_forward(many_q, many_k, many_v, H)
many_dq, many_dk, many_dv = attention_backward(many_dy, many_q, many_k, many_v, many_p)


def loss(q=many_q, k=many_k, v=many_v):
    return np.sum(many_dy * attention_forward(q, k, v, H)[0])


check("collapsed against the loop", (many_dq, many_dk, many_dv), (loop_dq, loop_dk, loop_dv))
check_gradient("dq", many_dq, lambda q: loss(q=q), many_q)
check_gradient("dk", many_dk, lambda k: loss(k=k), many_k)
check_gradient("dv", many_dv, lambda v: loss(v=v), many_v)

package_y, package_p = attention.attention_forward(many_q, many_k, many_v, H)
package = attention.attention_backward(many_dy, many_q, many_k, many_v, package_p)
check("y against the package", many_y, package_y)
check("dq, dk, dv against the package", (many_dq, many_dk, many_dv), package)

# %% [markdown]
# ### A picture: where the numbers go
#
# A bare `reshape` to $[H, T, S]$ gives the right shape without `swapaxes`, and that is the danger.
# Here is the hand case both ways.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the split
numbered = np.arange(8.0).reshape(1, 2, 4)
right, bare = split_heads(numbered, 2)[0], numbered.reshape(2, 2, 2)
panels = {"q": numbered[0], "head 0": right[0], "head 1": right[1]}
panels |= {"wrong: head 0": bare[0], "wrong: head 1": bare[1]}
fig, axes = plt.subplots(1, 5, figsize=(9, 2), width_ratios=(2, 1, 1, 1, 1))
for ax, (title, values) in zip(axes, panels.items(), strict=True):
    ticks = {"rows": range(2), "columns": range(values.shape[1])}
    draw_matrix(ax, values, title, xlabel="channel", digits=0, limit=7, **ticks)
axes[0].set_ylabel("position")
plt.show()

# %% [markdown]
# A real head has some channels of every position. A wrong one has all the channels of some
# positions, and takes them for a window.
#
# ### In C
#
# The C is our loop, and never splits or merges anything. A head is a pointer to its first channel,
# with rows `width` apart, handed to the same two functions.

# %%
show_c("network/block.c", "head_start", "heads_backward")

# %% [markdown]
# We do that for three heads of one window, cut to four positions to suit the kernels.

# %%
four = [x[:1, :T] for x in (many_q, many_k, many_v, many_dy)]
c_q, c_k, c_v, c_dy = (np.float32(x[0]) for x in four)
c_y, c_dq, c_dk, c_dv = blank_like(c_q, c_q, c_q, c_q)
for h in range(H):
    at = np.s_[:, h * S :]
    inputs, gradients = (c_q[at], c_k[at], c_v[at]), (c_dq[at], c_dk[at], c_dv[at])
    c.attention_forward(c_y[at], c_p, *inputs, T, S, H * S)
    c.attention_backward(*gradients, c_dscores, c_dy[at], c_p, *inputs, T, S, H * S)

four_y, four_p = attention_forward(*four[:3], H)
check_c("y", c_y, four_y[0])
check_c("dq, dk, dv", (c_dq, c_dk, c_dv), np.vstack(attention_backward(four[3], *four[:3], four_p)))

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
# missing transpose here. The scale is easy to forget, as it has no weights. And heads merged with a
# bare `reshape` have the right shape with the numbers in the wrong places.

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
        check_gradient("dk", wrong_dk, lambda k: loss(k=k), many_k)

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
# ## Exercises
#
# **1.** What is the gradient of the first position's query, $\mathrm{d}q_0$?
#
# <details><summary>Answer</summary>
#
# Zero, always. The first position sees only itself, so $p_{00} = 1$ whatever its score. In the
# formula, $\mathrm{d}s_{00} = 1 \cdot (\mathrm{d}p_{00} - 1 \cdot \mathrm{d}p_{00}) = 0$, and the
# rest of the row is masked. You can see it in `many_dq[:, 0]`.
#
# </details>
#
# **2.** Show that softmax's row average, $\sum_u p_{tu} \, \mathrm{d}p_{tu}$, equals
# $\mathrm{d}y_t \cdot y_t$. Use that to say in words when a score's gradient is negative.
#
# <details><summary>Answer</summary>
#
# Substitute $\mathrm{d}p_{tu} = \mathrm{d}y_t \cdot v_u$. Then $\mathrm{d}y_t$ is a common factor,
# and what is left, $\sum_u p_{tu} v_u$, is the output $y_t$. So
#
# $$
# \mathrm{d}s_{tu} = p_{tu} \; \mathrm{d}y_t \cdot (v_u - y_t) .
# $$
#
# Raising a score moves the output from where it is, $y_t$, towards that position's value, $v_u$.
# The gradient is negative when that is a move downhill. In the example,
# $\mathrm{d}y_3 \cdot y_3 = -1.33$, the average that we found by hand.
#
# </details>
#
# **3.** Keep $D$, and double the number of heads. What happens to the number of weights, to the
# multiply-adds and to the saved activations?
#
# <details><summary>Answer</summary>
#
# The linear layers that make $q$, $k$ and $v$ are $[D, D]$ however their outputs are cut up, so the
# weights are the same. There are twice as many products, each half the size, so the multiply-adds
# are the same too. But each head has a $[T, T]$ table $p$ of its own, so that part of the memory
# doubles, and so does the number of exponentials.
#
# </details>
#
# Next: [08 · Rotary and convolution](08_rotary_and_convolution.ipynb) tells attention how far away
# each position is.
