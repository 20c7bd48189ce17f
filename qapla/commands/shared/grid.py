"""A sweep's grid: from lists of values, or a TOML file of them, to one point a run."""

import dataclasses
import hashlib
import itertools
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from qapla.commands.shared.inputs import KLINGON, changed, choose_inputs, say_notes
from qapla.data import Examples
from qapla.data.text import read_settings
from qapla.errors import QaplaError
from qapla.model.own_layers import refuse_own_layers
from qapla.model.presets import ALL_PRESETS, DEFAULT, load_recipe, refuse_options
from qapla.model.recipe import Recipe
from qapla.options import Options, without_numpy
from qapla.runs.places import folder_name

SOURCES = ("recipe", "corpus", "readings")
_READING = ("split", "shares", "validation", "test", "column", "rate")
_NOT_FIELDS = SOURCES + _READING  # a grid's other keys are the recipe's
MAX_POINTS = 10_000

Grid = dict[str, list[Any]]


@dataclasses.dataclass(frozen=True)
class Point:
    """One combination of the grid's values: its recipe and data, or why it can have none."""

    values: Mapping[str, Any]
    inputs: tuple[Recipe, Examples] | None = None
    error: str = ""

    @property
    def data_options(self) -> dict[str, Any]:
        """The options that say what it learns from. A list of files is one text."""
        options = {key: self.values[key] for key in _READING if key in self.values}
        if "readings" in self.values:
            options["readings"] = Path(str(self.values["readings"])).expanduser().resolve()
        corpus = self.values["corpus"]
        files = [Path(str(file)).expanduser().resolve() for file in _listed(corpus)]
        return options | {"corpus": None if corpus in (None, KLINGON) else files}

    def name(self, board_kind: str) -> str:
        """Readable, and by its hash the same only for the same run, whatever grid it is in."""
        assert self.inputs is not None
        recipe, corpus = self.inputs
        data = corpus.sha256 if corpus.job is None else corpus.sha256 + corpus.held_back_sha256
        identity = json.dumps([recipe.to_dict(), data, board_kind], sort_keys=True)
        text = () if corpus.is_klingon else (corpus.name,)
        digest = hashlib.sha256(identity.encode()).hexdigest()[:6]
        return folder_name(*text, recipe.name, f"seed{recipe.seed}", digest)


def read_grid(path: str | Path) -> Grid:
    """A TOML file of `key = [values]`. The files that it names are relative to it."""
    path = Path(path).expanduser()
    grid = as_grid(read_settings(path, 'Write `key = [value, value]` lines, words in "quotes".'))

    def located(value: Any, names: Collection[str]) -> Any:
        if isinstance(value, list):
            return [located(item, names) for item in value]
        return value if str(value) in names else str(path.parent / Path(str(value)).expanduser())

    files = {"recipe": [*ALL_PRESETS], "corpus": [KLINGON]}
    files |= {key: [] for key in ("readings", "validation", "test")}
    return grid | {key: located(grid[key], names) for key, names in files.items() if key in grid}


def as_grid(values: Mapping[str, Any]) -> Grid:
    """Every value as a list, once the keys are known to be a grid's."""
    grid = {key: _listed(value) for key, value in values.items()}
    for key, choices in grid.items():
        if key == "base":
            raise QaplaError("A grid has no key 'base'.\nName its recipes with `recipe`.")
        if key not in _NOT_FIELDS:
            refuse_options([key])
            Recipe().replace(**{key: getattr(Recipe(), key, None)})  # refuses a misspelt key
        if not choices:
            raise QaplaError(f"The grid lists no value for `{key}`.\nList some, or leave it out.")
    return grid


def without_stated(grid: Grid, options: Options) -> Grid:
    """An option such as --test replaces the grid's key of that name."""
    return {key: grid[key] for key in grid if not (key in _READING and options.states(key))}


def points_of(grid: Grid, options: Options) -> list[Point]:
    """Every combination, with the seeds of one setting next to each other."""
    grid = {"corpus": [KLINGON], "recipe": [DEFAULT], **grid}
    keys = sorted(grid, key=lambda key: key == "seed")
    combinations = itertools.product(*(grid[key] for key in keys))
    chosen = list(itertools.islice(combinations, MAX_POINTS + 1))
    if len(chosen) > MAX_POINTS:
        raise QaplaError(f"The grid has over {MAX_POINTS:,} runs.\nList fewer values.")

    read: dict[str, Examples] = {}

    def inputs_of(point: Point) -> tuple[Recipe, Examples]:
        recipe, asked = _recipe_of(point.values), point.data_options
        key = repr((asked, recipe.job, recipe.symbols))
        if key in read:
            asked["readings" if recipe.job else "corpus"] = read[key]
        recipe, examples = choose_inputs(dataclasses.replace(options, recipe=recipe, **asked))
        if key not in read:
            read[key] = examples
            say_notes(examples.name, examples.notes)
        return recipe, examples

    points = []
    for combination in chosen:
        point = Point(dict(zip(keys, combination, strict=True)))
        try:
            points.append(dataclasses.replace(point, inputs=inputs_of(point)))
        except QaplaError as error:
            points.append(dataclasses.replace(point, error=str(error)))
    return points


def _recipe_of(values: Mapping[str, Any]) -> Recipe:
    source = values["recipe"]
    base = load_recipe(source if isinstance(source, Recipe) else str(source))
    refuse_own_layers(base)  # it travels as TOML, which would drop them
    return changed(base, {key: values[key] for key in values if key not in _NOT_FIELDS})


def _listed(value: Any) -> list[Any]:
    value = without_numpy(value)
    return list(map(without_numpy, value)) if isinstance(value, list | tuple | range) else [value]
