import pytest

from support.readings import SENSOR_TASKS


@pytest.fixture
def read(tmp_path):
    def read(lines, task="soil", encoding="utf-8", end="\n", **options):
        (tmp_path / "log.csv").write_bytes((end.join(lines) + end).encode(encoding))
        return SENSOR_TASKS[task].read_recording(tmp_path / "log.csv", **options)

    return read
