"""A sweep's grid: from lists of values, or a TOML file of them, to one point a run."""

import dataclasses
import hashlib
import itertools
import json
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from qapla.corpus import MAX_SYMBOLS, Corpus, read_settings
from qapla.errors import QaplaError
from qapla.model.presets import DEFAULT, PRESETS, load_recipe, refuse_options
from qapla.model.recipe import Recipe
from qapla.runs.places import folder_name
from qapla.workflow.inputs import KLINGON, choose_corpus, say_notes

SOURCES = ("recipe", "corpus")  # a grid's other keys are fields of the recipe
MAX_POINTS = 10_000

Grid = dict[str, list[Any]]


@dataclasses.dataclass(frozen=True)
class Point:
    """One combination of the grid's values: its recipe and text, or why it can have none."""

    values: Mapping[str, Any]
    inputs: tuple[Recipe, Corpus] | None = None
    error: str = ""

    @property
    def corpus_file(self) -> str | None:
        corpus = self.values["corpus"]
        return None if corpus in (None, KLINGON) else str(Path(str(corpus)).expanduser().resolve())

    def name(self, board_kind: str) -> str:
        """Readable, and by its hash the same only for the same run, whatever grid it is in."""
        assert self.inputs is not None
        recipe, corpus = self.inputs
        identity = json.dumps([recipe.to_dict(), corpus.sha256, board_kind], sort_keys=True)
        text = () if corpus.is_klingon else (corpus.name,)
        digest = hashlib.sha256(identity.encode()).hexdigest()[:6]
        return folder_name(*text, recipe.name, f"seed{recipe.seed}", digest)


def read_grid(path: str | Path) -> Grid:
    """A TOML file of `key = [values]`. The files that it names are relative to it."""
    path = Path(path).expanduser()
    grid = as_grid(read_settings(path, 'Write `key = [value, value]` lines, words in "quotes".'))
    for key, names in (("recipe", tuple(PRESETS)), ("corpus", (KLINGON,))):
        if key in grid:
            grid[key] = [
                value if value in names else str(path.parent / Path(str(value)).expanduser())
                for value in grid[key]
            ]
    return grid


def as_grid(values: Mapping[str, Any]) -> Grid:
    """Every value as a list, once the keys are known to be `recipe`, `corpus` or recipe fields."""
    grid = {
        key: list(value) if isinstance(value, list | tuple | range) else [value]
        for key, value in values.items()
    }
    for key, choices in grid.items():
        if key == "base":
            raise QaplaError("A grid has no key 'base'.\nName its recipes with `recipe`.")
        if key not in SOURCES:
            refuse_options([key])
            Recipe().replace(**{key: getattr(Recipe(), key, None)})  # refuses a misspelt key
        if not choices:
            raise QaplaError(f"The grid lists no value for `{key}`.\nList some, or leave it out.")
    return grid


def points_of(grid: Grid, encoding: str | None, fold_rare: bool) -> list[Point]:
    """Every combination, with the seeds of one setting next to each other."""
    grid = {"corpus": [KLINGON], "recipe": [DEFAULT], **grid}
    keys = sorted(grid, key=lambda key: key == "seed")
    combinations = itertools.product(*(grid[key] for key in keys))
    chosen = list(itertools.islice(combinations, MAX_POINTS + 1))
    if len(chosen) > MAX_POINTS:
        raise QaplaError(f"The grid has over {MAX_POINTS:,} runs.\nList fewer values.")

    @cache
    def corpus_of(file: str | None, capacity: int) -> Corpus:
        corpus = choose_corpus(file, encoding, fold_rare, capacity)
        say_notes(corpus.name, corpus.notes)
        return corpus

    points = []
    for combination in chosen:
        point = Point(dict(zip(keys, combination, strict=True)))
        try:
            recipe = _recipe_of(point.values)
            corpus = corpus_of(point.corpus_file, recipe.symbols or MAX_SYMBOLS)
            points.append(dataclasses.replace(point, inputs=(recipe.for_corpus(corpus), corpus)))
        except QaplaError as error:
            points.append(dataclasses.replace(point, error=str(error)))
    return points


def _recipe_of(values: Mapping[str, Any]) -> Recipe:
    source = values["recipe"]
    base = load_recipe(source if isinstance(source, Recipe) else str(source))
    changes = {key: value for key, value in values.items() if key not in SOURCES}
    recipe = base.replace(**changes)
    named = [
        f"{key}={getattr(recipe, key)}"
        for key in sorted(changes)
        if key != "seed" and getattr(recipe, key) != getattr(base, key)
    ]
    return recipe if "name" in changes else recipe.replace(name=" ".join([base.name, *named])[:64])
