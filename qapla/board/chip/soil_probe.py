"""Which pin a soil probe is wired to, and what its voltage means."""

from dataclasses import dataclass

from qapla.board.chip.display import Display
from qapla.errors import QaplaError

PINS = (4, 2, 7, 1, 5, 6, 8, 9, 10)  # those of ADC1 but the strapping pin, in order of preference
LOWEST_MV, HIGHEST_MV = 100, 3000  # outside these, the firmware reports a fault


@dataclass(frozen=True)
class SoilProbe:
    """A reading is 0 at `dry_mv` and 100 at `wet_mv`."""

    pin: int | None = None  # None: 4, or the next that the display leaves free
    dry_mv: int = 2600
    wet_mv: int = 1100

    def __post_init__(self) -> None:
        if self.pin is not None and self.pin not in PINS:
            raise QaplaError(
                f"The soil probe cannot have GPIO {self.pin!r}.\n"
                "It needs the first ADC, on GPIO 1, 2, or 4 to 10."
            )
        ends = {self.dry_mv, self.wet_mv}
        if len(ends) < 2 or not all(end in range(LOWEST_MV, HIGHEST_MV + 1) for end in ends):
            raise QaplaError(
                f"The soil probe cannot give {self.dry_mv!r} mV dry and {self.wet_mv!r} mV wet.\n"
                f"Give two different whole numbers from {LOWEST_MV} to {HIGHEST_MV:,}."
            )

    def pin_beside(self, display: Display) -> int:
        free = [pin for pin in PINS if pin not in (display.sda, display.scl)]
        if self.pin is not None and self.pin not in free:
            raise QaplaError(
                f"The soil probe cannot have GPIO {self.pin}: the I2C bus has it.\n"
                f"Use GPIO {free[0]}, or move the bus with --sda and --scl."
            )
        return self.pin or free[0]

    def cmake_variables(self, display: Display) -> dict[str, str]:
        values = {"PIN": self.pin_beside(display), "DRY": self.dry_mv, "WET": self.wet_mv}
        return {f"QAPLA_SOIL_{name}": str(int(value)) for name, value in values.items()}
