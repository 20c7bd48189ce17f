# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 05 · Embeddings
#
# The layers so far take vectors, and text is a list of symbol numbers. This notebook covers both
# ends of the network: the tables that turn symbols into vectors on the way in, and the head that
# turns vectors into logits on the way out.
#
# The arithmetic is the simplest we will meet. The care all goes into one question: what happens
# when the same numbers are used more than once?

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.analysis import style
from qapla.analysis.style import use_style
from qapla.corpus import load_corpus
from qapla.engine.layers import c_layers
from qapla.model.layers import embedding as lookup
from qapla.model.layers import head
from qapla.model.layers.cross_entropy import cross_entropy_backward, cross_entropy_forward
from qapla.model.presets import PRESETS
from qapla.notebook import check_parameters
from qapla.teaching import cost, show, show_c
from qapla.teaching.checks import blank_like, caught, check, check_c, check_gradient
from qapla.teaching.drawing import BACKWARD, NEUTRAL, draw_matrix, letters

check_parameters()
use_style()
rng = np.random.default_rng(5)
c = c_layers()

# %% [markdown] tags=["derives:embedding"]
# ## Looking up a symbol
#
# A symbol's number is only a name: symbol 20 is not twice symbol 10. So the model keeps a table,
# the `embedding`, $E$ for short, with a row of $D$ weights for each of the $V$ symbols, and
# replaces each symbol by its row. With $s_n$ the symbol at position $n$,
#
# $$
# \underset{[N,\,D]}{x}: \quad x_{nc} = E_{s_n, c},
# \qquad E \text{ of shape } [V, D] .
# $$
#
# Symbols are whole numbers and cannot be nudged, so they have no gradient. The backward pass ends
# here, with $\mathrm{d}E$.
#
# ### By hand
#
# Take the word `Qapla'`, a small alphabet, and rows of four numbers. The letter `a` comes twice, so
# its row is copied to positions 1 and 4.

# %%
alphabet = "\n'IQahlp"
word = "Qapla'"
symbols = np.array([alphabet.index(letter) for letter in word])
V, N, D = len(alphabet), len(word), 4

embedding = rng.integers(-3, 4, (V, D)).astype(float)
x = embedding[symbols]
show(symbols=symbols, x=x)

# %% [markdown]
# Suppose the network sends back $\mathrm{d}x_1 = (1, 2, 0, -1)$ for the first `a` and
# $\mathrm{d}x_4 = (3, -2, 1, 0)$ for the second. Raise the first number of `a`'s row by $h$. Both
# $x_{10}$ and $x_{40}$ rise by $h$, and the loss by $1h + 3h$. The same goes for each column, so
# that row's gradient is the sum, $(4, 0, 1, -1)$. The row of `I` was never read. Changing it
# changes nothing, and its gradient is zero.
#
# ### The derivation
#
# Pick one weight, $E_{vk}$. The output $x_{nc}$ *is* that weight if position $n$ holds symbol $v$
# and the column is $k$, and otherwise has nothing to do with it:
#
# $$
# \frac{\partial x_{nc}}{\partial E_{vk}} = [s_n = v] \, [c = k] .
# $$
#
# Sum over all outputs. The second bracket removes the sum over columns. The first cannot remove the
# sum over positions, because it may hold for several of them, or for none:
#
# $$
# \mathrm{d}E_{vk} = \sum_n \sum_c \mathrm{d}x_{nc} \, [s_n = v] \, [c = k] = \sum_n [s_n = v] \,
# \mathrm{d}x_{nk} .
# $$
#
# For the matrix form, let $M$ be the $[N, V]$ one-hot matrix of the symbols, $M_{nv} = [s_n = v]$.
# Multiplying by a one-hot row picks out a row, so the look-up is a linear layer in disguise,
# $x = ME$. Our sum is notebook 04's $\mathrm{d}w = x^\top \mathrm{d}y$ for that layer:
#
# $$
# \boxed{\; \mathrm{d}E = M^\top \mathrm{d}x,
# \qquad\text{that is,}\qquad
# \mathrm{d}E_v = \sum_{n \,:\, s_n = v} \mathrm{d}x_n \;}
# $$
#
# Forward, rows are *gathered* from the table. Backward, they are *scattered* to where they came
# from, and **added**.
#
# ### In numpy
#
# As a loop and as the matrix product; then collapsed. The product spends nearly all its time
# multiplying by zero, so the collapsed form is the loop, which numpy calls `np.add.at`.

