"""The packaged library: its sketches are built as Arduino builds them, and run on this computer."""

import configparser
import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import qapla
from qapla.errors import QaplaError
from qapla.toolchain import xtensa
from support.sketches import boot, build_sketch, compile_sources, needs_gcc

RUN = Path(__file__).parents[1] / "fixtures/run-folder-1"
BARE = ["-ffreestanding", "-O0"]

pytestmark = needs_gcc


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    return qapla.library(tmp_path_factory.mktemp("libraries") / "Qapla", RUN)


@pytest.fixture(scope="module")
def objects(library):
    return compile_sources(library / "src")


def run_sketch(library, name, objects, folder, *flags):
    return boot(build_sketch(library, name, objects, folder, *flags), folder)


def test_one_sketch_trains(library, objects, tmp_path):
    output = run_sketch(library, "Train", objects, tmp_path).stdout
    losses = [float(loss) for loss in re.findall(r"([\d.]+) nats", output)]
    assert "self-test passed" in output and len(losses) == 10 and losses[-1] < losses[0] / 3
    assert " sat on the " in output


def test_the_other_writes_the_lines_of_its_run(library, objects, tmp_path):
    output = run_sketch(library, "Generate", objects, tmp_path).stdout
    assert output.splitlines() == qapla.generate(RUN)


@pytest.mark.parametrize("name", ["Train", "Generate"])
def test_platformio_prints_on_both_sockets_and_suits_any_module(library, objects, tmp_path, name):
    project = configparser.ConfigParser()
    project.read(library / f"examples/{name}/platformio.ini")
    settings = {**project["env"], **project[f"env:{project['platformio']['default_envs']}"]}
    assert settings["board_upload.flash_size"] == "4MB" and "PSRAM" not in settings["build_flags"]
    table = (library / "examples" / name / settings["board_build.partitions"]).read_text()
    assert sum(int(cell, 16) for cell in table.split(",")[-2:]) == 4 << 20
    sockets = run_sketch(library, name, objects, tmp_path, *settings["build_flags"].split())
    assert sockets.stderr == sockets.stdout and len(sockets.stdout.splitlines()) >= 8


def for_xtensa(*flags):
    options = ["--target=xtensa", "-Xclang=-target-feature", "-Xclang=+windowed", "-fno-addrsig"]
    return lambda source, target, include: xtensa._compile(
        source, target, [*options, *BARE, *flags, include]
    )


def for_risc_v(source, target, include):
    command = [xtensa.CLANG, "--target=riscv32", "-march=rv32imc", *BARE, include]
    subprocess.run([*command, "-c", source, "-o", target], check=True)


@pytest.mark.skipif(bool(xtensa.missing_tools()), reason=xtensa.INSTALL_COMMAND)
@pytest.mark.parametrize(
    "build",
    [
        for_xtensa("-D__XTENSA_SOFT_FLOAT__"),
        pytest.param(for_xtensa("-DCONFIG_IDF_TARGET_ESP32S2"), marks=pytest.mark.slow),
        for_risc_v,
    ],
    ids=["ESP32-S2 as GCC tells of it", "ESP32-S2 as ESP-IDF does", "ESP32-C3"],
)
def test_a_chip_with_no_fpu_gets_the_portable_kernels(library, tmp_path, build):
    defined, needed, target = set(), set(), tmp_path / "object.o"
    for source in (library / "src").rglob("*.[cS]"):
        build(source, target, f"-I{library / 'src'}")
        for line in subprocess.check_output(["nm", "-P", target], text=True).splitlines():
            name, kind, *_ = line.split()
            (needed if kind == "U" else defined).add(name)
    assert "qp_product_fast" in defined and "qp_product_sparse" not in defined
    assert "__mulsf3" in needed
    # Nothing else but the compiler's arithmetic: newlib's fmaf, for one, gives other bits.
    outside = {name for name in needed - defined if not name.startswith("__")}
    assert outside <= {"memcmp", "memcpy", "memmove", "memset"}


@pytest.mark.parametrize("name", ["Train", "Generate"])
def test_the_self_test_notices_a_build_that_contracts(library, objects, tmp_path, name):
    source = shutil.copytree(library / "src", tmp_path / "src")
    (source / "exact.h").write_text("")
    [careless] = compile_sources(source, source / "engine/selftest.c")
    others = [path for path in objects if not path.name.endswith("-selftest.o")]
    output = run_sketch(library, name, [careless, *others], tmp_path).stdout
    assert "self-test failed" in output.lower()


@pytest.mark.parametrize("name", ["Watch", "Sleep", "Field", "Detect", "Forecast"])
def test_without_a_sensor_run_its_examples_are_there_too(library, objects, tmp_path, name):
    output = run_sketch(library, name, objects, tmp_path).stdout
    told = {"Sleep": "partitions.csv", "Field": "GPIO 4", "Forecast": "water in"}
    assert told.get(name, "GPIO 8") in output
    assert (library / f"examples/esp-idf/{name.lower()}/main/board.h").is_file()


def test_each_tool_finds_its_manifest(library):
    arduino = dict(
        line.split("=") for line in (library / "library.properties").read_text().splitlines()
    )
    assert {"name", "version", "author", "maintainer", "sentence", "paragraph"} <= arduino.keys()
    assert (library / "src" / arduino["includes"]).is_file()
    for name in ("library.json", "idf_component.yml"):
        assert json.loads((library / name).read_text())["version"] == qapla.__version__
    assert "Apache License" in (library / "LICENSE").read_text()


def test_only_an_earlier_library_is_overwritten(library, tmp_path):
    (tmp_path / "mine.txt").touch()
    with pytest.raises(QaplaError, match="not an empty folder"):
        qapla.library(tmp_path, RUN, overwrite=True)
    with pytest.raises(QaplaError, match="--overwrite"):
        qapla.library(library, RUN)


def test_overwriting_drops_old_sources_and_keeps_the_users_work(library, tmp_path, monkeypatch):
    copy = shutil.copytree(library, tmp_path / "Qapla")
    mine, edited = copy / "src/mine.c", copy / "examples/Train/Train.ino"
    mine.write_text("mine")
    edited.write_text("edited")
    monkeypatch.setattr("qapla.engine.package._FOLDERS", ("engine",))  # as a later release might
    qapla.library(copy, RUN, overwrite=True)
    assert any(library.glob("src/data/**/*.c")) and not any(copy.glob("src/data/**/*.c"))
    assert mine.read_text() == "mine" and "void setup()" in edited.read_text()
    assert edited.with_suffix(".ino.kept").read_text() == "edited"


def test_a_blend_is_refused_since_its_weights_alone_would_write_other_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(qapla.Run, "recipe", qapla.load_recipe("blend"))
    with pytest.raises(QaplaError, match="is a blend"):
        qapla.library(tmp_path / "library", RUN)
