"""`export`: a model as one ONNX file, which runs without PyTorch."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import onnx

from vidspan import progress
from vidspan.engines.folding import without_dead_frames
from vidspan.engines.graphs.graph import Graph
from vidspan.engines.graphs.whole import fixed_frames, write_whole
from vidspan.engines.loading import read_model
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.models.costs import count_parameters
from vidspan.outputs import ResultFile

# An ONNX file holds under 2 GiB.
_MOST_PARAMETERS = 500_000_000


@dataclass(frozen=True)
class Exported:
    file: Path
    fps: float | None
    """The rate at which to give it frames. None means every stored frame."""
    frames: int | None
    """How many it takes. None means any number."""
    notes: list[str]
    """Where its scores are not those of `predict`."""


def export(model: PathLike, out: PathLike, *, overwrite: bool = False) -> Exported:
    """Write the model, with its preprocessing and class names, to the ONNX file `out`.

    A file there that `export` did not write needs `overwrite`.
    """
    file = Path(out)
    if file.suffix.lower() != ".onnx" or file.is_dir():
        raise InputError(f"--out names one ONNX file, such as model.onnx; got {file}.")
    result = ResultFile(file, overwrite, kind="export")
    net, spec = read_model(model)
    if count_parameters(net) > _MOST_PARAMETERS:
        raise InputError(f"One ONNX file holds at most {_MOST_PARAMETERS:,} parameters.")
    g, sampler = Graph(), spec.sampler
    written = g.model(write_whole(g, without_dead_frames(net), spec))
    written.producer_version = version("vidspan")
    facts = {
        "classes": spec.classes,
        "fps": sampler.fps,
        "span": net.span,
        "view": asdict(spec.view),
        "views": {name: asdict(picture) for name, picture in spec.views.items()},
        "multi_label": spec.multi_label,
        "unsure_below": spec.calibration.unsure_below,
    }
    onnx.helper.set_model_props(written, {key: json.dumps(value) for key, value in facts.items()})
    result.write(lambda path: path.write_bytes(written.SerializeToString()))

    notes = []
    if sampler.test_crops > 1 or (sampler.kind == "clip" and sampler.test_clips > 1):
        notes.append("The file scores one central clip and crop, where `predict` averages several.")
    if spec.clip_seconds and (net.whole_video or sampler.kind != "consecutive"):
        notes.append(
            f"The model was trained on clips of about {spec.clip_seconds:.3g} s. Cut much longer "
            "videos to that length, as `predict` does."
        )
    if spec.views:
        notes.append("The file scales frames down again for some paths, so scores differ a little.")
    if spec.zoom:
        notes.append("The file does not track. `Classifier.inputs` gives what it takes of a video.")
    for note in notes:
        progress.say(f"Note: {note}")
    return Exported(file, sampler.fps, fixed_frames(net, spec), notes)
