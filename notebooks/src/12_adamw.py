# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 12 · AdamW
#
# The plainest update, called SGD, is $w \leftarrow w - \eta\,g$. Here $g$ is short for
# $\mathrm{d}w$, and $\eta$ is a small number, the learning *rate*. So whatever has a small gradient
# learns slowly. **Adam** throws the gradient's size away and keeps its direction, weight by weight.
# What the W of AdamW adds is a side trip.
#
# **Short route:** 5 minutes, as far as the link to the next stop.

# %%
import matplotlib.pyplot as plt
import numpy as np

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
)
from qapla.model.optimisers import adamw, sgd
from qapla.model.trunk.softmax import softmax_forward

check_parameters()
style.use_style()
klingon = load_corpus()
rng = np.random.default_rng(11)

# %% [markdown] tags=["derives:adamw"]
# ## Adam
#
# A common letter's weights get gradients dozens of times larger than a rare letter's. Adam
# measures each weight's typical gradient and divides by it. It keeps two arrays of $w$'s shape,
# both starting at zero: $m$, a running mean of the gradient, and $v$, a running mean of its square.
# Every operation is entry by entry. Steps are counted by $s$, from 1, and $\beta^s$ is a power.
#
# $$
# \begin{aligned}
# m_s &= \beta_1 m_{s-1} + (1 - \beta_1)\,g_s & \hat m_s &= m_s / (1 - \beta_1^s) \\
# v_s &= \beta_2 v_{s-1} + (1 - \beta_2)\,g_s^2 & \hat v_s &= v_s / (1 - \beta_2^s) \\
# w_s &= w_{s-1} - \eta\,\frac{\hat m_s}{\sqrt{\hat v_s + \epsilon^2}}
# \end{aligned}
# $$
#
# We use $\beta_1 = 0.9$ and $\beta_2 = 0.99$, and $\epsilon = 10^{-8}$ avoids dividing by zero.
#
# **Why the root.** Multiply all of one weight's gradients by 1,000. Then $\hat m$ and
# $\sqrt{\hat v}$ both grow 1,000 times, and the step does not change. The rare letter moves as fast
# as the common one, and $\eta$ is simply a distance.
#
# **Why the hats.** The means start at zero, so at first they are too small: after one step $m$ is
# only $0.1\,g$. Dividing by $1 - \beta_1^s$ makes up for that.
#
# The program starts from small random weights, since channels that start equal would get
# equal gradients and stay equal. It repeats this update on random windows of the text. Over the
# last 70% of the steps its rate falls to zero, which quietens the batches' noise.

# %%
explains("initial_weights", "adam_update", "train")

# %% [markdown]
# **The short route** leads to [21 · Sampling](21_sampling.ipynb). The rest of this notebook is a
# side trip.