# %%
dx = np.array(
    [[2, 0, -1, 1], [1, 2, 0, -1], [0, -1, 2, 1], [-2, 1, 1, 0], [3, -2, 1, 0], [1, 1, -3, 2]],
    float,
)

dembedding = np.zeros((V, D))
for n in range(N):
    dembedding[symbols[n]] += dx[n]

one_hot = np.eye(V)[symbols]
check("the look-up as a product", one_hot @ embedding, x)
check("the loop against the product", dembedding, one_hot.T @ dx)
check("the row of a, by hand", dembedding[alphabet.index("a")], [4, 0, 1, -1])


# %%
def embedding_backward(dx, index, rows):
    dtable = np.zeros((rows, dx.shape[-1]))
    np.add.at(dtable, index, dx)
    return dtable


def loss_of_embedding(embedding):
    return np.sum(dx * embedding[symbols])


check("collapsed against the loop", embedding_backward(dx, symbols, V), dembedding)
check_gradient("dembedding", dembedding, loss_of_embedding, embedding)
check("dembedding against the package", dembedding, lookup.embedding_backward(dx, symbols, V))

# %% [markdown]
# ### A picture: two rows meet

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the scatter
fig, (left, right) = plt.subplots(1, 2, figsize=(7, 3.6))
common = {"digits": 0, "limit": 4, "xlabel": "channel", "columns": range(D)}
draw_matrix(left, dx, "dx: a row for each position", rows=word, **common)
draw_matrix(
    right, dembedding, "dembedding: a row for each symbol", rows=letters(alphabet), **common
)
right.yaxis.tick_right()
for n, symbol in enumerate(symbols):
    repeated = word.count(word[n]) > 1
    line = {"arrowstyle": "-|>", "color": BACKWARD if repeated else NEUTRAL, "lw": 1 + repeated}
    right.annotate("", (-0.5, symbol), (D - 0.5, n), textcoords=left.transData, arrowprops=line)
fig.set_layout_engine("none")
plt.show()

# %% [markdown]
# Each position's gradient goes home to its symbol's row. The two heavy arrows arrive at the same
# row and are added; rows with no arrow stay zero. In a real batch a common letter's row collects
# many contributions.
#
# ### In C
#
# The C is our loop: a copy one way, an addition the other.

# %%
show_c("layers/embedding.c", "qp_embedding_forward", "qp_embedding_backward")

# %%
c_x, c_dembedding = blank_like(x, embedding)
c.embedding_forward(c_x, np.float32(embedding), np.uint16(symbols), N, D)
c.embedding_backward(c_dembedding, np.float32(dx), np.uint16(symbols), N, D)

check_c("x", c_x, x)
check_c("dembedding", c_dembedding, dembedding)

# %% [markdown]
# A look-up needs no multiply-adds at all, and saves no floats: only the symbols.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The cost at each recipe's sizes
cost(
    "One table",
    lambda s: {
        "additions backward, $ND$": s.N * s.D,
        "multiply-adds, were it done as $M^\\top \\mathrm{d}x$, $NVD$": s.N * s.V * s.D,
        "symbols saved, $N$": s.N,
    },
)

# %% [markdown]
# ### The usual mistake
#
# The natural numpy is `dembedding[symbols] += dx`, and it is wrong. numpy first reads all the
# indexed rows, then adds, then writes them all back, so the second `a` overwrites the first. A test
# in which no symbol repeats will never notice.

# %%
wrong = np.zeros((V, D))
wrong[symbols] += dx
show(row_of_a=wrong[alphabet.index("a")])

with caught("a repeated row overwritten"):
    check_gradient("dembedding", wrong, loss_of_embedding, embedding)

