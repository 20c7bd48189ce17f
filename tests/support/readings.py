"""Small recordings, and files of them."""

from dataclasses import replace

import numpy as np

from qapla.data.readings import split_recording
from qapla.tasks.machine import simulated_machine
from qapla.tasks.soil import simulated_field


def with_gaps(recording, *spans):
    values = recording.values.copy()
    for span in spans:
        values[span] = np.nan
    return replace(recording, values=values)


def small_readings(job):
    """With readings missing at the start, among those that train, and among those that validate."""
    if job == "soil":
        spans = (np.s_[:3], np.s_[300:340], np.s_[500:600:7], np.s_[1230:1240])
        return split_recording(with_gaps(simulated_field(60), *spans), job)
    spans = (np.s_[:10], np.s_[4000:4700], np.s_[13500:13501])
    return split_recording(with_gaps(simulated_machine(100), *spans), job)


def write_csv(path, recording):
    cells = [[repr(float(value)) for value in row] for row in recording.values]
    names = list(recording.columns)
    if recording.times is not None:
        names = ["time", *names]
        cells = [[time, *row] for time, row in zip(recording.iso_times(), cells, strict=True)]
    path.write_text("".join(",".join(row) + "\n" for row in [names, *cells]), "utf-8")
    return path
