"""The network here reads its logits off the picture, so each test decides every score."""

import csv
import json
import re
import shutil
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest
import torch
from PIL import Image
from scipy.special import expit, softmax
from sklearn import metrics

import vidspan
from vidspan.auditing import evaluate as evaluation
from vidspan.auditing.evaluate import evaluate
from vidspan.datasets.marks import training_marks
from vidspan.errors import InputError
from vidspan.evaluation.confusion import Confusion
from vidspan.files import unescape_cell
from vidspan.geometry import Geometry
from vidspan.inference.classifier import Classifier
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.models.base import VideoNet
from vidspan.store.records import Estimate, TrainingRecord
from vidspan.store.spec import ModelSpec
from vidspan.streaming import Stage, StageStream
from vidspan.video.encode import write_video
from vidspan.video.sampling import Sampler
from vidspan.video.view import Crop, View

FPS = 10
SPEC = ModelSpec(("a", "b"), View(16, 16), Sampler(fps=FPS), mean=(0, 0, 0), std=(1, 1, 1))


class Painted(VideoNet):
    def __init__(self, classes):
        super().__init__()
        self.pooling, self.geometry = "mean", Geometry()
        self.fc = torch.nn.Linear(classes, classes)
        torch.nn.init.zeros_(self.fc.bias)
        torch.nn.init.eye_(self.fc.weight)

    def window_features(self, clip, lengths=None):
        return ((clip[:, 0, :, 0, : self.num_classes] * 255).round().transpose(1, 2) - 128) / 16

    def open_stream(self):
        return StageStream(Stage(self.window_features, self.geometry))


def paint(path, logits):
    """`logits` is (frames, classes) or (classes,), in sixteenths from -8 to below 8."""
    logits = np.atleast_2d(logits)
    frames = np.zeros((len(logits), 16, 16, 3), np.uint8)
    frames[:, 0, : logits.shape[1], 0] = logits * 16 + 128
    write_video(path, frames, FPS, lossless=True)
    return path


def model_of(classes="ab", **spec):
    spec = replace(SPEC, classes=tuple(classes), **spec)
    return Classifier(Painted(len(classes)), spec, "cpu", "float32")


def read_rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


@pytest.fixture(autouse=True)
def _undrawn(request, monkeypatch):
    """Drawing takes most of an evaluation this small."""
    if "picture" not in request.node.name:
        monkeypatch.setattr(Confusion, "figure", lambda *_: mock.Mock())


@pytest.fixture
def command(cli, monkeypatch):
    def run(model, *arguments):
        with monkeypatch.context() as patch:
            patch.setattr(evaluation, "evaluate", lambda **k: evaluate(**k | {"model": model}))
            return cli("evaluate", "painted", *arguments)

    return run


@pytest.fixture(scope="module")
def seven(tmp_path_factory):
    """Videos of seven classes, their true classes and their logits."""
    folder, rng = tmp_path_factory.mktemp("seven"), np.random.default_rng(0)
    truth = rng.permutation(30) % 7
    logits = (rng.permuted(np.tile(np.arange(-40, 40, 2), (30, 1)), axis=1)[:, :7]) / 16
    logits[np.arange(30), truth] += 17 / 16
    paths = [paint(folder / f"{number}.mp4", row) for number, row in enumerate(logits)]
    videos = [LabelledVideo(p, ("abcdefg"[t],), "test") for p, t in zip(paths, truth, strict=True)]
    return videos, truth, logits


@pytest.fixture(scope="module")
def says(tmp_path_factory):
    """A video that the model takes for `a`, and one that it takes for `b`."""
    folder = tmp_path_factory.mktemp("says")
    return {"a": paint(folder / "a.mp4", [2, -2]), "b": paint(folder / "b.mp4", [-2, 2])}


@pytest.fixture
def broken(says, tmp_path):
    (tmp_path / "cut.mp4").write_bytes(says["a"].read_bytes()[:-20])
    return tmp_path / "cut.mp4"


