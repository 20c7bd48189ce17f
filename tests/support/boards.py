"""Small runs on stand-in boards, independent of the presets, and a board that follows a script."""

import contextlib
import dataclasses
import random
import socket
import tempfile
import threading
from functools import partial
from pathlib import Path

import numpy as np

from qapla.board import Board
from qapla.board.frames import REPLY, Decoder, Frame, encode
from qapla.board.link import Link
from qapla.board.ports import open_port
from qapla.board.standin import BoardProcess, standin_command
from qapla.model.recipe import Recipe
from qapla.tasks.text.load import corpus_from_text

# Whatever means something to the protocol, a terminal or printf, and UTF-8 of every length.
AWKWARD_WORDS = ["@<1", "ok", '"q"', "%40", "%s", "*0", "a=b", "\\n", "čŋ", "中", "𝔸", "o'"]

TINY = Recipe(
    name="tiny",
    width=16,
    heads=2,
    feed_forward=32,
    context=8,
    symbols=32,
    batch=2,
    steps=60,
    optimiser="adamw",
    learning_rate=0.01,
    evaluations=3,
)


def awkward_corpus(seed=0, words=AWKWARD_WORDS, lines=200, **options):
    choose = random.Random(seed).choices
    text = "\n".join(" ".join(choose(words, k=4)) for _ in range(lines))
    return corpus_from_text(text, 'awkward "@%" č', **options)


def command_with(kind, first, options=("--wait",)):
    """Runs a stand-in that has the export `first` built in, if there is one."""
    with tempfile.TemporaryDirectory() as scratch:
        return standin_command(kind, [first.write(Path(scratch))] if first else [], options)


def launch_standin(kind, first, storage, options=("--wait",)):
    """The board alone, with its port not yet open."""
    return BoardProcess(command_with(kind, first, options), storage)


def finish(board):
    for _ in board.follow():
        pass
    return board.pull()


def train(board, recipe, **options):
    board.start(recipe, **options)
    return finish(board)


def wait_for_step(board, step):
    while board.status().step < step:
        pass


def ever_longer(recipe):
    """For a test that must interrupt a run, which on a busy machine may be over before it can."""
    for factor in (1, 4, 16, 64):
        yield recipe.replace(steps=recipe.steps * factor)
    raise AssertionError("every run ended before it could be interrupted")


def bits(run):
    """What must be the same, to the bit, on every board and after any interruption."""
    return {
        "steps": run.history.steps.tolist(),
        "losses": run.history.losses.view(np.uint32).tolist(),
        "validation": [(each.step, each.val_bpc) for each in run.evaluations],
        "best": (run.best_step, run.val_bpc, run.test_bpc),
        "weights": run.weights.tobytes(),
        "samples": (run.samples, run.stage_samples),
    }


def everything(run):
    """The whole of a BoardRun, in a form that == compares."""
    fields = {field.name: getattr(run, field.name) for field in dataclasses.fields(run)}
    return fields | {"history": None} | bits(run)


def stored_files(storage):
    return {path.name: path.read_bytes() for path in storage.iterdir()}


def impatient_board(port, patience=20):
    """A client that repeats its requests at once, so that a bad cable costs a test little time."""
    return Board(Link(port, partial(open_port, port), patience=patience, retry_seconds=0.01))


def reply(request, *lines, **ok):
    """The bytes of a whole answer. Each line is a word and its fields."""
    answer = [*lines, ("ok", ok | {"lines": len(lines)})]
    return b"".join(encode(REPLY, request.number, word, fields) for word, fields in answer)


@contextlib.contextmanager
def scripted_board(answer):
    """The port of a board that sends back `answer(request)`, for one connection."""

    def serve():
        decoder = Decoder()
        with contextlib.suppress(OSError), listener.accept()[0] as host:
            while data := host.recv(4096):
                for request in decoder.feed(data):
                    assert isinstance(request, Frame)
                    host.sendall(answer(request))

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield f"socket://127.0.0.1:{listener.getsockname()[1]}"
