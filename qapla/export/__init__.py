"""From a recipe's layout and memory plan to C headers."""

from dataclasses import dataclass
from pathlib import Path

from qapla.data import Examples
from qapla.engine.descriptor import Descriptor
from qapla.export.headers import CORPUS_HEADER, MODEL_HEADER, corpus_header, model_header
from qapla.export.memory import MemoryPlan, plan_memory
from qapla.export.profiles import DEFAULT_PROFILE, PROFILES, Profile, find_profile
from qapla.files import write_text
from qapla.model.layout import Layout, make_layout
from qapla.model.recipe import Recipe

__all__ = [
    "CORPUS_HEADER",
    "DEFAULT_PROFILE",
    "EXPORT_FILES",
    "MODEL_HEADER",
    "PROFILES",
    "PROFILE_FILE",
    "Export",
    "MemoryPlan",
    "Profile",
    "find_profile",
    "plan_memory",
]

PROFILE_FILE = "qapla_profile.cmake"  # tells the chip's build which board the plan is for
EXPORT_FILES = (MODEL_HEADER, CORPUS_HEADER, PROFILE_FILE)


@dataclass(frozen=True)
class Export:
    """A model and its examples, planned for a profile. `prepare` makes one."""

    corpus: Examples
    plan: MemoryPlan
    profile: Profile

    @property
    def descriptor(self) -> Descriptor:
        return self.plan.descriptor

    @property
    def recipe(self) -> Recipe:
        return self.descriptor.recipe

    @property
    def layout(self) -> Layout:
        return make_layout(self.recipe)

    def is_for(self, recipe: Recipe, corpus: Examples, profile: Profile | str | None) -> bool:
        """Whether preparing these would only give this again."""
        same_inputs = corpus is self.corpus and recipe == self.recipe
        return same_inputs and find_profile(profile) == self.profile

    def headers(self) -> dict[str, str]:
        """Each file's text, by name."""
        return {
            MODEL_HEADER: model_header(self.descriptor, self.profile.name),
            CORPUS_HEADER: corpus_header(self.descriptor, self.corpus, self.profile),
            PROFILE_FILE: f"set(QAPLA_PROFILE {self.profile.name})\n",
        }

    def write(self, folder: Path) -> Path:
        for name, text in self.headers().items():
            write_text(folder / name, text)
        return folder
