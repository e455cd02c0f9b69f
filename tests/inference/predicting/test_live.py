import tracemalloc
from itertools import cycle, islice

import pytest

import vidspan
from vidspan.inference.segments import ended_in, in_order

RIGHT = "16,0,16,16"


@pytest.mark.parametrize(
    ("name", "fps", "rules"),
    [
        ("small9", 25, {}),
        ("small9", 40, {"smoothing_seconds": 0.2, "min_seconds": 0.15, "exclusive": True}),
        ("small_video", 25, {}),
    ],
)
def test_events_come_in_time_and_are_the_files_segments(
    make_model, footage, film, assert_same, name, fps, rules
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
        said = [event for event in events if event.label == label]
        assert [event.kind for event in said] == ["start", "end"] * (len(said) // 2)
        assert [e.start_seconds for e in said[::2]] == [e.start_seconds for e in said[1::2]]


def test_a_short_video_is_read_whole_by_a_model_that_does_so_in_files(
    make_model, footage, film, assert_same
):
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
