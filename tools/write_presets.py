"""Writes the descriptors of the node's built-in presets. `make format` runs this."""

from qapla.engine.descriptor import MODEL_FIELDS, TENSOR_FIELDS, Descriptor
from qapla.engine.export import c_values
from qapla.files import write_text
from qapla.model.recipe import Recipe
from qapla.resources import firmware_dir
from qapla.tasks.machine.presets import SIGNALS, VIBRATION
from qapla.tasks.soil.preset import SOIL

PRESETS_FILE = firmware_dir() / "data/node/presets.c"
_START = """\
/* Written by `make format` from the presets for sensors. Do not edit. */
// clang-format off
#include "inside.h"
"""


def presets_source() -> str:
    return "\n".join([_START, *map(_descriptor, (VIBRATION, SOIL, SIGNALS))])


def _descriptor(recipe: Recipe) -> str:
    model, tensors = Descriptor(recipe, 1).values()
    fields = (f".{name} = {value}," for name, value in c_values(MODEL_FIELDS, model).items())
    rows = (f"{{{', '.join(c_values(TENSOR_FIELDS, tensor).values())}}}," for tensor in tensors)
    return "\n".join(
        [
            f"static const struct {{ qp_model model; qp_tensor tensors[{len(tensors)}]; }} "
            f"{recipe.name} = {{{{",
            *(f"    {field}" for field in fields),
            "}, {",
            *(f"    {row}" for row in rows),
            "}};",
            f"const qp_model *const qp_{recipe.name}_preset = &{recipe.name}.model;\n",
        ]
    )


if __name__ == "__main__":
    write_text(PRESETS_FILE, presets_source())
