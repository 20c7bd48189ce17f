"""The share of its peak that the learning rate has at each step."""

import math


def schedule_factor(step: int, steps: int, shape: str, warmup: float, cooldown: float) -> float:
    """For step 1 to `steps`. `warmup` and `cooldown` are fractions of the run.

    After the warm-up, "cosine" falls along half a cosine wave, and "linear" holds the peak
    until the cool-down. Both would reach zero one step after the last, so no step is wasted.
    """
    warmup_steps = math.floor(warmup * steps)
    if step <= warmup_steps:
        return step / warmup_steps
    if shape == "cosine":
        progress = (step - 1 - warmup_steps) / (steps - warmup_steps)
        return (1 + math.cos(math.pi * progress)) / 2
    remaining = steps - step + 1
    return 1.0 if remaining >= cooldown * steps else remaining / (cooldown * steps)
