# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # 18b · Healthy states
#
# A node on a machine is shown a few minutes of healthy running, its *lesson*, and never a fault.
# It must then raise an alarm at anything else. But a healthy machine has several speeds, stops now
# and then, and gets knocked. This notebook builds a detector that allows for that, in numpy, and
# checks it against the firmware's C. Every machine here is simulated.
#
# You need to know what a covariance matrix is. The section on the network uses the Gaussian head of
# [notebook 09a](09a_gaussian_and_laplace.ipynb).

# %%
from dataclasses import dataclass
from itertools import combinations

import matplotlib.pyplot as plt
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.linalg import norm

from qapla.course import (
    LearnedNode,
    check_answer,
    check_c,
    check_parameters,
    show_c,
    show_figure,
    simulated_machine,
    simulated_motor,
    style,
    table,
    vibration_frames,
)

check_parameters()
style.use_style()
rng = np.random.default_rng(18)

# %% [markdown]
# ## Frames and windows
#
# Our fan shakes at its shaft's frequency and at twice that, and an accelerometer reads it 200 times
# a second. The firmware turns each 0.32 s into a *frame*: the logarithm of the energy in $F = 32$
# bands of frequency. It judges a *window* of $T = 16$ frames, and then moves on by four.

# %%
F, T, STRIDE = 32, 16, 4
FRAME_SECONDS, BAND_HZ = 0.32, 3.125


def fan(seconds, turns=25, imbalance=1.0, knock_at=None):
    angle = 2 * np.pi * turns * np.arange(200 * seconds)[:, None] / 200 + np.arange(3)
    wave = imbalance * np.sin(angle) + 0.4 * np.sin(2 * angle)
    readings = 0.012 * turns / 25 * wave + rng.normal(0, 0.008, wave.shape)
    if knock_at:
        ringing = 4 * np.exp(-np.arange(20) / 4)[:, None] * rng.normal(size=(20, 3))
        readings[200 * knock_at :][:20] += ringing
    return readings


def frames_from(*stretches):
    return vibration_frames(np.vstack(stretches))


def windows_of(frames, stride=STRIDE):
    """[windows, T, F]. Like the C, this leaves out the first frame, which may follow a gap."""
    return sliding_window_view(frames[1:], T, axis=0)[::stride].mT


lessons = {
    "one speed": frames_from(fan(240)),
    "two speeds": frames_from(fan(90), fan(60, turns=40), fan(90)),
    "a second speed, late": frames_from(fan(200), fan(40, turns=40)),
    "one knock": frames_from(fan(240, knock_at=210)),
}
lesson = frames_from(fan(90), fan(30, turns=40), fan(120, knock_at=90))  # with both
healthy, faulty = frames_from(fan(60)), frames_from(fan(60, imbalance=2))

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the lesson's frames
fig, ax = plt.subplots(figsize=(style.WIDTH, 2.6))
extent = (0, len(lesson) * FRAME_SECONDS, BAND_HZ / 2, (F + 0.5) * BAND_HZ)
image = ax.imshow(lesson.T, origin="lower", aspect="auto", extent=extent, interpolation="auto")
ax.set(title="A healthy lesson: faster from 90 to 120 s, and knocked at 210 s")
ax.set(xlabel="seconds", ylabel="Hz")
ax.grid(False)
fig.colorbar(image, label="log energy")
show_figure(fig, "Stripes at 25 and 50 Hz move up for 30 seconds. A knock is one vertical line.")

# %% [markdown]
# ## Why one mean and one covariance go blind
#
# The textbook detector fits a mean $\mu$ and a covariance $\Sigma$ to healthy frames. It scores a
# frame $x$ by its *Mahalanobis distance*, $\sqrt{(x - \mu) \, \Sigma^{-1} (x - \mu)^\top}$, which
# counts deviations in whichever direction $x$ lies. We fit it to three quarters of a lesson, and
# put the threshold at the highest score of any window in that lesson. The fault is an imbalance,
# which doubles the shaft's tone.


