# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 09b · Blending with counts
#
# On a few kilobytes of text, a table of counts beats a small transformer. The table remembers every
# word after seeing it once, and the network needs many steps for each. But the table has nothing to
# say about a word that it never saw, where the network can still guess from its sounds.
#
# The `blend` recipes use both. Several **experts** each give a probability to the next character,
# and a **gate** learns how far to trust each. This notebook derives the gate's gradient, which
# needs only [notebook 03](03_softmax_cross_entropy.ipynb).

# %%
import matplotlib.pyplot as plt
import numpy as np

from qapla import load_recipe
from qapla.course import (
    HostEngine,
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
    letters,
    load_corpus,
    plot_trust,
    show,
    show_c,
    style,
    table,
    would_change,
)
from qapla.model.counts import ORDERS, counts_for
from qapla.model.head import mixture

check_parameters()
style.use_style()
rng = np.random.default_rng(9)
c = c_layers()

# %% [markdown]
# ## The experts
#
# Take the last $k$ characters, the *context*, and find everywhere that they occur in the training
# text. Say that they occur $N_k$ times, and that the character $y$ comes next $c_k(y)$ times. Then
# expert $k$ gives $y$ the probability $c_k(y) / N_k$. There are seven such experts, and the
# network, with its softmax $q(y)$, is the eighth. Here is what the seven make of one beginning:

# %%
corpus = load_corpus()
recipe = corpus.fit(load_recipe("blend"))
counts, encode = counts_for(recipe, corpus), corpus.alphabet.encode

start = "\njIH tlhIngan Hol vI"
rows = []
for k, times in zip(ORDERS, counts.after(encode(start)[None])[0], strict=True):
    commonest = [y for y in np.argsort(-times, kind="stable")[:4] if times[y]]
    names = letters(corpus.alphabet.decode(commonest))
    followers = ", ".join(f"`{name}` {times[y]}" for name, y in zip(names, commonest, strict=True))
    context = "".join(letters(start[-k:]))
    rows.append([f"`{context}`", int(times.sum()), int(np.count_nonzero(times)), followers])
table(["context", "seen, $N_k$", "different followers, $T_k$", "the commonest"], rows)

# %% [markdown]
# A short context has been seen often and says little. A long one is sharp, but rests on a few
# cases, and gives probability 0 to anything new. None will do alone.

# %% [markdown] tags=["derives:mixture"]
# ## The mixture
#
# Call expert $j$'s probability for the right character $s_j$. The gate gives each expert a score
# $u_j$, a softmax turns the scores into weights, and the model's probability is the weighted mean:
#
# $$
# w = \text{softmax}(u), \qquad p = \sum_j w_j \, s_j, \qquad L = -\ln p .
# $$
#
# An expert that never saw its context has no opinion. Its score is $-\infty$, so its weight is 0.
#
# ### By hand
#
# Take two counting experts and the network, with weights $w = (0.5, 0.25, 0.25)$. The first expert
# saw the right character follow its context 2 times in 10, the second 3 times in 4, and the network
# gives it 0.05. So $p = 0.1 + 0.1875 + 0.0125 = 0.3$.


# %%
def softmax(u):
    e = np.exp(u - u.max(axis=-1, keepdims=True))
    return e / e.sum(axis=-1, keepdims=True)


def mixture_forward(u, s):  # both [N, experts]
    w = softmax(u)
    p = (w * s).sum(axis=-1, keepdims=True)
    return -np.log(p[:, 0]), w, w * s / p


losses, w, r = mixture_forward(np.log([[0.5, 0.25, 0.25]]), np.array([[2 / 10, 3 / 4, 0.05]]))
check("p, by hand", np.exp(-losses), [0.3])
show(w=w, r=r)

