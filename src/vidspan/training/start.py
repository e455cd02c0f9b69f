"""The networks that training starts from: new, pretrained, or another model's."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from vidspan.engines.folding import Norm
from vidspan.engines.loading import read_model
from vidspan.errors import InputError, unknown
from vidspan.geometry import Pooling, Span
from vidspan.models.base import VideoNet
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.small import SmallNet
from vidspan.models.table import PARTS, USUAL_PATHS, choose_paths, part_class
from vidspan.models.weights import load_encoder, load_pretrained
from vidspan.models.zoo import BAGNETS, SMALL_MODELS, create_model, option_defaults
from vidspan.normalisation import IMAGENET_MEAN, IMAGENET_STD
from vidspan.store.limits import MAX_CLIP_FRAMES
from vidspan.store.spec import ModelSpec
from vidspan.training.data.task import Task
from vidspan.training.loop.candidates import Candidates
from vidspan.training.settings import OF_THE_NETWORK, USUAL_SPAN, Settings, parse_duration
from vidspan.video.sampling import Sampler

_OPTIONS = ("width", "pooling", "layout", "complete_tail")
SMALL_NAMES = {span: name for name, span in SMALL_MODELS.items()}
# Beside a temporal head that reads further, the other paths have this span.
_BASE_SPAN = 33


@dataclass(frozen=True)
class Start:
    name: str
    options: dict[str, Any] = field(default_factory=dict)
    pretrained: bool = False
    """Whether a ResNet takes ImageNet's weights, or a small model tries its encoder."""
    net: VideoNet | None = None
    spec: ModelSpec | None = None
    """With `net`, the model that `--init` names."""
    every_span: bool = False
    """Whether the span is left to held-out scores."""
    paths: tuple[str, ...] = ()
    """A small model's. They name an encoder only if the user or the earlier model did."""
    network_is_optional: bool = False
    """Whether nothing that the user asked for needs it."""
    any_order: bool = True
    spans: tuple[Span, ...] = ()
    """Those at which a small model's paths are tried, once it is `settled`."""
    head_span: Span | None = None
    """The span that was asked for, if only a temporal head can give it."""

    @property
    def trains(self) -> bool:
        """Whether a network learns from the pixels. Otherwise all paths are frozen."""
        return not (self.paths and all(PARTS[name].frozen for name in self.paths))

    @property
    def lead(self) -> Span:
        """The span at which a small model's paths are judged."""
        return SMALL_MODELS.get(self.name, USUAL_SPAN)

    @property
    def pooling(self) -> Pooling:
        pooling: Pooling = (option_defaults(self.name) | self.options)["pooling"]
        return pooling

    def can_use(self, path: str) -> bool:
        return any(map(part_class(path).fits, self.spans))

    @property
    def mean(self) -> tuple[float, float, float]:
        return self.spec.mean if self.spec else IMAGENET_MEAN

    @property
    def std(self) -> tuple[float, float, float]:
        return self.spec.std if self.spec else IMAGENET_STD


def choose_start(settings: Settings) -> Start:
    """Refuses what cannot work, before any video is read."""
    name = settings.model
    if settings.span not in (None, "auto"):
        name = _name_within(settings.span)
    if settings.init and settings.span == "auto":
        raise InputError("--init keeps its model's span, so other spans cannot be tried from it.")
    options = {key: value for key in _OPTIONS if (value := getattr(settings, key)) is not None}
    if settings.weights and settings.pretrained is False:
        raise InputError("Give either --weights or --no-pretrained, not both.")
    net = spec = None
    if settings.init:
        net, spec = read_model(settings.init)
        if name not in (None, net.name) and settings.span in (None, *SMALL_NAMES):
            raise InputError(f"{settings.init} is a {net.name}, so it cannot start a {name}.")
        if options.get("width", net.options["width"]) != net.options["width"]:
            raise InputError(f"{settings.init} has the width {net.options['width']}; keep that.")
        name = net.name
    every_span = name is None
    name = name or SMALL_NAMES[USUAL_SPAN]
    if strange := options.keys() - option_defaults(name).keys():
        raise InputError(f"--{min(strange).replace('_', '-')} is for the BagNets, not for {name}.")

    if name in SMALL_MODELS:
        if options.get("pooling") == "feature_max":
            raise InputError("--pooling feature_max is for the papers' models.")
        usual = net is None or net.options["appearance"]
        paths = _paths(settings, net, "video" if every_span else SMALL_MODELS[name])
        usual = usual or any(PARTS[each].pretrained for each in paths)
    elif settings.paths or settings.encoder:
        raise InputError(f"--paths and --encoder are for the small models, not for {name}.")
    else:
        paths = ()
        usual = net is None and name not in BAGNETS and options.get("width", 1) == 1
    pretrained = bool(
        settings.weights or usual if settings.pretrained is None else settings.pretrained
    )
    if settings.zero_norms is not None and (name in SMALL_MODELS or pretrained or net is not None):
        raise InputError("--zero-norms is for the papers' models, when they train from scratch.")
    # The paths and the temporal head are put together anew.
    earlier = net.options if net else {}
    options = {k: v for k, v in earlier.items() if not paths or k in _OPTIONS} | options
    flags = [n for n in OF_THE_NETWORK if getattr(settings, n) != getattr(Settings(), n)]
    flags += ["augment"] * bool({*(settings.augment or ())} - {"flip", "rotate"})
    optional = not (flags or settings.paths or settings.init)
    start = Start(
        name, options, pretrained, net, spec, every_span, paths, optional, settings.order == "any"
    )
    if flags and not start.trains:
        raise InputError(
            f"--{flags[0].replace('_', '-')} says how the motion network learns, and this model "
            "has none. Leave it out, or add motion to --paths."
            + " The heads can learn from flip and rotate."
            * (flags[0] == "augment")
        )
    return start


