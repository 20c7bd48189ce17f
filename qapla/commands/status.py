"""Asking a board that is already running how it is."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from qapla.board import Board
from qapla.board.frames import escaped
from qapla.board.results import optional_float
from qapla.commands.shared.attach import attach


def status(board: str | Path = "auto") -> dict[str, Any]:
    """What the board says of itself and its run."""
    with attach(board) as attached:
        return status_fields(attached)


def _sensor(said: Mapping[str, str]) -> dict[str, Any]:
    counts = {
        key: int(said[key]) for key in ("frames", "wanted", "verdicts", "alarms") if key in said
    }
    latest = escaped(said["text"].replace("\n", " "))
    return {
        "fault": said["fault"],
        **counts,
        "threshold": optional_float(said, "threshold"),
        "latest": latest,
    }


def status_fields(board: Board) -> dict[str, Any]:
    """The board's status in plain values, as docs/commands.md lists them."""
    now = board.status()
    said, memory = now.lines["board"], now.lines["memory"]
    selftest = now.lines["selftest"]
    return {
        "port": board.port,
        "kind": now.kind,
        "profile": now.profile or None,
        "firmware": now.firmware,
        "layout_hash": now.layout_hash,
        "state": now.state,
        "step": now.step,
        "steps": now.steps,
        "loss": now.loss,
        "val_bpc": now.val_bpc,
        "test_bpc": now.test_bpc,
        "seconds_per_step": now.seconds_per_step,
        "seconds_left": int(now.lines["run"].get("seconds_left", 0)),
        "resumed_from_step": now.resumed_from_step,
        "boots": int(said["boots"]),
        "reset_cause": said["reset"],
        "display_found": said["display"] == "1",
        "selftest_passed": selftest["passed"] == "1",
        "fused_multiply_add": selftest["fused"] == "1",
        "kernels": selftest["kernels"],
        "wide_loads": selftest.get("wide_loads") == "1",
        "known_answer": selftest["known_answer"],
        "memory_bytes": now.memory_bytes,
        "free_internal_bytes": int(memory["free_internal"]),
        "free_external_bytes": int(memory["free_external"]),
        "storage": memory["storage"],
        "instructions": asdict(now.instructions) if now.instructions else None,
        "sensor": _sensor(now.sensor) if now.sensor else None,
        "notes": list(now.notes),
    }
