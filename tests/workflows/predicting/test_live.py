import io
import signal
import tracemalloc
from itertools import cycle, islice
from pathlib import Path

import av
import pytest

import vidspan
from vidspan.inference.segments import ended_in, in_order

LEFT, RIGHT = "0,0,16,16", "16,0,16,16"
FORMATS = {
    "matroska": {"cluster_time_limit": "100"},
    "mpegts": {},
    "mp4": {"movflags": "frag_every_frame+empty_moov"},
}


def recording(frames, kind, fps=30, **options):
    data = io.BytesIO()
    with av.open(data, "w", kind, options=options) as container:
        stream = container.add_stream("libx264", fps, {"preset": "veryfast", "threads": "1"})
        stream.height, stream.width = frames.shape[1:3]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
        container.mux(stream.encode(None))
    return data.getvalue()


def assert_same(found, expected):
    assert len(expected) > 2
    for one, other in zip(found, expected, strict=True):
        assert (one.label, one.arena) == (other.label, other.arena)
        times = other.start_seconds, other.end_seconds
        assert (one.start_seconds, one.end_seconds) == pytest.approx(times, abs=0.005)


@pytest.mark.parametrize(
    ("name", "fps", "rules"),
    [
        ("small9", 25, {}),
        ("small9", 40, {"smoothing_seconds": 0.2, "min_seconds": 0.15, "exclusive": True}),
        ("small_video", 25, {}),
    ],
)
def test_events_come_in_time_and_are_the_files_segments(
    make_model, footage, film, name, fps, rules
):
    model, taken = make_model(name, **rules), 0

    def camera():
        nonlocal taken
        for frame in footage(3 * fps, 32):
            taken += 1
            yield frame

    live = vidspan.events(model, camera(), fps, crop=RIGHT)
    events, delays = zip(*((event, taken / fps - event.seconds) for event in live), strict=True)
    late = [d for e, d in zip(events, delays, strict=True) if e.seconds >= live.opening_seconds]
    assert live.delay_seconds / 2 < max(late) <= live.delay_seconds
    (expected,) = vidspan.predict(model, film(3 * fps, 32, fps=fps), crop=RIGHT).segments.values()
    assert_same(in_order(ended_in(events)), expected)
    for label in model.classes:
        own = [event for event in events if event.label == label]
        assert [event.kind for event in own] == ["start", "end"] * (len(own) // 2)
        assert [e.start_seconds for e in own[::2]] == [e.start_seconds for e in own[1::2]]


def test_a_short_video_is_read_whole_by_a_model_that_does_so_in_files(make_model, footage, film):
    model = make_model("small_video")
    (expected,) = vidspan.predict(model, film(35)).segments.values()
    assert_same(in_order(ended_in(model.events(footage(35)))), expected)


def test_events_need_no_more_memory_as_time_goes_on(model, footage):
    live, sizes = model.events(cycle(footage(60)), chunk_frames=30), []
    tracemalloc.start()
    for count in 100, 600:
        sum(1 for _ in islice(live, count))
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[1] < sizes[0] + 60_000


@pytest.mark.parametrize("kind", FORMATS)
def test_a_growing_file_gives_events_before_its_end(model, footage, rows, kind):
    """The second half is written only once the first has given an event."""
    data, path = recording(footage(120, 32), kind, **FORMATS[kind]), Path("live.video")
    half, events = len(data) // 2 + 7, []
    path.write_bytes(data[:half])
    Path("study.csv").write_text(
        f'video,arena,crop,start,subject\n{path},l,"{LEFT}",,m1\n{path},r,"{RIGHT}",1.3,m2'
    )

    def tell(event):
        if not events:
            with path.open("ab") as file:
                file.write(data[half:])
        events.append(event)

    live = vidspan.predict(
        model, "study.csv", segments="live.csv", follow=True, idle_seconds=0.4, on_event=tell
    )
    whole = vidspan.predict(model, "study.csv", segments="whole.csv")
    assert_same(live.segments[path], whole.segments[path])
    assert sorted(ended_in(events), key=str) == sorted(live.segments[path], key=str)
    assert {(event.arena, event.columns["subject"]) for event in events} == {
        ("l", "m1"),
        ("r", "m2"),
    }
    assert [row["label"] for row in rows("live.csv")] == [row["label"] for row in rows("whole.csv")]
    assert live.predictions[1].scores == pytest.approx(whole.predictions[1].scores, abs=1e-4)


def test_the_command_states_its_delay_and_prints_one_document(cli, folder, footage):
    Path("plain.mp4").write_bytes(recording(footage(60), "mp4"))
    done = cli("predict", folder, "plain.mp4", "--follow", "--idle-seconds=0", "--json")
    assert "only when it is finished" in done.err and "at most 0.3" in done.err
    ends = sorted((e["start"], e["end"], e["label"]) for e in done.json() if e["event"] == "end")
    (expected,) = vidspan.predict(folder, "plain.mp4").segments.values()
    assert [end[2] for end in ends] == [one.label for one in expected] != []
    for videos in ["gone.mkv"], ["plain.mp4", "day1.mp4"]:
        assert cli("predict", folder, *videos, "--follow", "--idle-seconds=0").status == 2


def test_ctrl_c_ends_the_video_and_records_what_was_watched(model, footage, rows):
    Path("live.ts").write_bytes(recording(footage(60), "mpegts"))
    pressed, usual = [], signal.getsignal(signal.SIGINT)

    def tell(event):
        if not pressed:
            pressed.append(signal.raise_signal(signal.SIGINT))

    vidspan.predict(model, "live.ts", segments="live.csv", follow=True, on_event=tell)
    scored, *found = rows("live.csv")
    assert scored["label"] == "[scored]"
    assert 0 < max(float(row["end"]) for row in found) <= float(scored["end"]) <= 2
    assert signal.getsignal(signal.SIGINT) is usual
