"""The test is the recorder. No quiet time is allowed, so only its open file keeps a run going."""

import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import pytest

import vidspan
from vidspan.files import locked
from vidspan.inference.segments import ended_in
from vidspan.video import tail
from vidspan.video.rotation import Rotation

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows who is writing")
FORMATS = {
    "matroska": {},
    "mpegts": {},
    "avi": {},
    "mp4": {"movflags": "frag_every_frame+empty_moov"},
}


@pytest.fixture(autouse=True)
def _impatient(monkeypatch):
    monkeypatch.setattr(tail, "IDLE_SECONDS", 0.0)


@pytest.fixture
def follow(model):
    with ThreadPoolExecutor() as threads:
        yield lambda video, **options: threads.submit(
            vidspan.predict, model, video, segments="live.csv", follow=True, **options
        )


@pytest.fixture
def record(follow):
    """Opens a file as a recorder does. All are closed before a failed test waits for its run."""
    files = []

    def begin(name, data=b""):
        files.append(Path(name).open("wb", 0))  # noqa: SIM115
        files[-1].write(data)
        return files[-1]

    yield begin
    for file in files:
        file.close()


@pytest.fixture
def wait_for(rows):
    def wait(video, seconds):
        """Until the table says that this much is scored."""
        for _ in range(3000):
            table = rows("live.csv") if Path("live.csv").exists() else []
            marks = (row for row in table if row["label"] == "[scored]" and row["video"] == video)
            if any(seconds[0] < float(row["end"]) <= seconds[1] for row in marks):
                return table
            time.sleep(0.02)
        raise AssertionError(f"The table stayed at {table}.")

    return wait


@pytest.fixture
def assert_as_finished(model, rows, assert_same):
    def compare(result, lengths):
        whole = vidspan.predict(model, lengths, segments="whole.csv")
        for name in lengths:
            assert_same(result.segments[Path(name)], whole.segments[Path(name)])
        table = rows("live.csv")
        marks = [(r["video"], r["start"], r["end"]) for r in table if r["label"] == "[scored]"]
        assert marks == [(name, "0.0", str(seconds)) for name, seconds in lengths.items()]
        assert len(table) == len(rows("whole.csv")) + len(lengths) and not result.failed

    return compare


