# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 10 · From a gradient to a step
#
# The backward pass ends with one number for every weight: how fast the loss would rise if that
# weight rose. It does not say how far to move. This notebook derives the answer that the `classic`
# recipe gives: gradient descent, with **momentum** to cope with valleys, **clipping** to cope with
# cliffs and a **schedule** to cope with noise.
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
# | $\lambda$ | `decay` | weight decay: zero here, and derived in the next notebook |

# %%
from collections import Counter

import matplotlib.pyplot as plt
import numpy as np

from qapla.analysis import style
from qapla.corpus import load_corpus
from qapla.engine.layers import c_layers
from qapla.model.batches import batches
from qapla.model.initialise import initial_weights
from qapla.model.layout import make_layout
from qapla.model.network import batch_loss, loss_and_gradients
from qapla.model.optimisers import clip, schedule, sgd
from qapla.model.presets import CLASSIC
from qapla.model.training import Trainer
from qapla.notebook import check_parameters
from qapla.teaching import caught, check, check_c, check_gradient, show, show_c, table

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
# Is that ratio large for us? The loss is a mean over the characters of the text, and a symbol's row
# of the embedding affects only the terms in which that symbol has been read. So the row's gradient
# and its curvature both grow with how often the symbol occurs.

# %%
(common, most), *_, (rare, fewest) = Counter(klingon.train).most_common()
print(f"In the training text {common!r} occurs {most:,} times and {rare!r} {fewest:,} times.")

# %% [markdown]
# So the loss is a long, narrow valley. Here is one that can be drawn, with two weights and
# curvatures 1 and 50.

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

parameters = make_layout(CLASSIC.for_corpus(klingon)).parameters
print(f"classic: {3 * parameters:,} multiply-adds a step, and {parameters / 256:,.0f} KiB for m")

# %% [markdown]
# That is three multiply-adds a weight, next to nothing beside the backward pass, and no saved
# activations. The real price is memory: $m$ is as large as the model, and it belongs in every
# checkpoint. (Why the C rounds a tiny $m$ to zero is told in [notebook 12](12_same_bits.ipynb).)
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
# Plain descent diverges once $\eta h > 2$. Where does descent with momentum diverge? Divergence
# begins as a zigzag that neither grows nor shrinks.
#
# <details><summary>Answer</summary>
#
# Such a zigzag is $z = -1$. Put that in the quadratic: $1 + (1 + \mu - \eta h) + \mu = 0$, so
# $\eta h = 2(1 + \mu)$. Momentum nearly doubles the largest stable rate, besides multiplying the
# speed along the floor by $1/(1-\mu)$. In the right-hand plot, each curve shoots up at that point.
#
# </details>

# %% [markdown] tags=["derives:clip"]
# ## Clipping
#
# A real loss is not a parabola. Its curvature changes from place to place, and now and then a batch
# lands on a cliff and returns a gradient many times the usual size. One step along it can undo
# hundreds of good ones, and momentum goes on repeating that step. Clipping puts a limit $\ell$ on
# the gradient's length, before momentum sees it:
#
# $$
# \lVert g\rVert = \sqrt{\sum_i g_i^2}, \qquad
# g \leftarrow g \cdot \min\!\left(1, \frac{\ell}{\lVert g\rVert}\right).
# $$
#
# The sum runs over every entry of *every* tensor, so there is one factor for the whole model.
#
# ### By hand
#
# A model has two tensors, with gradients $(3, -4)$ and $(12, 0)$. The norm is
# $\sqrt{9 + 16 + 144 + 0} = 13$. With $\ell = 1.3$ the factor is $0.1$, and the gradients become
# $(0.3, -0.4)$ and $(1.2, 0)$. With $\ell = 20$ nothing would happen.
#
# ### Derivation
#
# We want the vector $u$ that is closest to $g$ among those no longer than $\ell$. Let $r$ be its
# length and $\theta$ its angle with $g$. Expand the squared distance an entry at a time:
#
# $$
# \sum_i (u_i - g_i)^2 = \sum_i u_i^2 - 2\sum_i u_i g_i + \sum_i g_i^2
# = r^2 - 2r\,\lVert g\rVert\cos\theta + \lVert g\rVert^2 .
# $$
#
# Whatever $r$ is, this is least at $\cos\theta = 1$: keep the direction. What is left is
# $(r - \lVert g\rVert)^2$, so $r$ should be as near to $\lVert g\rVert$ as it is allowed to be,
# $r = \min(\ell, \lVert g\rVert)$. A vector of that length in $g$'s direction is
# $u = r\,g/\lVert g\rVert$, which is the rule.
#
# It buys a guarantee. A sum of vectors is no longer than the sum of their lengths, so
# $\lVert m_s\rVert \le \sum_k \mu^k \ell \le \ell/(1-\mu)$. Whatever the batches hold, no step
# moves the weights further than $\eta\,\ell/(1-\mu)$.
#
# ### In numpy

