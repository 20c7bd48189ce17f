# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 09 · Block and network
#
# One small operation remains, the residual connection. With it we can stack layers into blocks,
# write out the whole backward pass, and check it in every weight.
#
# **Short route:** 15 minutes, as far as the link to the next stop.

# %%
import numpy as np

from qapla.course import (
    all_checks,
    check_answer,
    check_parameters,
    check_tensors,
    explains,
    load_program,
)
from qapla.model.gradient_check import central_differences

check_parameters()
rng = np.random.default_rng(9)


# %% [markdown] tags=["derives:block"]
# ## The residual connection
#
# A transformer's layers do not replace a position's vector. They add to it. The vector $x$, of
# shape $[B, T, D]$, is called the **residual stream**, and each *branch* $f$ reads it and adds a
# correction of the same shape:
#
# $$
# y = x + f(x) .
# $$
#
# Write one entry, $y_i = x_i + f_i(x)$, differentiate it, and sum over the outputs. The bracket
# keeps one term:
#
# $$
# \frac{\partial y_i}{\partial x_j} = [i = j] + \frac{\partial f_i}{\partial x_j},
# \qquad
# \mathrm{d}x_j = \mathrm{d}y_j + \sum_i \mathrm{d}y_i \, \frac{\partial f_i}{\partial x_j} .
# $$
#
# The sum is just what the branch's own backward function returns when handed $\mathrm{d}y$:
#
# $$
# \boxed{\; \mathrm{d}x = \mathrm{d}y + f_\text{backward}(\mathrm{d}y) \;}
# $$
#
# So the gradient is a stream too, flowing the other way, which each branch reads and adds to.
# However little a branch passes back, the layers before it still get $\mathrm{d}y$.

# %% [markdown]
# ### Exercise
#
# Here is a feed-forward branch on the stream, with no norm or biases. `dup` is the gradient of
# `x @ w_up`.


# %% tags=["exercise"]
def residual_forward(x, w_up, w_down):
    h = np.maximum(x @ w_up, 0)
    return x + h @ w_down, h


def residual_backward(dy, x, w_up, w_down, h):
    dup = ...
    dx = ...
    dw_up = ...
    dw_down = ...
    return dx, dw_up, dw_down


check_answer(residual_backward, residual_forward, x=(5, 3), w_up=(3, 4), w_down=(4, 3))

# %% [markdown]
# <details><summary>Hint</summary>
#
# The branch is given `dy` as it is. Take it back through `w_down` and then ReLU's gate, `(h > 0)`.
# And `x` was used twice.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def residual_backward(dy, x, w_up, w_down, h):
#     dup = (dy @ w_down.T) * (h > 0)
#     dx = dy + dup @ w_up.T
#     dw_up = x.T @ dup
#     dw_down = h.T @ dy
#     return dx, dw_up, dw_down
# ```
#
# </details>

# %% [markdown]
# ## The whole network
#
# A **block** is two branches, attention and then feed-forward. Each reads a norm of the stream, and
# a last linear layer, $w_o$, mixes the attention heads' outputs. Here is the program's whole
# forward pass, whose middle two lines are repeated for each block:
#
# $$
# \begin{aligned}
# && x &= \text{embedding}[\text{inputs}] + \text{position} \\
# a &= \operatorname{norm}(x), &
# x &\leftarrow x + \operatorname{attention}(a\,w_q,\; a\,w_k,\; a\,w_v) \; w_o \\
# a &= \operatorname{norm}(x), &
# x &\leftarrow x + \max(a\,w_\text{up} + b_\text{up},\, 0) \; w_\text{down} + b_\text{down} \\
# a &= \operatorname{norm}(x), &
# L &= \text{cross-entropy}(a\,U^\top,\; \text{targets})
# \end{aligned}
# $$
#
# The backward pass reads that from the bottom up, calling each backward function, and adding
# wherever a value was used more than once. The first $a$ feeds three linear layers, so
#
# $$
# \mathrm{d}a = \mathrm{d}q \, w_q^\top + \mathrm{d}k \, w_k^\top + \mathrm{d}v \, w_v^\top .
# $$
#
# Read each forward function downwards and its backward function upwards, and the lines pair off.
# `block` is the start of a weight's name, such as `"block0."`.

