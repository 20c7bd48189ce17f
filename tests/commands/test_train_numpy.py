"""Training in numpy alone, as a researcher calls it."""

import re
from pathlib import Path

import numpy as np
import pytest

import qapla
from qapla import QaplaError
from qapla.analysis.comparison import verdicts
from qapla.analysis.groups import agreement, group_runs, groups_table
from qapla.analysis.report import render_report
from qapla.chain.stages import run_notebook
from qapla.tasks.machine.simulated import simulated_machine
from qapla.tasks.soil import simulated_field
from qapla.tasks.soil.forecaster import Forecaster
from support.own_layers import Bilinear, Mixer, Step, Swish, sign_descent
from support.readings import write_csv

SHORT = {"steps": 20, "set": {"evaluations": 2, "batch": 8}}


@pytest.fixture(scope="module")
def own(tmp_path_factory):
    layers = {"activation": Swish(), "attention": Mixer()}
    return qapla.train_numpy(layers=layers, out=tmp_path_factory.mktemp("own"), **SHORT)


def test_with_nothing_passed_in_it_is_the_boards_run_up_to_rounding():
    ours, boards = qapla.train_numpy(**SHORT), qapla.train(**SHORT)
    assert ours.name.endswith("-numpy-seed1701")
    assert ours.curve()["loss"] == pytest.approx(boards.curve()["loss"], abs=1e-4)
    for key in ("val_bpc", "test_bpc"):
        assert ours.manifest[key] == pytest.approx(boards.manifest[key], abs=1e-3)
    assert ours.samples == qapla.generate(ours, seed=1701)  # which the C engine writes
    assert agreement([ours, boards]) == []


def test_the_folder_says_that_it_is_numpy_only(own):
    stored = qapla.Run(own.path)
    assert stored.manifest["board"]["kind"] == "numpy"
    assert stored.manifest["numpy_only"]["layers"]["activation"] == {
        "name": "Swish",
        "shapes": {"beta": [64]},
    }
    assert stored.recipe.name.endswith("+Swish+Mixer")
    assert [path.name for path in own.path.glob("loss_*")] == ["loss_numpy.csv"]
    assert verdicts(stored) == {}


def test_a_layers_weights_start_as_it_says_and_are_trained():
    betas = []
    run = qapla.train_numpy(
        layers={"activation": Swish()},
        on_step=lambda step, loss, w, dw: betas.append(w["block0.activation.beta"].copy()),
        **SHORT,
    )
    assert (betas[0] == 1).all() and (betas[-1] != 1).all()
    assert run.manifest["val_bpc"] < 4.5


def test_the_hook_sees_what_the_optimiser_is_given_and_cannot_change_it():
    seen, rates = [], []

    def optimiser(weights, gradients, step, rate):
        rates.append(rate)
        sign_descent(weights, gradients, step, rate)

    def hook(step, loss, weights, gradients):
        assert not weights["head"].flags.writeable and not gradients["head"].flags.writeable
        seen.append((step, loss, weights["head"].copy(), gradients["head"].copy()))

    run = qapla.train_numpy(optimiser=optimiser, on_step=hook, **SHORT)
    steps, losses, w, g = map(np.array, zip(*seen, strict=True))
    assert steps.tolist() == list(range(1, 21))
    assert losses == pytest.approx(run.curve()["loss"], rel=1e-6)
    assert rates[0] == run.recipe.learning_rate > rates[-1]
    np.testing.assert_allclose(w[1:], (w - np.array(rates)[:, None, None] * np.sign(g))[:-1])
    assert run.manifest["numpy_only"].items() >= {"layers": {}, "optimiser": "optimiser"}.items()


def test_the_model_runs_only_with_its_layers(own, tmp_path):
    text = tmp_path / "validation.txt"
    text.write_text(own.examples.validation, "utf-8")
    again = qapla.Run(own.path, layers={"attention": Mixer(), "activation": Swish()})
    assert qapla.generate(again, seed=1701) == own.samples
    assert qapla.score(again, text).bits_per_char == pytest.approx(own.manifest["val_bpc"], 1e-5)
    for use in (qapla.generate, lambda run: qapla.score(run, text)):
        with pytest.raises(QaplaError, match="holds no code"):
            use(own.path)
    with pytest.raises(QaplaError, match="trained with the layers"):
        qapla.Run(own.path, layers={"activation": Swish()})
    assert qapla.save(own.path, "a.safetensors") == qapla.save(own, "a.safetensors")


