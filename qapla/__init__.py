"""Qapla: derive a transformer in numpy, train it on an ESP32-S3."""

__version__ = "0.1.0"
