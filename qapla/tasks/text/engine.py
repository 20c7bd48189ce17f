"""Training on, scoring and writing text: by the C engine or, for a user's own layers, by numpy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qapla.engine.engine import Engine, aligned_floats
from qapla.errors import QaplaError
from qapla.model.arrays import Floats, Integers
from qapla.model.counts import NEWLINE, counts_for
from qapla.model.inference import bits_per_char, sample_symbols
from qapla.model.random import random_bits
from qapla.model.recipe import Recipe
from qapla.model.training import Training, run_to_end
from qapla.tasks.task import Examiner
from qapla.tasks.text.corpus import Corpus


@dataclass(frozen=True)
class HostRun(Training):
    test_bpc: float | None  # of the best weights; None if there is no test text


class HostEngine(Engine):
    """An engine that trains on `corpus`. The options are Engine's."""

    def __init__(self, recipe: Recipe, corpus: Corpus, **options: Any) -> None:
        super().__init__(corpus.fit(recipe), **options)
        self.corpus, encode = corpus, corpus.alphabet.encode
        self._extra = self.text(encode(corpus.extra if self.recipe.headwords else ""))
        self.source = self.text(encode(corpus.train))
        self.source.is_stream = corpus.is_stream
        self.source.extra = self._extra
        self.source.separator = int(encode(" ")[0]) if " " in corpus.alphabet else 0
        length = self.source.source.length + self._extra.source.length
        if size := self.c.qp_counts_bytes(self.model, length):
            self._counts = self.ffi.from_buffer(aligned_floats(size // 4))
            self.state.counts = self.c.qp_counts_init(self.model, self.source, self._counts)
            if not self.state.counts:
                raise QaplaError(f"A blend cannot index {length:,} characters. Use less text.")
            while not self.c.qp_counts_advance(self.state.counts):
                pass

    def text(self, symbols: ArrayLike) -> Any:
        """A qp_text, which owns the memory that follows it."""
        flat = np.ascontiguousarray(symbols, np.uint16)
        size = self.ffi.sizeof("qp_text")
        memory = bytearray(size + self.c.qp_text_bytes(self.model, len(flat)))
        text = self.ffi.from_buffer("qp_text *", memory)
        self.c.qp_text_init(text, self.model, text + 1, len(flat))
        if self.c.qp_text_append(text, self.ffi.from_buffer("qp_symbol[]", flat), len(flat)):
            raise QaplaError(f"Symbol {flat.max()} is beyond the model's {self.recipe.vocabulary}.")
        return text

    def train(self, on_step: Callable[[int, float], object] | None = None) -> HostRun:
        """The rest of the run, evaluated as a board does it. Calls `on_step(step, loss)`."""
        encode, test = self.corpus.alphabet.encode, self.corpus.test
        run = run_to_end(self, self.validation_bits, on_step)
        test_bpc = self.bits_per_char(encode(test), run.best_weights) if test else None
        return HostRun(**vars(run), test_bpc=test_bpc)

    def validation_bits(self) -> float:
        return self.bits_per_char(self.corpus.alphabet.encode(self.corpus.validation))

    def bits_per_char(self, symbols: ArrayLike, weights: ArrayLike | None = None) -> float:
        """Of a newline followed by `symbols`, under `weights` or else `model_weights`."""
        text = self.text(symbols)
        if not text.source.length:
            raise QaplaError("There is no text to score.")
        return self.score(text, weights)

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
        """What a board generates: each the prompt, then `length` draws or the rest of a line."""
        alphabet, chosen = self.corpus.alphabet, self.pointer_to(weights)
        sampler, lines = self.ffi.new("qp_sampler *"), []
        start = alphabet.encode(prompt).tolist()
        for index in range(count):
            self.c.qp_sample_begin(
                sampler, self.state, chosen, seed, index, temperature, len(alphabet)
            )
            for symbol in start:
                self.c.qp_sample_feed(sampler, self.state, symbol)
            draws = (self.c.qp_sample_next(sampler, self.state) for _ in range(length))
            lines.append(sample_text(self.corpus, start, draws))
        return lines


class NumpyTextModel(Examiner):
    def __init__(self, recipe: Recipe, corpus: Corpus) -> None:
        self._recipe, self._corpus = recipe, corpus
        self._counts = counts_for(recipe, corpus)

    def samples(self, weights: Floats, count: int, seed: int) -> list[str]:
        return self.sample(count, seed=seed, weights=weights)

    def test_bits(self, weights: Floats) -> float | None:
        test = self._corpus.test
        return self.bits_per_char(self._corpus.alphabet.encode(test), weights) if test else None

    def bits_per_char(self, symbols: Integers, weights: Floats) -> float:
        with np.errstate(over="ignore", invalid="ignore"):  # a diverging run scores NaN
            return bits_per_char(weights, self._recipe, symbols, self._counts)

    def sample(
        self,
        count: int = 1,
        *,
        prompt: str = "",
        temperature: float = 0.8,
        seed: int = 0,
        length: int = 120,
        weights: Floats,
    ) -> list[str]:
        """Each is the prompt, then `length` draws or the rest of a line."""
        alphabet, lines = self._corpus.alphabet, []
        start = alphabet.encode(prompt).tolist()
        for index in range(count):
            draws = sample_symbols(
                weights,
                self._recipe,
                seed=int(random_bits(seed, index)),
                choices=len(alphabet),
                temperature=temperature,
                prompt=start,
                counts=self._counts,
            )
            lines.append(sample_text(self._corpus, start, islice(draws, length)))
        return lines


def sample_text(corpus: Corpus, prompt: Iterable[int], draws: Iterable[int]) -> str:
    """The prompt and the draws. Unless the text is a stream, a newline ends what has begun."""
    line = list(prompt)
    for symbol in draws:
        if symbol != NEWLINE or corpus.is_stream:
            line.append(symbol)
        elif line:
            break
    return corpus.alphabet.decode(line)


def text_model_for(recipe: Recipe, corpus: Corpus) -> HostEngine | NumpyTextModel:
    """What scores and samples with a model. The C has none of a user's own layers."""
    return NumpyTextModel(recipe, corpus) if recipe.layers else HostEngine(recipe, corpus)
