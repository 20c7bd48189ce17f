# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 06 · Norms
#
# As layers add to a position's vector, and as training changes the weights, the vector's size
# drifts. Softmax is sensitive to size, and so is the best learning rate. A **norm** rescales each
# position's vector to a standard size before a layer reads it.
#
# There are two kinds. RMS norm only rescales. LayerNorm also subtracts the mean and then applies
# weights of its own. We take RMS norm first: its gradient has two terms, and LayerNorm's has those
# two and one more.
#
# A norm treats each row separately, so we derive for one row $x$ of $D$ numbers. Throughout,
# $\operatorname{mean}$ is the average over those $D$ channels.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.analysis.style import use_style
from qapla.engine.layers import c_layers
from qapla.model.layers import norm
from qapla.notebook import check_parameters
from qapla.teaching import cost, show, show_c
from qapla.teaching.checks import blank_like, caught, check, check_c, check_gradient
from qapla.teaching.drawing import BACKWARD, FORWARD, NEUTRAL, arrow, box, canvas, label

check_parameters()
use_style()
rng = np.random.default_rng(6)
c = c_layers()

EPSILON = 1e-5


def mean(x):
    return x.mean(axis=-1, keepdims=True)


# %% [markdown] tags=["derives:norm"]
# ## RMS norm
#
# Divide the row by its *root mean square*. Input and output both have shape $[N, D]$, and there is
# one $m$ and one $r$ for each row:
#
# $$
# m = \frac{1}{D} \sum_k x_k^2, \qquad
# r = (m + \epsilon)^{-1/2}, \qquad
# y_i = r \, x_i .
# $$
#
# The small constant $\epsilon = 10^{-5}$ keeps a row of zeros from dividing by zero. In code $r$ is
# `rstd`, for *reciprocal standard deviation*, the name it has in LayerNorm.
#
# ### By hand
#
# For $x = (3, 1, -1, 5)$ the squares add up to 36. So $m = 9$, $r = 1/3$ if we ignore $\epsilon$,
# and $y = (1, \tfrac13, -\tfrac13, \tfrac53)$.
#
# Raise $x_0$ a little. $y_0$ rises, of course. But $m$ rises too, so $r$ falls, and **all four**
# outputs shrink towards zero. Each input has two routes to the loss: directly, and through the
# scale that the whole row shares.


# %%
def rms_norm_forward(x):
    rstd = (mean(x * x) + EPSILON) ** -0.5
    return x * rstd, rstd


x = np.array([[3.0, 1.0, -1.0, 5.0]])
y, rstd = rms_norm_forward(x)
show(y=y, with_x0_raised=rms_norm_forward(x + np.array([0.1, 0, 0, 0]))[0])

# %% [markdown]
# ### The derivation
#
# Follow the second route first. Only one term of $m$ contains $x_j$, and $r$ is a power of
# $m + \epsilon$:
#
# $$
# \frac{\partial m}{\partial x_j} = \frac{2 x_j}{D},
# \qquad
# \frac{\partial r}{\partial m} = -\tfrac12 (m + \epsilon)^{-3/2} = -\tfrac12 r^3,
# \qquad\text{so}\qquad
# \frac{\partial r}{\partial x_j} = -\frac{r^3 x_j}{D} .
# $$
#
# Now apply the product rule to $y_i = r \, x_i$. Two of the three factors of $r$ turn $x_i x_j$
# into $y_i y_j$:
#
# $$
# \frac{\partial y_i}{\partial x_j} = r \, [i = j] + x_i \, \frac{\partial r}{\partial x_j}
# = r \, [i = j] - \frac{r^3 x_i x_j}{D}
# = r \Bigl( [i = j] - \frac{y_i \, y_j}{D} \Bigr) .
# $$
#
# Sum over the outputs. The bracket keeps one term, and $y_j$ is a common factor of the rest:
#
# $$
# \mathrm{d}x_j = \sum_i \mathrm{d}y_i \; r \Bigl( [i = j] - \frac{y_i \, y_j}{D} \Bigr)
# = r \Bigl( \mathrm{d}y_j - y_j \cdot \frac{1}{D} \sum_i \mathrm{d}y_i \, y_i \Bigr) .
# $$
#
# As with softmax, what is left of the sum is one number for the row:
#
# $$
# \boxed{\; \mathrm{d}x = r \, \bigl( \mathrm{d}y - y \, \operatorname{mean}(\mathrm{d}y \odot y)
# \bigr) \;}
# $$
#
# We did not neglect $\epsilon$: it is inside $r$, and the formula is exact. In the example, take
# $\mathrm{d}y = (1, 0, 0, 0)$. Then $\operatorname{mean}(\mathrm{d}y \odot y) = 1/4$, and
#
# $$
# \mathrm{d}x = \tfrac13 \bigl( (1, 0, 0, 0) - \tfrac14 (1, \tfrac13, -\tfrac13, \tfrac53) \bigr) =
# \tfrac{1}{36} \, (9, -1, 1, -5) .
# $$
#
# ### In numpy
#
# In small steps, last line of the forward pass first; then collapsed.

