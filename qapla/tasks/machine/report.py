"""The report's sections for a machine, which notebook 18a shows too."""

import numpy as np

from qapla import style
from qapla.style import Plot, literal
from qapla.tables import Finding, Heading, Paragraph
from qapla.tasks.machine.detector import MEASURES
from qapla.tasks.machine.evaluation import Stretch, evaluate
from qapla.tasks.machine.frames import BANDS, SPECTRUM_READINGS, MachineReadings
from qapla.tasks.task import Trained

_DECIBELS = 10 / np.log(10)  # in a natural logarithm of energy
_SHOWN_FRAMES = 96


def machine_sections(run: Trained) -> list[object]:
    found = evaluate(run)
    test = found.readings.test
    stretches = [s for s in (found.learned, found.healthy, found.test) if s and len(s.frames)]
    return [
        *found.readings.caveats(),
        Heading("The machine's spectrum"),
        Paragraph(
            "The firmware cuts the vibration into frames, usually of a third of a second, and "
            "measures the energy in 32 bands of each. That is all that the model sees. A steady "
            "machine draws level stripes. One that works in strokes draws a pattern, and the "
            "network learns what comes next in it."
            + (f" The test recording is {test.name}." if test else "")
        ),
        plot_spectrogram(run.title, found.readings, stretches),
        Heading("Its alarm"),
        Paragraph(
            "A window is measured in four ways, and its score is the highest. Surprise is the "
            "network's measure: the frames are not what it expected next. A predictor follows a "
            "slow change and misses it, so the other three use no network. Distance is "
            "each frame's Mahalanobis distance from the healthy frames, shift is that of their "
            "mean, and loudness is the change in their RMS."
        ),
        plot_scores(run.title, found.readings, stretches),
        found.alarms(),
        Paragraph(
            "The model's threshold comes from the learned running alone. A baseline's threshold is "
            "its highest score there."
        ),
        Heading("Against the baselines"),
        *map(Finding, found.summary()),
        found.table(),
        Paragraph(
            "The area under the ROC curve is the chance that a faulty window scores higher than a "
            "healthy one: 1 is perfect, and 0.5 is chance. Two faults are made from the healthy "
            "running. Louder running needs no network. Played backwards, each frame is still "
            "healthy, so only a model of their order can notice."
            + (
                ""
                if test
                else " To try a real fault, train again with a recording of it as the test file."
            )
        ),
    ]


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
    """Each window's four scores. The highest is compared with the threshold."""
    figure = Plot(3.8, description="Each window's scores, and the threshold")
    threshold = stretches[0].verdicts.threshold
    longest = max(len(stretch.frames) for stretch in stretches)
    widths = [max(len(stretch.frames), 0.6 * longest) for stretch in stretches]
    panels = figure.subplots(1, len(stretches), sharey=True, squeeze=False, width_ratios=widths)[0]
    for axes, stretch in zip(panels, stretches, strict=True):
        seconds = [readings.seconds(end) for end in stretch.verdicts.ends]
        for name, scores in zip(MEASURES, stretch.verdicts.measures.T, strict=True):
            axes.plot(seconds, scores, ".", ms=3, label=name)
        axes.axhline(threshold, color=style.BLACK, ls="--", lw=1.2, label="threshold")
        axes.set(title=stretch.name, xlabel="seconds")
    panels[0].set_yscale("symlog", linthresh=10, linscale=2)
    panels[0].yaxis.set_major_formatter("{x:g}")
    ticks = np.array([-10, -5, 0, 5, 10, 30, 100, 300, 1000, 10_000])
    low, high = panels[0].get_ylim()
    panels[0].set(yticks=ticks, ylim=(low, 1.3 * max(high, threshold)))
    panels[0].set_ylabel("score: spreads above the usual")
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=5, markerscale=3)
    figure.suptitle(literal(title))
    return figure
