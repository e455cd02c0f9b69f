"""The wall clock of a run."""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Callable

from vidspan.datasets.check_budget import Allowance
from vidspan.distributed import ALONE, Processes

_CHECK_SHARE = 0.3
# A small data set is checked whole, however little time is left.
_LEAST_CHECK_SECONDS = 2.0
# A budget that starting takes half of is too short, and one that it takes a fifth of is advised.
_MOST_START, _GOOD_START = 0.5, 0.2


class Budget:
    """`total_seconds` is None for a run that counts epochs, where no choice may depend on time."""

    def __init__(
        self,
        total_seconds: float | None,
        started: float,
        earlier_seconds: float = 0,
        processes: Processes = ALONE,
    ):
        self._processes = processes
        self.limited = total_seconds is not None
        self.total = math.inf if total_seconds is None else total_seconds
        self._zero = started - earlier_seconds

    def sync(self) -> float:
        """The seconds spent, by the first process's clock. Every process must call it.

        It is a broadcast, so that all of them make the same choices.
        """
        return self._processes.agree(time.monotonic() - self._zero)

    def after(self, spent: float, share: float) -> float:
        """The seconds spent once this share of what is left at `spent` has passed."""
        return spent + share * max(self.total - spent, 0)

    def ending_at(self, seconds: float) -> Budget:
        """A part of this budget, on the same clock."""
        part = copy.copy(self)
        part.total = seconds
        return part


class StartUp:
    """Limits a new run's check, and warns once if the budget is too short for starting."""

    def __init__(self, budget: Budget, warn: Callable[[str], None]) -> None:
        self._budget, self._warn = budget, warn
        self._warned = False

    def allowance(self) -> Allowance:
        if not self._budget.limited:
            return Allowance()
        before = self._budget.sync()
        seconds = max(_CHECK_SHARE * (self._budget.total - before), _LEAST_CHECK_SECONDS)

        def foresee(needed: float) -> None:
            self._judge(before + needed, too_short=needed > seconds)

        return Allowance(seconds, foresee)

    def end(self) -> None:
        self._judge(self._budget.sync(), too_short=False)

    def _judge(self, seconds: float, *, too_short: bool) -> None:
        total = self._budget.total
        if not self._warned and (too_short or seconds > _MOST_START * total):
            self._warned = True
            self._warn(
                f"--time {total:g}s is too short: starting and checking all of this data takes "
                f"about {seconds:.0f} s here. --time {_advised(seconds / _GOOD_START)} would do."
            )


def _advised(seconds: float) -> str:
    """At least this long, as `--time` takes it."""
    return f"{math.ceil(seconds / 10) * 10}s" if seconds <= 50 else f"{math.ceil(seconds / 60)}m"