# %%
explains("block_forward", "block_backward", "network_forward", "loss_and_gradients")

# %% [markdown]
# That is the whole backward pass of a transformer. We shrink the program until every weight can be
# nudged, and check them all.

# %%
program = load_program()
program.WIDTH, program.FEED_FORWARD, program.CONTEXT = 4, 5, 3
w = {name: rng.normal(0, 0.5, t.shape) for name, t in program.initial_weights(6, rng).items()}
inputs, targets = rng.integers(6, size=(2, 2, 3))


def program_loss(name):
    return lambda tensor: program.loss_and_gradients(inputs, targets, w | {name: tensor})[0]


names = sorted(w, key=lambda name: name == "head")  # from the input to the loss
measured = {name: central_differences(program_loss(name), w[name]) for name in names}
check_tensors("every gradient", program.loss_and_gradients(inputs, targets, w)[1], measured, 1e-6)

# %% [markdown]
# **The short route** leads to [12 · Adam](12_adamw.ipynb). The rest of this notebook is a side
# trip.

# %%
import matplotlib.pyplot as plt

from qapla import load_recipe
from qapla.course import (
    BACKWARD,
    NEUTRAL,
    HostEngine,
    blank_like,
    c_layers,
    caught,
    check,
    check_c,
    check_gradient,
    cost,
    draw_matrix,
    draw_network,
    load_corpus,
    show,
    show_c,
    style,
    would_change,
)
from qapla.model import network
from qapla.model.batches import batches
from qapla.model.gradient_check import make_problem, miniature, relative_error
from qapla.model.head.cross_entropy import cross_entropy_backward, cross_entropy_forward
from qapla.model.head.logits import logits_backward, logits_forward
from qapla.model.input.embedding import bigram_index, embedding_backward, position_index
from qapla.model.layout import make_layout
from qapla.model.random import uniform
from qapla.model.trunk import dropout
from qapla.model.trunk.attention import attention_backward, attention_forward
from qapla.model.trunk.convolution import convolution_backward, convolution_forward
from qapla.model.trunk.linear import linear_backward, linear_forward
from qapla.model.trunk.norm import (
    layer_norm_backward,
    layer_norm_forward,
    rms_norm_backward,
    rms_norm_forward,
)
from qapla.model.trunk.relu import relu_backward, relu_forward
from qapla.model.trunk.rotary import rotary_backward, rotary_forward, rotary_tables

style.use_style()
c = c_layers()

# %% [markdown]
# ## The residual connection by hand
#
# Let the branch be an RMS norm and nothing more, with the numbers of notebook 06. There
# $x = (3, 1, -1, 5)$ gave $f(x) = x/3$, so $y = (4, \tfrac43, -\tfrac43, \tfrac{20}{3})$. Take
# $\mathrm{d}y = (1, 0, 0, 0)$ again. Raising $x_0$ raises $y_0$ directly, one for one, which is
# worth $\mathrm{d}y_0 = 1$. It also acts through the norm, which we found to be worth $9/36$. So
# $\mathrm{d}x_0 = 45/36$. The other inputs reach $y_0$ only through the norm, and
# $\mathrm{d}x = \tfrac{1}{36} \, (45, -1, 1, -5)$.

# %%
x, dy = np.array([[3.0, 1.0, -1.0, 5.0]]), np.array([[1.0, 0.0, 0.0, 0.0]])

out, rstd = rms_norm_forward(x)
y = x + out

dx, dout = dy, dy  # y = x + out: the backward of a sum is a copy
dx = dx + rms_norm_backward(dout, out, rstd)  # x was used twice


def residual_loss(x):
    return np.sum(dy * (x + rms_norm_forward(x)[0]))


