"""Moves whole files to and from a board, sending again only the pieces that went missing."""

from collections.abc import Callable

from qapla.board.errors import Refused
from qapla.board.frames import Value
from qapla.board.link import Link
from qapla.errors import QaplaError
from qapla.export.corpus_image import text_hash

Meter = Callable[[str, int, int], None]  # the file's name, bytes moved so far, bytes in all

_READ_BYTES = 48 * 336  # whole lines, and two seconds of the UART bridge
_PUT_BYTES = 324
_PUTS_IN_FLIGHT = 4
_FRUITLESS_ROUNDS = 40


def download(link: Link, name: str, meter: Meter, limit: int | None = None) -> bytes:
    """The board's file, or its first `limit` bytes. One that grows is cut at its present length."""
    first = link.request("read", {"name": name, "at": 0, "size": 0}).ok
    total = first.integer("total") if limit is None else min(limit, first.integer("total"))
    content = bytearray()
    pieces: dict[int, bytes] = {}
    fruitless = 0
    while len(content) < total:
        at = len(content)
        size = min(total, at + _READ_BYTES, *(start for start in pieces if start > at)) - at
        reply = link.request("read", {"name": name, "at": at, "size": size}, whole=False)
        if reply.ok.fields.get("run") != first.fields.get("run"):
            raise QaplaError("The board began another run while it was being read. Ask again.")
        total = min(total, reply.ok.integer("total"))  # a reset takes back unsaved history
        pieces |= {
            line.integer("at"): line.binary("bytes") for line in reply.lines if line.word == "data"
        }
        while piece := pieces.pop(len(content), b""):
            content += piece
        fruitless = fruitless + 1 if len(content) == at else 0
        if fruitless > _FRUITLESS_ROUNDS:
            raise link.failure(f"cannot get its `{name}` through. Try another cable.")
        meter(name, min(len(content), total), total)
    return bytes(content[:total])


def upload(link: Link, image: bytes, meter: Meter) -> None:
    """Put a corpus image in the board's spare slot. The stored run is left as it is."""
    text = f"{text_hash(image):08x}"

    def begin() -> int:
        return link.request("upload", {"size": len(image), "text": text}).ok.integer("have")

    have = furthest = begin()
    fruitless = 0
    while have < len(image):
        starts = range(have, len(image), _PUT_BYTES)[:_PUTS_IN_FLIGHT]
        puts: list[dict[str, Value]] = [
            {"text": text, "at": at, "bytes": image[at : at + _PUT_BYTES]} for at in starts
        ]
        sent = [link.send("put", fields) for fields in puts[:-1]]
        before = have
        try:
            have = link.request("put", puts[-1], in_flight=sent).ok.integer("have")
        except Refused as refusal:
            if refusal.code != "missing":
                raise
            have = begin()  # the board was reset, and has forgotten the upload
        fruitless += have <= before
        if have > furthest:
            furthest, fruitless = have, 0
        if fruitless > _FRUITLESS_ROUNDS:
            raise link.failure("keeps losing the text that is sent to it. Try another cable.")
        meter("text", have, len(image))
