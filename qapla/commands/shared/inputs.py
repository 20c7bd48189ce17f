"""From what a user names to a recipe and a text that suit each other."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qapla.data import Examples
from qapla.data.readings import Collection, Job, Readings, load_readings, load_saved_readings
from qapla.data.text import MAX_SYMBOLS, Corpus, load_corpus, load_saved_corpus, without_overlap
from qapla.errors import QaplaError
from qapla.model.presets import load_recipe, refuse_options
from qapla.model.recipe import Recipe
from qapla.options import Options, flag_of, parse_assignments
from qapla.progress import say
from qapla.runs import Run, names
from qapla.runs.claim import HELD_BY_PARENT

KLINGON = "klingon"
_READING = ("encoding", "fold_rare", "unwrap", "split", "shares", "validation", "test")


def choose_inputs(options: Options) -> tuple[Recipe, Examples]:
    """The recipe, with any new settings and fitted to its text or readings, and those."""
    recipe = with_settings(load_recipe(options.recipe), options)
    if job := recipe.job:
        _refuse(options, {"corpus", *_READING} - {"test"}, recipe, "Give readings with --readings.")
        readings = choose_readings(options, job)
        return recipe.for_corpus(readings), readings
    _refuse(options, {"readings", "column", "rate"}, recipe, "Use --recipe vibration or soil.")
    corpus = choose_corpus(options, recipe.symbols or MAX_SYMBOLS)
    return recipe.for_corpus(corpus), corpus


def choose_collection(options: Options, plan: Collection) -> tuple[Recipe, Collection]:
    """The recipe, fitted to what a board is to collect."""
    return choose_inputs(replace(options, readings=plan, column=None, rate=None))[0], plan


def _refuse(options: Options, unfit: set[str], recipe: Recipe, cure: str) -> None:
    if given := [name for name in sorted(unfit) if options.states(name)]:
        raise QaplaError(
            f"The recipe {recipe.name!r} learns from {recipe.job or 'text'}, so it has no use for "
            f"{flag_of(given[0])}.\n{cure}"
        )


def choose_readings(options: Options, job: Job) -> Readings:
    """A file's, those that are kept in a run's folder, or for None simulated ones."""
    given = options.readings
    if isinstance(given, Readings):
        return given
    kept = Path(given).expanduser() / names.READINGS if given else None
    if given and not (kept and kept.is_dir()):
        return load_readings(
            given, job, columns=options.column, rate=options.rate, test=options.test
        )
    if asked := [name for name in ("column", "rate", "test") if options.states(name)]:
        raise QaplaError(f"--{asked[0]} needs a file of readings.\nName one with --readings.")
    return load_saved_readings(kept) if kept else load_readings(None, job)


def with_settings(recipe: Recipe, options: Options) -> Recipe:
    """The recipe as `set`, `steps` and `seed` change it."""
    changes = _changes(options.set)
    own = {"steps": options.steps, "seed": options.seed}
    own = {key: value for key, value in own.items() if value is not None}
    for key in own.keys() & changes.keys():
        raise QaplaError(f"Both --{key} and --set give `{key}`.\nLeave one of them out.")
    return changed(recipe, changes).replace(**own)


def changed(base: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """A variant of a recipe, whose name says what sets it apart."""
    refuse_options(changes)
    recipe = base.replace(**changes)
    named = [
        f"{key}={getattr(recipe, key)}"
        for key in sorted(changes)
        if key != "seed" and getattr(recipe, key) != getattr(base, key)
    ]
    return recipe if "name" in changes else recipe.replace(name=" ".join([base.name, *named])[:64])


def _changes(given: Mapping[str, Any] | Sequence[str] | str | None) -> dict[str, Any]:
    if not given:
        return {}
    if isinstance(given, Mapping):
        return dict(given)
    values = parse_assignments(given if isinstance(given, list | tuple) else [str(given)])
    for key, listed in values.items():
        if len(listed) != 1:
            raise QaplaError(
                f"--set gives {len(listed) or 'no'} values for `{key}`, and a run takes one.\n"
                "`qapla sweep` trains a run for each of several."
            )
    return {key: value for key, (value,) in values.items()}


def choose_corpus(options: Options, capacity: int = MAX_SYMBOLS) -> Corpus:
    """Klingon for None or "klingon", text files, or the text that is kept in a run's folder."""
    corpus = options.corpus
    if isinstance(corpus, Corpus):
        return corpus
    if corpus is None:
        files, found = [KLINGON], [(KLINGON, load_corpus())]
    else:
        files = list(map(str, corpus if isinstance(corpus, list | tuple) else [corpus]))
        found = [(file, ready) for file in files if (ready := _ready_corpus(file))]
    if not found:
        return read_corpus(files, options, capacity)
    file, ready = found[0]
    asked = [f"--{name}" for name in ("shares", "validation", "test") if getattr(options, name)]
    asked += ["another --corpus"] if len(files) > 1 else []
    if options.split not in (None, ready.split):
        asked.append(f"--split {options.split}")
    if asked:
        raise QaplaError(
            f"The text of {file} is split already, so it cannot be combined with {asked[0]}.\n"
            "Name text files with --corpus. A run's folder has its own in text/."
        )
    if len(ready.alphabet) > capacity:
        raise QaplaError(
            f"The text has {len(ready.alphabet)} different characters and the recipe has room for "
            f"{capacity}.\nRaise the recipe's `symbols`: only a text file can be folded."
        )
    return ready if ready.is_klingon or _is_being_written(file, options) else without_overlap(ready)


def _is_being_written(folder: str, options: Options) -> bool:
    """A run keeps its own split, when it resumes and when the chain hands it to a notebook."""
    outs = filter(None, (options.out, os.environ.get(HELD_BY_PARENT)))
    return Path(folder).expanduser().resolve() in (Path(out).expanduser().resolve() for out in outs)


def read_corpus(
    files: Sequence[str | Path], options: Options, capacity: int, earlier: Corpus | None = None
) -> Corpus:
    """Text files, read and split as the options say."""
    asked = {name: getattr(options, name) for name in _READING}
    return load_corpus(files, capacity=capacity, earlier=earlier, **asked)


def _ready_corpus(corpus: str | Path) -> Corpus | None:
    """Klingon or a run's text, which are split already; None for a text file."""
    if str(corpus) == KLINGON and not Path(KLINGON).is_file():
        return load_corpus()
    path = Path(corpus).expanduser()
    if (path / names.MANIFEST).is_file():
        return Run(path).corpus
    if (path / names.UNFINISHED).is_file():
        return load_saved_corpus(path / names.TEXT)
    return None


def say_notes(name: str, notes: tuple[str, ...]) -> None:
    """Report what was normalised in a text."""
    for note in notes:
        say(f"{name}: {note}")


def input_files(options: Options) -> list[Path]:
    """What the command reads, and so must leave as it is. Of a run's folder, that is its text."""
    named = options.files()
    kept = (*names.TEXT_FILES, *names.READINGS_FILES)
    return [*named, *(path / name for path in named for name in kept)]
