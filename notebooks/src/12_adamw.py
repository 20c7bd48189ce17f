# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 12 · AdamW
#
# SGD moves each weight in proportion to its gradient, so whatever has a small gradient learns
# slowly. **Adam** throws the gradient's size away and keeps its direction, weight by weight. We
# derive it, and then add **weight decay** in the one place where it works as meant.
#
# The symbols are those of [notebook 10](10_sgd.ipynb): weights $w$, gradient $g$, step $s$ from 1,
# rate $\eta$, momentum $\mu$ and decay $\lambda$.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.analysis import style
from qapla.corpus import load_corpus
from qapla.engine.layers import c_layers
from qapla.model.layers.softmax import softmax_forward
from qapla.model.optimisers import adamw, sgd
from qapla.notebook import check_parameters
from qapla.teaching import caught, check, check_c, check_gradient, show, show_c

check_parameters()
style.use_style()
c = c_layers()
klingon = load_corpus()
rng = np.random.default_rng(11)

# %% [markdown] tags=["derives:adamw"]
# ## Adam
#
# A common letter's weights get gradients dozens of times larger than a rare letter's. Adam
# measures each weight's typical gradient and divides by it. It keeps two arrays of $w$'s shape,
# both starting at zero: $m$, a running mean of the gradient, and $v$, a running mean of its square.
# Every operation is entry by entry.
#
# $$
# \begin{aligned}
# m_s &= \beta_1 m_{s-1} + (1 - \beta_1)\,g_s & \hat m_s &= m_s / (1 - \beta_1^s) \\
# v_s &= \beta_2 v_{s-1} + (1 - \beta_2)\,g_s^2 & \hat v_s &= v_s / (1 - \beta_2^s) \\
# w_s &= w_{s-1} - \eta\,\frac{\hat m_s}{\sqrt{\hat v_s + \epsilon^2}}
# \end{aligned}
# $$
#
# Our recipes use $\beta_1 = 0.9$ and $\beta_2 = 0.99$, and $\epsilon = 10^{-8}$ only keeps a weight
# with no gradient from dividing zero by zero.
#
# ### By hand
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
# **Where the hats come from.** Unroll $m$ as we did for momentum. A gradient enters with the factor
# $1 - \beta_1$ and is multiplied by $\beta_1$ at every later step, so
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
# **Why the root.** Multiply all of one weight's gradients by any $k > 0$. Then $\hat m$ grows $k$
# times and $\hat v$ grows $k^2$ times, so $\hat m/\sqrt{\hat v}$ does not change. The rare letter
# moves as fast as the common one, and $\eta$ is now simply a distance, in the weight's own units.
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


def fit(update, steps=60):
    w, m, v = np.zeros((3, size, size))
    for step in range(1, steps + 1):
        update(w, m, v, table_gradient(w), step)
    return w


somewhere = rng.normal(size=(size, size))
check_gradient("the table's g", table_gradient(somewhere), table_loss, somewhere)

by_adam = fit(lambda w, m, v, g, step: adam_update(w, m, v, g, 0.6, 0.9, 0.99, step))
theirs = fit(lambda w, m, v, g, step: adamw.adamw_update(w, m, v, g, 0.6, 0.9, 0.99, 0, step))
check("60 steps against the package", by_adam, theirs)
check("mhat is a weighted mean", mhat, np.average(by_hand, axis=0, weights=[beta1, 1]))
check("the gradient's size does not matter", direction[1], direction[0], 1e-9)

# %% [markdown]
# No table can beat the counted shares themselves, $p_{ij} = n_{ij}/n_i$. Here is how far each row
# still is from that, with each optimiser at about its best rate. Rows with nothing to decide, such
# as `c`, which only `h` follows, are left out.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Fitting the table with SGD too, and drawing each row's loss
by_sgd = fit(lambda w, m, v, g, step: sgd.sgd_update(w, m, g, 80, 0.9, 0))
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
# A row of the embedding has had no gradient for ten thousand steps, and then gets one, $g$. How far
# does it move on that step?
#
# <details><summary>Answer</summary>
#
# By now the corrections are 1, so $\hat m = (1 - \beta_1)\,g$ and $\hat v = (1 - \beta_2)\,g^2$.
# The move is $\eta\,(1 - \beta_1)/\sqrt{1 - \beta_2}$, which is $\eta$ for our values, for any $g$
# well above $\epsilon$. With the popular $\beta_2 = 0.999$ it would be $3.2\,\eta$. Adam's
# even-handedness also amplifies accidents.
#
# </details>

# %% [markdown]
# ## Decoupled weight decay: the W in AdamW
#
# A large model can learn a small corpus by heart. Weight decay shrinks every weight a little at
# each step, so that only those which the gradient keeps asking for survive. It is `best`'s main
# defence against memorising. Writing $u$ for the optimiser's direction, of $w$'s shape,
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
# It is the penalty. To see what it does over time, start many weights at 1 and give them gradients
# that are pure noise, loud for some and quiet for others. None has a reason to stay large.

# %%
with caught("the decay added to the gradient"):
    check("by hand", one_step(penalised_update), [1.9, 0.019])

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the weights under each rule
noise_sizes = np.array([0.1, 3, 30])
fig, axes = plt.subplots(1, 2, sharey=True, figsize=(style.WIDTH, 2.9))
titles = ("A penalty in the gradient", "Decoupled decay")
for ax, title, update in zip(axes, titles, (penalised_update, adamw_update), strict=True):
    w, (m, v) = np.ones((500, 3)), np.zeros((2, 500, 3))
    means = []
    for step in range(1, 401):
        update(w, m, v, noise_sizes * rng.normal(size=w.shape), 0.01, 0.9, 0.99, 0.5, step)
        means.append(w.mean(axis=0))
    for noise, mean, line in zip(noise_sizes, np.transpose(means), style.LINE_STYLES, strict=False):
        ax.plot(range(1, 401), mean, line, label=f"gradients of size {noise:g}")
    ax.set(title=title, xlabel="step")
axes[0].set(ylabel="mean of 500 weights")
axes[1].legend()
plt.show()

# %% [markdown]
# ### Exercise
#
# Under AdamW, how large can a weight grow if its gradient is steady? And if it gets no gradient,
# how long does it take to fade? Try $\eta = 0.01$ and $\lambda = 0.25$.
#
# <details><summary>Answer</summary>
#
# A steady gradient makes $|u| = 1$. The weight stops growing when the decay takes away what the
# step adds, $\eta\lambda\,|w| = \eta$, at $|w| = 1/\lambda = 4$. With no gradient it is multiplied
# by $(1 - \eta\lambda)^s \approx e^{-\eta\lambda s}$, so it fades over $1/(\eta\lambda) = 400$
# steps.
#
# </details>

# %% [markdown]
# `quick` and `best` use AdamW for their tables and taps. For the blocks' matrices there is
# something better.
#
# Next: [13 · Muon, averaging and a race](13_muon_and_averaging.ipynb)
