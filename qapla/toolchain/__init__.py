"""Compilers, and every build: for this computer, for the emulator and for the chip."""
