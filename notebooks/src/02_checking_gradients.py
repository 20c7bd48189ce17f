# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 02 · Checking gradients
#
# A wrong gradient seldom crashes. It has the right shape and plausible numbers, and often the loss
# still falls, only more slowly or not as far. So before deriving anything we build a test that
# needs no derivation: nudge an input, run the forward pass again, and see how far the loss moved.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.course import (
    NEUTRAL,
    caught,
    check,
    check_answer,
    check_gradient,
    check_parameters,
    show,
    style,
)
from qapla.model.gradient_check import central_differences, relative_error

check_parameters()
style.use_style()
rng = np.random.default_rng(2)


# %% [markdown]
# ## Measuring a slope
#
# A derivative is the limit of a difference, so the obvious measurement takes a small step $h$ and
# stops short of the limit. There are two ways to take the step:
#
# $$
# \text{one-sided: } \frac{f(x + h) - f(x)}{h},
# \qquad
# \text{central: } \frac{f(x + h) - f(x - h)}{2h} .
# $$
#
# Try both on $f(x) = x^3$ at $x = 2$, where the slope is $3x^2 = 12$. With $h = 0.1$ we need
# $1.9^3 = 6.859$, $2^3 = 8$ and $2.1^3 = 9.261$. The one-sided difference is $1.261 / 0.1 = 12.61$,
# and the central one is $2.402 / 0.2 = 12.01$.


# %%
def one_sided(f, x, h):
    return (f(x + h) - f(x)) / h


def central(f, x, h):
    return (f(x + h) - f(x - h)) / (2 * h)


def cube(x):
    return x**3


for h in (0.1, 0.01, 0.001):
    print(f"h = {h:<6} one-sided {one_sided(cube, 2, h):.6f}   central {central(cube, 2, h):.6f}")

# %% [markdown]
# A step ten times smaller makes the one-sided error ten times smaller, and the central error a
# hundred times smaller. Taylor's series says why. Expand $f$ on each side of $x$:
#
# $$
# \begin{aligned}
# f(x + h) &= f(x) + h f'(x) + \tfrac{h^2}{2} f''(x) + \tfrac{h^3}{6} f'''(x) + \dots \\
# f(x - h) &= f(x) - h f'(x) + \tfrac{h^2}{2} f''(x) - \tfrac{h^3}{6} f'''(x) + \dots
# \end{aligned}
# $$
#
# Subtracting $f(x)$ from the first line and dividing by $h$ leaves
# $f'(x) + \tfrac{h}{2} f''(x) + \dots$, an error proportional to $h$. Subtracting the second line
# from the first cancels $f(x)$ *and* the curvature term:
#
# $$
# \frac{f(x + h) - f(x - h)}{2h} = f'(x) + \frac{h^2}{6} f'''(x) + \dots
# $$
#
# For the cube $f''' = 6$, so the error is exactly $h^2$, as printed. This is the **truncation
# error**.

# %% [markdown]
# ## How small a step?
#
# If that were all, we would take $h$ as small as possible. But a computer rounds each value of $f$
# by a relative amount of up to about $\varepsilon$, which is $10^{-16}$ or so in float64 and
# $10^{-7}$ in float32. The two values are nearly equal, so subtracting them cancels their leading
# digits and leaves the rounding, which we then divide by a tiny number. This **rounding error** is
# about $\varepsilon \lvert f \rvert / h$, and it *grows* as $h$ shrinks.
#
# Taking $f$ and its derivatives to be of size 1, the total is roughly
#
# $$
# E(h) = \frac{h^2}{6} + \frac{\varepsilon}{h},
# \qquad\text{which is least where}\qquad
# E'(h) = \frac{h}{3} - \frac{\varepsilon}{h^2} = 0,
# \quad h = (3\varepsilon)^{1/3} .
# $$
#
# That predicts a best step near $10^{-5}$ in float64 and near $10^{-2}$ in float32. Let us measure
# it on $\tanh$, whose derivative is $1 - \tanh^2$.

# %%
points = rng.uniform(-1.5, 1.5, 50)
steps = np.logspace(-13, 0, 66)


def errors(difference, dtype):
    x = points.astype(dtype)
    exact = 1 - np.tanh(x.astype(np.float64)) ** 2
    return np.array([relative_error(difference(np.tanh, x, dtype(h)), exact) for h in steps])


