"""Graphs compiled by OpenVINO for this processor, and kept on disk."""

from __future__ import annotations

import functools
import hashlib
import io
import sys
import zlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib import import_module, resources
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import nn

from vidspan.inference.compute import is_x86_64
from vidspan.inference.graphs.graph import Graph, Value
from vidspan.video.cache import FrameCache
from vidspan.video.store import Store

_MOST_CACHE_BYTES = 2_000_000_000
_MOST_STREAMS = 4
_CONVERTER = "openvino.tools.ovc"


@functools.cache
def available() -> bool:
    """Only on x86-64 has it been measured to win."""
    return is_x86_64() and find_spec("openvino") is not None


def stream_count() -> int:
    """How many inputs are best computed at a time."""
    return min(torch.get_num_threads(), _MOST_STREAMS)


@functools.cache
def _core() -> Any:
    # Importing OpenVINO's model converter reports to its maker. OpenVINO runs without it.
    blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        return import_module("openvino").Core()
    finally:
        if blocked:
            del sys.modules[_CONVERTER]


class Program:
    """A graph with one input and one output. Safe to share between threads.

    `identity` is all that `write` depends on. With `streams`, inputs that are given together run
    side by side, each on its own cores, which is faster than sharing each among all cores.
    """

    def __init__(
        self,
        write: Callable[[], tuple[Graph, Value]],
        identity: object,
        *,
        bf16: bool,
        streams: bool,
        threads: int,
    ) -> None:
        core, cache = _core(), FrameCache()
        settings = {
            "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
            "INFERENCE_NUM_THREADS": threads,
            "NUM_STREAMS": str(min(threads, _MOST_STREAMS) if streams else 1),
            "ENABLE_CPU_PINNING": False,
            "DYNAMIC_QUANTIZATION_GROUP_SIZE": "0",
        }
        about = [
            core.get_property("CPU", n) for n in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        version = core.get_versions("CPU")["CPU"].build_number
        key = hashlib.sha256(
            repr([identity, settings, about, version, _code()]).encode()
        ).hexdigest()
        store = Store(cache.folder / "compiled", min(cache.limit_bytes, _MOST_CACHE_BYTES))
        self._model = None
        # An entry that is missing or damaged is compiled again.
        with suppress(OSError, RuntimeError), store.open(key) as (file, length):
            blob = file.read(length - 4)
            if zlib.crc32(blob).to_bytes(4) == file.read(4):
                self._model = core.import_model(blob, "CPU", settings)
        if self._model is None:
            graph, output = write()
            text = graph.model({"output": (output, None)}).SerializeToString()
            del graph
            self._model = core.compile_model(core.read_model(text), "CPU", settings)
            if store.fits(len(text)):
                exported = io.BytesIO()
                self._model.export_model(exported)
                exported.seek(0, io.SEEK_END)
                exported.write(zlib.crc32(exported.getbuffer()).to_bytes(4))
                store.put(key, exported.getbuffer())
        self._idle: list[Any] = []

    def __call__(self, inputs: Sequence[np.ndarray]) -> list[np.ndarray]:
        arrays = [np.ascontiguousarray(each) for each in inputs]
        started = []
        try:
            for array in arrays:
                started.append(self._request())
                started[-1].start_async({0: array}, share_inputs=True)
        finally:
            # They read `arrays` until they end.
            for request in started:
                request.wait()
        outputs = [request.get_output_tensor().data.copy() for request in started]
        self._idle += started
        return outputs

    def _request(self) -> Any:
        assert self._model is not None
        try:
            return self._idle.pop()
        except IndexError:
            return self._model.create_infer_request()


def checksums(module: nn.Module) -> list[object]:
    """Changes with any of the weights."""
    tensors = (tensor.detach().contiguous().numpy() for tensor in module.state_dict().values())
    return [(array.shape, zlib.crc32(array.reshape(-1).data)) for array in tensors]


@functools.cache
def _code() -> int:
    """Changes with the code that writes the graphs."""
    packages = (resources.files(f"vidspan.inference.{name}") for name in ("graphs", "backends"))
    files = sorted((file for package in packages for file in package.iterdir()), key=str)
    return zlib.crc32(b"".join(file.read_bytes() for file in files if file.is_file()))
