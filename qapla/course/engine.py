"""The C engine and its export, as the notebooks use them."""

from qapla.engine.check import check_c_gradients as check_c_gradients
from qapla.engine.check import check_c_updates as check_c_updates
from qapla.engine.engine import Engine
from qapla.engine.examples import Examples
from qapla.engine.export import compiled_descriptor as compiled_descriptor
from qapla.engine.export import model_header as model_header
from qapla.engine.export import prepare as prepare
from qapla.engine.layers import c_layers as c_layers
from qapla.engine.library import load_library as load_library
from qapla.engine.memory import PROFILES as PROFILES
from qapla.engine.memory import find_profile as find_profile
from qapla.engine.memory import plan_memory as plan_memory
from qapla.model.recipe import Recipe
from qapla.tasks import task_of
from qapla.tasks.text.engine import HostEngine as HostEngine


def engine_for(recipe: Recipe, examples: Examples) -> Engine:
    """The C engine, set to train on any task's examples."""
    return task_of(recipe).engine(recipe, examples)