error64, error32 = errors(central, np.float64), errors(central, np.float32)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the error against the step
fig, ax = plt.subplots(figsize=(7.5, 4))
ax.loglog(steps, error64, label="central, float64")
ax.loglog(steps, error32, "--", label="central, float32")
ax.loglog(steps, errors(one_sided, np.float64), ":", label="one-sided, float64")
ax.axhline(1e-6, color=NEUTRAL, linewidth=0.8)
ax.text(1.5e-2, 1.5e-6, "our tolerance", color=NEUTRAL)
ax.set(xlabel="step h (units of x)", ylabel="error (fraction of the largest slope)")
ax.set_title("Rounding spoils small steps, truncation spoils large ones")
ax.legend(loc="lower left")
plt.show()

# %%
for name, error in [("float64", error64), ("float32", error32)]:
    print(f"{name}: least error {error.min():.0e}, at h = {steps[error.argmin()]:.0e}")
assert error64.min() < 1e-9 < 1e-6 < error32.min()


# %% [markdown]
# Each curve is a V. Its right arm is truncation, which does not depend on the precision, and its
# left arm is rounding. The float32 curve goes flat at an error of 1 where $h$ is so small that
# $x + h$ rounds back to $x$ and the measured slope is zero.
#
# In float64 a wide range of steps is good to far better than one part in a million. In float32 no
# step is. So the C is checked at one remove:
#
# | What is checked | Against | Tolerance |
# |:--|:--|--:|
# | a derived gradient, in float64 | central differences with $h = 10^{-5}$ | $10^{-6}$ |
# | the C, in float32 | that float64 gradient | $10^{-4}$ |

# %% [markdown]
# ## From one number to an array
#
# The gradient of an array is one partial derivative for each entry, so we nudge each entry in turn
# and leave the others alone.


# %%
def measure_gradient(loss, x, h=1e-5):
    dx = np.zeros_like(x)
    for index in np.ndindex(x.shape):
        nudge = np.zeros_like(x)
        nudge[index] = h
        dx[index] = (loss(x + nudge) - loss(x - nudge)) / (2 * h)
    return dx


# %% [markdown]
# That takes two forward passes *for each entry*, which is why nobody trains this way. A backward
# pass gives all the entries for about the price of two forward passes in total.
#
# `measure_gradient` wants a loss, a single number, but a layer in the middle of a network puts out
# an array $y$. So we invent a loss. Choose any array $r$ of the same shape as $y$ and set
#
# $$
# L = \sum_i r_i \, y_i,
# \qquad\text{so that}\qquad
# \mathrm{d}y_i = \frac{\partial L}{\partial y_i} = r_i .
# $$
#
# The array we chose *is* the gradient of the output, so from now on we call it `dy`. It stands in
# for the whole rest of the network. We hand it to the backward function, and compare what comes
# back with the measured gradient of `np.sum(dy * forward(x))`.
#
# For practice, take a layer that squashes each entry and scales it by a weight:
# $y_i = w_i \tanh x_i$. Output $i$ depends on input $i$ alone, so the sum over outputs has one
# term, and $\mathrm{d}x_i = \mathrm{d}y_i \, w_i \, (1 - \tanh^2 x_i)$.


# %%
def squash_forward(x, w):
    return w * np.tanh(x)


def squash_backward(dy, x, w):
    return dy * w * (1 - np.tanh(x) ** 2)


x, w, dy = rng.normal(size=(3, 5))
derived = squash_backward(dy, x, w)
measured = measure_gradient(lambda x: np.sum(dy * squash_forward(x, w)), x)
show(derived=derived, measured=measured)

# %% [markdown]
# ## One number for the verdict
#
# They look equal, but a check has to be an assertion, and an assertion needs a measure. The plain
# difference will not do: $10^{-6}$ is nothing in a gradient of size 1 and everything in a gradient
# of size $10^{-6}$. Dividing each entry's difference by that entry fails the other way, since an
# entry that should be zero is measured as pure rounding, and the ratio is then huge. We divide the
# largest difference by the largest entry:
#
# $$
# \text{error} = \frac{\max_i \lvert \text{derived}_i - \text{measured}_i \rvert}
# {\max_i \lvert \text{measured}_i \rvert} .
# $$
#
# It is taken for each array separately, so that a large gradient in one cannot hide a mistake in
# another. The helper `check_gradient`, which the other notebooks use, is these two pieces and an
# assertion. `check_backward` does the same for several gradients at once. Inside
# `with all_checks()`, a check that fails lets the others run, so that every mismatch is listed.

# %%
error = np.abs(derived - measured).max() / np.abs(measured).max()
print(f"by hand: error {error:.1e}")

check(
    "the helper's differences",
    central_differences(lambda x: dy @ squash_forward(x, w), x),
    measured,
    1e-9,
)
check_gradient("dx", derived, lambda x: np.sum(dy * squash_forward(x, w)), x)

