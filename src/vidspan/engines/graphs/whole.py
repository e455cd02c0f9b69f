"""A model from end to end as one graph: a video's frames in, calibrated scores out."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from vidspan.engines.compiled import Feed
from vidspan.engines.graphs.compiling import exported_graph, exported_mix
from vidspan.engines.graphs.graph import Graph, Shape, Value
from vidspan.engines.graphs.tracing import feed_of
from vidspan.engines.order import LEAST_EVIDENCE, REACH, Chains
from vidspan.geometry import Geometry, Runs
from vidspan.models.base import VideoNet
from vidspan.models.small import SmallNet
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

_FAR_BELOW = -1e30


def fixed_frames(net: VideoNet, spec: ModelSpec) -> int | None:
    """TFC's kernels have one length. Every sampler but `consecutive` brings a video to one."""
    return feed_of(net.paths[0]).frames if spec.sampler.kind == "consecutive" else None


def write_whole(g: Graph, net: VideoNet, spec: ModelSpec) -> dict[str, tuple[Value, Shape | None]]:
    """The outputs, by name."""
    fixed, sampler = fixed_frames(net, spec), spec.sampler
    names = {name: _input_name(part, spec.view_of(name)) for name, part in net.parts.items()}
    inputs = {}
    for name, part in dict(zip(names.values(), net.paths, strict=True)).items():
        count = fixed or "frames"
        if part.reads_track:
            inputs[name] = g.input(name, np.float32, [count, part.channels])
        else:
            sides = ["side"] * 2 if name == "subject" else ["height", "width"]
            inputs[name] = g.input(name, np.uint8, [count, *sides, 3])
    places = _sample(g, sampler, g.length(next(iter(inputs)), 0))
    if sampler.kind != "consecutive":
        inputs, fixed = {n: g("Gather", n, places) for n in inputs}, _clip_frames(sampler)
    if "frames" in inputs:
        inputs["frames"] = _cropped(g, inputs["frames"], spec.view)
    length = g.length(places, 0)
    numbers = g.count_up(_count(g, net.geometry, length))
    # Each input has the size of its last part's view, since an encoder's is the largest.
    sizes = {given: spec.view_of(name) for name, given in names.items()} | {"frames": spec.view}
    inputs |= {name: _fit(g, inputs[name], sizes[name]) for name in inputs if name != "track"}
    vectors = []
    for name, part in net.parts.items():
        view, given = spec.view_of(name), names[name]
        frames = _averaged(g, inputs[given], sizes[given], view)
        vectors.append(_vectors(g, part, replace(spec, view=view), frames, length, fixed))
    found = vectors[0]
    if isinstance(net, SmallNet):
        found = g.include(exported_mix(net), *vectors, numbers)
    features = g("Gather", g("Transpose", g("Squeeze", found, [0])), numbers)

    windows = _classify(g, net, spec, features)
    logits = _pool(g, net, spec, features, windows)
    rule = spec.calibration
    scaled = g("Add", g("Mul", logits, float(rule.scale)), float(rule.bias))
    window_scaled = g("Add", g("Mul", windows, float(rule.window_scale)), float(rule.window_bias))
    count = len(spec.classes)
    return {
        "scores": (g("Sigmoid" if spec.multi_label else "Softmax", scaled), [count]),
        "logits": (logits, [count]),
        "window_scores": (g("Sigmoid", window_scaled), ["windows", count]),
        "window_logits": (windows, ["windows", count]),
        "window_centres": (_centres(g, net, g.length(windows, 0), places), ["windows"]),
    }


def _input_name(part: Any, view: View) -> str:
    return "track" if part.reads_track else "subject" if view.follows else "frames"


def _vectors(
    g: Graph, path: Any, spec: ModelSpec, frames: Value, length: Value, fixed: int | None
) -> Value:
    """(1, channels, runs) of a part, or the features of a paper's model."""
    feed = feed_of(path, fixed)
    if path.reads_track:
        runs = g("Gather", frames, _runs(g, path.all_runs, length))
        return g("Transpose", g("ReduceMean", runs, [1]), perm=[1, 2, 0])
    # A part's graph takes all the frames that its windows cover.
    places = _places(g, replace(feed, geometry=path.geometry), length)
    parts = g("Gather", frames, places)
    found = g("Transpose", g.include(exported_graph(path, feed, spec), parts), perm=[1, 0, 2])
    return g("Unsqueeze", g("Flatten", found), [0])


