"""The board as a person finds it in a serial monitor."""

import pytest

from qapla.board.frames import REQUEST, encode
from qapla.tasks.text.engine import HostEngine
from support.firmware_rig import MINIATURE


@pytest.fixture
def board(boot):
    with boot() as trained:
        trained.run()
        yield trained


@pytest.fixture(scope="module")
def sample(corpus):
    engine = HostEngine(MINIATURE, corpus)
    weights = engine.train().best_weights

    def lines(prompt, count=1, temperature=0.8, **order):
        texts = engine.sample(
            count, prompt=prompt, weights=weights, temperature=temperature, **order
        )
        return "".join(f"{text}\r\n" for text in texts)

    return lines


@pytest.mark.parametrize("enter", ["\r", "\n", "\r\n"])
def test_a_prompt_is_echoed_and_continued_anew_each_time(board, sample, enter):
    for seed in range(3):
        shown = "".join(board.type(key) for key in f"ok č中{enter}")
        assert shown == f"ok č中\r\n{sample('ok č中', seed=seed)}> "


@pytest.mark.parametrize(
    ("keys", "echo"),
    [
        ("o𝔸\bk", "o𝔸\b \bk"),
        ("\x7f\x7fokč\x7f", "okč\b \b"),
        ("ab\x15ok", "ab\b \b\b \bok"),
        ("o\x1b[A\x1b[1;5D\x1bOPk", "ok"),
        (b"\x00\xffo\xe4\x07\xc2\x9bk\xf0\x9d", "ok"),
        ("ok@\b", "ok"),
        ("ok@\x01>\b", "ok@\b \b"),
    ],
    ids=["backspace", "delete", "ctrl-u", "arrows", "noise", "unshown", "damaged frame"],
)
def test_a_line_can_be_edited(board, sample, keys, echo):
    assert board.type(keys) == echo
    assert board.type("\r") == f"\r\n{sample('ok', seed=0)}> "


@pytest.mark.parametrize("prompt", ["o@k @", " ok ", "ok " * 150])
def test_a_prompt_is_taken_as_typed(board, sample, prompt):
    assert board.type(f"{prompt}\n") == f"{prompt}\r\n{sample(prompt, seed=0)}> "


def test_generate_takes_fields_as_people_write_them(board, sample):
    typed = 'Generate  prompt="ok o" count=3 temperature=1.5 seed=7 length=9 '
    expected = sample("ok o", 3, 1.5, seed=7, length=9)
    assert board.type(f"{typed}\r") == f"{typed}\r\n{expected}> "


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("", "or help"),
        ("help", "generate"),
        (" HELP ", "erase"),
        ("status", "state=finished"),
        ("bench steps=1", "step_us="),
        ("help me", "alphabet"),
        ("generate prompt='ok ok'", "double quotes"),
        ("generate temperature=warm", "temperature"),
        ("generate colour=1", "colour"),
        ("o" * 2000, "ooo"),
    ],
    ids=lambda text: text[:20],
)
def test_answers_are_plain(board, typed, words):
    _, answer = board.type(f"{typed}\r").split("\r\n", 1)
    assert words in answer and answer.endswith("\r\n> ")
    assert "lines=" not in answer and "\n" not in answer.replace("\r\n", "")


def test_a_refused_prompt_is_answered_with_the_alphabet(board, corpus):
    listed = board.type("okZ\r").partition("It has: ")[2].removesuffix("\r\n> ")
    assert listed == "".join(corpus.alphabet.characters).replace("\n", "")


def test_a_typed_percent_sign_is_no_escape(board, sample):
    typed = 'generate prompt="10%41%"'
    assert board.type(f"{typed}\r") == f"{typed}\r\n{sample('10%41%', seed=0)}> "


def test_ctrl_c_stops_a_long_answer(board, sample):
    typed = "generate count=1000 length=10000"
    assert board.type(f"{typed}\r\nabc\x03").startswith(f"{typed}\r\n> abc")
    assert board.type("ok\r") == f"ok\r\n{sample('ok', seed=1)}> "


def test_a_board_with_no_model_says_so(boot):
    with boot(wait=True) as board:
        assert "no model" in board.type("ok\r")


def test_a_typed_line_cannot_start_or_erase(board, flash):
    before, token = flash.files(), board.status()["run"]
    for typed in (f"erase run={token}", f"start run=00000001 replaces={token} overwrite=1"):
        assert "cannot be typed" in board.type(f"{typed}\r")
    assert flash.files() == before


def test_events_keep_out_of_a_persons_way(boot, flash, undisturbed):
    def hears_events():
        board.events.clear()
        board.order("poll", 300)
        return bool(board.events)

    with boot() as board:
        board.type("ok\r", channel=1)
        assert hears_events()
        board.type("o")
        assert not hears_events()
        board.status()
        assert hears_events()
        board.type("ok\r")
        board.run()
        board.order("pace", 500_000)
        assert hears_events()  # the person has gone
    assert flash.outcome() == undisturbed


@pytest.mark.parametrize("first", ["ok\r", "\n", "ss=2.3456/40161e4f*ca060a09\n", "09\n"])
def test_a_port_that_echoes_does_not_keep_the_board_talking(board, first):
    shown = first
    for _ in range(3):
        shown = board.type(shown)
    assert shown == ""
    board.order("poll", 1500)
    assert "generate" in board.type("help\r")


def test_frames_are_not_echoed_and_damaged_ones_get_no_answer(board):
    frame = encode(REQUEST, 1, "status", {})
    assert board.send(frame)[-1].word == "ok" and board.plain == ["", ""]
    assert board.type(frame.replace(b"tat", b"tot")) == ""
    assert board.type(b"@!0 busy*00000000\r\n") == ""
    assert board.type(frame[1:]) == frame[1:-1].decode() + "\r\n"
