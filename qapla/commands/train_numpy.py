"""Training in numpy alone, with a user's own layers, optimiser and hook."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from qapla.board import BoardRun, Diverged
from qapla.board.results import Evaluation, History, Sample
from qapla.commands.request import choose_recipe, choose_start, input_files
from qapla.engine.examples import Examples
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.model.gradient_check import check_gradients
from qapla.model.layer_check import check_layer
from qapla.model.own_code import OwnCode
from qapla.model.own_layers import Layer, with_layers
from qapla.model.presets import DEFAULT
from qapla.model.recipe import Recipe
from qapla.model.training import Hook, Trainer, run_to_end
from qapla.model.update import OwnUpdate
from qapla.options import Options, RecipeSource, listed, parse_assignments
from qapla.progress import progress, say, say_notes
from qapla.runs import Run, names
from qapla.runs.claim import Claim, claim
from qapla.runs.saving import save_run
from qapla.tasks import ALL_PRESETS, load_recipe, task_of

_SAMPLES = 8
_left_by_runs: set[str] = set()  # digests of code whose state a run in this process has changed


def train_numpy(
    recipe: RecipeSource = DEFAULT,
    *,
    layers: Mapping[str, Layer] | None = None,
    optimiser: OwnUpdate | None = None,
    on_step: Hook | None = None,
    **keywords: Any,
) -> Run:
    """Train with no C and no board, and return the run. See docs/experiments.md."""
    options = Options.of("train_numpy", recipe=recipe, **keywords)
    chosen = choose_recipe(options)
    chosen = with_own_layers(chosen, chosen.layers if layers is None else layers)
    chosen, examples, init = choose_start(options, chosen)
    if not _is_named(options):
        chosen = chosen.replace(
            name="+".join([chosen.name, *OwnCode(chosen, optimiser).names])[:64]
        )
    code = OwnCode(chosen, optimiser, on_step)
    before = code.survey()
    warn_if_used(chosen.name, before.digest)
    if before.doubt:
        say(f"{chosen.name} will not be pooled with other seeds, because {before.doubt}.")
    try:
        return train_code(code, None if before.doubt else before.digest, examples, options, init)
    finally:
        _left_by_runs.update({code.survey().digest} - {before.digest})


def with_own_layers(recipe: Recipe, layers: Mapping[str, Layer]) -> Recipe:
    """For a run's folder. `with_layers` alone would turn any number of bits into 8."""
    if recipe.bits not in (None, Recipe.integer_bits):
        raise QaplaError(
            f"A run's folder cannot hold products of {recipe.bits} bits.\n"
            "Train that recipe with qapla.model.training.Trainer."
        )
    return with_layers(recipe, layers)


def warn_if_used(name: str, digest: str) -> None:
    if digest in _left_by_runs:
        say(f"Warning: {name} starts with the state that an earlier run left. Create it anew.")


def _is_named(options: Options) -> bool:
    """Whether the user has chosen the recipe's name."""
    changes = options.set or {}
    keys = changes if isinstance(changes, Mapping) else parse_assignments(listed(changes))
    return "name" in keys or load_recipe(options.recipe).name not in ALL_PRESETS


def train_code(
    code: OwnCode,
    fingerprint: str | None,
    examples: Examples,
    options: Options,
    init: Init | None = None,
) -> Run:
    """Check the code, and train it into the folder that `options` name."""
    recipe = code.recipe
    check_gradients(with_layers(recipe, {}))
    for place in recipe.layers:
        check_layer(recipe, place)
    if not recipe.layers:
        examples.verify(recipe)

    wanted = Claim(
        recipe, examples, names.NUMPY_ONLY, options.overwrite, reads=input_files(options), init=init
    )
    with claim(options.out, wanted) as folder:
        say_notes(examples.name, examples.notes)
        trainer = Trainer(
            recipe,
            examples,
            own_update=code.optimiser,
            hook=code.on_step,
            weights=init.weights if init else None,
        )
        own = code.record(fingerprint)
        manifest = save_run(
            folder, replace(_train(trainer, examples), init=init), None, own
        ).manifest
    if manifest["state"] == "diverged":
        raise Diverged(
            f"The run diverged at step {manifest['diverged_step']:,}. Lower the learning rate, or "
            f"set `clip`.\nIts history and last good model are in {folder}"
        )
    return Run(folder, layers=recipe.layers)


def _train(trainer: Trainer, examples: Examples) -> BoardRun:
    """The whole run, reported as a board would report it."""
    recipe = trainer.recipe
    examiner, start = task_of(recipe).examiner(recipe, examples), time.monotonic()
    evaluations: list[Evaluation] = []
    stage_samples: list[Sample] = []

    def validate() -> float:
        step, weights = trainer.steps_done, trainer.model_weights
        score = trainer.validation_bits()
        evaluations.append(Evaluation(step, score, time.monotonic() - start))
        if np.isfinite(score):
            stage_samples.extend(Sample(step, text) for text in examiner.samples(weights, 1, step))
        return score

    with progress(recipe.steps, f"{recipe.name} in numpy") as bar:
        done = run_to_end(trainer, validate, lambda step, loss: bar.update())
    best = done.best_weights.astype(np.float32) if done.best_step else None
    samples = [] if best is None else examiner.samples(best, _SAMPLES, recipe.seed)
    return BoardRun(
        kind=names.NUMPY_ONLY,
        recipe=recipe,
        examples=examples,
        state="diverged" if trainer.diverged else "finished",
        step=trainer.steps_done,
        history=History(np.arange(1, trainer.steps_done + 1), done.losses.astype(np.float32)),
        evaluations=tuple(evaluations),
        samples=tuple(Sample(done.best_step, text) for text in samples),
        stage_samples=tuple(stage_samples),
        weights=best,
        best_step=done.best_step or None,
        val_bpc=done.val_bpc.get(done.best_step),
        test_bpc=None if best is None else examiner.test_bits(best),
        diverged_step=done.diverged_at,
        seconds=time.monotonic() - start,
    )