# %%
D = 4
dy = np.array([[1.0, 0.0, 0.0, 0.0]])

dx = dy * rstd  # y = x * rstd: the direct route
drstd = np.sum(dy * x, axis=-1, keepdims=True)  # rstd was broadcast, so its gradient is a sum
dm = drstd * -0.5 * rstd**3  # rstd = (m + epsilon) ** -0.5
dx = dx + dm * 2 * x / D  # m = mean(x * x): the second route

check("dx by hand, which left epsilon out", dx, np.array([[9, -1, 1, -5]]) / 36, 1e-5)


# %%
def rms_norm_backward(dy, y, rstd):
    return rstd * (dy - y * mean(dy * y))


check("collapsed against small steps", rms_norm_backward(dy, y, rstd), dx)

many_x, many_dy = rng.normal(size=(2, 3, 5))
many_y, many_rstd = rms_norm_forward(many_x)
many_dx = rms_norm_backward(many_dy, many_y, many_rstd)


def rms_loss(x):
    return np.sum(many_dy * rms_norm_forward(x)[0])


check_gradient("dx", many_dx, rms_loss, many_x)
check(
    "dx against the package",
    many_dx,
    norm.rms_norm_backward(many_dy, *norm.rms_norm_forward(many_x)),
)

# %% [markdown]
# ### A picture: the gradient runs along the circle
#
# With $D = 2$, RMS norm moves every point along its ray to a circle. Stretching $x$ does not change
# $y$, so the loss cannot care about that direction. The formula's second term is the part of
# $\mathrm{d}y$ that points along the ray, and subtracting it leaves the part along the circle. Then
# $r$ scales the result: the further out $x$ is, the less a nudge turns it.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the circle
point, pull = np.array([2.4, 1.2]), np.array([0.3, 1.1])
on_circle, scale = rms_norm_forward(point)
along_ray = on_circle * mean(pull * on_circle)

fig, ax = plt.subplots(figsize=(6, 4.2))
turn = np.linspace(0, np.pi / 2)
ax.plot(2**0.5 * np.cos(turn), 2**0.5 * np.sin(turn), color=NEUTRAL)
ax.plot([0, 3], [0, 1.5], ":", color=NEUTRAL)
for start, vector, name, colour, side in [
    (on_circle, pull, "dy", "black", (0.05, 0.1)),
    (on_circle, along_ray, "removed", NEUTRAL, (0.1, -0.25)),
    (on_circle, pull - along_ray, "kept", BACKWARD, (-0.1, 0.12)),
    (point, rms_norm_backward(pull, on_circle, scale), "dx = rstd · kept", BACKWARD, (0, 0.12)),
]:
    ax.annotate(
        "",
        start + vector,
        start,
        arrowprops={"arrowstyle": "-|>", "color": colour, "lw": 2, "shrinkA": 0},
    )
    label(ax, start + vector + side, name, colour)
for name, place in [("x", point), ("y", on_circle)]:
    ax.plot(*place, "o", color=FORWARD)
    label(ax, place + np.array([0.12, -0.1]), name, FORWARD)
ax.set(xlabel="channel 0", ylabel="channel 1", xlim=(0, 3), ylim=(0, 2), aspect="equal")
plt.show()

