# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 09a · Measurements in, distributions out
#
# The trunk of notebook 09 turns rows into rows, and does not know that they stood for characters.
# To learn a machine's vibration or a field's drying, it needs only another way in and another way
# out. The way in is a linear layer on a row of measurements. The way out predicts measurements, and
# says how sure it is: a *Gaussian* head for machines, and a *Laplace* head for soil.
#
# The chain executes this notebook only for a recipe that has one of these heads.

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
    show,
    show_c,
    style,
    would_change,
)
from qapla.model.head import gaussian, laplace
from qapla.model.input import features

check_parameters()
style.use_style()
rng = np.random.default_rng(9)
c = c_layers()

# %% [markdown] tags=["derives:features"]
# ## Features instead of symbols
#
# Each position now brings $F$ numbers, its *features* $f$: the energy in 32 bands of frequency,
# say. A linear layer makes them a row of the stream:
#
# $$
# \underset{[N,\,D]}{x} = \underset{[N,\,F]}{f} \;\; \underset{[F,\,D]}{w_\text{input}}
# + \underset{[D]}{b_\text{input}} .
# $$
#
# The embedding of notebook 05 is the special case in which $f$ is one-hot. Notebook 04 has the
# gradients, and nobody needs $\mathrm{d}f$, since measurements cannot be trained:
#
# $$
# \boxed{\; \mathrm{d}w_\text{input} = f^\top \mathrm{d}x, \qquad
# \mathrm{d}b_\text{input} = \sum_n \mathrm{d}x_n \;}
# $$


# %%
def features_forward(f, w_input, b_input):
    return f @ w_input + b_input


def features_backward(dx, f):
    return f.T @ dx, dx.sum(axis=0)


N, F, D = 4, 4, 8
f, dx = rng.normal(size=(N, F)), rng.normal(size=(N, D))
w_input, b_input = rng.normal(size=(F, D)), rng.normal(size=D)
dw_input, db_input = features_backward(dx, f)

check_backward(
    (dw_input, db_input), lambda w, b: np.sum(dx * features_forward(f, w, b)), w=w_input, b=b_input
)
in_package = features.features_backward(dx[None], f[None], {"w_input": w_input})
check("dw against the package", dw_input, in_package["w_input"])

# %% [markdown]
# ### Why the bias does not start at zero
#
# Every branch of the trunk begins with a norm, which keeps a row's direction and forgets its
# length. Without a bias, a drizzle and a downpour of the same shape would then look alike. With
# one, a larger $f$ swings the row further from $b_\text{input}$, and the size survives as an angle.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing what the norm leaves
sizes = np.geomspace(0.03, 10, 60)
fig, ax = plt.subplots(figsize=(6, 2.8))
for name, bias in {"with a bias": b_input, "without": 0 * b_input}.items():
    rows = features_forward(sizes[:, None] * f[0], w_input, bias)
    ax.semilogx(sizes, rows[:, 0] / np.sqrt(np.mean(rows**2, axis=1)), label=name)
ax.set(xlabel="size of the features", ylabel="one channel, after the norm")
ax.legend()
plt.show()

# %% [markdown]
# ### In C
#
# The cost is $NFD$ multiply-adds each way, where a look-up has none.

# %%
show_c("input/features.c", "features_forward", "features_backward")

# %%
dw_in_c, db_in_c = blank_like(w_input, b_input)
c.linear_backward_weights(dw_in_c, db_in_c, np.float32(dx), np.float32(f), N, F, D)
with all_checks():
    check_c("dw", dw_in_c, dw_input)
    check_c("db", db_in_c, db_input)

with caught("the bias's gradient averaged over the rows"):
    check_gradient("db", dx.mean(axis=0), lambda b: np.sum(dx * (f @ w_input + b)), b_input)

# %% [markdown]
# ### Exercise
#
# The firmware scales each feature before the network sees it. Suppose that the scale were trained.


