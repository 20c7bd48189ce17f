"""Exchanges that take many requests: transferring a file, starting a run and following it."""

import secrets
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import replace

from qapla.board.frames import Frame, Value, escaped
from qapla.board.link import Link, Refused
from qapla.board.results import Diverged, Progress, Status, optional_float, parsing
from qapla.board.stored import init_file, init_hash
from qapla.engine.examples import text_hash
from qapla.engine.init import Init
from qapla.errors import QaplaError

OnTransfer = Callable[[str, int, int], None]  # the file's name, bytes moved so far, bytes in all

_READ_BYTES = 48 * 336  # whole lines, and two seconds of the UART bridge
_PUT_BYTES = 324
_PUTS_IN_FLIGHT = 4
_STALLED_ROUNDS = 40
_START_ATTEMPTS = 3
_STATUS_SECONDS = 1.0
_STOPPED_STATES = {
    "idle": "The board has no run. Start one with `qapla train`.",
    "paused": "The board's run is paused. Resume it with `qapla train --resume`.",
    "foreign": "The board holds a run that it cannot resume. Save it with `qapla pull`, "
    "then run `qapla erase`.",
    "no-memory": "The run does not fit the board's memory. Choose a smaller recipe or text, or "
    "flash the profile that matches the board.",
}


def download(link: Link, name: str, on_transfer: OnTransfer, limit: int | None = None) -> bytes:
    """The board's file, or its first `limit` bytes. Only lost pieces are requested again."""
    first = link.request("read", {"name": name, "at": 0, "size": 0}).ok
    total = first.integer("total") if limit is None else min(limit, first.integer("total"))
    content = bytearray()
    pieces: dict[int, bytes] = {}
    stalled = 0
    while len(content) < total:
        at = len(content)
        size = min(total, at + _READ_BYTES, *(start for start in pieces if start > at)) - at
        reply = link.request("read", {"name": name, "at": at, "size": size}, whole=False)
        if reply.ok.fields.get("run") != first.fields.get("run"):
            raise QaplaError("The board began another run while it was being read. Try again.")
        total = min(total, reply.ok.integer("total"))  # a reset discards unsaved history
        pieces |= {
            line.integer("at"): line.binary("bytes") for line in reply.lines if line.word == "data"
        }
        while piece := pieces.pop(len(content), b""):
            content += piece
        stalled = stalled + 1 if len(content) == at else 0
        if stalled > _STALLED_ROUNDS:
            raise link.failure(f"keeps failing to send its `{name}` file. Try another cable.")
        on_transfer(name, min(len(content), total), total)
    return bytes(content[:total])


def input_hash(content: bytes) -> str:
    """The hash by which a board identifies a corpus image or a model file."""
    return f"{text_hash(content):08x}"


def new_token() -> str:
    """Names a request, so that a board knows a repeat of it."""
    return f"{1 + secrets.randbelow(2**32 - 2):08x}"


def upload(
    link: Link, name: str, content: bytes, on_transfer: OnTransfer, known_as: Value | None = None
) -> None:
    """Put a `text`, a `model` or `weights` in the board's spare slot. Its run is left as it is."""
    named = {name: known_as or input_hash(content)}

    def begin() -> int:
        return link.request("upload", {"size": len(content), **named}).ok.integer("have")

    have = furthest = begin()
    stalled = 0
    while have < len(content):
        starts = range(have, len(content), _PUT_BYTES)[:_PUTS_IN_FLIGHT]
        puts: list[dict[str, Value]] = [
            {**named, "at": at, "bytes": content[at : at + _PUT_BYTES]} for at in starts
        ]
        sent = [link.send("put", fields) for fields in puts[:-1]]
        before = have
        try:
            have = link.request("put", puts[-1], in_flight=sent).ok.integer("have")
        except Refused as refusal:
            if refusal.code != "missing":
                raise
            have = begin()  # the board was reset, and has forgotten the upload
        stalled += have <= before
        if have > furthest:
            furthest, stalled = have, 0
        if stalled > _STALLED_ROUNDS:
            raise link.failure(f"keeps losing the {name} that is sent to it. Try another cable.")
        on_transfer(name, have, len(content))


