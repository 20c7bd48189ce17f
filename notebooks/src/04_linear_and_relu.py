# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 04 · Linear and ReLU
#
# Nearly all of a transformer's weights, and nearly all of its arithmetic, are in matrix products.
# This notebook derives their gradients one entry at a time, so that the transposes in the result
# are something you have seen appear. Then it adds ReLU, and puts the two together as the
# transformer's feed-forward layer.

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla.analysis.style import use_style
from qapla.engine.layers import c_layers
from qapla.model.layers import linear, relu
from qapla.notebook import check_parameters
from qapla.teaching import cost, show, show_c
from qapla.teaching.checks import blank_like, caught, check, check_c, check_gradient
from qapla.teaching.drawing import draw_matrix

check_parameters()
use_style()
rng = np.random.default_rng(4)
c = c_layers()

# %% [markdown] tags=["derives:linear"]
# ## The linear layer
#
# A linear layer makes each of its $O$ outputs a weighted sum of its $I$ inputs, plus an optional
# bias. It treats every position alike and separately, so we stack all $N$ positions of the batch as
# rows:
#
# $$
# \underset{[N,\,O]}{y} = \underset{[N,\,I]}{x} \;\; \underset{[I,\,O]}{w} + \underset{[O]}{b},
# \qquad\text{that is,}\qquad
# y_{no} = \sum_i x_{ni} \, w_{io} + b_o .
# $$
#
# The weight $w_{io}$ connects input $i$ to output $o$. The backward function is given $\mathrm{d}y$
# and owes three gradients: $\mathrm{d}w$ and $\mathrm{d}b$ for the optimiser, and $\mathrm{d}x$ for
# the layer before.
#
# ### By hand
#
# Take two positions, three inputs and two outputs, and suppose the rest of the network has sent
# back this $\mathrm{d}y$:
#
# $$
# x = \begin{pmatrix} 1 & 2 & 0 \\ 3 & -1 & 2 \end{pmatrix}, \quad
# w = \begin{pmatrix} 1 & -1 \\ 2 & 0 \\ 1 & 3 \end{pmatrix}, \quad
# b = \begin{pmatrix} 0 & 1 \end{pmatrix}, \quad
# \mathrm{d}y = \begin{pmatrix} 1 & -2 \\ 4 & 1 \end{pmatrix}.
# $$
#
# The first output of the first position is $y_{00} = 1 \cdot 1 + 2 \cdot 2 + 0 \cdot 1 + 0 = 5$.


# %%
def linear_forward(x, w, b):
    return x @ w + b


x = np.array([[1.0, 2.0, 0.0], [3.0, -1.0, 2.0]])
w = np.array([[1.0, -1.0], [2.0, 0.0], [1.0, 3.0]])
b = np.array([0.0, 1.0])
dy = np.array([[1.0, -2.0], [4.0, 1.0]])

y = linear_forward(x, w, b)
show(y=y)

