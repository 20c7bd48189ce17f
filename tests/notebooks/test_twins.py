"""The committed notebooks: each agrees with its plain-text twin, and has clean outputs."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_notebook, new_output

from qapla.resources import notebooks_dir
from qapla.workflow.notebooks import has_tag, notebooks_in, read_notebook
from qapla.workflow.twins import blemishes, cleaned

each_notebook = pytest.mark.parametrize(
    "notebook", notebooks_in(notebooks_dir()), ids=lambda notebook: notebook.name
)


def inputs(path):
    cells = read_notebook(path).cells
    return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in cells]


@each_notebook
def test_a_notebook_agrees_with_its_twin(notebook):
    cure = f"run `make notebooks ARGS={notebook.name[:2]}`"
    assert notebook.ipynb.exists(), cure
    assert inputs(notebook.ipynb) == inputs(notebook.source), cure


@each_notebook
def test_a_notebook_is_committed_with_clean_outputs(notebook):
    committed = nbformat.read(notebook.ipynb, 4)
    nbformat.validate(committed)
    assert committed.metadata.kernelspec.name == "python3"
    assert any(cell.get("outputs") for cell in committed.cells)
    assert list(blemishes(committed)) == []


@each_notebook
def test_a_notebook_checks_its_parameters_before_anything_else(notebook):
    code = [cell for cell in read_notebook(notebook.source).cells if cell.cell_type == "code"]
    assert not any(has_tag(cell, "parameters") for cell in code[1:])
    assert "\ncheck_parameters()" in code[has_tag(code[0], "parameters")].source


@pytest.mark.parametrize(
    ("output", "told"),
    [
        (new_output("stream", text="saved in /home/worf/results"), "a local path"),
        (new_output("stream", text=r"saved in C:\Users\worf"), "a local path"),
        (new_output("stream", text=" 40%|####  | 4/10"), "a progress bar"),
        (new_output("stream", text="RuntimeWarning: overflow"), "a warning"),
        (new_output("stream", name="stderr", text="hm"), "an error or a warning"),
        (new_output("stream", text="at 2031-01-02 03:04"), "a timestamp"),
        (new_output("display_data", {"text/plain": "<Line2D at 0x7f00aa11>"}), "address"),
        (new_output("display_data", {"application/vnd.jupyter.widget-view+json": {}}), "kernel"),
        (new_output("display_data", {"image/png": "A" * 800_000}), "limit"),
    ],
)
def test_each_kind_of_blemish_is_found(output, told):
    notebook = new_notebook(cells=[new_code_cell("x", execution_count=1, outputs=[output])])
    (found,) = blemishes(notebook)
    assert told in found


def test_cleaning_removes_what_papermill_adds():
    stamped = {"papermill": {"start_time": "2031-01-02T03:04"}, "tags": []}
    printed = [new_output("stream", text="a"), new_output("stream", text="b")]
    cells = [
        new_code_cell("out = '/home/worf/x'", metadata={"tags": ["injected-parameters"]}),
        new_code_cell("print()", execution_count=2, metadata=stamped, outputs=printed),
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}, "papermill": {}}
    clean = cleaned(new_notebook(cells=cells, metadata=metadata))
    (cell,) = clean.cells
    assert (cell.metadata, cell.execution_count, [o.text for o in cell.outputs]) == ({}, 1, ["ab"])
    assert list(blemishes(clean)) == []
