"""The `qapla` command. Each subcommand is a thin call of the Python API."""

import functools
import io
import signal
import sys
from collections.abc import Sequence
from typing import Annotated

import typer

import qapla
from qapla.cli import bench, boards, builds, models, sensors, sweep
from qapla.cli.options import StrictCommand
from qapla.cli.train import training_command
from qapla.errors import QaplaError
from qapla.progress import say

app = typer.Typer(
    help="Derive a transformer's gradients in numpy, then train it from scratch on an ESP32-S3.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
register = functools.partial(app.command, cls=StrictCommand)
register("run", help="Run the whole chain of notebooks, from corpus to report.")(
    training_command(chain=True)
)
register("train", help="Export, build, train on the board and pull the results.")(
    training_command(chain=False)
)
for command in (
    builds.export,
    builds.setup,
    builds.flash,
    boards.status,
    boards.monitor,
    boards.pull,
    boards.upload,
    boards.erase,
    models.generate,
    models.score,
    models.save,
    sensors.detect,
    sensors.forecast,
    sensors.sense,
    sweep.sweep,
    bench.bench,
    builds.init,
    builds.library,
):
    register()(command)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"qapla {qapla.__version__}")
        raise typer.Exit


@app.callback()
def _before_any(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. What the user can mend is told in a few lines, with no traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe gets UTF-8 on every system, as the run's own files do.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    # `kill` then tidies up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # jsonschema would import this for a check that nbformat never asks for, and it takes seconds.
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
    try:
        app(arguments, prog_name="qapla")
    except QaplaError as error:
        say(f"Error: {error}")
        sys.exit(1)
    except UnicodeEncodeError as error:
        if error.encoding == "utf-8":
            raise
        say(f"Error: {error.object[:200]!r} cannot be written in this system's {error.encoding}.")
        say("Set PYTHONUTF8=1, or use a UTF-8 locale.")
        sys.exit(1)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        say(f"Error: {where}{error.strerror or error}.")
        say("Check the path, its permissions and the disk's free space, then try again.")
        sys.exit(1)
