"""From a user's files to a corpus, new or added to an earlier one."""

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

from qapla.decoding import check_size
from qapla.errors import QaplaError
from qapla.tasks.text.alphabet import (
    FOLD_CHARACTER,
    MAX_SYMBOLS,
    Alphabet,
    find_alphabet,
    name_characters,
)
from qapla.tasks.text.cleaning import (
    CleanText,
    apostrophes,
    clean_text,
    read_clean_text,
    respell_apostrophes,
    unify_apostrophes,
)
from qapla.tasks.text.corpus import Corpus
from qapla.tasks.text.klingon import klingon_corpus
from qapla.tasks.text.overlap import without_overlap
from qapla.tasks.text.split import (
    MIN_LINES,
    Parts,
    Shares,
    cut_long_lines,
    join_lines,
    read_shares,
    split_lines,
    split_stream,
    without_punctuation,
)

_MANY_REPEATS = 0.05
# Normalised text never has one, so texts joined by it can be respelt as one and parted again.
_BETWEEN_TEXTS = "\f"


def load_corpus(
    files: str | Path | Sequence[str | Path] | None = None,
    *,
    encoding: str | None = None,
    unwrap: bool = False,
    split: str | None = None,
    shares: str | Sequence[float] | None = None,
    validation: str | Path | None = None,
    test: str | Path | None = None,
    fold_rare: bool = False,
    capacity: int = MAX_SYMBOLS,
    earlier: Corpus | None = None,
    base: Alphabet | None = None,
) -> Corpus:
    """Read, normalise and split text files, one after another; with none, the Klingon corpus.

    A `validation` or `test` file is that part, and its share of `files` goes to training.
    The alphabet may have `capacity` symbols. Characters that do not fit are refused by name,
    unless `fold_rare` folds the rare ones into one symbol. The files are added to an `earlier`
    corpus, whose characters keep their numbers, so that its model can continue to learn. Those of
    `base` do too.
    """
    if files is None:
        return klingon_corpus()
    if split not in (None, "lines", "stream"):
        raise QaplaError(f"--split is {split!r}, but must be lines or stream.")
    if earlier and split not in (None, earlier.split):
        raise QaplaError(
            f"The earlier text has --split {earlier.split}, so text that is added to it must too.\n"
            "Leave --split out, or upload the text as a new one, without continuing."
        )
    paths = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    if not paths:
        raise QaplaError("The list of text files is empty. Name at least one.")
    held_out = {"validation": validation, "test": test}
    is_stream, size = earlier.is_stream if earlier else split == "stream", 0
    notes: list[str] = []

    def read(file: str | Path) -> str:
        nonlocal size
        clean = read_clean_text(file, encoding=encoding, is_stream=is_stream, unwrap=unwrap)
        size += len(clean.text.removesuffix("\n").encode())
        check_size(size, f"The text up to the end of {file}")
        label = "" if paths == [Path(file)] else f"{Path(file).name}: "
        notes.extend(label + note for note in clean.notes)
        return clean.text

    *first, last = map(read, paths)
    text = "".join(text.removesuffix("\n") + "\n" for text in first) + last
    own = {part: read(file) for part, file in held_out.items() if file is not None}
    stems = [path.stem for path in paths]
    return corpus_from_text(
        CleanText(text, tuple(notes)),
        "+".join(stems if len(stems) <= 3 else [stems[0], f"{len(stems) - 1}-more"]),
        is_stream=is_stream,
        shares=read_shares(shares),
        held_out=own,
        fold_rare=fold_rare,
        capacity=capacity,
        base_alphabet=earlier.alphabet if earlier else base,
        earlier=earlier,
    )


