"""Write `stored/` again from the release: `python regenerate.py CHECKOUT [PART...]`.

CHECKOUT holds commit 950ed2b. Only this script may use the release's internal modules.
"""

import json
import os
import re
import shutil
import sys
import tempfile
from contextlib import chdir, suppress
from pathlib import Path
from unittest import mock

if len(sys.argv) < 2:
    sys.exit(__doc__)
SOURCE = Path(sys.argv[1]).resolve() / "src"
sys.path.insert(0, str(SOURCE))

import inputs  # noqa: E402
import observed  # noqa: E402
import torch  # noqa: E402

import vidspan  # noqa: E402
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


def write(path, document):
    """JSON with six decimals, in which a list of plain values takes one line."""
    rounded = json.loads(json.dumps(document), parse_float=lambda text: round(float(text), 6))
    text = json.dumps(rounded, indent=1)
    text = re.sub(r"\[\n[^{}]*?\](?=,?\n *[\"}])", lambda m: re.sub(r"\n *", "", m[0]), text)
    assert json.loads(text) == rounded
    path.write_text(text + "\n")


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


PARTS = {part.__name__: part for part in (checkpoints,)}

if __name__ == "__main__":
    if not Path(vidspan.__file__).is_relative_to(SOURCE):
        sys.exit(f"{SOURCE} does not hold vidspan.")
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["VIDSPAN_CACHE"] = str(Path("cache").resolve())
        os.environ["VIDSPAN_BACKEND"] = "torch"
        inputs.write_videos(Path())
        inputs.write_encoder("encoder.safetensors")
        for name in sys.argv[2:] or PARTS:
            PARTS[name]()
