"""Groups of runs side by side: in notebook 19, and as a sweep's figures for a paper."""

import io
from collections.abc import Callable, Mapping, Sequence
from textwrap import fill
from typing import Any

import matplotlib as mpl
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from qapla import style
from qapla.analysis.groups import Group
from qapla.model.layout import multiply_adds_per_step
from qapla.runs import Run
from qapla.runs.curves import training_bits
from qapla.style import Plot, literal

FORMATS = ("pdf", "svg")
VARIANT = "variant"  # the key whose values are labels
_COLUMN_INCHES, _COLUMN_CHARACTERS = 3.4, 45
_MARKERS = "osD^v"  # coprime with the palette's length, so that 35 lines all differ


Drawn = tuple[Plot, pd.DataFrame]  # a figure and its numbers


def plot_spread(groups: Sequence[Group]) -> Plot:
    """For one task: each finished run as a dot, each group's mean as a bar, and its baseline."""
    figure = Plot(height=1.6 + 0.4 * len(groups))
    splits = {"val_bpc": "validation"}
    splits |= {"test_bpc": "test"} if any(len(g.values("test_bpc")) for g in groups) else {}
    panels = figure.subplots(1, len(splits), sharey=True, squeeze=False)[0]
    rows = range(len(groups))
    for axes, (key, split) in zip(panels, splits.items(), strict=True):
        for row, values in enumerate(group.values(key) for group in groups):
            axes.plot(values, [row] * len(values), "o", color=style.SKY, ms=6, alpha=0.8)
            axes.plot(values.mean(), row, "|", color=style.BLACK, ms=16, mew=2)
        axes.set(title=split, xlabel=_units(groups))
        axes.locator_params("x", nbins=4)
        axes.margins(x=0.1)
    panels[0].plot(
        [g.baseline.bits for g in groups], rows, "x", color=style.GREEN, mew=2, label="baseline"
    )
    panels[0].set_yticks(rows, [fill(_name(group), 44) for group in groups], size=9)
    panels[0].set_ylim(len(groups) - 0.5, -0.5)
    figure.legend(loc="outside lower right")
    return figure


def plot_group_curves(groups: Sequence[Group]) -> Plot:
    """Mean curves, shaded from the lowest seed to the highest, for as many groups as colours."""
    drawable = [group for group in groups if group.finished]
    shown = drawable[: len(style.PALETTE)]
    figure = Plot(height=3.6 + 0.2 * len(shown))
    training, validation = figure.subplots(1, 2)
    is_counted = all(group.is_counted for group in shown)
    for index, group in enumerate(shown):
        losses, scores = group.curves(lambda c: (c["step"], training_bits(c))), group.curves()
        cost = scores.index * float(
            multiply_adds_per_step(group.runs[0].recipe) if is_counted else 1
        )
        for axes, x, y, more in (
            (training, losses.index, losses, {"markevery": 0.2}),
            (validation, cost, scores, {"label": _name(group)}),
        ):
            [line] = axes.plot(x, y.mean(axis=1), **_look(index), **more)
            axes.fill_between(x, y.min(axis=1), y.max(axis=1), fc=line.get_color(), alpha=0.2)
    training.set(title="training (smoothed)", xlabel="step", ylabel=_units(groups))
    validation.set(title="validation", xlabel="step", ylabel=_units(groups))
    if is_counted:
        validation.set_xlabel("multiply-adds so far")
        _cost_scale(validation)
    else:
        validation.set_xlim(training.get_xlim())
    if shown:
        note = f"the first {len(shown)} of {len(drawable)} groups"
        figure.legend(loc="outside lower left", title=note if shown != drawable else None)
    return figure


def loss_by_value(groups: Sequence[Group], key: str) -> Drawn:
    """The best model's validation loss against one key, a line for each setting of the others."""
    ticks = list(dict.fromkeys(group.key[key] for group in groups))
    is_number = all(type(tick) in (int, float) for tick in ticks)
    place = {tick: tick if is_number else index for index, tick in enumerate(ticks)}
    lines: dict[str, list[Group]] = {}
    for group in groups:
        lines.setdefault(_settings(group, but=key), []).append(group)
    words = [f"{tick:g}" if is_number else fill(literal(str(tick)), 14) for tick in ticks]
    widest = max(len(line) for word in words for line in word.split("\n"))
    is_slanted = len(ticks) > 5 or widest * len(ticks) > _COLUMN_CHARACTERS
    figure, axes = _blank(len(lines) + 2 * (is_slanted and not is_number))
    tables = []
    for index, (label, members) in enumerate(lines.items()):
        members.sort(key=lambda group: place[group.key[key]])
        aside = 0 if is_number else 0.5 * (index + 0.5) / len(lines) - 0.25
        xs, look = [place[group.key[key]] + aside for group in members], _look(index)
        scores = pd.DataFrame([group.values("val_bpc") for group in members])
        table = _statistics([group.key for group in members], scores)
        axes.plot(xs, scores, ".", color=look["color"], ms=3, alpha=0.4)
        line = "-" if is_number else "none"
        axes.errorbar(
            xs, table["mean"], table["deviation"].fillna(0), ls=line, capsize=2, label=label, **look
        )
        tables.append(table)
    if is_number and 0 < 8 * min(ticks) <= max(ticks):
        axes.set_xscale("log")
        axes.minorticks_off()
    if not is_number:
        axes.set_xlim(-0.5, len(ticks) - 0.5)
    if len(ticks) <= 7 or not is_number:
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_slanted else {}
        axes.set_xticks(list(place.values()), words, minor=False, **slant)
    return _finish(figure, axes, key.replace("_", " "), pd.concat(tables), groups)


