"""No command removes or replaces a file that qapla did not write, or one of its own inputs."""

import json
import os
import random
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

import qapla as api
from qapla.files import sha256
from qapla.runs import Run, names
from support.commands import (
    FIRST_RELEASE,
    attempt,
    contents,
    qapla,
    refusal,
    toy_notebooks,
    unpack,
    write_notebook,
)

RECIPE, TEXT = FIRST_RELEASE / "recipe.toml", FIRST_RELEASE / "river.txt"
INPUTS = ("--recipe", RECIPE, "--corpus", TEXT)

# Names that one command or another writes, and names that are merely near them
NEAR = [
    "notes.txt",
    "text/novel.txt",
    "notebooks/mine.ipynb",
    "notebooks/99_mine.ipynb",
    "headers/mine.h",
    "board/photo.jpg",
    "board/checkpoint0.bak",
    "recipes/mine.toml",
    ".notes.1234abcd.partial.txt",
    "text/.train.1234abcd.partial.txt",
    "samples.txt.kept",
]
WRITTEN = [
    "manifest.json",
    "unfinished.json",
    "recipe.toml",
    "weights.bin",
    "samples.txt",
    "stages.json",
    "screen.bin",
    "loss_board.csv",
    "loss_host.csv",
    "report.html",
    "text/train.txt",
    "text/corpus.json",
    "text",
    "board",
    "headers/qapla_model.h",
    "qapla_model.h",
    "qapla_corpus.h",
    "board/history",
    "board/parent",
    "notebooks/16_train.ipynb",
    "notebooks/17_compare.ipynb",
    "notebooks/src/16_train.py",
    "sweep.csv",
    "comparison.ipynb",
    ".lock",
]


def snapshot(folder):
    """Every file's bytes and every link's target, hidden ones too."""
    return {
        path: path.readlink() if path.is_symlink() else path.read_bytes()
        for path in folder.rglob("*")
        if path.is_symlink() or path.is_file()
    }


@pytest.fixture(scope="module")
def river(tmp_path_factory):
    folder = tmp_path_factory.mktemp("river") / "run"
    qapla("train", *INPUTS, "--out", folder)
    return folder


def furnish(out, river, chance):
    """A folder as a user may have it. Returns a text that lies in it, and what is the user's."""
    start = chance.choice(["nothing", "nothing", "run", "run", "finished", "interrupted"])
    if start == "run":
        shutil.copytree(river, out)
    elif start != "nothing":
        unpack(start, out)
    elsewhere = out.with_name("elsewhere")
    shutil.copytree(river, elsewhere)
    theirs, texts = set(elsewhere.rglob("*")), [TEXT]
    for name in chance.sample(NEAR, 4) + chance.sample(WRITTEN, chance.choice([0, 0, 1, 2])):
        path = out / name
        blocked = any(up.is_file() or up.is_symlink() for up in path.parents[:2])
        if blocked or os.path.lexists(path):
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        form = chance.choice(["text", "text", "copy", "link"])
        if form == "link" and sys.platform != "win32":
            path.symlink_to(elsewhere / name)
        elif form == "copy" and name != "manifest.json" and (river / name).is_file():
            shutil.copy(river / name, path)
        else:
            path.write_bytes(TEXT.read_bytes() + f"{name}\n".lower().encode("ascii")[:3] + b"\n")
            texts.append(path)
        theirs.add(path)
    if (out / "text" / "train.txt").is_file():
        texts.append(out / "text" / "train.txt")
    text = chance.choice(texts)
    if chance.random() < 0.3 and sys.platform != "win32":
        out.with_name("link.txt").symlink_to(text)
        return out.with_name("link.txt"), theirs | {text}
    return text, theirs | {text}