check("dx by hand, which left epsilon out", dx, np.array([[45, -1, 1, -5]]) / 36, 1e-5)
check_gradient("dx", dx, residual_loss, x)

# %% [markdown]
# ### In C
#
# Forward, the connection is the last line here: it adds the branch's output to the stream in place.

# %%
show_c("trunk/block.c", "add_to_stream")

# %% [markdown]
# Backward, it takes no code at all. One array holds the stream's gradient, so $\mathrm{d}y$ is in
# it already. Every branch begins with a norm, and the norms' backward functions *add* to `dx`. So
# the connection costs $ND$ additions forward, no multiply-adds of its own and no saved activations.

# %%
c_out, c_rstd = blank_like(out, rstd)
c.rms_norm_forward(c_out, c_rstd, np.float32(x), 1, 4)

c_dx = np.float32(dy)
c.rms_norm_backward(c_dx, np.float32(dy), c_out, c_rstd, 1, 4)
check_c("dx", c_dx, dx)

# %% [markdown]
# ### The usual mistake
#
# It is to write `dx = backward(dy)`, as for any other layer, and forget the stream.

# %%
with caught("the stream forgotten"):
    check_gradient("dx", rms_norm_backward(dy, out, rstd), residual_loss, x)

# %% [markdown]
# ### A picture: why there is a stream
#
# Ten layers of slope 0.1 in a row would pass back $10^{-10}$ of the gradient. As branches they have
# slope 1.1, and pass back 2.6 times what they were given. Here is the same with matrices: twelve
# feed-forward branches with small weights, with and without the stream.

# %%
ups, downs = rng.normal(0, 0.15, (2, 12, 16, 16))
x, dy = rng.normal(size=(2, 2, 16))


def stack(x, stream):
    """The loss, and the gradient at each depth. `stream` is 1 with residuals and 0 without."""
    hidden = []
    for up, down in zip(ups, downs, strict=True):
        hidden.append(relu_forward(x @ up))
        x = stream * x + hidden[-1] @ down
    dx = [dy]
    for up, down, h in zip(ups[::-1], downs[::-1], hidden[::-1], strict=True):
        dx.append(stream * dx[-1] + relu_backward(dx[-1] @ down.T, h) @ up.T)
    return np.sum(dy * x), dx[::-1]


with_stream, without = stack(x, 1)[1], stack(x, 0)[1]
check_gradient("dx with the stream", with_stream[0], lambda x: stack(x, 1)[0], x)
check_gradient("dx without it", without[0], lambda x: stack(x, 0)[0], x)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the gradient's length at each depth
fig, ax = plt.subplots(figsize=(7, 3))
for gradients, name, line in [(with_stream, "x + f(x)", "o-"), (without, "f(x)", "s--")]:
    ax.semilogy([np.linalg.norm(dx) / np.linalg.norm(dy) for dx in gradients], line, label=name)
ax.set(xlabel="depth (branches from the input)", ylabel="length of dx (that of dy = 1)")
ax.legend()
plt.show()

# %% [markdown]
# Read it from right to left, as the gradient travels. Without the stream, almost nothing reaches
# the early layers.

