import csv
import os
import shutil
from dataclasses import replace
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import pytest
import torch
from PIL import Image

import vidspan
from vidspan.engines.loading import read_model, write_model
from vidspan.files import unescape_cell
from vidspan.inference.results import store
from vidspan.inference.segments import find_segments
from vidspan.labels.readers import read_labels
from vidspan.store.spec import Calibration, ModelSpec, SegmentRules
from vidspan.video.encode import write_video
from vidspan.video.sampling import Sampler
from vidspan.video.view import Crop, View

CLASSES = ("=1+1", "007", 'a,"b" <i>')
SPEC = ModelSpec(CLASSES, View(16, 16), Sampler(fps=25), multi_label=True, from_segments=True)


@pytest.fixture(scope="module")
def model(tmp_path_factory, randomised, film):
    """A random network, scaled so that each class is on for about half of `film`."""
    torch.manual_seed(0)
    net = randomised(vidspan.create_model("small9", 3, width=0.25))
    logits = torch.from_numpy(vidspan.Classifier(net, SPEC, "cpu").timeline(film(60)).logits)
    net.fc.weight.data /= logits.std(0)[:, None]
    net.fc.bias.data = (net.fc.bias.data - logits.mean(0)) / logits.std(0)
    folder = tmp_path_factory.mktemp("model")
    write_model(folder, net, SPEC)
    return folder


@pytest.fixture(autouse=True)
def videos(tmp_path, monkeypatch, film):
    """Each test works in a folder whose `videos` has three, of 2.4, 1.6 and 2 seconds."""
    monkeypatch.chdir(tmp_path)
    Path("videos/day2").mkdir(parents=True)
    paths = [Path("videos", name) for name in ("a.mp4", "b.MP4", "day2/a.mp4")]
    for path, frames in zip(paths, (60, 40, 50), strict=True):
        shutil.copy(film(frames), path)
    return paths


@pytest.fixture
def scored(monkeypatch):
    """The lengths of the videos that have been scored."""
    lengths, save = [], store.save

    def counting(file, key, scan, **options):
        lengths.append(round(scan.info.seconds, 1))
        return save(file, key, scan, **options)

    monkeypatch.setattr(store, "save", counting)
    return lengths


def rows(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        header, *rest = ([*map(unescape_cell, row)] for row in csv.reader(file))
    return [dict(zip(header, row, strict=True)) for row in rest]


def names(path):
    return list(dict.fromkeys(row["video"] for row in rows(path)))


def variant(model, **changes):
    net, spec = read_model(model)
    write_model("variant", net, replace(spec, **changes))
    return "variant"


def plain(segments):
    return [(one.start_seconds, one.end_seconds, one.label) for one in segments]


def test_json_has_the_classifiers_answers_and_nothing_is_written(cli, model, videos):
    done = cli("predict", model, "videos", videos[0], "--json")
    assert done.status == 0
    assert [Path(answer["video"]) for answer in done.json()] == videos
    for answer in done.json():
        expected = vidspan.load(model).predict(answer["video"])
        assert answer["scores"] == pytest.approx(expected.scores)
        assert (answer["label"], answer["unsure"]) == (expected.label, expected.unsure)
    assert [path.name for path in Path().iterdir()] == ["videos"]


def test_every_file_agrees_with_the_classifiers_timeline(cli, model, videos):
    tables = [f"--{name}={name}.csv" for name in ("csv", "timeline", "segments", "summary")]
    assert cli("predict", model, "videos", *tables, "--subtitles", "videos").status == 0
    classifier = vidspan.load(model)
    for video, seconds in zip(videos, (2.4, 1.6, 2.0), strict=True):
        answer, line, found, summary = (
            [row for row in rows(f"{name}.csv") if row["video"] == video.as_posix()]
            for name in ("csv", "timeline", "segments", "summary")
        )
        scores = {name: float(answer[0][name]) for name in CLASSES}
        assert scores == pytest.approx(classifier.predict(video).scores, abs=1e-5)
        timeline = classifier.timeline(video)
        table = np.array([[row[name] for name in ("seconds", *CLASSES)] for row in line], float)
        assert table == pytest.approx(np.c_[timeline.seconds, timeline.scores], abs=1e-5)

        expected = plain(find_segments(timeline, SegmentRules(), seconds))
        assert len(expected) > 3
        assert [(float(r["start"]), float(r["end"]), r["label"]) for r in found] == expected
        assert tuple(row["label"] for row in summary) == CLASSES
        for row in summary:
            times = [(start, end) for start, end, label in expected if label == row["label"]]
            assert float(row["total_seconds"]) == pytest.approx(np.diff(times).sum())
            assert (int(row["count"]), float(row["first_seconds"])) == (len(times), times[0][0])
        assert video.with_suffix(".vtt").read_text().count("-->") == len(expected)


@pytest.mark.parametrize("table", ["segments.csv", "elsewhere/segments.csv"])
def test_segments_read_back_as_labels_with_their_names_unchanged(model, videos, table):
    odd = [Path(name) for name in ("=cmd.mp4", "-é, 視.mp4", " '+x.mp4")]
    for video, path in zip(videos, odd, strict=True):
        video.rename(path)
    result = vidspan.predict(model, odd, segments=table, crop="0,0,12,16")
    labelled = {video.path: video for video in read_labels(table)}
    assert labelled.keys() == {path.absolute() for path in odd}
    for path in odd:
        video = labelled[path.absolute()]
        assert plain(video.segments) == plain(result.segments[path])
        assert video.crop == Crop(0, 0, 12, 16)
    assert {label for video in labelled.values() for label in video.labels} == set(CLASSES)
    with Path(table).open(encoding="utf-8", newline="") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith((*"=+-@",))]


