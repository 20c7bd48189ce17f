# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 00 · Start here
#
# *Qapla'* is Klingon for "success". These notebooks train a small transformer to write Klingon, one
# character at a time, with no deep-learning library. Every gradient is derived on paper, written in
# numpy and checked. The same arithmetic, in C, trains the model on an ESP32-S3 microcontroller.
#
# You need the chain rule and some numpy, but no matrix calculus and no board. `make lab` opens the
# notebooks, so that you can run them.
#
# To see first where they lead, [watch the firmware train in a browser
# tab](../docs/browser.md#getting-the-page), and type into its model. The command
# `qapla page qapla.html` writes that page.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.course import (
    BACKWARD,
    FORWARD,
    arrow,
    box,
    canvas,
    check_answer,
    check_gradient,
    check_parameters,
    label,
    load_program,
    show,
    style,
    whole_program,
)

check_parameters()
style.use_style()

# %% [markdown]
# ## The whole thing first
#
# [transformer.py](transformer.py) is a complete transformer in about 200 lines of numpy. Run the
# cells (Shift+Enter), and watch it go from noise to something like Klingon. For better Klingon,
# raise `steps` to 5000.

# %%
program = load_program()
weights = program.main(steps=500)

# %% [markdown]
# The model reads a *window* of text, in which each character, or *symbol*, is stored as a number.
# At every position it gives a probability to each symbol that could come next. The right answers,
# or *targets*, are the same text shifted by one: the inputs `Qapla` have the targets `apla'`, five
# examples in one window. The **loss** $L$ says how badly it did on a *batch* of windows, and its
# **weights** are the numbers that we may adjust. Each step does three things:
#
# 1. The **forward pass** computes $L$ from the text and the weights.
# 2. The **backward pass** computes how fast $L$ changes with each weight: the **gradient**.
# 3. The **update** moves every weight a little in the direction that lowers $L$.
#
# Libraries do the second for you. A microcontroller has no such library, so we derive it. Each
# derivation quotes the lines of the program that it explains.

# %%
whole_program()

# %% [markdown]
# ## The route
#
# The **short route** explains the whole program in about two hours, exercises included. It is the
# first part of each of these notebooks, as far as a link to the next. The rest are side trips.
#
# | Short route | What you will have at its end | Minutes |
# |:--|:--|--:|
# | [00 · Start here](00_start.ipynb) | the method | 15 |
# | [03 · Softmax](03_softmax_cross_entropy.ipynb) | the loss | 15 |
# | [04 · Linear and ReLU](04_linear_and_relu.ipynb) | matrix products | 20 |
# | [05 · Embeddings](05_embeddings.ipynb) | the way in | 10 |
# | [06 · Norms](06_norms.ipynb) | vectors of a steady size | 10 |
# | [07 · Attention](07_attention.ipynb) | positions that read each other | 20 |
# | [09 · Block and network](09_block_and_network.ipynb) | the whole backward pass | 15 |
# | [12 · Adam](12_adamw.ipynb) | the update | 5 |
# | [21 · Sampling](21_sampling.ipynb) | text | 5 |

# %% [markdown]
# ## Notation
#
# The *partial derivative* $\partial L / \partial x$ is the slope of $L$ when $x$ moves and all else
# is held still. There is only one loss, so we call that slope $\mathrm{d}x$, or `dx` in code, and
# read it as one symbol: **the gradient of $x$**. When $x$ is an array, $\mathrm{d}x$ is an array
# **of the same shape**, with a slope for each entry. If $\mathrm{d}x_{ij} = -3$, then raising
# $x_{ij}$ by 0.001 lowers the loss by about 0.003.
#
# | Written | Means | In numpy |
# |:--|:--|:--|
# | $x\,w$ | matrix product | `x @ w` |
# | $x \odot y$ | product entry by entry | `x * y` |
# | $w^\top$ | transpose | `w.T`, or `w.mT` for a stack of matrices |
# | $\operatorname{rowsum}(x)$ | each row's sum, as a column | `x.sum(axis=-1, keepdims=True)` |
# | $[i = j]$ | 1 if the statement holds, otherwise 0 | `i == j` |
# | $\log$ | natural logarithm | `np.log` |
# | $[N, D]$ | a shape: $N$ rows of $D$ numbers | `x.shape` |
#
# Vectors are rows, and indices start at 0. A batch has $B$ windows of $T$ positions, $N = BT$ in
# all. Each position holds $D$ numbers, or *channels*, and the alphabet has $V$ symbols.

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

