# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 00 · Start here
#
# *Qapla'* is Klingon for "success". These notebooks train a small transformer to write Klingon, one
# character at a time, with no deep-learning library. Every gradient is derived on paper, written in
# numpy and checked. The same arithmetic, in C, is the firmware that trains the model from random
# weights on an ESP32-S3 microcontroller, or on a stand-in for one when no board is attached.
#
# You need the chain rule and some numpy. You do not need to have differentiated anything with
# respect to a matrix: this notebook gives the one method that all the others use, along with the
# route and the notation.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.analysis.style import use_style
from qapla.notebook import check_parameters
from qapla.teaching import preset_sizes, show, table
from qapla.teaching.checks import caught, check, check_gradient
from qapla.teaching.drawing import BACKWARD, FORWARD, arrow, box, canvas, label

check_parameters()
use_style()

# %% [markdown]
# ## The task
#
# The model reads a *window* of text and, at every position, gives a probability to each character
# that could come next. One window is therefore many exercises at once, and the answers are the same
# text shifted by one place.

# %%
text = "Qapla'!"
for t in range(len(text) - 1):
    print(f"position {t}: after {text[: t + 1]:<6} predict {text[t + 1]}")

# %% [markdown]
# The **loss** $L$ is one number that says how badly the model did on a batch of such windows. The
# model is a function with thousands of adjustable numbers, its **weights**. Training repeats three
# things:
#
# 1. The **forward pass** computes $L$ from the text and the weights.
# 2. The **backward pass** computes, for every weight, how fast $L$ changes when that weight
#    changes. These rates are the **gradient**.
# 3. The **update** moves every weight a little in the direction that lowers $L$.
#
# Libraries do the second step for you. Our microcontroller has no such library, so we have to know
# what it would have done.

# %% [markdown]
# ## The route
#
# | Notebook | What you will have at its end |
# |:--|:--|
# | [01 · Corpus](01_corpus.ipynb) | Klingon sentences, an alphabet and a split |
# | [02 · Checking gradients](02_checking_gradients.ipynb) | a test for any gradient |
# | [03 · Softmax and cross-entropy](03_softmax_cross_entropy.ipynb) | the loss and its gradient |
# | [04 · Linear and ReLU](04_linear_and_relu.ipynb) | the gradients of a matrix product |
# | [05 · Embeddings](05_embeddings.ipynb) | tables of symbols, positions, pairs; the tied head |
# | [06 · Norms](06_norms.ipynb) | RMS norm, and LayerNorm's three terms |
# | [07 · Attention](07_attention.ipynb) | the causal mask, and several heads |
# | [08 · Rotary and convolution](08_rotary_and_convolution.ipynb) | two ways to convey order |
# | [09 · Block and network](09_block_and_network.ipynb) | dropout, and the whole backward pass |
# | [10 · SGD](10_sgd.ipynb) | gradient descent with momentum |
# | [11 · Clipping and schedules](11_clipping_and_schedules.ipynb) | the whole training loop |
# | [12 · AdamW](12_adamw.ipynb) | a rate for each weight, and weight decay |
# | [13 · Muon and averaging](13_muon_and_averaging.ipynb) | a faster optimiser, and a race |
# | [14 · Same bits](14_same_bits.ipynb) | why float32 drifts, and how chips can still agree |
# | [15 · Export](15_export.ipynb) | C headers, and a map of the board's memory |
# | [16 · Train](16_train.ipynb) | a model trained by the firmware |
# | [17 · Compare](17_compare.ipynb) | the board's loss curve over the host's and numpy's |
# | [18 · What it learned](18_what_it_learned.ipynb) | generated Klingon, judged |
#
# Notebooks 02 to 09 are the backward pass, and are best read in order, at about twenty minutes
# each. Two more stand outside the chain: [19 · Side by side](19_side_by_side.ipynb) compares runs,
# and [20 · Speed](20_speed.ipynb) shows where the time goes. All are saved with their outputs, so
# you can read them without running anything; `make lab` opens them to run and change.

