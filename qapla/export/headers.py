"""Renders the two C headers. The same inputs always give the same bytes, and never a weight."""

import json
import math
import re

import jinja2
import numpy as np

from qapla.corpus import Corpus
from qapla.export.corpus_image import corpus_image
from qapla.export.memory import APP_BYTES, ENGINE_REGIONS, MemoryPlan
from qapla.model.layout import make_layout
from qapla.model.recipe import Recipe

MODEL_HEADER = "qapla_model.h"
CORPUS_HEADER = "qapla_corpus.h"


def model_header(recipe: Recipe, plan: MemoryPlan, profile: str) -> str:
    layout = make_layout(recipe)
    names = {tensor.name for tensor in layout.tensors}
    return _render(
        MODEL_HEADER,
        recipe=recipe,
        layout=layout,
        plan=plan,
        profile=profile,
        app_bytes=APP_BYTES,
        regions=[plan[name] for name in ENGINE_REGIONS],
        weight=lambda name: _offset_macro(name) if name in names else "QP_ABSENT",
        place=lambda name: plan.activations.places[name].offset,
    )


def corpus_header(recipe: Recipe, corpus: Corpus, known_answer: int) -> str:
    image = corpus_image(corpus)
    return _render(
        CORPUS_HEADER,
        corpus=corpus,
        known_answer=known_answer,
        recipe_json=json.dumps(recipe.to_dict(), separators=(",", ":")),
        size=len(image),
        # Numbers, not a string: no text can then end a literal or a comment, or form a trigraph.
        rows=(",".join(map(str, image[i : i + 32])) for i in range(0, len(image), 32)),
    )


def _offset_macro(name: str) -> str:
    return f"QAPLA_{name.replace('.', '_').upper()}"


def _c_string(text: str) -> str:
    """Octal escapes have a fixed length, so the character after one cannot join it."""
    escaped = re.sub(rb"[^\w ,.:{}+-]", lambda match: b"\\%03o" % match[0][0], text.encode())
    return '"' + escaped.decode().replace("\\042", '\\"') + '"'


def _c_float(value: float) -> str:
    """The shortest decimal that gives this float32. C allows no literal that underflows."""
    return f"{np.float32(value if value > 1e-30 else 0)!s}f"


def _render(name: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qapla.export"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        string=_c_string,
        float=_c_float,
        bool=lambda value: "true" if value else "false",
        product=math.prod,
    )
    return environment.get_template(f"{name}.jinja").render(values)
