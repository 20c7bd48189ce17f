"""Executing notebooks with papermill, several at a time.

Each kernel is a process, so the pool holds only threads that wait for one. Unlike multiprocessing,
that works in Jupyter and in a script with no `__main__` guard.
"""

import json
import logging
import os
import re
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import nbformat
import papermill
import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode

from qapla.board.standin import OWNER_FILE, wait_for_board
from qapla.chain.sources import EXERCISE, TRAINING, Notebook
from qapla.errors import QaplaError
from qapla.files import write_bytes
from qapla.progress import NOTEBOOK_BAR, UNWATCHED, Bar, printable, say

# Starting is much of a notebook's time. Nobody debugs or completes code in this kernel, and the
# garbage collector would search the imports again and again.
_LAUNCH = (
    "import gc, runpy, sys; gc.set_threshold(100_000); "
    "sys.modules.update(debugpy=None, jedi=None); "
    "runpy.run_module('ipykernel_launcher', run_name='__main__')"
)
_ENVIRONMENT = {
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    # The matrices are small and notebooks run side by side, so more threads would only compete.
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    UNWATCHED: "1",
}
_LONGEST_SOCKET_FOLDER = 80  # macOS allows 104 bytes for a socket's whole path
_BAR = "{desc:<28} {percentage:3.0f}%|{bar:20}| {n_fmt}/{total_fmt} cells [{elapsed}]{postfix}"
_CLEARED_BAR = {"text/plain": ""}
_REFRESH_SECONDS = 0.2

# Its warnings repeat what is raised here, in the middle of the progress bars.
logging.getLogger("papermill").addHandler(logging.NullHandler())


