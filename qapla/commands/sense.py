"""Leaving a board to collect from its own sensor, learn, and then watch it."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from qapla.board import Status, connect, start_standin
from qapla.board.chip import install
from qapla.board.standin import SENSOR_FILE
from qapla.commands.pull import store
from qapla.commands.shared.inputs import (
    choose_collection,
    choose_readings,
    input_files,
    say_notes,
)
from qapla.commands.shared.request import CHIP, find_board, rewiring_of
from qapla.commands.shared.watch import show_verdicts
from qapla.commands.status import status_fields
from qapla.commands.train import refuse_diverged
from qapla.data.readings import Collection, Job, Readings
from qapla.errors import QaplaError
from qapla.model.presets import load_recipe
from qapla.options import Options, RecipeSource
from qapla.prepare import prepare
from qapla.progress import say
from qapla.runs import Run
from qapla.runs.claim import Claim

_END_SECONDS = 1.5


def sense(recipe: RecipeSource = "vibration", **keywords: Any) -> Run | dict[str, Any]:
    """Set a board going, and return its status. It needs no host from then on.

    A stand-in replays `readings` as its sensor, to their end, and its run is returned.
    """
    options = Options.of("sense", recipe=recipe, **keywords)
    if not (job := load_recipe(recipe).job):
        raise QaplaError("That recipe learns from text.\nUse --recipe vibration or soil.")
    kind, port = find_board(options.board)
    if port is None:
        return _replay(kind, job, options)
    if options.readings or options.column or options.out:
        raise QaplaError(
            "A board on a port reads its own sensor, and keeps its run until `qapla pull`.\n"
            "--readings, --column and --out are for --board virtual or xtensa."
        )
    chosen, plan = choose_collection(
        options, Collection.of_sensor(job, options.collect, options.rate)
    )
    if kind == CHIP:
        port = install(
            port,
            lambda profile: prepare(chosen, plan, profile),
            options.profile,
            rewiring_of(options),
            any_model=True,
            overwrite=options.overwrite,
        ).port
    with connect(port) as board:
        board.start(chosen, plan, overwrite=options.overwrite)
        say("The board is collecting, and needs no host. `qapla monitor` shows what it finds.")
        return status_fields(board)


def _replay(kind: str, job: Job, options: Options) -> Run:
    readings = choose_readings(options, job)
    say_notes(readings.name, readings.notes)
    chosen, plan = choose_collection(options, Collection.of_replay(readings, options.collect))
    with TemporaryDirectory(prefix="qapla-") as scratch:
        flash = Path(scratch)
        (flash / SENSOR_FILE).write_bytes(_replayed(readings))
        with start_standin(kind, prepare(chosen, plan, options.profile), flash) as board:
            board.start(chosen)
            show_verdicts(board, until=_end_of_replay())
            status = board.status()
            if status.state == "collecting":
                raise QaplaError(
                    f"{readings.name} ended before the board had enough sound readings.\n"
                    "Give a shorter --collect, or a longer file."
                )
            sensor, pulled = status.sensor, board.pull()
    found = "forecasts" if job == "soil" else f"verdicts, of which {sensor['alarms']} were alarms"
    say(f"The replay is over, after {sensor['verdicts']} {found}.")
    assert pulled.corpus.job
    named = replace(pulled.corpus.recording, name=readings.name)
    corpus = replace(pulled.corpus, recording=named, is_simulated=readings.is_simulated)
    wanted = Claim(chosen, corpus, kind, options.overwrite, reads=input_files(options))
    return refuse_diverged(
        store(replace(pulled, corpus=corpus, notes=()), None, options.out, wanted)
    )


def _replayed(readings: Readings) -> bytes:
    """All of them, and then a simulated machine's faulty spell."""
    parts = [part.values for part in (readings.recording, readings.test) if part]
    whole = replace(readings.recording, values=np.concatenate(parts))
    return replace(readings, recording=whole, learned=len(whole)).image()


def _end_of_replay() -> Callable[[Status], bool]:
    """A gap in the file passes in a moment, so a sensor that stays missing is at the file's end."""
    first_seen: dict[str, float] = {}

    def has_come(status: Status) -> bool:
        now = time.monotonic()
        since = first_seen.setdefault(repr(status.sensor), now)
        return status.sensor["fault"] == "missing" and now - since >= _END_SECONDS

    return has_come
