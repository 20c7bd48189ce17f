"""export, generate and score, and the list of commands."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import qapla as api
from qapla.cli.app import app
from support.commands import attempt, contents, qapla, refusal, unpack

DOCS = Path(__file__).parents[2] / "docs"


def test_export_writes_the_headers_that_training_used(tiny, trained, workspace):
    result = qapla("export", "--recipe", tiny, "--json").json
    assert result["folder"] == str(workspace / "build" / "export")
    for key in ("parameters", "memory_bytes", "layout_sha256"):
        assert result[key] == trained.manifest[key]
    for header in trained.path.glob("headers/*"):
        assert Path(result["folder"], header.name).read_bytes() == header.read_bytes()


def test_generate_follows_its_options(trained):
    def lines(*options):
        return qapla("generate", trained.path, "--count", 3, *options).out.splitlines()

    assert len(set(lines())) == 3
    assert lines("--seed", 5) == lines("--seed", 5) != lines()
    assert len(set(lines("--temperature", 0))) == 1
    assert all(line.startswith("Qapla'") for line in lines("--prompt", "Qapla’"))
    assert max(map(len, lines("--length", 4))) == 4
    assert qapla("generate", trained.path, "--count", 3, "--json").json == {"samples": lines()}


@pytest.mark.parametrize(
    ("options", "word"),
    [
        (["--prompt", "Qaxpla'"], "'x'"),
        (["--count", "0"], "--count"),
        (["--temperature", "nan"], "--temperature"),
        (["--seed", "-1"], "--seed"),
    ],
)
def test_generate_refuses(trained, options, word):
    assert word in refusal("generate", trained.path, *options)


@pytest.mark.parametrize(("encoding", "line_end"), [("utf-8", "\n"), ("utf-16", "\r\n")])
def test_score_gives_the_boards_own_validation_figure(trained, encoding, line_end):
    text = trained.examples.validation
    Path("held out.txt").write_text(text, encoding=encoding, newline=line_end)
    assert qapla("score", trained.path, "held out.txt", "--json").json == {
        "bits_per_char": trained.manifest["val_bpc"],
        "nats_per_char": pytest.approx(trained.manifest["val_bpc"] * 0.693147181),
        "characters": len(text),
        "skipped": 0,
        "in_training": 0,
    }


def test_score_leaves_out_a_few_unknown_characters(trained):
    Path("clean.txt").write_text("nuqneH\nQapla'\n")
    Path("stray.txt").write_text("nuqneH\n\nQaépla'\n", encoding="utf-8")
    clean, stray = (qapla("score", trained.path, f"{n}.txt", "--json") for n in ("clean", "stray"))
    assert stray.json == clean.json | {"skipped": 1} and "on line 3" in stray.err


def test_score_refuses_a_text_in_another_alphabet(trained, own_text):
    assert "alphabet" in refusal("score", trained.path, own_text)


def test_the_manual_has_every_command_and_public_name():
    manual = (DOCS / "commands.md").read_text(encoding="utf-8")
    commands = [each.name or each.callback.__name__ for each in app.registered_commands]
    for name in (*commands, *api.__all__):
        assert re.search(f"`{name}\\b", manual), name
    assert all(callable(getattr(api, name)) for name in api.__all__)
    assert all("--json" in qapla(command, "--help").out for command in commands)
    assert attempt("train", "--stepz", 3).status == 2


def test_the_manual_has_every_key_of_the_manifest_and_every_file(trained):
    manual = (DOCS / "run-folder.md").read_text(encoding="utf-8")
    files = [path.name for path in trained.path.glob("[!.]*")]
    assert [name for name in (*trained.manifest, *files) if f"`{name}" not in manual] == []


def test_help_needs_nothing_that_is_slow_to_import():
    script = "import sys, json, qapla.cli; print(json.dumps(list(sys.modules)))"
    loaded = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert not {"pandas", "matplotlib", "papermill", "torch"} & set(loaded)


def test_a_prompts_changes_are_reported_and_its_stray_bytes_refused(trained):
    assert "prompt: curly apostrophes" in qapla("generate", trained.path, "--prompt", "Qa’").err
    assert qapla("generate", trained.path, "--prompt", "Qa' ").err == ""
    assert "0xE9 at position 2" in refusal("generate", trained.path, "--prompt", "Qa\udce9")


def test_text_sent_to_a_file_is_utf_8_whatever_the_system_prefers(workspace, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    command = ["qapla", "generate", unpack("finished", workspace / "run"), "--prompt", "café"]
    assert subprocess.check_output([sys.executable, "-m", *command]).startswith("café".encode())


def test_the_board_generates_what_the_host_does_even_after_a_line_end(trained):
    before = contents(trained.path)
    command = ("generate", trained.path, "--prompt", "Qapla'\n", "--length", 10_000, "--json")
    samples = qapla(*command).json["samples"]
    assert all(sample.startswith("Qapla'\n") for sample in samples)
    assert qapla(*command, "--board", "virtual").json["samples"] == samples
    assert contents(trained.path) == before
