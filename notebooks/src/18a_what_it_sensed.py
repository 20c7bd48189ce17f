# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 18a · What it sensed
#
# For a run on readings, this takes the place of [notebook 18](18_what_it_learned.ipynb). It asks
# whether the model does its job on readings that came after all that it learned from, and whether
# something simpler would have done as well. The firmware's own C makes every frame, score and
# forecast here, from the weights that the board trained.

# %% tags=["parameters"]
run = None  # a run's folder; None, or a run on text, trains on the simulated machine and field

# %%
from IPython.display import display

from qapla.analysis.plots.readings import plot_forecasts, plot_scores, plot_spectrogram
from qapla.analysis.readings.detection import judge_detection
from qapla.analysis.readings.forecasting import judge_forecasts
from qapla.analysis.summary import facts
from qapla.analysis.table import Paragraph
from qapla.commands.train import train
from qapla.course import check_parameters, open_run, scratch_folder

check_parameters()
given = open_run(run) if run else None
if given and given.recipe.job:
    runs = {given.recipe.job: given}
else:
    runs = {job: train(job, out=scratch_folder() / job) for job in ("vibration", "soil")}
machine, field = runs.get("vibration"), runs.get("soil")
display(*map(facts, runs.values()))

# %% [markdown]
# ## A machine
#
# The firmware cuts the shaking into frames, usually of a third of a second, and measures the energy
# in 32 bands of each. A steady machine draws level stripes. One that works in strokes draws a
# pattern, and the network learns what comes next in it.

# %%
if machine:
    detection = judge_detection(machine)
    display(plot_spectrogram(machine, detection))
else:
    display(Paragraph("This run is of a field."))

# %% [markdown]
# A predictor follows a slow change, and so misses it. A fixed distance sees that, and is blind to
# order. So a window is measured four ways, each in spreads above its healthy level, and scores the
# highest. *Surprise* is the size of the $z$ of [notebook 09a](09a_gaussian_and_laplace.ipynb).
# *Distance* is Mahalanobis's, of each frame from the healthy ones, and *shift* that of their mean.
# *Loudness* is the change in their RMS, which 32 bands would each show only faintly.

# %%
if machine:
    display(plot_scores(machine, detection), detection.alarms())

# %% [markdown]
# The area under the ROC curve needs no threshold: it is the chance that a faulty window outscores a
# healthy one. Two faults are made up from the healthy running. Made louder, it needs no network.
# Played backwards, each of its frames is still healthy, and only a model of their order can object.

# %%
if machine:
    display(detection.table(), *map(Paragraph, detection.summary()))

# %% [markdown]
# ## A field
#
# A forecast starts from a rule of thumb: some of the last day's fall goes on, and some of the water
# above the recent lowest drains. A median regression and the network each correct that, and the
# band comes from the error that the network expects. Each forecast is drawn at the time that it was
# for. No probe sees rain coming, so after a shower it trails the truth by its own horizon.

# %%
if field:
    forecasting = judge_forecasts(field)
    display(plot_forecasts(field, forecasting))
else:
    display(Paragraph("This run is of a machine."))

# %% [markdown]
# Unforeseen rain is most of every method's error, which is why "no change" is hard to beat by much.
# The distance between the first two rows is what the network adds.

# %%
if field:
    display(forecasting.table(), *map(Paragraph, forecasting.summary()))

# %% [markdown]
# [The manual](../docs/sensors.md) has figures from real machines and fields.
#
# Next: [19 · Side by side](19_side_by_side.ipynb)
#
# ## References
#
# - Mahalanobis (1936), *On the Generalised Distance in Statistics*.
# - Hanley and McNeil (1982), [The Meaning and Use of the Area under a Receiver Operating
#   Characteristic (ROC) Curve](https://doi.org/10.1148/radiology.143.1.7063747).
# - Koenker and Bassett (1978), [Regression Quantiles](https://doi.org/10.2307/1913643): median
#   regression.
