"""The README's table of figures: its rows, and how measurements are written in its cells."""

import re
from collections.abc import Mapping
from typing import Any

from qapla.bench.recipes import MEASURED
from qapla.bench.standins import fits
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.tasks.text.corpus import Corpus

COLUMNS = ("weights", "RAM", "bits per character", "instructions", "projected time")
RECIPES = MEASURED["recipes"] | {f"{name}-int8": each for name, each in MEASURED["int8"].items()}
NGRAM, MIX = "10-gram", "mix"
ROWS = (*RECIPES, NGRAM, MIX)

Cells = dict[str, str]  # by column, without the empty ones

_BASELINES = {"Kneser-Ney 10-gram": NGRAM, "Tuned mix of two 10-grams": MIX}
_TABLE = re.compile(r"^\| Recipe \| Weights \|.*\n\|[-|: ]+\n((?:\|.*\n?)*)", re.MULTILINE)
_NO_PSRAM = "N4"  # the profile


def recipe_cells(
    recipe: Recipe,
    corpus: Corpus,
    quality: Mapping[str, Any],
    memory_bytes: int,
    counts: Mapping[str, Any] | None,
) -> Cells:
    kib = memory_bytes / 1024
    memory = f"{kib:.0f} KiB" if kib < 1024 else f"{kib / 1024:.1f} MiB"
    memory += ", no PSRAM" if fits(recipe, corpus, _NO_PSRAM) else ""
    cells = [f"{quality['parameters']:,}", memory, _losses(quality)]
    if counts:
        billions = (counts["training"] + counts["evaluation"]) / 1e9
        cells.append(f"{billions:.1f}e9" if billions < 100 else f"{billions:,.0f}e9")
        cells.append(_duration(*counts["projected_seconds"]["first_sample"]))
    return dict(zip(COLUMNS, cells, strict=False))


def ngram_cells(ngrams: Mapping[str, Any]) -> Cells:
    return {"bits per character": _losses(ngrams["Kneser-Ney 10-gram with headwords"])}


def _losses(quality: Mapping[str, Any]) -> str:
    return f"{quality['val_bpc']:.3f}, {quality['test_bpc']:.3f}"


def _duration(low: float, high: float) -> str:
    unit, size = ("s", 1) if high < 100 else ("min", 60) if high < 3600 else ("h", 3600)
    return " to ".join(f"{end / size:.{int(unit == 'h')}f}" for end in (low, high)) + f" {unit}"


def published(readme: str) -> dict[str, Cells]:
    return {name: cells for name, (_, cells) in _rows(readme).items()}


def rewritten(readme: str, rows: Mapping[str, Cells]) -> str:
    """The README with these cells in place of its own."""
    for name, (line, cells) in _rows(readme).items():
        cells |= rows.get(name, {})
        written = "".join(f" {cells[each]} |" if each in cells else " |" for each in COLUMNS)
        readme = readme.replace(line, f"|{line.split('|')[1]}|{written}")
    return readme


def _rows(readme: str) -> dict[str, tuple[str, Cells]]:
    """Each row's line and cells. A row that nothing measures is refused, so none is passed over."""
    if not (table := _TABLE.search(readme)):
        raise QaplaError("The README has no table that begins with Recipe and Weights.")
    rows = {}
    for line in table[1].splitlines():
        label, *cells = (cell.strip() for cell in line.strip().split("|")[1:-1] or [""])
        preset = re.fullmatch(r"`(.+)`(?:, the default|(, int8))?", label)
        name = preset[1] + "-int8" * bool(preset[2]) if preset else _BASELINES.get(label, "")
        if name not in ROWS or name in rows or len(cells) != len(COLUMNS):
            raise QaplaError(f"This row of the README is unknown, repeated or misshapen:\n{line}")
        rows[name] = line, {key: cell for key, cell in zip(COLUMNS, cells, strict=True) if cell}
    if missing := [name for name in ROWS if name not in rows]:
        raise QaplaError(f"The README's table has no row for {', '.join(missing)}.")
    return rows
