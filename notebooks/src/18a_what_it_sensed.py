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
# whether the model does its job on readings that it did not learn from, and whether something
# simpler would have done as well. The firmware's own C makes every frame, score and forecast here.
# [Notebook 18b](18b_healthy_states.ipynb) derives a machine's alarm.

# %% tags=["parameters"]
run = None  # a run's folder or name; None is the latest on readings in results/

# %%
from IPython.display import display

from qapla.course import check_parameters, facts, plot_learning, runs_to_show

check_parameters()
results = runs_to_show(run, "18a_what_it_sensed")
display(*map(facts, results))

# %% [markdown]
# To see another run here, train it in [notebook 16](16_train.ipynb) with your file, or a list of
# files, as `readings`. The `recipe` is `"vibration"` for an accelerometer, `"signals"` for slow
# channels such as a current and a temperature, or `"soil"` for a field. For a field, also give
# `dry_at`, the reading at which you water.
#
# ## How it learned
#
# The loss is the negative log-likelihood of [notebook 09a](09a_gaussian_and_laplace.ipynb), in bits
# for each predicted value. It measures a density, so it can fall below zero, and it means little by
# itself. Compare it with the dashed line: a baseline with no network, on the same validation data.

# %%
for result in results:
    display(plot_learning(result, with_baseline=True))

# %% [markdown]
# A lower loss is not yet a better alarm or forecast. A machine's alarm comes mostly from a memory
# of its healthy states, and the network has only the vote that it earns. A field's forecast
# weighs the network against a simple fit and "no change", by their recent errors. So the rest
# evaluates the model at its real job, beside simple baselines at that job.

# %%
for result in results:
    display(*result.task.sections(result))

# %% [markdown]
# The manual has figures from real [machines](../docs/detector.md) and [fields](../docs/soil.md).
#
# Next: [18b · Healthy states](18b_healthy_states.ipynb) for how the alarm works, or
# [19 · Side by side](19_side_by_side.ipynb).
#
# ## References
#
# - Mahalanobis (1936), *On the Generalised Distance in Statistics*.
# - Hanley and McNeil (1982), [The Meaning and Use of the Area under a Receiver Operating
#   Characteristic (ROC) Curve](https://doi.org/10.1148/radiology.143.1.7063747).
# - Koenker and Bassett (1978), [Regression Quantiles](https://doi.org/10.2307/1913643): median
#   regression.
