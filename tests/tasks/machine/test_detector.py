"""What a node finds, on made-up machines."""

from dataclasses import replace

import numpy as np
import pytest

from qapla.errors import QaplaError
from qapla.model.layout import make_layout
from qapla.model.network import network_forward
from qapla.tasks.machine import MachineTask, SignalsTask
from qapla.tasks.machine.detection import events_of
from qapla.tasks.machine.node import Node
from qapla.tasks.machine.presets import VIBRATION
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from qapla.tasks.readings.engine import ReadingsEngine
from qapla.tasks.readings.readings import Recording


def fan(seconds, hz=25, gain=1.0, seed=0, whine=0.0):
    """One tone in noise. With `gain` 0 it is off, and with `whine` it has another at 75 Hz."""
    angle = 2 * np.pi * np.arange(int(200 * seconds)) / 200
    noise = np.random.default_rng(seed).standard_normal(len(angle))
    tones = gain * np.sin(hz * angle) + whine * np.sin(75 * angle)
    return 0.05 * (tones + (0.3 * gain + 0.02) * noise)[:, None]


def knocked(values, at):
    values = values.copy()
    values[200 * at :][:20] += 4 * (np.exp(-np.arange(20) / 5) * np.cos(np.arange(20)))[:, None]
    return values


def stopped(values, at, seconds=2):
    values = values.copy()
    values[200 * at :][: 200 * seconds] = values.mean(axis=0) + fan(seconds, gain=0)
    return values


class Watcher:
    def __init__(self, *parts, task=MachineTask, rate=200):
        self.rate = rate
        self.readings = task().split(self.recording(*parts))
        self.node = Node(task.presets[0], self.readings)
        self.node.learn(self.readings.with_lesson(self.readings.healthy))

    def recording(self, *parts):
        values = np.concatenate(parts).astype(np.float32)
        return Recording("machine", values, self.rate, tuple("abcdefghijklmnop"[: values.shape[1]]))

    def frames(self, *parts):
        return self.readings.exact_frames(self.recording(*parts))

    def __call__(self, *parts):
        return self.node.watch(self.frames(*parts))

    def events(self, *parts):
        return events_of(self(*parts), self.readings, self.recording(*parts), 16)


def signals(*parts):
    return Watcher(*parts, task=SignalsTask, rate=1)


@pytest.fixture(scope="module")
def steady():
    return Watcher(fan(240))


@pytest.mark.parametrize("spoil", [knocked, stopped])
@pytest.mark.parametrize("at", [0, 23, 100, 237])
def test_a_knock_or_a_stop_in_the_lesson_costs_nothing(steady, spoil, at):
    watch, faulty = Watcher(spoil(fan(240), at)), fan(60, gain=0.6, seed=2)
    assert watch.readings.spectra == 2 and not watch(fan(60, seed=1)).alarms.any()
    assert watch(faulty).alarms.all()
    assert watch(faulty).scores == pytest.approx(steady(faulty).scores, rel=0.05)


@pytest.mark.parametrize("spoil", [None, knocked, stopped, lambda v, at: stopped(v, at, 150)])
def test_a_fault_of_rhythm_is_caught_by_the_network_alone(spoil):
    lesson = simulated_machine().values
    watch = Watcher(spoil(lesson, 190) if spoil else lesson)
    faulty = watch(simulated_machine(60, "rhythm", 2).values)
    assert faulty.alarms.all() and faulty.distances.max() < 1 and watch.node.vote > 0.4
    assert not watch(simulated_machine(120, seed=3).values).alarms.any()


def test_a_machine_with_a_rhythm_has_its_imbalance_caught_by_the_memory():
    faulty = Watcher(simulated_machine().values)(simulated_machine(30, "imbalance", 3).values)
    assert faulty.distances.min() > 1


def test_a_gentle_dip_in_the_lesson_is_no_state_that_a_fault_could_hide_in():
    lesson = fan(240)
    lesson[20_000:20_500] *= 0.55
    assert Watcher(lesson)(fan(60, gain=0.75, seed=1)).alarms.all()


def test_long_frames_do_not_narrow_the_limit():
    def at_20_khz(gain, seed):
        return fan(8000, gain=gain, seed=seed)

    watch = Watcher(at_20_khz(1, 0), rate=20_000)
    assert watch.readings.spectra > 50 and not watch(at_20_khz(1.06, 1)[:200_000]).alarms.any()
    assert watch(at_20_khz(1.3, 1)[:200_000]).alarms.all()


def test_a_network_that_finds_no_rhythm_has_no_vote(steady):
    assert steady.node.vote == 0 and not steady(fan(30, gain=3)).surprises.any()