def _name_within(span: Span | str | None) -> str:
    """The small model whose paths serve this span. Seconds wait for the frame rate."""
    if span in SMALL_NAMES:
        return SMALL_NAMES[span]
    frames = min(span, _BASE_SPAN) if isinstance(span, int) else _BASE_SPAN
    return SMALL_NAMES[max(s for s in SMALL_NAMES if s != "video" and s <= frames)]


def settled(start: Start, settings: Settings, sampler: Sampler, task: Task) -> Start:
    """With what depends on the frame rate and on the kind of labels."""
    if task.from_segments and settings.pooling is None:
        # A class is in a recording if it is on at any time.
        start = replace(start, options=start.options | {"pooling": "max"})
    if start.name not in SMALL_MODELS:
        return start
    if start.every_span:
        # Between segments, the temporal head has the longer spans.
        most = _BASE_SPAN if task.from_segments else longest_in_clips(sampler)
        return replace(start, spans=tuple(s for s in SMALL_NAMES if s == "video" or s <= most))
    span = settings.span if settings.span not in (None, "auto") else start.net and start.net.span
    if isinstance(span, str) and span != "video":
        if sampler.kind != "consecutive" or not sampler.fps:
            raise InputError("A span in seconds needs --sampler consecutive, which keeps time.")
        if (frames := max(round(parse_duration(span) * sampler.fps), 1)) > MAX_CLIP_FRAMES:
            raise InputError(f"--span {span} is over {MAX_CLIP_FRAMES:,} frames. Lower --fps.")
        span = frames
    if isinstance(span, int) and not start.net:
        start = replace(start, name=_name_within(span))
    start = replace(start, spans=(start.lead,))
    if not (start.trains or start.pretrained or any(map(start.can_use, start.paths))):
        raise InputError(f"--span {settings.span} is too short for {start.paths[0]}. Raise --fps.")
    dense = any(PARTS[name].frozen and not PARTS[name].keyed for name in start.paths)
    if isinstance(span, int) and span not in SMALL_NAMES and not dense:
        raise InputError(f"A span of {span} frames needs a temporal head. Add flow to --paths.")
    is_plain = span in (None, start.lead) and start.lead != "video"
    return start if is_plain else replace(start, head_span=span or "video")  # type: ignore[arg-type]


