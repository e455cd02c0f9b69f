"""Write `stored/` again from the release: `python regenerate.py CHECKOUT [PART...]`.

CHECKOUT holds commit 950ed2b. Only this script may use the release's internal modules.
"""

import io
import json
import os
import shutil
import sys
import tempfile
from contextlib import chdir, redirect_stdout, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from unittest import mock

if len(sys.argv) < 2:
    sys.exit(__doc__)
SOURCE = Path(sys.argv[1]).resolve() / "src"
sys.path.insert(0, str(SOURCE))

import commands  # noqa: E402
import inputs  # noqa: E402
import library  # noqa: E402
import observed  # noqa: E402
import outlines  # noqa: E402
import torch  # noqa: E402
import typer  # noqa: E402
from vidspan.workflows.experiments import moving_digits, snitch  # noqa: E402

import vidspan  # noqa: E402
from vidspan.cli import app, main  # noqa: E402
from vidspan.training import loop  # noqa: E402

STORED = Path(__file__).resolve().parent / "stored"
TINY = {"size": 32, "width": 0.125, "batch_size": 8, "validation": 0.25}
TINY |= {"precision": "float32", "device": "cpu"}
MOTION = TINY | {"pretrained": False}
ENCODER = TINY | {"weights": "encoder.safetensors"}

# The command, its data and settings, and the number of steps after which it is interrupted.
CHECKPOINTS = {
    "clips": ("train", "clips", MOTION | {"span": 9, "epochs": 12}, 25),
    "segments": ("train", "recordings.csv", MOTION | {"span": 9, "epochs": 10}, 25),
    "encoder": ("train", "tinted", ENCODER | {"span": 9, "epochs": 2}, 3),
    "sweep": ("sweep", "groups.csv", MOTION | {"folds": 2, "epochs": 6, "width": 1 / 32}, 15),
}
MODELS = {
    "clips": ("clips", MOTION | {"span": 9, "epochs": 20}),
    "six": ("six.csv", MOTION | {"span": 1, "width": 1 / 32, "epochs": 1, "validation": 0}),
    "segments": ("recordings.csv", MOTION | {"span": 9, "epochs": 25}),
    "encoder": ("shades", ENCODER | {"span": 9, "epochs": 1, "int8": True}),
    "int8": (
        "shades",
        MOTION | {"model": "v3d_dw18", "width": 1 / 32, "frames": 8, "epochs": 40, "int8": True},
    ),
}


def write(path, document):
    rounded = json.loads(json.dumps(document), parse_float=lambda text: round(float(text), 6))
    path.write_text(_spelt(rounded, "") + "\n")


def _spelt(value, indent):
    """JSON in which whatever is short, or is a list of plain values, takes one line."""
    line = json.dumps(value)
    if len(line) < 90 or not isinstance(value, dict | list) or "{" not in line[1:]:
        return line
    if isinstance(value, list):
        return f"[{', '.join(_spelt(each, indent) for each in value)}]"
    rows = (f"{indent} {json.dumps(k)}: {_spelt(v, indent + ' ')}" for k, v in value.items())
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def emptied(folder):
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    return folder


def interrupt(run, data, out, settings, steps):
    """As Ctrl-C does, with a checkpoint after every step."""
    real, left = loop.Loop._step, iter(range(steps))

    def step(*arguments):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(*arguments)

    with (
        mock.patch.multiple(loop, CHECKPOINT_SECONDS=0, _PER_PAUSE=0),
        mock.patch.object(loop.Loop, "_step", step),
        suppress(KeyboardInterrupt),
    ):
        run(data, out, **settings)
        sys.exit(f"{out} finished before step {steps}.")


def checkpoints():
    for name, (command, data, settings, steps) in CHECKPOINTS.items():
        run, out = getattr(vidspan, command), Path(f"interrupted-{name}")
        interrupt(run, data, out, settings, steps)
        stored = emptied(STORED / "checkpoints" / name)
        shutil.copytree(out, stored / "out")
        model = run(data, out, resume=True).model
        expected = {"command": command, "data": data, "training": observed.training(model)}
        expected["scores"] = observed.scores(model, inputs.NEW_VIDEOS)
        write(stored / "expected.json", expected)


