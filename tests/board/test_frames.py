import re
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from qapla.board.frames import REPLY, Decoder, Frame, encode, exact_float
from qapla.resources import checkout_dir

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=100)
values = st.integers(0, 2**64) | st.text(max_size=20) | st.binary(max_size=30)
fields = st.dictionaries(st.sampled_from(["text", "at", "val_bpc"]), values)
lines = st.builds(encode, st.just(REPLY), st.integers(1, 2**32 - 1), st.just("ok"), fields)


def frames_in(data):
    return [item for item in Decoder().feed(data) if isinstance(item, Frame)]


def test_the_manuals_example_lines_decode():
    manual = (checkout_dir() / "docs/protocol.md").read_bytes()
    examples = re.findall(rb"^ +(@.*\n)", manual, re.MULTILINE)
    assert len(frames_in(b"".join(examples))) == len(examples) > 0


@seeded
@given(st.text(max_size=80), st.binary(max_size=200), st.floats(width=32, allow_nan=False))
def test_values_survive_exactly(text, data, number):
    line = encode(REPLY, 7, "ok", {"text": text, "bytes": data, "loss": number})
    (frame,) = Decoder().feed(line)
    assert (frame["text"], frame.binary("bytes")) == (text, data)
    assert struct.pack("f", exact_float(frame["loss"])) == struct.pack("f", number)
    assert line.count(b"@") == line.count(b"\n") == 1


@seeded
@given(st.lists(st.tuples(st.binary(max_size=40), lines), max_size=4), st.integers(1, 50))
def test_frames_are_found_in_noise_however_it_is_cut(parts, size):
    stream = b"".join(noise + line for noise, line in parts)
    decoder = Decoder()
    items = [i for at in range(0, len(stream), size) for i in decoder.feed(stream[at : at + size])]
    expected = [frames_in(line)[0] for _, line in parts]
    assert [item for item in items if isinstance(item, Frame)] == expected
    assert all(item.isprintable() for item in items if isinstance(item, str))


@seeded
@given(lines, st.data())
def test_a_damaged_line_is_never_another_frame(line, data):
    start = data.draw(st.integers(0, len(line) - 1))
    end = data.draw(st.integers(start, start + 4))
    damaged = line[:start] + data.draw(st.binary(max_size=4)) + line[end:]
    assert frames_in(damaged + b"\n") in ([], frames_in(line))


def test_endless_noise_is_not_hoarded():
    decoder = Decoder()
    log = [line for _ in range(100) for line in decoder.feed(b"x" * 3000)]
    assert len(log) == 50
    assert not decoder.unfinished
    assert len(decoder.feed(encode(REPLY, 1, "ok", {}))) == 1


@pytest.mark.parametrize("value", ["", "2.5", "2.5/4020", "2.5/zzzzzzzz"])
def test_a_float_needs_its_bits(value):
    with pytest.raises(ValueError):
        exact_float(value)
