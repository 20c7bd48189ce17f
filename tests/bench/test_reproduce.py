"""`make reproduce`. CI also runs it in earnest, on the fast rows."""

import re

import pytest

from qapla.bench import recorded
from qapla.bench.quality import preset_quality, train_seeds
from qapla.errors import QaplaError
from qapla.model.presets import BLEND
from tools import reproduce, trials
from tools.readme_table import COLUMNS, MIX, published, rewritten
from tools.record_measurements import readme_rows
from tools.trials import Trials, code_folders, fingerprint

README = reproduce.README.read_text("utf-8")

pytestmark = pytest.mark.usefixtures("workspace")


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    """A file of code that a test can edit."""
    (folder := tmp_path / "code").mkdir()
    (folder / "engine.c").write_text("int a;")
    monkeypatch.setattr(trials, "code_folders", lambda: [folder])
    return folder / "engine.c"


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Runs the command against a README, for its exit status and what it said."""

    def run(*arguments, readme=README):
        (tmp_path / "README.md").write_text(readme, "utf-8")
        monkeypatch.setattr(reproduce, "README", tmp_path / "README.md")
        return reproduce.main(arguments), "".join(capsys.readouterr())

    return run


@pytest.fixture
def measured(monkeypatch):
    """Puts blend's recorded results in place of measuring them, and lists what was asked for."""
    asked, results = [], recorded()
    for name, result in {
        "preset_quality": results["quality"]["recipes"]["blend"],
        "allocated_bytes": results["memory"]["blend"]["memory_bytes"],
        "preset_instructions": results["xtensa"]["recipes"]["blend"],
    }.items():
        monkeypatch.setattr(reproduce, name, lambda *_, n=name, r=result: asked.append(n) or r)
    monkeypatch.setattr(reproduce, "missing_tools", list)
    monkeypatch.setattr(reproduce, "xtensa_compiler", lambda: results["xtensa"]["compiler"])
    return asked


def changed(row, column):
    """The README with one digit of one figure changed."""
    cell = published(README)[row][column]
    wrong = re.sub(r"\d(?=\D*$)", lambda digit: str((int(digit[0]) + 1) % 10), cell)
    return rewritten(README, {row: {column: wrong}})


def test_the_readme_has_the_recorded_figures():
    rows = readme_rows(recorded())
    assert rows == {row: cells for row, cells in published(README).items() if row != MIX}
    assert rewritten(changed("best-int8", "RAM"), rows) == README


def test_a_changed_figure_exits_with_1(check):
    assert check("10-gram")[0] == 0
    status, said = check("10-gram", readme=changed("10-gram", "bits per character"))
    assert status == 1 and "DIFFERENT" in said and "0 same, 1 different" in said
    assert published(README)["10-gram"]["bits per character"] in said


@pytest.mark.parametrize("column", COLUMNS)
def test_every_column_is_compared(check, measured, column):
    status, said = check("blend", readme=changed("blend", column))
    assert status == 1 and "4 same, 1 different" in said
    assert re.search(f"blend +{column} .*DIFFERENT", said)


def test_what_is_not_checked_is_named_with_the_reason(check, measured, monkeypatch):
    monkeypatch.setattr(reproduce, "missing_tools", lambda: ["clang-22"])
    status, said = check("blend", "mix")
    assert status == 0 and said.count("NOT CHECKED") == 3 and "3 same" in said
    assert "prototype" in said and "xtensa tools" in said and "Rows left out: classic" in said


def test_another_compiler_is_named_but_excuses_nothing(check, measured, monkeypatch):
    assert "compiler" not in check("blend")[1].partition("The runs are in")[0]
    monkeypatch.setattr(reproduce, "xtensa_compiler", lambda: "clang 22.9.9")
    status, said = check("blend", readme=changed("blend", "instructions"))
    assert status == 1 and "yours is clang 22.9.9" in said


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("| `sprint`, int8 |", "| `dash`, int8 |"),
        ("| `sprint`, int8 |", "| `blend`, int8 |"),
        ("| `sprint`, int8 |", "| `sprint`, int8 | 7 |"),
        ("| Tuned mix", "\n| Tuned mix"),
        ("| Recipe | Weights |", "| Preset | Weights |"),
    ],
)
def test_a_table_that_is_not_understood_is_refused(check, old, new):
    status, said = check("10-gram", readme=README.replace(old, new))
    assert status == 2 and "README" in said


def test_an_unknown_row_is_refused(check, capsys):
    with pytest.raises(SystemExit, match="2"):
        check("quik")
    assert "quick-int8" in capsys.readouterr().err


def test_it_resumes_but_only_what_this_code_measured(check, measured, source, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(reproduce, "preset_instructions", interrupt)
        assert check("blend")[0] == 130
    assert check("blend")[0] == 0
    once = ["preset_quality", "allocated_bytes", "preset_instructions"]
    assert measured == once
    source.write_text("int b;")
    assert check("blend")[0] == 0 and measured == once * 2
    assert check("blend", "--again")[0] == 0 and measured == once * 3


def test_nothing_is_kept_from_code_that_changed_meanwhile(source):
    with pytest.raises(QaplaError, match="changed"):
        Trials().kept(BLEND, "memory", lambda: source.write_text("int b;"))
    source.write_text("int a;")
    assert Trials().kept(BLEND, "memory", lambda: "new") == "new"


def test_the_fingerprint_reads_every_folder_of_code():
    names = ("qapla", "firmware", "notebooks", "tools")
    assert code_folders() == [reproduce.README.parent / name for name in names]


def test_other_packages_or_compilers_have_another_fingerprint(monkeypatch):
    found = {fingerprint()}
    monkeypatch.setattr(trials, "distributions", list)
    found.add(fingerprint())
    monkeypatch.setattr(trials, "missing_tools", list)
    monkeypatch.setattr(trials, "xtensa_compiler", lambda: "clang 22.9.9")
    assert len(found | {fingerprint()}) == 3


@pytest.mark.slow
def test_the_notebooks_give_the_host_engines_figures_exactly(klingon):
    found = preset_quality(BLEND, klingon, Trials().train)
    assert found == preset_quality(BLEND, klingon, train_seeds)
    assert len(list(Trials().folder.glob("*/sweep/notebooks/16_train-*.ipynb"))) == found["seeds"]
