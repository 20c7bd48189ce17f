"""What a node costs on the emulated Xtensa core. With -s, it prints docs/node.md's figures."""

import struct
import subprocess
from pathlib import Path

import numpy as np
import pytest

from qapla.resources import firmware_dir
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from qapla.tasks.soil import simulated_field
from qapla.toolchain.host import engine_sources
from qapla.toolchain.xtensa import build_xtensa, qemu_command
from support.xtensa import needs_xtensa

pytestmark = [pytest.mark.slow, needs_xtensa]

COSTS = """learning longest_call with_vote without_vote load save states
    learning_stack watching_stack hour longest_hour daily
    learning_bytes watching_bytes knowledge_bytes progress_bytes"""
WATCHED_FRAMES, FIELD_DAYS = 100, 10

# Typical currents in mA. docs/node.md gives their sources, and the method.
IDLE, BUSY, ASLEEP = 47.6, 65.9, 0.008
SENSING, SENSOR_ASLEEP = 3.8, 0.005
CYCLES_EACH, HZ, DAY = 2.5, 240e6, 86_400
WAKES, LISTENING, WAKING = 144, 10, 0.6
PROBING, SETTLING = 5, 0.5


def sweeping_machine():
    """Its speed never settles, so that the node's memory of states fills."""
    turns = np.linspace(8, 90, 100_000)
    wave = 0.2 * np.sin(2 * np.pi * np.cumsum(turns)[:, None] / 200 + np.arange(3))
    return wave + 0.008 * np.random.RandomState(1).standard_normal(wave.shape)


def sixteen_channels():
    return np.hstack([simulated_motor(1600, seed=seed).values for seed in range(6)])[:, :16]


SENSORS = {  # kind, readings a second, seconds a frame, readings
    "four strokes": (1, 200, 0.32, lambda: simulated_machine(500).values),
    "sweeping": (1, 200, 0.32, sweeping_machine),
    "signals": (3, 1, 1, sixteen_channels),
}


def milliamp_hours(listening, instructions, waking=0.0, sensor=(SENSING, SENSOR_ASLEEP)):
    """A day's, with so many seconds of each. `sensor` is its current while awake, and asleep."""
    busy, awake = instructions * CYCLES_EACH / HZ + waking, listening + waking
    chip = BUSY * busy + IDLE * (awake - busy) + ASLEEP * (DAY - awake)
    return (chip + sensor[0] * awake + sensor[1] * (DAY - awake)) / 3600


def emulate(kind, rate, values, folder):
    values = values.astype("<f4")
    header = struct.pack("<8xII4xfI4x", kind, values.shape[1], rate, len(values))
    (folder / "readings").write_bytes(header + values.tobytes())
    kernels = sorted(firmware_dir().glob("engine/kernels/*.S"))
    elf = build_xtensa([Path(__file__).with_name("node_costs.c"), *engine_sources(), *kernels])
    subprocess.run(qemu_command(elf), cwd=folder, stdin=subprocess.DEVNULL, check=True)
    costs = dict(zip(COSTS.split(), np.fromfile(folder / "costs", "<u8").tolist(), strict=True))
    for stack in ("learning_stack", "watching_stack"):
        assert 1024 < costs[stack] < 6 * 1024  # the examples give twice that
    return costs


def show(costs):
    print(*(f"  {cost}: {count:,}" for cost, count in costs.items() if count), sep="\n")


@pytest.mark.parametrize("name", SENSORS)
def test_the_longest_lesson_is_cheap_and_the_stack_small(name, tmp_path):
    kind, rate, frame_seconds, make = SENSORS[name]
    costs = emulate(kind, rate, make(), tmp_path)
    print(f"\n{name}")
    for vote in ("with_vote", "without_vote"):
        costs[vote] = a_second = round(costs[vote] / (WATCHED_FRAMES * frame_seconds))
        a_wake = a_second * LISTENING + costs["load"] + costs["save"]
        awake = milliamp_hours(DAY, a_second * DAY)
        sleeping = milliamp_hours(WAKES * LISTENING, WAKES * a_wake, WAKES * WAKING)
        print(f"  {vote}, projected mAh a day: {awake:.0f} always on, {sleeping:.2f} sleeping")
    show(costs)
    assert costs["learning"] < 3e9 and costs["without_vote"] < costs["with_vote"]


def test_a_fields_arithmetic_is_a_small_part_of_its_charge(tmp_path):
    costs = emulate(2, 1 / 3600, simulated_field(60).values, tmp_path)
    costs["hour"] //= 23 * FIELD_DAYS
    costs["daily"] //= FIELD_DAYS
    a_day = 24 * (costs["load"] + costs["save"]) + 23 * costs["hour"] + costs["daily"]

    def charge(instructions, probe_asleep=0):
        return milliamp_hours(24 * SETTLING, instructions, 24 * WAKING, (PROBING, probe_asleep))

    print(f"\nsoil\n  projected mAh a day: {charge(a_day):.2f} with the probe on its power pin,")
    print(f"  {charge(a_day, PROBING):.0f} with it on 3V3. Instructions a day: {a_day:,}")
    show(costs)
    assert costs["learning"] < 3e9 and 0 < costs["hour"] < costs["daily"]
    assert charge(a_day) < 1.01 * charge(0)
    assert costs["knowledge_bytes"] + 8 <= 32 * 1024  # with its stamp, in half of the partition
