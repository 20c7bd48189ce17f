"""Turning annotated Python calls into Typer commands, and reporting what goes wrong."""

import copy
import inspect
import io
import json
import signal
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer
from typer import BadParameter, Exit
from typer.core import TyperCommand, TyperOption
from typer.models import OptionInfo

import qapla
from qapla.cli.output import Result, as_output
from qapla.errors import QaplaError
from qapla.options import TAKEN_BY, Options, flag, flag_of, flag_type
from qapla.progress import printable, say

app = typer.Typer(
    help="Derive a transformer's gradients in numpy, then train it from scratch on an ESP32-S3.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

Command = Callable[..., Result]


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one. Click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and (count := given.count(option)) > 1:
                ctx.fail(f"{option.opts[0]} takes one value, and is given {count} times.")
        return super().parse_args(ctx, args)


def command(
    call: Callable[..., object] | None = None, options: str = "", interrupted: str = ""
) -> Callable[[Command], Command]:
    """Register a function as the command of its name.

    Its flags are its own annotated parameters, those of the public `call` that it wraps, and the
    options in `TAKEN_BY[options]`. It is passed one of those options only if the user gave it.
    """

    def register(function: Command) -> Command:
        own = {
            name: _parameter(name, parameter.annotation, parameter.default)
            for source in filter(None, (call, function))
            for name, parameter in inspect.signature(source).parameters.items()
            if get_origin(parameter.annotation) is Annotated
        }
        shared = {
            option.name: _parameter(option.name, option.type, None)
            for option in fields(Options)
            if option.name in TAKEN_BY.get(options, ()) and option.name not in own
        }

        def run(**values: Any) -> None:
            as_json = values.pop("as_json")
            given = {k: v for k, v in values.items() if k in own or v is not None}
            try:
                output = as_output(function(**given))
            except KeyboardInterrupt as interruption:
                say("\n".join(getattr(interruption, "__notes__", [f"Interrupted. {interrupted}"])))
                raise Exit(130) from None
            lines = map(printable, output.lines)
            for line in [json.dumps(output.json, allow_nan=False)] if as_json else lines:
                print(line)
            raise Exit(int(output.failed))

        as_json = Annotated[bool, flag(None, "Print one JSON object on standard output.", "--json")]
        vars(run)["__signature__"] = inspect.Signature(
            [*own.values(), *shared.values(), _parameter("as_json", as_json, False)]
        )
        summary = (function.__doc__ or call.__doc__ or "").partition("\n")[0]
        app.command(function.__name__, cls=StrictCommand, help=summary)(run)
        return function

    return register


def _parameter(name: str, annotation: Any, default: object) -> inspect.Parameter:
    kind, info = flag_type(annotation), copy.copy(get_args(annotation)[-1])
    if isinstance(info, OptionInfo):
        info.parser = path if kind in (Path, list[Path]) else None
        if info.default is ...:
            info.default = flag_of(name)  # or a bool would get a --no- flag as well
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, info]
    )


def path(text: str) -> Path:
    """A script's unset variable must not pass for the working directory."""
    if not text:
        raise BadParameter("it is empty. Give a path, or leave the option out.")
    return Path(text)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"qapla {qapla.__version__}")
        raise Exit


@app.callback()
def _before_any(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. A user's mistake gets a few lines, with no traceback."""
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