# %% [markdown]
# ### In C

# %%
show_c("layers/norm.c", "qp_rms_norm_forward", "qp_rms_norm_backward")

# %% [markdown]
# Read the nested `qp_fma` calls from the inside out: $\mathrm{d}y - y \cdot \text{mean}$, then
# times $r$, then added to `dx`. It is added because in the network $x$ has another use, whose
# gradient is already there. Notebook 09 comes to that.

# %%
c_y, c_rstd, c_dx = blank_like(y, rstd, x)
c.rms_norm_forward(c_y, c_rstd, np.float32(x), 1, D)
c.rms_norm_backward(c_dx, np.float32(dy), c_y, c_rstd, 1, D)

check_c("y", c_y, y)
check_c("dx", c_dx, dx)

# %% [markdown]
# We wrote the result in terms of $y$ and $r$ for a reason: $x$ itself need not be saved.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The cost at each recipe's sizes
cost(
    "One RMS norm",
    lambda s: {
        "multiply-adds forward, about $2ND$": 2 * s.N * s.D,
        "multiply-adds backward, about $3ND$": 3 * s.N * s.D,
        "floats saved: $y$ and $r$, $ND + N$": s.N * s.D + s.N,
    },
)

# %% [markdown]
# ### The usual mistake
#
# Treating $r$ as a constant gives $\mathrm{d}x = r \, \mathrm{d}y$. It is the direct route alone.

# %%
with caught("rstd treated as a constant"):
    check_gradient("dx", many_rstd * many_dy, rms_loss, many_x)

# %% [markdown]
# ### Exercise
#
# Multiply $x$ by 10 and keep $\mathrm{d}y$. Ignoring $\epsilon$, what happens to $y$ and to
# $\mathrm{d}x$? What does that mean for a network whose vectors start out very small?
#
# <details><summary>Answer</summary>
#
# $y$ is unchanged and $r$ is ten times smaller, so $\mathrm{d}x$ is ten times smaller. It works the
# other way too. An embedding initialised with numbers of size 0.02 has $r \approx 50$, so the norm
# multiplies the gradient by 50, and the embedding is 50 times smaller as well: a step of plain
# gradient descent turns it 2,500 times as far as it would turn one of size 1. Before a norm, the
# scale of the initial weights acts as a learning rate.
#
# </details>

# %% [markdown] tags=["derives:norm"]
# ## LayerNorm
#
# LayerNorm subtracts the row's mean, scales what is left to a root mean square of 1, and then lets
# the model choose each channel's size and offset with a *gain* $g$ and a *bias* $b$, both of shape
# $[D]$:
#
# $$
# \begin{aligned}
# \mu &= \frac{1}{D} \sum_k x_k, &
# \sigma^2 &= \frac{1}{D} \sum_k (x_k - \mu)^2, &
# r &= (\sigma^2 + \epsilon)^{-1/2}, \\
# \hat{x}_i &= r \, (x_i - \mu), &
# y_i &= g_i \, \hat{x}_i + b_i .
# \end{aligned}
# $$
#
# ### By hand
#
# For $x = (1, 1, 5, 5)$ the mean is 3, which leaves $(-2, -2, 2, 2)$. The variance is 4, so
# $r = 1/2$ and $\hat{x} = (-1, -1, 1, 1)$. With $g = (2, 1, 1, 3)$ and $b = (0, 0, 1, 0)$ the
# output is $y = (-2, -1, 2, 3)$.


# %%
def layer_norm_forward(x, gain, bias):
    centred = x - mean(x)
    rstd = (mean(centred * centred) + EPSILON) ** -0.5
    xhat = centred * rstd
    return gain * xhat + bias, xhat, rstd


x = np.array([[1.0, 1.0, 5.0, 5.0]])
gain, bias = np.array([2.0, 1.0, 1.0, 3.0]), np.array([0.0, 0.0, 1.0, 0.0])
y, xhat, rstd = layer_norm_forward(x, gain, bias)
show(xhat=xhat, y=y)

