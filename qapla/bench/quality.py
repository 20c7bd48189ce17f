"""The presets' held-out loss, their ablations, and the quality of a blend's samples.

The host engine trains them, unless another trainer is given. It gives the same bits as a board.
"""

import os
import statistics
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, NamedTuple

from qapla.bench.recipes import MEASURED
from qapla.model.layout import make_layout, multiply_adds_per_step
from qapla.model.presets import BLEND, BLEND_BEST, PRESETS
from qapla.model.recipe import Recipe
from qapla.progress import progress
from qapla.tasks.text import grammar
from qapla.tasks.text.baselines import baselines
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.engine import HostEngine
from qapla.tasks.text.samples import words

# The presets were tuned on seeds from 11 up.
SEEDS = dict.fromkeys(PRESETS, range(1, 6)) | {"best": range(1, 4)}
_ABLATION_SEEDS = {"quick": range(1, 21), "best": range(1, 4)}
_SHARED_ABLATIONS: dict[str, dict[str, Any]] = {
    "no convolution": {"conv_taps": 0},
    "AdamW for Muon": {"optimiser": "adamw"},
}
_ABLATIONS: dict[str, dict[str, dict[str, Any]]] = {
    "quick": {
        "no bigram table": {"bigram_rows": 0},
        "random windows for shuffled lines": {"order": "windows"},
        **_SHARED_ABLATIONS,
        "learned positions for rotary": {"positions": "learned"},
        "one head": {"heads": 1},
        "LayerNorm for RMS norm": {"norm": "layer"},
        "tied head": {"tied_head": True},
    },
    "best": {
        "no headwords": {"headwords": 0},
        "no weight decay": {"weight_decay": 0},
        "no weight average": {"average": 0},
        **_SHARED_ABLATIONS,
        "one block": {"blocks": 1},
        "dropout 0.1 for half of the decay": {"dropout": 0.1, "weight_decay": 0.35},
    },
}
_LINES_PER_SEED = 400


class Scores(NamedTuple):
    """One seed's bits per character."""

    val_bpc: Mapping[int, float]  # by step
    best_step: int
    test_bpc: float | None


_MakeEngine = Callable[..., HostEngine]
_Trainer = Callable[[Recipe, Corpus, Sequence[int]], list[Scores]]


def train_seeds(
    recipe: Recipe, corpus: Corpus, seeds: Sequence[int], make_engine: _MakeEngine = HostEngine
) -> list[Scores]:
    """Trains the seeds in parallel threads, since the engine releases the GIL."""
    with progress(len(seeds) * recipe.steps, recipe.name) as bar:

        def train(seed: int) -> Scores:
            engine = make_engine(recipe.replace(seed=seed), corpus, threads=1)
            run = engine.train(lambda step, loss: bar.update())
            return Scores(run.val_bpc, run.best_step, run.test_bpc)

        pool = ThreadPoolExecutor(os.cpu_count())
        try:
            return list(pool.map(train, seeds))
        finally:
            pool.shutdown(cancel_futures=True)


def measure_quality(corpus: Corpus, train: _Trainer = train_seeds) -> dict[str, Any]:
    trained = {
        key: {name: preset_quality(recipe, corpus, train) for name, recipe in recipes.items()}
        for key, recipes in MEASURED.items()
    }
    return trained | {"ngrams": ngram_quality(corpus)}


def ngram_quality(corpus: Corpus) -> dict[str, Any]:
    return {
        score.name: {"val_bpc": score.validation.mean, "test_bpc": score.test and score.test.mean}
        for score in baselines(corpus, headwords=True)
    }


def preset_quality(preset: Recipe, corpus: Corpus, train: _Trainer) -> dict[str, Any]:
    runs, recipe = train(preset, corpus, SEEDS[preset.name]), corpus.fit(preset)
    return {
        "parameters": make_layout(recipe).parameters,
        "steps": recipe.steps,
        "multiply_adds_per_step": multiply_adds_per_step(recipe),
        **summarise(runs),
        "test_bpc": _mean_test_bpc(runs),
        "curve": [
            [step, statistics.fmean(run.val_bpc[step] for run in runs)]
            for step in recipe.evaluation_steps
        ],
    }


