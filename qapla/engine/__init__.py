"""The firmware's C engine, compiled for this computer and called in-process."""

from qapla.engine.host import HostEngine, HostRun

__all__ = ["HostEngine", "HostRun"]
