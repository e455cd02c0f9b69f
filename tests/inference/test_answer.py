from pathlib import Path

import numpy as np
import pytest
from scipy.special import logit

from vidspan.inference.answer import interpret
from vidspan.store.spec import Calibration, ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View


@pytest.mark.parametrize(
    ("multi_label", "scores", "label", "labels", "unsure"),
    [
        (False, [0.1, 0.8, 0.1], "b", ("b",), False),
        (False, [0.3, 0.1, 0.6], "c", ("c",), True),
        (True, [0.8, 0.1, 0.9], "c", ("c", "a"), False),
        (True, [0.4, 0.1, 0.9], "c", ("c",), True),
        (True, [0.02, 0.1, 0.01], "b", (), True),
    ],
)
def test_labels_and_the_unsure_mark(multi_label, scores, label, labels, unsure):
    calibration = Calibration(scale=2, bias=-1, unsure_below=0.7)
    spec = ModelSpec(("a", "b", "c"), View(8, 8), Sampler(), multi_label, calibration=calibration)
    logits = ((logit(scores) if multi_label else np.log(scores) + 2000) + 1) / 2
    answer = interpret(Path("v.mp4"), logits, spec)
    assert (answer.label, answer.labels, answer.unsure) == (label, labels, unsure)
    assert answer.scores == pytest.approx(dict(zip("abc", scores, strict=True)))
