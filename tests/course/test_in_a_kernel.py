"""The notebooks as a reader meets them: cell by cell, in a kernel that starts in notebooks/."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

import qapla
from qapla.bench import recorded
from qapla.chain.sources import COURSE, Notebook, has_tag, notebooks_in
from qapla.tasks.machine import simulated_machine
from qapla.tasks.soil import simulated_field
from support.answers import answers_to
from support.commands import FIRST_RELEASE, TINY_RECIPE, unpack, wait_until
from support.kernel import messages_of
from support.readings import write_csv

FLAG = re.compile(r"(?<![\w-])--[a-z]")


class Lab:
    def __init__(self, root):
        self.root = root
        self.manager, self.client = start_new_kernel(
            cwd=str(root / "notebooks"), startup_timeout=300
        )

    def start(self, name, until, edit=("", ""), **parameters):
        """Run a notebook's cells up to the one that holds `until`, which is returned."""
        self.run("%reset -f")
        for cell in self.cells(name):
            source = cell.source.replace(*edit)
            if has_tag(cell, "parameters"):
                source += "".join(f"\n{key} = {value!r}" for key, value in parameters.items())
            if until in source:
                return source
            self.shown_by(source)
        raise AssertionError(f"{name} has no {until}")

    def cells(self, name):
        cells = Notebook(self.root / "notebooks", name).document.cells
        return [cell for cell in cells if cell.cell_type == "code"]

    def shown_by(self, source):
        shown, error = self.run(source)
        assert not error, source + shown + error
        return shown

    def run(self, source, interrupt_when=None, form="text/plain"):
        """All that the cell showed, even for a moment, and its error as it is shown."""
        request, shown, error = self.client.execute(source), "", ""
        if interrupt_when:
            wait_until(interrupt_when)
            self.manager.interrupt_kernel()
        for message in messages_of(self.client, request, timeout=600):
            content = message["content"]
            shown += content.get("text", "") + content.get("data", {}).get(form, "")
            error += "\n".join(content.get("traceback", ()))
        return shown, error

    def train(self, interrupt_when=None, **parameters):
        cell = self.start("16_train", "qapla.train(", **{"recipe": "tiny.toml", **parameters})
        return self.run(cell, interrupt_when)

    def open(self, name, **parameters):
        call = "= runs_to_show" if name.startswith("18") else "= open_run"
        shown, error = self.run(self.start(name, call, **parameters))
        return shown + self.run("globals().get('results')")[0], error


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    root = qapla.init(tmp_path_factory.mktemp("lab"))
    (root / "tiny.toml").write_text(TINY_RECIPE)
    for name in ("river.txt", "1984", "notebooks/beside.txt"):
        shutil.copy(FIRST_RELEASE / "river.txt", root / name)
    (root / "held out.txt").write_text("the heron mends the gate.\n")
    lab = Lab(root)
    yield lab
    lab.client.stop_channels()
    lab.manager.shutdown_kernel(now=True)


@pytest.fixture
def lab(kernel):
    shutil.rmtree(kernel.root / "results", ignore_errors=True)
    return kernel


def test_paths_are_from_the_workspaces_root(lab):
    given = {"corpus": ["river.txt"], "validation": "held out.txt", "out": "results/mine"}
    assert lab.train(**given)[1] == ""
    assert qapla.Run(lab.root / "results" / "mine").examples.validation.count("\n") == 1
    assert not (lab.root / "notebooks" / "results").exists()
    for run in ("results/mine", "../results/mine", "mine", None):
        shown, error = lab.open("17_compare", run=run)
        assert re.search("run +mine", shown), error


@pytest.mark.parametrize("corpus", ["river.txt", "../river.txt", "beside.txt", 1984])
def test_a_text_is_found_from_the_root_and_as_it_always_was(lab, corpus):
    shown, error = lab.run(lab.start("01_corpus", "= open_corpus", corpus=corpus))
    assert f"Your own text: {Path(str(corpus)).stem!r}" in shown, error


