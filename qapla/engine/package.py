"""The engine as one folder: an Arduino library, a PlatformIO one and an ESP-IDF component."""

import json
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

import qapla
from qapla.resources import firmware_dir

NAME = "Qapla"
_SENTENCE = "Trains and runs a small transformer on the ESP32-S3."
_FOLDERS = ("engine", "data")
_DRIVERS = ("mpu6050", "soil_probe")  # for the examples


def library_files(headers: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """Each file's text, by path. `headers` are the generated ones that each example includes."""
    files = _manifests() | _sources() | {"extras/decoder.js": _read("decoder.js")}
    for example, included in headers.items():
        files |= _example(example, included)
    return files


def _read(name: str) -> str:
    return (firmware_dir() / "library" / name).read_text(encoding="utf-8")


def _manifests() -> dict[str, str]:
    version = qapla.__version__
    arduino = {
        "name": NAME,
        "version": version,
        "author": "The Qapla' contributors",
        "maintainer": "The Qapla' contributors",
        "sentence": _SENTENCE,
        "paragraph": "It allocates nothing, and gives the same bits as on a computer.",
        "category": "Data Processing",
        "url": "",
        "architectures": "esp32",
        "includes": "qapla.h",
    }
    common = {"version": version, "description": _SENTENCE, "license": "Apache-2.0"}
    platformio = {"name": NAME, "frameworks": ["arduino", "espidf"], "platforms": "espressif32"}
    return {
        "library.properties": "".join(f"{key}={value}\n" for key, value in arduino.items()),
        "library.json": json.dumps(platformio | common, indent=2) + "\n",
        # JSON is also YAML.
        "idf_component.yml": json.dumps(common | {"targets": ["esp32s3"]}, indent=2) + "\n",
        "CMakeLists.txt": _read("component.cmake"),
    }


def _sources() -> dict[str, str]:
    own = ("exact.h", *(f"qapla_{driver}.h" for driver in _DRIVERS))
    files = {f"src/{name}": _read(name) for name in own}
    for name in ("qapla.h", "qapla_readings.h"):
        files[f"src/{name}"] = f'#include "engine/include/{name}"\n'
    root = firmware_dir()
    paths = [path for folder in _FOLDERS for path in sorted((root / folder).rglob("*.[chS]"))]
    paths += [root / f"ports/sensors/{driver}.{end}" for driver in _DRIVERS for end in "ch"]
    for path in (*paths, root / "app/port.h"):
        place = PurePosixPath(path.relative_to(root).as_posix())
        text = path.read_text(encoding="utf-8")
        if place.suffix == ".c":
            text = f'#include "{"../" * len(place.parent.parts)}exact.h"\n{text}'
        elif place.suffix == ".S":
            text = f'#include "target.h"\n#ifdef QP_XTENSA_FPU\n{text}#endif\n'
        files[f"src/{place}"] = text
    return files


def _with_shared(source: str, headers: Mapping[str, str]) -> dict[str, str]:
    """`headers`, and each of the examples' own that `source` comes to include."""
    found = dict(headers)
    for name in re.findall(r'^#include "(.+)"', source, re.MULTILINE):
        if name not in found:
            text = _read(f"examples/{name}")
            found = _with_shared(text, found | {name: text})
    return found


def _example(name: str, headers: Mapping[str, str]) -> dict[str, str]:
    program, sketch = _read(f"examples/{name}.c"), name.title()
    headers, table = _with_shared(program, headers), {"partitions.csv": _read("partitions.csv")}
    arduino = {
        f"{sketch}.ino": program + _read("arduino/start.ino"),
        "platformio.ini": _read("arduino/platformio.ini"),
        **table,
        **headers,
    }
    fixed = ("CMakeLists.txt", "sdkconfig.defaults", "main/CMakeLists.txt")
    esp_idf = {
        "main/main.c": program + _read("esp-idf/main/start.c"),
        **table,
        **{file: _read(f"esp-idf/{file}") for file in fixed},
        **{f"main/{file}": text for file, text in headers.items()},
    }
    return {f"examples/{sketch}/{file}": text for file, text in arduino.items()} | {
        f"examples/esp-idf/{name}/{file}": text for file, text in esp_idf.items()
    }
