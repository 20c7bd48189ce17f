# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 22 · Capstone: a new activation
#
# The project has no SiLU. We derive it, try it in numpy, write it in C and train it on a board,
# where it must give the host's bits. All changes go into a scratch copy, so your own files stay as
# they are. The board is a stand-in on this computer, not a chip, unless you set `board` to one.
# Notebooks 04 and 14 come first.

# %% tags=["parameters"]
board = "virtual"  # virtual, xtensa, auto, or a port
overwrite = False  # replace a run on that board that has not been pulled


# %%
import json
import textwrap
from types import SimpleNamespace

import numpy as np

import qapla
from qapla.course import (
    ScratchCopy,
    check,
    check_answer,
    check_gradient,
    check_parameters,
    scratch_folder,
    table,
    would_change,
)

check_parameters()

# %% [markdown]
# ## 1. Derive it
#
# SiLU multiplies its input by a gate, $y = x\,s$, where $s = 1 / (1 + e^{-x})$ is the sigmoid. By
# the chain rule $\partial s / \partial x = e^{-x} / (1 + e^{-x})^2 = s\,(1 - s)$. The input is used
# twice, directly and in the gate, so
#
# $$
# \boxed{\; \mathrm{d}x = \mathrm{d}y \odot \bigl( s + x \, s \, (1 - s) \bigr) \;}
# $$
#
# We keep the numpy as text, since it will become a file.

# %%
NUMPY = """
import numpy as np

def silu_forward(x):
    return x / (1 + np.exp(-x))

def silu_backward(dy, x):
    s = 1 / (1 + np.exp(-x))
    return dy * (s + x * s * (1 - s))
"""
silu = SimpleNamespace()
exec(NUMPY, vars(silu))

x, dy = np.random.default_rng(22).normal(size=(2, 3, 4))
check_gradient("dx", silu.silu_backward(dy, x), lambda x: np.sum(dy * silu.silu_forward(x)), x)


# %%
would_change("h = relu_forward(", "dup = relu_backward(")

# %% [markdown]
# ## 2. Try it in numpy
#
# Before writing any C, see whether it learns.
# [`train_numpy`](../docs/experiments.md#training-in-numpy-alone) takes a layer as an object, checks
# its gradient, and trains with it. This one has no weights `w`.


# %%
class SiLU:
    def forward(self, x, w):
        return silu.silu_forward(x), x

    def backward(self, dy, x, w):
        return silu.silu_backward(dy, x), {}


STEPS = 200
in_numpy = qapla.train_numpy(layers={"activation": SiLU()}, steps=STEPS, out=scratch_folder())

# %% [markdown]
# ## 3. Add it to the project
#
# An activation is a file, a name among the recipe's choices, and a line in the block's table. The
# engine's list of activations is then written from the recipe; in a checkout, `make format` does
# that.

# %%
copy = ScratchCopy(scratch_folder())
copy.write("qapla/model/trunk/silu.py", NUMPY)
copy.edit("qapla/model/recipe.py", '"relu", "gelu"]', '"relu", "gelu", "silu"]')
copy.edit("qapla/model/trunk/block.py", "import gelu, relu", "import gelu, relu, silu")
copy.edit(
    "qapla/model/trunk/block.py",
    "ACTIVATIONS = {",
    'ACTIVATIONS = {\n    "silu": Activation(silu.silu_forward, silu.silu_backward),',
)
copy.write_descriptor_header()

# %% [markdown]
# ## 4. Write it in C
#
# Notebook 14's rules apply: no library's `exp`, no division, and `qp_fma` wherever fusing is meant.
# The engine's exponential overflows beyond 88, so for negative $x$ we use the equal form
# $s = e^x / (1 + e^x)$.

# %%
C = """
#include "layers.h"
#include "../maths.h"

static float sigmoid(float x) {
    float e = qp_exp(-__builtin_fabsf(x));
    return (x < 0.0f ? e : 1.0f) * qp_reciprocal(1.0f + e);
}

void qp_silu_forward(float *y, const float *x, int count) {
    for (int i = 0; i < count; i++)
        y[i] = x[i] * sigmoid(x[i]);
}

void qp_silu_backward(float *dx, const float *dy, const float *x, int count) {
    for (int i = 0; i < count; i++) {
        float s = sigmoid(x[i]);
        dx[i] = dy[i] * qp_fma(x[i] * s, 1.0f - s, s);
    }
}
"""