def test_no_board_is_given_it(own):
    with pytest.raises(QaplaError, match="numpy only"):
        qapla.repeat(own)
    for call in (
        qapla.train,
        qapla.run,
        qapla.export_headers,
        lambda r: qapla.sweep({"recipe": [r]}),
    ):
        with pytest.raises(QaplaError, match="only in numpy"):
            call(own.recipe)


def test_the_analysis_notebooks_open_it(own, tmp_path):
    report = qapla.analyse(own).path / "report.html"
    assert "trained in numpy only" in report.read_text("utf-8")
    assert "One held-out sentence" in report.read_text("utf-8")
    run_notebook("19_side_by_side", tmp_path / "19.ipynb", {"runs": [str(own.path)]})
    assert "numpy-only" in (tmp_path / "19.ipynb").read_text("utf-8")


def changed(layer, **methods):
    return type("Mine", (layer,), methods)()


def wrong_sign(self, dy, saved, w):
    dx, dw = Swish.backward(self, dy, saved, w)
    return dx, {"beta": -dw["beta"]}


def forgets_beta(self, dy, saved, w):  # right at the first values, which are 1
    return Swish.backward(self, dy, saved, {"beta": 1})


def surrogate(dx):
    return changed(Step, backward=lambda self, dy, saved, w: (dx(dy), {}))


class Backwards:
    def forward(self, x, w):
        return x[:, ::-1], None

    def backward(self, dy, saved, w):
        return dy[:, ::-1], {}


@pytest.mark.parametrize(
    ("layers", "pattern"),
    [
        ({"activation": changed(Swish, backward=wrong_sign)}, r"(?s)dw\['beta'\].*wrong sign"),
        ({"activation": changed(Swish, backward=forgets_beta)}, "dx: entry"),
        ({"activation": changed(Step, surrogate=False)}, "declare `surrogate = True`"),
        ({"activation": changed(Step, surrogate=lambda self, x: x)}, "does not match"),
        ({"activation": surrogate(lambda dy: dy[0])}, "dx as finite numbers in the shape"),
        ({"activation": surrogate(lambda dy: dy * np.nan)}, "dx as finite"),
        ({"activation": surrogate(lambda dy: dy * np.random.rand())}, "same dx each time"),
        ({"activation": changed(Step, forward=lambda s, x, w: (x + np.inf, x))}, "same finite y"),
        ({"attention": changed(Backwards, surrogate=True)}, "depend on a later one"),
        ({"activation": changed(Swish, backward=lambda self, dy, s, w: (dy, {}))}, "'beta'"),
        ({"activation": changed(Swish, forward=lambda self, x, w: x)}, "`y, saved`"),
        ({"activation": changed(Swish, weights={"beta": 1})}, "must be a method"),
        ({"attention": Backwards()}, "depend on a later one"),
        ({"activation": Swish}, r"Pass Swish\(\)"),
        ({"activation": np.tanh}, "needs the methods"),
        ({"norm": Swish()}, "The places: attention"),
        (Swish(), "must be a dict"),
        ({"activation": Swish(), "feed_forward": Bilinear()}, "one of the two"),
    ],
)
def test_a_faulty_layer_is_refused_before_anything_is_written(layers, pattern):
    with pytest.raises(QaplaError, match=pattern):
        qapla.train_numpy(layers=layers, **SHORT)
    assert not Path("results").exists()


def test_an_optimiser_that_returns_its_result_is_refused():
    with pytest.raises(QaplaError, match="return nothing"):
        qapla.train_numpy(optimiser=lambda weights, gradients, step, rate: weights, **SHORT)


