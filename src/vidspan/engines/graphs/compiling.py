"""Compiling a path, and checking the result against PyTorch before it is used or kept."""

from __future__ import annotations

import re
import threading
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.engines.compiled import GROUP_PIXELS, Feed, GraphRunner, Recipe
from vidspan.engines.engine import MOST_CHUNK_PIXELS
from vidspan.engines.graphs.resnet import has_short_rows
from vidspan.engines.graphs.tracing import example, feed_of, trace
from vidspan.engines.pytorch import TorchRunner
from vidspan.engines.runtime import MOST_STREAMS, Options, Program, available, cache_key
from vidspan.errors import VidspanError
from vidspan.models.papers.resnet import VideoResNet
from vidspan.progress import say
from vidspan.store.spec import ModelSpec

if TYPE_CHECKING:
    import onnx

T = TypeVar("T")

_PER_SHARED_FRAME = 6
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
    ranges = ranges if precision == "int8" else {}
    recipe = recipe_for(path, spec, precision, ranges, threads)

    def build(quick: bool) -> Program:
        graph = _traced(path, recipe.feed, spec, ranges=ranges, quick=quick)
        if precision == "bf16":
            _checked(graph, replace(recipe, options=Options(False, threads)), path, spec)
        return _checked(graph, recipe, path, spec, precision)

    with _one_at_a_time:
        if not (program := Program.recall(recipe.key, recipe.options)):
            say("Compiling for this processor. That is done once, and takes some seconds.")
            program = _by_either_exporter(path, build)
            program.keep(recipe.key)
    return recipe, program


def recipe_for(
    path: Any, spec: ModelSpec, precision: str, ranges: Mapping[str, Tensor], threads: int
) -> Recipe:
    feed, view = feed_of(path), spec.view
    streams = min(threads, MOST_STREAMS) if feed.independent else 1
    options = Options(precision == "bf16", threads, streams)
    if isinstance(path, VideoResNet):
        # Each stream fetches all the weights for its own few pixels.
        streams = 1 if has_short_rows(path, view.width) else streams
        options = replace(options, streams=streams, snippets=precision != "int8")
    # An independent part's graph is the same wherever the parts lie.
    form = feed.parts.span if feed.independent and feed.parts else feed
    picture = view.width, view.height, spec.mean, spec.std
    key = cache_key(_identity(path), _checksums(ranges), form, picture, options)
    least = 0 if feed.independent else _PER_SHARED_FRAME * (feed.geometry.span - feed.geometry.step)
    if not path.costly:
        # It is better to repeat some cheap work than to load PyTorch for its stream.
        least = min(
            least, MOST_CHUNK_PIXELS // (view.width * view.height * spec.sampler.test_crops)
        )
    return Recipe(key, feed, options, least)


def exported_graph(path: Any, feed: Feed, spec: ModelSpec) -> onnx.ModelProto:
    """In float32. It has given PyTorch's features, wherever OpenVINO is there to run it."""
    recipe = Recipe("", replace(feed, independent=False), Options(False, torch.get_num_threads()))

    def build(quick: bool) -> onnx.ModelProto:
        graph = _traced(path, feed, spec, quick=quick, tidy=True)
        if available():
            _checked(graph, recipe, path, spec)
        return graph

    with _one_at_a_time:
        return _by_either_exporter(path, build) if available() else build(False)


def _by_either_exporter(path: Any, build: Callable[[bool], T]) -> T:
    if getattr(path, "traces_quickly", False):
        with suppress(GraphError):
            return build(True)
    return build(False)


def _traced(path: Any, feed: Feed, spec: ModelSpec, **options: Any) -> onnx.ModelProto:
    try:
        return trace(path, feed, spec, **options)
    except Exception as error:  # The exporter passes on errors of any kind.
        raise _error(f"PyTorch's exporter failed with {type(error).__name__}") from error


def _checked(
    graph: onnx.ModelProto,
    recipe: Recipe,
    path: Any,
    spec: ModelSpec,
    precision: str = "float32",
) -> Program:
    feed, view = recipe.feed, spec.view
    one_by_one = feed.independent and 2 * view.width * view.height > GROUP_PIXELS
    shape = (1, feed.places(1).shape[1], view.height, view.width, 3) if one_by_one else None
    in_torch = TorchRunner(path, spec, torch.device("cpu"), False)
    # Not the length that it was traced with, which it might have taken for the only one.
    lengths = [1] if one_by_one or feed.frames else [2] if path.costly else [1, 2, 20]
    checked = replace(recipe, feed=replace(feed, independent=False))  # All its parts at once.
    try:
        program = Program.compile(graph.SerializeToString(), recipe.options, shape)
        for windows in lengths:
            clip = np.moveaxis(example(feed, spec, windows), -1, 0)[None]
            found = GraphRunner(checked, program, lambda: in_torch)(clip)
            wanted = in_torch(clip)
            allowed = _TOLERANCES[precision] * np.linalg.norm(wanted) + 1e-5
            if found.shape != wanted.shape or not np.linalg.norm(found - wanted) <= allowed:
                raise _error(f"in {precision} it does not give the same result as PyTorch")
    except RuntimeError as error:
        raise _error("OpenVINO refused it") from error
    return program


def _error(why: str) -> GraphError:
    return GraphError(f"The model cannot be made into a graph: {why}.")


def _identity(path: nn.Module) -> object:
    """Every layer's class, settings and tensors."""
    unused = {*vars(nn.Identity()), "int8_ranges", "runs", "geometry", "keys"}
    layers, tensors = [], dict[str, Tensor]([*path.named_parameters(), *path.named_buffers()])
    for name, layer in path.named_modules():
        attributes = {key: value for key, value in vars(layer).items() if key not in unused}
        tensors |= {
            f"{name}.{k}": value for k, value in attributes.items() if isinstance(value, Tensor)
        }
        # A function's address differs from one run to the next.
        settings = sorted(
            (key, re.sub(" at 0x\\w+", "", repr(attributes[key]))) for key in attributes
        )
        layers.append((name, type(layer), settings))
    return layers, _checksums(tensors)


def _checksums(tensors: Mapping[str, Tensor]) -> list[object]:
    arrays = {name: tensor.detach().contiguous().numpy() for name, tensor in tensors.items()}
    return [(n, a.shape, zlib.crc32(a.reshape(-1).data)) for n, a in sorted(arrays.items())]
