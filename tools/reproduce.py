"""`make reproduce`: measure the README's table again, and exit with 1 if a figure differs."""

import argparse
import shutil
import signal
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from qapla.bench import recorded
from qapla.bench.quality import ngram_quality, preset_quality
from qapla.bench.standins import allocated_bytes, preset_instructions, xtensa_compiler
from qapla.errors import QaplaError
from qapla.progress import say
from qapla.tasks.text.load import load_corpus
from qapla.toolchain.xtensa import INSTALL_COMMAND, missing_tools
from tools import readme_table
from tools.readme_table import COLUMNS, MIX, NGRAM, RECIPES, ROWS, Cells
from tools.trials import Trials

README = Path(__file__).resolve().parents[1] / "README.md"
FAST = ("blend", "sprint-int8", NGRAM)

_SAME, _DIFFERENT, _UNCHECKED = "same", "DIFFERENT", "NOT CHECKED"
_EMULATED = COLUMNS[-2:]


def measure(row: str, trials: Trials) -> Cells:
    corpus = load_corpus()
    if row not in RECIPES:
        return readme_table.ngram_cells(ngram_quality(corpus)) if row == NGRAM else {}
    recipe, counts = RECIPES[row], None
    earlier = trials.folder_of(recipe).exists()
    say(f"{row}: {'using what this code has measured already' if earlier else 'measuring'}")
    quality = trials.kept(recipe, "quality", lambda: preset_quality(recipe, corpus, trials.train))
    memory_bytes = trials.kept(recipe, "memory", lambda: allocated_bytes(recipe, corpus))
    if not missing_tools():
        counts = trials.kept(recipe, "xtensa", lambda: preset_instructions(recipe, corpus))
    return readme_table.recipe_cells(recipe, corpus, quality, memory_bytes, counts)


def _compare(row: str, published: Cells, found: Cells) -> Iterator[tuple[list[str], str]]:
    """A line of the result for each figure, and a note if it needs one."""
    for column in (each for each in COLUMNS if each in published | found):
        verdict, note = _SAME if published.get(column) == found.get(column) else _DIFFERENT, ""
        if row == MIX:
            verdict = _UNCHECKED
            note = "The mix was measured in a prototype, whose code is not in this repository."
        elif row in RECIPES and column in _EMULATED:
            if missing_tools():
                verdict = _UNCHECKED
                note = f"Instructions and projected times need the xtensa tools: {INSTALL_COMMAND}"
            elif (ours := xtensa_compiler()) != (theirs := recorded()["xtensa"]["compiler"]):
                note = f"Counts depend on the compiler. The README's is {theirs}; yours is {ours}."
        yield [row, column, published.get(column, "-"), found.get(column, "-"), verdict], note


def reproduce(rows: Sequence[str], again: bool) -> bool:
    """Prints the comparison, and returns whether no figure differs."""
    published, trials = readme_table.published(README.read_text("utf-8")), Trials()
    for row in rows:
        if again and row in RECIPES and (folder := trials.folder_of(RECIPES[row])).exists():
            shutil.rmtree(folder)
    results = [each for row in rows for each in _compare(row, published[row], measure(row, trials))]
    lines = [line for line, _ in results]
    print(tabulate(lines, ["Row", "Figure", "README", "Found", ""], disable_numparse=True), "\n")
    notes = [note for _, note in results if note]
    if left_out := [row for row in ROWS if row not in rows]:
        notes.append(f"Rows left out: {', '.join(left_out)}.")
    if trials.folder.exists():
        notes.append(f"The runs are in {trials.folder}")
    count = Counter(line[-1] for line in lines)
    total = f"{count[_SAME]} same, {count[_DIFFERENT]} different, {count[_UNCHECKED]} not checked."
    print(*dict.fromkeys(notes), total, sep="\n")
    return not count[_DIFFERENT]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.reproduce", description=__doc__)
    choices = f"Choose from {', '.join(ROWS)}; or fast, which is {', '.join(FAST)}."
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{choices} The default is all.")
    parser.add_argument("--again", action="store_true", help="Discard these rows' earlier runs.")
    given = parser.parse_args(arguments)
    named = {row for word in given.rows or ROWS for row in (FAST if word == "fast" else [word])}
    if unknown := sorted(named - set(ROWS)):
        parser.error(f"There is no row {unknown[0]!r}. {choices}")
    try:
        return 0 if reproduce([row for row in ROWS if row in named], given.again) else 1
    except (QaplaError, OSError) as error:
        say(f"Error: {error}")
        return 2
    except KeyboardInterrupt:
        say("Interrupted. To resume, run it again without --again.")
        return 130


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that `kill` stops the kernels
    sys.exit(main())
