"""Installing ESP-IDF, from a server on loopback that publishes a made-up release."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import qapla
from qapla.errors import QaplaError
from qapla.toolchain import download
from qapla.toolchain import esp_idf as installer
from qapla.toolchain import idf_release as release
from qapla.toolchain.download import check_out
from qapla.toolchain.esp_idf import esp_idf, python_in
from qapla.toolchain.idf_release import Archive
from support import made_up_idf

COMPILER = "/xtensa-esp-elf.tar"


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setattr(download, "RETRY_PAUSES", (0.0,))
    monkeypatch.delenv("QAPLA_OFFLINE")  # every address in these tests is this server's
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with made_up_idf.Server(tmp_path / "server") as running:
        yield running


@pytest.fixture
def published(server, chip_cache, monkeypatch):
    """The server, with the installer pinned to its release."""
    archives = {
        name: server.publish(f"{name}.tar", made_up_idf.tool_archive(program))
        for name, program in made_up_idf.PROGRAMS.items()
    }
    _, tlsf = server.commit("them/tlsf.git", {"tlsf.c": b"allocator"})
    files = made_up_idf.sources(archives) | {"docs/big.rst": b"unused", "components/a/a.c": b"a"}
    submodules = {
        "components/heap/tlsf": ("them/tlsf.git", tlsf),
        "components/lwip/lwip": ("them/absent.git", tlsf),
    }
    monkeypatch.setattr(release, "IDF", server.commit("them/idf.git", files, submodules))
    monkeypatch.setattr(release, "LITTLEFS", server.commit("them/lfs.git", {"lfs.c": b"files"}))
    monkeypatch.setattr(release, "PYTHON_LIMITS", ())
    monkeypatch.setattr(installer, "UNPACKED_BYTES", 0)
    monkeypatch.delenv("IDF_PATH", raising=False)
    server.publish_package("made_up")
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", server.url)
    monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
    return server


@pytest.fixture
def quickly(published, monkeypatch):
    """The same, without the seconds that a real venv takes."""

    def link_python(home):
        python_in(home / "python").parent.mkdir(parents=True)
        python_in(home / "python").symlink_to(sys.executable)

    monkeypatch.setattr(installer, "_install_python", link_python)
    return published


@pytest.mark.slow
def test_a_computer_with_only_python_installs_it(published, chip_cache, monkeypatch, capsys):
    idf = esp_idf()
    said = capsys.readouterr().err
    assert "51 MB" in said and "xtensa-esp-elf 0.3" in said
    assert (idf.root / "components/heap/tlsf/tlsf.c").read_bytes() == b"allocator"
    assert (idf.root / release.LITTLEFS_FOLDER / "lfs.c").is_file()
    assert not (idf.root / "docs").exists()
    compiler = shutil.which("xtensa-esp32s3-elf-gcc", path=idf.environment["PATH"])
    assert Path(compiler).is_relative_to(chip_cache)

    # Carried to a computer with no network.
    published.log.clear()
    elsewhere = chip_cache.rename(chip_cache.with_name("elsewhere"))
    monkeypatch.setattr(installer, "cache_dir", lambda: elsewhere)
    subprocess.run([esp_idf().python, "-c", "import made_up"], check=True)
    assert published.log == []


@pytest.fixture
def own_pip(published, monkeypatch):
    """The real pip, without the seconds that installing it in a venv takes."""
    run = installer._run

    def without_venv(what, home, python, *arguments):
        if "--no-index" in arguments:
            raise installer._Failed(what, "no wheels yet")
        if "venv" not in arguments:
            run(what, home, sys.executable, *arguments, "--no-cache-dir", "--retries=1")

    monkeypatch.setattr(installer, "_run", without_venv)
    return published


# With several releases that depend on it, as esp-idf-kconfig has, pip reports a conflict.
@pytest.mark.parametrize("versions", [["1.0"], ["1.0", "1.1"]], ids=["one", "several"])
def test_a_package_with_no_wheel_is_named_before_the_large_downloads(own_pip, chip_cache, versions):
    own_pip.publish_package("made_up", versions, requires=["windows-curses"])
    own_pip.publish_package("windows_curses", tag="cp27-cp27m-win32")
    with pytest.raises(QaplaError, match=r"(?s)package windows-curses.*ERROR.*x64") as refusal:
        esp_idf()
    assert "Connect" not in str(refusal.value)
    assert (COMPILER, b"") not in own_pip.log and not list(chip_cache.rglob("a.c"))


def test_an_index_that_cannot_be_reached_is_not_blamed_on_a_package(own_pip):
    del own_pip.files["/made-up/"]
    with pytest.raises(QaplaError, match=r"(?s)Could not download.*Connect"):
        esp_idf()


def test_once_installed_it_needs_no_network(quickly):
    idf = esp_idf()
    quickly.log.clear()
    assert esp_idf() == idf and quickly.log == []


def test_two_at_once_download_everything_once(quickly):
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda _: esp_idf(), range(2))
    assert one == other and quickly.log.count((COMPILER, b"")) == 1


def test_offline_it_says_what_is_missing_and_takes_a_file_that_is_brought(quickly):
    data = quickly.files.pop(COMPILER)
    with pytest.raises(QaplaError, match=r"(?s)xtensa-esp-elf\.tar.*qapla setup") as refusal:
        esp_idf()
    Path(str(refusal.value).splitlines()[0].partition("yourself, to ")[2]).write_bytes(data)
    assert not esp_idf().users_own


def test_with_no_server_at_all(quickly):
    quickly.__exit__()
    with pytest.raises(QaplaError, match=r"(?s)Could not download .*idf\.git.*copy its folder"):
        esp_idf()


def test_downloading_can_be_forbidden(quickly, monkeypatch):
    monkeypatch.setenv("QAPLA_OFFLINE", "1")
    with pytest.raises(QaplaError, match=r"QAPLA_OFFLINE is set, so .*idf\.git"):
        esp_idf()
    assert quickly.log == []


def test_too_little_room_is_refused_before_the_downloads(quickly, monkeypatch):
    monkeypatch.setattr(installer, "UNPACKED_BYTES", 10**18)
    with pytest.raises(QaplaError, match=r"(?s)GB.*QAPLA_CACHE"):
        esp_idf()
    assert (COMPILER, b"") not in quickly.log


def test_a_disk_that_fills_while_unpacking_leaves_no_half_tool(quickly, monkeypatch):
    def fill_up(command, env):
        Path(env["IDF_TOOLS_PATH"], "tools/cmake/1.0").mkdir(parents=True)
        return 1, "OSError: [Errno 28] No space left"

    with (
        monkeypatch.context() as patch,
        pytest.raises(QaplaError, match=r"(?s)No space.*QAPLA_CACHE"),
    ):
        patch.setattr(installer, "run", fill_up)
        esp_idf()
    assert (esp_idf().root.parent / "tools/cmake/1.0/bin/cmake").is_file()
    assert quickly.log.count((COMPILER, b"")) == 1


@pytest.fixture
def archive(server):
    return Archive(name="a.tar", **server.publish("a.tar", os.urandom(300_000)))


def test_a_download_that_is_cut_is_tried_again(server, archive, tmp_path):
    server.alter = lambda path, body: body[:1000] if len(server.log) == 1 else body
    download.download(archive, tmp_path)
    assert (tmp_path / "a.tar").read_bytes() == server.files["/a.tar"]


def test_a_file_that_is_not_the_published_one_is_deleted(server, archive, tmp_path):
    server.alter = lambda path, body: body[::-1]
    with pytest.raises(QaplaError, match="hash"):
        download.download(archive, tmp_path / "dist")
    assert list((tmp_path / "dist").iterdir()) == []


def fetches(server):
    return sum(b"command=fetch" in request for _, request in server.log)


def test_a_checkout_fetches_only_what_is_missing_or_damaged(server, tmp_path, monkeypatch):
    files = {f"{number}.c": b"%d" % number for number in range(6)}
    repository = server.commit("a/b.git", files)
    monkeypatch.setattr(download, "BATCH_FILES", 2)
    server.alter = lambda path, body: body if fetches(server) <= 3 else b""
    with pytest.raises(QaplaError, match="Could not download"):
        check_out(*repository, tmp_path / "out")
    (tmp_path / "out/0.c").write_bytes(b"")
    server.alter, server.log = lambda path, body: body, []
    check_out(*repository, tmp_path / "out")
    assert {path.name: path.read_bytes() for path in (tmp_path / "out").iterdir()} == files
    assert sum(request.count(b"want") for _, request in server.log) == 1 + 3  # the commit, 3 files


@pytest.mark.parametrize("fault", ["other commit", "a flipped bit", "a login page"])
def test_sources_that_are_not_the_pinned_ones_are_not_written(server, tmp_path, fault):
    url, commit = server.commit("a/b.git", {"a.c": b"right"})
    replies = []
    server.alter = lambda path, body: (b"PACK" in body and replies.append(body)) or body
    check_out(*server.commit("a/c.git", {"a.c": b"wrong"}), tmp_path / "other")

    def flip_a_bit(body):
        at = body.index(b"PACK") + 18  # in the first object
        return body[:at] + bytes([body[at] ^ 1]) + body[at + 1 :]

    spoil = {
        "other commit": lambda body: replies[0].ljust(len(body), b"0"),
        "a flipped bit": flip_a_bit,
        "a login page": lambda body: b"<html>".ljust(len(body)),
    }[fault]
    server.alter = lambda path, body: spoil(body) if b"PACK" in body else body
    with pytest.raises(QaplaError, match=r"hash|Could not download"):
        check_out(url, commit, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_repository_above_the_cache_is_not_taken_for_esp_idfs(quickly, chip_cache):
    subprocess.run(["git", "init", "--quiet", chip_cache], check=True)
    idf = esp_idf()
    assert subprocess.run(["git", "rev-parse"], cwd=idf.root, env=idf.environment).returncode


def test_the_users_own_is_found_without_the_path(quickly, fake_idf, monkeypatch):
    for name in ("MSYSTEM", "CFLAGS"):
        monkeypatch.setenv(name, "in the way")
    idf = esp_idf()
    assert qapla.setup() == {"version": "5.5.5", "folder": str(fake_idf), "users_own": True}
    assert idf.users_own and idf.root == fake_idf and quickly.log == []
    assert "esp tools" in shutil.which("cmake", path=idf.environment["PATH"])
    assert idf.environment["ESP_ROM_ELF_DIR"].endswith("esp-rom-elfs/1.0/")
    assert "in the way" not in idf.environment.values()


@pytest.mark.parametrize(
    ("fault", "message"),
    [((5, 5, 1), "version 5.5.1"), ((6, 0, 0), "version 6.0.0"), (None, "no Python environment")],
)
def test_an_unsuitable_one_is_named_and_left_alone(
    quickly, fake_idf, monkeypatch, capsys, fault, message
):
    if fault:
        made_up_idf.write_files(fake_idf, made_up_idf.sources({}, fault))
    else:
        monkeypatch.delenv("IDF_PYTHON_ENV_PATH")
    idf = esp_idf()
    assert message in capsys.readouterr().err and not idf.users_own
    assert idf.environment["IDF_PATH"] == str(idf.root) != str(fake_idf)


@pytest.mark.parametrize(
    ("computer", "build", "programs"),
    [
        ("Linux-aarch64", "linux-arm64", "bin"),
        ("Darwin-arm64", "macos-arm64", "CMake.app"),
        ("Windows-ARM64", "win64", "bin"),
    ],
)
def test_each_computer_gets_its_build(monkeypatch, computer, build, programs):
    version = {"name": "3", "status": "recommended"}
    for name in ("linux-amd64", "linux-arm64", "macos-arm64", "win64"):
        version[name] = {"url": f"x/{name}", "size": 1, "sha256": ""}
    entry = {"name": "cmake", "export_paths": [["bin"]], "export_vars": {}, "versions": [version]}
    entry["platform_overrides"] = [{"platforms": ["macos-arm64"], "export_paths": [["CMake.app"]]}]
    monkeypatch.setattr(release, "_computer", lambda: computer)
    tool = release._tool(entry)
    assert (tool.archive.name, tool.programs) == (build, Path("cmake/3", programs))


@pytest.mark.parametrize(
    ("user", "suits"), [("ann", True), ("Ann Lee", False), ("Zoë", False), ("a" * 30, False)]
)
def test_folders_that_esp_idf_cannot_use_on_windows(user, suits):
    assert installer.suits_windows(rf"C:\Users\{user}\AppData\Local\qapla\Cache") == suits


def test_such_a_folder_is_refused_by_name_if_it_was_asked_for(chip_cache, monkeypatch):
    monkeypatch.setenv("QAPLA_CACHE", str(chip_cache))
    monkeypatch.setattr(installer, "sys", type("Windows", (), {"platform": "win32"}))
    with pytest.raises(QaplaError, match=r"my caché.*no spaces"):
        installer.chip_cache_dir()


def test_the_downloaders_are_not_imported_until_they_are_needed():
    code = "import sys, qapla.board.chip; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"requests", "pooch", "dulwich"}.isdisjoint(imported)