@parsing()
def start_run(
    link: Link,
    status: Status,
    model: bytes,
    image: bytes,
    options: Mapping[str, Value],
    on_transfer: OnTransfer,
    init: Init | None = None,
) -> bool:
    """Upload whatever the board lacks, and start. Returns whether the board resumed."""
    board, run = status.lines["board"], status.lines["run"]
    held = {run.get("text"): "stored", board["builtin_text"]: "builtin"}
    text = held.get(input_hash(image), "upload")
    fields = {"run": new_token(), "replaces": status.token, "text": text, **options}
    fields["model"] = input_hash(model)
    uploads = {}
    if fields["model"] not in (board["model"], board["builtin_model"]):
        uploads["model"] = model
    if text == "upload":
        uploads["text"] = image
    weights = {"weights": init_file(init)} if init else {}
    if init:
        fields["weights"] = f"{init_hash(init):08x}"
        if not (options["resume"] and status.lines["settings"].get("weights") == fields["weights"]):
            uploads |= weights
    # The board would refuse too, but only after minutes of sending.
    if uploads.keys() - {"model"} and not options["overwrite"] and run.get("replaceable") == "0":
        raise occupied(status)

    attempts_left = _START_ATTEMPTS
    while True:
        for name, content in uploads.items():
            upload(link, name, content, on_transfer, fields["weights"] if name in weights else None)
        try:
            return link.request("start", fields, slow=True).ok["resumed"] == "1"
        except Refused as refusal:
            if refusal.code == "occupied":
                raise occupied(status) from refusal
            attempts_left -= 1
            if refusal.code != "missing" or not attempts_left:  # a reset forgets uploads
                raise
            uploads |= weights  # or the run that has them was not the one to resume


def occupied(status: Status, anyway: str = "replace it") -> Refused:
    return Refused(
        f"The board holds a run ({status.state}, at step {status.step:,} of {status.steps:,}) "
        "whose result has not been pulled.\n"
        f"Save it with `qapla pull` once it has ended, or {anyway} with --overwrite.",
        "occupied",
    )


def follow_run(link: Link, read_status: Callable[[], Status]) -> Iterator[Progress]:
    """Events give prompt updates but can be lost, so the status is polled as well."""
    link.events.clear()
    status = first = read_status()
    reported: set[str] = set()
    while True:
        if status.token != first.token:
            raise QaplaError("The board's run was replaced by another while it was followed.")
        notes = "\n".join(status.notes)
        if status.state in _STOPPED_STATES:
            raise QaplaError(f"{notes}\n{_STOPPED_STATES[status.state]}".strip())
        reported.add(status.divergence)  # the error below reports it
        news = tuple(note for note in (*status.notes, *_collected(status)) if note not in reported)
        reported.update(news)
        progress = Progress(status.step, status.steps, status.loss, status.val_bpc)
        yield replace(progress, messages=news)
        if status.state == "diverged":
            raise Diverged(notes or f"The run diverged at step {status.diverged_step}.")
        if status.state == "finished":
            return
        for event in _events_until_status_is_due(link, ("step", "validation", "sample", "boot")):
            progress = _after(event, progress)
            yield progress
        status = read_status()


def follow_verdicts(link: Link, read_status: Callable[[], Status]) -> Iterator[str | Status]:
    token = read_status().token
    while (status := read_status()).token == token and status.is_live:
        if status.cannot_alarm:
            raise QaplaError("\n".join(status.notes))
        yield status
        for event in _events_until_status_is_due(link, ("verdict",)):
            yield escaped(event.fields.get("text", "").replace("\n", " "))


@parsing()
def _collected(status: Status) -> list[str]:
    if status.state != "collecting":
        return []
    tenths = 10 * int(status.sensor["frames"]) // int(status.sensor["wanted"])
    return [f"The board has collected {10 * tenths}% of its readings."]


def _events_until_status_is_due(link: Link, words: Collection[str]) -> Iterator[Frame]:
    due = time.monotonic() + _STATUS_SECONDS
    while time.monotonic() < due:
        while link.events:
            event = link.events.popleft()
            if event.word in ("state", "notice"):
                return
            if event.word in words:
                yield event
        link.listen()


@parsing()
def _after(event: Frame, progress: Progress) -> Progress:
    progress = replace(progress, messages=(), sample=None)
    if event.word == "boot":
        return replace(progress, messages=(f"The board restarted ({escaped(event['reset'])}).",))
    if event.word == "sample":
        return replace(progress, sample=event["text"])
    step = max(progress.step, event.integer("step"))  # an event may be older than the status
    if event.word == "validation":
        return replace(progress, step=step, val_bpc=optional_float(event.fields, "val_bpc"))
    return replace(progress, step=step, loss=optional_float(event.fields, "loss"))
