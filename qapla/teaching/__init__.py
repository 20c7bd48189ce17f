"""What the derivation notebooks share: checks, exercises, listings, printing and drawings."""

from qapla.teaching.checks import (
    all_checks,
    blank_like,
    caught,
    central_differences,
    check,
    check_backward,
    check_c,
    check_gradient,
    check_tensors,
    relative_error,
)
from qapla.teaching.drawing import (
    BACKWARD,
    FORWARD,
    NEUTRAL,
    arrow,
    box,
    canvas,
    draw_matrix,
    label,
    letters,
)
from qapla.teaching.exercises import check_answer
from qapla.teaching.printing import show, table
from qapla.teaching.program import explains, load_program, whole_program, would_change
from qapla.teaching.sizes import cost
from qapla.teaching.source import show_c

__all__ = [
    "BACKWARD",
    "FORWARD",
    "NEUTRAL",
    "all_checks",
    "arrow",
    "blank_like",
    "box",
    "canvas",
    "caught",
    "central_differences",
    "check",
    "check_answer",
    "check_backward",
    "check_c",
    "check_gradient",
    "check_tensors",
    "cost",
    "draw_matrix",
    "explains",
    "label",
    "letters",
    "load_program",
    "relative_error",
    "show",
    "show_c",
    "table",
    "whole_program",
    "would_change",
]