# %%
tensors = [np.array([3.0, -4.0]), np.array([12.0, 0.0])]
limit = 1.3

g = np.concatenate(tensors)
squares = g * g
norm = np.sqrt(squares.sum())
factor = min(1, limit / norm)
show(squares=squares, norm=norm, factor=factor, result=g * factor)


# %%
def clipped(g, limit):
    norm = np.sqrt(g @ g)
    return g * (limit / norm) if norm > limit else g  # this way a zero norm is never divided by


# %% [markdown]
# ### Checks
#
# The norm has a meaning that can be measured. By the first equation of this notebook, it is the
# slope of the loss in the direction of $g$. So take a real network, a small version of `classic`,
# walk a little way along its clipped gradient, and let central differences find the slope.

# %%
small = CLASSIC.replace(width=16, feed_forward=32, context=16, steps=150, learning_rate=0.1)
small = small.for_corpus(klingon)
layout = make_layout(small)


def loss_and_g(batch, w):
    loss, gradients = loss_and_gradients(batch, layout.views(w), small)
    return loss, np.concatenate([gradients[tensor.name].ravel() for tensor in layout.tensors])


batch = next(batches(small, klingon))
w0 = initial_weights(layout, small.seed).astype(np.float64)
_, real_g = loss_and_g(batch, w0)
direction = clipped(real_g, 0.01) / 0.01  # of length 1, if clipping does what it should


def loss_along(distance):
    return batch_loss(batch, layout.views(w0 + distance * direction), small)


check_gradient("the norm", [np.sqrt(real_g @ real_g)], loss_along, np.zeros(1))

theirs = real_g.copy()
clip.clip(theirs, clip.gradient_norm(theirs), 0.01)
check("against the package", clipped(real_g, 0.01), theirs)
check("a short gradient is left alone", clipped(g, 20.0), g)

# %% [markdown]
# To see it matter, train that network twice on the same Klingon batches, at ten times a
# sensible rate.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Training with and without clipping
fig, (left, right) = plt.subplots(1, 2)
for name, ell, colour, line in (
    ("not clipped", 0, style.ORANGE, "--"),
    ("clipped at 1", 1, style.BLUE, "-"),
):
    trainer = Trainer(small.replace(learning_rate=1, clip=ell), klingon)
    losses, norms = np.array([(trainer.step(), trainer.gradient_norm) for _ in range(150)]).T
    left.semilogy(range(1, 151), norms, line, color=colour, lw=1.1, label=name)
    right.semilogy(range(1, 151), losses, line, color=colour, lw=1.1, label=name)
left.axhline(1, color=style.GREY, lw=1)
left.set(title="The gradient, before any clipping (numpy)", xlabel="step")
left.set(ylabel="norm (nats per unit of weight)")
right.set(title="The loss (numpy)", xlabel="step", ylabel="nats per character")
right.legend()
plt.show()

# %% [markdown]
# Unclipped, a long gradient causes an overshoot, which finds a longer gradient, and the run
# never recovers. The clipped run is reined in on the few steps that cross the grey line, is left
# alone on the rest, and learns.
#
# ### In C
#
# There are two functions, because no entry can be scaled until every entry has been seen.

# %%
show_c("optimisers/clip.c", "qp_sum_of_squares", "qp_clip")

# %%
g32 = g.astype(np.float32)
c.clip(g32, np.sqrt(c.sum_of_squares(g32, 4)), limit, 4)
check_c("the hand case", g32, clipped(g, limit))

