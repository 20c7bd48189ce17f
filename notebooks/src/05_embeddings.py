# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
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
# **Short route:** 10 minutes, as far as the link to the next stop.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla import load_recipe
from qapla.course import (
    BACKWARD,
    NEUTRAL,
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
    draw_matrix,
    explains,
    letters,
    load_corpus,
    show,
    show_c,
    style,
)
from qapla.model.head import logits as head
from qapla.model.head.cross_entropy import cross_entropy_backward, cross_entropy_forward
from qapla.model.input import embedding as lookup

check_parameters()
style.use_style()
rng = np.random.default_rng(5)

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
# This time $x$ is the output, and we are given $\mathrm{d}x$. Symbols cannot be nudged, so the
# backward pass ends here, with $\mathrm{d}E$.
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
# Raise the first number of `a`'s row by $h$, and both $x_{10}$ and $x_{40}$ rise by $h$. The same
# goes for each column, so that row's gradient is $\mathrm{d}x_1 + \mathrm{d}x_4$. The row of `I`
# was never read, and its gradient is zero.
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
# Forward, rows are *gathered* from the table. Backward, they are *scattered* to where they came
# from, and **added**. The natural numpy, `dembedding[symbols] += dx`, is wrong: it reads all the
# rows before it writes any, so the second `a` overwrites the first. `np.add.at` does it properly.


# %%
def embedding_backward(dx, index, rows):
    dtable = np.zeros((rows, dx.shape[-1]))
    np.add.at(dtable, index, dx)
    return dtable


dx = rng.integers(-3, 4, (N, D)).astype(float)
dembedding = embedding_backward(dx, symbols, V)
check_gradient("dembedding", dembedding, lambda table: np.sum(dx * table[symbols]), embedding)

# %%
explains("embedding_forward", "embedding_backward")


# %% [markdown]
# ### Exercise
#
# This layer reads one table twice, and subtracts. You may call `embedding_backward`, whose `rows`
# is the length of the table.


# %% tags=["exercise"]
def difference_forward(table, now, before):
    return table[now] - table[before]


def difference_backward(dx, table, now, before):
    dtable = ...
    return dtable


check_answer(difference_backward, difference_forward, table=(4, 3), now=[1, 2, 1], before=[0, 1, 0])

# %% [markdown]
# <details><summary>Hint</summary>
#
# Each use scatters its own gradient, and the two add. One of them entered with a minus sign.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def difference_backward(dx, table, now, before):
#     rows = len(table)
#     dtable = embedding_backward(dx, now, rows) - embedding_backward(dx, before, rows)
#     return dtable
# ```
#
# </details>

# %% [markdown]
# ### Positions, and the head
#
# Attention, in notebook 07, takes averages, and an average does not know the order of what it
# reads. So a second table, `position`, adds its row $t$ to place $t$ of every window. That is a
# copy for each window, so its gradient is $\mathrm{d}x$ summed over the windows.
#
# At the far end, the **head** turns each position's vector into the logits $z$ of notebook 03. It
# is a linear layer whose `table`, $U$, is stored with a row for each symbol: $z = x\,U^\top$. By
# notebook 04's rule, $\mathrm{d}x = \mathrm{d}z\,U$ and
# $\mathrm{d}U = (x^\top \mathrm{d}z)^\top = \mathrm{d}z^\top x$.

# %%
explains('dw["position"]', "logits_forward", "logits_backward")

# %% [markdown]
# **The short route** leads to [06 · Norms](06_norms.ipynb). The rest of this notebook is a side
# trip.

# %% [markdown]
# ## The look-up as a product
#
# Let $M$ be the $[N, V]$ one-hot matrix of the symbols, $M_{nv} = [s_n = v]$.
# Multiplying by a one-hot row picks out a row, so the look-up is a linear layer in disguise,
# $x = ME$. Our sum is notebook 04's $\mathrm{d}w = x^\top \mathrm{d}y$ for that layer:
#
# $$
# \boxed{\; \mathrm{d}E = M^\top \mathrm{d}x,
# \qquad\text{that is,}\qquad
# \mathrm{d}E_v = \sum_{n \,:\, s_n = v} \mathrm{d}x_n \;}
# $$
#
# The product spends nearly all its time multiplying by zero, which is why we scatter.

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
check("the row of a, by hand", dembedding[alphabet.index("a")], dx[1] + dx[4])

