import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas
import pytest

import vidspan
from vidspan.engines.loading import write_model
from vidspan.inference import looking
from vidspan.labels.readers import read_labels
from vidspan.labels.readers.recordings import read_recordings
from vidspan.store.records import TrainingRecord
from vidspan.video import decode
from vidspan.video.cache import FrameCache
from vidspan.video.info import VideoError
from vidspan.video.sampling import Sampler

LEFT, RIGHT = "0,0,16,16", "16,0,16,16"
STUDY = f"""video,arena,crop,start,end,subject,label
day1.mp4,left,"{LEFT}",0.5,2,=m1,wild
day1.mp4,right,"{RIGHT}",,,007,
"""


def table(text):
    Path("study.csv").write_text(text, encoding="utf-8")
    return "study.csv"


def found(result, arena=None):
    segments = [one for each in result.segments.values() for one in each if one.arena == arena]
    return [replace(one, arena=None) for one in segments]


@pytest.fixture
def decodings(monkeypatch):
    begun, pick = [], decode.pick_frames
    monkeypatch.setattr(decode, "pick_frames", lambda *a, **k: begun.append(1) or pick(*a, **k))
    return begun


@pytest.mark.parametrize(
    ("name", "sampler"),
    [("small9", Sampler(fps=10)), ("small9", Sampler()), ("small_video", Sampler(fps=25))],
)
def test_arenas_are_decoded_once_and_equal_separate_runs(name, sampler, make_model, decodings):
    model = make_model(name, sampler)
    given = pandas.DataFrame({"video": "day1.mp4", "arena": [*"lr"], "crop": [LEFT, RIGHT]})
    given["start"] = [None, 0.7]
    together = vidspan.predict(model, given)
    assert len(decodings) == 1
    for number, answer in enumerate(together.predictions):
        alone = vidspan.predict(model, given.iloc[[number]])
        assert found(together, answer.arena) == found(alone, answer.arena) != []
        assert answer == alone.predictions[0]
    assert found(together, "l") == found(vidspan.predict(model, "day1.mp4", crop=LEFT))


def test_an_arena_that_starts_late_holds_no_frames_back(model, film, monkeypatch):
    monkeypatch.setattr("vidspan.engines.engine._MIXED_FRAMES", 8)
    monkeypatch.setattr("vidspan.engines.pytorch._BATCH_RUNS", [4])
    monkeypatch.setattr(looking, "_BATCH_BYTES", 1)
    model = vidspan.Classifier(model.net, model.spec, cache=FrameCache(limit_bytes=0))
    waiting, see = [], looking.Tap.see

    def watching(self, *given):
        see(self, *given)
        waiting.append(sum(len(tap._found) for tap in self.decoding.taps))

    monkeypatch.setattr(looking.Tap, "see", watching)
    shutil.copy(film(150, 32), "day1.mp4")
    lines = f'day1.mp4,"{LEFT}",0,0.3\nday1.mp4,"{LEFT}",5,\nday1.mp4,"{RIGHT}",,'
    assert not vidspan.predict(model, table(f"video,crop,start,end\n{lines}")).failed
    assert len(waiting) > 150 and max(waiting) <= 24


def test_damage_fails_only_the_arena_whose_time_it_is_in(model, monkeypatch):
    pick = decode.pick_frames

    def damaged(path, scan, numbers, **_):
        for number in numbers:
            if number == 10:
                raise VideoError(path, "is damaged.")
            yield from pick(path, scan, [number])

    monkeypatch.setattr(decode, "pick_frames", damaged)
    text = f'video,arena,crop,start\nday1.mp4,l,"{LEFT}",\nday1.mp4,r,"{RIGHT}",2'
    result = vidspan.predict(model, table(text))
    assert result.failed == {Path("day1.mp4"): "study.csv, row 2: is damaged."}
    assert [answer.arena for answer in result.predictions] == ["r"]


