"""What an unfinished run keeps in `checkpoint/` inside its model folder.

`run.json` says what is being trained, and its presence is what makes a run unfinished. Each
safetensors file beside it is one round's whole state, replaced at once. Of several processes, only
the first touches these files, so machines need not share a disk.
"""

from __future__ import annotations

import json
import os
import re
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from vidspan.distributed import ALONE, Processes
from vidspan.engines.loading import plain_tensors
from vidspan.errors import InputError
from vidspan.files import locked, partials_in, replacing, write_json
from vidspan.outputs import head

FORMAT_VERSION = 3
"""`training/migration.py` reads format 1. Format 2 lacks only checksums, and keys that have
defaults. Their files of features and trials are not read: those are computed again."""

_STAGE_FILE = re.compile(r"(features|loop|probe|trials)-\d+\.safetensors")

T = TypeVar("T")


class Checkpoint:
    def __init__(self, out: Path, processes: Processes = ALONE) -> None:
        self._processes = processes
        self._folder = out / "checkpoint"
        self._run = self._folder / "run.json"
        self._lock = ExitStack()
        self._locked = False

    @property
    def exists(self) -> bool:
        return self._processes.lead(self._run.is_file)

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps a second run out. Where there is no run yet, nothing is touched before `begin`."""
        with self._lock:
            self._processes.lead(self._claim)
            yield

    def _claim(self) -> None:
        if os.path.lexists(self._folder) and not self._is_ours():
            raise InputError(
                f"{self._folder} is in the way: it holds something that vidspan did not write. "
                "Move it, or choose another --out."
            )
        if self._run.is_file():
            self._lock.enter_context(self._locking())

    def _is_ours(self) -> bool:
        if not self._folder.is_dir():
            return False
        if self._run.exists():
            with suppress(OSError, ValueError, AttributeError):
                if json.loads(self._run.read_bytes()).keys() >= {
                    "format_version",
                    "settings",
                    "plan",
                }:
                    return True
            return any(b'"facts"' in head(path) for path in self._stages())
        lock = self._folder / "lock"
        left = {path for path in self._stages() if b'"facts"' in head(path)}
        left |= {lock} if lock.is_file() and not lock.stat().st_size else set()
        return set(self._folder.iterdir()) <= left | set(partials_in(self._folder))

    @contextmanager
    def _locking(self) -> Iterator[None]:
        """Tidies up at the end, unless there is something to resume."""
        out = self._folder.parent
        made = [self._folder] if out.exists() else [self._folder, out]
        self._folder.mkdir(parents=True, exist_ok=True)
        lock = ExitStack()
        try:
            lock.enter_context(locked(self._folder / "lock"))
        except TimeoutError:
            raise _busy(out) from None
        self._locked = True
        try:
            for leftover in partials_in(self._folder):
                leftover.unlink()
            yield
        finally:
            finished = not self._run.is_file()
            if finished:
                self._drop_stages()
            lock.close()
            self._locked = False
            if finished:
                # Whatever a user has put there keeps its folder.
                with suppress(OSError):
                    (self._folder / "lock").unlink(missing_ok=True)
                    for folder in made:
                        folder.rmdir()

    def begin(self) -> None:
        self._processes.lead(self._take)
        self.end()
        self._processes.lead(self._drop_stages)

    def _take(self) -> None:
        if not self._locked:
            self._lock.enter_context(self._locking())
            if self._run.is_file():  # It was begun while this run checked its data.
                raise _busy(self._folder.parent)

    def end(self) -> None:
        self._processes.lead(lambda: self._run.unlink(missing_ok=True))

    def write_run(self, run: Mapping[str, Any]) -> None:
        self._processes.lead(
            lambda: write_json(self._run, {**run, "format_version": FORMAT_VERSION})
        )

    def read_run(self) -> dict[str, Any]:
        try:
            run: dict[str, Any] = json.loads(self._processes.lead(self._run.read_bytes))
            newer = run["format_version"] > FORMAT_VERSION
        except (ValueError, KeyError, TypeError) as error:
            raise self.damaged(error) from None
        if newer:
            raise InputError(f"{self._folder} is from a newer vidspan. Upgrade to resume it.")
        return run

    def round(self, number: int) -> SavedRound:
        return SavedRound(self._folder, number, self._processes)

    def seconds(self) -> float:
        """How much of the budget was spent when a round was last saved."""

        def spent() -> float:
            with _reading(self._folder):
                rounds = (_load(path)[1] for path in self._stages() if path.name.startswith("loop"))
                return max((float(facts["seconds"]) for facts in rounds), default=0.0)

        return self._processes.lead(spent)

    def damaged(self, error: Exception) -> InputError:
        return _damaged(self._folder, error)

    def _drop_stages(self) -> None:
        for path in self._stages():
            path.unlink()

    def _stages(self) -> list[Path]:
        return [path for path in self._folder.iterdir() if _STAGE_FILE.fullmatch(path.name)]


class SavedRound:
    """The latest state of one round of the training loop."""

    def __init__(self, folder: Path, number: int, processes: Processes) -> None:
        self._folder, self._processes = folder, processes
        self._path = folder / f"loop-{number}.safetensors"

    @property
    def exists(self) -> bool:
        return self._processes.lead(self._path.exists)

    def write(self, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
        """`facts` holds `seconds`, the budget spent so far."""
        self._processes.lead(lambda: self._write(tensors, facts))

    def _write(self, tensors: Mapping[str, Tensor], facts: Mapping[str, Any]) -> None:
        plain, text = plain_tensors(dict(tensors)), json.dumps(facts)
        metadata = {"facts": text, "crc32": _checksum(plain, text)}
        with replacing(self._path) as partial:
            partial.write_bytes(safetensors.torch.save(plain, metadata))

    def read(self, restore: Callable[[dict[str, Tensor], dict[str, Any]], T]) -> T:
        """What `restore` makes of the tensors and facts. If it cannot, they count as damaged."""
        stored = self._processes.lead(self._load)
        with _reading(self._folder):
            return restore(*stored)

    def _load(self) -> tuple[dict[str, Tensor], dict[str, Any]]:
        with _reading(self._folder):
            return _load(self._path)


def _load(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    with safe_open(path, "pt") as file:
        tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        metadata = file.metadata()
    if metadata.keys() != {"facts"} and metadata["crc32"] != _checksum(tensors, metadata["facts"]):
        raise ValueError(f"{path.name} has changed since it was written")
    return tensors, json.loads(metadata["facts"])


def _checksum(tensors: Mapping[str, Tensor], facts: str) -> str:
    crc = zlib.crc32(facts.encode())
    for name, tensor in sorted(tensors.items()):
        crc = zlib.crc32(f"{name} {tensor.dtype} {[*tensor.shape]}".encode(), crc)
        crc = zlib.crc32(tensor.reshape(-1).view(torch.uint8).numpy().data, crc)
    return f"{crc:08x}"


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        yield
    except (SafetensorError, ValueError, LookupError, TypeError, RuntimeError) as error:
        raise _damaged(folder, error) from None


def _busy(out: Path) -> InputError:
    return InputError(f"Another run is training into {out}.")


def _damaged(folder: Path, error: Exception) -> InputError:
    return InputError(f"{folder} is damaged ({error}). Start again with --overwrite.")