def command_line(command, out, text, river, chance):
    flag = chance.choice([(), ("--overwrite",), ("--overwrite",), ("--resume",)])
    overwrite = flag if flag == ("--overwrite",) else ()
    inputs = ("--recipe", RECIPE, "--corpus", text, "--seed", chance.choice([1701, 2]))
    return {
        "train": ("train", *inputs, *flag, "--out", out),
        "run": ("run", *inputs, *flag, "--out", out),
        "sweep": ("sweep", *inputs, *overwrite, "--out", out),
        "export": ("export", *inputs, "--out", out),
        "flash": ("flash", *inputs, "--build-only", "--out", out),
        "pull": ("pull", "--board", river, *overwrite, "--out", out),
        "analyse": ("pull", "--board", river, "--report", "--out", out),
        "upload": ("upload", text, "--board", river, "--fold-rare", "--overwrite", "--out", out),
        "init": ("init", out, *overwrite),
    }[command]


def cases(short, long):
    slow = [pytest.param(seed, marks=pytest.mark.slow) for seed in range(short, long)]
    return [*range(short), *slow]


def check_case(command, seed, river, workspace, monkeypatch):
    image = SimpleNamespace(summary=dict)
    monkeypatch.setattr("qapla.commands.build.build_image", lambda *_, **__: image)
    toy_notebooks(workspace)
    report = "import qapla\nqapla.Run(run).write_file('report.html', 'new')"
    write_notebook(workspace, "17_compare", report, parameters="run = None")
    chance, out = random.Random(f"{command} {seed}"), workspace / "out"
    text, theirs = furnish(out, river, chance)
    before = snapshot(workspace)
    was_unrecorded = out / ".qapla-written" not in before
    outcome = attempt(*command_line(command, out, text, river, chance))
    after = snapshot(workspace)
    assert outcome.status in (0, 1), outcome.err
    if outcome.status and command != "analyse":  # whose pull may have been done
        assert after == before, outcome.err
    for path in theirs & before.keys():
        moved = out / "notebooks" / "replaced" / Path(*path.parts[len(out.parts) + 1 :])
        # Without a record, qapla cannot tell whose these are, and so renames them.
        if command != "init" and (path.parent.name == "board" or was_unrecorded):
            moved = path.with_name(f"{path.name}.kept")
        elif command != "init":
            moved = path
        assert before[path] in (after.get(path), after.get(moved)), path
    if command in ("train", "run", "sweep", "export", "flash", "upload"):  # it is their input
        assert after.get(text.resolve()) == before.get(text.resolve())
    assert not [path for path in after.keys() - before.keys() if "elsewhere" in path.parts]
    if not outcome.status and command in ("train", "run", "pull", "upload"):
        assert Run(out).manifest["state"] == "finished"


@pytest.mark.parametrize("seed", cases(6, 60))
@pytest.mark.parametrize("command", ["train", "pull", "upload", "export", "flash", "init"])
def test_whatever_the_folder_holds(command, seed, river, workspace, monkeypatch):
    check_case(command, seed, river, workspace, monkeypatch)


@pytest.mark.parametrize("seed", cases(1, 12))
@pytest.mark.parametrize("command", ["run", "sweep", "analyse"])
def test_likewise_through_notebooks(command, seed, river, workspace, monkeypatch):
    check_case(command, seed, river, workspace, monkeypatch)


@pytest.mark.parametrize("flags", [(), ("--resume",), ("--overwrite",)])
def test_a_copied_curve_does_not_make_a_folder_a_runs(flags, river, workspace):
    for name in ("notebooks/mine.ipynb", "text/novel.txt"):
        (workspace / name).parent.mkdir()
        (workspace / name).write_text("mine")
    shutil.copy(river / "loss_board.csv", workspace)
    before = snapshot(workspace)
    assert "loss_board.csv" in refusal("train", *INPUTS, "--out", ".", *flags)
    assert snapshot(workspace) == before