# %% [markdown]
# ## Notation
#
# **A gradient is named after its value.** There is only one loss, so we leave it out of the name:
#
# $$
# \mathrm{d}x \;\text{ means }\; \frac{\partial L}{\partial x},
# \qquad\text{and in code it is }\texttt{dx}.
# $$
#
# Read $\mathrm{d}x$ as one symbol, "the gradient of $x$". It is not an infinitesimal. When $x$ is
# an array, $\mathrm{d}x$ is an array **of the same shape**, and its entry $\mathrm{d}x_{ij}$ is the
# ordinary partial derivative of $L$ with respect to the single number $x_{ij}$. If
# $\mathrm{d}x_{ij} = -3$, then raising $x_{ij}$ by 0.001 lowers the loss by about 0.003. A matrix
# gradient is nothing more than a table of such numbers.
#
# | Written | Means | In numpy |
# |:--|:--|:--|
# | $x\,w$ | matrix product | `x @ w` |
# | $x \odot y$ | product entry by entry | `x * y` |
# | $w^\top$ | transpose | `w.T`, or `w.mT` for a stack of matrices |
# | $x_n$ | row $n$ of a matrix, or entry $n$ of a vector, from 0 | `x[n]` |
# | $x \cdot y$ | dot product of two vectors, $\sum_i x_i y_i$ | `x @ y` |
# | $[i = j]$ | 1 if the statement holds, otherwise 0 | `i == j` |
# | $\log$ | natural logarithm | `np.log` |
# | $[N, D]$ | a shape: $N$ rows of $D$ numbers | `x.shape` |
#
# Vectors are rows, so a layer multiplies by its weights on the right. Sizes are capital letters. A
# *recipe* gives them values and chooses among the layers; the project has three. `classic` is the
# plain transformer, `quick` learns about as well with a small fraction of the work, and `best`
# learns most.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The table of sizes
meanings = {
    "B": ("windows in a batch", "batch"),
    "T": ("positions in a window", "length"),
    "N": ("positions in a batch, $B \\cdot T$", "rows"),
    "V": ("symbols in the alphabet", "vocabulary"),
    "D": ("width: numbers, or *channels*, at each position", "width"),
    "F": ("width inside the feed-forward layer", "feed_forward"),
    "H": ("attention heads", "heads"),
    "S": ("width of one head, $D / H$", "head_size"),
}
presets = preset_sizes()
table(
    ["Size", "In C", *presets],
    [
        [f"${letter}$, {meaning}", f"`{name}`", *(getattr(s, letter) for s in presets.values())]
        for letter, (meaning, name) in meanings.items()
    ],
)

# %% [markdown]
# ## The backward pass, on three numbers
#
# Here is a network with no matrices in it. It scales its input $x$ by a weight $w$, adds the input
# back, and is penalised by the square of the result:
#
# $$
# a = w x, \qquad y = a + x, \qquad L = y^2 .
# $$
#
# With $x = 2$ and $w = 0.5$ the forward pass gives $a = 1$, $y = 3$ and $L = 9$. Now walk back from
# the loss, one operation at a time, using the chain rule at each:
#
# - $L = y^2$, so $\mathrm{d}y = 2y = 6$.
# - $y = a + x$ rises one for one with $a$, so $\mathrm{d}a = \mathrm{d}y \cdot 1 = 6$.
# - $a = wx$ rises $x$ times as fast as $w$, so $\mathrm{d}w = \mathrm{d}a \cdot x = 12$.
# - $x$ was used **twice**. Through $a$ it gets $\mathrm{d}a \cdot w = 3$, and directly through $y$
#   it gets $\mathrm{d}y \cdot 1 = 6$. A small change in $x$ has both effects, so they add:
#   $\mathrm{d}x = 9$.

# %%
x, w = 2.0, 0.5

a = w * x
y = a + x
loss = y**2

dy = 2 * y
da = dy
dw = da * x
dx = da * w + dy

# This network is small enough to differentiate in one piece: L = (w + 1)² x².
check("dw", dw, 2 * (w + 1) * x**2)
check("dx", dx, 2 * (w + 1) ** 2 * x)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the three-number network
ax = canvas(8, 2.7)
for place, name in [(0.7, "$x$"), (2.9, "times $w$"), (5.1, "add"), (7.3, "square")]:
    box(ax, (place, 1.0), name)
for left, value, gradient in [
    (1.25, f"x = {x:g}", f"da · w = {da * w:g}"),
    (3.45, f"a = {a:g}", f"da = {da:g}"),
    (5.65, f"y = {y:g}", f"dy = {dy:g}"),
]:
    arrow(ax, (left, 1.08), (left + 1.1, 1.08))
    arrow(ax, (left + 1.1, 0.92), (left, 0.92), backward=True)
    label(ax, (left + 0.55, 1.27), value, FORWARD)
    label(ax, (left + 0.55, 0.72), gradient, BACKWARD)
arrow(ax, (0.6, 1.2), (0.6, 2.1), (5.2, 2.1), (5.2, 1.2))
arrow(ax, (5.0, 1.2), (5.0, 1.93), (0.8, 1.93), (0.8, 1.2), backward=True)
label(ax, (2.9, 2.3), f"x = {x:g}, used a second time", FORWARD)
label(ax, (2.9, 1.73), f"dy = {dy:g}", BACKWARD)
label(ax, (0.7, 0.4), f"dx = {da * w:g} + {dy:g} = {dx:g}", BACKWARD)
label(ax, (2.9, 0.4), f"dw = da · x = {dw:g}", BACKWARD)
label(ax, (7.3, 1.4), f"L = {loss:g}", FORWARD)
plt.show()

