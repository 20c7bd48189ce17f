"""The C engine in-process, and what a board needs to run it: descriptor, memory plan, headers."""