# %% [markdown] tags=["derives:dropout"]
# ## Dropout
#
# The Klingon corpus is small enough to memorise. **Dropout** makes that harder: at each training
# step it sets a random share $\rho$ of the numbers to zero, so the model cannot lean on any one of
# them. The survivors are scaled up to keep the average the same, and so outside training the layer
# is simply left out. A recipe may ask for it; on Klingon, `best` does as well with notebook 12's
# weight decay alone. With a *mask* $m$ of ones and zeros, and all arrays of shape $[N, D]$:
#
# $$
# y_{nc} = \frac{m_{nc}}{1 - \rho} \, x_{nc} .
# $$
#
# ### By hand
#
# With $\rho = 1/4$, $x = (3, -6, 9, 3)$ and $m = (1, 1, 0, 1)$, the survivors grow by $4/3$, and
# $y = (4, -8, 0, 4)$. The 9 had no effect on the loss, and each of the others had $4/3$ of its
# usual effect. So $\mathrm{d}y = (3, 0, 6, -3)$ gives $\mathrm{d}x = (4, 0, 0, -4)$.
#
# ### The derivation
#
# How do we differentiate something random? We do not have to. The mask was drawn without looking at
# $x$, and once drawn it is a constant. We differentiate the loss that this step really computed:
#
# $$
# \frac{\partial y_{nc}}{\partial x_{jk}} = [n = j] \, [c = k] \, \frac{m_{nc}}{1 - \rho},
# \qquad
# \mathrm{d}x_{jk} = \sum_n \sum_c \mathrm{d}y_{nc} \, \frac{\partial y_{nc}}{\partial x_{jk}} =
# \mathrm{d}y_{jk} \, \frac{m_{jk}}{1 - \rho} .
# $$
#
# $$
# \boxed{\; \mathrm{d}x = \mathrm{d}y \odot m \,/\, (1 - \rho) \;}
# $$
#
# The backward function is the forward function, **with the same mask**.
#
# ### In numpy
#
# In code $\rho$ is `rate` and $m$ is `keep`. The project's random numbers are a hash of a key and a
# counter, so a key stands for a whole mask. This one happens to give the mask above.

# %%
rate, key = 0.25, 37
keep = uniform(key, np.arange(4)) >= rate
x, dy = np.array([3.0, -6.0, 9.0, 3.0]), np.array([3.0, 0.0, 6.0, -3.0])

kept = x * keep
y = kept / (1 - rate)

dkept = dy / (1 - rate)
dx = dkept * keep

show(keep=keep, y=y, dx=dx)
check("dx by hand", dx, [4, 0, 0, -4])


# %%
def dropout_forward(x, keep, rate):
    return x * keep / (1 - rate)


dropout_backward = dropout_forward


def dropout_loss(x):
    return np.sum(dy * dropout_forward(x, keep, rate))


check_gradient("dx", dropout_backward(dy, keep, rate), dropout_loss, x)
check("dx against the package", dx, dropout.dropout_backward(dy, keep, rate))

# %% [markdown]
# ### In C
#
# The C saves no mask: it hashes the same key again. So the cost each way is one hash and one
# multiply-add for each of the $ND$ numbers, and no saved activations.

# %%
show_c("trunk/dropout.c", "mask", "qp_dropout_forward", "qp_dropout_backward")

# %%
c_y, c_dx = blank_like(y, x)
c.dropout_forward(c_y, np.float32(x), key, 0, rate, 4)
c.dropout_backward(c_dx, np.float32(dy), key, 0, rate, 4)
with all_checks():
    check_c("y", c_y, y)
    check_c("dx", c_dx, dx)

# %% [markdown]
# ### The usual mistake, and a picture
#
# The mistake is to draw a fresh mask in the backward pass. The gradient then goes to numbers that
# had no part in the loss, and misses some that did. The frames mark where the two masks differ.

# %%
mask, fresh = (uniform(k, np.arange(24)).reshape(4, 6) >= rate for k in (key, key + 1))
many_x, many_dy = rng.choice([-6.0, -3.0, 3.0, 6.0], (2, 4, 6))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the two masks
panels = {
    "y": dropout_forward(many_x, mask, rate),
    "dx: the same holes": dropout_backward(many_dy, mask, rate),
    "wrong: a fresh mask": dropout_backward(many_dy, fresh, rate),
}
fig, axes = plt.subplots(1, 3, figsize=(8.5, 2.3))
for ax, (title, values) in zip(axes, panels.items(), strict=True):
    differ = np.argwhere(mask != fresh) if ax is axes[2] else []
    draw_matrix(ax, values, title, xlabel="channel", ylabel="position", digits=0, outline=differ)
plt.show()

# %%
with caught("a fresh mask"):
    wrong = dropout_backward(many_dy, fresh, rate)
    check_gradient("dx", wrong, lambda x: np.sum(many_dy * dropout_forward(x, mask, rate)), many_x)


