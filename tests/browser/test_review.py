import re
from fractions import Fraction

import av
import numpy as np
from playwright.sync_api import expect

import vidspan
from vidspan.datasets.items import list_items
from vidspan.experiments.demo_videos import FPS, draw_frames
from vidspan.labels.readers import read_labels
from vidspan.plots import class_colours
from vidspan.video.decode import probe, read_indices
from vidspan.video.encode import write_video
from vidspan.video.view import View

MARKUP = "<img src=x onerror=alert(1)>"
MOVES = ["bob", "sway", "circle"] * 3


def bouts(review):
    found = (s for video in read_labels(review.table) for s in video.segments)
    return [(s.start_seconds, s.end_seconds, s.label) for s in found]


def test_from_no_labels_to_a_retrained_model(review):
    for number in range(3):
        frames = draw_frames(MOVES, 2, np.random.default_rng(number))
        write_video(review.folder / "videos" / f"day{number + 1}.mp4", frames, FPS)
    tab = review.start()
    tab.shows(0)
    tab.screenshot("1-empty")
    tab.press("t")
    expect(tab("#toast")).to_contain_text("no labels")
    tab.press("k")
    tab.answer("bob, sway")

    one_round = "1 Shift+ArrowRight*2 2 Shift+ArrowRight*2 ArrowLeft 2 ArrowRight "
    tab.press(one_round + "ArrowUp*2 f")
    expect(tab("#queue li:not(.empty)").first).to_contain_text("bob")
    tab.screenshot("2-similar")
    tab.press("Escape Home" + " Shift+ArrowRight*6 " + (one_round + "Shift+ArrowRight*2 ") * 2)
    tab.press("Control+a c PageDown")
    tab.shows(0)
    tab.press((one_round + "Shift+ArrowRight*2 ") * 3 + "Control+a c")
    tab.saved()
    drawn = [(2 * n, 2 * n + 2, name) for n, name in enumerate(MOVES) if name != "circle"]
    assert bouts(review) == 2 * drawn

    tab.press("t")
    expect(tab("#held-out")).to_be_visible()
    expect(tab("#score .row")).to_have_text([re.compile(r"bob\d\.\d\d"), re.compile(r"sway\d")])
    assert vidspan.load(review.table.with_suffix(".model")).classes == ("bob", "sway")

    tab.press("PageDown")
    tab.shows(0)
    expect(tab("#now")).to_contain_text("bob?")
    tab.press("ArrowDown")
    tab.screenshot("3-predictions")
    tab.press("a x")
    tab.saved()
    new = read_labels(review.table)[2]
    assert [(s.label, s.columns) for s in new.segments] == [("bob", (("source", "model"),))]
    assert new.scored[-1][1] > new.segments[0].end_seconds + 1

    tab.press("Escape")
    tab("[data-given=suggested]").click()
    expect(tab("#queue li:not(.empty)").first).to_contain_text("day3.mp4")
    tab.press("n")
    expect(tab("#hints")).to_contain_text("Label all that happens")
    tab.screenshot("4-suggestion")
    expect(tab("#hints")).to_contain_text("all is marked")
    before = review.rows("label").count("[scored]")
    tab.press("c")
    tab.saved()
    assert review.rows("label").count("[scored]") == before + 1