# %% [markdown]
# Values flow along the solid arrows, and gradients back along the dashed ones.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the three-number network
x, w = 2.0, 0.5
a = w * x
y = a + x
loss = y**2
da = dy = 2 * y
dw, dx = da * x, da * w + dy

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
# Three things here hold for the whole transformer.
#
# - **Each operation works alone.** So each layer is a pair of functions: `forward` takes inputs to
#   an output, and `backward` takes the output's gradient to the inputs' gradients.
# - **Where a value is used more than once, its gradients add.** Many mistakes are a forgotten use.
# - **The backward pass needs values from the forward pass,** as $\mathrm{d}w$ needed $x$. These
#   *saved activations* take memory, which a microcontroller is short of.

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
# A line that starts with `ok` is a check that passed. This one needs no derivation: it nudges each
# entry of $x$ a little up and a little down, and measures how far the loss moves. Those are
# *central differences*.

# %% [markdown]
# ## Exercise
#
# In the three-number network $x$ was copied to two places and its gradients were added, while the
# addition handed $\mathrm{d}y$ to both its inputs. **The backward of a copy is a sum, and the
# backward of a sum is a copy.** numpy's broadcasting is a silent copy: below, one `gain` serves
# every row, $y_{ni} = x_{ni} \, g_i$.
#
# Replace each `...` and run the cell. `check_answer` tries your function on random numbers of the
# shapes given, and says which gradients are wrong and how they differ. Try a wrong one too.


# %% tags=["exercise"]
def scale_forward(x, gain):
    return x * gain


def scale_backward(dy, x, gain):
    dx = ...
    dgain = ...
    return dx, dgain


check_answer(scale_backward, scale_forward, x=(5, 3), gain=(3,))

# %% [markdown]
# <details><summary>Hint</summary>
#
# $x_{ni}$ reaches one output, with the slope $g_i$. Multiply that by the output's gradient. $g_i$
# reaches one output in every row, and `.sum(axis=0)` adds the rows together.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def scale_backward(dy, x, gain):
#     dx = dy * gain
#     dgain = (dy * x).sum(axis=0)
#     return dx, dgain
# ```
#
# </details>

# %% [markdown]
# **The short route** leads to [03 · Softmax](03_softmax_cross_entropy.ipynb).

# %% [markdown]
# ## Side trips
#
# They check each layer against *the package*, the project's own numpy, and then against its C. A
# line that starts with `caught` is a mistake made on purpose, which a check had to notice. Costs
# are given for the *recipes* `classic`, `quick` and `best`, which are ready-made choices of sizes
# and layers.
#
# - **A test for any gradient:** [02 · Checking gradients](02_checking_gradients.ipynb).
# - **The data:** [01 · Corpus](01_corpus.ipynb), [09a ·
#   Measurements](09a_gaussian_and_laplace.ipynb).
# - **A better model of a small text:** [09b · Blending with counts](09b_blend.ipynb).
# - **Learning faster:** [08 · Rotary and convolution](08_rotary_and_convolution.ipynb), [10 ·
#   SGD](10_sgd.ipynb), [11 · Clipping and schedules](11_clipping_and_schedules.ipynb), [13 ·
#   Muon](13_muon_and_averaging.ipynb).
# - **The chip:** [14 · Same bits](14_same_bits.ipynb), [14a · Eight bits](14a_eight_bits.ipynb),
#   [15 · Export](15_export.ipynb), [16 · Train](16_train.ipynb), [20 · Speed](20_speed.ipynb).
# - **A run's results:** [17 · Compare](17_compare.ipynb), [18 · What it
#   learned](18_what_it_learned.ipynb), [18a · What it sensed](18a_what_it_sensed.ipynb),
#   [19 · Side by side](19_side_by_side.ipynb).
# - **An alarm for a machine:** [18b · Healthy states](18b_healthy_states.ipynb).
# - **A layer of your own,** from paper to the board: [22 · Capstone](22_capstone.ipynb).
#
# | Size | In the program | In C |
# |:--|:--|:--|
# | $B$, windows in a batch | `BATCH` | `batch` |
# | $T$, positions in a window | `CONTEXT` | `length` |
# | $N = B \cdot T$, positions in a batch | | `rows` |
# | $V$, symbols in the alphabet | `symbols` | `vocabulary` |
# | $D$, numbers, or *channels*, at each position | `WIDTH` | `width` |
# | $F$, channels inside the feed-forward layer | `FEED_FORWARD` | `feed_forward` |
# | $H$, attention heads, each of $S = D / H$ channels | `HEADS` | `heads`, `head_size` |
#
# To take every notebook in order, continue with [01 · Corpus](01_corpus.ipynb).

# %% [markdown]
# ## References
#
# - Vaswani et al. (2017), [Attention Is All You Need](https://arxiv.org/abs/1706.03762). The
#   transformer.
# - Baydin et al. (2018), *Automatic Differentiation in Machine Learning: a Survey*. What the
#   libraries do.
