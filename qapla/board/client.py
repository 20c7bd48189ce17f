"""What can be asked of a board."""

import json
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from qapla.board import following, formats, replies, starting, transfer
from qapla.board.errors import Refused
from qapla.board.formats import Journal, Model, RunRecord
from qapla.board.frames import Value, exact_float
from qapla.board.link import Link
from qapla.board.results import (
    Bench,
    BoardRun,
    Evaluation,
    History,
    Probe,
    Progress,
    Sample,
    Status,
)
from qapla.board.stored import assemble
from qapla.corpus import Alphabet, Corpus, read_prompt
from qapla.errors import QaplaError
from qapla.export.corpus_image import (
    ALPHABET_END,
    alphabet_from_image,
    corpus_from_image,
    corpus_image,
    text_hash,
)
from qapla.model.recipe import RUN_SETTINGS, Recipe

_MODEL_ATTEMPTS = 5
_PROBE_POLL_SECONDS = 0.02


class Board:
    """A board on an open port. Every call is safe to repeat, and none waits without limit."""

    def __init__(self, link: Link, corpus: Corpus | None = None) -> None:
        """`corpus` is a text that the board may hold, which then need not cross the wire."""
        self.link = link
        self.on_transfer: transfer.Meter = lambda name, done, total: None
        self._corpus = corpus
        self._pulled_token: str | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.link.close()

    @property
    def port(self) -> str:
        return self.link.name

    @property
    def log(self) -> list[str]:
        """The latest lines that arrived outside the protocol: boot banners, panic dumps."""
        return list(self.link.log)

    def status(self) -> Status:
        return replies.parse_status(self.link.request("status", {}))

    def start(
        self,
        recipe: Recipe,
        corpus: Corpus | None = None,
        *,
        overwrite: bool = False,
        resume: bool = False,
        keep_weights: bool = False,
        checkpoint_every: int | None = None,
        samples: int | None = None,
    ) -> bool:
        """Train with the recipe's settings on `corpus`, by default the firmware's own.

        With `resume`, the same run goes on if the board has it, and the result says whether it
        had. With `keep_weights`, the run begins from the stored best model.
        """
        status = self.status()
        starting.require_firmware(status, recipe)
        options: dict[str, Value] = {"overwrite": overwrite, "resume": resume}
        options |= {"continue": keep_weights, "checkpoint_every": checkpoint_every or 0}
        options |= {} if samples is None else {"samples": samples}
        self._corpus = corpus or self._corpus
        return starting.start(self.link, status, recipe, corpus, options, self.on_transfer)

    def upload(
        self,
        corpus: Corpus,
        recipe: Recipe | None = None,
        *,
        keep_weights: bool = False,
        overwrite: bool = False,
        checkpoint_every: int | None = None,
    ) -> None:
        """Send new text and begin a run on it. Of `recipe`, only steps, seed and rates count."""
        settings = {name: getattr(recipe, name) for name in RUN_SETTINGS} if recipe else {}
        flashed = self.recipe().replace(**settings)
        flashed.for_corpus(corpus)  # refuses a text that the model has no room for
        self.start(
            flashed,
            corpus,
            keep_weights=keep_weights,
            overwrite=overwrite,
            checkpoint_every=checkpoint_every,
        )

    def follow(self) -> Iterator[Progress]:
        """Report until the run has finished. Raises `Diverged` if its loss is not finite."""
        return following.follow(self.link, self.status)

    def pull(self) -> BoardRun:
        """Everything the board keeps of its run, finished or not."""
        status = self.status()
        record = self._record()
        corpus, journal, model = self._text(record), self._journal(), self._model()
        tokens = {int(status.token, 16), *(part.token for part in (journal, model) if part)}
        if tokens != {record.token}:
            raise QaplaError("The board began another run while it was being read. Pull again.")
        can_train = status.stage == "training" and status.state != "foreign"
        self._pulled_token = None if can_train else status.token
        return assemble(record, corpus, journal, model, replace(status, state=status.stage))

    def mark_pulled(self) -> None:
        """Call once the pulled run is on disk. If it had ended, a later run may replace it."""
        if self._pulled_token:
            self.link.request("pulled", {"run": self._pulled_token})

    def history(self) -> History:
        return formats.parse_history(self.read("history")).history

    def evaluations(self) -> tuple[Evaluation, ...]:
        return formats.parse_history(self.read("history")).evaluations

    def samples(self) -> tuple[Sample, ...]:
        return formats.parse_history(self.read("history")).samples

    def weights(self) -> NDArray[np.float32]:
        """The best model."""
        if model := self._model():
            return model.weights
        raise QaplaError("The board has no model yet. Wait for its first evaluation.")

    def recipe(self) -> Recipe:
        """The recipe that the firmware trains, with its run's settings if it has a run."""
        status = self.status()
        if status.has_run and status.state != "foreign":
            return self._record().recipe
        with replies.understanding():
            return Recipe.from_dict(json.loads(self.read("recipe")))

    def corpus(self) -> Corpus:
        return self._text(self._record())

    def alphabet(self) -> Alphabet:
        return alphabet_from_image(self.read("text", ALPHABET_END))

    def screen(self) -> bytes:
        """The display's 1,024 bytes, in page order."""
        return self.read("screen")

    def generate(
        self,
        prompt: str = "",
        *,
        count: int = 1,
        temperature: float = 0.8,
        seed: int = 0,
        length: int = 120,
    ) -> list[str]:
        """Lines that begin with the prompt and add at most `length` characters."""
        if not (
            0 <= temperature <= 1000 and 0 <= seed < 2**32 and count >= 0 and 0 < length <= 10_000
        ):
            raise QaplaError(
                "The temperature must be from 0 to 1,000, the seed from 0 to 4,294,967,295, "
                "the count 0 or more, and the length from 1 to 10,000."
            )
        prompt = read_prompt(prompt, self.alphabet())
        # The model sees no further back than its context, and a line has room for little more.
        unseen = prompt[: -self.recipe().context]
        fields: dict[str, Value] = {"prompt": prompt[len(unseen) :], "length": length}
        fields |= {"temperature": float(temperature), "seed": seed}
        requests = (fields | {"first": index} for index in range(count))
        answers = (self.link.request("generate", request, slow=True) for request in requests)
        return [unseen + replies.parse_sample(answer) for answer in answers]

    def erase(self) -> None:
        self.link.request("erase", {"run": self.status().token}, slow=True)

    def bench(self, steps: int = 3) -> Bench:
        return replies.parse_bench(self.link.request("bench", {"steps": steps}, slow=True))

    def probe(self, step: int) -> Probe:
        """Replay the run up to `step`. Training stands still until `stop_probing`, or for 30 s."""
        reached, advanced_at = -1, time.monotonic()
        with replies.understanding():
            while (reply := self.link.request("probe", {"step": step})).ok["ready"] == "0":
                if reply.ok.integer("step") != reached:
                    reached, advanced_at = reply.ok.integer("step"), time.monotonic()
                elif time.monotonic() - advanced_at > 10 * self.link.patience:
                    raise self.link.failure(f"is stuck replaying step {reached}. Reset it.")
                time.sleep(_PROBE_POLL_SECONDS)
            tensors = sorted(reply.lines, key=lambda line: line.integer("index"))
            return Probe(
                exact_float(reply.ok["loss"]),
                tuple(int(line["weights"], 16) for line in tensors),
                tuple(int(line["gradients"], 16) for line in tensors),
            )

    def stop_probing(self) -> None:
        self.link.request("probe", {"step": 0})

    def read(self, name: str, limit: int | None = None) -> bytes:
        """One of the files that docs/protocol.md lists under `read`."""
        with replies.understanding():
            return transfer.download(self.link, name, self.on_transfer, limit)

    def _read_if_present(self, name: str) -> bytes:
        try:
            return self.read(name)
        except Refused as refusal:
            if refusal.code not in ("missing", "no-model", "no-run"):
                raise
            return b""

    def _record(self) -> RunRecord:
        if record := self._read_if_present("run"):
            return formats.parse_run(record)
        raise QaplaError("The board has no run. Start one with `qapla train`.")

    def _text(self, record: RunRecord) -> Corpus:
        if not self._corpus or text_hash(corpus_image(self._corpus)) != record.text_hash:
            self._corpus = corpus_from_image(self.read("text"))
        return self._corpus

    def _journal(self) -> Journal | None:
        history = self._read_if_present("history")
        return formats.parse_history(history) if history else None

    def _model(self) -> Model | None:
        for _ in range(_MODEL_ATTEMPTS):  # a better model may replace it half way through
            try:
                model = self._read_if_present("best")
                return formats.parse_model(model) if model else None
            except formats.Damaged:
                continue
        raise QaplaError(
            "The board's best model is damaged, or changes faster than it can be read.\n"
            "Pull again when the run has ended, or use `qapla pull --from-flash`."
        )
