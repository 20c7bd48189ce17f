"""One execution of one notebook by papermill, which another thread can watch and stop."""

import json
import logging
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

import nbformat
import papermill
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from papermill.exceptions import PapermillExecutionError

from qapla.chain.kernel import Kernel
from qapla.chain.parameters import refuse_unknown
from qapla.chain.sources import EXERCISE, TRAINING, Notebook, has_tag
from qapla.errors import QaplaError
from qapla.files import write_bytes
from qapla.progress import NOTEBOOK_BAR, printable

_SIGNS_OF_AGE = ("ImportError", "ModuleNotFoundError", "AttributeError", "TypeError")
_CLEARED_BAR = {"text/plain": ""}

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
        self._is_copy = notebook.is_copy
        self.seconds = 0.0
        self._parameters = dict(parameters or {})
        self._environment = environment or {}
        self._document = notebook.document
        self.cells = len(self._document.cells) + bool(self._parameters)
        self._stopped = False
        self._kernel: Kernel | None = None
        refuse_unknown(list(self._parameters), notebook.parameters)

    def run(self) -> None:
        """Execute it and save the copy. A failure is saved too, and names its cell."""
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="qapla-", ignore_cleanup_errors=True) as scratch:
            self._kernel = kernel = Kernel(Path(scratch), self._environment)
            try:
                self._run_papermill(kernel)
            except PapermillExecutionError as error:
                kind = "" if error.ename in _error_names(QaplaError) else f"{error.ename}: "
                self._fail(
                    error.exec_count, error.source, f"{kind}{error.evalue}{self._advice(error)}"
                )
            except DeadKernelError:
                cells = self._document.cells[: self.cells_done + 1]
                self._fail(
                    sum(cell.cell_type == "code" and not has_tag(cell, EXERCISE) for cell in cells),
                    cells[-1].source,
                    "Its kernel died. It may have been killed, or have run out of memory.",
                )
            except RuntimeError as error:
                raise QaplaError(
                    f"The kernel for {self.name} did not start: {error}.\n{kernel.last_words()}\n"
                    "Try `pip install --force-reinstall ipykernel`."
                ) from None
        self._save()
        self.seconds = time.monotonic() - start

    def succeeded_before(self) -> bool:
        """Whether the executed copy is there already, from an execution that did not fail."""
        try:
            return not json.loads(self.output.read_bytes())["metadata"]["papermill"]["exception"]
        except (OSError, ValueError, KeyError):
            return False

    def stop(self) -> None:
        self._stopped = True
        if self._kernel:
            self._kernel.kill()

    @property
    def inner_progress(self) -> str:
        """The running cell's own progress bar or, from a long build or flashing, its last line."""
        for output in reversed(self._document.cells[self.cells_done].get("outputs", [])):
            if NOTEBOOK_BAR in output.get("metadata", {}):
                return printable(output.data["text/plain"])
            if self.name == TRAINING and output.output_type == "stream":
                return printable(output.text.strip().rpartition("\n")[2])
        return ""

    def _run_papermill(self, kernel: Kernel) -> None:
        # Given paths, papermill would read braces in them as fields, and write them in place.
        papermill.execute_notebook(
            self._document,
            None,
            self._parameters,
            progress_bar=False,
            start_timeout=300,
            skip_cells_with_tag=EXERCISE,  # an answer may be half typed, or never end
            kernel_manager_class=kernel.manager_class(),
            shutdown_kernel="immediate",
            on_notebook_start=self._started,
            on_cell_start=self._next_cell,
        )

    def _started(self, notebook: NotebookNode) -> None:
        self._document = notebook

    def _next_cell(self, cell: NotebookNode, cell_index: int) -> None:
        if self._stopped:
            raise DeadKernelError("stopped")
        self.cells_done = cell_index

    def _advice(self, error: PapermillExecutionError) -> str:
        if not (self._is_copy and error.ename in _SIGNS_OF_AGE):
            return ""
        return (
            "\nIf an earlier version of qapla copied this notebook, what it uses may have moved.\n"
            "`qapla init . --overwrite` brings today's notebooks, and keeps yours in "
            "notebooks/replaced."
        )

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
        # A file name that is not UTF-8 holds surrogates, for which this gives JSON's own escapes.
        text = nbformat.writes(self._document) + "\n"
        write_bytes(self.output, text.encode(errors="backslashreplace"))


def _error_names(kind: type[Exception]) -> set[str]:
    return {kind.__name__}.union(*map(_error_names, kind.__subclasses__()))
