"""The `qapla` command as a user runs it: in this process, which is quick, or in its own."""

import io
import json
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from qapla.cli.app import main
from qapla.runs import Run

FIRST_RELEASE = Path(__file__).parents[1] / "fixtures" / "first-release"
TINY_RECIPE = """\
name = "tiny"
width = 16
feed_forward = 16
context = 8
bigram_rows = 16
batch = 4
steps = 40
evaluations = 4
"""


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def attempt(*arguments):
    out, err = io.StringIO(), io.StringIO()
    handler = signal.getsignal(signal.SIGTERM)
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as exit_info:
        try:
            main([str(argument) for argument in arguments])
        finally:
            signal.signal(signal.SIGTERM, handler)
    return Outcome(exit_info.value.code, out.getvalue(), err.getvalue())


def qapla(*arguments):
    outcome = attempt(*arguments)
    assert outcome.status == 0, outcome.err
    return outcome


def refusal(*arguments):
    """The message of a command that must fail as a user's mistake does."""
    outcome = attempt(*arguments)
    assert (outcome.status, outcome.out) == (1, ""), outcome.err
    message = outcome.err[outcome.err.index("Error: ") :]
    assert len(message.splitlines()) <= 8
    return message


def spawn(*arguments, cwd=None):
    return subprocess.Popen(
        [sys.executable, "-m", "qapla", *map(str, arguments)],
        cwd=cwd,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,  # as a shell gives each job its own group
        preexec_fn=_default_signals if sys.platform != "win32" else None,
    )


def _default_signals():
    """Tests in the background or under nohup ignore these, and a child would inherit that."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def wait_until(condition, process=None, patience=300):
    deadline = time.monotonic() + patience
    while not condition():
        assert process is None or process.poll() is None, process.communicate()
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def contents(folder):
    """Every file's bytes, to show that a command changed nothing."""
    return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def write_notebook(workspace, name, *cells, parameters=None):
    """A toy notebook in a workspace, as its plain-text source."""
    text = "".join(f"# %%\n{cell}\n\n" for cell in cells)
    if parameters:
        text = f'# %% tags=["parameters"]\n{parameters}\n\n{text}'
    path = workspace / "notebooks" / "src" / f"{name}.py"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def unpack(name, folder):
    """A folder that the first release made."""
    with tarfile.open(FIRST_RELEASE / f"{name}.tar.xz") as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            path = folder.joinpath(*member.name.split("/")[1:])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(archive.extractfile(member).read())
    return folder


def without_hashes(folder, **changes):
    """The run with a manifest like the first release's, so that a test can plant a result in it."""
    file = folder / "manifest.json"
    manifest = json.loads(file.read_bytes()) | changes
    del manifest["manifest_sha256"], manifest["file_hashes"]
    file.write_text(json.dumps(manifest))
    return Run(folder)


def toy_notebooks(workspace):
    """The least that a chain or a sweep needs."""
    train = "import qapla\nqapla.train(recipe, corpus=corpus, out=out, resume=resume)"
    write_notebook(workspace, "16_train", train, parameters="recipe = corpus = out = resume = None")
    write_notebook(workspace, "19_side_by_side", "pass", parameters="runs = []")
