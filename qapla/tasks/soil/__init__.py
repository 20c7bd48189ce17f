"""Soil: learning how a field dries, and saying when to water it."""

from dataclasses import replace

import numpy as np

from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.options import Options
from qapla.tasks.readings.readings import HOURLY, Recording
from qapla.tasks.readings.task import ReadingsTask
from qapla.tasks.soil.baselines import usual_drying_bits
from qapla.tasks.soil.evaluation import evaluate
from qapla.tasks.soil.forecaster import Forecaster
from qapla.tasks.soil.preset import SOIL
from qapla.tasks.soil.probe import without_faults
from qapla.tasks.soil.rows import SoilReadings
from qapla.tasks.task import Baseline, Trained

_NEW_YEAR_2024 = 1_704_067_200
_SIMULATED_DRY_AT = 0.26


class SoilTask(ReadingsTask[SoilReadings]):
    name = "soil"
    heads = ("laplace",)
    presets = (SOIL,)
    kind, pace, channels = SoilReadings, "hourly", 1
    options = (*ReadingsTask.options, "dry_at")
    sketch = "forecast"

    def read(self, recipe: Recipe, options: Options) -> SoilReadings:
        return replace(super().read(recipe, replace(options, dry_at=None)), dry_at=options.dry_at)

    def reuse(self, stored: SoilReadings, options: Options) -> SoilReadings:
        """A level that is stated replaces the run's."""
        stored = super().reuse(stored, replace(options, dry_at=None))
        return stored if options.dry_at is None else replace(stored, dry_at=options.dry_at)

    def collection(self, options: Options) -> SoilReadings:
        return replace(super().collection(options), dry_at=options.dry_at)

    def simulated(self) -> SoilReadings:
        return self.split(simulated_field())

    def split(self, recording: Recording, test: Recording | None = None) -> SoilReadings:
        """Holds back the last tenth, unless there is a `test` to evaluate on instead."""
        # Counted in readings, so that a long gap leaves neither part empty.
        present = np.flatnonzero(np.isfinite(recording.values[:, 0]))
        held_back = 0 if test else len(present) // 10
        learned = int(present[-held_back]) if held_back else len(recording)
        return self._fitting(SoilReadings(recording, learned, test=test), SoilReadings.most_frames)

    def checked(self, recording: Recording) -> Recording:
        return without_faults(recording)

    def sensor(self, rate: float | None) -> SoilReadings:
        if rate is not None:
            raise QaplaError(f"The sensor cannot be read at {rate:g} Hz.\nIt is read once an hour.")
        return SoilReadings.of_frames("sensor", b"", self.channels, 0, HOURLY)

    def baseline(self, recipe: Recipe, examples: SoilReadings) -> Baseline:
        return Baseline("the usual drying", usual_drying_bits(examples))

    def sketch_headers(self, run: Trained | None) -> dict[str, str]:
        if run:
            return Forecaster.of(run).sketch_header()
        readings = replace(self.simulated(), dry_at=_SIMULATED_DRY_AT)
        node = Forecaster(readings.fit(SOIL), readings)
        node.learn(readings.frames)
        return node.sketch_header()

    def summary(self, run: Trained) -> list[str]:
        found = evaluate(run)
        return [*found.summary(), *found.advice()]

    def node_sections(self, run: Trained) -> list[object]:
        from qapla.tasks.soil.report import soil_sections  # matplotlib is slow to import

        return soil_sections(run)


def simulated_field(days: int = 730, seed: int = 1) -> Recording:
    """Water content, by volume: showers soak in, the excess drains, and the sun takes the rest."""
    random = np.random.RandomState(seed)
    hours = np.arange(24 * days)
    showers = random.exponential(0.022, len(hours)) * (random.random_sample(len(hours)) < 1 / 130)
    summer = 1 - 0.8 * np.cos(2 * np.pi * hours / 8766)
    sun = summer * np.maximum(-np.cos(2 * np.pi * hours / 24), 0)
    water, ponded, contents = 0.27, 0.0, []
    for shower, sunshine in zip(showers.tolist(), sun.tolist(), strict=True):
        ponded += shower
        soaking, ponded = 0.25 * ponded, 0.75 * ponded
        draining = 0.035 * max(water - 0.28, 0)
        water = min(water + soaking - draining - 0.0025 * sunshine * (water - 0.1), 0.45)
        contents.append(water)
    values = np.round(contents + 0.0003 * random.standard_normal(len(hours)), 4)
    times = _NEW_YEAR_2024 + 3600.0 * hours
    return Recording(
        "simulated field", values.astype(np.float32)[:, None], HOURLY, ("water content",), times
    )
