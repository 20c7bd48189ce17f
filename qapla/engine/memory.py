"""The kinds of board, and the memory plan: what a run needs of RAM and flash, and where it goes."""

from dataclasses import dataclass, replace

from qapla.engine.descriptor import REGIONS, Descriptor
from qapla.engine.engine import pass_sizes
from qapla.engine.examples import Examples
from qapla.engine.library import load_library
from qapla.errors import QaplaError
from qapla.model.recipe import Recipe

KIB = 1024
MIB = 1024 * KIB
APP_BYTES = 6912  # QP_APP_BYTES
STORED_REGIONS = ("weights", "momentum", "variance", "average")
_STAGING_FLOATS = 32 * KIB
_FLASH_BLOCK = 4 * KIB
MOST_HISTORY_BYTES = 1_200_000


@dataclass(frozen=True)
class Profile:
    name: str
    flash_bytes: int
    psram_bytes: int
    internal_bytes: int  # what a run may take of the internal RAM once ESP-IDF has its share
    app_partition_bytes: int
    storage_bytes: int
    # Without PSRAM the data cache is smaller, which leaves a second heap of 32 KiB.
    # The text is allocated last, and goes there if the main heap is full.
    second_heap_bytes: int = 0

    @property
    def usable_psram_bytes(self) -> int:
        """The largest block that the heap can give: its size classes round down by 1/64."""
        return self.psram_bytes - self.psram_bytes // 64 - (32 * KIB if self.psram_bytes else 0)

    @property
    def corpus_bytes(self) -> int:
        """Room for text in the firmware image, beside the code."""
        return self.app_partition_bytes - 384 * KIB


PROFILES = {
    profile.name: profile
    for profile in (
        Profile("N16R8", 16 * MIB, 8 * MIB, 256 * KIB, 0x470000, 0xB80000),
        Profile("N8R8", 8 * MIB, 8 * MIB, 256 * KIB, 0x270000, 0x580000),
        Profile("N8R2", 8 * MIB, 2 * MIB, 256 * KIB, 0x270000, 0x580000),
        Profile("N4R2", 4 * MIB, 2 * MIB, 256 * KIB, 0xF0000, 0x300000),
        Profile("N4", 4 * MIB, 0, 280 * KIB, 0xF0000, 0x300000, 30 * KIB),
    )
}
DEFAULT_PROFILE = "N16R8"


def find_profile(profile: Profile | str | None) -> Profile:
    if isinstance(profile, Profile):
        return profile
    name = (profile or DEFAULT_PROFILE).upper()
    if name not in PROFILES:
        raise QaplaError(
            f"There is no board profile {profile!r}. Choose from {', '.join(PROFILES)}: "
            "N is the flash and R the PSRAM, in MiB, as printed on the module."
        )
    return PROFILES[name]


@dataclass(frozen=True)
class Region:
    name: str
    bytes: int
    internal: bool  # else PSRAM


@dataclass(frozen=True)
class MemoryPlan:
    descriptor: Descriptor
    regions: tuple[Region, ...]  # the engine's, the data's, "descriptor" and "application"
    flash_bytes: int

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


def plan_memory(
    recipe: Recipe, examples: Examples, profile: Profile | str | None = None
) -> MemoryPlan:
    """Plan a run on a board, or say by how much it does not fit."""
    recipe, board = examples.fit(recipe), find_profile(profile)
    plan = _plan(recipe, examples, board)
    if shortage := _shortage(plan, examples, board):
        fitting = [
            other.name
            for other in PROFILES.values()
            if not _shortage(_plan(recipe, examples, other), examples, other)
        ]
        larger = ""
        if fitting:
            larger = f", or an {' or '.join(fitting)}, as in `qapla train --profile {fitting[0]}`"
        less = examples.how_to_shrink(
            lambda few: not _shortage(_plan(recipe, few, board), few, board)
        )
        raise QaplaError(
            f"Recipe {recipe.name!r} with {examples.name} does not fit an {board.name}: "
            f"{shortage}.\n"
            f"Use a smaller model or {less}{larger}."
        )
    return plan


def require_room_for_init(plan: MemoryPlan, board: Profile) -> None:
    """A board keeps a run's starting weights in flash, beside all that the plan has."""
    needed = plan.flash_bytes + _file_bytes(plan["weights"].bytes)
    if needed > board.storage_bytes:
        raise QaplaError(
            f"With its starting weights the run needs {needed:,} bytes of flash, and an "
            f"{board.name} has {board.storage_bytes:,}.\n"
            "Use a smaller model, less data or a board with more flash."
        )


def _plan(recipe: Recipe, examples: Examples, board: Profile) -> MemoryPlan:
    library = load_library()
    data = examples.ram_bytes(recipe)
    described = len(Descriptor(recipe, 1).model_file())

    def arrange(windows: int, staged: bool) -> MemoryPlan:
        descriptor = Descriptor(recipe, windows, _STAGING_FLOATS if staged else 0)
        sizes = library.region_bytes(descriptor) | data
        room, regions = board.internal_bytes - APP_BYTES - described, []
        for name, size in sizes.items():
            regions.append(Region(name, size, size <= room or not board.psram_bytes))
            room -= size if regions[-1].internal else 0
        slow = tuple(r.name for r in regions if r.name in REGIONS and not r.internal)
        regions += [Region("descriptor", described, True), Region("application", APP_BYTES, True)]
        flash = _flash_bytes(recipe, examples, sizes | {"descriptor": described})
        return MemoryPlan(replace(descriptor, slow_regions=slow), tuple(regions), flash)

    # A window at a time costs least RAM, and is as fast if no matrix has to come from PSRAM.
    plan = arrange(1, staged=False)
    if all(plan[name].internal for name in ("activations", "weights", "gradients")):
        return plan
    for windows in pass_sizes(recipe):
        plan = arrange(windows, staged=True)
        if plan.psram_bytes <= board.usable_psram_bytes:
            break
    return plan


def _flash_bytes(recipe: Recipe, examples: Examples, sizes: dict[str, int]) -> int:
    """The most that the files hold at once: while a checkpoint or a best model is replaced."""
    files = [
        *2 * [sum(sizes[name] for name in STORED_REGIONS)],
        *2 * [sizes["weights"]],
        *examples.file_bytes(recipe),
        sizes["descriptor"],
        min(8 * recipe.steps, MOST_HISTORY_BYTES),
    ]
    return 8 * _FLASH_BLOCK + sum(map(_file_bytes, files))  # some blocks hold the directory


def _file_bytes(size: int) -> int:
    """LittleFS spends a few bytes of every block on pointers."""
    return _FLASH_BLOCK * (size // (_FLASH_BLOCK - 8) + 2)


def _shortage(plan: MemoryPlan, examples: Examples, board: Profile) -> str | None:
    apart = plan["text"].bytes if plan["text"].bytes <= board.second_heap_bytes else 0
    for what, needed, available in (
        ("internal RAM", plan.internal_bytes, board.internal_bytes + apart),
        ("PSRAM", plan.psram_bytes, board.usable_psram_bytes),
        ("flash for its files", plan.flash_bytes, board.storage_bytes),
        (
            "flash for the built-in text",
            len(examples.image()) if examples.must_be_built_in else 0,
            board.corpus_bytes,
        ),
    ):
        if needed > available:
            return f"it needs {needed:,} bytes of {what}, and {available:,} are available"
    return None
