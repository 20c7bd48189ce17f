"""What a run with 8-bit products stores, and what its user is told."""

import json
import shutil
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest
from safetensors import safe_open

import qapla as api
from qapla.analysis.groups import group_runs
from qapla.analysis.report import render_report
from qapla.bench.chip import ask_board
from qapla.bench.tables import benchmark_tables
from qapla.board import read_stored_run, start_standin
from qapla.board.link import Link
from qapla.engine.export import MODEL_HEADER, compiled_descriptor, prepare
from qapla.errors import QaplaError
from qapla.model.rounding import with_bits
from qapla.runs import Run
from support.boards import launch_standin, stored_files
from support.commands import qapla, refusal, toy_notebooks
from support.xtensa import needs_xtensa

INT8 = ("--set", "products=int8")


@pytest.fixture(scope="module")
def rounded(tiny, tmp_path_factory):
    """`trained` with 8-bit products, under the same name."""
    folder = tmp_path_factory.mktemp("runs") / "rounded"
    qapla("train", "--recipe", tiny, *INT8, "--set", "name=tiny", "--out", folder)
    return Run(folder)


@pytest.fixture
def port(tmp_path):
    with launch_standin("virtual", None, tmp_path / "flash") as process:
        yield process.port


def say_of_kernels(monkeypatch, word):
    """Makes every board's status give that word, or with None lack the field."""
    request = Link.request

    def changed(line):
        fields = {key: it for key, it in line.fields.items() if key != "int8_kernels"}
        return replace(line, fields=fields | ({"int8_kernels": word} if word else {}))

    def answer(*arguments, **keywords):
        reply = request(*arguments, **keywords)
        lines = (changed(line) if line.word == "selftest" else line for line in reply.lines)
        return replace(reply, lines=tuple(lines))

    monkeypatch.setattr(Link, "request", answer)


def formats(run):
    files = stored_files(run.path / "board")
    model = files.get("model0") or files["model1"]
    recipe = tomllib.loads((run.path / "recipe.toml").read_text("utf-8"))
    return run.manifest["format"], recipe["format"], files["run"][4], model[4]


def test_only_such_a_run_has_the_new_formats(trained, rounded):
    assert formats(trained) == (1, 1, 2, 1)
    assert formats(rounded) == (5, 2, 3, 2)
    for name in ("manifest.json", "recipe.toml", "board/run"):
        assert b"products" not in (trained.path / name).read_bytes()
        assert b"products" in (rounded.path / name).read_bytes()
    assert "int8_kernels" not in trained.manifest


def test_it_opens_whole_from_its_folder_and_from_its_flash(rounded):
    assert api.load_recipe(rounded.path / "recipe.toml") == rounded.recipe
    flash = read_stored_run(stored_files(rounded.path / "board"))
    assert flash.recipe == rounded.recipe
    assert [sample.text for sample in flash.samples] == rounded.samples
    assert api.generate(rounded, board="virtual") == api.generate(rounded)
    score = api.score(rounded, rounded.path / "text" / "validation.txt")
    assert score.bits_per_char == rounded.manifest["val_bpc"]


def test_from_repeats_its_bits_which_are_not_the_floats(trained, rounded):
    assert qapla("train", "--from", rounded.path, "--json").json["bits_match"]
    assert rounded.manifest["weights_sha256"] != trained.manifest["weights_sha256"]


def test_resume_repairs_it_and_names_the_other_products(tiny, rounded, copied):
    folder = shutil.copytree(rounded.path, Path("rounded"))
    (folder / "weights.bin").unlink()
    resume = ("train", "--recipe", tiny, "--resume", "--out")
    assert "with products int8, not float32." in refusal(*resume, folder)
    assert "with products float32, not int8." in refusal(*resume, copied, *INT8)
    qapla(*resume, folder, *INT8)
    assert Run(folder).weights.tobytes() == rounded.weights.tobytes()


def test_a_recipe_may_state_float32_but_not_misspell_it(tiny, trained, copied):
    file = Path("stated.toml")
    file.write_text(f'{tiny.read_text()}format = 1\nproducts = "float32"')
    assert "ended already" in qapla("train", "--recipe", file, "--resume", "--out", copied).err
    file.write_text('products = "INT8"')
    assert '"float32" or "int8"' in refusal("train", "--recipe", file)
    assert "Did you mean 'products'" in refusal("train", "--set", "product=int8")


def test_runs_that_differ_only_in_their_products_are_both_labelled(trained, rounded):
    (groups,) = group_runs([trained, rounded])
    assert {group.key["model"] for group in groups} == {
        f"tiny, products={products}, virtual board" for products in ("float32", "int8")
    }


