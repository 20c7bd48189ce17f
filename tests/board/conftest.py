import pytest

from qapla.board import start_standin
from qapla.engine.export import prepare
from support.boards import TINY, awkward_corpus, stored_files, train


@pytest.fixture(scope="session")
def tiny_export():
    return prepare(TINY, awkward_corpus())


@pytest.fixture(scope="session")
def _undisturbed(tiny_export, tmp_path_factory):
    storage = tmp_path_factory.mktemp("flash")
    with start_standin("virtual", tiny_export, storage) as board:
        run = train(board, tiny_export.recipe, checkpoint_every=25)
    return run, stored_files(storage)


@pytest.fixture
def undisturbed_run(_undisturbed):
    """The tiny recipe's run on the virtual board, with nothing going wrong."""
    return _undisturbed[0]


@pytest.fixture
def undisturbed_files(_undisturbed):
    return dict(_undisturbed[1])


@pytest.fixture
def board(tiny_export, tmp_path):
    with start_standin("virtual", tiny_export, tmp_path / "flash é") as started:
        yield started