def test_a_video_without_segments_reads_back_as_background(model, videos):
    vidspan.predict(model, videos[0], segments="segments.csv", min_seconds=60)
    (video,) = read_labels("segments.csv")
    assert (video.path, video.segments) == (videos[0].absolute(), ())


def test_a_class_named_like_a_column_keeps_a_column_of_its_own(model, videos):
    renamed = variant(model, classes=("video", "seconds", "video (class)"))
    vidspan.predict(renamed, videos[0], timeline="timeline.csv")
    assert len(rows("timeline.csv")[0]) == 5


def test_the_models_rules_hold_unless_options_replace_them(model, videos, scored):
    strict = variant(model, segment_rules=SegmentRules(min_seconds=0.1, exclusive=True))

    def found(**options):
        result = vidspan.predict(strict, videos[0], segments="segments.csv", **options)
        segments = plain(result.segments[videos[0]])
        assert len(rows("segments.csv")) == len(segments)
        shortest = min(round(end - start, 3) for start, end, _ in segments)
        return shortest < 0.1, any(one[1] > later[0] for one, later in pairwise(segments))

    assert found() == (False, False)
    assert found(min_seconds=0) == (True, False)
    assert found(exclusive=False) == (False, True)
    assert scored == [2.4]


def test_a_threshold_and_smoothing_can_be_given(cli, model, videos):
    cli("predict", model, videos[0], "--segments=out.csv", "--threshold=0.6", "--smooth=0.3")
    timeline = vidspan.load(model).timeline(videos[0])
    expected = plain(find_segments(timeline, SegmentRules((0.6,) * 3, 0.3), 2.4))
    assert [(float(r["start"]), float(r["end"]), r["label"]) for r in rows("out.csv")] == expected


def test_the_summary_is_divided_into_bins(cli, model, videos):
    cli("predict", model, videos[0], "--summary", "summary.csv", "--bin-seconds", 1)
    bins = [(float(row["bin_start"]), float(row["bin_end"])) for row in rows("summary.csv")]
    assert bins == [(0, 1)] * 3 + [(1, 2)] * 3 + [(2, 2.4)] * 3


@pytest.mark.parametrize(("below", "unsure"), [(0.0, False), (1.0, True)])
def test_an_unsure_answer_is_marked(cli, model, videos, below, unsure):
    calibration = Calibration(unsure_below=below)
    single = variant(model, multi_label=False, from_segments=False, calibration=calibration)
    done = cli("predict", single, videos[0], "--csv", "answers.csv")
    assert ("unsure" in done.out) == unsure
    assert rows("answers.csv")[0]["unsure"] == str(unsure).lower()