# %% tags=["exercise"]
def scaled_forward(f, gain, w):
    return (f * gain) @ w


def scaled_backward(dx, f, gain, w):
    df = ...
    dgain = ...
    dw = ...
    return df, dgain, dw


check_answer(scaled_backward, scaled_forward, f=(5, 3), gain=(3,), w=(3, 4))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Find the gradient of the product `f * gain` first. Each gain serves every row.
#
# </details>
#
# <details><summary>Solution</summary>
#
# ```python
# def scaled_backward(dx, f, gain, w):
#     dscaled = dx @ w.T
#     return dscaled * gain, (dscaled * f).sum(axis=0), (f * gain).T @ dx
# ```
#
# </details>

# %%
would_change("x = embedding_forward(")

# %% [markdown] tags=["derives:gaussian"]
# ## The Gaussian head
#
# A softmax gives each possible character a probability. A measurement $y$ has no list of possible
# values, so the head gives a *density* instead. A linear layer produces two numbers for each of the
# $K$ targets: a location $\mu$, and the logarithm $s$ of a scale $\sigma$. Any $s$ makes a positive
# $\sigma = e^s$, so there is nothing to constrain.
#
# The loss is, as for text, minus the logarithm of what the head gave to the truth. With
# $z = (y - \mu) \, e^{-s}$, the error in units of the scale, the Gaussian's is
#
# $$
# \ell = -\ln \frac{e^{-z^2/2}}{\sigma \sqrt{2\pi}} = \frac{z^2}{2} + s + \frac{\ln 2\pi}{2} .
# $$
#
# A density may exceed 1, so this loss may be negative. $L$ is its mean over all $NK$ targets.
#
# ### The derivation
#
# $\mu$ acts only through $z$, and $s$ both through $z$ and directly:
#
# $$
# \frac{\partial z}{\partial \mu} = -e^{-s}, \quad \frac{\partial z}{\partial s} = -z,
# \qquad\text{so}\qquad
# \boxed{\; \mathrm{d}\mu = \frac{-z \, e^{-s}}{NK}, \qquad \mathrm{d}s = \frac{1 - z^2}{NK} \;}
# $$
#
# By hand: with $\mu = 1$, $\sigma = 2$ and $y = 5$, $z$ is 2. Then $\mathrm{d}\mu = -1$, which
# raises $\mu$, and $\mathrm{d}s = -3$, which widens $\sigma$. The scale comes to rest where $z^2$
# is 1 on average. That makes $z$ a measure of surprise: a machine that keeps its rhythm keeps
# $z^2$ near 1, in its loud strokes and in its quiet ones.


# %%
def gaussian_forward(location, log_scale, targets):
    z = (targets - location) * np.exp(-log_scale)
    return np.mean(z**2 / 2 + log_scale + np.log(2 * np.pi) / 2)


def gaussian_backward(location, log_scale, targets):
    precision = np.exp(-log_scale)
    z = (targets - location) * precision
    return -z * precision / targets.size, (1 - z**2) / targets.size


check("by hand", gaussian_backward(*np.array([[1.0], [np.log(2)], [5.0]])), [[-1.0], [-3.0]])

K = 4
location, log_scale, targets = rng.normal(size=(3, N, K))
dlocation, dlog_scale = gaussian_backward(location, log_scale, targets)
show(dlocation=dlocation, dlog_scale=dlog_scale)

check_backward(
    (dlocation, dlog_scale),
    lambda m, s: gaussian_forward(m, s, targets),
    location=location,
    log_scale=log_scale,
)
in_package = gaussian.gaussian_backward(location, log_scale, targets)
check("against the package", (dlocation, dlog_scale), in_package)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the loss against the scale
scales = np.geomspace(0.2, 12, 200)
fig, ax = plt.subplots(figsize=(6, 2.8))
for error in (0.5, 1, 3):
    losses = [gaussian_forward(0, np.log(scale), error) for scale in scales]
    (line,) = ax.semilogx(scales, losses, label=f"an error of {error}")
    ax.plot(error, gaussian_forward(0, np.log(error), error), "o", color=line.get_color())
