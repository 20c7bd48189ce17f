# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 18 · What it learned
#
# A falling loss says that the model learned something. This notebook asks what: whether it beats
# counting, whether it writes words or only copies them, and what it looks at as it reads.
#
# It works on any run on text, including one pulled from a chip. For a run on readings, see
# [notebook 18a](18a_what_it_sensed.ipynb). The curves and the samples by stage are the board's own.
# For the rest, numpy runs the weights that the board trained.

# %% tags=["parameters"]
run = None  # a run's folder or name; None is the latest on text in results/
sentence = None  # a line to examine at the end; None takes one from the validation text

# %%
from IPython.display import display

from qapla import QaplaError
from qapla.course import (
    Paragraph,
    Table,
    check_parameters,
    copied_spans,
    example_sentence,
    facts,
    glosses,
    measure_texts,
    plot_attention,
    plot_learning,
    plot_parses,
    plot_standing,
    plot_surprise,
    plot_trust,
    read_prompt,
    runs_to_show,
    stage_samples,
    standing,
    texts_to_compare,
)

check_parameters()
result = runs_to_show(run, "18_what_it_learned")[0]
if result.manifest["weights_sha256"] is None:
    raise QaplaError(
        "This run has no model to examine: it had not reached its first evaluation.\n"
        "Pull it again later or, if it diverged, train again with a lower learning rate."
    )
can_run = result.has_model
if not can_run:
    print("The model has layers of its own, so the cells that would run it show nothing.")
    print("To see them, import qapla and set run = qapla.Run(folder, layers={...}) above.")
facts(result)

# %% [markdown]
# ## Learning and memorising
#
# The training loss is measured on text that the model is learning from, and the validation loss on
# text that it never sees. While both fall, it is learning the language. When only the first falls,
# it is learning its training lines by heart, and the gap between them opens. That is why a run
# keeps the model with the lowest validation loss rather than the last.
#
# The gap can start below zero. The training loss counts the first positions of each window, where
# there is little to go on, and it suffers any dropout and headwords in the recipe. Validation does
# not. The dashed line is the best baseline's validation loss.

# %%
plot_learning(result, with_baseline=True)

# %% [markdown]
# ## Against counting
#
# The baselines of [notebook 1](01_corpus.ipynb) are scored on the same lines as the model. Their
# intervals overlap widely, because some lines are hard for everyone. Taking the *difference* line
# by line cancels that, so the sentence below can separate models that the plot cannot.

# %%
if can_run:
    scores = standing(result)
    display(plot_standing(result, scores), scores.table(), Paragraph(scores.summary()))

# %% [markdown]
# ## What it wrote on the way
#
# The board writes samples as it trains. If it starts from random weights, letters that belong
# together come first, then syllables, then common words and endings.

# %%
stage_samples(result)

# %% [markdown]
# ## Its text, measured
#
# A few samples can be made to show anything, so here are a couple of thousand words, drawn at
# temperature 1: the model's own probabilities, not sharpened, though a blend leaves out its longest
# contexts and its least likely characters. Real held-out text shows what to hope for, and an n-gram
# what counting achieves.
#
# Read the rows together. A model that copied its training text would have perfect words and no new
# ones; a model that babbled would have nothing but new ones.

# %%
texts = texts_to_compare(result) if can_run else {}
if can_run:
    display(measure_texts(result, texts), copied_spans(result, texts))

# %%
rows = [[name, line[:90]] for name, lines in texts.items() for line in lines[:3]]
Table(["text", "its first lines"], rows, verbatim=[1]) if can_run else None

# %%
if can_run and result.examples.is_klingon:
    display(
        Paragraph(
            "A word parses if the yajwiz analyser can split it into a dictionary word and affixes "
            "in their proper order. Most single syllables are words by chance, so the longer words "
            "are the test. Parsing says nothing of whether a sentence makes sense."
        ),
        plot_parses(result, texts),
        Paragraph(
            "Here are the first words of the board's own samples, by morpheme. Where a word has "
            "several readings, the simplest is shown. A new word that parses is one that the model "
            "built for itself, by rule or by luck."
        ),
        glosses(result, result.samples),
    )

# %% [markdown]
# ## One sentence, character by character
#
# Bits per character is a mean, and the characters are far from equal. The start of a word is a real
# choice and costs several bits. Once the word is recognised, the rest of it is almost free. A bar
# above the dashed line is a character that the model had bet against.

# %%
line = read_prompt(str(sentence or ""), result.examples.alphabet).text or example_sentence(
    result.examples
)
plot_surprise(result, line) if can_run else None

# %%
if result.recipe.head == "blend":
    display(
        Paragraph(
            "This model is a blend: a gate weighs the network against counts of what followed the "
            "last few characters in the training text. Notebook 09b explains the two panels."
        ),
        plot_trust(result.weights, result.recipe, result.examples, line),
    )

# %% [markdown]
# These are the [attention weights](07_attention.ipynb) on the start of the same sentence. Each row
# sums to 1, and the causal mask leaves the upper triangle empty. A stripe just under the diagonal
# is a head that looks a fixed distance back. A dark column is a character that many later ones
# consult, often the start of the word or of the line.
#
# Take them as hints. A weight says where a head reads, not whether what it reads there matters,
# and a recipe's convolution and bigram table see the nearest characters without any attention.

# %%
plot_attention(result, line) if can_run and "attention" not in result.recipe.layers else None

# %% [markdown]
# That is the end of the chain: from a derivative on paper to a model that a board trained by
# itself. One run is one draw of the dice, though.
#
# Next: [19 · Side by side](19_side_by_side.ipynb)
#
# ## References
#
# - Koehn (2004), [Statistical Significance Tests for Machine Translation
#   Evaluation](https://aclanthology.org/W04-3250/): the paired bootstrap, which compares two models
#   on the same resampled lines.
