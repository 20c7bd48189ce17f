"""From what a user names to a recipe and a text that suit each other."""

from pathlib import Path
from typing import TypedDict

from qapla.corpus import MAX_SYMBOLS, Corpus, load_corpus, load_saved_corpus
from qapla.errors import QaplaError
from qapla.model.presets import load_recipe
from qapla.model.recipe import Recipe
from qapla.progress import say
from qapla.runs import Run, names

KLINGON = "klingon"

RecipeSource = Recipe | str | Path
CorpusSource = Corpus | str | Path | None


class InputOptions(TypedDict, total=False):
    """What, beside the recipe, decides a run's result."""

    corpus: CorpusSource
    encoding: str | None
    fold_rare: bool
    steps: int | None
    seed: int | None


def choose_inputs(
    recipe: RecipeSource,
    corpus: CorpusSource = None,
    encoding: str | None = None,
    fold_rare: bool = False,
    steps: int | None = None,
    seed: int | None = None,
) -> tuple[Recipe, Corpus]:
    """The recipe, with any new settings and fitted to the text, and that text."""
    chosen = with_settings(load_recipe(recipe), steps, seed)
    text = choose_corpus(corpus, encoding, fold_rare, chosen.symbols or MAX_SYMBOLS)
    return chosen.for_corpus(text), text


def with_settings(recipe: Recipe, steps: int | None, seed: int | None) -> Recipe:
    settings = {"steps": steps, "seed": seed}
    return recipe.replace(**{key: value for key, value in settings.items() if value is not None})


def choose_corpus(
    corpus: CorpusSource,
    encoding: str | None = None,
    fold_rare: bool = False,
    capacity: int = MAX_SYMBOLS,
) -> Corpus:
    """Klingon for None or "klingon", a text file, or the text that is kept in a run's folder."""
    check_flag("fold_rare", fold_rare)
    if isinstance(corpus, Corpus):
        return corpus
    ready = _ready_corpus(corpus)
    if ready is None:
        return load_corpus(corpus, encoding=encoding, fold_rare=fold_rare, capacity=capacity)
    if len(ready.alphabet) > capacity:
        raise QaplaError(
            f"The text has {len(ready.alphabet)} different characters and the recipe has room for "
            f"{capacity}.\nRaise the recipe's `symbols`: only a text file can be folded."
        )
    return ready


def _ready_corpus(corpus: str | Path | None) -> Corpus | None:
    """Klingon or a run's text, which are used as they are; None for a text file."""
    if corpus is None or (str(corpus) == KLINGON and not Path(KLINGON).is_file()):
        return load_corpus()
    path = Path(corpus).expanduser()
    if (path / names.MANIFEST).is_file():
        return Run(path).corpus
    if (path / names.UNFINISHED).is_file():
        return load_saved_corpus(path / names.TEXT)
    return None


def check_flag(name: str, value: object) -> None:
    """papermill passes `-p overwrite false` on as a word, which Python would take for true."""
    if not isinstance(value, bool | None):
        raise QaplaError(f"`{name}` is {value!r}, but must be True or False.")


def say_notes(name: str, notes: tuple[str, ...]) -> None:
    """Report what was normalised in a text."""
    for note in notes:
        say(f"{name}: {note}")
