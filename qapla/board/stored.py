"""Reads the files that a board stores, which docs/formats.md describes.

Each parser raises `Damaged` if the bytes are not a valid file of its kind.
"""

import json
import math
import struct
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from qapla.board.results import (
    BestModel,
    BoardRun,
    Evaluation,
    History,
    Instructions,
    Journal,
    Outcome,
    Sample,
    Setup,
    finite,
)
from qapla.engine.examples import IMAGE_START, Examples, text_hash
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.model.layout import make_layout
from qapla.model.recipe import Recipe
from qapla.tasks import task_of

# The newest format of each kind. A run record's fields here are the same in all of its formats.
_VERSIONS = {b"QPRN": 4, b"QPCK": 2, b"QPMD": 1, b"QPHI": 1, b"QPNK": 1}
_RUN = struct.Struct("<16xI4xIII12xI12xIIff80x")
_MODEL = struct.Struct("<32xIf8x")
_CHECKPOINT = struct.Struct("<32x3IffI3IIIfII4Q40x")
_RECORD = struct.Struct("<I4s")
_HISTORY_HEADER, _NODE_HEADER = 16, 48
_CONTINUED, _UNCLEARED = 4, 8
_STAGES = ("training", "finished", "diverged")
_LOSS, _VALIDATION, _TIME, _SAMPLE, _FINAL_SAMPLE = range(5)


class Damaged(QaplaError):
    def __init__(self, what: str, why: str = "is damaged") -> None:
        super().__init__(f"The board's {what} {why}.")


@dataclass(frozen=True, eq=False, kw_only=True)
class RunRecord(Setup):
    token: int
    text_hash: int
    text_slot: int
    parent_hash: int
    is_cleared: bool  # the previous run's files are gone


@dataclass(frozen=True, eq=False, kw_only=True)
class Checkpoint(Outcome):
    best_step: int
    val_bpc: float | None
    history_bytes: int
    history_crc: int
    holds_best_model: bool
    floats: NDArray[np.float32]


_Part = TypeVar("_Part", Checkpoint, Journal, BestModel)


def token_of(data: bytes) -> int:
    """Identifies the run that a stored file belongs to."""
    return int.from_bytes(data[8:12], "little")


def parse_run(data: bytes) -> RunRecord:
    _check(data, b"QPRN", "run record", _RUN.size)
    text_hash, parent_hash, flags, text_slot, memory, *settings = _RUN.unpack_from(data)
    seed, steps, rate, muon_rate = settings
    try:
        about = json.loads(data[_RUN.size : -4])
        kind, profile, firmware = (str(about[key]) for key in ("kind", "profile", "firmware"))
        exported = Recipe.from_dict(about["recipe"])
    except (ValueError, KeyError, TypeError) as error:
        raise Damaged("run record") from error
    recipe = exported.replace(
        seed=seed,
        steps=steps,
        epochs=exported.epochs if steps == exported.steps else 0,
        learning_rate=_as_entered(rate, exported.learning_rate),
        muon_rate=_as_entered(muon_rate, exported.muon_rate),
    )
    return RunRecord(
        token=token_of(data),
        text_hash=text_hash,
        text_slot=text_slot,
        parent_hash=parent_hash,
        is_cleared=not flags & _UNCLEARED,
        kind=kind,
        profile=profile,
        firmware=firmware,
        recipe=recipe,
        continued=bool(flags & _CONTINUED),
        memory_bytes=memory,
    )


def parse_model(data: bytes) -> BestModel:
    _check(data, b"QPMD", "best model", _MODEL.size)
    step, val_bpc = _MODEL.unpack_from(data)
    weights = _floats(data, _MODEL.size, "best model")
    return BestModel(weights=weights, best_step=step, val_bpc=finite(val_bpc))


def init_hash(init: Init) -> int:
    """The number by which a board knows these starting weights."""
    return zlib.crc32(init.to_bytes())


def init_file(init: Init) -> bytes:
    """A file of weights that belongs to no run yet."""
    data = struct.pack("<4sI20xI16x", b"QPMD", 1, init.weights.size) + init.to_bytes()
    return data + zlib.crc32(data).to_bytes(4, "little")


