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
# other: boards, seeds, recipes or texts. `qapla sweep` ends by executing it on all of its runs:
#
#     qapla sweep --set learning_rate=0.01,0.02 --seeds 1,2,3
#
# On its own, it takes the folders that you name, or every run in `results/`.

# %% tags=["parameters"]
runs = []  # folders, or names as the last table has them; empty is all in results/

# %%
from IPython.display import display

from qapla.analysis.groups import agreement, group_runs, groups_table, runs_table
from qapla.analysis.plots.groups import plot_group_curves, plot_spread
from qapla.analysis.table import Paragraph
from qapla.course import check_parameters, open_runs

check_parameters()
results = open_runs(runs)

# %% [markdown]
# ## Means and spread
#
# Runs that differ only in their seed form a group, named by what sets it apart. The table gives
# the mean ± the standard deviation over seeds, best first for each text. Runs that diverged or are
# still training are counted in the last column and left out of the means.
#
# Choose by the validation column, and only quote the test column. Bits per character on different
# texts cannot be compared, and nor can seconds on different boards.

# %%
groups = group_runs(results)
groups_table(groups)

# %% [markdown]
# Each dot is a seed and each bar a mean. If the dots of two groups mingle, these runs do not show
# which is better. A group with a single dot has an unknown spread, not a small one.

# %%
plot_spread(groups)

# %% [markdown]
# ## The way there
#
# A step of a large model costs far more than a step of a small one, so validation is drawn against
# arithmetic done: on a microcontroller, that is what takes the time. The best recipe for a budget
# is the lowest curve at that point. The shading runs from the lowest seed to the highest.

# %%
plot_group_curves(groups)

# %% [markdown]
# ## Every run
#
# With the same recipe, seed and text, any two boards must end with the same weights, to the bit.
# If they do not, [notebook 17](17_compare.ipynb) finds which one left the host's curve, and where.

# %%
findings = agreement(results) or ["No two of these runs share a recipe, a seed and a text."]
display(runs_table(results), *map(Paragraph, findings))

# %% [markdown]
# Next: [20 · Speed](20_speed.ipynb)
#
# ## References
#
# - Bouthillier et al. (2021), [Accounting for Variance in Machine Learning
#   Benchmarks](https://arxiv.org/abs/2103.03098): the seed is one source of spread, and the choice
#   of data another.
