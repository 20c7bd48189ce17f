"""Writing a run's report, with only the notebooks that follow training."""

from pathlib import Path

from qapla.runs import Run, names
from qapla.runs.claim import locked
from qapla.runs.manifest import run_record


def analyse(run: Run | str | Path) -> Run:
    """Execute the notebooks that follow training on a run's folder, and write its report."""
    from qapla.analysis.report import render_report
    from qapla.chain import sources, stages

    run = Run.of(run)
    _, training, after = stages.notebooks_for(run.recipe)
    _ = sources.Notebook(training.folder, sources.COMPARING).document  # it writes the report
    written = (
        names.CURVES["host"],
        names.CURVES["numpy"],
        names.REPORT,
        *stages.executed_names(after),
    )
    record = run_record(run.path)
    record.refuse_collisions(run.path / name for name in written)
    with locked(run.path):
        record.save()
        stages.execute_stage(after, run.path, {"run": str(run.path)}, skip_done=False)
        if run.recipe.layers:  # the notebooks' kernels did not have their code
            run.write_file(names.REPORT, render_report(run))
    return run
