"""What the page embeds as data. contents.d.ts gives its shape."""

import json
from base64 import b64encode
from dataclasses import replace
from pathlib import Path
from typing import Any

from qapla.board.standin import standin_sources
from qapla.board.stored import init_file
from qapla.decoding import CHARACTER_RULES, DOCUMENTS, LAYOUT_RULES
from qapla.engine.descriptor import Descriptor
from qapla.engine.engine import Engine
from qapla.engine.init import Init
from qapla.errors import QaplaError
from qapla.files import sha256
from qapla.model.presets import PRESETS
from qapla.model.recipe import Recipe
from qapla.progress import progress
from qapla.runs import Run
from qapla.tasks.text.alphabet import MAX_SYMBOLS, Alphabet
from qapla.tasks.text.cleaning import apostrophes
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.engine import HostEngine
from qapla.tasks.text.klingon import klingon_corpus
from qapla.toolchain.cache import cached
from qapla.toolchain.wasm import build_wasm

OFFERED = {
    "quick": "watch it learn from nothing",
    "blend": "best for your own text",
    "sprint": "multiplies in 8 bits",
}
CHECKED_SEEDS = (*range(10), Recipe.seed)
LIMITS = {"least": 1000, "most": 1_000_000, "symbols": MAX_SYMBOLS, "line": 400}
_ALPHABET_SIZES = (32, 48, 64, 96, 128, 256, 512, MAX_SYMBOLS)
# A blend's steps and weight decay depend on the text's length, up to about the last of these.
_LENGTHS = tuple(1000 << doublings for doublings in range(8))


def page_contents(run: Run | None) -> dict[str, Any]:
    saved = _saved_model(run) if run else None
    firmware, klingon = build_wasm(standin_sources("browser")), klingon_corpus()
    return {
        "firmware": _base64(firmware.read_bytes()),
        "klingon": _text(klingon),
        "presets": {name: _preset(PRESETS[name], klingon, firmware) for name in OFFERED},
        "saved": saved,
        "rules": {"characters": CHARACTER_RULES, "layout": LAYOUT_RULES},
        "documents": {start.decode("latin-1"): kind for start, kind in DOCUMENTS.items()},
        "apostrophes": apostrophes(map(chr, range(0x10000))),
        "limits": LIMITS,
    }


def holds_text(run: Run) -> bool:
    return run.recipe.head == "blend"


def _saved_model(run: Run) -> dict[str, Any]:
    """A board predicts only with a text loaded, so it gets the least of one that will do."""
    recipe, corpus = run.recipe, Corpus.of(run.examples)
    if recipe.layers:
        raise QaplaError(
            f"The run {run.name} has layers that exist only in numpy, so no board can run it."
            "\nUse it with qapla.generate in Python, or make the page from another run."
        )
    shown = _placeholder(corpus.alphabet, recipe.context + 1)
    if holds_text(run):
        extra = corpus.extra if recipe.headwords else ""
        shown = replace(shown, train=corpus.train, extra=extra)
    return {
        "model": _model_file(recipe),
        "text": _text(replace(shown, is_stream=corpus.is_stream)),
        "weights": _base64(init_file(Init(run.weights))),
        "seed": recipe.seed,
    }


def _preset(preset: Recipe, klingon: Corpus, firmware: Path) -> dict[str, Any]:
    sized: dict[Recipe, int] = {}
    for size in _ALPHABET_SIZES:
        alphabet = Alphabet(("\n", *map(chr, range(ord(" "), ord(" ") + size - 1))))
        for length in _LENGTHS:
            sized.setdefault(_placeholder(alphabet, length).fit(preset), length)
    return {
        "klingon": _model_file(klingon.fit(preset)),
        "hostWeights": _host_weights(preset, klingon, firmware),
        "sized": [
            {"symbols": recipe.symbols, "length": length, "model": _model_file(recipe)}
            for recipe, length in sized.items()
        ],
    }


def _host_weights(preset: Recipe, corpus: Corpus, firmware: Path) -> dict[str, str]:
    """The hash for each checked seed. `firmware` is named after its sources, the host's too."""

    def train(target: Path) -> None:
        hashes = {}
        with progress(len(CHECKED_SEEDS), f"training {preset.name} on the host", "seed") as bar:
            for seed in CHECKED_SEEDS:
                weights = HostEngine(preset.replace(seed=seed), corpus).train().best_weights
                hashes[seed] = sha256(weights.tobytes())
                bar.update()
        target.write_text(json.dumps(hashes), "ascii")

    key = [firmware.name, _model_file(corpus.fit(preset)), corpus.sha256, CHECKED_SEEDS]
    return dict(json.loads(cached(key, "host-weights.json", train).read_bytes()))


def _placeholder(alphabet: Alphabet, length: int) -> Corpus:
    return Corpus("placeholder", "\n" * length, "\n", "", "", alphabet)


def _text(corpus: Corpus) -> dict[str, Any]:
    return {
        "image": _base64(corpus.image()),
        "alphabet": corpus.alphabet.characters,
        "length": len(corpus.train + corpus.validation + corpus.test),
        "isStream": corpus.is_stream,
    }


def _model_file(recipe: Recipe) -> str:
    descriptor = Descriptor(recipe, pass_windows=1, known_answer=Engine(recipe).known_answer())
    return _base64(descriptor.model_file())


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
