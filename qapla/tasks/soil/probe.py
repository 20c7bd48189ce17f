"""A probe's dropouts and stuck hours, as firmware/data/probe.c finds them on a board."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from qapla.engine.library import load_library
from qapla.tasks.readings.readings import Recording


class Findings(NamedTuple):
    """An entry for each hour, as it is known once all the readings are."""

    is_stuck: NDArray[np.bool_]
    is_dropout: NDArray[np.bool_]


def check_probe(recording: Recording) -> Findings:
    library, water = load_library(), recording.unchecked[:, 0]
    probe = library.ffi.new("qp_probe *")
    found = Findings(*np.zeros((2, len(water)), bool))
    for hour, reading in enumerate(water.tolist()):
        wrong = library.c.qp_probe_add(probe, reading, recording.holds)
        found.is_stuck[hour] = probe.is_stuck
        (found.is_stuck if probe.is_stuck else found.is_dropout)[hour - wrong : hour] = True
    if probe.is_doubtful and not probe.is_stuck:
        found.is_dropout[-probe.hours :] = True
    return found


def without_faults(recording: Recording) -> Recording:
    found, values, notes = check_probe(recording), recording.values.copy(), [*recording.notes]
    for what, is_faulty in {
        "dropouts, far from their neighbours": found.is_dropout,
        "hours in which the probe is stuck": found.is_stuck,
    }.items():
        if len(hours := np.flatnonzero(is_faulty & np.isfinite(values[:, 0]))):
            first = recording[hours[0] : hours[0] + 1]
            example = f"{first.values[0, 0]:g} at {first.iso_times()[0]}"
            notes.append(f"{what}, left out: {len(hours):,} (first {example})")
            values[hours] = np.nan
    return replace(recording, values=values, notes=(*notes,), raw=recording.values)
