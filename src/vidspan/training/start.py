"""The networks that training starts from: new, pretrained, or another model's."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch import nn

from vidspan.engines.folding import Norm
from vidspan.engines.loading import read_model
from vidspan.errors import InputError, unknown
from vidspan.geometry import Span
from vidspan.models.base import VideoNet
from vidspan.models.extractors.encoder import Encoder
from vidspan.models.papers.resnet import VideoResNet
from vidspan.models.small import SmallNet
from vidspan.models.table import PARTS, USUAL_PATHS, choose_paths
from vidspan.models.weights import load_encoder, load_pretrained
from vidspan.models.zoo import BAGNETS, SMALL_MODELS, create_model, option_defaults
from vidspan.normalisation import IMAGENET_MEAN, IMAGENET_STD
from vidspan.store.spec import ModelSpec
from vidspan.training.data.task import Task
from vidspan.training.loop.candidates import Candidates
from vidspan.training.settings import USUAL_SPAN, Settings
from vidspan.video.sampling import Sampler

_OPTIONS = ("width", "pooling", "layout", "complete_tail")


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
    """Whether the other small models are trained beside it."""
    paths: tuple[str, ...] = ()
    """A small model's. They name an encoder only if the user or the earlier model did."""

    @property
    def trains(self) -> bool:
        """Whether a network learns from the pixels. Otherwise all paths are frozen."""
        return not (self.paths and all(PARTS[name].frozen for name in self.paths))

    @property
    def names(self) -> list[str]:
        """Of the models that are tried."""
        if not self.every_span:
            return [self.name]
        first = PARTS[self.paths[0]]
        return [name for name, span in SMALL_MODELS.items() if self.trains or first.fits(span)]

    @property
    def mean(self) -> tuple[float, float, float]:
        return self.spec.mean if self.spec else IMAGENET_MEAN

    @property
    def std(self) -> tuple[float, float, float]:
        return self.spec.std if self.spec else IMAGENET_STD


def choose_start(settings: Settings) -> Start:
    """Refuses what cannot work, before any video is read."""
    names: dict[object, str] = {span: name for name, span in SMALL_MODELS.items()}
    name = settings.model or (None if settings.span in (None, "auto") else names[settings.span])
    if settings.init and settings.span == "auto":
        raise InputError("--init keeps its model's span, so other spans cannot be tried from it.")
    options = {key: value for key in _OPTIONS if (value := getattr(settings, key)) is not None}
    if settings.weights and settings.pretrained is False:
        raise InputError("Give either --weights or --no-pretrained, not both.")
    net = spec = None
    if settings.init:
        net, spec = read_model(settings.init)
        if name not in (None, net.name):
            raise InputError(f"{settings.init} is a {net.name}, so it cannot start a {name}.")
        if options.get("width", net.options["width"]) != net.options["width"]:
            raise InputError(f"{settings.init} has the width {net.options['width']}; keep that.")
        name = net.name
    every_span = name is None
    name = name or names[USUAL_SPAN]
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
    options = (net.options if net else {}) | options
    return Start(name, options, pretrained, net, spec, every_span, paths)


def _paths(settings: Settings, earlier: VideoNet | None, span: Span) -> tuple[str, ...]:
    encoders = [name for name, kind in PARTS.items() if kind.pretrained]
    if settings.encoder not in (None, *encoders):
        raise unknown("encoder", settings.encoder or "", encoders)
    asked = [*(settings.paths or ()), *filter(None, [settings.encoder])]
    usual = earlier.options["paths"] if earlier else USUAL_PATHS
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
    """Small models have their trained paths alone or, with none, their first frozen one.

    Unless `fresh`, a checkpoint brings the weights.
    """
    torch.manual_seed(settings.seed)
    nets = [
        _build(replace(start, name=name), settings, task, sampler, fresh) for name in start.names
    ]
    for net in nets:
        freeze(net, settings.freeze)
    return Candidates(nets, start.name)


def _build(start: Start, settings: Settings, task: Task, sampler: Sampler, fresh: bool) -> VideoNet:
    options = dict(start.options)
    if start.name in SMALL_MODELS:
        trained = [name for name in start.paths if not PARTS[name].frozen] or [start.paths[0]]
        options |= {"appearance": False, "motion_size": None, "paths": trained}
        options |= {"subject": False, "key_frames": None}
    if task.from_segments and settings.pooling is None:
        # A class is in a recording if it is on at any time.
        options["pooling"] = "max"
    if start.net is None and "frames" in option_defaults(start.name):
        options["frames"] = sampler.frames * (sampler.units if sampler.kind == "hybrid" else 1)
    if start.name in BAGNETS and start.net is None:
        options["skip_dead_frames"] = True
    net = create_model(start.name, len(task.classes), **options)
    if task.multi_label:
        nn.init.constant_(net.fc.bias, -2.0)
    if not (fresh and start.trains):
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
