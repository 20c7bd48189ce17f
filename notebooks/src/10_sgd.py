# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 10 · From a gradient to a step
#
# The backward pass ends with one number for every weight: how fast the loss would rise if that
# weight rose. It does not say how far to move. This notebook derives the answer that the `classic`
# recipe gives: gradient descent, with **momentum** to cope with valleys.
#
# Nothing here cares about layers or shapes, so think of all the tensors laid end to end as one
# vector, which is how the firmware stores them.
#
# | Symbol | In code | Meaning |
# |:--|:--|:--|
# | $w$ | `w` | the weights: $P$ numbers |
# | $g$ | `g` | their gradient, $\mathrm{d}w$ until now: $P$ numbers |
# | $s$ | `step` | the step, counted from 1; $w_s$ is $w$ *after* step $s$ |
# | $\eta$ | `rate` | the learning rate |
# | $\mu$, $m$ | `momentum`, `m` | how much of the past is kept, and what is kept: $P$ numbers |
# | $\lambda$ | `decay` | weight decay: zero here, and derived in notebook 12 |

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla import load_recipe
from qapla.course import (
    c_layers,
    caught,
    check,
    check_answer,
    check_c,
    check_gradient,
    check_parameters,
    load_corpus,
    show,
    show_c,
    style,
    would_change,
)
from qapla.model.layout import make_layout
from qapla.model.optimisers import sgd

check_parameters()
style.use_style()
c = c_layers()
klingon = load_corpus()
rng = np.random.default_rng(1701)

# %% [markdown]
# ## Which way, and how far
#
# Move each weight $w_i$ by a small amount $\delta_i$. Each move changes the loss by its own slope
# times its own size, and for small moves the changes add:
#
# $$
# L(w + \delta) - L(w) \approx \sum_i g_i\,\delta_i = \lVert g\rVert\,\lVert\delta\rVert\cos\theta .
# $$
#
# The sum is a dot product, so it is the two lengths, written $\lVert g\rVert$ and
# $\lVert\delta\rVert$, times the cosine of the angle $\theta$ between them. For a move of a given
# length it is most negative at $\cos\theta = -1$, straight against the gradient. That is gradient
# descent: $w \leftarrow w - \eta\,g$. It is called *stochastic* (SGD) when $g$ comes from one batch
# and not from the whole text, as it always does here.
#
# The approximation says that a longer step is always better, so it must fail somewhere. To see
# where, take the simplest loss that curves: one weight, $L = \tfrac12 h w^2$, where $h$ is the
# *curvature*. Its gradient is $g = hw$, so
#
# $$
# w_s = w_{s-1} - \eta\,h\,w_{s-1} = (1 - \eta h)\,w_{s-1} = (1 - \eta h)^s\,w_0 .
# $$
#
# Everything depends on the product $\eta h$. Near 0, the weight creeps. At 1, it lands on the
# minimum in one step. Between 1 and 2 it overshoots and zigzags inwards. Beyond 2 each overshoot is
# larger than the last, and training *diverges*.
#
# Close to a minimum any smooth loss is a sum of such parabolas, one for each of $P$ perpendicular
# directions, each with its own curvature. They all share one $\eta$. The steepest direction
# demands $\eta < 2/h_\text{max}$, and then the gentlest shrinks by only $\eta h_\text{min}$ of
# itself a step: it needs on the order of $h_\text{max}/h_\text{min}$ steps to get anywhere.
#
# For us that ratio is large: a symbol's row of the embedding affects only the positions that read
# it, so its curvature grows with how common the symbol is. The loss is a long, narrow valley. Here
# is one with two weights, and curvatures 1 and 50.

# %%
curvature = np.array([1.0, 50.0])
start = np.array([-4.0, 0.5])


def valley_loss(w):
    return 0.5 * (curvature * w**2).sum(axis=-1)


def valley_gradient(w):
    return curvature * w


check_gradient("the valley's g", valley_gradient(start), valley_loss, start)