def test_broken_files_are_named_and_the_rest_go_on(cli, model, videos):
    Path("videos/0-empty.mp4").touch()
    Path("videos/a-text.mp4").write_text("no video")
    Path("videos/a-cut.mp4").write_bytes(videos[0].read_bytes()[:-900])
    Path("videos/._a.mp4").write_text("hidden")
    Path("videos/take.braw").write_text("another format")
    Path("nothing").mkdir()
    done = cli("predict", model, "missing.mp4", "nothing", "videos", "--segments", "out.csv")
    assert done.status == 1
    for name in "0-empty", "a-text", "a-cut", "missing.mp4", "nothing", "take.braw", "5 of 8":
        assert name in done.err
    assert "._a" not in done.err
    failed = {Path(row["video"]).stem for row in rows("out.csv") if row["label"] == "[failed]"}
    assert failed == {"missing", "0-empty", "a-text", "a-cut"}
    assert {*names("out.csv")} > {video.as_posix() for video in videos}


def test_with_no_readable_video_the_input_is_bad(cli, model):
    done = cli("predict", model, "missing.mp4", "--segments", "out.csv")
    assert (done.status, done.out) == (2, "")
    assert "missing.mp4" in done.err
    assert not Path("out.csv").exists()


def test_a_second_run_reads_only_new_and_changed_videos(model, videos, film, scored):
    vidspan.predict(model, "videos", timeline="timeline.csv")
    before = Path("timeline.csv").stat().st_mtime_ns
    vidspan.predict(model, "videos", timeline="timeline.csv")
    assert Path("timeline.csv").stat().st_mtime_ns == before
    shutil.copy(film(30), videos[1])
    shutil.copy(film(20), "videos/c.mp4")
    vidspan.predict(model, "videos", timeline="timeline.csv")
    assert scored == [2.4, 1.6, 2.0, 1.2, 0.8]
    shutil.rmtree(".vidspan")
    vidspan.predict(model, "videos", timeline="fresh.csv")
    assert rows("timeline.csv") == rows("fresh.csv")


def test_stored_scores_are_not_used_when_they_no_longer_hold(model, videos, scored):
    copy = variant(model)
    vidspan.predict(copy, videos[0], csv="answers.csv")
    first = rows("answers.csv")
    net, spec = read_model(copy)
    net.fc.bias.data += 1
    write_model(copy, net, spec)
    vidspan.predict(copy, videos[0], csv="answers.csv")
    assert rows("answers.csv") != first
    vidspan.predict(copy, videos[0], csv="answers.csv", crop="0,0,8,8")
    assert len(scored) == 3


def test_damaged_scores_are_computed_again(model, videos, scored):
    vidspan.predict(model, videos[0], timeline="timeline.csv")
    right, (file,) = rows("timeline.csv"), Path(".vidspan").glob("*.scores")
    whole = file.read_bytes()
    places = 30, whole.index(b'"logits"') + 14, len(whole) - 6
    flipped = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in places]
    for damaged in *flipped, whole[10:], whole[:3], b"":
        file.write_bytes(damaged)
        Path("timeline.csv").unlink()
        vidspan.predict(model, videos[0], timeline="timeline.csv")
        assert rows("timeline.csv") == right
    assert len(scored) == 7


def test_a_video_that_was_replaced_with_the_same_size_and_time_is_read_again(model, footage):
    answers = []
    for frames in footage(20), footage(20)[::-1]:
        with av.open("same.avi", "w") as file:
            stream = file.add_stream("rawvideo", 25, width=16, height=16, pix_fmt="bgr24")
            for frame in frames:
                file.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        os.utime("same.avi", (1e9, 1e9))
        (answer,) = vidspan.predict(model, "same.avi", csv="answers.csv").predictions
        answers.append((Path("same.avi").stat().st_size, answer.scores))
    assert answers[0][0] == answers[1][0] and answers[0][1] != answers[1][1]