def _units(sampler: Sampler) -> int:
    if sampler.kind != "hybrid":
        return 1
    return sampler.test_clips if sampler.test_clips > 1 else sampler.units


def _clip_frames(sampler: Sampler) -> int:
    return sampler.frames * _units(sampler)


def _sample(g: Graph, sampler: Sampler, length: Value) -> Value:
    """`Sampler.test_indices` for one clip."""
    if sampler.kind == "consecutive":
        return g.count_up(length)
    if sampler.kind == "video":
        return g("Div", g("Mul", 2 * np.arange(sampler.frames) + 1, length), 2 * sampler.frames)
    units, offsets = _units(sampler), np.arange(sampler.frames) * sampler.stride
    first, end = (g("Div", g("Mul", np.arange(units)[:, None] + n, length), units) for n in (0, 1))
    reach = int(offsets[-1]) + 1
    starts = g("Div", g("Sub", g("Add", first, g("Max", end, g("Add", first, 1))), reach), 2)
    starts = g("Max", g("Min", starts, g("Sub", length, reach)), 0)
    return g("Reshape", g("Min", g("Add", starts, offsets), g("Sub", length, 1)), [-1])


def _cropped(g: Graph, frames: Value, view: View) -> Value:
    """Frames of the view's own size stay as they are, which is the way to `predict`'s pixels."""
    size = [view.height, view.width]
    if crop := view.crop:
        off = g("ReduceMax", g("Abs", g("Sub", g("Shape", frames, start=1, end=3), size)))
        starts = g("Where", g("Equal", off, 0), [0, 0], [crop.y, crop.x])
        sides = g("Where", g("Equal", off, 0), size, [crop.height, crop.width])
        frames = g("Slice", frames, starts, g("Add", starts, sides), [1, 2])
        # This fails for frames that are too small to hold the crop.
        frames = g("Reshape", frames, g("Concat", [0], sides, [3], axis=0))
    return frames


def _fit(g: Graph, frames: Value, view: View) -> Value:
    size = [view.height, view.width]
    policy = {"pad": "not_larger", "fill": "not_smaller", "stretch": "stretch"}[view.fit]
    options = {"mode": "linear", "antialias": 1, "keep_aspect_ratio_policy": policy}
    frames = g("Resize", frames, "", "", size, axes=[1, 2], **options)
    spare = g("Sub", size, g("Shape", frames, start=1, end=3))
    before = g("Div", spare, 2)
    # Negative padding cuts.
    frames = g("Pad", frames, g("Concat", before, g("Sub", spare, before), axis=0), "", [1, 2])
    return g("Reshape", frames, [-1, *size, 3])


def _averaged(g: Graph, frames: Value, given: View, wanted: View) -> Value:
    """Each new pixel is the mean of the area that it covers, as in the decoder's scaling."""
    if (given.width, given.height) == (wanted.width, wanted.height):
        return frames

    def shares(old: int, new: int) -> np.ndarray:
        edges = np.linspace(0, old, new + 1)[:, None]
        return np.diff((edges - np.arange(old)).clip(0, 1), axis=0) * new / old

    planes = g("Transpose", g.to_float(frames), perm=[0, 3, 1, 2])
    planes = g("MatMul", shares(given.height, wanted.height), planes)
    planes = g("MatMul", planes, shares(given.width, wanted.width).T)
    return g("Cast", g("Round", g("Transpose", planes, perm=[0, 2, 3, 1])), to=2)


def _count(g: Graph, geometry: Geometry, length: Value) -> Value:
    """`Geometry.count`."""
    room = g("Sub", length, 1)
    if geometry.tail != "padded":
        spare = g("Max", g("Sub", length, geometry.span), 0)
        room = g("Min", g("Add", spare, (geometry.step - 1) * (geometry.tail == "completed")), room)
    return g("Add", g("Div", room, geometry.step), 1)


def _places(g: Graph, feed: Feed, length: Value) -> Value:
    """`Feed.places`."""
    geometry = feed.parts or feed.geometry
    if feed.pads_itself:
        return g("Unsqueeze", g.count_up(length), [0])
    count = _count(g, geometry, length)
    if feed.parts:
        return _runs(g, Runs(geometry.span, geometry.step, geometry.padding), length, count)
    reach = g("Add", g("Mul", count, geometry.step), geometry.span - geometry.step)
    return g("Transpose", _runs(g, Runs(padding=geometry.padding), length, reach))


