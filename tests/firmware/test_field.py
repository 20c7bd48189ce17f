"""A board that collects from a soil probe, and then says when to water."""

import struct

import numpy as np
import pytest

from qapla.board.frames import exact_float
from qapla.board.stored import read_stored_run
from qapla.tasks.soil.forecaster import Forecaster
from support.field import DRY_AT, LESSON, forecasts, packets_of, plug, sense, twin, watered_field
from support.firmware_rig import Flash, PowerCut, Rig, flipped

WATER = watered_field(30)
CUT = np.inf


@pytest.fixture
def flash(tmp_path):
    flash = Flash(tmp_path / "flash", blocks=160)
    flash.write({})
    return flash


@pytest.fixture
def live(bare_program, flash):
    """Boots the board, lets `first` speak to it, and runs it until these readings end."""

    def live(water, first=None, **options):
        plug(flash, water)
        with Rig(bare_program, flash, **options) as board:
            if first:
                first(board)
            board.run()
            board.last = board.status()
        return board

    return live


def with_level(board):
    sense(board, DRY_AT)


def accepting(level):
    def accept(board):
        board.run()
        assert board.ok("accept", dry_at=level)["accepted"] == "1"

    return accept


def stored(flash):
    return read_stored_run(flash.files())


def test_it_keeps_learning_and_a_reset_loses_none_of_that(live, flash):
    sent = forecasts(live(WATER[:500], with_level))
    early = stored(flash).examples.taught
    sent += forecasts(live(WATER[500:]))
    node = twin(flash)
    assert sent == packets_of(node, np.insert(WATER, 500, CUT)[LESSON:])
    weights = stored(flash).weights.tobytes()
    daily = [taught[-len(weights) :] for taught in (early, stored(flash).examples.taught)]
    assert daily[1] == node.save()[-len(weights) :] and len({weights, *daily}) == 3


def test_no_forecast_spans_a_power_cut_and_they_return_after_a_day(live, flash):
    live(WATER[:500], sense)
    before = flash.image
    assert not forecasts(live(WATER[:24]))
    flash.image = before
    assert len(forecasts(live(WATER[:48]))) == 24


def test_it_says_to_water_now_even_just_after_a_power_cut(live):
    live(WATER[:400], with_level)
    (verdict, _) = live([DRY_AT - 0.5]).seen("verdict")
    assert verdict["text"] == "Now 22.00,\nwater now"


def test_a_power_cut_in_the_lesson_is_marked_as_a_gap_of_unknown_length(live, flash):
    live(WATER[:100], sense)
    live(WATER[100:])
    assert np.array_equal(stored(flash).examples.frames, np.insert(WATER, 100, CUT)[:LESSON])


def test_a_power_cut_at_any_write_between_the_lesson_and_the_forecasts_is_a_gap(
    bare_program, live, flash
):
    live(WATER[: LESSON - 2], sense)
    plug(flash, WATER[LESSON - 1 : LESSON])
    before = flash.image
    with Rig(bare_program, flash) as board:
        board.run()
    counts = []
    for operation in range(1, board.operations, 5):
        flash.image = before
        with pytest.raises(PowerCut), Rig(bare_program, flash, cut=(operation, 1)) as cut:
            cut.run()
        counts.append(len(forecasts(live(WATER[LESSON : LESSON + 26]))))
    assert set(counts) == {26 - 24} and len(counts) > 10


def test_a_power_cut_at_any_write_of_a_days_learning_loses_at_most_that_day(
    bare_program, live, flash
):
    live(WATER[: LESSON + 46], with_level)
    plug(flash, WATER[LESSON + 47 : LESSON + 48])
    before, earlier = flash.image, flash.files()["node"]
    with Rig(bare_program, flash) as board:
        board.run()
    later, found = flash.files()["node"], set()
    for operation in range(1, board.operations, 7):
        flash.image = before
        with pytest.raises(PowerCut), Rig(bare_program, flash, cut=(operation, 2)) as cut:
            cut.run()
        found.add(flash.files()["node"])
        status = live([]).last
        assert set(status["notices"]) == {"sensor"} and exact_float(status["dry_at"]) == DRY_AT
    assert found == {earlier, later} and earlier != later


def test_damaged_progress_is_dropped_whole(live, flash):
    live(WATER[:500], with_level)
    files = flash.files()
    flash.write(files | {"watch": files["watch"][:48] + b"\x7f" * (len(files["watch"]) - 48)})
    node = Forecaster.of(stored(flash))
    assert forecasts(live(WATER[500:560])) == packets_of(node, [CUT, *WATER[500:560]])


