"""The report's sections for a machine, which notebook 18a shows too."""

import numpy as np

from qapla import style
from qapla.style import Plot, literal
from qapla.tables import Finding, Heading, Paragraph
from qapla.tasks.machine.detector import MEASURES
from qapla.tasks.machine.evaluation import Evaluation, Spell, evaluate
from qapla.tasks.machine.frames import BANDS, SPECTRUM_READINGS, MachineReadings
from qapla.tasks.task import Trained

_DECIBELS = 10 / np.log(10)  # in a natural logarithm of energy
_SHOWN_FRAMES = 96


def machine_sections(run: Trained) -> list[object]:
    found, readings = evaluate(run), MachineReadings.of(run.examples)
    test = readings.test
    return [
        *readings.caveats(),
        Heading("The machine's spectrum"),
        Paragraph(
            "The firmware cuts the vibration into frames, usually of a third of a second, and "
            "measures the energy in 32 bands of each. That is all that the model sees. A steady "
            "machine draws level stripes. One that works in strokes draws a pattern, and the "
            "network learns what comes next in it."
            + (f" The test recording is {test.name}." if test else "")
        ),
        plot_spectrogram(run, found),
        Heading("Its alarm"),
        Paragraph(
            "A window is measured in four ways, and its score is the highest. Surprise is the "
            "network's measure: the frames are not what it expected next. A predictor follows a "
            "slow change and misses it, so the other three use no network. Distance is "
            "each frame's Mahalanobis distance from the healthy frames, shift is that of their "
            "mean, and loudness is the change in their RMS."
        ),
        plot_scores(run, found),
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
            "healthy, so only a model of their order can object."
            + ("" if test else " To try a real fault, train with a recording of it as `test`.")
        ),
    ]


def _spells(found: Evaluation) -> list[Spell]:
    return [
        spell for spell in (found.learned, found.healthy, found.test) if spell and len(spell.frames)
    ]


def plot_spectrogram(run: Trained, detection: Evaluation) -> Plot:
    """The first frames of each spell, few enough to tell one from the next."""
    spells = _spells(detection)
    figure, readings = (
        Plot(3.2, description="A spectrogram of each spell of running"),
        MachineReadings.of(run.examples),
    )
    panels = figure.subplots(1, len(spells), sharey=True, squeeze=False)[0]
    low, high = np.nanquantile(detection.learned.frames, [0.01, 1])
    step = readings.recording.rate / SPECTRUM_READINGS
    for axes, spell in zip(panels, spells, strict=True):
        shown = (spell.frames[:_SHOWN_FRAMES].T - high) * _DECIBELS
        extent = (0, readings.seconds(shown.shape[1]), step / 2, step * (BANDS + 0.5))
        limits = ((low - high) * _DECIBELS, 0)
        image = axes.imshow(shown, origin="lower", aspect="auto", extent=extent, clim=limits)
        axes.set(title=spell.name, xlabel="seconds")
        axes.grid(False)
    panels[0].set_ylabel("frequency, Hz")
    figure.colorbar(image, label="dB below the strongest learned")
    figure.suptitle(literal(run.title))
    return figure


def plot_scores(run: Trained, detection: Evaluation) -> Plot:
    """Each window's four scores. The highest of them is held against the threshold."""
    spells = _spells(detection)
    figure, threshold = (
        Plot(3.8, description="Each window's scores, and the threshold"),
        detection.learned.verdicts.threshold,
    )
    longest = max(len(spell.frames) for spell in spells)
    widths = [max(len(spell.frames), 0.6 * longest) for spell in spells]
    panels = figure.subplots(1, len(spells), sharey=True, squeeze=False, width_ratios=widths)[0]
    for axes, spell in zip(panels, spells, strict=True):
        seconds = [MachineReadings.of(run.examples).seconds(end) for end in spell.verdicts.ends]
        for name, scores in zip(MEASURES, spell.verdicts.measures.T, strict=True):
            axes.plot(seconds, scores, ".", ms=3, label=name)
        axes.axhline(threshold, color=style.BLACK, ls="--", lw=1.2, label="threshold")
        axes.set(title=spell.name, xlabel="seconds")
    panels[0].set_yscale("symlog", linthresh=10, linscale=2)
    panels[0].yaxis.set_major_formatter("{x:g}")
    ticks = np.array([-10, -5, 0, 5, 10, 30, 100, 300, 1000, 10_000])
    low, high = panels[0].get_ylim()
    panels[0].set(yticks=ticks, ylim=(low, 1.3 * max(high, threshold)))
    panels[0].set_ylabel("score: spreads above the usual")
    entries = panels[0].get_legend_handles_labels()
    figure.legend(*entries, loc="outside lower center", ncols=5, markerscale=3)
    figure.suptitle(literal(run.title))
    return figure