# %%
check("collapsed against the loop", embedding_backward(dx, symbols, V), dembedding)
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
# The two heavy arrows arrive at the same row and are added. Rows with no arrow stay zero.
#
# ### In C
#
# The C is our loop: a copy one way, an addition the other.

# %%
show_c("input/embedding.c", "qp_embedding_forward", "qp_embedding_backward")

# %%
c = c_layers()
c_x, c_dembedding = blank_like(x, embedding)
c.embedding_forward(c_x, np.float32(embedding), np.uint16(symbols), N, D)
c.embedding_backward(c_dembedding, np.float32(dx), np.uint16(symbols), N, D)

with all_checks():
    check_c("x", c_x, x)
    check_c("dembedding", c_dembedding, dembedding)

# %% [markdown]
# A look-up needs no multiply-adds, only $ND$ additions going back, and saves nothing but the
# symbols.

# %% [markdown]
# ### The usual mistake
#
# It is the `+=` above. A test in which no symbol repeats will never notice.

# %%
wrong = np.zeros((V, D))
wrong[symbols] += dx
show(row_of_a=wrong[alphabet.index("a")])

with caught("a repeated row overwritten"):
    check_gradient("dembedding", wrong, lambda table: np.sum(dx * table[symbols]), embedding)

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
with all_checks():
    check("dposition, collapsed", batch_dx.sum(axis=0), dposition)
    check("dbigram, collapsed", embedding_backward(batch_dx, pair_rows, R), dbigram)
check_backward(
    (dposition, dbigram),
    lambda p, g: np.sum(batch_dx * embed(p, g)),
    position=position,
    bigram=bigram,
)

package_places = lookup.position_index(inputs)
with all_checks():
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
# hash is computed again in the backward pass, so nothing more is saved. Forward, the two cores
# share the rows, each from its own `first_row`, and `r % length` is a row's place in its window.

# %%
show_c(
    "input/embedding.c",
    "qp_position_forward",
    "qp_position_backward",
    "bigram_row",
    "qp_bigram_forward",
    "qp_bigram_backward",
)

# %%
c_x = np.float32(embedding[inputs])
c.position_forward(c_x, np.float32(position), 0, B * T, T, D)
c.bigram_forward(c_x, np.float32(bigram), np.uint16(inputs), 0, B * T, T, D, V, R)

c_dposition, c_dbigram = blank_like(position, bigram)
c.position_backward(c_dposition, np.float32(batch_dx), B * T, T, D)
c.bigram_backward(c_dbigram, np.float32(batch_dx), np.uint16(inputs), B * T, T, D, V, R)

with all_checks():
    check_c("x", c_x, embed(position, bigram))
    check_c("dposition", c_dposition, dposition)
    check_c("dbigram", c_dbigram, dbigram)

# %% [markdown]
# ### A picture: collisions
#
# How much do they matter at full size? Here is the Klingon training text in `quick`'s table.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Counting and drawing the collisions
klingon = load_corpus()
quick = klingon.fit(load_recipe("quick"))
text = klingon.alphabet.encode(klingon.train).astype(np.int64)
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
# A row's gradient is a sum over its uses, so its commonest pair has the largest say. The embedding
# still tells the colliding pairs' last letters apart.

# %% [markdown]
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
# ### Exercise
#
# Here the windows are shorter than the table of positions.


# %% tags=["exercise"]
def place_forward(x, position):
    return x + position[: x.shape[1]]


def place_backward(dy, position):
    dx = ...
    dposition = ...
    return dx, dposition