@pytest.mark.parametrize("option", ["csv", "timeline", "segments", "summary"])
def test_a_run_on_other_videos_adds_its_rows(cli, model, videos, option):
    videos[0] = videos[0].rename("=é, 1.mp4")
    cli("predict", model, *videos, f"--{option}=whole.csv")
    for some in videos[:2], videos[1:], videos[2:]:
        done = cli("predict", model, *some, f"--{option}=out.csv")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()
    assert "also has the rows of another run" in done.err and not [*Path().glob("*.bak")]

    cli("predict", model, videos[2], f"--{option}=out.csv", "--overwrite")
    assert names("out.csv") == [videos[2].as_posix()]
    assert Path("out.csv.bak").read_bytes() == Path("whole.csv").read_bytes()


def test_rows_that_cannot_stay_are_kept_in_a_backup(model, videos):
    other = variant(model, classes=("x", "y", "z"))
    runs = [
        (model, videos[:2], {}),
        (other, videos[:2], {}),  # It makes every row again.
        (model, videos[0], {}),
        (model, videos[1], {"min_seconds": 0.2}),
        (model, videos[1], {"min_seconds": 0.2, "crop": "0,0,8,8"}),
    ]
    tables = []
    for used, some, options in runs:
        vidspan.predict(used, some, segments="out.csv", **options)
        tables.append(Path("out.csv").read_bytes())
    assert [path.read_bytes() for path in sorted(Path().glob("*.bak*"))] == tables[1:-1]
    assert names("out.csv") == [videos[1].as_posix()]


def test_runs_with_other_columns_share_a_table(model, videos):
    Path("study.csv").write_text(f"video,subject,end\n{videos[0]},m1,2")
    first = vidspan.predict(model, "study.csv", segments="out.csv")
    second = vidspan.predict(model, videos[1], segments="out.csv", crop="0,0,8,8")
    one, other = read_labels("out.csv")
    assert plain(one.segments) == plain(first.segments[videos[0]])
    assert plain(other.segments) == plain(second.segments[videos[1]])
    assert (one.scored, one.crop, other.scored, other.crop) == (
        ((0, 2),),
        None,
        None,
        Crop(0, 0, 8, 8),
    )
    assert {row["subject"] for row in rows("out.csv")} == {"m1", ""}


def test_a_run_keeps_the_rows_that_another_wrote_meanwhile(model, videos, monkeypatch):
    save = store.save

    def meanwhile(*arguments, **options):
        monkeypatch.setattr(store, "save", save)
        vidspan.predict(model, videos[1], segments="out.csv")
        return save(*arguments, **options)

    monkeypatch.setattr(store, "save", meanwhile)
    vidspan.predict(model, videos[0], segments="out.csv")
    assert names("out.csv") == [videos[1].as_posix(), videos[0].as_posix()]


def test_the_subtitles_of_another_video_of_that_name_are_kept(model, videos):
    vidspan.predict(model, videos[0], subtitles="out")
    first = Path("out/a.vtt").read_bytes()
    vidspan.predict(model, videos[2], subtitles="out")
    assert Path("out/a.vtt.bak").read_bytes() == first != Path("out/a.vtt").read_bytes()


def test_an_interrupted_run_keeps_its_finished_videos(cli, model, videos, monkeypatch, scored):
    save = store.save

    def interrupted(file, key, scan, **options):
        if len(scored) == 1:
            assert names("out.csv") == ["videos/a.mp4"]
        if len(scored) == 2:
            raise KeyboardInterrupt
        return save(file, key, scan, **options)

    monkeypatch.setattr(store, "save", interrupted)
    assert cli("predict", model, "videos", "--segments", "out.csv").status == 130
    assert names("out.csv") == ["videos/a.mp4", "videos/b.MP4"]
    monkeypatch.setattr(store, "save", save)
    assert "2 of 3" in cli("predict", model, "videos", "--segments", "out.csv").err
    assert (scored, len(names("out.csv"))) == ([2.4, 1.6, 2.0], 3)


def test_a_corrected_or_foreign_table_is_replaced_only_when_asked(cli, model, videos):
    cli("predict", model, videos[0], "--segments", "out.csv")
    written = Path("out.csv").read_bytes()
    corrected = written + b"videos/a.mp4,0,1,007,\r\n"
    for name, why in ("out.csv", "has changed"), ("labels.csv", "already exists"):
        Path(name).write_bytes(corrected)
        done = cli("predict", model, videos[0], "--segments", name)
        assert (done.status, Path(name).read_bytes()) == (2, corrected)
        assert why in done.err
        assert cli("predict", model, videos[0], "--segments", name, "--overwrite").status == 0
        assert Path(name).read_bytes() == written