def test_every_output_repeats_the_arena_and_the_users_columns(cli, folder, rows):
    names = "csv", "timeline", "segments", "summary"
    options = [f"--{name}={name}.csv" for name in names] + ["--subtitles=out"]
    done = cli("predict", folder, table(STUDY), *options)
    assert done.status == 0
    assert done.out.splitlines()[1].split()[:4] == ["day1.mp4", "left", "=m1", "wild"]
    expected = {("left", "=m1", "wild"), ("right", "007", "")}
    for output in (
        *(rows(f"{n}.csv") for n in names),
        cli("predict", folder, "study.csv", "--json").json(),
    ):
        assert {(row["arena"], row["subject"], row["own_label"]) for row in output} == expected
    assert ",=m1" not in "".join(Path(f"{name}.csv").read_text() for name in names)
    assert "subject 007" in Path("out/day1.right.vtt").read_text()

    cli("predict", folder, table(STUDY.replace("007", "008")), *options)
    assert rows("segments.csv")[-1]["subject"] == "008"
    assert "subject 008" in Path("out/day1.right.vtt").read_text()


def test_only_the_stretches_are_scored_and_they_read_back(model, rows):
    text = "video,start,end\nday1.mp4,0.3,0:01\nday1.mp4,1.1,1.13\nday1.mp4,1.7,9"
    result = vidspan.predict(model, table(text), segments="found.csv", summary="summary.csv")
    (video,) = read_labels("found.csv")
    assert video.scored == ((0.3, 1), (1.1, 1.13), (1.7, 2.4))
    whole = found(vidspan.predict(model, "day1.mp4"))

    def is_on(segments, label, time):
        return any(s.label == label and s.start_seconds <= time < s.end_seconds for s in segments)

    for label in model.classes:
        for time in model.timeline("day1.mp4").seconds:
            scored = any(start <= time < end for start, end in video.scored)
            assert is_on(found(result), label, time) == (scored and is_on(whole, label, time))
    assert {row["scored_seconds"] for row in rows("summary.csv")} == {"1.43"}


def test_a_bad_row_is_named_and_the_others_are_done(cli, folder, rows):
    bad = {
        'day1.mp4,far,"20,0,16,16",,,,': "reaches outside",
        'day1.mp4,LEFT,"1,0,16,16",,,,': "repeated from study.csv, row 2",
        f'day1.mp4,twin,"{RIGHT}",,,,': "repeats the picture",
        'day1.mp4,late,"2,0,16,16",1:00,,,': "no stretch",
        'day1.mp4,back,"3,0,16,16",2,1,,': "before the end",
        'day1.mp4,when,"4,0,16,16",noon,,,': "not a time",
        "day1.mp4,small,16x16,,,,": "four whole numbers",
        "gone.mp4,left,,,,,": "does not exist",
        ",left,,,,,": "video is empty",
    }
    done = cli("predict", folder, table(STUDY + "\n".join(bad)), "--csv", "out.csv")
    good = [row["arena"] for row in rows("out.csv") if row["label"] != "[failed]"]
    assert (done.status, good, len(rows("out.csv"))) == (1, ["left", "right"], 9)
    for row, message in enumerate(bad.values(), 4):
        (line,) = (
            line for line in done.err.splitlines() if f"Failed: study.csv, row {row}:" in line
        )
        assert message in line


def test_a_class_that_was_never_found_has_rows_until_the_file_is_edited(model):
    vidspan.predict(model, "day1.mp4", segments="found.csv", min_seconds=9)
    path = Path("found.csv")
    assert path.read_text() == "video,start,end,label,score,unfamiliar\nday1.mp4,,,,,\n"
    totals = [(row["label"], row["total_seconds"]) for row in vidspan.summarize(path).rows]
    assert totals == [("a", 0), ("b", 0), ("c", 0)]
    path.write_text("video,start,end,label\nday1.mp4,0,1,renamed\n")
    assert [row["label"] for row in vidspan.summarize(path).rows] == ["renamed"]


def test_the_result_for_an_array_is_summarised_over_its_length(model, footage):
    result = vidspan.predict(model, footage(60))
    summary, expected = vidspan.summarize(result), result.to_pandas("summary")
    assert summary.to_pandas()["total_seconds"].tolist() == expected["total_seconds"].tolist()
    assert {row["scored_seconds"] for row in summary.rows} == {2.4}
    assert not summary.warnings


