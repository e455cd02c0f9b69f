"""Compiling a path, and checking the result against PyTorch before it is used or kept."""

from __future__ import annotations

import threading
import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.engines.compiled import GROUP_PIXELS, Feed, GraphRunner, Recipe
from vidspan.engines.graphs.tracing import example, feed_of, trace
from vidspan.engines.pytorch import TorchRunner
from vidspan.engines.runtime import MOST_STREAMS, Options, Program, cache_key
from vidspan.errors import VidspanError
from vidspan.progress import say
from vidspan.store.spec import ModelSpec

if TYPE_CHECKING:
    import onnx

# The most that features may differ from PyTorch's, as a share of their size. Whether a rounded
# model is good enough is for validation to say: those two limits catch only a broken graph.
_TOLERANCES = {"float32": 2e-3, "bf16": 0.3, "int8": 1.0}
# PyTorch's exporter changes the state of the whole process while it works.
_one_at_a_time = threading.Lock()


class GraphError(VidspanError):
    """A path has no graph that can be trusted."""


def compile_path(
    path: Any, spec: ModelSpec, precision: str, ranges: Mapping[str, Tensor], threads: int
) -> tuple[Recipe, Program]:
    feed, view, ranges = feed_of(path), spec.view, ranges if precision == "int8" else {}
    streams = min(threads, MOST_STREAMS) if feed.independent else 1
    options = Options(precision == "bf16", threads, streams)
    # An independent part's graph is the same wherever the parts lie.
    form = feed.parts.span if feed.independent and feed.parts else feed
    picture = view.width, view.height, spec.mean, spec.std
    key = cache_key(_identity(path), _checksums(ranges), form, picture, options)
    recipe = Recipe(key, feed, options)
    with _one_at_a_time:
        if program := Program.recall(key, options):
            return recipe, program
        say("Compiling for this processor. That is done once, and takes some seconds.")
        graph = checked_graph(path, feed, spec, ranges, check=precision == "bf16")
        program = _checked(graph, recipe, path, spec, precision)
        program.keep(key)
    return recipe, program


def checked_graph(
    path: Any, feed: Feed, spec: ModelSpec, ranges: Mapping[str, Tensor], *, check: bool
) -> onnx.ModelProto:
    """With `check`, it has given PyTorch's features in float32."""
    try:
        graph = trace(path, feed, spec, ranges)
    except Exception as error:  # The exporter passes on errors of any kind.
        raise _error(f"PyTorch's exporter failed with {type(error).__name__}") from error
    if check:
        _checked(graph, Recipe("", feed, Options(False, torch.get_num_threads())), path, spec)
    return graph


def _checked(
    graph: onnx.ModelProto, recipe: Recipe, path: Any, spec: ModelSpec, precision: str = "float32"
) -> Program:
    feed, view = recipe.feed, spec.view
    one_by_one = feed.independent and 2 * view.width * view.height > GROUP_PIXELS
    shape = (1, feed.places(1).shape[1], view.height, view.width, 3) if one_by_one else None
    in_torch = TorchRunner(path, spec, torch.device("cpu"), False)
    # Not the length that it was traced with, which it might have taken for the only one.
    clip = np.moveaxis(example(feed, spec, 2), -1, 0)[None]
    try:
        program = Program.compile(graph.SerializeToString(), recipe.options, shape)
        found = GraphRunner(recipe, program, lambda: in_torch)(clip)
    except RuntimeError as error:
        raise _error("OpenVINO refused it") from error
    wanted = in_torch(clip)
    allowed = _TOLERANCES[precision] * np.linalg.norm(wanted) + 1e-5
    if found.shape != wanted.shape or not np.linalg.norm(found - wanted) <= allowed:
        raise _error(f"in {precision} it does not give the same result as PyTorch")
    return program


def _error(why: str) -> GraphError:
    return GraphError(f"The model cannot be made into a graph: {why}.")


def _identity(path: nn.Module) -> object:
    """Every layer's class, settings and weights."""
    unused = {*vars(nn.Identity()), "int8_ranges", "runs", "geometry"}
    layers = [
        (name, type(layer), sorted((k, repr(v)) for k, v in vars(layer).items() if k not in unused))
        for name, layer in path.named_modules()
    ]
    return layers, _checksums(path.state_dict())


def _checksums(tensors: Mapping[str, Tensor]) -> list[object]:
    arrays = {name: tensor.detach().contiguous().numpy() for name, tensor in tensors.items()}
    return [(n, a.shape, zlib.crc32(a.reshape(-1).data)) for n, a in sorted(arrays.items())]