def test_a_sweep_tries_both(tiny, trained, rounded, workspace):
    toy_notebooks(workspace)
    rows = qapla("sweep", "--recipe", tiny, "--set", "products=float32,int8", "--json").json["runs"]
    assert [(row["products"], row["weights_sha256"]) for row in rows] == [
        (run.recipe.products, run.manifest["weights_sha256"]) for run in (trained, rounded)
    ]


def test_safetensors_name_the_products(rounded):
    for _ in range(2):  # the second time, it must know the file for its own
        path = api.save(rounded, "model.safetensors")
    with safe_open(path, "numpy") as file:
        assert json.loads(file.metadata()["recipe"])["products"] == "int8"


def test_its_header_compiles_but_not_for_an_older_engine(rounded, tmp_path):
    export = prepare(rounded.recipe, rounded.examples)
    assert compiled_descriptor(export.write(tmp_path)) == bytes(export.descriptor)
    older = '#include "qapla.h"\n#undef QP_MODEL_VERSION\n#define QP_MODEL_VERSION 1u\n'
    (tmp_path / MODEL_HEADER).write_text(older + export.headers()[MODEL_HEADER])
    with pytest.raises(QaplaError, match="need a newer library"):
        compiled_descriptor(tmp_path)


def test_numpy_alone_stores_8_bits_and_refuses_other_numbers(rounded):
    run = api.train_numpy(rounded.recipe, steps=4)
    assert (run.manifest["format"], run.manifest["int8_kernels"], len(run.samples)) == (5, None, 8)
    with pytest.raises(QaplaError, match="4 bits"):
        api.train_numpy(with_bits(rounded.recipe, 4))
    with pytest.raises(QaplaError, match="No run of this sweep can start"):
        api.sweep({"recipe": with_bits(rounded.recipe, 4)}, variants={"mine": {"steps": 2}})


@pytest.mark.parametrize("recipe", ["vibration", "soil"])
def test_readings_are_refused(recipe, workspace):
    Path("mine.toml").write_text(f'base = "{recipe}"\nproducts = "int8"')
    for command in (["train"], ["export"], ["sense"], ["flash", "--build-only"]):
        assert "8-bit products are for text" in refusal(*command, "--recipe", "mine.toml")
    assert not (workspace / "results").exists()


def test_the_run_and_its_board_say_which_kernel_ran(trained, rounded):
    assert rounded.manifest["int8_kernels"] == "plain C"
    assert api.status(rounded.path)["int8_kernels"] == "plain C"
    assert "plain C" in render_report(rounded)
    assert "products=float32" in (page := render_report(trained)) and "plain C" not in page


@pytest.mark.parametrize(("word", "said"), [("assembly", "PIE, the"), ("fallback", "another bit")])
def test_status_says_whether_pie_passed(word, said, port, monkeypatch):
    say_of_kernels(monkeypatch, word)
    assert said in qapla("status", "--board", port).out


def test_older_firmware_trains_floats_and_is_to_be_reflashed_for_int8(tiny, port, monkeypatch):
    say_of_kernels(monkeypatch, None)
    assert api.status(port)["int8_kernels"] is None
    train = ("train", "--recipe", tiny, "--board", port)
    assert "`qapla flash`" in refusal(*train, *INT8)
    assert qapla(*train, "--json").json["state"] == "finished"


@pytest.mark.parametrize(
    ("kind", "kernel", "timed"),
    [
        ("virtual", "plain C", ["int8_plain"]),
        pytest.param("xtensa", "a model of PIE", ["int8_plain", "int8_pie"], marks=needs_xtensa),
    ],
)
def test_the_boards_report_times_each_kernel_that_it_has(kind, kernel, timed, rounded, tmp_path):
    export = prepare(rounded.recipe.replace(steps=1, evaluations=1), rounded.examples)
    with start_standin(kind, export, tmp_path / "flash") as board:
        board.start(export.recipe, samples=0)
        measured = ask_board(board, {})
    lines = Path(measured["report"]).read_text("utf-8").splitlines()
    rows = dict(line.split(": ", 1) for line in lines)
    cycles = dict(field.split("=") for field in rows["cycles a multiply-add"].split())
    assert rows["8-bit products"].startswith(kernel)
    assert [name for name in cycles if "int8" in name and float(cycles[name]) > 0] == timed
    assert ("counted as one" in rows["not a chip"]) == (kind == "xtensa")
    assert rows["not a chip"] in "".join(benchmark_tables({"board": measured}).values())


@needs_xtensa
def test_counts_that_rest_on_the_model_of_pie_say_so(tiny):
    said = qapla("train", "--recipe", tiny, *INT8, "--steps", 1, "--board", "xtensa", "--out", "x")
    run, status = Run("x"), api.status("x")
    assert run.manifest["instructions"] and status["instructions"]
    for text in (
        said.out,
        run.manifest["int8_kernels"],
        status["int8_kernels"],
        render_report(run),
    ):
        assert "a model of PIE, with each of its instructions counted as one" in text
