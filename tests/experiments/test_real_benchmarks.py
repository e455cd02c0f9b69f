import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from vidspan.engines.loading import read_model, write_model
from vidspan.errors import InputError
from vidspan.experiments.benchmarks import multithumos, tfcnet
from vidspan.experiments.benchmarks.protocol import Answers, Protocol, answer, views
from vidspan.experiments.reproduce import reproduce
from vidspan.labels.labelled import LabelledVideo
from vidspan.models.zoo import PAPER_MODELS, create_model
from vidspan.store.spec import ModelSpec
from vidspan.training import train as training
from vidspan.training.loop.optimising import learning_rate
from vidspan.training.plan import recipe_of
from vidspan.training.settings import Settings
from vidspan.video.encode import write_video
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

TINY = {"width": 0.0625, "size": 16, "batch_size": 2, "epochs": 1}
NAN = float("nan")


def miniature(folder, labels, videos):
    for name, content in labels.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    for seed, name in enumerate(videos):
        frames = np.random.default_rng(seed).integers(256, size=(20, 24, 32, 3), dtype=np.uint8)
        write_video(folder / name, frames, 24)
    return folder


@pytest.fixture
def dives(tmp_path):
    def entries(names):
        return [{"vid_name": name, "label": label} for label, name in enumerate(names)]

    labels = {
        "Diving48_vocab.json": [["Back", "Dive"], ["Inward", "Dive"]],
        "Diving48_V2_train.json": entries(["-a_0", "-a_1"]),
        "Diving48_V2_test.json": entries(["b_0", "b_1"]),
    }
    videos = [f"rgb/{name}.mp4" for name in ("-a_0", "-a_1", "b_0", "b_1")]
    return miniature(tmp_path / "data", labels, videos)


def test_multithumos_end_to_end(cli, tmp_path):
    train, test = ([f"video_{name}_000000{n}" for n in (1, 2)] for name in ("validation", "test"))
    labels = {
        "multithumos/class_list.txt": "1 Run\n2 Jump\n",
        "multithumos/annotations/Run.txt": "".join(f"{name} 0.1 0.5\n" for name in train + test),
        "multithumos/annotations/Jump.txt": f"{train[0]} 0.2 0.4\n{test[1]} 0.0 0.3\n",
    }
    data = miniature(tmp_path / "data", labels, [f"videos/{name}.mp4" for name in train + test])
    (tmp_path / "tiny.toml").write_text("width = 0.0625\nframes = 24\n")
    command = ("reproduce", "multithumos", "--data", data, "--out", tmp_path / "out", "--quick")
    done = cli(*command, "--layout", "table1", "--config", tmp_path / "tiny.toml", "--json")
    assert done.status == 0, done.err
    rows, notes = done.json()["rows"], done.json()["notes"]
    assert [(row["model"], row["paper_map"]) for row in rows] == [
        ("r3d50", 0.2245),
        ("bagnet9", 0.3021),
    ]
    # Run is in both test videos. Jump ranks first, or else second or level.
    assert all(row["map"] in (1, 0.75) for row in rows)
    assert [note.split(":")[0] for note in notes[:3]] == [
        "Scaled down",
        "Not the paper's recipe",
        "Not the paper's data",
    ]
    net, spec = read_model(next(tmp_path.glob("out/runs/bagnet9-*/model")))
    assert (net.span, net.pooling, net.options["complete_tail"]) == (7, "feature_max", False)
    assert spec.multi_label
    assert not spec.from_segments


def test_cater_end_to_end_with_each_sampler(tmp_path, monkeypatch):
    labels = {
        "lists/localize/train.txt": "a.avi 0\nb.avi 35\n",
        "lists/localize/val.txt": "c.avi 7\n",
    }
    data = miniature(tmp_path / "data", labels, [f"videos/{name}.avi" for name in "abc"])
    cases = [case for case in tfcnet.CATER.cases if case.recipe["model"] in ("tsn50", "v4d50")]
    cases += [case for case in tfcnet.CATER.cases if case.recipe["sampler"] == "clip"][1:]
    monkeypatch.setattr(tfcnet, "CATER", replace(tfcnet.CATER, cases=cases))
    result = reproduce("cater", tmp_path / "out", data=data, resize=(20, 16), frames=8, **TINY)
    assert [(row["sampling"], row["clips"], row["crops"]) for row in result.rows] == [
        ("video", 1, 1),
        ("hybrid", 4, 1),
        ("hybrid", 10, 3),
        ("clip", 10, 3),
    ]
    # The test video's cell is not among the training videos': 2 steps from one, 8 from the other.
    assert all(row["top5"] == 0 and row["l1"] in (2, 8) for row in result.rows)
    assert len(list(tmp_path.glob("out/runs/*/model"))) == 3


