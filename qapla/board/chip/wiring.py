"""The display and soil probe on a board's pins. Firmware records them, so flashing keeps them."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, NamedTuple, Self

from qapla.errors import QaplaError
from qapla.progress import say

CONTROLLERS = ("sh1106", "ssd1306", "none")
SDA, SCL = 8, 9
PROBE_PINS = (4, 2, 7, 1, 5, 6, 8, 9, 10)  # ADC1 without its strapping pin, in order of preference
LOWEST_MV, HIGHEST_MV = 100, 3000  # outside these, the firmware reports a fault
# The dry and wet millivolts that earlier releases flashed if none were stated. A run that they
# stored continues on these while the board has no calibration.
GUESSED_MV = 2600, 1100


def is_octal(psram_bytes: int) -> bool:
    """Espressif packages 8 MB and more as octal PSRAM, and less as quad."""
    return psram_bytes >= 8 << 20


class Extras(NamedTuple):
    """Pins that come with a board, and have no option of their own."""

    reset: int | None = None  # low resets the display
    power: int | None = None  # low powers it
    sensor_bus: tuple[int, int] | None = None  # SDA and SCL, where the display's are out of reach


class _Board(NamedTuple):
    controller: str
    sda: int
    scl: int
    extras: Extras = Extras()


BOARDS = {
    "devkitc": _Board("sh1106", SDA, SCL),
    "xiao": _Board("ssd1306", 5, 6),
    "heltec-v3": _Board("ssd1306", 17, 18, Extras(reset=21, power=36, sensor_bus=(41, 42))),
}
KINDS = (*CONTROLLERS, *BOARDS)
_SPARE_COLUMNS = {"sh1106": 4, "ssd1306": 0, "none": 4}
_TAKEN = {
    "sets how the chip boots": (0, 3, 45, 46),
    "belongs to the native USB socket": (19, 20),
    "belongs to the flash chip": range(26, 33),
    "belongs to the UART": (43, 44),
}
_OCTAL_PSRAM_PINS = range(33, 38)
_FREE = "GPIO 1, 2, 4 to 18, 21 and 38 to 42 are free on every module."


# Keep its name and fields: `image.display_in` compares a hash of its repr with released firmware.
@dataclass(frozen=True)
class Display:
    """`kind` is a controller or a board. The firmware also trains if no display answers."""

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
                    raise QaplaError(f"The display cannot use GPIO {pin}: it {reason}.\n{_FREE}")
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

    def check_module(self, psram_bytes: int) -> None:
        """Refuse the pins that this module's PSRAM takes, and warn of those that may be unsafe."""
        for pin in (self.sda, self.scl, self.extras.power):
            if is_octal(psram_bytes) and pin in _OCTAL_PSRAM_PINS:
                raise QaplaError(
                    f"The display cannot use GPIO {pin}: octal PSRAM takes 33 to 37.\n{_FREE}"
                )
            if self.kind != "none" and pin in (47, 48):
                say(
                    f"GPIO {pin} is at 1.8 V on WROOM-2, R8V and R16V modules, where a display's "
                    "3.3 V would harm it. On those, choose another pin."
                )


@dataclass(frozen=True)
class SoilProbe:
    """A reading is 0 at `dry_mv` and 100 at `wet_mv`. If both are 0, it is in millivolts."""

    pin: int | None = None  # None: 4, or the next that the display leaves free
    dry_mv: int = 0
    wet_mv: int = 0

    def __post_init__(self) -> None:
        if self.pin is not None and self.pin not in PROBE_PINS:
            raise QaplaError(
                f"The soil probe cannot use GPIO {self.pin!r}.\n"
                "It needs the first ADC, on GPIO 1, 2, or 4 to 10."
            )
        ends = {self.dry_mv, self.wet_mv}
        is_scale = len(ends) == 2 and all(end in range(LOWEST_MV, HIGHEST_MV + 1) for end in ends)
        if not is_scale and ends != {0}:
            raise QaplaError(
                f"The soil probe cannot give {self.dry_mv!r} mV dry and {self.wet_mv!r} mV wet.\n"
                f"Give two different whole numbers from {LOWEST_MV} to {HIGHEST_MV:,}, or 0 for "
                "both to read millivolts."
            )

    @property
    def calibration(self) -> tuple[int, int] | None:
        return (self.dry_mv, self.wet_mv) if self.dry_mv else None

    def pin_beside(self, display: Display) -> int:
        free = [pin for pin in PROBE_PINS if pin not in (display.sda, display.scl)]
        if self.pin is not None and self.pin not in free:
            raise QaplaError(
                f"The soil probe cannot use GPIO {self.pin}: the I2C bus uses it.\n"
                f"Use GPIO {free[0]}, or move the bus with --sda and --scl."
            )
        return self.pin or free[0]