def test_a_table_corrected_during_a_run_is_left_alone(model, monkeypatch, scored):
    save = store.save

    def meddling(*arguments, **options):
        if scored:
            Path("out.csv").write_text("corrected")
        return save(*arguments, **options)

    monkeypatch.setattr(store, "save", meddling)
    with pytest.raises(vidspan.InputError, match="changed while vidspan ran"):
        vidspan.predict(model, "videos", segments="out.csv")
    assert Path("out.csv").read_text() == "corrected"


def test_videos_with_one_name_get_files_of_their_own(model, videos):
    shutil.copy(videos[0], "videos/a.mov")
    vidspan.predict(model, [*videos, "videos/a.mov"], subtitles="out")
    assert len(list(Path("out").rglob("*.vtt"))) == 4


def test_pictures_are_drawn_and_not_taken_for_frames_later(model, videos):
    clips = [video.rename(f"videos/clip{number}.mp4") for number, video in enumerate(videos[:2])]
    videos[2].unlink()
    for _ in range(2):
        result = vidspan.predict(model, "videos", picture="videos/pictures")
        assert [answer.video for answer in result.predictions] == clips
    with Image.open("videos/pictures/clip1.png") as picture:
        assert picture.width > 1000
    vidspan.predict(model, clips[0], picture="one.svg")
    assert ElementTree.parse("one.svg").getroot().tag.endswith("svg")


def test_a_folder_of_numbered_frames_is_one_video(model, footage, videos):
    Path("frames").mkdir()
    for number, frame in enumerate(footage(12)):
        Image.fromarray(frame).save(f"frames/{number}.png")
    result = vidspan.predict(model, "frames", subtitles="out")
    assert [answer.video for answer in result.predictions] == [Path("frames")]
    assert Path("out/frames.vtt").exists()


def test_the_same_footage_at_other_rates_gives_the_same_segments(model, footage, videos):
    frames = footage(60)
    write_video("60.mp4", frames[((np.arange(144) + 0.5) * 25 / 60).astype(int)], 60, lossless=True)
    # Each picture begins a little off the beat, and some are shown twice.
    starts = np.arange(60) * 40 + np.r_[0, np.random.default_rng(0).integers(-9, 9, 58), 0]
    with av.open("variable.mkv", "w") as file:
        stream = file.add_stream("ffv1", 25, width=16, height=16, pix_fmt="bgr0")
        stream.codec_context.time_base = Fraction(1, 1000)
        for number, start in enumerate(starts):
            for milliseconds in (start, start + 15)[: 1 + (number % 7 == 1)]:
                frame = av.VideoFrame.from_ndarray(frames[number], "rgb24")
                frame.pts, frame.time_base = milliseconds, Fraction(1, 1000)
                file.mux(stream.encode(frame))
        file.mux(stream.encode(None))
    result = vidspan.predict(model, [videos[0], "60.mp4", "variable.mkv"])
    usual, *others = map(plain, result.segments.values())
    assert len(usual) > 3
    for other in others:
        assert [label for *_, label in other] == [label for *_, label in usual]
        assert np.allclose([one[:2] for one in other], [one[:2] for one in usual], atol=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bin-seconds 5", "Add --summary"),
        ("--summary s.csv --bin-seconds 0", "--bin-seconds must be"),
        ("--min-seconds nan", "--min-seconds must be"),
        ("--smooth -1", "--smooth must be"),
        ("--threshold 50", "--threshold must be"),
        ("--segments s.csv --summary ./s.csv", "Two results"),
        ("--segments videos/a.mp4 --overwrite", "writes a table"),
        ("--timeline videos", "not an ordinary file"),
        ("--timeline videos/a.mp4/t.csv", "cannot be written"),
        ("--subtitles one.vtt", "there are 3 recordings"),
        ("--picture one.jpg", "needs a folder"),
        ("--crop 1,2", "crop"),
    ],
)
def test_bad_options_are_refused_before_any_work(cli, model, scored, options, message):
    done = cli("predict", model, "videos", *options.split())
    assert (done.status, scored) == (2, [])
    assert message in done.err
