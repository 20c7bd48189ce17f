"""From a recipe's layout and memory plan to C headers."""

from dataclasses import dataclass
from pathlib import Path

from qapla.corpus import Corpus
from qapla.export.headers import CORPUS_HEADER, MODEL_HEADER
from qapla.export.memory import MemoryPlan, plan_memory
from qapla.export.profiles import DEFAULT_PROFILE, PROFILES, Profile, find_profile
from qapla.model.layout import Layout
from qapla.model.recipe import Recipe

__all__ = [
    "CORPUS_HEADER",
    "DEFAULT_PROFILE",
    "MODEL_HEADER",
    "PROFILES",
    "Export",
    "MemoryPlan",
    "Profile",
    "find_profile",
    "plan_memory",
]


@dataclass(frozen=True)
class Export:
    """A folder of headers, and what they were made from."""

    directory: Path
    recipe: Recipe
    corpus: Corpus
    layout: Layout
    plan: MemoryPlan
    profile: Profile