# %% [markdown]
# Raise the weight $w_{10}$, which is 2, by a small $h$. It feeds output 0 at *both* positions.
# $y_{00}$ moves by $x_{01} h = 2h$, and $y_{10}$ moves by $x_{11} h = -h$. Each unit of those is
# worth $\mathrm{d}y_{00} = 1$ and $\mathrm{d}y_{10} = 4$ to the loss, so the loss moves by
# $(2 \cdot 1 - 1 \cdot 4) h$. Therefore $\mathrm{d}w_{10} = -2$.
#
# Now raise the input $x_{00}$ by $h$. It feeds *both* outputs of position 0, through $w_{00} = 1$
# and $w_{01} = -1$. Those are worth $\mathrm{d}y_{00} = 1$ and $\mathrm{d}y_{01} = -2$, so
# $\mathrm{d}x_{00} = 1 \cdot 1 + (-1)(-2) = 3$.
#
# The derivation is this same reasoning, with letters.
#
# ### The weights' gradient
#
# Pick one weight, $w_{jk}$. It needs letters of its own, since $i$ and $o$ are already at work in
# the formula for $y$. In the sum for $y_{no}$, the term $x_{ni} w_{io}$ contains our weight only if
# $i = j$ and $o = k$:
#
# $$
# \frac{\partial y_{no}}{\partial w_{jk}} = \sum_i x_{ni} \, [i = j] \, [o = k] = x_{nj} \, [o = k]
# .
# $$
#
# The chain rule sums over every output, which now means over both of its indices. The bracket
# removes the sum over $o$, and the sum over positions remains:
#
# $$
# \mathrm{d}w_{jk} = \sum_n \sum_o \mathrm{d}y_{no} \, x_{nj} \, [o = k] = \sum_n x_{nj} \,
# \mathrm{d}y_{nk} .
# $$
#
# A sum of products over a shared index is a matrix product, provided the shared index is the
# *second* of the left factor and the *first* of the right: $(AB)_{jk} = \sum_n A_{jn} B_{nk}$. In
# $\mathrm{d}y_{nk}$ the $n$ is first, as it should be. In $x_{nj}$ it is also first, so we swap the
# indices, which is what a transpose does: $x_{nj} = (x^\top)_{jn}$. Then
#
# $$
# \mathrm{d}w_{jk} = \sum_n (x^\top)_{jn} \, \mathrm{d}y_{nk} = (x^\top \mathrm{d}y)_{jk} .
# $$
#
# ### The input's gradient
#
# Pick one input, $x_{mj}$. It is in $y_{no}$ only if the position is the same, and then in the term
# $i = j$:
#
# $$
# \frac{\partial y_{no}}{\partial x_{mj}} = \sum_i [n = m] \, [i = j] \, w_{io} = [n = m] \, w_{jo}
# .
# $$
#
# This time the bracket removes the sum over positions, and the sum over outputs remains. The shared
# index $o$ is second in $w_{jo}$ and has to be first, so it is $w$ that is transposed:
#
# $$
# \mathrm{d}x_{mj} = \sum_n \sum_o \mathrm{d}y_{no} \, [n = m] \, w_{jo}
# = \sum_o \mathrm{d}y_{mo} \, w_{jo}
# = \sum_o \mathrm{d}y_{mo} \, (w^\top)_{oj}
# = (\mathrm{d}y \, w^\top)_{mj} .
# $$
#
# ### The bias's gradient
#
# $\partial y_{no} / \partial b_k = [o = k]$, so
# $\mathrm{d}b_k = \sum_n \sum_o \mathrm{d}y_{no} \, [o = k] = \sum_n \mathrm{d}y_{nk}$. The bias
# was copied to every position, and the backward of a copy is a sum. All together:
#
# $$
# \boxed{\;
# \underset{[N,\,I]}{\mathrm{d}x} = \underset{[N,\,O]}{\mathrm{d}y} \; \underset{[O,\,I]}{w^\top}
# \qquad
# \underset{[I,\,O]}{\mathrm{d}w} = \underset{[I,\,N]}{x^\top} \; \underset{[N,\,O]}{\mathrm{d}y}
# \qquad
# \underset{[O]}{\mathrm{d}b} = \sum_n \mathrm{d}y_n
# \;}
# $$
#
# This is the result to remember, and attention will use it twice more. **The gradient of one factor
# of a product is the output's gradient times the other factor, transposed, and standing on the side
# where it stood before.**
#
# ### In numpy
#
# The smallest steps are single multiplications. The forward pass does
# `y[n, o] += x[n, i] * w[i, o]` for every `n`, `i` and `o`, and each of those sends a gradient to
# both of its factors.

# %%
dx, dw, db = np.zeros_like(x), np.zeros_like(w), np.zeros_like(b)
for n in range(2):
    for o in range(2):
        db[o] += dy[n, o]
        for i in range(3):
            dx[n, i] += dy[n, o] * w[i, o]
            dw[i, o] += x[n, i] * dy[n, o]

show(dx=dx, dw=dw, db=db)
assert dw[1, 0] == -2 and dx[0, 0] == 3  # the two entries found by hand


