"""The report's sections for a machine, which notebook 18a shows too."""

import numpy as np

from qapla import style
from qapla.style import Plot, literal
from qapla.tables import Finding, Heading, Paragraph, Table
from qapla.tasks.machine.detection import events_of
from qapla.tasks.machine.evaluation import Evaluation, Stretch, evaluate
from qapla.tasks.machine.frames import BANDS, SPECTRUM_READINGS
from qapla.tasks.machine.node import THRESHOLD
from qapla.tasks.machine.readings import MachineReadings
from qapla.tasks.task import Trained

_DECIBELS = 10 / np.log(10)  # in a natural logarithm of energy
_SHOWN_FRAMES, _SHOWN_EVENTS = 96, 20


def machine_sections(run: Trained) -> list[object]:
    found = evaluate(run)
    readings = found.readings
    stretches = [stretch for stretch in (found.learned, found.held_out, found.test) if stretch]
    own = [stretch for stretch in stretches if stretch is not found.held_out]
    test = f" The test recording is {readings.test.name}." if readings.test else ""
    seen = [
        Heading("The machine's spectrum"),
        Paragraph(
            "The firmware cuts the vibration into frames, usually of a third of a second, and "
            "measures the energy in 32 bands of each. That is all that the model sees. A steady "
            "machine draws level stripes. One that works in strokes draws a pattern, and the "
            f"network learns what comes next in it.{test}"
        ),
    ]
    if not readings.spectra:
        seen = [Heading("The machine's channels"), Paragraph(f"Each row is one frame.{test}")]
    return [
        *readings.caveats(),
        *seen,
        (plot_spectrogram if readings.spectra else plot_channels)(run.title, readings, own),
        Heading("Its alarm"),
        Paragraph(
            "A window of frames gets two scores, and either raises an alarm above 1. Distance is "
            "how far its mean lies from the nearest healthy state. Surprise is how much worse than "
            "usual the network predicts each next frame, weighted by the vote that it has earned. "
            "The run learned all the healthy running, so false alarms are counted in a trial that "
            "learned all but the last fifth of each file."
        ),
        plot_scores(run.title, readings, stretches),
        *map(Finding, found.summary()),
        *_events(found, run.recipe.context),
        *_comparison(found),
    ]


def _events(found: Evaluation, context: int) -> list[Table]:
    if not (found.test and found.readings.test):
        return []
    events = events_of(found.test.verdicts, found.readings, found.readings.test, context)
    rows = [
        [e.cause, e.change, f"{e.start:,.1f}", f"{e.end:,.1f}", f"{e.peak:,.1f}"]
        for e in events[:_SHOWN_EVENTS]
    ]
    columns = [f"events in the test: {len(events)}", "change", "start, s", "end, s", "peak"]
    return [Table(columns, rows)] if rows else []


def _comparison(found: Evaluation) -> list[object]:
    if not (found.held_out or found.test):
        return []
    made_up = (
        "Two faults are made from the held-out running. Larger readings need no network. Played "
        "backwards, each frame is still healthy, so only a model of their order can notice. "
    )
    alarms: list[object] = [
        Heading("Against the baselines"),
        found.alarms(),
        Paragraph(
            made_up * bool(found.held_out)
            + "A baseline's threshold is its highest score on the running that it learned."
            + " To try a real fault, give a recording of it as the test file." * (not found.test)
        ),
    ]
    areas = Paragraph(
        "The area under the ROC curve is the chance that a faulty window scores higher than a "
        "held-out healthy one: 1 is perfect, and 0.5 is chance. It takes no account of thresholds."
    )
    return [*alarms, found.areas(), areas] if found.held_out else alarms


def plot_channels(title: str, readings: MachineReadings, stretches: list[Stretch]) -> Plot:
    names = readings.recording.columns
    figure = Plot(1.2 + 0.9 * len(names), description="Each channel, in each stretch of running")
    rows = figure.subplots(len(names), len(stretches), sharex="col", sharey="row", squeeze=False)
    for column, stretch in zip(rows.T, stretches, strict=True):
        for axes, values in zip(column, stretch.frames.T, strict=True):
            axes.plot(values, lw=0.8)
        column[0].set_title(stretch.name)
        column[-1].set_xlabel("row")
    for axes, name in zip(rows[:, 0], names, strict=True):
        axes.set_ylabel(literal(name[:24]), rotation=0, ha="right", va="center")
    figure.suptitle(literal(title))
    return figure


def plot_spectrogram(title: str, readings: MachineReadings, stretches: list[Stretch]) -> Plot:
    """The first frames of each stretch. The learned one comes first, and sets the colours."""
    figure = Plot(3.2, description="A spectrogram of each stretch of running")
    panels = figure.subplots(1, len(stretches), sharey=True, squeeze=False)[0]
    low, high = np.nanquantile(stretches[0].frames, [0.01, 1])
    step = readings.recording.rate / SPECTRUM_READINGS
    for axes, stretch in zip(panels, stretches, strict=True):
        shown = (stretch.frames[:_SHOWN_FRAMES].T - high) * _DECIBELS
        extent = (0, readings.seconds(shown.shape[1]), step / 2, step * (BANDS + 0.5))
        limits = ((low - high) * _DECIBELS, 0)
        image = axes.imshow(shown, origin="lower", aspect="auto", extent=extent, clim=limits)
        axes.set(title=stretch.name, xlabel="seconds")
        axes.grid(False)
    panels[0].set_ylabel("frequency, Hz")
    figure.colorbar(image, label="dB below the strongest learned")
    figure.suptitle(literal(title))
    return figure


def plot_scores(title: str, readings: MachineReadings, stretches: list[Stretch]) -> Plot:
    """Each window's two scores. The higher is compared with the threshold."""
    figure = Plot(3.8, description="Each window's scores, and the threshold")
    longest = max(len(stretch.frames) for stretch in stretches)
    widths = [max(len(stretch.frames), 0.6 * longest) for stretch in stretches]
    panels = figure.subplots(1, len(stretches), sharey=True, squeeze=False, width_ratios=widths)[0]
    for axes, stretch in zip(panels, stretches, strict=True):
        seconds = [readings.seconds(end) for end in stretch.verdicts.ends]
        axes.plot(seconds, stretch.verdicts.distances, ".", ms=3, label="distance")
        axes.plot(seconds, stretch.verdicts.surprises, ".", ms=3, label="surprise")
        axes.axhline(THRESHOLD, color=style.BLACK, ls="--", lw=1.2, label="threshold")
        axes.set(title=stretch.name, xlabel="seconds")
    panels[0].set_yscale("symlog", linthresh=2, linscale=1.5)
    panels[0].yaxis.set_major_formatter("{x:g}")
    highest = max(THRESHOLD, *(stretch.verdicts.scores.max() for stretch in stretches))
    ticks = [0, 0.5, 1, 2, 5, 10, 30, *10.0 ** np.arange(2, 9)]
    panels[0].set(yticks=ticks, ylim=(-0.05, 1.3 * highest), ylabel="score")
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=3, markerscale=3)
    figure.suptitle(literal(title))
    return figure
