"""`vidspan train`."""

from __future__ import annotations

from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

import typer

from vidspan.cli import common
from vidspan.cli.common import option
from vidspan.cli.evaluate import show_scores

if TYPE_CHECKING:
    from vidspan.store.sweep_record import SweepRecord
    from vidspan.training.result import TrainResult
    from vidspan.training.settings import Settings


# Those that `sweep` or `crossval` have too.
DataArgument = Annotated[
    list[Path],
    typer.Argument(metavar="DATA...", help="Class folders or a label file, or several of those."),
]
SpanFlag = Annotated[
    str | None,
    option("N", "What one decision sees: auto (default), frames, a time like 25s, or video."),
]
OrderFlag = Annotated[
    str | None, option("NAME", "any (default): steps may come in any order. usual: use the habit.")
]
ModelFlag = Annotated[str | None, option("NAME", "One of `vidspan models` instead.")]
EpochsFlag = Annotated[int | None, option("N", "Passes over the data, instead of --time.")]
FpsFlag = Annotated[float | None, option("N", "Frames a second. Default: from the data.")]
SizeFlag = Annotated[int | None, option("N", "The longer side. Default: from the data.")]
CropFlag = Annotated[str | None, option("X,Y,W,H", "The part of the picture to use.")]
ConfigFlag = Annotated[Path | None, option("FILE", "Settings in TOML. Flags override it.")]
SeedFlag = Annotated[int | None, option("N", "Default: 0.")]
ResumeFlag = Annotated[bool, typer.Option("--resume", help="Continue an unfinished run.")]
OverwriteFlag = Annotated[bool, typer.Option("--overwrite", help="Replace a model.")]
PretrainedFlag = Annotated[
    bool | None,
    typer.Option(help="Use downloaded image weights. Default: if they fit.", show_default=False),
]
EncoderFlag = Annotated[
    str | None, option("NAME", "A pretrained encoder, such as xclip-base. Default: dinov2-small.")
]
PathsFlag = Annotated[
    str | None,
    option("NAMES", "Besides the encoder: motion,flow (default), or flow, which is quick."),
]
WeightsFlag = Annotated[Path | None, option("FILE", "Those weights, as a local file.")]
ZoomFlag = Annotated[
    str | None, option("WHEN", "Look closely at each subject: auto (default), on or off.")
]
TracksFlag = Annotated[
    Path | None, option("DIR", "Tracks from `vidspan track`, SLEAP or DeepLabCut.")
]


