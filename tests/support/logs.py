"""A field's and a machine's readings, as the lines of a logger's file."""

from datetime import UTC, datetime, timedelta

from qapla.tasks.machine import simulated_machine
from qapla.tasks.soil import simulated_field

START = datetime(2024, 3, 1, tzinfo=UTC)
HOURS = [START + timedelta(hours=n) for n in range(320)]
WATER = simulated_field(14).values[:320, 0]
SHAKING = simulated_machine(1).values.round(4)
ISO = "%Y-%m-%d %H:%M:%S"


def soil_lines(when=ISO, separator=",", mark=".", header=("time", "water")):
    rows = (
        (t.strftime(when), f"{w:.4f}".replace(".", mark)) for t, w in zip(HOURS, WATER, strict=True)
    )
    return [separator.join(row) for row in [*([header] if header else []), *rows]]


def machine_lines(separator=",", mark=".", header="xyz", time=None):
    rows = [[f"{value:.4f}".replace(".", mark) for value in row] for row in SHAKING]
    rows = [[time(n), *row] for n, row in enumerate(rows)] if time else rows
    return [separator.join(row) for row in [*([header] if header else []), *rows]]


CLEAN = soil_lines()
