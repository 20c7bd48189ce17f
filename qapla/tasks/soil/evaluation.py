"""How a run's forecasts, and each baseline's, do on a field's later readings."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from qapla.model.arrays import Floats, Integers
from qapla.progress import working
from qapla.tables import Table
from qapla.tasks.readings.readings import Recording
from qapla.tasks.soil.baselines import LAST_FALL, NO_CHANGE, baseline_changes, last_fall
from qapla.tasks.soil.forecaster import DRY_HORIZONS, HORIZONS, Forecaster, Outlooks
from qapla.tasks.soil.history import WEEK, change_in, dry_hours, shifted, sign_of
from qapla.tasks.soil.rows import SoilReadings
from qapla.tasks.task import MODEL, Trained

NO_NETWORK = "the model without its network"
HOURS = (24, 72)  # that are reported
TIE = 0.01  # as a share of the baseline's error


class Case(NamedTuple):
    hours: int
    is_dry: bool

    def __str__(self) -> str:
        return f"{self.hours} hours ahead, {'in dry spells' if self.is_dry else 'in any weather'}"


class Timing(NamedTuple):
    """Of the hours from which the level was reached within a week, and before a wetting."""

    errors: dict[str, Floats]  # in hours, by method. "Over a week" counts as a week
    is_covered: Floats  # by the stated range


@dataclass(frozen=True)
class Evaluation:
    recording: Recording
    first: int  # the first hour that is evaluated
    outlooks: Outlooks  # from that hour on
    errors: dict[Case, dict[str, float]]  # mean absolute, by method
    covered: dict[int, float]  # by hours ahead, the share of outcomes within the 80% band
    dry_at: float | None
    timing: Timing | None
    is_current: bool  # the recording ends where the board's own readings did
    remarks: list[str]

    def table(self) -> Table:
        def cell(errors: dict[str, float], name: str) -> str:
            still = errors[NO_CHANGE]
            return f"{errors[name]:#.3g}" + (f" ({errors[name] / still:.3f})" if still else "")

        names = next(iter(self.errors.values()), {})
        header = ["mean absolute error (over no change's)", *map(str, self.errors)]
        return Table(header, [[n, *(cell(e, n) for e in self.errors.values())] for n in names])

    def advice(self) -> list[str]:
        said = [hour for hour, words in enumerate(self.outlooks.advice) if words]
        remarks = [f"{remark[0].upper()}{remark[1:]}." for remark in self.remarks]
        if not (said and self.is_current):
            return remarks
        when = self.recording[self.first + said[-1] :][:1].iso_times()[0]
        advice = self.outlooks.advice[said[-1]]
        return [*remarks, f"From {when}, for a level of {self.dry_at:g}: {advice}."]

    def summary(self) -> list[str]:
        said = []
        for case, errors in self.errors.items():
            theirs = {name: e for name, e in errors.items() if name not in (MODEL, NO_NETWORK)}
            ours, (name, best) = errors[MODEL], min(theirs.items(), key=lambda item: item[1])
            outcome = "the model wins" if ours < best else "the baseline wins"
            outcome = outcome if abs(ours - best) > TIE * best else "it is a tie"
            said.append(
                f"{case}: {outcome}, with an error of {ours:#.3g} for the model, "
                f"{errors[NO_NETWORK]:#.3g} without its network, and {best:#.3g} for {name}."
            )
        if self.timing and len(self.timing.is_covered):
            ours, best = (float(np.median(self.timing.errors[n])) for n in (MODEL, LAST_FALL))
            said.append(
                f"The hours left: the median error is {ours:.0f} hours for the model, and "
                f"{best:.0f} for {LAST_FALL}. The range held {self.timing.is_covered.mean():.0%} "
                f"of {len(self.timing.is_covered):,} outcomes."
            )
        return said or ["No two later readings are a day apart, so nothing was evaluated."]


def band(spreads: Floats) -> Floats:
    """Half the width that holds 80% of a Laplace distribution."""
    return spreads * np.float64(np.log(5))


@working("evaluating the forecasts")
def evaluate(run: Trained) -> Evaluation:
    """The node learns its lesson, and then takes the later hours one by one, as a board would."""
    readings = trained = SoilReadings.of(run.examples)
    if trained.taught:  # the board may have accepted a level since
        readings = replace(trained, dry_at=Forecaster.of(run).dry_at)
    recording, first, lesson = readings.recording, readings.learned, readings.frames
    water: Floats = np.r_[lesson, readings.frames_of(readings.later)]
    if readings.test is not None:
        recording, first, water = readings.test, 0, readings.frames_of(readings.test)
    elif not len(readings.later):  # a board that collected alone has only its validation part
        fewest = readings.present[readings.fewest_frames(run.recipe) - 1] + 1
        first = max(readings.first_to_validate, int(fewest))
        lesson = lesson[:first]
    is_suited = readings.is_calibrated or sign_of(lesson, readings.dry_at) == trained.sign
    found = {}
    for name in (NO_NETWORK, MODEL):
        node = Forecaster(run.recipe, readings, has_network=name == MODEL)
        node.learn(lesson, run.weights if is_suited and not readings.outdated else None)
        if readings.test is not None:
            node.restart()
        found[name] = node.watch(water[first:], recording.holds)

    errors, covered = _errors(found, node.sign, lesson, water, readings.unit)
    timing = None
    if readings.dry_at is not None:
        turned, level = node.sign * water, node.sign * float(np.float32(readings.dry_at))
        timing = timing_of(found[MODEL].hours_left, turned, level, readings.unit)
    is_current = not readings.kept or len(readings.later) > 0
    remarks = node.remarks(recording)
    return Evaluation(
        recording,
        first,
        found[MODEL],
        errors,
        covered,
        readings.dry_at,
        timing,
        is_current,
        remarks,
    )


def _errors(
    found: dict[str, Outlooks], sign: int, lesson: Floats, water: Floats, unit: float
) -> tuple[dict[Case, dict[str, float]], dict[int, float]]:
    """`found` are of the last hours of `water`."""
    lesson, water = sign * lesson, sign * water
    first, errors, covered = len(water) - len(found[MODEL].values), {}, {}
    for case in (Case(hours, is_dry) for is_dry in (False, True) for hours in HOURS):
        past, ahead = (_outcomes(each, case, unit) for each in (lesson, water))
        changes: dict[str, Floats] = {
            name: sign * _forecasts(outlooks, case) - shifted(water, 0)[first:]
            for name, outlooks in reversed(found.items())
        }
        for name, change in baseline_changes(lesson, past, water, case.hours).items():
            changes[name] = change[first:]
        known = np.isfinite(ahead[first:] + changes[MODEL])
        if known.any():
            misses = {name: np.abs(ahead[first:] - each)[known] for name, each in changes.items()}
            errors[case] = {name: float(miss.mean()) for name, miss in misses.items()}
            if not case.is_dry:
                reach = band(found[MODEL].spreads[known, HORIZONS.index(case.hours)].astype(float))
                covered[case.hours] = float((misses[MODEL] <= reach).mean())
    return errors, covered


def _outcomes(water: Floats, case: Case, unit: float) -> Floats:
    is_wetted = case.is_dry & (dry_hours(water, unit) < case.hours)
    return np.where(is_wetted, np.nan, change_in(water, case.hours))


def _forecasts(outlooks: Outlooks, case: Case) -> Floats:
    if case.is_dry:
        return outlooks.if_dry[:, DRY_HORIZONS.index(case.hours)].astype(float)
    return outlooks.values[:, HORIZONS.index(case.hours)].astype(float)


def timing_of(hours_left: Floats, water: Floats, level: float, unit: float) -> Timing:
    """`hours_left` and its range are of the last hours of `water`, in which wetter is higher."""
    taken: Integers = np.full(len(water), WEEK + 1)
    for hours in range(WEEK, -1, -1):
        taken[shifted(water, hours) <= level] = hours
    with np.errstate(divide="ignore", invalid="ignore"):
        extended = np.abs((water - level) / last_fall(water))
    later = slice(len(water) - len(hours_left), None)
    is_reached = ((taken > 0) & (taken <= dry_hours(water, unit)))[later]
    known = is_reached & ~np.isnan(hours_left[:, 0])
    outcomes, (expected, soonest, latest) = taken[later][known], hours_left[known].T
    guesses = {MODEL: expected, LAST_FALL: extended[later][known]}
    errors = {name: np.abs(np.minimum(each, WEEK) - outcomes) for name, each in guesses.items()}
    return Timing(errors, 1.0 * ((soonest <= outcomes) & (outcomes <= latest)))
