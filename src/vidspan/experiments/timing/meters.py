"""Measuring time, memory and the machine's peak."""

from __future__ import annotations

import gc
import threading
import time
from collections.abc import Callable

import numpy as np
import psutil
import torch

from vidspan.engines.backend import float_backend
from vidspan.engines.graphs.graph import Graph
from vidspan.engines.graphs.quantising import with_rounding
from vidspan.engines.runtime import MOST_STREAMS, Options, Program
from vidspan.experiments.timing.job import Run

_SIDE = {"cpu": 1024, "gpu": 8192}
_PEAK_TRIES = 6


def seconds(run: Run, device: torch.device) -> float:
    began = time.perf_counter()
    run()
    if device.type != "cpu":
        torch.get_device_module(device).synchronize()
    return time.perf_counter() - began


def warmed(make: Callable[[], Run], device: torch.device) -> tuple[Run, int]:
    """After a first run, with how many megabytes the process grew at most to set it up and run."""
    gc.collect()
    if device.type == "cuda":
        torch.cuda.reset_peak_memory_stats(device)
        before = torch.cuda.memory_allocated(device)
        (run := make())()
        return run, (torch.cuda.max_memory_allocated(device) - before) // 10**6
    process, done = psutil.Process(), threading.Event()
    sizes = [process.memory_info().rss]

    def watch() -> None:
        while not done.wait(0.005):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        (run := make())()
    finally:
        done.set()
        watcher.join()
    return run, (max(sizes) - sizes[0]) // 10**6


class Peak:
    """The best of all the large matrix products so far, by whichever library is faster.

    A machine's speed drifts, so it is measured again beside everything that is compared with it.
    """

    def __init__(self, device: torch.device, precision: str) -> None:
        self.gflops, self._device = 0.0, device
        self._side = side = _SIDE["cpu" if device.type == "cpu" else "gpu"]
        self._runs: list[tuple[Run, int]] = []
        if precision != "int8":
            dtype = torch.bfloat16 if precision == "bf16" else torch.float32
            matrix = torch.rand(side, side, device=device).to(dtype)
            self._runs.append((lambda: matrix @ matrix, 1))
        if float_backend(device, "float32").compiled:
            self._runs.append(_compiled_products(side, precision))

    def measure(self) -> None:
        for run, count in self._runs:
            least = min(seconds(run, self._device) for _ in range(_PEAK_TRIES))
            self.gflops = max(self.gflops, 2 * count * self._side**3 / least / 1e9)


def _compiled_products(side: int, precision: str) -> tuple[Run, int]:
    """As 1×1 convolutions, several in a row so that copying in and out counts for little."""
    g, depth, threads = Graph(), 4, torch.get_num_threads()
    x = g.input("input", np.float32, [1, side, side, 1])
    for seed in range(depth):
        weight = np.random.default_rng(seed).random((side, side, 1, 1)) / side
        x = g("Conv", g("Relu", x), weight)
    limits = {each.name: (0.0, 1.0) for each in g.constants if precision == "int8"}
    model = with_rounding(g.model({"output": (g("Relu", x), None)}), limits)
    options = Options(precision == "bf16", threads, min(threads, MOST_STREAMS))
    program = Program.compile(model.SerializeToString(), options)
    inputs = [[np.ones((1, side, side, 1), np.float32)]] * options.streams
    return lambda: program(inputs), depth * len(inputs)
