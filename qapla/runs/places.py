"""Where runs are kept, and what they are called when the user does not say."""

import itertools
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from qapla.runs.names import MANIFEST

REFERENCE = "reference"


def workspace_folder() -> Path:
    """The working directory, or the folder above notebooks/ for a kernel started in there."""
    here = Path.cwd()
    if here.name == "notebooks":
        return here.parent
    if here.name == "src" and here.parent.name == "notebooks":
        return here.parents[1]
    return here


def results_folder() -> Path:
    return workspace_folder() / "results"


def finished_runs() -> list[Path]:
    """The user's own finished runs in results/, oldest first."""
    manifests = sorted(results_folder().glob(f"*/{MANIFEST}"), key=lambda m: m.stat().st_mtime_ns)
    return [manifest.parent for manifest in manifests if manifest.parent.name != REFERENCE]


def folder_name(*words: object) -> str:
    """The words as a name that is safe on every system, whatever they hold."""
    encoding = sys.getfilesystemencoding()
    texts = (str(word).encode(encoding, "replace").decode(encoding) for word in words)
    return "-".join(re.sub(r"[^\w.]+", "_", text).strip("._")[:40] for text in texts)


def numbered_folders(name: str) -> Iterator[Path]:
    """results/NAME, results/NAME-2, results/NAME-3 and so on."""
    yield results_folder() / name
    for number in itertools.count(2):
        yield results_folder() / f"{name}-{number}"