# %% [markdown]
# ## Adam by hand
#
# One weight has the gradients 2 and then $-1$.
#
# | | Step 1 | Step 2 |
# |:--|:--|:--|
# | $m$ | $0.1 \cdot 2 = 0.2$ | $0.9 \cdot 0.2 + 0.1 \cdot (-1) = 0.08$ |
# | $\hat m$ | $0.2/(1 - 0.9) = 2$ | $0.08/(1 - 0.81) = 0.421$ |
# | $v$ | $0.01 \cdot 4 = 0.04$ | $0.99 \cdot 0.04 + 0.01 \cdot 1 = 0.0496$ |
# | $\hat v$ | $0.04/(1 - 0.99) = 4$ | $0.0496/(1 - 0.9801) = 2.492$ |
# | $\hat m/\sqrt{\hat v}$ | $2/2 = 1$ | $0.421/1.579 = 0.267$ |
#
# The first step is exactly $\eta$ long. The second is shorter, because the gradients disagree.
#
# ### Derivation
#
# **Where the hats come from.** Substitute $m$'s rule into itself. A gradient enters with the
# factor $1 - \beta_1$ and is multiplied by $\beta_1$ at every later step, so
#
# $$
# m_s = \sum_{k=0}^{s-1} (1 - \beta_1)\,\beta_1^k\;g_{s-k} .
# $$
#
# In a true mean the factors add up to 1. These add up, by the geometric sum, to
# $(1 - \beta_1)(1 - \beta_1^s)/(1 - \beta_1) = 1 - \beta_1^s$; the missing $\beta_1^s$ went to the
# zero that $m$ started from. Dividing by $1 - \beta_1^s$ repairs that, and the same argument holds
# for $v$. So $\hat m$ is a weighted mean of roughly the last $1/(1 - \beta_1) = 10$ gradients, and
# $\hat v$ of the last 100 squares.
#
# **What is left.** If the gradients have mean $\bar g$ and variance $\sigma^2$, their mean square
# is $\bar g^2 + \sigma^2$, so $\hat m/\sqrt{\hat v} \approx \bar g/\sqrt{\bar g^2 + \sigma^2}$. A
# weight moves at full speed when the batches agree about it, and slows as they begin to differ.
#
# ### In numpy
#
# With arrays for $w$, $m$ and $v$ the equations need no change. Here is the hand case, beside a
# second weight whose gradients are a thousand times smaller.

# %%
rate, beta1, beta2, epsilon = 0.1, 0.9, 0.99, 1e-8
by_hand = np.array([[2.0, 0.002], [-1.0, -0.001]])  # a row for each step

m, v = np.zeros(2), np.zeros(2)
for step, g in enumerate(by_hand, 1):
    m = beta1 * m + (1 - beta1) * g
    v = beta2 * v + (1 - beta2) * g**2
    mhat = m / (1 - beta1**step)
    vhat = v / (1 - beta2**step)
    direction = mhat / np.sqrt(vhat + epsilon**2)
    show(mhat=mhat, direction=direction)


# %%
def adam_update(w, m, v, g, rate, beta1, beta2, step):
    m += (1 - beta1) * (g - m)  # the same means, written to work in place
    v += (1 - beta2) * (g**2 - v)
    w -= rate * m / (1 - beta1**step) / np.sqrt(v / (1 - beta2**step) + epsilon**2)


# %% [markdown]
# ### Checks
#
# A real problem to try it on: predict the next Klingon character from the current one alone. The
# weights are a $[V, V]$ table of logits, a row for each current character. If $n_{ij}$ is the share
# of all pairs in which $j$ follows $i$, and $n_i$ is the sum of row $i$, then the loss is
# $-\sum_{ij} n_{ij} \log p_{ij}$, and [notebook 03](03_softmax_cross_entropy.ipynb)'s "probability
# minus target" becomes $g_{ij} = n_i\,p_{ij} - n_{ij}$. A row's gradient is proportional to how
# common its character is.

# %%
text = klingon.alphabet.encode(klingon.train)
size = len(klingon.alphabet)
n = np.zeros((size, size))
np.add.at(n, (text[:-1], text[1:]), 1 / (len(text) - 1))
n_row = n.sum(axis=1, keepdims=True)


def table_loss(w):
    return -(n * np.log(softmax_forward(w))).sum()


def table_gradient(w):
    return n_row * softmax_forward(w) - n


def fit_table(update, steps=60):
    w, m, v = np.zeros((3, size, size))
    for step in range(1, steps + 1):
        update(w, m, v, table_gradient(w), step)
    return w


somewhere = rng.normal(size=(size, size))
check_gradient("the table's g", table_gradient(somewhere), table_loss, somewhere)

by_adam = fit_table(lambda w, m, v, g, step: adam_update(w, m, v, g, 0.6, 0.9, 0.99, step))
theirs = fit_table(lambda w, m, v, g, step: adamw.adamw_update(w, m, v, g, 0.6, 0.9, 0.99, 0, step))
check("60 steps against the package", by_adam, theirs)
check("mhat is a weighted mean", mhat, np.average(by_hand, axis=0, weights=[beta1, 1]))
check("the gradient's size does not matter", direction[1], direction[0], 1e-9)

