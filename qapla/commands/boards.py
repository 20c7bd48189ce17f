"""The calls for a board that is already running, or that is left to run by itself."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

import numpy as np
from typer import Argument

from qapla.board import STANDINS, Board, Status, connect, start_standin
from qapla.board.frames import escaped
from qapla.board.results import optional_float
from qapla.board.standin import SENSOR_FILE
from qapla.commands.attach import (
    Chip,
    RunningBoard,
    attach,
    board_files,
    is_folder,
)
from qapla.commands.pull import add_headers, store
from qapla.commands.request import (
    CHIP,
    choose_examples,
    choose_recipe,
    find_board,
    input_files,
    refuse_unused,
)
from qapla.commands.train import finish, ready_chip, refuse_diverged, start
from qapla.commands.watch import show_verdicts, watch
from qapla.engine.export import prepare
from qapla.engine.memory import plan_memory
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.options import Options, RecipeSource, flag, listed
from qapla.progress import say, say_notes
from qapla.runs import Run, names
from qapla.runs.claim import Claim, claim
from qapla.tasks import task_of
from qapla.tasks.readings.readings import Readings

_END_SECONDS = 1.5
_MOST_TAUGHT_SECONDS = 86_400


def status(board: RunningBoard = "auto") -> dict[str, Any]:
    """Ask a board how it is, without resetting it."""
    with attach(board) as attached:
        return _status_fields(attached)


def monitor(board: RunningBoard = "auto") -> dict[str, Any]:
    """Watch a board until its run ends, or its sensor's verdicts. Ctrl-C leaves it running."""
    with attach(board) as attached:
        watch(attached, samples=True)
        show_verdicts(attached)
        return _status_fields(attached)


def erase(
    board: Chip = "auto",
    *,
    overwrite: Annotated[bool, flag(None, "Erase a run that has not been pulled.")] = False,
) -> dict[str, Any]:
    """Clear a board's stored run, once it has been pulled. Its firmware stays."""
    if board in STANDINS or is_folder(board):
        what = "is a folder, not a board" if is_folder(board) else "keeps no run of its own"
        raise QaplaError(f"{board} {what}.\nTo remove a stand-in's run, delete that run's folder.")
    with attach(board) as attached:
        attached.erase(overwrite=overwrite)
        return _status_fields(attached)


def accept(
    board: Chip = "auto",
    *,
    seconds: Annotated[
        int | None, flag("N", "Instead, learn the next N seconds as healthy.")
    ] = None,
    dry_at: Annotated[
        float | None, flag("LEVEL", "For a field: the reading at which it must be watered.")
    ] = None,
) -> dict[str, Any]:
    """Tell a board that its machine's latest alarm was normal, or when its field is dry."""
    if dry_at is not None and not 0 <= dry_at <= 1e9:
        raise QaplaError(f"--dry-at is {dry_at}, but a board's probe reads from 0 up.")
    if seconds is not None and not 1 <= seconds <= _MOST_TAUGHT_SECONDS:
        raise QaplaError(
            f"A board can be taught for 1 to {_MOST_TAUGHT_SECONDS:,} seconds, not {seconds}."
        )
    if board in STANDINS or is_folder(board):
        raise QaplaError(
            f"{board} is not a running board, so it can accept nothing.\n"
            "Name a port. To teach a run more, train again with another --readings or --dry-at."
        )
    with attach(board) as attached:
        if not attached.accept(seconds or 0, dry_at):
            raise QaplaError(
                "The board has no alarm to accept: it has raised none since it last learned.\n"
                "To teach it how the machine runs now, run `qapla accept --seconds 60`."
            )
        return _status_fields(attached)


def upload(
    file: Annotated[
        str | Path | Sequence[str | Path],
        list[Path],
        Argument(metavar="FILE...", help="The text to learn."),
    ],
    board: RunningBoard = "auto",
    *,
    keep_weights: Annotated[
        bool, flag(None, "Add to the board's text, and start from its model.", "--continue")
    ] = False,
    wait: Annotated[
        bool, flag(None, "Watch it to the end and pull it, as --out does too.")
    ] = False,
    **keywords: Any,
) -> Run | dict[str, Any]:
    """Send new text to a flashed board, which learns it with no rebuild.

    Returns the run if it waits, and otherwise the board's status. A stand-in is always waited for.
    """
    options = replace(Options.of("upload", **keywords), corpus=listed(file))
    with attach(board) as attached:
        status = attached.supply_model() if keep_weights else attached.status()
        recipe = choose_recipe(options, attached.recipe())
        earlier = attached.examples() if keep_weights else None
        recipe, examples = task_of(recipe).read_upload(recipe, options, earlier)
        plan_memory(recipe, examples, status.profile or None)  # refuses too much text
        say_notes(examples.name, examples.notes)
        if not (wait or options.out or is_folder(board)):
            start(attached, recipe, examples, options, keep_weights)
            say("The board has the text and is learning it. `qapla monitor` watches it.")
            return _status_fields(attached)
        reads = [*input_files(options), *board_files(board)]
        writes = [names.INIT] if keep_weights else []
        wanted = Claim(recipe, examples, status.kind, options.overwrite, reads=reads, writes=writes)
        with claim(options.out, wanted) as folder:
            start(attached, recipe, examples, options, keep_weights)
            run = finish(attached, folder)
            add_headers(run)
            return run


