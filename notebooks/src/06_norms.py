# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 06 · Norms
#
# As layers add to a position's vector, and as training changes the weights, the vector's size
# drifts, and softmax is sensitive to size. A **norm** rescales each position's vector to a
# standard size before a layer reads it.
#
# A norm treats each row separately, so we derive for one row $x$ of $D$ numbers. Throughout,
# $\operatorname{mean}$ is the average over those $D$ channels.
#
# **Short route:** 10 minutes, as far as the link to the next stop.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.course import (
    BACKWARD,
    FORWARD,
    NEUTRAL,
    all_checks,
    arrow,
    blank_like,
    box,
    c_layers,
    canvas,
    caught,
    check,
    check_answer,
    check_backward,
    check_c,
    check_gradient,
    check_parameters,
    explains,
    label,
    show,
    show_c,
    style,
    would_change,
)
from qapla.model.trunk import norm

check_parameters()
style.use_style()
rng = np.random.default_rng(6)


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
# `rstd`, its customary name.
#
# ### By hand
#
# For $x = (3, 1, -1, 5)$ the squares add up to 36. So $m = 9$, $r = 1/3$ if we ignore $\epsilon$,
# and $y = (1, \tfrac13, -\tfrac13, \tfrac53)$.
#
# Raise $x_0$ a little. $y_0$ rises, of course. But $m$ rises too, so $r$ falls, and **all four**
# outputs shrink towards zero. Each input has two routes to the loss: directly, and through the
# scale that the whole row shares.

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


# %%
def rms_norm_forward(x):
    rstd = (mean(x * x) + EPSILON) ** -0.5
    return x * rstd, rstd


def rms_norm_backward(dy, y, rstd):
    return rstd * (dy - y * mean(dy * y))


x, dy = np.array([[3.0, 1.0, -1.0, 5.0]]), np.array([[1.0, 0.0, 0.0, 0.0]])
y, rstd = rms_norm_forward(x)
dx = rms_norm_backward(dy, y, rstd)
check_gradient("dx", dx, lambda x: np.sum(dy * rms_norm_forward(x)[0]), x)

# %%
explains("rms_norm_forward", "rms_norm_backward")


# %% [markdown]
# ### Exercise
#
# Most transformers follow the norm with a learned `gain` for each channel. The norm's own output,
# our $y$ so far, is then called `xhat`. Undo the gain first, as in notebook 00, and then call
# `rms_norm_backward`.


# %% tags=["exercise"]
def gained_forward(x, gain):
    xhat, rstd = rms_norm_forward(x)
    return gain * xhat, xhat, rstd


def gained_backward(dy, xhat, rstd, gain):
    dxhat = ...
    dx = ...
    dgain = ...
    return dx, dgain


check_answer(gained_backward, gained_forward, x=(3, 5), gain=(5,))

# %% [markdown]
# <details><summary>Hint</summary>
#
# `dxhat` is what the norm knows as `dy`, and `xhat` what it knows as `y`.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def gained_backward(dy, xhat, rstd, gain):
#     dxhat = dy * gain
#     dx = rms_norm_backward(dxhat, xhat, rstd)
#     dgain = (dy * xhat).sum(axis=0)
#     return dx, dgain
# ```
#
# </details>

# %% [markdown]
# **The short route** leads to [07 · Attention](07_attention.ipynb). The rest of this notebook is
# a side trip.

# %% [markdown]
# ## RMS norm in small steps
#
# We did not neglect $\epsilon$: it is inside $r$, and the formula is exact. In the example, take
# $\mathrm{d}y = (1, 0, 0, 0)$. Then $\operatorname{mean}(\mathrm{d}y \odot y) = 1/4$, and
#
# $$
# \mathrm{d}x = \tfrac13 \bigl( (1, 0, 0, 0) - \tfrac14 (1, \tfrac13, -\tfrac13, \tfrac53) \bigr) =
# \tfrac{1}{36} \, (9, -1, 1, -5) .
# $$
#
# In numpy, last line of the forward pass first:

# %%
D = 4

dx = dy * rstd  # y = x * rstd: the direct route
drstd = np.sum(dy * x, axis=-1, keepdims=True)  # rstd was broadcast, so its gradient is a sum
dm = drstd * -0.5 * rstd**3  # rstd = (m + epsilon) ** -0.5
dx = dx + dm * 2 * x / D  # m = mean(x * x): the second route

check("dx by hand, which left epsilon out", dx, np.array([[9, -1, 1, -5]]) / 36, 1e-5)