# %% [markdown]
# No table can beat the counted shares themselves, $p_{ij} = n_{ij}/n_i$. Here is how far each row
# still is from that, with each optimiser at about its best rate. Rows with nothing to decide, such
# as `c`, which only `h` follows, are left out.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Fitting the table with SGD too, and drawing each row's loss
by_sgd = fit_table(lambda w, m, v, g, step: sgd.sgd_update(w, m, g, 80, 0.9, 0))
counted = n / n_row
has_choice = counted.max(axis=1) < 0.9

fig, ax = plt.subplots()
for name, w, marker in (("Adam", by_adam, "o"), ("SGD with momentum", by_sgd, "s")):
    ratio = np.where(n > 0, counted / softmax_forward(w), 1)
    excess = (counted * np.log2(ratio)).sum(axis=1)
    ax.loglog(100 * n_row[has_choice], excess[has_choice], marker, ms=5, label=name)
for character, name in {";": "semicolon", "Q": "Q", "a": "a", " ": "space"}.items():
    row = klingon.alphabet.characters.index(character)
    place = (100 * n_row[row, 0], excess[row])
    ax.annotate(name, place, (0, 7), textcoords="offset points", ha="center")
ax.set(title="Each character's row after 60 steps (numpy)", xlabel="share of the text (%)")
ax.set(ylabel="loss above the best possible (bits)", xmargin=0.08, ymargin=0.12)
ax.legend()
plt.show()

# %% [markdown]
# SGD's rate has to suit the commonest characters, so the rarer a character is, the less it has
# learned. Under Adam, the rare are fitted about as well as the common.
#
# ### In C
#
# The chip has no single instruction that divides or takes a root. That is why $\epsilon$ is *under*
# the root here, where most libraries add it afterwards: one reciprocal square root then does both
# jobs. `kept` is the weight decay of the next section.

# %%
show_c("optimisers/adamw.c", "qp_adamw_update")

# %%
c = c_layers()
w, m, v = np.zeros((3, 2), np.float32)
for step, g in enumerate(by_hand.astype(np.float32), 1):
    c.adamw_update(w, m, v, g, rate, beta1, beta2, 0.0, step, 2)
check_c("w after two steps", w, -rate * (1 + direction))

# %% [markdown]
# A weight costs about twenty multiply-adds, half of them in the reciprocal square root, and two
# stored numbers to SGD's one. No activations are saved.
#
# ### The usual mistake
#
# Leaving the hats off. With our $\beta$s the two errors happen to cancel at step 1, where
# $0.1/\sqrt{0.01} = 1$. But $m$ fills up ten times faster than $v$, and a dozen steps later the
# moves are twice as long as they should be. A steady gradient shows it: every move should be
# $\eta$.

# %%
s = np.arange(1, 21)
without_hats = (1 - beta1**s) / np.sqrt(1 - beta2**s)  # m / sqrt(v) when every gradient is 1
check("the first step", without_hats[0], 1.0)
with caught("no correction for starting at zero"):
    check("twenty steps", without_hats, np.ones(20))


# %% [markdown]
# ### Exercise
#
# Differentiate Adam's direction.


# %% tags=["exercise"]
def direction_forward(mhat, vhat):
    return mhat / np.sqrt(vhat)


def direction_backward(du, mhat, vhat):
    dmhat = ...
    dvhat = ...
    return dmhat, dvhat


check_answer(direction_backward, direction_forward, mhat=(3,), vhat=np.array([0.5, 1.0, 4.0]))


# %% [markdown]
# <details><summary>Hint</summary>
#
# Write it as $\hat m \, \hat v^{-1/2}$.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def direction_backward(du, mhat, vhat):
#     dmhat = du / np.sqrt(vhat)
#     dvhat = -du * mhat / (2 * vhat**1.5)
#     return dmhat, dvhat
# ```
#
# Both blow up as $\hat v$ nears zero, which $\epsilon$ prevents.
#
# </details>