@common.reads_labels()
def command(
    data: DataArgument,
    out: Annotated[Path, option("MODEL", "The folder to write the model to.")],
    span: SpanFlag = None,
    order: OrderFlag = None,
    model: ModelFlag = None,
    zoom: ZoomFlag = None,
    tracks: TracksFlag = None,
    time: Annotated[
        str | None, option("T", "Wall-clock time for the whole command: 90s, 10m (default), 1h.")
    ] = None,
    epochs: EpochsFlag = None,
    fps: FpsFlag = None,
    size: SizeFlag = None,
    crop: CropFlag = None,
    init: Annotated[Path | None, option("MODEL", "Start from this model's weights.")] = None,
    config: ConfigFlag = None,
    seed: SeedFlag = None,
    resume: ResumeFlag = False,
    overwrite: OverwriteFlag = False,
    pretrained: PretrainedFlag = None,
    encoder: EncoderFlag = None,
    weights: WeightsFlag = None,
    paths: PathsFlag = None,
    zero_norms: Annotated[
        bool | None,
        typer.Option(help="Start residual branches at zero. Default: yes.", show_default=False),
    ] = None,
    validation: Annotated[
        float | None, option("SHARE", "Hold out this share once, instead of folding.")
    ] = None,
    folds: Annotated[str | None, option("N", "Parts held out in turn. Default: auto.")] = None,
    width: Annotated[float | None, option("N", "Scales the channels.")] = None,
    pooling: Annotated[str | None, option("NAME", "mean, max, logsumexp or feature_max.")] = None,
    layout: Annotated[str | None, option("NAME", "A BagNet's: default or table1.")] = None,
    complete_tail: Annotated[
        bool | None,
        typer.Option(help="Whether a BagNet fills its last window.", show_default=False),
    ] = None,
    fit: Annotated[str | None, option("NAME", "pad (default), fill or stretch.")] = None,
    resize: Annotated[str | None, option("W,H", "Stretch to this, then cut --size.")] = None,
    sampler: Annotated[str | None, option("NAME", "consecutive, video, clip or hybrid.")] = None,
    frames: Annotated[int | None, option("N", "Frames in a training clip.")] = None,
    stride: Annotated[int | None, option("N", "Between a clip's frames (clip, hybrid).")] = None,
    units: Annotated[int | None, option("N", "Parts of the video (hybrid).")] = None,
    test_clips: Annotated[int | None, option("N", "Clips in testing (clip, hybrid).")] = None,
    test_crops: Annotated[int | None, option("N", "Spatial crops in testing.")] = None,
    optimizer: Annotated[
        str | None, option("NAME", "muon (a small model's default), adamw or sgd.")
    ] = None,
    lr: Annotated[float | None, option("N", "The highest learning rate.")] = None,
    momentum: Annotated[float | None, option("N", "Default: 0.9.")] = None,
    weight_decay: Annotated[float | None, option("N", "Default: 0.05; SGD 0.0001.")] = None,
    schedule: Annotated[
        str | None, option("NAME", "cosine (default), step, plateau or constant.")
    ] = None,
    warmup: Annotated[float | None, option("SHARE", "Of the run. Default: 0.05.")] = None,
    milestones: Annotated[str | None, option("SHARES", "Of the run, for step: 0.6,0.85.")] = None,
    patience: Annotated[int | None, option("N", "Validations, for plateau. Default: 10.")] = None,
    batch_size: Annotated[int | None, option("N", "Clips in a step.")] = None,
    micro_batch: Annotated[int | None, option("N", "Clips in memory at a time.")] = None,
    dropout: Annotated[float | None, option("SHARE", "Before the classifier.")] = None,
    label_smoothing: Annotated[float | None, option("SHARE", "Default: 0.1 in a softmax.")] = None,
    augment: Annotated[
        str | None,
        option(
            "NAMES",
            "none, or of shift,zoom,contrast,speed,erase,mix,crop,flip,rotate,reverse.",
        ),
    ] = None,
    freeze: Annotated[str | None, option("NAMES", "Layers, norms or backbone.")] = None,
    balance: Annotated[
        bool | None,
        typer.Option(help="Draw rare classes more often. Default: yes.", show_default=False),
    ] = None,
    workers: Annotated[int | None, option("N", "Threads that prepare batches.")] = None,
    compile: Annotated[
        bool | None, typer.Option("--compile", help="Train a paper's model through torch.compile.")
    ] = None,
    int8: Annotated[
        bool | None,
        typer.Option(help="Try int8. Default: from 3 minutes up.", show_default=False),
    ] = None,
    device: common.DeviceFlag = None,
    precision: common.PrecisionFlag = None,
    *,
    read: common.Reading,
    json: common.JsonFlag = False,
) -> None:
    """Train a classifier on labelled videos."""
    started = monotonic()
    settings = from_flags(locals())
    from vidspan.training.record import Record
    from vidspan.training.train import Call, train_as

    result = train_as(Call(started, data, out, read, resume, overwrite), Record(settings))
    if json:
        common.print_json(result.as_dict())
    else:
        show_training(result)
    if result.failed:
        raise typer.Exit(1)


def from_flags(flags: dict[str, Any]) -> Settings:
    from vidspan.training.settings import Settings, read_settings

    return read_settings(flags["config"], {n: flags.get(n) for n in Settings.model_fields})


def show_spans(sweep: SweepRecord) -> None:
    rows = (
        (
            e.span,
            e.span / sweep.fps if sweep.fps and e.span != "video" else None,
            e.score,
            e.low,
            e.high,
        )
        for e in sweep.spans
    )
    common.show_table(["span", "seconds", sweep.metric, "low", "high"], rows)
    common.show()


def show_training(result: TrainResult) -> None:
    if result.held_out:
        show_scores(result.held_out)
    if sweep := result.sweep:
        show_spans(sweep)
    if result.paths:
        rows = ((p.name, p.weight, p.alone, p.without) for p in result.paths)
        common.show_table(["path", "weight", "score alone", "score without it"], rows)
        common.show()
    if curve := result.learning_curve:
        scores = ", ".join(f"{point.score:.3f} from {point.share:.0%}" for point in curve)
        common.show(f"The linear heads score {scores} of the labelled data.")
    for sentence in result._sentences():
        common.show(sentence)
