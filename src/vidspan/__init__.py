"""Train and run video classifiers whose temporal span is a dial."""

import sys as _sys
from importlib import import_module as _import_module
from types import ModuleType as _ModuleType
from typing import TYPE_CHECKING

__version__ = "0.1.0"

# Each name is imported on first use, so that `import vidspan` loads no torch.
_HOMES = {
    "Classifier": "inference.classifier",
    "InputError": "errors",
    "ReadOptions": "labels.readers.options",
    "Settings": "training.settings",
    "VideoDataset": "datasets.video_dataset",
    "VidspanError": "errors",
    "audit": "auditing.run",
    "benchmark": "experiments.timing",
    "check": "training.check",
    "convert": "study.convert",
    "create_model": "models.zoo",
    "crossval": "training.crossval",
    "demo": "experiments.demo",
    "embed": "training.embed",
    "evaluate": "auditing.evaluate",
    "events": "inference.classifier",
    "export": "engines.exporting",
    "generate": "experiments.generate",
    "import_checkpoint": "engines.importing",
    "list_models": "engines.catalogue",
    "load": "inference.classifier",
    "predict": "inference.predict",
    "render": "reports.render",
    "reproduce": "experiments.reproduce",
    "review": "review.serve",
    "save_model": "engines.saving",
    "single_action_share": "auditing.single_action_share",
    "suggest": "review.suggest",
    "summarize": "study.summarize",
    "sweep": "training.spans.sweep",
    "track": "study.track",
    "train": "training.train",
}

if TYPE_CHECKING:
    from vidspan import layers as layers
    from vidspan.auditing.evaluate import evaluate as evaluate
    from vidspan.auditing.run import audit as audit
    from vidspan.auditing.single_action_share import single_action_share as single_action_share
    from vidspan.datasets.video_dataset import VideoDataset as VideoDataset
    from vidspan.engines.catalogue import list_models as list_models
    from vidspan.engines.exporting import export as export
    from vidspan.engines.importing import import_checkpoint as import_checkpoint
    from vidspan.engines.saving import save_model as save_model
    from vidspan.errors import InputError as InputError
    from vidspan.errors import VidspanError as VidspanError
    from vidspan.experiments.demo import demo as demo
    from vidspan.experiments.generate import generate as generate
    from vidspan.experiments.reproduce import reproduce as reproduce
    from vidspan.experiments.timing import benchmark as benchmark
    from vidspan.inference.classifier import Classifier as Classifier
    from vidspan.inference.classifier import events as events
    from vidspan.inference.classifier import load as load
    from vidspan.inference.predict import predict as predict
    from vidspan.labels.readers.options import ReadOptions as ReadOptions
    from vidspan.models.zoo import create_model as create_model
    from vidspan.reports.render import render as render
    from vidspan.review.serve import review as review
    from vidspan.review.suggest import suggest as suggest
    from vidspan.study.convert import convert as convert
    from vidspan.study.summarize import summarize as summarize
    from vidspan.study.track import track as track
    from vidspan.training.check import check as check
    from vidspan.training.crossval import crossval as crossval
    from vidspan.training.embed import embed as embed
    from vidspan.training.settings import Settings as Settings
    from vidspan.training.spans.sweep import sweep as sweep
    from vidspan.training.train import train as train
else:
    __all__ = [*_HOMES, "layers"]

    def __getattr__(name: str) -> object:
        if name == "layers":
            return _import_module("vidspan.layers")
        if name not in _HOMES:
            raise AttributeError(f"module 'vidspan' has no attribute {name!r}")
        return getattr(_import_module(f"vidspan.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted([*__all__, "__version__"])

    class _Package(_ModuleType):
        def __setattr__(self, name: str, value: object) -> None:
            # Importing the package `review` would otherwise hide the function of that name.
            if not (name in _HOMES and isinstance(value, _ModuleType)):
                super().__setattr__(name, value)

    _sys.modules[__name__].__class__ = _Package
