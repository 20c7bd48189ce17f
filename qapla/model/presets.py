"""The three built-in recipes, and users' own in TOML."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from qapla.corpus import read_settings
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe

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

PRESETS = {recipe.name: recipe for recipe in (CLASSIC, QUICK, BEST)}
DEFAULT = QUICK.name
RECIPE_FORMAT = 1
_OPTIONS = ("board", "checkpoint_every", "corpus", "encoding", "fold_rare", "out", "profile")


def load_recipe(source: Recipe | str | Path = DEFAULT) -> Recipe:
    """A preset by name, or a TOML file whose keys change the preset that its `base` names."""
    if isinstance(source, Recipe):
        return source
    if isinstance(source, str) and source in PRESETS:
        return PRESETS[source]
    path = Path(source).expanduser()
    if not path.is_file():
        raise QaplaError(
            f"There is no recipe {str(source)!r}. Name a preset ({', '.join(PRESETS)}) "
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
    for key in keys:
        if key in _OPTIONS:
            raise QaplaError(
                f"`{key}` is an option of the command, not a key of a recipe.\n"
                f"Leave it out, and pass --{key.replace('_', '-')}."
            )


def _from_fields(fields: dict[str, Any]) -> Recipe:
    refuse_options(fields)
    version = fields.pop("format", RECIPE_FORMAT)
    if not isinstance(version, int):
        raise QaplaError(f"`format` is {version!r}, but must be a whole number, without quotes.")
    if version != RECIPE_FORMAT:
        raise QaplaError(f"Recipe format {version!r} is unknown to this release. Upgrade qapla.")
    base = fields.pop("base", DEFAULT)
    if not isinstance(base, str) or base not in PRESETS:
        raise QaplaError(f"`base` is {base!r}, but must be one of {', '.join(PRESETS)}.")
    return PRESETS[base].replace(**fields)