def models():
    # int8 becomes the default only after a trial on 16 validation videos.
    for split, count in ("train", 6), ("val", 8):
        for label, tint in ("grey", 0), ("red", 120):
            for n in range(count):
                path = Path("shades", split, label, f"{n}.mp4")
                inputs.film(path, path.as_posix(), [n % 3 - 1] * 8, tint)
    commands.write_tables(Path())
    expected = {}
    for name, (data, settings) in MODELS.items():
        out, videos = Path(f"trained-{name}"), inputs.NEW_VIDEOS
        with mock.patch.dict(os.environ, VIDSPAN_BACKEND="openvino"):
            vidspan.train(data, out, **settings)
            expected[name] = (
                {"int8": observed.scores(out, videos, "auto")} if "int8" in settings else {}
            )
        expected[name]["float32"] = observed.scores(out, videos)
        stored = emptied(STORED / "models" / name)
        shutil.copy(out / "model.json", stored)
        weights = (out / "model.safetensors").read_bytes()
        if name == "encoder":
            cut = inputs.cut_encoder(weights)
            assert inputs.restore_encoder(cut) == weights
            (stored / "without-encoder.bin").write_bytes(cut)
        else:
            (stored / "model.safetensors").write_bytes(weights)
        if name == "segments":
            expected[name]["segments"] = observed.segments(out, videos)
            shutil.copy(out / "settings.toml", stored)
    write(STORED / "scores.json", expected)


def results():
    """What `predict` leaves behind."""
    folder = emptied(Path("results"))
    shutil.copytree("new", folder / "new")
    with chdir(folder):
        model = str(STORED / "models/segments")
        assert main(["predict", model, "new", *commands.PREDICT_AGAIN.split()]) == 0
    shutil.rmtree(folder / "new")
    shutil.copytree(folder, emptied(STORED / "results"), dirs_exist_ok=True)


def flags():
    noted = {}
    for name, command in typer.main.get_command(app.build_app()).commands.items():
        options = [each for each in command.params if each.param_type_name == "option"]
        noted[name] = {
            kind: [f for o in options if o.is_flag == switch for f in o.opts + o.secondary_opts]
            for kind, switch in (("with a value", False), ("switches", True))
        }
    write(STORED / "flags.json", noted)


def _outputs(names, file):
    _prepare()
    noted = {}
    for number, name in enumerate(names):
        out = emptied(Path(f"{file}-{number}"))
        with redirect_stdout(io.StringIO()) as printed:
            status = main(arguments := commands.arguments(name, out))
        noted[name] = outlines.outline_run(arguments, status, printed.getvalue(), out)
    write(STORED / f"{file}.json", noted)


def outputs():
    _outputs(commands.QUICK, "outputs")


def slow_outputs():
    """Fewer and smaller videos give the same keys, and some of the same files."""
    demo = import_module("vidspan.workflows.demo")
    fewer = {"_VIDEOS_PER_CLASS": {"train": 2, "test": 1}, "_MOVEMENT_SECONDS": 0.2}
    small = {"size": 12, "train": 9, "test": 6}
    with (
        mock.patch.multiple(demo, **fewer),
        mock.patch.dict(demo._SETTINGS, size=16, width=0.125, epochs=1),
        mock.patch.object(
            moving_digits, "SMALL", replace(moving_digits.SMALL, **small, width=0.03)
        ),
        mock.patch.object(snitch, "SMALL", replace(snitch.SMALL, **small)),
    ):
        _outputs(commands.SLOW, "slow_outputs")


def _prepare():
    if not Path("models").exists():
        commands.prepare(Path(), STORED / "models")


def python():
    _prepare()
    public = {m: getattr(import_module(m), "__all__", None) for m in library.MODULES}
    public["vidspan"] = [name for name in public["vidspan"] if name != "layers"]
    public["vidspan.video.encode"] = ["write_video"]
    public["vidspan.video.view"] = ["Crop", "Fit", "View", "as_crop"]
    names = [f"{module}.{name}" for module, own in public.items() for name in own]
    signatures = dict(outlines.outline_name(name, library.find(name)) for name in names)
    for owner, value in library.methods_of().items():
        for name in library.METHODS[owner]:
            signatures[f"{owner}.{name}()"] = outlines.parameters(getattr(value, name))
    write(STORED / "signatures.json", signatures)
    write(STORED / "settings.json", library.settings())
    returned = outlines.outline(library.results(emptied(Path("returned"))))
    write(STORED / "returned.json", returned | library.slow_results())


def networks():
    entries = vidspan.list_models()
    labels = [*(entry.name for entry in entries), *library.VARIANTS]
    noted = {
        "options": {entry.name: entry.options for entry in entries},
        "networks": {label: library.network(label, inputs) for label in labels},
        "layers": {name: library.layer(name, inputs) for name in library.LAYERS},
    }
    write(STORED / "networks.json", noted)


PARTS = (checkpoints, models, results, flags, python, networks, outputs, slow_outputs)

if __name__ == "__main__":
    if not Path(vidspan.__file__).is_relative_to(SOURCE):
        sys.exit(f"{SOURCE} does not hold vidspan.")
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["VIDSPAN_CACHE"] = str(Path("cache").resolve())
        os.environ["VIDSPAN_BACKEND"] = "torch"
        inputs.write_videos(Path())
        inputs.write_encoder("encoder.safetensors")
        parts = {part.__name__: part for part in PARTS}
        for name in sys.argv[2:] or parts:
            parts[name]()