# %% [markdown]
# ### The gain and the bias
#
# The last step works entry by entry. In row $n$, $y_{ni}$ changes with $\hat{x}_{ni}$ at the rate
# $g_i$, with $g_i$ at the rate $\hat{x}_{ni}$, and with $b_i$ at the rate 1. Every row uses the
# same gain and bias, so their gradients add up over the rows:
#
# $$
# \mathrm{d}\hat{x}_{ni} = \mathrm{d}y_{ni} \, g_i, \qquad
# \mathrm{d}g_i = \sum_n \mathrm{d}y_{ni} \, \hat{x}_{ni}, \qquad
# \mathrm{d}b_i = \sum_n \mathrm{d}y_{ni} .
# $$
#
# ### The three routes
#
# It remains to get from $\mathrm{d}\hat{x}$ to $\mathrm{d}x$. In $\hat{x}_i = r \, (x_i - \mu)$, an
# input $x_j$ can act in three ways: as $x_i$ itself, through the mean $\mu$, and through the scale
# $r$.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the three routes
ax = canvas(8, 2.7)
box(ax, (0.7, 1.35), "$x_j$", (0.8, 0.5))
box(ax, (6.9, 1.35), r"$\hat{x}_i = r\,(x_i - \mu)$", (1.7, 0.5))
box(ax, (3.8, 1.35), r"mean $\mu$")
box(ax, (3.0, 0.45), r"variance $\sigma^2$", (1.3, 0.4))
box(ax, (4.7, 0.45), "scale $r$")
arrow(ax, (0.7, 1.6), (0.7, 2.25), (6.9, 2.25), (6.9, 1.6))
arrow(ax, (1.1, 1.35), (3.25, 1.35))
arrow(ax, (4.35, 1.35), (6.05, 1.35))
arrow(ax, (0.7, 1.1), (0.7, 0.45), (2.35, 0.45))
arrow(ax, (3.65, 0.45), (4.15, 0.45))
arrow(ax, (5.25, 0.45), (6.9, 0.45), (6.9, 1.1))
label(ax, (3.8, 2.43), "1. directly, to its own output only")
label(ax, (2.15, 1.53), "2. shifts all outputs")
label(ax, (1.53, 0.63), "3. scales all outputs")
plt.show()

# %% [markdown]
# **Through the mean.** Each input is one of $D$ equal shares, so
# $\partial \mu / \partial x_j = 1/D$, and
#
# $$
# \frac{\partial (x_i - \mu)}{\partial x_j} = [i = j] - \frac{1}{D} .
# $$
#
# **Through the variance.** Every term of $\sigma^2$ contains $\mu$, so every term depends on $x_j$.
# Differentiate each square, using the line above:
#
# $$
# \frac{\partial \sigma^2}{\partial x_j}
# = \frac{1}{D} \sum_k 2 (x_k - \mu) \Bigl( [k = j] - \frac{1}{D} \Bigr)
# = \frac{2}{D} (x_j - \mu) - \frac{2}{D^2} \sum_k (x_k - \mu) .
# $$
#
# The last sum is zero, since deviations from a mean always add up to zero. That is why there are
# three terms in the end and not four. As for RMS norm,
# $\partial r / \partial \sigma^2 = -\tfrac12 r^3$, so
#
# $$
# \frac{\partial r}{\partial x_j} = -\tfrac12 r^3 \cdot \frac{2}{D} (x_j - \mu) = -\frac{r^2 \,
# \hat{x}_j}{D} .
# $$
#
# **Together.** The product rule on $\hat{x}_i = r \, (x_i - \mu)$ gives
#
# $$
# \begin{aligned}
# \frac{\partial \hat{x}_i}{\partial x_j}
# &= r \Bigl( [i = j] - \frac{1}{D} \Bigr) + (x_i - \mu) \Bigl( -\frac{r^2 \, \hat{x}_j}{D} \Bigr)
# \\
# &= r \Bigl( [i = j] - \frac{1}{D} - \frac{\hat{x}_i \, \hat{x}_j}{D} \Bigr) .
# \end{aligned}
# $$
#
# Multiply by $\mathrm{d}\hat{x}_i$ and sum over $i$, one term at a time:
#
# $$
# \mathrm{d}x_j = r \Bigl( \mathrm{d}\hat{x}_j - \frac{1}{D} \sum_i \mathrm{d}\hat{x}_i
# - \hat{x}_j \cdot \frac{1}{D} \sum_i \mathrm{d}\hat{x}_i \, \hat{x}_i \Bigr) .
# $$
#
# Both sums are means over the row:
#
# $$
# \boxed{\; \mathrm{d}x = r \, \bigl(\,
# \underbrace{\mathrm{d}\hat{x}}_{\text{direct}}
# - \underbrace{\operatorname{mean}(\mathrm{d}\hat{x})}_{\text{through the mean}}
# - \underbrace{\hat{x} \, \operatorname{mean}(\mathrm{d}\hat{x} \odot \hat{x})}_{\text{through the
# variance}}
# \,\bigr) \;}
# $$
#
# In the example, let $\mathrm{d}y = (2, 0, 2, 2)$. The gain makes it
# $\mathrm{d}\hat{x} = (4, 0, 2, 6)$, whose mean is 3. The mean of $\mathrm{d}\hat{x} \odot \hat{x}$
# is $(-4 - 0 + 2 + 6)/4 = 1$. So
# $\mathrm{d}x = \tfrac12 \bigl( (4, 0, 2, 6) - 3 - (-1, -1, 1, 1) \bigr) = (1, -1, -1, 1)$.
#
# ### In numpy
#
# The small steps need none of that algebra, only patience. `centred` is used twice and so is `x`,
# and each collects two gradients.

