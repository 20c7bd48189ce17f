"""Reading a board's files without the board."""

import contextlib
import zlib

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from qapla.board import read_stored_run, start_standin
from qapla.board.stored import _VERSIONS, parse_checkpoint, parse_history
from qapla.errors import QaplaError
from qapla.tasks.text.alphabet import Alphabet
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.formats import corpus_from_image
from support.boards import TINY, bits, everything, stored_files, train

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],  # no test changes its fixture
)


def flipped(data, at):
    return data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]


def newest_checkpoint(files):
    return max(("checkpoint0", "checkpoint1"), key=lambda name: parse_checkpoint(files[name]).step)


def test_the_files_give_what_a_pull_gives(undisturbed_run, undisturbed_files):
    assert everything(read_stored_run(undisturbed_files)) == everything(undisturbed_run)


def test_empty_flash_is_explained():
    with pytest.raises(QaplaError, match="no run"):
        read_stored_run({"boots": b"\1\0\0\0"})


def test_a_damaged_checkpoint_costs_neither_history_nor_weights(undisturbed_run, undisturbed_files):
    name = newest_checkpoint(undisturbed_files)
    run = read_stored_run(undisturbed_files | {name: flipped(undisturbed_files[name], 100)})
    assert "checkpoint" in run.notes[0]
    for part in ("losses", "weights"):
        assert bits(run)[part] == bits(undisturbed_run)[part]


def test_damaged_history_is_cut_back_and_reported(undisturbed_run, undisturbed_files):
    history = undisturbed_files["history"]
    run = read_stored_run(undisturbed_files | {"history": flipped(history, len(history) - 9)})
    assert "history" in run.notes[0]
    kept = bits(run)["losses"]
    assert len(kept) >= 50
    assert kept == bits(undisturbed_run)["losses"][: len(kept)]


def test_a_later_format_asks_for_an_update(undisturbed_files):
    record = undisturbed_files["run"]
    with pytest.raises(QaplaError, match=r"format 5.*Update"):
        read_stored_run(undisturbed_files | {"run": record[:4] + b"\5" + record[5:]})


def test_firmware_older_than_its_run_is_to_be_reflashed(
    tiny_export, undisturbed_files, tmp_path, monkeypatch
):
    record = b"QPRN\5" + undisturbed_files["run"][5:-4]
    record += zlib.crc32(record).to_bytes(4, "little")
    for name, data in (undisturbed_files | {"run": record}).items():
        (tmp_path / name).write_bytes(data)
    monkeypatch.setitem(_VERSIONS, b"QPRN", 5)
    with (
        start_standin("virtual", tiny_export, tmp_path) as board,
        pytest.raises(QaplaError, match=r"(?s)cannot read its run.*qapla flash"),
    ):
        board.pull()


def test_an_earlier_runs_files_are_ignored(tiny_export, undisturbed_files, tmp_path):
    with start_standin("virtual", tiny_export, tmp_path) as board:
        train(board, TINY.replace(seed=5))
    later = stored_files(tmp_path)
    run = read_stored_run(undisturbed_files | {"run": later["run"]})
    assert (run.recipe.seed, run.step, run.weights, run.samples) == (5, 0, None, ())


@seeded
@given(data=st.data(), fix_checksum=st.booleans())
def test_any_damage_gives_a_run_or_a_message(undisturbed_files, data, fix_checksum):
    name = data.draw(st.sampled_from(sorted(undisturbed_files)))
    content = undisturbed_files[name]
    start = data.draw(st.integers(0, 170) | st.integers(0, len(content)))
    patch = data.draw(st.binary(max_size=8))
    end = data.draw(st.sampled_from([start + len(patch), start, len(content)]))
    content = content[:start] + patch + content[end:]
    if fix_checksum:
        content = content[:-4] + zlib.crc32(content[:-4]).to_bytes(4, "little")
    with contextlib.suppress(QaplaError):
        run = read_stored_run(undisturbed_files | {name: content})
        assert len(run.history.steps) == len(run.history.losses)


@seeded
@given(data=st.data())
def test_a_torn_history_is_a_prefix(undisturbed_files, data):
    whole = undisturbed_files["history"]
    full, torn = (
        parse_history(whole),
        parse_history(whole[: data.draw(st.integers(16, len(whole)))]),
    )
    assert full.history.losses.tobytes().startswith(torn.history.losses.tobytes())
    assert torn.samples == full.samples[: len(torn.samples)]


@seeded
@given(st.lists(st.text(), min_size=4, max_size=4), st.text(), st.booleans())
def test_a_corpus_survives_its_image(texts, name, is_klingon):
    alphabet = Alphabet(("\n", *sorted(set("".join(texts)) - {"\n"})))
    corpus = Corpus(name, *texts, alphabet, is_klingon)
    assert corpus_from_image(corpus.image()) == corpus