def test_a_run_that_diverges_keeps_its_history():
    def explode(weights, gradients, step, rate):
        weights["head"] += np.inf if step == 12 else 0

    with pytest.raises(QaplaError, match="diverged at step 13"):
        qapla.train_numpy(optimiser=explode, out="run", **SHORT)
    run = qapla.Run("run")
    assert (len(run.curve()["loss"]), run.manifest["best_step"]) == (12, 10)


def test_a_finished_run_is_replaced_only_when_asked():
    qapla.train_numpy(steps=1, out="run")
    with pytest.raises(QaplaError, match="holds a finished run"):
        qapla.train_numpy(steps=2, out="run")
    assert qapla.train_numpy(steps=2, out="run", overwrite=True).manifest["step"] == 2


def test_the_manuals_example_works():
    manual = (Path(__file__).parents[2] / "docs/experiments.md").read_text("utf-8")
    example = re.search(r"(?s)## Training in numpy alone.+?```python\n(.+?)```", manual)[1]
    exec(example.replace("steps=300", "steps=20"), scope := {})
    assert len(scope["norms"]) == scope["run"].manifest["step"] == 20


def test_a_blend_trains_and_writes_with_a_layer_of_ones_own():
    run = qapla.train_numpy("blend", layers={"activation": Swish()}, steps=3)
    assert run.manifest["val_bpc"] < 3.5  # which after three steps only its counts can do
    assert qapla.generate(run, count=1, seed=run.recipe.seed) == run.samples[:1]


def test_a_declared_surrogate_is_trained_recorded_and_shown(own):
    run = qapla.train_numpy(layers={"activation": Step()}, **SHORT)
    assert run.manifest["numpy_only"]["surrogates"] == ["activation"]
    assert run.manifest["numpy_only"]["layers"] == {"activation": {"name": "Step", "shapes": {}}}
    assert qapla.Run(run.path, layers={"activation": Step()}).has_model
    rows = groups_table(group_runs([qapla.Run(run.path), own])[0]).rows
    assert {"Step" in row[1]: "surrogate" in row[1] for row in rows} == {True: True, False: False}


def test_a_name_that_the_user_gives_is_kept():
    for given in (
        {"set": {"name": "quick"}},
        {"set": "name=quick"},
        {"recipe": qapla.load_recipe().replace(name="my idea")},
    ):
        run = qapla.train_numpy(optimiser=sign_descent, steps=1, **given)
        assert run.recipe.name == ("quick" if "set" in given else "my idea")


@pytest.mark.parametrize("recipe", ["vibration", "signals", "soil"])
def test_on_readings_it_is_the_boards_run_up_to_rounding(recipe):
    ours, boards = qapla.train_numpy(recipe, steps=10), qapla.train(recipe, steps=10)
    assert ours.curve()["loss"] == pytest.approx(boards.curve()["loss"], abs=1e-4)
    assert ours.manifest["val_bpc"] == pytest.approx(boards.manifest["val_bpc"], abs=1e-3)
    assert (ours.manifest["test_bpc"], ours.samples) == (boards.manifest["test_bpc"], [])


@pytest.mark.parametrize(("recipe", "use"), [("vibration", qapla.detect), ("soil", qapla.forecast)])
def test_the_node_runs_a_model_of_readings_unless_it_has_layers_of_its_own(recipe, use):
    recording = simulated_field(40) if recipe == "soil" else simulated_machine(100)
    file = write_csv(Path("log.csv"), recording)
    given = {"readings": file, "steps": 5} | ({} if recipe == "soil" else {"rate": recording.rate})
    run = qapla.train_numpy(recipe, optimiser=sign_descent, **given)
    node = Forecaster.of(run) if recipe == "soil" else run.examples.node(run)
    assert run.weights.tobytes() in node.save() and use(run.path, file).read
    assert "optimiser of its own" in render_report(run)

    run = qapla.train_numpy(recipe, layers={"activation": Swish()}, **given)
    for opened in (run, run.path):
        with pytest.raises(QaplaError, match="cannot run this model's own layers"):
            use(opened, file)
    assert "cannot run this model" in render_report(run)
