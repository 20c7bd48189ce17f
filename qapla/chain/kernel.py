"""The kernel that papermill gets: this very Python, with nothing to register."""

import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

from qapla.board.standin import OWNER_FILE, wait_for_board
from qapla.errors import QaplaError

_LONGEST_SOCKET_FOLDER = 80  # macOS allows 104 bytes for a socket's whole path
# Starting is much of a notebook's time. Nobody debugs or completes code in this kernel, and the
# garbage collector would search the imports again and again.
_LAUNCH = (
    "import gc, runpy, sys; gc.set_threshold(100_000); "
    "sys.modules.update(debugpy=None, jedi=None); "
    "runpy.run_module('ipykernel_launcher', run_name='__main__')"
)
_ENVIRONMENT = {
    "MPLBACKEND": "module://matplotlib_inline.backend_inline",
    # The matrices are small and notebooks run side by side: more threads would only fight.
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
}


class Kernel:
    """One kernel. Its sockets, log and temporary files are in `scratch`, so it may be killed."""

    def __init__(self, scratch: Path, environment: Mapping[str, str]) -> None:
        self._scratch = scratch
        self._log = scratch / "log"
        self._environment = {**os.environ, **_ENVIRONMENT, **environment, "TMPDIR": str(scratch)}

    def manager_class(self) -> type[AsyncKernelManager]:
        scratch, log_path, environment = self._scratch, self._log, self._environment
        spec = KernelSpec(
            argv=[sys.executable, "-c", _LAUNCH, "-f", "{connection_file}"],
            language="python",
        )

        class Manager(AsyncKernelManager):
            def __init__(self, **options: object) -> None:
                super().__init__(**options)
                self.connection_file = str(scratch / "kernel.json")
                # Kernels that start together can pick the same TCP port; files cannot collide.
                if os.name == "posix" and len(os.fsencode(scratch)) <= _LONGEST_SOCKET_FOLDER:
                    self.transport, self.ip = "ipc", str(scratch / "socket")

            @property
            def kernel_spec(self) -> KernelSpec:
                return spec

            async def start_kernel(self, **options: object) -> None:  # type: ignore[override]
                # Our own streams belong to --json and the bars. The cells' go to the notebook.
                with log_path.open("wb") as log:
                    await super().start_kernel(**options, env=environment, stdout=log, stderr=log)

        return Manager

    def kill(self) -> None:
        """End it now, with all that it started. A stand-in board saves, and then ends by itself."""
        flashes = []
        for process in psutil.Process().children():
            with suppress(psutil.Error):
                if any(self._scratch.name in word for word in process.cmdline()):
                    for victim in process.children(recursive=True):
                        with suppress(psutil.NoSuchProcess):
                            if Path(victim.cwd(), OWNER_FILE).exists():
                                flashes.append(Path(victim.cwd()))
                            else:
                                victim.kill()
                    process.kill()
        for flash in flashes:
            with suppress(QaplaError):  # it is still saving, and the next command will wait
                wait_for_board(flash)

    def last_words(self) -> str:
        lines = self._log.read_text(errors="replace").splitlines() if self._log.exists() else []
        return "\n".join(lines[-3:])