# %%
dy = np.array([[2.0, 0.0, 2.0, 2.0]])
centred = x - mean(x)

dbias = dy.sum(axis=0)  # y = gain * xhat + bias
dgain = (dy * xhat).sum(axis=0)
dxhat = dy * gain
dcentred = dxhat * rstd  # xhat = centred * rstd
drstd = np.sum(dxhat * centred, axis=-1, keepdims=True)
dvariance = drstd * -0.5 * rstd**3  # rstd = (variance + epsilon) ** -0.5
dcentred = dcentred + dvariance * 2 * centred / D  # variance = mean(centred * centred)
dx = dcentred  # centred = x - mu
dmu = -np.sum(dcentred, axis=-1, keepdims=True)
dx = dx + dmu / D  # mu = mean(x)

check("dx by hand, which left epsilon out", dx, [[1, -1, -1, 1]], 1e-5)


# %%
def layer_norm_backward(dy, xhat, rstd, gain):
    dxhat = dy * gain
    dx = rstd * (dxhat - mean(dxhat) - xhat * mean(dxhat * xhat))
    return dx, (dy * xhat).sum(axis=0), dy.sum(axis=0)


check("collapsed against small steps", layer_norm_backward(dy, xhat, rstd, gain)[0], dx)

many_gain, many_bias = rng.normal(size=(2, 5))
_, many_xhat, many_rstd = layer_norm_forward(many_x, many_gain, many_bias)
ours = layer_norm_backward(many_dy, many_xhat, many_rstd, many_gain)


def layer_loss(x=many_x, gain=many_gain, bias=many_bias):
    return np.sum(many_dy * layer_norm_forward(x, gain, bias)[0])


check_gradient("dx", ours[0], layer_loss, many_x)
check_gradient("dgain", ours[1], lambda gain: layer_loss(gain=gain), many_gain)
check_gradient("dbias", ours[2], lambda bias: layer_loss(bias=bias), many_bias)

_, *saved = norm.layer_norm_forward(many_x, many_gain, many_bias)
package = norm.layer_norm_backward(many_dy, *saved, many_gain)
for name, gradient, expected in zip(("dx", "dgain", "dbias"), ours, package, strict=True):
    check(f"{name} against the package", gradient, expected)

# %% [markdown]
# ### A picture: what each term takes away

# %%
terms = {
    "direct": rstd * dxhat,
    "+ through the mean": -rstd * mean(dxhat) * np.ones(D),
    "+ through the variance": -rstd * xhat * mean(dxhat * xhat),
}
check("the terms add up to dx", sum(terms.values()), dx)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the three terms
fig, axes = plt.subplots(1, 4, figsize=(8.5, 2.6), sharey=True)
for ax, (title, term) in zip(axes, (terms | {"= dx": dx}).items(), strict=True):
    ax.bar(range(D), term[0], color=BACKWARD if term is dx else NEUTRAL)
    ax.axhline(0, color="black", linewidth=0.8)
    ax.set(title=title, xlabel="channel", xticks=range(D))
