"""Which pins the display and the soil probe may have, and changing them."""

import pytest

from qapla.board.chip import Display, Rewiring, SoilProbe, Wiring, build_image, read_merged
from qapla.engine.export import prepare
from qapla.errors import QaplaError


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kind": "st7735"}, "sh1106, ssd1306, none"),
        ({"sda": 19}, "USB"),
        ({"scl": 23}, "no GPIO 23"),
        ({"scl": 49}, "no GPIO 49"),
        ({"scl": 30}, "flash"),
        ({"sda": 45}, "boots"),
        ({"kind": "xiao", "sda": 4}, "GPIO 5 and 6"),
        ({"sda": 9}, "both GPIO 9"),
        ({"kind": "ssd1306", "column_offset": 2}, "0 spare columns"),
    ],
)
def test_impossible_wiring_is_refused(settings, message):
    with pytest.raises(QaplaError, match=message):
        Display(**settings)


@pytest.mark.parametrize("display", [Display(sda=35), Display("heltec-v3")], ids=["sda", "power"])
def test_octal_psram_keeps_its_pins(fake_idf, small_export, display):
    with pytest.raises(QaplaError, match="octal PSRAM"):
        build_image(small_export, Wiring(display))


@pytest.mark.parametrize(
    ("board", "wiring"),
    [
        ("devkitc", ["sh1106", "8", "9", "", "", "", "8", "9"]),
        ("xiao", ["ssd1306", "5", "6", "", "", "", "5", "6"]),
        ("heltec-v3", ["ssd1306", "17", "18", "", "21", "36", "41", "42"]),
    ],
)
def test_a_named_board_brings_its_wiring(board, wiring):
    assert list(Wiring(Display(board)).cmake_variables().values())[:8] == wiring


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pin": 3}, "first ADC"),
        ({"pin": 11}, "first ADC"),
        ({"pin": 9}, "I2C"),
        ({"dry_mv": 1100, "wet_mv": 1100}, "two different"),
        ({"dry_mv": 0, "wet_mv": 1100}, "0 for both"),
        ({"dry_mv": 2600, "wet_mv": 3300}, "100 to 3,000"),
    ],
)
def test_a_soil_probe_that_could_not_be_read_is_refused(settings, message):
    with pytest.raises(QaplaError, match=message):
        Wiring(probe=SoilProbe(**settings)).cmake_variables()


@pytest.mark.parametrize("stated", [{"soil_dry": 2450}, {"soil_wet": 1020}])
def test_one_voltage_needs_a_calibration_to_complete_it(stated):
    with pytest.raises(QaplaError, match="Give both, as in `qapla flash --soil-dry"):
        Rewiring(**stated).over(Wiring())


def test_the_soil_probe_gives_way_to_the_display():
    assert Wiring().cmake_variables()["QAPLA_SOIL_PIN"] == "4"
    assert Wiring(Display(sda=4, scl=5)).cmake_variables()["QAPLA_SOIL_PIN"] == "2"


@pytest.mark.parametrize(
    ("display", "stated", "changes"),
    [
        (Display("heltec-v3"), {}, {}),
        (Display("heltec-v3"), {"display": "none"}, {"DISPLAY": "none"}),
        (
            Display("heltec-v3"),
            {"sda": 8, "scl": 9},
            {"SDA": "8", "SCL": "9", "DISPLAY_RESET": "", "DISPLAY_POWER": ""},
        ),
        (Display("xiao"), {"sda": 9}, {"SDA": "9", "SENSOR_SDA": "9"}),
        (Display(), {"sda": 4}, {"SDA": "4", "SENSOR_SDA": "4", "SOIL_PIN": "2"}),
        (Display(sda=4), {"sda": 8}, {"SDA": "8", "SENSOR_SDA": "8"}),
        (Display(column_offset=0), {"display": "devkitc"}, {}),
        (
            Display(column_offset=1),
            {"display": "ssd1306"},
            {"DISPLAY": "ssd1306", "DISPLAY_OFFSET": ""},
        ),
    ],
)
def test_only_what_is_stated_changes(fake_idf, small_export, display, stated, changes):
    export = prepare(small_export.recipe, small_export.examples, "N4")
    recorded = read_merged(build_image(export, Wiring(display)).merged).wiring
    changed = {f"QAPLA_{name}": value for name, value in changes.items()}
    after = Rewiring(**stated).over(recorded)
    assert after.cmake_variables() == Wiring(display).cmake_variables() | changed


def test_a_probe_on_a_chosen_pin_does_not_give_way():
    with pytest.raises(QaplaError, match="GPIO 7"):
        Rewiring(sda=7).over(Wiring(probe=SoilProbe(7))).cmake_variables()


@pytest.mark.parametrize(("pin", "warned"), [(48, True), (42, False)])
def test_pins_that_may_be_at_1_8_volts_are_pointed_out(fake_idf, small_export, capsys, pin, warned):
    build_image(small_export, Wiring(Display(scl=pin)))
    assert ("1.8 V" in capsys.readouterr().err) == warned