def test_single_label_figures_equal_scikit_learns(seven, tmp_path):
    videos, truth, logits = seven
    scores, said = softmax(logits, 1), logits.argmax(1)
    result = vidspan.evaluate(model_of("abcdefg"), videos, out=tmp_path)
    assert 0.2 < result.top1 < result.top5 < 1
    assert (result.videos, result.metric, result.score) == (30, "top1", result.top1)
    assert result.top1 == pytest.approx(metrics.accuracy_score(truth, said))
    assert result.top5 == pytest.approx(metrics.top_k_accuracy_score(truth, scores, k=5))
    assert result.mean_class_accuracy == pytest.approx(metrics.balanced_accuracy_score(truth, said))
    assert result.low < result.top1 < result.high
    assert result.unsure == (scores.max(1) < 0.5).sum() > 0

    each = metrics.average_precision_score(np.eye(7)[truth], scores, average=None)
    assert result.map == pytest.approx(each.mean())
    figures = [(c.precision, c.recall, c.f1, c.videos, c.ap) for c in result.per_class.values()]
    expected = metrics.precision_recall_fscore_support(truth, said, zero_division=np.nan)
    np.testing.assert_allclose(np.array(figures, float).T, [*expected, each])

    matrix = np.zeros((7, 7))
    for true, given, count in read_rows(tmp_path / "confusion.csv")[1:]:
        matrix["abcdefg".index(true), "abcdefg".index(given)] = count
    np.testing.assert_array_equal(matrix, metrics.confusion_matrix(truth, said))
    rows = read_rows(tmp_path / "predictions.csv")[1:]
    assert [row[:4] for row in rows] == [
        [str(video.path), *video.labels, "abcdefg"[s], str(int(s == t))]
        for video, s, t in zip(videos, said, truth, strict=True)
    ]
    np.testing.assert_allclose(np.array([row[6:] for row in rows], float), scores, atol=1e-6)


def test_multi_label_figures_equal_scikit_learns(seven):
    videos, _, logits = seven
    truth = logits + np.random.default_rng(1).normal(0, 1.5, logits.shape) > 1
    labels = [tuple(np.array(list("abcdefg"))[row].tolist()) for row in truth]
    videos = [replace(video, labels=true) for video, true in zip(videos, labels, strict=True)]
    result = vidspan.evaluate(model_of("abcdefg", multi_label=True), videos)
    assert result.metric == "map" and not {"top1", "top5", "frame_map"} & result.as_dict().keys()
    assert result.map == pytest.approx(metrics.average_precision_score(truth, expit(logits)))
    assert result.low < result.map < result.high
    expected = metrics.f1_score(truth, logits >= 0, average=None)
    assert [each.f1 for each in result.per_class.values()] == pytest.approx(expected)