axes[0].set_ylabel("gradient (loss per unit of x)")
plt.show()

# %% [markdown]
# The direct term says that raising any channel raises the loss, or leaves it alone. But raising
# them all together does nothing, as the mean is subtracted, so the second term removes the part
# common to all channels. The direct term also says that widening the gap between the low pair and
# the high pair matters. That does nothing either, as the spread is divided out, so the third term
# removes the part shaped like $\hat{x}$. What remains is a change to the row's *pattern*, the only
# thing that LayerNorm lets through.
#
# ### In C

# %%
show_c(
    "layers/norm.c",
    "qp_layer_norm_forward",
    "qp_layer_norm_backward",
    "qp_layer_norm_backward_weights",
)

# %% [markdown]
# The backward pass goes over each row for the two means, and then once more to combine the three
# terms.

# %%
c_y, c_xhat, c_rstd, c_dx, c_dgain, c_dbias = blank_like(y, xhat, rstd, x, gain, bias)
c.layer_norm_forward(c_y, c_xhat, c_rstd, np.float32(x), np.float32(gain), np.float32(bias), 1, D)
c.layer_norm_backward(c_dx, np.float32(dy), c_xhat, c_rstd, np.float32(gain), 1, D)
c.layer_norm_backward_weights(c_dgain, c_dbias, np.float32(dy), c_xhat, 1, D)

check_c("y", c_y, y)
check_c("dx", c_dx, dx)
check_c("dgain", c_dgain, dgain)
check_c("dbias", c_dbias, dbias)

# %% [markdown]
# It is about twice RMS norm's arithmetic, though both are small beside a matrix product. Memory
# matters more. LayerNorm keeps $\hat{x}$ for itself while the next layer keeps $y$; in RMS norm
# those are one array.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The cost at each recipe's sizes
cost(
    "One LayerNorm",
    lambda s: {
        "multiply-adds forward, about $3ND$": 3 * s.N * s.D,
        "multiply-adds backward, about $7ND$": 7 * s.N * s.D,
        "floats saved: $\\hat{x}$ and $r$, $ND + N$": s.N * s.D + s.N,
    },
)

# %% [markdown]
# ### The usual mistakes
#
# Either correction can be dropped. Or the gain can be applied at the end, outside the means, which
# is right only while all gains are equal, as they are when training begins.

# %%
many_dxhat = many_dy * many_gain
mistakes = {
    "no term for the mean": many_dxhat - many_xhat * mean(many_dxhat * many_xhat),
    "no term for the variance": many_dxhat - mean(many_dxhat),
    "the gain applied last": many_gain
    * (many_dy - mean(many_dy) - many_xhat * mean(many_dy * many_xhat)),
}
for mistake, bracket in mistakes.items():
    with caught(mistake):
        check_gradient("dx", many_rstd * bracket, layer_loss, many_x)

# %% [markdown]
# ### Exercise
#
# Without its gain and bias, LayerNorm is "subtract the mean, then RMS norm". Derive the backward
# function of the subtraction alone, and get the three terms by joining it to RMS norm's.
#
# <details><summary>Answer</summary>
#
# For $u_i = x_i - \mu$ we found $\partial u_i / \partial x_j = [i = j] - 1/D$, so
# $\mathrm{d}x = \mathrm{d}u - \operatorname{mean}(\mathrm{d}u)$: the backward of centring is
# centring. RMS norm gives
#
# $$
# \mathrm{d}u = r \, \bigl( \mathrm{d}\hat{x} - \hat{x} \operatorname{mean}(\mathrm{d}\hat{x} \odot
# \hat{x}) \bigr) .
# $$
#
# Since $\hat{x}$ has mean zero,
# $\operatorname{mean}(\mathrm{d}u) = r \operatorname{mean}(\mathrm{d}\hat{x})$, and subtracting it
# supplies the middle term.
#
# </details>
#
# Next: [07 · Attention](07_attention.ipynb), where positions first look at each other.
