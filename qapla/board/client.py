"""What can be asked of a board."""

from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from qapla.board.results import BoardRun, Evaluation, History, Progress, Sample, Status
from qapla.corpus import Corpus
from qapla.model.recipe import Recipe


class Board:
    """A board on an open port. Every call is safe to repeat, and none waits without limit."""

    port: str
    log: list[str]  # what arrived outside the protocol: boot banners, panic dumps

    def status(self) -> Status:
        raise NotImplementedError

    def require_layout(self, recipe: Recipe) -> None:
        """Refuse a board whose firmware was built for other shapes."""
        raise NotImplementedError

    def start(
        self,
        recipe: Recipe,
        *,
        overwrite: bool = False,
        resume: bool = False,
        checkpoint_every: int | None = None,
    ) -> None:
        """Train with the recipe's settings; with `resume`, go on with the same run if it is there."""
        raise NotImplementedError

    def follow(self) -> Iterator[Progress]:
        """Report until the run has finished. Raises `Diverged` if its loss is not finite."""
        raise NotImplementedError

    def pull(self) -> BoardRun:
        """Everything the board keeps of its run, finished or not."""
        raise NotImplementedError

    def mark_pulled(self) -> None:
        """Call once the pulled run is safely on disk: a later run may then replace it."""
        raise NotImplementedError

    def history(self) -> History:
        raise NotImplementedError

    def evaluations(self) -> tuple[Evaluation, ...]:
        raise NotImplementedError

    def samples(self) -> tuple[Sample, ...]:
        raise NotImplementedError

    def weights(self) -> NDArray[np.float32]:
        raise NotImplementedError

    def recipe(self) -> Recipe:
        raise NotImplementedError

    def corpus(self) -> Corpus:
        raise NotImplementedError

    def screen(self) -> bytes:
        """The display's 1,024 bytes, in page order."""
        raise NotImplementedError

    def generate(
        self, prompt: str = "", *, count: int = 1, temperature: float = 0.8, seed: int = 0
    ) -> list[str]:
        raise NotImplementedError

    def upload(
        self,
        corpus: Corpus,
        recipe: Recipe | None = None,
        *,
        keep_weights: bool = False,
        overwrite: bool = False,
    ) -> None:
        """Send new text and begin a run on it, from random weights or from the best model."""
        raise NotImplementedError

    def erase(self) -> None:
        raise NotImplementedError

    def bench(self) -> Mapping[str, float]:
        raise NotImplementedError
