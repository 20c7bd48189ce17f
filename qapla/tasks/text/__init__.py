"""Text: predicting the next character, of Klingon or of the user's own files."""

import math
from pathlib import Path
from typing import Any

from qapla.engine.export import prepare, trained_header
from qapla.errors import QaplaError
from qapla.model.arrays import Tensors
from qapla.model.presets import PRESETS, QUICK
from qapla.model.recipe import SYMBOL_HEADS, Recipe
from qapla.options import Options, listed
from qapla.progress import say
from qapla.tasks.task import Baseline, Earlier, Task, Trained
from qapla.tasks.text.alphabet import MAX_SYMBOLS
from qapla.tasks.text.baselines import strongest
from qapla.tasks.text.corpus import PARTS, Corpus
from qapla.tasks.text.engine import HostEngine, NumpyTextModel
from qapla.tasks.text.formats import DESCRIPTION, corpus_from_image, load_saved_corpus, save_corpus
from qapla.tasks.text.growing import alphabet_of, grow
from qapla.tasks.text.klingon import klingon_corpus
from qapla.tasks.text.load import load_corpus
from qapla.tasks.text.overlap import without_overlap

KLINGON = "klingon"


class TextTask(Task[Corpus]):
    name = "text"
    heads = SYMBOL_HEADS
    presets = (QUICK, *(preset for preset in PRESETS.values() if preset is not QUICK))
    options = ("corpus", "encoding", "fold_rare", "unwrap", "split", "shares", "validation", "test")
    folder = "text"
    files = (DESCRIPTION, *(f"{part}.txt" for part in PARTS))
    loss_unit = "bits per character"
    notebooks = ("01_corpus", "18_what_it_learned")
    sketch = "generate"

    def read(self, recipe: Recipe, options: Options) -> Corpus:
        files = [KLINGON] if options.corpus is None else list(map(str, listed(options.corpus)))
        if options.corpus is not None and (KLINGON not in files or Path(KLINGON).is_file()):
            return load_corpus(
                files, capacity=recipe.symbols or MAX_SYMBOLS, **self._reading(options)
            )
        if files[1:]:
            raise QaplaError(
                "Klingon is split already, so it cannot be combined with another --corpus."
            )
        return self.reuse(klingon_corpus(), options)

    def read_upload(
        self, recipe: Recipe, options: Options, earlier: Corpus | None
    ) -> tuple[Recipe, Corpus]:
        capacity = recipe.vocabulary if earlier or options.fold_rare else MAX_SYMBOLS
        corpus = load_corpus(
            options.corpus, capacity=capacity, earlier=earlier, **self._reading(options)
        )
        if len(corpus.alphabet) > recipe.vocabulary:
            say(
                f"The model grows to hold the text's {len(corpus.alphabet):,} different characters."
            )
            recipe = recipe.replace(symbols=None)
        return corpus.fit(recipe), corpus

    def adapt(
        self, earlier: Earlier, recipe: Recipe, examples: Corpus, options: Options
    ) -> tuple[Recipe, Corpus, Tensors]:
        files = options.files("corpus")
        if options.fold_rare and files and all(map(Path.is_file, files)):
            # Read again, so that no character which the model knows is folded.
            examples = load_corpus(files, base=alphabet_of(earlier), **self._reading(options))
        return grow(earlier, recipe, examples)

    def _reading(self, options: Options) -> dict[str, Any]:
        return {name: getattr(options, name) for name in self.options[1:]}

    def reuse(self, stored: Corpus, options: Options) -> Corpus:
        asked = options.stated(("shares", "validation", "test"))
        if asked := asked + ["split"] * (options.split not in (None, stored.split)):
            raise QaplaError(
                f"The text {stored.name} is split already, so it cannot be combined with "
                f"--{asked[0]}.\nName text files with --corpus. A run has its own in text/."
            )
        return stored if stored.is_klingon else without_overlap(stored)

    def save(self, examples: Corpus, folder: Path) -> None:
        save_corpus(examples, folder)

    def load(self, folder: Path) -> Corpus:
        """A folder may leave Klingon out, since that can be built again."""
        return load_saved_corpus(folder) if folder.exists() else klingon_corpus()

    def from_image(self, image: bytes) -> Corpus:
        return corpus_from_image(image)

    def engine(self, recipe: Recipe, examples: Corpus) -> HostEngine:
        return HostEngine(recipe, examples)

    def examiner(self, recipe: Recipe, examples: Corpus) -> NumpyTextModel:
        return NumpyTextModel(recipe, examples)

    def guessing_bits(self, recipe: Recipe, examples: Corpus) -> float:
        return math.log2(recipe.vocabulary)

    def baseline(self, recipe: Recipe, examples: Corpus) -> Baseline:
        best = strongest(recipe, examples)
        return Baseline(best.name, best.validation.mean)

    def sketch_headers(self, run: Trained | None) -> dict[str, str]:
        recipe, corpus = (run.recipe, Corpus.of(run.examples)) if run else (QUICK, klingon_corpus())
        if recipe.head == "blend":
            raise QaplaError(
                "The run is a blend, which needs its whole text's counts beside its weights.\n"
                "Use a run of quick, classic or best."
            )
        return trained_header(
            "qapla_trained.h",
            prepare(recipe, corpus).descriptor,
            alphabet=list(corpus.alphabet.characters),
            weights=run.weights if run else HostEngine(recipe, corpus).train().best_weights,
        )

    def sections(self, run: Trained) -> list[object]:
        from qapla.tasks.text.report import text_sections  # matplotlib is slow to import

        return text_sections(run)