def _runs(g: Graph, runs: Runs, length: Value, count: Value | None = None) -> Value:
    """`Runs.places`."""
    count = count or g("Add", _count(g, Geometry(step=runs.step), length), runs.extra)
    starts = g("Unsqueeze", g("Mul", g.count_up(count), runs.step), [1])
    places = g("Add", starts, np.arange(runs.span) - runs.padding)
    return g("Min", g("Max", places, 0), g("Sub", length, 1))


def _classify(g: Graph, net: VideoNet, spec: ModelSpec, features: Value) -> Value:
    """(windows, features) to (windows, classes), as `inference.pooling.window_logits`."""
    weight, bias = (each.detach().numpy() for each in net.fc.parameters())
    raw = g("Add", g("MatMul", features, weight.T), bias)
    if spec.order:
        raw = _in_order(g, raw, Chains(spec.order, len(spec.classes), spec.competing))
    if not spec.competing:
        return raw
    logits, count = g("Pad", raw, [0, 0, 0, 1]), len(spec.classes)
    top = g("Equal", np.arange(count + 1), g("ArgMax", logits, axis=1))
    shares = g("Where", top, 0.0, g("Softmax", logits))
    rivals = g("Add", g("ReduceLogSumExp", logits, [1]), g("Log", g("Sub", 1.0, shares)))
    rivals_of_top = g("ReduceLogSumExp", g("Where", top, _FAR_BELOW, logits), [1])
    return g("Slice", g("Sub", logits, g("Where", top, rivals_of_top, rivals)), [0], [count], [1])


def _in_order(g: Graph, raw: Value, chains: Chains) -> Value:
    """`Chains.read`, of (windows, classes)."""
    steps, shares = chains.steps, chains.shares
    logits = g("Transpose", g("Reshape", raw, [0, len(steps), -1]), perm=[1, 0, 2])
    logits = g("Sub", g("Pad", logits, [0, 0, 0, 0, 0, 1]), np.log(shares))
    logits = g("Mul", logits, float(chains.weight))
    evidence = g("Exp", g("Max", g("Sub", logits, g("ReduceMax", logits, [2])), LEAST_EVIDENCE))
    for matrix, edge, later in (steps, shares, True), (steps.swapaxes(1, 2), shares * 0 + 1, False):
        matrix, known = g("Identity", matrix), g("Identity", edge)
        edge = known
        for _ in range(REACH):
            moved = g("MatMul", g("Mul", known, evidence), matrix)
            moved = g("Div", moved, g("ReduceSum", moved, [2]))
            parts, kept = ((edge, moved), ([0], [-1])) if later else ((moved, edge), ([1], [2**31]))
            known = g("Slice", g("Concat", *parts, axis=1), *kept, [1])
        logits = g("Add", logits, g("Log", known))
    odds = g("Sub", g("Slice", logits, [0], [-1], [2]), g("Slice", logits, [-1], [2**31], [2]))
    return g("Flatten", g("Transpose", odds, perm=[1, 0, 2]))


def _pool(g: Graph, net: VideoNet, spec: ModelSpec, features: Value, windows: Value) -> Value:
    if net.pooling == "feature_max":
        return g("Squeeze", _classify(g, net, spec, g("ReduceMax", features, [0])), [0])
    kind = {"mean": "ReduceMean", "max": "ReduceMax", "logsumexp": "ReduceLogSumExp"}[net.pooling]
    pooled = g(kind, windows, [0], keepdims=0)
    if net.pooling != "logsumexp":
        return pooled
    return g("Sub", pooled, g("Log", g.to_float(g.length(windows, 0))))


def _centres(g: Graph, net: VideoNet, windows: Value, places: Value) -> Value:
    """A centre may lie halfway between two of the frames that the network was given."""
    geometry, last = net.geometry, g("Sub", g.length(places, 0), 1)
    starts, centre = g("Mul", g.count_up(windows), geometry.step), geometry.centre(0)
    below, above = (
        g("Gather", places, g("Min", g("Add", starts, int(side)), last))
        for side in (np.floor(centre), np.ceil(centre))
    )
    return g("Mul", g.to_float(g("Add", below, above)), 0.5)
