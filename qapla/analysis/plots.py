"""A run's pictures: its loss against the host's and against its cost, and its display."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from qapla import style
from qapla.analysis.comparison import EARLY_STEPS, EARLY_TOLERANCE, paired, replays, verdicts
from qapla.analysis.likeness import code_names
from qapla.model.arrays import BITS_PER_NAT
from qapla.model.layout import multiply_adds_per_step
from qapla.progress import printable
from qapla.runs import Run
from qapla.runs.curves import Curve, evaluations, training_bits
from qapla.style import Plot, literal

_NAMES = {"host": "host C engine", "numpy": "numpy"}
_LINES: dict[str, dict[str, Any]] = {
    "board": {"color": style.SKY, "lw": 5.0},
    "host": {"color": style.BLACK, "lw": 1.0},
    "numpy": {"color": style.RED, "lw": 1.6, "ls": (0, (2, 3))},
}
WIDTH, HEIGHT = 128, 64
_SCALE = 4  # Picture pixels a side for each of the display's.
_MARGIN = 4
_CAPTION = 26
_DARK, _LIT = (8, 12, 20), (200, 235, 255)


def plot_comparison(run: Run) -> Plot:
    """The board's curve under the host engine's and numpy's, and how far each is from it."""
    curves = {source: run.curve(source) for source in ["board", *replays(run)]}
    if len(curves) == 1:
        figure = Plot()
        above = figure.subplots()
        above.set_xlabel("step")
    else:
        figure = Plot(height=5.4)
        above, below = figure.subplots(2, sharex=True, height_ratios=(3, 2))
        _draw_differences(below, run, curves)
    figure.description = "The training loss of the board, the host engine and numpy"
    board, unit = curves["board"], run.task.loss_unit
    above.plot(board["step"], board["loss"] * BITS_PER_NAT, color=style.LIGHT_GREY, lw=0.6)
    for source, curve in curves.items():
        # On the board's own steps, so that a thinned history is smoothed like the others.
        steps, _, loss = paired(board, curve)
        name = _NAMES.get(source) or literal(run.board_name)
        above.plot(steps, training_bits({"loss": loss}), label=name, **_LINES[source])
    above.set(
        title=f"Training loss: {literal(run.title)}", ylabel=f"{unit}\n(smoothed; grey: each step)"
    )
    above.legend()
    return figure


def _draw_differences(axes: Axes, run: Run, curves: dict[str, Curve]) -> None:
    for source, verdict in verdicts(run).items():
        steps, ours, theirs = paired(curves["board"], curves[source])
        outcome = {"host": "identical to the bit", "numpy": "within its limits"}[source]
        if not verdict.passed:
            outcome = f"differs from step {verdict.first_step}" if verdict.first_step else "too far"
        colour, width = _LINES[source]["color"], 2.0 if source == "host" else 0.7
        label = f"{_NAMES[source]}: {outcome}"
        axes.plot(steps, np.abs(ours - theirs), color=colour, lw=width, label=label)
    limit = f"numpy's limit for {EARLY_STEPS} steps"
    tolerance = EARLY_TOLERANCE[run.recipe.products]
    axes.plot([1, EARLY_STEPS], [tolerance] * 2, color=style.BLUE, lw=3, label=limit)
    axes.set_yscale("symlog", linthresh=1e-8, linscale=1.5)
    axes.set_yticks([0, 1e-8, 1e-6, 1e-4, 1e-2, 1])
    axes.set(ylim=(-6e-9, 10), xlabel="step", ylabel="distance from\nthe board (nats)")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, borderaxespad=0.1)


