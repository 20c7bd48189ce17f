"""A short run of the real chain, as a user starts it."""

import json
import re

import nbformat
import numpy as np
import pytest

from qapla.chain.sources import has_tag, notebooks_in
from qapla.chain.stages import run_notebook
from qapla.resources import notebooks_dir
from qapla.runs import Run
from support.commands import qapla, spawn


def test_run_executes_every_notebook_and_writes_the_report(tiny, trained):
    process = spawn("run", "--recipe", tiny, "--out", "résultat 1", "--json")
    out, err = process.communicate()
    assert process.returncode == 0, err
    run = Run("résultat 1")
    result = json.loads(out)
    assert [result["comparison"][source]["passed"] for source in ("host", "numpy")] == [True, True]
    assert (result["folder"], result["val_bpc"]) == (str(run.path), run.manifest["val_bpc"])
    assert run.manifest["weights_sha256"] == trained.manifest["weights_sha256"]

    executed = sorted(run.path.glob("notebooks/*.ipynb"))
    assert [int(path.name[:2]) for path in executed] == list(range(19))
    for path in executed:
        assert re.search(rf"{path.stem} +100%", err)
        code = [cell for cell in nbformat.read(path, 4).cells if cell.cell_type == "code"]
        assert all(bool(cell.execution_count) != has_tag(cell, "exercise") for cell in code)
        assert not [out for cell in code for out in cell.outputs if out.get("name") == "stderr"]

    board, host, numpy = (run.curve(source)["loss"] for source in ("board", "host", "numpy"))
    assert np.array_equal(board, host)
    assert np.abs(board - numpy)[:20].max() < 1e-4
    report = (run.path / "report.html").read_text(encoding="utf-8")
    assert "data:image/png" in report and not re.search(r'src="(?!data:)', report)
    assert r"href=\"../report.html\"" in executed[17].read_text(encoding="utf-8")


@pytest.mark.slow
def test_run_on_own_text_and_again_from_its_folder(tiny, own_text):
    qapla("run", "--recipe", tiny, "--corpus", own_text, "--fold-rare", "--out", "first")
    own_text.unlink()
    assert "The bits match" in qapla("run", "--from", "first").out


@pytest.mark.slow
@pytest.mark.parametrize("name", [notebook.name for notebook in notebooks_in(notebooks_dir())])
def test_each_notebook_runs_alone_in_an_empty_folder(name):
    run_notebook(name, "out.ipynb")
    assert nbformat.read("out.ipynb", 4).metadata.papermill.exception is None