# %% [markdown]
# ### Exercise
#
# Which rows of $E$ get a gradient from the look-up in one step? What is the sum of all the rows of
# $\mathrm{d}E$?
#
# <details><summary>Answer</summary>
#
# Only the rows of symbols that occur in the batch, so a rare letter learns seldom. Every row of
# $\mathrm{d}x$ is added to exactly one row of $\mathrm{d}E$, so the two arrays have the same sum of
# rows. That is a quick test for the mistake above, which loses a row.
#
# </details>

# %% [markdown] tags=["derives:embedding"]
# ## Two more tables
#
# Every `a` now has the same vector, wherever it stands and whatever came before it. A recipe can
# add rows from two more tables to tell them apart. Writing position $t$ of window $b$ in place of
# $n$:
#
# $$
# x_{bt} = E_{s_{bt}} + P_t + G_{r_{bt}} .
# $$
#
# **Learned positions.** The table `position`, $P$, has shape $[T, D]$, a row for each place in the
# window.
#
# **The bigram table.** Much of spelling depends on the last two letters: after `tl`, expect `h`. A
# row for every pair would take $V^2$ rows, most of them for pairs that are rare or never occur. So
# the table `bigram`, $G$, has only $R$ rows, shape $[R, D]$, and a *hash* chooses among them. It
# numbers the pair, scrambles the number with a multiplication, and takes a remainder:
#
# $$
# r_{bt} = \left\lfloor \frac{(s_{b,t-1} V + s_{bt}) \cdot 2654435761 \bmod 2^{32}}{2^{16}}
# \right\rfloor
# \bmod R .
# $$
#
# A newline, symbol 0, stands in for whatever came before the window. `classic` has the first of
# these tables, and `quick` the second.
#
# ### By hand
#
# With $V = 8$ and $R = 6$, the pair `Qa` is number $3 \cdot 8 + 4 = 28$; the product, less
# multiples of $2^{32}$, is 1,309,757,276; dropping 16 bits leaves 19,985; and the remainder is
# row 5. Here is a batch of two windows, `Qapl` and `apla`, with one channel of a gradient that the
# network might send back:
#
# | letter | `Q` | `a` | `p` | `l` | `a` | `p` | `l` | `a` |
# |:--|--:|--:|--:|--:|--:|--:|--:|--:|
# | row of $P$, $t$ | 0 | 1 | 2 | 3 | 0 | 1 | 2 | 3 |
# | row of $G$, $r_{bt}$ | 0 | 5 | 3 | 3 | 5 | 3 | 3 | 4 |
# | $\mathrm{d}x$, channel 0 | 1 | 2 | 0 | −1 | 3 | 1 | 2 | −2 |
#
# Row 0 of $P$ went into the first letter of both windows, so its gradient is $1 + 3 = 4$. The pairs
# `ap` and `pl` *collide* in row 3 of $G$, and each occurs twice, so that row's gradient is
# $0 - 1 + 1 + 2 = 2$.

# %%
windows = ["Qapl", "apla"]
inputs = np.array([[alphabet.index(letter) for letter in window] for window in windows])
B, T = inputs.shape
R = 6

previous = np.pad(inputs, ((0, 0), (1, 0)))[:, :-1]
pair_rows = ((previous * V + inputs) * 2654435761 % 2**32 >> 16) % R
places = np.tile(np.arange(T), (B, 1))

show(places=places, pair_rows=pair_rows)
check("the table above", pair_rows, [[0, 5, 3, 3], [5, 3, 3, 4]])
check("rows against the package", pair_rows, lookup.bigram_index(inputs, V, R))

