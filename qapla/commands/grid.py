"""A sweep's grid: from lists of values, or a TOML file of them, to one point a run."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from qapla.commands.request import Request, changed, choose_examples, resolve
from qapla.commands.train import refuse_diverged
from qapla.decoding import read_settings
from qapla.engine.examples import Examples
from qapla.errors import QaplaError
from qapla.model.own_code import OwnCode
from qapla.model.own_layers import refuse_own_layers
from qapla.model.presets import DEFAULT
from qapla.model.recipe import Recipe
from qapla.options import CHOICES, TABLES, Options, is_table, listed, parse_assignments, sources
from qapla.progress import say, say_notes
from qapla.runs.claim import folder_name
from qapla.runs.manifest import has_ended
from qapla.runs.run import UncheckedRun
from qapla.tasks import ALL_PRESETS, load_recipe, refuse_options, task_of
from qapla.tasks.text import KLINGON

SOURCES = ("recipe", "corpus", "readings")
READING = ("split", "shares", "validation", "test", *CHOICES)
NOT_FIELDS = SOURCES + READING  # a grid's other keys are the recipe's
MAX_POINTS = 10_000

Grid = dict[str, list[Any]]


@dataclass
class Point:
    """One combination of the grid's values, on its way through the sweep."""

    values: Mapping[str, Any]
    options: Options  # the sweep's, with this point's files
    inputs: tuple[Recipe, Examples] | None = None
    request: Request | None = None  # if a board is to train it
    name: str = ""
    status: str = "waiting"  # then finished, skipped or failed
    error: str = ""
    # The rest are a variant's.
    variant: str | None = None
    code: OwnCode | None = None
    digest: str = ""  # of the code as it was passed in
    fingerprint: str = ""  # as its manifest will have it

    @property
    def stem(self) -> str:
        """How its folder's name begins."""
        assert self.inputs, "it has failed"
        recipe, examples = self.inputs
        data = () if examples.is_default else (examples.name,)
        return folder_name(*data, self.variant or recipe.name, f"seed{recipe.seed}")

    @property
    def resolved(self) -> Request:
        assert self.request, "it has failed"
        return self.request

    def fail(self, error: object) -> None:
        self.status, self.error = "failed", str(error)
        settings = " ".join(f"{key}={value}" for key, value in self.values.items())
        say(f"Failed: {f'{self.variant}, ' if self.variant else ''}{settings}\n{error}")

    def skip_if_done(self, place: Path) -> None:
        """`place` holds its run. One that diverged would again, and a damaged one is redone."""
        if has_ended(place):
            try:
                refuse_diverged(run := UncheckedRun(place))
                self.status = "waiting" if run.damage() else "skipped"
            except QaplaError as error:
                self.fail(error)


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
    grid = {
        key: _sources(value) if key in TABLES else listed(value) for key, value in values.items()
    }
    for key, choices in grid.items():
        if key == "base":
            raise QaplaError("A grid has no key 'base'.\nName its recipes with `recipe`.")
        if key == "layers" or (key == "optimiser" and any(map(callable, choices))):
            raise QaplaError(
                "A grid holds no code of your own.\nFrom Python, pass it beside the grid: "
                f'qapla.sweep(grid, variants={{"my label": {{"{key}": ...}}}}).'
            )
        if key not in NOT_FIELDS:
            refuse_options([key])
            Recipe().replace(**{key: getattr(Recipe(), key, None)})  # refuses a misspelt key
        if not choices:
            raise QaplaError(f"The grid lists no value for `{key}`.\nList some, or leave it out.")
    return grid


def _sources(value: Any) -> list[Any]:
    """As `listed`, but an array is one table of readings."""
    return list(value) if isinstance(value, list | tuple) else sources(value)


def points_of(grid: Grid, options: Options, for_board: bool = True) -> list[Point]:
    """Every combination, resolved or with its error. The seeds of a setting stay together."""
    grid = {"corpus": [KLINGON], "recipe": [DEFAULT], **grid}
    if math.prod(map(len, grid.values())) > MAX_POINTS:
        raise QaplaError(f"The grid has over {MAX_POINTS:,} runs.\nList fewer values.")
    keys = sorted(grid, key=lambda key: key == "seed")
    read: dict[str, Examples] = {}
    points = []
    for combination in itertools.product(*(grid[key] for key in keys)):
        values = dict(zip(keys, combination, strict=True))
        data = _data_options(values)
        point = Point(
            values, replace(options, recipe=values["recipe"], resume=not options.overwrite, **data)
        )
        try:
            recipe = _recipe_of(values)
            if (key := repr((_identities(data), task_of(recipe).name, recipe.symbols))) not in read:
                read[key] = choose_examples(recipe, point.options)
                say_notes(read[key].name, read[key].notes)
            inputs = read[key].fit(recipe), read[key]
            if for_board:  # which is looked for only once some run can start
                point.request = resolve(
                    replace(point.options, board="virtual"), (recipe, read[key])
                )
            point.inputs = inputs
        except QaplaError as error:
            point.error = str(error)
        points.append(point)
    return points


def _data_options(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that say what a point learns from. A list of files is learned together."""
    options = {key: values[key] for key in READING if key in values}
    if (readings := values.get("readings")) is not None:
        options["readings"] = [
            each if is_table(each) else Path(str(each)).expanduser().resolve()
            for each in sources(readings)
        ]
    files = [Path(str(file)).expanduser().resolve() for file in listed(values["corpus"])]
    return options | {"corpus": None if values["corpus"] in (None, KLINGON) else files}


def _identities(data: Mapping[str, Any]) -> dict[str, Any]:
    """A table's repr shows only its ends."""
    return {key: [id(v) if is_table(v) else v for v in sources(data[key])] for key in data}


def _recipe_of(values: Mapping[str, Any]) -> Recipe:
    source = values["recipe"]
    base = load_recipe(source if isinstance(source, Recipe) else str(source))
    refuse_own_layers(base)  # it travels as TOML, which would drop them
    return changed(base, {key: values[key] for key in values if key not in NOT_FIELDS})


def grid_of_flags(assignments: Iterable[str], **files: list[str] | None) -> Grid:
    """Each flag may be repeated, and may list values between commas."""
    grid: Grid = {
        key: [
            part for word in words for part in ([word] if Path(word).exists() else word.split(","))
        ]
        for key, words in files.items()
        if words
    }
    for key, values in parse_assignments(assignments).items():
        grid.setdefault(key, []).extend(values)
    return grid