def test_a_folder_above_the_kernels_is_still_where_it_was(lab):
    lab.train(out="../results/above")
    assert (lab.root / "results" / "above" / "manifest.json").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_an_interrupted_run_says_how_to_resume(lab):
    folder, long = lab.root / "results" / "tiny-virtual-seed1701", {"steps": 6000}
    saved = (folder / "board" / "checkpoint1").exists
    _, error = lab.train(saved, checkpoint_every=20, **long)
    where, how = error.splitlines()
    assert "results/tiny-virtual-seed1701 is unfinished" in where and "`resume = True`" in how

    assert "results/tiny-virtual-seed1701 holds this run, unfinished" in lab.train(**long)[0]
    for name in ("18_what_it_learned", "19_side_by_side"):
        assert "tiny-virtual-seed1701 has not finished" in lab.open(name)[0]
    shown = lab.train(resume=True, **long)[0] + lab.shown_by("facts(result)")
    steps = re.findall(r"from step +([\d,]+)", shown)
    assert steps == [f"{qapla.Run(folder).manifest['resumed_from_step']:,}"] * 2


def test_the_comparison_opens_the_run_that_was_resumed_though_it_had_ended(lab):
    for parameters in ({"seed": 1}, {"seed": 2}, {"seed": 1, "resume": True}):
        assert lab.train(**parameters)[1] == ""
    assert re.search("run +tiny-virtual-seed1\\b", lab.open("17_compare")[0])


@pytest.mark.parametrize("name", ["vibration", "collected"])
def test_the_comparison_does_not_blame_the_board_for_an_earlier_releases_machine(lab, name):
    with tarfile.open(FIRST_RELEASE.with_name("f34b38e") / "stored.tar.xz") as archive:
        members = [each for each in archive if each.name.startswith(f"{name}/")]
        archive.extractall(lab.root / "results", members, filter="data")
    lab.run("%reset -f")
    cells = (cell.source for cell in lab.cells("17_compare"))
    shown = "".join(map(lab.shown_by, cells))
    run = qapla.Run(lab.root / "results" / name)
    assert run.examples.outdated in shown and "FAIL" not in shown
    assert not run.has_curve("host") and lab.shown_by("same and not differs") == "True"


def test_the_comparison_links_to_its_report_and_can_write_it_again(lab):
    lab.train(out="results/a #1 é")
    cell = lab.start("17_compare", "render_report(result)")
    for _ in range(2):
        (link,) = re.findall(r'href="([^"# ]+)"', lab.run(cell, form="text/html")[0])
        assert unquote(link) == "../results/a #1 é/report.html"
    assert (lab.root / "notebooks" / unquote(link)).is_file()


@pytest.mark.parametrize("head", ["softmax", "blend"])
def test_only_a_blends_first_loss_is_lower_than_guessing(lab, head):
    cell = lab.start("16_train", "first_loss =", recipe="tiny.toml", set={"head": head})
    shown = lab.shown_by(cell)
    first, guessing = map(float, re.findall(r"\d\.\d+", shown))
    assert (first < guessing - 0.2) == (head == "blend")


def test_measurements_are_found_from_the_workspaces_root(lab):
    (lab.root / "mine.json").write_text(json.dumps(recorded() | {"computer": "mine"}))
    (lab.root / "part.json").write_text(json.dumps({"quality": {}}))

    def opened(file):
        cell = lab.start("20_speed", "check_parameters()", measurements=file)
        return lab.run(f"{cell}\nresults['computer']")

    assert opened("mine.json") == ("'mine'", "")
    assert opened("gone.json")[1].startswith("Cannot read gone.json, given as `measurements`")
    assert opened("part.json")[1].startswith("part.json has no ablation or xtensa part")


