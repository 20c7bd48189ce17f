"""Drawing hundreds of lines at once from any model, to judge them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from qapla.analysis.ngram import Floats
from qapla.analysis.run_data import RunData
from qapla.corpus import Alphabet
from qapla.model.layers.softmax import softmax_forward
from qapla.model.layout import make_layout
from qapla.model.network import network_forward

# From [n, t] beginnings of lines, each starting at its newline, to [n, symbols] probabilities.
Predictor = Callable[[NDArray[np.uint16]], Floats]
LONGEST_LINE = 300
_POSITIONS_PER_PASS = 2048


def draw_lines(predict: Predictor, alphabet: Alphabet, count: int, seed: int = 0) -> list[str]:
    """`count` lines at temperature 1, each cut off at LONGEST_LINE characters."""
    random = np.random.default_rng(seed)
    lines = np.zeros((count, 1 + LONGEST_LINE), np.uint16)
    unfinished = np.arange(count)
    for t in range(1, 1 + LONGEST_LINE):
        cumulative = predict(lines[unfinished, :t]).cumsum(axis=1)
        draws = random.random((len(unfinished), 1)) * cumulative[:, -1:]
        lines[unfinished, t] = chosen = (cumulative < draws).sum(axis=1)
        unfinished = unfinished[chosen != 0]
        if not unfinished.size:
            break
    return [alphabet.decode(line.tolist()).strip("\n") for line in lines]


def model_predictor(run: RunData) -> Predictor:
    """The run's best model, computed by numpy from the weights that the board trained."""
    recipe, choices = run.recipe, len(run.corpus.alphabet)
    weights = make_layout(recipe).views(run.weights)

    def predict(before: NDArray[np.uint16]) -> Floats:
        windows = before[:, -recipe.context :].astype(np.int64)
        passes = np.array_split(windows, 1 + windows.size // _POSITIONS_PER_PASS)
        logits = [network_forward(some, weights, recipe)[0][:, -1, :choices] for some in passes]
        return np.asarray(softmax_forward(np.concatenate(logits)), np.float64)

    return predict
