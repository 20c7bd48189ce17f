"""The share of its peak that the learning rate has at each step, from 1 to `steps`.

Both schedules would reach zero one step after the last, so that no step is wasted.
"""

import math


def cosine_schedule(step: int, steps: int, warmup_steps: int) -> float:
    """Straight up, then down along half a cosine wave."""
    if step <= warmup_steps:
        return step / warmup_steps
    progress = (step - 1 - warmup_steps) / (steps - warmup_steps)
    return (1 + math.cos(math.pi * progress)) / 2


def linear_schedule(step: int, steps: int, warmup_steps: int, cooldown: float) -> float:
    """Straight up, flat, then straight down over the last `cooldown` share of the steps."""
    if step <= warmup_steps:
        return step / warmup_steps
    return min(1.0, (steps - step + 1) / (cooldown * steps))
