"""Memory and Xtensa instructions, measured on temporary stand-in boards.

The instruction counts repeat exactly. They are not cycles.
"""

import dataclasses
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from qapla.bench.chip import project, project_sampling, scored_windows
from qapla.bench.recipes import MEASURED
from qapla.board import Board, start_standin
from qapla.board.results import BoardRun, Instructions
from qapla.engine.export import prepare
from qapla.engine.memory import PROFILES, plan_memory
from qapla.errors import QaplaError
from qapla.model.layout import multiply_adds_per_step
from qapla.model.presets import PRESETS
from qapla.model.recipe import Recipe
from qapla.progress import progress
from qapla.tasks.text.corpus import Corpus
from qapla.toolchain.process import output_of
from qapla.toolchain.xtensa import CLANG, INSTALL_COMMAND, missing_tools

# Emulating the whole of a larger preset would take hours.
_MOST_EMULATED_MULTIPLY_ADDS = 10e9
# If a recipe starts its outputs at zero, most gradients are zero in the first two steps, and the
# kernels skip them. So those steps are cheaper than the rest.
_EARLY_STEPS = 2
_FEW_STEPS = 4
_SHORT_LINES = 6
_SAMPLES = 8


@contextmanager
def trained_board(kind: str, recipe: Recipe, corpus: Corpus, samples: int = 0) -> Iterator[Board]:
    """A stand-in that has finished a run."""
    with tempfile.TemporaryDirectory(prefix="qapla-") as folder:
        export = prepare(recipe, corpus)
        with start_standin(kind, export, Path(folder)) as board:
            board.start(export.recipe, samples=samples)
            with progress(recipe.steps, f"{recipe.name} on {kind}") as bar:
                for report in board.follow():
                    bar.update(report.step - bar.n)
            yield board


def finished_run(kind: str, recipe: Recipe, corpus: Corpus) -> BoardRun:
    with trained_board(kind, recipe, corpus) as board:
        return board.pull()


def measure_memory(corpus: Corpus) -> dict[str, Any]:
    """`memory_bytes` is what the firmware allocated. The regions come from the memory plan."""
    results = {}
    for name, recipe in PRESETS.items():
        plan = plan_memory(recipe.replace(steps=1), corpus)
        results[name] = {
            "memory_bytes": allocated_bytes(recipe, corpus),
            "int8_memory_bytes": allocated_bytes(MEASURED["int8"][name], corpus),
            "internal_bytes": plan.internal_bytes,
            "regions": {region.name: region.bytes for region in plan.regions},
            "profiles": [profile for profile in PROFILES if fits(recipe, corpus, profile)],
        }
    return results


def allocated_bytes(recipe: Recipe, corpus: Corpus) -> int:
    return finished_run("virtual", recipe.replace(steps=1), corpus).memory_bytes


def measure_instructions(corpus: Corpus) -> dict[str, Any]:
    if missing_tools():
        return {"skipped": f"The xtensa board's tools are missing: {INSTALL_COMMAND}"}
    return {"compiler": xtensa_compiler()} | {
        key: {name: preset_instructions(recipe, corpus) for name, recipe in recipes.items()}
        for key, recipes in MEASURED.items()
    }


def xtensa_compiler() -> str:
    """Another version may compile the C to other instructions."""
    return f"clang {output_of([CLANG, '-dumpversion']).strip()}"


def preset_instructions(preset: Recipe, corpus: Corpus) -> dict[str, Any]:
    """The counts of a whole run, and the times that are projected from them."""
    recipe = corpus.fit(preset)
    whole = recipe.steps * multiply_adds_per_step(recipe) <= _MOST_EMULATED_MULTIPLY_ADDS
    counts = count_instructions(recipe, corpus, recipe.steps if whole else _FEW_STEPS)
    return counts | {
        "projected_seconds": project(recipe, corpus, counts),
        "projected_characters_per_second": project_sampling(recipe, corpus, counts),
    }


def instructions_per_step(recipe: Recipe, corpus: Corpus, steps: int = _FEW_STEPS) -> float:
    """The mean over `steps` training steps, leaving out the early ones and all evaluation."""
    early, later = (_short_run(recipe, corpus, count) for count in (_EARLY_STEPS, steps))
    if later.step <= early.step:
        raise QaplaError(f"The xtensa board finished too few steps of {recipe.name} to count.")
    return (_counted(later).training - _counted(early).training) / (later.step - early.step)


def count_instructions(recipe: Recipe, corpus: Corpus, steps: int) -> dict[str, Any]:
    """Emulate `steps` steps, at least 3, and scale the counts up to the recipe's whole run."""
    whole = steps == recipe.steps
    emulated, text = (recipe, corpus) if whole else _shortened(recipe, corpus, steps)
    profiled_steps = max(_EARLY_STEPS, min(steps // 8, 100))
    with trained_board("xtensa", emulated, text, samples=1) as board:
        status = board.status()
        counted = status.instructions
        profile = board.bench(steps=profiled_steps)  # it first runs as many to time them
    assert counted
    early = _short_run(recipe, corpus, _EARLY_STEPS, samples=_SAMPLES)
    first = _counted(early)

    times_more = (recipe.steps - steps) / (steps - _EARLY_STEPS)
    training = counted.training + times_more * (counted.training - first.training)
    times_the_windows = scored_windows(recipe, corpus) / scored_windows(emulated, text)
    evaluation = counted.evaluation * times_the_windows
    busier_share = counted.busier_core / (counted.training + counted.evaluation)
    busier_core = (
        counted.busier_core
        + times_more * (counted.busier_core - first.busier_core)
        + busier_share * (evaluation - counted.evaluation)
    )
    return {
        "steps": recipe.steps,
        "emulated_steps": steps,
        "training": round(training),
        "evaluation": round(evaluation),
        "busier_core": round(busier_core),
        # The samples during training and the first one after it, as if on one core.
        "sampling": counted.sampling,
        "loading": int(status.lines["instructions"]["loading"]),
        "per_multiply_add": training / recipe.steps / multiply_adds_per_step(recipe),
        "per_character": round(first.sampling / sum(len(s.text) + 1 for s in early.samples)),
        "layers": {name: count // profiled_steps for name, count in profile.layer_cycles.items()},
        "kernels": dict(profile.kernel_cycles_per_multiply_add),
    }


def _shortened(recipe: Recipe, corpus: Corpus, steps: int) -> tuple[Recipe, Corpus]:
    """Also cuts the held-out text, which would take longer to score than the steps take."""

    def first_lines(text: str) -> str:
        return "".join(f"{line}\n" for line in text.split("\n")[:_SHORT_LINES])

    validation, test = first_lines(corpus.validation), first_lines(corpus.test)
    short_corpus = dataclasses.replace(corpus, validation=validation, test=test)
    return recipe.replace(steps=steps, evaluations=1), short_corpus


def _short_run(recipe: Recipe, corpus: Corpus, steps: int, samples: int = 0) -> BoardRun:
    with trained_board("xtensa", *_shortened(recipe, corpus, steps), samples) as board:
        return board.pull()


def _counted(run: BoardRun) -> Instructions:
    assert run.instructions
    return run.instructions


def fits(recipe: Recipe, corpus: Corpus, profile: str) -> bool:
    try:
        plan_memory(recipe, corpus, profile)
    except QaplaError:
        return False
    return True
