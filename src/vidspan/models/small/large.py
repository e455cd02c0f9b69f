"""What the encoders share whose networks come from the transformers library."""

from __future__ import annotations

from importlib import import_module
from importlib.util import find_spec
from typing import Any, ClassVar

import torch
from torch import Tensor

from vidspan.errors import MissingLibraryError
from vidspan.models.small.encoder import Encoder


class LargeEncoder(Encoder):
    """Its settings are in its own file, so a stored model opens offline and fetches no code."""

    title = "video"
    run_frames, least_span = 8, 9
    compiles = False
    settings: ClassVar[dict[str, Any]]
    """Those of the published model that are not the library's defaults, or that fix its shape."""

    @classmethod
    def installed(cls) -> bool:
        return find_spec("transformers") is not None

    def library(self, model: str) -> Any:
        """The module of transformers that defines this model."""
        try:
            # The caller may be building on the meta device, which must not reach the import.
            with torch.device("cpu"):
                return import_module(f"transformers.models.{model}.modeling_{model}")
        except ImportError as error:
            raise MissingLibraryError(
                f"{self.published.repository} needs the transformers library ({error}). "
                'Install it with: pip install "vidspan[encoders]"'
            ) from error

    def load_published(self, weights: dict[str, Tensor]) -> None:
        """The published file also holds parts that a video's vector does not need."""
        super().load_published({name: weights[name] for name in self.state_dict()})
