"""Seeded mutations for the firmware's parsers, under address and undefined-behaviour sanitizers.

Checksums are recomputed after mutating, or nothing would get past them. The rig fails a test if the
firmware crashes, or writes a line that is too long, badly framed or not UTF-8.
"""

import collections
import dataclasses
import random
import struct
import zlib

import pytest

from qapla.board.frames import REQUEST, Decoder, Frame, encode
from qapla.engine.descriptor import MODEL_FIELDS
from qapla.engine.examples import text_hash
from support.firmware_rig import Rig, patched, resealed
from support.mutation import EDGES, SPLINTERS, mutated, with_odd_field

seeds = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 21))]
)


def random_request(dice, token, image):
    def number():
        return dice.choice([dice.randrange(70), dice.choice(EDGES)])

    text, at = f"{text_hash(image):08x}", dice.randrange(0, len(image), 324)
    start = {"run": f"{dice.getrandbits(32):08x}", "replaces": token, "steps": number()}
    start |= {"text": dice.choice(["builtin", "stored", "upload"]), "samples": dice.randrange(3)}
    start |= {flag: dice.randrange(2) for flag in ("overwrite", "resume", "continue")}
    start |= {"learning_rate": 10.0 ** dice.randint(-40, 38), "checkpoint_every": number()}
    start |= {"weights": text} if dice.random() < 0.1 else {}
    name = dice.choice(
        ["run", "text", "history", "best", "checkpoint", "screen", "recipe", "model", "parent"]
    )
    generate = {"prompt": dice.choice(["", 'ok "q" %中', "𝔸" * 100]), "length": dice.randrange(9)}
    requests = [
        ("status", {}),
        ("start", start),
        ("pulled", {"run": token}),
        ("erase", {"run": dice.choice([token, "00000001", "00000002"])}),
        ("read", {"name": name, "at": number(), "size": number()}),
        ("generate", generate | {"temperature": 10.0 ** dice.randint(-44, 38), "first": number()}),
        ("upload", {"size": len(image), "text": text}),
        *[("put", {"text": text, "at": at, "bytes": image[at : at + 324]})] * 3,
        ("probe", {"step": number()}),
        ("bench", {"steps": dice.choice([1, *[0] * 9])}),
    ]
    return encode(REQUEST, dice.randint(1, 2**32 - 1), *dice.choice(requests))


@seeds
def test_commands(sanitized_program, flash, undisturbed, corpus, seed):
    dice, endings = random.Random(seed), collections.Counter()
    short = {"train": corpus.train[:40] + "\n", "validation": "ok\n", "test": "o\n"}
    image = dataclasses.replace(corpus, **short).image()
    with Rig(sanitized_program, flash) as board:
        token = board.status()["run"]
        for _ in range(4000):
            line = random_request(dice, token, image)
            if dice.random() < 0.6:
                body = mutated(dice, line[1:-10])
                line = b"@%s*%08x\n" % (body, zlib.crc32(body))
            if dice.random() < 0.1:
                line = mutated(dice, line)
            for reply in board.send(line, channel=dice.randrange(2)):
                endings[reply.fields.get("code", reply.word)] += 1
            token = board.seen("state")[-1]["run"]
        board.ok("erase", run=board.status()["run"])
        board.start()
        board.run()
    assert flash.outcome() == undisturbed
    assert {"ok", "bad-request", "stale", "missing", "data", "sample", "layer"} <= set(endings)


@seeds
def test_stray_bytes(sanitized_program, flash, undisturbed, seed):
    """Noise, typing and damaged frames leave the run alone, and a host is still understood."""
    dice = random.Random(seed)
    banner = b"ESP-ROM:esp32s3-20210327\r\nrst:0x1 (POWERON),boot:0x8 (SPI_FAST_FLASH_BOOT)\r\n"
    keys = [
        b"\r",
        b"\n",
        b"\b",
        b"\x7f",
        b"\x1b[",
        b"@",
        b"@>",
        b"<",
        b"ok ",
        "č𝔸".encode(),
        banner,
    ]
    keys += [b"help", b"status", b"generate ", b"length=3 ", b"temperature=", b".5", b"erase "]
    with Rig(sanitized_program, flash, wait=True) as board:
        board.start(checkpoint_every=8)
        fields = {"run": "00000001", "replaces": "0000000a", "overwrite": 1}
        frames = [
            encode(REQUEST, 7, "start", fields),
            encode(REQUEST, 8, "erase", {"run": "0000000a"}),
        ]
        for _ in range(1500):
            frame = dice.choice(frames)
            damaged = mutated(dice, frame)
            stray = dice.choice(
                [
                    b"" if frame[:-1] in damaged else damaged,
                    frame[dice.randint(1, 4) : dice.choice([-10, -1])] + b"\n",
                    frame[:-10] + b"\n",
                    dice.randbytes(dice.choice([3, 700])),
                    mutated(dice, b"".join(dice.choices(keys + SPLINTERS, k=4))) + b"\r",
                ]
            )
            channel = dice.randrange(2)
            board.order("pace", dice.choice([1000, 1000, 1_000_000]))
            assert not board.send(stray, channel)
            assert (
                board.send(encode(REQUEST, 9, "read", {"name": "run"}), channel)[-1]["run"]
                == "0000000a"
            )
            board.plain[channel] += "\n"  # on the wire, that reply parts this echo from the next
        board.run()
    assert flash.outcome() == undisturbed
    shown = "".join(board.plain)
    assert all(words in shown for words in ("cannot be typed", "alphabet", "\b \b"))
    assert not any(isinstance(line, Frame) for line in Decoder().feed(shown.encode()))


