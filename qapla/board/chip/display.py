"""Which OLED is wired to which pins."""

from dataclasses import dataclass, field
from typing import NamedTuple

from qapla.errors import QaplaError

CONTROLLERS = ("sh1106", "ssd1306", "none")
SDA, SCL = 8, 9


class Extras(NamedTuple):
    """Pins that come with a board, and have no option of their own."""

    reset: int | None = None  # low resets the display
    power: int | None = None  # low powers it
    sensor_bus: tuple[int, int] | None = None  # SDA and SCL, where the display's are out of reach


@dataclass(frozen=True)
class _Board:
    controller: str
    sda: int
    scl: int
    extras: Extras = field(default_factory=Extras)


BOARDS = {
    "devkitc": _Board("sh1106", SDA, SCL),
    "xiao": _Board("ssd1306", 5, 6),
    "heltec-v3": _Board("ssd1306", 17, 18, Extras(reset=21, power=36, sensor_bus=(41, 42))),
}
KINDS = (*CONTROLLERS, *BOARDS)
_SPARE_COLUMNS = {"sh1106": 4, "ssd1306": 0, "none": 4}
_TAKEN = {
    "sets how the chip boots": (0, 3, 45, 46),
    "is the native USB socket's": (19, 20),
    "is the flash chip's": range(26, 33),
    "is the UART's": (43, 44),
}
_OCTAL_PSRAM_PINS = range(33, 38)
_FREE = "Free on every module are 1, 2, 4 to 18, 21 and 38 to 42."


@dataclass(frozen=True)
class Display:
    """`kind` is a controller or a board. The firmware trains all the same if no display answers."""

    kind: str = "sh1106"
    sda: int = SDA
    scl: int = SCL
    column_offset: int | None = None  # None: 2 on an SH1106, 0 on an SSD1306
    extras: Extras = field(default_factory=Extras, kw_only=True, repr=False)

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise QaplaError(f"There is no display {self.kind!r}. Use {', '.join(KINDS)}.")
        if board := BOARDS.get(self.kind):
            if (self.sda, self.scl) not in ((SDA, SCL), (board.sda, board.scl)):
                raise QaplaError(
                    f"The {self.kind} has its display on GPIO {board.sda} and {board.scl}.\n"
                    f"For other pins name the controller, as in --display {board.controller}."
                )
            object.__setattr__(self, "sda", board.sda)
            object.__setattr__(self, "scl", board.scl)
            object.__setattr__(self, "extras", board.extras)
        for pin in (self.sda, self.scl):
            if not isinstance(pin, int) or pin not in range(49) or pin in range(22, 26):
                raise QaplaError(f"The ESP32-S3 has no GPIO {pin!r}.\n{_FREE}")
            for reason, pins in _TAKEN.items():
                if pin in pins:
                    raise QaplaError(f"The display cannot have GPIO {pin}: it {reason}.\n{_FREE}")
        if self.sda == self.scl:
            raise QaplaError(f"The display's SDA and SCL are both GPIO {self.sda}.\n{_FREE}")
        spare = _SPARE_COLUMNS[self.controller]
        if self.column_offset is not None and self.column_offset not in range(spare + 1):
            raise QaplaError(
                f"An {self.controller} has {spare} spare columns, so its offset cannot be "
                f"{self.column_offset!r}.\nLeave the offset out to get the usual one."
            )

    @property
    def controller(self) -> str:
        return BOARDS[self.kind].controller if self.kind in BOARDS else self.kind

    def cautions(self) -> list[str]:
        return [
            f"GPIO {pin} is at 1.8 V on WROOM-2, R8V and R16V modules, where a display's 3.3 V "
            "would harm it. On those, choose another pin."
            for pin in (self.sda, self.scl)
            if self.kind != "none" and pin in (47, 48)
        ]

    def refuse_octal_psram_pins(self) -> None:
        for pin in (self.sda, self.scl, self.extras.power):
            if pin in _OCTAL_PSRAM_PINS:
                raise QaplaError(
                    f"The display cannot have GPIO {pin}: octal PSRAM takes 33 to 37.\n{_FREE}"
                )

    def cmake_variables(self) -> dict[str, str]:
        sensor_sda, sensor_scl = self.extras.sensor_bus or (self.sda, self.scl)
        variables = {
            "QAPLA_DISPLAY": self.controller,
            "QAPLA_SDA": self.sda,
            "QAPLA_SCL": self.scl,
            "QAPLA_DISPLAY_OFFSET": self.column_offset,
            "QAPLA_DISPLAY_RESET": self.extras.reset,
            "QAPLA_DISPLAY_POWER": self.extras.power,
            "QAPLA_SENSOR_SDA": sensor_sda,
            "QAPLA_SENSOR_SCL": sensor_scl,
        }
        return {name: "" if value is None else str(value) for name, value in variables.items()}
