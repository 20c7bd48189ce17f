"""A stand-in for the ESP32-S3's ROM loader and esptool's stub, on a loopback socket.

It keeps a flash image and erases by sectors as the real ones do, so a test sees exactly which bytes
esptool changes. It has no reset lines: a connection that opens with a SLIP frame is esptool's, and
any other is handed to `firmware`.
"""

import contextlib
import hashlib
import socket
import struct
import threading
import zlib

MIB = 1 << 20
SECTOR = 4096
CHIP_IDS = {"ESP32-S3": 9, "ESP32-C3": 5}
PSRAM_FUSES = {0: 0, 8 * MIB: 1, 2 * MIB: 2, 16 * MIB: 3}

FLASH_END, MEM_BEGIN, MEM_END, MEM_DATA, SYNC, WRITE_REG, READ_REG = range(0x04, 0x0B)
SET_PARAMS, ATTACH, CHANGE_BAUD = 0x0B, 0x0D, 0x0F
DEFLATE_BEGIN, DEFLATE_DATA, DEFLATE_END, FLASH_MD5, SECURITY_INFO = range(0x10, 0x15)
ERASE_REGION, READ_FLASH = 0xD1, 0xD2
ONLY_ACKNOWLEDGED = {FLASH_END, MEM_BEGIN, MEM_DATA, SET_PARAMS, ATTACH, CHANGE_BAUD, DEFLATE_END}

SPI_COMMAND, SPI_OPCODE, SPI_DATA = 0x60002000, 0x60002020, 0x60002058
PSRAM_FUSE, RTC_WATCHDOG = 0x60007054, 0x60008098


class RomLoader:
    def __init__(self, flash_bytes=16 * MIB, psram_bytes=8 * MIB, chip="ESP32-S3"):
        self.flash = bytearray(b"\xff") * flash_bytes
        self.chip = chip
        self.firmware = None  # called with a connection that is not esptool's
        self.enters_download_mode = True
        self.stuck = False  # in download mode until a watchdog reset
        self.drops_writes = False
        self.sessions = 0
        self.writes = []  # (address, size)
        self._registers = {PSRAM_FUSE: PSRAM_FUSES[psram_bytes] << 3}
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = f"socket://127.0.0.1:{self._server.getsockname()[1]}"
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._closing = False

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._closing = True
        socket.create_connection(self._server.getsockname()).close()
        self._thread.join(10)
        self._server.close()

    def _accept(self):
        while not self._closing:
            connection, _ = self._server.accept()
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with connection, contextlib.suppress(OSError):
                first = connection.recv(1, socket.MSG_PEEK)
                if first == b"\xc0" and self.enters_download_mode:
                    self._serve_esptool(connection)
                elif first and first != b"\xc0" and self.firmware and not self.stuck:
                    self.firmware(connection)
                while connection.recv(4096):
                    pass

    def _serve_esptool(self, connection):
        self.sessions += 1
        self._connection, self._stub = connection, False
        pending = b""
        while received := connection.recv(1 << 16):
            *frames, pending = (pending + received).split(b"\xc0")
            for frame in frames:
                frame = frame.replace(b"\xdb\xdc", b"\xc0").replace(b"\xdb\xdd", b"\xdb")
                if len(frame) >= 8:  # shorter ones acknowledge what was read
                    self._command(frame[1], frame[8:])

    def _send(self, frame):
        escaped = bytes(frame).replace(b"\xdb", b"\xdb\xdd").replace(b"\xc0", b"\xdb\xdc")
        self._connection.sendall(b"\xc0" + escaped + b"\xc0")

    def _reply(self, operation, value=0, data=b"", error=0):
        data += bytes([error != 0, error]) + (b"" if self._stub else b"\0\0")
        self._send(struct.pack("<BBHI", 1, operation, len(data), value) + data)

    def _command(self, operation, body):
        words = struct.unpack_from(f"<{min(len(body) // 4, 4)}I", body)
        if operation == SYNC:
            for _ in range(8):
                self._reply(SYNC, 0x20120707)
        elif operation == SECURITY_INFO:
            self._reply(operation, data=struct.pack("<12xII", CHIP_IDS[self.chip], 0))
        elif operation == READ_REG:
            self._reply(operation, self._registers.get(words[0], 0))
        elif operation == WRITE_REG:
            self._write_register(*words[:2])
            self._reply(operation)
        elif operation == MEM_END:
            self._reply(operation)
            self._stub = True
            self._send(b"OHAI")
        elif operation == DEFLATE_BEGIN:
            size, _, _, self._address = words
            self._inflater = zlib.decompressobj()
            self.writes.append((self._address, size))
            self._erase(self._address, size)
            self._reply(operation)
        elif operation == DEFLATE_DATA:
            data = self._inflater.decompress(body[16:])
            if not self.drops_writes:
                self.flash[self._address : self._address + len(data)] = data
            self._address += len(data)
            self._reply(operation)
        elif operation == ERASE_REGION:
            self._erase(*words)
            self._reply(operation)
        elif operation == FLASH_MD5:
            self._reply(operation, data=hashlib.md5(self._bytes(*words[:2])).digest())
        elif operation == READ_FLASH:
            self._reply(operation)
            threading.Thread(target=self._stream, args=words[:3], daemon=True).start()
        else:
            self._reply(operation, error=0 if operation in ONLY_ACKNOWLEDGED else 0x05)

    def _stream(self, address, size, block):
        """From a thread of its own, so that esptool's acknowledgements are read meanwhile."""
        data = self._bytes(address, size)
        for start in range(0, size, block):
            self._send(data[start : start + block])
        self._send(hashlib.md5(data).digest())

    def _bytes(self, address, size):
        return self.flash[address : address + size]

    def _erase(self, address, size):
        start, end = address // SECTOR * SECTOR, -(-(address + size) // SECTOR) * SECTOR
        self.flash[start:end] = b"\xff" * (end - start)

    def _write_register(self, address, value):
        if address == SPI_COMMAND:
            # A GigaDevice chip; the identity's last byte is the logarithm of its size.
            identity = 0x40C8 | (len(self.flash).bit_length() - 1) << 16
            asked_identity = self._registers.get(SPI_OPCODE, 0) & 0xFF == 0x9F
            self._registers[SPI_DATA] = identity if asked_identity else 0
        elif address == RTC_WATCHDOG and value >> 31:
            self.stuck = False
        else:
            self._registers[address] = value