# %% [markdown]
# ### The derivation
#
# The three rows are added, and the backward of a sum is a copy, so each table receives the same
# $\mathrm{d}x$. The hash needs no derivative: it only chooses a row, and contains no weights. Each
# table is then a look-up with its own index:
#
# $$
# \frac{\partial x_{btc}}{\partial P_{uk}} = [t = u] \, [c = k],
# \qquad
# \frac{\partial x_{btc}}{\partial G_{jk}} = [r_{bt} = j] \, [c = k] .
# $$
#
# Multiply by $\mathrm{d}x_{btc}$ and sum over $b$, $t$ and $c$. In both, $[c = k]$ removes the sum
# over channels. For $P$ the other bracket removes the sum over places too, and for $G$ it stays:
#
# $$
# \boxed{\; \mathrm{d}P_u = \sum_b \mathrm{d}x_{bu}
# \qquad
# \mathrm{d}G_j = \sum_{b,\,t \,:\, r_{bt} = j} \mathrm{d}x_{bt} \;}
# $$
#
# So $\mathrm{d}P$ is $\mathrm{d}x$ summed over the windows of the batch. Pairs that collide share a
# row, exactly as both copies of `a` did.
#
# ### In numpy

# %%
position, bigram = rng.normal(size=(T, D)), rng.normal(size=(R, D))
batch_dx = rng.integers(-3, 4, (B, T, D)).astype(float)
batch_dx[..., 0] = [[1, 2, 0, -1], [3, 1, 2, -2]]


def embed(position, bigram):
    return embedding[inputs] + position + bigram[pair_rows]


dposition, dbigram = np.zeros((T, D)), np.zeros((R, D))
for b, t in np.ndindex(B, T):
    dposition[t] += batch_dx[b, t]
    dbigram[pair_rows[b, t]] += batch_dx[b, t]

assert dposition[0, 0] == 4 and dbigram[3, 0] == 2  # the two entries found by hand

# %%
check("dposition, collapsed", batch_dx.sum(axis=0), dposition)
check("dbigram, collapsed", embedding_backward(batch_dx, pair_rows, R), dbigram)
check_gradient("dposition", dposition, lambda p: np.sum(batch_dx * embed(p, bigram)), position)
check_gradient("dbigram", dbigram, lambda g: np.sum(batch_dx * embed(position, g)), bigram)

package_places = lookup.position_index(inputs)
check(
    "dposition against the package",
    dposition,
    lookup.embedding_backward(batch_dx, package_places, T),
)
check("dbigram against the package", dbigram, lookup.embedding_backward(batch_dx, pair_rows, R))

# %% [markdown]
# ### In C
#
# Each table adds its rows to `x`, at a cost of $ND$ additions each way and no multiply-adds. The
# hash is computed again in the backward pass, so nothing more is saved.

# %%
show_c(
    "layers/embedding.c",
    "qp_position_forward",
    "qp_position_backward",
    "bigram_row",
    "qp_bigram_forward",
    "qp_bigram_backward",
)

# %%
c_x = np.float32(embedding[inputs])
c.position_forward(c_x, np.float32(position), B * T, T, D)
c.bigram_forward(c_x, np.float32(bigram), np.uint16(inputs), B * T, T, D, V, R)

c_dposition, c_dbigram = blank_like(position, bigram)
c.position_backward(c_dposition, np.float32(batch_dx), B * T, T, D)
c.bigram_backward(c_dbigram, np.float32(batch_dx), np.uint16(inputs), B * T, T, D, V, R)

check_c("x", c_x, embed(position, bigram))
check_c("dposition", c_dposition, dposition)
check_c("dbigram", c_dbigram, dbigram)

# %% [markdown]
# ### A picture: one gradient, sorted two ways

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the two scatters
fig, axes = plt.subplots(1, 3, figsize=(8.5, 3.4))
common = {"digits": 0, "limit": 5, "xlabel": "channel", "columns": range(D)}
homes = zip("".join(windows), places.ravel(), pair_rows.ravel(), strict=True)
names = [f"{letter} {t} {r}" for letter, t, r in homes]
draw_matrix(axes[0], batch_dx.reshape(-1, D), "dx", rows=names, ylabel="letter, t, r", **common)
draw_matrix(axes[1], dposition, "dposition: added by t", rows=range(T), ylabel="t", **common)
draw_matrix(axes[2], dbigram, "dbigram: added by r", rows=range(R), ylabel="r", **common)
plt.show()