class Execution:
    """A notebook, the file for its executed copy, and values for the parameters that it has."""

    def __init__(
        self,
        notebook: Notebook,
        output: Path,
        offered: Mapping[str, object],
        environment: Mapping[str, str] | None = None,
    ) -> None:
        self.name = notebook.name
        self.output = output
        self._parameters = {name: offered[name] for name in notebook.parameters if name in offered}
        self._environment = environment or {}
        self._document = notebook.document
        self._started_cells: list[NotebookNode] = []
        self._bar: Bar | None = None
        self._kernel: psutil.Process | None = None
        self._stopped = False

    def succeeded_before(self) -> bool:
        """Whether the executed copy is there already, from an execution that did not fail."""
        try:
            return not json.loads(self.output.read_bytes())["metadata"]["papermill"]["exception"]
        except (OSError, ValueError, KeyError):
            return False

    def run(self) -> str:
        """Execute it and save the copy, even if a cell fails. Return the line for its full bar."""
        start, cells = time.monotonic(), len(self._document.cells) + bool(self._parameters)
        label = self.output.stem
        self._bar = Bar(total=cells, desc=label, bar_format=_BAR, leave=False, disable=None)
        try:
            # The kernel's sockets, log and temporary files go here, since it may be killed.
            with TemporaryDirectory(prefix="qapla-", ignore_cleanup_errors=True) as scratch:
                failure = self._execute(Path(scratch))
        finally:
            if not self._bar.disable:
                self._bar.close()
                sys.stderr.write("\r")  # tqdm leaves the cursor at the end of a later row
        if self._stopped:
            raise QaplaError(f"The notebook {self.name} was stopped.")
        self._save(failed=bool(failure))
        if failure:
            first_line = self._started_cells[-1].source.strip().partition("\n")[0][:60]
            raise QaplaError(
                f"The notebook {self.name} failed in cell In [{len(self._started_cells)}], "
                f"which begins `{first_line}`:\n{failure}\nSee {self.output}"
            )
        seconds = time.monotonic() - start
        return Bar.format_meter(cells, cells, seconds, prefix=label, bar_format=_BAR)

    def show_progress(self) -> None:
        """Show the running cell's own bar, or the last line of a long build or flashing."""
        if self._bar is None or not self._started_cells:
            return
        line = ""
        for output in self._started_cells[-1].outputs:
            if NOTEBOOK_BAR in output.get("metadata", {}):
                line = output.data["text/plain"]
            elif self.name == TRAINING and output.output_type == "stream":
                line = output.text.strip().rpartition("\n")[2]
        self._bar.set_postfix_str(printable(line))

    def stop(self) -> None:
        """Kill the kernel and what it started, except a stand-in board, which saves and exits."""
        self._stopped = True
        if self._kernel is None:
            return
        boards = []
        with suppress(psutil.NoSuchProcess):
            for process in self._kernel.children(recursive=True):
                with suppress(psutil.Error):
                    if Path(folder := process.cwd(), OWNER_FILE).exists():
                        boards.append(Path(folder))
                    else:
                        process.kill()
            self._kernel.kill()
        for board in boards:
            with suppress(QaplaError):  # it is still saving, and the next command will wait
                wait_for_board(board)

    def _execute(self, scratch: Path) -> str | None:
        """Return why the last cell that started has failed, or None if no cell failed."""
        try:
            # Given paths, papermill would read braces in them as fields, and write them in place.
            papermill.execute_notebook(
                self._document,
                None,
                self._parameters,
                progress_bar=False,
                start_timeout=300,
                skip_cells_with_tag=EXERCISE,  # an answer may be half typed, or never end
                kernel_manager_class=self._kernel_manager(scratch),
                shutdown_kernel="immediate",
                on_notebook_start=self._on_notebook_start,
                on_cell_execute=self._on_cell_execute,
            )
        except papermill.PapermillExecutionError as error:
            return _explain(error.ename, error.evalue)
        except RuntimeError as error:
            if isinstance(error, DeadKernelError) and self._started_cells:
                return "Its kernel died. It may have been killed, or have run out of memory."
            log = (scratch / "log").read_text(errors="replace").splitlines()
            lines = [f"The kernel for {self.name} did not start: {error}.", *log[-3:]]
            lines.append("Try `pip install --force-reinstall ipykernel`.")
            raise QaplaError("\n".join(lines)) from None
        return None

    def _kernel_manager(self, scratch: Path) -> type[AsyncKernelManager]:
        """A manager that starts this very Python, so no kernel has to be registered."""
        execution = self
        environment = {**os.environ, **_ENVIRONMENT, **self._environment, "TMPDIR": str(scratch)}
        environment["JPY_SESSION_NAME"] = str(self.output)  # as JupyterLab names the notebook
        command = [sys.executable, "-c", _LAUNCH, "-f", "{connection_file}"]

        class Manager(AsyncKernelManager):
            kernel_spec = KernelSpec(argv=command, language="python")

            async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
                self.connection_file = str(scratch / "kernel.json")
                # Kernels that start together can pick the same TCP port, but not the same file.
                if os.name == "posix" and len(os.fsencode(scratch)) <= _LONGEST_SOCKET_FOLDER:
                    self.transport, self.ip = "ipc", str(scratch / "socket")
                # Our own streams belong to --json and the bars.
                with (scratch / "log").open("wb") as log:
                    await super().start_kernel(**options, env=environment, stdout=log, stderr=log)
                with suppress(psutil.NoSuchProcess):
                    execution._kernel = psutil.Process(self.provisioner.pid)  # type: ignore[union-attr]

        return Manager

    def _on_notebook_start(self, notebook: NotebookNode) -> None:
        self._document = notebook  # papermill fills in a copy, and does not return it on failure

    def _on_cell_execute(self, cell: NotebookNode, cell_index: int) -> None:
        if self._stopped:  # before there was a kernel to kill
            raise DeadKernelError("stopped")
        assert self._bar is not None
        self._started_cells.append(cell)
        self._bar.n = cell_index

    def _save(self, failed: bool) -> None:
        self._document.metadata.papermill.update(
            input_path=f"{self.name}.ipynb", output_path=self.output.name, exception=failed or None
        )
        for cell in self._started_cells:
            cell.outputs = [out for out in cell.outputs if out.get("data") != _CLEARED_BAR]
        # A file name that is not UTF-8 holds surrogates, for which this gives JSON's own escapes.
        text = nbformat.writes(self._document) + "\n"
        write_bytes(self.output, text.encode(errors="backslashreplace"))


def execute_all(
    executions: Sequence[Execution],
    jobs: int | None = None,
    on_failure: Callable[[Execution, QaplaError], None] | None = None,
) -> None:
    """Execute them in order, `jobs` at a time.

    Ctrl-C stops them all. So does the first failure, unless `on_failure` is given to handle it.
    """
    with ThreadPoolExecutor(jobs or min(usable_cores(), 4)) as pool:
        try:
            pending = {pool.submit(each.run): each for each in executions}
            while pending:
                for future in wait(pending, _REFRESH_SECONDS, FIRST_COMPLETED).done:
                    execution = pending.pop(future)
                    try:
                        say(future.result())
                    except QaplaError as error:
                        if on_failure is None:
                            raise
                        on_failure(execution, error)
                for execution in pending.values():
                    execution.show_progress()
        except BaseException:
            pool.shutdown(wait=False, cancel_futures=True)
            for execution in executions:
                execution.stop()
            raise


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _explain(kind: str, message: str) -> str:
    """A cell's exception as the user should read it. The kernel sends only these two strings."""
    if kind in _class_names(QaplaError):
        return message
    if kind in _class_names(ImportError) and re.search(r"'qapla[.']", message):
        message += "\nIf an earlier qapla made this workspace, `qapla init .` brings it up to date."
    return f"{kind}: {message}"


def _class_names(base: type[Exception]) -> set[str]:
    return {base.__name__}.union(*map(_class_names, base.__subclasses__()))
