"""What the user asked of an experiment."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

Scale = Literal["quick", "default", "full"]


@dataclass(frozen=True)
class Request:
    name: str
    out: Path
    scale: Scale = "default"
    data: Path | None = None
    layout: str = "default"
    """Of the BagNets."""
    seeds: tuple[int, ...] = (0,)
    """Every training is done once with each."""
    device: str | None = None
    overrides: Mapping[str, Any] = field(default_factory=dict)
    """Training settings that take the place of the recipe's, in the form of a TOML file."""
    overwrite: bool = False
    """Whether files in `out` that no experiment wrote give way."""

    def recipe(self, **settings: Any) -> dict[str, Any]:
        """The settings of one training: these, with the user's over them."""
        if "time" in self.overrides:
            settings.pop("epochs", None)
        return settings | dict(self.overrides)
