"""RAM, flash and the watchdog, on small runs and large."""

import dataclasses
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from qapla.board.stored import parse_history
from qapla.engine.export import prepare
from qapla.tasks.text.engine import HostEngine
from qapla.tasks.text.load import corpus_from_text
from qapla.toolchain.host import host_compiler, include_folders
from support.firmware_build import app_sources
from support.firmware_rig import MINIATURE, Flash, Rig


@pytest.mark.skipif(sys.platform != "linux", reason="reads the table of GNU `size`")
def test_the_application_has_no_state_but_its_owners(export, tmp_path):
    """With this computer's pointers, which are no smaller than the chip's."""
    (tmp_path / "owner.c").write_text('#include "app/app.h"\nqp_app app;\n')
    includes = (f"-I{folder}" for folder in include_folders(export.write(tmp_path)))
    options = ["-std=c11", "-fno-pic", "-fno-common", *includes]
    command = [*host_compiler().command, *options, "-c", "owner.c", *app_sources()]
    subprocess.run(command, cwd=tmp_path, check=True)
    table = subprocess.check_output(["size", *tmp_path.glob("*.o")], text=True)
    rows = [line.split() for line in table.splitlines()[1:]]
    writable = {Path(name).name: int(data) + int(zeroed) for _, data, zeroed, _, _, name in rows}
    print(f"{writable['owner.o']} bytes")
    assert 1024 < writable.pop("owner.o") <= export.plan["application"].bytes
    assert not any(writable.values()), writable


def test_memory_bytes_is_the_plan_and_all_that_is_allocated(boot, flash, export, undisturbed):
    with boot(ram=export.plan.memory_bytes - export.plan["application"].bytes) as board:
        board.run()
        status = board.status()
    assert (int(status["memory_bytes"]), status["free_internal"]) == (export.plan.memory_bytes, "0")
    assert flash.outcome() == undisturbed


@pytest.mark.parametrize("short_by", [1, 5000])
def test_a_board_short_of_memory_boots_and_says_so(boot, flash, half_done, export, short_by):
    ram = export.plan.memory_bytes - export.plan["application"].bytes - short_by
    for files in ({}, half_done):
        flash.write(files)
        with boot(ram=ram) as board:
            board.run()
            status = board.status()
            assert status["state"] == "no-memory"
            assert f"{status['missing_bytes']} bytes" in status["notices"]["no-memory"]
            order = {"run": "0000000b", "replaces": status["run"], "overwrite": 1}
            assert board.refusal("start", **order) == board.refusal("bench") == "no-memory"
            assert board.read("best") == files.get("best", b"")
            assert any(board.read("screen"))


def kept_steps(steps):
    kept, start, spacing = list(range(1, 100_001)), 100_000, 4
    while start < steps:
        kept += range(start - start % spacing + spacing, min(2 * start, steps) + 1, spacing)
        start, spacing = 2 * start, 4 * spacing
    return sorted({*kept, steps})


@pytest.mark.parametrize("steps", [203_001, pytest.param(1_000_000, marks=pytest.mark.slow)])
def test_a_long_run_is_bounded(program, tmp_path, corpus, steps):
    flash = Flash(tmp_path / "flash", blocks=320)
    with Rig(program, flash, wait=True) as board:
        board.start(steps=steps, learning_rate=0.001, muon_rate=0.001, checkpoint_every=25_000)
        board.order("deaf", 1)
        board.run(until=151_234)
    with Rig(program, flash) as board:
        first = board.status()
        board.order("deaf", 1)
        board.run()
        board.order("deaf", 0)
        last = board.status()
    files = flash.files()
    print(f"{sum(map(len, files.values()))} bytes in flash, {len(files['history'])} of history")
    assert (last["state"], last["resumed_from_step"], last["notices"]) == ("finished", "150000", {})
    assert last["free_internal"] == first["free_internal"]
    assert parse_history(files["history"]).history.steps.tolist() == kept_steps(steps)
    assert len(files["history"]) < 1_200_000


def test_four_mebibytes_in_a_thousand_symbols(program, tmp_path):
    letters = [chr(0x4E00 + i) for i in range(1000)] + list("abc 𝔸č")
    dice = random.Random(0)
    lines = ["".join(letters[i : i + 20]) for i in range(0, len(letters), 20)]
    small = corpus_from_text("\n".join(lines), "small")
    train = "".join(line + "\n" for line in dice.choices(lines[:-1], k=(4 << 20) // 61))
    large = dataclasses.replace(small, train=small.train + train[len(small.train) // 21 * 21 :])
    recipe = MINIATURE.replace(symbols=1024, steps=3)
    flash = Flash(tmp_path / "flash", blocks=2816)  # the partition of an N16R8
    image = large.image()
    assert len(image) > 4 << 20
    with Rig(program, flash, wait=True) as board:
        assert board.upload(image).word == "ok"
        board.start_model(prepare(recipe, small).descriptor.model_file(), text="upload", samples=0)
    with Rig(program, flash) as board:
        board.run()
        losses = parse_history(board.read("history")).history.losses
    assert np.array_equal(losses, HostEngine(recipe, large).train().losses)


def test_the_watchdog_and_the_host_hear_from_a_long_save(tmp_path, corpus, program):
    recipe = MINIATURE.replace(width=64, feed_forward=256, steps=2)
    with Rig(program, Flash(tmp_path / "flash", blocks=512), wait=True) as board:
        board.start_model(
            prepare(recipe, corpus).descriptor.model_file(), samples=0, checkpoint_every=1
        )
        board.run()
    save, _ = board.seen("checkpoint")
    assert save.integer("ms") > 10_000
    assert len(board.seen("busy")) >= save.integer("ms") // 1200
    assert board.longest_unfed_ms < 500