# %% [markdown]
# Each row of `dx` is added in twice, once by its place and once by its pair. Every row of
# `dposition` collects one row from each window. The rows of `dbigram` collect anything from four to
# none.
#
# How much do collisions matter at full size? Here is the Klingon training text in `quick`'s table.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Counting and drawing the collisions
corpus = load_corpus()
quick = PRESETS["quick"].for_corpus(corpus)
text = corpus.alphabet.encode(corpus.train).astype(np.int64)
pairs, first, uses = np.unique(
    text[:-1] * quick.symbols + text[1:], return_index=True, return_counts=True
)
row_of_pair = lookup.bigram_index(text, quick.symbols, quick.bigram_rows)[first + 1]

all_uses = np.bincount(row_of_pair, uses, quick.bigram_rows)
top_uses = np.zeros(quick.bigram_rows)
np.maximum.at(top_uses, row_of_pair, uses)

order, edges = np.argsort(-all_uses), np.arange(quick.bigram_rows + 1)
fig, ax = plt.subplots(figsize=(8, 2.8))
ax.stairs(all_uses[order], edges, fill=True, color=style.ORANGE, label="other pairs in the row")
ax.stairs(top_uses[order], edges, fill=True, color=style.BLUE, label="the row's commonest pair")
ax.set(xlabel="row of the bigram table, busiest first", ylabel="look-ups in the text")
ax.legend()
plt.show()

print(f"{len(pairs)} of {quick.symbols**2} possible pairs occur, in {quick.bigram_rows} rows.")
print(f"{top_uses.sum() / uses.sum():.0%} of look-ups are by the commonest pair of their row.")

# %% [markdown]
# Rows are shared, but seldom evenly. A row's gradient is a sum over its uses, so its commonest pair
# has the largest say in what it learns. The embedding still tells the colliding pairs' last letters
# apart.
#
# ### The usual mistakes
#
# One is to average $\mathrm{d}P$ over the windows, when the loss has already divided by $N$. The
# other is to hash the batch as one long row, so that a window's first letter is paired with the
# last letter of the window before, and its gradient goes to a row that it never read.

# %%
with caught("positions averaged over the batch"):
    wrong = batch_dx.mean(axis=0)
    check_gradient("dposition", wrong, lambda p: np.sum(batch_dx * embed(p, bigram)), position)

run_together = lookup.bigram_index(inputs.reshape(1, -1), V, R).reshape(B, T)
with caught("a pair that spans two windows"):
    wrong = embedding_backward(batch_dx, run_together, R)
    check_gradient("dbigram", wrong, lambda g: np.sum(batch_dx * embed(position, g)), bigram)

# %% [markdown]
# ### Exercises
#
# **1.** A model has been trained only on windows of 16 places, though its table $P$ has 32 rows.
# What is in the other 16 rows?
#
# <details><summary>Answer</summary>
#
# Those rows were never looked up, so their gradient was always zero, and they hold the random
# numbers they started with (shrunk, if there is weight decay). Learned positions know nothing about
# places they have not seen; notebook 08 has an alternative.
#
# </details>
#
# **2.** Why scramble at all? With $V = 32$ and $R = 96$, which pairs would collide if the row were
# just the pair's number modulo $R$?
#
# <details><summary>Answer</summary>
#
# The number is $32\,s_{t-1} + s_t$ and $96 = 3 \cdot 32$, so the row would be
# $32\,(s_{t-1} \bmod 3) + s_t$. The table would know the current letter, which the embedding knows
# already, and only which of three groups the previous letter is in. After scrambling, the pairs in
# a row mostly differ in their last letter, and the embedding can tell them apart.
#
# </details>