def plot_learning(run: Run, with_baseline: bool = False) -> Plot:
    """Training and validation loss against steps, compute and time, and the gap between them."""
    figure = Plot(5.6, description="Training and validation loss, and the gap between them")
    (by_step, by_compute), (by_time, gap) = figure.subplots(2, 2)
    curve = run.curve("board")
    cost = float(multiply_adds_per_step(run.recipe))
    counted = "of the recipe, without your code" if code_names(run) else "so far"
    _draw_losses(by_step, curve, curve["step"], "step")
    _draw_losses(by_compute, curve, curve["step"] * cost, f"multiply-adds {counted}")
    by_compute.set_xscale("log")
    by_compute.tick_params("x", which="minor", labelbottom=False)  # a short run's would overlap
    _draw_losses(by_time, curve, _seconds(run, curve), f"seconds on the {literal(run.board_name)}")
    baseline = run.task.baseline(run.recipe, run.examples) if with_baseline else None
    for axes in (by_step, by_compute, by_time):
        if baseline:
            axes.axhline(baseline.bits, color=style.GREEN, ls="--", lw=1.2, label=baseline.name)
        axes.set_ylabel(run.task.loss_unit)
    figure.legend(*by_step.get_legend_handles_labels(), loc="outside lower center", ncols=3)
    steps, validation = evaluations(curve)
    training = training_bits(curve)[np.isin(curve["step"], steps)]
    gap.axhline(0, color=style.GREY, lw=0.8)
    gap.plot(steps, validation - training, "s-", color=style.PURPLE, ms=4)
    gap.set(xlabel="step", ylabel=f"validation less training\n({run.task.loss_unit})")
    gap.set_xlim(by_step.get_xlim())
    figure.suptitle(literal(run.title))
    return figure


def _draw_losses(axes: Axes, curve: Curve, x: np.ndarray, label: str) -> None:
    steps, validation = evaluations(curve)
    axes.plot(x, training_bits(curve), color=style.BLUE, label="training (smoothed)")
    evaluated = x[np.isin(curve["step"], steps)]
    axes.plot(evaluated, validation, "o-", color=style.ORANGE, ms=4, label="validation")
    axes.set_xlabel(label)


def _seconds(run: Run, curve: Curve) -> np.ndarray:
    """The board reads its clock at evaluations; the steps between are spaced evenly."""
    timed = [stage for stage in run.stages if stage["seconds"] is not None]
    readings = {0: 0.0} | {stage["step"]: stage["seconds"] for stage in timed}
    if curve["step"].size:
        readings.setdefault(int(curve["step"][-1]), run.manifest.get("seconds") or 0.0)
    return np.asarray(np.interp(curve["step"], list(readings), list(readings.values())))


def screen_pixels(frame: bytes) -> NDArray[np.uint8]:
    """[64, 128] of 0 and 1. Byte page * 128 + x holds rows 8 * page onwards, lowest bit on top."""
    pages = np.frombuffer(frame, np.uint8).reshape(HEIGHT // 8, 1, WIDTH)
    return np.unpackbits(pages, axis=1, bitorder="little").reshape(HEIGHT, WIDTH)


def _glass(frame: bytes, dot: np.ndarray) -> NDArray[np.uint8]:
    """The display in colour, with `dot` for each lit pixel."""
    light = np.kron(np.pad(screen_pixels(frame), _MARGIN), dot)[..., None]
    return np.asarray(np.array(_DARK) + light * np.subtract(_LIT, _DARK), np.uint8)


def plot_training(title: str, unit: str, curve: Curve, frame: bytes | None) -> Plot:
    """The loss so far, beside the display."""
    figure = Plot(2.9, description=f"The loss curve and the display. {printable(title)}")
    figure.set_layout_engine("none")  # so that it is quick, and nothing moves between pictures
    axes = figure.add_axes((0.085, 0.16, 0.49, 0.7), ylabel=unit)
    _draw_losses(axes, curve, curve["step"], "step")
    axes.plot(curve["step"][-1:], training_bits(curve)[-1:], ".", color=style.BLUE)  # a lone step
    axes.set_xlim(0, 1.03 * curve["step"].max(initial=1))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.legend(loc="upper right")
    figure.text(0.012, 0.93, literal(title), size=11)
    if frame:
        figure.figimage(_glass(frame, np.ones((2, 2))), xo=440, yo=80, origin="upper")
        figure.text(0.8, 0.23, f"its {WIDTH} × {HEIGHT} display", ha="center")
    return figure


def plot_screen(frame: bytes, board_kind: str) -> Plot:
    """Pixel for pixel, with a fine dark grid as on the glass."""
    picture = _glass(frame, np.pad(np.ones((_SCALE - 1, _SCALE - 1)), (0, 1), constant_values=0.6))
    height, width = picture.shape[:2]
    figure = Plot(
        height=(height + _CAPTION) / style.DPI,
        width=width / style.DPI,
        description="The board's display",
    )
    figure.figimage(picture, yo=_CAPTION, origin="upper")
    caption = f"The 128 × 64 display, as drawn by the {literal(board_kind)} board"
    figure.text(0.5, 0.025, caption, ha="center")
    return figure
