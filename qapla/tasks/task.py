"""The interface behind which text, machines and soil differ. docs/tasks.md explains it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from qapla.engine.engine import Engine
from qapla.engine.examples import Examples
from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Tensors
from qapla.model.recipe import Recipe
from qapla.options import Options, flag_of
from qapla.progress import say

E = TypeVar("E", bound=Examples)

MODEL = "the model"  # its name among the baselines


class Baseline(NamedTuple):
    """The validation loss, in bits, of the best predictor that needs no network."""

    name: str
    bits: float


class Earlier(NamedTuple):
    """A model that a run is to start from. A file may not say what it was trained with."""

    name: str
    tensors: Tensors
    metadata: Mapping[str, str]
    recipe: Recipe | None
    examples: Examples | None = None


class Trained(Protocol):
    """What a task sees of a run."""

    manifest: dict[str, Any]

    @property
    def recipe(self) -> Recipe: ...

    @property
    def examples(self) -> Examples: ...

    @property
    def weights(self) -> NDArray[np.float32]: ...

    @property
    def samples(self) -> list[str]: ...

    @property
    def board_name(self) -> str: ...

    @property
    def title(self) -> str: ...


class Examiner:
    """What a board reports of a model beside its validation loss, here from numpy."""

    def samples(self, weights: Floats, count: int, seed: int) -> list[str]:
        return []

    def test_bits(self, weights: Floats) -> float | None:
        return None


class Task(ABC, Generic[E]):
    """Everything that depends on what is being learned."""

    name: str  # as a recipe's `task` gives it
    heads: tuple[str, ...]  # those that can learn it
    presets: tuple[Recipe, ...]  # the first is its default
    options: tuple[str, ...]  # those of `DATA` that it reads. The first names the user's files
    folder: str  # in a run's folder, for its examples
    files: tuple[str, ...]  # all that it may write there
    loss_unit: str
    notebooks: tuple[str, ...]  # the chain runs these for it alone. The last shows its runs
    sketch = ""  # the library's example that runs its trained models, if there is one

    @abstractmethod
    def read(self, recipe: Recipe, options: Options) -> E:
        """The user's files, or else the task's default examples."""

    def reuse(self, stored: E, options: Options) -> E:
        """The examples of an earlier run, for a new one."""
        if stated := options.stated(self.options[1:]):
            raise QaplaError(
                f"A run's examples are split already, so {flag_of(stated[0])} cannot change "
                f"them.\nLeave it out, or name the original files with {flag_of(self.options[0])}."
            )
        return stored

    def read_upload(self, recipe: Recipe, options: Options, earlier: E | None) -> tuple[Recipe, E]:
        """For `upload`: the fitted recipe, and new examples added to any `earlier` ones."""
        raise QaplaError(
            f"The board's model learns from {self.folder}, and `upload` sends text.\n"
            "Use `qapla train --board`, with the recipe and its files."
        )

    def adapt(
        self, earlier: Earlier, recipe: Recipe, examples: E, options: Options
    ) -> tuple[Recipe, E, Tensors]:
        """For `init`: the fitted recipe, the examples and the tensors, made to suit each other."""
        for key, now in examples.metadata().items():
            if (before := earlier.metadata.get(key, now)) != now:
                say(
                    f"{earlier.name} learned from the {key} {before}, not {now}, so it must learn "
                    "anew what its inputs mean."
                )
        return examples.fit(recipe), examples, earlier.tensors

    def collection(self, options: Options) -> E | None:
        """What a board is to collect from its own sensor; None if the task has no sensor."""
        return None

    @abstractmethod
    def save(self, examples: E, folder: Path) -> None: ...

    @abstractmethod
    def load(self, folder: Path) -> E:
        """The inverse of `save`."""

    @abstractmethod
    def from_image(self, image: bytes) -> E:
        """The inverse of `Examples.image`."""

    @abstractmethod
    def engine(self, recipe: Recipe, examples: E) -> Engine:
        """The C engine, set to train on them."""

    def examiner(self, recipe: Recipe, examples: E) -> Examiner:
        """For a run in numpy alone, whose recipe may have layers of the user's."""
        return Examiner()

    @abstractmethod
    def guessing_bits(self, recipe: Recipe, examples: E) -> float:
        """The validation loss of a model that has learned nothing."""

    @abstractmethod
    def baseline(self, recipe: Recipe, examples: E) -> Baseline: ...

    def sketch_headers(self, run: Trained | None) -> dict[str, str]:
        """What `sketch` includes, by name: the run's model, or else one of the default examples."""
        raise QaplaError(f"The library has no example that runs a model of {self.name}.")

    def summary(self, run: Trained) -> list[str]:
        """The sentences that a command prints about a trained model."""
        return []

    @abstractmethod
    def sections(self, run: Trained) -> list[object]:
        """Its part of the report: headings, paragraphs, tables and plots."""
