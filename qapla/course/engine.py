"""The C engine and its export, as the notebooks use them."""

from qapla.engine import HostEngine as HostEngine
from qapla.engine import engine_for as engine_for
from qapla.engine.check import check_c_gradients as check_c_gradients
from qapla.engine.check import check_c_updates as check_c_updates
from qapla.engine.layers import c_layers as c_layers
from qapla.engine.library import load_library as load_library
from qapla.export import PROFILES as PROFILES
from qapla.export import find_profile as find_profile
from qapla.export import plan_memory as plan_memory
from qapla.export.headers import compiled_descriptor as compiled_descriptor
from qapla.export.headers import model_header as model_header
from qapla.prepare import prepare as prepare
