# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 11 · Clipping and schedules
#
# Momentum copes with valleys. A real training run needs two more things besides: **clipping**
# to cope with cliffs, and a **schedule** to cope with noise. With them we can write `classic`'s
# whole training loop.
#
# The symbols are those of [notebook 10](10_sgd.ipynb): weights $w$, gradient $g$, step $s$ from 1,
# rate $\eta$, momentum $\mu$, and $h$ for the curvature of a parabola.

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
    explains,
    load_corpus,
    show,
    show_c,
    style,
    table,
    would_change,
)
from qapla.model.batches import batches
from qapla.model.initialise import initial_weights
from qapla.model.layout import make_layout
from qapla.model.network import batch_loss, loss_and_gradients
from qapla.model.optimisers import clip, schedule, sgd
from qapla.model.training import Trainer

check_parameters()
style.use_style()
c = c_layers()
klingon = load_corpus()
rng = np.random.default_rng(1701)

# %% [markdown] tags=["derives:clip"]
# ## Clipping
#
# A real loss is not a parabola. Its curvature changes from place to place, and now and then a batch
# lands on a cliff and returns a gradient many times the usual size. One step along it can undo
# hundreds of good ones, and momentum keeps repeating that step. Clipping puts a limit $\ell$ on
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
# Among vectors of length $r$, the closest to $g$ points the same way, and is
# $\bigl\lvert r - \lVert g\rVert \bigr\rvert$ from it. So the closest that is no longer than $\ell$
# has $r = \min(\ell, \lVert g\rVert)$, which is the rule.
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
# The norm has a meaning that can be measured. By the first equation of notebook 10, it is the
# slope of the loss in the direction of $g$. So take a real network, a small version of `classic`,
# walk a little way along its clipped gradient, and let central differences find the slope.

# %%
classic = load_recipe("classic")
small = classic.replace(width=16, feed_forward=32, context=16, steps=150, learning_rate=0.1)
small = klingon.fit(small)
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
# Differentiate the clipping itself, for a `g` that is over the limit.


# %% tags=["exercise"]
def shorten_forward(g, limit):
    norm = np.sqrt(g @ g)
    return limit * g / norm, norm


def shorten_backward(dy, g, limit, norm):
    dg = ...
    return dg


check_answer(shorten_backward, shorten_forward, g=(5,), limit=0.5)

# %% [markdown]
# <details><summary>Hint</summary>
#
# It is notebook 06's RMS norm, with a sum for the mean.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def shorten_backward(dy, g, limit, norm):
#     dg = limit / norm * (dy - g * (dy @ g) / norm**2)
#     return dg
# ```
#
# </details>


# %%
would_change("loss, dw = loss_and_gradients(")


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
# In a real network we know neither $h$ nor $\sigma$, so we keep only "high, then low", and the two
# shapes are conventions that work well. Both would reach zero on step $n + 1$, so the last real
# step still moves.
#
# Warm-up answers a different problem. The limit on $\eta h$ holds from the first step, when the
# curvature at the random starting point may be high and the optimiser's running sums have seen
# almost nothing. A few short steps let both settle.
#
# ### In numpy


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
    early = [linear_schedule(step + (step > 2), 5, 2, 0.4) for step in range(1, 6)]
    check("linear, by hand", early, [0.5, 1, 1, 1, 0.5])

# %% [markdown]
# ### Exercise
#
# Which rate makes the next expected loss least? Differentiate $L_s$, with $h = \sigma = 1$.


# %% tags=["exercise"]
def expected_forward(loss, rate):
    return (1 - rate) ** 2 * loss + rate**2 / 2


def expected_backward(dnext, loss, rate):
    dloss = ...
    drate = ...
    return dloss, drate


check_answer(expected_backward, expected_forward, loss=(3,), rate=(3,))

# %% [markdown]
# <details><summary>Hint</summary>
#
# The rate is in both terms.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def expected_backward(dnext, loss, rate):
#     dloss = dnext * (1 - rate) ** 2
#     drate = dnext * (rate - 2 * (1 - rate) * loss)
#     return dloss, drate
# ```
#
# `drate` is zero at $\eta = 2L / (1 + 2L)$. Once the loss is small, the best rate falls in
# proportion to it.
#
# </details>


# %%
explains("rate = RATE")


# %% [markdown]
# ## The whole step
#
# The order is: gradient, clip, rate, momentum, move. These few lines, made only of the functions
# written above, notebook 10's update and notebook 9's network, are the entire training loop of
# `classic`. They must reproduce the package's.

# %%
w, m = w0.copy(), np.zeros_like(w0)
losses = []
for step, batch in zip(range(1, small.steps + 1), batches(small, klingon), strict=False):
    loss, g = loss_and_g(batch, w)
    g = clipped(g, small.clip)
    rate = small.learning_rate * cosine_schedule(step, small.steps, small.warmup_steps)
    sgd.sgd_update(w, m, g, rate, small.momentum, 0)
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
# It learns, but every weight still shares one rate, however rare its symbol.
#
# Next: [12 · AdamW](12_adamw.ipynb)
#
# ## References
#
# - Pascanu, Mikolov and Bengio (2013), [On the difficulty of training Recurrent Neural
#   Networks](https://arxiv.org/abs/1211.5063). Clipping by the norm.
