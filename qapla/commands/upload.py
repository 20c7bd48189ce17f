"""Sending new text to a flashed board, which learns it with no rebuild."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from qapla.commands.pull import add_headers
from qapla.commands.shared.attach import attach, board_files, is_folder
from qapla.commands.shared.inputs import input_files, read_corpus, say_notes, with_settings
from qapla.commands.shared.watch import showing_transfers
from qapla.commands.status import status_fields
from qapla.commands.train import finish
from qapla.data.text import MAX_SYMBOLS
from qapla.errors import QaplaError
from qapla.export import find_profile, plan_memory
from qapla.options import Options
from qapla.progress import say
from qapla.runs import Run
from qapla.runs.claim import Claim, claim


def upload(
    file: str | Path | Sequence[str | Path],
    board: str | Path = "auto",
    *,
    keep_weights: bool = False,
    wait: bool = False,
    **keywords: Any,
) -> Run | dict[str, Any]:
    """Start a run on the text, from random weights.

    With `keep_weights`, add the text to the board's, and start from the board's best model.
    With `wait` or `out`, follow it to its end and return its folder. Otherwise leave the board to
    it and return the board's status. A stand-in cannot be left, so it is always waited for.
    """
    options = Options.of("upload", **keywords)
    files = [file] if isinstance(file, str | Path) else file
    with attach(board) as attached:
        status = attached.supply_model() if keep_weights else attached.status()
        recipe = with_settings(attached.recipe(), options)
        if recipe.job:
            raise QaplaError(
                f"The board's model learns from {recipe.job}, and `upload` sends text.\n"
                "Use `qapla train --board`, with the recipe and its text or readings."
            )
        earlier = attached.corpus() if keep_weights else None
        assert earlier is None or earlier.job is None
        can_grow = not (keep_weights or options.fold_rare)
        capacity = MAX_SYMBOLS if can_grow else recipe.vocabulary
        corpus = read_corpus(files, options, capacity, earlier)
        if len(corpus.alphabet) > recipe.vocabulary:
            say(
                f"The model grows to hold the text's {len(corpus.alphabet):,} different characters."
            )
            recipe = recipe.replace(symbols=None)
        recipe = recipe.for_corpus(corpus)
        plan_memory(recipe, corpus, find_profile(status.profile or None))  # refuses too much text
        say_notes(corpus.name, corpus.notes)

        def send() -> None:
            with showing_transfers(attached):
                attached.start(
                    recipe,
                    corpus,
                    keep_weights=keep_weights,
                    overwrite=options.overwrite,
                    checkpoint_every=options.checkpoint_every,
                )

        if not (wait or options.out or is_folder(board)):
            send()
            say("The board has the text and is learning it. `qapla monitor` watches it.")
            return status_fields(attached)
        reads = [*input_files(replace(options, corpus=files)), *board_files(board)]
        wanted = Claim(recipe, corpus, status.kind, options.overwrite, reads=reads)
        with claim(options.out, wanted) as folder:
            send()
            run = finish(attached, folder)
            add_headers(run)
            return run
