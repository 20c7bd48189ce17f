"""What a run's folder holds, beside its task's examples. docs/run-folder.md describes each."""

from qapla.tasks import TASKS

FORMAT = 6  # the newest; a folder has the oldest that can hold its run
NUMPY_ONLY = "numpy"  # the kind of "board" of a run that had none
NUMPY_FORMATS = {1: 4, 2: 4, 3: 6}  # of such a run, by the format of its examples
INT8_FORMAT = 5  # of any run with 8-bit products
INIT_FORMAT = 6  # of any run that keeps its starting weights
ENDED = ("finished", "diverged")  # the manifest's other states are of a run pulled in progress

MANIFEST = "manifest.json"
UNFINISHED = "unfinished.json"
RECIPE = "recipe.toml"
WEIGHTS = "weights.bin"
INIT = "init.safetensors"  # only if the run did not start from random weights
SAMPLES = "samples.txt"
STAGES = "stages.json"
SCREEN = "screen.bin"
REPORT = "report.html"
CURVES = {source: f"loss_{source}.csv" for source in ("board", "host", "numpy")}

HEADERS = "headers"
BOARD_FLASH = "board"
NOTEBOOKS = "notebooks"
SWEEP_RECIPES = "recipes"  # a sweep writes these first, and no run has them

# What follows each sample, by format. A stream's samples span lines, but no text has a form feed.
SAMPLE_ENDS = {n: "\n" if n in (1, 3) else "\n\f\n" for n in range(1, FORMAT + 1)}

FILES = (MANIFEST, RECIPE, WEIGHTS, SAMPLES, STAGES, SCREEN, REPORT, *CURVES.values())
HEADER_FILES = tuple(f"{HEADERS}/qapla_{name}" for name in ("model.h", "corpus.h", "profile.cmake"))
# A stand-in writes these itself. `boots` comes first, and so goes last.
BARE_FLASH = ("renaming", "board.pid", "boots")  # the others begin with a magic
FLASH = tuple(
    f"{BOARD_FLASH}/{name}"
    for name in (
        *("run", "text0", "text1", "model0", "model1"),
        *("checkpoint0", "checkpoint1", "best", "parent", "init", "history", "new"),
        *BARE_FLASH,
    )
)

EXAMPLE_FILES = tuple(
    dict.fromkeys(f"{task.folder}/{name}" for task in TASKS for name in task.files)
)
