"""What a board reports, and how its replies are parsed."""

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from qapla.board.frames import PROTOCOL, Frame, escaped, exact_float
from qapla.board.link import Reply
from qapla.engine.examples import Examples
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe

NO_RUN, UNREADABLE_RUN = "00000000", "ffffffff"
REFLASH = (
    "Reflash it with `qapla flash`, which keeps its stored run, "
    "or save that run with `qapla pull --from-flash`."
)
_MODELLED_PIE = "a model of PIE, with each of its instructions counted as one"
# What a stand-in's bench gives in place of cycles.
STANDIN_CYCLES = {
    "virtual": "the times are a host's, and its cycles are nanoseconds",
    "xtensa": f"its cycles are emulated instructions, on {_MODELLED_PIE}",
}
_INT8_KERNELS = {
    "assembly": "PIE, the vector unit",
    "portable": "plain C",
    "fallback": "plain C, because PIE gave another bit in the self-test",
}


@dataclass(frozen=True)
class Instructions:
    """Xtensa instructions executed under QEMU, without waiting and serial traffic."""

    training: int
    evaluation: int
    sampling: int
    busier_core: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Outcome:
    """How far a run has got, according to its status or its newest checkpoint."""

    state: str  # docs/protocol.md lists the states
    step: int = 0
    test_bpc: float | None = None  # None until the run has ended
    diverged_step: int | None = None
    seconds: float = 0.0
    resumed_from_step: int | None = None
    instructions: Instructions | None = None  # on the xtensa board only
    notes: tuple[str, ...] = ()  # messages for the user


@dataclass(frozen=True, kw_only=True)
class Status(Outcome):
    """A board at one moment."""

    kind: str  # esp32s3, virtual or xtensa
    firmware: str
    profile: str  # empty on a stand-in
    layout_hash: str  # the first 8 digits
    steps: int
    loss: float | None
    val_bpc: float | None
    seconds_per_step: float | None
    memory_bytes: int
    # Everything in the reply, by line and field: lines["board"]["boots"], lines["selftest"].
    lines: Mapping[str, Mapping[str, str]]
    divergence: str = ""  # the note that reports divergence; it appears before the run ends

    @property
    def stage(self) -> str:
        """Training, finished or diverged, even if the state is `paused` or `foreign`."""
        if self.state == "diverged" or self.diverged_step:
            return "diverged"
        has_ended = self.state == "finished" or "test_bpc" in self.lines.get("result", {})
        return "finished" if has_ended else "training"

    @property
    def token(self) -> str:
        """Identifies the stored run."""
        return self.lines["run"].get("run", NO_RUN)

    @property
    def lacks_model(self) -> bool:
        """The run was stored without a descriptor that this firmware can use."""
        return self.lines["run"].get("lacks_model") == "1"

    @property
    def sensor(self) -> Mapping[str, str]:
        """The protocol's line of that name; empty unless the run is on readings."""
        return self.lines.get("sensor", {})

    @property
    def is_live(self) -> bool:
        """The board trains on readings from its own sensor, and then monitors that sensor."""
        return self.sensor.get("live") == "1"

    @property
    def cannot_alarm(self) -> bool:
        """The board has failed to learn its machine. Its notes say why."""
        return self.sensor.get("node") == "failed"

    @property
    def int8_kernels(self) -> str | None:
        """What computes 8-bit products, in words. None if the firmware is too old to have them."""
        said = self.lines.get("selftest", {}).get("int8_kernels", "")
        is_modelled = (self.kind, said) == ("xtensa", "assembly")
        return _MODELLED_PIE if is_modelled else _INT8_KERNELS.get(said)

    @property
    def has_run(self) -> bool:
        return self.token != NO_RUN


@dataclass(frozen=True)
class Progress:
    """How far a run has come, and what the board has said since the last report."""

    step: int
    steps: int
    loss: float | None
    val_bpc: float | None
    messages: tuple[str, ...] = ()
    sample: str | None = None  # text that the board has just generated


@dataclass(frozen=True, eq=False)
class History:
    """The training loss in nats: a row a step, thinned in very long runs."""

    steps: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))
    losses: NDArray[np.float32] = field(default_factory=lambda: np.zeros(0, np.float32))


@dataclass(frozen=True)
class Evaluation:
    step: int
    val_bpc: float
    seconds: float  # on the board's clock, since the run began


@dataclass(frozen=True)
class Sample:
    step: int
    text: str


@dataclass(frozen=True, eq=False, kw_only=True)
class Setup:
    """What is fixed when a run begins."""

    kind: str
    profile: str = ""
    firmware: str = ""
    recipe: Recipe  # with the settings in force
    continued: bool = False  # it did not start from random weights
    memory_bytes: int = 0


@dataclass(frozen=True, eq=False, kw_only=True)
class Journal:
    """The history file, sorted by kind of record."""

    history: History = field(default_factory=History)
    evaluations: tuple[Evaluation, ...] = ()
    samples: tuple[Sample, ...] = ()  # from the best model, at the end
    stage_samples: tuple[Sample, ...] = ()  # taken during training