# %%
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
show_c("trunk/norm.c", "qp_rms_norm_forward", "qp_rms_norm_backward")

# %% [markdown]
# Read the nested `qp_fma` calls from the inside out: $\mathrm{d}y - y \cdot \text{mean}$, then
# times $r$, then added to `dx`. It is added because in the network $x$ has another use, whose
# gradient is already there. Notebook 09 comes to that.

# %%
c = c_layers()
c_y, c_rstd, c_dx = blank_like(y, rstd, x)
c.rms_norm_forward(c_y, c_rstd, np.float32(x), 1, D)
c.rms_norm_backward(c_dx, np.float32(dy), c_y, c_rstd, 1, D)

with all_checks():
    check_c("y", c_y, y)
    check_c("dx", c_dx, dx)

# %% [markdown]
# It takes about five multiply-adds a number, both ways together. We wrote the result in terms of
# $y$ and $r$ so that $x$ need not be saved.

# %% [markdown]
# ### The usual mistake
#
# Treating $r$ as a constant gives $\mathrm{d}x = r \, \mathrm{d}y$. It is the direct route alone.

# %%
with caught("rstd treated as a constant"):
    check_gradient("dx", many_rstd * many_dy, rms_loss, many_x)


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

# %%
dy = np.array([[2.0, 0.0, 2.0, 2.0]])


def layer_norm_backward(dy, xhat, rstd, gain):
    dxhat = dy * gain
    dx = rstd * (dxhat - mean(dxhat) - xhat * mean(dxhat * xhat))
    return dx, (dy * xhat).sum(axis=0), dy.sum(axis=0)


dx, dgain, dbias = layer_norm_backward(dy, xhat, rstd, gain)
check("dx by hand, which left epsilon out", dx, [[1, -1, -1, 1]], 1e-5)

many_gain, many_bias = rng.normal(size=(2, 5))
_, many_xhat, many_rstd = layer_norm_forward(many_x, many_gain, many_bias)
ours = layer_norm_backward(many_dy, many_xhat, many_rstd, many_gain)


def layer_loss(x=many_x, gain=many_gain, bias=many_bias):
    return np.sum(many_dy * layer_norm_forward(x, gain, bias)[0])


check_backward(ours, layer_loss, x=many_x, gain=many_gain, bias=many_bias)

_, *saved = norm.layer_norm_forward(many_x, many_gain, many_bias)
package = norm.layer_norm_backward(many_dy, *saved, many_gain)
with all_checks():
    for name, gradient, expected in zip(("dx", "dgain", "dbias"), ours, package, strict=True):
        check(f"{name} against the package", gradient, expected)

# %% [markdown]
# Raising all channels together changes nothing, so the second term removes the part of the gradient
# common to them all. Stretching the row changes nothing either, so the third removes the part
# shaped like $\hat{x}$. What remains is a change to the row's *pattern*.

# %% [markdown]
# ### In C

# %%
show_c(
    "trunk/norm.c",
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

with all_checks():
    check_c("y", c_y, y)
    check_c("dx", c_dx, dx)
    check_c("dgain", c_dgain, dgain)
    check_c("dbias", c_dbias, dbias)

# %% [markdown]
# It takes about twice RMS norm's multiply-adds, though both are small beside a matrix product.
# Memory matters more. LayerNorm keeps $\hat{x}$ for itself while the next layer keeps $y$; in RMS
# norm those are one array.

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
# Without its gain and bias, LayerNorm is "subtract the mean, then RMS norm". Write the backward
# function of the subtraction alone.


# %% tags=["exercise"]
def centre_forward(x):
    return x - mean(x)


def centre_backward(dy):
    dx = ...
    return dx


check_answer(centre_backward, centre_forward, x=(3, 5))

# %% [markdown]
# <details><summary>Hint</summary>
#
# $\partial y_i / \partial x_j = [i = j] - 1/D$.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def centre_backward(dy):
#     dx = dy - mean(dy)
#     return dx
# ```
#
# The backward of centring is centring. Joined to RMS norm's, it supplies the middle term.
#
# </details>

# %%
would_change("a1, rstd1 = ", "a2, rstd2 = ", "a, rstd = rms")

# %% [markdown]
# Next: [07 · Attention](07_attention.ipynb), where positions first look at each other.
#
# ## References
#
# - Zhang and Sennrich (2019), [Root Mean Square Layer
#   Normalization](https://arxiv.org/abs/1910.07467).
# - Ba, Kiros and Hinton (2016), [Layer Normalization](https://arxiv.org/abs/1607.06450).