# %% [markdown]
# ### Exercise
#
# The mask can fall on a layer's weights instead.


# %% tags=["exercise"]
def thinned_forward(x, w, keep, rate):
    return x @ dropout_forward(w, keep, rate)


def thinned_backward(dy, x, w, keep, rate):
    dx = ...
    dw = ...
    return dx, dw


check_answer(thinned_backward, thinned_forward, x=(5, 3), w=(3, 3), keep=np.tri(3) > 0, rate=0.25)

# %% [markdown]
# <details><summary>Hint</summary>
#
# It is a linear layer, whose weights are dropout's output.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def thinned_backward(dy, x, w, keep, rate):
#     dx = dy @ dropout_forward(w, keep, rate).T
#     dw = dropout_forward(x.T @ dy, keep, rate)
#     return dx, dw
# ```
#
# </details>

# %%
would_change("x = x + linear_forward(mixed", "x = x + linear_forward(h")

# %% [markdown] tags=["resumes:block"]
# ## Every option, in numpy
#
# The project's network has three parts. The **input** is the look-ups, the **trunk** is the blocks
# and a last norm, and the **head** makes the logits and their loss. A recipe chooses among the
# starred options. A norm with its convolution, if there is one, is a *pre-norm*.

# %%
draw_network()
plt.show()


# %% [markdown]
# The layers are the package's, which the earlier notebooks showed to equal ours. Each piece below
# runs forward and returns its output together with a function `backward`. That function can still
# see the forward pass's variables, and **those are the saved activations**. Weights are in a
# dictionary `w`, and their gradients are added into a dictionary `dw` that starts at zero, so a
# weight used twice needs no special care.


# %%
def linear_layer(x, w, dw, name, bias=None):
    def backward(dy):
        dx, dweights, dbias = linear_backward(dy, x, w[name])
        dw[name] += dweights
        if bias in w:
            dw[bias] += dbias
        return dx

    return linear_forward(x, w[name], w.get(bias)), backward


def pre_norm(x, w, dw, name):
    gain, bias, taps = f"{name}_gain", f"{name}_bias", f"{name}_taps"
    if gain in w:
        normed, xhat, rstd = layer_norm_forward(x, w[gain], w[bias])
    else:
        normed, rstd = rms_norm_forward(x)
    a = convolution_forward(normed, w[taps]) if taps in w else normed

    def backward(da):
        dnormed = da
        if taps in w:
            dnormed, dtaps = convolution_backward(da, normed, w[taps])
            dw[taps] += dtaps
        if gain not in w:
            return rms_norm_backward(dnormed, normed, rstd)
        dx, dgain, dbias = layer_norm_backward(dnormed, xhat, rstd, w[gain])
        dw[gain] += dgain
        dw[bias] += dbias
        return dx

    return a, backward


# %% [markdown]
# The two branches. In each, read the forward lines downwards and the backward lines upwards, and
# they pair off.


# %%
def attention_branch(x, w, dw, block, recipe):
    a, back_pre_norm = pre_norm(x, w, dw, f"{block}.attention")
    q, back_q = linear_layer(a, w, dw, f"{block}.wq")
    k, back_k = linear_layer(a, w, dw, f"{block}.wk")
    v, back_v = linear_layer(a, w, dw, f"{block}.wv")
    if recipe.positions == "rotary":
        tables = rotary_tables(recipe.context, recipe.head_size, recipe.rotary_base)
        q, k = rotary_forward(q, *tables), rotary_forward(k, *tables)
    mixed, p = attention_forward(q, k, v, recipe.heads)
    out, back_out = linear_layer(mixed, w, dw, f"{block}.wo")

    def backward(dout):
        dmixed = back_out(dout)
        dq, dk, dv = attention_backward(dmixed, q, k, v, p)
        if recipe.positions == "rotary":
            dq, dk = rotary_backward(dq, *tables), rotary_backward(dk, *tables)
        da = back_q(dq) + back_k(dk) + back_v(dv)  # a was used three times
        return back_pre_norm(da)

    return out, backward


