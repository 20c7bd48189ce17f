"""constraints.txt, and the systems and Pythons that it is for."""

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from qapla.resources import checkout_dir

PINS_FILE = checkout_dir() / "constraints.txt"
PYTHONS = ("3.11", "3.12", "3.13", "3.14", "3.15")
# By uv's name: sys_platform, platform_system, os_name and platform_machine
PLATFORMS = {
    "x86_64-manylinux_2_28": ("linux", "Linux", "posix", "x86_64"),
    "aarch64-manylinux_2_28": ("linux", "Linux", "posix", "aarch64"),
    "x86_64-apple-darwin": ("darwin", "Darwin", "posix", "x86_64"),
    "aarch64-apple-darwin": ("darwin", "Darwin", "posix", "arm64"),
    "x86_64-pc-windows-msvc": ("win32", "Windows", "nt", "AMD64"),
    "aarch64-pc-windows-msvc": ("win32", "Windows", "nt", "ARM64"),
}


def environment(platform, python):
    keys = ("sys_platform", "platform_system", "os_name", "platform_machine")
    versions = {"python_version": python, "python_full_version": f"{python}.0"}
    return dict(zip(keys, PLATFORMS[platform], strict=True)) | versions


def applying(lines, where):
    """The requirements whose markers hold there, each with its name."""
    found = (Requirement(line) for line in lines if not line.startswith("#"))
    return [
        (canonicalize_name(r.name), r) for r in found if not r.marker or r.marker.evaluate(where)
    ]


def pins(where):
    found = applying(PINS_FILE.read_text("utf-8").splitlines(), where)
    assert len(found) == len(dict(found)), "a package is pinned twice"
    return {name: str(pin.specifier).removeprefix("==") for name, pin in found}
