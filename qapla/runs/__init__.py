"""A run's folder: where it goes, who may write it, and how it is read."""

from qapla.runs.run import Run

__all__ = ["Run"]
