# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 08 · Rotary and convolution
#
# An attention score depends on what two positions hold, and not on where they are. Shuffle the
# earlier letters of a window, and the last position's output does not change. But `tlh` is a
# Klingon consonant and `lth` is nothing, so the model needs to know their order.
#
# Notebook 05's learned positions are one way. This notebook derives the two that the `quick` and
# `best` recipes use instead. **Rotary positions** make scores depend on distance, and a **causal
# convolution** hands each position its nearest neighbours directly.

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
    draw_matrix,
    label,
    show,
    show_c,
    style,
    would_change,
)
from qapla.model.trunk import convolution, rotary

check_parameters()
style.use_style()
rng = np.random.default_rng(8)
c = c_layers()

# %% [markdown] tags=["derives:rotary"]
# ## Rotary positions
#
# Take two channels of a query as a point in a plane, and turn it by an angle proportional to its
# position $t$. Do the same to the keys. A dot product depends only on two lengths and the angle
# between them, so if the query at $t$ turns by $t\omega$ and the key at $u$ by $u\omega$, their
# score feels only the difference, $(t - u)\,\omega$. Attention learns how far back something is,
# with no weights spent on it.
#
# A head of $S$ channels makes $S/2$ such pairs: channel $i$ goes with channel $i' = i + S/2$. Each
# pair turns at its own speed, like the hands of a clock:
#
# $$
# \omega_i = \text{base}^{-2i/S}, \qquad \theta = t \, \omega_i, \qquad
# \begin{aligned}
# y_{ti} &= x_{ti} \cos\theta - x_{ti'} \sin\theta \\
# y_{ti'} &= x_{ti} \sin\theta + x_{ti'} \cos\theta .
# \end{aligned}
# $$
#
# For one head $x$ and $y$ have shape $[T, S]$, and the tables of cosines and sines have shape
# $[T, S/2]$. Here $x$ is the queries or the keys. Values are not turned.
#
# ### By hand
#
# With $S = 4$ and a base of 100, the pair of channels 0 and 2 turns by 1 radian for each position,
# and the pair 1 and 3 by 0.1. Give every position the vector $(1, 2, 0, 0)$. Position 0 does not
# turn. At position 1 the first pair, $(1, 0)$, becomes $(\cos 1, \sin 1) = (0.54, 0.84)$, and the
# second, $(2, 0)$, becomes $(2 \cos 0.1, 2 \sin 0.1) = (1.99, 0.20)$.


