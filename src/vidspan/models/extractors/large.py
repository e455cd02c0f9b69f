"""What the encoders share whose networks come from the transformers library."""

from __future__ import annotations

import re
from contextlib import suppress
from importlib import import_module
from typing import Any, ClassVar

import torch
from torch import Tensor

from vidspan.errors import MissingLibraryError
from vidspan.models.extractors.encoder import Encoder

# As in the `encoders` extra, which does not bind a copy that another package installed.
_LEAST_VERSION = (5, 27)


class LargeEncoder(Encoder):
    """Its settings are in its own file, so a stored model opens offline and fetches no code."""

    title = "video"
    run_frames, least_span = 8, 9
    compiles = False
    settings: ClassVar[dict[str, Any]]
    """Those of the published model that are not the library's defaults, or that fix its shape."""

    @classmethod
    def installed(cls) -> bool:
        with suppress(MissingLibraryError):
            return bool(cls._imported("transformers"))
        return False

    def library(self, model: str) -> Any:
        """The module of transformers that defines this model."""
        return self._imported(f"transformers.models.{model}.modeling_{model}")

    @classmethod
    def _imported(cls, module: str) -> Any:
        try:
            # The caller may be building on the meta device, which must not reach the import.
            with torch.device("cpu"):
                found = import_module("transformers").__version__
                if [*map(int, re.findall(r"\d+", found))] < [*_LEAST_VERSION]:
                    raise ImportError(f"this is {found}")
                return import_module(module)
        except ImportError as error:
            raise MissingLibraryError(
                f"{cls.published.repository} needs the transformers library, "
                f"{'.'.join(map(str, _LEAST_VERSION))} or newer ({error}). "
                'Install it with: pip install "vidspan[encoders]"'
            ) from error

    def load_published(self, weights: dict[str, Tensor]) -> None:
        """The published file also holds parts that a video's vector does not need."""
        super().load_published({name: weights[name] for name in self.state_dict()})
