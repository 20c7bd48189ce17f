"""The sensors' drivers, against models of an MPU-6050's registers and of a probe on a pin."""

import ctypes
import math
import struct
from ctypes import CFUNCTYPE, POINTER, byref, c_bool, c_float, c_int32, c_uint8, c_uint32

import numpy as np
import pytest

from qapla.resources import firmware_dir
from qapla.toolchain.host import build_host

OK, MISSING, CLIPPING, OVERRUN = range(4)
HOUR = 3_600_000
TRANSFER = CFUNCTYPE(c_bool, c_uint8, POINTER(c_uint8), c_uint32, POINTER(c_uint8), c_uint32)
MILLIVOLTS = CFUNCTYPE(c_int32, c_bool)


@pytest.fixture(scope="module")
def drivers():
    sources = sorted((firmware_dir() / "ports/sensors").glob("*.c"))
    return ctypes.CDLL(str(build_host(sources, shared=True)))


class Mpu:
    """The part, a millisecond at a time. Its readings climb in x and fall in y, by 1/64 g."""

    def __init__(self, who=0x68, address=0x68, fifo_bytes=1024):
        self.who, self.address, self.fifo_bytes = who, address, fifo_bytes
        self.plugged, self.z, self.writes, self.made = True, 1.0, 0, 0
        self.shaking, self.ms = lambda seconds: 0, 0  # added to z, as the part's filter leaves it
        self.power_up()

    def power_up(self):
        self.registers, self.fifo = bytearray(128), bytearray()
        self.registers[0x6B], self.registers[0x75] = 0x40, self.who
        self.deaf_ms, self.ticks = 50, 0

    def tick(self):
        registers = self.registers
        self.ms += 1
        self.deaf_ms = max(self.deaf_ms - 1, 0)
        if registers[0x6B] & 0x40 or not (registers[0x6A] & 0x40 and registers[0x23] == 0x08):
            return
        for _ in range(8 if registers[0x1A] & 7 in (0, 7) else 1):
            self.ticks += 1
            if self.ticks % (1 + registers[0x19]) == 0:
                per_g, x = 16384 >> (registers[0x1C] >> 3 & 3), self.made % 512 / 64
                z = self.z + self.shaking(self.ms / 1000)
                counts = (max(-32768, min(32767, round(g * per_g))) for g in (x, -x, z))
                self.fifo += struct.pack(">3h", *counts)
                self.made += 1
        if len(self.fifo) > self.fifo_bytes:
            del self.fifo[: -self.fifo_bytes]
            registers[0x3A] |= registers[0x38] & 0x10

    def transfer(self, address, out, sent, into, wanted):
        if not self.plugged or address != self.address or self.deaf_ms:
            return False
        register = out[0]
        if sent == 2:
            self.write(register, out[1])
        self.registers[0x72:0x74] = struct.pack(">H", len(self.fifo))
        for i in range(wanted):
            into[i] = self.fifo.pop(0) if register == 0x74 else self.registers[register + i]
        if wanted and register == 0x3A:
            self.registers[0x3A] = 0
        return True

    def write(self, register, value):
        self.writes += 1
        if register == 0x6A and value & 0x04 and not (value | self.registers[0x6A]) & 0x40:
            self.fifo.clear()
        self.registers[register] = value
        if register == 0x6B and value & 0x80:
            self.power_up()


class Accelerometer:
    """The driver on a part, on a clock that is about to wrap."""

    def __init__(self, drivers, part, rate=200, channels=3, job=1):
        self.drivers, self.part, self.now = drivers, part, 2**32 - 700
        self.state, self.transfer = (c_uint32 * 32)(), TRANSFER(part.transfer)
        part.deaf_ms = 0
        wanted = struct.pack("<5If2I", 0, 1, job, channels, 2, rate, 0, 0)
        drivers.qp_mpu6050_start(self.state, self.transfer, wanted)

    def poll(self, times, every_ms=50, capacity=32):
        """The set of statuses, and the sound readings."""
        statuses, readings = set(), []
        values, count = (c_float * 96)(), c_uint32()
        for _ in range(times):
            for _ in range(every_ms):
                self.part.tick()
            self.now = (self.now + every_ms) % 2**32
            while True:
                now = c_uint32(self.now)
                status = self.drivers.qp_mpu6050_read(
                    self.state, now, values, capacity, byref(count)
                )
                assert count.value <= capacity
                statuses.add(status)
                if status == OK:
                    readings += [tuple(values[3 * i : 3 * i + 3]) for i in range(count.value)]
                if count.value < capacity:
                    break
        return statuses, readings


