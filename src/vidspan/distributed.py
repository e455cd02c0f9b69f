"""The processes that `torchrun` started, which run the same code and take the same turns.

A method that joins them must be called by every process, in the same order, from its main thread.
With one process, each does the obvious thing and nothing is sent.
"""

from __future__ import annotations

import atexit
import functools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from vidspan import progress
from vidspan.errors import VidspanError

if TYPE_CHECKING:
    import torch

T = TypeVar("T")
R = TypeVar("R")

VIDEOS_A_TURN = 8
"""Processes compare results after this many each, which evens out the videos' lengths."""
# One process may score a recording of many hours while the others wait. One that dies is noticed
# at once.
_PATIENCE = timedelta(days=1)


def launched() -> tuple[int, int]:
    """This process's rank, and the number of processes."""
    if "LOCAL_RANK" not in os.environ:
        return 0, 1
    return int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))


class Processes:
    def __init__(self, group: Any = None) -> None:
        self._group = group

    @property
    def rank(self) -> int:
        return 0 if self._group is None else launched()[0]

    @property
    def size(self) -> int:
        return 1 if self._group is None else launched()[1]

    def local_turn(self, number: int) -> bool:
        """Whether this one of a machine's processes does a job that each machine needs once."""
        if self._group is None:
            return True
        return number % int(os.environ.get("LOCAL_WORLD_SIZE", 1)) == int(os.environ["LOCAL_RANK"])

    def part(self, count: int) -> range:
        """This process's stretch of `count` things. Stretches differ by at most one."""
        return range(self.rank * count // self.size, (self.rank + 1) * count // self.size)

    def agree(self, value: T) -> T:
        """The first process's value."""
        if self._group is None:
            return value
        box = [value]
        with _joined() as distributed:
            distributed.broadcast_object_list(box, 0, self._group)
        return box[0]

    def lead(self, work: Callable[[], T]) -> T:
        """Only the first process works, as if alone. All get its result, or its error."""
        if self._group is None:
            return work()
        group, self._group = self._group, None
        try:
            outcome = _attempt(work) if launched()[0] == 0 else None
        finally:
            self._group = group
        return _result(self.agree(outcome))

    def alone(self, work: Callable[[], T]) -> T | None:
        """As `lead`, but the result stays in the first process. The others get None."""
        results: list[T] = []
        self.lead(lambda: results.append(work()))
        return results[0] if results else None

    def each(self, work: Callable[[], T]) -> list[T]:
        """Every process's result, by rank. If one has an error, all raise it."""
        if self._group is None:
            return [work()]
        outcome, outcomes = _attempt(work), [None] * self.size
        with _joined() as distributed:
            distributed.all_gather_object(outcomes, outcome, self._group)
        return [_result(each) for each in outcomes]

    def share(
        self,
        items: Sequence[T],
        work: Callable[[Sequence[T]], Iterable[R]],
        each: int | None = None,
    ) -> Generator[R, None, None]:
        """`work(items)`, which gives one result for each item, with the items dealt out in turn.

        Every process gets all the results in order, whenever each has done `each` more.
        """
        if self._group is None:
            yield from work(items)
            return
        count = each * self.size if each else max(len(items), 1)
        for first in range(0, len(items), count):
            dealt = items[first : first + count]
            done = self.each(lambda part=dealt[self.rank :: self.size]: list(work(part)))  # type: ignore[misc]
            yield from (done[n % self.size][n // self.size] for n in range(len(dealt)))

    def add_up(self, tensors: Sequence[torch.Tensor]) -> None:
        """Replaces each float32 tensor, all on this process's device, by its sum over all."""
        if self._group is None:
            return
        import torch

        flat = torch.cat([tensor.detach().flatten() for tensor in tensors])
        with _joined() as distributed:
            distributed.all_reduce(flat, group=None if flat.is_cuda else self._group)
        for tensor, total in zip(tensors, flat.split([t.numel() for t in tensors]), strict=True):
            tensor.detach().copy_(total.view(tensor.shape))


ALONE = Processes()


def join(device: object = None) -> Processes:
    """`device` is a device or its name, and None is the default one.

    Call it before anything is put on a GPU: it makes this process's own the current one.
    """
    if launched()[1] == 1:
        return ALONE
    import torch

    kind = str(device or "auto").lower().partition(":")[0]
    return _join(kind in ("auto", "cuda") and torch.cuda.is_available())


@functools.cache
def _join(cuda: bool) -> Processes:
    import torch

    with _joined() as distributed:
        if not distributed.is_initialized():
            if cuda:
                torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
            backend = "nccl" if cuda and distributed.is_nccl_available() else "gloo"
            distributed.init_process_group(backend, timeout=_PATIENCE)
            atexit.register(_leave)
        processes = Processes(distributed.new_group(timeout=_PATIENCE, backend="gloo"))
    progress.console.quiet = processes.rank > 0
    return processes


def _leave() -> None:
    with _joined() as distributed:
        if distributed.is_initialized():
            distributed.destroy_process_group()


@contextmanager
def _joined() -> Iterator[Any]:
    import torch.distributed

    try:
        yield torch.distributed
    except RuntimeError as error:
        raise VidspanError(
            f"Process {launched()[0]} lost touch with the others; see their messages. ({error})"
        ) from error


def _attempt(work: Callable[[], T]) -> tuple[T | None, Exception | None]:
    try:
        return work(), None
    except (VidspanError, OSError) as error:
        return None, error


def _result(outcome: Any) -> Any:
    value, error = outcome
    if error is not None:
        raise error
    return value