# %%
def linear_backward(dy, x, w):
    dx = dy @ w.T
    dw = x.T @ dy
    db = dy.sum(axis=0)
    return dx, dw, db


for name, collapsed, loops, package in zip(
    ("dx", "dw", "db"),
    linear_backward(dy, x, w),
    (dx, dw, db),
    linear.linear_backward(dy, x, w),
    strict=True,
):
    check(f"{name} against the loops", collapsed, loops)
    check(f"{name} against the package", collapsed, package)

check_gradient("dx", dx, lambda x: np.sum(dy * linear_forward(x, w, b)), x)
check_gradient("dw", dw, lambda w: np.sum(dy * linear_forward(x, w, b)), w)
check_gradient("db", db, lambda b: np.sum(dy * linear_forward(x, w, b)), b)

# %% [markdown]
# ### A picture: every position has its say
#
# Read $\mathrm{d}w_{jk} = \sum_n x_{nj} \, \mathrm{d}y_{nk}$ one $n$ at a time. Each position
# contributes a whole matrix, the multiplication table of its inputs and its output gradients. A
# weight gets a large share from a position when its input was large *and* its output mattered. The
# framed cells are the two terms of $\mathrm{d}w_{10}$ that we found by hand.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing each position's share of dw
shares = [np.outer(x[n], dy[n]) for n in range(2)]

fig, axes = plt.subplots(1, 3, figsize=(8, 3.2))
common = {"digits": 0, "limit": 13, "outline": [(1, 0)]}
for n, share in enumerate(shares):
    draw_matrix(
        axes[n],
        share,
        f"from position {n}",
        rows=x[n].astype(int),
        columns=dy[n].astype(int),
        ylabel=f"its inputs, x[{n}]",
        xlabel=f"its gradients, dy[{n}]",
        **common,
    )
draw_matrix(
    axes[2],
    sum(shares),
    "their sum, dw",
    rows=range(3),
    columns=range(2),
    ylabel="input",
    xlabel="output",
    **common,
)
plt.show()

# %% [markdown]
# ### In C
#
# The backward pass is two functions, one for the input and one for the weights. Neither needs the
# other's result, so the chip's two cores can take one each. The argument `core` stands for the one
# doing the work, and our Python wrapper supplies it.

# %%
show_c("layers/linear.c", "qp_linear_forward", "qp_linear_backward", "qp_linear_backward_weights")

# %% [markdown]
# The letters after `qp_matmul_` say which factor is transposed: `nn` neither, `nt` the second, `tn`
# the first. A transpose needs no copy: the same array is read with its two *strides*, the distances
# to the next row and to the next column, swapped. So all three products come down to this loop,
# which the fast kernels must match to the bit.
# `qp_fma(a, b, c)` is $a \cdot b + c$, rounded once.

# %%
show_c("kernels/matmul_naive.c", "qp_product_naive")

# %% [markdown]
# The engine's sizes are all multiples of 4, so we pad our example with zeros, which add nothing to
# any sum. The weights' gradients are *added* to what is there, so that a batch can go
# through in several parts.


# %%
def padded(array):
    return np.float32(np.pad(array, [(0, 4 - size) for size in array.shape]))


c_y, c_dx, c_dw, c_db = blank_like(*map(padded, (y, x, w, b)))
c.linear_forward(c_y, padded(x), padded(w), padded(b), 4, 4, 4)
c.linear_backward(c.SET, c_dx, padded(dy), padded(w), 4, 4, 4)
c.linear_backward_weights(c_dw, c_db, padded(dy), padded(x), 4, 4, 4)

check_c("y", c_y[:2, :2], y)
check_c("dx", c_dx[:2, :3], dx)
check_c("dw", c_dw[:3, :2], dw)
check_c("db", c_db[:2], db)

# %% [markdown]
# Each of the three products takes one multiply-add for each combination of $n$, $i$ and $o$. So
# **the backward pass costs twice the forward pass**, and since these products dominate, that is
# nearly true of the whole network. Here is the layer that widens $D$ channels to $F$.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The cost at each recipe's sizes
cost(
    "One linear layer, $D$ to $F$",
    lambda s: {
        "multiply-adds forward, $NDF$": s.N * s.D * s.F,
        "multiply-adds backward, $2NDF$": 2 * s.N * s.D * s.F,
        "floats saved: $x$, $ND$": s.N * s.D,
    },
)