# %% [markdown] tags=["derives:sgd"]
# ## Momentum
#
# Along the floor of a valley the gradient is small, but it keeps its sign. Across the valley it is
# large, but it flips at every overshoot. If we *add up* recent gradients, the first kind
# accumulates and the second cancels. Momentum keeps that sum in $m$, which has the shape of $w$,
# starts at zero and fades by a factor $\mu$ a step:
#
# $$
# \begin{aligned}
# m_s &= \mu\,m_{s-1} + g_s \\
# w_s &= (1 - \eta\lambda)\,w_{s-1} - \eta\,m_s
# \end{aligned}
# $$
#
# ### By hand
#
# Take $\mu = 0.9$ and two weights. The first always has gradient 1. The second has $1, -1, 1$.
#
# | Step | Steady weight's $m$ | Zigzagging weight's $m$ |
# |:--|:--|:--|
# | 1 | $0.9 \cdot 0 + 1 = 1$ | $0.9 \cdot 0 + 1 = 1$ |
# | 2 | $0.9 \cdot 1 + 1 = 1.9$ | $0.9 \cdot 1 - 1 = -0.1$ |
# | 3 | $0.9 \cdot 1.9 + 1 = 2.71$ | $0.9 \cdot (-0.1) + 1 = 0.91$ |
# | sum | $5.61$ | $1.81$ |
#
# With $\eta = 0.1$ they have moved by $-0.561$ and $-0.181$, from gradients of the same size.
#
# ### Derivation
#
# No entry of $m$ depends on any other, so follow one, and substitute the rule into itself:
# $m_1 = g_1$, then $m_2 = g_2 + \mu g_1$, then $m_3 = g_3 + \mu g_2 + \mu^2 g_1$. A gradient that
# is $k$ steps old has been multiplied by $\mu$ exactly $k$ times:
#
# $$
# m_s = \sum_{k=0}^{s-1} \mu^k\,g_{s-k} .
# $$
#
# We will need the sum $G = 1 + \mu + \dots + \mu^{s-1}$ several times. Subtracting $\mu G$ from it
# cancels all but the ends, $G - \mu G = 1 - \mu^s$, so $G = (1 - \mu^s)/(1 - \mu)$, which tends to
# $1/(1-\mu)$. A steady gradient therefore builds up to $g/(1-\mu)$. An alternating one is the same
# sum with $-\mu$ for $\mu$, and builds up to only $g/(1+\mu)$. At $\mu = 0.9$ the floor of the
# valley is favoured over its walls by 19 to 1.
#
# That took the gradients as given, but they depend on where the steps lead. So return to the
# parabola, where $g_s = h\,w_{s-1}$, with $\lambda = 0$. The previous update says that
# $\eta\,m_{s-1} = w_{s-2} - w_{s-1}$, which lets us eliminate $m$:
#
# $$
# \begin{aligned}
# w_s &= w_{s-1} - \mu\,\eta\,m_{s-1} - \eta h\,w_{s-1} \\
#     &= w_{s-1} - \mu\,(w_{s-2} - w_{s-1}) - \eta h\,w_{s-1} \\
#     &= (1 + \mu - \eta h)\,w_{s-1} - \mu\,w_{s-2} .
# \end{aligned}
# $$
#
# Plain descent multiplied $w$ by a fixed factor at each step. Try the same here: put $w_s = z^s$,
# and divide by $z^{s-2}$.
#
# $$
# z^2 - (1 + \mu - \eta h)\,z + \mu = 0 .
# $$
#
# This has two roots, and the real path is a mixture $a z_1^s + b z_2^s$, with $a$ and $b$ set by
# the first two points. In the long run the root of larger size decides how fast $w$ shrinks.
#
# The product of a quadratic's roots is its last coefficient, so $z_1 z_2 = \mu$. When
# $(1 + \mu - \eta h)^2 < 4\mu$ the roots are complex conjugates, which have equal sizes, and so
# each must have size $\sqrt\mu$. Taking the square root of that condition and rearranging:
#
# $$
# (1 - \sqrt\mu)^2 < \eta h < (1 + \sqrt\mu)^2 \quad\Longrightarrow\quad |z| = \sqrt\mu .
# $$
#
# The curvature has dropped out of the answer. For $\mu = 0.9$ the upper end of this range is more
# than a thousand times the lower, and *every* direction inside it converges equally fast.
#
# ### In numpy
#
# Since entries do not interact, the vector form is the same two lines with arrays in them. First
# the hand case, a line for each operation:

# %%
rate, momentum = 0.1, 0.9
by_hand = np.array([[1.0, 1.0], [1.0, -1.0], [1.0, 1.0]])  # a row for each step

w, m = np.zeros(2), np.zeros(2)
for g in by_hand:
    faded = momentum * m
    m = faded + g
    move = -rate * m
    w = w + move
    show(m=m)
check("w after three steps", w, [-0.561, -0.181])


# %% [markdown]
# Collapsed into a function, it changes `w` and `m` in place, as the chip must: there is no room
# for second copies.


# %%
def sgd_update(w, m, g, rate, momentum, decay=0.0):
    m *= momentum
    m += g
    w *= 1 - rate * decay
    w -= rate * m


def descend(update, rate, momentum, steps=60):
    """The path [steps + 1, 2] that a rule takes down the valley."""
    w, m = start.copy(), np.zeros(2)
    path = [w.copy()]
    for _ in range(steps):
        update(w, m, valley_gradient(w), rate, momentum, 0.0)
        path.append(w.copy())
    return np.array(path)


# %% [markdown]
# ### Checks
#
# The derivation predicts the whole path from the two roots, without taking a step. At $s = 0$ the
# mixture gives $a + b = w_0$, and at $s = 1$ it gives $a z_1 + b z_2 = (1 - \eta h)\,w_0$.


# %%
def roots(rate_times_h, momentum):
    middle = 1 + momentum - rate_times_h
    spread = np.sqrt(middle**2 - 4 * momentum + 0j)
    return (middle + spread) / 2, (middle - spread) / 2


