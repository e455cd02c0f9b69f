"""How often the 95% intervals of `evaluate` hold the truth, on simulated subjects.

    python measure/intervals.py [TRIALS]

A model's skill differs from subject to subject, and with segments also from video to video. The
truth for these subjects is the score on many more of their videos, and that for new subjects is
the score on very many subjects.
"""

import sys

import numpy as np

from vidspan.evaluation.headline import Cases, headline
from vidspan.evaluation.metrics import score_of

CLASSES, SEGMENTS = 4, 20
SKILL, SUBJECT_SPREAD, VIDEO_SPREAD = 2.0, 0.6, 0.3
VIDEOS = {"top1": (30,), "frame_accuracy": (1, 4), "frame_map": (1, 4)}


def draw(rng, metric, skills, videos):
    """`videos` of each subject. All the frames of a segment are right or wrong together."""
    leads, count = np.repeat(skills, videos), 1 if metric == "top1" else SEGMENTS
    leads = leads + rng.normal(0, VIDEO_SPREAD, len(leads))
    numbers = np.arange(len(leads)).repeat(count)
    truth = np.eye(CLASSES, dtype=bool)[rng.integers(1, CLASSES, len(numbers)).cumsum() % CLASSES]
    scores = truth * leads[numbers, None] + rng.normal(size=truth.shape)
    frames = 1 if metric == "top1" else rng.geometric(0.4, len(numbers))
    return Cases(*(each.repeat(frames, axis=0) for each in (truth, scores, numbers)))


def truth_of(rng, metric, skills, segments):
    videos = max(segments // len(skills) // (1 if metric == "top1" else SEGMENTS), 1)
    cases = draw(rng, metric, skills, videos)
    return score_of(metric, cases.truth, cases.scores)


def coverage(metric, subjects, videos, trials):
    """For these subjects and for new ones: the share of hits, and the mean width."""
    rng, found = np.random.default_rng(0), {"here": [], "new": []}
    everyone = truth_of(rng, metric, rng.normal(SKILL, SUBJECT_SPREAD, 10_000), 200_000)
    for _ in range(trials):
        skills = rng.normal(SKILL, SUBJECT_SPREAD, subjects)
        groups = [str(each) for each in np.arange(subjects).repeat(videos)]
        fields, _ = headline(metric, draw(rng, metric, skills, videos), groups, "subject", True)
        for kind, true in ("here", truth_of(rng, metric, skills, 8000)), ("new", everyone):
            if (low := fields.get(f"low_{kind}")) is not None:
                high = fields[f"high_{kind}"]
                found[kind].append((low <= true <= high, high - low))
    return [tuple(np.mean(each, axis=0)) if each else None for each in found.values()]


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 300
    for metric, amounts in VIDEOS.items():
        for videos in amounts:
            for subjects in 2, 3, 8, 20:
                cells = coverage(metric, subjects, videos, trials)
                texts = ("none" if c is None else f"{c[0]:.2f} (width {c[1]:.2f})" for c in cells)
                print(f"{metric}, {subjects} × {videos} videos: here {next(texts)}, new", *texts)
