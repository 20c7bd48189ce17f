"""Finds the user's ESP-IDF, or installs the pinned release in the cache.

Every command imports this module, so only the steps that download import the slow `download`.
"""

import errno
import os
import platform
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from qapla.errors import QaplaError
from qapla.files import write_text
from qapla.progress import say
from qapla.resources import cache_dir
from qapla.toolchain import idf_release as release
from qapla.toolchain.idf_release import Unreachable
from qapla.toolchain.process import run

SOURCES_MB, PACKAGES_MB = 30, 20
UNPACKED_BYTES = 2 * 10**9  # with room for a build
# Windows limits a path to 260 characters, and the compiler and the build add up to 200.
LONGEST_ON_WINDOWS = 56

_PROGRAMS = ("xtensa-esp32s3-elf-gcc", "cmake", "ninja")
# Meant for another Python or for this computer's compiler, as conda sets them. idf.py does nothing
# at all where MSYSTEM is set, as in Git Bash.
_FOREIGN = re.compile(r"PYTHON(PATH|HOME)|(C|CXX|CPP|LD|ASM)FLAGS|CPATH|C_INCLUDE_PATH|MSYSTEM")
_PIP_OFFLINE = re.compile(r"connection broken|Could not fetch URL|timed out|HTTP error")
# pip reports a conflict when several releases of a package all depend on the missing one.
_PIP_LACKS = re.compile(
    r"(?:No matching distribution found for|depends on|Failed building wheel for) ([\w.-]+)"
)
_WITHOUT_IDF = "`qapla flash --image FILE` and the virtual board work without ESP-IDF."


class _Failed(QaplaError):
    """A command of the installation failed. The message quotes its errors, or its last lines."""

    def __init__(self, what: str, output: str) -> None:
        lines = output.strip().splitlines()
        errors = [line for line in lines if re.search(r"^ERROR: | depends on |Retrying", line)]
        excerpt = "".join(f"\n  {line.strip()[:200]}" for line in (errors or lines)[-6:])
        super().__init__(f"{what} failed:{excerpt}")
        self.output = output


class _Unsuitable(Exception):
    """Says why the user's ESP-IDF cannot build the firmware."""


@dataclass(frozen=True)
class EspIdf:
    root: Path
    version: str
    python: Path
    environment: Mapping[str, str]
    users_own: bool

    @property
    def command(self) -> list[str]:
        return [str(self.python), str(self.root / "tools" / "idf.py")]


def esp_idf() -> EspIdf:
    """An ESP-IDF that is ready to build. The first call may download it."""
    if root := os.environ.get("IDF_PATH"):
        try:
            return _users_own(Path(root))
        except _Unsuitable as reason:
            say(f"{reason} qapla will use its own copy, and leave yours unchanged.")
    return _install()


def chip_cache_dir(*parts: str) -> Path:
    """A folder in the cache or, where Windows could not build there, in C:\\qapla-cache."""
    root = cache_dir()
    if sys.platform == "win32" and not suits_windows(str(root)):
        if os.environ.get("QAPLA_CACHE"):
            raise QaplaError(
                f"ESP-IDF cannot build in {root}: on Windows it needs a short path of English "
                "letters and digits, with no spaces or brackets.\n"
                "Set QAPLA_CACHE to such a folder, as in C:\\qapla-cache, or leave it unset."
            )
        root = Path(root.anchor, "qapla-cache")
    folder = root.joinpath(*parts)
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def suits_windows(path: str) -> bool:
    return len(path) <= LONGEST_ON_WINDOWS and bool(re.fullmatch(r"[\w:\\.-]+", path, re.ASCII))


def _users_own(root: Path) -> EspIdf:
    """The ESP-IDF that IDF_PATH names, even if activating a venv has taken it off the PATH."""
    version = _usable_version(root)
    tools = Path(os.environ.get("IDF_TOOLS_PATH") or Path.home() / ".espressif")
    venv = os.environ.get("IDF_PYTHON_ENV_PATH") or max(
        tools.glob("python_env/idf5.5_*"), default=tools
    )
    python = python_in(Path(venv))
    environment = _exported_environment(root, tools, Path(venv), os.environ)
    missing = [name for name in _PROGRAMS if not shutil.which(name, path=environment["PATH"])]
    if missing := missing if python.is_file() else ["Python environment", *missing]:
        raise _Unsuitable(f"The ESP-IDF in {root} has no {', '.join(missing)}.")
    return EspIdf(root, version, python, environment, users_own=True)


