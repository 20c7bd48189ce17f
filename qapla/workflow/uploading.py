"""Sending new text to a flashed board, which learns it with no rebuild."""

from pathlib import Path
from typing import Any

from qapla.corpus import load_corpus
from qapla.progress import say
from qapla.runs import Run
from qapla.runs.claim import Identity, claim, default_name
from qapla.workflow.asking import describe
from qapla.workflow.attaching import attach, is_folder
from qapla.workflow.inputs import say_notes, with_settings
from qapla.workflow.pulling import add_headers
from qapla.workflow.request import check_checkpoint_every
from qapla.workflow.training import finish
from qapla.workflow.watching import showing_transfers


def upload(
    file: str | Path,
    board: str | Path = "auto",
    *,
    keep_weights: bool = False,
    steps: int | None = None,
    seed: int | None = None,
    encoding: str | None = None,
    fold_rare: bool = False,
    checkpoint_every: int | None = None,
    overwrite: bool = False,
    wait: bool = False,
    out: str | Path | None = None,
) -> Run | dict[str, Any]:
    """Start a run on the text: from random weights, or from the board's best with `keep_weights`.

    With `wait` or `out`, follow it to its end and return its folder. Otherwise leave the board to
    it and return the board's status. A stand-in cannot be left, so it is always waited for.
    """
    check_checkpoint_every(checkpoint_every)
    with attach(board) as attached:
        recipe = with_settings(attached.recipe(), steps, seed)
        corpus = load_corpus(
            file,
            encoding=encoding,
            fold_rare=fold_rare,
            capacity=recipe.vocabulary,
            base_alphabet=attached.alphabet() if keep_weights else None,
        )
        recipe = recipe.for_corpus(corpus)
        say_notes(corpus.name, corpus.notes)

        def send() -> None:
            with showing_transfers(attached):
                attached.upload(
                    corpus,
                    recipe,
                    keep_weights=keep_weights,
                    overwrite=overwrite,
                    checkpoint_every=checkpoint_every,
                )

        if not (wait or out or is_folder(board)):
            send()
            say("The board has the text and is learning it. `qapla monitor` watches it.")
            return describe(attached)
        kind = attached.status().kind
        name, identity = default_name(recipe, corpus, kind), Identity.of(recipe, corpus, kind)
        with claim(out, name, identity, overwrite=overwrite, resume=False) as folder:
            send()
            run = finish(attached, folder)
            add_headers(run)
            return run