def is_valid(image, symbols=36, context=4):
    """docs/formats.md's rules for a corpus image, written out again."""
    count, fold, *sizes, about, flags = struct.unpack_from("<12I", image, 16)
    if flags or not 2 <= count <= symbols or count <= fold < 2**32 - 1:
        return False
    at = 64 + 4 * count
    if at + sum(sizes[:4]) + about != len(image) or sizes[7] > sizes[3]:
        return False
    try:
        alphabet, texts = image[64:at].decode("utf-32-le"), []
        for size in sizes[:4]:
            texts.append(image[at : at + size].decode())
            at += size
    except UnicodeError:
        return False
    if not sizes[7]:
        texts[3] = ""  # with no characters, the extra text is not read
    used = set("".join(texts))
    return (
        alphabet[0] == "\n"
        and len(set(alphabet)) == count
        and "\0" not in used | set(alphabet)
        and (fold < count or used <= set(alphabet))
        and [len(text) for text in texts] == sizes[4:]
        and all(text.endswith("\n") for text in texts[: 4 if texts[3] else 3])
        and len(texts[0]) > context
    )


@seeds
def test_corpus_images(sanitized_program, flash, corpus, seed):
    dice, original, accepted = random.Random(seed), corpus.image(), 0
    with Rig(sanitized_program, flash) as board:
        for case in range(1, 501):
            image = patched(original, 20, dice.choice([3, 2**32 - 1]))
            if dice.random() < 0.5:
                image = with_odd_field(dice, image, 16, dice.choice([64, 200]))
            else:
                image = image[:16] + mutated(dice, image[16:], keep_size=dice.random() < 0.9)
            image = patched(patched(image, 8, len(image)), 12, text_hash(image))
            order = {"run": f"{case:08x}", "replaces": board.status()["run"], "overwrite": 1}
            started = (
                board.upload(image).word == "ok"
                and board.ask("start", text="upload", steps=2, samples=0, **order)[-1].word == "ok"
            )
            assert started == is_valid(image), case
            if started:
                accepted += 1
                board.run()
                assert board.status()["state"] == "finished"
    assert 25 < accepted < 475


@seeds
def test_descriptors(sanitized_program, flash, export, undisturbed, seed):
    """Whatever the board accepts, it must also train without a fault."""
    dice, endings = random.Random(seed), collections.Counter()
    original, size = export.descriptor.model_file(), len(bytes(export.descriptor))
    with Rig(sanitized_program, flash, ram=400_000) as board:
        for case in range(1, 601):
            if dice.random() < 0.8:
                model = with_odd_field(
                    dice, original, 0, dice.choice([4 * len(MODEL_FIELDS), size])
                )
            else:
                model = original[:16] + mutated(dice, original[16:], keep_size=dice.random() < 0.7)
            if dice.random() < 0.95:
                model = patched(model, 12, zlib.crc32(model[16:size]))
            before = board.status()["run"]
            answer = board.start_model(model, f"{case:08x}", steps=2, samples=1)
            endings[answer.fields.get("code", "ok")] += 1
            assert board.status()["run"] == (f"{case:08x}" if answer.word == "ok" else before)
            board.run(polls=150)
            if answer.word == "ok":
                board.ask("probe", step=1)
                board.run(polls=20)
                board.ask("probe", step=1)  # which sends the tensors' names
                board.ask("probe", step=0)
        board.ok("erase", run=board.status()["run"])
        board.start()
        board.run()
    assert flash.outcome() == undisturbed
    assert endings["ok"] > 30 and endings["bad-model"] > 200


@seeds
def test_stored_files(sanitized_program, flash, half_done, seed):
    dice, states = random.Random(seed), set()
    for _ in range(200):
        name = dice.choice(
            ["checkpoint1"] * 4 + ["run", "run", "best", "history", "boots", "model0"]
        )
        data = half_done[name]
        if name == "history" or dice.random() < 0.25:
            data = mutated(dice, data[: dice.choice([None, None, dice.randrange(200)])])
        else:
            data = with_odd_field(dice, data, 0, 176)
        files = half_done | {name: data}
        if name == "run" and len(data) > 164:
            data = patched(data, 20, zlib.crc32(data[64:160])) if dice.random() < 0.5 else data
        if name == "history":
            marked = patched(files["checkpoint1"], 56, len(data))
            files["checkpoint1"] = resealed(patched(marked, 60, zlib.crc32(data)))
        else:
            files[name] = resealed(data)
        flash.write(files)
        with Rig(sanitized_program, flash) as board:
            board.run(polls=dice.choice([40, 40, 400]))
            states.add(board.status()["state"])
            board.ask("generate", length=3)
            for readable in ("screen", "history", "best", "run"):
                board.ask("read", name=readable, size=400)
    assert {"training", "foreign"} <= states
