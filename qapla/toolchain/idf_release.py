"""The pinned release of ESP-IDF: the sources, tools and packages that the firmware needs."""

import json
import platform
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qapla.errors import QaplaError

VERSION = "5.5.5"
OLDEST_USABLE, FIRST_UNUSABLE = (5, 5, 2), (5, 6, 0)

# The tag v5.5.5. Its id covers the submodules, and tools/tools.json with the tools' SHA-256.
IDF = ("https://github.com/espressif/esp-idf.git", "b774170ff46c393eeb5e495ea37936038d3f4f4f")
# The version that the port's idf_component.yml names: with it here, no build needs the network.
LITTLEFS = (
    "https://github.com/joltwallet/esp_littlefs.git",
    "bde79e13be971a1f06d5e5f55e6f3e8568fa32b5",
)
LITTLEFS_FOLDER = "components/joltwallet__littlefs"

TOOLS_FILE = "tools/tools.json"
REQUIREMENTS_FILE = "tools/requirements/requirements.core.txt"

TOOLS = ("xtensa-esp-elf", "esp-rom-elfs", "cmake", "ninja")

# Espressif's own constraints file changes over time, so no hash could verify it. These are the
# release series that the firmware was linked with, for the packages that a build runs.
PYTHON_LIMITS = (
    "click~=8.1.8",
    "esp-idf-kconfig~=2.5",
    "esptool~=4.12",
    "pyelftools<1",
    "pyparsing~=3.2.5",
)

_UNUSED = re.compile(
    r"""(docs|examples|\.\w+)/ | .*/(test_apps|host_test)/
    | components/soc/esp32(?!s3/)\w*/  # other chips' registers
    | components/mqtt/  # stops any build if its submodule is missing
    | components/(  # submodules of components that are not in the build
        bt/.*/(lib|lib_esp32\w*|\w+-bt-lib|nimble) | cmock/CMock | esp_(coex|phy|wifi)/lib
        | json/cJSON | lwip/lwip | openthread/(lib|openthread)
        | protobuf-c/protobuf-c | spiffs/spiffs | unity/unity
    )$""",
    re.VERBOSE,
)

# Espressif's names for the builds that a computer can run, best first.
_BUILDS = {
    "Linux-x86_64": ("linux-amd64",),
    "Linux-aarch64": ("linux-arm64",),
    "Darwin-x86_64": ("macos",),
    "Darwin-arm64": ("macos-arm64",),
    "Windows-AMD64": ("win64",),
    "Windows-ARM64": ("win-arm64", "win64"),
}


class Unreachable(QaplaError):
    """A server cannot be reached, or refuses the request."""


@dataclass(frozen=True)
class Archive:
    url: str
    name: str
    size: int
    sha256: str


@dataclass(frozen=True)
class Tool:
    name: str
    folder: Path  # relative to the folder of all tools, as is `programs`
    programs: Path
    variables: dict[str, str]  # for the environment; ${TOOL_PATH} stands for the folder
    downloads: dict[str, Any]

    @property
    def archive(self) -> Archive:
        for build in (*_builds(), "any"):
            if found := self.downloads.get(build):
                name = found.get("rename_dist") or found["url"].rpartition("/")[2]
                return Archive(found["url"], name, found["size"], found["sha256"])
        raise QaplaError(
            f"qapla cannot install {self.name} on this kind of computer ({_computer()}).\n"
            "Install ESP-IDF 5.5 yourself and run its export script, or use `qapla flash --image`."
        )


def is_needed(path: str) -> bool:
    return not _UNUSED.match(path)


def listed_tools(idf: Path) -> list[Tool]:
    """The compiler and build tools that the ESP-IDF in this folder recommends."""
    listing = json.loads((idf / TOOLS_FILE).read_text(encoding="utf-8"))
    return [_tool(entry) for entry in listing["tools"] if entry["name"] in TOOLS]


def _tool(entry: dict[str, Any]) -> Tool:
    for override in entry.get("platform_overrides", ()):
        if set(_builds()[:1]) & set(override["platforms"]):
            entry = entry | override
    version = next(one for one in entry["versions"] if one["status"] == "recommended")
    folder = Path(entry["name"], version["name"])
    programs = folder.joinpath(*entry["export_paths"][0])
    return Tool(entry["name"], folder, programs, entry["export_vars"], version)


def _computer() -> str:
    return f"{platform.system()}-{platform.machine()}"


def _builds() -> tuple[str, ...]:
    return _BUILDS.get(_computer(), ())