with caught("tanh not squared"):
    check_gradient("dx", dy * w * (1 - np.tanh(x)), lambda x: np.sum(dy * squash_forward(x, w)), x)

# %% [markdown]
# A right gradient and a wrong one are many powers of ten apart, so the exact tolerance hardly
# matters. If a check lands just above it, loosening it is the wrong fix. Change $h$ instead: an
# error of measurement moves with the step, and a mistake in the derivation stays where it is.

# %% [markdown]
# ## A right gradient that fails: the kink
#
# Taylor's series assumed a smooth function. ReLU, $\max(x, 0)$, has slope 0 on the left, slope 1 on
# the right and a corner between them. Within $h$ of the corner the two measurements land on
# different sides, and give a blend of the slopes.

# %%
near = np.array([-0.7, 4e-6, 1.3])  # the middle entry is 0.4 steps from the corner
show(derived=1.0 * (near > 0), measured=measure_gradient(lambda x: np.maximum(x, 0).sum(), near))

with caught("a false alarm: the step crossed the corner"):
    check_gradient("dx", 1.0 * (near > 0), lambda x: np.maximum(x, 0).sum(), near)

smaller_step = measure_gradient(lambda x: np.maximum(x, 0).sum(), near, h=1e-7)
check("with a step that stays on one side", 1.0 * (near > 0), smaller_step, 1e-6)


# %% [markdown]
# A whole network has many ReLUs and is nudged thousands of times, so this does happen. The fix is
# to measure where no nudge switches a ReLU on or off.

# %% [markdown]
# ## Wrong gradients that pass
#
# The opposite failure is worse, because nothing tells you. It comes from test data that is too
# tidy.
#
# **A `dy` of all ones.** It is tempting to use `y.sum()` as the loss. Then $\mathrm{d}y$ is 1
# everywhere, and a backward function that forgets to multiply by it is right by accident.


# %%
def forgets_dy(dy, x, w):
    return w * (1 - np.tanh(x) ** 2)


ones = np.ones(5)
check_gradient("wrong dx, dy = 1,", forgets_dy(ones, x, w), lambda x: squash_forward(x, w).sum(), x)

with caught("dy forgotten, once dy is random"):
    check_gradient("dx", forgets_dy(dy, x, w), lambda x: np.sum(dy * squash_forward(x, w)), x)


# %% [markdown]
# **Freshly initialised weights.** Networks start with gains of exactly 1, which hide a missing
# factor, and often with whole matrices of 0, which make every gradient behind them zero, right or
# wrong.


# %%
def forgets_w(dy, x, w):
    return dy * (1 - np.tanh(x) ** 2)


check_gradient(
    "wrong dx, w = 1,", forgets_w(dy, x, ones), lambda x: dy @ squash_forward(x, ones), x
)

with caught("w forgotten, once w is random"):
    check_gradient("dx", forgets_w(dy, x, w), lambda x: dy @ squash_forward(x, w), x)


# %% [markdown]
# **A sample of the entries** misses mistakes that touch only a few, such as a row that was looked
# up twice. **Convenient sizes** hide others: with a batch of one, a missing sum over the batch
# changes nothing.
#
# So a good check uses random inputs, random weights and a random `dy`. It uses sizes that are
# small, greater than one and different from each other, and it measures **every entry**. The
# formulas do not depend on the sizes, so a small model tests the same mathematics as a large one.
#
# One limit remains. A gradient check shows that the backward function matches the forward function.
# It cannot show that the forward function is the one you meant. For that we work a case by hand.

# %% [markdown]
# ## Exercise
#
# `check_answer` is this notebook's test. Use it on a quotient, $y_i = a_i / b_i$.


# %% tags=["exercise"]
def divide_forward(a, b):
    return a / b


def divide_backward(dy, a, b):
    da = ...
    db = ...
    return da, db


check_answer(divide_backward, divide_forward, a=(3,), b=np.array([2.0, -1.0, 0.5]))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Raising a positive $b$ makes the quotient smaller in size.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def divide_backward(dy, a, b):
#     da = dy / b
#     db = -dy * a / b**2
#     return da, db
# ```
#
# </details>

# %% [markdown]
# Next: [03 · Softmax and cross-entropy](03_softmax_cross_entropy.ipynb), where the backward pass
# begins.
#
# ## References
#
# - Stanford's CS231n, [notes on gradient checks](https://cs231n.github.io/neural-networks-3/).
#   Central differences, relative error and kinks.
