import shutil

import numpy as np
import pytest
import torch
from scipy.ndimage import uniform_filter1d

import vidspan
from vidspan import InputError

CLASSES = ["dim", "grey", "bright"]


def scores(result):
    return {name: probe.score for name, probe in result.probes.items()}


def by_look(clip):
    return -np.abs(clip.mean((1, 2, 3))[:, None] - [66, 136, 206]) / 20


def by_clock(clip):
    return np.eye(3)[np.arange(len(clip)) * 3 // len(clip)]


def test_a_function_that_reads_order_is_found_out(ramps, slope):
    result = vidspan.audit(slope, ramps)
    wanted = {"original": 1, "freeze": 0.5, "reverse": 0, "reorder": 0, "faster": 1, "slower": 1}
    assert scores(result).items() >= wanted.items()
    assert result.probes["shuffle"].score < 0.8
    assert (result.videos, result.chance, result.report) == (24, 0.5, None)
    frozen = result.probes["freeze"]
    assert frozen.change_low < frozen.change == -0.5 < frozen.change_high < 0
    assert {name: each.score for name, each in frozen.per_class.items()} == {
        "darker": 1,
        "lighter": 0,
    }
    text = " ".join(result.findings)
    assert "This model depends on the order of sub-actions." in text
    assert result.findings[:2] == [
        "This model gets 24 of 24 test videos right (100.0%), where guessing would get 50.0%.",
        "It relies mostly on movement and the order of events.",
    ]


def test_labels_move_with_their_frames(steps):
    looking, timing = (vidspan.audit(each, steps, classes=CLASSES) for each in (by_look, by_clock))
    assert looking.metric == "frame_map"
    for name in "original", "shuffle", "reverse", "reorder", "slower":
        assert looking.probes[name].score == pytest.approx(1)
    assert "mostly on what single frames show" in looking.findings[1]
    assert "does not measurably depend on the order" in looking.findings[3]
    assert "mostly on the order of events" in timing.findings[1]
    assert timing.probes["original"].score > 0.85
    assert timing.probes["reorder"].high < 0.7
    assert (timing.orders.one_way, timing.orders.seen, timing.orders.whole_seen) == (1, 1, 1)
    assert any("cannot reveal a reliance on order" in each for each in timing.findings)


def test_a_timeline_that_smooths_its_looks_does_not_rely_on_movement(steps):
    def smoothed(clip):
        return by_look(uniform_filter1d(clip.astype(float), 5, axis=0, mode="nearest"))

    result = vidspan.audit(smoothed, steps, classes=CLASSES)
    assert result.probes["shuffle"].change < -0.3
    assert result.findings[1].startswith("It relies mostly on what single frames show")


def test_groups_are_resampled_whole(ramps, slope, tmp_path):
    def width(group):
        rows = [f"{p},{p.parent.name},test,{group(p)}" for p in sorted(ramps.rglob("*.mp4"))]
        (tmp_path / "table.csv").write_text("\n".join(["video,label,split,group", *rows]))
        result = vidspan.audit(slope, tmp_path / "table.csv")
        return result.groups, result.probes["freeze"].high - result.probes["freeze"].low

    few, wide = width(lambda path: f"{path.parent.name}{int(path.stem) % 2}")
    many, narrow = width(lambda path: path.parent.name + path.stem)
    assert (few, many) == (4, 24)
    assert wide > 0.8 > 0.5 > narrow


def test_two_groups_do_not_hide_what_was_learnt(ramps, slope, tmp_path):
    """Three of the second day's labels are wrong, so the days' scores are far apart."""
    paths = sorted(ramps.rglob("*.mp4"))
    labels = ["lighter" if n in (1, 3, 5) else path.parent.name for n, path in enumerate(paths)]
    rows = [f"{path},{labels[n]},test,day{n % 2}" for n, path in enumerate(paths)]
    (tmp_path / "table.csv").write_text("\n".join(["video,label,split,group", *rows]))
    result = vidspan.audit(slope, tmp_path / "table.csv")
    assert result.probes["original"].low < result.chance
    assert result.findings[0].endswith(
        "21 of 24 test videos right (87.5%), where guessing would get 62.5%."
    )
    assert "mostly on movement" in result.findings[1]
    assert "more subjects or recordings" in result.findings[2]


def test_a_class_is_not_scored_where_nobody_looked_for_it(steps, tmp_path):
    """One video's grey is not labelled, and its rows speak only of the other classes."""
    rows = [row for row in steps.read_text().splitlines() if row[:2] != "5." or "grey" not in row]
    rows += [f"5.mp4,0,3,[scored] {name},test" for name in ("dim", "bright")]
    (table := tmp_path / "labels.csv").write_text("\n".join(rows))
    read, out = vidspan.ReadOptions(videos=steps.parent), tmp_path / "report.html"
    result = vidspan.audit(lambda clip: by_look(clip) + 1, table, out, classes=CLASSES, read=read)
    assert result.probes["original"].score == pytest.approx(1)
    assert "Every bout was found" in out.read_text(encoding="utf-8")


def test_a_function_gets_clips_as_asked_and_may_name_its_scores(ramps, slope):
    shapes = []

    def named(clip):
        shapes.append((clip.dtype, clip.shape))
        return dict(zip(["darker", "lighter"], slope(clip), strict=True))

    result = vidspan.audit(named, ramps, fps=5, size=16, classes=["lighter", "darker"])
    assert shapes[0] == (np.uint8, (8, 12, 16, 3))
    assert result.probes["original"].score == 1


@pytest.mark.parametrize(
    ("function", "keywords", "message"),
    [
        (lambda clip: [1, 2, 3], {}, "one score for each of 2 classes"),
        (lambda clip: "darker", {}, "returned a str"),
        (lambda clip: [np.nan, 0], {}, "not numbers"),
        (lambda clip: {"darker": 1}, {}, "no score for 'lighter'"),
        (torch.nn.Identity(), {}, "Wrap the network"),
        (lambda clip: [0, 1], {"classes": ["x", "y"]}, "not among the model's classes"),
        (lambda clip: [0, 1], {"size": 0}, "size must be"),
        (lambda clip: [0, 1], {"fps": 0}, "more than 0|above 0|positive"),
        (lambda clip: [0, 1], {"split": "tset"}, "test"),
        (lambda clip: [0, 1], {"out": "report.pdf"}, "one HTML file"),
        ("model", {"fps": 5}, "describe a function"),
    ],
)
def test_bad_input_is_explained(ramps, function, keywords, message):
    with pytest.raises(InputError, match=message):
        vidspan.audit(function, ramps, **keywords)


def test_a_leak_is_named_and_shown(noise, tmp_path):
    data = shutil.copytree(noise, tmp_path / "data")
    (data / "train" / "a").mkdir(parents=True)
    shutil.copy(data / "test" / "a" / "2.mp4", data / "train" / "a" / "twin.mp4")
    result = vidspan.audit(lambda clip: [1, 0], data, tmp_path / "report.html")
    leak = result.leaks[0]
    assert (leak.video[-5:], leak.other[-8:], leak.kind) == ("2.mp4", "twin.mp4", "identical")
    assert result.videos == 3 and "2.mp4" in result.notes[0]
    page = result.report.read_text(encoding="utf-8")
    assert "twin.mp4" in page
    assert str(tmp_path) not in page
