"""Finding the board, and each way in which its port can fail."""

import errno
import os

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

from qapla.board.chip import find_port, flasher, install, ports
from qapla.errors import QaplaError

NATIVE, CH343, MODEM = (0x303A, 0x1001), (0x1A86, 0x55D3), (0x12D1, 0x1506)


@pytest.fixture(autouse=True)
def plug_in(monkeypatch):
    """Replaces this machine's ports, so that no test can reach a real one."""
    attached = []
    monkeypatch.setattr("serial.tools.list_ports.comports", lambda: attached)

    def add(device, identity=(None, None), location=None, serial_number=None):
        port = ListPortInfo(device, skip_link_detection=True)
        port.vid, port.pid = identity
        port.location, port.serial_number = location, serial_number
        attached.append(port)

    return add


@pytest.mark.parametrize("identity", [NATIVE, CH343])
def test_the_board_is_found_among_other_ports(plug_in, identity):
    plug_in("COM1")
    plug_in("COM2", MODEM)
    plug_in("COM7", identity)
    assert find_port("auto") == "COM7"
    assert find_port("COM1") == "COM1"


def test_no_board(plug_in):
    plug_in("COM1")
    with pytest.raises(QaplaError, match=r"(?s)No ESP32-S3 board.*cable"):
        find_port("auto")


def test_several_boards_are_listed(plug_in):
    plug_in("COM7", NATIVE, "1-1")
    plug_in("COM8", CH343, "1-2")
    with pytest.raises(QaplaError, match=r"(?s)--board COM7  \(native USB.*--board COM8  \(CH343"):
        find_port("auto")


def test_one_socket_under_two_drivers_is_one_board(plug_in):
    plug_in("cu.usbmodem1", CH343, "20-1")
    plug_in("cu.wchusbserial1", CH343, "20-1")
    assert find_port("auto") == "cu.usbmodem1"


def test_a_board_is_followed_to_its_new_name(plug_in):
    plug_in("ttyACM1", NATIVE, "1-1", "AA")
    plug_in("ttyACM2", NATIVE, "1-2", "BB")
    assert ports.present_name("ttyACM0", ports.serial_number("ttyACM2")) == "ttyACM2"
    assert ports.present_name("ttyACM0", "CC") == "ttyACM0"


def through_esptool(port):
    flasher.inspect_chip(port)


def through_pyserial(port):
    install(port, export_for=None)


@pytest.mark.parametrize("use", [through_pyserial, through_esptool])
def test_a_port_that_is_not_there(tmp_path, use):
    with pytest.raises(QaplaError, match=r"(?s)no serial port called.*--board auto"):
        use(str(tmp_path / "ttyACM9"))


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
@pytest.mark.parametrize("use", [through_pyserial, through_esptool])
def test_a_busy_port(use):
    ends = os.openpty()
    name = os.ttyname(ends[1])
    with serial.Serial(name, exclusive=True), pytest.raises(QaplaError, match=r"(?s)busy.*Close"):
        use(name)
    for end in ends:
        os.close(end)


# As pyserial words them. Root may open anything, so permission is not withdrawn for real.
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((errno.EACCES, "could not open port p: [Errno 13] Permission denied"), "no permission"),
        (("could not open port 'p': PermissionError(13, 'Access is denied.', None, 5)",), "busy"),
        (("could not open port 'p': FileNotFoundError(2, 'The system', None, 2)",), "no serial"),
        ((errno.EIO, "could not open port p: [Errno 5] Input/output error"), "Input/output"),
    ],
)
def test_open_errors_of_each_system(arguments, message):
    error = serial.SerialException(*arguments)
    assert message in str(ports.explain_open_error("p", error))
    assert message in str(ports.explain_open_error("p", f"Could not open p ({error})"))


@pytest.mark.parametrize(
    ("log", "message"),
    [
        (["rst:0x15 (USB_UART_CHIP_RESET),boot:0x0", "waiting for download"], "stuck in download"),
        (["waiting for download", "rst:0x1 (POWERON),boot:0x8", "hello"], "other firmware"),
        (["invalid header: 0xffffffff"], "no firmware"),
        (["E BOD: Brownout detector was triggered"], "supply sags"),
        (["size(4096k) smaller than the size in the binary image header(16384k)"], "more flash"),
        ([], "qapla flash"),
    ],
)
def test_silence_is_explained_by_what_the_chip_printed(log, message):
    assert message in str(ports.explain_silence("p", log))
