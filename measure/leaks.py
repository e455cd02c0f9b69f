"""Scores the search for related videos and scenes against a table's `group` column, and on copies.

python measure/leaks.py TABLE DIR [SPLIT]

The search never sees the groups. Copies of 30 videos are made in DIR and searched for among the
videos, one kind of copy at a time. Needs ffmpeg.
"""

import random
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from vidspan.datasets.checks import check_videos
from vidspan.datasets.duplicates import identical_files
from vidspan.datasets.leaks import find_matches
from vidspan.datasets.related_videos import ties
from vidspan.datasets.signatures import read_signature
from vidspan.datasets.splits import find_families
from vidspan.datasets.units import find_units
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.video.cache import FrameCache

COPIES = 30
CHANGES = {
    "half-size": "-vf scale=iw/2:ih/2 -crf 23",
    "crf-32": "-crf 32",
    "15-fps": "-vf fps=15",
    "brighter": "-vf eq=brightness=0.03",
    "late-start": "-ss 0.5",
}


def score_groups(videos: list[LabelledVideo], cache: FrameCache) -> None:
    bare = [replace(video, group=None, split="train") for video in videos]
    report, _, relations = check_videos(bare, cache)
    print("Matches:")
    score_sets(videos, find_families(bare, ties(bare, relations.matches)))
    units = find_units(bare, relations)
    print(f"Held out as {units.kind}. {units.reason}", *report.warnings)
    score_sets(videos, units.members)


def score_sets(videos: list[LabelledVideo], families: list[list[int]]) -> None:
    print(f"{len(videos)} videos, {len(families)} families, at most {max(map(len, families))} each")
    groups = [video.group for video in videos]
    if None not in groups:
        pairs = [pair for family in families for pair in combinations(family, 2)]
        right = [(a, b) for a, b in pairs if groups[a] == groups[b]]
        wanted = sum(count * (count - 1) // 2 for count in Counter(groups).values())
        print(f"{len(pairs)} pairs tied, {wanted} share a group, {len(right)} both")
        print(f"precision {len(right) / max(len(pairs), 1):.3f}, recall {len(right) / wanted:.3f}")


def score_copies(paths: list[Path], folder: Path, cache: FrameCache) -> None:
    def read(paths: list[Path]) -> dict:
        return {path: read_signature(path, cache.info(path), cache) for path in paths}

    signatures = read(paths)
    for name, options in CHANGES.items():
        copies = {p: folder / name / p.name for p in random.Random(0).sample(paths, COPIES)}
        for path, copy in copies.items():
            copy.parent.mkdir(parents=True, exist_ok=True)
            if not copy.exists():
                how = [*options.split(), "-preset", "veryfast", "-threads", "1", copy]
                subprocess.run(["ffmpeg", "-v", "error", "-i", path, *how], check=True)
        every = signatures | read(list(copies.values()))
        infos = {path: cache.info(path) for path in every}
        matches = find_matches(infos, every, identical_files(paths), cache)
        kinds = Counter(match.kind for match in matches if copies.get(match.one) == match.other)
        print(f"{name}: of {COPIES}, {kinds['copy']} found as copies, {kinds['scene']} as scenes")


def main(table: str, folder: str, split: str | None = None) -> None:
    videos = [v for v in read_labels(table, ReadOptions()) if split in (None, v.split)]
    cache = FrameCache()
    score_groups(videos, cache)
    score_copies([video.path for video in videos], Path(folder), cache)


if __name__ == "__main__":
    main(*sys.argv[1:])
