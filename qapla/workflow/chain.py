"""The chain of notebooks."""

from collections.abc import Mapping
from pathlib import Path

from qapla.workflow.execution import Execution
from qapla.workflow.notebooks import Notebook, notebooks_in_use
from qapla.workflow.parallel import execute_all


def run_notebook(
    name: str, output: str | Path, parameters: Mapping[str, object] | None = None
) -> None:
    """Execute one notebook, such as `05_embeddings`, and save the result as `output`."""
    execute_all([Execution(Notebook(notebooks_in_use(), name), Path(output), parameters)])