@dataclass(frozen=True)
class Wiring:
    display: Display = field(default_factory=Display)
    probe: SoilProbe = field(default_factory=SoilProbe)

    @classmethod
    def of_record(cls, record: str) -> Self | None:
        """From the text that the port's main/CMakeLists.txt composes; None if it is not that."""
        try:
            words = dict(pair.split(":") for pair in record.split(","))
            kind = words.pop("display")
            values = {name: int(word) for name, word in words.items()}
            bus = values["sda"], values["scl"]
            sensor = values["sensor_sda"], values["sensor_scl"]
            extras = Extras(
                values.get("display_reset"),
                values.get("display_power"),
                None if sensor == bus else sensor,
            )
            voltages = values["soil_dry"], values["soil_wet"]
            if "version" not in values and voltages == GUESSED_MV:
                voltages = 0, 0
            return cls(
                Display(kind, *bus, values.get("display_offset"), extras=extras),
                SoilProbe(values["soil_pin"], *voltages),
            )
        except (KeyError, ValueError, QaplaError):
            return None

    def cmake_variables(self) -> dict[str, str]:
        display, probe = self.display, self.probe
        sensor_sda, sensor_scl = display.extras.sensor_bus or (display.sda, display.scl)
        variables = {
            "QAPLA_DISPLAY": display.controller,
            "QAPLA_SDA": display.sda,
            "QAPLA_SCL": display.scl,
            "QAPLA_DISPLAY_OFFSET": display.column_offset,
            "QAPLA_DISPLAY_RESET": display.extras.reset,
            "QAPLA_DISPLAY_POWER": display.extras.power,
            "QAPLA_SENSOR_SDA": sensor_sda,
            "QAPLA_SENSOR_SCL": sensor_scl,
            "QAPLA_SOIL_PIN": int(probe.pin_beside(display)),
            "QAPLA_SOIL_DRY": int(probe.dry_mv),
            "QAPLA_SOIL_WET": int(probe.wet_mv),
        }
        return {name: "" if value is None else str(value) for name, value in variables.items()}


@dataclass(frozen=True)
class Rewiring:
    """The options that the user stated. None leaves that part as the board has it."""

    display: str | None = None
    sda: int | None = None
    scl: int | None = None
    display_offset: int | None = None
    soil_pin: int | None = None
    soil_dry: int | None = None
    soil_wet: int | None = None

    def __post_init__(self) -> None:
        """Refuse values that no board could have. A lone voltage is checked by `over`."""
        if self.display in BOARDS:
            self._display(Display())
        else:
            sda, scl = self.sda, self.scl  # a lone pin is checked beside a free one
            if sda is None:
                sda = SCL if scl == SDA else SDA
            if scl is None:
                scl = SDA if sda == SCL else SCL
            Display(self.display or Display.kind, sda, scl, self.display_offset)
        SoilProbe(self.soil_pin)
        if self.soil_dry is not None and self.soil_wet is not None:
            SoilProbe(None, self.soil_dry, self.soil_wet)

    def stated(self) -> dict[str, Any]:
        return _given(asdict(self))

    def over(self, present: Wiring) -> Wiring:
        display, probe = self._display(present.display), present.probe
        if not probe.calibration and (self.soil_dry is None) != (self.soil_wet is None):
            raise QaplaError(
                "There is no calibration to take the soil probe's other voltage from.\n"
                "Give both, as in `qapla flash --soil-dry 2450 --soil-wet 1020`."
            )
        pin = probe.pin
        # A probe on the default pin moves aside for the display, as on a new board.
        if pin in (display.sda, display.scl) and pin == SoilProbe().pin_beside(present.display):
            probe = replace(probe, pin=None)
        changes = {"pin": self.soil_pin, "dry_mv": self.soil_dry, "wet_mv": self.soil_wet}
        return Wiring(display, replace(probe, **_given(changes)))

    def _display(self, present: Display) -> Display:
        pins = _given({"sda": self.sda, "scl": self.scl})
        if self.display in BOARDS:
            display = Display(self.display, **pins)
        else:
            kind = self.display or present.controller
            display = Display(kind, **{"sda": present.sda, "scl": present.scl, **pins})
            extras = present.extras
            if (display.sda, display.scl) != (present.sda, present.scl):  # so it is another panel
                is_free = {display.sda, display.scl}.isdisjoint(extras.sensor_bus or ())
                extras = Extras(sensor_bus=extras.sensor_bus if is_free else None)
            display = replace(display, extras=extras)
        offset = self.display_offset
        if offset is None and display.controller == present.controller:
            offset = present.column_offset
        return replace(display, column_offset=offset)


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
