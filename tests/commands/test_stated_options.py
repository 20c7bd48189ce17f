"""What the user states is used or refused, and never dropped."""

from pathlib import Path

import numpy as np
import pytest

import qapla as api
from qapla.commands.grid import points_of
from qapla.commands.request import choose_inputs
from qapla.options import Options
from qapla.runs import Run
from qapla.tasks.machine import simulated_machine
from qapla.tasks.soil import simulated_field
from support.commands import attempt, contents, qapla, refusal, write_notebook
from support.readings import write_csv

RATES = {"soil": None, "vibration": 200}


@pytest.fixture
def recordings(workspace):
    """For each preset: a short file to learn from, and two to test on."""
    for seed in (1, 2, 3):
        write_csv(workspace / f"soil{seed}.csv", simulated_field(40, seed=seed))
        write_csv(workspace / f"vibration{seed}.csv", simulated_machine(60, seed=seed))


@pytest.mark.parametrize("preset", ["soil", "vibration"])
def test_steps_that_equal_the_presets_are_still_the_users(preset, recordings):
    usual, readings = api.load_recipe(preset), f"{preset}1.csv"
    Path("mine.toml").write_text(f'base = "{preset}"\nsteps = {usual.steps}\n')
    Path("other.toml").write_text(f'base = "{preset}"\nseed = 2\n')

    def steps(**options):
        return choose_inputs(Options(readings=readings, rate=RATES[preset], **options))[0].steps

    assert steps(recipe=preset) == steps(recipe="other.toml") < usual.steps
    for stated in (
        {"recipe": preset, "steps": usual.steps},
        {"recipe": preset, "set": f"steps={usual.steps}"},
        {"recipe": "mine.toml"},
        {"recipe": usual.replace(steps=usual.steps)},
    ):
        assert steps(**stated) == usual.steps, stated
    grid = {"recipe": [preset], "readings": [readings], "steps": [usual.steps]}
    assert points_of(grid, Options(rate=RATES[preset]))[0].request.recipe.steps == usual.steps


@pytest.mark.parametrize(("stated", "steps"), [((), 32), (("--steps", 600), 600)])
def test_a_repeated_soil_run_takes_the_same_steps(stated, steps, recordings):
    qapla("train", "--recipe", "soil", "--readings", "soil1.csv", *stated, "--out", "first")
    again = qapla("train", "--from", "first", "--json").json
    assert (again["steps"], again["bits_match"]) == (steps, True)


@pytest.mark.parametrize("preset", ["soil", "vibration"])
def test_resume_does_not_pass_off_the_old_test_as_the_new(preset, recordings):
    command = ("train", "--recipe", preset, "--readings", f"{preset}1.csv", "--steps", 3)
    command += ("--rate", RATES[preset]) if RATES[preset] else ()
    first, second = (("--test", f"{preset}{n}.csv") for n in (2, 3))
    folder = Path(qapla(*command, *first, "--json").json["folder"])
    before = contents(folder)
    assert "other readings to test on" in refusal(*command, *second, "--resume", "--out", folder)
    assert "ended already" in qapla(*command, *first, "--resume").err
    other = Run(qapla(*command, *second, "--resume", "--json").json["folder"])
    assert not np.array_equal(other.examples.test.values, Run(folder).examples.test.values)
    assert contents(folder) == before


def test_a_sweep_has_a_run_for_each_test_file(recordings, workspace):
    train = "import qapla\nqapla.train(recipe, readings=readings, test=test, out=out)"
    write_notebook(workspace, "16_train", train, parameters="recipe = readings = test = out = None")
    write_notebook(workspace, "19_side_by_side", "pass", parameters="runs = []")
    grid = {"recipe": "soil", "readings": "soil1.csv", "steps": 3}
    api.sweep(grid, test="soil2.csv")
    both = api.sweep(grid | {"test": ["soil2.csv", "soil3.csv"]})
    assert [row["status"] for row in both.rows] == ["skipped", "finished"]
    assert [run.examples.test.name for run in both.runs] == ["soil2.csv", "soil3.csv"]


def test_a_sweeps_option_replaces_the_grids_key(own_text):
    with pytest.raises(api.QaplaError, match="zigzag"):
        api.sweep({"corpus": own_text, "split": "lines"}, split="zigzag")


def test_zero_is_a_stated_value():
    assert "no use for --rate" in refusal("train", "--rate", 0)


@pytest.mark.parametrize(
    "command",
    [
        "train --steps 5 --steps=6",
        "train --recipe soil --readings a.csv --test b.csv --test c.csv",
        "train --from a --from b",
        "sweep --out a --out b",
        "status --board a --board b",
    ],
)
def test_a_second_value_is_refused(command, workspace):
    outcome = attempt(*command.split())
    assert outcome.status == 2 and "takes one value" in outcome.err
    assert not list(workspace.iterdir())


def test_flags_lists_and_values_that_look_like_options_may_repeat(tiny):
    changes = ("--set", "name=--set", "--set", "steps=2")
    result = qapla("train", "--recipe", tiny, *changes, "--json", "--json").json
    assert (result["recipe"]["name"], result["steps"]) == ("--set", 2)
