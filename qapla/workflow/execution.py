"""One execution of one notebook by papermill, which another thread can watch and stop."""

import json
import logging
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import nbformat
import papermill
import psutil
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.exceptions import PapermillExecutionError

from qapla.errors import QaplaError
from qapla.files import write_text
from qapla.notebook import refuse_unknown
from qapla.progress import NOTEBOOK_BAR
from qapla.workflow.kernel import kernel_manager_class
from qapla.workflow.notebooks import Notebook

_CLEARED_BAR = {"text/plain": ""}
_KERNEL_ENVIRONMENT = {
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    # The matrices are small and notebooks run side by side: more threads would only fight.
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}

# Its warnings repeat what is raised here, in the middle of the progress bars.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class Execution:
    """A notebook, its parameters, and the file for the executed copy."""

    def __init__(
        self,
        notebook: Notebook,
        output: Path,
        parameters: Mapping[str, object] | None = None,
        environment: Mapping[str, str] | None = None,
        label: str | None = None,
    ) -> None:
        self.name = notebook.name
        self.label = label or notebook.name
        self.output = output
        self.cells_done = 0
        self.seconds = 0.0
        self._parameters = dict(parameters or {})
        self._environment = {**_KERNEL_ENVIRONMENT, **(environment or {})}
        self._document = notebook.read()
        self.cells = len(self._document.cells) + bool(self._parameters)
        self._stopped = False
        self._sockets: str | None = None
        refuse_unknown(list(self._parameters), notebook.parameters())

    def run(self) -> None:
        """Execute it and save the copy. A failure is saved too, and names its cell."""
        start = time.monotonic()
        try:
            self._run_papermill()
        except PapermillExecutionError as error:
            kind = "" if error.ename in _error_names(QaplaError) else f"{error.ename}: "
            self._fail(error.exec_count, error.source, f"{kind}{error.evalue}")
        except DeadKernelError:
            cells = self._document.cells[: self.cells_done + 1]
            self._fail(
                sum(cell.cell_type == "code" for cell in cells),
                cells[-1].source,
                "Its kernel died. It may have been killed, or have run out of memory.",
            )
        self._save()
        self.seconds = time.monotonic() - start

    def succeeded_before(self) -> bool:
        """Whether the executed copy is there already, from an execution that did not fail."""
        try:
            return not json.loads(self.output.read_bytes())["metadata"]["papermill"]["exception"]
        except (OSError, ValueError, KeyError):
            return False

    def stop(self) -> None:
        """End the kernel now, and with it any stand-in board that it started."""
        self._stopped = True
        for process in psutil.Process().children():
            with suppress(psutil.Error):
                if self._sockets and any(self._sockets in word for word in process.cmdline()):
                    for victim in (*process.children(recursive=True), process):
                        with suppress(psutil.NoSuchProcess):
                            victim.kill()

    @property
    def inner_progress(self) -> str:
        """The text of the progress bar that the running cell shows, if it shows one."""
        for output in self._document.cells[self.cells_done].get("outputs", []):
            if NOTEBOOK_BAR in output.get("metadata", {}):
                return str(output.data["text/plain"])
        return ""

    def _run_papermill(self) -> None:
        with tempfile.TemporaryDirectory(prefix="qapla-") as sockets:
            self._sockets = sockets
            papermill.execute_notebook(
                self._document,
                None,
                self._parameters,
                progress_bar=False,
                start_timeout=300,
                kernel_manager_class=kernel_manager_class(Path(sockets), self._environment),
                on_notebook_start=self._started,
                on_cell_start=self._next_cell,
            )

    def _started(self, notebook: NotebookNode) -> None:
        self._document = notebook

    def _next_cell(self, cell: NotebookNode, cell_index: int) -> None:
        if self._stopped:
            raise DeadKernelError("stopped")
        self.cells_done = cell_index

    def _fail(self, count: int, source: str, cause: str) -> NoReturn:
        if self._stopped:
            raise QaplaError(f"The notebook {self.name} was stopped.")
        self._document.metadata.papermill.exception = True
        self._save()
        first_line = source.strip().partition("\n")[0][:60]
        raise QaplaError(
            f"The notebook {self.name} failed in cell In [{count}], "
            f"which begins `{first_line}`:\n{cause}\nSee {self.output}"
        ) from None

    def _save(self) -> None:
        self._document.metadata.papermill.update(
            input_path=f"{self.name}.ipynb", output_path=self.output.name
        )
        for cell in self._document.cells:
            if "outputs" in cell:
                cell.outputs = [out for out in cell.outputs if out.get("data") != _CLEARED_BAR]
        write_text(self.output, nbformat.writes(self._document) + "\n")


def _error_names(kind: type[Exception]) -> set[str]:
    return {kind.__name__}.union(*map(_error_names, kind.__subclasses__()))
