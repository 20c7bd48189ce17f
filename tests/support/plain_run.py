"""A run as plain data, trained by numpy: all that the analysis needs, with no board or folder."""

import hashlib
from dataclasses import dataclass, field

import numpy as np

from qapla.model.recipe import Recipe
from qapla.model.training import train
from qapla.runs import Run
from qapla.tasks.text.corpus import Corpus


@dataclass
class PlainRun:
    recipe: Recipe
    examples: Corpus
    weights: np.ndarray
    manifest: dict
    curves: dict
    stages: list
    samples: list = field(default_factory=list)
    name: str = "plain"
    board_kind: str = "virtual"
    screen: bytes | None = None

    task, title, board_name = Run.task, Run.title, Run.board_name
    has_model, is_numpy_only = Run.has_model, Run.is_numpy_only
    start, lacks_init = Run.start, Run.lacks_init

    def has_curve(self, source):
        return source in self.curves

    def curve(self, source):
        return self.curves[source]


def plain_run(recipe, corpus, **fields):
    recipe = corpus.fit(recipe)
    training = train(recipe, corpus, dtype=np.float32)
    weights = training.best_weights
    manifest = {
        "state": "finished",
        "seed": recipe.seed,
        "steps": recipe.steps,
        "val_bpc": training.val_bpc[training.best_step],
        "weights_sha256": hashlib.sha256(weights.tobytes()).hexdigest(),
        "corpus_sha256": corpus.sha256,
    }
    stages = [
        {"step": step, "val_bpc": bpc, "seconds": step / 100, "samples": fields.get("samples", [])}
        for step, bpc in training.val_bpc.items()
    ]
    return PlainRun(
        recipe, corpus, weights, manifest, {"board": training.curve()}, stages, **fields
    )
