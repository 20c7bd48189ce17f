"""Finding the board, and each way in which its port can fail."""

import errno
import os
from unittest.mock import Mock, call

import pytest
import serial
from serial.tools.list_ports_common import ListPortInfo

from qapla.board import find_port, ports
from qapla.board.chip import install
from qapla.board.chip.loader import Loader
from qapla.board.link import Link
from qapla.errors import QaplaError

NATIVE, CH343, MODEM = (0x303A, 0x1001), (0x1A86, 0x55D3), (0x12D1, 0x1506)
XIAO = (0x2886, 0x0056)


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
        return lambda: attached.remove(port)

    return add


@pytest.mark.parametrize("identity", [NATIVE, CH343, XIAO])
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
    assert find_port("auto") == "cu.wchusbserial1"


@pytest.mark.parametrize(
    ("before", "after", "name"),
    [
        ((NATIVE, None, "BB"), (NATIVE, None, "BB"), "ttyACM2"),
        ((XIAO, "1-2:1.1", "bb"), (NATIVE, "1-2:1.0", "BB"), "ttyACM2"),
        ((NATIVE, "1-2", "BB"), (NATIVE, "1-3", "CC"), "ttyACM0"),
    ],
    ids=["serial number", "place on the bus", "another board"],
)
def test_a_board_is_followed_to_its_new_name(plug_in, before, after, name):
    unplug = plug_in("ttyACM0", *before)
    plug_in("ttyACM1", NATIVE, "1-1", "AA")
    present_name = ports.follow("ttyACM0")
    unplug()
    plug_in("ttyACM2", *after)
    assert present_name() == name


def test_a_port_that_is_renamed_on_entering_download_mode_is_tried_again(plug_in, monkeypatch):
    unplug = plug_in("COM4", XIAO, "1-2:x.0")

    def esptool(port, arguments, size):
        if port == "COM5":
            return 0, "Connected to ESP32-S3 on COM5:\nDetected flash size: 8MB"
        unplug()
        plug_in("COM5", NATIVE, "1-2:x.0")
        return 1, "A serial exception error occurred: ClearCommError failed"

    monkeypatch.setattr("qapla.board.chip.loader._run", esptool)
    assert Loader("COM4").inspect().flash_bytes == 8 << 20


def through_esptool(port):
    Loader(port).inspect()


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
        (["E BOD: Brownout detector was triggered"], "supply"),
        (["size(4096k) smaller than the size in the binary image header(16384k)"], "more flash"),
        ([], "qapla flash"),
    ],
)
def test_silence_is_explained_by_what_the_chip_printed(log, message):
    assert message in str(ports.explain_silence("p", log))


def test_output_that_the_chip_never_took_is_discarded_before_closing():
    port = Mock()
    Link("p", lambda: port).close()
    assert port.mock_calls == [call.reset_output_buffer(), call.close()]