ax.set(xlabel="scale σ", ylabel="loss, nats", ylim=(0, 5))
ax.legend()
plt.show()

# %% [markdown]
# The loss is least where the scale equals the error. Too small a scale costs far more than too
# large a one, so the head learns to be cautious where it has been surprised.
#
# ### In C
#
# A row of `outputs` holds the $K$ locations and then the $K$ log-scales. A logger's file has gaps,
# so a target may be NaN: it then adds no loss and no gradient, here and in the package. A target
# costs one exponential and a few multiply-adds each way.

# %%
show_c("head/gaussian.c", "qp_gaussian_forward", "qp_gaussian_backward")

# %%
outputs = np.float32(np.hstack([location, log_scale]))
losses, doutputs = blank_like(np.zeros(N), outputs)
c.gaussian_forward(losses, outputs, np.float32(targets), N, K)
c.gaussian_backward(doutputs, outputs, np.float32(targets), 1 / N, N, K)

with all_checks():
    check_c("the loss", losses.mean(), gaussian_forward(location, log_scale, targets))
    check_c("doutputs", doutputs, np.hstack([dlocation, dlog_scale]))

# %% [markdown]
# ### The usual mistake
#
# The $s$ in the loss comes from the density's normalising factor, and is easily dropped as a
# constant. Without it, the head can lower any loss by growing its scale for ever.

# %%
with caught("the normalising factor left out"):
    wrong = dlog_scale - 1 / targets.size
    check_gradient("dlog_scale", wrong, lambda s: gaussian_forward(location, s, targets), log_scale)

# %% [markdown]
# ### Exercise
#
# Many programs predict the logarithm of the variance, $v = 2s$, instead.


# %% tags=["exercise"]
def variance_forward(error, v):
    return (error**2 * np.exp(-v) + v) / 2


def variance_backward(dloss, error, v):
    derror = ...
    dv = ...
    return derror, dv


check_answer(variance_backward, variance_forward, error=(5, 3), v=(5, 3))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Each loss depends on its own entries alone. `error**2 * np.exp(-v)` is $z^2$.
#
# </details>
#
# <details><summary>Solution</summary>
#
# ```python
# def variance_backward(dloss, error, v):
#     return dloss * error * np.exp(-v), dloss * (1 - error**2 * np.exp(-v)) / 2
# ```
#
# </details>

# %%
would_change("losses, p = cross_entropy_forward(")

# %% [markdown] tags=["derives:laplace"]
# ## The Laplace head
#
# Soil dries a little on most days, and on a few it is soaked by rain that no probe saw coming. A
# Gaussian's location is drawn to the *mean* change, which is near zero and is wrong nearly every
# day. The Laplace density falls off with $|z|$ instead of $z^2$:
#
# $$
# \ell = -\ln \frac{e^{-|z|}}{2\sigma} = |z| + s + \ln 2 .
# $$
#
# The slope of $|z|$ is its sign, and $z$ depends on $\mu$ and $s$ as before:
#
# $$
# \boxed{\; \mathrm{d}\mu = \frac{-\operatorname{sign}(z) \, e^{-s}}{NK}, \qquad
# \mathrm{d}s = \frac{1 - |z|}{NK} \;}
# $$
#
# A downpour now pulls on $\mu$ no harder than a drizzle. The pulls balance when half of the targets
# lie on each side, at the *median*, and the scale comes to rest at the mean absolute error. At
# $z = 0$ there is a kink, like ReLU's, where we use 0.


# %%
def laplace_forward(location, log_scale, targets):
    z = (targets - location) * np.exp(-log_scale)
    return np.mean(np.abs(z) + log_scale + np.log(2))


def laplace_backward(location, log_scale, targets):
    precision = np.exp(-log_scale)
    z = (targets - location) * precision
    return -np.sign(z) * precision / targets.size, (1 - np.abs(z)) / targets.size