def _usable_version(root: Path) -> str:
    file = root / "tools/cmake/version.cmake"
    if not file.is_file():
        raise _Unsuitable(f"IDF_PATH is {root}, and there is no ESP-IDF there.")
    parts = re.findall(r"set\(IDF_VERSION_[A-Z]+ (\d+)\)", file.read_text(encoding="utf-8"))
    version = ".".join(parts)
    if not release.OLDEST_USABLE <= tuple(map(int, parts)) < release.FIRST_UNUSABLE:
        oldest = ".".join(map(str, release.OLDEST_USABLE))
        raise _Unsuitable(
            f"The ESP-IDF in {root} is version {version}, and the firmware needs {oldest} or a "
            "later 5.5."
        )
    return version


def python_in(venv: Path) -> Path:
    return venv / ("Scripts/python.exe" if os.name == "nt" else "bin/python")


def _exported_environment(
    root: Path, tools: Path, venv: Path, inherited: Mapping[str, str]
) -> dict[str, str]:
    """The environment that ESP-IDF's export script would set up."""
    environment = {name: value for name, value in inherited.items() if not _FOREIGN.fullmatch(name)}
    path = [python_in(venv).parent]
    for tool in release.listed_tools(root):
        # install.sh adds the folder `tools`; Espressif's Installation Manager does not.
        for base in (tools / "tools", tools):
            if (base / tool.programs).is_dir():
                path.append(base / tool.programs)
                for name, value in tool.variables.items():
                    environment[name] = value.replace("${TOOL_PATH}", str(base / tool.folder))
    return environment | {
        "PATH": os.pathsep.join([*map(str, path), inherited.get("PATH", os.defpath)]),
        "IDF_PATH": str(root),
        "IDF_TOOLS_PATH": str(tools),
        "IDF_PYTHON_ENV_PATH": str(venv),
        "IDF_TARGET": "esp32s3",
        "ESP_IDF_VERSION": release.VERSION.rpartition(".")[0],
        "PYTHONUTF8": "1",
    }


def _install() -> EspIdf:
    """Run the steps that are not done yet, so that an interrupted installation resumes."""
    home = chip_cache_dir(f"idf-{release.VERSION}")
    # The Python packages come first: they are small, and do not exist for every Python.
    # Sources and tools may be copied from another computer, but a venv is tied to its folder.
    steps = {
        "python": (_install_python, repr((release.IDF, release.PYTHON_LIMITS, str(home)))),
        "sources": (_install_sources, repr((release.IDF, release.LITTLEFS))),
        "tools": (_install_tools, repr((release.IDF, release.TOOLS))),
    }
    python = python_in(home / "python")

    def is_done(name: str) -> bool:
        marker = home / f"{name}.done"
        return marker.is_file() and marker.read_text(encoding="utf-8") == steps[name][1]

    with _explaining_errors(home), _locked(home):
        if not python.is_file():  # the Python that the venv was made from has been removed
            (home / "python.done").unlink(missing_ok=True)
        if not is_done("sources"):
            _plan(home)
        for name, (step, inputs) in steps.items():
            if not is_done(name):
                step(home)
                write_text(home / f"{name}.done", inputs)
    return EspIdf(home / "sources", release.VERSION, python, _environment(home), users_own=False)


def _plan(home: Path) -> None:
    """Fetch the lists of tools and packages, announce the download, and check the disk space."""
    from qapla.toolchain.download import check_out

    say(f"Building for the chip needs ESP-IDF {release.VERSION}. Installing it in {home}")
    lists = (release.TOOLS_FILE, release.REQUIREMENTS_FILE)
    check_out(*release.IDF, home / "sources", lambda path: path in lists)
    sizes = {tool.name: tool.archive.size for tool in release.listed_tools(home / "sources")}
    parts = {"Python packages": PACKAGES_MB * 1e6, "ESP-IDF's sources": SOURCES_MB * 1e6, **sizes}
    listed = ", ".join(f"{name} {size / 1e6:.1f}" for name, size in parts.items())
    say(f"That downloads about {sum(parts.values()) / 1e6:.0f} MB: {listed}.")
    free, needed = shutil.disk_usage(home).free, sum(sizes.values()) + UNPACKED_BYTES
    if free < needed:
        raise OSError(
            errno.ENOSPC, f"it needs {needed / 1e9:.1f} GB, and {free / 1e9:.1f} are free"
        )


