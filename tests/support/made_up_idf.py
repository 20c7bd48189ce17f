"""A made-up release of ESP-IDF, and a server on loopback that publishes it as GitHub would."""

import hashlib
import io
import json
import shutil
import subprocess
import sys
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from qapla.resources import firmware_dir

PROGRAMS = {
    "xtensa-esp-elf": "bin/xtensa-esp32s3-elf-gcc",
    "esp-rom-elfs": "bin/rom.elf",
    "cmake": "bin/cmake",
    "ninja": "bin/ninja",
}

# Like the real one, it takes any folder that exists for an installed tool.
IDF_TOOLS = b"""import os, sys, tarfile
from pathlib import Path
home = Path(os.environ["IDF_TOOLS_PATH"])
for name in sys.argv[4:]:
    if not (home / "tools" / name / "1.0").exists():
        tarfile.open(home / "dist" / f"{name}.tar").extractall(home / "tools" / name / "1.0")
"""


def sources(downloads, version=(5, 5, 5)):
    tools = [
        {
            "name": name,
            "export_paths": [["bin"]],
            "export_vars": {"ESP_ROM_ELF_DIR": "${TOOL_PATH}/"} if name == "esp-rom-elfs" else {},
            "versions": [{"name": "1.0", "status": "recommended", "any": downloads.get(name)}],
        }
        for name in PROGRAMS
    ]
    parts = zip(("MAJOR", "MINOR", "PATCH"), version, strict=True)
    cmake = "".join(f"set(IDF_VERSION_{part} {number})\n" for part, number in parts)
    return {
        "tools/cmake/version.cmake": cmake.encode(),
        "tools/tools.json": json.dumps({"tools": tools}).encode(),
        "tools/idf.py": Path(__file__).with_name("fake_idf.py").read_bytes(),
        "tools/idf_tools.py": IDF_TOOLS,
        "tools/requirements/requirements.core.txt": b"made-up\n",
    }


def write_files(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
        (root / name).chmod(0o755)


@pytest.fixture
def chip_cache(tmp_path, monkeypatch):
    """A cache of its own for ESP-IDF, while the host's builds stay shared."""
    folder = tmp_path / "my caché"
    folder.mkdir()
    monkeypatch.setattr("qapla.toolchain.esp_idf.cache_dir", lambda: folder)
    return folder


@pytest.fixture
def fake_idf(tmp_path, chip_cache, monkeypatch):
    """The user's own ESP-IDF. It compiles nothing, and its tools are not on the PATH."""
    root, tools = tmp_path / "esp idf", tmp_path / "esp tools"
    write_files(root, sources({}))
    for name, program in PROGRAMS.items():
        write_files(tools / "tools" / name / "1.0", {program: b"#!/bin/sh\n"})
    monkeypatch.setenv("IDF_PATH", str(root))
    monkeypatch.setenv("IDF_TOOLS_PATH", str(tools))
    monkeypatch.setenv("IDF_PYTHON_ENV_PATH", sys.prefix)
    return root


@pytest.fixture
def own_firmware(tmp_path, monkeypatch):
    copy = tmp_path / "firmware"
    shutil.copytree(firmware_dir(), copy, ignore=shutil.ignore_patterns("build", "managed_*"))
    monkeypatch.setattr("qapla.toolchain.idf_build.firmware_dir", lambda: copy)
    return copy


def tool_archive(program):
    data = b"#!/bin/sh\n" + b"#" * 300_000
    member, buffer = tarfile.TarInfo(program), io.BytesIO()
    member.size, member.mode = len(data), 0o755
    with tarfile.open(fileobj=buffer, mode="w") as archive:
        archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def wheel(name, version, requires):
    buffer, info = io.BytesIO(), f"{name}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [f"Requires-Dist: {other}" for other in requires]
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{info}/METADATA", "\n".join(metadata))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return buffer.getvalue()


class Server(ThreadingHTTPServer):
    """Serves `files`, and the repositories under `folder` through the real `git upload-pack`."""

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.url = folder, f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.log = []  # (path, the request's body)
        self.alter = lambda path, body: body  # less than was promised cuts the connection

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def publish(self, name, data):
        self.files[f"/{name}"] = data
        digest = hashlib.sha256(data).hexdigest()
        return {"url": f"{self.url}/{name}", "size": len(data), "sha256": digest}

    def publish_package(self, name, versions=("1.0",), requires=(), tag="py3-none-any"):
        """As a package index would."""
        links = ""
        for version in versions:
            file = f"{name}-{version}-{tag}.whl"
            links += f'<a href="{self.publish(file, wheel(name, version, requires))["url"]}"></a>'
        self.publish(f"{name.replace('_', '-')}/", links.encode())

    def commit(self, name, files, submodules=None):
        """The repository's address and commit. Submodules are (name, commit), by path."""
        root = self.folder / name

        def git(*words):
            identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
            return subprocess.check_output(["git", *identity, "-C", root, *words], text=True)

        listing = "".join(
            f'[submodule "{path}"]\n\tpath = {path}\n\turl = ../../{other}\n'
            for path, (other, _) in (submodules or {}).items()
        )
        write_files(root, files | ({".gitmodules": listing.encode()} if listing else {}))
        git("init", "--quiet")
        git("add", "--force", ".")
        for path, (_, commit) in (submodules or {}).items():
            git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
        git("commit", "--quiet", "--no-gpg-sign", "--message", "Release")
        return f"{self.url}/{name}", git("rev-parse", "HEAD").strip()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.log.append((self.path, b""))
        repository, is_git, _ = self.path.partition("/info/refs")
        if is_git:
            self._upload_pack(repository, "advertisement", b"", "--advertise-refs")
        elif self.path in self.server.files:
            self._reply(self.server.files[self.path], "text/html")  # as pip asks of an index
        else:
            self.send_error(404)

    def do_POST(self):
        request = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.log.append((self.path, request))
        self._upload_pack(self.path.removesuffix("/git-upload-pack"), "result", request)

    def _upload_pack(self, repository, kind, request, *options):
        command = ["git", "-c", "uploadpack.allowFilter=true", "upload-pack", "--stateless-rpc"]
        command += [*options, self.server.folder / repository[1:]]
        protocol = {"GIT_PROTOCOL": self.headers["Git-Protocol"]}
        result = subprocess.run(command, input=request, env=protocol, capture_output=True)
        self._reply(result.stdout, f"application/x-git-upload-pack-{kind}")

    def _reply(self, body, content_type):
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(self.server.alter(self.path, body))

    def log_message(self, *_):
        pass