dlocation, dlog_scale = laplace_backward(location, log_scale, targets)
check_backward(
    (dlocation, dlog_scale),
    lambda m, s: laplace_forward(m, s, targets),
    location=location,
    log_scale=log_scale,
)
in_package = laplace.laplace_backward(location, log_scale, targets)
check("against the package", (dlocation, dlog_scale), in_package)

# %% [markdown]
# Here are 201 made-up days, one in eight of them wet, and the location that each loss likes best.

# %%
changes = rng.normal(-1, 0.3, 201) + (rng.random(201) < 1 / 8) * rng.exponential(8, 201)
tried = np.sort(np.r_[changes, changes.mean()])
best = {
    name: min(tried, key=lambda location, loss=loss: loss(location, 0, changes))
    for name, loss in {"Gaussian": gaussian_forward, "Laplace": laplace_forward}.items()
}
check("the Gaussian's is the mean", best["Gaussian"], changes.mean())
check("the Laplace's is the median", best["Laplace"], np.median(changes))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the days
fig, ax = plt.subplots(figsize=(7, 2.8))
ax.hist(changes.clip(max=6), bins=60, color="0.75")
for number, (name, value) in enumerate(best.items()):
    ax.axvline(value, color=f"C{number}", label=f"{name}'s location")
ax.set(xlabel="change in a day; the last bar is 6 and more", ylabel="days")
ax.legend()
plt.show()

# %% [markdown]
# ### In C
#
# The cost is the Gaussian's, less a multiply-add.

# %%
show_c("head/laplace.c", "qp_laplace_forward", "qp_laplace_backward")

# %%
c.laplace_forward(losses, outputs, np.float32(targets), N, K)
c.laplace_backward(doutputs, outputs, np.float32(targets), 1 / N, N, K)

with all_checks():
    check_c("the loss", losses.mean(), laplace_forward(location, log_scale, targets))
    check_c("doutputs", doutputs, np.hstack([dlocation, dlog_scale]))

with caught("the sign alone, without the scale"):
    wrong = np.sign(dlocation) / targets.size
    check_gradient("dlocation", wrong, lambda m: laplace_forward(m, log_scale, targets), location)

# %% [markdown]
# ### Exercise
#
# A grower may care more for how dry it could get than for the median. Weighting the two sides
# unequally moves the best location to another quantile: here, to the lowest tenth.


# %% tags=["exercise"]
def quantile_forward(location, targets):
    error = targets - location
    return np.maximum(0.1 * error, -0.9 * error)


def quantile_backward(dloss, location, targets):
    dlocation = ...
    dtargets = ...
    return dlocation, dtargets


check_answer(quantile_backward, quantile_forward, location=(5, 3), targets=(5, 3))

# %% [markdown]
# <details><summary>Hint</summary>
#
# The slope with respect to `error` is one constant above zero, and another below.
#
# </details>
#
# <details><summary>Solution</summary>
#
# ```python
# def quantile_backward(dloss, location, targets):
#     derror = dloss * np.where(targets > location, 0.1, -0.9)
#     return -derror, derror
# ```
#
# </details>

# %%
would_change("losses, p = cross_entropy_forward(")

# %% [markdown]
# [Notebook 18b](18b_healthy_states.ipynb) derives a machine's alarm, in which the Gaussian's
# surprise has a vote beside a memory of healthy states. [When to water](../docs/soil.md)
# describes how the Laplace head's median becomes a field's forecast.
#
# Next: [10 · SGD](10_sgd.ipynb) turns gradients into steps.
#
# ## References
#
# - Nix and Weigend (1994), [Estimating the Mean and Variance of the Target Probability
#   Distribution](https://doi.org/10.1109/ICNN.1994.374138): a network with a second output for the
#   variance.
# - Koenker and Bassett (1978), [Regression Quantiles](https://doi.org/10.2307/1913643): the loss of
#   the last exercise.