def loss_by_cost(
    groups: Sequence[Group], per_step: Callable[[Run], float] | None, column: str, label: str
) -> Drawn:
    """Validation loss at each evaluation, against the steps so far, or what they have cost."""
    figure, axes = _blank(len(groups))
    tables = []
    for index, group in enumerate(groups):
        scores, cost, look = (
            group.curves(),
            per_step(group.runs[0]) if per_step else 1,
            _look(index),
        )
        table = _statistics(
            [{**group.key, "step": s, column: round(s * cost)} for s in scores.index], scores
        )
        x, mean = table[column].astype(float), table["mean"]
        deviation = table["deviation"].fillna(0)
        axes.plot(x, mean, label=_settings(group), **look)
        axes.fill_between(x, mean - deviation, mean + deviation, fc=look["color"], alpha=0.2)
        tables.append(table)
    if per_step:
        _cost_scale(axes)
    else:
        axes.set_xlim(0, 1.05 * max(table[column].max() for table in tables))
    return _finish(figure, axes, label, pd.concat(tables), groups)


def vector_bytes(figure: Plot, kind: str) -> bytes:
    """With embedded TrueType, as publishers ask, and no date, so that it is the same each time."""
    file, date = io.BytesIO(), "CreationDate" if kind == "pdf" else "Date"
    with mpl.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "qapla"}):
        figure.savefig(file, format=kind, metadata={date: None})
    return file.getvalue()


def _statistics(keys: Sequence[Mapping[str, Any]], scores: pd.DataFrame) -> pd.DataFrame:
    """Beside each key, the statistics of that row of scores, which has a column for each seed."""
    found = scores.reset_index(drop=True).agg(["count", "mean", "std"], axis=1)
    named = {"seeds": found["count"].astype(int), "mean": found["mean"], "deviation": found["std"]}
    return pd.DataFrame(list(keys), dtype=object).assign(**named)


def _name(group: Group) -> str:
    return literal(": ".join(group.key.values()))


def _settings(group: Group, but: str | None = None) -> str:
    named = (
        value if key == VARIANT else f"{key} = {value}"
        for key, value in group.key.items()
        if key != but
    )
    return fill(literal(", ".join(named)), 50)


def _units(groups: Sequence[Group]) -> str:
    return " or ".join(sorted({group.runs[0].task.loss_unit for group in groups}))


def _cost_scale(axes: Axes) -> None:
    axes.set_xscale("log")
    least, most = axes.get_xlim()
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if most < 30 * least else (1,)))
    axes.xaxis.set_major_formatter(EngFormatter())
    axes.xaxis.set_minor_formatter(NullFormatter())


def _look(index: int) -> dict[str, Any]:
    colour, marker = style.PALETTE[index % len(style.PALETTE)], _MARKERS[index % len(_MARKERS)]
    return {"color": colour, "marker": marker, "ms": 3.5, "lw": 1.1}


def _blank(lines: int) -> tuple[Plot, Axes]:
    figure = Plot(height=2.4 + 0.15 * lines, width=_COLUMN_INCHES)
    return figure, figure.subplots()


def _finish(
    figure: Plot, axes: Axes, xlabel: str, numbers: pd.DataFrame, groups: Sequence[Group]
) -> Drawn:
    if 0 < 8 * numbers["mean"].min() < numbers["mean"].max():
        axes.set_yscale("log")  # one wild setting must not flatten the rest
    axes.set_xlabel(xlabel, size=8)
    axes.set_ylabel(f"validation {_units(groups)}", size=8)
    axes.tick_params(labelsize=7, which="both")
    fewest, most = numbers["seeds"].min(), numbers["seeds"].max()
    seeds = str(most) if fewest == most else f"{fewest} to {most}"
    note = f"mean ± s.d. over {seeds} seeds" if most > 1 else "one seed"
    axes.set_title(note, loc="right", size=7, color=style.GREY)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside lower center", fontsize=7)
    return figure, numbers
