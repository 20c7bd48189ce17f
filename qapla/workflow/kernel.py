"""The kernel that papermill gets: this very Python, with nothing to register."""

import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager

_LONGEST_SOCKET_FOLDER = 80  # macOS allows 104 bytes for a socket's whole path


def kernel_manager_class(sockets: Path, environment: Mapping[str, str]) -> type[AsyncKernelManager]:
    """A manager whose kernel has that extra environment and keeps its files in `sockets`."""
    spec = KernelSpec(
        argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        language="python",
    )

    class OwnKernelManager(AsyncKernelManager):
        def __init__(self, **options: object) -> None:
            super().__init__(**options)
            self.connection_file = str(sockets / "kernel.json")
            # Kernels that start together can pick the same free TCP port; files cannot collide.
            if os.name == "posix" and len(os.fsencode(sockets)) <= _LONGEST_SOCKET_FOLDER:
                self.transport, self.ip = "ipc", str(sockets / "socket")

        @property
        def kernel_spec(self) -> KernelSpec:
            return spec

        async def start_kernel(self, **options: object) -> None:  # type: ignore[override]
            # Standard output belongs to --json, and what the cells print is in the notebook.
            await super().start_kernel(
                **options, env={**os.environ, **environment}, stdout=subprocess.DEVNULL
            )

    return OwnKernelManager
