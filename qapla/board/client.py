"""The client: connects to a board and sends it commands."""

import contextlib
import json
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Self

from qapla.board import exchanges, results, stored
from qapla.board.frames import Value, exact_float
from qapla.board.link import PATIENCE_SECONDS, Link, NoAnswer, Refused
from qapla.board.ports import Device, explain_open_error, explain_silence
from qapla.board.results import Bench, BestModel, BoardRun, History, Probe, Progress, Status
from qapla.board.stored import RunRecord
from qapla.engine.examples import Examples, text_hash
from qapla.engine.export import Export, prepare
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.model.recipe import RUN_SETTINGS, Recipe
from qapla.tasks import task_of
from qapla.tasks.text.cleaning import CleanText, read_prompt
from qapla.tasks.text.formats import ALPHABET_END, alphabet_from_image, is_stream_image

_MODEL_ATTEMPTS = 5
_PROBE_POLL_SECONDS = 0.02
_SAMPLING_RANGES = {
    "count": (1, 100_000),
    "temperature": (0, 1000),
    "seed": (0, 2**32 - 1),
    "length": (1, 10_000),
}


def check_sampling(**settings: float) -> None:
    """Apply a board's limits on the host too, so that both accept the same settings."""
    for name, (low, high) in _SAMPLING_RANGES.items():
        if not low <= settings[name] <= high:
            raise QaplaError(f"--{name} is {settings[name]}, but must be from {low} to {high:,}.")


