"""Readings as they are stored: in a run's folder, and on a board."""

import hashlib
import io
import json
import struct
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from qapla.engine.examples import IMAGE_START, text_hash
from qapla.errors import QaplaError
from qapla.files import sha256, write_bytes, write_text
from qapla.tasks.readings.readings import (
    COLLECTED,
    FRAMES,
    HEADER,
    HOURLY,
    IMAGE_FORM,
    IMAGE_MAGIC,
    IMAGE_VERSION,
    TO_COLLECT,
    Kept,
    Readings,
    Recording,
)

R = TypeVar("R", bound=Readings)
FORMAT = 1
DESCRIPTION = "readings.json"
FRAMES_FILE = "frames.bin"


def save_readings(readings: Readings, task: str, folder: Path) -> None:
    """Writes recording.npy, any test.npy or frames.bin, and, last, readings.json."""
    keys = ("learned", "spectra", "is_simulated")
    saved = {"format": FORMAT, "job": task, **{key: getattr(readings, key) for key in keys}}
    for part in ("recording", "test"):
        if (recording := getattr(readings, part)) is not None:
            saved[part] = _save(recording, folder / f"{part}.npy")
    if readings.kept:
        write_bytes(folder / FRAMES_FILE, readings.kept.frames)
        saved["kept"] = {"sha256": readings.kept.sha256, "crc": zlib.crc32(readings.kept.frames)}
    write_text(folder / DESCRIPTION, json.dumps(saved, indent=2) + "\n")


def load_saved_readings(kind: type[R], task: str, folder: Path) -> R:
    try:
        saved = json.loads((folder / DESCRIPTION).read_bytes())
        if (version := saved.pop("format")) != FORMAT:
            raise QaplaError(
                f"The readings in {folder} are stored in format {version!r}, and this version "
                f"reads format {FORMAT}. Upgrade qapla."
            )
        if (job := saved.pop("job")) != task:
            raise QaplaError(
                f"The readings in {folder} are for the task {job}, not {task}.\n"
                f"Use the recipe {job}."
            )
        for part in saved.keys() & {"recording", "test"}:
            saved[part] = _load(saved[part], folder / f"{part}.npy")
        if kept := saved.get("kept"):
            saved["kept"] = Kept((folder / FRAMES_FILE).read_bytes(), kept["sha256"])
            if zlib.crc32(saved["kept"].frames) != kept["crc"]:
                raise ValueError(f"{FRAMES_FILE} has changed since it was saved.")
        return kind(**saved)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise QaplaError(
            f"Cannot read the readings saved in {folder}: {error}\n"
            "Restore the folder from a copy, or start again from the original file."
        ) from None


def _save(recording: Recording, path: Path) -> dict[str, Any]:
    """A column for each channel, after one of times if there are any."""
    buffer, times = io.BytesIO(), recording.times
    np.save(buffer, recording.values if times is None else np.c_[times, recording.values])
    write_bytes(path, buffer.getvalue())
    about = {key: value for key, value in vars(recording).items() if key not in ("values", "times")}
    return about | {"sha256": hashlib.sha256(buffer.getvalue()).hexdigest()}


def _load(about: dict[str, Any], path: Path) -> Recording:
    data = path.read_bytes()
    if hashlib.sha256(data).hexdigest() != about.pop("sha256"):
        raise ValueError(f"{path.name} has changed since it was saved.")
    table, columns = np.load(io.BytesIO(data)), tuple(about["columns"])
    times = table[:, 0] if table.shape[1] > len(columns) else None
    values = table[:, -len(columns) :].astype(np.float32)
    about |= {"columns": columns, "notes": tuple(about["notes"])}
    return Recording(values=values, times=times, **about)


def readings_from_image(kind: type[R], image: bytes) -> R:
    """The inverse of `Readings.image`, but for the readings that were held back from the board."""
    try:
        if IMAGE_START.unpack_from(image) != (
            IMAGE_MAGIC,
            IMAGE_VERSION,
            len(image),
            text_hash(image),
        ):
            raise ValueError("they are damaged, or of a later format")
        form, about_size = IMAGE_FORM.unpack_from(image, IMAGE_START.size)
        if form == TO_COLLECT:
            raise QaplaError(
                "The board is still collecting readings, and has no run to pull yet.\n"
                "`qapla monitor` shows how far it has come."
            )
        at, end = IMAGE_START.size + IMAGE_FORM.size, len(image) - about_size
        *_, channels, spectra, rate, count, _ = HEADER.unpack_from(image, at)
        data, about = image[at + HEADER.size : end], json.loads(image[end:] or "{}")
        name, is_simulated = str(about.get("name", "sensor")), bool(about.get("is_simulated"))
        if form in (FRAMES, COLLECTED):
            kept = Kept(data, sha256(data))
            return replace(
                kind.of_frames(name, kept, channels, spectra, rate), is_simulated=is_simulated
            )
        values = np.frombuffer(data, "<f4").reshape(count, channels)
        recording = Recording(name, values, rate, tuple(map(str, about["columns"])))
        if "first_time" in about:
            times = about["first_time"] + 3600.0 * np.arange(count)
            recording = replace(recording, rate=HOURLY, times=times, is_utc=bool(about["is_utc"]))
        return kind(recording, count, spectra, is_simulated=is_simulated)
    except (ValueError, KeyError, TypeError, struct.error) as error:
        raise QaplaError(
            f"The board's readings cannot be read: {error}.\nStart the run again."
        ) from error
