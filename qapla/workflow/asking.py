"""Asking, watching and clearing a board that is already running."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from qapla.board import Board
from qapla.errors import QaplaError
from qapla.runs.saving import finite
from qapla.workflow.attaching import attach, is_folder
from qapla.workflow.watching import watch


def status(board: str | Path = "auto") -> dict[str, Any]:
    """What the board says of itself and its run."""
    with attach(board) as attached:
        return describe(attached)


def monitor(board: str | Path = "auto") -> dict[str, Any]:
    """Show the board's progress until its run ends, and return its status then."""
    with attach(board) as attached:
        watch(attached, samples=True)
        return describe(attached)


def erase(board: str = "auto") -> dict[str, Any]:
    """Clear the board's stored run, keep its firmware, and return its status."""
    if is_folder(board):
        raise QaplaError(f"{board} is a folder, not a board.\nTo be rid of its run, delete it.")
    with attach(board) as attached:
        attached.erase()
        return describe(attached)


def describe(board: Board) -> dict[str, Any]:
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
        "loss": finite(now.loss),
        "val_bpc": finite(now.val_bpc),
        "test_bpc": finite(now.test_bpc),
        "seconds_per_step": now.seconds_per_step,
        "seconds_left": int(now.lines["run"].get("seconds_left", 0)),
        "resumed_from_step": now.resumed_from_step,
        "boots": int(said["boots"]),
        "reset_cause": said["reset"],
        "display_found": said["display"] == "1",
        "selftest_passed": selftest["passed"] == "1",
        "fused_multiply_add": selftest["fused"] == "1",
        "kernels": selftest["kernels"],
        "known_answer": selftest["known_answer"],
        "memory_bytes": now.memory_bytes,
        "free_internal_bytes": int(memory["free_internal"]),
        "free_external_bytes": int(memory["free_external"]),
        "storage": memory["storage"],
        "instructions": asdict(now.instructions) if now.instructions else None,
        "notes": list(now.notes),
    }
