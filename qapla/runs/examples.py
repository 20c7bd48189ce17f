"""Where a run's folder keeps what it learned from: a text, or readings."""

from pathlib import Path

from qapla.data import Examples
from qapla.data.readings import Readings, load_saved_readings, save_readings
from qapla.data.text import load_saved_corpus, save_corpus
from qapla.errors import QaplaError
from qapla.runs import names


def example_files(examples: Examples) -> tuple[str, ...]:
    return names.READINGS_FILES if examples.job else names.TEXT_FILES


def save_examples(examples: Examples, folder: Path) -> None:
    if examples.job is None:
        save_corpus(examples, folder / names.TEXT)
    else:
        save_readings(examples, folder / names.READINGS)


def holds_examples(folder: Path, examples: Examples) -> bool:
    """Raises if it has none of their kind that can be read."""
    if examples.job is None:
        return load_saved_corpus(folder / names.TEXT) == examples
    saved = load_saved_readings(folder / names.READINGS)
    return saved.sha256 == examples.sha256 and not _holds_back_others(saved, examples)


def evaluates_on_others(folder: Path, examples: Examples) -> bool:
    """Whether the folder has these readings to learn from, but another test file or later part.

    A text's hash covers its held-out parts, so this is never so for one.
    """
    if examples.job is None:
        return False
    try:
        saved = load_saved_readings(folder / names.READINGS)
    except QaplaError:  # they are damaged, and --resume repairs that
        return False
    return saved.sha256 == examples.sha256 and _holds_back_others(saved, examples)


def _holds_back_others(saved: Readings, given: Readings) -> bool:
    # A board gives back only what it learned from, and the folder may have the rest as well.
    is_partial = given.kept or not (len(given.later) or given.test)
    return not is_partial and saved.held_back_sha256 != given.held_back_sha256