def test_a_corpus_in_the_folder_survives_or_is_refused(river):
    shutil.copytree(river, "ws")
    shutil.copy(TEXT, "ws/text/novel.txt")
    command = ("train", "--recipe", RECIPE, "--out", "ws", "--overwrite", "--corpus")
    qapla(*command, "ws/text/novel.txt")
    assert Run("ws").examples.name == "novel" and Path("ws/text/novel.txt").exists()
    for given in (("ws/samples.txt",), (TEXT, "--validation", "ws/samples.txt")):
        assert "is an input" in refusal(*command, *given)
    assert "is an input" in refusal("pull", "--board", "ws", "--out", "ws", "--overwrite")


def test_a_run_may_be_trained_again_from_its_own_edited_recipe_and_its_text(river):
    recipe = shutil.copytree(river, Path("ws")) / "recipe.toml"
    recipe.write_text(edited := recipe.read_text().replace("heads = 2", "heads = 1  # mine"))
    command = ("train", "--recipe", recipe, "--corpus", "ws", "--out", "ws", "--overwrite")
    qapla(*command)
    assert (Run("ws").recipe.heads, recipe.read_text()) == (1, edited)
    assert "is an input" in refusal(*command, "--seed", 2)


def test_a_file_that_was_edited_is_kept_under_another_name(river):
    qapla("export", *INPUTS)
    Path("build/export/qapla_model.h").write_text("mine")
    assert "qapla_model.h.kept" in qapla("export", *INPUTS).err
    assert Path("build/export/qapla_model.h.kept").read_text() == "mine"


@pytest.mark.parametrize("flag", ["--overwrite", "--resume"])
def test_a_file_with_the_name_of_a_boards_is_not_taken_for_one(flag, workspace):
    folder = unpack("interrupted", workspace / "run")
    (folder / "board/parent").write_text("mine")
    qapla("train", *INPUTS, "--steps", 3000, "--out", folder, flag)
    assert (folder / "board/parent.kept").read_text() == "mine"


def test_weights_that_have_lost_their_manifest_are_not_replaced_unasked(river):
    qapla("pull", "--board", river, "--out", "pulled")
    Path("pulled/manifest.json").unlink()
    assert "damaged" in refusal("train", *INPUTS, "--seed", 2, "--out", "pulled")


def test_a_run_that_was_copied_without_its_record_is_renamed_when_replaced():
    api.train("soil", steps=3, out="run")
    Path("run/.qapla-written").unlink()
    before = contents(Path("run/readings"))
    qapla("train", *INPUTS, "--out", "run", "--overwrite")
    assert contents(Path("run/readings")) == {Path(f"{p}.kept"): data for p, data in before.items()}


@pytest.mark.parametrize("corpus", ["ws", "ws/text", "link/text"])
def test_a_run_can_be_replaced_by_one_on_its_own_text(corpus, river):
    shutil.copytree(river, "ws")
    if corpus == "link/text":
        if sys.platform == "win32":
            pytest.skip("makes a symbolic link")
        Path("link").symlink_to("ws")
    before = contents(Path("ws/text"))
    command = ("train", "--recipe", RECIPE, "--corpus", corpus, "--out", "ws", "--overwrite")
    assert "split already" in refusal(*command, "--shares", "50/50")
    qapla(*command, "--seed", 2)
    assert contents(Path("ws/text")) == before and Run("ws").recipe.seed == 2


@pytest.mark.parametrize("corpus", ["ws", "ws/text"])
@pytest.mark.parametrize("start", ["finished", "interrupted"])
def test_a_text_that_is_missing_is_not_taken_for_klingon(start, corpus, workspace):
    shutil.rmtree(unpack(start, workspace / "ws") / "text")
    before = snapshot(workspace)
    assert "cannot be found" in refusal("train", "--corpus", corpus, "--out", "ws", "--overwrite")
    assert snapshot(workspace) == before


def test_overwrite_clears_a_flash_that_has_lost_its_run_record(river):
    shutil.copytree(river, "ws")
    qapla("train", *INPUTS, "--out", "ws", "--resume")  # enters the flash in the record
    for name in ("run", "boots"):
        Path("ws/board", name).unlink()
    Path("ws/board/history").write_text("mine")
    qapla("train", *INPUTS, "--seed", 2, "--out", "ws", "--overwrite")
    assert Path("ws/board/history.kept").read_text() == "mine"