def test_the_frame_at_an_edge_is_the_one_that_training_reads(review):
    """At a variable rate, in a codec that browsers lack. Frame k has the grey level 4k."""
    path = review.folder / "videos" / "uneven.mkv"
    path.parent.mkdir()
    with av.open(path, "w") as container:
        stream = container.add_stream("ffv1", width=32, height=24, pix_fmt="bgr0")
        stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
        for k, ms in enumerate(np.random.default_rng(0).choice([17, 33, 40, 210], 60).cumsum()):
            frame = av.VideoFrame.from_ndarray(np.full((24, 32, 3), 4 * k, np.uint8), "rgb24")
            frame.pts = int(ms)
            container.mux(stream.encode(frame))
        container.mux(stream.encode(None))
    tab = review.start()

    def seen(frame):
        tab.shows(frame)
        pixel = "canvas => canvas.getContext('2d').getImageData(9, 9, 1, 1).data[0]"
        return round(tab("#picture").evaluate(pixel) / 4)

    def read(fps):
        (item,) = list_items(read_labels(review.table), {path: probe(path)}, fps, False)
        edges = read_indices(path, View(32, 24), fps, [item.frames[0], item.frames[-1]])
        return [int(each[9, 9, 0]) // 4 for each in edges]

    tab.shows(0)
    tab.press("k")
    tab.answer("a")
    tab.press("ArrowRight*13 1")
    first = seen(13)
    tab.press("ArrowRight*30 ArrowLeft*2 1")
    tab.saved()
    assert [first, seen(41)] == read(None) == read(100) == [13, 41]

    tab.page.reload()
    tab.shows(0)
    tab.press("ArrowDown ArrowLeft i Shift+O ArrowRight*3 o Shift+I")
    first = seen(12)
    tab.press("Shift+O")
    tab.saved()
    assert [first, seen(44)] == read(None) == read(100) == [12, 44]
    tab.press(".*2 Space")
    assert seen(59) == 59


def test_keys_and_mouse_edit_and_undo(review, begin):
    tab = begin(videos=[MARKUP])
    tab.press("i ArrowRight*9 o 1 ArrowUp 2 r")
    tab.answer("b")
    tab.answer(MARKUP)
    tab.saved()
    assert bouts(review) == [(0, 1, MARKUP)]
    expect(tab("#classes")).to_contain_text(MARKUP)
    expect(tab("#recordings")).to_contain_text(MARKUP)
    assert tab("img").count() == 0
    tab.press("Control+z*2")
    tab.saved()
    assert bouts(review) == [(0, 1, "a")]
    tab.press("Control+y ArrowUp x")
    tab.page.reload()
    tab.shows(0)
    for start, end in (2.05, 3.95), (3.99, 6.05):
        tab.drag(tab.at(start, 0), tab.at(end, 0))
    tab.press("?")
    tab.screenshot("keys")
    tab.saved()
    assert review.rows() == ["2 6.1 [scored] a", "2 6.1 a"]


def test_a_retraining_can_be_cancelled(review, flat_video):
    flat_video(review.folder / "videos" / "one.mp4", range(100))
    review.table.write_text("video,start,end,label\n../videos/one.mp4,0,1,a\n")
    tab = review.start()
    tab.press("t")
    # It cannot be done by then, since the server has yet to load PyTorch.
    tab("#training button").click()
    expect(tab("#toast")).to_contain_text("cancelled")
    expect(tab("#retrain")).to_be_visible()
    assert not review.table.with_suffix(".model").exists()


def test_a_late_frame_has_a_stand_in_that_says_so(begin):
    def first_frame(route):
        route.continue_(url=route.request.url.replace("nearby", "frames").replace("=99", "=0"))

    held, tab = [], begin()
    tab.shows(0)
    tab.page.route("**/api/frames*first=99*", lambda route: held.append(route))
    tab.page.route("**/api/nearby*", first_frame)
    tab.press("End")
    expect(tab("#nearby")).to_be_visible()
    expect(tab("#picture.stale")).to_have_attribute("data-frame", "0")
    tab.screenshot("9-late")
    held[0].continue_()
    tab.shows(99)
    expect(tab("#nearby")).to_be_hidden()


def test_a_grid_labels_many_clips_at_once(review):
    for number in range(12):
        frames = draw_frames([MOVES[number // 6]], 2, np.random.default_rng(number))
        write_video(review.folder / "videos" / f"clip{number}.mp4", frames, FPS)
    tab = review.start()
    expect(tab("#tiles figure")).to_have_count(12)
    tab.press("k")
    tab.answer("bob, sway")
    tab.press("Shift+ArrowRight*4 1 ArrowRight*2 2*5 t")
    expect(tab("#tiles figure").last).to_contain_text("sway?")
    canvas, picture = tab("#tiles canvas").first, "canvas => canvas.toDataURL()"
    pictures = {tab.page.wait_for_timeout(100) or canvas.evaluate(picture) for _ in range(5)}
    assert len(pictures) > 1
    tab.screenshot("8-grid")
    tab.press("a")
    tab.saved()
    found = {v.path.stem: (*v.labels, *v.columns) for v in read_labels(review.table)}
    expected = {f"clip{n}": (MOVES[n // 6],) for n in range(11) if n != 5}
    assert found == expected | {"clip11": ("sway", ("source", "model"))}
    tab.press("v")
    expect(tab("#tiles figure")).to_have_text([re.compile("clip5.mp4")])


def test_a_doubtful_score_and_long_names_are_shown_whole(review, begin):
    names = [
        f"grooming of the flank with the {side} paw while sitting" for side in ("left", "right")
    ]
    rows = [f"@one.mp4,{n},{n + 1},{name}" for n, name in enumerate([*names, "G10", "G2"])]
    tab = begin("\n".join(["video,start,end,label", *rows]))
    expect(tab("#classes .whole")).to_have_text(["a", "b", "G2", "G10", *names])
    colours = class_colours(["a", "b", "G2", "G10", *names])
    expect(tab("#classes kbd").nth(2)).to_have_attribute("style", f"--colour: {colours['G2']};")
    expect(tab("#now")).to_contain_text("left")
    score = {"metric": "map", "score": 1, "low": 1, "high": 1, "chance": 1, "per_class": []}
    told = {"held_out": score | {"caveat": "No better than guessing."}, "warnings": ["Too few."]}
    tab.page.evaluate("more => Object.assign(told, more)", told)
    tab.page.set_viewport_size({"width": 1024, "height": 700})
    tab.press("ArrowDown")
    for text in "No better than guessing.", "Too few.", "let go", "find similar":
        expect(tab(f"text={text}")).to_be_in_viewport(ratio=0.99)
    tab.screenshot("long-names")
