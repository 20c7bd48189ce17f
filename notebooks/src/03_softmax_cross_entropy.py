# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 03 · Softmax and cross-entropy
#
# The backward pass starts where the forward pass ends, at the loss, so we start there too. At each
# position the network puts out one score for each symbol of the alphabet. **Softmax** turns the
# scores into probabilities, and **cross-entropy** measures how little of that probability went to
# the symbol that really came next.
#
# We derive softmax alone first, because attention will need it again. Then we join the two, and
# nearly everything cancels.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.analysis import style
from qapla.analysis.style import use_style
from qapla.corpus import load_corpus
from qapla.engine.layers import c_layers
from qapla.model.layers import cross_entropy, softmax
from qapla.notebook import check_parameters
from qapla.teaching import cost, show, show_c
from qapla.teaching.checks import blank_like, caught, check, check_c, check_gradient
from qapla.teaching.drawing import BACKWARD, FORWARD, draw_matrix, letters

check_parameters()
use_style()
rng = np.random.default_rng(3)
c = c_layers()

# %% [markdown] tags=["derives:softmax", "derives:cross_entropy"]
# ## Softmax
#
# Scores can be any real numbers, but probabilities must be positive and add up to 1. Softmax makes
# them positive with an exponential and then divides by the total. For one row of scores $s$, of
# shape $[V]$, it gives a row $p$ of the same shape:
#
# $$
# p_i = \frac{e^{s_i}}{Z}, \qquad Z = \sum_k e^{s_k} .
# $$
#
# ### By hand
#
# The model has read `Qapl`. To keep things small, suppose the alphabet has four symbols, and it
# scores them like this:
#
# | next symbol | `a` | `I` | `'` | `Q` | total |
# |:--|--:|--:|--:|--:|--:|
# | score $s_i$ | 1 | 2 | 0 | −1 | |
# | $e^{s_i}$ | 2.718 | 7.389 | 1.000 | 0.368 | 11.475 |
# | $p_i$ | 0.237 | 0.644 | 0.087 | 0.032 | 1 |

# %%
symbols = ["a", "I", "'", "Q"]
scores = np.array([1.0, 2.0, 0.0, -1.0])

e = np.exp(scores)
total = e.sum()
p = e / total

check("the table above", p, [0.237, 0.644, 0.087, 0.032], 1e-3)

# %% [markdown]
# Only the differences between scores matter. Subtracting a constant $m$ from all of them multiplies
# the top and the bottom of the fraction by $e^{-m}$, which cancels. That is useful, since $e^{89}$
# is already too large for float32: we subtract the largest score, and no exponential exceeds 1. The
# function is unchanged, so its derivative is too, and the derivation can ignore the shift.


# %%
def softmax_forward(scores):
    e = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


check("scores + 1000", softmax_forward(scores + 1000), p)

# %% [markdown]
# ### One output, one input
#
# How does $p_i$ change with $s_j$? The score $s_j$ is always in the denominator, and it is in the
# numerator only when $i = j$:
#
# $$
# \frac{\partial e^{s_i}}{\partial s_j} = [i = j] \, e^{s_i},
# \qquad
# \frac{\partial Z}{\partial s_j} = \sum_k [k = j] \, e^{s_k} = e^{s_j} .
# $$
#
# Put both into the quotient rule, split the fraction, and recognise each $e^{s}/Z$ as a
# probability:
#
# $$
# \begin{aligned}
# \frac{\partial p_i}{\partial s_j}
# &= \frac{[i = j] \, e^{s_i} \cdot Z - e^{s_i} \cdot e^{s_j}}{Z^2} \\
# &= [i = j] \, \frac{e^{s_i}}{Z} - \frac{e^{s_i}}{Z} \, \frac{e^{s_j}}{Z} \\
# &= [i = j] \, p_i - p_i \, p_j .
# \end{aligned}
# $$
#
# The table of all these derivatives, with a row for each output and a column for each input, is the
# **Jacobian**. Here it is a diagonal matrix less a table of products. In our example, raising the
# score of `a` raises its own probability at the rate $0.237 - 0.237^2 = 0.18$, and lowers that of
# `I` at the rate $0.644 \cdot 0.237 = 0.15$.

