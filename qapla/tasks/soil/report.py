"""The report's sections for a field, which notebook 18a shows too."""

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from qapla import style
from qapla.style import Plot, literal
from qapla.tables import Finding, Heading, Paragraph
from qapla.tasks.soil.evaluation import HOURS, Evaluation, band, evaluate
from qapla.tasks.soil.forecaster import DRY_HORIZONS, HORIZONS
from qapla.tasks.soil.history import DAY
from qapla.tasks.soil.rows import SoilReadings
from qapla.tasks.task import Trained

_SHOWN_HOURS = 21 * DAY


def soil_sections(run: Trained) -> list[object]:
    found = evaluate(run)
    bands = " and ".join(f"{share:.0%} at {hours} hours" for hours, share in found.covered.items())
    return [
        *SoilReadings.of(run.examples).caveats(),
        Heading("When to water"),
        *map(Finding, found.advice()),
        Paragraph(
            "The node learns drying from the dry spells. It weighs the network, a simple fit and "
            '"no change" by their recent errors, and keeps learning from each hour. Every forecast '
            "uses earlier readings alone. "
            + "Give --dry-at the level at which you water, and it says how many hours are left."
            * (found.dry_at is None)
            + "The board's screen has its latest forecast." * (not found.is_current)
        ),
        plot_forecasts(run, found),
        Heading("Against the baselines"),
        *map(Finding, found.summary()),
        found.table(),
        Paragraph(
            "A dry spell has no wetting: no rise, within six hours, of as much as the field's mean "
            "daily change. Each baseline is fitted to the model's lesson, in the same weather. In "
            'any weather, unforeseen rain is most of every error, so "no change" is hard to beat '
            "by much. The difference between the first two rows is what the network adds."
            + f" The 80% band held {bands}."
            * bool(bands)
        ),
    ]


def plot_forecasts(run: Trained, found: Evaluation) -> Plot:
    """The recording, the last weeks' drying as it was foreseen, and their forecasts."""
    recording, outlooks = found.recording, found.outlooks
    assert recording.times is not None
    times, water = recording.times.astype("datetime64[s]"), recording.values[:, 0]
    figure = Plot(8.5, description="The readings, and the forecasts with their spread")
    whole, drying, *closer = figure.subplots(2 + len(HOURS))
    whole.plot(times, water, color=style.BLACK, lw=0.7)
    evaluated = (times[min(found.first, len(times) - 1)], times[-1])
    whole.axvspan(*evaluated, color=style.ORANGE, alpha=0.2, lw=0, label="evaluated")
    whole.set_title(literal(run.title), loc="left")

    shown = np.arange(max(found.first, len(water) - _SHOWN_HOURS), len(water))
    for axes in (drying, *closer):
        axes.plot(times[shown], water[shown], color=style.BLACK, lw=1, label="measured")
        axes.sharex(drying)
    ahead = np.array((0, *DRY_HORIZONS), "timedelta64[h]")
    for n, hour in enumerate(shown[:: -2 * DAY]):
        curve = np.r_[water[hour], outlooks.if_dry[hour - found.first]]
        label = None if n else "if it stays dry"
        drying.plot(times[hour] + ahead, curve, color=style.BLUE, lw=1, alpha=0.7, label=label)
    if found.dry_at is not None:
        drying.axhline(found.dry_at, color=style.ORANGE, ls="--", lw=1, label="time to water")
    drying.set_title("Drying, from every second day", loc="left")
    for axes, hours in zip(closer, HOURS, strict=True):
        column = (shown - found.first, HORIZONS.index(hours))
        due, middle = times[shown] + np.timedelta64(hours, "h"), outlooks.values[column]
        reach = band(outlooks.spreads[column].astype(np.float64))
        axes.plot(due, middle, color=style.BLUE, lw=1.2, label="forecast")
        axes.fill_between(due, middle - reach, middle + reach, alpha=0.25, lw=0, label="80% band")
        axes.set_title(f"Forecast {hours} hours earlier", loc="left")
    for axes in (whole, drying, *closer):
        _label(axes)
    figure.supylabel(literal(recording.columns[0]), size="medium")
    return figure


def _label(axes: Axes) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
