"""Drives the rig: a board whose clock and power are in the test's hands."""

import itertools
import struct
import subprocess
import zlib

from littlefs import LittleFS
from littlefs.context import UserContext

from qapla.board.chip.dump import files_in_dump
from qapla.board.exchanges import input_hash
from qapla.board.frames import EVENT, REQUEST, Decoder, Frame, encode
from qapla.board.stored import read_stored_run
from qapla.model.recipe import Recipe
from support.boards import bits

BLOCK = 4096
TEARS = ("nothing done", "prefix", "random bits")
NO_RUN = "00000000"

# Small, but with every kind of state: three optimiser arrays, an average, both text cursors.
MINIATURE = Recipe(
    name="miniature",
    width=8,
    heads=1,
    feed_forward=8,
    context=4,
    symbols=36,
    norm="rms",
    positions="rotary",
    tied_head=False,
    batch=3,
    steps=64,
    optimiser="muon",
    learning_rate=0.03,
    order="lines",
    headwords=0.3,
    dropout=0.1,
    average=0.9,
    evaluations=4,
)


class PowerCut(Exception):
    pass


class Flash:
    """A LittleFS partition in a file; blank at first."""

    def __init__(self, path, blocks=48):
        self.path = path
        self.image = b"\xff" * (blocks * BLOCK)

    @property
    def image(self):
        return self.path.read_bytes()

    @image.setter
    def image(self, data):
        self.path.write_bytes(data)

    def files(self):
        return files_in_dump(self.image)

    def write(self, files):
        """Replaces the contents by these files."""
        size = self.path.stat().st_size
        context = UserContext(size)
        volume = LittleFS(context, block_size=BLOCK, block_count=size // BLOCK, prog_size=128)
        for name, data in files.items():
            with volume.open(name, "wb") as file:
                file.write(data)
        self.image = bytes(context.buffer)

    def outcome(self):
        """All that must not depend on interruptions, as read by the host's own parsers."""
        run = read_stored_run(self.files())
        return bits(run) | {"state": run.state, "notes": run.notes}


class Rig:
    """One boot. Leaving the `with` block pulls the plug."""

    def __init__(self, program, flash, *, firmware="f1", wait=False, ram=None, cut=None, mv=None):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self._process = subprocess.Popen([program, flash.path, firmware], **pipes)
        self._numbers = itertools.count(1)
        self.events, self.packets = [], []
        self.plain = ["", ""]  # all else that each channel has sent
        self._setup = [("wait",)] * wait + [("ram", ram)] * bool(ram)
        self._setup += [("cut", *cut)] if cut else []
        self._setup += [("scale", *mv)] if mv else []  # a soil probe's, dry and wet

    def __enter__(self):
        for order in [*self._setup, ("boot",)]:
            self.order(*order)
        return self

    def __exit__(self, *_):
        self._end()

    def _end(self):
        self._process.communicate()
        assert self._process.returncode == 0, "the firmware crashed"

    def order(self, word, a=0, b=0, data=b""):
        """The replies that the board sent meanwhile, each with its channel."""
        self._process.stdin.write(f"{word} {a} {b}\n".encode() + data)
        self._process.stdin.flush()
        replies = []
        for line in self._process.stdout:
            if line.startswith(b"#"):
                counts = map(int, line.split()[1:])
                self.operations, self.ms, self.longest_unfed_ms, self.frames = counts
                return replies
            if line.startswith(b"$"):
                self.packets.append(bytes.fromhex(line[1:].decode()))
                continue
            if line.startswith(b"~"):
                self.plain[int(line[1:2])] += bytes.fromhex(line[2:].decode()).decode()
                continue
            line.decode()  # whatever it was sent, a board writes UTF-8
            (frame,) = Decoder().feed(line[1:])
            assert isinstance(frame, Frame), line
            if frame.direction != EVENT:
                replies.append((int(line[:1]), frame))
            elif line.startswith(b"0"):
                self.events.append(frame)
        self._end()
        raise PowerCut

    def send(self, data, channel=0):
        replies = self.order("send", channel, len(data), data)
        assert all(used == channel for used, _ in replies)
        return [frame for _, frame in replies]

    def type(self, keys, channel=0):
        """What a serial monitor shows in answer."""
        self.plain[channel] = ""
        assert not self.send(keys if isinstance(keys, bytes) else keys.encode(), channel)
        return self.plain[channel]

    def press(self, ms):
        """The BOOT button has just been let go after that long, and the board polls once."""
        self.order("press", ms)

    def ask(self, command, /, **fields):
        lines = self.send(encode(REQUEST, next(self._numbers), command, fields))
        assert lines[-1].integer("lines") == len(lines) - 1
        return lines

    def ok(self, command, /, **fields):
        last = self.ask(command, **fields)[-1]
        assert last.word == "ok", last
        return last

    def refusal(self, command, /, **fields):
        last = self.ask(command, **fields)[-1]
        assert last.word == "error", last
        return last["code"]

    def status(self):
        """The fields of all its lines, and the notices by their codes."""
        lines = self.ask("status")
        notices = {}
        for line in lines:
            if line.word == "notice":
                notices[line["code"]] = notices.get(line["code"], "") + line["message"]
        return {k: v for line in lines for k, v in line.fields.items()} | {"notices": notices}

    def start(self, token="0000000a", **fields):
        return self.ok("start", run=token, replaces=self.status()["run"], **fields)

    def run(self, until=2**32 - 1, polls=2**32 - 1):
        """Until that step is done, or there is nothing more to do."""
        self.order("until", until, polls)

    def read(self, name):
        data = b""
        while lines := self.ask("read", name=name, at=len(data), size=65536)[:-1]:
            data += b"".join(line.binary("bytes") for line in lines)
        return data

    def upload(self, content, kind="text", known_as=None):
        """The last line of the board's last answer."""
        name = {kind: known_as or input_hash(content)}
        last = self.ask("upload", size=len(content), **name)[-1]
        while last.word == "ok" and (at := last.integer("have")) < len(content):
            last = self.ask("put", at=at, bytes=content[at : at + 324], **name)[-1]
        return last

    def start_model(self, model, token="0000000b", **fields):
        """The board's refusal of the upload, or else its answer to `start`."""
        if (last := self.upload(model, "model")).word != "ok":
            return last
        order = {"run": token, "replaces": self.status()["run"], "overwrite": 1}
        return self.ask("start", model=input_hash(model), **order, **fields)[-1]

    def generate(self, **fields):
        texts = {}
        for line in self.ask("generate", **fields)[:-1]:
            texts[line["index"]] = texts.get(line["index"], "") + line["text"]
        return list(texts.values())

    def seen(self, word):
        return [event for event in self.events if event.word == word]


def resealed(data):
    """A changed checkpoint, model or record with its checksum mended."""
    return bytes(data[:-4]) + struct.pack("<I", zlib.crc32(data[:-4]))


def patched(data, offset, value):
    return data[:offset] + struct.pack("<I", value) + data[offset + 4 :]


def flipped(data, offset):
    changed = bytearray(data)
    changed[offset] ^= 0x10
    return bytes(changed)