# %%
jacobian = np.diag(p) - np.outer(p, p)
check("the columns add up to zero", jacobian.sum(axis=0), np.zeros(4))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the Jacobian
fig, axes = plt.subplots(1, 3, figsize=(9, 3.2))
parts = {
    "through the numerator: $[i=j]\\,p_i$": np.diag(p),
    "through the total: $-p_i\\,p_j$": -np.outer(p, p),
    "their sum, the Jacobian": jacobian,
}
for ax, (title, part) in zip(axes, parts.items(), strict=True):
    draw_matrix(ax, part, title, rows=symbols, columns=symbols, xlabel="score j", limit=p.max())
axes[0].set_ylabel("probability i")
plt.show()

# %% [markdown]
# Read down a column of the Jacobian to see what raising one score does: its own probability rises,
# and all the others fall. Each column adds up to zero, because the probabilities must still add up
# to 1.
#
# ### Summing over the outputs
#
# The backward function is given $\mathrm{d}p$ and must return $\mathrm{d}s$. Score $j$ reaches the
# loss through every probability, so we sum over them all:
#
# $$
# \begin{aligned}
# \mathrm{d}s_j
# &= \sum_i \mathrm{d}p_i \, \bigl( [i = j] \, p_i - p_i \, p_j \bigr)
# && \text{the chain rule} \\
# &= \sum_i \mathrm{d}p_i \, [i = j] \, p_i - \sum_i \mathrm{d}p_i \, p_i \, p_j
# && \text{split the sum} \\
# &= \mathrm{d}p_j \, p_j - p_j \sum_i \mathrm{d}p_i \, p_i
# && \text{the bracket keeps one term} \\
# &= p_j \Bigl( \mathrm{d}p_j - \sum_i \mathrm{d}p_i \, p_i \Bigr) .
# \end{aligned}
# $$
#
# The remaining sum does not depend on $j$. It is one number for the whole row, the average of
# $\mathrm{d}p$ weighted by $p$. For many rows at once, with that number broadcast along each row,
#
# $$
# \boxed{\; \mathrm{d}s = p \odot \bigl( \mathrm{d}p - \operatorname{rowsum}(\mathrm{d}p \odot p)
# \bigr) \;}
# $$
#
# Probability can only be moved from one symbol to another, so what counts is whether a symbol's
# $\mathrm{d}p$ is above or below the average.
#
# ### In numpy
#
# First in small steps, undoing the three lines `e`, `total`, `p` from last to first. `e` was used
# twice, in the numerator and in the total, so it collects two gradients.

# %%
dp = np.array([1.0, 0.0, 2.0, -1.0])  # any gradient from later in the network

de = dp / total  # p = e / total, through the numerator
dtotal = np.sum(dp * -e / total**2)  # and through the denominator, which every p shares
de = de + dtotal  # total = e.sum(): the backward of a sum is a copy
dscores = de * e  # e = exp(scores) is its own derivative

show(dscores=dscores)
check("small steps against the Jacobian", dscores, dp @ jacobian)

# %% [markdown]
# And collapsed. The Jacobian has $V^2$ entries, but this never builds it. No backward function in
# the project builds one: we only ever need its product with a gradient.


# %%
def softmax_backward(dp, p):
    return p * (dp - np.sum(dp * p, axis=-1, keepdims=True))


check("collapsed against small steps", softmax_backward(dp, p), dscores)

many_scores, many_dp = rng.normal(size=(2, 3, 5))
many_p = softmax_forward(many_scores)
many_dscores = softmax_backward(many_dp, many_p)


def loss_of_scores(scores):
    return np.sum(many_dp * softmax_forward(scores))


