"""What every task's data must tell the engine, a board and a run's folder."""

import struct
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, ClassVar, Self

from qapla.errors import QaplaError
from qapla.model.recipe import Recipe
from qapla.model.training import Dataset

IMAGE_START = struct.Struct("<4sIII")  # magic, version, size, hash


class Examples(Dataset, ABC):
    """A task's data, split and ready to train on: a corpus, or readings."""

    noun: ClassVar[str]  # what messages call them
    commands: ClassVar[str]  # those that use their model
    must_be_built_in: ClassVar[bool] = False  # to a chip's image, and not sent later

    name: str
    notes: tuple[str, ...]  # what was changed in reading them
    sha256: str  # of all that training sees, so not of the name or of how the file was saved
    format: int  # the oldest of the run folder's formats that can hold them
    taught: bytes | None = None  # what a board's node knew, once it had been taught more

    @classmethod
    def of(cls, examples: "Examples") -> Self:
        """For a command that works on this kind alone."""
        if not isinstance(examples, cls):
            raise QaplaError(
                f"This needs a model of {cls.noun}, but this one learns from {examples.noun}.\n"
                f"Use it with {examples.commands}."
            )
        return examples

    @abstractmethod
    def describe(self) -> str:
        """Their name and amount, in one line."""

    @abstractmethod
    def image(self) -> bytes:
        """As a board holds them. docs/formats.md gives the bytes."""

    @abstractmethod
    def ram_bytes(self, recipe: Recipe) -> dict[str, int]:
        """By region of the memory plan. The first is "text"."""

    def verify(self, recipe: Recipe) -> None:
        """Refuses those that a board could train on, but to no use. `recipe` has been fitted."""
        return

    def file_bytes(self, recipe: Recipe) -> list[int]:
        """The sizes of their files in a board's flash, when those are largest."""
        return [len(self.image())]

    def how_to_shrink(self, fits: Callable[[Self], bool]) -> str:
        """Advice for when they are too many for a board."""
        return "fewer examples"

    @property
    def label(self) -> str:
        """What tells them from others of the same name."""
        return self.name

    @property
    def is_default(self) -> bool:
        """Whether they are the package's default, which folders' names leave out."""
        return False

    @property
    def held_back_sha256(self) -> str | None:
        """Of any part that only the report sees. None if that is unknown, as after a pull."""
        return ""

    @property
    def former_split(self) -> "Examples | None":
        """How an earlier release split the same files, if that differs. Its runs resume on that."""
        return None

    @property
    def outdated(self) -> str | None:
        """Why this release would not learn them to the same bits as the one that stored them."""
        return None

    def with_taught(self, taught: bytes | None) -> Self:
        """With what a board was taught after training, for a task that has such a thing."""
        return self

    def manifest_keys(self) -> dict[str, Any]:
        return {"format": self.format, "corpus": self.name, "split": None}

    def manifest_notes(self) -> dict[str, list[str]]:
        """What the manifest says of how they were read."""
        return {}

    def metadata(self) -> dict[str, str]:
        """What a saved model needs beside its weights."""
        return {}


def framed(magic: bytes, version: int, body: bytes) -> bytes:
    """An image: its start, and then the body."""
    return IMAGE_START.pack(magic, version, IMAGE_START.size + len(body), zlib.crc32(body)) + body


def text_hash(image: bytes) -> int:
    """The number by which a board knows this image."""
    return zlib.crc32(image[IMAGE_START.size :])