def unbroken(readings):
    first = round(readings[0][0] * 64)
    return readings == [
        (n % 512 / 64, -(n % 512) / 64, 1) for n in range(first, first + len(readings))
    ]


@pytest.mark.parametrize(
    "part",
    [{}, {"address": 0x69}, {"who": 0x70, "fifo_bytes": 512}, {"who": 0x98, "fifo_bytes": 512}],
    ids=["MPU-6050", "AD0 high", "MPU-6500", "ICM-20689"],
)
def test_no_reading_is_lost_between_polls_that_are_400_ms_apart(drivers, part):
    sensor = Accelerometer(drivers, Mpu(**part))
    statuses, readings = sensor.poll(12, every_ms=400)
    assert statuses == {OK} and len(readings) == sensor.part.made > 600 and unbroken(readings)


@pytest.mark.parametrize(("rate", "bandwidth"), [(1000, 184), (200, 94), (1000 / 6, 44), (8, 5)])
def test_the_rate_is_the_wanted_one_and_the_filter_suits_it(drivers, rate, bandwidth):
    sensor = Accelerometer(drivers, Mpu(), rate)
    sensor.poll(10)
    assert len(sensor.poll(60)[1]) == pytest.approx(3 * rate, abs=1)
    for register in (0x1A, 0x1D):
        assert (260, 184, 94, 44, 21, 10, 5)[sensor.part.registers[register]] == bandwidth


@pytest.mark.parametrize(
    ("part", "wanted"),
    [
        pytest.param({"who": 0x00}, {}, id="a clock at its address"),
        pytest.param({}, {"rate": 300}, id="no divider"),
        pytest.param({}, {"rate": 12_000}, id="too fast"),
        pytest.param({}, {"rate": 1 / 61}, id="too slow"),
        pytest.param({}, {"rate": math.nan}, id="no rate"),
        pytest.param({}, {"channels": 1}, id="one channel"),
        pytest.param({}, {"job": 3}, id="three signals"),
    ],
)
def test_what_cannot_serve_is_missing_and_is_not_written_to(drivers, part, wanted):
    sensor = Accelerometer(drivers, Mpu(**part), **wanted)
    assert sensor.poll(30) == ({MISSING}, []) and sensor.part.writes == 0


@pytest.mark.parametrize("fifo_bytes", [1024, 512])
def test_an_overrun_is_reported_and_the_axes_stay_in_order(drivers, fifo_bytes):
    sensor = Accelerometer(drivers, Mpu(fifo_bytes=fifo_bytes))
    sensor.poll(10)
    assert sensor.poll(1, every_ms=2000) == ({OVERRUN}, [])
    statuses, readings = sensor.poll(10)
    assert statuses == {OK} and len(readings) == 100 and unbroken(readings)


@pytest.mark.parametrize("g", [16, -20, 15.6])
def test_clipping_is_reported(drivers, g):
    sensor = Accelerometer(drivers, Mpu())
    sensor.poll(10)
    sensor.part.z = g
    assert sensor.poll(2) == ({CLIPPING}, [])


@pytest.mark.parametrize("unplugged", [True, False], ids=["unplugged", "a dip in its supply"])
def test_a_part_that_goes_away_is_missing_until_it_is_back(drivers, unplugged):
    sensor = Accelerometer(drivers, Mpu())
    sensor.poll(10)
    sensor.part.power_up()
    sensor.part.plugged, sensor.part.deaf_ms = not unplugged, 0
    statuses, readings = sensor.poll(30)
    assert MISSING in statuses and readings == []
    sensor.part.plugged = True
    sensor.poll(30)
    statuses, readings = sensor.poll(10)
    assert statuses == {OK} and len(readings) == 100 and unbroken(readings)


def heights(readings):
    return [z for _, _, z in readings]


@pytest.mark.parametrize(("rate", "hz"), [(1, 3.1), (2, 4.2), (4, 4.4), (1000 / 251, 4.4)])
def test_a_tone_that_the_parts_filter_passes_is_averaged_away(drivers, rate, hz):
    """Each is under 5 Hz and above half the rate, so a plain sample would alias all of its 1 g."""
    sensor = Accelerometer(drivers, Mpu(), rate)
    sensor.part.shaking = lambda seconds: math.sin(2 * math.pi * hz * seconds)
    statuses, readings = sensor.poll(400)
    assert statuses == {OK} and len(readings) >= 19 * rate
    assert max(abs(z - 1) for z in heights(readings)) < 0.1


def test_a_tone_well_below_half_the_rate_is_kept(drivers):
    sensor = Accelerometer(drivers, Mpu(), 2)
    sensor.part.shaking = lambda seconds: math.sin(2 * math.pi * 0.13 * seconds)
    assert 1.98 < max(heights(sensor.poll(400)[1])) < 2