def test_groups_are_resampled_whole(says):
    videos = [LabelledVideo(says["ab"[n // 5 % 2]], ("a",), group=f"g{n // 5}") for n in range(20)]
    grouped = vidspan.evaluate(model_of(), videos)
    alone = vidspan.evaluate(model_of(), [replace(video, group=None) for video in videos])
    assert (grouped.groups, alone.groups, grouped.top1, grouped.top5) == (4, None, 0.5, None)
    assert grouped.low < alone.low - 0.1 and grouped.high > alone.high + 0.1
    assert any("rests on only 4" in note for note in grouped.notes)
    assert vidspan.evaluate(model_of(), videos[:1]).low is None


def test_each_value_of_a_column_gets_a_score_and_a_picture(says, command, tmp_path):
    """Whole days go right or wrong, while every subject has the same score."""
    days, rows = ["=mon", "$tue^$", "wed"], []
    for number in range(24):
        path = shutil.copy(says["ab"[number // 8 == 1]], tmp_path / f"{number:02}.mp4")
        rows.append(f"{path},a,s{number % 8},{days[number // 8]}\n")
    (table := tmp_path / "labels.csv").write_text("video,label,subject,day\n" + "".join(rows))
    run = command(model_of(), table, "--by", "day", "--out", tmp_path)
    assert re.search(r"day +videos +top-1\n=mon +8 +1.000\n\$tue\^\$ +8 +0.000", run.out)
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert [(g["group"], g["score"]) for g in result["per_group"]] == list(
        zip(days, [1, 0, 1], strict=True)
    )
    assert [unescape_cell(row[0]) for row in read_rows(tmp_path / "groups.csv")[1:]] == days
    assert [row[-1] for row in read_rows(tmp_path / "predictions.csv")[8:10]] == ["'=mon", days[1]]
    assert min(Image.open(tmp_path / "groups.png").size) > 200

    plain = evaluate(model_of(), table)
    assert (result["groups"], plain.groups, plain.per_group) == (3, 8, None)
    assert result["low"] < 0.1 < 0.4 < plain.low
    with pytest.raises(InputError, match="Did you mean 'day'"):
        evaluate(model_of(), table, by="dya")


def test_a_score_that_guessing_could_give_is_called_that(says):
    def notes(wrong):
        videos = [
            LabelledVideo(says["ab"[(n + (n < wrong)) % 2]], ("ab"[n % 2],)) for n in range(20)
        ]
        return " ".join(evaluate(model_of(), videos).notes)

    assert "0.600 is not measurably above chance, which is 0.500" in notes(wrong=8)
    assert "chance" not in notes(wrong=2)

    days = [
        LabelledVideo(says["ab"[(n + (n < 6)) % 2]], ("ab"[n % 2],), group=str(n // 30))
        for n in range(60)
    ]
    result = evaluate(model_of(), days)
    assert result.low > result.chance and "too few to say" in result.notes[-1]


def test_a_video_that_was_trained_on_is_left_out_though_it_was_renamed(says, tmp_path):
    model = model_of(
        training=TrainingRecord(trained_on=training_marks([LabelledVideo(says["a"], ("a",))]))
    )
    renamed = shutil.copy(says["a"], tmp_path / "new.mp4")
    videos = [LabelledVideo(renamed, ("a",), "test"), LabelledVideo(says["b"], ("a",), "test")]
    result = evaluate(model, videos)
    assert (result.videos, result.top1) == (1, 0)
    assert result.trained_on == result.copies == [str(renamed)]
    assert re.search("leaves out 1 of 2 videos.*new.mp4", result.notes[0])
    with pytest.raises(InputError, match="nothing to measure"):
        evaluate(model, videos[:1])

    for asked in (
        evaluate(model, videos, split="all"),
        evaluate(model, [replace(videos[0], split="val")]),
    ):
        assert (asked.trained_on, asked.copies) == ([str(renamed)], [])
        assert any("was trained on" in note for note in asked.notes)
    assert evaluate(model_of(), videos).top1 == 0.5


@pytest.mark.parametrize(
    ("splits", "asked", "used", "count"),
    [
        (["train", "val", "test", "test"], None, "test", 2),
        (["train", "val", "train"], None, "val", 1),
        ([None, None], None, "all", 2),
        (["train", "night", "test"], "night", "night", 1),
        (["train", "val", "test"], "all", "all", 3),
    ],
)
def test_the_split_that_is_scored(says, splits, asked, used, count):
    videos = [LabelledVideo(says["a"], ("a",), split) for split in splits]
    result = vidspan.evaluate(model_of(), videos, split=asked)
    assert (result.split, result.videos) == (used, count)
    assert any("no test split" in note for note in result.notes) == ("test" not in splits)


def test_what_cannot_be_evaluated_is_refused(says, broken):
    video = LabelledVideo(says["a"], ("a",), "test")
    for videos, options, cause in [
        ([video], {"split": "tset"}, "Did you mean 'test'"),
        ([video], {"out": says["a"] / "report"}, "Give another --out"),
        ([replace(video, labels=("dog",))], {}, "not among the model's classes"),
        ([replace(video, path=broken)], {}, "No video .* can be read.*cut.mp4"),
    ]:
        with pytest.raises(InputError, match=cause):
            vidspan.evaluate(model_of(), videos, **options)


def test_a_label_that_the_model_lacks_is_named_and_wrong(says):
    videos = [LabelledVideo(says["a"], (label,), "test") for label in ("walk", "Walk")]
    result = vidspan.evaluate(model_of(["walk", "run"]), videos)
    assert (result.top1, result.unknown_labels) == (0.5, {"Walk": 1})
    assert "did you mean 'walk'" in result.notes[0]


def test_a_broken_video_is_named_and_never_right(says, broken, command, tmp_path):
    """Its label is the first class, which a row of equal or missing scores would pick."""
    rows = [says["a"], broken, tmp_path / "missing.mp4"]
    table = "".join(f"{path},a\n" for path in rows) + f"{says['b']},b\n"
    (tmp_path / "labels.csv").write_text(f"video,label\n{table}")
    run = command(model_of("abcdef"), tmp_path / "labels.csv", "--json", "--out", tmp_path)
    result = run.json()
    assert run.status == 1 and "cut.mp4" in run.err and "missing.mp4: does not exist" in run.err
    assert (result["videos"], result["top1"], result["top5"]) == (4, 0.5, 0.5)
    assert result["per_class"]["a"]["ap"] == result["per_class"]["a"]["recall"] == 1 / 3
    assert [problem["path"] for problem in result["problems"]] == list(map(str, rows[1:]))
    failed = [row for row in read_rows(tmp_path / "predictions.csv")[1:] if row[5]]
    assert [row[:4] for row in failed] == [[str(path), "a", "", "0"] for path in rows[1:]]
    assert ["a", "(unreadable)", "2"] in read_rows(tmp_path / "confusion.csv")


def test_names_stay_text_in_tables_the_picture_and_the_terminal(says, command, tmp_path):
    names = ["=1+1", "007", "NA", '-a,"b"', "$x^$ [red]走る", "\x1b[2Jgone"]
    with (tmp_path / "labels.csv").open("w", encoding="utf-8", newline="") as file:
        rows = [[paint(tmp_path / f"@{n}.mp4", 3 * np.eye(6)[n]), names[n]] for n in range(6)]
        csv.writer(file).writerows([["video", "label"], *rows])
    run = command(model_of(names), tmp_path / "labels.csv", "--out", tmp_path)
    assert (
        run.status == 0 and "top-1                1.000  (95% interval 0.610 to 1.000)" in run.out
    )
    assert "[red]走る" in run.out and "\\x1b[2Jgone" in run.out and "\x1b" not in run.out + run.err

    for table, columns in ("predictions.csv", [1, 2]), ("confusion.csv", [0, 1]):
        cells = read_rows(tmp_path / table)
        assert not any(cell.startswith(tuple("=+-@")) for row in cells for cell in row)
        for column in columns:
            assert [unescape_cell(row[column]) for row in cells[1:]] == names
    assert list(json.loads((tmp_path / "evaluation.json").read_text())["per_class"]) == names
    assert min(Image.open(tmp_path / "confusion.png").size) > 300


def test_the_picture_has_truth_in_rows_and_predictions_in_columns(tmp_path):
    confusion = Confusion(["a", "b"], "videos")
    confusion.add(["a"], ["b"], 3)
    confusion.add(["b"], ["a"])
    confusion.add(["b"], ["b"])
    confusion.figure("title").savefig(tmp_path / "confusion.png")
    pixels = np.asarray(Image.open(tmp_path / "confusion.png").convert("RGB")).astype(int)
    full, half = (
        np.median(np.argwhere(np.abs(pixels - blue).max(2) < 3), axis=0)
        for blue in ((8, 48, 107), (106, 174, 214))
    )
    assert full[0] + 100 < half[0] and full[1] > half[1] + 50


def test_with_several_labels_each_row_of_confusion_adds_up_to_its_class():
    confusion = Confusion("abcd", "videos")
    confusion.add("ab", "acd")
    assert confusion.cells == {("a", "a"): 1, ("b", "c"): 0.5, ("b", "d"): 0.5}


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """Ten seconds. The model finds `a` from 1 to 3 s and 8 to 9 s, and `b` from 5 to 7 s."""
    logits = -3 + np.random.default_rng(0).integers(-16, 17, (100, 2)) / 16
    logits[[9, 10, 29, 30, 79, 80, 89, 90, 49, 50, 69, 70]] = -3
    logits[10:30, 0] += 6
    logits[80:90, 0] += 6
    logits[50:70, 1] += 6
    logits[81:89, 0] = 7
    path = paint(tmp_path_factory.mktemp("recording") / "long.mp4", logits)
    segments = (Segment(1, 3, "a"), Segment(4.2, 6.2, "b"))
    truth = np.zeros((100, 2), bool)
    truth[10:30, 0] = truth[42:62, 1] = True
    return LabelledVideo(path, ("a", "b"), "test", segments=segments), truth, logits


def segment_model():
    return model_of(multi_label=True, from_segments=True)


def test_segment_figures(recording, tmp_path):
    video, truth, logits = recording
    result = vidspan.evaluate(segment_model(), [video], out=tmp_path)
    assert (result.metric, result.score) == ("frame_map", result.frame_map)
    assert result.frame_map == pytest.approx(metrics.average_precision_score(truth, logits))
    assert result.frame_f1 == pytest.approx(metrics.f1_score(truth, logits > 0, average="macro"))
    # The false `a` outranks the true one, and the IoU of `b` is 1.2 / 2.8.
    assert result.segment_map == pytest.approx({"0.3": 0.75, "0.5": 0.25, "0.7": 0.25})
    assert result.time_agreement == pytest.approx((2 / 3 + 1) / 2)
    assert read_rows(tmp_path / "confusion.csv") == [
        ["truth", "predicted", "seconds"],
        ["a", "a", "2"],
        ["b", "b", "1.2"],
        ["b", "(none)", "0.8"],
        ["(none)", "a", "1"],
        ["(none)", "b", "0.8"],
        ["(none)", "(none)", "4.2"],
    ]


def test_only_the_scored_part_counts(recording, command, tmp_path):
    video = recording[0]
    rows = ["1,3,a", "4.2,6.2,b", "0,4,[scored]", "5,6.2,[scored]", "8,9,c", "11,12,a"]
    table = "".join(f"{video.path},{row}\n" for row in rows)
    (tmp_path / "labels.csv").write_text(f"video,start,end,label\n{table}")
    result = command(segment_model(), tmp_path / "labels.csv", "--json", "--out", tmp_path).json()
    assert result["frame_map"] == result["frame_f1"] == result["time_agreement"] == 1
    assert result["unknown_labels"] == {}
    assert re.search(r"'c'.*scored time.*row 6.*'a'.*outside the video.*row 7", result["notes"][-2])
    assert result["segment_map"] == {"0.3": 1, "0.5": 1, "0.7": 1}
    assert read_rows(tmp_path / "confusion.csv")[1:] == [
        ["a", "a", "2"],
        ["b", "b", "1.2"],
        ["(none)", "(none)", "2"],
    ]
    assert "frame mAP             1.000" in command(segment_model(), tmp_path / "labels.csv").out


@pytest.mark.parametrize(
    "table", ["video,start,end,label\n{},0,10,[scored]\n", "video,start,end,label\n{},,,\n"]
)
def test_false_alarms_in_a_recording_in_which_nothing_happens(recording, command, tmp_path, table):
    (tmp_path / "labels.csv").write_text(table.format(recording[0].path))
    run = command(segment_model(), tmp_path / "labels.csv", "--out", tmp_path)
    assert run.status == 0 and "false alarms an hour  1080.0" in run.out
    result = json.loads((tmp_path / "evaluation.json").read_text())
    assert (result["score"], result["low"], result["scored_seconds"]) == (None, None, 10)
    assert [each["segments"]["false_alarms"] for each in result["per_class"].values()] == [2, 1]


def test_a_class_is_scored_only_where_somebody_looked_for_it(recording, command, tmp_path):
    """The false `a` at 8 s, and all that is wrong with `b`, lie where they are unknown."""
    rows = ["1,3,a", "4.2,6.2,b", "7.5,10,[unscored] a", "4,5,[unscored] b", "6.2,8,[unscored] b"]
    table = "".join(f"{recording[0].path},{row}\n" for row in rows)
    (tmp_path / "labels.csv").write_text(f"video,start,end,label\n{table}")
    result = command(segment_model(), tmp_path / "labels.csv", "--json", "--out", tmp_path).json()
    assert result["frame_map"] == result["frame_f1"] == result["bout_f1"] == 1
    assert result["false_alarms_per_hour"] == 0
    assert result["chance"] == pytest.approx((2 / 7.5 + 1.2 / 7.2) / 2)
    assert all(true == said for true, said, _ in read_rows(tmp_path / "confusion.csv")[1:])


def test_bout_f1_is_that_of_a_comparison_of_the_same_bouts(recording, cli, tmp_path):
    """Two labels touch, and the classes have unlike numbers of bouts."""
    sources = {"true": ["1,2,a", "2,3,A", "4.2,6.2,b"], "found": ["1,3,a", "8,9,a", "5,7,b"]}
    for name, rows in sources.items():
        table = "".join(f"{recording[0].path},{row}\n" for row in rows)
        (tmp_path / f"{name}.csv").write_text(f"video,start,end,label\n{table}")
    result = evaluate(segment_model(), tmp_path / "true.csv")
    files = [tmp_path / f"{name}.csv" for name in ("true", "found", "agreement")]
    assert cli("summarize", files[0], "--compare", files[1], "--agreement", files[2]).status == 0
    overall = dict(zip(*(read_rows(files[2])[n] for n in (0, -1)), strict=True))
    assert [result.bout_f1, float(overall["bout_f1"])] == pytest.approx([1 / 3] * 2, abs=1e-6)
    assert result.frame_f1 == pytest.approx(float(overall["frame_f1"]))


def test_a_class_that_the_labels_do_not_know_has_no_false_alarms(recording):
    video = replace(recording[0], labels=("b",), segments=(Segment(5, 7, "b"),))
    result = vidspan.evaluate(segment_model(), [video])
    assert result.false_alarms_per_hour == 0 and "say nothing of a" in result.notes[0]
    assert result.per_class["a"].segments.false_alarms_per_hour is None
    assert result.per_class["a"].precision is None
    known = vidspan.evaluate(segment_model(), [replace(video, classes=("a", "b"))])
    assert known.false_alarms_per_hour == pytest.approx(720)


def test_whole_videos_in_which_a_class_is_unknown_are_no_negatives(says):
    unknown = (("a", ((0, np.inf),)),)
    videos = [LabelledVideo(says["a"], ("a",)), LabelledVideo(says["b"], ("b",))]
    videos.append(LabelledVideo(says["a"], (), unknown=unknown))
    result = vidspan.evaluate(model_of(multi_label=True), videos)
    assert (result.map, result.per_class["a"].precision) == (1, 1)
    assert result.to_pandas().correct.all()
    assert result.chance == pytest.approx((1 / 2 + 1 / 3) / 2)


def test_copies_of_the_training_split_are_left_out(tmp_path):
    def film(name, seed, lossless=True):
        blocks = np.random.default_rng(seed).integers(60, 200, (15, 6, 8, 1), np.uint8)
        frames = blocks.repeat(8, 1).repeat(8, 2).repeat(3, 3)
        write_video(tmp_path / name, frames, FPS, lossless=lossless)
        return tmp_path / name

    train = [film("one.mp4", 1), film("two.mp4", 2)]
    copies = [shutil.copy(train[0], tmp_path / "same.mp4"), film("encoded.mp4", 2, lossless=False)]
    videos = [LabelledVideo(path, ("a",), "train") for path in train]
    videos += [LabelledVideo(path, ("a",), "test") for path in (*copies, film("new.mp4", 3))]
    result = evaluate(model_of(), videos)
    assert (result.videos, result.copies) == (1, [*map(str, copies)])


def test_a_model_of_arenas_refuses_a_whole_picture(says):
    arena = LabelledVideo(says["a"], ("a",), crop=Crop(0, 0, 16, 16))
    model = model_of(training=TrainingRecord(trained_on=training_marks([arena])))
    whole = LabelledVideo(says["b"], ("b",))
    with pytest.raises(InputError, match=r"b\.mp4 has no crop.*`crop` column.*--one-arena"):
        evaluate(model, [whole])
    assert evaluate(model, [whole], one_arena=True).top1 == 1
    assert evaluate(model, [replace(whole, crop=arena.crop)]).top1 == 1


def test_faulty_rows_and_unscored_videos_count_for_nothing(recording, says, tmp_path):
    video = recording[0]
    faults = [LabelledVideo(path, (), fault="bad") for path in (video.path, tmp_path / "a.csv")]
    empty = replace(video, path=says["a"], scored=())
    result = evaluate(segment_model(), [*faults, video, empty])
    assert result.frame_map == evaluate(segment_model(), [video]).frame_map
    assert [each.left_out for each in result.problems] == [True, True]


def test_a_broken_recording_misses_all_its_segments(recording, broken):
    video = recording[0]
    whole = (Segment(0, 10, "a"),)
    videos = [replace(video, path=p, labels=("a",), segments=whole) for p in (video.path, broken)]
    result = vidspan.evaluate(segment_model(), videos)
    assert [problem.path for problem in result.problems] == [str(broken)]
    assert result.frame_map == pytest.approx(0.5)
    assert result.per_class["a"].segments.labelled_seconds == 20
    assert result.low < 0.1 and result.high > 0.9


def test_the_estimate_is_given_over_the_classes_that_occur(recording, says):
    """Training also met a rare and hard class, which this recording lacks."""
    estimate = Estimate(0.6, 0.4, 0.8, "groups", per_class={"a": 0.9, "b": 0.8, "c": 0.1})
    facts = TrainingRecord(metric="frame_map", estimate=estimate)
    model = model_of("abc", multi_label=True, from_segments=True, training=facts)
    assert evaluate(model, [recording[0]]).estimate == pytest.approx(0.85)
    assert evaluate(model, [LabelledVideo(says["a"], ("a",))]).estimate is None
