"""Decoding in a thread while the network works."""

from __future__ import annotations

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

T = TypeVar("T")


class Prefetch(Iterator[T]):
    """Starts at once and stays `depth` items ahead. An error is raised where its item was due.

    The thread never waits for the reader, so a reader that goes away leaves nothing blocked.
    """

    def __init__(self, items: Generator[T, None, None], depth: int = 2) -> None:
        self._items = items
        self._thread = ThreadPoolExecutor(1, "vidspan-decode")
        self._due = deque(self._thread.submit(self._take) for _ in range(depth))

    def _take(self) -> T | None:
        return next(self._items, None)

    def __next__(self) -> T:
        item = None
        try:
            item = self._due.popleft().result() if self._due else None
        finally:
            if item is None:
                self.close()
        if item is None:
            raise StopIteration
        self._due.append(self._thread.submit(self._take))
        return item

    def close(self) -> None:
        self._due.clear()
        self._thread.shutdown(cancel_futures=True)
        self._items.close()