def sense(
    recipe: Annotated[
        RecipeSource, str, flag("NAME|FILE", "vibration, soil, or a TOML file based on one.")
    ] = "vibration",
    **keywords: Any,
) -> Run | dict[str, Any]:
    """Leave a board to collect from its own sensor, learn and watch. A stand-in replays a file.

    Returns the board's status or, once a stand-in's file has ended, its run.
    """
    options = Options.of("sense", recipe=recipe, **keywords)
    chosen = choose_recipe(options)
    if "readings" not in task_of(chosen).options:
        raise QaplaError(
            f"The recipe {chosen.name!r} has no sensor.\nUse the recipe vibration or soil."
        )
    refuse_unused(chosen, options)
    plan = None if options.board in STANDINS else task_of(chosen).collection(options)
    kind, port = find_board(options.board)
    if port is None or plan is None:
        return _replay(kind, chosen, options)
    if options.stated(("readings", "column", "time", "time_format", "where", "out")):
        raise QaplaError(
            "A board on a port reads its own sensor, and keeps its run until `qapla pull`.\n"
            "--readings, its options and --out are for --board virtual or xtensa."
        )
    chosen = plan.fit(chosen)
    if kind == CHIP:
        port = ready_chip(port, chosen, plan, options).port
    with connect(port) as board:
        board.start(chosen, plan, overwrite=options.overwrite)
        say("The board is collecting, and needs no host. `qapla monitor` shows what it finds.")
        return _status_fields(board)


def _replay(kind: str, recipe: Recipe, options: Options) -> Run:
    readings = Readings.of(choose_examples(recipe, options))
    say_notes(readings.name, readings.notes)
    # By default a third at least is left to watch.
    plan = readings.collection(
        options.collect, 2 / 3 * len(readings.recording) / readings.recording.rate
    )
    recipe = plan.fit(recipe)
    with TemporaryDirectory(prefix="qapla-") as scratch:
        Path(scratch, SENSOR_FILE).write_bytes(readings.replayed())
        with start_standin(kind, prepare(recipe, plan, options.profile), Path(scratch)) as board:
            board.start(recipe)
            show_verdicts(board, until=_end_of_replay())
            status = board.status()
            if status.state == "collecting":
                raise QaplaError(
                    f"{readings.name} ended before the board had enough valid readings.\n"
                    "Give a shorter --collect, or a longer file."
                )
            pulled = board.pull()
    say(f"The replay is over, after {readings.describe_verdicts(status.sensor)}.")
    examples = readings.after_replay(Readings.of(pulled.examples))
    examples.verify(recipe)  # refuses what the board failed to learn, and says why
    wanted = Claim(recipe, examples, kind, options.overwrite, reads=input_files(options))
    return refuse_diverged(
        store(replace(pulled, examples=examples, notes=()), None, options.out, wanted)
    )


def _end_of_replay() -> Callable[[Status], bool]:
    """A gap in the file passes in a moment, so a sensor that stays missing is at the file's end."""
    first_seen: dict[str, float] = {}

    def has_ended(status: Status) -> bool:
        now = time.monotonic()
        since = first_seen.setdefault(repr(status.sensor), now)
        return status.sensor["fault"] == "missing" and now - since >= _END_SECONDS

    return has_ended


def _status_fields(board: Board) -> dict[str, Any]:
    """The board's status in plain values, as docs/commands.md lists them."""
    now = board.status()
    said, memory = now.lines["board"], now.lines["memory"]
    selftest = now.lines["selftest"]
    return {
        "port": board.port,
        "kind": now.kind,
        "profile": now.profile or None,
        "firmware": now.firmware,
        "layout_hash": now.layout_hash,
        "state": now.state,
        "step": now.step,
        "steps": now.steps,
        "loss": now.loss,
        "val_bpc": now.val_bpc,
        "test_bpc": now.test_bpc,
        "seconds_per_step": now.seconds_per_step,
        "seconds_left": int(now.lines["run"].get("seconds_left", 0)),
        "resumed_from_step": now.resumed_from_step,
        "boots": int(said["boots"]),
        "reset_cause": said["reset"],
        "display_found": said["display"] == "1",
        "selftest_passed": selftest["passed"] == "1",
        "fused_multiply_add": selftest["fused"] == "1",
        "kernels": selftest["kernels"],
        "wide_loads": selftest.get("wide_loads") == "1",
        "int8_kernels": now.int8_kernels,
        "known_answer": selftest["known_answer"],
        "memory_bytes": now.memory_bytes,
        "free_internal_bytes": int(memory["free_internal"]),
        "free_external_bytes": int(memory["free_external"]),
        "storage": memory["storage"],
        "instructions": asdict(now.instructions) if now.instructions else None,
        "sensor": _sensor(now.sensor) if now.sensor else None,
        "notes": list(now.notes),
    }


def _sensor(said: Mapping[str, str]) -> dict[str, Any]:
    counted = ("frames", "wanted", "verdicts", "alarms", "events", "states", "dry_mv", "wet_mv")
    counts = {key: int(said[key]) for key in counted if key in said}
    latest, level = escaped(said["text"].replace("\n", " ")), optional_float(said, "dry_at")
    return {
        "fault": said["fault"],
        **counts,
        "threshold": optional_float(said, "threshold"),
        "vote": optional_float(said, "vote"),
        "dry_at": level and float(str(np.float32(level))),  # so that 22.3 reads as 22.3
        "node": said.get("node"),
        "in_event": said.get("in_event") == "1",
        "teaching": said.get("teaching") == "1",
        "latest": latest,
    }
