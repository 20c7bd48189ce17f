"""A projected range for the time on a chip. It is a model, and no chip has checked it.

    seconds = (busier core's instructions * cycles each + sections * hand-over) / 240 MHz
              + PSRAM traffic / bandwidth + bytes saved / flash rate

Each pair is a hopeful and a cautious value. docs/measurements.md gives their sources.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from qapla.corpus import Corpus
from qapla.engine import HostEngine
from qapla.engine.library import load_library
from qapla.export import MemoryPlan, plan_memory
from qapla.export.corpus_image import corpus_image
from qapla.export.memory import STORED_REGIONS
from qapla.model.recipe import Recipe

_CLOCK = 240e6
# esp-dsp's published cycles over the instructions of its inner loops: a 256-entry dot product at
# 6 for every 4 multiply-adds, and a 16 x 16 x 16 product at 21 for every 16.
_DOT_CYCLES = 432 / (256 * 6 / 4)
_MATMUL_CYCLES = 6280 / (16**3 * 21 / 16)
# Those are for one core; the cautious end assumes that two lose 15% to each other in the SRAM.
_KERNEL_CYCLES = np.array([_DOT_CYCLES, _MATMUL_CYCLES * 1.15])
# esp-dsp's dot product in plain C, taken as 4 instructions a term; and an assumption for code in
# which every other instruction waits out the FPU's latency.
_COMPILED_CYCLES = np.array([1311 / (256 * 4), 2.5])
_HANDOVER_CYCLES = np.array([100, 1000])  # assumed
_PSRAM_READ = np.array([88e6, 61e6])  # bytes a second
_PSRAM_WRITE = 34e6
_PSRAM_EXPOSED = np.array([0.5, 1.0])  # at best, one core computes while the other waits
_ACTIVATION_READS = np.array([2, 6])  # assumed
_FLASH_WRITE = np.array([69e3, 4096 / (0.070 + 16 * 0.0008)])  # bytes a second
_BYTES_AROUND_A_SAVE = np.array([1, 3]) * 4096  # part-filled blocks and the directory: assumed
_PERIODIC_SAVES = 1 / 20
_KERNEL_LAYERS = ("linear_forward", "linear_dx", "linear_dw", "head", "muon")


def project(recipe: Recipe, corpus: Corpus, counts: Mapping[str, Any]) -> dict[str, list[float]]:
    """Seconds for each term and in total. `counts` are those of `count_instructions`."""
    plan = plan_memory(recipe, corpus)
    layers = counts["layers"]
    in_kernels = sum(layers[name] for name in _KERNEL_LAYERS) / sum(layers.values())
    cycles_each = in_kernels * _KERNEL_CYCLES + (1 - in_kernels) * _COMPILED_CYCLES
    issue = counts["busier_core"] / _CLOCK
    # Evaluation is taken to cost the bus and the hand-over what its instructions would in training.
    steps = recipe.steps * (1 + counts["evaluation"] / counts["training"])

    terms = {
        "instructions": np.array([issue, issue]),
        "stalls": issue * (cycles_each - 1),
        "synchronisation": steps * _sections(recipe, corpus, plan) * _HANDOVER_CYCLES / _CLOCK,
        "psram": steps * _psram_seconds_per_step(recipe, plan),
    }
    terms["checkpoints"] = _flash_seconds(recipe, corpus, plan, sum(terms.values()))
    terms["total"] = np.sum(list(terms.values()), axis=0)
    return {name: seconds.tolist() for name, seconds in terms.items()}


def scored_windows(recipe: Recipe, corpus: Corpus) -> int:
    """In all of a run's validations and its test."""

    def windows(text: str) -> int:
        return max(1, math.ceil(2 * len(text) / recipe.context) - 1)

    return len(recipe.evaluation_steps) * windows(corpus.validation) + windows(corpus.test)


def _sections(recipe: Recipe, corpus: Corpus, plan: MemoryPlan) -> int:
    library = load_library(recipe, pass_windows=plan.pass_windows)
    engine = HostEngine(recipe, corpus, threads=1, library=library)
    engine.step()
    return engine.sections_run


def _flash_seconds(recipe: Recipe, corpus: Corpus, plan: MemoryPlan, working: Any) -> Any:
    def saving(size: int) -> Any:
        return (size + _BYTES_AROUND_A_SAVE) / _FLASH_WRITE

    checkpoint = saving(sum(plan[name].bytes for name in STORED_REGIONS))
    periodic = np.floor(working * _PERIODIC_SAVES / checkpoint)
    best_models = len(recipe.evaluation_steps) * saving(plan["weights"].bytes)
    text_and_history = saving(len(corpus_image(corpus))) + saving(8 * recipe.steps)
    return (periodic + 1) * checkpoint + best_models + text_and_history


def _psram_seconds_per_step(recipe: Recipe, plan: MemoryPlan) -> Any:
    passes = recipe.batch // plan.pass_windows
    # How often each region is read and written. A write first reads its cache line, and each core
    # fetches the weights going forward, but only one going back.
    crossings = {
        "activations": (passes * _ACTIVATION_READS, passes * 2),
        "weights": (3 * passes + 1, 1),
        "gradients": (passes + 4, passes + 2),
        "momentum": (1, 1),
        "variance": (1, 1),
        "average": (2, 1),
    }
    return _PSRAM_EXPOSED * sum(
        plan[name].bytes * (reads / _PSRAM_READ + writes / _PSRAM_WRITE)
        for name, (reads, writes) in crossings.items()
        if not plan[name].internal
    )