@pytest.mark.parametrize("kind", FORMATS)
def test_a_quiet_recorder_is_waited_for(
    follow, record, wait_for, assert_as_finished, recording, footage, kind, monkeypatch
):
    said = Event()
    monkeypatch.setattr(tail, "progress", SimpleNamespace(say=lambda _: said.set()))
    data = recording(footage(120), kind, **FORMATS[kind])
    with record("live.video") as file:
        run = follow("live.video")
        assert said.wait(60)
        file.write(data[: len(data) * 2 // 3])
        wait_for("live.video", (0, 4))
        file.write(data[len(data) * 2 // 3 :])
    assert_as_finished(run.result(), {"live.video": 4.0})


def test_the_table_has_all_that_is_known_while_nothing_comes(
    follow, record, wait_for, recording, footage, model, assert_same
):
    Path("study.csv").write_text(
        'video,arena,crop,start,subject\nv.ts,l,"0,0,16,16",,m1\nv.ts,r,"16,0,16,16",1.3,m2'
    )
    events = []
    with record("v.ts", recording(footage(120, 32))):
        run = follow("study.csv", on_event=events.append)
        table = wait_for("v.ts", (3.5, 4))
        assert not run.done()
    live, whole = run.result(), vidspan.predict(model, "study.csv")
    (found,) = live.segments.values()
    assert_same(found, *whole.segments.values())
    assert sorted(ended_in(events), key=str) == sorted(found, key=str)
    assert {(e.arena, e.columns["subject"]) for e in events} == {("l", "m1"), ("r", "m2")}
    assert live.predictions[1].scores == pytest.approx(whole.predictions[1].scores, abs=1e-4)
    for arena in "lr":
        mark, *of_arena = (row for row in table if row["arena"] == arena)
        known = float(mark["end"])
        expected = [one for one in found if one.arena == arena and one.start_seconds < known]
        assert sorted((float(r["start"]), float(r["end"]), r["label"]) for r in of_arena) == sorted(
            (one.start_seconds, min(one.end_seconds, known), one.label) for one in expected
        )


@pytest.mark.parametrize("how", ["truncated", "filled again", "replaced"])
def test_a_restarted_recording_is_not_joined_to_the_old_one(
    follow, record, wait_for, assert_as_finished, recording, footage, rows, how
):
    new = recording(footage(150)[::-1])
    with record("live.ts", recording(footage(60))) as old:
        run = follow("live.ts")
        wait_for("live.ts", (1.5, 2))
        if how == "filled again":  # Before the run could notice that the file was empty.
            os.pwrite(old.fileno(), new, 0)
        elif how == "truncated":
            Path("live.ts").write_bytes(new)
        else:
            Path("new.part").write_bytes(new)
            Path("new.part").replace("live.ts")
    assert_as_finished(run.result(), {"live.ts": 5.0})
    assert 1.5 < float(rows("live.csv.bak")[0]["end"]) <= 2


def test_the_recorder_is_followed_from_file_to_file(
    follow, record, wait_for, assert_as_finished, recording, footage
):
    events, parts = [], [recording(each) for each in footage(180).reshape(3, 60, 16, 16, 3)]
    record("cam1_10.ts", parts[0]).close()
    os.utime("cam1_10.ts", (0, 0))  # An older recording.
    with record("cam1_8.ts", parts[0]):
        run = follow("cam1_8.ts", on_event=events.append, subtitles="subtitles")
        wait_for("cam1_8.ts", (0, 2))
        record("cam2_8.ts", parts[0]).close()
        record("cam1_9.ts", parts[1]).close()
        record("cam1_11.ts", parts[2]).close()
    lengths = dict.fromkeys(["cam1_8.ts", "cam1_9.ts", "cam1_11.ts"], 2.0)
    assert_as_finished(run.result(), lengths)
    assert [*dict.fromkeys(str(event.video) for event in events)] == [*lengths]
    assert len([*Path("subtitles").glob("*.vtt")]) == 3 and not [*Path().glob("*.bak")]


def test_a_recording_that_was_renamed_keeps_its_rows(
    follow, record, wait_for, assert_as_finished, recording, footage
):
    with record("live.ts", recording(footage(60))):
        run = follow("live.ts")
        wait_for("live.ts", (0, 2))
        Path("live.ts").rename("monday.ts")
        record("live.ts", recording(footage(90)[::-1])).close()
    assert_as_finished(run.result(), {"monday.ts": 2.0, "live.ts": 3.0})
    assert not [*Path().glob("*.bak")]


def test_a_tables_times_run_on_into_the_next_file(
    follow, record, wait_for, recording, footage, rows
):
    Path("study.csv").write_text("video,start,end\nv1.ts,1,3.5")
    with record("v1.ts", recording(footage(60))):
        run = follow("study.csv")
        wait_for("v1.ts", (1, 2))
        record("v2.ts", recording(footage(60))).close()
    assert not run.result().failed
    marks = [[*row.values()][:3] for row in rows("live.csv") if row["label"] == "[scored]"]
    assert marks == [["v1.ts", "1.0", "2.0"], ["v2.ts", "0.0", "1.5"]]


def test_a_second_recording_in_a_matroska_file_is_named(model, recording, footage):
    Path("two.mkv").write_bytes(recording(footage(60), "matroska") * 2)
    result = vidspan.predict(model, "two.mkv", follow=True)
    assert "goes back at" in result.failed[Path("two.mkv")] and result.segments


def test_a_finished_set_and_another_camera_are_no_rotation(model, recording, footage):
    for name in "day1.ts", "day2.ts":
        Path(name).write_bytes(recording(footage(60)))
    assert [*vidspan.predict(model, "day1.ts", follow=True).segments] == [Path("day1.ts")]
    os.utime("day2.ts", (100, 100))
    rotation = Rotation(Path("day1.ts"))
    os.utime("day2.ts", (500, 500))
    rotation.look()
    assert (rotation.after(100), rotation.after(400)) == (Path("day2.ts"), None)


@pytest.mark.parametrize("edit", ["mine;too\n", None])
def test_a_table_may_be_edited_or_deleted_meanwhile(
    follow, record, wait_for, assert_as_finished, recording, footage, edit
):
    data = recording(footage(120))
    with record("live.ts", data[:-188]) as file:
        run = follow("live.ts")
        wait_for("live.ts", (3.5, 4))
        with locked(next(Path(".vidspan").glob("*.lock")), 60):
            Path("live.csv").write_text(edit) if edit else Path("live.csv").unlink()
        file.write(data[-188:])
    assert_as_finished(run.result(), {"live.ts": 4.0})
    assert [path.read_text() for path in Path().glob("*.bak*")] == [edit] * bool(edit)


def test_a_run_with_other_rules_on_the_same_table_loses_nothing(
    follow, record, wait_for, assert_as_finished, recording, footage, model, rows
):
    with record("live.ts", recording(footage(120))):
        run = follow("live.ts")
        wait_for("live.ts", (3.5, 4))
        vidspan.predict(model, "day1.mp4", segments="live.csv", min_seconds=0.1)
    assert_as_finished(run.result(), {"live.ts": 4.0})
    assert [rows(path)[0]["video"] for path in sorted(Path().glob("*.bak*"))] == [
        "live.ts",
        "day1.mp4",
    ]


def test_a_recorder_that_cannot_be_seen_is_known_by_its_whole_buffers(monkeypatch):
    stop = Event()
    monkeypatch.setattr(tail, "progress", SimpleNamespace(say=lambda _: stop.set()))
    for size, changed, waits in (2**18, None, True), (2**18, (0, 0), False), (5000, None, False):
        stop.clear()
        Path("far.ts").write_bytes(bytes(size))
        os.utime("far.ts", changed)
        file = tail.Tail(Path("far.ts"), None, stop)
        assert (len(file.read(2**20)), file.read(1), stop.is_set()) == (size, b"", waits)
        file.close()


def test_the_command_states_its_delay_and_prints_one_document(cli, folder, recording, footage):
    with Path("plain.mp4").open("wb", 0) as file:  # --idle-seconds ends it all the same.
        file.write(recording(footage(60), "mp4"))
        done = cli("predict", folder, "plain.mp4", "--follow", "--idle-seconds=0", "--json")
    assert "only when it is finished" in done.err and "at most 0.3" in done.err
    ends = sorted((e["start"], e["end"], e["label"]) for e in done.json() if e["event"] == "end")
    (expected,) = vidspan.predict(folder, "plain.mp4").segments.values()
    assert [end[2] for end in ends] == [one.label for one in expected] != []
    for videos in ["gone.mkv"], ["plain.mp4", "day1.mp4"]:
        assert cli("predict", folder, *videos, "--follow", "--idle-seconds=0").status == 2


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_ends_the_video_and_records_what_was_watched(
    model, record, recording, footage, rows, number
):
    record("live.ts", recording(footage(60)))
    pressed, usual = [], signal.getsignal(number)

    def tell(event):
        if not pressed:
            pressed.append(signal.raise_signal(number))

    vidspan.predict(model, "live.ts", segments="live.csv", follow=True, on_event=tell)
    scored, *found = rows("live.csv")
    assert scored["label"] == "[scored]"
    assert 0 < max(float(row["end"]) for row in found) <= float(scored["end"]) <= 2
    assert signal.getsignal(number) is usual
