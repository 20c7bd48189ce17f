"""`qapla init`: a new workspace, and an old one brought up to date."""

import os
import tarfile
from pathlib import Path

import nbformat
import pytest
from nbformat.v4 import new_code_cell

from qapla.chain.sources import COURSE, EXERCISE, Notebook, has_tag, notebooks_in, read_notebook
from qapla.resources import notebooks_dir
from support.commands import contents, qapla, refusal

OLD_WORKSPACE = Path(__file__).parents[1] / "fixtures" / "f34b38e" / "workspace.tar.xz"
ANSWERS = {
    "02_checking_gradients": ["da = dy / b"],
    "04_linear_and_relu": ["dw1 = x.T @ dh  # at last", None, "dx = dy / (1 +"],
    "06_norms": [None, "dx = dy - mean(dy)"],
}


@pytest.fixture
def old(workspace):
    """The notebooks folder of a workspace that release f34b38e made."""
    with tarfile.open(OLD_WORKSPACE) as archive:
        archive.extractall(workspace, filter="data")
    return workspace / "notebooks"


def cells(path, exercises):
    return [c.source for c in read_notebook(path).cells if has_tag(c, EXERCISE) == exercises]


def stubs(name):
    return cells(Notebook(notebooks_dir(), name).ipynb, exercises=True)


def replace_exercises(notebook, texts):
    """Save the .ipynb alone, as an editor without jupytext does."""
    document = nbformat.read(notebook.ipynb, 4)
    document.cells = [cell for cell in document.cells if not has_tag(cell, EXERCISE)]
    document.cells += [new_code_cell(text, metadata={"tags": [EXERCISE]}) for text in texts]
    nbformat.write(document, notebook.ipynb)
    os.utime(notebook.source, (0, 0))


def assert_a_second_init_changes_nothing(workspace):
    before = contents(workspace)
    assert qapla("init", workspace).err == ""
    assert contents(workspace) == before


def test_a_new_workspace_has_the_whole_course(workspace):
    assert qapla("init", "mine", "--json").json == {"folder": str(workspace / "mine")}
    notebooks = notebooks_in(workspace / "mine" / "notebooks")
    assert [(each.name, len(each.forms)) for each in notebooks] == [(name, 2) for name in COURSE]
    assert_a_second_init_changes_nothing(workspace / "mine")


def test_an_old_workspace_gets_todays_notebooks_with_its_answers(workspace, old):
    own = old / "07b_mine.ipynb"
    own.write_text("mine")
    before = contents(old)
    report = qapla("init", ".").err
    for name, answers in ANSWERS.items():
        assert name in report
        for path in (Notebook(old, name).ipynb, Notebook(old, name).source):
            today = Notebook(notebooks_dir(), name).ipynb
            assert cells(path, exercises=False) == cells(today, exercises=False)
            for cell, stub, answer in zip(cells(path, True), stubs(name), answers, strict=True):
                assert answer in cell if answer else cell == stub
    for path, data in before.items():
        kept = old / "replaced" / path.relative_to(old)
        assert data == (kept if kept.exists() else path).read_bytes()
    assert own.exists()
    assert_a_second_init_changes_nothing(workspace)


def test_overwrite_gives_blank_exercises_and_keeps_the_old_copies(old):
    qapla("init", ".", "--overwrite")
    for name in ANSWERS:
        assert [cells(path, True) for path in Notebook(old, name).forms] == [stubs(name)] * 2
    assert "at last" in (old / "replaced/src/04_linear_and_relu.py").read_text(encoding="utf-8")


def test_the_answer_saved_last_wins_and_a_blank_never_does(old):
    notebook = Notebook(old, "06_norms")
    first, second = stubs(notebook.name)
    replace_exercises(notebook, [first, second.replace("...", "0")])
    answered_in_ipynb = Notebook(old, "02_checking_gradients")
    answered_in_ipynb.source.touch()
    os.utime(answered_in_ipynb.ipynb, (0, 0))
    qapla("init", ".")
    assert cells(notebook.source, True) == [first, second.replace("...", "0")]
    assert "da = dy / b" in cells(answered_in_ipynb.source, True)[0]


def test_moved_split_and_half_typed_cells_are_matched_and_a_stranger_is_reported(workspace, old):
    notebook = Notebook(old, "06_norms")
    first, second = stubs(notebook.name)
    halves = first.replace("...", "dy").rsplit("\n\n\n", 1)
    half_typed = f'{second}\n"""A note'
    replace_exercises(notebook, [half_typed, *halves, "stranger = 1"])
    assert "stranger" in qapla("init", ".").err
    assert [cells(path, True) for path in notebook.forms] == [[*halves, half_typed]] * 2
    assert_a_second_init_changes_nothing(workspace)


def test_an_up_to_date_notebook_keeps_its_answers_and_outputs_in_place(workspace):
    qapla("init", ".")
    notebook = Notebook(workspace / "notebooks", "06_norms")
    document = nbformat.read(notebook.ipynb, 4)
    for cell in document.cells:
        if has_tag(cell, EXERCISE):
            cell.source, cell.execution_count = cell.source.replace("...", "dy"), 7
    nbformat.write(document, notebook.ipynb)
    os.utime(notebook.source, (0, 0))
    assert_a_second_init_changes_nothing(workspace)


@pytest.mark.parametrize("damage", [b"{}", b"\xff"])
def test_a_damaged_form_is_kept_and_the_other_gives_the_answers(old, damage):
    notebook = Notebook(old, "06_norms")
    notebook.ipynb.write_bytes(damage)
    (old / "07_attention.ipynb").write_bytes(damage)
    assert "07_attention" in qapla("init", ".").err
    assert "dy - mean(dy)" in cells(notebook.ipynb, True)[1]
    assert (old / "replaced" / notebook.ipynb.name).read_bytes() == damage


def test_a_file_in_a_folders_place_is_refused(workspace):
    (workspace / "notebooks").write_text("mine")
    assert "not a folder" in refusal("init", ".")
