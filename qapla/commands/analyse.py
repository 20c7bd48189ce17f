"""Comparing and examining a run that was trained earlier."""

from pathlib import Path

from qapla.analysis.report import render_report
from qapla.chain.chain import execute_stage, executed_names, stages
from qapla.chain.sources import COMPARING, Notebook
from qapla.runs import Run, names
from qapla.runs.claim import locked
from qapla.runs.earlier import run_record


def analyse(run: Run | str | Path) -> Run:
    """Execute the notebooks that follow training on a run's folder, and write its report."""
    run = Run.of(run)
    _, training, after = stages(run.recipe.head)
    _ = Notebook(training.folder, COMPARING).document  # it writes the report, so must be there
    written = (names.CURVES["host"], names.CURVES["numpy"], names.REPORT, *executed_names(after))
    record = run_record(run.path)
    record.refuse_collisions(run.path / name for name in written)
    with locked(run.path):
        record.save()
        execute_stage(after, run.path, {"run": str(run.path)}, skip_done=False)
        if run.recipe.layers:  # the notebooks' kernels did not have their code
            run.write_file(names.REPORT, render_report(run))
    return run
