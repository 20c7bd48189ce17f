"""Several files of readings as one recording, in which each is a stretch of its own."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from qapla.errors import QaplaError
from qapla.options import Options
from qapla.tasks.readings.columns import has_names
from qapla.tasks.readings.dates import HOUR, YEAR
from qapla.tasks.readings.files import named, read_file
from qapla.tasks.readings.mismatch import mismatches
from qapla.tasks.readings.readings import Pace, Recording
from qapla.tasks.readings.series import MAX_YEARS


def read_files(sources: Sequence[Any], pace: Pace, channels: int, options: Options) -> Recording:
    """The later files are read as the first was."""
    first = read_file(sources[0], pace, channels, None, options)
    if len(sources) == 1:
        return first
    labels = [
        str(s) if isinstance(s, str | Path) else f"table {n}" for n, s in enumerate(sources, 1)
    ]
    parts = [replace(first, name=Path(labels[0]).name)]
    for source, label in zip(sources[1:], labels[1:], strict=True):
        try:
            part = read_file(source, pace, channels, first, options)
            _check_columns(part, first)
        except QaplaError as error:
            raise QaplaError(f"{label} cannot be learned with {labels[0]}. {error}") from None
        notes = (*part.notes, *mismatches(part, first, pace))
        parts.append(replace(part, name=Path(label).name, notes=notes))

    whole = _by_date(parts) if pace == "hourly" else _in_turn(parts)
    name = f"{first.name} and {len(parts) - 1} more"
    count = np.isfinite(whole.values).all(axis=1).sum()
    said = f"{count:,} readings in all, from {_briefly(parts)}; of the first, {first.notes[0]}"
    return replace(whole, name=name, notes=(said, *whole.notes, *_remarks(parts)))


def _check_columns(part: Recording, first: Recording) -> None:
    own, wanted = ([name.casefold() for name in each.columns] for each in (part, first))
    if own != wanted and has_names(own) and has_names(wanted):
        raise QaplaError(
            f"It gives {named(part.columns)} in place of {named(first.columns)}.\n"
            "Give the same channel the same name in every file."
        )


def _in_turn(parts: list[Recording]) -> Recording:
    """With a missing row between files, so that no window spans two."""
    kept: dict[bytes, Recording] = {}
    for part in sorted(parts, key=len, reverse=True):
        data = part.values.tobytes()
        if not any(data in other for other in kept):
            kept[data] = part
    copies = [part for part in parts if part not in kept.values()]
    notes = (f"readings that were given twice, left out: {_briefly(copies)}",) * bool(copies)
    first, parts = parts[0], [part for part in parts if part in kept.values()]

    gap = np.full((1, len(first.columns)), np.nan, np.float32)
    values = np.concatenate([rows for part in parts for rows in (gap, part.values)][1:])
    starts = np.cumsum([len(part) + 1 for part in parts[:-1]]).tolist()
    times, period = None, 1 / first.rate
    if any(part.times is not None for part in parts):
        steps = np.full(len(values), period)
        for start, part in zip([0, *starts], parts, strict=True):
            if part.times is not None:
                steps[start + 1 : start + len(part)] = np.diff(part.times)
        times = steps.cumsum() - period
    return replace(first, values=values, times=times, notes=notes, starts=(*starts,))


def _by_date(parts: list[Recording]) -> Recording:
    """On one axis of hours, with those between the files missing."""
    dated = []
    for part in parts:
        if part.times is None or part.times[0] < 3 * YEAR:  # a count from 0, or a date with no year
            raise QaplaError(
                f"{part.name} has no dates, so it cannot be placed among the other files.\n"
                "Give each reading its date, or put all the readings in one file."
            )
        dated.append((part.times, part))
    (times, earlier), *later = sorted(dated, key=lambda each: each[0][0])
    values, starts = earlier.values, []
    for own, part in later:
        hours = round((own[0] - times[-1]) / HOUR)
        if hours < 0:
            raise QaplaError(
                f"{part.name} begins at {part[:1].iso_times()[0]}, before {earlier.name} ends at "
                f"{earlier[-1:].iso_times()[0]}.\nGive files of one probe that do not overlap."
            )
        if own[-1] - times[0] >= MAX_YEARS * YEAR:
            raise QaplaError(
                f"With {part.name}, the files span over {MAX_YEARS} years.\nLeave it out."
            )
        between, shared = times[-1] + HOUR * np.arange(1, hours), int(hours == 0)
        starts.append(len(times) + len(between))
        times, earlier = np.r_[times, between, own[shared:]], part
        values = np.r_[values, np.full((len(between), 1), np.nan, np.float32), part.values[shared:]]
    is_utc, holds = all(part.is_utc for part in parts), any(part.holds for part in parts)
    whole = replace(parts[0], values=values, times=times, is_utc=is_utc, holds=holds)
    return replace(whole, notes=(), starts=(*starts,))


def _remarks(parts: list[Recording]) -> list[str]:
    """Each kind of note once, for the first file that has it."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for part in parts:
        for note in part.notes[1:]:
            kinds.setdefault(note.partition(":")[0], []).append((part.name, note))
    return [
        f"in {name}, {note}" + f", and likewise in {len(others)} more" * bool(others)
        for (name, note), *others in kinds.values()
    ]


def _briefly(parts: list[Recording]) -> str:
    names = [part.name for part in parts]
    return ", ".join(names if len(names) <= 4 else [*names[:2], "...", names[-1]])
