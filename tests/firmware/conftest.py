import dataclasses
import functools

import pytest

from qapla.engine.export import prepare
from qapla.toolchain.host import SANITIZER_FLAGS
from support.boards import AWKWARD_WORDS, awkward_corpus
from support.firmware_build import build_rig
from support.firmware_rig import MINIATURE, Flash, Rig


@pytest.fixture(scope="session")
def corpus():
    return dataclasses.replace(awkward_corpus(lines=60), extra="ok\nčŋ\n中\n")


@pytest.fixture(scope="session")
def other_corpus(corpus):
    """Other text, whose alphabet extends the first's."""
    return awkward_corpus(1, [*AWKWARD_WORDS, "zé"], lines=60, base_alphabet=corpus.alphabet)


@pytest.fixture(scope="session")
def export(corpus):
    return prepare(MINIATURE, corpus)


@pytest.fixture(scope="session")
def program(export):
    return build_rig(export)


@pytest.fixture(scope="session")
def bare_program():
    return build_rig(None)


@pytest.fixture(scope="session")
def planned_ram(export):
    """Just what the run needs, so that there is none to spare for the best weights."""
    return export.plan.memory_bytes - export.plan["application"].bytes


@pytest.fixture(scope="session")
def sanitized_program(export):
    return build_rig(export, SANITIZER_FLAGS)


@pytest.fixture
def flash(tmp_path):
    return Flash(tmp_path / "flash")


@pytest.fixture
def boot(program, flash):
    return functools.partial(Rig, program, flash)


@pytest.fixture(scope="session")
def undisturbed(program, tmp_path_factory):
    """The outcome of the header's run, left alone."""
    flash = Flash(tmp_path_factory.mktemp("undisturbed") / "flash")
    with Rig(program, flash) as board:
        board.run()
    return flash.outcome()


@pytest.fixture(scope="session")
def half_done(program, tmp_path_factory):
    """The files of that run, begun by a host and cut at step 45, with checkpoints at 20 and 40."""
    flash = Flash(tmp_path_factory.mktemp("half_done") / "flash")
    with Rig(program, flash, wait=True) as board:
        board.start(checkpoint_every=20)
        board.run(until=45)
    return flash.files()
