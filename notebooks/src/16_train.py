# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 16 · Training on the board
#
# The headers of [notebook 15](15_export.ipynb) hold shapes, settings and text, and not one weight.
# From here on Python only watches. The firmware draws its own random weights from the seed, unless
# `init` gives it [weights to start from](../docs/weights.md). It tokenises the text, and repeats
# forward, loss, backward and update. From time to time it measures the validation loss, keeps the
# best model so far, saves a checkpoint and writes a line of text.
#
# There is one firmware, and three boards that a notebook can run it on:
#
# | `board` | What it is | What it needs |
# |---|---|---|
# | `"virtual"` | The firmware built for this computer, as a process of its own | Nothing |
# | `"xtensa"` | The firmware with the chip's assembly kernels, emulated | clang and QEMU |
# | `"auto"` or a port | A real ESP32-S3 on USB, flashed first if need be | A download |
#
# All three are reached through pyserial and speak the same protocol. A seed gives the same bits on
# both stand-ins ([notebook 14](14_same_bits.ipynb) shows why). A chip is built to give them too,
# and checks that at boot, but none has been tried yet.

# %% tags=["parameters"]
recipe = "quick"  # a preset, such as best, vibration, signals or soil, or a TOML file
set = None  # changes to the recipe, such as {"width": 64} or "width=64"
corpus = None  # a text file, a list of them, or a run's folder; None is Klingon
encoding = None  # the text file's, where that is not plain
fold_rare = False  # fold rare characters into one symbol
unwrap = False  # join wrapped lines, and cut Project Gutenberg's header and licence
split = None  # "lines" or "stream"; None is lines
shares = None  # percent for training, validation and test, such as "90/10"; None is "80/10/10"
validation = None  # a file of your own, instead of that share
test = None  # likewise
readings = None  # for vibration, signals and soil: a CSV file, a list, or a run; None is simulated
column = None  # of that file, where it has too many
rate = None  # its readings a second, if it has no clock
time = None  # the column of its clock, if that is in doubt
time_format = None  # that clock's format, such as "%d/%m/%Y %H:%M", or its unit, such as "ms"
where = None  # one of several sensors in the file, such as "sensor=pot"
dry_at = None  # for soil: the reading at which the field must be watered
steps = None  # None keeps the recipe's
seed = None  # None keeps the recipe's
init = None  # a run's folder or a .safetensors file to start from; None is random weights
board = "virtual"  # virtual, xtensa, auto, or a port
out = None  # the run's folder; None makes a new one in results/
overwrite = False  # replace the run that the folder or the board holds
resume = False  # continue from the last checkpoint
checkpoint_every = None  # in steps; None spaces saves by their cost
profile = None  # the chip's memory; None detects it
display = None  # the OLED: sh1106, ssd1306 or none; None keeps the board's
sda = None  # its data pin
scl = None  # its clock pin
display_offset = None  # in columns, if its picture is off to one side

# %%
import math

import qapla
from qapla.course import Paragraph, check_parameters, facts, live_view, options_in, stage_samples

check_parameters()

# %% [markdown]
# ## Train
#
# `qapla.train` is the command `qapla train`, given the parameters above. It exports the headers,
# sends the model, starts the run, follows it, and pulls the loss history, the samples and the
# best weights into a folder. `live_view` draws the run as it goes, and the last picture stays. The
# default run is over in a moment on the virtual board, so to watch one, set `recipe = "classic"`.
#
# - **The curve** is the board's own record. It appends each step's loss to a file in its flash, and
#   the host reads that file when it likes, so a loose cable loses nothing. Validation is measured
#   on data that is never trained on. The model that is kept is the one with the lowest validation
#   loss, which need not be the last.
# - **The display** is the buffer that the firmware draws into, whether or not an OLED is wired to
#   it. These are the very pixels that an OLED is sent. Its loss is in nats, and a nat is 1.44 bits.
# - **The line below** is the newest that the board has written, if it learns text.
#
# It is safe to interrupt. A checkpoint holds everything that the next step depends on, so with
# `resume = True` the run ends exactly as it would have. A real board does not even notice: it
# trains on, and `qapla pull` collects its run whenever you like.

# %%
with live_view() as view:
    result = qapla.train(**options_in(globals()))
view.show(result)

# %%
facts(result)

# %% [markdown]
# ## The first loss
#
# With random weights the network knows nothing. On text it gives each of the $V$ symbols a
# probability near $1/V$, which costs about $\log_2 V$ bits. A [blend](09b_blend.ipynb) starts
# lower, because it mixes that guess with counts of the training text, which need no training. On
# readings it begins by predicting their usual level and spread. With `init`, the first loss instead
# shows how well the given weights suit this data, which can be better or worse than guessing.

# %%
first_loss = result.curve("board")["loss"][0] / math.log(2)
guess = result.task.guessing_bits(result.recipe, result.examples)
start = "the weights that it was given" if result.manifest.get("continued") else "random weights"
Paragraph(
    f"From {start}, the board's first loss was {first_loss:.3f} {result.task.loss_unit}. "
    f"On the validation data, guessing costs {guess:.3f}."
)

# %% [markdown]
# ## What it wrote on the way
#
# A board that learns text generates a line now and then, with its weights as they are. A network
# learns common letters first, then syllables, then whole words. A blend's counts give it words from
# the start, and so may the weights of `init`.

# %%
stage_samples(result) if result.samples else Paragraph("This model writes no text.")

# %% [markdown]
# ## Using the model
#
# The [run's folder](../docs/run-folder.md) holds its own data, so it can be moved to another
# computer. For a model of text, call `qapla.generate(result)` or `qapla.score(result, file)`. For a
# machine's vibration or signals, call `qapla.detect(result, file)`, and for a field
# `qapla.forecast(result, file)`.

# %%
if result.samples:
    print(*qapla.generate(result, count=4, temperature=0.7), sep="\n")

# %% [markdown]
# A falling curve shows that something was learned, but not that the board did the arithmetic that
# was derived. [Notebook 17](17_compare.ipynb) trains the same run twice more, with the C engine on
# this computer and with numpy, and compares the three curves. It opens this run unless you train
# another first. If you chose an `out` that is not directly in `results/`, give it to 17 as `run`.
#
# ## References
#
# - The littlefs project, [The design of
#   littlefs](https://github.com/littlefs-project/littlefs/blob/master/DESIGN.md): how the file
#   system that holds a chip's checkpoints survives a power cut.
