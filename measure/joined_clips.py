"""How well a model that was trained on clips finds them in one long video of its test clips.

python measure/joined_clips.py MODEL TABLE DIR
"""

import random
import sys
from itertools import islice
from pathlib import Path

import av

import vidspan
from vidspan.files import write_csv
from vidspan.labels.readers import read_labels
from vidspan.video.decode import probe
from vidspan.video.encode import write_video

MOST_CLIPS, LONGER_SIDE = 40, 640

model, table, folder = map(Path, sys.argv[1:])
clips = [video for video in read_labels(table) if video.split == "test"]
random.Random(0).shuffle(clips)
info, rows = probe(clips[0].path), []
scale = min(LONGER_SIDE / max(info.width, info.height), 1)
size = {"width": round(info.width * scale), "height": round(info.height * scale)}


def frames():
    count = 0
    for clip in islice(clips, MOST_CLIPS):
        with av.open(str(clip.path)) as container:
            pictures = [f.to_ndarray(format="rgb24", **size) for f in container.decode(video=0)]
        start, count = count, count + len(pictures)
        rows.append(["joined.mp4", start / info.fps, count / info.fps, clip.labels[0]])
        yield from pictures


write_video(folder / "joined.mp4", frames(), info.fps)
write_csv(folder / "joined.csv", ["video", "start", "end", "label"], rows)
result = vidspan.evaluate(model, folder / "joined.csv")
classes = [each.segments for each in result.per_class.values()]
found, true = sum(c.found_segments for c in classes), sum(c.labelled_segments for c in classes)
print(f"{found} segments for {true} bouts")
print(f"bout F1 {result.bout_f1:.3f}, frame F1 {result.frame_f1:.3f}")