@pytest.mark.slow
@pytest.mark.parametrize("name", COURSE)
def test_every_cell_runs_twice_and_right_answers_pass_among_the_notebooks_names(lab, name):
    lab.run("%reset -f")
    for cell in lab.cells(name):
        lab.shown_by(cell.source)
        lab.shown_by(cell.source)
        if has_tag(cell, "exercise"):
            checking = cell.source[cell.source.index("check_answer(") :]
            for answer in answers_to(cell.source):
                assert re.fullmatch(r"(right  \w+\n)+", lab.shown_by(f"{answer}\n{checking}"))


@pytest.mark.slow
def test_the_capstone_tells_what_became_of_the_planted_mistake(lab):
    cell = lab.start("22_capstone", "planted =")

    def planting(right, wrong):
        return lab.run(cell.replace('"1.0f - s", "1.0f + s"', f"{right!r}, {wrong!r}"))

    assert re.match(r"(?s)The gate refused.*block0\.w_up", lab.shown_by(cell))
    shown, error = planting("not in the C", "1.0f + s")
    assert shown.startswith("Nothing was planted") and not error
    assert planting("1.0f - s", "-s + 1.0f")[1].startswith("The gate found no wrong gradient")
    assert "crashed" in planting("dx[i] =", "*(volatile float *)0 = dx[i] =")[1]
    shown, error = planting("qp_silu_backward", "qp_silu_bakward")
    assert error.startswith("The C does not build") and "qp_silu_backward" in error and not shown

    # The compiler's own lines, with a caret under the typo, and `--x` not taken for an option.
    shown, error = planting("1.0f - s", "--x[i] 1.0f")
    assert error.startswith("The C does not build") and not shown
    line, caret = re.search(r"(.*--x\[i\] 1.0f.*)\n(.*\^)", error).groups()
    assert line.index("--x") < len(caret) <= line.index(", s);")


@pytest.mark.parametrize(
    ("parameters", "keyword"),
    [
        ({"out": "results/old"}, "`overwrite = True`"),
        ({"checkpoint_every": 0}, "`checkpoint_every` is 0"),
        ({"board": "virtul"}, '`board = "virtual"`'),
        ({"corpus": "gone.txt"}, "`corpus`"),
        ({"corpus": ["river.txt"], "validation": "gone.txt"}, "`validation`"),
        ({"steps": "many"}, "`steps`"),
    ],
)
def test_a_mistake_is_a_few_lines_that_name_the_parameter(lab, parameters, keyword):
    unpack("finished", lab.root / "results" / "old")
    _, error = lab.train(**parameters)
    assert keyword in error and len(error.splitlines()) <= 4 and " --" not in error


def test_the_side_by_side_takes_the_names_that_it_prints(lab):
    unpack("finished", lab.root / "results" / "old")
    unpack("sweep", lab.root / "results" / "sweep")
    names = ["old", "river-river-seed1701-f49c9c"]
    for runs in (names, ", ".join(names)):
        shown, error = lab.open("19_side_by_side", runs=runs)
        assert re.findall("<Run '(.*?)'", shown) == names, error


def test_after_a_run_on_readings_the_notebooks_lead_to_it_and_show_it(lab):
    write_csv(lab.root / "fan.csv", simulated_machine(100))
    given = {"recipe": "vibration", "readings": "fan.csv", "rate": simulated_machine(1).rate}
    assert lab.train(**given, steps=8, out="results/fan")[1] == ""
    fan = qapla.Run(lab.root / "results" / "fan")

    link = lab.run(lab.start("17_compare", "show_next(result)"), form="text/html")[0]
    assert 'href="18a_what_it_sensed.ipynb"' in link
    report = (fan.path / "report.html").read_text(encoding="utf-8")
    assert not FLAG.search(re.sub("<[^>]*>", " ", report))

    shown, error = lab.open("18_what_it_learned")
    assert re.search("(?s)fan.*18a_what_it_sensed.*run +example", shown), error
    lab.train(out="results/words")
    assert "18a_what_it_sensed" in lab.open("18_what_it_learned", run="fan")[1]
    assert "18_what_it_learned" in lab.open("18a_what_it_sensed", run="words")[1]

    lab.run("%reset -f")
    shown = "".join(lab.shown_by(cell.source) for cell in lab.cells("18a_what_it_sensed"))
    assert re.search("run +fan", shown) and "simulated" not in shown and not FLAG.search(shown)


