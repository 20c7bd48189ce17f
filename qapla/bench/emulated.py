"""Xtensa instructions, counted on the `xtensa` board. They repeat exactly, and are not cycles."""

from typing import Any

from qapla.analysis.run_data import multiply_adds_per_step
from qapla.bench.projection import project, scored_windows
from qapla.bench.standins import trained_board, with_short_held_out
from qapla.board.xtensa_toolchain import INSTALL_COMMAND, missing_tools
from qapla.corpus import Corpus
from qapla.model.presets import PRESETS
from qapla.model.recipe import Recipe

# Emulating the whole of the larger presets would take hours, and every step costs much the same.
_EMULATED_STEPS = {"classic": 4, "best": 2}
_SHORT_LINES = 6


def measure_instructions(corpus: Corpus) -> dict[str, Any]:
    if missing_tools():
        return {"skipped": f"The xtensa board's tools are missing: {INSTALL_COMMAND}"}
    results = {}
    for name, preset in PRESETS.items():
        recipe = preset.for_corpus(corpus)
        counts = count_instructions(recipe, corpus, _EMULATED_STEPS.get(name, recipe.steps))
        results[name] = counts | {"projected_seconds": project(recipe, corpus, counts)}
    return {"recipes": results}


def count_instructions(recipe: Recipe, corpus: Corpus, steps: int) -> dict[str, Any]:
    """The whole run's counts, scaled up if `steps` is fewer than the recipe's."""
    whole = steps == recipe.steps
    emulated = recipe if whole else recipe.replace(steps=steps, evaluations=1)
    text = corpus if whole else with_short_held_out(corpus, _SHORT_LINES)
    with trained_board("xtensa", emulated, text) as board:
        counted = board.status().instructions
        profile = board.bench(steps=1)
    assert counted
    training = counted.training * recipe.steps // steps
    evaluation = (
        counted.evaluation * scored_windows(recipe, corpus) // scored_windows(emulated, text)
    )
    busier_share = counted.busier_core / (counted.training + counted.evaluation)
    return {
        "steps": recipe.steps,
        "emulated_steps": steps,
        "training": training,
        "evaluation": evaluation,
        "busier_core": round(busier_share * (training + evaluation)),
        "per_multiply_add": counted.training / steps / multiply_adds_per_step(recipe),
        "layers": dict(profile.layer_cycles),
        "kernels": dict(profile.kernel_cycles_per_multiply_add),
    }