def test_the_vote_and_the_surprise_are_numpys():
    watch = Watcher(simulated_machine(200).values)
    frames, weights = watch.readings.healthy, ReadingsEngine(VIBRATION, watch.readings)
    tensors = make_layout(VIBRATION).views(np.float64(weights.train().best_weights))

    def measured(shown, ends):
        z = (shown - frames.mean(axis=0)) / np.hypot(frames.std(axis=0), 0.15)
        z = z[ends[:, None] + np.arange(-16, 0)]
        mean, log_scale = np.split(network_forward(z, tensors, VIBRATION)[0][:, :-1], 2, -1)
        errors, weight = z[:, 1:] - mean, 1 / (np.exp(2 * log_scale) + 0.01)
        centred = errors - np.average(errors, 1, weight, keepdims=True)
        simple = [each.var(axis=1).sum(axis=1) for each in (z[:, 1:], np.diff(z, axis=1))]
        skill = 1 - errors.var(axis=1).sum(axis=1) / np.minimum(*simple)
        return np.sqrt((centred**2 * weight).mean(axis=(1, 2))), skill

    ends = np.arange(17, len(frames) + 1)
    usual, skill = measured(frames, ends[((ends - 17) % 128 >= 64) & ((ends - 17) % 128 < 80)])
    assert watch.node.vote == pytest.approx(np.sort(skill)[3 * len(skill) // 4], abs=1e-4)
    faulty = watch.frames(1.1 * simulated_machine(30, "rhythm", 2).values)
    found = watch.node.watch(faulty)
    assert found.distances.min() < 0.5 < found.distances.max()
    times = measured(faulty, found.ends)[0] / np.sort(usual)[len(usual) // 2]
    vote = watch.node.vote * np.minimum(1.5 - found.distances, 1)
    assert found.surprises == pytest.approx(3 * vote * (times - 1), rel=1e-3)


def test_each_state_is_healthy_and_so_is_any_change_between_them_but_not_what_lies_between():
    watch = Watcher(fan(200), fan(60, hz=45, seed=1), fan(30, gain=0, seed=2))
    shifts = [fan(13.1, hz, gain, seed) for seed, (hz, gain) in enumerate(3 * STATES, 5)]
    assert not watch(*shifts).alarms.any()
    for fault in ({"hz": 35}, {"gain": 0.4}, {"whine": 0.5}, {"hz": 45, "gain": 2.5}):
        assert watch(fan(30, **fault)).alarms.all(), fault


STATES = [(25, 1), (25, 0), (45, 1), (25, 1), (45, 1), (25, 0)]


def test_one_knock_is_no_event(steady):
    for at in range(8, 20):
        assert not steady(knocked(fan(30, seed=1), at)).alarms.any()


def test_a_state_that_was_seen_briefly_has_a_wider_margin(steady):
    warm = fan(60, gain=1.23, seed=1)
    assert steady(warm).alarms.mean() > 0.5 and not Watcher(fan(45))(warm).alarms.any()


def test_a_recording_too_long_for_one_lesson_is_all_learned():
    watch = Watcher(fan(25), fan(15, hz=45, seed=1), fan(900, seed=2))
    assert len(watch.readings.frames) == 1536 and watch.readings.kept
    assert not watch(fan(30, hz=45, seed=3)).alarms.any()
    assert watch(fan(30, hz=35)).alarms.all()


def test_a_slow_rhythm_gets_frames_long_enough_to_learn_it():
    def slow(*arguments, **options):  # a cycle of 12 s
        return np.repeat(simulated_machine(*arguments, **options).values, 3, axis=0)

    watch = Watcher(slow(120))
    assert watch.readings.spectra == 7 and not watch(slow(30, seed=3)).alarms.any()
    assert watch(slow(30, "rhythm", seed=2)).alarms.mean() > 0.9


def test_a_cycle_that_could_not_fit_leaves_the_frames_as_they_are():
    assert Watcher(*(fan(30, gain=n % 2, seed=n) for n in range(10))).readings.spectra == 2


def test_a_fault_is_one_event_with_its_times_and_its_band(steady):
    parts = [fan(40, seed=1), fan(30, whine=1), fan(40, seed=2), fan(20, gain=0.2), fan(20)]
    first, second = steady.events(*parts)
    assert (first.cause, first.change, second.change) == ("75 Hz", "higher", "lower")
    assert 35 < first.start <= 40 and 70 <= first.end < 75 and 105 < second.start <= 110


def test_a_fault_that_hovers_about_the_threshold_is_one_event(steady):
    hovering = fan(300, gain=1.2, seed=1)
    assert np.count_nonzero(np.diff(steady(hovering).alarms)) > 20
    assert len(steady.events(hovering)) == 1


def test_a_fault_that_grows_slowly_still_alarms_because_watching_teaches_nothing():
    watch, growing = Watcher(fan(240)), fan(3000, seed=1)
    before = watch.node.save()
    alarms = watch(growing * np.linspace(1, 1.7, len(growing))[:, None]).alarms
    assert not alarms[:200].any() and alarms[-200:].all() and watch.node.save() == before


def test_an_accepted_alarm_is_healthy_and_other_faults_are_not():
    watch = Watcher(fan(240))
    assert watch(fan(20, hz=60, seed=1), fan(30), fan(10, hz=45), fan(30)).alarms.any()
    watch.node.accept()
    assert not watch(fan(30, hz=45, seed=2), fan(30, seed=3)).alarms.any()
    assert watch(fan(30, hz=60)).alarms.all()  # an earlier event than the one accepted


def test_an_accepted_rhythm_stays_accepted():
    watch, other = Watcher(simulated_machine().values), simulated_machine(60, "rhythm", 2).values
    assert watch(other).alarms.all()
    watch.node.accept()
    watch.node.teach(watch.frames(simulated_machine(300, seed=5).values))
    assert not watch(simulated_machine(60, "rhythm", 3).values).alarms.any()


def test_more_states_than_there_is_room_for_are_merged_and_none_is_forgotten():
    watch = Watcher(fan(120))
    size, states = len(watch.node.save()), [(hz, 3**n) for hz in range(4, 96, 4) for n in range(4)]
    for hz, gain in states:
        watch.node.teach(watch.frames(fan(8, hz, gain)))
    assert watch.node.states == 64 < len(states) and len(watch.node.save()) == size
    assert not any(watch(fan(8, hz, gain, seed=1)).alarms.any() for hz, gain in states)
    assert watch(fan(30, whine=3)).alarms.all()


def test_vibration_so_erratic_that_nothing_could_alarm_is_refused():
    readings = MachineTask().simulated()
    frames = 3 * np.random.default_rng(0).standard_normal((600, 32))
    with pytest.raises(QaplaError, match="erratic"):
        Node(VIBRATION, readings).learn(frames)
    with pytest.raises(QaplaError, match="erratic"):
        replace(readings, recording=readings.recording[:0], kept=readings.encode(frames)).verify(
            VIBRATION
        )


@pytest.mark.parametrize("rows", [300, 4000])
@pytest.mark.parametrize(("fault", "cause"), [("hot", "b"), ("overloaded", "a")])
def test_a_hot_motor_alarms_and_a_healthy_one_does_not(rows, fault, cause):
    watch = signals(simulated_motor(rows).values)
    assert watch(simulated_motor(3000, seed=4).values).alarms.mean() < 0.01
    faulty = simulated_motor(300, fault, 2).values
    assert watch(faulty).alarms.all() and len(watch.events(faulty)) == 1
    assert fault == "overloaded" or watch.events(faulty)[0].cause == cause


def noisy(rows, levels, deviations, seed=0):
    return levels + deviations * np.random.default_rng(seed).standard_normal((rows, len(levels)))


@pytest.mark.parametrize("channels", [1, 2, 16])
def test_a_change_of_level_in_any_one_channel_alarms(channels):
    levels = np.arange(1.0, channels + 1)
    watch = signals(noisy(300, levels, 0.1))
    assert not watch(noisy(3000, levels, 0.1, 1)).alarms.any()
    for channel in {0, channels - 1}:
        (event,) = watch.events(noisy(100, levels - 0.5 * (levels == channel + 1), 0.1, 2))
        assert (event.cause, event.change) == (chr(ord("a") + channel), "lower")


def test_the_units_of_channels_change_nothing():
    lesson, later = simulated_motor().values, simulated_motor(300, "hot", 2).values
    units = np.float32([2**-30, 2**20, 1])
    assert signals(lesson * units)(later * units).scores == pytest.approx(
        signals(lesson)(later).scores, rel=0.01
    )


def test_a_channel_that_never_changed_alarms_when_it_does_but_not_for_one_step():
    def rows(count, volts=230, flag=0, seed=0):
        return noisy(count, np.array([5, volts, flag]), np.array([0.1, 0, 0]), seed)

    watch = signals(rows(300))
    assert not watch(rows(100, volts=231, seed=1)).alarms.any()
    assert watch(rows(100, volts=190)).alarms.all() and watch(rows(100, flag=1)).alarms.all()


def cycling(rows, phase=0, seed=0):
    """On and off by turns, and warming up or cooling down all the time."""
    is_on, temperature = (np.arange(rows) + phase) // 200 % 2, [30.0]
    for each in is_on[1:]:
        temperature.append(temperature[-1] + 0.02 * (25 + 20 * each - temperature[-1]))
    noise = noisy(rows, np.zeros(2), 0.1, seed)
    return np.c_[is_on * (5 + noise[:, 0]), temperature + noise[:, 1]]


def test_a_motor_that_cycles_is_healthy_at_any_phase_and_its_cycle_is_no_drift():
    watch = signals(cycling(1200))
    assert not any(watch(cycling(1000, phase, 1)).alarms.any() for phase in (1, 2, 3))
    assert watch(cycling(400) + np.array([0, 30])).alarms.all()
    assert watch(cycling(400)[220:] * [1.3, 1]).alarms.all()


def test_a_channel_that_drifted_in_the_lesson_may_drift_on_but_not_far():
    warming = noisy(1200, np.array([5, 40]), 0.1) + np.outer(np.arange(1200) / 400, [0, 1])
    watch = signals(warming[:400])
    assert not watch(warming[400:]).alarms.any()
    assert watch(warming[:100] + np.array([0, 15])).alarms.all()


def test_channels_that_no_longer_move_together_raise_an_event():
    watch, apart = signals(simulated_motor().values), simulated_motor(300, seed=2).values
    assert not watch.events(apart)
    apart[:, 2] = 2900 - apart[:, 2]  # each channel alone is as it was
    assert watch.events(apart)


@pytest.mark.parametrize("glitch", [65535, -127, 2**32])
@pytest.mark.parametrize("deviation", [0, 0.1])
def test_one_glitch_in_the_lesson_blinds_no_channel(glitch, deviation):
    def rows(count, temperature=40, seed=0):
        return noisy(count, np.array([5, temperature]), np.array([0.1, deviation]), seed)

    lesson = rows(300)
    lesson[120, 1] = glitch
    watch = signals(lesson)
    assert not watch(rows(300, seed=1)).alarms.any() and watch(rows(100, 46)).alarms.all()


def test_a_spike_while_it_watches_is_no_event_although_the_network_has_a_vote():
    watch, later = signals(simulated_motor().values), simulated_motor(3000, seed=6).values
    calm = watch(later).alarms
    later[50::61, 0] += 30
    assert watch.node.vote and watch(later).alarms.sum() <= calm.sum() + 3


def test_spikes_that_fill_the_memory_leave_the_real_states_apart():
    def at(amperes, rows=200, seed=0):
        return noisy(rows, np.array([amperes, 40]), 0.1, seed)

    watch, spiky = signals(at(5), at(9, seed=1)), at(5, 4000, seed=2)
    spiky[20::40] += np.random.default_rng(0).uniform(-900, 900, (100, 2))
    watch.node.teach(watch.frames(spiky))
    assert watch.node.states == 64 and watch(at(7)).alarms.all()
    assert not watch(at(5, seed=3), at(9, seed=4)).alarms.any()


@pytest.mark.parametrize("running", [50, 150, 500])
def test_a_current_that_reads_exactly_zero_when_off_keeps_its_noise(running):
    off = np.zeros(((1000 - running) // 2, 1))
    watch = signals(off, noisy(running, np.array([5]), 0.1), off)
    assert not watch(off, noisy(2000, np.array([5]), 0.1, 1), off).alarms.any()
    for amperes in (2.5, 6):
        assert watch(noisy(100, np.array([amperes]), 0.1)).alarms.all()


def test_a_lesson_in_short_pieces_is_learned():
    lesson = noisy(1000, np.array([5, 40]), 0.1)
    lesson[19::20] = np.nan
    watch = signals(lesson)
    assert watch(noisy(200, np.array([5, 40]), 0.1, 1)).scores.max() < 1


def test_a_channel_that_could_not_alarm_is_known():
    lesson = np.c_[noisy(600, np.array([5, 40]), 0.1), np.linspace(-1, 1, 600)]
    assert signals(lesson).node.unheard == [2]


@pytest.mark.parametrize("warm", [40, 60])
def test_a_warm_up_that_has_settled_is_no_drift(warm):
    def start(rows, seed):
        settling = np.outer(np.exp(-np.arange(rows) / 200), [0, 20 - warm])
        return noisy(rows, np.array([5, warm]), 0.1, seed) + settling

    watch = signals(start(1000, 0))
    assert not watch(start(2000, 1)).alarms.any()
    assert watch(noisy(100, np.array([5, 95]), 0.1)).alarms.all()


def test_switching_every_few_rows_is_not_taken_for_noise():
    def fridge(rows, watts, seed):
        return (np.arange(rows) % 47 < 20)[:, None] * noisy(rows, np.array([watts]), 2, seed)

    watch = signals(fridge(1500, 90, 0))
    assert not watch(fridge(1500, 90, 1)).alarms.any()
    faulty = watch(fridge(470, 120, 2))
    assert {*faulty.ends[faulty.alarms] // 47} == {*range(10)}  # in every cycle
