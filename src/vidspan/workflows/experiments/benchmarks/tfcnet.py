"""The recipes of TFCNet's section 4.2, which serve CATER and Diving48."""

from __future__ import annotations

from typing import Any

from vidspan.evaluation.metrics import top_k_hits
from vidspan.workflows.experiments.benchmarks.protocol import Answers

# A ResNet of the ordinary width starts from ImageNet's weights without being told to.
VIDEO_LEVEL: dict[str, Any] = {
    "sampler": "video",
    "frames": 32,
    "resize": [320, 240],
    "size": 224,
    "augment": [],
    "optimizer": "sgd",
    "lr": 0.01,
    "momentum": 0.9,
    "weight_decay": 1e-5,
    "batch_size": 64,
    "micro_batch": 8,
    "epochs": 90,
    "schedule": "step",
    "milestones": [35 / 90, 65 / 90],
    "warmup": 0,
    "label_smoothing": 0,
    "balance": False,
    "validation": 0,
    "precision": "float32",
}
CLIP_LEVEL = VIDEO_LEVEL | {
    "sampler": "clip",
    "stride": 2,
    "resize": [320, 256],
    "test_clips": 10,
    "test_crops": 3,
}
HYBRID = VIDEO_LEVEL | {
    "sampler": "hybrid",
    "units": 4,
    "frames": 8,
    "stride": 4,
    "resize": [320, 256],
}

ASSUMPTIONS = (
    "ImageNet's weights are timm's resnet50.a1_in1k and resnet18.a1_in1k, with ImageNet's mean "
    "and deviation. A 2D kernel goes in the middle frame of a 3D one, and added layers start "
    "neutral.",
    'The only augmentation is the random crop. The paper says "random cropping of 224×224 and '
    'random crop", so nothing is flipped.',
    "Training takes a random frame from each equal part of a video, and testing the middle one.",
    "The eight GPUs' batch of 64 is eight passes of 8 clips, so each norm sees 8 as it did there.",
    "There is no warm-up, dropout, label smoothing or gradient clipping, and numbers are float32.",
    "The probabilities of several test clips or crops are averaged.",
)


def accuracies(answers: Answers) -> dict[str, float | None]:
    return {f"top{k}": float(top_k_hits(answers.truth, answers.scores, k).mean()) for k in (1, 5)}
