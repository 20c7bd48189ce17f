"""Writing copies for a user's own work: the notebooks, and the engine as a library."""

from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path
from typing import Annotated

from typer import Argument

from qapla.engine.export import EXPORT_FILES, MODEL_HEADER, model_header, prepare
from qapla.engine.memory import DEFAULT_PROFILE
from qapla.engine.package import library_files
from qapla.errors import QaplaError
from qapla.files import Record, sha256, write_bytes
from qapla.model.presets import QUICK
from qapla.options import flag
from qapla.runs import Run
from qapla.tasks import TASKS
from qapla.tasks.text.klingon import klingon_corpus


def init(
    directory: Annotated[
        str | Path, Path, Argument(metavar="DIR", help="The workspace, new or existing.")
    ],
    *,
    overwrite: Annotated[bool, flag(None, "Start again with blank exercises.")] = False,
) -> Path:
    """Copy the notebooks into a workspace, or update them there and keep your answers."""
    from qapla.chain.workspace import init_workspace  # jupytext is slow to import

    return init_workspace(directory, overwrite)


def library(
    directory: Annotated[str | Path, Path, Argument(metavar="DIR", help="A new or empty folder.")],
    run: Annotated[
        Run | str | Path | None, Path, flag("RUN", "The trained model to include.", "--from")
    ] = None,
    *,
    overwrite: Annotated[bool, flag(None, "Replace an earlier library.")] = False,
) -> Path:
    """Write the engine as a library for Arduino, PlatformIO and ESP-IDF, with examples."""
    folder = Path(directory).expanduser().resolve()
    record = Record(folder)
    again = record.wrote(folder / "src/qapla.h")
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (is_free or (again and overwrite)):
        raise QaplaError(
            f"{folder} is not an empty folder.\nName a new one"
            + (", or pass --overwrite to replace this library." if again else ".")
        )
    headers = {}
    if run is not None:
        run = Run.of(run)
        headers[run.task.sketch] = run.task.sketch_headers(run)
    for task in TASKS:
        if task.sketch and task.sketch not in headers:
            headers[task.sketch] = task.sketch_headers(None)
    untrained = model_header(prepare(QUICK, klingon_corpus()).descriptor, DEFAULT_PROFILE)
    headers |= {"train": {MODEL_HEADER: untrained}, "watch": {}, "sleep": {}, "field": {}}
    files = library_files(headers)
    files["LICENSE"] = distribution("qapla").read_text("licenses/LICENSE") or ""
    contents = {folder / name: text.encode() for name, text in files.items()}
    record.refuse_collisions(contents)
    record.remove(_earlier_library(record, files))
    record.add({path: sha256(data) for path, data in contents.items()})
    record.save()
    for path, data in contents.items():
        write_bytes(path, data)
    return folder


def _earlier_library(record: Record, files: Iterable[str]) -> list[Path]:
    """Its files, with any source that this release lacks and a build would still compile.

    The record also lists any run, sweep or export that was given the same folder.
    """
    tops = {Path(name).parts[0] for name in files}
    exports = {record.folder / top / name for top in tops for name in EXPORT_FILES}
    ours = (path for path in record.files() if path.relative_to(record.folder).parts[0] in tops)
    return [path for path in ours if path not in exports]
