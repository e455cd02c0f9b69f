"""Scores `track` against SLEAP's tracks of the same video, and times it against decoding alone.

python measure/tracking.py VIDEO SLEAP_FILE

SLEAP's skeleton must have a head, a thorax and an abdomen.
"""

import os
import sys
import tempfile
import time

import numpy as np
import scipy.fft
import scipy.ndimage
import scipy.optimize

from vidspan.experiments.timing.decoding import decode_all
from vidspan.study.track import track
from vidspan.tracking import find_tracks


def seconds(work, *arguments) -> np.ndarray:
    began = np.array([time.process_time(), time.monotonic()])
    work(*arguments)
    return np.array([time.process_time(), time.monotonic()]) - began


def main(video: str, sleap_file: str) -> None:
    with tempfile.TemporaryDirectory() as out:
        os.environ["VIDSPAN_CACHE"] = f"{out}/cache"
        cpu, wall = seconds(track, video, out) / seconds(decode_all, [video])
        ours, theirs = find_tracks(out, video), find_tracks(sleap_file, video)
    print(f"{cpu:.2f} times decoding in CPU seconds, {wall:.2f} by the clock")
    parts = [theirs.keypoint_names.index(name) for name in ("head", "thorax", "abdomen")]
    points = np.array([each.keypoints[:, parts] for each in theirs.tracks])
    centres = np.array([each.centres for each in ours.tracks])
    apart = np.linalg.norm(points[:, None, :, 1] - centres, axis=3)
    step = round(0.5 / np.median(np.diff(ours.seconds)))
    for row, column in zip(
        *scipy.optimize.linear_sum_assignment(np.nanmean(apart, 2)), strict=True
    ):
        head, thorax, abdomen = points[row].swapaxes(0, 1)
        known = np.isfinite(thorax[:, 0])
        near = apart[row, column, known] < np.nanmedian(np.hypot(*(head - abdomen).T)) / 2
        paths = (each[::step][known[::step]] for each in (centres[column], thorax))
        found, true = (np.hypot(*np.diff(path, axis=0).T).sum() for path in paths)
        share, over = near.mean(), found / true - 1
        print(f"{theirs.names[row]}: {share:.3f} within half a body, distance {over:+.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