def _install_python(home: Path) -> None:
    say("Installing ESP-IDF's Python packages in a virtual environment of their own.")
    venv, wheels = home / "python", home / "wheels"
    _run("Creating a virtual environment", home, sys.executable, "-m", "venv", "--clear", venv)

    def pip(*arguments: str | Path) -> None:
        command = ["-m", "pip", "--disable-pip-version-check", "--no-input"]
        packages = ["-r", str(home / "sources" / release.REQUIREMENTS_FILE), *release.PYTHON_LIMITS]
        _run("pip", home, python_in(venv), *command, *arguments, *packages)

    # The wheels are kept, so that a copy of this folder installs without a network.
    from_wheels = ("install", "--no-index", "--find-links", wheels)
    with suppress(_Failed):
        pip(*from_wheels)
        return
    if os.environ.get("QAPLA_OFFLINE"):
        raise Unreachable("QAPLA_OFFLINE is set, so ESP-IDF's Python packages were not downloaded.")
    try:
        pip("wheel", "--prefer-binary", "--wheel-dir", wheels)
    except _Failed as failure:
        raise _explain_pip(failure) from None
    pip(*from_wheels)


def _explain_pip(failure: _Failed) -> QaplaError:
    """pip also says "No matching distribution" when it is offline, so rule that out first."""
    output = failure.output
    if "Collecting" not in output or _PIP_OFFLINE.search(output):
        return Unreachable(f"Could not download ESP-IDF's Python packages. {failure}")
    if not (package := _PIP_LACKS.search(output)):
        return failure
    return QaplaError(
        f"ESP-IDF needs the package {package[1]}, which pip cannot install for Python "
        f"{platform.python_version()} on {sysconfig.get_platform()}. {failure}\n"
        "Install qapla under Python 3.11 to 3.14, and try again. On Windows choose Python's x64 "
        f"build, which also runs on ARM computers.\n{_WITHOUT_IDF}"
    )


def _install_sources(home: Path) -> None:
    from qapla.toolchain.download import check_out

    say("Downloading ESP-IDF's sources.")
    sources = home / "sources"
    check_out(*release.IDF, sources, release.is_needed)
    check_out(*release.LITTLEFS, sources / release.LITTLEFS_FOLDER)
    write_text(sources / "version.txt", f"v{release.VERSION}\n")


def _install_tools(home: Path) -> None:
    from qapla.toolchain.download import download

    # idf_tools.py's own download has no timeout, but it uses any archive that it finds in `dist`.
    for tool in release.listed_tools(home / "sources"):
        download(tool.archive, home / "dist")
    say("Unpacking the compiler. This takes a minute or two.")
    # It would mistake a half-unpacked tool for an installed one.
    shutil.rmtree(home / "tools", ignore_errors=True)
    script = home / "sources/tools/idf_tools.py"
    options = ["--non-interactive", "install", "--targets=esp32s3", *release.TOOLS]
    _run("Unpacking ESP-IDF's tools", home, sys.executable, script, *options)
    shutil.rmtree(home / "dist", ignore_errors=True)


def _environment(home: Path) -> dict[str, str]:
    """Nothing is inherited from another ESP-IDF that is active in this shell."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("IDF_")}
    return _exported_environment(home / "sources", home, home / "python", inherited) | {
        "IDF_COMPONENT_MANAGER": "0",
        "IDF_SKIP_CHECK_SUBMODULES": "1",
        "IDF_PYTHON_CHECK_CONSTRAINTS": "no",
        "GIT_CEILING_DIRECTORIES": str(home),  # the build asks Git, and may lie in a repository
    }


def _run(what: str, home: Path, *command: str | Path) -> None:
    status, output = run(command, _environment(home))
    if status and f"[Errno {errno.ENOSPC}]" in output:
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    if status:
        raise _Failed(what, output)


@contextmanager
def _locked(home: Path) -> Iterator[None]:
    lock = FileLock(home / "lock")
    try:
        held = lock.acquire(timeout=1)
    except Timeout:
        say("Waiting for another qapla, which is installing ESP-IDF.")
        held = lock.acquire()
    with held:
        yield


@contextmanager
def _explaining_errors(home: Path) -> Iterator[None]:
    try:
        yield
    except Unreachable as error:
        raise QaplaError(
            f"{error}\n"
            "Connect and try again: the installation resumes. Or run `qapla setup` on a "
            f"connected computer with the same system and Python, and copy its folder to {home}\n"
            f"{_WITHOUT_IDF}"
        ) from None
    except OSError as error:
        raise QaplaError(
            f"ESP-IDF could not be installed in {home}: {error.strerror or error}.\n"
            "Free some space there, or set QAPLA_CACHE to another folder, and try again."
        ) from None