# %% [markdown]
# ### The usual mistake
#
# When the sizes all differ, only one arrangement of the factors fits, and numpy refuses the others.
# But attention's four matrices are square. There a missing transpose runs without complaint, and
# only the numbers show it.

# %%
square = rng.normal(size=(3, 3))
square_dy = rng.normal(size=(2, 3))

with caught("w not transposed"):
    check_gradient("dx", square_dy @ square, lambda x: np.sum(square_dy * (x @ square)), x)

# %% [markdown]
# ### Exercise
#
# Activations really have shape $[B, T, I]$: $B$ windows of $T$ positions. What are the gradients
# then? And which of $x$, $w$ and $y$ must be kept from the forward pass?
#
# <details><summary>Answer</summary>
#
# Replace the index $n$ by the pair $(b, t)$ and nothing else changes:
# $\mathrm{d}w_{jk} = \sum_b \sum_t x_{btj} \, \mathrm{d}y_{btk}$. Reshaping $x$ and $\mathrm{d}y$
# to $B \cdot T$ rows makes that one matrix product, which is what the package does. In C there is
# not even a reshape, since the rows already lie one after another.
#
# $\mathrm{d}w$ needs $x$, so $x$ must be saved. $\mathrm{d}x$ needs $w$, which is in memory anyway,
# but which must not be updated until $\mathrm{d}x$ has been computed. Neither needs $y$.
#
# </details>

# %% [markdown] tags=["derives:relu"]
# ## ReLU
#
# Two linear layers in a row are no better than one, since $(x w_1) w_2 = x (w_1 w_2)$. Something
# that is not linear must come between them, and about the cheapest such thing is the *rectified
# linear unit*, which replaces negative numbers by zero. Input and output have the same shape,
# $[N, F]$:
#
# $$
# y_{nf} = \max(x_{nf}, 0) .
# $$
#
# ### By hand
#
# For $x = (2, -1, 0.5, -3)$ the output is $y = (2, 0, 0.5, 0)$. Nudge the 2, and the output moves
# with it. Nudge the −1, and the output stays at 0, so the loss cannot tell. If
# $\mathrm{d}y = (1, 4, -2, 3)$, then $\mathrm{d}x = (1, 0, -2, 0)$.
#
# ### The derivation
#
# Each output depends on its own input alone, with slope 1 where that is positive and 0 where it is
# negative:
#
# $$
# \frac{\partial y_{nf}}{\partial x_{mg}} = [n = m] \, [f = g] \, [x_{nf} > 0] .
# $$
#
# The first two brackets remove both sums of the chain rule:
#
# $$
# \mathrm{d}x_{mg} = \sum_n \sum_f \mathrm{d}y_{nf} \, [n = m] \, [f = g] \, [x_{nf} > 0]
# = \mathrm{d}y_{mg} \, [x_{mg} > 0] .
# $$
#
# The output is positive exactly where the input was, so we can ask $y$ instead of $x$:
#
# $$
# \boxed{\; \mathrm{d}x = \mathrm{d}y \odot [y > 0] \;}
# $$
#
# That small change saves memory. The next linear layer has to keep $y$ anyway, so $x$ can be
# overwritten. At exactly 0 there is no derivative, as notebook 02 showed; we use 0, in numpy and in
# C alike.
#
# ### In numpy

# %%
x = np.array([[2.0, -1.0, 0.5, -3.0]])
dy = np.array([[1.0, 4.0, -2.0, 3.0]])

dx = np.zeros_like(x)
for index in np.ndindex(x.shape):
    if x[index] > 0:
        dx[index] = dy[index]
show(dx=dx)


# %%
def relu_forward(x):
    return np.maximum(x, 0)


def relu_backward(dy, y):
    return dy * (y > 0)