# %% [markdown]
# Every export goes through [the gate](15_export.ipynb), which compares the C's gradients and
# updates with numpy's. Each version of the engine takes a little while to compile.

# %%
SILU = ["--set", "activation=silu"]


def gate(c):
    """The reason for which this C is refused, or None if it is exported."""
    copy.write("firmware/engine/trunk/silu.c", c)
    copy.build_engine()
    try:
        copy.run("qapla", "export", *SILU)
    except qapla.QaplaError as refusal:
        return refusal
    return None


if refusal := gate(C):
    raise refusal
print("The C agrees with numpy.")

# %% [markdown]
# Now plant a wrong sign, to see that no board would be given it. The gate lists every wrong
# tensor, nearest the loss first, so the list starts at the layer just before the activation.

# %%
RIGHT, WRONG = "1.0f - s", "1.0f + s"

planted = C.replace(RIGHT, WRONG)
if planted == C:
    print(f"Nothing was planted: replacing `{RIGHT}` by `{WRONG}` does not change the C.")
    print("Set RIGHT to a piece of your backward function, and WRONG to a mistake in it.")
elif refusal := gate(planted):
    print("The gate refused the planted mistake:\n", textwrap.fill(str(refusal), 90), sep="\n")
else:
    raise qapla.QaplaError(f"The gate found no wrong gradient with `{WRONG}`. Plant another.")

# %% [markdown]
# ## 5. The same bits on the board
#
# With the right C, the copy builds its firmware and trains. Then the same engine, called as a
# library on the host, repeats the run.

# %%
copy.write("firmware/engine/trunk/silu.c", C)
copy.build_engine()
out = str(scratch_folder())
options = [*SILU, "--steps", str(STEPS), "--board", board, *(["--overwrite"] if overwrite else [])]
manifest = json.loads(copy.run("qapla", "train", *options, "--out", out, "--json"))

REPLAY = """
import hashlib, json, sys, qapla
from qapla.course import replay_host

run = qapla.Run(sys.argv[1])
host = replay_host(run)
losses = [curve["loss"].astype("f4").tolist() for curve in (run.curve(), host.curve)]
print(json.dumps([*losses, hashlib.sha256(host.best_weights).hexdigest()]))
"""
copy.write("replay.py", REPLAY)
board_losses, host_losses, host_weights = json.loads(copy.run("replay", out))

check("every loss, board against host", board_losses, host_losses, 0)
assert manifest["weights_sha256"] == host_weights
check("20 losses, board against numpy", board_losses[:20], in_numpy.curve()["loss"][:20], 1e-4)
table(
    [f"SiLU, {STEPS} steps", "Validation (bits per character)", "SHA-256 of the weights"],
    [
        [name, f"{facts['val_bpc']:.4f}", f"`{facts['weights_sha256'][:16]}`"]
        for name, facts in [("numpy, float64", in_numpy.manifest), (f"{board} board", manifest)]
    ]
    + [["host", "", f"`{host_weights[:16]}`"]],
)

# %% [markdown]
# numpy agrees up to rounding, and the host to the bit. To keep a layer, make the same changes in a
# checkout; [the architecture](../docs/architecture.md#adding-a-layer-a-head-or-an-optimiser) lists
# what the tests will then ask for.

# %% [markdown]
# ## Exercise
#
# Now one of your own: the square of ReLU. Once its gradient is right, put it into `NUMPY` and `C`
# in SiLU's place, keeping the functions' names. Choose a mistake to plant with `RIGHT` and `WRONG`,
# and run the notebook again.


# %% tags=["exercise"]
def squared_forward(x):
    return np.maximum(x, 0) ** 2


def squared_backward(dy, x):
    dx = ...
    return dx


check_answer(squared_backward, squared_forward, x=(3, 4))

# %% [markdown]
# <details><summary>Hint</summary>
#
# The chain rule gives a factor from the square and a gate from ReLU, and the first is zero wherever
# the second is.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def squared_backward(dy, x):
#     dx = dy * 2 * np.maximum(x, 0)
#     return dx
# ```
#
# In C that is `dx[i] = x[i] > 0.0f ? 2.0f * x[i] * dy[i] : 0.0f;`.
#
# </details>

# %% [markdown]
# ## References
#
# - Elfwing, Uchibe and Doya (2017), [Sigmoid-Weighted Linear Units for Neural Network Function
#   Approximation in Reinforcement Learning](https://arxiv.org/abs/1702.03118).
# - So et al. (2021), [Primer](https://arxiv.org/abs/2109.08668). The squared ReLU.
