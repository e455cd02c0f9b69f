"""Two of three classes look the same, and only what came before tells them apart."""

import json

import numpy as np
import pytest

import vidspan
from vidspan.errors import InputError
from vidspan.training import order
from vidspan.video.encode import write_video

CYCLE = [("left", -1), ("after left", 0), ("right", 1), ("after right", 0)]


@pytest.fixture(scope="module")
def cycles(film, tmp_path_factory):
    root, rows = tmp_path_factory.mktemp("cycles"), ["video,start,end,label,split"]
    for n, split in enumerate(["train"] * 3 + ["test"]):
        rng, moves = np.random.default_rng(n), []
        for label, step in CYCLE * 2:
            start = len(moves)
            moves += [step] * rng.integers(*((16, 24) if step else (36, 44)))
            rows.append(f"{n}.mp4,{start / 10},{len(moves) / 10},{label},{split}")
        write_video(root / f"{n}.mp4", film(moves, n), 10)
    (root / "labels.csv").write_text("\n".join(rows))
    return root / "labels.csv"


def test_only_the_whole_video_span_learns_the_order(cycles, tiny, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(order, "_LEAST_GAIN", 0.001)
    settings = tiny | {"epochs": 1, "frames": 16, "paths": "motion,flow", "augment": ["shift"]}
    settings |= {"order": "usual"}
    scores = {}
    for span in 17, "video":
        vidspan.train(cycles, out := tmp_path / str(span), **settings | {"span": span})
        assert ("what usually follows what" in capsys.readouterr().err) == (span == "video")
        scores[span] = vidspan.evaluate(out, cycles).score
    assert scores["video"] > 0.95 > scores[17]

    stored = json.loads((out / "model.json").read_text())
    assert stored["training"]["score"] == pytest.approx(scores["video"], abs=0.05)
    assert stored["training"]["order"]["score"] > stored["training"]["order"]["without"]
    names = stored["classes"]
    follows = stored["order"]["follows"][names.index("left")]
    assert {names[int(n)] for n in follows} == {"left", "after left"}
    assert follows[str(names.index("after left"))] == 6

    stored["order"]["follows"][0]["5"] = 1
    (out / "model.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="counts for each state"):
        vidspan.load(out)
