"""Runs other programs: compilers, and slow tools such as pip, idf.py and esptool."""

import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from qapla.errors import QaplaError


def output_of(command: Sequence[str | Path], text: str = "", advice: str = "") -> str:
    """What a compiler writes for the input `text`. If it fails, the error ends with `advice`."""
    result = subprocess.run(
        command, input=text, capture_output=True, encoding="utf-8", errors="replace", check=False
    )
    if result.returncode:
        raise QaplaError(f"{command[0]} failed:\n{result.stderr.strip()[-4000:]}\n{advice}".strip())
    return result.stdout


def run(
    command: Sequence[str | Path],
    environment: Mapping[str, str],
    seconds: float = threading.TIMEOUT_MAX,
    on_line: Callable[[str], None] = lambda line: None,
) -> tuple[int, str]:
    """The tool's exit status and all that it printed. It is killed after `seconds`."""
    lines = []
    with subprocess.Popen(
        command,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        deadline = threading.Timer(seconds, _kill, [process.pid])
        deadline.start()
        try:
            for line in process.stdout or ():
                lines.append(line)
                on_line(line)
            process.wait()
        finally:
            deadline.cancel()
            if process.poll() is None:
                _kill(process.pid)
    return process.returncode, "".join(lines)


def _kill(pid: int) -> None:
    """With its children: idf.py's ninja would otherwise keep building without the lock."""
    with suppress(psutil.Error):
        for process in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
            with suppress(psutil.Error):
                process.kill()
