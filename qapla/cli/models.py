"""The commands that use a run's model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import qapla
from qapla.cli import options
from qapla.cli.output import show


def generate(
    run: Annotated[
        Path | None, Argument(metavar="RUN", help="A run's folder. A real --board needs none.")
    ] = None,
    prompt: Annotated[str, Option(metavar="TEXT", help="How each sample begins.")] = "",
    count: Annotated[int, Option(metavar="N", help="How many samples.")] = 8,
    temperature: Annotated[float, Option(metavar="T", help="0 always takes the likeliest.")] = 0.8,
    seed: Annotated[int, Option(metavar="N", help="The same seed gives the same text.")] = 0,
    length: Annotated[int, Option(metavar="N", help="Most characters to add to a prompt.")] = 120,
    board: Annotated[
        str | None, Option(metavar="virtual|xtensa|auto|PORT", help="Generate on this board.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Sample text from a run's best model."""
    samples = qapla.generate(
        run,
        prompt=prompt,
        count=count,
        temperature=temperature,
        seed=seed,
        length=length,
        board=board,
    )
    span_lines = any(sample.count("\n") > prompt.count("\n") for sample in samples)
    show(as_json, {"samples": samples}, ["\n---\n".join(samples)] if span_lines else samples)


def score(
    run: options.RunFolder,
    file: Annotated[Path, Argument(metavar="FILE", help="The text to score.")],
    encoding: options.Encoding = None,
    as_json: options.Json = False,
) -> None:
    """Measure a text's bits and nats per character under a run's best model."""
    result = qapla.score(run, file, encoding=encoding)
    line = (
        f"{result.bits_per_char:.4f} bits per character ({result.nats_per_char:.4f} nats), "
        f"over {result.characters:,} characters"
    )
    line += f"; {result.skipped:,} left out" if result.skipped else ""
    seen = f"{result.in_training / result.characters:.1%} of them are in the training text"
    show(as_json, asdict(result), [line, seen])


def save(
    run: options.RunFolder,
    file: Annotated[Path, Argument(metavar="FILE.safetensors", help="The file to write.")],
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace another model that was saved there.")
    ] = False,
    as_json: options.Json = False,
) -> None:
    """Write a run's best model as safetensors, for PyTorch and others."""
    path = qapla.save(run, file, overwrite=overwrite)
    show(as_json, {"file": str(path)}, [f"Saved {path}"])
