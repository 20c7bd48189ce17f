"""A sweep's variants: each is the grid again, in numpy, with a user's own code or settings."""

import json
import traceback
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qapla.commands.grid import NOT_FIELDS, Grid, Point, as_grid, points_of
from qapla.commands.request import input_files
from qapla.commands.train_numpy import train_code, warn_if_used, with_own_layers
from qapla.errors import QaplaError
from qapla.files import sha256
from qapla.model.own_code import OwnCode
from qapla.model.recipe import Recipe
from qapla.model.snapshot import restoring
from qapla.options import Options
from qapla.progress import say
from qapla.runs import names
from qapla.runs.claim import Claim

Variants = Mapping[str, Mapping[str, Any]]
_EXAMPLE = 'variants={"my label": {"optimiser": mine, "learning_rate": 0.01}}'


def variant_points(variants: Variants, grid: Grid, options: Options) -> list[Point]:
    """Each variant's points, with their code as it is now, or with their error."""
    if not isinstance(variants, Mapping) or not all(
        isinstance(variant, Mapping) for variant in variants.values()
    ):
        raise QaplaError(f"`variants` must be a dict of dicts.\nWrite it like {_EXAMPLE}.")
    points = []
    for label, variant in variants.items():
        fields = dict(variant)
        layers = fields.pop("layers", None)
        # A word chooses one of our optimisers, as in any recipe.
        is_ours = isinstance(fields.get("optimiser"), str)
        optimiser = None if is_ours else fields.pop("optimiser", None)
        _refuse_mistakes(label, fields)
        mine = points_of(grid | {k: [v] for k, v in fields.items()}, options, for_board=False)
        this_call = uuid.uuid4().hex
        for point in mine:
            point.variant = label
            if point.inputs:
                try:
                    recipe = with_own_layers(point.inputs[0], {} if layers is None else layers)
                    point.code = OwnCode(recipe.replace(name=label), optimiser)
                except QaplaError as error:
                    point.error = str(error)
        if code := next((point.code for point in mine if point.code), None):
            survey = code.survey()
            warn_if_used(label, survey.digest)
            if survey.doubt:
                say(f"{label} is trained again by every sweep, because {survey.doubt}.")
            for point in mine:
                point.digest = survey.digest
                # Its seeds are alike within this call, whatever else is in doubt.
                point.fingerprint = this_call if survey.doubt else survey.digest
        points += mine
    return points


def _refuse_mistakes(label: str, fields: Mapping[str, Any]) -> None:
    try:
        Recipe(name=label)
        for key in fields.keys() & {*NOT_FIELDS, "seed", "name", "on_step"}:
            raise QaplaError(
                f"A variant cannot set `{key}`.\nIt takes `optimiser`, `layers` and a recipe's "
                "other fields. Its label is its name, and the grid gives its seeds and data."
            )
        as_grid({key: [value] for key, value in fields.items()})
    except QaplaError as error:
        raise QaplaError(f"The variant {label!r}: {error}") from None


def plan_variant(point: Point, folder: Path) -> None:
    """Name the point's folder after all that decides its result, and see if that holds the run."""
    assert point.code and point.inputs
    recipe, examples = point.code.recipe, point.inputs[1]
    identity = [recipe.to_dict(), examples.sha256, examples.held_back_sha256, point.fingerprint]
    digest = sha256(json.dumps(identity, sort_keys=True).encode())
    point.name = f"{point.stem}-{digest[:12]}"
    if not point.options.overwrite and variant_claim(point).is_of(folder / point.name):
        point.skip_if_done(folder / point.name)


def variant_claim(point: Point) -> Claim:
    """It overwrites, since numpy has no checkpoint to resume or repair a run from."""
    assert point.code and point.inputs
    reads = input_files(point.options)
    return Claim(point.code.recipe, point.inputs[1], names.NUMPY_ONLY, overwrite=True, reads=reads)


def train_variants(points: Sequence[Point], folder: Path) -> None:
    """In this process, one after another."""
    for point in points:
        try:
            _train(point, folder)
            point.status = "finished"
        except QaplaError as error:
            point.fail(error)
        except Exception as error:  # the user's code may raise anything
            where = traceback.extract_tb(error.__traceback__)[-1]
            place = f"{where.name}, line {where.lineno} of {Path(where.filename).name}"
            point.fail(f"{type(error).__name__} in {place}: {error}")


def _train(point: Point, folder: Path) -> None:
    assert point.code and point.inputs
    survey = point.code.survey()
    if survey.digest != point.digest:
        raise QaplaError(
            "Its state cannot be put back, so each run would not start afresh"
            + (f": {survey.doubt}." if survey.doubt else ".")
            + "\nKeep the state in numbers, arrays, lists and dicts, or create it at step 1."
        )
    options = replace(point.options, out=folder / point.name, overwrite=True)
    with restoring(survey):
        train_code(point.code, point.fingerprint, point.inputs[1], options)
