"""Begins a run on a board: checks its firmware, and sends the text if the board lacks it."""

import secrets
from collections.abc import Mapping

from qapla.board import transfer
from qapla.board.errors import Refused
from qapla.board.frames import Value
from qapla.board.link import Link
from qapla.board.replies import understanding
from qapla.board.results import Status
from qapla.corpus import Corpus
from qapla.errors import QaplaError
from qapla.export.corpus_image import corpus_image, text_hash
from qapla.model.layout import make_layout
from qapla.model.recipe import RUN_SETTINGS, Recipe


def require_firmware(status: Status, recipe: Recipe) -> None:
    layout = make_layout(recipe).sha256[:8]
    board = status.lines["board"]
    cure = "Flash it for this recipe and text with `qapla flash`. Its stored run is kept."
    if status.layout_hash != layout:
        raise QaplaError(
            f"The board's firmware has another layout ({status.layout_hash}) than the recipe "
            f"{recipe.name!r} ({layout}).\n{cure}"
        )
    if not recipe.sha256.startswith(board.get("recipe", "")):
        raise QaplaError(
            f"The board's firmware has the shapes of the recipe {recipe.name!r}, but trains them "
            f"differently. Only {', '.join(RUN_SETTINGS)} can be set over serial.\n{cure}"
        )


@understanding()
def start(
    link: Link,
    status: Status,
    recipe: Recipe,
    corpus: Corpus | None,
    options: Mapping[str, Value],
    meter: transfer.Meter,
) -> bool:
    """Returns whether the board took up its stored run."""
    text = "builtin"
    if corpus is not None:
        image = corpus_image(corpus)
        held = {status.lines["run"].get("text"): "stored"}
        held[status.lines["board"]["builtin_text"]] = "builtin"
        text = held.get(f"{text_hash(image):08x}", "upload")
        if text == "upload":
            # The board would refuse too, but only after minutes of sending.
            if not options["overwrite"] and status.has_run and not _replaceable(status):
                raise _occupied(status)
            transfer.upload(link, image, meter)
    token = f"{1 + secrets.randbelow(2**32 - 1):08x}"
    fields: dict[str, Value] = {"run": token, "replaces": status.token, "text": text, **options}
    fields |= {name: getattr(recipe, name) for name in RUN_SETTINGS}
    try:
        return link.request("start", fields, slow=True).ok["resumed"] == "1"
    except Refused as refusal:
        if refusal.code == "occupied":
            raise _occupied(status) from refusal
        raise


def _replaceable(status: Status) -> bool:
    return status.lines["run"].get("replaceable") == "1"


def _occupied(status: Status) -> Refused:
    return Refused(
        f"The board holds another run ({status.state}, at step {status.step:,} of "
        f"{status.steps:,}) that has not been collected.\n"
        "Save it with `qapla pull` once it has ended, or replace it with --overwrite.",
        "occupied",
    )