check_gradient("dscores", many_dscores, loss_of_scores, many_scores)
check("p against the package", many_p, softmax.softmax_forward(many_scores))
check("dscores against the package", many_dscores, softmax.softmax_backward(many_dp, many_p))

# %% [markdown]
# The firmware has softmax inside the two layers that use it. We will meet its forward pass below,
# and this backward formula in notebook 07.
#
#
# ### The usual mistake
#
# It is easy to treat softmax as if it worked entry by entry, and to keep only the diagonal of the
# Jacobian, $p_j (1 - p_j)$. That forgets that each score is in every other probability's
# denominator.

# %%
with caught("only the Jacobian's diagonal"):
    check_gradient("dscores", many_dp * many_p * (1 - many_p), loss_of_scores, many_scores)

# %% [markdown]
# ### Exercise
#
# Show that the entries of $\mathrm{d}s$ add up to zero, whatever $\mathrm{d}p$ is. What does that
# say about the forward function?
#
# <details><summary>Answer</summary>
#
# Write $m = \sum_i \mathrm{d}p_i \, p_i$. Then
# $\sum_j \mathrm{d}s_j = \sum_j p_j \, \mathrm{d}p_j - m \sum_j p_j = m - m = 0$. The sum of the
# entries is the rate at which the loss changes when all the scores rise together, and we saw that
# such a shift changes nothing. Whenever a forward function ignores some change to its input, the
# gradient has no part in that direction. The norms of notebook 06 are built on this.
#
# </details>

# %% [markdown]
# ## Cross-entropy
#
# The network's final scores are called `logits`, which we shorten to $z$ in equations. A batch has
# $N$ positions, so $z$ has shape $[N, V]$, and each position $n$ has a **target**, $y_n$ or
# `targets[n]`, the number of the symbol that came next. The loss is the mean surprise at the
# targets:
#
# $$
# p_n = \operatorname{softmax}(z_n), \qquad
# \ell_n = -\log p_{n, y_n}, \qquad
# L = \frac{1}{N} \sum_n \ell_n .
# $$
#
# Certainty of the right answer costs 0, and the cost grows without limit as its probability nears
# zero. With natural logarithms the unit is the *nat*; divide by $\log 2$ for *bits*. Guessing
# evenly among 32 symbols costs $\log 32 = 3.47$ nats, or 5 bits, which is what the first step of
# training should report.
#
# ### By hand
#
# `Qapl` goes on with `a`, which got probability 0.237, so $\ell_0 = -\log 0.237 = 1.44$. At the
# next position the model has read `Qapla` and has no idea: all four logits are 0, the target `'`
# gets $1/4$, and $\ell_1 = \log 4 = 1.39$. The mean is $L = 1.41$ nats.
#
# To compute it we do not take the logarithm of $p$, which may have been rounded to zero. The
# logarithm of a quotient is a difference, so
#
# $$
# \ell_n = -\log \frac{e^{z_{n, y_n}}}{Z_n} = \log Z_n - z_{n, y_n} .
# $$


# %%
def cross_entropy_forward(logits, targets):
    shifted = logits - logits.max(axis=-1, keepdims=True)
    e = np.exp(shifted)
    total = e.sum(axis=-1)
    losses = np.log(total) - shifted[np.arange(len(targets)), targets]
    return losses.mean(), e / total[:, None]


logits = np.array([[1.0, 2.0, 0.0, -1.0], [0.0, 0.0, 0.0, 0.0]])
targets = np.array([symbols.index("a"), symbols.index("'")])
loss, p = cross_entropy_forward(logits, targets)
show(p=p, loss=loss)

