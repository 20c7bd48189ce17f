"""Which OLED is wired to which pins."""

from dataclasses import dataclass

from qapla.errors import QaplaError

KINDS = ("sh1106", "ssd1306", "none")
_SPARE_COLUMNS = {"sh1106": 4, "ssd1306": 0, "none": 4}
_TAKEN = {
    "sets how the chip boots": (0, 3, 45, 46),
    "is the native USB socket's": (19, 20),
    "is the flash chip's": range(26, 33),
    "is the UART's": (43, 44),
}
_OCTAL_PSRAM_PINS = range(33, 38)
_FREE = "Free on every module are 1, 2, 4 to 18, 21, 38 to 42, 47 and 48."


@dataclass(frozen=True)
class Display:
    """The firmware trains all the same when no display answers."""

    kind: str = "sh1106"
    sda: int = 8
    scl: int = 9
    column_offset: int | None = None  # None: 2 on an SH1106, 0 on an SSD1306

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise QaplaError(f"There is no display {self.kind!r}. Use {', '.join(KINDS)}.")
        for pin in (self.sda, self.scl):
            if not isinstance(pin, int) or pin not in range(49) or pin in range(22, 26):
                raise QaplaError(f"The ESP32-S3 has no GPIO {pin!r}.\n{_FREE}")
            for reason, pins in _TAKEN.items():
                if pin in pins:
                    raise QaplaError(f"The display cannot have GPIO {pin}: it {reason}.\n{_FREE}")
        if self.sda == self.scl:
            raise QaplaError(f"The display's SDA and SCL are both GPIO {self.sda}.\n{_FREE}")
        spare = _SPARE_COLUMNS[self.kind]
        if self.column_offset is not None and self.column_offset not in range(spare + 1):
            raise QaplaError(
                f"An {self.kind} has {spare} spare columns, so its offset cannot be "
                f"{self.column_offset!r}.\nLeave the offset out to get the usual one."
            )

    def refuse_octal_psram_pins(self) -> None:
        for pin in (self.sda, self.scl):
            if self.kind != "none" and pin in _OCTAL_PSRAM_PINS:
                raise QaplaError(
                    f"The display cannot have GPIO {pin}: octal PSRAM takes 33 to 37.\n{_FREE}"
                )

    def cmake_variables(self) -> dict[str, str]:
        return {
            "QAPLA_DISPLAY": self.kind,
            "QAPLA_SDA": str(self.sda),
            "QAPLA_SCL": str(self.scl),
            "QAPLA_DISPLAY_OFFSET": "" if self.column_offset is None else str(self.column_offset),
        }
