"""A board that watches a machine: its verdicts, its events, and what it is taught."""

import functools
import itertools
import random
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from qapla.board.frames import exact_float
from qapla.board.stored import read_stored_run
from qapla.engine.examples import text_hash
from qapla.engine.export import prepare
from qapla.runs import Run
from qapla.tasks import ALL_PRESETS
from qapla.tasks.machine.simulated import simulated_machine, simulated_motor
from support.commands import qapla
from support.decoder import decode, needs_node
from support.firmware_rig import TEARS, Flash, PowerCut, Rig, flipped, patched
from support.mutation import mutated, with_odd_field
from support.readings import SENSOR_TASKS

FAULT, BEGAN, ENDED, HEARTBEAT = 3, 4, 5, 6
LESSONS = {"vibration": simulated_machine(48), "signals": simulated_motor(330)}
DURATIONS = {"vibration": "45s", "signals": "320s"}
MINUTE = 60_000  # ms


def _hum(hz):
    tone = 0.2 * np.sin(2 * np.pi * hz * np.arange(16 * 200) / 200)
    return simulated_machine(16, seed=3).values + tone[:, None]


# Healthy running, a new state, and a fault that is neither.
RUNNING = {
    "vibration": (simulated_machine(24, seed=2).values, _hum(72), _hum(9)),
    "signals": (
        LESSONS["signals"].values[100:190],
        simulated_motor(60, "hot", 2).values,
        simulated_motor(60, seed=3).values * (2, 1, 1),
    ),
}
HEALTHY, NEW, OTHER = RUNNING["signals"]
each_task = pytest.mark.parametrize("task", LESSONS)


@pytest.fixture
def flash(tmp_path):
    return Flash(tmp_path / "flash", blocks=160)


@pytest.fixture
def boot(bare_program, flash):
    return functools.partial(Rig, bare_program, flash)


def flapping(values, period):
    values = values.copy()
    values[::period] = np.nan
    return values


def wire(flash, *spells):
    """From the next boot on, the sensor gives these readings, one spell after another."""
    header = SENSOR_TASKS["signals"].kind(LESSONS["signals"], 0).raw_bytes()
    sensor = header + np.vstack(spells).astype("<f4").tobytes()
    flash.write(flash.files() | {"sensor": sensor})


def start(board, task, readings=None):
    readings = readings or SENSOR_TASKS[task].split(LESSONS[task]).collection(DURATIONS[task])
    assert board.upload(readings.image()).word == "ok"
    model = prepare(ALL_PRESETS[task].replace(steps=24), readings).descriptor.model_file()
    assert board.start_model(model, text="upload").word == "ok"


@pytest.fixture(scope="session")
def learned(bare_program, tmp_path_factory):
    """The files of a board that has collected a task's lesson and learned it."""

    @functools.cache
    def files(task):
        flash = Flash(tmp_path_factory.mktemp(task) / "flash", blocks=160)
        flash.write({})
        wire(flash, LESSONS[task].values)
        with Rig(bare_program, flash) as board:
            start(board, task)
            board.run()
        return flash.files()

    return files


@pytest.fixture
def task():
    return "signals"


@pytest.fixture
def watch(boot, flash, learned, task):
    """Resets a board that has learned, gives it those readings, and then calls `then`."""
    flash.write(learned(task))

    def watch(*spells, then=lambda board: None):
        wire(flash, *spells)
        with boot() as board:
            board.run()
            board.answer = then(board)
        return board

    return watch


def accept(board):
    return board.ok("accept")["accepted"]


def scores(board):
    return [exact_float(line["score"]) for line in board.seen("verdict") if "score" in line.fields]


def kinds(board):
    return [packet[0] for packet in board.packets if packet[0] != FAULT]


def hosts_node(flash):
    run = read_stored_run(flash.files())
    return run.examples.node(run)


def hosts_scores(flash, *spells):
    node = hosts_node(flash)
    recording = replace(node.readings.recording, values=np.vstack(spells))
    return node.watch(node.readings.exact_frames(recording)).scores.tolist()