rate, momentum = 0.036, 0.7
z1, z2 = roots(rate * curvature, momentum)
a = start * (1 - rate * curvature - z2) / (z1 - z2)
s = np.arange(61)[:, None]
predicted = (a * z1**s + (start - a) * z2**s).real

path = descend(sgd_update, rate, momentum)
check("the path against the roots", path, predicted)
check("both directions shrink by the root of mu", abs(z1), [np.sqrt(momentum)] * 2)
check("the path against the package", path, descend(sgd.sgd_update, rate, momentum))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the two paths, and the speed at each curvature
plain = descend(sgd_update, rate, momentum=0.0)
fig, (left, right) = plt.subplots(1, 2, width_ratios=(3, 2))
grid = np.stack(np.meshgrid(np.linspace(-4.3, 0.9, 80), np.linspace(-0.7, 0.7, 80)), axis=-1)
left.contour(*grid.T, valley_loss(grid).T, np.arange(1, 9) ** 2 / 4, colors=style.LIGHT_GREY)
left.plot(*plain[:21].T, "s--", color=style.ORANGE, ms=3, lw=1, label="no momentum")
left.plot(*path[:21].T, "o-", color=style.BLUE, ms=3, lw=1, label=f"momentum {momentum}")
left.plot(0, 0, "*", color=style.BLACK, ms=11, label="minimum")
left.set(title="Twenty steps at the same rate", xlabel="first weight (curvature 1)")
left.set(ylabel="second weight (curvature 50)")
left.grid(False)
left.legend(loc="upper right")

for mu, colour, line in ((0, style.ORANGE, "--"), (0.7, style.BLUE, "-"), (0.9, style.GREEN, "-.")):
    products = np.geomspace(1e-3, 2 * (1 + mu) - 1e-6, 600)
    size = np.abs(roots(products, mu)).max(axis=0)
    steps_needed = np.log(0.1) / np.log(size)
    right.loglog(products, steps_needed, line, color=colour, label=rf"$\mu$ = {mu}")
right.set(title="Steps to shrink tenfold", xlabel=r"rate $\times$ curvature, $\eta h$")
right.set(ylabel="steps", ylim=(1, 3000))
right.legend(loc="lower left")
plt.show()

# %% [markdown]
# On the left, plain descent spends its steps crossing the valley and gets about half way along it.
# On the right is the reason. Without momentum only a narrow band of curvatures converges quickly.
# Momentum flattens the curve: it gives up the lucky directions to rescue the gentle ones. More is
# not always better, since the flat part rises with $\mu$.
#
# ### In C

# %%
show_c("optimisers/sgd.c", "qp_sgd_update")

# %%
w, m = np.zeros(2, np.float32), np.zeros(2, np.float32)
for g in by_hand.astype(np.float32):
    c.sgd_update(w, m, g, 0.1, 0.9, 0.0, 2)
check_c("w after three steps", w, [-0.561, -0.181])

parameters = make_layout(klingon.fit(load_recipe("classic"))).parameters
print(f"classic: {3 * parameters:,} multiply-adds a step, and {parameters / 256:,.0f} KiB for m")

# %% [markdown]
# That is three multiply-adds a weight, next to nothing beside the backward pass, and no saved
# activations. The real price is memory: $m$ is as large as the model, and it belongs in every
# checkpoint. ([Notebook 14](14_same_bits.ipynb) explains why the C rounds a tiny $m$ to zero.)
#
# ### The usual mistake
#
# Copying the equation literally. In Python `m = ...` makes a new local array and leaves the
# caller's at zero, so nothing is ever remembered. The loss still falls, because what remains is
# plain descent, and a test of a single step passes.


# %%
def forgetful_update(w, m, g, rate, momentum, decay):
    m = momentum * m + g
    w -= rate * m


forgetful = descend(forgetful_update, rate, momentum)
check("its first step", forgetful[1], predicted[1])
with caught("momentum that is never stored"):
    check("its path against the roots", forgetful, predicted)

# %% [markdown]
# ### Exercise
#
# The step is itself a function of the rate, so the next batch's loss has a gradient with respect to
# it.


# %% tags=["exercise"]
def step_forward(w, m, rate):
    return w - rate * m


def step_backward(dnext, m, rate):
    dw = ...
    dm = ...
    drate = ...
    return dw, dm, drate


check_answer(step_backward, step_forward, w=(4,), m=(4,), rate=())

# %% [markdown]
# <details><summary>Hint</summary>
#
# One rate serves every weight.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def step_backward(dnext, m, rate):
#     dw = dnext
#     dm = -rate * dnext
#     drate = -np.sum(dnext * m)
#     return dw, dm, drate
# ```
#
# While the next gradient still points along $m$, a higher rate would have been better.
#
# </details>


# %%
would_change("adam_update(w[name]")

# %% [markdown]
# A real loss also has cliffs, and a batch sees it through noise.
#
# Next: [11 · Clipping and schedules](11_clipping_and_schedules.ipynb)
#
# ## References
#
# - Goh (2017), [Why Momentum Really Works](https://doi.org/10.23915/distill.00006). The same
#   parabolas, with pictures to play with.