# %% [markdown]
# ### The derivation
#
# Logit $z_{nj}$ affects only its own position's loss, which enters the mean with weight $1/N$.
# Within that position only the target's probability appears, and the derivative of $-\log p$ is
# $-1/p$:
#
# $$
# \mathrm{d}p_{ni} = -\frac{1}{N} \, \frac{[i = y_n]}{p_{ni}} .
# $$
#
# Now feed this to softmax's backward formula. It needs the weighted average, in which the
# probabilities cancel and the bracket keeps one term:
#
# $$
# \sum_i \mathrm{d}p_{ni} \, p_{ni} = -\frac{1}{N} \sum_i [i = y_n] = -\frac{1}{N} .
# $$
#
# So
#
# $$
# \mathrm{d}z_{nj}
# = p_{nj} \Bigl( -\frac{1}{N} \frac{[j = y_n]}{p_{nj}} + \frac{1}{N} \Bigr)
# = \frac{p_{nj} - [j = y_n]}{N} .
# $$
#
# Let $Y$ be the $[N, V]$ matrix with a 1 at each row's target and 0 elsewhere, called *one-hot*.
# Then
#
# $$
# \boxed{\; \mathrm{d}z = \frac{p - Y}{N} \;}
# $$
#
# The gradient is **what the model predicted, less what happened**. For our first position it is
# $(0.237 - 1,\; 0.644,\; 0.087,\; 0.032) / 2$.
#
# ### In numpy
#
# In small steps, through the mean, the logarithm and softmax; then collapsed.

# %%
N = len(targets)
rows = np.arange(N)

dlosses = np.full(N, 1 / N)  # L = mean(losses)
dp = np.zeros_like(p)
dp[rows, targets] = dlosses * -1 / p[rows, targets]  # losses = -log(p at the target)
dlogits = softmax_backward(dp, p)  # p = softmax(logits)

show(dp=dp, dlogits=dlogits)


# %%
def cross_entropy_backward(p, targets):
    one_hot = np.eye(p.shape[-1])[targets]
    return (p - one_hot) / len(targets)


def loss_of_logits(logits):
    return cross_entropy_forward(logits, targets)[0]


check("collapsed against small steps", cross_entropy_backward(p, targets), dlogits)
check_gradient("dlogits", cross_entropy_backward(p, targets), loss_of_logits, logits)
check(
    "loss against the package", loss, cross_entropy.cross_entropy_forward(logits, targets)[0].mean()
)
check("dlogits against the package", dlogits, cross_entropy.cross_entropy_backward(p, targets))

# %% [markdown]
# The collapsed form is safer as well as shorter. The small steps divide by a probability that can
# be zero in float32, while every entry of $p - Y$ lies between −1 and 1. That is why the two
# operations are one layer.
#
# ### In C
#
# This is the firmware's own source. A few habits will make all the listings easy to read:
#
# - Arguments come in the order outputs, inputs, sizes. The caller owns all the memory.
# - A matrix is its rows laid end to end, so $p_{ni}$ is `p[n * vocabulary + i]`, and
#   `p += vocabulary` moves on to the next row.
# - `QP_EACH(i, n)` is a loop over `i` from 0 to `n - 1`, and helpers such as `qp_sum` and `qp_max`
#   do what they say to one row.
# - Everything is float32, and even `exp` and `log` are the engine's own. Notebook 14 explains why.

# %%
show_c("layers/cross_entropy.c", "qp_cross_entropy_forward", "qp_cross_entropy_backward")

# %% [markdown]
# The one-hot matrix is never built: one subtraction in each row does its work. We call these two
# functions on the example's numbers, with `scale` as $1/N$.

# %%
c_losses, c_p, c_dlogits = blank_like(targets, p, logits)
c.cross_entropy_forward(c_losses, c_p, np.float32(logits), np.uint16(targets), N, 4)
c.cross_entropy_backward(c_dlogits, c_p, np.uint16(targets), 1 / N, N, 4)

check_c("loss", c_losses.mean(), loss)
check_c("p", c_p, p)
check_c("dlogits", c_dlogits, dlogits)