# %% [markdown]
# The third result, $r_j = w_j s_j / p$, is the part of $p$ that expert $j$ gave: its
# *responsibility*. Like the weights, the responsibilities sum to 1. The weights are the trust
# before the answer is known, and the responsibilities the credit after.
#
# ### The derivation
#
# From the loss to the weights is one step:
#
# $$
# \mathrm{d}w_j = \frac{\partial L}{\partial p} \frac{\partial p}{\partial w_j} = -\frac{s_j}{p} .
# $$
#
# Notebook 03 found how a softmax passes a gradient back:
# $\mathrm{d}u_j = w_j \, (\mathrm{d}w_j - \sum_i w_i \, \mathrm{d}w_i)$. Here the sum is
# $-\sum_i w_i s_i / p = -1$, and $w_j \, \mathrm{d}w_j = -r_j$. So $\mathrm{d}u_j = w_j - r_j$.
#
# The counts are constants, but the last expert has weights of its own. Its probability is
# $s_n = q(y) = e^{-\ell}$, where $\ell$ is the cross-entropy that the network would have alone.
# Then $\partial s_n / \partial \ell = -s_n$, and
# $\mathrm{d}\ell = (-w_n / p) \cdot (-s_n) = r_n$. Together:
#
# $$
# \boxed{\; \mathrm{d}u = w - r \qquad \mathrm{d}\ell = r_n \;}
# $$
#
# The first is notebook 03's $p - \text{onehot}(y)$ again, with the credit in place of the one-hot
# answer: **a step moves the trust towards the credit.** In the example,
# $\mathrm{d}u = (0.167, -0.375, 0.208)$, so the second expert will be trusted more. The second says
# that the network gets its usual gradient, scaled by its share of the credit.
#
# ### In numpy
#
# The loss of a batch is the mean over its rows. In these, some contexts are unseen.


# %%
def mixture_backward(w, r):
    return (w - r) / len(w), r[:, -1] / len(w)


N, K = 6, len(ORDERS)
totals = rng.integers(0, 5, size=(N, K))
hits = rng.integers(0, totals + 1)
u, own = rng.normal(size=(N, K + 1)), rng.uniform(0.5, 4, size=N)  # `own` is the network's loss


def forward(u, own):
    present = np.column_stack([totals > 0, np.ones(N, bool)])
    s = np.column_stack([hits / np.maximum(totals, 1), np.exp(-own)])
    return mixture_forward(np.where(present, u, -np.inf), s)


losses, w, r = forward(u, own)
du, down = mixture_backward(w, r)
check_backward((du, down), lambda u, own: forward(u, own)[0].mean(), u=u, network_loss=own)

package_losses, *saved = mixture.mixture_forward(u, hits, totals, own)
check("the losses against the package", losses, package_losses)
check("du against the package", du, mixture.mixture_backward(*saved)[0])

# %% [markdown]
# ### A picture: who gets to learn
#
# Give half of the trust to the network and half to one counting expert. The better that expert
# knows the answer, the less gradient is left for the network.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the network's responsibility
q = np.linspace(0.002, 1, 300)
fig, axes = plt.subplots(figsize=(6.5, 3.2))
for share, colour, dashes in zip((0, 0.1, 0.5, 1), style.PALETTE, style.LINE_STYLES, strict=False):
    credit = mixture_forward(np.zeros((len(q), 2)), np.column_stack([0 * q + share, q]))[2]
    axes.plot(q, credit[:, -1], color=colour, ls=dashes, label=f"{share:g}")
axes.set(xlabel="the network's probability for the answer", ylabel="its share of the gradient")
fig.legend(title="the counts' probability", loc="outside right center")
plt.show()

# %% [markdown]
# At the start the network knows nothing, and it is at the left edge: it would learn only where the
# counts fail, and stay too poor ever to be trusted elsewhere. So training minimises
# $L + \tfrac14 \ell$, and the gradient of the logits is
# $\mathrm{d}z = (r_n + \tfrac14)\,(q - \text{onehot}(y))$. Curves and scores report $L$ alone.
#
# The scores come from two linear layers, $u = a \, G + f \, W$, so
# [notebook 04](04_linear_and_relu.ipynb) takes $\mathrm{d}u$ the rest of the way. $a$ is the
# trunk's row, and $f$ says how much each expert has seen: $\ln(1 + N_k)$, $\ln(1 + T_k)$, the share
# of the experts that have seen anything, and a constant 1. $G$ is the tensor `gate`, and $W$ is
# `gate_counts`.
#
# ### In C
#
# A row at a time. If no counting expert has the answer, the loss is found without ever forming
# $q(y)$, which may have underflowed.

# %%
show_c("head/mixture.c", "qp_mixture_forward", "qp_mixture_backward")

# %%
tallies = [[int(hit), int(total), 0] for hit, total in zip(hits[0], totals[0], strict=True)]
c_w, c_r, c_du, c_down = blank_like(w[0], r[0], du[0], down[:1])
c_loss = c.mixture_forward(c_w, c_r, np.float32(u[0]), tallies, own[0])
c.mixture_backward(c_du, c_down, c_w, c_r, 1 / N)

