"""Whether runs differ in nothing but their seed, and labels that say what else they differ in.

Where a folder does not show that it is like another, its own path stands in, which equals no other.
"""

from collections.abc import Callable, Hashable, Sequence
from pathlib import PurePath
from typing import Any

from qapla.runs import Run


def identity(run: Run) -> dict[str, Hashable]:
    """Equal for two runs only if one may stand as another seed of the other."""
    return {
        "recipe": tuple((k, v) for k, v in run.recipe.in_full().items() if k != "seed"),
        "data": (run.examples.label, run.examples.sha256, run.examples.outdated),
        "test": run.examples.held_back_sha256,
        "board": (run.board_kind, _profile(run)),
        "code": _code(run),
        "start": start(run),
    }


def start(run: Run) -> Hashable:
    """None for random weights."""
    if not run.manifest.get("continued"):
        return None
    return run.manifest.get("init", {}).get("weights_sha256") or run.path


def code_names(run: Run) -> list[str]:
    """Those of a user's own layers and optimiser."""
    layers, optimiser = _own(run).get("layers", {}), _own(run).get("optimiser")
    return [*(layer["name"] for layer in layers.values()), *filter(None, [optimiser])]


def labels(runs: Sequence[Run]) -> list[dict[str, str]]:
    """The `data` and `model` of runs whose identities all differ. No two get the same pair."""
    data = [_data_label(run, runs) for run in runs]
    found = []
    for run, label in zip(runs, data, strict=True):
        # Only among runs of the same data: `symbols` and `headwords` follow the data by themselves.
        namesakes = [
            other
            for other, theirs in zip(runs, data, strict=True)
            if (other.recipe.name, theirs) == (run.recipe.name, label)
        ]
        found.append({"data": label, "model": _model_label(run, namesakes)})
    return [
        key | {"model": f"{key['model']} ({found[: index + 1].count(key)})"}
        if found.count(key) > 1
        else key
        for index, key in enumerate(found)
    ]


def _data_label(run: Run, runs: Sequence[Run]) -> str:
    """With the start of a hash only if nothing else tells the examples from another run's."""
    ours, label = run.examples, run.examples.label
    others = [other.examples for other in runs if other.examples.label == label]
    same = [other for other in others if other.sha256 == ours.sha256]
    if len(same) < len(others):
        label += f" {ours.sha256[:6]}"
    if ours.held_back_sha256 and any(it.held_back_sha256 != ours.held_back_sha256 for it in same):
        label += f", test {ours.held_back_sha256[:6]}"
    return label


def _model_label(run: Run, namesakes: Sequence[Run]) -> str:
    def differs(of: Callable[[Run], object]) -> bool:
        return any(of(other) != of(run) for other in namesakes)

    words = [run.recipe.name]
    for key, value in run.recipe.in_full().items():
        if key != "seed" and any(getattr(other.recipe, key) != value for other in namesakes):
            words.append(f"{key}={value}")
    if code_names(run) and differs(_code):
        mark = (_own(run).get("fingerprint") or "")[:6] or f"of {run.name}"
        named = "+".join(code_names(run)) if differs(code_names) else "code"
        words.append(f"{named} {mark}")
    if places := _own(run).get("surrogates"):
        words.append(f"surrogate gradient in {' and '.join(places)}")
    if init := run.manifest.get("init"):
        source = PurePath(init["source"] or "").name or "weights"
        words.append(f"continued from {source} {init['weights_sha256'][:6]}")
    elif start(run):
        words.append(f"continued in {run.name}" if differs(start) else "continued")
    if run.examples.outdated and differs(lambda other: other.examples.outdated):
        words.append("earlier method")
    profiles = {_profile(other) for other in namesakes if other.board_kind == run.board_kind}
    profile = _profile(run) if len(profiles) > 1 else None
    return ", ".join([*words, f"{profile} {run.board_name}" if profile else run.board_name])


def _own(run: Run) -> dict[str, Any]:
    return run.manifest.get("numpy_only") or {}


def _code(run: Run) -> Hashable:
    return (_own(run).get("fingerprint") or run.path) if code_names(run) else None


def _profile(run: Run) -> Hashable:
    return run.manifest.get("board", {}).get("profile") or None
