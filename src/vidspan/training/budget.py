"""The wall clock of a run."""

from __future__ import annotations

import copy
import math
import time

from vidspan.team import ALONE, Team


class Budget:
    """`total_seconds` is None for a run that counts epochs, where no choice may depend on time.

    A team reads its first process's clock together, so all of them make the same choices.
    """

    def __init__(
        self,
        total_seconds: float | None,
        started: float,
        earlier_seconds: float = 0,
        team: Team = ALONE,
    ):
        self._team = team
        self.limited = total_seconds is not None
        self.total = math.inf if total_seconds is None else total_seconds
        self._zero = started - earlier_seconds

    @property
    def spent(self) -> float:
        return self._team.agree(time.monotonic() - self._zero)

    @property
    def left(self) -> float:
        return self.total - self.spent

    def part(self, share: float) -> Budget:
        """A budget on the same clock that ends after this share of the remaining time."""
        part = copy.copy(self)
        part.total = self.until(share)
        return part

    def until(self, share: float) -> float:
        """The value of `spent` once this share of the remaining time has passed."""
        return self.spent + share * max(self.left, 0)