class Board:
    """A board on an open port. Every call is safe to repeat, and none waits without limit."""

    def __init__(self, link: Link, export: Export | None = None) -> None:
        """`export` is what the board will train. Passing it saves reading the text back.

        Memory is planned for the board's own profile. A stand-in has none, so it uses the export's.
        """
        self.link = link
        self.on_transfer: exchanges.OnTransfer = lambda name, done, total: None
        self._export = export
        self._examples = export.examples if export else None
        self._init: Init | None = None
        self._pulled: dict[str, Value] = {}  # names what `pull` has read, if the run had ended

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.link.close()

    @property
    def port(self) -> str:
        return self.link.name

    def status(self) -> Status:
        return results.parse_status(self.link.request("status", {}))

    def start(
        self,
        recipe: Recipe,
        examples: Examples | None = None,
        *,
        overwrite: bool = False,
        resume: bool = False,
        keep_weights: bool = False,
        init: Init | None = None,
        checkpoint_every: int | None = None,
        samples: int | None = None,
    ) -> bool:
        """Train the recipe on `examples`, which defaults to the export's, or else the board's.

        With `resume`, the board resumes its stored run if that is the same run. Returns whether it
        did. With `keep_weights`, the run starts from the stored best model, and with `init` from
        those weights.
        """
        status = self.supply_model() if resume or keep_weights else self.status()
        if examples is None:
            examples = self._export.examples if self._export else self._read_examples(recipe)
        model = self._model_file(status, recipe, examples)
        options: dict[str, Value] = {"overwrite": overwrite, "resume": resume}
        options |= {"continue": keep_weights, "checkpoint_every": checkpoint_every or 0}
        options |= {} if samples is None else {"samples": samples}
        options |= {name: getattr(recipe, name) for name in RUN_SETTINGS}
        image = examples.image()
        resumed = exchanges.start_run(
            self.link, status, model, image, options, self.on_transfer, init
        )
        self._examples, self._init = examples, init
        return resumed

    def supply_model(self) -> Status:
        """Upload the stored run's model if it was saved without one, and return the new status."""
        status = self.status()
        if not status.lacks_model:
            return status
        record = self._record()
        model = self._model_file(status, record.recipe, self._examples_of(record))
        exchanges.upload(self.link, "model", model, self.on_transfer)
        return self.status()

    def follow(self) -> Iterator[Progress]:
        """Report until the run has finished. Raises `Diverged` if its loss is not finite."""
        return exchanges.follow_run(self.link, self.status)

    def verdicts(self) -> Iterator[str | Status]:
        """The board's verdicts on its sensor, and its status about once a second."""
        return exchanges.follow_verdicts(self.link, self.status)

    def pull(self) -> BoardRun:
        """Everything the board keeps of its run, finished or not."""
        status = self.status()
        record = self._record()
        if status.token == results.UNREADABLE_RUN:
            raise QaplaError(f"The board's firmware cannot read its run.\n{results.REFLASH}")
        examples, history = self._examples_of(record), self._read_if_present("history")
        journal = stored.parse_history(history) if history else None
        best, model = self._best_model()
        init = self._init_of(status, record)
        taught = {key: value for key, value in status.lines["run"].items() if key == "taught"}
        if taught:
            try:
                examples = examples.with_taught(self._node())
            except stored.Damaged as damage:
                status = replace(status, notes=(*status.notes, f"{damage} It was left out."))
        tokens = {int(status.token, 16), *map(stored.token_of, filter(None, (history, best)))}
        if tokens != {record.token}:
            raise QaplaError("The board began another run while it was being read. Pull again.")
        can_train = status.stage == "training" and status.state != "foreign"
        self._pulled = {} if can_train else {"run": status.token, **taught}
        outcome = replace(status, state=status.stage)
        run = stored.assemble(record, examples, init, journal, model, outcome)
        return replace(run, int8_kernels=status.int8_kernels) if run.recipe.bits else run

    def mark_pulled(self) -> None:
        """Call once the pulled run is on disk. If it had ended, a later run may replace it."""
        if self._pulled:
            self.link.request("pulled", self._pulled)

    def accept(self, seconds: int = 0, dry_at: float | None = None) -> bool:
        """The latest event was normal, or so many seconds to come are. False if there was none.

        A field takes `dry_at` instead.
        """
        fields: dict[str, Value] = {"seconds": seconds, "token": exchanges.new_token()}
        if dry_at is not None:
            fields["dry_at"] = float(dry_at)
        with results.parsing():
            return self.link.request("accept", fields, slow=True).ok["accepted"] == "1"

    def history(self) -> History:
        return stored.parse_history(self.read("history")).history

    def recipe(self) -> Recipe:
        """The recipe of the board's run, or else of the firmware's first model."""
        status = self.status()
        if status.has_run and status.state != "foreign":
            return self._record().recipe
        with results.parsing():
            return Recipe.from_dict(json.loads(self.read("recipe")))

    def examples(self) -> Examples:
        return self._examples_of(self._record())

    def init(self) -> Init | None:
        """The weights that the board's run started from, unless they were random or are lost."""
        return self._init_of(self.status(), self._record())

    def read_prompt(self, prompt: str) -> CleanText:
        """The prompt, normalised as the board's text was."""
        start = self.read("text", ALPHABET_END)
        return read_prompt(prompt, alphabet_from_image(start), is_stream=is_stream_image(start))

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
        check_sampling(count=count, temperature=temperature, seed=seed, length=length)
        prompt = self.read_prompt(prompt).text
        # Send only the last context of the prompt: the model sees no more, and lines are short.
        unseen = prompt[: -self.recipe().context]
        fields: dict[str, Value] = {"prompt": prompt[len(unseen) :], "length": length}
        fields |= {"temperature": float(temperature), "seed": seed}
        requests = (fields | {"first": index} for index in range(count))
        answers = (self.link.request("generate", request, slow=True) for request in requests)
        return [unseen + results.parse_sample(answer) for answer in answers]

    def erase(self, *, overwrite: bool = False) -> None:
        status = self.status()
        if status.has_run and not (overwrite or status.lines["run"].get("pulled") == "1"):
            raise exchanges.occupied(status, "erase it anyway")
        self.link.request("erase", {"run": status.token}, slow=True)

    def bench(self, steps: int = 3) -> Bench:
        return results.parse_bench(self.link.request("bench", {"steps": steps}, slow=True))

    def probe(self, step: int) -> Probe:
        """Replay the run up to `step`. Training pauses until `stop_probing`, or for 30 s."""
        reached, advanced_at = -1, time.monotonic()
        with results.parsing():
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
        with results.parsing():
            return exchanges.download(self.link, name, self.on_transfer, limit)

    def _model_file(self, status: Status, recipe: Recipe, examples: Examples) -> bytes:
        if recipe.bits and not status.int8_kernels:
            raise QaplaError(
                f"The board's firmware is too old for 8-bit products.\n{results.REFLASH}"
            )
        export = self._export
        profile = status.profile or (export.profile if export else None)
        if not (export and export.is_for(recipe, examples, profile)):
            export = prepare(recipe, examples, profile)
        return export.descriptor.model_file()

    def _read_if_present(self, name: str) -> bytes:
        try:
            return self.read(name)
        except Refused as refusal:
            if refusal.code not in ("missing", "no-model", "no-run"):
                raise
            return b""

    def _record(self) -> RunRecord:
        if record := self._read_if_present("run"):
            return stored.parse_run(record)
        raise QaplaError("The board has no run. Start one with `qapla train`.")

    def _examples_of(self, record: RunRecord) -> Examples:
        if not self._examples or text_hash(self._examples.image()) != record.text_hash:
            self._examples = self._read_examples(record.recipe)
        return self._examples

    def _init_of(self, status: Status, record: RunRecord) -> Init | None:
        if "weights" not in status.lines["settings"]:
            return None
        if not self._init or stored.init_hash(self._init) != record.parent_hash:
            self._init = stored.find_init(record, [self._read_if_present("parent")])
        return self._init

    def _read_examples(self, recipe: Recipe) -> Examples:
        examples: Examples = task_of(recipe).from_image(self.read("text"))
        return examples

    def _node(self) -> bytes:
        for _ in range(_MODEL_ATTEMPTS - 1):  # the board may be taught more half way through
            with contextlib.suppress(stored.Damaged):
                return stored.parse_node(self.read("node"))
        return stored.parse_node(self.read("node"))

    def _best_model(self) -> tuple[bytes, BestModel | None]:
        for _ in range(_MODEL_ATTEMPTS):  # a better model may replace it half way through
            with contextlib.suppress(stored.Damaged):
                best = self._read_if_present("best")
                return best, stored.parse_model(best) if best else None
        raise QaplaError(
            "The board's best model is damaged, or changes faster than it can be read.\n"
            "Pull again when the run has ended, or use `qapla pull --from-flash`."
        )


def connect(
    port: str, *, patience: float = PATIENCE_SECONDS, export: Export | None = None
) -> Board:
    """Open `port` without a reset, and check that the firmware answers in our protocol.

    Raises `NoAnswer` if it is silent for `patience` seconds.
    """
    try:
        link = Link(port, Device(port).open, patience=patience)
    except OSError as error:
        if Path(port).is_file():
            raise QaplaError(
                f"{port} is a file, not a serial port.\n"
                "Name a port such as /dev/ttyACM0 or COM3, or pass --board auto."
            ) from error
        raise explain_open_error(port, error) from error
    except ValueError as error:
        raise QaplaError(
            f"{port!r} is not a serial port ({error}). Name one such as /dev/ttyACM0 or COM3."
        ) from error
    with contextlib.ExitStack() as on_failure:
        board = on_failure.enter_context(Board(link, export))
        try:
            board.status()
        except NoAnswer as error:
            raise NoAnswer(str(explain_silence(port, error.log)), error.log) from error
        on_failure.pop_all()
    # A short timeout is for the first request only: later the board may be busy saving.
    link.patience = max(patience, PATIENCE_SECONDS)
    return board
