"""The export stage: nothing reaches the firmware until its gradients and updates are checked."""

from dataclasses import replace

from qapla.data import Examples
from qapla.engine import Engine
from qapla.engine.check import check_c_gradients, check_c_updates
from qapla.export import Export, Profile, find_profile, plan_memory
from qapla.model.gradient_check import check_gradients
from qapla.model.recipe import Recipe


def prepare(recipe: Recipe, corpus: Examples, profile: Profile | str | None = None) -> Export:
    """Refuses a recipe that does not fit the profile, or fails a check."""
    recipe, profile = recipe.for_corpus(corpus), find_profile(profile)
    plan = plan_memory(recipe, corpus, profile)
    check_gradients(recipe)
    check_c_gradients(recipe)
    check_c_updates(recipe)
    descriptor = replace(plan.descriptor, known_answer=Engine(recipe).known_answer())
    return Export(corpus, replace(plan, descriptor=descriptor), profile)
