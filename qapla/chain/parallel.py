"""Executing several notebooks at once, with a progress bar for each."""

import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait

from qapla.chain.execution import Execution
from qapla.errors import QaplaError
from qapla.progress import Bar, say

_BAR = "{desc:<28} {percentage:3.0f}%|{bar:20}| {n_fmt}/{total_fmt} cells [{elapsed}]{postfix}"
_REFRESH_SECONDS = 0.2

_Running = dict[Future[None], tuple[Execution, Bar]]


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def execute_all(
    executions: Sequence[Execution],
    jobs: int | None = None,
    on_failure: Callable[[Execution, QaplaError], None] | None = None,
) -> None:
    """Execute them in order, `jobs` at a time.

    Ctrl-C stops them all, and so does the first failure unless `on_failure` takes it.
    """
    jobs = jobs or min(usable_cores(), 4)
    waiting = list(executions)
    running: _Running = {}
    with ThreadPoolExecutor(jobs) as pool:
        try:
            while waiting or running:
                while waiting and len(running) < jobs:
                    execution = waiting.pop(0)
                    running[pool.submit(execution.run)] = execution, _bar(execution)
                done, _ = wait(running, _REFRESH_SECONDS, FIRST_COMPLETED)
                for execution, bar in running.values():
                    bar.n = execution.cells_done
                    bar.set_postfix_str(execution.inner_progress)
                for future in done:
                    execution, bar = running.pop(future)
                    _close(bar)
                    try:
                        future.result()
                    except QaplaError as error:
                        if on_failure is None:
                            raise
                        on_failure(execution, error)
                    else:
                        _say_done(execution)
        finally:
            _stop(running)


def _bar(execution: Execution) -> Bar:
    return Bar(
        total=execution.cells, desc=execution.label, bar_format=_BAR, leave=False, disable=None
    )


def _close(bar: Bar) -> None:
    if not bar.disable:
        bar.close()
        sys.stderr.write("\r")  # tqdm leaves the cursor at the end of any row but the first


def _say_done(execution: Execution) -> None:
    """Leave a full bar as a line of its own, which a log file gets as well."""
    cells = execution.cells
    say(Bar.format_meter(cells, cells, execution.seconds, prefix=execution.label, bar_format=_BAR))


def _stop(running: _Running) -> None:
    # Again until they have ended: a kernel that was still starting is missed the first time.
    while not all(future.done() for future in running):
        for execution, _ in running.values():
            execution.stop()
        wait(running, _REFRESH_SECONDS)
    for _, bar in running.values():
        _close(bar)