def find_init(record: RunRecord, files: Iterable[bytes]) -> Init | None:
    """The run's starting weights, from the first of these files that holds them."""
    for data in files if record.continued else ():
        with suppress(Damaged):
            _check(data, b"QPMD", "starting weights", _MODEL.size)
            init = Init(_floats(data, _MODEL.size, "starting weights"))
            if init_hash(init) == record.parent_hash:
                return init
    return None


def parse_checkpoint(data: bytes) -> Checkpoint:
    _check(data, b"QPCK", "checkpoint", _CHECKPOINT.size)
    values = _CHECKPOINT.unpack_from(data)
    step, stage, best_step, val_bpc, test_bpc, diverged_step, history_bytes, crc = values[:8]
    milliseconds, _, _, resumed_from_step, holds_best_model, *counts = values[9:]
    if stage >= len(_STAGES):
        raise Damaged("checkpoint")
    return Checkpoint(
        state=_STAGES[stage],
        step=step,
        best_step=best_step,
        val_bpc=finite(val_bpc),
        test_bpc=finite(test_bpc),
        diverged_step=diverged_step or None,
        history_bytes=history_bytes,
        history_crc=crc,
        seconds=milliseconds / 1000,
        resumed_from_step=resumed_from_step or None,
        holds_best_model=bool(holds_best_model),
        instructions=Instructions(*counts),
        floats=_floats(data, _CHECKPOINT.size, "checkpoint"),
    )


def parse_node(data: bytes) -> bytes:
    """Checks what a machine's node was taught. Only the node itself reads the rest."""
    _check_start(data, b"QPNK", "record of what it was taught", _NODE_HEADER)
    if IMAGE_START.unpack_from(data)[2:] != (len(data), text_hash(data)):
        raise Damaged("record of what it was taught")
    return data


def parse_history(data: bytes) -> Journal:
    """Reads up to the first record that is torn or out of order, as a power cut may leave one."""
    _check_start(data, b"QPHI", "history", _HISTORY_HEADER)
    values: dict[int, dict[int, bytes]] = {_LOSS: {}, _VALIDATION: {}, _TIME: {}}
    samples: dict[int, list[Sample]] = {_SAMPLE: [], _FINAL_SAMPLE: []}
    at, last_step = _HISTORY_HEADER, 1
    while at + _RECORD.size <= len(data):
        tag, value = _RECORD.unpack_from(data, at)
        kind, step = divmod(tag, 1 << 28)
        at += _RECORD.size
        length = int.from_bytes(value, "little")
        if kind in samples and at + length <= len(data):
            samples[kind].append(Sample(step, data[at : at + length].decode(errors="replace")))
            at += length + -length % _RECORD.size
        elif kind in values and step >= last_step:
            values[kind][step] = value
            last_step = step
        else:
            break
    losses = np.frombuffer(b"".join(values[_LOSS].values()), "<f4").astype(np.float32)
    times = {step: int.from_bytes(ms, "little") / 1000 for step, ms in values[_TIME].items()}
    evaluations = tuple(
        Evaluation(step, struct.unpack("<f", bits)[0], times.get(step, math.nan))
        for step, bits in values[_VALIDATION].items()
    )
    return Journal(
        history=History(np.array(list(values[_LOSS]), np.int64), losses),
        evaluations=evaluations,
        samples=tuple(samples[_FINAL_SAMPLE]),
        stage_samples=tuple(samples[_SAMPLE]),
    )


def _as_entered(rate: float, exported: float) -> float:
    """A float32 as the user wrote it: the exported value if that rounds to it, else few digits."""
    return exported if np.float32(exported) == rate else float(str(np.float32(rate)))


def _check_start(data: bytes, magic: bytes, what: str, header_size: int) -> None:
    if len(data) < header_size or data[:4] != magic:
        raise Damaged(what)
    version = int.from_bytes(data[4:8], "little")
    if not 1 <= version <= (newest := _VERSIONS[magic]):
        raise Damaged(what, f"has format {version}, and this program reads {newest}. Update qapla")


