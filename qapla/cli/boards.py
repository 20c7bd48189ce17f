"""The commands for a board that is already running."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import qapla
from qapla.cli import options
from qapla.cli.output import show, show_fields, show_run

Report = Annotated[
    bool, Option("--report", help="Then run the analysis notebooks and write report.html.")
]


def status(board: options.RunningBoard = "auto", as_json: options.Json = False) -> None:
    """Ask a board how it is, without resetting it."""
    show_fields(as_json, qapla.status(board))


def monitor(board: options.RunningBoard = "auto", as_json: options.Json = False) -> None:
    """Watch a board until its run ends, or its sensor's verdicts. Ctrl-C leaves it going."""
    with options.on_interrupt("The board trains on."):
        show_fields(as_json, qapla.monitor(board))


def pull(
    dump: Annotated[
        Path | None, Argument(metavar="DUMP", help="With --from-flash: a dump made earlier.")
    ] = None,
    board: options.RunningBoard = "auto",
    out: options.Out = None,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the run in --out.")] = False,
    from_flash: Annotated[
        bool,
        Option("--from-flash", help="Read the flash with esptool, even if the firmware is dead."),
    ] = False,
    report: Report = False,
    as_json: options.Json = False,
) -> None:
    """Collect a board's run, finished or not, into a folder."""
    run = qapla.pull(board, out=out, overwrite=overwrite, from_flash=from_flash, dump=dump)
    if report:
        qapla.analyse(run)
    show_run(as_json, run)


@options.taking_options_of("upload")
def upload(
    file: Annotated[list[Path], Argument(metavar="FILE...", help="The text to learn.")],
    board: options.RunningBoard = "auto",
    keep_weights: Annotated[
        bool, Option("--continue", help="Add to the board's text, and start from its model.")
    ] = False,
    wait: Annotated[bool, Option("--wait", help="Watch it to the end, and pull it.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", parser=options.path, help="As --wait, into this folder.")
    ] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Send new text to a flashed board, which learns it with no rebuild."""
    with options.on_interrupt("`qapla status` shows whether the board has the text."):
        result = qapla.upload(file, board, keep_weights=keep_weights, wait=wait, out=out, **given)
    if isinstance(result, dict):
        show_fields(as_json, result)
    else:
        show_run(as_json, result)


def erase(
    board: options.Chip = "auto",
    overwrite: Annotated[
        bool, Option("--overwrite", help="Erase a run that has not been pulled.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Clear a board's stored run, once it has been pulled. Its firmware stays."""
    show(as_json, qapla.erase(board, overwrite=overwrite), ["The board's stored run is erased."])
