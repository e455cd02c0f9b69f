"""Everything that can be set about a training run, by flag, keyword or TOML file."""

from __future__ import annotations

import json
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from vidspan.errors import InputError, unknown
from vidspan.files import PathLike
from vidspan.store import limits
from vidspan.video.sampling import SamplerKind
from vidspan.video.view import Crop, Fit

DEFAULT_SECONDS = 600.0
DEFAULTS: dict[str, dict[str, Any]] = {
    "train": {"time": DEFAULT_SECONDS},
    "sweep": {"time": 1200.0, "validation": 0.2},
    "crossval": {"time": 1200.0},
}
MOST_FOLDS = 20
USUAL_SPAN = 17
"""What `auto` keeps unless another span does clearly better."""
OF_THE_NETWORK = (
    *("optimizer", "lr", "momentum", "weight_decay", "schedule", "warmup", "milestones"),
    *("patience", "batch_size", "micro_batch", "dropout", "label_smoothing", "freeze"),
)
"""The settings that say how a network learns from the pixels. The heads have no use for them."""

Augmentation = Literal[
    "shift", "zoom", "contrast", "speed", "erase", "mix", "crop", "flip", "rotate", "reverse"
]
Count = Annotated[int, Field(ge=1)]
ClipFrames = Annotated[Count, Field(le=limits.MAX_CLIP_FRAMES)]
Side = Annotated[int, Field(ge=8, le=1024)]
Positive = Annotated[float, Field(gt=0)]
Share = Annotated[float, Field(ge=0, lt=1)]

_NUMBER = r"(\d+(?:[.,]\d+)?|\.\d+)"
_DURATION = re.compile(
    rf"(?:{_NUMBER}h(?:ours?|rs?)?)?(?:{_NUMBER}m(?:inutes?|ins?)?)?(?:{_NUMBER}s(?:econds?|ecs?)?)?"
)