# %% [markdown] tags=["derives:head"]
# ## The head, and tying it
#
# At the far end of the network each position has a vector $x_n$, and the loss wants a logit for
# each symbol. The **head** has a `table`, $U$, with a row for each symbol, and scores a symbol by
# the dot product of its row with the vector:
#
# $$
# \underset{[N,\,V]}{z} = \underset{[N,\,D]}{x} \;\; \underset{[D,\,V]}{U^\top},
# \qquad
# z_{nv} = \sum_c x_{nc} \, U_{vc} .
# $$
#
# It is a linear layer whose weights are stored transposed, so that $U$ has the same shape as the
# embedding.
#
# ### By hand
#
# If $x_n = (1, 0, 2, -1)$ and the row of `a` is $(2, 1, 1, 0)$, the logit of `a` is
# $2 + 0 + 2 - 0 = 4$. If that logit's gradient is $-0.5$, it contributes
# $-0.5 \, x_n = (-0.5, 0, -1, 0.5)$ to the gradient of `a`'s row, and $-0.5$ times the row to the
# gradient of $x_n$. A step against the gradient moves the two vectors towards each other.
#
# ### The derivation
#
# As for the linear layer, one bracket removes one sum and the other sum stays:
#
# $$
# \begin{aligned}
# \frac{\partial z_{nv}}{\partial x_{mk}} &= [n = m] \, U_{vk},
# & \mathrm{d}x_{mk} &= \sum_n \sum_v \mathrm{d}z_{nv} \, [n = m] \, U_{vk} = \sum_v
# \mathrm{d}z_{mv} \, U_{vk}, \\
# \frac{\partial z_{nv}}{\partial U_{jk}} &= [v = j] \, x_{nk},
# & \mathrm{d}U_{jk} &= \sum_n \sum_v \mathrm{d}z_{nv} \, [v = j] \, x_{nk} = \sum_n
# \mathrm{d}z_{nj} \, x_{nk} .
# \end{aligned}
# $$
#
# In the first sum the shared index $v$ is already second on the left and first on the right. In the
# other, the shared index $n$ is first in $\mathrm{d}z$, which must be transposed:
#
# $$
# \boxed{\; \mathrm{d}x = \mathrm{d}z \; U \qquad \mathrm{d}U = \mathrm{d}z^\top x \;}
# $$
#
# ### One table for both ends
#
# $E$ and $U$ each hold a vector for every symbol, so a model can save $V \cdot D$ weights by using
# one table for both. This is a **tied** head, and `classic` has one. What is the gradient of a
# table that is used twice?
#
# Imagine two separate tables which happen to be equal, and a loss $L(E, U)$. Tying sets both to one
# table $W$. Nudging $W_{jk}$ nudges $E_{jk}$ and $U_{jk}$ together, and by the chain rule
#
# $$
# \mathrm{d}W_{jk} = \mathrm{d}E_{jk} \, \frac{\partial E_{jk}}{\partial W_{jk}} + \mathrm{d}U_{jk}
# \, \frac{\partial U_{jk}}{\partial W_{jk}} = \mathrm{d}E_{jk} + \mathrm{d}U_{jk} .
# $$
#
# It is the rule from notebook 00 again: the gradients of the two uses add. Marking the vectors that
# enter and leave the network's middle as *in* and *out*,
#
# $$
# \boxed{\; \mathrm{d}W = \underbrace{\mathrm{d}z^\top x^\text{out}}_{\text{as the head}}
# + \underbrace{M^\top \mathrm{d}x^\text{in}}_{\text{as the embedding}} \;}
# $$
#
# The first part is the first weight gradient of the backward pass, and the second is the last.
#
# ### In numpy
#
# Here is a whole language model with nothing in its middle: look up `Qapla`, score with the same
# table, and predict `apla'`. First the head in single steps.

# %%
weights = rng.normal(0, 0.7, (V, D))
seen, targets = symbols[:-1], symbols[1:]

x = weights[seen]
logits = x @ weights.T
losses, p = cross_entropy_forward(logits, targets)
dlogits = cross_entropy_backward(p, targets)

dx, as_head = np.zeros_like(x), np.zeros_like(weights)
for n, v in np.ndindex(logits.shape):
    dx[n] += dlogits[n, v] * weights[v]
    as_head[v] += dlogits[n, v] * x[n]


# %%
def head_backward(dlogits, x, table):
    return dlogits @ table, dlogits.T @ x


def tied_loss(weights):
    return cross_entropy_forward(weights[seen] @ weights.T, targets)[0].mean()


for name, collapsed, loop, package in zip(
    ("dx", "dtable"),
    head_backward(dlogits, x, weights),
    (dx, as_head),
    head.head_backward(dlogits, x, weights),
    strict=True,
):
    check(f"{name} against the loop", collapsed, loop)
    check(f"{name} against the package", collapsed, package)

