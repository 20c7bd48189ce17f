"""`qapla run` and `qapla train`, which take the same options."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import qapla
from qapla.cli import options
from qapla.cli.output import show_run
from qapla.errors import QaplaError

if TYPE_CHECKING:
    from qapla.workflow.request import Placement

Resume = Annotated[
    bool,
    typer.Option("--resume", help="Go on from the last checkpoint, or afresh if there is none."),
]
From = Annotated[
    Path | None,
    typer.Option(
        "--from",
        metavar="RUN",
        parser=options.path,
        help="Repeat that run, and say whether the bits match.",
    ),
]


def training_command(chain: bool) -> Callable[..., None]:
    def command(
        recipe: options.Recipe = None,
        board: options.AnyBoard = None,
        corpus: options.Corpus = None,
        steps: options.Steps = None,
        seed: options.Seed = None,
        out: options.Out = None,
        overwrite: options.Overwrite = False,
        resume: Resume = False,
        original: From = None,
        encoding: options.Encoding = None,
        fold_rare: options.FoldRare = False,
        checkpoint_every: options.CheckpointEvery = None,
        profile: options.Profile = None,
        display: options.DisplayKind = None,
        sda: options.Sda = None,
        scl: options.Scl = None,
        display_offset: options.DisplayOffset = None,
        as_json: options.Json = False,
    ) -> None:
        placement: Placement = {
            "out": out,
            "overwrite": overwrite,
            "resume": resume,
            "checkpoint_every": checkpoint_every,
            "profile": profile,
            "display": options.make_display(display, sda, scl, display_offset),
        }
        if board is not None:
            placement["board"] = board
        inputs = options.given(
            recipe=recipe,
            corpus=corpus,
            steps=steps,
            seed=seed,
            encoding=encoding,
            fold_rare=fold_rare or None,
        )
        with options.on_interrupt("Repeat the command with --resume to finish the run."):
            if original is not None:
                _repeat(original, chain, inputs, placement, as_json)
                return
            run = (qapla.run if chain else qapla.train)(**inputs, **placement)
        show_run(as_json, run)

    return command


def _repeat(
    original: Path, chain: bool, inputs: dict[str, Any], placement: "Placement", as_json: bool
) -> None:
    if inputs:
        flag = "--" + next(iter(inputs)).replace("_", "-")
        raise QaplaError(
            f"--from repeats a run exactly, so it cannot be combined with {flag}.\n"
            f"To vary it, pass --recipe {original / 'recipe.toml'} --corpus {original} instead."
        )
    again = qapla.repeat(original, chain=chain, **placement)
    verdict = f"The bits match: the same loss history and weights as {original}."
    if not again.bits_match:
        verdict = f"The bits differ from {original}: {'; '.join(again.differences)}."
    result = {"bits_match": again.bits_match, "differences": again.differences}
    show_run(as_json, again.run, result, verdict)
    if not again.bits_match:
        raise typer.Exit(1)