class Settings(BaseModel):
    """None leaves the choice to `train`, which stores what it chose."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    span: int | str | None = None
    """Frames, a time such as `25s`, `video` or `auto`, which is the default unless `model` or
    `init` says otherwise."""
    order: Literal["any", "usual"] = "any"
    """Whether a step is to be recognised wherever it comes, or the usual order may help."""
    model: str | None = None
    paths: tuple[str, ...] | None = None
    """Those that a small model tries, besides its encoder."""
    encoder: str | None = None
    zoom: Literal["auto", "on", "off"] = "auto"
    """Whether a small model looks closely at each subject. With `auto`, held-out groups decide."""
    tracks: Path | None = None
    """A folder of tracks. Without it, the subjects are tracked where the model zooms."""
    width: Positive | None = None
    pooling: Literal["mean", "max", "logsumexp", "feature_max"] | None = None
    layout: Literal["default", "table1"] | None = None
    complete_tail: bool | None = None
    pretrained: bool | None = None
    weights: Path | None = None
    init: Path | None = None
    zero_norms: bool | None = None
    """Whether a paper's model without weights starts its blocks' last norms at zero, as it does by
    default. The papers start them at one."""

    time: Positive | None = None
    """Seconds, or text such as `10m`."""
    epochs: Count | None = None
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    validation: Share = 0.125
    """The share held out where the data has no `val` split."""
    folds: Literal["auto"] | Annotated[int, Field(ge=1, le=MOST_FOLDS)] | None = None
    """How many parts are held out in turn. With 1, only the share `validation` is. The default is
    1 where that share is given, or for a paper's model, and otherwise `auto`."""

    fps: Annotated[float, Field(ge=limits.MIN_FPS, le=limits.MAX_FPS)] | None = None
    size: Side | None = None
    """The longer side in pixels with `fit="pad"`; otherwise the side of a square."""
    fit: Fit | None = None
    resize: tuple[Side, Side] | None = None
    """Training stretches frames to this width and height, and cuts a random square of `size`."""
    crop: Crop | None = None
    sampler: SamplerKind | None = None
    frames: ClipFrames | None = None
    stride: ClipFrames | None = None
    units: ClipFrames | None = None
    test_clips: Annotated[Count, Field(le=limits.MAX_TEST_CLIPS)] | None = None
    test_crops: Annotated[Count, Field(le=limits.MAX_TEST_CROPS)] | None = None

    optimizer: Literal["adamw", "muon", "sgd"] | None = None
    """The default is `muon` for a small model that starts from nothing, and otherwise `adamw`."""
    lr: Positive | None = None
    momentum: Share = 0.9
    weight_decay: Annotated[float, Field(ge=0)] | None = None
    schedule: Literal["cosine", "step", "plateau", "constant"] = "cosine"
    warmup: Share = 0.05
    """The share of the run over which the learning rate rises from zero."""
    milestones: tuple[Share, ...] = (0.6, 0.85)
    """The shares of the run at which the `step` schedule divides the learning rate by ten."""
    patience: Count = 10
    """Validations without a lower loss after which `plateau` divides the learning rate by ten."""
    batch_size: Count | None = None
    micro_batch: Count | None = None
    """Clips that pass through the network at a time. Their gradients add up to one batch."""
    dropout: Share = 0.0
    """Before the classifier."""
    label_smoothing: Share | None = None
    augment: tuple[Augmentation, ...] | None = None
    freeze: tuple[str, ...] = ()
    """Names of modules, such as `layer1`; `norms` for every batch norm; `backbone` for all but
    the classifier."""
    balance: bool = True
    """Whether rare classes are drawn more often."""

    device: str | None = None
    precision: Literal["auto", "float32", "bf16"] = "auto"
    workers: Annotated[int, Field(ge=0, le=256)] | None = None
    """Threads that prepare batches ahead."""
    compile: bool = False
    """Whether the steps of a paper's model go through `torch.compile`."""
    int8: bool | None = None
    """Whether int8 is calibrated, used and checked. By default, unless the time is short."""

    @field_validator("span", "folds", mode="before")
    @classmethod
    def _number(cls, value: Any) -> Any:
        if isinstance(value, str):
            return int(value) if value.isdecimal() else value.lower()
        return value

    @field_validator("span")
    @classmethod
    def _span(cls, value: int | str | None) -> int | str | None:
        if value is None or value in ("auto", "video"):
            return value
        is_time = isinstance(value, str) and _DURATION.fullmatch(value.replace(" ", ""))
        amount = parse_duration(str(value)) if value and is_time else value
        if isinstance(amount, str) or not 0 < amount <= limits.MAX_CLIP_FRAMES:
            raise ValueError(
                f"write auto, video, a time such as 25s, or 1 to {limits.MAX_CLIP_FRAMES:,} frames"
            )
        return f"{amount:g}s" if is_time else value

    @field_validator("time", mode="before")
    @classmethod
    def _time(cls, value: Any) -> Any:
        return parse_duration(value) if isinstance(value, str) else value

    @field_validator("crop", mode="before")
    @classmethod
    def _crop(cls, value: Any) -> Any:
        if isinstance(value, list | tuple):
            value = ",".join(map(str, value))
        return Crop.parse(value) if isinstance(value, str) else value

    @field_validator("paths", "augment", "freeze", "milestones", "resize", mode="before")
    @classmethod
    def _list(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [part for part in value.replace(",", " ").split() if part != "none"]
        return value

    def as_dict(self) -> dict[str, Any]:
        """What is set, in the form that a TOML file and `read_settings` take."""
        values = self.model_dump(mode="json", exclude_none=True)
        return values | ({"crop": str(self.crop)} if self.crop else {})


def to_toml(values: Mapping[str, Any]) -> str:
    """Numbers, text, truth values and lists of them are spelt alike in JSON and TOML."""
    return "".join(
        f"{name} = {json.dumps(value, ensure_ascii=False)}\n" for name, value in values.items()
    )


def parse_duration(text: str) -> float:
    """Seconds from `90s`, `10m`, `1h30m` or a bare number of seconds."""
    compact = text.lower().replace(" ", "")
    found = _DURATION.fullmatch(f"{compact}s" if re.fullmatch(_NUMBER, compact) else compact)
    if not compact or not found:
        raise InputError(f"{text!r} is not a length of time. Write 90s, 10m or 1h30m.")
    parts = (float(part.replace(",", ".")) for part in found.groups("0"))
    return sum(part * unit for part, unit in zip(parts, (3600, 60, 1), strict=True))


def read_settings(config: PathLike | None, given: Mapping[str, Any]) -> Settings:
    """The TOML file's settings, overridden by those given that are not None."""
    given = {name: value for name, value in given.items() if value is not None}
    if loaded := getattr(given.get("init"), "_model", None):
        if loaded.folder is None:
            raise InputError("init needs a model that has a folder. Save it with save_model first.")
        given["init"] = loaded.folder
    values = _read_toml(Path(config)) if config else {}
    for pair in ("time", "epochs"), ("span", "model"):
        if given.keys() & pair:
            values = {name: value for name, value in values.items() if name not in pair}
        if (values | given).keys() >= set(pair):
            raise InputError(f"Give either --{pair[0]} or --{pair[1]}, not both.")
    values |= given
    if strange := values.keys() - Settings.model_fields.keys():
        name = min(strange)
        error = unknown("setting", name, Settings.model_fields)
        raise error if name in given else InputError(f"{config}: {error}")
    try:
        return Settings(**values)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        where = f"--{name.replace('_', '-')}" if name in given else f"{config}: {name}"
        if first["type"] == "literal_error":
            choices = _choices(Settings.model_fields[name].annotation)
            raise InputError(f"{where}: {unknown('value', str(first['input']), choices)}") from None
        problem = first["msg"].removeprefix("Value error, ").rstrip(".")
        raise InputError(f"{where} cannot be {values[name]!r}: {problem}.") from None


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [str(value) for value in get_args(annotation)]
    return [choice for part in get_args(annotation) for choice in _choices(part)]


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        document = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as TOML: {error}.") from None
    values = {name.replace("-", "_").lower(): value for name, value in document.items()}
    for name in "init", "weights", "tracks":
        if isinstance(values.get(name), str):
            values[name] = path.parent / Path(values[name]).expanduser()
    return values