def until_ready(board):
    while board.status()["node"] != "ready":
        board.order("poll", 5)


@each_task
def test_scores_and_states_are_the_hosts(watch, flash, task):
    board = watch(*RUNNING[task], then=Rig.status)
    found, node = scores(board), hosts_node(flash)
    assert found == hosts_scores(flash, *RUNNING[task]) and min(found) < 1 < max(found)
    assert int(board.answer["states"]) == node.states
    assert exact_float(board.answer["vote"]) == node.vote
    assert int(board.answer["alarms"]) == sum(score > 1 for score in found)


@needs_node
@each_task
@pytest.mark.parametrize("resets", [False, True], ids=["at once", "across resets"])
def test_a_fault_is_one_packet_at_its_start_and_one_at_its_end(watch, task, resets):
    healthy, faulty, _ = RUNNING[task]
    spells = [healthy, faulty, faulty, healthy]
    boards = [watch(spell) for spell in spells] if resets else [watch(*spells)]
    packets = [packet for board in boards for packet in board.packets]
    began, ended = (each["data"] for each in decode(packets) if each["data"]["kind"] != "fault")
    assert (began["kind"], ended["kind"]) == ("event_began", "event_ended")
    assert began["event"] == ended["event"] == 1 and ended["peak"] >= began["peak"] > 1
    assert ended["seconds"] > 5 and ended["change"] == "higher"
    assert ended["channel"] == 1 if task == "signals" else abs(ended["hz"] - 72) < 4
    assert max(map(len, packets)) <= 11


@each_task
@pytest.mark.parametrize(
    "way",
    [accept, lambda board: board.type("accept\n"), lambda board: board.press(200)],
    ids=["framed", "typed", "button"],
)
def test_an_accepted_alarm_is_healthy_after_a_reset_and_nothing_else_is(watch, flash, task, way):
    healthy, new, other = RUNNING[task]
    assert kinds(watch(new, then=way)) == [BEGAN, ENDED]
    assert max(scores(watch(new))) < 1 and max(scores(watch(healthy))) < 1
    board = watch(other)
    assert min(scores(board)) > 1 and board.packets[0][:2] == bytes([BEGAN, 2])
    assert scores(board) == hosts_scores(flash, other)


@pytest.mark.parametrize(
    "way",
    [
        lambda board: board.ok("accept", seconds=60),
        lambda board: board.type("accept seconds=60\n"),
        lambda board: board.press(2500),
    ],
    ids=["framed", "typed", "button"],
)
def test_a_minute_is_taught_and_no_more(watch, boot, flash, way):
    wire(flash, NEW, NEW, OTHER)
    with boot() as board:
        until_ready(board)
        way(board)
        assert board.status()["teaching"] == "1"
        board.run()
        assert (board.status()["teaching"], kinds(board)) == ("0", [BEGAN])
    assert max(scores(watch(NEW))) < 1 < min(scores(watch(OTHER)))


def test_a_reset_ends_teaching(watch):
    watch(NEW, then=lambda board: board.ok("accept", seconds=3600))
    board = watch(OTHER, then=Rig.status)
    assert board.answer["teaching"] == "0" and min(scores(board)) > 1


def test_without_an_alarm_nothing_is_accepted(watch, flash):
    def ask(board):
        board.press(200)
        return accept(board), board.type("accept\n")

    framed, typed = watch(HEALTHY, then=ask).answer
    assert framed == "0" and "no alarm" in typed and "node" not in flash.files()


