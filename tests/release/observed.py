"""What is noted of a model: by `regenerate.py` from the release, and again by the tests."""

import csv
import json

import vidspan

LOSSES = ("training_loss", "validation_loss")


def scores(folder, videos, precision="float32"):
    """By video: the logits and scores of the whole video and of each window."""
    model = vidspan.load(folder, device="cpu", precision=precision)
    found = {"classes": list(model.classes), "span": model.span, "precision": model.precision}
    for video in videos:
        answer, timeline = model.predict(video), model.timeline(video)
        found[video] = {
            "label": answer.label,
            "scores": [answer.scores[name] for name in model.classes],
            "logits": model.logits(video).tolist(),
            "seconds": timeline.seconds.tolist(),
            "window_scores": timeline.scores.tolist(),
            "window_logits": timeline.logits.tolist(),
        }
    return found


def segments(folder, videos):
    result = vidspan.predict(folder, videos, device="cpu", precision="float32")
    return [
        [video.name, each.label, each.start_seconds, each.end_seconds, each.score]
        for video, own in result.segments.items()
        for each in own
    ]


def training(folder):
    """Other videos on either side of the split would give other losses."""
    record = json.loads((folder / "model.json").read_text())["training"]
    with (folder / "curves.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    losses = {name: [float(row[name]) for row in rows] for name in LOSSES}
    return {name: record[name] for name in ("videos", "steps", "kept_step")} | losses