def test_the_side_by_side_gives_each_task_its_unit_its_baseline_and_its_columns_names(lab):
    field, depths = simulated_field(60), ("10 cm", "30 cm", "60 cm")
    values = field.values[:, :1] * [1, 0.8, 0.6]
    file = write_csv(lab.root / "field.csv", replace(field, values=values, columns=depths))
    for depth in depths:
        run = qapla.train(
            "soil", readings=file, column=depth, steps=4, out=lab.root / "results" / depth[:2]
        )
    for name in ("old", "again"):
        unpack("finished", lab.root / "results" / name)

    shown = lab.shown_by(lab.start("19_side_by_side", "group_runs(results)"))
    soil, text = sorted(re.split(r"(?m)(?=(?:soil|text) +model)", shown)[1:])
    assert "bits per value" in soil and "bits per character" in text and "bpc" not in shown
    assert re.findall(r"(?m)^field.csv \((.*?)\)  ", soil) == list(depths)
    baseline = run.task.baseline(run.recipe, run.examples)
    assert f"{baseline.bits:.3f} ({baseline.name})" in soil
    shown = "".join(lab.shown_by(cell.source) for cell in lab.cells("19_side_by_side")[-3:])
    assert "Same bits" in shown and not FLAG.search(shown)


def test_a_wrong_gradient_of_attention_is_named(lab):
    slip = ("dk = scale * dscores.mT @ q", "dk = scale * dscores @ q")
    _, error = lab.run(lab.start("07_attention", slip[1], edit=slip))
    assert error.startswith("Mismatch: dk") and "\n" not in error


def test_a_slip_in_the_programs_dv_is_traced_from_the_loss_back_to_wv(lab):
    cell = lab.start("09_block_and_network", "load_program()\n")
    slip = """load_program()
right = program.attention_backward
program.attention_backward = lambda *given: (*right(*given)[:2], 2 * right(*given)[2])
"""
    _, error = lab.run(cell.replace("load_program()\n", slip))
    wrong = re.findall(r"([\w.]+) \(\d", error)
    assert wrong[0].endswith(".wv") and wrong[-1] == "embedding", error


def test_a_build_shows_its_progress(lab, tmp_path):
    (tmp_path / "new.c").write_text(f"/* {tmp_path} */\nint main(void) {{ return 0; }}\n")
    build = "from pathlib import Path\nfrom qapla.toolchain.host import build_host\n"
    assert "compiling" in lab.run(f"{build}_ = build_host([Path({str(tmp_path / 'new.c')!r})])")[0]


def test_opening_a_notebook_changes_nothing_in_it(lab):
    """JupyterLab writes what the kernel says of itself into a notebook that says otherwise."""
    language = lab.client.kernel_info(reply=True, timeout=60)["content"]["language_info"]
    name = lab.manager.kernel_spec.display_name
    for notebook in notebooks_in(lab.root / "notebooks"):
        metadata = nbformat.read(notebook.ipynb, 4).metadata
        assert (metadata.kernelspec.display_name, metadata.language_info) == (name, language)
        assert f"display_name: {name}\n" in notebook.source.read_text(encoding="utf-8")


def test_papermill_may_inject_its_paths(lab):
    command = ["papermill", "notebooks/01_corpus.ipynb", "o.ipynb", "--cwd", "notebooks"]
    command += ["--inject-paths", "-p", "corpus", "1984"]
    done = subprocess.run([sys.executable, "-m", *command], cwd=lab.root, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
