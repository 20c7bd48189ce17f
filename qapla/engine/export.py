"""The export: C headers, which are written only once the gradients and updates are checked."""

import re
import subprocess
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from qapla.engine.check import check_c_gradients, check_c_updates
from qapla.engine.descriptor import MODEL_FIELDS, TENSOR_FIELDS, Descriptor, Field, stored
from qapla.engine.engine import Engine
from qapla.engine.examples import Examples
from qapla.engine.library import load_library
from qapla.engine.memory import DEFAULT_PROFILE, MemoryPlan, Profile, find_profile, plan_memory
from qapla.files import write_text
from qapla.model.gradient_check import check_gradients
from qapla.model.layout import Layout, make_layout
from qapla.model.recipe import Recipe
from qapla.toolchain.host import build_host

MODEL_HEADER = "qapla_model.h"
CORPUS_HEADER = "qapla_corpus.h"
PROFILE_FILE = "qapla_profile.cmake"  # tells the chip's build which board the plan is for
EXPORT_FILES = (MODEL_HEADER, CORPUS_HEADER, PROFILE_FILE)


@dataclass(frozen=True)
class Export:
    """A model and its examples, planned for a profile. `prepare` makes one."""

    examples: Examples
    plan: MemoryPlan
    profile: Profile

    @property
    def descriptor(self) -> Descriptor:
        return self.plan.descriptor

    @property
    def recipe(self) -> Recipe:
        return self.descriptor.recipe

    @property
    def layout(self) -> Layout:
        return make_layout(self.recipe)

    def is_for(self, recipe: Recipe, examples: Examples, profile: Profile | str | None) -> bool:
        """Whether preparing these would only give this again."""
        same_inputs = examples is self.examples and recipe == self.recipe
        return same_inputs and find_profile(profile) == self.profile

    def headers(self) -> dict[str, str]:
        """Each file's text, by name."""
        image = self.examples.image()
        if len(image) > self.profile.corpus_bytes:
            image = b""  # too many readings to build in: a host sends them
        # A string, not a list of numbers, each of which costs a compiler about 100 bytes of memory.
        rows = (_c_string(image[i : i + 1024]) for i in range(0, len(image) or 1, 1024))
        return {
            MODEL_HEADER: model_header(self.descriptor, self.profile.name),
            CORPUS_HEADER: _render(CORPUS_HEADER, export=self, rows=rows),
            PROFILE_FILE: f"set(QAPLA_PROFILE {self.profile.name})\n",
        }

    def write(self, folder: Path) -> Path:
        for name, text in self.headers().items():
            write_text(folder / name, text)
        return folder


def prepare(recipe: Recipe, examples: Examples, profile: Profile | str | None = None) -> Export:
    """Refuses a recipe that does not fit the profile, or fails a check."""
    recipe, profile = examples.fit(recipe), find_profile(profile)
    plan = plan_memory(recipe, examples, profile)
    examples.verify(recipe)
    check_gradients(recipe)
    check_c_gradients(recipe)
    check_c_updates(recipe)
    descriptor = replace(plan.descriptor, known_answer=Engine(recipe).known_answer())
    return Export(examples, replace(plan, descriptor=descriptor), profile)


def model_header(descriptor: Descriptor, profile: str) -> str:
    model, tensors = descriptor.values()
    return _render(
        MODEL_HEADER,
        recipe=descriptor.recipe,
        layout=make_layout(descriptor.recipe),
        profile=profile,
        training_bytes=sum(load_library().region_bytes(descriptor).values()),
        inference_bytes=sum(load_library().region_bytes(descriptor, training=False).values()),
        model=c_values(MODEL_FIELDS, model),
        tensors=[c_values(TENSOR_FIELDS, tensor) for tensor in tensors],
    )


def trained_header(name: str, descriptor: Descriptor, **values: object) -> dict[str, str]:
    """Its text by name, for a program of the user's."""
    return {name: _render(name, model_header=model_header(descriptor, DEFAULT_PROFILE), **values)}


def compiled_descriptor(folder: Path) -> bytes:
    """What a C compiler makes of the model's header in `folder`."""
    source = Path(__file__).with_name("print_descriptor.c")
    return bytes.fromhex(subprocess.check_output([build_host([source], headers=folder)], text=True))


def choice_constant(field: str, choice: str) -> str:
    return f"QP_{field}_{choice}".upper()


def c_values(fields: Iterable[Field], values: Mapping[str, Any]) -> dict[str, str]:
    def literal(field: Field, value: Any) -> str:
        if field.choices:
            return choice_constant("optimiser" if field.name == "rule" else field.name, value)
        if isinstance(value, str):
            return f"{{{_c_string(value)}}}"  # braces, or g++ before 11.3 refuses the designator
        if field.code == "f":
            return c_float(stored(field, value))
        is_hash = field.code == "I" and field.name not in ("version", "size", "seed")
        return f"{value:#010x}u" if is_hash else f"{value:d}{'u' * (field.code == 'I')}"

    return {field.name: literal(field, values[field.name]) for field in fields}


def _c_string(text: str | bytes) -> str:
    """Octal escapes have a fixed length, so the character after one cannot join it."""
    data = text.encode() if isinstance(text, str) else text
    escaped = re.sub(rb"[^\w ,.:{}+-]", lambda match: b"\\%03o" % match[0][0], data)
    return '"' + escaped.decode().replace("\\042", '\\"') + '"'


def c_float(value: Any) -> str:
    """The shortest decimal that gives this float32."""
    return "NAN" if np.isnan(value) else f"{np.float32(value)!s}f"


def _render(name: str, **values: object) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("qapla.engine"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        string=_c_string,
        c_float=c_float,
        floats=lambda values: map(c_float, values),
        words=lambda data: [f"{word:#x}" for word in np.frombuffer(data, "<u4").tolist()],
        macro=lambda tensor: f"QAPLA_{tensor.replace('.', '_').upper()}",
    )
    return environment.get_template(f"{name}.jinja").render(values)