# %% [markdown]
# The cost is one multiply-add a weight for the norm, and one multiplication more on the steps that
# clip. Nothing is saved between steps. The engine takes the norm even when a recipe does not clip:
# if any entry is infinite or NaN then so is the norm, and the run stops before a weight is spoiled.
#
# ### The usual mistake
#
# Clipping each tensor by its own norm, or each entry with `np.clip`. Both shrink large parts more
# than small ones, so both *turn* the gradient.

# %%
with caught("each tensor clipped alone"):
    separately = np.concatenate([clipped(tensor, limit) for tensor in tensors])
    check("the hand case", separately, [0.3, -0.4, 1.2, 0])
with caught("each entry clipped alone"):
    check("the hand case", np.clip(g, -limit, limit), [0.3, -0.4, 1.2, 0])

# %% [markdown]
# ### Exercise
#
# Clipping keeps the direction of each batch's gradient. Does it keep the direction of their mean?
# Try one weight whose gradient is $+10$ in one batch out of ten and $-1$ in the rest, with
# $\ell = 1$.
#
# <details><summary>Answer</summary>
#
# It does not. The true mean is $0.1 \cdot 10 - 0.9 = +0.1$. Clipped, it is
# $0.1 \cdot 1 - 0.9 = -0.8$, so the weight drifts the wrong way. Clipping turns down the voice of
# rare, surprising batches, and that is a bias. It is a safety rail, to be touched now and then.
#
# </details>

# %% [markdown] tags=["derives:schedule"]
# ## Schedules
#
# A batch's gradient is the whole text's gradient plus noise. Far from the minimum the noise hardly
# matters, and a high rate covers ground. Near the minimum the noise is all there is, and a high
# rate only shakes the weights about. So the rate should fall: step $s$ of $n$ uses
# $\eta_s = \eta \cdot f(s)$, where the share $f$ is one number for all the weights.
#
# Either schedule can begin with $W$ steps of *warm-up*, $f(s) = s/W$. `classic` has none, and
# follows half a cosine wave. `quick` and `best` warm up, hold the peak and then fall in a
# straight line over the last fraction $\kappa$ of the run, the *cool-down*:
#
# $$
# f_\text{cosine}(s) = \frac12\left(1 + \cos\left(\pi\,\frac{s - 1 - W}{n - W}\right)\right),
# \qquad
# f_\text{linear}(s) = \min\!\left(1, \frac{n - s + 1}{\kappa\,n}\right).
# $$
#
# ### By hand
#
# Take $n = 5$, $W = 2$ and $\kappa = 0.4$, so that $\kappa n = 2$.
#
# | $s$ | 1 | 2 | 3 | 4 | 5 |
# |:--|:--|:--|:--|:--|:--|
# | angle | | | $0$ | $\pi/3$ | $2\pi/3$ |
# | cosine | $1/2$ | $2/2$ | $(1 + 1)/2 = 1$ | $(1 + 0.5)/2 = 0.75$ | $(1 - 0.5)/2 = 0.25$ |
# | linear | $1/2$ | $2/2$ | $\min(1, 3/2) = 1$ | $2/2 = 1$ | $1/2$ |
#
# ### Derivation
#
# First, why fall at all? Go back to the parabola, without momentum, and add to each gradient a
# noise $\varepsilon_s$ with mean 0 and variance $\sigma^2$, fresh for every batch. Then
# $w_s = (1 - \eta_s h)\,w_{s-1} - \eta_s\varepsilon_s$. The loss is $\tfrac12 h w^2$, so square it:
#
# $$
# w_s^2 = (1 - \eta_s h)^2\,w_{s-1}^2 - 2\eta_s(1 - \eta_s h)\,w_{s-1}\varepsilon_s +
# \eta_s^2\varepsilon_s^2 .
# $$
#
# Now average over many runs. The middle term vanishes, because $\varepsilon_s$ has mean 0 and knows
# nothing of $w_{s-1}$. Multiply by $h/2$, and the expected loss obeys
#
# $$
# L_s = \underbrace{(1 - \eta_s h)^2\,L_{s-1}}_\text{progress} +
# \underbrace{\tfrac12 h\,\eta_s^2\sigma^2}_\text{noise} .
# $$
#
# At a constant rate the loss stops falling when $L_s = L_{s-1}$. Since
# $1 - (1 - \eta h)^2 = \eta h\,(2 - \eta h)$, that happens at
#
# $$
# L_\text{floor} = \frac{\eta\,\sigma^2}{2\,(2 - \eta h)} \approx \frac{\eta\,\sigma^2}{4} .
# $$
#
# No number of steps gets below this floor, and it is proportional to the rate. A high rate reaches
# a high floor soon, and a low rate reaches a low floor late. A schedule takes the speed of the one
# and then the floor of the other.
#
# We can even ask which rate makes the next loss least. Differentiate $L_s$ with respect to
# $\eta_s$, and set the result to zero:
#
# $$
# -2h\,(1 - \eta_s h)\,L_{s-1} + h\,\eta_s\sigma^2 = 0
# \quad\Longrightarrow\quad \eta_s = \frac{1}{h + \sigma^2/(2L_{s-1})} .
# $$
#
# While the loss is large that is $1/h$, as if there were no noise. Once it is small, the best rate
# falls in proportion to it.
#
# In a real network we know neither $h$ nor $\sigma$, so we keep only "high, then low", and the two
# shapes are conventions that work well. To build the cosine, count the steps already taken since
# warm-up, $s - 1 - W$, out of $n - W$. That fraction runs from 0 towards 1, its cosine after
# multiplying by $\pi$ runs from 1 towards $-1$, and adding 1 and halving makes that 1 towards 0. To
# build the line, count the steps that remain, this one included, $n - s + 1$, out of the $\kappa n$
# of the cool-down. Both would reach zero on step $n + 1$, so the last real step still moves.
#
# Warm-up answers a different problem. The limit on $\eta h$ holds from the first step, when the
# curvature at the random starting point may be high and the optimiser's running sums have seen
# almost nothing. A few short steps let both settle.
#
# ### In numpy