# %%
def rotary_tables(T, S, base):
    speeds = base ** (-2 * np.arange(S // 2) / S)
    angles = np.outer(np.arange(T), speeds)
    return np.cos(angles), np.sin(angles)


def rotary_forward(x, cos, sin):
    x1, x2 = np.split(x, 2, axis=-1)
    return np.concatenate([x1 * cos - x2 * sin, x1 * sin + x2 * cos], axis=-1)


T, S, base = 3, 4, 100.0
cos, sin = rotary_tables(T, S, base)
x = np.tile([1.0, 2.0, 0.0, 0.0], (T, 1))
y = rotary_forward(x, cos, sin)
show(y=y)

# %% [markdown]
# ### The derivation
#
# The angles are fixed by the position, so the cosine and sine are constants. Each input appears in
# just two outputs, the two of its own pair, and we can read the four derivatives off the forward
# equations:
#
# $$
# \begin{aligned}
# \frac{\partial y_{ti}}{\partial x_{ti}} &= \cos\theta, & \frac{\partial y_{ti}}{\partial x_{ti'}}
# &= -\sin\theta, \\
# \frac{\partial y_{ti'}}{\partial x_{ti}} &= \sin\theta, & \frac{\partial y_{ti'}}{\partial
# x_{ti'}} &= \cos\theta .
# \end{aligned}
# $$
#
# For each input, sum over its two outputs, which is down a column of that table:
#
# $$
# \boxed{\;
# \begin{aligned}
# \mathrm{d}x_{ti} &= \mathrm{d}y_{ti} \cos\theta + \mathrm{d}y_{ti'} \sin\theta \\
# \mathrm{d}x_{ti'} &= -\mathrm{d}y_{ti} \sin\theta + \mathrm{d}y_{ti'} \cos\theta
# \end{aligned}
# \;}
# $$
#
# In matrix form, a pair is a row of two numbers and the forward pass is a linear layer with fixed
# weights:
#
# $$
# y = x \, R(\theta), \qquad
# R(\theta) = \begin{pmatrix} \cos\theta & \sin\theta \\ -\sin\theta & \cos\theta \end{pmatrix},
# \qquad
# \mathrm{d}x = \mathrm{d}y \, R(\theta)^\top = \mathrm{d}y \, R(-\theta) .
# $$
#
# Transposing $R$ flips the sign of the sines, which is the same as flipping the sign of the angle.
# **The backward pass turns the gradient back by the same angle.** In the example,
# $\mathrm{d}y = (1, 0)$ on the first pair of position 1 gives
# $\mathrm{d}x = (\cos 1, -\sin 1) = (0.54, -0.84)$.
#
# ### In numpy
#
# One pair at a time, with its matrix; then collapsed.

# %%
dy = np.tile([1.0, 0.0, 0.0, 1.0], (T, 1))

dx = np.zeros_like(x)
for t, i in np.ndindex(T, S // 2):
    pair = [i, i + S // 2]
    turn = np.array([[cos[t, i], sin[t, i]], [-sin[t, i], cos[t, i]]])
    dx[t, pair] = dy[t, pair] @ turn.T
show(dx=dx)


# %%
def rotary_backward(dy, cos, sin):
    dy1, dy2 = np.split(dy, 2, axis=-1)
    return np.concatenate([dy1 * cos + dy2 * sin, -dy1 * sin + dy2 * cos], axis=-1)


check("collapsed against the loop", rotary_backward(dy, cos, sin), dx)
check("the forward pass with the angle negated", rotary_forward(dy, cos, -sin), dx)

many_x, many_dy = rng.normal(size=(2, 2, 5, 8))  # 2 windows, 5 positions, one head of 8
tables = rotary_tables(5, 8, base)
many_dx = rotary_backward(many_dy, *tables)


def rotary_loss(x):
    return np.sum(many_dy * rotary_forward(x, *tables))


check_gradient("dx", many_dx, rotary_loss, many_x)
package_tables = rotary.rotary_tables(5, 8, base)
with all_checks():
    check(
        "y against the package",
        rotary_forward(many_x, *tables),
        rotary.rotary_forward(many_x, *package_tables),
    )
    check("dx against the package", many_dx, rotary.rotary_backward(many_dy, *package_tables))

# %% [markdown]
# With several heads, each is turned in the same way with the same tables.
#
# ### A picture: scores that depend on distance
#
# Give every position the same query and the same key, so that without rotation all the scores would
# be equal. We choose as the query the key turned back by two positions, so the two line up exactly
# when the key is two places behind.

# %%
long_cos, long_sin = rotary_tables(12, 16, base)
key = np.ones(16)
query = rotary_forward(key, long_cos[2], -long_sin[2])
keys = rotary_forward(np.tile(key, (12, 1)), long_cos, long_sin)
queries = rotary_forward(np.tile(query, (12, 1)), long_cos, long_sin)
scores = queries @ keys.T / np.sqrt(16)

check("moving both positions along changes no score", scores[1:, 1:], scores[:-1, :-1])
assert scores[-1].argmax() == 11 - 2

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the turns and the scores
fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.8))
for i, colour, marker, radius in [(0, style.BLUE, "o", 1.0), (2, style.ORANGE, "s", 0.55)]:
    hands = radius * np.stack([long_cos[:6, i], long_sin[:6, i]], axis=1)
    left.plot(*hands.T, marker, color=colour, label=f"pair {i}")
    for t, hand in enumerate(hands):
        left.plot([0, hand[0]], [0, hand[1]], color=colour, linewidth=0.7)
        label(left, hand * (1 + 0.14 / radius), str(t))
left.set(aspect="equal", xlim=(-1.3, 1.3), ylim=(-1.3, 1.3), title="Two pairs at positions 0 to 5")
left.set(xlabel="first channel of the pair", ylabel="second channel")
left.legend(loc="lower right", bbox_to_anchor=(1.05, 0))
image = right.imshow(np.where(np.tri(12), scores, np.nan))
right.set(title="Scores", xlabel="u, being read", ylabel="t, reading")
right.grid(False)
fig.colorbar(image, label="score")
plt.show()

# %% [markdown]
# The fast pair tells neighbours apart, but soon comes round again; slower pairs tell near from far.
# The scores are constant along each diagonal, and highest two places back. One query means "the
# letter before last" wherever in the window it stands.
#
# ### In C
#
# The two functions differ only in where the minus sign is. Both work in place, and the tables are
# made once, before training. `first_row` lets the two cores share a window.

# %%
show_c("trunk/rotary.c", "qp_rotary_forward", "qp_rotary_backward")

# %%
c_cos, c_sin = blank_like(cos, sin)
c.rotary_tables(c_cos, c_sin, base, T, S)

values, gradients = np.float32(x), np.float32(dy)
c.rotary_forward(values, c_cos, c_sin, 0, T, T, 1, S)
c.rotary_backward(gradients, c_cos, c_sin, 0, T, T, 1, S)

with all_checks():
    check_c("y", values, y)
    check_c("dx", gradients, dx)

# %% [markdown]
# Each number of the queries and keys takes two multiply-adds each way. The backward formula has no
# $x$ in it, so nothing is saved.

# %% [markdown]
# ### The usual mistake
#
# Calling the forward function on the gradient turns it the wrong way. The result even has the right
# length, and it is exactly right at position 0.

# %%
with caught("the gradient turned forwards"):
    check_gradient("dx", rotary_forward(many_dy, *tables), rotary_loss, many_x)

# %% [markdown]
# ### Exercise
#
# Suppose the angles were learned. Each row of `x` is one pair, with an angle of its own.


# %% tags=["exercise"]
def turn_forward(x, angle):
    return rotary_forward(x, np.cos(angle), np.sin(angle))


def turn_backward(dy, y, angle):
    dx = ...
    dangle = ...
    return dx, dangle


check_answer(turn_backward, turn_forward, x=(5, 2), angle=(5, 1))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Differentiate each of the two outputs with respect to $\theta$, and recognise the other in it.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def turn_backward(dy, y, angle):
#     dx = rotary_backward(dy, np.cos(angle), np.sin(angle))
#     dangle = dy[:, 1:] * y[:, :1] - dy[:, :1] * y[:, 1:]
#     return dx, dangle
# ```
#
# </details>


# %%
would_change("mixed, p = attention_forward(")


# %% [markdown] tags=["derives:convolution"]
# ## The causal convolution
#
# The most useful context for the next letter is the last two or three. Attention can learn to fetch
# them, but that takes training and uses up a head. A convolution provides them from the start. Each
# channel becomes a weighted sum of its own last $K$ values:
#
# $$
# y_{tc} = \sum_{j=0}^{K-1} w_{jc} \, x_{t-j,\,c},
# \qquad x_{tc} = 0 \text{ for } t < 0 .
# $$
#
# $x$ and $y$ have shape $[T, D]$ for each window. The weights $w$, called `taps`, have shape
# $[K, D]$, and tap $j$ looks $j$ places back. It is *causal* because it never looks forward, and
# *depthwise* because channels do not mix. So we can derive it for one channel, and drop the index
# $c$.
#
# ### By hand
#
# Let one channel hold $x = (1, 2, 0, 3)$ over the window `Qapl`, with taps $w = (2, -1, 1)$:
#
# | letter | tap 0, itself | tap 1, one back | tap 2, two back | $y_t$ |
# |:--|--:|--:|--:|--:|
# | `Q` | $2 \cdot 1$ | | | 2 |
# | `a` | $2 \cdot 2$ | $-1 \cdot 1$ | | 3 |
# | `p` | $2 \cdot 0$ | $-1 \cdot 2$ | $1 \cdot 1$ | −1 |
# | `l` | $2 \cdot 3$ | $-1 \cdot 0$ | $1 \cdot 2$ | 8 |
#
# Suppose $\mathrm{d}y = (1, 0, 2, -1)$. The input $x_1 = 2$ appears along a diagonal of the table:
# in $y_1$ with weight 2, in $y_2$ with weight −1 and in $y_3$ with weight 1. So
# $\mathrm{d}x_1 = 2 \cdot 0 - 1 \cdot 2 + 1 \cdot (-1) = -3$. Tap 1 appears down a column, beside
# the inputs 1, 2 and 0, so $\mathrm{d}w_1 = 0 \cdot 1 + 2 \cdot 2 - 1 \cdot 0 = 4$.


# %%
def convolution_forward(x, taps):  # x is [B, T, D]
    T = x.shape[1]
    y = np.zeros_like(x)
    for j in range(len(taps)):
        y[:, j:] += taps[j] * x[:, : T - j]
    return y


T, K = 4, 3
x = np.array([1.0, 2.0, 0.0, 3.0]).reshape(1, T, 1)
taps = np.array([2.0, -1.0, 1.0]).reshape(K, 1)
dy = np.array([1.0, 0.0, 2.0, -1.0]).reshape(1, T, 1)

y = convolution_forward(x, taps)
check("the table above", y.ravel(), [2, 3, -1, 8])

# %% [markdown]
# ### The derivation
#
# Pick one input, $x_u$. It is in term $j$ of $y_t$ when $t - j = u$:
#
# $$
# \frac{\partial y_t}{\partial x_u} = \sum_j w_j \, [t - j = u] .
# $$
#
# Sum over the outputs, and take the sum over $t$ first. For each $j$ the bracket keeps the one
# output $t = u + j$, if the window reaches that far:
#
# $$
# \mathrm{d}x_u = \sum_t \mathrm{d}y_t \sum_j w_j \, [t = u + j] = \sum_{j \,:\, u + j < T} w_j \,
# \mathrm{d}y_{u+j} .
# $$
#
# Now pick one tap, $w_m$. It is in one term of every output, so
# $\partial y_t / \partial w_m = x_{t-m}$, which is zero for $t < m$. Every window of the batch uses
# the same taps, so we sum over those too. With all indices back in place:
#
# $$
# \boxed{\;
# \mathrm{d}x_{buc} = \sum_{j \,:\, u + j < T} w_{jc} \, \mathrm{d}y_{b,\,u+j,\,c}
# \qquad
# \mathrm{d}w_{mc} = \sum_b \sum_{t \ge m} \mathrm{d}y_{btc} \, x_{b,\,t-m,\,c}
# \;}
# $$
#
# The forward pass looks *back* at $x_{t-j}$. The backward pass is the same convolution looking
# *ahead* at $\mathrm{d}y_{u+j}$, to the outputs that this input went into.
#
# ### A picture: the matrix form
#
# For one channel the convolution is a linear layer across positions, $y = x M$, whose matrix
# $M_{ut} = w_{t-u}$ has a tap on each diagonal. So $\mathrm{d}x = \mathrm{d}y \, M^\top$, and the
# transpose is what reverses time. If the entries of $M$ were separate weights, their gradient would
# be $x^\top \mathrm{d}y$. But each diagonal is one weight used several times, so each tap's
# gradient is the sum along its diagonal. The framed cells make up $\mathrm{d}w_1$.

# %%
band = sum(taps[j, 0] * np.eye(T, k=j) for j in range(K))
dband = np.outer(x, dy)
check("the convolution as a product", x.ravel() @ band, y.ravel())

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the three matrices
fig, axes = plt.subplots(1, 3, figsize=(8.5, 3.4))
common = {"rows": "Qapl", "columns": "Qapl", "digits": 0}
tap_1 = [(u, u + 1) for u in range(T - 1)]
draw_matrix(
    axes[0],
    band,
    "$M$: values go to later letters",
    ylabel="from x",
    xlabel="to y",
    outline=tap_1,
    **common,
)
draw_matrix(
    axes[1],
    band.T,
    r"$M^\top$: gradients, to earlier ones",
    ylabel="from dy",
    xlabel="to dx",
    **common,
)
draw_matrix(
    axes[2], dband, r"$x^\top \mathrm{d}y$", ylabel="x", xlabel="dy", outline=tap_1, **common
)
plt.show()

# %% [markdown]
# ### In numpy
#
# In single steps, each multiplication of the forward pass sends a gradient to both of its factors.
# Collapsed, each tap is one shifted slice.

# %%
dx, dtaps = np.zeros_like(x), np.zeros_like(taps)
for t, j in np.ndindex(T, K):
    if t - j >= 0:  # the forward pass did y[t] += taps[j] * x[t - j]
        dx[0, t - j] += taps[j] * dy[0, t]
        dtaps[j] += dy[0, t] * x[0, t - j]

show(dx=dx.ravel(), dtaps=dtaps.ravel())
with all_checks():
    check("dx against the matrix form", dx.ravel(), dy.ravel() @ band.T)
    check("dtaps against the diagonals", dtaps.ravel(), [np.trace(dband, j) for j in range(K)])


# %%
def convolution_backward(dy, x, taps):
    T = x.shape[1]
    dx, dtaps = np.zeros_like(x), np.zeros_like(taps)
    for j in range(len(taps)):
        dx[:, : T - j] += taps[j] * dy[:, j:]
        dtaps[j] = np.sum(dy[:, j:] * x[:, : T - j], axis=(0, 1))
    return dx, dtaps


collapsed = convolution_backward(dy, x, taps)
with all_checks():
    check("dx against the loop", collapsed[0], dx)
    check("dtaps against the loop", collapsed[1], dtaps)

many_taps = rng.normal(size=(K, 8))
many_dx, many_dtaps = convolution_backward(many_dy, many_x, many_taps)


def convolution_loss(x=many_x, taps=many_taps):
    return np.sum(many_dy * convolution_forward(x, taps))


check_backward((many_dx, many_dtaps), convolution_loss, x=many_x, taps=many_taps)
package = convolution.convolution_backward(many_dy, many_x, many_taps)
with all_checks():
    check("dx against the package", many_dx, package[0])
    check("dtaps against the package", many_dtaps, package[1])

# %% [markdown]
# ### In C
#
# `qp_sum_products(y, a, b, step, terms, n)` multiplies `terms` rows of `a` by as many of `b`, which
# lie `step` apart, and sums them in `y`; `qp_add_products` adds them to it. Compare `-width` in the
# forward pass with `width` in the backward pass, and see how `t` stops each at its window's edge.

# %%
show_c(
    "trunk/convolution.c",
    "qp_convolution_forward",
    "qp_convolution_backward",
    "qp_convolution_backward_weights",
)

# %% [markdown]
# The C wants at least four channels, so we give it four copies of ours.


# %%
def four(array):
    return np.float32(np.repeat(array, 4, axis=-1))


c_y, c_dx, c_dtaps = blank_like(four(y), four(x), four(taps))
c.convolution_forward(c_y, four(x), four(taps), 0, T, T, 4, K)
c.convolution_backward(c_dx, four(dy), four(taps), T, T, 4, K)
c.convolution_backward_weights(c_dtaps, four(dy), four(x), T, T, 4, K)

with all_checks():
    check_c("y", c_y, four(y))
    check_c("dx", c_dx, four(dx))
    check_c("dtaps", c_dtaps, four(dtaps))

# %% [markdown]
# It costs $K$ multiply-adds for each number where a linear layer costs $D$, and saves $x$.

# %% [markdown]
# ### The usual mistakes
#
# One is to shift the gradient the same way as the values. The other appears once the batch is
# stored as $N$ rows end to end, as it is in C: the end of one window collects gradient from the
# start of the next. A check with a single window cannot see that.

# %%
with caught("the gradient shifted the wrong way"):
    check_gradient("dx", convolution_forward(many_dy, many_taps), convolution_loss, many_x)

as_one_window = convolution_backward(many_dy.reshape(1, -1, 8), many_x.reshape(1, -1, 8), many_taps)
with caught("windows run together"):
    check_gradient("dx", as_one_window[0].reshape(many_x.shape), convolution_loss, many_x)

# %% [markdown]
# ### Exercise
#
# A running sum, $y_t = \sum_{u \le t} x_u$, is a convolution whose taps are all 1.


# %% tags=["exercise"]
def running_forward(x):
    return np.cumsum(x, axis=0)


def running_backward(dy):
    dx = ...
    return dx


check_answer(running_backward, running_forward, x=(5, 3))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Which outputs did $x_u$ go into?
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def running_backward(dy):
#     dx = np.cumsum(dy[::-1], axis=0)[::-1]
#     return dx
# ```
#
# </details>


# %%
would_change("q, k, v = (linear_forward(", "h = relu_forward(")

# %% [markdown]
# Next: [09 · Block and network](09_block_and_network.ipynb) puts every piece together.
#
# ## References
#
# - Su et al. (2021), [RoFormer: Enhanced Transformer with Rotary Position
#   Embedding](https://arxiv.org/abs/2104.09864).
# - So et al. (2021), [Primer: Searching for Efficient Transformers for Language
#   Modeling](https://arxiv.org/abs/2109.08668). Its depthwise convolution follows the linear layers
#   for $q$, $k$ and $v$; ours precedes them.