def corpus_from_text(
    text: str | CleanText,
    name: str = "text",
    *,
    is_stream: bool = False,
    shares: Shares | None = None,
    held_out: dict[str, str] | None = None,
    fold_rare: bool = False,
    capacity: int = MAX_SYMBOLS,
    base_alphabet: Alphabet | None = None,
    earlier: Corpus | None = None,
) -> Corpus:
    """Normalise and split `text`, and find its alphabet. `held_out` has clean texts by part."""
    clean = clean_text(text, is_stream=is_stream) if isinstance(text, str) else text
    notes, held_out = list(clean.notes), held_out or {}
    whole = unify_apostrophes(_BETWEEN_TEXTS.join([clean.text, *held_out.values()]), notes)
    if base_alphabet and len(apostrophes(whole)) == 1:
        whole = respell_apostrophes(whole, base_alphabet.characters, notes)
    characters = whole.replace(_BETWEEN_TEXTS, "")
    alphabet = find_alphabet(characters, fold_rare=fold_rare, capacity=capacity, base=base_alphabet)
    if folded := sorted(set(characters).difference(alphabet.characters)):
        notes.append(f"rare characters folded into {FOLD_CHARACTER}: {name_characters(folded)}")
    main, *others = map(alphabet.fold, whole.split(_BETWEEN_TEXTS))
    own = dict(zip(held_out, others, strict=True))

    shares = (shares or Shares())._replace(**dict.fromkeys(own, Fraction(0)))
    if earlier:
        main, shares = new_text(earlier, main, shares)
    is_cut = is_stream or not main
    parts = split_stream(main, shares) if is_cut else _split_into_lines(main, shares, notes)
    parts = parts._replace(**own)
    if not earlier and (not parts.validation or (shares.test and not parts.test)):
        raise QaplaError(
            f"The shares leave no {'test' if parts.validation else 'validation'} text.\n"
            "Hold out more with --shares, give more text, or name a file with --validation."
        )
    corpus = Corpus(
        name, *parts, "", alphabet, is_stream=is_stream, notes=tuple(notes), own_parts=tuple(own)
    )
    return without_overlap(extended(earlier, corpus) if earlier else corpus)


def _split_into_lines(text: str, shares: Shares, notes: list[str]) -> Parts:
    lines, cut = cut_long_lines(text[:-1].split("\n"))
    if cut:
        notes.append(f"long lines cut into sentences: {cut:,}")
    parts = split_lines(lines, shares)
    if repeats := len(lines) - sum(part.count("\n") for part in parts):
        notes.append(f"repeated lines dropped: {repeats:,}")
    if repeats >= _MANY_REPEATS * len(lines):
        notes.append(
            f"that is {repeats / len(lines):.0%} of the lines, and the rest are shuffled; "
            "--split stream keeps repeats and order"
        )
    return parts


def new_text(earlier: Corpus, text: str, shares: Shares) -> tuple[str, Shares]:
    """What `earlier` lacks of `text`, and its shares: a few lines all go to training.

    What `earlier` has must stay in its part, or the model would be evaluated on what it learned.
    """
    parts = earlier.train, earlier.validation, earlier.test
    if earlier.is_stream:
        before, found, after = text.partition(earlier.train)
        after = after.removeprefix(earlier.validation).removeprefix(earlier.test)
        return before + after if found else text, shares
    known = set(map(without_punctuation, "".join(parts).split("\n")))
    lines, _ = cut_long_lines([line for line in text[:-1].split("\n") if line not in known])
    new = {line: key for line in lines if (key := without_punctuation(line)) not in known}
    is_enough = len(set(new.values())) >= MIN_LINES
    return join_lines(new), shares if is_enough else Shares(Fraction(0), Fraction(0))


def extended(earlier: Corpus, added: Corpus) -> Corpus:
    """Each part of `added` joins that part of `earlier`."""

    def joined(part: str) -> str:
        old, new = getattr(earlier, part), getattr(added, part)
        # The same held-out file may be named again.
        return str(old if part in added.own_parts and new in old else old + new)

    train, validation, test = map(joined, ("train", "validation", "test"))
    if (train, validation, test) == (earlier.train, earlier.validation, earlier.test):
        return replace(earlier, notes=(f"it has all of {added.name} already",))
    check_size(len((train + validation + test).encode()), "The earlier text with the new one")
    return replace(
        added,
        name=f"{earlier.name}+{added.name}",
        train=train if added.is_stream else join_lines(train.split("\n")[:-1]),
        validation=validation,
        test=test,
        extra=earlier.extra,
        notes=(*added.notes, f"characters added to the training text: {len(added.train):,}"),
    )
