# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 01 · Corpus
#
# The model will do one thing: read some characters and give a probability to each character that
# could come next. This notebook builds the text that it learns from, turns that text into numbers,
# and finds out how well one can do by merely counting. That is the score to beat.
#
# The default text is Klingon. It suits a very small model: it has few letters, its syllables and
# affixes follow strict rules, and a program can tell whether a generated word obeys them. To use a
# text of your own, in any language, set `corpus` to its file.

# %% tags=["parameters"]
corpus = None  # a text file, a list of them, or a run's folder; None is Klingon
encoding = None  # needed only if the file is not Unicode, for example "cp1252"
fold_rare = False  # fold rare characters into one symbol
unwrap = False  # join wrapped lines, and cut Project Gutenberg's header and licence
split = None  # "lines" or "stream"; None is lines
shares = None  # percent for training, validation and test, such as "90/10"; None is "80/10/10"
validation = None  # a file of your own, instead of that share
test = None  # likewise

# %%
import math
import textwrap
from collections import Counter

import numpy as np

from qapla.course import (
    KLINGON_NOTICE,
    Table,
    baselines,
    check_parameters,
    clean_text,
    label_key,
    open_corpus,
    options_in,
    plot_contents,
    plot_successors,
    scores_table,
    style,
)

check_parameters()
text = open_corpus(**options_in(globals()))

print(textwrap.fill(KLINGON_NOTICE, 90) if text.is_klingon else f"Your own text: {text.name!r}")
for note in text.notes:
    print("-", note)

# %% [markdown]
# ## Where the lines come from
#
# boQwI' is a dictionary, not a book. Its sentences sit in entries of their own and inside notes,
# wrapped in markup and mixed with templates, affixes and deliberately wrong examples. Here is the
# extractor at work on a note that has some of each. A star marks a wrong form, and `X` a template.

# %%
from qapla.course import extract_sentences

note = """
    Say {jISop vIneH.:sen:nolink}, never *{jIH Sop.:sen:nolink}. The pattern is {X vIneH.:sen}, with
    {neH:v} and {vI-:v:pref}. Also heard: {jISop vIneH:sen} and {bIghung'a'? yISop!:sen:nolink}
"""
extract_sentences([{"entry_name": "Sop", "part_of_speech": "v", "notes": {"en": note}}])

# %% [markdown]
# A file of your own needs other care. To a model, a curly apostrophe and a straight one are
# unrelated symbols, and so are `č` as one code point and as `c` followed by an accent. Every file
# and every prompt is therefore brought to one spelling. Case is never folded: in Klingon `q` and
# `Q` are different sounds, and the apostrophe is a consonant.

# %%
cleaned = clean_text("Qapla’! \r\nc\u030cáppa\r\n")
print(repr(cleaned.text), *cleaned.notes, sep="\n- ")

# %% [markdown]
# ## Three parts
#
# A model can memorise a text this small, so it must be evaluated on lines it has never seen.
#
# - **train** is what the gradients come from.
# - **validation** picks the best model of a run, and the best recipe.
# - **test** is only reported. No choice depends on it, so no choice can bias it.
#
# A line's own SHA-256 hash decides its part and its place there. Duplicates go first, or the same
# sentence could be both learned and tested. The order matters too: in a sorted list, each line
# gives away how the next one starts.
#
# That suits separate sentences. In a play or a story, order and repeats are part of what there is
# to learn, so `split = "stream"` keeps the text as it is and holds out its end.

# %%
parts = {"train": text.train, "validation": text.validation, "test": text.test}
if text.extra:
    parts["headwords"] = text.extra  # bare dictionary words, which the `best` recipe also reads

lines = {name: [line for line in part.splitlines() if line] for name, part in parts.items()}
learned = set(lines["train"])
if text.is_klingon:  # a stream, or held-out files of your own, may repeat training lines
    assert learned.isdisjoint(lines["validation"] + lines["test"])

