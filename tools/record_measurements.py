"""`make measurements`: measure again, and rewrite recorded.json and the manual's tables.

Run as `python -m tools.record_measurements [PART ...]`. Parts that are not named are kept.
"""

import json
import re
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from qapla.bench import PARTS, benchmark, recorded
from qapla.bench.tables import benchmark_tables
from qapla.files import write_text

_ROOT = Path(__file__).resolve().parents[1]
_MANUAL = _ROOT / "docs" / "measurements.md"


def record(results: Mapping[str, Any]) -> None:
    """In the manual, each table follows its title in bold."""
    write_text(_ROOT / "qapla" / "bench" / "recorded.json", json.dumps(results, indent=1) + "\n")
    manual = _MANUAL.read_text("utf-8")
    for title, table in benchmark_tables(results).items():
        heading = f"**{title}**\n\n"
        manual = re.sub(rf"{re.escape(heading)}(\|.*\n)*", f"{heading}{table}\n", manual)
    write_text(_MANUAL, manual)


if __name__ == "__main__":
    record(recorded() | benchmark(sys.argv[1:] or PARTS))
