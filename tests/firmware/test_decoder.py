"""The JavaScript decoder, on packets that are laid out as docs/formats.md says."""

import math
import re
import struct

import pytest

from qapla.engine.package import library_files
from support.decoder import DECODER, decode, needs_node

pytestmark = needs_node

SIZES = {3: 8, 4: 11, 5: 11, 6: 11, 7: 11}


def event(kind, number, peak, cause, hz, seconds):
    top_half = struct.pack("<f", hz)[2:]
    return struct.pack("<BBHB2sI", kind, number, peak, cause, top_half, seconds)


def heartbeat(*fields):
    return struct.pack("<BBHHHBH", 6, *fields)


def forecast(now, hours, *changes):
    top_halves = b"".join(struct.pack("<f", change)[2:] for change in changes)
    return b"\x07" + struct.pack("<f", now)[1:] + bytes(hours) + top_halves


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


def test_a_forecast_gives_the_level_now_and_if_it_stays_dry():
    assert data_of([bytes.fromhex("07 50e744 281e3c 4841 1842")]) == [
        {"kind": "forecast", "now": 1850.5, "if_dry": {"24": 1863, "72": 1888.5}}
        | {"hours_left": 40, "hours_left_range": [30, 60]}
        | {"text": "water in about 40 hours (30 to 60)"}
    ]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ((0.3, -0.0078125, -0.0625), (0.3, 0.29219, 0.2375)),
        ((-41.25, 0, -2), (-41.25, -41.25, -43.25)),
        ((0, math.inf, 1), (0, None, 1)),
        ((math.nan, 1, 1), (None, None, None)),
    ],
)
def test_a_forecast_with_no_level_has_only_its_values(values, expected):
    (data,) = data_of([forecast(values[0], [254] * 3, *values[1:])])
    assert data.keys() == {"kind", "now", "if_dry"}
    assert (data["now"], data["if_dry"]["24"], data["if_dry"]["72"]) == expected


@pytest.mark.parametrize(
    ("hours", "text"),
    [
        ((0, 0, 0), "water now"),
        ((0, 0, None), "water now"),
        ((1, 0, 3), "water in about 1 hour (0 to 3)"),
        ((168, 100, 168), "water in about 168 hours (100 to 168)"),
        ((40, 30, None), "water in about 40 hours (30 or more)"),
        ((None, 120, None), "water in over a week (120 hours or more)"),
        ((None, 1, None), "water in over a week (1 hour or more)"),
        ((None, None, None), "water in over a week"),
    ],
)
def test_a_forecast_says_when_to_water(hours, text):
    (data,) = data_of([forecast(30, [255 if hour is None else hour for hour in hours], -1, -2)])
    assert (data["hours_left"], *data["hours_left_range"], data["text"]) == (*hours, text)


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