def test_damaged_knowledge_is_reported_and_the_lesson_takes_its_place(live, flash):
    live(WATER[:500], with_level)
    flash.write(flash.files() | {"node": flipped(flash.files()["node"], 900)})
    assert "dry level" in live([]).last["notices"]["recovery"]
    assert len(forecasts(live(WATER[500:548]))) >= 24


def test_a_new_run_on_the_stored_lesson_does_not_take_it_for_the_latest_hours(bare_program, flash):
    plug(flash, WATER[:700])
    with Rig(bare_program, flash) as board:
        sense(board)
        while not forecasts(board):
            board.run(polls=20)
        board.start("0000000c", text="stored", overwrite=1)
        sent = len(forecasts(board))
        board.run()
    assert len(forecasts(board)) - sent == 700 - LESSON - sent - 24


def test_the_end_of_a_fault_does_not_hide_the_advice(live):
    texts = [
        e["text"] for e in live([*WATER[:400], np.nan, WATER[401]], with_level).seen("verdict")
    ]
    assert texts[-3] == "Sensor: working again." and "water" in texts[-2]


def test_a_level_is_accepted_and_kept(live, flash):
    assert all(packet[4] == 254 for packet in forecasts(live(WATER[:400], sense)))
    board = live([], accepting(DRY_AT))
    assert exact_float(board.last["dry_at"]) == DRY_AT
    assert all("water" in event["text"] for event in live(WATER[400:460]).seen("verdict")[:-1])
    assert Forecaster.of(stored(flash)).dry_at == DRY_AT


def test_a_field_accepts_only_a_level_and_only_once_it_has_learned(bare_program, live, flash):
    live(WATER[:100], sense)
    with Rig(bare_program, flash) as board:
        assert board.refusal("accept", dry_at=DRY_AT) == "no-model"
    live(WATER[100:LESSON])
    plug(flash, [])
    with Rig(bare_program, flash) as board:
        board.run()
        for fields in ({}, {"seconds": 60}, {"seconds": 60, "dry_at": DRY_AT}, {"dry_at": "dry"}):
            assert board.refusal("accept", **fields) == "bad-request"
        assert "dry_at" not in board.status()
        assert "Accepted" in board.type("accept dry_at=21.5\n")
        assert exact_float(board.status()["dry_at"]) == 21.5


# It rises as it falls, so the readings do not tell which way is wet.
TIDE = (1500 + 200 * np.sin(np.arange(LESSON + 60) * 2 * np.pi / 90)).astype(np.float32)


@pytest.mark.parametrize(("level", "sign"), [(1310.0, 1), (1690.0, -1)])
def test_a_level_tells_which_way_is_wet(live, flash, level, sign):
    live(TIDE, lambda board: sense(board, level))
    assert Forecaster.of(stored(flash)).sign == sign


def test_a_level_that_is_accepted_later_turns_the_node_over(live, flash):
    live(TIDE[:LESSON], lambda board: sense(board, 1310.0))
    node = Forecaster.of(stored(flash), 1690.0)
    live([], accepting(1690.0))
    assert (node.sign, stored(flash).examples.taught) == (-1, node.save())
    assert forecasts(live(TIDE[LESSON:])) == packets_of(node, [CUT, CUT, *TIDE[LESSON:]])


def test_on_a_calibrated_probe_wetter_is_higher_whatever_the_level(live, flash):
    live(TIDE, lambda board: sense(board, 1690.0), mv=(2450, 1020))
    assert Forecaster.of(stored(flash)).sign == twin(flash).sign == 1


@pytest.mark.parametrize("first", [(0, 0), (2450, 1020)])
def test_a_run_keeps_the_scale_on_which_it_began(live, flash, first):
    def scale(board):
        return int(board.last.get("dry_mv", 0)), int(board.last.get("wet_mv", 0))

    assert scale(live(WATER[:100], sense, mv=first)) == first
    assert struct.unpack_from("<4s3I", flash.files()["collected"]) == (b"QPFR", 2, *first)
    for water in (WATER[100:200], WATER[200:400], WATER[400:410]):
        assert scale(live(water, mv=(3000, 900))) == first
    assert (stored(flash).examples.dry_mv, stored(flash).examples.wet_mv) == first
