# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 21 · Sampling
#
# A trained model gives probabilities, not text. To write, it **draws** a symbol from them, appends
# that to what it has read, and asks again. How we draw matters as much as what it learned.
#
# **Short route:** 5 minutes, and the last stop. First we train the one-file program for a
# few seconds.

# %%
from itertools import islice

import matplotlib.pyplot as plt
import numpy as np

from qapla.course import (
    check,
    check_answer,
    check_parameters,
    explains,
    letters,
    load_corpus,
    load_program,
    parses,
    style,
    syllable_count,
    tracked,
)
from qapla.model.trunk.softmax import softmax_forward

check_parameters()
style.use_style()
rng = np.random.default_rng(21)

klingon, program = load_corpus(), load_program()
alphabet = klingon.alphabet
w = program.initial_weights(len(alphabet), rng)
STEPS = 3000
training = program.train(w, alphabet.encode(klingon.train), STEPS, rng)
losses = list(tracked(training, STEPS, "training"))

# %% [markdown]
# ## Drawing a symbol
#
# Lay the probabilities end to end along the line from 0 to 1, pick a point on it at random, and
# take the symbol whose stretch it falls in. With $p = (0.2, 0.7, 0.1)$ the stretches end at 0.2,
# 0.9 and 1, so the point 0.55 picks symbol 1. That is what `rng.choice` does in the program.

# %%
ends = np.cumsum([0.2, 0.7, 0.1])
drawn = np.searchsorted(ends, rng.random(100_000))
check("each symbol's share of the draws", np.bincount(drawn) / len(drawn), [0.2, 0.7, 0.1], 0.01)

# %% [markdown]
# ## Temperature
#
# A model never gives a symbol a probability of zero, so a long text meets many unlikely draws, and
# one is enough to spoil a word. Dividing the logits $z$ by a **temperature** $\tau$ changes how
# often that happens:
#
# $$
# p = \operatorname{softmax}(z / \tau),
# \qquad\text{so}\qquad
# \frac{p_i}{p_j} = \bigl( e^{z_i - z_j} \bigr)^{1/\tau} .
# $$
#
# Odds of 4 to 1 become 16 to 1 at $\tau = 0.5$, and 2 to 1 at $\tau = 2$. The order of the symbols
# never changes. At $\tau = 1$ we have the model's own beliefs, and as $\tau$ nears 0 the favourite
# always wins, which is called *greedy*. Here are the twelve likeliest symbols of one prediction,
# and then some whole lines.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing one prediction at three temperatures
start = "\ntlhIngan "
logits = program.network_forward(alphabet.encode(start)[None], w)[0][0, -1]
likeliest = np.argsort(-logits)[:12]
names = letters(alphabet.characters[symbol] for symbol in likeliest)
fig, axes = plt.subplots(1, 3, figsize=(style.WIDTH, 2.6), sharey=True)
for ax, temperature in zip(axes, (0.5, 1, 2), strict=True):
    ax.bar(names, softmax_forward(logits / temperature)[likeliest])
    ax.set(title=f"temperature {temperature}", xlabel="letter after “tlhIngan ”")
    ax.tick_params(axis="x", labelfontfamily=style.TEXT_FONT)
axes[0].set_ylabel("probability")
plt.show()

# %%
for temperature in (0.01, 0.4, 0.7, 1.0, 2.0):
    for _ in range(2):
        print(f"{temperature:<5} {program.write_line(w, alphabet, rng, temperature)}")


# %% [markdown]
# ## What it does to words
#
# A few lines can be made to show anything, so we count. A word *parses* if a Klingon analyser can
# split it into a dictionary word and affixes in their proper order. Most single syllables parse by
# chance, so we take 300 longer words at each temperature, and also ask how many of those that parse
# are different.


# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Counting the words, and drawing their shares
def long_words(lines):
    words = (word.strip(".,!?;") for line in lines for word in line.split())
    return list(islice((word for word in words if syllable_count(word) > 1), 300))


def evaluate(lines):
    words = long_words(lines)
    good = [word for word in words if parses(word)]
    return len(good) / len(words), len(set(good)) / len(words)


temperatures = [0.2, 0.4, 0.6, 0.8, 1.0, 1.4, 2.0]
parse, differ = np.transpose(
    [
        evaluate(program.write_line(w, alphabet, rng, t) for _ in range(2000))
        for t in tracked(temperatures, len(temperatures), "writing", "temperature")
    ]
)
real = evaluate(klingon.validation.splitlines())
assert parse[0] > parse[4] > parse[-1] and differ.max() > max(differ[0], differ[-1])

fig, ax = plt.subplots(figsize=(style.WIDTH, 3.2))
for name, values, held_out, line, colour in (
    ("parse", parse, real[0], "o-", style.BLUE),
    ("parse, each counted once", differ, real[1], "s--", style.ORANGE),
):
    ax.plot(temperatures, 100 * values, line, color=colour, label=name)
    ax.axhline(100 * held_out, color=colour, ls=":", lw=1)
    ax.text(2, 100 * held_out - 1, "real Klingon", color=colour, ha="right", va="top")
ax.set(xlabel="temperature", ylabel="share of 300 longer words (%)", ylim=(0, 105))
ax.legend(loc="center right")
plt.show()

# %% [markdown]
# Cold, most words parse, because the model repeats a few safe ones. Hot, the words all
# differ, and few are Klingon. Variety that is also correct peaks in between. So "the share of words
# that parse" means nothing without its temperature.

# %%
explains("write_line", "main")


# %% [markdown]
# **The short route** ends here: that is every line of the program. *Qapla'!* [16 ·
# Train](16_train.ipynb) has the firmware do all this by itself.

# %% [markdown]
# ## Exercise
#
# The temperature can be fitted too, to make a model as sure as it should be. That takes its
# gradient; write softmax's line out.


# %% tags=["exercise"]
def tempered_forward(logits, temperature):
    return softmax_forward(logits / temperature)


def tempered_backward(dp, p, logits, temperature):
    dscores = ...
    dlogits = ...
    dtemperature = ...
    return dlogits, dtemperature


check_answer(tempered_backward, tempered_forward, logits=(3, 5), temperature=np.array(0.7))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Go back through softmax, and then through the quotient. One temperature divides every
# logit.
#
# </details>
# <details><summary>Solution</summary>
#
# ```python
# def tempered_backward(dp, p, logits, temperature):
#     dscores = p * (dp - (dp * p).sum(axis=-1, keepdims=True))
#     dlogits = dscores / temperature
#     dtemperature = -np.sum(dscores * logits) / temperature**2
#     return dlogits, dtemperature
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - Holtzman et al. (2019), [The Curious Case of Neural Text
#   Degeneration](https://arxiv.org/abs/1904.09751). Why greedy text repeats itself, and cutting off
#   the unlikely tail as another fix.