# %%
steps, warmup_steps, cooldown = 5, 2, 0.4
step = np.arange(1, steps + 1)

rising = step / warmup_steps
progress = (step - 1 - warmup_steps) / (steps - warmup_steps)
wave = (1 + np.cos(np.pi * progress)) / 2
remaining = steps - step + 1
line = np.minimum(1, remaining / (cooldown * steps))
warming = step <= warmup_steps
show(cosine=np.where(warming, rising, wave), linear=np.where(warming, rising, line))


# %%
def cosine_schedule(step, steps, warmup_steps):
    if step <= warmup_steps:
        return step / warmup_steps
    return (1 + np.cos(np.pi * (step - 1 - warmup_steps) / (steps - warmup_steps))) / 2


def linear_schedule(step, steps, warmup_steps, cooldown):
    if step <= warmup_steps:
        return step / warmup_steps
    return min(1, (steps - step + 1) / (cooldown * steps))


def shares(f, steps, *settings):
    return np.array([f(step, steps, *settings) for step in range(1, steps + 1)])


# %% [markdown]
# ### Checks
#
# The shapes are checked against the table and the package. The formula for the expected loss is
# checked by experiment: 20,000 noisy runs at once, whose mean should be right to a per cent or two.
# Central differences check its slope.

# %%
check("cosine, by hand", shares(cosine_schedule, 5, 2), [0.5, 1, 1, 0.75, 0.25])
check("linear, by hand", shares(linear_schedule, 5, 2, 0.4), [0.5, 1, 1, 1, 0.5])
cosine, linear = shares(cosine_schedule, 300, 9), shares(linear_schedule, 300, 9, 0.7)
check("cosine against the package", cosine, shares(schedule.cosine_schedule, 300, 9))
check("linear against the package", linear, shares(schedule.linear_schedule, 300, 9, 0.7))


def expected_losses(rates):
    """From w = 3, with curvature 1 and noise of variance 1."""
    losses = [0.5 * 3**2]
    for rate in rates:
        losses.append((1 - rate) ** 2 * losses[-1] + 0.5 * rate**2)
    return np.array(losses[1:])


peak = 0.2
w = np.full(20_000, 3.0)
for rate in peak * cosine:
    w -= rate * (w + rng.normal(size=w.shape))