# %%
def textbook_scores(lesson, frames):
    """In thresholds, so that a score above 1 is an alarm."""
    fitted = lesson[: 3 * len(lesson) // 4]
    inverse = np.linalg.inv(np.cov(fitted.T))

    def distances(frames):
        d = windows_of(frames) - fitted.mean(axis=0)
        return np.sqrt(np.sum(d @ inverse * d, axis=2).mean(axis=1))

    return distances(frames) / distances(lesson).max()


def alarms(scores):
    return f"{np.sum(scores > 1)} of {len(scores)}"


def try_lessons(scores_of):
    rows = []
    for name, each in lessons.items():
        in_health, with_fault = scores_of(each, healthy), scores_of(each, faulty)
        rows.append([name, alarms(in_health), alarms(with_fault), f"{np.median(with_fault):.2f}"])
    return table(["Lesson", "Alarms in health", "With the fault", "The fault's score"], rows)


try_lessons(textbook_scores)

# %% [markdown]
# More healthy data made it worse, in two ways. A knock, or a speed that comes after the fitted
# part, has the highest healthy score, and lifts the threshold far over the fault. A speed inside
# that part stretches $\Sigma$ from one speed to the other, and a large change along that line then
# counts as a small one. The picture shows that for two of the 32 bands.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing two bands, and the ellipse of their covariance
fig, axes = plt.subplots(1, 2, figsize=(style.WIDTH, 3.2), sharex=True, sharey=True)
circle = np.c_[np.cos(turn := np.linspace(0, 2 * np.pi, 200)), np.sin(turn)]
for ax, name in zip(axes, lessons, strict=False):
    points = lessons[name][:, [7, 15]]
    ellipse = points.mean(axis=0) + 3 * circle @ np.linalg.cholesky(np.cov(points.T)).T
    ax.plot(*points.T, ".", ms=3, label="healthy frames")
    ax.plot(*faulty[:, [7, 15]].T, "x", ms=3, color=style.RED, label="faulty frames")
    ax.plot(*ellipse.T, color=style.GREY, lw=1, label="three deviations")
    ax.set(title=name.capitalize(), xlabel="log energy at 25 Hz")
axes[0].set(ylabel="log energy at 50 Hz")
axes[0].legend(loc="lower left")
show_figure(fig, "One speed has a tiny ellipse beside the fault. With two, it spans both speeds.")

# %% [markdown]
# $\Sigma$ mixes up two things: how much a frame varies *by chance*, and how many *states* the
# machine has. We will measure the first, and remember the second.
#
# ## Noise, from differences
#
# Say that a frame is its state plus noise, $x_t = s_t + n_t$. Two frames that are close in time are
# nearly always in the same state, which cancels in their difference:
#
# $$
# d_t = x_t - x_{t-2} = n_t - n_{t-2}, \qquad \operatorname{cov}(d) = 2 \operatorname{cov}(n) .
# $$
#
# We step back by two because neighbouring frames share readings. The mean of a window has $1/T$ of
# one frame's covariance, so the noise of that mean is
#
# $$
# \boxed{\; R = \frac{\operatorname{mean}(d^\top d)}{2T} \;}
# $$
#
# The few differences that span a knock or a change of speed are *jumps*, and would spoil this. So
# we measure, leave out the differences that are far too long, and measure again. Two small
# additions to the diagonal keep $R$ invertible, even for a pure tone that never varies.

# %%
LEAST_NOISE, JUMP, RIDGE = 0.03, 3.5, 0.01


def measure_noise(frames):
    d = frames[2:] - frames[:-2]
    variance = np.pi / 2 * np.abs(d).mean(axis=0) ** 2  # a first guess, in which jumps weigh less
    for _ in range(4):
        is_usual = norm(d / np.sqrt(variance + 2 * LEAST_NOISE**2), axis=1) < np.sqrt(F) + JUMP
        variance = np.mean(d[is_usual] ** 2, axis=0)
    R = d[is_usual].T @ d[is_usual] / (2 * T * is_usual.sum()) + LEAST_NOISE**2 * np.eye(F)
    return R + RIDGE * np.diag(R.diagonal()), is_usual


R, is_usual = measure_noise(lesson)
print("Jumps, in seconds:", ((np.flatnonzero(~is_usual) + 2) * FRAME_SECONDS).round(1))
table(
    ["Lesson", "Deviation at 25 Hz, of all frames", "Of one frame's noise, from differences"],
    [
        [name, f"{each[:, 7].std():.3f}", f"{np.sqrt(T * measure_noise(each)[0][7, 7]):.3f}"]
        for name, each in lessons.items()
    ],
)

# %% [markdown]
# The jumps are the two changes of speed and the knock, and a few chance ones that cost nothing. A
# second speed multiplies the deviation of all frames by ten, and changes the noise little. (The
# noise includes the additions to the diagonal, which is why it is the larger in the first row.)
#
# ### Whitening
#
# Cholesky's factorisation gives a triangular $L$ with $R = L L^\top$. The *whitened* vector
# $z = x L^{-\top}$ then has the noise $L^{-1} R L^{-\top} = I$: every entry has a deviation of 1,
# and no two are correlated. From here on, a plain distance between windows is in units of noise.
# $L$ is triangular, so the C finds one entry of $z$ after another, in $F^2/2$ multiply-adds.


# %%
def whiten(x, L):
    return x @ np.linalg.inv(L).T


L = np.linalg.cholesky(R)
node = LearnedNode(lesson)  # the firmware's C, on this computer
check_c("L", node.factor, L)
show_c("../data/node/noise.c", "qp_whiten")

# %% [markdown]
# ### How far is normal?
#
# A whitened window differs from its state's centre by about 1 in each of $F$ entries. So its
# squared distance is about $F$, and its distance about $\sqrt{32} = 5.7$. A sum of $F$ such squares
# has the deviation $\sqrt{2F}$, and the root's slope there is $1 / (2\sqrt{F})$. So the distance
# has a deviation of $1/\sqrt{2} = 0.7$, whatever $F$ is. No healthy window is *at* the centre: they
# lie in a thin shell around it, and we know its radius without looking for the highest score.

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the distances from the slow speed's centre
centre = lesson[:270].mean(axis=0)
fig, ax = plt.subplots(figsize=(style.WIDTH, 2.6))
for name, frames, colour in [
    ("healthy", lessons["one speed"], style.BLUE),
    ("faulty", frames_from(fan(240, imbalance=2)), style.RED),
]:
    far = norm(whiten(windows_of(frames).mean(axis=1) - centre, L), axis=1)
    words = f"{name}: {far.mean():.1f} ± {far.std():.1f}"
    ax.hist(far, np.arange(0, far.max() + 1, 0.25), color=colour, label=words)
ax.axvline(np.sqrt(F), color=style.BLACK, ls="--", lw=1, label=r"$\sqrt{32}$")
ax.set(xlabel="whitened distance from the slow speed's centre", ylabel="windows")
ax.legend(loc="upper center")
show_figure(fig, "Healthy windows bunch near a distance of 5.7, and faulty ones lie far beyond.")

# %% [markdown]
# ### Exercise
#
# To which bands is the alarm most sensitive? The gradient of the distance says. Here `w` stands for
# $L^{-\top}$, and `d` is a window's mean less the centre.


# %% tags=["exercise"]
def whitened_forward(d, w):
    return np.sqrt(np.sum((d @ w) ** 2, axis=1))


def whitened_backward(dfar, d, w):
    dd = ...
    dw = ...
    return dd, dw


check_answer(whitened_backward, whitened_forward, d=(5, 3), w=(3, 3))

# %% [markdown]
# <details><summary>Hint</summary>
#
# Let `z = d @ w`. The gradient of a row's length is that row divided by its length. The rest is the
# linear layer of notebook 04.
#
# </details>
#
# <details><summary>Solution</summary>
#
# ```python
# def whitened_backward(dfar, d, w):
#     z = d @ w
#     dz = z * (dfar / np.sqrt(np.sum(z**2, axis=1)))[:, None]
#     return dz @ w.T, d.T @ dz
# ```
#
# So `dd` points along $d \, R^{-1}$: the quieter a band is in health, the more a change counts.
#
# </details>

# %% [markdown]
# ## A memory of states
#
# Two windows of one state each bring their own noise, so they lie about $\sqrt{2F} = 8$ apart. That
# gives a rule. A window joins the nearest state within about that distance, and moves its centre as
# a running mean does. If there is none, it begins a new state.
#
# A window with a knock or a change of speed in it needs care, since its mean lies between states,
# where a fault might. It gives itself away by its *scatter*: the sum of squares of its frames about
# their mean. With more than twice the usual scatter it is *passing*, and passing states are kept
# apart from steady ones. They explain only windows that scatter widely too.
#
# The memory holds 64 states. When it is full, the two that the smallest ball covers are merged into
# that ball, whose radius is its *reach*. So the memory gets coarser, and forgets nothing. A ball's
# size counts in its states' own noise, so that knocks merge before real states do.

# %%
ALIKE, PASSING, MOST_STATES, MOST_PENDING = np.sqrt(2 * F) + 0.5, 2, 64, 16


@dataclass(eq=False)
class State:
    centre: np.ndarray
    scatter: float  # in times the usual
    windows: int = 1
    reach: float = 0.0

    @property
    def is_passing(self):
        return self.scatter > PASSING

    @property
    def least_scatter(self):
        """Of a window that it explains."""
        return np.sqrt(self.scatter) if self.is_passing else 0

    def take_in(self, other, share):
        self.centre = self.centre + share * (other.centre - self.centre)
        self.windows += other.windows
        self.scatter = min(self.scatter, other.scatter)


def covering_reach(a, b):
    return max((norm(a.centre - b.centre) + a.reach + b.reach) / 2, a.reach, b.reach)


def own_noise(a, b):
    return np.sqrt(max(min(a.scatter, b.scatter), 1))


def merge_closest(states):
    pairs = [(a, b) for a, b in combinations(states, 2) if a.is_passing == b.is_passing]
    kept, gone = min(pairs, key=lambda pair: covering_reach(*pair) / own_noise(*pair))
    reach = covering_reach(kept, gone)
    kept.take_in(gone, min((reach - kept.reach) / norm(kept.centre - gone.centre), 1))
    kept.reach = reach
    states.remove(gone)


def add_state(states, new, most=MOST_STATES):
    far = {s: norm(s.centre - new.centre) + new.reach for s in states}
    alike = [s for s in states if s.is_passing == new.is_passing and far[s] < max(ALIKE, s.reach)]
    alike = [s for s in alike if not s.reach or new.scatter >= s.least_scatter]
    nearest = min(alike, key=far.get, default=None)
    if nearest and nearest.reach:
        nearest.windows += new.windows  # a ball covers it already, and must stay where it is
    elif nearest:
        nearest.take_in(new, new.windows / (nearest.windows + new.windows))
    else:
        states.append(new)
        if len(states) > most:
            merge_closest(states)


# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing merges, on made-up windows with only two entries
along = np.linspace(0, 1, 300)
path = np.c_[150 * along, 22 * np.sin(6 * along)] + rng.normal(size=(300, 2))
fig, axes = plt.subplots(1, 2, figsize=(style.WIDTH, 2.3), sharex=True, sharey=True)
for ax, most in zip(axes, (MOST_STATES, 5), strict=True):
    found = []
    for point in path:
        add_state(found, State(point, 1), most)
    ax.plot(*path.T, ".", ms=2, color=style.SKY)
    for state in found:
        ax.plot(*state.centre, "+", color=style.BLACK)
        ax.plot(*(state.centre + state.reach * circle).T, color=style.BLACK, lw=0.8)
    ax.set(title=f"Room for {most}: {len(found)} states", aspect="equal", xticks=[], yticks=[])
show_figure(fig, "Centres follow a winding path of windows. With room for five, circles span it.")

# %% [markdown]
# Those are made-up windows of a machine that slowly changes speed. Each cross is a centre, and each
# circle a reach, which covers the centres that were merged into it.
#
# ### Each state's limit
#
# A window is healthy if it lies within some state's *limit*, counted from the edge of its reach.
# The limit starts from the shell's radius $r$. That is $\sqrt{F}$, or up to three times as much for
# a state whose own scatter shows more noise than the lesson's. To that we add a margin of 4, which
# is nearly six of the shell's deviations. A real spectrum also wanders more than a short look
# shows. So a second margin falls as the root of $n$, the number of frames seen near that state:
#
# $$
# \boxed{\; \text{limit} = r + 4 + \frac{110}{\sqrt{\max(n, 48)}}, \qquad
# \text{score} = \min_\text{states} \frac{\max(\text{distance} - \text{reach}, 0)}{\text{limit}} \;}
# $$
#
# The constants of the second margin are tuned, not derived. A score above 1 is an alarm. No score
# of the lesson sets a threshold, so a knock there cannot raise one. A window's *residual* points
# from the best state towards it, and is as long as its score.
#
# A window's centre is its mean *amplitude* in each band, as a log energy again. On a steady machine
# that is the mean frame but for a constant, and has about the same noise. But the mean frame would
# make little of a tone that comes in strokes, since the silences between them pull it down.
#
# Some states must not hide a steady fault, so they explain only windows with enough scatter. For a
# passing state, that is halfway in ratio from the usual scatter to its own. A brief visit beside a
# well-known state was on the way to somewhere, however gently, so it asks for twice the usual.


# %%
def limits_of(state, states, usual_scatter):
    """Its limit, and the least scatter of a window that it explains."""
    radius = np.sqrt(np.clip(state.scatter * usual_scatter / (T * (T - 1)), F, 9 * F))
    near = [s for s in states if norm(s.centre - state.centre) < 5 * np.sqrt(F)]
    limit = radius + 4 + 110 / np.sqrt(max(STRIDE * sum(s.windows for s in near), 48))
    least = state.least_scatter
    if state.windows < 8 and any(s.windows > 48 and not s.is_passing for s in near):
        least = max(least, PASSING)
    return limit, least


class Memory:
    def __init__(self, lesson):
        self.L, self.states = np.linalg.cholesky(measure_noise(lesson)[0]), []
        scatters = sorted(map(self.squares, windows_of(lesson)))
        self.usual_scatter = scatters[len(scatters) // 4]  # a low one, in case many are passing
        self.remember(windows_of(lesson))

    def squares(self, rows):
        return np.sum(whiten(rows - rows.mean(axis=0), self.L) ** 2)

    def centre(self, rows):
        return whiten(2 * np.log(np.exp(rows / 2).mean(axis=0)), self.L)

    def describe(self, rows):
        return State(self.centre(rows), self.squares(rows) / self.usual_scatter)

    def remember(self, windows):
        pending = []  # as in the C, windows gather in a small memory first
        for number, rows in enumerate(windows, 1):
            add_state(pending, self.describe(rows))
            if len(pending) == MOST_PENDING or number == len(windows):
                while pending:
                    add_state(self.states, pending.pop(0))
        self.limits = {s: limits_of(s, self.states, self.usual_scatter) for s in self.states}

    def residual(self, mean, scatter):
        """From the state that explains `mean` best. Its length is the score."""
        found = []
        for state, (limit, least_scatter) in self.limits.items():
            if scatter >= least_scatter:
                d = mean - state.centre
                found.append(d * max(1 - state.reach / max(norm(d), 1e-9), 0) / limit)
        return min(found, key=norm)


memory = Memory(lesson)
assert len(memory.states) == node.states, "the C has another number of states"
table(
    ["State", "Windows", "Scatter", "Limit", "Least scatter that it explains"],
    [
        ["passing" if s.is_passing else "**steady**", s.windows]
        + [f"{value:.1f}" for value in (s.scatter, *limits)]
        for s, limits in memory.limits.items()
    ],
)

# %% [markdown]
# The two speeds are steady states, and the one that was seen for only 30 s has the wider limit. The
# passing states are the two changes of speed and the knock.
#
# ## A break in a window
#
# Tomorrow's knock will not be like today's, and the lesson may have had none. So any window may
# have one *break*: four frames that are left out, with a state of its own on either side. A side of
# fewer than four frames is left out too. We put the break where it leaves the least scatter a
# frame, and average the sides' residuals by their lengths. The window gets the lower of its two
# scores. A fault that lasts is on both sides of any break, so it gains nothing.


# %%
def broken_residual(memory, rows):
    breaks = [[side for side in (rows[:t], rows[t + 4 :]) if len(side) >= 4] for t in range(T - 3)]
    sides = min(breaks, key=lambda sides: sum(map(memory.squares, sides)) / sum(map(len, sides)))
    scatter = memory.describe(rows).scatter
    residuals = [memory.residual(memory.centre(side), scatter) for side in sides]
    if residuals[0] @ residuals[-1] < 0:  # halfway between two states, they must not cancel
        residuals[-1] *= -1
    return np.average(residuals, axis=0, weights=[len(side) for side in sides])


def score_window(memory, rows, with_break=True):
    window = memory.describe(rows)
    whole = norm(memory.residual(window.centre, window.scatter))
    return min(whole, norm(broken_residual(memory, rows))) if with_break else whole


def memory_scores(memory, frames, with_break=True):
    return np.array([score_window(memory, rows, with_break) for rows in windows_of(frames)])


later = frames_from(fan(40, knock_at=20), fan(30, turns=40), fan(30), fan(30, 25, 2), fan(30))
scores = memory_scores(memory, later)
check_c("every window's score", node.watch(later).distances, scores)

# A lesson of many speeds fills the memory, so that merging is checked too.
restless = frames_from(*(fan(7, turns) for turns in rng.uniform(15, 48, 40)))
full = Memory(restless)
assert any(state.reach for state in full.states), "no states were merged"
check_c(
    "the same, with merges",
    LearnedNode(restless).watch(later).distances,
    memory_scores(full, later),
)


# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the scores
def draw_scores(ax, scores, **line):
    ax.plot((T + 1 + STRIDE * np.arange(len(scores))) * FRAME_SECONDS, scores, **line)
    ax.axhline(1, color=style.RED, ls="--", lw=1)
    ax.set(xlabel="seconds, at the window's end")


fig, ax = plt.subplots(figsize=(style.WIDTH, 3))
unknocked = Memory(lessons["two speeds"])
whole = memory_scores(unknocked, later, with_break=False)
draw_scores(ax, whole, color=style.BLACK, ls=":", label="with no break")
draw_scores(ax, memory_scores(unknocked, later), label="with a break")
ax.set(title="After a lesson of two speeds and no knock")
for second, what in {20: "knock", 40: "fast", 70: "slow", 100: "fault", 130: "repaired"}.items():
    ax.axvline(second, color=style.GREY, lw=0.6)
    ax.text(second + 1, 0.97, what, transform=ax.get_xaxis_transform(), va="top")
ax.set(ylabel="score; above 1 is an alarm", ylim=(0, 1.15 * ax.get_ylim()[1]))
ax.legend(loc="center right")
show_figure(fig, "With no break, a knock raises an alarm. With one, only the fault does.")

# %% [markdown]
# The numpy has gone from frames to scores by itself, and agrees with the C to a ten-thousandth of
# the highest score. Here is the first table again, with the memory of states.

# %%
try_lessons(lambda lesson, frames: memory_scores(Memory(lesson), frames))

# %% [markdown]
# ## What the network adds
#
# A mean has no order. Take a machine that repeats four strokes, and let two of them change places:
# a window's mean is much as it was. So the node also trains a small transformer to
# predict each next frame, with a location $\mu$ and a scale $\sigma$ for every band.

# %%
strokes = vibration_frames(simulated_machine(240).values)
in_order = vibration_frames(simulated_machine(40, seed=2).values)
swapped = vibration_frames(simulated_machine(40, "rhythm", seed=3).values)
stroke_node = LearnedNode(strokes)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the strokes
fig, axes = plt.subplots(1, 2, figsize=(style.WIDTH, 2.3), sharey=True)
extent = (0, 38 * FRAME_SECONDS, BAND_HZ / 2, (F + 0.5) * BAND_HZ)
for ax, frames, title in zip(axes, (in_order, swapped), ("Healthy", "Swapped"), strict=True):
    ax.imshow(frames[:38].T, origin="lower", aspect="auto", extent=extent)
    ax.set(title=title, xlabel="seconds")
    ax.grid(False)
axes[0].set(ylabel="Hz")
show_figure(fig, "Both machines repeat the same four tones, in a different order.")

# %% [markdown]
# A window's *surprise* is the root mean square of the errors $x - \mu$, each in units of its
# $\sigma$. An error that lasts the whole window is a change of level, which the memory judges, so
# each band's mean error is taken out first.
#
# On a steady fan there is nothing to predict, and a network could only add false alarms. So it must
# earn its vote. Two of every eight blocks of 16 frames are held out of its training. On a window of
# those, its *skill* is the share that it removes of a simple predictor's squared error. That
# predictor is the window's mean or the frame before, whichever does better. The *vote* is the upper
# quartile of the skills, since a machine may be off for most of its lesson, and is 0 below 0.1.
# The *usual* surprise is the median on the same windows.
#
# $$
# \boxed{\; \text{network's score} =
# 3 \cdot \text{vote} \cdot \max\left(\frac{\text{surprise}}{\text{usual}} - 1, 0\right) \;}
# $$


# %%
def ask_network(node, windows):
    """Each window's surprise and skill, over all its frames but the first."""
    before, x, location, log_scale = node.predict(windows)
    errors, weights = x - location, 1 / (np.exp(2 * log_scale) + 0.01)
    level = np.average(errors, axis=1, weights=weights, keepdims=True)
    surprise = np.sqrt(np.mean(weights * (errors - level) ** 2, axis=(1, 2)))
    ours, by_mean, by_last = (e.var(axis=1).sum(axis=1) for e in (errors, x, x - before))
    return surprise, 1 - ours / np.minimum(by_mean, by_last)


def earn_vote(node, lesson):
    """The vote, and the usual surprise."""
    windows = windows_of(lesson, stride=1)
    is_held_out = np.arange(len(windows)) // T % 8 == 4  # these lie within blocks 4 and 5
    surprise, skill = np.sort(ask_network(node, windows[is_held_out]))
    vote = skill[3 * len(skill) // 4]
    return vote if vote >= 0.1 else 0.0, surprise[len(surprise) // 2]


vote, usual_surprise = earn_vote(stroke_node, strokes)
check_c("the vote", stroke_node.vote, vote)
steady = lessons["one speed"]
print(
    f"Votes: {vote:.2f} on the strokes, {earn_vote(LearnedNode(steady), steady)[0]:.2f} on the fan"
)

both = np.vstack([in_order, swapped])
surprise, _ = ask_network(stroke_node, windows_of(both))
by_network = 3 * vote * np.maximum(surprise / usual_surprise - 1, 0)
by_memory = memory_scores(Memory(strokes), both)

# %% jupyter={"source_hidden": true} tags=["hide-input"]
# Drawing the two scores
fig, ax = plt.subplots(figsize=(style.WIDTH, 2.8))
draw_scores(ax, by_memory, label="the memory's score")
draw_scores(ax, by_network, ls="-.", label="the network's score")
ax.axvline(40, color=style.GREY, lw=0.6)
ax.set(title="Two strokes change places at 40 s", ylabel="score; above 1 is an alarm")
ax.legend(loc="upper left")
show_figure(fig, "At 40 s the network's score rises above 1, and the memory's does not move.")

# %% [markdown]
# A window's score is the larger of the two. Without the network, this fault raises no alarm.
#
# The numpy leaves out three refinements. In the C, each state also keeps its own usual surprise.
# The vote fades away from the healthy states, where it was earned. And the network has no vote on a
# window with a clear break, since nobody can foresee a knock.
#
# ## Can it still alarm?
#
# A detector that has gone blind looks just like one on a healthy machine. So learning ends with a
# test. The node takes 32 windows from all over its lesson, and *plants* a fault in each: it adds 6
# to one band, which is twenty times the amplitude. If it catches fewer than half, learning fails
# and says why.

# %%
chosen = windows_of(lesson)[np.linspace(0, len(windows_of(lesson)) - 1, F).astype(int)]
planted = chosen + 6 * np.eye(F)[:, None]
planted_scores = np.array([score_window(memory, rows) for rows in planted])
print(f"Caught {alarms(planted_scores)}. Of its own, the C caught {node.planted_caught:.0%}.")

# %% [markdown]
# ## Events, and accepting an alarm
#
# One fault should be one message, even if its score hovers about 1. So an *event* begins at the
# first alarm, and ends only after 8 windows below 0.8, or 48 just below 1. Its cause is the band of
# the largest residual at its peak, once the whitening is undone and each band is divided by its own
# noise.


# %%
def events_in(scores):
    """Each is a list of its windows that raised an alarm."""
    events, calm = [], 48
    for number, score in enumerate(scores):
        if score > 1 and calm >= 48:
            events.append([])
        if score > 1:
            events[-1].append(number)
        calm = 0 if score > 1 else calm + (6 if score < 0.8 else 1)
    return events


(event,) = events_in(scores)
windows = windows_of(later)
peak = memory.describe(windows[scores.argmax()])
change = memory.residual(peak.centre, peak.scatter) @ L.T / np.sqrt(R.diagonal())
band = np.abs(change).argmax()
assert band == node.watch(later).causes[scores.argmax()], "the C blames another band"
first, last = (T + 1 + STRIDE * np.array(event)[[0, -1]]) * FRAME_SECONDS
print(
    f"One event of {len(event)} windows, {first:.0f} to {last:.0f} s, at {(band + 1) * BAND_HZ} Hz"
)

# %% [markdown]
# Suppose that the owner looks, and says that this was normal. *Accepting* the event adds its
# windows to the memory, as the lesson's were added, though the C takes none of them for a brief
# visit. The noise and the network stay as they are, and no earlier state is lost. The node never
# does this unasked, or it would learn a fault that grows slowly.

# %%
taught = Memory(lesson)
taught.remember(windows[event])
trials = {"health": healthy, "the same imbalance": faulty}
trials["a worse one"] = frames_from(fan(60, imbalance=5))
table(
    ["Alarms with", "Before accepting", "After"],
    [
        [name, *(alarms(memory_scores(each, frames)) for each in (memory, taught))]
        for name, frames in trials.items()
    ],
)

# %% [markdown]
# ### Exercise
#
# A bearing wears, and one band rises by a hundredth of its noise every hour. Suppose that the node
# added every window that raised no alarm to its memory. What would it report?
#
# <details><summary>Answer</summary>
#
# Nothing, ever. Each window lies within the limit of a state that was added a little earlier, so
# the states follow the fault, like the crosses along the path above. A memory that is left alone
# alarms once the band has moved by about its limit.
#
# </details>
#
# ## Slow channels
#
# The preset `signals` uses the same detector on 1 to 16 channels, such as a current and a
# temperature, with one row as a frame. What differs is the noise. A temperature *drifts*: it barely
# moves from row to row, and yet goes far in ten minutes. Differences alone would call that a fault.
#
# So the C also takes differences between half-windows. And if the means of the lesson's eighths
# vary far more than noise explains, it widens that channel's noise by the drift still to come. That
# takes the place of the limit's second margin. We leave this out of the numpy, and ask the C.

# %%
motor = simulated_motor()
motor_node = LearnedNode(motor.values)
from_rows = np.sqrt(np.mean((motor.values[2:] - motor.values[:-2]) ** 2, axis=0) / (2 * T))
seen = windows_of(motor.values).mean(axis=1).std(axis=0)
allowed = norm(motor_node.factor, axis=1)
for fault in (None, "hot"):
    rows = simulated_motor(900, fault, seed=2).values
    print(f"Alarms when {fault or 'healthy'}: {alarms(motor_node.watch(rows).scores)}")
table(
    ["Deviation of a window's mean", "From differences", "In the lesson", "As the C allows"],
    [
        [name, *(f"{each[i]:.3f}" for each in (from_rows, seen, allowed))]
        for i, name in enumerate(motor.columns)
    ],
)

# %% [markdown]
# A level still counts: the hot motor is at 95 degrees, where it learned 40.
#
# [Notebook 18a](18a_what_it_sensed.ipynb) shows this detector on a run of your own, and [the
# manual](../docs/detector.md) has figures from real machines. The C is in `firmware/data/node/`.
#
# Next: [19 · Side by side](19_side_by_side.ipynb)
#
# ## References
#
# - Mahalanobis (1936), *On the Generalised Distance in Statistics*.
# - von Neumann, Kent, Bellinson and Hart (1941), *The Mean Square Successive Difference*: a
#   variance from differences, which a moving mean does not widen.
# - Hartigan (1975), *Clustering Algorithms*: the leader algorithm, which joins a cluster or begins
#   one in a single pass.