# %% [markdown]
# Values flow to the right along the solid arrows, and gradients flow back along the dashed ones.
# Three things in this picture hold for the whole transformer.
#
# **Each operation works alone.** The multiplication turned $\mathrm{d}a$ into $\mathrm{d}w$ without
# knowing what came after it. Everything it needed to know about the rest of the network was in
# $\mathrm{d}a$. So we can derive each layer separately, as a pair of functions: `forward` takes
# inputs to an output, and `backward` takes the output's gradient to the inputs' gradients.
#
# **Where a value is used more than once, its gradients add.** Many of the mistakes in hand-written
# backward passes are a forgotten use.
#
# **The backward pass needs values from the forward pass.** To compute $\mathrm{d}w$ we needed $x$.
# Such *saved activations* stay in memory until the backward pass reaches them, and on a
# microcontroller they compete with the weights for room.

# %% [markdown]
# ## The method
#
# For arrays the chain rule says what it said for $x$ above: add up every route. If a layer turns
# $x$ into $y$, then one entry $x_j$ can reach the loss through any entry $y_i$, so
#
# $$
# \mathrm{d}x_j = \sum_i \mathrm{d}y_i \, \frac{\partial y_i}{\partial x_j} .
# $$
#
# This is the only rule we need. Every derivation applies it in four moves:
#
# 1. Write **one entry** of the output, with indices.
# 2. Differentiate it with respect to **one entry** of the input. Give that entry an index letter of
#    its own.
# 3. Multiply by the output's gradient and **sum over all outputs**. Most terms are usually zero.
# 4. Recognise the sum as an array operation.
#
# Try it on the difference between neighbours, $y_i = x_{i+1} - x_i$, which is move 1. For move 2,
# the derivative of $x_i$ with respect to $x_j$ is 1 if they are the same entry and 0 if not, which
# is what the bracket $[i = j]$ says:
#
# $$
# \frac{\partial y_i}{\partial x_j} = [i + 1 = j] - [i = j] .
# $$
#
# In move 3, a bracket inside a sum keeps one term and removes the rest:
#
# $$
# \mathrm{d}x_j = \sum_i \mathrm{d}y_i \, [i + 1 = j] - \sum_i \mathrm{d}y_i \, [i = j] =
# \mathrm{d}y_{j-1} - \mathrm{d}y_j ,
# $$
#
# where a term is zero if there is no such output. Move 4 is two shifted copies of $\mathrm{d}y$.

# %%
x = np.array([1.0, 4.0, 2.0, 3.0])
y = x[1:] - x[:-1]
dy = 2 * y  # for the loss sum(y²)

dx = np.zeros_like(x)
dx[1:] += dy
dx[:-1] -= dy

show(y=y, dy=dy, dx=dx)
check_gradient("dx", dx, lambda x: np.sum(np.diff(x) ** 2), x)

# %% [markdown]
# ## How each layer is treated
#
# Every layer gets the same treatment: what it is for; a case to follow by hand; the derivation; the
# numpy; checks; the C that runs on the chip, and its cost; then a picture, a mistake and an
# exercise.
#
# A line that starts with `ok` comes from an assertion. It shows the error that was measured, and
# the notebook would have stopped had that been too large. A line that starts with `caught` is the
# opposite: we made a mistake on purpose, and the notebook would have stopped had no check noticed.
# Here we forget the second use of $x$ in the three-number network.

# %%
with caught("only one of the two uses of x"):
    check("dx", da * w, 9.0)

# %% [markdown]
# The C listings are read from the firmware's source when the notebook runs, and the functions are
# compiled and called on your computer, the *host*. An array has the same name in the numpy and in
# the C, so you can match them line by line. Equations use that name too, or a single letter for it,
# given where it first appears. The C spells out the sizes, as in the table above.
#
# Cells that only draw a picture or lay out a table are folded away. Click one to see its code.

# %% [markdown]
# ## Exercise
#
# A layer copies one number into three outputs: $y_i = x$ for $i = 0, 1, 2$. Another adds three
# numbers into one: $y = x_0 + x_1 + x_2$. Derive both backward functions.
#
# <details><summary>Answer</summary>
#
# For the copy, every $\partial y_i / \partial x$ is 1, so
# $\mathrm{d}x = \mathrm{d}y_0 + \mathrm{d}y_1 + \mathrm{d}y_2$. For the sum there is only one
# output, and $\mathrm{d}x_j = \mathrm{d}y$ for every $j$. **The backward of a copy is a sum, and
# the backward of a sum is a copy.** numpy's broadcasting is a silent copy, so wherever a forward
# pass broadcasts along an axis, expect the backward pass to sum along it.
#
# </details>
#
# To go straight to the mathematics, skip to [notebook 02](02_checking_gradients.ipynb).
#
# Next: [01 · Corpus](01_corpus.ipynb) builds the text.
