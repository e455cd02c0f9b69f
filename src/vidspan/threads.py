"""Reading several videos at once."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from loky import cpu_count

T = TypeVar("T")
R = TypeVar("R")

# Unlike `os.cpu_count`, this heeds a cluster's affinity and a container's quota.
DECODERS = min(cpu_count(), 8)


def ahead(
    work: Callable[[T], R], items: Iterable[T], threads: int, each: int = 1
) -> Generator[R, None, None]:
    """`map`, with `each` results for every thread prepared ahead."""
    if not threads:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > threads * each:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        # Ctrl-C must not wait for the items still in the queue.
        pool.shutdown(cancel_futures=True)