check("the last loss, by experiment", 0.5 * (w**2).mean(), expected_losses(peak * cosine)[-1], 0.03)
loss, h = 0.5 * 3**2, 1
slope = -2 * h * (1 - peak * h) * loss + h * peak
check_gradient("the slope in the rate", [slope], lambda rate: expected_losses(rate)[0], np.r_[peak])
check("the floor", expected_losses([peak] * 300)[-1], peak / (2 * (2 - peak)))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the schedules
fig, (left, right) = plt.subplots(1, 2)
for name, share, colour, line in (
    ("constant, high", np.ones(300), style.GREY, ":"),
    ("constant, low", np.full(300, 0.04), style.GREEN, "-."),
    ("cosine", cosine, style.BLUE, "-"),
    ("linear", linear, style.ORANGE, "--"),
):
    left.plot(range(1, 301), share, line, color=colour)
    right.semilogy(range(1, 301), expected_losses(peak * share), line, color=colour, label=name)
left.set(title="Four schedules", xlabel="step", ylabel="share of the peak rate")
right.set(title="Their loss on the noisy parabola", xlabel="step", ylabel="expected loss")
right.legend()
plt.show()

# %% [markdown]
# The scheduled runs fall as fast as the high rate, and then ride the floor downwards as it sinks.
# This is why a training curve takes a late dip, and why half way through a long run is often worse
# than the end of a run planned to be half as long.
#
# ### In C

# %%
show_c("optimisers/schedule.c", "qp_cosine_schedule", "qp_linear_schedule")

# %%
check_c("cosine", shares(c.cosine_schedule, 5, 2), shares(cosine_schedule, 5, 2))
check_c("linear", shares(c.linear_schedule, 5, 2, 0.4), shares(linear_schedule, 5, 2, 0.4))

# %% [markdown]
# A schedule costs a few dozen multiply-adds a *step*, not a weight. It saves nothing: it is a
# function of the step's number, so a board that resumes from a checkpoint finds its rate again.
#
# ### The usual mistake
#
# Being off by one. Counting the steps that remain as $n - s$ looks natural, and gives the last step
# a rate of zero: a whole batch is computed and thrown away. No loss curve would show it.

# %%
with caught("a cool-down that ends a step early"):
    early = np.where(warming, rising, np.minimum(1, (steps - step) / (cooldown * steps)))
    check("linear, by hand", early, [0.5, 1, 1, 1, 0.5])

# %% [markdown]
# ### Exercise
#
# A weight with a small, steady gradient travels a distance proportional to the sum of all the
# rates. For a long run without warm-up, what is the mean share under each schedule? Which
# cool-down makes them equal?
#
# <details><summary>Answer</summary>
#
# The cosine's first and second quarter-waves cancel, so its mean share is $1/2$. The linear
# schedule spends $1 - \kappa$ of the run at 1 and $\kappa$ of it at a mean of $1/2$, which makes
# $1 - \kappa/2$. They are equal at $\kappa = 1$. At $\kappa = 0.7$ the linear schedule travels 30%
# further from the same peak, so a peak tuned for one schedule is not tuned for the other.
#
# </details>

# %% [markdown]
# ## The whole step
#
# The order is: gradient, clip, rate, momentum, move. These few lines, made only of the functions
# written above and the last notebook's network, are the entire training loop of `classic`. They
# must reproduce the package's.

# %%
w, m = w0.copy(), np.zeros_like(w0)
losses = []
for step, batch in zip(range(1, small.steps + 1), batches(small, klingon), strict=False):
    loss, g = loss_and_g(batch, w)
    g = clipped(g, small.clip)
    rate = small.learning_rate * cosine_schedule(step, small.steps, small.warmup_steps)
    sgd_update(w, m, g, rate, small.momentum)
    losses.append(loss)

trainer = Trainer(small, klingon)
check("every loss", losses, [trainer.step() for _ in range(small.steps)])
check("the last weights", w, trainer.weights)
table(
    ["Training loss, in numpy", "nats per character"],
    [
        [f"guessing among {small.symbols} symbols", f"{np.log(small.symbols):.2f}"],
        ["the first step", f"{losses[0]:.2f}"],
        [f"the last 20 of {small.steps} steps", f"{np.mean(losses[-20:]):.2f}"],
    ],
)

# %% [markdown]
# It learns, but every weight still shares one rate, however rare its symbol. The next notebook
# gives each weight a rate of its own, and then each direction of each matrix.
#
# Next: [11 · AdamW, Muon and a race](11_adamw_and_muon.ipynb)
