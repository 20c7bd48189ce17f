"""`make measurements`: measure again, and rewrite recorded.json and the published tables.

Run as `python -m tools.record_measurements [PART ...]`. Parts that are not named are kept.
"""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from qapla.bench import PARTS, benchmark, recorded
from qapla.bench.quality import measure_quality
from qapla.bench.tables import benchmark_tables
from qapla.files import write_text
from qapla.tasks.text.load import load_corpus
from qapla.toolchain.xtensa import require_tools
from tools.readme_table import NGRAM, RECIPES, Cells, ngram_cells, recipe_cells, rewritten
from tools.trials import Trials

_ROOT = Path(__file__).resolve().parents[1]
_MANUAL, _README = _ROOT / "docs" / "measurements.md", _ROOT / "README.md"


def measure(parts: Sequence[str]) -> dict[str, Any]:
    if "xtensa" in parts:
        require_tools()  # or the recorded counts would be lost
    results = benchmark([part for part in parts if part != "quality"])
    if "quality" in parts:  # through the notebooks, as `make reproduce` does
        results["quality"] = measure_quality(load_corpus(), Trials().train)
    return results


def readme_rows(results: Mapping[str, Any]) -> dict[str, Cells]:
    corpus, rows = load_corpus(), {NGRAM: ngram_cells(results["quality"]["ngrams"])}
    for row, recipe in RECIPES.items():
        key, memory = ("int8", "int8_memory_bytes") if recipe.bits else ("recipes", "memory_bytes")
        quality, counts = (results[part][key][recipe.name] for part in ("quality", "xtensa"))
        memory_bytes = results["memory"][recipe.name][memory]
        rows[row] = recipe_cells(recipe, corpus, quality, memory_bytes, counts)
    return rows


def record(results: Mapping[str, Any]) -> None:
    """In the manual, each table follows its title in bold."""
    write_text(_ROOT / "qapla" / "bench" / "recorded.json", json.dumps(results, indent=1) + "\n")
    manual = _MANUAL.read_text("utf-8")
    for title, table in benchmark_tables(results).items():
        heading = f"**{title}**\n\n"
        manual = re.sub(rf"{re.escape(heading)}(\|.*\n)*", f"{heading}{table}\n", manual)
    write_text(_MANUAL, manual)
    write_text(_README, rewritten(_README.read_text("utf-8"), readme_rows(results)))


if __name__ == "__main__":
    record(recorded() | measure(sys.argv[1:] or PARTS))
