"""A run, resolved once: its recipe, examples, board and folder, checked before anything changes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from qapla.board import STANDINS, NoAnswer, connect, find_port
from qapla.board.chip import Display, Rewiring, Wiring
from qapla.board.chip.flashing import ASK_SECONDS
from qapla.board.results import OldFirmware
from qapla.commands.starting import files_read, start_from
from qapla.engine.examples import Examples
from qapla.engine.export import Export, prepare
from qapla.engine.init import Init
from qapla.engine.memory import require_room_for_init
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.options import DATA, INPUTS, WIRING, Options, flag_of, parse_assignments, sources
from qapla.progress import say, working
from qapla.runs import Run, names
from qapla.runs.claim import Claim
from qapla.runs.manifest import stored_identity
from qapla.runs.run import read_examples
from qapla.tasks import TASKS, load_recipe, refuse_options, task_of
from qapla.tasks.task import Task
from qapla.toolchain.esp_idf import esp_idf
from qapla.toolchain.xtensa import require_tools

CHIP = "esp32s3"


class Location(NamedTuple):
    kind: str
    port: str | None  # None for a stand-in that is to be started


@dataclass(frozen=True)
class Request:
    options: Options
    export: Export  # so the recipe fits, and its gradients are right
    rewiring: Rewiring
    board: Location
    name: str | None = None  # of the folder in results/, if not the usual one
    init: Init | None = None

    @property
    def recipe(self) -> Recipe:
        return self.export.recipe

    @property
    def examples(self) -> Examples:
        return self.export.examples

    def wanted(self, writes: Sequence[str] = ()) -> Claim:
        options, flash = self.options, () if self.board.port else names.FLASH
        return Claim(
            self.recipe,
            self.examples,
            self.board.kind,
            options.overwrite,
            options.resume,
            input_files(options),
            (*flash, *writes),
            self.init,
            can_resume=True,
        )

    def parameters(self, **changes: Any) -> dict[str, object]:
        """The options for a notebook. `changes` must say where the recipe and the examples are."""
        in_force = {
            # Naming the steps would switch the recipe's epochs off.
            "steps": None if self.recipe.epochs else self.recipe.steps,
            "seed": self.recipe.seed,
            "board": self.board.port or self.board.kind,
        }
        wiring = {name: getattr(self.rewiring, name) for name in WIRING}
        return self.options.as_parameters() | changes | in_force | wiring

    def saved_parameters(self, folder: Path) -> dict[str, object]:
        """Those for inputs that are saved in the run's folder, so that no file is read again."""
        task = task_of(self.recipe)
        saved = {name: getattr(Options(), name) for name in INPUTS}
        saved |= {"recipe": str(folder / names.RECIPE), "out": str(folder)}
        if self.init or not self.examples.is_default:  # `init` may have changed the default ones
            saved[task.options[0]] = str(folder / task.folder)
        return self.parameters(**saved, init=str(folder / names.INIT) if self.init else None)


def resolve(
    options: Options, inputs: tuple[Recipe, Examples] | None = None, init: Init | None = None
) -> Request:
    """`inputs` and `init` stand in for those that the options name, if they have been read."""
    recipe, examples, init = (*inputs, init) if inputs else choose_start(options)
    export = prepare(recipe, examples, options.profile)
    if init:
        require_room_for_init(export.plan, export.profile)
    request = Request(options, export, rewiring_of(options), find_board(options.board), init=init)
    former = examples.former_split
    if options.resume and former and replace(request.wanted(), examples=former).find(options.out):
        say("The stored run keeps its split, although training has seen some of its held-out text.")
        return replace(request, export=prepare(request.recipe, former, options.profile))
    return request


def choose_start(
    options: Options, recipe: Recipe | None = None
) -> tuple[Recipe, Examples, Init | None]:
    """As `choose_inputs`, with any starting weights. Those may change the other two."""
    if options.init is None:
        return *choose_inputs(options, recipe), None
    recipe = recipe or choose_recipe(options)
    examples = choose_examples(recipe.replace(symbols=None), options)  # the tables may grow
    return start_from(options, recipe, examples)


def choose_inputs(options: Options, recipe: Recipe | None = None) -> tuple[Recipe, Examples]:
    """The recipe, with any new settings and fitted to its examples, and those."""
    recipe = recipe or choose_recipe(options)
    examples = choose_examples(recipe, options)
    return examples.fit(recipe), examples


def choose_recipe(options: Options, base: Recipe | None = None) -> Recipe:
    """The recipe that the options name, or `base`, as `set`, `steps` and `seed` change it."""
    changes = _changes(options.set)
    own = {key: getattr(options, key) for key in options.stated(("steps", "seed"))}
    for key in own.keys() & changes.keys():
        raise QaplaError(f"Both --{key} and --set give `{key}`.\nLeave one of them out.")
    return changed(base or load_recipe(options.recipe), changes).replace(**own)