def test_the_button_accepts_only_a_recent_alarm(watch, flash):
    def press_late(board):
        board.order("poll", 11 * MINUTE // 100)  # it idles for 100 ms
        board.press(200)
        return "taught" in board.status(), accept(board)

    assert watch(NEW, then=press_late).answer == (False, "1")


def test_a_repeated_request_does_not_accept_a_later_alarm(watch, boot, flash):
    wire(flash, NEW, OTHER)
    with boot() as board:
        until_ready(board)
        board.order("poll", 30)
        assert board.ok("accept", token="00000001")["accepted"] == "1"
        board.run()
        before = board.status()
        assert board.ok("accept", token="00000001")["accepted"] == "1"
        assert (board.status()["taught"], board.status()["in_event"]) == (before["taught"], "1")


def test_only_a_board_that_watches_can_be_taught(boot, flash):
    with boot(wait=True) as board:
        assert board.refusal("accept") == "no-model"
        start(board, "signals")
        board.press(2500)
        assert board.refusal("accept", seconds=60) == "no-model"
        assert board.refusal("accept", seconds=86_401) == "bad-request"


def test_a_board_that_was_taught_since_it_was_pulled_is_protected_again(watch):
    def teach_after_pull(board):
        run = board.status()["run"]
        assert board.ok("pulled", run=run)["pulled"] == "1"
        accept(board)
        assert board.ok("pulled", run=run)["pulled"] == "0"  # as by a host that read it before

    def pull(board):
        status = board.status()
        assert status["replaceable"] == "0"
        return board.ok("pulled", run=status["run"], taught=status["taught"])["pulled"]

    watch(NEW, then=teach_after_pull)
    assert watch(NEW, then=pull).answer == "1"
    assert watch(OTHER, then=Rig.status).answer["pulled"] == "1"


def test_a_power_cut_leaves_the_node_as_it_was_or_as_it_was_taught(watch, boot, flash):
    """During the writes of an event's start and of its acceptance."""
    run = watch(HEALTHY, then=Rig.status).answer["run"]
    watch(HEALTHY, then=lambda board: board.ok("pulled", run=run))
    wire(flash, NEW)
    before, outcomes = flash.image, []
    with boot() as board:
        board.run()
        accept(board)
    last = board.operations
    for operation in range(1, last + 1, 3):
        flash.image = before
        first = boot(cut=(operation, operation // 3 % len(TEARS)))
        with pytest.raises(PowerCut), first:
            first.run()
            accept(first)
        is_taught = "node" in flash.files()
        with boot() as board:
            board.run()
            status = board.status()
            accept(board)
        assert set(status["notices"]) == {"sensor"}, operation  # the replay has ended
        assert (max(scores(board)) < 1) == is_taught and not (is_taught and status["pulled"] == "1")
        assert not is_taught or BEGAN not in kinds(board)
        assert (kinds(first) + kinds(board)).count(BEGAN) <= 1
        assert max(hosts_scores(flash, NEW)) < 1
        outcomes.append(is_taught)
    assert any(outcomes) and not all(outcomes)


@each_task
def test_a_recording_too_long_for_one_lesson_is_learned_through_power_cuts(boot, flash, task):
    new = RUNNING[task][1]
    long = simulated_machine(520) if task == "vibration" else simulated_motor(1700)
    readings = SENSOR_TASKS[task].split(
        replace(long, values=np.vstack([long.values, new]).astype("f4"))
    )
    assert len(readings.kept) > 2 * 1536 * readings.frame_bytes
    with boot(wait=True) as board:
        start(board, task, readings)
    dice = random.Random(0)
    for cuts in itertools.count():
        with suppress(PowerCut), boot(cut=(dice.randint(1, 400), cuts % len(TEARS))) as board:
            board.run()
            status = board.status()
            break
    node = hosts_node(flash)
    assert (int(status["states"]), exact_float(status["vote"])) == (node.states, node.vote)
    assert node.states > 1 and max(hosts_scores(flash, new)) < 1


@pytest.mark.parametrize("how", ["start", "erase"])
def test_a_new_run_knows_nothing_that_the_last_was_taught(watch, flash, how):
    def replace_run(board):
        accept(board)
        if how == "erase":
            board.ok("erase", run=board.status()["run"])
        else:
            board.start("000000cc", text="stored", overwrite=1)
        board.run()

    untaught = hosts_scores(flash, NEW)
    watch(NEW, then=replace_run)
    assert not {"node", "watch"} & flash.files().keys()
    assert how == "erase" or scores(watch(NEW)) == untaught


@pytest.mark.parametrize("damage", [lambda data: flipped(data, 900), lambda data: data[:700]])
@pytest.mark.parametrize("name", ["node", "watch"])
def test_a_damaged_file_costs_only_what_it_held(watch, flash, name, damage):
    untaught = scores(watch(NEW, then=accept))
    taught = scores(watch(NEW))
    flash.write(flash.files() | {name: damage(flash.files()[name])})
    assert bool(read_stored_run(flash.files()).notes) == (name == "node")
    board = watch(NEW, then=Rig.status)
    assert scores(board) == (untaught if name == "node" else taught)
    assert ("recovery" in board.answer["notices"]) == (name == "node")
    watch(NEW, then=accept)
    board = watch(NEW, then=Rig.status)
    assert max(scores(board)) < 1 and "recovery" not in board.answer["notices"]


def test_a_benchmark_loses_no_teaching(watch):
    def bench(board):
        accept(board)
        states = board.status()["states"]
        board.ok("bench", steps=1)
        board.run()
        return board.status()["states"] == states

    assert watch(NEW, then=bench).answer


def test_a_lesson_on_which_no_alarm_is_possible_is_a_failure(boot, flash):
    flash.write({})
    wire(flash, np.random.RandomState(0).standard_normal((330, 3)).cumsum(0).cumsum(0))
    with boot() as board:
        start(board, "signals")
        board.run()
    with boot() as board:
        board.run()
        status = board.status()
        assert board.refusal("accept") == "no-model"
    assert status["node"] == "failed" and "wander" in status["notices"]["sensor"]
    assert "Failed" in status["text"] and not scores(board)
    run = flash.path.with_name("run")  # its frames are not lost for that
    assert "wander" in qapla("pull", "--from-flash", flash.path, "--out", run).out
    assert len(Run(run).examples.frames) == 320


def test_a_heartbeat_comes_each_day_even_if_the_board_is_reset_every_few_hours(watch):
    def wait(board):
        board.order("pace", 60_000_000)
        board.order("poll", 5 * 60 + 30)

    beats = [kinds(watch(HEALTHY, then=wait)) for _ in range(6)]
    assert beats == [[], [], [], [], [HEARTBEAT], []]


def test_a_sensor_that_flaps_sends_few_packets_and_writes_nothing(watch, boot, flash):
    quiet = watch(HEALTHY).operations
    wire(flash, flapping(np.tile(HEALTHY, (20, 1)), 3)[:-2], HEALTHY)
    with boot() as board:
        board.run()
        assert board.operations <= quiet + 2 and len(board.packets) == 6
        assert board.packets[-1][1] == 0 and board.status()["fault"] == "missing"
        board.order("poll", 31 * MINUTE // 100)
    assert [packet[1] for packet in board.packets[6:]] == [1]  # the last word is the true one


def test_a_sensor_that_never_gives_a_lesson_stops_writing(boot, flash):
    operations = []
    for lessons in (2, 8):
        flash.write({})
        wire(flash, flapping(np.tile(LESSONS["signals"].values, (lessons, 1)), 5))
        with boot() as board:
            start(board, "signals")
            board.run()
            assert board.status()["state"] == "collecting"
        operations.append(board.operations)
    assert operations[1] < 1.2 * operations[0]


def test_accept_and_the_nodes_files_are_fuzzed(watch, sanitized_program, flash):
    dice = random.Random(0)
    watch(NEW, then=accept)
    files = flash.files()
    for _ in range(12):
        name = dice.choice(["node", "watch"])
        odd = with_odd_field(dice, files[name], 0, dice.choice([48, 128, 1400]))
        flash.write(files | {name: patched(odd, 12, text_hash(odd))})
        wire(flash, NEW, OTHER)
        with Rig(sanitized_program, flash) as board:
            until_ready(board)
            for _ in range(25):
                seconds, token = dice.choice([0, 1, 20, 86_400]), dice.randrange(9)
                board.ok("accept", seconds=seconds, token=f"{token:08x}")
                board.type(mutated(dice, b"accept seconds=%d" % seconds) + b"\n")
                board.press(dice.choice([1, 1999, 2000, 2**32 - 1]))
                board.order("poll", dice.randrange(20))
            assert board.status()["node"] == "ready"
