"""The memory plan: what a run needs of RAM and flash, and which RAM each part goes to."""

import math
from dataclasses import dataclass

from qapla.corpus import Corpus
from qapla.errors import QaplaError
from qapla.export.activations import Activations, plan_activations
from qapla.export.corpus_image import corpus_image
from qapla.export.profiles import KIB, PROFILES, Profile, find_profile
from qapla.model.layout import Layout, make_layout
from qapla.model.recipe import Recipe

APP_BYTES = 6144  # QP_APP_BYTES
# qp_region, in its order.
ENGINE_REGIONS = (
    "staging",
    "activations",
    "weights",
    "gradients",
    "momentum",
    "variance",
    "average",
)
STORED_REGIONS = ("weights", "momentum", "variance", "average")
_STAGING_BYTES = 128 * KIB
# More rows in a pass fetch each weight from PSRAM less often, but soon outgrow every cache.
_MOST_ROWS = 256
_FLASH_BLOCK = 4 * KIB
_MOST_HISTORY_BYTES = 1_200_000


@dataclass(frozen=True)
class Region:
    name: str
    bytes: int
    internal: bool  # else PSRAM


@dataclass(frozen=True)
class MemoryPlan:
    pass_windows: int
    activations: Activations
    regions: tuple[Region, ...]  # the engine's, then "text" and "application"
    flash_bytes: int = 0

    def __getitem__(self, name: str) -> Region:
        return next(region for region in self.regions if region.name == name)

    @property
    def memory_bytes(self) -> int:
        return sum(region.bytes for region in self.regions)

    @property
    def internal_bytes(self) -> int:
        return sum(region.bytes for region in self.regions if region.internal)

    @property
    def psram_bytes(self) -> int:
        return self.memory_bytes - self.internal_bytes


def plan_memory(recipe: Recipe, corpus: Corpus, profile: Profile | str | None = None) -> MemoryPlan:
    """Plan a run on a board, or say by how much it does not fit."""
    recipe, board = recipe.for_corpus(corpus), find_profile(profile)
    plan = _plan(recipe, corpus, board)
    if shortage := _shortage(plan, corpus, board):
        fitting = [
            other.name
            for other in PROFILES.values()
            if not _shortage(_plan(recipe, corpus, other), corpus, other)
        ]
        larger = f", or a board it fits: --profile {' or '.join(fitting)}" if fitting else ""
        raise QaplaError(
            f"Recipe {recipe.name!r} with this text does not fit an {board.name}: {shortage}.\n"
            f"Use a smaller model or less text{larger}."
        )
    return plan


def plan_for_host(recipe: Recipe, pass_windows: int | None = None) -> MemoryPlan:
    """The engine's regions where RAM is plentiful and all of one kind."""
    layout, windows = make_layout(recipe), pass_windows or _pass_sizes(recipe)[0]
    activations = plan_activations(recipe, layout, windows)
    sizes = _engine_bytes(recipe, layout, activations, staged=False)
    return MemoryPlan(windows, activations, tuple(Region(n, s, True) for n, s in sizes.items()))


def text_bytes(recipe: Recipe, length: int) -> int:
    """qp_text_bytes: the packed symbols and their index of lines."""
    packed = math.ceil(length * (recipe.vocabulary - 1).bit_length() / 8) + 2
    return 16 * math.ceil((4 * math.ceil(length / 256) + packed) / 16) if length else 0


def _pass_sizes(recipe: Recipe) -> list[int]:
    """Numbers of windows that divide the batch evenly, largest first."""
    most = max(1, min(recipe.batch, _MOST_ROWS // recipe.context))
    return [windows for windows in range(most, 0, -1) if recipe.batch % windows == 0]


def _engine_bytes(
    recipe: Recipe, layout: Layout, activations: Activations, staged: bool
) -> dict[str, int]:
    model = 4 * layout.parameters
    return {
        "staging": _STAGING_BYTES if staged else 0,
        "activations": 4 * activations.size,
        "weights": model,
        "gradients": model,
        "momentum": model,
        "variance": 4 * layout.variance_size,
        "average": model if recipe.average else 0,
    }


def _plan(recipe: Recipe, corpus: Corpus, board: Profile) -> MemoryPlan:
    layout = make_layout(recipe)
    texts = [corpus.train, corpus.validation, corpus.test, corpus.extra if recipe.headwords else ""]
    text = sum(text_bytes(recipe, len(part)) for part in texts) + 4 * recipe.vocabulary

    def arrange(windows: int, staged: bool) -> MemoryPlan:
        activations = plan_activations(recipe, layout, windows)
        sizes = _engine_bytes(recipe, layout, activations, staged) | {"text": text}
        room, regions = board.internal_bytes - APP_BYTES, []
        for name, size in sizes.items():
            regions.append(Region(name, size, size <= room or not board.psram_bytes))
            room -= size if regions[-1].internal else 0
        regions.append(Region("application", APP_BYTES, True))
        flash = _flash_bytes(recipe, corpus, sizes)
        return MemoryPlan(windows, activations, tuple(regions), flash)

    # A window at a time costs least RAM, and is as fast if no matrix has to come from PSRAM.
    plan = arrange(1, staged=False)
    if all(plan[name].internal for name in ("activations", "weights", "gradients")):
        return plan
    for windows in _pass_sizes(recipe):
        plan = arrange(windows, staged=True)
        if plan.psram_bytes <= board.usable_psram_bytes:
            break
    return plan


def _flash_bytes(recipe: Recipe, corpus: Corpus, sizes: dict[str, int]) -> int:
    """The most that the files hold at once: while a checkpoint or a best model is replaced."""
    files = [
        *2 * [sum(sizes[name] for name in STORED_REGIONS)],
        *2 * [sizes["weights"]],
        len(corpus_image(corpus)),
        min(8 * recipe.steps, _MOST_HISTORY_BYTES),
    ]
    # LittleFS spends a few bytes of every block on pointers, and some blocks on its directory.
    return _FLASH_BLOCK * (8 + sum(size // (_FLASH_BLOCK - 8) + 2 for size in files))


def _shortage(plan: MemoryPlan, corpus: Corpus, board: Profile) -> str | None:
    for what, needed, available in (
        ("internal RAM", plan.internal_bytes, board.internal_bytes),
        ("PSRAM", plan.psram_bytes, board.usable_psram_bytes),
        ("flash for its files", plan.flash_bytes, board.storage_bytes),
        ("flash for the built-in text", len(corpus_image(corpus)), board.corpus_bytes),
    ):
        if needed > available:
            return f"it needs {needed:,} bytes of {what}, and {available:,} are available"
    return None