rows = [
    [name, f"{len(its):,}", f"{sum(line in learned for line in its):,}", "".join(its[:1])[:70]]
    for name, its in lines.items()
]
Table(["part", "lines", "also in train", "first line"], rows, verbatim=[3])

# %%
plot_contents(text)

# %%
label_key(text)  # shows only if this computer has no font for some of the characters

# %% [markdown]
# ## From characters to symbols
#
# The alphabet is the list of the characters that occur, and a character's *symbol* is its place in
# that list. Symbol 0 is always the newline, so the model learns where sentences begin and end like
# anything else. There is no other tokeniser. The board gets the text and does this look-up itself.
#
# A training example is a window of symbols, and its targets are the same window moved on by one.

# %%
alphabet = text.alphabet
print(f"{len(alphabet)} symbols:", style.show_whitespace("".join(alphabet.characters[:80])))

window = alphabet.encode(("\n" + text.train)[:13])
inputs, targets = window[:-1], window[1:]
assert alphabet.decode(targets) == text.train[:12]

rows = [
    [name, *(f"{style.show_whitespace(alphabet.decode([symbol]))} {symbol}" for symbol in symbols)]
    for name, symbols in (("input", inputs), ("target", targets))
]
Table(["position", *map(str, range(12))], rows, verbatim=range(1, 13))

# %% [markdown]
# ## What there is to learn
#
# Each row below shows what follows one character (␣ is the space and ↵ the newline). In Klingon,
# `c` is always followed by `h`, vowels and consonants take turns, and a full stop ends the line. A
# model will find these rules in its first few dozen steps. Which syllables make a word, and which
# suffix may follow which, takes it much longer.

# %%
plot_successors(text)

# %% [markdown]
# ## The score to beat
#
# If a model gave probability $p$ to the character that really came next, its *surprise* is
# $-\log_2 p$ bits. The mean surprise over a text of $N$ characters is its **bits per character**:
#
# $$\text{bpc} = -\frac{1}{N}\sum_{i=1}^{N} \log_2 p(c_i \mid c_1, \dots, c_{i-1}).$$
#
# Lower is better. Training uses the natural logarithm instead and calls the unit a *nat*; one nat
# is $1/\ln 2 \approx 1.44$ bits.
#
# Guessing evenly among $V$ symbols costs $\log_2 V$ bits. Knowing how common each character is does
# a little better. Adding one to every count keeps an unseen character from costing infinitely much.

# %%
counts = Counter(text.train)
total = len(text.train) + len(alphabet)
by_frequency = np.mean([-math.log2((counts[c] + 1) / total) for c in text.validation])

print(f"guessing evenly: {math.log2(len(alphabet)):.3f} bpc")
print(f"by frequency:    {by_frequency:.3f} bpc")

# %% [markdown]
# An *n-gram* model counts what follows each run of $n - 1$ characters. Long runs are rarely seen
# twice, so Kneser-Ney smoothing takes a little from every count and shares it out by what shorter
# runs predict. On a few pages of text this is a strong baseline for any neural network.
#
# The intervals come from resampling the held-out lines. They say how much a score owes to which
# lines happened to be held out.

# %%
scores_table(baselines(text))

# %% [markdown]
# The transformer has to beat the last row, and it learns only by following
# gradients. Before deriving any, we need a way to tell a right one from a wrong one.
#
# Next: [02 · Checking gradients](02_checking_gradients.ipynb)
#
# ## References
#
# - [klingon-assistant-data](https://github.com/De7vID/klingon-assistant-data): the data files of
#   the dictionary boQwI'.
# - Kneser and Ney (1995), [Improved Backing-off for M-gram Language
#   Modeling](https://doi.org/10.1109/ICASSP.1995.479394).
# - Chen and Goodman (1998), [An Empirical Study of Smoothing Techniques for Language
#   Modeling](https://dash.harvard.edu/handle/1/25104739): the modified Kneser-Ney smoothing of the
#   baselines.
