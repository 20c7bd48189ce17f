"""Build products, kept under the hash of all that went into them."""

import hashlib
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from filelock import FileLock

from qapla.files import replacing
from qapla.resources import cache_dir

_INCLUDE = re.compile(rb'^\s*#\s*include\s+"([^"]+)"', re.MULTILINE)


def cached(key: Sequence[object], name: str, make: Callable[[Path], object]) -> Path:
    """The file that `make` writes for this key, made once however many processes ask."""
    digest = hashlib.sha256(repr(list(key)).encode()).hexdigest()[:24]
    path = cache_dir("build") / f"{digest}-{name}"
    if not path.exists():
        with FileLock(cache_dir("locks") / digest[:2]):
            if not path.exists():
                with replacing(path) as scratch:
                    make(scratch)
    return path


def source_hash(source: Path, folders: Sequence[Path]) -> str:
    """Covers the file and every "header" that it reaches, wherever those happen to lie."""
    digest, pending, seen = hashlib.sha256(), [source], set()
    while pending:
        path = pending.pop().resolve()
        if path in seen:
            continue
        seen.add(path)
        text = path.read_bytes()
        digest.update(hashlib.sha256(text).digest())
        for name in _INCLUDE.findall(text):
            places = (folder / name.decode() for folder in (path.parent, *folders))
            pending += [place for place in places if place.is_file()][:1]
    return digest.hexdigest()


def compile_all(
    sources: Sequence[Path],
    folders: Sequence[Path],
    toolchain: Sequence[object],
    compile_one: Callable[[Path, Path], object],
) -> list[Path]:
    """Object files for `sources`. `toolchain` names the compiler and flags of `compile_one`."""

    def object_for(source: Path) -> Path:
        key = [*toolchain, source_hash(source, folders)]
        return cached(key, f"{source.stem}.o", lambda target: compile_one(source, target))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(object_for, sources))