@dataclass(frozen=True, eq=False, kw_only=True)
class BestModel:
    """All None before the first evaluation."""

    weights: NDArray[np.float32] | None = None  # laid out flat
    best_step: int | None = None
    val_bpc: float | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class BoardRun(Setup, Outcome, Journal, BestModel):
    """Everything that a board keeps of its run. Its state is training, finished or diverged."""

    examples: Examples
    init: Init | None = None  # what it started from, if it is `continued` and they could be read
    int8_kernels: str | None = None  # as in its status, if the run uses them. Flash does not say


@dataclass(frozen=True)
class Probe:
    """One step's loss, and the CRC of each tensor that enters it and of each gradient."""

    loss: float
    weights: tuple[int, ...]
    gradients: tuple[int, ...]


@dataclass(frozen=True)
class Bench:
    """Times on a chip. On the xtensa board a "cycle" is an instruction, and times mean nothing."""

    steps: int
    seconds_per_step: float
    cycles_per_microsecond: int  # 0 if cycles do not measure time
    layer_cycles: Mapping[str, int]  # summed over the steps
    kernel_cycles_per_multiply_add: Mapping[str, float]
    read_bytes_per_second: Mapping[str, float]  # for "internal" and "external" RAM
    write_bytes_per_second: Mapping[str, float]


class Diverged(QaplaError):
    """The loss stopped being finite. The board keeps its last good model, which can be pulled."""


class OldFirmware(QaplaError):
    """The board speaks an earlier protocol. `status` identifies it, so that it can be reflashed."""

    def __init__(self, status: Status) -> None:
        super().__init__(f"The board's firmware is too old for this version of qapla.\n{REFLASH}")
        self.status = status


@contextmanager
def parsing() -> Iterator[None]:
    """Turns a missing or malformed field into an error that the user can act on."""
    try:
        yield
    except (KeyError, ValueError) as error:
        raise QaplaError(f"The board's answer is malformed ({error!r}).\n{REFLASH}") from error


@parsing()
def parse_status(reply: Reply) -> Status:
    lines = {line.word: line.fields for line in reply.lines if line.word != "notice"}
    board = lines["board"]
    protocol = int(board["protocol"])
    if protocol > PROTOCOL:
        raise QaplaError(
            f"The board speaks protocol {protocol}, and this version of qapla speaks {PROTOCOL}.\n"
            "Update qapla."
        )
    run, result = lines["run"], lines.get("result", {})
    notices = [line for line in reply.lines if line.word == "notice"]
    divergence = [line["message"] for line in notices if line.fields.get("code") == "diverged"]
    status = Status(
        kind=board["kind"],
        firmware=board.get("firmware", ""),
        profile=board.get("profile", ""),
        layout_hash=board["layout"],
        memory_bytes=int(lines["memory"]["memory_bytes"]),
        state=run["state"],
        step=int(run.get("step", 0)),
        steps=int(run.get("steps", 0)),
        loss=optional_float(run, "loss"),
        seconds=int(run.get("elapsed_ms", 0)) / 1000,
        seconds_per_step=int(run.get("step_us", 0)) / 1_000_000 or None,
        resumed_from_step=int(run.get("resumed_from_step", 0)) or None,
        val_bpc=optional_float(result, "val_bpc"),
        test_bpc=optional_float(result, "test_bpc"),
        diverged_step=int(result.get("diverged_step", 0)) or None,
        instructions=_instructions(lines["instructions"]) if "instructions" in lines else None,
        notes=tuple(escaped(line["message"]) for line in notices),
        divergence=escaped("".join(divergence)),
        lines=lines,
    )
    if protocol < PROTOCOL:
        raise OldFirmware(status)
    return status


@parsing()
def parse_bench(reply: Reply) -> Bench:
    def lines(word: str) -> list[Frame]:
        return [line for line in reply.lines if line.word == word]

    def bandwidths(time: str) -> dict[str, float]:
        has_clock = reply.ok.integer("cycles_per_us") > 0
        timed = [line for line in lines("bandwidth") if has_clock and line.integer(time)]
        return {line["ram"]: 1e6 * line.integer("bytes") / line.integer(time) for line in timed}

    return Bench(
        steps=reply.ok.integer("steps"),
        seconds_per_step=reply.ok.integer("step_us") / 1e6,
        cycles_per_microsecond=reply.ok.integer("cycles_per_us"),
        layer_cycles={line["name"]: line.integer("cycles") for line in lines("layer")},
        kernel_cycles_per_multiply_add={
            line["name"]: line.integer("cycles") / max(1, line.integer("multiply_adds"))
            for line in lines("kernel")
        },
        read_bytes_per_second=bandwidths("read_us"),
        write_bytes_per_second=bandwidths("write_us"),
    )


@parsing()
def parse_sample(reply: Reply) -> str:
    pieces = [line for line in reply.lines if line.word == "sample"]
    pieces.sort(key=lambda line: int(line.fields.get("piece", 0)))
    return "".join(line["text"] for line in pieces)


def optional_float(fields: Mapping[str, str], key: str) -> float | None:
    """A float that the board may not have measured yet."""
    return finite(exact_float(fields[key])) if key in fields else None


def _instructions(fields: Mapping[str, str]) -> Instructions:
    parts = ("training", "evaluation", "sampling", "busier_core")
    return Instructions(*(int(fields[part]) for part in parts))


def finite(value: float) -> float | None:
    """A score, or None for the infinity that stands for one not yet measured."""
    return value if math.isfinite(value) else None
