"""Several runs, gathered into groups that differ only in their seed."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from qapla.analysis.likeness import code_names, identity, labels, start
from qapla.runs import Run
from qapla.runs.curves import Curve, evaluations
from qapla.tables import MISSING, Table, number
from qapla.tasks.task import Baseline


@dataclass(frozen=True)
class Group:
    """`key` says what sets these runs apart from the other groups'."""

    key: Mapping[str, Any]
    runs: Sequence[Run]

    @cached_property
    def finished(self) -> list[Run]:
        """One run for each seed that finished: a repeat is no evidence, whatever its bits."""
        done = [run for run in self.runs if run.manifest["state"] == "finished"]
        return list({run.recipe.seed: run for run in done}.values())

    @property
    def is_counted(self) -> bool:
        """Whether its arithmetic is known. Nothing counts that of a user's own code."""
        return not code_names(self.runs[0])

    @cached_property
    def baseline(self) -> Baseline:
        run = self.runs[0]
        return run.task.baseline(run.recipe, run.examples)

    def values(self, name: str) -> "pd.Series[float]":
        """A number from the manifest of each finished run."""
        return pd.Series([run.manifest.get(name) for run in self.finished], dtype=float).dropna()

    def curves(self, of: Callable[[Curve], tuple[Any, Any]] = evaluations) -> pd.DataFrame:
        """A column for each finished run, and a row for each step of the first."""
        each = [of(run.curve("board")) for run in self.finished]
        steps = each[0][0]
        return pd.DataFrame(np.transpose([np.interp(steps, *curve) for curve in each]), steps)


def grouped(keyed: Iterable[tuple[Mapping[str, Any], Run]]) -> list[Group]:
    """The runs whose keys are equal, in the order in which they first come."""
    members: dict[tuple[tuple[str, Any], ...], list[Run]] = {}
    for key, run in keyed:
        members.setdefault(tuple(key.items()), []).append(run)
    return [Group(dict(key), runs) for key, runs in members.items()]


def group_runs(runs: Sequence[Run]) -> list[list[Group]]:
    """A list for each task, since their losses cannot be compared. The best group is first."""
    by_task: dict[str, list[Group]] = {}
    alike = [group.runs for group in grouped((identity(run), run) for run in runs)]
    for key, members in zip(labels([members[0] for members in alike]), alike, strict=True):
        by_task.setdefault(members[0].task.name, []).append(Group(key, members))

    def rank(group: Group) -> tuple[str, float]:
        return group.key["data"], np.nan_to_num(group.values("val_bpc").mean(), nan=np.inf)

    return [sorted(groups, key=rank) for groups in by_task.values()]


def groups_table(groups: Sequence[Group]) -> Table:
    """For the groups of one task."""
    task = groups[0].runs[0].task
    header = [task.name, "model", "seeds", "parameters", f"validation, {task.loss_unit}"]
    header += ["baseline's validation", "test", "seconds", "unfinished"]
    rows = [
        [
            *group.key.values(),
            str(len(group.finished)),
            number(group.runs[0].manifest.get("parameters"), ","),
            _mean_and_spread(group.values("val_bpc"), ".3f"),
            f"{group.baseline.bits:.3f} ({group.baseline.name})",
            _mean_and_spread(group.values("test_bpc"), ".3f"),
            _mean_and_spread(group.values("seconds"), ",.1f"),
            str(sum(run.manifest["state"] != "finished" for run in group.runs)),
        ]
        for group in groups
    ]
    return Table(header, rows)


def runs_table(runs: Sequence[Run]) -> Table:
    header = ["run", "board", "seed", "state", "validation", "test", "unit", "weights' hash"]
    rows = [
        [
            run.name,
            run.board_kind,
            str(run.recipe.seed),
            run.manifest["state"] + ", worse than guessing" * bool(run.manifest.get("warnings")),
            number(run.manifest.get("val_bpc")),
            number(run.manifest.get("test_bpc")),
            run.task.loss_unit,
            (run.manifest["weights_sha256"] or MISSING)[:10],
        ]
        for run in runs
    ]
    return Table(header, rows, verbatim=[7])


def agreement(runs: Sequence[Run]) -> list[str]:
    """For finished runs of one recipe, seed, data and start: whether their weights are the same."""
    repeats: dict[Any, list[Run]] = {}
    for run in runs:
        if run.manifest["state"] == "finished" and not run.is_numpy_only:
            data = run.manifest["corpus_sha256"], run.examples.outdated
            key = run.recipe.replace(name="any"), data, start(run)
            repeats.setdefault(key, []).append(run)
    findings = []
    for alike in repeats.values():
        if len(alike) > 1:
            is_same = len({run.manifest["weights_sha256"] for run in alike}) == 1
            listed = ", ".join(f"{run.name} ({run.board_name})" for run in alike)
            findings.append(f"{'Same' if is_same else 'DIFFERENT'} bits: {listed}")
    return findings


def _mean_and_spread(values: "pd.Series[float]", form: str) -> str:
    spread = f"\xa0±\xa0{values.std():{form}}" if len(values) > 1 else ""
    return f"{values.mean():{form}}{spread}" if len(values) else MISSING
