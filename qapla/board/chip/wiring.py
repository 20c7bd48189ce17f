"""What is wired to a board. Its firmware records that, so that flashing again can keep it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Self

from qapla.board.chip.display import BOARDS, SCL, SDA, Display, Extras
from qapla.board.chip.soil_probe import SoilProbe
from qapla.errors import QaplaError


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
            return cls(
                Display(kind, *bus, values.get("display_offset"), extras=extras),
                SoilProbe(values["soil_pin"], values["soil_dry"], values["soil_wet"]),
            )
        except (KeyError, ValueError, QaplaError):
            return None

    def cmake_variables(self) -> dict[str, str]:
        return self.display.cmake_variables() | self.probe.cmake_variables(self.display)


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
        """Refuses what would be wrong on any board. A missing half of a pair takes a free value."""
        if self.display in BOARDS:
            self._display(Display())
        else:
            sda, scl = _pair(self.sda, self.scl, SDA, SCL)
            Display(self.display or Display.kind, sda, scl, self.display_offset)
        dry, wet = _pair(self.soil_dry, self.soil_wet, SoilProbe.dry_mv, SoilProbe.wet_mv)
        SoilProbe(self.soil_pin, dry, wet)

    def stated(self) -> dict[str, Any]:
        return _given(asdict(self))

    def over(self, present: Wiring) -> Wiring:
        display, probe = self._display(present.display), present.probe
        pin = probe.pin
        # The usual pin gives way to a display that moves onto it, as on a new board.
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
            if (display.sda, display.scl) != (present.sda, present.scl):  # so another panel
                is_free = {display.sda, display.scl}.isdisjoint(extras.sensor_bus or ())
                extras = Extras(sensor_bus=extras.sensor_bus if is_free else None)
            display = replace(display, extras=extras)
        offset = self.display_offset
        if offset is None and display.controller == present.controller:
            offset = present.column_offset
        return replace(display, column_offset=offset)


def _given(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def _pair(first: int | None, second: int | None, usual: int, other: int) -> tuple[int, int]:
    if first is None:
        first = other if second == usual else usual
    if second is None:
        second = usual if first == other else other
    return first, second
