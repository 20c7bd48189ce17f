"""Training in numpy alone, with a user's own layers, optimiser and hook."""

import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from qapla.board import BoardRun, Diverged
from qapla.board.results import Evaluation, History, Sample
from qapla.commands.request import choose_inputs, input_files
from qapla.errors import QaplaError
from qapla.model.gradient_check import check_gradients
from qapla.model.layer_check import check_layer
from qapla.model.own_layers import Layer, layer_shapes, with_layers
from qapla.model.presets import DEFAULT
from qapla.model.recipe import Recipe
from qapla.model.training import Hook, Trainer, run_to_end
from qapla.model.update import OwnUpdate
from qapla.options import Options, RecipeSource
from qapla.progress import progress, say_notes
from qapla.runs import Run, names
from qapla.runs.claim import Claim, claim
from qapla.runs.saving import save_run
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.engine import NumpyTextModel

_SAMPLES = 8


def train_numpy(
    recipe: RecipeSource = DEFAULT,
    *,
    layers: Mapping[str, Layer] | None = None,
    optimiser: OwnUpdate | None = None,
    on_step: Hook | None = None,
    **keywords: Any,
) -> Run:
    """Train with no C and no board, and return the run. See docs/experiments.md."""
    for keyword, function in {"optimiser": optimiser, "on_step": on_step}.items():
        if function is not None and (isinstance(function, type) or not callable(function)):
            raise QaplaError(f"`{keyword}` must be a function, or an object that can be called.")
    options = Options.of("train_numpy", recipe=recipe, **keywords)
    chosen, examples = choose_inputs(options)
    corpus = Corpus.of(examples)
    if chosen.bits not in (None, Recipe.integer_bits):
        raise QaplaError(
            f"A run's folder cannot hold products of {chosen.bits} bits.\n"
            "Train that recipe with qapla.model.training.Trainer."
        )
    chosen = with_layers(chosen, chosen.layers if layers is None else layers)
    update = optimiser and _name(optimiser)
    own = [*map(_name, chosen.layers.values()), *([update] if update else [])]
    added = [name for name in own if name not in chosen.name.split("+")]
    chosen = chosen.replace(name="+".join([chosen.name, *added])[:64])

    check_gradients(with_layers(chosen, {}))
    for place in chosen.layers:
        check_layer(chosen, place)

    wanted = Claim(chosen, corpus, names.NUMPY_ONLY, options.overwrite, reads=input_files(options))
    with claim(options.out, wanted) as folder:
        say_notes(corpus.name, corpus.notes)
        trainer = Trainer(chosen, corpus, own_update=optimiser, hook=on_step)
        code = {"layers": layer_shapes(chosen), "optimiser": update}
        manifest = save_run(folder, _train(trainer, corpus), None, code).manifest
    if manifest["state"] == "diverged":
        raise Diverged(
            f"The run diverged at step {manifest['diverged_step']:,}. Lower the learning rate, or "
            f"set `clip`.\nIts history and last good model are in {folder}"
        )
    return Run(folder, layers=chosen.layers)


def _name(thing: object) -> str:
    return str(getattr(thing, "__name__", type(thing).__name__))


def _train(trainer: Trainer, corpus: Corpus) -> BoardRun:
    """The whole run, reported as a board would report it."""
    recipe, encode = trainer.recipe, corpus.alphabet.encode
    model, start = NumpyTextModel(recipe, corpus), time.monotonic()
    evaluations, stage_samples = [], []

    def validate() -> float:
        step, weights = trainer.steps_done, trainer.model_weights
        score = trainer.validation_bits()
        evaluations.append(Evaluation(step, score, time.monotonic() - start))
        if np.isfinite(score):
            stage_samples.append(Sample(step, *model.sample(seed=step, weights=weights)))
        return score

    with progress(recipe.steps, "numpy") as bar:
        done = run_to_end(trainer, validate, lambda step, loss: bar.update())
    best = done.best_weights.astype(np.float32) if done.best_step else None
    samples, test_bpc = [], None
    if best is not None:
        samples = model.sample(_SAMPLES, seed=recipe.seed, weights=best)
        test_bpc = model.bits_per_char(encode(corpus.test), best) if corpus.test else None
    return BoardRun(
        kind=names.NUMPY_ONLY,
        recipe=recipe,
        examples=corpus,
        state="diverged" if trainer.diverged else "finished",
        step=trainer.steps_done,
        history=History(np.arange(1, trainer.steps_done + 1), done.losses.astype(np.float32)),
        evaluations=tuple(evaluations),
        samples=tuple(Sample(done.best_step, text) for text in samples),
        stage_samples=tuple(stage_samples),
        weights=best,
        best_step=done.best_step or None,
        val_bpc=done.val_bpc.get(done.best_step),
        test_bpc=test_bpc,
        diverged_step=done.diverged_at,
        seconds=time.monotonic() - start,
    )
