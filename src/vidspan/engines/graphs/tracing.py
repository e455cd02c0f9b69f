"""A path as an ONNX graph, made by `torch.onnx` from the same code that trains."""

from __future__ import annotations

import contextlib
import io
import logging
import warnings
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor, nn

from vidspan.engines.compiled import Feed
from vidspan.engines.folding import with_norms_folded
from vidspan.engines.graphs.graph import OPSET
from vidspan.engines.graphs.quantising import evened, with_rounding
from vidspan.engines.graphs.resnet import ResNetForGraphs
from vidspan.geometry import Geometry
from vidspan.models.papers.blocks import UNIT_FRAMES
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.small import SmallNet
from vidspan.store.spec import ModelSpec

if TYPE_CHECKING:
    import onnx

_PREFIX = "path."


def feed_of(path: Any, frames: int | None = None) -> Feed:
    """`frames` is the clips' length, which only a network with TFC needs to know."""
    if path.keyed:
        return Feed(path.runs, path.runs, independent=True)
    if not isinstance(path, VideoResNet):
        return Feed(path.runs)
    if path.windows_apart or not path.mixes_frames:
        return Feed(path.geometry, path.geometry, independent=True)
    if path.skeleton.conv4d:
        return Feed(path.geometry, Geometry(UNIT_FRAMES, UNIT_FRAMES))
    fixed = frames or path.skeleton.frames if path.skeleton.tfc else None
    return Feed(path.geometry, pads_itself=path.skeleton.pad_time, frames=fixed)


class _FromPixels(nn.Module):
    def __init__(self, path: nn.Module, spec: ModelSpec) -> None:
        super().__init__()
        self.path = path
        # Broadcasting over whole rows is vectorised, and over three colours it is not.
        mean, std = (torch.tensor(each).repeat(spec.view.width) for each in (spec.mean, spec.std))
        self.scale, self.shift = nn.Parameter(1 / (255 * std)), nn.Parameter(-mean / std)

    def forward(self, frames: Tensor) -> Tensor:
        rows = frames.flatten(3).float() * self.scale + self.shift
        return self.path(rows.reshape(frames.shape).permute(0, 4, 1, 2, 3))


def example(feed: Feed, spec: ModelSpec, windows: int) -> np.ndarray:
    """uint8 (frames, height, width, 3): a clip of blotches, with about this many windows."""
    geometry, view = feed.parts or feed.geometry, spec.view
    frames = feed.frames or max(geometry.end(windows - 1), (windows - 1) * geometry.step + 1)
    coarse = np.random.default_rng(0).integers(256, size=(frames, 7, 7, 3), dtype=np.uint8)
    rows, columns = (np.arange(side) * 7 // side for side in (view.height, view.width))
    return coarse.take(rows, 1).take(columns, 2)


def trace(
    path: Any,
    feed: Feed,
    spec: ModelSpec,
    *,
    ranges: Mapping[str, Tensor] | None = None,
    quick: bool = False,
    tidy: bool = False,
) -> onnx.ModelProto:
    """It takes what `feed` says, at the size of `spec`. With `ranges`, it computes in int8.

    `quick` uses PyTorch's older exporter, which records one run in a sixth of the time. It lacks
    many operations and may take a length for a constant, so it suits only some paths.
    `tidy` has the newer one simplify its graph, which takes time and renames the weights.
    """
    twin = with_norms_folded(path if isinstance(path, VideoResNet) else path.simplified())
    twin, limits = evened(twin, ranges or {})
    if isinstance(twin, VideoResNet):
        twin = ResNetForGraphs(twin, spec.view.width)
        limits = twin.all_limits(limits)
    # The newer takes an axis of length 1 to be fixed, and a clip shrinks on its way through.
    clip = example(feed, spec, 1 if quick else 3 if feed.parts else 11)
    given = torch.from_numpy(clip[feed.places(len(clip))])
    free = [] if feed.frames else [0 if feed.parts else 1]
    with torch.no_grad(), torch.autocast("cpu", enabled=False), _quiet():
        module = _FromPixels(twin, spec).cpu().eval()
        model = _graph(module, [given], [free], quick, tidy)
    prefix = _PREFIX + "net." * isinstance(path, VideoResNet)
    return with_rounding(model, {f"{prefix}{name}.weight": limit for name, limit in limits.items()})


class _Mixing(nn.Module):
    def __init__(self, net: SmallNet) -> None:
        super().__init__()
        self.net = net

    def forward(self, *inputs: Tensor) -> Tensor:
        return self.net.mix(inputs[:-1], inputs[-1])


def mix_example(net: SmallNet, frames: int) -> list[np.ndarray]:
    """What a `Mix` takes for a clip of this length."""
    shapes = ((1, part.channels, part.all_runs.count(frames)) for part in net.paths)
    vectors = [np.random.default_rng(0).random(shape, np.float32) for shape in shapes]
    return [*vectors, np.arange(net.grid.count(frames))]


def trace_mix(net: SmallNet, quick: bool) -> onnx.ModelProto:
    given = [*map(torch.from_numpy, mix_example(net, 101))]
    with torch.no_grad(), torch.autocast("cpu", enabled=False), _quiet():
        return _graph(_Mixing(net).eval(), given, [*[[2]] * len(net.paths), [0]], quick, True)


def _graph(
    module: nn.Module, given: list[Tensor], free: list[list[int]], quick: bool, tidy: bool
) -> onnx.ModelProto:
    """`free` has the axes of each input that may have any length."""
    import onnx.inliner

    if quick:
        names, file = [f"input{number}" for number in range(len(given))], io.BytesIO()
        torch.onnx.export(
            module,
            tuple(given),
            file,  # type: ignore[arg-type]
            dynamo=False,
            input_names=names,
            dynamic_axes=dict(zip(names, free, strict=True)),
            opset_version=OPSET,
            # These two keep each weight under its own name.
            do_constant_folding=False,
            keep_initializers_as_inputs=True,
        )
        model = onnx.load_from_string(file.getvalue())
        del model.graph.input[len(given) :]
    else:
        shapes = torch.export.ShapesCollection()
        for each, axes in zip(given, free, strict=True):
            shapes[each] = dict.fromkeys(axes, torch.export.Dim.DYNAMIC)
        program = torch.onnx.export(
            module,
            tuple(given),
            dynamo=True,
            dynamic_shapes=shapes.dynamic_shapes(module, tuple(given)),
            opset_version=OPSET,
            optimize=tidy,
            verbose=False,
        )
        assert program is not None
        model = program.model_proto
    return onnx.inliner.inline_local_functions(model) if model.functions else model


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """The exporter remarks on PyTorch's own affairs, which a user can do nothing about."""
    logger = logging.getLogger("torch.onnx")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        logger.setLevel(level)
