"""The picture, the font, and the I2C bytes that carry them to the glass."""

import re
import subprocess
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from qapla.resources import firmware_dir
from qapla.toolchain.host import SANITIZER_FLAGS, build_host
from support.decoder import decode, needs_node
from support.field import DRY_AT, LESSON, plug, sense, watered_field
from support.firmware_rig import Flash, Rig

CURVE = np.s_[11:27, 80:]
TEXT = np.s_[30:]
LATIN = [chr(code) for code in (*range(0x21, 0x7F), *range(0xA1, 0x180))]
GREEK = [*map(chr, range(0x3B1, 0x3CF)), *"ΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩάέήί"]
CYRILLIC = [chr(code) for code in range(0x400, 0x460)]


@pytest.fixture(scope="module")
def probe():
    app = firmware_dir() / "app"
    sources = [Path(__file__).with_name("screen_probe.c"), app / "base/utf8.c"]
    return build_host([*sources, *sorted(app.glob("screen/*.c"))], flags=SANITIZER_FLAGS)


def run(probe, *arguments, given=b"", status=0):
    result = subprocess.run([probe, *map(str, arguments)], input=given, capture_output=True)
    assert (result.returncode, result.stderr) == (status, b"")
    return [bytes.fromhex(line) for line in result.stdout.decode().split()]


def pixels(pages):
    pages = np.frombuffer(bytes(pages), np.uint8).reshape(8, 1, -1)
    return np.unpackbits(pages, axis=1, bitorder="little").reshape(64, -1).astype(bool)


def frame(probe, step=312, steps=750, loss=1.8234, seconds=32, notice="", curve=(), text=b""):
    return run(probe, "draw", step, steps, loss, seconds, notice, *curve, given=text)[0]


def draw(probe, **view):
    return pixels(frame(probe, **view))


def lines(probe, texts):
    return [pixels(pages) for pages in run(probe, "lines", given="\n".join(texts).encode())]


def shows(picture, probe, words):
    """Whether the words stand anywhere in the picture, with nothing touching either end."""
    [line] = lines(probe, [words])
    rows, columns = np.nonzero(line)
    ink = np.pad(line[rows.min() : rows.max() + 1, : columns.max() + 1], ((0, 0), (2, 2)))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(picture, 2), ink.shape)
    return bool((windows == ink).all(axis=(2, 3)).any())


@pytest.mark.parametrize("script", [LATIN, GREEK, CYRILLIC], ids=["Latin", "Greek", "Cyrillic"])
def test_every_letter_of_a_script_has_a_glyph_of_its_own(probe, script):
    missing, *glyphs = lines(probe, ["語", *script])
    drawn = {}
    for character, glyph in zip(script, glyphs, strict=True):
        assert glyph.any() and not np.array_equal(glyph, missing), character
        if character.isalnum():
            drawn.setdefault(glyph.tobytes(), []).append(character)
    assert [same for same in drawn.values() if len(same) > 1] in ([], [["Ð", "Đ"]])


@pytest.mark.parametrize("pair", ["Il", "I1", "l1", "l|", "Ii", "qQ", "qg", "O0", "nŋ", "tŧ", "dđ"])
def test_letters_that_are_often_confused_differ_by_several_pixels(probe, pair):
    one, other = lines(probe, pair)
    assert (one ^ other).sum() >= 3


def test_a_caron_sits_above_an_unchanged_letter(probe):
    plain, accented = lines(probe, "cč")
    assert (accented & plain).sum() == plain.sum()
    assert np.argwhere(accented & ~plain).tolist() == [[7, 1], [7, 3], [8, 2]]


def test_combining_accents_give_the_composed_letter(probe):
    text = "čžñōąíïệ"
    composed, decomposed = lines(probe, [text, unicodedata.normalize("NFD", text)])
    assert np.array_equal(composed, decomposed)


def test_what_the_font_lacks_is_one_box_a_character(probe):
    unknown, boxes = lines(probe, ["語😀\x01", "□□□"])
    assert boxes.any() and np.array_equal(unknown, boxes)


