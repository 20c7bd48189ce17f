"""The export stage: nothing reaches the firmware until its gradients have been checked."""

from pathlib import Path

from qapla.corpus import Corpus
from qapla.engine import HostEngine
from qapla.export import CORPUS_HEADER, MODEL_HEADER, Export, Profile, find_profile, plan_memory
from qapla.export.headers import corpus_header, model_header
from qapla.files import write_text
from qapla.model.gradient_check import check_gradients
from qapla.model.layout import make_layout
from qapla.model.recipe import Recipe


def prepare(
    recipe: Recipe, corpus: Corpus, directory: Path, profile: Profile | str | None = None
) -> Export:
    """Write both headers, or neither if the recipe does not fit or fails its gradient check."""
    recipe, board = recipe.for_corpus(corpus), find_profile(profile)
    plan = plan_memory(recipe, corpus, board)
    check_gradients(recipe)
    headers = {
        MODEL_HEADER: model_header(recipe, plan, board.name),
        CORPUS_HEADER: corpus_header(recipe, corpus, HostEngine(recipe, corpus).known_answer()),
    }
    for name, text in headers.items():
        write_text(directory / name, text)
    return Export(directory, recipe, corpus, make_layout(recipe), plan, board)
