"""The `host` curve: the C engine as a library, with no application or protocol in between."""

import ctypes
import itertools
import math
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from qapla.corpus import Corpus
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.export.memory import ENGINE_REGIONS
from qapla.model.layout import make_layout
from qapla.model.random import random_bits
from qapla.model.recipe import Recipe
from qapla.model.training import Training

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class HostRun(Training):
    test_bpc: float  # of the best weights


class HostEngine:
    """A run at step 0. `weights` and `gradients` are the engine's own arrays, in layout order."""

    def __init__(
        self,
        recipe: Recipe,
        corpus: Corpus,
        *,
        threads: int = 0,
        library: ctypes.CDLL | None = None,
    ) -> None:
        """`threads` is 1 or 2, or 0 to let the engine choose. It changes no bit."""
        self.recipe = recipe = recipe.for_corpus(corpus)
        self.corpus = corpus
        self.layout = make_layout(recipe)
        self._c = library or load_library(recipe)

        alphabet = corpus.alphabet
        train = alphabet.encode(corpus.train)
        extra = alphabet.encode(corpus.extra if recipe.headwords else "")
        separator = int(alphabet.encode(" ")[0]) if " " in alphabet else 0
        self._handle = self._c.qapla_open(threads, train, len(train), extra, len(extra), separator)
        if not self._handle:
            raise QaplaError("This computer has too little free memory for the recipe.")
        # The arrays handed out keep this alive, so they stay valid after the engine is dropped.
        self._owner = _Owner()
        weakref.finalize(self._owner, self._c.qapla_close, self._handle)

        self.weights = self._region("weights")
        self.gradients = self._region("gradients")
        self.momentum = self._region("momentum")
        # The weights to evaluate and keep.
        self.model_weights = self._region("average" if recipe.average else "weights")
        self.reset()

    def reset(self, weights: ArrayLike | None = None) -> None:
        """Back to step 0, with these weights or else those that the seed gives."""
        recipe = self.recipe
        start = None if weights is None else self._weights(weights).copy()
        self._c.qapla_reset(
            self._handle, recipe.seed, recipe.steps, recipe.learning_rate, recipe.muon_rate
        )
        if start is not None:
            self.weights[:] = start
            self._c.qapla_restart(self._handle)
        self.steps_done = 0
        self.diverged = False

    def find_gradients(self) -> float:
        """The first half of a step: fills `gradients` from the next batch, and returns its loss."""
        return float(self._c.qapla_find_gradients(self._handle))

    def update(self) -> None:
        """The second half, which spoils `gradients`. Sets `diverged` if they are not finite."""
        self.diverged = not self._c.qapla_update(self._handle)
        self.steps_done += not self.diverged

    def step(self) -> float:
        loss = self.find_gradients()
        self.update()
        return loss

    def train(self, on_step: Callable[[int, float], object] | None = None) -> HostRun:
        """The rest of the run, evaluated as a board does it. Calls `on_step(step, loss)`."""
        encode = self.corpus.alphabet.encode
        validation, due = encode(self.corpus.validation), set(self.recipe.evaluation_steps)
        losses, val_bpc = [], {}
        best_bpc, best_step, best_weights = math.inf, 0, self.model_weights.copy()
        for step in range(self.steps_done + 1, self.recipe.steps + 1):
            loss = self.step()
            if self.diverged:
                break
            losses.append(loss)
            if step in due:
                val_bpc[step] = self.bits_per_char(validation)
                if val_bpc[step] < best_bpc:
                    best_bpc, best_step = val_bpc[step], step
                    best_weights = self.model_weights.copy()
            if on_step:
                on_step(step, loss)
        return HostRun(
            losses=np.array(losses, np.float32),
            val_bpc=val_bpc,
            best_step=best_step,
            best_weights=best_weights,
            diverged_at=self.steps_done + 1 if self.diverged else None,
            test_bpc=self.bits_per_char(encode(self.corpus.test), best_weights),
        )

    def bits_per_char(self, symbols: ArrayLike, weights: ArrayLike | None = None) -> float:
        """Of a newline followed by `symbols`, under `weights` or else `model_weights`."""
        text = self._symbols(symbols)
        if not len(text):
            raise QaplaError("There is no text to score.")
        bits = float(self._c.qapla_score(self._handle, self._weights(weights), text, len(text)))
        if bits < 0:
            raise QaplaError("This computer has too little free memory to score the text.")
        return bits

    def sample(
        self,
        count: int = 1,
        *,
        prompt: str = "",
        temperature: float = 1.0,
        seed: int = 0,
        length: int = 120,
        weights: ArrayLike | None = None,
    ) -> list[str]:
        """The lines that a board generates: each the prompt, then at most `length` draws."""
        alphabet, chosen = self.corpus.alphabet, self._weights(weights)
        start = alphabet.encode(prompt)
        lines = []
        for index in range(count):
            key = int(random_bits(seed, index))
            self._c.qapla_sample_begin(
                self._handle, chosen, key, temperature, len(alphabet), start, len(start)
            )
            line = start.tolist()
            for _ in range(length):
                if symbol := self._c.qapla_sample_next(self._handle):
                    line.append(symbol)
                elif line:
                    break
            lines.append(alphabet.decode(line))
        return lines

    def known_answer(self) -> int:
        """What a sound board's self-test finds. The run goes back to step 0."""
        answer = int(self._c.qapla_known_answer(self._handle))
        self.reset()
        return answer

    @property
    def sections_run(self) -> int:
        """How often work has been split between the two cores."""
        return int(self._c.qapla_sections(self._handle))

    def start_profile(self) -> None:
        self._c.qapla_start_profile(self._handle)

    def profile(self) -> dict[str, float]:
        """Seconds by kind of work since `start_profile`, both threads' added up."""
        names = itertools.takewhile(bool, map(self._c.qapla_cost_name, itertools.count()))
        return {
            name.decode(): self._c.qapla_cost_nanoseconds(self._handle, cost) / 1e9
            for cost, name in enumerate(names)
        }

    def _region(self, name: str) -> Floats:
        address = self._c.qapla_region(self._handle, ENGINE_REGIONS.index(name))
        memory: Any = (ctypes.c_float * self.layout.parameters).from_address(address)
        memory.owner = self._owner
        return np.frombuffer(memory, np.float32)

    def _weights(self, weights: ArrayLike | None) -> Floats:
        flat = np.ascontiguousarray(self.model_weights if weights is None else weights, np.float32)
        if flat.shape != self.weights.shape:
            raise QaplaError(f"The recipe has {self.weights.size:,} weights, not {flat.size:,}.")
        return flat

    def _symbols(self, symbols: ArrayLike) -> NDArray[np.uint16]:
        text = np.ascontiguousarray(symbols, np.uint16)
        if text.size and text.max() >= self.recipe.vocabulary:
            raise QaplaError(f"Symbol {text.max()} is beyond the model's {self.recipe.vocabulary}.")
        return text


class _Owner:
    """The engine's memory is freed when the last reference to this goes."""