def changed(base: Recipe, changes: Mapping[str, Any]) -> Recipe:
    """A variant of a recipe, whose name says what sets it apart."""
    refuse_options(changes)
    recipe = base.replace(**changes)
    named = [
        f"{key}={getattr(recipe, key)}"
        for key in sorted(changes)
        if key != "seed" and getattr(recipe, key) != getattr(base, key)
    ]
    return recipe if "name" in changes else recipe.replace(name=" ".join([base.name, *named])[:64])


def _changes(given: Mapping[str, Any] | Sequence[str] | str | None) -> dict[str, Any]:
    if not given:
        return {}
    if isinstance(given, Mapping):
        return dict(given)
    values = parse_assignments(given if isinstance(given, list | tuple) else [str(given)])
    for key, choices in values.items():
        if len(choices) != 1:
            raise QaplaError(
                f"--set gives {len(choices) or 'no'} values for `{key}`, and a run takes one.\n"
                "`qapla sweep` trains a run for each of several."
            )
    return {key: value for key, (value,) in values.items()}


def refuse_unused(recipe: Recipe, options: Options) -> None:
    """Refuses the options that are about another task's data."""
    task = task_of(recipe)
    for name in options.stated(name for name in DATA if name not in task.options):
        users = [
            preset.name for other in TASKS if name in other.options for preset in other.presets
        ]
        raise QaplaError(
            f"The recipe {recipe.name!r} learns from {task.folder}, so it has no use for "
            f"{flag_of(name)}.\n"
            f"Give its files with {flag_of(task.options[0])}, or choose another recipe: "
            f"{', '.join(users)}."
        )


@working("reading the data")
def choose_examples(recipe: Recipe, options: Options) -> Examples:
    """Those of the user's files or of a run's folder, or the task's default ones."""
    task: Task[Examples] = task_of(recipe)
    source = task.options[0]
    refuse_unused(recipe, options)
    if options.has_table and "readings" not in task.options:
        raise QaplaError(
            f"The recipe {recipe.name!r} learns from {task.folder}, so `test` must be a file."
        )
    if isinstance(given := getattr(options, source), Examples):
        return given
    paths = options.files(source)
    if not (runs := [run for path in paths if (run := _run_at(path))]):
        return task.read(recipe, options)
    if sources(given)[1:]:
        raise QaplaError(
            f"{runs[0]} is split already, so it cannot be combined with another {flag_of(source)}."
        )
    stored = _examples_in(runs[0], task)
    reused = task.reuse(stored, options)  # refuses options that would split them again
    # A run keeps its own split when it resumes, and when the chain passes RUN/text.
    is_out = options.out and runs[0].resolve() == Path(options.out).expanduser().resolve()
    return stored if (is_out or paths != runs) and options.dry_at is None else reused


def _run_at(path: Path) -> Path | None:
    """The run's folder, if the path is RUN or the folder of its examples, such as RUN/text."""
    is_examples = path.name in {task.folder for task in TASKS} and not path.is_file()
    return next(filter(_is_marked, [path, path.parent] if is_examples else [path]), None)


def _examples_in(run: Path, task: Task[Examples]) -> Examples:
    if stored := stored_identity(run):
        if (own := task_of(stored.recipe)) is not task:
            raise QaplaError(
                f"The run in {run} is of the task {own.name}, and this recipe is for {task.name}.\n"
                f"Use a recipe such as {own.presets[0].name}, or name other data."
            )
        return read_examples(run, task, stored.corpus_sha256)
    # The manifest is damaged. The examples may still be valid, or else `Run` gives the error.
    return task.load(run / task.folder) if (run / task.folder).exists() else Run(run).examples


def _is_marked(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (names.MANIFEST, names.UNFINISHED))


def input_files(options: Options) -> list[Path]:
    """What the command reads, and so must not change. Of a run's folder, that is its examples."""
    named = options.files()
    runs = filter(None, map(_run_at, named))
    examples = (run / name for run in runs for name in names.EXAMPLE_FILES)
    return [*named, *examples, *files_read(options.init)]


def rewiring_of(options: Options) -> Rewiring:
    if isinstance(display := options.display, Display):
        return Rewiring(display.kind, display.sda, display.scl, display.column_offset)
    rewiring = Rewiring(display or None, options.sda, options.scl, options.display_offset)
    if options.board in STANDINS:  # checked as for a new board
        rewiring.over(Wiring())
    return rewiring


def find_board(board: str) -> Location:
    """The board that the option names, after checking for the tools that it needs."""
    if board == "xtensa":
        require_tools()
    if board in STANDINS:
        return Location(board, None)
    port = find_port(board)
    try:
        with connect(port, patience=ASK_SECONDS) as answering:
            return Location(answering.status().kind, port)
    except (NoAnswer, OldFirmware):
        esp_idf()  # it will have to be flashed, and a download should show in the terminal
        return Location(CHIP, port)
