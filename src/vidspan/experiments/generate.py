"""Writing the generated data sets as video files and label tables."""

from __future__ import annotations

import json
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from vidspan.errors import InputError, unknown
from vidspan.experiments.generated import study
from vidspan.experiments.generated.digits import digit_source
from vidspan.experiments.generated.example import write_examples
from vidspan.experiments.generated.moving_digits import moving_digits
from vidspan.experiments.generated.shell_scene import TURNS
from vidspan.experiments.generated.snitch import shell_game, snitch
from vidspan.files import PathLike, write_json

_DEFAULTS = {
    "moving-digits": {"train": 1200, "test": 300, "size": 64, "duration": 16},
    "snitch": {"train": 1200, "test": 300, "size": 96, "frames": 64},
    "shell-game": {"train": 1200, "test": 300, "size": 96, "frames": 64},
    "study": {"size": 96, "frames": 1500},
}
_LIMITS = {
    "train": (1, 100_000),
    "test": (1, 100_000),
    "size": (12, 512),
    "duration": (2, 1024),
    "frames": (12, 2048),
    "seed": (0, 2**32 - 1),
}


@dataclass(frozen=True)
class Generated:
    labels: Path
    segments: Path | None
    splits: dict[str, int]
    """The number of videos in each."""

    def as_dict(self) -> dict[str, Any]:
        return {
            "videos": sum(self.splits.values()),
            "splits": self.splits,
            "labels": str(self.labels),
            "segments": self.segments and str(self.segments),
        }


def generate(
    name: str,
    out: PathLike,
    *,
    train: int | None = None,
    test: int | None = None,
    size: int | None = None,
    duration: int | None = None,
    frames: int | None = None,
    mnist: PathLike | None = None,
    seed: int = 0,
    overwrite: bool = False,
) -> Generated:
    """Write "moving-digits", "snitch" or "shell-game" (stand-ins for CATER), or "study" (arenas).

    `train` and `test` count the videos of a split, and `size` is their side in pixels. Moving
    digits take `duration`, the frames of one sub-action, and `mnist`, a folder of IDX files to use
    in place of drawn digits. The others take `frames`, a video's length. The same seed gives the
    same set. `out` is a new or empty folder, or one that the same call began; tables edited there
    need `overwrite`.
    """
    if name not in _DEFAULTS:
        raise unknown("data set", name, _DEFAULTS)
    given = {"train": train, "test": test, "size": size, "duration": duration, "frames": frames}
    settings = _DEFAULTS[name] | {"seed": seed}
    for option, value in (given | {"seed": seed}).items():
        if value is None:
            continue
        if option not in settings:
            raise InputError(f"{name} takes no --{option}.")
        low, high = _LIMITS[option]
        if not isinstance(value, int) or not low <= value <= high:
            raise InputError(f"--{option} is a whole number from {low} to {high}; got {value!r}.")
        settings[option] = value
    if name == "shell-game" and settings["frames"] < 2 * TURNS:
        raise InputError(f"shell-game needs --frames {2 * TURNS} or more, to show every move.")
    if settings["size"] % 2:
        raise InputError(f"--size must be even, as players need; got {settings['size']}.")

    out = Path(out)
    if mnist is not None and name != "moving-digits":
        raise InputError(f"{name} takes no --mnist.")
    if name == "study":
        _claim(out, {"name": name, **settings})
        study.write_study(out, overwrite=overwrite, **settings)
        return Generated(out / "labels.csv", None, dict(study.SPLITS))
    if name in ("snitch", "shell-game"):
        _claim(out, {"name": name, **settings})
        examples = (snitch if name == "snitch" else shell_game)(**settings)
    else:
        digits, source = digit_source(None if mnist is None else Path(mnist))
        _claim(out, {"name": name, **settings, "digits": source})
        examples = moving_digits(digits, **settings)
    write_examples(out, examples, overwrite=overwrite)
    return Generated(
        out / "labels.csv",
        out / "segments.csv" if examples[0].segments else None,
        dict(Counter(example.split for example in examples)),
    )


def _claim(out: Path, settings: dict[str, Any]) -> None:
    """Take a new or empty folder, or go on in one that the same settings began."""
    record = out / "generated.json"
    with suppress(OSError, ValueError):
        if json.loads(record.read_text(encoding="utf-8")) == settings:
            return
    if out.exists() and (
        not out.is_dir() or any(not path.name.startswith(".") for path in out.iterdir())
    ):
        raise InputError(f"{out} already holds something else. Give a new or empty folder.")
    write_json(record, settings)
