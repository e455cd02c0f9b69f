"""A model with its device and precision, which imports PyTorch only if it has to.

Once a stored model has been compiled, the cache also holds a note of what was decided for it and
where its graphs are. With that note it runs without PyTorch.
"""

from __future__ import annotations

import functools
import os
import platform
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.numpy
from pydantic import TypeAdapter

from vidspan.engines import runtime
from vidspan.engines.compiled import MIX, GraphRunner, Recipe, mixing
from vidspan.engines.engine import Engine, Mix, Outline, Runner
from vidspan.errors import InputError
from vidspan.geometry import Looker
from vidspan.store.folder import StoredModel
from vidspan.store.spec import ModelSpec

if TYPE_CHECKING:
    from vidspan.engines.backend import Backend
    from vidspan.models.base import VideoNet


@dataclass(frozen=True)
class _Note:
    outline: Outline
    precision: str
    lookers: Sequence[Looker]
    recipes: dict[str, Recipe]


_NOTE = TypeAdapter(_Note)


class Model:
    def __init__(
        self, source: VideoNet | StoredModel, spec: ModelSpec, device: Any, precision: str | None
    ) -> None:
        self.spec, self._asked = spec, (device, precision or "auto")
        self.device = device
        """As it was asked for."""
        self.folder = source.folder.absolute() if isinstance(source, StoredModel) else None
        self._source, self._threads = source, runtime.thread_count()
        self._net: VideoNet | None = None
        self._versions: list[int] = []
        self._engine: Engine | None = None
        self._key = self._note_key(source) if isinstance(source, StoredModel) else None
        if not self._recall():
            self.precision, self.outline = self.backend.precision, self.backend.outline(self.net)

    def __getstate__(self) -> dict[str, object]:
        """A compiled graph cannot be copied or sent to another process."""
        _ = self.net
        return vars(self) | {"_engine": None}

    @functools.cached_property
    def backend(self) -> Backend:
        """The one way from here to PyTorch."""
        from vidspan.engines.backend import build_net, choose_backend

        source = self._source
        net = build_net(source) if isinstance(source, StoredModel) else source
        if len(self.spec.classes) != net.num_classes:
            named = len(self.spec.classes)
            raise InputError(f"The network has {net.num_classes} classes, and {named} are named.")
        kept = self._key is not None and runtime.can_keep()
        backend = choose_backend(net, self.spec, *self._asked, kept=kept, threads=self._threads)
        self._net = self._source = net.to(backend.device).eval()
        self._versions = _versions(net)
        return backend

    @property
    def net(self) -> VideoNet:
        assert self.backend and self._net is not None
        return self._net

    @property
    def engine(self) -> Engine:
        """It is made again if `net` has been trained since."""
        if self._net is not None and self._versions != (now := _versions(self._net)):
            self._versions, self._engine, self._key = now, None, None
        if self._engine is None:
            self._engine = engine = self.backend.engine(self.net, self.spec)
            if self._key and (recipes := self.backend.recipes(self.net, self.spec)):
                note = _Note(self.outline, self.precision, engine.lookers, recipes)
                head = {"weight": engine.weight, "bias": engine.bias}
                runtime.keep(
                    self._key, _NOTE.dump_json(note) + b"\n" + safetensors.numpy.save(head)
                )
                self._engine = engine = self._from_note(note, head)
                # The next run should need no PyTorch, even if this one finds its vectors stored.
                for name, recipe in recipes.items():
                    if name != MIX and not runtime.has(recipe.key):
                        engine.runner(name)
        return self._engine

    def _note_key(self, stored: StoredModel) -> str | None:
        if runtime.wanted_backend() == "torch":
            return None
        # Only PyTorch can tell whether there is a GPU, so its answer is kept for one set-up.
        cards = os.environ.get("CUDA_VISIBLE_DEVICES"), sorted(Path("/dev").glob("nvidia[0-9]*"))
        spec, description = self.spec, stored.description
        return runtime.cache_key(
            (description.architecture, description.weights_sha256, len(spec.classes), spec.int8),
            {name: reference.columns for name, reference in spec.familiarity.items()},
            (spec.view.width, spec.view.height, spec.views, spec.mean, spec.std),
            (self._asked, self._threads, runtime.wanted_backend(), platform.node(), cards),
        )

    def _recall(self) -> bool:
        if not self._key or not (kept := runtime.recall(self._key)):
            return False
        text, _, head = kept.partition(b"\n")
        note = _NOTE.validate_json(text)
        self.precision, self.outline = note.precision, note.outline
        self._engine = self._from_note(note, safetensors.numpy.load(head))
        return True

    def _from_note(self, note: _Note, head: dict[str, np.ndarray]) -> Engine:
        """A graph that the cache does not have is compiled when it is needed."""

        @functools.cache
        def program(name: str) -> runtime.Program | None:
            return runtime.Program.recall(note.recipes[name].key, note.recipes[name].options)

        @functools.cache
        def runner(name: str) -> Runner:
            # For a short clip, loading the graphs takes about as long as running them.
            with ThreadPoolExecutor(self._threads) as pool:
                programs = dict(zip(note.recipes, pool.map(program, note.recipes), strict=True))
            if not (kept := programs[name]):
                return self.backend.engine(self.net, self.spec).runner(name)
            in_torch = functools.cache(lambda: self.backend.in_torch(self.net, self.spec))
            return GraphRunner(note.recipes[name], kept, in_torch)

        @functools.cache
        def mixer() -> Mix:
            return mixing(kept) if (kept := program(MIX)) else self.backend.mixer(self.net)

        streams = min(self._threads, runtime.MOST_STREAMS)
        given = note.outline, note.lookers, head["weight"], head["bias"], runner
        return Engine(*given, mixer if MIX in note.recipes else None, streams=streams)


def _versions(net: VideoNet) -> list[int]:
    tensors = (*net.parameters(), *net.buffers())
    return [0 if each.is_inference() else each._version for each in tensors]