def test_a_model_of_arenas_refuses_a_whole_picture(model, cli, footage):
    spec = replace(model.spec, training=TrainingRecord(trained_on=[f"a;{LEFT}", f"b;{RIGHT}"]))
    write_model("arenas", model.net, spec)
    for live in (), ("--follow", "--idle-seconds=0"):
        done = cli("predict", "arenas", "day1.mp4", "--segments", "out/s.csv", *live)
        assert done.status == 2 and "--crop" in done.err and not Path("out").exists()
    for way in ("--one-arena",), ("--crop", LEFT):
        assert cli("predict", "arenas", "day1.mp4", *way).status == 0

    strict, told = (vidspan.load("arenas", one_arena=each) for each in (False, True))
    for call in "predict", "logits", "timeline", "stream", "events":
        with pytest.raises(vidspan.InputError, match="trained on arenas"):
            getattr(strict, call)(footage(20, 32))
        getattr(strict, call)(footage(20, 32), crop=LEFT)
        getattr(told, call)(footage(20))
    assert vidspan.predict(told, "day1.mp4").predictions


def test_repeated_crops_are_arenas_or_are_refused(cli, folder):
    crops = "--crop", LEFT, f"--crop={RIGHT}"
    answers = cli("predict", folder, "day1.mp4", *crops, "--json").json()
    assert [answer["arena"] for answer in answers] == [LEFT, RIGHT]
    assert answers[0]["scores"] != answers[1]["scores"]
    for line in ["check", "day1.mp4"], ["predict", folder, table(STUDY)]:
        done = cli(*line, *crops)
        assert done.status == 2 and "--crop" in done.err


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy video study\r\n\r\nFile;Arena;Start (ms);STOP;dose\r\n"
        "DAY1;A;500;0:02,0;1,5\r\n;;;;\r\n",
        'video\tarena\tdose\tstart\tend\nday1.mp4\tA\t"1,5"\t0.5 s\t00:00:02',
    ],
)
def test_a_table_is_read_as_people_save_it(text):
    (row,) = read_recordings(table(text))
    assert (row.path.name, row.arena, row.scored) == ("day1.mp4", "A", ((0.5, 2),))
    assert row.columns == (("dose", "1,5"),)


def test_without_pictures_a_subject_tells_rows_apart():
    path = table("video,subject\nday1.mp4,m1\nday1.mp4,m2\nday1.mp4,M2")
    assert [bool(row.fault) for row in read_recordings(path)] == [False, True, True]
    assert [bool(row.fault) for row in read_recordings(path, by_name=True)] == [False, False, True]


def test_columns_may_be_alone_named_or_in_frames():
    assert read_recordings(table("video\nday1.mp4"))[0].path.name == "day1.mp4"
    options = vidspan.ReadOptions(columns="video=Film,start=In,duration=For,unit=frames")
    (row,) = read_recordings(table("Film,In,For\nday1.mp4,5,25"), options)
    assert row.scored[0] == pytest.approx((0.2, 1.2))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,strat\nday1.mp4,1", "'strat' the start"),
        ("film,subject\nday1.mp4,1", "video=NAME"),
        ("video,day,Day\nday1.mp4,1,2", "two columns"),
        ("video,day\n", "no rows"),
    ],
)
def test_a_doubtful_table_is_refused(text, message):
    with pytest.raises(vidspan.InputError, match=message):
        read_recordings(table(text))


@pytest.mark.parametrize(("biases", "label"), [((-9, -8, -7), ""), ((7, -9, 9), "c, a")])
def test_the_file_names_the_classes_that_are_present(model, rows, monkeypatch, biases, label):
    monkeypatch.setattr("vidspan.inference.scan.Scan.logits", lambda _: np.array(biases, float))
    vidspan.predict(model, "day1.mp4", csv="out.csv")
    assert rows("out.csv")[0]["label"] == label