# %% [markdown]
# We count cost in *multiply-adds*, the chip's basic step $a \cdot b + c$, with a lone
# multiplication counted as one, and in the floats saved for the backward pass. Counts are for one
# whole batch. This layer does one exponential and one multiplication for each logit going forward,
# and one multiplication going back. It saves $p$, but `logits`, `p` and `dlogits` can be one array,
# each overwriting the last.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The cost at each recipe's sizes
cost(
    "Softmax and cross-entropy",
    lambda s: {
        "exponentials, $NV$": s.N * s.V,
        "multiply-adds forward, $NV$": s.N * s.V,
        "multiply-adds backward, $NV$": s.N * s.V,
        "floats saved: $p$, $NV$": s.N * s.V,
    },
)

# %% [markdown]
# ### A picture: learning with this gradient alone
#
# We can already train something. Take a single row of logits, as the model's whole opinion of what
# follows the letter `t`, and step it against the gradient. The targets are all the characters that
# follow a `t` in the training text. They share the one row, so their gradients add, and the sum of
# $(p - Y)/N$ over them is $p$ less the frequency of each symbol. It is zero when the model's
# probabilities are the text's frequencies.

# %%
corpus = load_corpus()
V = len(corpus.alphabet)
text = corpus.alphabet.encode(corpus.train)
after_t = text[1:][text[:-1] == corpus.alphabet.encode("t")[0]]
frequency = np.bincount(after_t, minlength=V) / len(after_t)

row = np.zeros(V)
snapshots = {}
for step in range(201):
    _, predicted = cross_entropy_forward(np.tile(row, (len(after_t), 1)), after_t)
    snapshots[step] = predicted[0]
    row -= 3.0 * cross_entropy_backward(predicted, after_t).sum(axis=0)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the probabilities as they learn
commonest = np.argsort(-frequency)[:10]
names = letters(corpus.alphabet.characters[symbol] for symbol in commonest)
fig, axes = plt.subplots(1, 3, figsize=(9, 3), sharey=True)
for ax, step in zip(axes, (0, 2, 200), strict=True):
    ax.bar(names, frequency[commonest], color="#CCCCCC", label="frequency in the text")
    ax.plot(names, snapshots[step][commonest], "o", color=FORWARD, label="the model's p")
    ax.vlines(names, snapshots[step][commonest], frequency[commonest], BACKWARD, label="gradient")
    ax.set(title=f"after {step} steps", xlabel="character after t")
    ax.tick_params(axis="x", labelfontfamily=style.TEXT_FONT)
axes[0].set_ylabel("probability")
axes[2].legend()
plt.show()

# %%
check("learned probabilities against frequencies", snapshots[200], frequency, 0.02)

# %% [markdown]
# The gradient is the gap between dot and bar, and training closes it. The favourite is `l`, because
# `tlh` is a single Klingon consonant. The rest of the network exists to make the logits depend on
# more than one letter.
#
# ### The usual mistake
#
# The loss is a mean, and its $1/N$ is easily dropped. The gradient then points the right way but is
# $N$ times too long, so training may well work, until someone changes the batch size.

# %%
with caught("no division by N"):
    check_gradient("dlogits", p - np.eye(4)[targets], loss_of_logits, logits)

# %% [markdown]
# ### Exercise
#
# Derive $\mathrm{d}z$ again without softmax's Jacobian, from $\ell = \log Z - z_y$. Then say what
# happens to the gradient when the model is confidently wrong, with $p_y$ near 0.
#
# <details><summary>Answer</summary>
#
# $\partial \log Z / \partial z_j = (1/Z) \, e^{z_j} = p_j$, and
# $\partial z_y / \partial z_j = [j = y]$. The difference is $p_j - [j = y]$, and the mean supplies
# the $1/N$.
#
# When $p_y$ is near 0, the target's logit gets a gradient near $-1/N$, the strongest there is.
# Softmax alone would pass on almost nothing there, since the target's row of its Jacobian is
# proportional to $p_y$. The logarithm's $1/p_y$ cancels exactly that, so the worst predictions get
# the largest corrections.
#
# </details>
#
# Next: [04 · Linear and ReLU](04_linear_and_relu.ipynb) carries the gradient back through a matrix
# product.