def feed_forward_branch(x, w, dw, block, recipe):
    a, back_pre_norm = pre_norm(x, w, dw, f"{block}.feed_forward")
    up, back_up = linear_layer(a, w, dw, f"{block}.w_up", f"{block}.b_up")
    h = relu_forward(up)
    down, back_down = linear_layer(h, w, dw, f"{block}.w_down", f"{block}.b_down")

    def backward(ddown):
        dh = back_down(ddown)
        dup = relu_backward(dh, h)
        da = back_up(dup)
        return back_pre_norm(da)

    return down, backward


# %% [markdown]
# And the network. Several blocks need nothing new: the gradient of one block's input is the
# gradient of the previous block's output, so the backward pass is the same loop, reversed. Each
# place where dropout acts is a numbered `site`, with a mask of its own.


# %%
def run_network(batch, w, recipe):
    dw = {name: np.zeros(tensor.shape) for name, tensor in w.items()}

    def drop(x, site):  # serves both ways
        return x if batch.masks is None else dropout_forward(x, batch.masks[site], recipe.dropout)

    rows = {"embedding": batch.inputs}
    if "position" in w:
        rows["position"] = position_index(batch.inputs)
    if "bigram" in w:
        rows["bigram"] = bigram_index(batch.inputs, recipe.symbols, recipe.bigram_rows)
    x = drop(sum(w[name][index] for name, index in rows.items()), 0)

    branches = []
    for block in range(recipe.blocks):
        for branch in (attention_branch, feed_forward_branch):
            site = len(branches) + 1
            out, back_branch = branch(x, w, dw, f"block{block}", recipe)
            x = x + drop(out, site)
            branches.append((site, back_branch))

    a, back_final = pre_norm(x, w, dw, "final")
    head = "embedding" if recipe.tied_head else "head"
    losses, p = cross_entropy_forward(logits_forward(a, w[head]), batch.targets)

    def backward(stream=1):  # stream=0 is a mistake that we will make on purpose
        dlogits = cross_entropy_backward(p, batch.targets)
        da, dtable = logits_backward(dlogits, a, w[head])
        dw[head] += dtable
        dx = back_final(da)
        for site, back_branch in reversed(branches):
            dx = stream * dx + back_branch(drop(dx, site))
        dx = drop(dx, 0)
        for name, index in rows.items():
            dw[name] += embedding_backward(dx, index, len(w[name]))
        return dw

    return losses.mean(), backward


# %% [markdown]
# An automatic differentiation library does what this code does: it records a backward function for
# each operation, and calls them in reverse.
#
# ### Every weight, checked
#
# Two small models between them use every layer: one is built like `classic`, and one like `quick`
# with a second block and dropout. As notebook 02 advised, the weights are random and no ReLU is
# near its kink. `qapla.model.network` is the collapsed form of the code above.

# %%
problems = {
    "like classic": make_problem(miniature(load_recipe("classic"))),
    "like quick": make_problem(miniature(load_recipe("quick").replace(blocks=2, dropout=0.25))),
}


def loss_of(name, batch, w, recipe):
    return lambda tensor: run_network(batch, w | {name: tensor}, recipe)[0]


for title, (batch, w, recipe) in problems.items():
    dw = run_network(batch, w, recipe)[1]()
    _, package = network.loss_and_gradients(batch, w, recipe)
    measured = {name: central_differences(loss_of(name, batch, w, recipe), w[name]) for name in w}

    print(f"{title}: {sum(tensor.size for tensor in w.values())} weights in {len(w)} tensors")
    check_tensors("against central differences", dw, measured, 1e-6)
    check_tensors("against the package", dw, package)

# %% [markdown]
# ### In C
#
# The firmware makes the same walk. Each *stage* is a few of the layer functions we have read,
# shared between the two cores. `down_backward` goes back through the activation too, and
# `qp_pre_norm_backward` adds to the stream.

# %%
show_c("trunk/block.c", "qp_block_forward", "qp_block_backward")