def _check(data: bytes, magic: bytes, what: str, header_size: int) -> None:
    _check_start(data, magic, what, header_size + 4)
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "little"):
        raise Damaged(what)


def _floats(data: bytes, header_size: int, what: str) -> NDArray[np.float32]:
    count = int.from_bytes(data[28:32], "little")
    if len(data) != header_size + 4 * count + 4:
        raise Damaged(what)
    return np.frombuffer(data, "<f4", count, header_size).astype(np.float32)


def read_stored_run(files: Mapping[str, bytes]) -> BoardRun:
    """The run in a board's files, as `Board.pull` gives it. Damaged parts are left out."""
    if not files.get("run"):
        raise QaplaError("The board's flash holds no run. Start one with `qapla train`.")
    record = parse_run(files["run"])
    image = files.get(f"text{record.text_slot}")
    if not image and not any(files.get(name) for name in ("best", "checkpoint0", "checkpoint1")):
        raise QaplaError("The board's run has saved nothing yet. Wait, and pull again.")
    examples = task_of(record.recipe).from_image(image or b"")
    notes: list[str] = []

    def read(data: bytes, parse: Callable[[bytes], _Part]) -> _Part | None:
        try:
            part = parse(data) if data else None
        except Damaged as damage:
            notes.append(f"{damage} It was left out.")
            return None
        return part if token_of(data) == record.token else None  # else an earlier run's

    if files.get("node") and record.is_cleared:
        try:
            examples = examples.with_taught(parse_node(files["node"]))
        except Damaged as damage:
            notes.append(f"{damage} It was left out.")
    saves = [read(files.get(f"checkpoint{slot}", b""), parse_checkpoint) for slot in (0, 1)]
    checkpoints = sorted(filter(None, saves), key=lambda c: (-c.step, c.state == "training"))
    journal = read(_valid_history(files.get("history", b""), checkpoints, notes), parse_history)
    model = read(files.get("best", b""), parse_model)
    if checkpoints and checkpoints[0].holds_best_model:
        model = _model_within(checkpoints[0], record.recipe)
    outcome = checkpoints[0] if checkpoints else Outcome(state="training")
    instructions = outcome.instructions if record.kind == "xtensa" else None
    outcome = replace(outcome, instructions=instructions, notes=tuple(notes))
    # Until the previous run's files are cleared, the weights have their earlier name.
    init = find_init(record, (files.get(name, b"") for name in ("parent", "init", "best")))
    return assemble(record, examples, init, journal, model, outcome)


def assemble(
    record: RunRecord,
    examples: Examples,
    init: Init | None,
    journal: Journal | None,
    model: BestModel | None,
    outcome: Outcome,
) -> BoardRun:
    """The run whose parts these are. Its history may reach beyond its last checkpoint."""
    parts = {Setup: record, Outcome: outcome, Journal: journal, BestModel: model}
    values = {
        field.name: getattr(part, field.name)
        for kind, part in parts.items()
        for field in fields(kind)
        if part
    }
    run = BoardRun(examples=examples, init=init, **values)
    if record.continued and not init:
        run = replace(run, notes=(*run.notes, "Its starting weights could not be read."))
    return replace(run, step=int(run.history.steps.max(initial=run.step)))


def _valid_history(history: bytes, newest_first: list[Checkpoint], notes: list[str]) -> bytes:
    """The history has no checksum, but each checkpoint holds the CRC of the history so far."""
    valid = [c for c in newest_first if zlib.crc32(history[: c.history_bytes]) == c.history_crc]
    if valid[:1] == newest_first[:1]:
        return history
    step, size = (valid[0].step, valid[0].history_bytes) if valid else (0, 0)
    notes.append(f"The board's history is damaged. What follows step {step:,} was left out.")
    return history[:size]


def _model_within(checkpoint: Checkpoint, recipe: Recipe) -> BestModel:
    count = make_layout(recipe).parameters
    weights = checkpoint.floats[-count:] if recipe.average else checkpoint.floats[:count]
    return BestModel(weights=weights, best_step=checkpoint.best_step, val_bpc=checkpoint.val_bpc)