as_embedding = embedding_backward(dx, seen, V)
dweights = as_head + as_embedding
check_gradient("the tied table", dweights, tied_loss, weights)

# %% [markdown]
# ### A picture: two gradients meet

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the two parts
fig, axes = plt.subplots(1, 3, figsize=(8.5, 3.4))
parts = {
    "as the head": as_head,
    "+ as the embedding": as_embedding,
    "= the tied gradient": dweights,
}
for ax, (title, part) in zip(axes, parts.items(), strict=True):
    draw_matrix(
        ax,
        part,
        title,
        rows=letters(alphabet),
        columns=range(D),
        xlabel="channel",
        limit=np.abs(dweights).max(),
    )
    ax.set_aspect("auto")
axes[0].set_ylabel("symbol")
plt.show()

# %% [markdown]
# The two parts have different patterns. As the head, *every* row gets a gradient, because softmax
# gave every symbol some probability. As the embedding, only the rows of `Q`, `a`, `p` and `l` do.
#
# ### In C

# %%
show_c("layers/head.c", "qp_head_forward", "qp_head_backward", "qp_head_backward_weights")

# %% [markdown]
# With a tied head, the firmware sums the head's part in an array of its own, `dtable`, and joins it
# to the look-up's part once, at the end of the step. Adding both straight into one array would be
# the same mathematics, but the order of the additions, and so their rounding, would depend on how
# many windows go through at a time. Notebook 14 explains why that matters.

# %%
show_c("network/network.c", "head_gradient", "qp_network_finish_gradients")

# %% [markdown]
# We do the same. The kernels want an even number of rows, so our five get a sixth of zeros.

# %%
c_x, c_dlogits = (np.float32(np.pad(array, ((0, 1), (0, 0)))) for array in (x, dlogits))
c_logits, c_dx, c_dtable, c_dembedding = blank_like(c_dlogits, c_x, weights, weights)

c.head_forward(c_logits, c_x, np.float32(weights), 6, D, V)
c.head_backward(c_dx, c_dlogits, np.float32(weights), 6, D, V)
c.head_backward_weights(c_dtable, c_dlogits, c_x, 6, D, V)
c.embedding_backward(c_dembedding, c_dx, np.uint16(seen), 5, D)

check_c("logits", c_logits[:5], logits)
check_c("the tied table's gradient", c_dembedding + c_dtable, dweights)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The cost at each recipe's sizes
cost(
    "The head",
    lambda s: {
        "multiply-adds forward, $NDV$": s.N * s.D * s.V,
        "multiply-adds backward, $2NDV$": 2 * s.N * s.D * s.V,
        "floats saved: $x$, $ND$": s.N * s.D,
        "weights that tying spares, $VD$": s.V * s.D,
    },
)

# %% [markdown]
# ### The usual mistake
#
# If the embedding's backward function starts by zeroing the gradient, or assigns to it, the head's
# part is lost. Training still reduces the loss with either part alone, so this one can live for a
# long time.

# %%
for mistake, part in [("the head's part lost", as_embedding), ("the look-up's part lost", as_head)]:
    with caught(mistake):
        check_gradient("the tied table", part, tied_loss, weights)

# %% [markdown]
# ### Exercise
#
# In the model with nothing in its middle, compare the logit for `a` after `Q` with the logit for
# `Q` after `a`. Why is that bad for a language model, and why does the real model not suffer from
# it?
#
# <details><summary>Answer</summary>
#
# Both are the dot product $W_\texttt{Q} \cdot W_\texttt{a}$, so they are equal, whatever the table
# holds. But order matters in text: in Klingon, `c` is always followed by `h`, and `h` is seldom
# followed by `c`. In the real model the blocks change $x$ between the look-up and the head, which
# breaks the symmetry. That takes up some of their capacity, and a table of 32 rows is cheap, which
# is why `quick` and `best` give the head a table of its own.
#
# </details>
#
# Next: [06 · Norms](06_norms.ipynb) keeps the vectors at a steady size.
