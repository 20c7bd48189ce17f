"""The JavaScript decoder, on packets that are laid out as docs/formats.md says."""

import math
import re
import struct

import numpy as np
import pytest

from qapla.engine.package import library_files
from support.decoder import DECODER, decode, needs_node

pytestmark = needs_node

SIZES = {2: 44, 3: 8, 4: 11, 5: 11, 6: 11}


def event(kind, number, peak, cause, hz, seconds):
    top_half = struct.pack("<f", hz)[2:]
    return struct.pack("<BBHB2sI", kind, number, peak, cause, top_half, seconds)


def heartbeat(*fields):
    return struct.pack("<BBHHHBH", 6, *fields)


def data_of(packets):
    results = decode(packets)
    assert all(result["errors"] == result["warnings"] == [] for result in results)
    return [result["data"] for result in results]


def test_an_event_names_its_band_or_its_channel():
    assert data_of(
        [
            event(4, 7, 342, 0x80 | 14, 46.75, 0),
            event(5, 255, 65534, 0x20 | 15, 0, 2**32 - 2),
            event(5, 0, 100, 0x80 | 0x40 | 31, 0.0078125, 86400),
        ]
    ) == [
        {"kind": "event_began", "event": 7, "peak": 3.42, "seconds": 0}
        | {"change": "higher", "band": 14, "hz": 46.75},
        {"kind": "event_ended", "event": 255, "peak": 655.34, "seconds": 2**32 - 2}
        | {"change": "lower", "channel": 15},
        {"kind": "event_ended", "event": 0, "peak": 1, "seconds": 86400}
        | {"change": "rhythm", "band": 31, "hz": 0.0078125},
    ]


def test_a_heartbeat_sums_up_the_day():
    watching, learning = data_of([heartbeat(2, 287, 41, 40000, 3, 65535), heartbeat(1, *[0] * 5)])
    assert watching == {
        "kind": "heartbeat",
        "in_event": False,
        "has_learned": True,
        "highest_score": 2.87,
        "mean_score": 0.41,
        "verdicts": 40000,
        "events": 3,
        "days": 65535,
    }
    assert (learning["in_event"], learning["has_learned"]) == (True, False)


def test_a_saturated_field_and_a_silent_sensor_are_warned_of():
    full, peak, silent = decode(
        [
            heartbeat(2, 65535, 50, 65535, 255, 1),
            event(4, 0, 65535, 0, 0, 0),
            heartbeat(2, 0, 0, 0, 0, 1),
        ]
    )
    named = [warning.split()[0] for warning in full["warnings"] + peak["warnings"]]
    assert named == ["highest_score", "events", "peak"]
    assert peak["data"]["peak"] == 655.35 and len(silent["warnings"]) == 1


def test_a_forecast_keeps_every_bit_of_its_floats():
    random = np.random.default_rng(0).integers(2**32, size=(200, 9), dtype=np.uint32).view("<f4")
    edges = np.float32([[0, -0.0, 1e-45, 1.1754942e-38, 3.4028235e38, -1, np.inf, -np.inf, np.nan]])
    rows = [*edges, *random]
    header = struct.pack("<BBHI", 2, 0, 40000, 0xF000000A)
    for row, data in zip(rows, data_of(header + row.tobytes() for row in rows), strict=True):
        now, *floats = (value if math.isfinite(value) else None for value in map(float, row))
        forecasts = [
            {"hours": hours, "value": floats[i], "spread": floats[4 + i]}
            for i, hours in enumerate((12, 24, 48, 72))
        ]
        fixed = {"kind": "forecast", "packet": 40000, "run": "f000000a"}
        assert data == fixed | {"now": now, "forecasts": forecasts}


def test_a_fault_is_named():
    *known, later = (struct.pack("<BBHI", 3, fault, 9, 11) for fault in range(5))
    assert data_of(known) == [
        {"kind": "fault", "packet": 9, "run": "0000000b", "fault": fault}
        for fault in ("none", "missing", "clipping", "stuck")
    ]
    assert decode([later])[0]["warnings"]


def test_any_other_kind_or_length_is_an_error():
    packets = [b"", *(bytes([kind]) * size for kind in range(256) for size in range(1, 52))]
    for packet, result in zip(packets, decode(packets), strict=True):
        is_valid = bool(packet) and SIZES.get(packet[0]) == len(packet)
        assert ("data" in result) == (not result["errors"]) == is_valid


@pytest.mark.parametrize("later", [r"\b(let|const|class|of)\b", "=>", "`", r"\*\*", r"\.\.\."])
def test_it_avoids_the_syntax_that_came_after_es5(later):
    assert not re.search(later, re.sub(r'//.*|"[^"]*"', "", DECODER.read_text("utf-8")))


def test_the_library_holds_it():
    assert library_files({})["extras/decoder.js"] == DECODER.read_text("utf-8")