y = relu_forward(x)
check("collapsed against the loop", relu_backward(dy, y), dx)
check_gradient("dx", dx, lambda x: np.sum(dy * relu_forward(x)), x)
check("dx against the package", dx, relu.relu_backward(dy, relu.relu_forward(x)))

# %% [markdown]
# ### In C

# %%
show_c("layers/relu.c", "qp_relu_forward", "qp_relu_backward")

# %% [markdown]
# Both work in place, as the firmware calls them. The cost is one comparison for each number, with
# no multiply-adds, and nothing saved beyond the $NF$ outputs that the next layer keeps anyway.

# %%
values, gradients = np.float32(x), np.float32(dy)
c.relu_forward(values, values, x.size)
c.relu_backward(gradients, gradients, values, x.size)

check_c("y", values, y)
check_c("dx", gradients, dx)

# %% [markdown]
# ### The usual mistake
#
# The gate is opened by the forward *value*, not by the gradient. Applying ReLU to $\mathrm{d}y$
# looks symmetrical, and is wrong: a negative gradient must pass through an open gate like any
# other.

# %%
with caught("ReLU applied to the gradient"):
    check_gradient("dx", relu_forward(dy), lambda x: np.sum(dy * relu_forward(x)), x)

# %% [markdown]
# ### Together: the feed-forward layer
#
# Each transformer block has a *feed-forward* layer, which widens every position from $D$ channels
# to $F$, applies ReLU, and narrows it again:
#
# $$
# h = \max(x \, w_\text{up} + b_\text{up},\; 0), \qquad y = h \, w_\text{down} + b_\text{down} .
# $$
#
# There is nothing new to derive. We call the three backward functions in the opposite order,
# handing each the gradient that the last one returned.

# %%
N, D, F = 5, 3, 8
x, dy = rng.normal(size=(2, N, D))
w_up, b_up = rng.normal(size=(D, F)), rng.normal(size=F)
w_down, b_down = rng.normal(size=(F, D)), rng.normal(size=D)
b_up[2] = -20  # hidden unit 2 never switches on


def feed_forward(x, w_up):
    h = relu_forward(linear_forward(x, w_up, b_up))
    return linear_forward(h, w_down, b_down), h


y, h = feed_forward(x, w_up)

dh, dw_down, db_down = linear_backward(dy, h, w_down)
dup = relu_backward(dh, h)
dx, dw_up, db_up = linear_backward(dup, x, w_up)

check_gradient("dx", dx, lambda x: np.sum(dy * feed_forward(x, w_up)[0]), x)
check_gradient("dw_up", dw_up, lambda w_up: np.sum(dy * feed_forward(x, w_up)[0]), w_up)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the gates
fig, axes = plt.subplots(1, 3, figsize=(10, 2.7))
panels = {"h, the forward values": h, "dh, arriving": dh, "dup, let through": dup}
for ax, (title, values) in zip(axes, panels.items(), strict=True):
    limit = None if values is h else np.abs(dh).max()
    draw_matrix(
        ax,
        values,
        title,
        rows=range(N),
        columns=range(F),
        xlabel="hidden unit",
        digits=1,
        limit=limit,
    )
axes[0].set_ylabel("position")
plt.show()

# %% [markdown]
# The zeros of the forward pass are a stencil, and the gradient passes only through its openings.
# Each position teaches only the hidden units that it switched on.
#
# ### Exercise
#
# Hidden unit 2 is off at every position. Which weights get no gradient because of that? Will
# training switch it on again?
#
# <details><summary>Answer</summary>
#
# Column 2 of `dup` is zero, so column 2 of `dw_up` and entry 2 of `db_up` are zero. Column 2 of `h`
# is zero too, so row 2 of `dw_down` is zero. Nothing that belongs to the unit gets a gradient, and
# if it is off for every input it is called *dead*. It can come back only by something else moving:
# the layers before it changing $x$, or the optimiser's momentum or weight decay changing its
# weights.
#
# </details>
#
# Next: [05 · Embeddings](05_embeddings.ipynb) turns characters into vectors, and vectors back into
# logits.
