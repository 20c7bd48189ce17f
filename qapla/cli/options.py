"""The options that commands share, each described once."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import Field
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, BadParameter, Exit, Option
from typer.core import TyperCommand, TyperOption

from qapla.options import flag_of, options_of
from qapla.progress import say

Command = Callable[..., None]


class StrictCommand(TyperCommand):
    """Refuses a second value for an option that takes one. Click would keep the last."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            takes_one = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if takes_one and (count := given.count(option)) > 1:
                ctx.fail(f"{option.opts[0]} takes one value, and is given {count} times.")
        return super().parse_args(ctx, args)


def path(text: str) -> Path:
    """A script's unset variable must not pass for the working directory."""
    if not text:
        raise BadParameter("it is empty. Give a path, or leave the option out.")
    return Path(text)


RunFolder = Annotated[Path, Argument(metavar="RUN", help="A run's folder.", show_default=False)]
Json = Annotated[bool, Option("--json", help="Print one JSON object on standard output.")]

Chip = Annotated[str, Option(metavar="auto|PORT", help="The board; auto finds it on USB.")]
RunningBoard = Annotated[
    str,
    Option(
        metavar="auto|PORT|RUN",
        help="The board; auto finds it on USB. A run's folder means the stand-in that made it.",
    ),
]

Out = Annotated[
    Path | None,
    Option(metavar="DIR", parser=path, help="The run's folder; a new one in results/ by default."),
]
Encoding = Annotated[
    str | None, Option(metavar="NAME", help="The text's encoding, where that is not plain.")
]


def taking_options_of(name: str) -> Callable[[Command], Command]:
    """Give a command a flag for each of its `Options` that it does not describe itself.

    It gets those that the user set as keywords, so that each default stands in one place.
    """

    def decorate(command: Command) -> Command:
        own = inspect.signature(command).parameters
        flags = [_flag(option) for option in options_of(name) if option.name not in own]

        @functools.wraps(command)
        def call(**values: Any) -> None:
            unset = {flag.name for flag in flags if values[flag.name] is flag.default}
            command(**{key: value for key, value in values.items() if key not in unset})

        named = [p for p in own.values() if p.kind != p.VAR_KEYWORD]
        ordered = sorted([*named, *flags], key=lambda parameter: parameter.name == "as_json")
        vars(call)["__signature__"] = inspect.Signature(
            [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in ordered]
        )
        return call

    return decorate


def _flag(option: Field[Any]) -> inspect.Parameter:
    kind = option.metadata["kind"]
    flag = Option(
        flag_of(option.name),
        metavar=option.metadata["metavar"],
        help=option.metadata["help"],
        parser=path if kind in (Path, list[Path]) else None,
    )
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if kind is bool else None,
        annotation=Annotated[kind | None, flag],
    )


@contextmanager
def on_interrupt(advice: str) -> Iterator[None]:
    """After Ctrl-C, say how to go on, and exit as a shell expects."""
    try:
        yield
    except KeyboardInterrupt as interruption:
        say("\n".join(getattr(interruption, "__notes__", [f"Interrupted. {advice}"])))
        raise Exit(130) from None
