"""Seeded mutations for the firmware's parsers, under address and undefined-behaviour sanitizers.

Checksums are mended after mutating, or nothing would get past them. The rig fails a test if the
firmware crashes, or writes a line that is too long, badly framed or not UTF-8.
"""

import collections
import dataclasses
import random
import struct
import zlib

import pytest

from qapla.board.frames import REQUEST, encode
from qapla.export.corpus_image import corpus_image, text_hash
from support.firmware_rig import Rig, patched, resealed

seeds = pytest.mark.parametrize(
    "seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(1, 21))]
)

EDGES = [0, 1, 2, 4, 36, 37, 64, 65, 1024, 0xD800, 0x10FFFF, 0x110000, 10**7, 2**28, 2**31]
EDGES += [2**31 - 1, 2**32 - 1, 2**32 - 8, 0x7F800000, 0x7FC00000, 0xFF800000]
SPLINTERS = [b" ", b"=", b'"', b"%", b"%0", b"%00", b"%C3", b"*", b"/", b"\0", b"\r", b"\xff"]
SPLINTERS += [b"\xc0\x80", b"\xed\xa0\x80", b"\xf0\x9d", b"9" * 12, b" a=1" * 20, b"A" * 500]


def mutated(dice, data, *, keep_size=False):
    for _ in range(dice.choice([1, 1, 2, 5])):
        at, kind = dice.randrange(len(data) + 1), dice.randrange(3)
        piece = [dice.randbytes(1), dice.choice(SPLINTERS), b""][kind]
        replaced = len(piece) if keep_size else dice.choice([0, 1, 1, 8])
        data = (data[:at] + piece + data[at + replaced :])[: len(data) if keep_size else None]
    return data


def with_odd_field(dice, data, start, end):
    offset = dice.randrange(start, min(end, len(data) - 3), 4)
    (old,) = struct.unpack_from("<I", data, offset)
    return patched(data, offset, dice.choice([dice.choice(EDGES), old + 1, old - 1]) % 2**32)


def random_request(dice, token, image):
    def number():
        return dice.choice([dice.randrange(70), dice.choice(EDGES)])

    text, at = f"{text_hash(image):08x}", dice.randrange(0, len(image), 324)
    start = {"run": f"{dice.getrandbits(32):08x}", "replaces": token, "steps": number()}
    start |= {"text": dice.choice(["builtin", "stored", "upload"]), "samples": dice.randrange(3)}
    start |= {flag: dice.randrange(2) for flag in ("overwrite", "resume", "continue")}
    start |= {"learning_rate": 10.0 ** dice.randint(-40, 38), "checkpoint_every": number()}
    name = dice.choice(["run", "text", "history", "best", "checkpoint", "screen", "recipe"])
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
    image = corpus_image(dataclasses.replace(corpus, **short))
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


def is_sound(image, symbols=36, context=4):
    """docs/formats.md's rules for a corpus image, written out again."""
    count, fold, *sizes, about = struct.unpack_from("<11I", image, 16)
    if not 2 <= count <= symbols or count <= fold < 2**32 - 1:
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
    dice, original, accepted = random.Random(seed), corpus_image(corpus), 0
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
            assert started == is_sound(image), case
            if started:
                accepted += 1
                board.run()
                assert board.status()["state"] == "finished"
    assert 25 < accepted < 475


@seeds
def test_stored_files(sanitized_program, flash, half_done, seed):
    dice, states = random.Random(seed), set()
    for _ in range(200):
        name = dice.choice(["checkpoint1"] * 4 + ["run", "run", "best", "history", "boots"])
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
