"""Verified downloads: the files of a Git commit with dulwich, and archives with pooch."""

import os
import stat
import time
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import TypeVar
from urllib.parse import urljoin

import requests
from dulwich.client import HTTPProxyUnauthorized, HTTPUnauthorized, Urllib3HttpGitClient
from dulwich.config import ConfigFile, parse_submodules
from dulwich.errors import ChecksumMismatch, GitProtocolError, NotGitRepository
from dulwich.object_store import iter_tree_contents
from dulwich.objects import S_ISGITLINK, Blob, Commit, ObjectID
from dulwich.repo import MemoryRepo

from qapla.errors import QaplaError
from qapla.progress import progress
from qapla.toolchain.idf_release import Archive, Unreachable

TIMEOUT_SECONDS = 60
RETRY_PAUSES = (1.0, 4.0, 15.0)  # seconds
BATCH_FILES = 500  # the most that an interruption loses

_NETWORK_ERRORS = (
    requests.RequestException,
    GitProtocolError,
    NotGitRepository,
    HTTPUnauthorized,
    HTTPProxyUnauthorized,
)
# pooch reports a wrong hash as a ValueError. dulwich may raise any of these for a damaged pack.
_CONTENT_ERRORS = (ValueError, KeyError, AssertionError, ChecksumMismatch, zlib.error)

_T = TypeVar("_T")


def download(archive: Archive, folder: Path) -> None:
    """Put the archive in `folder`, unless a valid copy is there already."""
    import pooch  # importing it prints a warning in a notebook that has no widgets

    path = folder / archive.name
    if path.is_file() and pooch.file_hash(path) == archive.sha256:
        return

    def attempt() -> None:
        with progress(archive.size, archive.name, "B") as bar:
            downloader = pooch.HTTPDownloader(bar, 1 << 16, timeout=TIMEOUT_SECONDS)
            pooch.retrieve(archive.url, archive.sha256, archive.name, folder, downloader=downloader)

    pooch.get_logger().setLevel("WARNING")
    try:
        _with_retries(archive.url, attempt)
    except Unreachable as error:
        raise Unreachable(f"{error} You can also download it yourself, to {path}") from error


def check_out(
    url: str, commit: str, folder: Path, wanted: Callable[[str], bool] = lambda path: True
) -> None:
    """Write the commit's files and submodules whose paths are `wanted`, without needing Git.

    Git names each object by its hash, so the commit's id verifies every file. Files that are
    already correct are not fetched again.
    """
    listing = _fetch(url, [commit_id := ObjectID(commit.encode())], depth=1)
    root = listing[commit_id]
    assert isinstance(root, Commit)
    missing, submodules = [], {}
    for entry in iter_tree_contents(listing.object_store, root.tree):
        path = folder / (name := entry.path.decode())
        if S_ISGITLINK(entry.mode) and wanted(name):
            submodules[name] = entry.sha.decode()
        elif stat.S_ISREG(entry.mode) and (wanted(name) or name == ".gitmodules"):
            is_correct = path.is_file() and Blob.from_string(path.read_bytes()).id == entry.sha
            missing += [] if is_correct else [(path, entry)]

    with progress(len(missing), PurePosixPath(url).stem, "file") as bar:
        for start in range(0, len(missing), BATCH_FILES):
            batch = missing[start : start + BATCH_FILES]
            blobs = _fetch(url, sorted({entry.sha for _, entry in batch}))
            for path, entry in batch:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(blobs[entry.sha].as_raw_string())
                path.chmod(stat.S_IMODE(entry.mode))
            bar.update(len(batch))

    if submodules and (folder / ".gitmodules").is_file():
        for place, address, _ in parse_submodules(ConfigFile.from_path(folder / ".gitmodules")):
            if (name := place.decode()) in submodules:
                check_out(urljoin(f"{url}/", address.decode()), submodules[name], folder / name)


def _fetch(url: str, wants: list[ObjectID], depth: int | None = None) -> MemoryRepo:
    """A partial clone of these objects. A commit comes with its trees, but not with its files."""
    # Use the proxy and certificates that requests would: Python on macOS may have no others.
    config = ConfigFile()
    certificates = os.environ.get("REQUESTS_CA_BUNDLE") or requests.utils.DEFAULT_CA_BUNDLE_PATH
    config.set("http", "sslCAInfo", certificates)
    if proxy := requests.utils.select_proxy(url, requests.utils.get_environ_proxies(url)):
        config.set("http", "proxy", proxy)

    def attempt() -> MemoryRepo:
        client = Urllib3HttpGitClient(url, config=config, timeout=TIMEOUT_SECONDS, thin_packs=False)
        clone = MemoryRepo()
        client.fetch(
            url,
            clone,
            lambda refs, depth=None: wants,
            depth=depth,
            ref_prefix=[b"HEAD"],  # GitHub would also list every pull request
            filter_spec=b"blob:none",
        )
        if not all(want in clone.object_store for want in wants):
            raise ValueError("other objects arrived")
        return clone

    return _with_retries(url, attempt)


def _with_retries(url: str, attempt: Callable[[], _T]) -> _T:
    if os.environ.get("QAPLA_OFFLINE"):
        raise Unreachable(f"QAPLA_OFFLINE is set, so {url} was not downloaded.")
    for pause in (0.0, *RETRY_PAUSES):
        time.sleep(pause)
        try:
            return attempt()
        except _NETWORK_ERRORS as error:
            failure = error
        except _CONTENT_ERRORS as error:
            raise QaplaError(
                f"The download from {url} does not match its published hash, and was discarded.\n"
                "Try again. If it happens twice, a proxy or a login page is changing it."
            ) from error
    cause = str(failure)[-200:] or type(failure).__name__
    raise Unreachable(f"Could not download {url} ({cause}).") from failure