with all_checks():
    check_c("the loss", c_loss, losses[0])
    check_c("du", c_du, du[0])
    check_c("dℓ", c_down, down[:1])

# %% [markdown]
# The mixture itself costs a few dozen operations a row, and the gate's two layers
# $8\,(D + 16)$ multiply-adds going forward. Finding the counts costs more than either.
#
# ### The usual mistake
#
# It is tempting to treat the gate as a classifier, whose right answer is the best expert. But the
# others helped too.

# %%
best = r == r.max(axis=-1, keepdims=True)
with caught("all of the credit to the best expert"):
    check_gradient("du", (w - best) / N, lambda u: forward(u, own)[0].mean(), u)

# %% [markdown]
# ### Exercise
#
# With only two experts, one number is enough for the gate: the first gets the weight
# $g = 1 / (1 + e^{-u})$, and the second $1 - g$. Here both experts' probabilities can learn.


# %% tags=["exercise"]
def pair_forward(u, s1, s2):
    g = 1 / (1 + np.exp(-u))
    p = g * s1 + (1 - g) * s2
    return -np.log(p), g, p


def pair_backward(dy, g, p, s1, s2):
    du = ...
    ds1 = ...
    ds2 = ...
    return du, ds1, ds2


check_answer(
    pair_backward, pair_forward, u=(5,), s1=np.linspace(0.1, 0.9, 5), s2=np.linspace(0.7, 0.2, 5)
)

# %% [markdown]
# <details><summary>Hint</summary>
#
# $g$ is the first weight of $\text{softmax}(u, 0)$. What is the first expert's responsibility?
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def pair_backward(dy, g, p, s1, s2):
#     du = dy * (g - g * s1 / p)
#     ds1 = -dy * g / p
#     ds2 = dy * (g - 1) / p
#     return du, ds1, ds2
# ```
#
# </details>


# %%
would_change("losses, p = cross_entropy_forward(")

# %% [markdown]
# ## Keeping the answer out of the counts
#
# The counts are made from the training text, and the gate is trained on the same text. Counted
# naively, every context has been seen, and the longest has usually been seen just once: here, with
# the right answer after it. So in training, the character to be predicted and the rest of its line
# are left out of the counts. This is how often each expert is *certain and right*:

# %%
train, validation = encode(corpus.train[:4000]), encode(corpus.validation)
evidence = {
    "training text, counted naively": counts.evidence(train),
    "training text, the rest of its line left out": counts.training_evidence(
        train, np.arange(len(train))
    ),
    "validation text": counts.evidence(validation),
}
certain = {
    name: ((t["hits"] == t["total"]) & (t["total"] > 0)).mean(axis=0)
    for name, t in ((name, each["tallies"]) for name, each in evidence.items())
}
naive, left_out, held_out = certain.values()
assert np.abs(left_out - held_out).max() < 0.03 < 0.3 < naive[-1] - held_out[-1]
table(
    ["characters of context", *map(str, ORDERS)],
    [[name, *(f"{share:.0%}" for share in shares)] for name, shares in certain.items()],
)

# %% [markdown]
# A gate that learned from the first row would trust the longest context and nothing else. The
# second row looks like the third, so what the gate learns holds for new text.
#
# ## Whom the gate trusts
#
# Now train the `blend` recipe with the C engine, and give it a sentence that it has never seen.

# %%
run = HostEngine(recipe, corpus).train()
print(f"{run.val_bpc[run.best_step]:.3f} bits per character on the validation text")
sentence = min(corpus.validation.splitlines(), key=lambda line: abs(len(line) - 44))
plot_trust(run.best_weights, recipe, corpus, sentence)

# %% [markdown]
# At the start of the line only the short contexts exist. In the first word, which the counts hardly
# know, the trust goes to the network. As the sentence settles into a phrase that the training text
# has too, it climbs to ever longer contexts. Nobody wrote that rule: it came from $w - r$.
#
# [The manual](../docs/blend.md) has what each half is worth, and how the chip finds the counts.
#
# Next: [10 · SGD](10_sgd.ipynb).
#
# ## References
#
# - Jacobs, Jordan, Nowlan and Hinton (1991), *Adaptive Mixtures of Local Experts*.
# - Neubig and Dyer (2016), [Generalizing and Hybridizing Count-based and Neural Language
#   Models](https://arxiv.org/abs/1606.00499).