def test_diving48_keeps_finished_runs_until_the_videos_change(dives, tmp_path, monkeypatch):
    trainings, train = [], training.train
    monkeypatch.setattr(training, "train", lambda *a, **k: trainings.append(a) or train(*a, **k))

    def run(data):
        return reproduce("diving48", tmp_path / "out", data=data, resize=(24, 18), frames=4, **TINY)

    first = run(dives)
    assert [(row["crops"], row["top5"]) for row in first.rows] == [(1, 1), (3, 1)]
    moved = shutil.move(dives, tmp_path / "moved")
    assert run(moved).rows == first.rows

    (moved / "rgb/b_1.mp4").write_bytes(b"not a video")
    broken = run(moved)
    assert [row["top5"] for row in broken.rows] == [0.5, 0.5]
    assert [row["path"] for row in broken.as_dict()["problems"]] == [str(moved / "rgb/b_1.mp4")]
    assert len(trainings) == 1


def test_labels_without_their_videos_are_refused(cli, dives, tmp_path):
    for path in dives.glob("rgb/b_*"):
        path.unlink()
    done = cli("reproduce", "diving48", "--data", dives, "--out", tmp_path / "out")
    assert done.status == 2
    assert "None of the 2 test videos, such as b_0," in done.err


@pytest.mark.parametrize(
    ("benchmark", "drops"),
    [
        (tfcnet.CATER, (35, 65)),
        (tfcnet.DIVING48, (35, 65)),
        (multithumos.benchmark("table1"), (50, 100, 150)),
    ],
)
def test_every_recipe_is_valid_and_drops_its_rate_on_time(benchmark, drops):
    for case in benchmark.cases:
        assert case.recipe["model"] in PAPER_MODELS
        settings = recipe_of(Settings(**case.recipe).model_dump())
        for epoch in range(settings.epochs):
            rate = learning_rate(settings, epoch * 61 / (settings.epochs * 61), [])
            assert rate == pytest.approx(settings.lr / 10 ** sum(epoch >= at for at in drops))


def test_clips_and_crops_are_where_the_protocol_says(tmp_path):
    # Each pixel holds its frame, row and column.
    frames = np.moveaxis(np.indices((30, 24, 32), np.uint8), 0, -1)
    write_video(tmp_path / "a.mp4", frames, 24, lossless=True)
    spec = ModelSpec(("a",), View(16, 16, "fill"), Sampler("clip", frames=4, stride=2))

    def corners(protocol):
        cut = views(tmp_path / "a.mp4", spec, protocol, (32, 24))
        return [(*clip[0, 0, 0].tolist(), *clip[-1, -1, -1].tolist()) for clip in cut]

    assert corners(Protocol()) == [(11, 4, 8, 17, 19, 23)]
    assert corners(Protocol(clips=2, crops=3, full_height=True)) == [
        (start, 0, left, start + 6, 23, left + 23) for start in (0, 23) for left in (0, 4, 8)
    ]


def test_an_answer_is_the_mean_probability_of_the_crops(tmp_path):
    frames = np.random.default_rng(0).integers(256, size=(2, 16, 32, 3), dtype=np.uint8)
    write_video(tmp_path / "a.mp4", frames, 24, lossless=True)
    torch.manual_seed(0)
    net = create_model("v3d_dw18", 2, width=0.0625).eval()
    spec = ModelSpec(("y", "x"), View(16, 16, "fill"), Sampler("video", frames=2))
    write_model(tmp_path / "model", net, spec)
    video = LabelledVideo(tmp_path / "a.mp4", ("x",))
    answers = answer(tmp_path / "model", [video], Protocol(crops=2), (32, 16), "cpu")

    clip = (torch.from_numpy(frames) / 255 - torch.tensor(spec.mean)) / torch.tensor(spec.std)
    halves = torch.stack(clip.permute(3, 0, 1, 2).chunk(2, dim=3))
    assert answers.scores[0] == pytest.approx(net(halves).softmax(1).mean(0).tolist(), abs=1e-6)
    assert answers.truth.tolist() == [[False, True]]

    for block in net.blocks():
        torch.nn.init.constant_(block.last_norm.weight, 1e30)
    write_model(tmp_path / "diverged", net, spec)
    with pytest.raises(InputError, match="not numbers"):
        answer(tmp_path / "diverged", [video], Protocol(), None, "cpu")


def test_caters_metrics_on_a_worked_case():
    classes = ("35", "0", "1", "2", "3", "7")
    scores = np.array([[6, 5, 4, 3, 2, 1], [6, 5, 4, 3, 2, 1], [1, 6, 5, 4, 3, 2], [NAN] * 6])
    answers = Answers(classes, np.eye(6, dtype=bool)[[0, 5, 5, 0]], scores, {})
    assert tfcnet.cater_metrics(answers) == {"top1": 1 / 4, "top5": 2 / 4, "l1": (0 + 8 + 2) / 3}
