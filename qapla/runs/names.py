"""What a run's folder holds. docs/run-folder.md describes each."""

FORMAT = 1
ENDED = ("finished", "diverged")  # the manifest's other states are of a run pulled in progress

MANIFEST = "manifest.json"
UNFINISHED = "unfinished.json"
RECIPE = "recipe.toml"
WEIGHTS = "weights.bin"
SAMPLES = "samples.txt"
STAGES = "stages.json"
SCREEN = "screen.bin"
REPORT = "report.html"
CURVES = {source: f"loss_{source}.csv" for source in ("board", "host", "numpy")}

TEXT = "text"
HEADERS = "headers"
BOARD_FLASH = "board"
NOTEBOOKS = "notebooks"

FOLDERS = (BOARD_FLASH, HEADERS, NOTEBOOKS, TEXT)
FILES = (MANIFEST, RECIPE, WEIGHTS, SAMPLES, STAGES, SCREEN, REPORT, *CURVES.values())
