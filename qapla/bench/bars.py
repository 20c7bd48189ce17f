"""The figures that the project holds itself to, and whether a benchmark's results meet them."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

QUICK_MEMORY = 256 * 1024
QUICK_INSTRUCTIONS = 20e9
QUICK_BUSIER_CORE = 12e9
CLASSIC_PER_MULTIPLY_ADD = 2.0
_SPEED_UP = {"classic": 1.0, "quick": 4.0}
_RIVAL = "Kneser-Ney 10-gram with headwords"


class Bar(NamedTuple):
    figure: str
    limit: str
    found: str
    met: bool


def check_bars(results: Mapping[str, Any]) -> list[Bar]:
    """Those bars that the measured parts bear on."""
    checks = {
        "quality": _quality,
        "memory": _memory,
        "xtensa": _instructions,
        "host": _speed,
        "chain": _chain,
        "scaling": _scaling,
    }
    return [
        bar for part, check in checks.items() if part in results for bar in check(results[part])
    ]


def _at_most(figure: str, found: float, limit: float, form: str = ".3f") -> Bar:
    return Bar(figure, f"at most {limit:{form}}", f"{found:{form}}", found <= limit)


def _quality(part: Mapping[str, Any]) -> Iterator[Bar]:
    classic, quick, best = (part["recipes"][name] for name in ("classic", "quick", "best"))
    yield _at_most("classic: validation", classic["val_bpc"], 2.65)
    yield _at_most("quick: validation", quick["val_bpc"], 2.62)
    yield _at_most("quick less classic", quick["val_bpc"] - classic["val_bpc"], 0.02, "+.3f")
    for key, split, limit in (("val_bpc", "validation", 2.45), ("test_bpc", "test", 2.34)):
        yield _at_most(f"best: {split}", best[key], limit)
        lead = best[key] - part["ngrams"][_RIVAL][key]
        yield Bar(f"best less the 10-gram: {split}", "below 0", f"{lead:+.3f}", lead < 0)


def _memory(part: Mapping[str, Any]) -> Iterator[Bar]:
    yield _at_most("quick: bytes of RAM", part["quick"]["memory_bytes"], QUICK_MEMORY, ",")
    fits = part["best"]["profiles"]
    yield Bar("best: fits", "N16R8", " ".join(fits), "N16R8" in fits)


def _instructions(part: Mapping[str, Any]) -> Iterator[Bar]:
    if "skipped" in part:
        return
    quick, classic = part["recipes"]["quick"], part["recipes"]["classic"]
    for figure, found, limit in (
        ("quick: 1e9 instructions", quick["training"] + quick["evaluation"], QUICK_INSTRUCTIONS),
        ("quick: along the busier core", quick["busier_core"], QUICK_BUSIER_CORE),
    ):
        yield _at_most(figure, found / 1e9, limit / 1e9, ".2f")
    found = classic["per_multiply_add"]
    yield _at_most("classic: instructions a multiply-add", found, CLASSIC_PER_MULTIPLY_ADD)


def _speed(part: Mapping[str, Any]) -> Iterator[Bar]:
    for race in part["races"]:
        if "pytorch_seconds" not in race:
            continue
        name, threads, peer = race["recipe"], race["threads"], race["pytorch_seconds"]
        ratio, least = peer / race["engine_seconds"], _SPEED_UP[name]
        figure = f"{name}: times PyTorch's speed, {threads} thread{'s' * (threads > 1)}"
        yield Bar(figure, f"at least {least:.1f}", f"{ratio:.1f}", ratio >= least)
        if (name, threads) == ("classic", 1):
            board = part["virtual_board_seconds"][name] / peer
            yield _at_most("classic: virtual board's time over PyTorch's", board, 2, ".2f")


def _chain(part: Mapping[str, Any]) -> Iterator[Bar]:
    yield _at_most("the chain of notebooks, in seconds", part["seconds"], 120, ".0f")


def _scaling(part: Mapping[str, Any]) -> Iterator[Bar]:
    (_, plain), *others = part.items()
    for name, run in others:
        ram, text = (run[key] - plain[key] for key in ("memory_bytes", "text_bytes"))
        yield _at_most(f"{name}: more bytes of RAM", ram, text, ",")
        if "instructions_per_step" in run:
            ratio = run["instructions_per_step"] / plain["instructions_per_step"]
            yield _at_most(f"{name}: cost of a step, as a ratio", ratio, 1.01)
