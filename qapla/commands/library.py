"""Writing the engine as a library for other people's projects."""

from collections.abc import Iterable
from importlib.metadata import distribution
from pathlib import Path

from qapla.data.text import load_corpus
from qapla.engine import HostEngine
from qapla.errors import QaplaError
from qapla.export import DEFAULT_PROFILE, EXPORT_FILES, MODEL_HEADER
from qapla.export.headers import TRAINED_HEADER, model_header, trained_header
from qapla.export.library import library_files
from qapla.files import write_bytes
from qapla.model.presets import QUICK
from qapla.prepare import prepare
from qapla.runs import Run
from qapla.written import Record, sha256


def library(
    directory: str | Path, run: Run | str | Path | None = None, *, overwrite: bool = False
) -> Path:
    """Write the library to `directory`. Its example generates with `run`'s model, or `quick`'s."""
    folder = Path(directory).expanduser().resolve()
    record = Record(folder)
    again = record.wrote(folder / "src/qapla.h")
    is_free = not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))
    if not (is_free or (again and overwrite)):
        raise QaplaError(
            f"{folder} is not an empty folder.\nName a new one"
            + (", or pass --overwrite to replace this library." if again else ".")
        )
    klingon = load_corpus()
    if run is None:
        recipe, corpus, weights = QUICK, klingon, HostEngine(QUICK, klingon).train().best_weights
    else:
        run = Run.of(run)
        recipe, corpus, weights = run.recipe, run.corpus, run.weights
        if recipe.head == "blend":
            raise QaplaError(
                f"{run.path} is a blend, which needs its whole text's counts beside its weights.\n"
                "Use a run of quick, classic or best."
            )
    untrained = model_header(prepare(QUICK, klingon).descriptor, DEFAULT_PROFILE)
    descriptor = prepare(recipe, corpus).descriptor
    trained = trained_header(descriptor, corpus.alphabet.characters, weights)
    files = library_files(
        {"train": {MODEL_HEADER: untrained}, "generate": {TRAINED_HEADER: trained}}
    )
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