# %% [markdown]
# ## Decoupled weight decay: the W in AdamW
#
# A large model can learn a small corpus by heart. Weight decay shrinks every weight a little at
# each step, so that only those which the gradient keeps asking for survive. It is `best`'s main
# defence against memorising. With $u$ the optimiser's direction and $\lambda$ the decay,
#
# $$
# w_s = (1 - \eta\lambda)\,w_{s-1} - \eta\,u_s .
# $$
#
# ### By hand
#
# Two weights are 2 and 0.02, and the loss does not care about either, so $u = 0$. With $\eta = 0.1$
# and $\lambda = 0.5$ each keeps 95% of itself: they become 1.9 and 0.019.
#
# ### Derivation
#
# The classical way to prefer small weights is to add a penalty to the loss,
# $L + \tfrac{\lambda}{2}\sum_i w_i^2$. Only one term of the sum holds $w_j$, so entry $j$ of the
# gradient gains $\lambda w_j$, and the whole gradient becomes $g + \lambda w$. Plain descent on it
# is
#
# $$
# w - \eta\,(g + \lambda w) = (1 - \eta\lambda)\,w - \eta\,g ,
# $$
#
# so there, penalty and decay are one thing. Hand the same gradient to Adam, though, and the
# penalty is divided by $\sqrt{\hat v}$ with everything else. A weight then shrinks by
# $\eta\lambda/\sqrt{\hat v}$ of itself a step: hardly at all if its gradients are large, and
# violently if they are small. In the hand case the penalty is the only gradient, and Adam's first
# move is always $\eta$, so the weights become 1.9 and $-0.08$: the small one is thrown past zero.
# *Decoupling* keeps the decay out of $m$ and $v$, so that it means the same for every weight. All
# three of our optimisers decay this way.
#
# ### In numpy, with checks


# %%
def adamw_update(w, m, v, g, rate, beta1, beta2, decay, step):
    kept = 1 - rate * decay
    w *= kept
    adam_update(w, m, v, g, rate, beta1, beta2, step)


def penalised_update(w, m, v, g, rate, beta1, beta2, decay, step):
    adam_update(w, m, v, g + decay * w, rate, beta1, beta2, step)


def one_step(update, dtype=np.float64, *count):
    w, (m, v, g) = np.array([2, 0.02], dtype), np.zeros((3, 2), dtype)
    update(w, m, v, g, 0.1, 0.9, 0.99, 0.5, 1, *count)
    return w


w = np.array([2, 0.02])
check_gradient("the penalty's gradient", 0.5 * w, lambda w: 0.5 / 2 * (w**2).sum(), w)
check("by hand", one_step(adamw_update), [1.9, 0.019])
check("against the package", one_step(adamw_update), one_step(adamw.adamw_update))
check_c("by hand", one_step(c.adamw_update, np.float32, 2), [1.9, 0.019])

# %% [markdown]
# In the C above, the decay is the factor `kept`: one more multiplication a weight, and nothing
# stored. Only matrices and tables decay. Gains, biases and the convolution's taps are too few to
# memorise anything, and a gain or a first tap is neutral at 1, not at 0.
#
# ### The usual mistake
#
# It is the penalty.

# %%
with caught("the decay added to the gradient"):
    check("by hand", one_step(penalised_update), [1.9, 0.019])

# %% [markdown]
# `quick` and `best` use AdamW for their tables and taps. For the blocks' matrices there is
# something better.
#
# Next: [13 · Muon, averaging and a race](13_muon_and_averaging.ipynb).
#
# ## References
#
# - Kingma and Ba (2014), [Adam: A Method for Stochastic
#   Optimization](https://arxiv.org/abs/1412.6980).
# - Loshchilov and Hutter (2017), [Decoupled Weight Decay
#   Regularization](https://arxiv.org/abs/1711.05101).
