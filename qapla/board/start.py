"""Begins a run on a board: sends the model and the text, where the board lacks them."""

import secrets
from collections.abc import Mapping

from qapla.board import transfer
from qapla.board.errors import Refused
from qapla.board.frames import Value
from qapla.board.link import Link
from qapla.board.replies import parsing
from qapla.board.results import Status
from qapla.errors import QaplaError
from qapla.model.layout import make_layout
from qapla.model.recipe import RUN_SETTINGS, Recipe

_ATTEMPTS = 3


def require_built_for(status: Status, recipe: Recipe) -> None:
    """For firmware that cannot be sent a model."""
    same_layout = make_layout(recipe).sha256.startswith(status.layout_hash)
    if not (same_layout and recipe.sha256.startswith(status.lines["board"].get("recipe", ""))):
        raise QaplaError(
            f"The board's firmware is of an earlier release, and was built for another recipe than "
            f"this {recipe.name!r}: it can only be told {', '.join(RUN_SETTINGS)}.\n"
            "Flash it once with `qapla flash`. Its stored run is kept."
        )


@parsing()
def start_run(
    link: Link,
    status: Status,
    model: bytes | None,
    image: bytes,
    fields: Mapping[str, Value],
    on_transfer: transfer.OnTransfer,
) -> bool:
    """Returns whether the board went on with its stored run."""
    board, run = status.lines["board"], status.lines["run"]
    held = {run.get("text"): "stored", board["builtin_text"]: "builtin"}
    text = held.get(transfer.input_hash(image), "upload")
    # The board would refuse too, but only after minutes of sending.
    if text == "upload" and not fields["overwrite"] and run.get("replaceable") == "0":
        raise occupied(status)
    token = f"{1 + secrets.randbelow(2**32 - 2):08x}"
    fields = {"run": token, "replaces": status.token, "text": text, **fields}
    uploads = {}
    if model:
        fields["model"] = transfer.input_hash(model)
        if fields["model"] not in (board["model"], board["builtin_model"]):
            uploads["model"] = model
    if text == "upload":
        uploads["text"] = image

    attempts_left = _ATTEMPTS
    while True:
        for name, content in uploads.items():
            transfer.upload(link, name, content, on_transfer)
        try:
            return link.request("start", fields, slow=True).ok["resumed"] == "1"
        except Refused as refusal:
            if refusal.code == "occupied":
                raise occupied(status) from refusal
            attempts_left -= 1
            if refusal.code != "missing" or not attempts_left:  # a reset forgets uploads
                raise


def occupied(status: Status, anyway: str = "replace it") -> Refused:
    return Refused(
        f"The board holds a run ({status.state}, at step {status.step:,} of {status.steps:,}) "
        "whose result has not been pulled.\n"
        f"Save it with `qapla pull` once it has ended, or {anyway} with --overwrite.",
        "occupied",
    )
