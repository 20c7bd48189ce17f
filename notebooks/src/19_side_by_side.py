# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 19 · Side by side
#
# Is one recipe better than another, or was its seed luckier? This notebook sets runs beside each
# other: boards, seeds, recipes, texts or readings. A sweep ends by executing it on all of its runs:
#
#     qapla.sweep({"learning_rate": [0.01, 0.02], "seed": [1, 2, 3]})
#
# On its own, it takes the folders that you name, or every run in `results/`.

# %% tags=["parameters"]
runs = []  # folders, or names as the last table has them; empty is all in results/

# %%
from IPython.display import display

from qapla.course import (
    Paragraph,
    agreement,
    check_parameters,
    group_runs,
    groups_table,
    open_runs,
    plot_group_curves,
    plot_spread,
    runs_table,
)

check_parameters()
results = open_runs(runs)

# %% [markdown]
# ## Means and spread
#
# Runs that [differ only in their seed](../docs/experiments.md#which-runs-are-pooled) form a group.
# Its label is the recipe's `name`, and then whatever sets it apart from others of that name. Your
# own layers and optimisers are told apart by a fingerprint of their code and settings.
#
# Text, vibration, signals and soil each get a table, in their own unit. It gives the mean ± the
# standard deviation over seeds, best first for each data set, beside a baseline that needs no
# network. Runs that diverged or are still training are counted in the last column and left out of
# the means.
#
# Choose by the validation column, and only quote the test column. Losses on different data cannot
# be compared, and nor can seconds on different boards. For a run's alarms or forecasts, open it in
# [notebook 18a](18a_what_it_sensed.ipynb).

# %%
by_task = group_runs(results)
display(*map(groups_table, by_task))

# %% [markdown]
# Each dot is a seed, each bar a mean and each cross the baseline. If the dots of two groups mingle,
# these runs do not show which is better. A group with a single dot has an unknown spread, not a
# small one.

# %%
display(*map(plot_spread, by_task))

# %% [markdown]
# ## The way there
#
# A step of a large model costs far more than a step of a small one, so validation is drawn against
# arithmetic done: on a microcontroller, that is what takes the time. The best recipe for a budget
# is the lowest curve at that point. The shading runs from the lowest seed to the highest. The
# arithmetic of your own code is not counted, so if a group has any, the axis shows steps instead.

# %%
display(*map(plot_group_curves, by_task))

# %% [markdown]
# ## Every run
#
# With the same recipe, seed, data and start, any two boards must end with the same weights, to the
# bit. If they do not, [notebook 17](17_compare.ipynb) finds which one left the host's curve, and
# where.

# %%
findings = agreement(results) or ["No two runs on boards share a recipe, seed, data and start."]
display(runs_table(results), *map(Paragraph, findings))

# %% [markdown]
# Next: [20 · Speed](20_speed.ipynb)
#
# ## References
#
# - Bouthillier et al. (2021), [Accounting for Variance in Machine Learning
#   Benchmarks](https://arxiv.org/abs/2103.03098): the seed is one source of spread, and the choice
#   of data another.
