# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 17 · Comparing the board with the host
#
# The board began from its own random numbers and trained alone. Did it compute the gradients that
# we derived? A falling loss is no proof: a network with a wrong term in its backward pass often
# still learns, only worse. So this notebook trains the same run twice more and compares curves.
#
# | Curve | Who computes it | What a difference would mean |
# |:--|:--|:--|
# | board | the firmware, pulled over serial | |
# | host | the same C engine, called here as a library | a fault in the board or its wire |
# | numpy | the layers of notebooks 3 to 13, in float64 | the C is not the mathematics |
#
# It needs only the run's folder, so it works just as well on a run collected days later. It adds
# `loss_host.csv`, `loss_numpy.csv` and `report.html` to that folder.

# %% tags=["parameters"]
run = None  # a run's folder or name; None is the latest in results/
board = None  # where to ask about a difference: a port; None finds the run's own board
with_numpy = True  # False skips the numpy curve, which is slow for a very long run

# %%
import numpy as np
from IPython.display import display

from qapla import QaplaError
from qapla.course import (
    Paragraph,
    board_samples,
    check_c_gradients,
    check_c_updates,
    check_parameters,
    diagnose,
    facts,
    open_run,
    plot_comparison,
    plot_screen,
    progress,
    render_report,
    replay_host,
    replay_numpy,
    show_next,
    show_written,
    steps_to_replay,
    verdicts,
)

check_parameters()
result = open_run(run)
facts(result)

# %% [markdown]
# ## The same run, twice more
#
# Nothing is taken from the board but its recipe, its seed and its data. The seed fixes the initial
# weights, the batches and the dropout masks, through a [generator](14_same_bits.ipynb) that C and
# numpy share. A run that [did not start from scratch](../docs/weights.md) keeps its first weights,
# and both start from those.

# %%
host = None
if result.is_numpy_only:
    print("This run was trained in numpy only, so there is no board to compare.")
elif result.lacks_init:
    print("This run began from a model that its folder does not hold, so nothing is compared.")
elif reason := result.examples.outdated:
    print(f"The host cannot replay this run, so nothing new is compared. The reason: {reason}.")
elif result.manifest["step"] == 0:
    print("The board had not finished a step, so there is nothing to compare.")
else:
    with progress(steps_to_replay(result), "host engine") as bar:
        host = replay_host(result, bar.update)
    result.write_curve("host", host.curve)
    if with_numpy:
        with progress(steps_to_replay(result), "numpy") as bar:
            result.write_curve("numpy", replay_numpy(result, bar.update).curve)

# %% [markdown]
# ## The verdict
#
# The two comparisons have different standards. The board and the host engine do the same float32
# operations in the same order, so they must agree **to the bit**, at every step.
#
# numpy rounds differently. Early on, that moves the loss by about one part in ten million, far
# less than a wrong gradient would, so the **first 20 steps** must agree within $10^{-4}$ nats.
# Sooner or later rounding tips something, such as a ReLU whose input is almost zero, and the lower
# plot jumps. From there the two take slightly different paths downhill, and should **end within
# 0.05 bits per character**. If either limit is passed, numpy runs once more in float32. If it then
# strays from itself too, the verdict is DRIFT, which is no failure; if not, it is FAIL.

# %%
plot_comparison(result)

# %%
found = verdicts(result)
for verdict in found.values():
    display(Paragraph(str(verdict)))

same = True
if host is not None and result.has_model:
    same = np.array_equal(result.weights, host.best_weights)
    outcome = "PASS: The {} are" if same else "FAIL: The {} are not"
    weights = f"{result.weights.size:,} weights of the board's best model"
    display(Paragraph(f"{outcome.format(weights)} the host engine's, to the bit."))

# %% [markdown]
# With [8-bit products](14a_eight_bits.ipynb), a last digit can tip a number to the next byte at any
# step. The early limit is then $10^{-2}$ nats, and numpy's second run, if it needs one, does not
# round at all. A small mistake could hide under such limits. So the engine's gradients and updates
# are also set beside numpy's, tensor by tensor, on small models where a byte seldom tips. There the
# limit is $10^{-4}$ again, and a miss stops the notebook.

# %%
if host is not None and result.recipe.products == "int8":
    for name, check in {"gradients": check_c_gradients, "updates": check_c_updates}.items():
        error = max(check(result.recipe).values())
        display(Paragraph(f"PASS: The engine's 8-bit {name} are numpy's, to within {error:.0e}."))

# %% [markdown]
# ## If the board differs
#
# Exact agreement makes a fault easy to find. The curves name the first step whose loss differs.
# The board is then asked to replay its run and to give a checksum of every weight and gradient
# tensor, and a search finds the first that is not the host's. The board's run is not disturbed.

# %%
differs = "host" in found and not found["host"].passed
Paragraph(
    diagnose(result, board) if differs else "No difference was found, so the board is not asked."
)

# %% [markdown]
# ## What the board showed
#
# Any lines of text were generated by the firmware with its best model. The picture is its display,
# pixel for pixel: every board draws it, whether or not an OLED is attached.

# %%
if result.samples:
    display(board_samples(result))
if result.screen:
    display(plot_screen(result.screen, result.board_kind))

# %% [markdown]
# ## The report
#
# One page holds this comparison and the analysis of the next notebook. It needs no other file, so
# it can be sent to someone as it is.

# %%
if not same and not differs:
    raise QaplaError("The board's weights are not the host engine's, though its losses are.")
result.write_file("report.html", render_report(result))
show_written(result.path / "report.html")

# %%
show_next(result)

# %% [markdown]
# Next: [18 · What it learned](18_what_it_learned.ipynb) for a run on text, or
# [18a · What it sensed](18a_what_it_sensed.ipynb) for a run on readings.
#
# ## References
#
# - Goldberg (1991), [What Every Computer Scientist Should Know About Floating-Point
#   Arithmetic](https://doi.org/10.1145/103162.103163): why precision and the order of operations
#   change a result.