def test_the_chain_notices_another_run_that_took_its_folder(tiny, workspace):
    """The folder is unlocked just before notebook 16 trains."""
    other = f"import qapla\nqapla.train({str(tiny)!r}, seed=2, out=out)"
    write_notebook(workspace, "16_train", other, parameters="out = None")
    assert "does not hold the run" in refusal("run", "--recipe", tiny, "--out", "r")
    assert Run("r").recipe.seed == 2


def test_a_record_reaches_nothing_outside_its_folder(river, workspace):
    shutil.copytree(river, "ws")
    Path("mine.txt").write_text("mine")
    with Path("ws/.qapla-written").open("a") as record:
        for name in ("text/../../mine.txt", str(workspace / "mine.txt")):
            record.write("\n" + json.dumps([name, sha256(b"mine")]))
        record.write('\n["cut off')
    qapla("train", *INPUTS, "--seed", 2, "--out", "ws", "--overwrite")
    assert Path("mine.txt").exists()


def test_every_file_in_a_runs_subfolders_has_a_known_name(river):
    written = {path.relative_to(river).as_posix() for path in river.glob("*/*")}
    assert written <= {*names.FLASH, *names.EXAMPLE_FILES, *names.HEADER_FILES}


def test_a_report_needs_its_notebook(river, workspace):
    toy_notebooks(workspace)
    with pytest.raises(api.QaplaError, match="17_compare is missing"):
        api.analyse(river)


def written_by(*command):
    """The files that a command adds or changes, apart from the records and locks."""
    before = snapshot(Path())
    qapla(*command)
    after = snapshot(Path()).items()
    return {p: data for p, data in after if before.get(p) != data and p.name[0] != "."}


def are_intact(files):
    return files and files.items() <= snapshot(Path()).items()


def test_a_library_replaces_only_a_library():
    qapla("library", "L")
    others = written_by("train", "--steps", 20, "--out", "L")
    others |= written_by("export", *INPUTS, "--out", "L/src")
    dropped = Path("L/src/engine/dropped.c").absolute()
    dropped.write_text("of an earlier release")
    with Path("L/.qapla-written").open("a") as record:
        record.write(f"\n{json.dumps(['src/engine/dropped.c', sha256(dropped.read_bytes())])}")
    assert written_by("library", "L", "--from", "L", "--overwrite")
    assert are_intact(others) and not dropped.exists()


def test_a_run_replaces_only_a_run():
    others = written_by("library", "out")
    qapla("train", *INPUTS, "--out", "out")
    for place in ("out", "out/text", "out/notebooks", "out/board"):
        others |= written_by("export", "--out", place)
    assert "keeps its own headers" in refusal("export", "--out", "out/headers")
    qapla("train", *INPUTS, "--seed", 2, "--out", "out", "--overwrite")
    assert are_intact(others) and Run("out").recipe.seed == 2


def test_a_run_does_not_take_exported_headers_for_its_own():
    exported = written_by("export", "--out", "out") | written_by("export", "--out", "out/headers")
    assert "exported headers" in refusal("train", *INPUTS, "--out", "out", "--overwrite")
    assert are_intact(exported)


def test_a_sweep_neither_loses_files_to_others_nor_takes_theirs(workspace):
    toy_notebooks(workspace)
    library = written_by("library", "out")
    swept = written_by("sweep", *INPUTS, "--out", "out")
    exported = written_by("export", "--out", "out/figures")
    assert "holds a sweep" in refusal("train", *INPUTS, "--out", "out", "--overwrite")
    qapla("library", "out", "--overwrite")
    assert are_intact(swept)
    qapla("sweep", *INPUTS, "--out", "out")
    assert are_intact(library | exported)