check_answer(place_backward, place_forward, x=(2, 3, 4), position=(5, 4))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Which rows were never read?
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def place_backward(dy, position):
#     dx = dy
#     dposition = np.zeros_like(position)
#     dposition[: dy.shape[1]] = dy.sum(axis=0)
#     return dx, dposition
# ```
#
# So learned positions know nothing of places they have not seen. Notebook 08 has an alternative.
#
# </details>

# %%
explains("x = embedding_forward(", 'dw["position"]')

# %% [markdown] tags=["derives:logits"]
# ## The head, and tying it
#
# The head scores a symbol by the dot product of its row with the position's vector,
# $z_{nv} = \sum_c x_{nc} \, U_{vc}$, and we found
#
# $$
# \boxed{\; \mathrm{d}x = \mathrm{d}z \; U \qquad \mathrm{d}U = \mathrm{d}z^\top x \;}
# $$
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
def logits_backward(dlogits, x, table):
    return dlogits @ table, dlogits.T @ x


def tied_loss(weights):
    return cross_entropy_forward(weights[seen] @ weights.T, targets)[0].mean()


for name, collapsed, loop, package in zip(
    ("dx", "dtable"),
    logits_backward(dlogits, x, weights),
    (dx, as_head),
    head.logits_backward(dlogits, x, weights),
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
show_c("head/logits.c", "qp_logits_forward", "qp_logits_backward", "qp_logits_backward_weights")

# %% [markdown]
# With a tied head, the firmware sums the head's part in an array of its own, `dtable`, and joins it
# to the look-up's part once, at the end of the step. Adding both straight into one array would be
# the same mathematics, but the order of the additions, and so their rounding, would depend on how
# many windows go through at a time. Notebook 14 explains why that matters.

# %%
show_c("head/softmax.c", "dtable", "finish_gradients")

# %% [markdown]
# We do the same. The kernels want an even number of rows, so our five get a sixth of zeros.

# %%
c_x, c_dlogits = (np.float32(np.pad(array, ((0, 1), (0, 0)))) for array in (x, dlogits))
c_logits, c_dx, c_dtable, c_dembedding = blank_like(c_dlogits, c_x, weights, weights)

c.logits_forward(c_logits, c_x, np.float32(weights), 6, D, V)
c.logits_backward(c_dx, c_dlogits, np.float32(weights), 6, D, V)
c.logits_backward_weights(c_dtable, c_dlogits, c_x, 6, D, V)
c.embedding_backward(c_dembedding, c_dx, np.uint16(seen), 5, D)

with all_checks():
    check_c("logits", c_logits[:5], logits)
    check_c("the tied table's gradient", c_dembedding + c_dtable, dweights)

# %% [markdown]
# The head takes $NDV$ multiply-adds forward and twice that backward, and saves $x$.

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
# With nothing in its middle, the tied model gives `a` after `Q` the same logit as `Q` after `a`. A
# matrix `w` between the two ends breaks that symmetry.


# %% tags=["exercise"]
def tied_forward(table, w, seen):
    x = table[seen]
    return x @ w @ table.T, x


def tied_backward(dlogits, table, w, seen, x):
    dtable = ...
    dw = ...
    return dtable, dw


check_answer(tied_backward, tied_forward, table=(5, 3), w=(3, 3), seen=[1, 4, 1, 0])

# %% [markdown]
# <details><summary>Hint</summary>
#
# Go back through the head, the linear layer and the look-up. The first and last both owe the table
# something.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def tied_backward(dlogits, table, w, seen, x):
#     da, as_head = logits_backward(dlogits, x @ w, table)
#     dtable = as_head + embedding_backward(da @ w.T, seen, len(table))
#     dw = x.T @ da
#     return dtable, dw
# ```
#
# </details>

# %%
explains("logits_forward", "logits_backward")

# %% [markdown]
# Next: [06 · Norms](06_norms.ipynb) keeps the vectors at a steady size.
#
# ## References
#
# - Press and Wolf (2017), [Using the Output Embedding to Improve Language
#   Models](https://arxiv.org/abs/1608.05859). Tying.
