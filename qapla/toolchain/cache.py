"""A cache of build products, each stored under the hash of its inputs."""

import functools
import hashlib
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from qapla.files import replacing
from qapla.progress import progress
from qapla.resources import cache_dir


def cached(key: Sequence[object], name: str, make: Callable[[Path], object]) -> Path:
    """The file that `make` writes for this key, made once however many processes ask.

    A damaged file is made again, because loading half a library would crash the caller.
    """
    path = _place(key, name)
    if not _is_valid(path):
        with FileLock(cache_dir("locks") / path.name[:2]):
            if not _is_valid(path):
                with replacing(path) as scratch:
                    make(scratch)
                    _checksum_file(path).write_bytes(_fingerprint(scratch))
    return path


def _place(key: Sequence[object], name: str) -> Path:
    digest = hashlib.sha256(repr(list(key)).encode()).hexdigest()[:24]
    return cache_dir("build") / f"{digest}-{name}"


def _checksum_file(path: Path) -> Path:
    return path.with_name(f"{path.name}.sha256")


def _fingerprint(path: Path) -> bytes:
    return f"{hashlib.sha256(path.read_bytes()).hexdigest()} {os.access(path, os.X_OK)}".encode()


def _is_valid(path: Path) -> bool:
    try:
        return _checksum_file(path).read_bytes() == _fingerprint(path)
    except OSError:
        return False


def source_hashes(sources: Sequence[Path], folders: Sequence[Path]) -> list[str]:
    """For each source, a hash of its text and of every "header" that it includes, at any depth."""

    @functools.cache  # most headers are reached from most sources
    def read(path: Path) -> tuple[bytes, list[Path]]:
        text, headers = path.read_bytes(), []
        for line in text.splitlines():
            if line.startswith(b'#include "'):
                name = line.split(b'"')[1].decode()
                places = (folder / name for folder in (path.parent, *folders))
                headers += [place.resolve() for place in places if place.is_file()][:1]
        return hashlib.sha256(text).digest(), headers

    def covering(source: Path) -> str:
        reached = [source.resolve()]
        for path in reached:
            reached += [header for header in read(path)[1] if header not in reached]
        return hashlib.sha256(b"".join(read(path)[0] for path in reached)).hexdigest()

    return [covering(source) for source in sources]


def compile_all(
    sources: Sequence[Path],
    folders: Sequence[Path],
    toolchain: Sequence[object],
    compile_one: Callable[[Path, Path], object],
) -> list[Path]:
    """Object files for `sources`. `toolchain` names the compiler and flags of `compile_one`."""
    hashes = zip(sources, source_hashes(sources, folders), strict=True)
    keys = {source: [*toolchain, digest] for source, digest in hashes}
    objects = {source: _place(key, f"{source.stem}.o") for source, key in keys.items()}

    def build(source: Path) -> None:
        cached(keys[source], f"{source.stem}.o", lambda target: compile_one(source, target))

    if missing := [source for source, path in objects.items() if not _is_valid(path)]:
        with (
            progress(len(missing), "compiling the firmware", "file") as bar,
            ThreadPoolExecutor(os.cpu_count()) as pool,
        ):
            for _ in pool.map(build, missing):
                bar.update()
    return [objects[source] for source in sources]
