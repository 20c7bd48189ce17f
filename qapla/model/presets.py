"""The built-in recipes, and users' own in TOML."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qapla.data.text import read_settings
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.options import Options, flag_of

CLASSIC = Recipe()

QUICK = Recipe(
    name="quick",
    width=32,
    heads=2,
    feed_forward=64,
    context=16,
    norm="rms",
    positions="rotary",
    conv_taps=3,
    bigram_rows=96,
    biases=False,
    tied_head=False,
    initialisation="zero_outputs",
    batch=16,
    steps=750,
    optimiser="muon",
    learning_rate=0.02,
    muon_rate=0.05,
    momentum=0.8,
    clip=0.0,
    schedule="linear",
    warmup=0.03,
    order="lines",
    evaluations=5,
)

BEST = QUICK.replace(
    name="best",
    blocks=3,
    width=64,
    heads=4,
    feed_forward=192,
    context=32,
    conv_taps=4,
    bigram_rows=0,
    batch=32,
    steps=2000,
    muon_rate=0.02,
    momentum=0.9,
    weight_decay=0.7,
    headwords=0.45,
    average=0.995,
    evaluations=10,
)

BLEND = QUICK.replace(
    name="blend",
    head="blend",
    width=16,
    feed_forward=32,
    conv_taps=4,
    bigram_rows=0,
    batch=12,
    steps=380,
    epochs=5,
    most_steps=380,
    learning_rate=0.03,
    beta1=0.8,
    newton_schulz_steps=2,
    weight_decay=0.15,
    least_decay=0.15,
    headwords=0.01,  # they are worth much in the counts, and little as windows
    evaluations=2,
)

BLEND_BEST = BEST.replace(
    name="blend-best",
    head="blend",
    batch=8,
    steps=1145,
    epochs=10,
    most_steps=2000,
    weight_decay=0.4,
    least_decay=0.4,
    headwords=0.01,
    evaluations=8,
)

VIBRATION = QUICK.replace(
    name="vibration",
    head="gaussian",
    width=16,
    heads=1,
    feed_forward=32,
    bigram_rows=0,
    batch=8,
    steps=400,
    frames_a_step=2,
    learning_rate=0.005,
    muon_rate=0.02,
    weight_decay=1.0,
    order="windows",
    evaluations=10,
)

SOIL = VIBRATION.replace(
    name="soil",
    head="laplace",
    features=24,
    outputs=8,
    context=8,
    batch=24,
    steps=600,
    frames_a_step=24,
    learning_rate=0.0015,
    muon_rate=0.01,
    weight_decay=2.0,
    evaluations=1,  # a few weeks of weather would choose among models by luck
)

# Those that learn a text.
PRESETS = {recipe.name: recipe for recipe in (CLASSIC, QUICK, BEST, BLEND, BLEND_BEST)}
ALL_PRESETS = PRESETS | {recipe.name: recipe for recipe in (VIBRATION, SOIL)}
DEFAULT = QUICK.name
RECIPE_FORMAT = 1


def load_recipe(source: Recipe | str | Path = DEFAULT) -> Recipe:
    """A preset by name, or a TOML file whose keys change the preset that its `base` names."""
    if isinstance(source, Recipe):
        return source
    if isinstance(source, str) and source in ALL_PRESETS:
        return ALL_PRESETS[source]
    path = Path(source).expanduser()
    if not path.is_file():
        raise QaplaError(
            f"There is no recipe {str(source)!r}. Name a preset ({', '.join(ALL_PRESETS)}) "
            "or a TOML file."
        )
    fields = read_settings(path, 'Write `key = value` lines, words in "quotes".')
    name = fields.get("name", path.stem[:64])
    if isinstance(name, str):  # a label is not worth refusing for a non-breaking space
        name = "".join(c if c.isprintable() else " " for c in name)
    try:
        return _from_fields({**fields, "name": name})
    except QaplaError as error:
        raise QaplaError(f"{path}: {error}") from None


def refuse_options(keys: Iterable[str]) -> None:
    """What belongs on the command line would otherwise be taken for a misspelt field."""
    options, fields = ({f.name for f in dataclasses.fields(each)} for each in (Options, Recipe))
    for key in keys:
        if key in options - fields:
            raise QaplaError(
                f"`{key}` is an option of the command, not a key of a recipe.\n"
                f"Leave it out, and pass {flag_of(key)}."
            )


def _from_fields(fields: dict[str, Any]) -> Recipe:
    if "recipe" in fields:
        raise QaplaError("A recipe has no key 'recipe'. Name the preset that it changes in `base`.")
    refuse_options(fields)
    version = fields.pop("format", RECIPE_FORMAT)
    if not isinstance(version, int):
        raise QaplaError(f"`format` is {version!r}, but must be a whole number, without quotes.")
    if version != RECIPE_FORMAT:
        raise QaplaError(f"Recipe format {version!r} is unknown to this release. Upgrade qapla.")
    base = fields.pop("base", DEFAULT)
    if not isinstance(base, str) or base not in ALL_PRESETS:
        raise QaplaError(f"`base` is {base!r}, but must be one of {', '.join(ALL_PRESETS)}.")
    return ALL_PRESETS[base].replace(**fields)
