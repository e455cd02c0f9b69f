"""The peak memory of a training step on the BagNet paper's clips: 512 frames of 64×64, batch 4.

python measure/long_clips.py DIR MODEL...
"""

import sys
from pathlib import Path

import numpy as np
from many_videos import run

from vidspan.video.encode import write_video

folder = Path(sys.argv[1])
for number in range(4):
    frames = np.random.default_rng(number).integers(0, 256, (512, 64, 64, 3), np.uint8)
    write_video(folder / f"videos/{number % 2}/{number}.mp4", frames, 25)
for model in sys.argv[2:]:
    flags = f"--model {model} --frames 512 --fps 25 --size 64 --batch-size 4 --micro-batch 1"
    flags += " --optimizer sgd --epochs 1 --validation 0 --no-pretrained --overwrite"
    print(model, run("train", folder / "videos", "--out", folder / "model", *flags.split()))
