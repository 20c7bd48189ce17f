"""Small recordings, and files of them."""

from dataclasses import replace

import numpy as np

from qapla.tasks.machine import MachineTask, SignalsTask
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from qapla.tasks.soil import SoilTask, simulated_field

SENSOR_TASKS = {task.name: task for task in (MachineTask(), SignalsTask(), SoilTask())}


def with_gaps(recording, *spans):
    values = recording.values.copy()
    for span in spans:
        values[span] = np.nan
    return replace(recording, values=values)


def small_readings(name):
    """With readings missing at the start, among those that train, and among those that validate."""
    if name == "soil":
        spans = (np.s_[:3], np.s_[300:340], np.s_[500:600:7], np.s_[1230:1240])
        return SoilTask().split(with_gaps(simulated_field(60), *spans))
    if name == "signals":
        return SignalsTask().split(
            with_gaps(simulated_motor(420), np.s_[:2], np.s_[70], np.s_[150:160])
        )
    spans = (np.s_[:10], np.s_[4000:4700], np.s_[13500:13501])
    return MachineTask().split(with_gaps(simulated_machine(100), *spans))


def as_collected(readings, frames):
    """As they are pulled from a board that kept only these frames."""
    channels, rate = len(readings.recording.columns), readings.recording.rate
    return readings.of_frames("sensor", readings.encode(frames), channels, readings.spectra, rate)


def write_csv(path, recording):
    cells = [[repr(float(value)) for value in row] for row in recording.values]
    names = list(recording.columns)
    if recording.times is not None:
        names = ["time", *names]
        cells = [[time, *row] for time, row in zip(recording.iso_times(), cells, strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in [names, *cells]), "utf-8")
    return path