@pytest.mark.parametrize("capacity", [1, 32])
@pytest.mark.parametrize("period_ms", [101, 125, 251, 1000])
def test_means_are_evenly_spaced_and_lose_no_sample(drivers, period_ms, capacity):
    sensor = Accelerometer(drivers, Mpu(fifo_bytes=512, who=0x70), 1000 / period_ms)
    sensor.part.shaking = lambda seconds: -seconds  # so a mean tells when its middle was
    sensor.poll(5)
    statuses, readings = sensor.poll(10, every_ms=1500, capacity=capacity)
    assert statuses == {OK} and len(readings) == sensor.part.made * 20 // period_ms
    first, *_ = means = heights(readings)
    assert means == pytest.approx(
        [first - i * period_ms / 1000 for i in range(len(means))], abs=1e-3
    )


@pytest.mark.parametrize("g", [15, -15, 1 / 4096])
def test_the_slowest_mean_neither_overflows_nor_is_rounded_to_a_count(drivers, g):
    sensor = Accelerometer(drivers, Mpu(), 1 / 60)
    sensor.part.z = g
    sensor.part.shaking = lambda seconds: (-1) ** sensor.part.made / 4096
    assert heights(sensor.poll(64, every_ms=1000)[1]) == [g]


@pytest.mark.parametrize(
    ("ms", "g", "fault"), [(20, 16, CLIPPING), (4000, 5, OVERRUN)], ids=["clipped", "lost"]
)
def test_a_bad_sample_spoils_its_mean_and_no_other(drivers, ms, g, fault):
    sensor = Accelerometer(drivers, Mpu(), 1)
    sensor.poll(10)
    sensor.part.z = 5
    assert sensor.poll(2) == ({OK}, [])
    sensor.part.z = g
    during, none = sensor.poll(1, every_ms=ms)
    sensor.part.z = 1
    after, readings = sensor.poll(60)
    assert during | after == {OK, fault} and none == []
    assert heights(readings) == [1] * (3 if fault == OVERRUN else 2)


class Probe(ctypes.Structure):
    _fields_ = (
        ("millivolts", MILLIVOLTS),
        ("dry_mv", c_int32),
        ("wet_mv", c_int32),
        ("begun", c_bool),
        ("due_ms", c_uint32),
    )


def reader(drivers, millivolts, scale=(2600, 1100)):
    probe, value, count = Probe(MILLIVOLTS(millivolts), *scale), c_float(), c_uint32()

    def read(now):
        status = drivers.qp_soil_probe_read(byref(probe), c_uint32(now), byref(value), byref(count))
        return status, count.value, value.value

    return read


def test_the_probe_is_averaged_and_scaled_once_an_hour(drivers):
    noise = iter([30, -30] * 10_000)
    read, start = reader(drivers, lambda pulled: 1850 + next(noise)), 2**32 - HOUR - 5
    minutes = [read(start + minute * 61_000) for minute in range(24 * 60)]
    assert [result for result in minutes if result[1]] == 25 * [(OK, 1, pytest.approx(50))]


def test_an_uncalibrated_probe_reads_millivolts(drivers):
    noise = iter([0, 1] * 33)
    assert reader(drivers, lambda pulled: 1850 + next(noise), (0, 0))(0) == (OK, 1, 1850.5)


def test_every_scale_has_the_bits_of_a_division(drivers):
    """A stored run's readings were scaled so. One millivolt above dry shows the factor itself."""
    for dry in (100, 3000):
        for wet in set(range(100, 3001)) - {dry}:
            _, _, value = reader(drivers, lambda pulled, dry=dry: dry + 1, (dry, wet))(0)
            assert value == np.float32(100) / np.float32(wet - dry)


def test_hours_that_nobody_asked_about_are_gaps(drivers):
    read = reader(drivers, lambda pulled: 1100)
    read(0)
    results = [read(3 * HOUR + 1)[:2] for _ in range(4)]
    assert results == [(OVERRUN, 1), (OVERRUN, 1), (OK, 1), (OK, 0)]


@pytest.mark.parametrize(
    ("free", "pulled_down", "status"),
    [
        (1500, 0, MISSING),
        (0, 0, MISSING),
        (-1, -1, MISSING),
        (3100, 3100, CLIPPING),
        (2000, 1600, OK),
    ],
    ids=["open pin", "shorted", "converter fails", "above the range", "resistive probe"],
)
def test_a_faulty_probe_is_reported(drivers, free, pulled_down, status):
    assert reader(drivers, lambda pulled: pulled_down if pulled else free)(0)[:2] == (status, 1)
