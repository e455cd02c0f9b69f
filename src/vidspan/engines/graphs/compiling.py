"""Compiling a path, and checking the result against PyTorch before it is used or kept."""

from __future__ import annotations

import re
import threading
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.engines.compiled import GROUP_PIXELS, Feed, GraphRunner, Recipe
from vidspan.engines.graphs.resnet import has_short_rows
from vidspan.engines.graphs.tracing import example, feed_of, mix_example, trace, trace_mix
from vidspan.engines.pytorch import TorchRunner, mix_in_torch
from vidspan.engines.runtime import MOST_STREAMS, Options, Program, available, cache_key
from vidspan.errors import VidspanError
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.part import Part
from vidspan.models.small import SmallNet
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
    recipe = recipe_for(path, spec, precision, ranges, threads)

    def build(quick: bool) -> Program:
        given = ranges if precision == "int8" else {}
        graph = _traced(trace, path, recipe.feed, spec, ranges=given, quick=quick)
        if precision == "bf16":
            _checked(graph, replace(recipe, options=Options(False, threads)), path, spec)
        return _checked(graph, recipe, path, spec, precision)

    what = f"the {path.title} path" if isinstance(path, Part) else "the model"
    return recipe, _kept(recipe, build, getattr(path, "traces_quickly", False), what)


def compile_mix(net: SmallNet, threads: int) -> Program:
    recipe = mix_recipe(net, threads)
    return _kept(
        recipe, lambda quick: _checked_mix(net, quick, recipe.options)[1], True, "the heads"
    )


def _kept(recipe: Recipe, build: Callable[[bool], Program], quick: bool, what: str) -> Program:
    with _one_at_a_time:
        if not (program := Program.recall(recipe.key, recipe.options)):
            say(f"Compiling {what} for this processor. That is done once.")
            program = _by_either_exporter(build, quick)
            program.keep(recipe.key)
    return program


def mix_recipe(net: SmallNet, threads: int) -> Recipe:
    encoders = {id(each) for p in net.paths if p.pretrained for each in p.parameters()}
    learnt = {k: v for k, v in net.state_dict(keep_vars=True).items() if id(v) not in encoders}
    del learnt["fc.weight"], learnt["fc.bias"]
    options = Options(False, threads)
    key = cache_key(repr(net), net.name, net.options, checksums(learnt), options)
    return Recipe(key, Feed(net.geometry), options)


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
    rounding = checksums(ranges if precision == "int8" else {})
    key = cache_key(_identity(path), rounding, form, picture, options)
    least = 0 if feed.independent else _PER_SHARED_FRAME * (feed.geometry.span - feed.geometry.step)
    return Recipe(key, feed, options, least)


def exported_graph(path: Any, feed: Feed, spec: ModelSpec) -> onnx.ModelProto:
    """In float32. It has given PyTorch's features, wherever OpenVINO is there to run it."""
    recipe = Recipe("", replace(feed, independent=False), Options(False, torch.get_num_threads()))

    def build(quick: bool) -> onnx.ModelProto:
        graph = _traced(trace, path, feed, spec, quick=quick, tidy=True)
        if available():
            _checked(graph, recipe, path, spec)
        return graph

    return _exported(build, getattr(path, "traces_quickly", False))


def exported_mix(net: SmallNet) -> onnx.ModelProto:
    if not available():
        return _exported(lambda quick: _traced(trace_mix, net, quick), False)
    return _exported(lambda quick: _checked_mix(net, quick, Options(False, 1))[0], True)


def _exported(build: Callable[[bool], T], quick: bool) -> T:
    with _one_at_a_time:
        return _by_either_exporter(build, quick and available())


def _by_either_exporter(build: Callable[[bool], T], quick: bool) -> T:
    if quick:
        with suppress(GraphError):
            return build(True)
    return build(False)


def _traced(tracer: Callable[..., T], *arguments: Any, **options: Any) -> T:
    try:
        return tracer(*arguments, **options)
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
    with _refusals():
        program = Program.compile(graph.SerializeToString(), recipe.options, shape)
        for clip in (example(feed, spec, windows) for windows in lengths):
            if isinstance(path, Part):
                parts = clip[feed.places(len(clip))]
                _compare(program([[parts]])[0], in_torch.look(parts), precision)
            else:
                clip = np.moveaxis(clip, -1, 0)[None]
                found = GraphRunner(checked, program, lambda: in_torch)(clip)
                _compare(found, in_torch(clip), precision)
    return program


def _checked_mix(net: SmallNet, quick: bool, options: Options) -> tuple[onnx.ModelProto, Program]:
    graph = _traced(trace_mix, net, quick)
    with _refusals():
        program = Program.compile(graph.SerializeToString(), options)
        for inputs in (mix_example(net, frames) for frames in (1, 4, 170)):
            _compare(program([inputs])[0], mix_in_torch(net, inputs), "float32")
    return graph, program


def _compare(found: np.ndarray, wanted: np.ndarray, precision: str) -> None:
    allowed = _TOLERANCES[precision] * np.linalg.norm(wanted) + 1e-5
    if found.shape != wanted.shape or not np.linalg.norm(found - wanted) <= allowed:
        raise _error(f"in {precision} it does not give the same result as PyTorch")


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise _error("OpenVINO refused it") from error


def _error(why: str) -> GraphError:
    return GraphError(f"The model cannot be made into a graph: {why}.")


def _identity(path: nn.Module) -> object:
    """Every layer's class, settings and tensors. Where a part's windows lie makes no difference."""
    unused = {*vars(nn.Identity()), "int8_ranges", "runs", "geometry", "keys", "num_features"}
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
    return layers, checksums(tensors)


def checksums(tensors: Mapping[str, Tensor]) -> list[object]:
    arrays = {name: tensor.detach().cpu().contiguous().numpy() for name, tensor in tensors.items()}
    return [(n, a.shape, zlib.crc32(a.reshape(-1).data)) for n, a in sorted(arrays.items())]