def measure_ablation(corpus: Corpus) -> dict[str, Any]:
    """Leaves out the test split, because these figures guide the choice of presets."""
    return {
        name: {
            label: summarise(
                train_seeds(PRESETS[name].replace(**changes), corpus, _ABLATION_SEEDS[name])
            )
            for label, changes in {"as it is": {}, **ablations}.items()
        }
        for name, ablations in _ABLATIONS.items()
    }


def measure_blend(corpus: Corpus) -> dict[str, Any]:
    def without(frozen: Callable[[str], bool]) -> _MakeEngine:
        return partial(_PartlyFrozenEngine, frozen=frozen)

    variants: dict[str, tuple[Recipe, _MakeEngine]] = {
        "the counts, with no transformer": (BLEND, without(lambda name: name != "gate_counts")),
        "the transformer, with no counts": (BLEND.replace(head="softmax"), HostEngine),
        "both": (BLEND, HostEngine),
        "both, with no attention": (BLEND, without(lambda name: name.endswith(".wo"))),
        "both, with no headwords": (BLEND.replace(headwords=0), HostEngine),
    }
    ablation = {}
    for label, (recipe, make_engine) in variants.items():
        runs = train_seeds(recipe, corpus, SEEDS["blend"], make_engine)
        ablation[label] = summarise(runs) | {"test_bpc": _mean_test_bpc(runs)}
    samples = {recipe.name: _evaluate_samples(recipe, corpus) for recipe in (BLEND, BLEND_BEST)}
    return {"ablation": ablation, "samples": samples}


def summarise(runs: Sequence[Scores]) -> dict[str, Any]:
    scores = [run.val_bpc[run.best_step] for run in runs]
    return {
        "seeds": len(runs),
        "val_bpc": statistics.fmean(scores),
        "val_error": statistics.stdev(scores) / len(scores) ** 0.5,
    }


def _mean_test_bpc(runs: Sequence[Scores]) -> float:
    return statistics.fmean(run.test_bpc for run in runs if run.test_bpc)


class _PartlyFrozenEngine(HostEngine):
    """Gives the frozen tensors no gradient, so those that start at zero stay at zero."""

    def __init__(
        self, recipe: Recipe, corpus: Corpus, threads: int, frozen: Callable[[str], bool]
    ) -> None:
        super().__init__(recipe, corpus, threads=threads)
        self._frozen = [g for name, g in self.layout.views(self.gradients).items() if frozen(name)]

    def update(self) -> None:
        for gradient in self._frozen:
            gradient[...] = 0
        super().update()


def _evaluate_samples(recipe: Recipe, corpus: Corpus) -> dict[str, dict[str, float]]:
    lines: dict[float, list[str]] = {1: [], 0.8: []}
    for seed in SEEDS[recipe.name]:
        engine = HostEngine(recipe.replace(seed=seed), corpus, threads=1)
        weights = engine.train().best_weights
        for temperature, drawn in lines.items():
            drawn += engine.sample(
                _LINES_PER_SEED, temperature=temperature, seed=seed, weights=weights
            )
    return {
        f"{temperature:g}": _sample_shares(drawn, corpus) for temperature, drawn in lines.items()
    }


def _sample_shares(lines: list[str], corpus: Corpus) -> dict[str, float]:
    written, known = words(lines), set(words([corpus.train, corpus.extra]))
    training_lines = set(corpus.train.splitlines())
    return {
        "words that parse": statistics.fmean(map(grammar.parses, written)),
        "new words": statistics.fmean(word not in known for word in written),
        "copies of training lines": statistics.fmean(line in training_lines for line in lines),
    }