def test_shows_step_loss_time_and_text(probe):
    picture = draw(probe, text=b"tlhIngan Hol Dajatlh'a'? Heghlu'meH QaQ jajvam.")
    for words in ("step 312/750", "loss 1.82 nats", "32 s left", "Heghlu'meH QaQ jajvam."):
        assert shows(picture, probe, words), words
    assert not shows(picture, probe, "loss 1.83 nats")


@pytest.mark.parametrize(
    ("seconds", "words"),
    [(119, "119 s left"), (150, "3 min left"), (7200, "2 h left"), (180_000, "2 d left")],
)
def test_time_left_has_a_fitting_unit(probe, seconds, words):
    assert shows(draw(probe, seconds=seconds), probe, words)


@pytest.mark.parametrize("loss", [2.888, 8888, -2.888])
def test_the_loss_and_its_unit_keep_clear_of_the_curve(probe, loss):
    assert not draw(probe, loss=loss)[11:27, 78:].any()


def test_a_loss_below_zero_is_shown_and_drawn(probe):
    picture = draw(probe, loss=-0.416, curve=np.linspace(-0.1, -2, 32))
    assert shows(picture, probe, "loss -0.42 nats")
    assert picture[CURVE][:, :32].argmax(axis=0)[[0, -1]].tolist() == [0, 15]


def test_a_notice_never_cuts_a_number_short(probe):
    picture = draw(probe, step=123_456, steps=1_000_000, notice="flash full")
    left = picture[0].argmax()
    assert shows(picture[:10, :left], probe, "123456")
    assert shows(~picture[:10, left:], probe, "flash full")


def test_the_curve_falls_with_the_loss_and_stops_where_the_run_is(probe):
    curve = draw(probe, curve=np.linspace(3.5, 1.5, 32))[CURVE]
    heights = curve[:, :32].argmax(axis=0)
    assert curve[:, :32].any(axis=0).all() and not curve[:, 32:].any()
    assert (heights[0], heights[-1]) == (0, 15) and (np.diff(heights) >= 0).all()


def test_a_word_longer_than_a_line_goes_on_in_the_next(probe):
    text = draw(probe, text=b"m" * 200)[TEXT]
    [one] = lines(probe, ["m"])
    assert text.sum() == 3 * 21 * one.sum()


@pytest.mark.parametrize("loss", ["nan", "inf", "-inf", "1e38", "-3e3"])
def test_any_float_is_drawn(probe, loss):
    most = 2**32 - 1
    picture = draw(
        probe, step=most, steps=most, seconds=most, loss=loss, curve=[2, loss, 9999] * 16
    )
    assert shows(picture, probe, "loss ?")


def test_any_bytes_are_drawn(probe):
    noise = np.random.default_rng(0).integers(1, 256, 4000, dtype=np.uint8).tobytes()
    assert len(run(probe, "lines", given=noise + b"\n\xf0\x9f\n\xc4")) > 2
    assert draw(probe, notice="a notice far too long for the screen " * 3, text=noise)[TEXT].any()


class Controller:
    """An SH1106 or SSD1306, as far as the commands go that each of them knows."""

    def __init__(self, kind):
        self.ram = np.random.default_rng(1).integers(0, 256, (8, 132 if kind == "sh1106" else 128))
        own = (0xAD,) if kind == "sh1106" else (0x8D, 0x20)
        self.with_argument = {0xD5, 0xA8, 0xD3, 0xDA, 0x81, *own}
        self.alone = {0xAE, 0xAF, 0x40, 0xA1, 0xC8, 0xA4, 0xA6, *([0x2E] if 0x8D in own else [])}
        self.settings, self.page, self.column = {}, 5, 77

    def write(self, control, *body):
        if control == 0x40:
            assert self.column + len(body) <= self.ram.shape[1]
            self.ram[self.page, self.column : self.column + len(body)] = body
            self.column += len(body)
            return
        assert control == 0x00
        commands = iter(body)
        for command in commands:
            if command in self.with_argument:
                self.settings[command] = next(commands)
            elif 0xB0 <= command <= 0xB7:
                self.page = command - 0xB0
            elif command < 0x10:
                self.column = self.column & 0xF0 | command
            elif command < 0x20:
                self.column = self.column & 0x0F | (command & 0x0F) << 4
            else:
                assert command in self.alone, hex(command)
                self.settings[command] = True


