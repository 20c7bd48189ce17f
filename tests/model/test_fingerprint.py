"""Telling a user's code from other code, and putting its state back."""

import os
import subprocess
import sys

import pytest

from qapla.model.fingerprint import Survey
from qapla.model.snapshot import restoring

IMPORTS = """
import abc, collections, dataclasses, enum, functools, logging, math, random, types, typing
import numpy as np
"""
# Each defines `opt`, whose result depends on the number 0.25.
SETTINGS = {
    "constant": "def opt(): return 0.25",
    "lambda": "opt = lambda: np.sign(1) * 0.25",
    "default": "def opt(b=0.25): return b",
    "keyword": "def opt(*, b=0.25): return b",
    "global": "B = 0.25\ndef opt(): return [B for _ in 'a']",
    "helper": "def helper(): return 0.25\ndef opt(): return helper()",
    "closure": "opt = (lambda b: lambda: b)(0.25)",
    "partial": "opt = functools.partial(math.sqrt, 0.25)",
    "array": "a = np.zeros(5000)\na[2500] = 0.25\ndef opt(): return a.sum()",
    "set": "s = {'a', 'b', 'c', 0.25}\ndef opt(): return [x in {'d', 'e', 'f'} for x in s]",
    "cached": "@functools.cache\ndef opt(): return 0.25",
    "handler": "def opt():\n try: return np.nope\n except AttributeError: return 0.25",
    "namespace": "c = types.SimpleNamespace(b=0.25)\ndef opt(): return c.b",
    "module": "c = types.ModuleType('config')\nc.b = 0.25\ndef opt(): return c.b",
    "logger": "log = logging.getLogger('x')\ndef opt(): log.debug(0.25)",
    "method": "class A:\n def f(self): return self.b\na = A()\na.b = 0.25\nopt = a.f",
    "base": "class A(abc.ABC):\n b = 0.25\nclass B(A):\n def __call__(s): return s.b\nopt = B()",
    "static": "class A:\n __call__ = staticmethod(lambda: 0.25)\nopt = A()",
    "property": "class A:\n @property\n def b(self): return 0.25\nopt = lambda: A().b",
    "dataclass": "@dataclasses.dataclass\nclass A:\n b: float\nopt = lambda a=A(0.25): a.b",
    "tuple": "class A(typing.NamedTuple):\n b: float\nopt = lambda a=A(0.25): a.b",
    "enum": "class A(enum.Enum):\n B = 0.25\nopt = lambda: A.B.value",
    "ours": "from qapla.model.optimisers.clip import clip\nopt = lambda: clip(np.ones(2), 1, 0.25)",
}
# Each defines `opt`, whose result changes with every call.
STATES = {
    "global": "n = 0\ndef opt():\n global n\n n += 1\n return n",
    "new global": "def opt():\n global n\n try: n += 1\n except NameError: n = 0\n return n",
    "cell": "def f(n):\n def g():\n  nonlocal n\n  n += 1\n  return n\n return g\nopt = f(0)",
    "default": "def opt(seen=[]):\n seen.append(1)\n return len(seen)",
    "attribute": "def opt():\n opt.n = getattr(opt, 'n', 0) + 1\n return opt.n",
    "array": "m = {'a': np.zeros(2)}\ndef opt():\n m['a'] += 1\n return m['a'].sum()",
    "defaultdict": "m = collections.defaultdict(float)\ndef opt():\n m[1] += 1\n return m[1]",
    "deque": "q = collections.deque([], 9)\ndef opt():\n q.append(1)\n return len(q)",
    "class": "class A:\n n = 0\n def __call__(self):\n  A.n += 1\n  return A.n\nopt = A()",
    "slots": "@dataclasses.dataclass(slots=True)\nclass A:\n n: int = 0\n"
    " def __call__(self):\n  self.n += 1\n  return self.n\nopt = A()",
    "generator": "opt = np.random.default_rng(1).normal",
    "legacy": "opt = np.random.RandomState(1).normal",
    "random": "opt = random.Random(1).random",
}


def defined(source):
    """As in a notebook, where the imports are in a cell of their own."""
    exec(IMPORTS, scope := {"__name__": "__main__"})
    exec(source, scope)
    return scope["opt"]


@pytest.mark.parametrize("source", SETTINGS.values(), ids=SETTINGS)
def test_an_edit_changes_the_digest_and_use_or_a_comment_does_not(source):
    survey = Survey(opt := defined(source))
    opt()
    assert survey.doubt is None
    assert survey.digest == Survey(opt).digest == Survey(defined(f"# note\n\n{source}")).digest
    assert survey.digest != Survey(defined(source.replace("0.25", "0.5"))).digest


def test_a_script_in_another_process_has_the_same_digests(tmp_path):
    show = "from qapla.model.fingerprint import Survey\nprint(Survey(opt).digest)"
    script = tmp_path / "script.py"
    script.write_text("\n".join([IMPORTS, *(f"{each}\n{show}" for each in SETTINGS.values())]))
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    theirs = subprocess.check_output([sys.executable, script], env=environment, text=True).split()
    ours = {name: Survey(defined(source)).digest for name, source in SETTINGS.items()}
    assert dict(zip(SETTINGS, theirs, strict=True)) == ours


@pytest.mark.parametrize(
    "source",
    [
        "import os\ndef opt(): return os.environ['BETA']",
        "def opt(): return np.load('beta.npy')",
        "def opt():\n import my_settings\n return my_settings.BETA",
        "rates = (x for x in [1, 2])\ndef opt(): return next(rates)",
        "opt = np.frompyfunc(lambda x: x, 1, 1)",
    ],
)
def test_what_cannot_be_seen_is_doubted(source):
    assert Survey(defined(source)).doubt


@pytest.mark.parametrize("source", STATES.values(), ids=STATES)
def test_state_is_seen_and_put_back(source):
    survey = Survey(opt := defined(source))
    assert survey.doubt is None
    with restoring(survey):
        first = [opt(), opt()]
        assert first[0] != first[1] and Survey(opt).digest != survey.digest
    assert Survey(opt).digest == survey.digest
    assert [opt(), opt()] == first