# %%
show_c("network.c", "qp_network_forward", "qp_network_backward")

# %% [markdown]
# After the batch's last window, notebook 05's `finish_gradients` adds in a tied head's
# part.
#
# Now the real thing: the full-sized `quick` model on Klingon. We let the C engine take twenty
# training steps on the host, to get away from its initial weights. Then the engine and our numpy
# each compute the gradient for the next batch.

# %%
klingon = load_corpus()
recipe = klingon.fit(load_recipe("quick"))
layout = make_layout(recipe)
engine = HostEngine(recipe, klingon)

upcoming = batches(recipe, klingon)
for _ in range(20):
    engine.step()
    next(upcoming)

w = layout.views(engine.weights.astype(np.float64))
loss, backward = run_network(next(upcoming), w, recipe)

check_c("loss", engine.find_gradients(), loss)
check_tensors("C against numpy", layout.views(engine.gradients), backward(), 1e-4)


# %% [markdown]
# The cost of a step is nearly all in the matrix products, each done once forward and twice
# backward; attention's count includes the masked half. The saved activations are those in the
# diagram's last column. A board need not hold them for the whole batch at once: gradients add, so
# it can send a few windows through at a time. Notebook 15 plans that memory.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
# The cost at each recipe's sizes
def step_cost(s):
    recipe, blocks = s.recipe, s.recipe.blocks
    products = {
        "attention's linear layers": blocks * 4 * s.N * s.D**2,
        "attention": blocks * 2 * s.N * s.T * s.D,
        "feed-forward": blocks * 2 * s.N * s.D * s.F,
        "head": s.N * s.D * s.V,
    }
    norm = s.D + 1 + s.D * (recipe.norm == "layer")  # xhat, rstd, and the output if it differs
    block = 2 * (norm + s.D * (s.K > 0)) + 4 * s.D + s.H * s.T + s.F
    return {f"multiply-adds: {name}": 3 * count for name, count in products.items()} | {
        "**multiply-adds in all these**": 3 * sum(products.values()),
        "floats saved for each window": s.T * (blocks * block + norm + s.V),
        "weights": make_layout(recipe).parameters,
    }


cost("One step, forward and backward", step_cost)

# %% [markdown]
# ### Finding a mistake
#
# Forget the stream again, this time in the whole network. The layers nearest the loss are still
# right, and everything before the first forgotten addition is wrong. That pattern is how to find
# any mistake in a backward pass: **go back from the loss, and look just after the last tensor that
# is right.**

# %%
batch, w, recipe = problems["like quick"]
wrong = run_network(batch, w, recipe)[1](stream=0)

with caught("the stream forgotten"):
    check_tensors("against central differences", wrong, measured, 1e-6)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing each tensor's error
names = list(w)[::-1]
fig, ax = plt.subplots(figsize=(8, 3.8))
ax.semilogy(names, [relative_error(dw[name], measured[name]) for name in names], "o", label="right")
ax.semilogy(
    names,
    [relative_error(wrong[name], measured[name]) for name in names],
    "x",
    color=BACKWARD,
    label="stream forgotten",
)
ax.axhline(1e-6, color=NEUTRAL, linewidth=0.8, label="tolerance")
ax.set(xlabel="tensor, from the loss back to the input", ylabel="error (fraction of largest entry)")
plt.setp(ax.get_xticklabels(), rotation=50, ha="right", rotation_mode="anchor", fontsize=8)
ax.legend(loc="center right", bbox_to_anchor=(1, 0.68))
plt.show()

# %% [markdown]
# Next: [10 · From a gradient to a step](10_sgd.ipynb).
#
# ## References
#
# - Srivastava et al. (2014), [Dropout](https://jmlr.org/papers/v15/srivastava14a.html). It shrinks
#   the weights after training, where we scale up during it.
# - He et al. (2016), [Identity Mappings in Deep Residual
#   Networks](https://arxiv.org/abs/1603.05027). The stream, in both directions.