@pytest.mark.parametrize(
    ("kind", "offset", "own_settings"),
    [
        ("sh1106", 2, {0xAD: 0x8B}),
        ("sh1106", 0, {0xAD: 0x8B}),
        ("ssd1306", 0, {0x8D: 0x14, 0x20: 0x02}),
    ],
)
def test_the_i2c_bytes_decode_to_the_picture(probe, kind, offset, own_settings):
    drawn = frame(probe, notice="finished", curve=np.linspace(3, 1, 48), text="Čálán ŋ".encode())
    *writes, last = run(probe, "send", kind, offset, 100, given=drawn.hex().encode())
    controller = Controller(kind)
    for write in writes:
        controller.write(*write)

    assert 0xAF not in controller.settings and last == b"\x00\xaf"  # dark until the noise has gone
    expected = {0xA8: 0x3F, 0xD3: 0, 0xDA: 0x12, 0x40: True, 0xA1: True, 0xC8: True, **own_settings}
    assert expected.items() <= controller.settings.items()
    ram = pixels(controller.ram.astype(np.uint8))
    assert np.array_equal(ram[:, offset : offset + 128], pixels(drawn))
    assert ram.sum() == pixels(drawn).sum()


@pytest.mark.parametrize("acknowledged", [0, 1, 7])
def test_sending_stops_when_the_panel_does_not_answer(probe, acknowledged):
    writes = run(probe, "send", "sh1106", 2, acknowledged, given=b"00" * 1024, status=1)
    assert len(writes) == acknowledged + 1


@pytest.mark.parametrize(
    "advice", ["water in over a week (166 hours or more)", "water in about 166 hours (100 or more)"]
)
def test_the_longest_advice_fits(probe, advice):
    picture = draw(probe, notice="watching", text=f"Now 2999.99,\n{advice}".encode())
    assert all(shows(picture, probe, word) for word in ("2999.99,", "water", "more)"))


@needs_node
def test_the_screen_the_serial_line_and_the_packet_give_one_advice(probe, bare_program, tmp_path):
    flash, said = Flash(tmp_path / "flash", blocks=160), {}
    flash.write({})
    plug(flash, watered_field(30))
    with Rig(bare_program, flash) as board:
        sense(board, DRY_AT)
        while len(board.packets) < 30 * 24 - LESSON - 20:
            board.run(polls=10)
            if board.packets:
                packet, line = board.packets[-1], board.seen("verdict")[-1]
                said[packet] = line["text"], pixels(board.read("screen"))
    for decoded, (text, picture) in zip(decode(said), said.values(), strict=True):
        now, advice = re.fullmatch(r"Now (.*),\n(.*)", text).groups()
        assert advice == decoded["data"]["text"]
        assert float(now) == pytest.approx(decoded["data"]["now"], abs=0.006)
        assert np.array_equal(picture[TEXT], draw(probe, text=text.encode())[TEXT])
    assert any(re.search(r"in about \d+ hours \(\d+ to \d+\)", text) for text, _ in said.values())


def test_a_run_says_whether_it_started_from_scratch(boot, probe):
    def says_so(board):
        board.run()
        band = pixels(board.read("screen"))[31:41]
        return shows(~band & band[0], probe, "not from scratch")  # dark words on a lit ground

    with boot(wait=True) as board:
        board.start()
        assert not says_so(board)
        board.start("0000000b", overwrite=1, **{"continue": 1})
        assert says_so(board)