def longest_in_clips(sampler: Sampler) -> int:
    """A longer window often sees both ends of a clip, and so learns how long each class was cut."""
    return max(sampler.frames // 2, _BASE_SPAN)


def network_spans(start: Start, task: Task, *, sweep: bool, timed: bool) -> tuple[Span, ...]:
    """Those that are worth training. A sweep compares them all."""
    # A one-frame network shares nothing with the others, and takes a third of their time.
    spare: list[Span] = [1] if timed else []
    if task.from_segments and start.any_order:
        # It would learn the order of the steps.
        spare.append("video")
    return tuple(span for span in start.spans if sweep or span not in spare)


def _paths(settings: Settings, earlier: VideoNet | None, span: Span) -> tuple[str, ...]:
    encoders = [name for name, kind in PARTS.items() if kind.pretrained]
    if settings.encoder not in (None, *encoders):
        raise unknown("encoder", settings.encoder or "", encoders)
    asked = [*(settings.paths or ()), *filter(None, [settings.encoder])]
    usual = [p.partition("@")[0] for p in earlier.options["paths"]] if earlier else USUAL_PATHS
    names = list(settings.paths or usual)
    if settings.encoder or settings.pretrained is False:
        names = [name for name in names if name not in encoders]
        names += [settings.encoder] if settings.encoder else []
    named, encoder = choose_paths(names, False)
    for name in asked:
        if not PARTS[name].fits(span):
            raise InputError(f"{name} needs a span of {PARTS[name].least_span} frames or more.")
        if name in encoders and settings.pretrained is False:
            raise InputError(f"{name} is pretrained, so it cannot go with --no-pretrained.")
    if earlier and (new := [n for n in named if not PARTS[n].frozen and n not in usual]):
        raise InputError(f"{settings.init} has no {new[0]} path to start from.")
    return (*named, *filter(None, [encoder]))


def build_candidates(
    start: Start, settings: Settings, task: Task, sampler: Sampler, *, fresh: bool
) -> Candidates:
    """Small models have their networks alone. Unless `fresh`, a checkpoint brings the weights."""
    torch.manual_seed(settings.seed)
    names = [SMALL_NAMES[span] for span in start.spans] if start.every_span else [start.name]
    nets = [_build(replace(start, name=name), settings, task, sampler, fresh) for name in names]
    for net in nets:
        freeze(net, settings.freeze)
    return Candidates(nets, start.name)


def _build(start: Start, settings: Settings, task: Task, sampler: Sampler, fresh: bool) -> VideoNet:
    options = dict(start.options)
    if start.name in SMALL_MODELS:
        options["paths"] = [name for name in start.paths if not PARTS[name].frozen]
    if start.net is None and "frames" in option_defaults(start.name):
        options["frames"] = sampler.frames * (sampler.units if sampler.kind == "hybrid" else 1)
    if start.name in BAGNETS and start.net is None:
        options["skip_dead_frames"] = True
    net = create_model(start.name, len(task.classes), **options)
    if task.multi_label:
        nn.init.constant_(net.fc.bias, -2.0)
    if not fresh:
        return net
    if start.net is not None and start.spec is not None:
        _copy(start.net, start.spec, net, task)
    elif isinstance(net, VideoResNet):
        if start.pretrained:
            load_pretrained(net, settings.weights)
        elif settings.zero_norms is not False:
            net.zero_last_norms()
    return net


def find_encoder(name: str, start: Start, settings: Settings) -> Encoder:
    earlier = start.net.encoder if isinstance(start.net, SmallNet) else None
    if earlier is not None and type(earlier) is PARTS[name] and not settings.weights:
        return earlier
    return load_encoder(name, settings.weights)


@torch.no_grad()
def _copy(source: VideoNet, spec: ModelSpec, net: VideoNet, task: Task) -> None:
    """Everything but the classifier, of which the rows of classes with the same name are kept."""
    state = source.state_dict()
    new = net.state_dict()
    net.load_state_dict({k: new[k] if k.startswith("fc.") else state[k] for k in new})
    # The trained paths' columns come first. The bias of a model with frozen ones is theirs too.
    columns, paths = net.fc.in_features, list(net.options.get("paths") or ())
    if list(source.options.get("paths") or ())[: len(paths)] != paths:
        return
    for row, name in enumerate(spec.classes):
        if name in task.index:
            net.fc.weight[task.index[name]] = source.fc.weight[row, :columns]
            if source.fc.in_features == columns:
                net.fc.bias[task.index[name]] = source.fc.bias[row]


def freeze(net: VideoNet, names: tuple[str, ...]) -> list[nn.Module]:
    """Stops the named modules from learning, and returns them to be kept in eval mode."""
    modules = {name: module for name, module in net.named_modules() if name}
    frozen: list[nn.Module] = []
    for name in names:
        if name == "norms":
            frozen += [module for module in modules.values() if isinstance(module, Norm)]
        elif name == "backbone":
            frozen += [module for module in net.children() if module is not net.fc]
        elif name in modules:
            frozen.append(modules[name])
        else:
            depth = 1 if isinstance(net, SmallNet) else 0
            known = [key for key in modules if key.count(".") <= depth]
            raise unknown("layer to freeze", name, ["backbone", "norms", *known])
    for module in frozen:
        module.requires_grad_(False)
    if not any(parameter.requires_grad for parameter in net.parameters()):
        raise InputError("--freeze leaves nothing to train.")
    return frozen
