"""The committed notebooks: each agrees with its plain-text source, and has clean outputs."""

import re
import shutil

import nbformat
import pytest
from jupytext import TextFileContentsManager
from nbformat.v4 import new_code_cell, new_notebook, new_output

from qapla.chain.sources import has_tag, notebooks_in, read_notebook
from qapla.resources import firmware_dir, notebooks_dir
from tools.lab import keep_python_version
from tools.renew_notebooks import blemishes, cleaned

each_notebook = pytest.mark.parametrize(
    "notebook", notebooks_in(notebooks_dir()), ids=lambda notebook: notebook.name
)


def inputs(path):
    cells = read_notebook(path).cells
    return [(cell.cell_type, cell.source, cell.metadata.get("tags", [])) for cell in cells]


@each_notebook
def test_a_notebook_agrees_with_its_source(notebook):
    fix = f"run `make notebooks ARGS={notebook.name[:2]}`"
    assert notebook.ipynb.exists(), fix
    assert inputs(notebook.ipynb) == inputs(notebook.source), fix


@each_notebook
def test_a_notebook_is_committed_with_clean_outputs(notebook):
    committed = nbformat.read(notebook.ipynb, 4)
    nbformat.validate(committed)
    assert committed.metadata.kernelspec.name == "python3"
    assert any(cell.get("outputs") for cell in committed.cells)
    assert list(blemishes(committed)) == []


@each_notebook
def test_its_c_listings_are_of_todays_engine(notebook):
    for cell in nbformat.read(notebook.ipynb, 4).cells:
        for output in cell.get("outputs", ()):
            shown = output.get("data", {}).get("text/markdown", "")
            if listing := re.fullmatch(r"From `firmware/(.*)`:\n\n```c\n((?s:.*))\n```", shown):
                source = (firmware_dir() / listing[1]).read_text("utf-8")
                for paragraph in listing[2].split("\n\n"):
                    assert paragraph in source, f"run `make notebooks ARGS={notebook.name[:2]}`"


@each_notebook
def test_opening_and_saving_under_another_python_changes_neither_form(notebook, tmp_path):
    (tmp_path / "src").mkdir()
    files = [notebook.folder / "jupytext.toml", notebook.ipynb, notebook.source]
    copies = [shutil.copy(file, tmp_path / file.relative_to(notebook.folder)) for file in files]
    lab = TextFileContentsManager(root_dir=str(tmp_path))
    lab.pre_save_hook = keep_python_version
    lab.notary.db_file, lab.notary.secret = ":memory:", b"not the user's"
    model = lab.get(notebook.ipynb.name)
    model["content"].metadata.language_info.version = "3.99.0"
    lab.save(model, notebook.ipynb.name)
    for file, copy in zip(files, copies, strict=True):
        assert copy.read_text("utf-8") == file.read_text("utf-8")


@each_notebook
def test_a_notebook_checks_its_parameters_before_anything_else(notebook):
    code = [cell for cell in read_notebook(notebook.source).cells if cell.cell_type == "code"]
    assert not any(has_tag(cell, "parameters") for cell in code[1:])
    assert "\ncheck_parameters()" in code[has_tag(code[0], "parameters")].source


@pytest.mark.parametrize(
    ("output", "keyword"),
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
def test_each_kind_of_blemish_is_found(output, keyword):
    notebook = new_notebook(cells=[new_code_cell("x", execution_count=1, outputs=[output])])
    (found,) = blemishes(notebook)
    assert keyword in found


def test_cleaning_drops_the_link_to_a_report_that_is_not_committed():
    data = {"text/plain": "Wrote it.", "text/html": '<a href="../report.html">it</a>'}
    metadata = {
        "kernelspec": {"name": "python3", "display_name": "3"},
        "language_info": {"name": ""},
    }
    cell = new_code_cell("", outputs=[new_output("display_data", data)])
    (output,) = cleaned(new_notebook(cells=[cell], metadata=metadata)).cells[0].outputs
    assert output.data == {"text/plain": "Wrote it."}


def test_cleaning_removes_what_papermill_adds():
    stamped = {"papermill": {"start_time": "2031-01-02T03:04"}, "tags": []}
    printed = [new_output("stream", text="a"), new_output("stream", text="b")]
    cells = [
        new_code_cell("out = '/home/worf/x'", metadata={"tags": ["injected-parameters"]}),
        new_code_cell("print()", execution_count=2, metadata=stamped, outputs=printed),
    ]
    metadata = {"kernelspec": {"name": "python3", "display_name": "Python 3"}, "papermill": {}}
    metadata["language_info"] = {"name": "python"}
    clean = cleaned(new_notebook(cells=cells, metadata=metadata))
    (cell,) = clean.cells
    assert (cell.metadata, cell.execution_count, [o.text for o in cell.outputs]) == ({}, 1, ["ab"])
    assert list(blemishes(clean)) == []
