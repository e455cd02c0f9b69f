"""Graphs compiled by OpenVINO for this processor, and kept on disk."""

from __future__ import annotations

import functools
import hashlib
import io
import os
import platform
import sys
import zlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from vidspan.errors import InputError, unknown
from vidspan.video.cache import FrameCache
from vidspan.video.store import Store

MOST_STREAMS = 4

_BACKENDS = ("auto", "openvino", "torch")
_MOST_CACHE_BYTES = 2_000_000_000
_CONVERTER = "openvino.tools.ovc"


def is_x86_64() -> bool:
    return platform.machine().lower() in ("x86_64", "amd64")


@functools.cache
def available() -> bool:
    """Only on x86-64 has it been measured to win."""
    return is_x86_64() and find_spec("openvino") is not None


def wanted_backend() -> str:
    """`auto`, `openvino` or `torch`. Without OpenVINO, `auto` is `torch`."""
    wanted = os.environ.get("VIDSPAN_BACKEND", "").lower() or "auto"
    if wanted not in _BACKENDS:
        raise unknown("VIDSPAN_BACKEND", wanted, _BACKENDS)
    if wanted == "openvino" and not available():
        raise InputError("VIDSPAN_BACKEND=openvino needs OpenVINO and an x86-64 processor.")
    return wanted if available() else "torch"


def thread_count() -> int:
    """PyTorch's setting where that is in use, and otherwise what it would be."""
    if torch := sys.modules.get("torch"):
        return torch.get_num_threads()
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal() and int(given):
        return int(given)
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    allowed = getattr(psutil.Process(), "cpu_affinity", None)  # macOS has none.
    return min(cores, len(allowed())) if allowed else cores


@functools.cache
def _core() -> Any:
    # Importing OpenVINO's model converter reports to its maker. OpenVINO runs without it.
    blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        return import_module("openvino").Core()
    finally:
        if blocked:
            del sys.modules[_CONVERTER]


@dataclass(frozen=True)
class Options:
    bf16: bool
    threads: int
    streams: int = 1
    """Inputs that are given together run side by side, which beats sharing each among all cores."""
    snippets: bool = True
    """Whether OpenVINO joins elementwise steps, which keeps it from adding them to convolutions."""

    @property
    def properties(self) -> dict[str, object]:
        return {
            "INFERENCE_PRECISION_HINT": "bf16" if self.bf16 else "f32",
            "INFERENCE_NUM_THREADS": self.threads,
            "NUM_STREAMS": str(self.streams),
            "ENABLE_CPU_PINNING": False,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
        } | ({} if self.snippets else {"SNIPPETS_MODE": "DISABLE"})


class Program:
    """A compiled graph with one output. Safe to share between threads."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._idle: list[Any] = []

    @classmethod
    def compile(cls, onnx: bytes, options: Options, shape: Sequence[int] | None = None) -> Program:
        """`shape` fixes that of the input."""
        model = _core().read_model(onnx)
        if shape:
            model.reshape(list(shape))
        return cls(_core().compile_model(model, "CPU", options.properties))

    @classmethod
    def recall(cls, key: str, options: Options) -> Program | None:
        with suppress(RuntimeError):
            if blob := recall(key):
                return cls(_core().import_model(blob, "CPU", options.properties))
        return None

    def keep(self, key: str) -> None:
        if can_keep():
            self._model.export_model(exported := io.BytesIO())
            keep(key, exported.getbuffer())

    def __call__(self, calls: Sequence[Sequence[np.ndarray]]) -> list[np.ndarray]:
        """The output for each set of inputs. They run side by side."""
        arrays = [[np.require(each, requirements=["C", "W"]) for each in call] for call in calls]
        started = []
        try:
            for inputs in arrays:
                started.append(self._request())
                started[-1].start_async(dict(enumerate(inputs)), share_inputs=True)
        finally:
            # They read `arrays` until they end.
            for request in started:
                request.wait()
        outputs = [request.get_output_tensor().data.copy() for request in started]
        self._idle += started
        return outputs

    def _request(self) -> Any:
        try:
            return self._idle.pop()
        except IndexError:
            return self._model.create_infer_request()


def cache_key(*parts: object) -> str:
    """It also changes with the processor, the libraries and the code that makes graphs."""
    return hashlib.sha256(ascii((parts, _environment())).encode()).hexdigest()


def can_keep() -> bool:
    return _store().fits(10_000_000)


def keep(key: str, data: bytes | memoryview) -> None:
    _store().keep(key, data)


def has(key: str) -> bool:
    return _store().has(key)


def recall(key: str) -> bytes | None:
    return _store().recall(key)


def _store() -> Store:
    cache = FrameCache()
    return Store(cache.folder / "compiled", min(cache.limit_bytes, _MOST_CACHE_BYTES))


@functools.cache
def _environment() -> object:
    core, package = _core(), Path(__file__).parents[1]
    sources = [
        *package.glob("*.py"),
        *package.glob("models/**/*.py"),
        *package.glob("engines/**/*.py"),
    ]
    return (
        [core.get_property("CPU", n) for n in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")],
        [core.get_versions("CPU")["CPU"].build_number, version("torch"), version("onnxscript")],
        zlib.crc32(b"".join(file.read_bytes() for file in sorted(sources))),
    )
