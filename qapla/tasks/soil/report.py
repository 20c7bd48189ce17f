"""The report's sections for a field, which notebook 18a shows too."""

import numpy as np
from matplotlib import dates

from qapla import style
from qapla.style import Plot, literal
from qapla.tables import Finding, Heading, Paragraph
from qapla.tasks.soil.evaluation import HOURS, Evaluation, band, evaluate
from qapla.tasks.soil.rows import DAY, HORIZONS, SoilReadings
from qapla.tasks.task import Trained

_SHOWN_HOURS = 21 * DAY


def soil_sections(run: Trained) -> list[object]:
    found = evaluate(run)
    return [
        *SoilReadings.of(run.examples).caveats(),
        Heading("The field's forecasts"),
        Paragraph(
            "A forecast starts from a rule of thumb: some of the last day's fall continues, and "
            "some of the water above the recent lowest drains. A median regression and the network "
            "each correct that, and the band comes from the error that the network expects. Each "
            "forecast uses earlier readings alone, and is drawn at the time that it was for. No "
            "probe sees rain coming, so after a shower the forecast lags by its own horizon."
        ),
        plot_forecasts(run, found),
        Heading("Against the baselines"),
        *map(Finding, found.summary()),
        found.table(),
        Paragraph(
            "Each baseline is fitted to the same readings as the model. Unforeseen rain is most of "
            'every method\'s error, so "no change" is hard to beat by much. The difference between '
            "the first two rows is what the network adds."
        ),
    ]


def plot_forecasts(run: Trained, forecasting: Evaluation) -> Plot:
    """The recording, and the last weeks' forecasts, each drawn at the time that it was for."""
    recording, (values, spreads) = forecasting.recording, forecasting.outlooks
    assert recording.times is not None
    times, water = recording.times.astype("datetime64[s]"), recording.values[:, 0]
    figure = Plot(7, description="The readings, and the forecasts with their spread")
    whole, *closer = figure.subplots(1 + len(HOURS))
    whole.plot(times, water, color=style.BLACK, lw=0.7)
    evaluated = (times[forecasting.first], times[-1])
    whole.axvspan(*evaluated, color=style.ORANGE, alpha=0.2, lw=0, label="evaluated")
    whole.set_title(literal(run.title))
    whole.legend(loc="lower right", bbox_to_anchor=(1, 1), borderaxespad=0)
    shown = slice(max(forecasting.first, len(water) - _SHOWN_HOURS), None)
    closer[1].sharex(closer[0])
    for axes, hours in zip(closer, HOURS, strict=True):
        h = HORIZONS.index(hours)
        due, middle = times[shown] + np.timedelta64(hours, "h"), values[shown, h]
        reach = band(spreads[shown, h].astype(np.float64))
        axes.plot(times[shown], water[shown], color=style.BLACK, lw=1, label="measured")
        axes.plot(due, middle, color=style.BLUE, lw=1.2, label="forecast")
        axes.fill_between(due, middle - reach, middle + reach, alpha=0.25, lw=0, label="80% band")
        axes.set_title(f"Forecast {hours} hours earlier")
    closer[0].legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=3, borderaxespad=0)
    for axes in (whole, *closer):
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(axes.xaxis.get_major_locator()))
    figure.supylabel(literal(recording.columns[0]), size="medium")
    return figure
