import dataclasses
import os

import pytest

from qapla.engine.export import prepare
from qapla.model.presets import QUICK
from qapla.tasks.text.load import load_corpus

# Every C build that a test causes has warnings as errors.
os.environ["QAPLA_STRICT"] = "1"
# No test, nor any process that it starts, downloads ESP-IDF.
os.environ["QAPLA_OFFLINE"] = "1"


@pytest.fixture(scope="session")
def klingon():
    return load_corpus()


@pytest.fixture(scope="session")
def small_corpus(klingon):
    def first_lines(text, count):
        return "".join(text.splitlines(keepends=True)[:count])

    return dataclasses.replace(
        klingon,
        train=first_lines(klingon.train, 120),
        validation=first_lines(klingon.validation, 10),
        test=first_lines(klingon.test, 10),
        extra=first_lines(klingon.extra, 100),
    )


@pytest.fixture(scope="session")
def small_recipe():
    return QUICK.replace(
        name="small",
        width=16,
        heads=2,
        feed_forward=16,
        context=8,
        bigram_rows=16,
        batch=4,
        steps=40,
        evaluations=4,
    )


@pytest.fixture(scope="session")
def small_export(small_recipe, small_corpus):
    return prepare(small_recipe, small_corpus)
