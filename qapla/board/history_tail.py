"""A board's history as it grows, read so that each record crosses the wire once."""

from qapla.board.link import Link
from qapla.board.results import Journal, parsing
from qapla.board.stored import parse_history

_READ_BYTES = 12 * 336  # whole lines, and half a second of the UART bridge
_OVERLAP = 8  # one record is read again, to see that the file still ends as it did


class HistoryTail:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._held = b""

    def read(self) -> Journal:
        """The history so far. What the cable loses is left for the next call."""
        while self._read_on():
            pass
        return parse_history(self._held) if self._held else Journal()

    @parsing()
    def _read_on(self) -> bool:
        """Returns whether to ask again at once."""
        at = max(0, len(self._held) - _OVERLAP)
        fields = {"at": at, "size": _READ_BYTES}
        reply = self._link.request("read", {"name": "history", **fields}, whole=False)
        pieces = {line.integer("at"): line for line in reply.lines if line.word == "data"}
        data, total = b"", reply.ok.integer("total")
        while piece := pieces.pop(at + len(data), None):
            data += piece.binary("bytes")
        if total < len(self._held) or (data and not data.startswith(self._held[at:])):
            self._held = b""  # a reset, or failing flash, has discarded records
            return True
        self._held += data[len(self._held) - at :]
        return bool(data) and len(self._held) < total
