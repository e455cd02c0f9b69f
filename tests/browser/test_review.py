import re
from fractions import Fraction

import av
import numpy as np
import pytest
from playwright.sync_api import expect

import vidspan
from vidspan.data.items import list_items
from vidspan.labels.readers import read_labels
from vidspan.review.labels import id_of
from vidspan.video.decode import probe, read_indices
from vidspan.video.encode import write_video
from vidspan.video.view import View
from vidspan.workflows.demo_videos import FPS, draw_frames

MARKUP = "<img src=x onerror=alert(1)>"
MOVES = ["bob", "sway", "circle"] * 3


def bouts(review):
    found = (s for video in read_labels(review.table) for s in video.segments)
    return [(s.start_seconds, s.end_seconds, s.label) for s in found]


@pytest.fixture
def tab(review, flat_video):
    """On ten seconds at 10 frames a second, with the classes a and b."""
    flat_video(review.folder / "videos" / f"{MARKUP}.mp4", range(100))
    tab = review.start()
    tab.shows(0)
    tab.press("k")
    tab.answer("a, b")
    tab.saved()
    return tab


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
    tab("[data-queue=suggested]").click()
    expect(tab("#queue li:not(.empty)").first).to_contain_text("day3.mp4")
    tab.press("n")
    expect(tab("#hints")).to_contain_text("Label all that happens")
    tab.screenshot("4-suggestion")
    tab.press("c")
    tab.saved()
    assert read_labels(review.table)[2].scored != new.scored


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
    tab.press("Escape .*2 Space")
    assert seen(59) == 59


def test_keys_and_mouse_edit_and_undo(review, tab):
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
    tab.press("Control+y x")
    tab.saved()
    assert (bouts(review), read_labels(review.table)[0].scored) == ([], ((0, 1),))

    box, mouse = tab("#timeline").bounding_box(), tab.page.mouse
    for start, end in (2.05, 3.95), (4, 6.05):
        for seconds, button in (start, mouse.down), (end, mouse.up):
            mouse.move(box["x"] + 116 + (box["width"] - 128) * seconds / 10, box["y"] + 70)
            button()
    tab.saved()
    assert bouts(review) == [(2, 6.1, "a")]

    tab.press("b")
    box = tab("dialog canvas").bounding_box()
    for left in 0, box["width"] / 2:
        mouse.move(box["x"] + left + 1, box["y"] + 1)
        mouse.down()
        mouse.move(box["x"] + left + box["width"] / 2 - 1, box["y"] + box["height"] - 1)
        mouse.up()
    tab.screenshot("5-arenas")
    tab("text=Save arenas").click()
    tab.saved()
    found = [(v.arena, str(v.crop), v.labels) for v in read_labels(review.table)]
    assert found == [("A", "0,0,16,24", ("a",)), ("B", "16,0,16,24", ())]
    expect(tab("#picture")).to_have_attribute("width", "16")
    tab.press("Control+z")
    tab.saved()
    assert [(v.arena, v.crop) for v in read_labels(review.table)] == [(None, None)]


def test_a_disputed_label_is_replaced_by_the_models(review, tab):
    tab.press("Shift+ArrowRight*2 l")
    tab.answer("a")
    tab.press("ArrowRight*9 o")
    (video,) = (review.folder / "videos").iterdir()
    dispute = {"video": id_of(video), "arena": None, "start": 2, "end": 3, "label": "b"}
    answer = [dispute | {"reason": "the model sees b"}]
    tab.page.route("**/queue?name=disputed", lambda route: route.fulfill(json=answer))
    tab.press("Home q")
    expect(tab("#queue")).to_contain_text("the model sees b")
    tab.press("n")
    tab.shows(29)
    tab.press("x a")
    tab.saved()
    assert bouts(review) == [(2, 3, "b")]


def test_other_tabs_and_programs_are_not_overwritten(review, tab):
    tab.press("1 ArrowRight*9 1")
    tab.saved()
    second = review.tab()
    second.shows(0)
    # Without its polls, this tab learns of changes only when it saves.
    second.page.route("**/api/status*", lambda route: None)
    second.page.wait_for_timeout(1200)
    with review.table.open("a") as file:
        file.write(f"../videos/{MARKUP}.mp4,8,9,outside\n")
    expect(tab("#classes")).to_contain_text("outside")
    second.press("Shift+ArrowRight*3 2 ArrowRight*9 2")
    second.saved()
    assert bouts(review) == [(0, 1, "a"), (3, 4, "b"), (8, 9, "outside")]

    tab.press("ArrowUp 2")
    tab.saved()
    second.press("Home ArrowDown ArrowRight*4 o")
    expect(second("#banners")).to_contain_text("changed elsewhere")
    expect(second("#saved")).to_have_text("1 edit not saved")
    second.screenshot("6-clash")
    assert bouts(review)[:2] == [(0, 1, "b"), (3, 4, "b")]
    second("text=Save mine too").click()
    second.saved()
    assert bouts(review)[:2] == [(0, 0.5, "a"), (0, 1, "b")]


def test_an_undo_leaves_another_tabs_bout_looked_at(review, tab):
    tab.press("1 ArrowRight*9 1")
    tab.saved()
    second = review.tab()
    second.shows(0)
    second.press("2 ArrowRight*4 2")
    second.saved()
    expect(tab("#recordings")).to_contain_text("2 bouts")
    tab.press("Control+z")
    tab.saved()
    assert (bouts(review), read_labels(review.table)[0].scored) == ([(0, 0.5, "b")], ((0, 0.5),))


def test_a_retraining_can_be_cancelled(review, tab):
    tab.press("1 ArrowRight*9 1 Control+a c t")
    # It cannot be done by then, since the server has yet to load PyTorch.
    tab("#training button").click()
    expect(tab("#toast")).to_contain_text("cancelled")
    expect(tab("#retrain")).to_be_visible()
    assert not review.table.with_suffix(".model").exists()


def test_a_late_frame_has_a_stand_in_that_says_so(review, tab):
    def first_frame(route):
        route.continue_(url=route.request.url.replace("nearby", "frames").replace("=99", "=0"))

    held = []
    tab.page.route("**/api/frames*first=99*", lambda route: held.append(route))
    tab.page.route("**/api/nearby*", first_frame)
    tab.press("End")
    expect(tab("#nearby")).to_be_visible()
    expect(tab("#picture.stale")).to_have_attribute("data-frame", "0")
    tab.screenshot("9-late")
    held[0].continue_()
    tab.shows(99)
    expect(tab("#nearby")).to_be_hidden()


def test_an_edit_outlasts_the_server_and_the_tab(review, tab):
    # The server saves the first edit, but no answer arrives from then on.
    tab.page.evaluate(
        """() => {
            const send = fetch;
            fetch = async (address, options) => {
                if (!address.includes("/edit")) return send(address, options);
                await send(address, options);
                fetch = () => Promise.reject(new TypeError());
                return fetch();
            };
        }"""
    )
    tab.press("1 ArrowRight*9 1")
    expect(tab("#saved")).to_have_text("1 edit not saved")
    review.kill()
    expect(tab("#banners")).to_contain_text("The server has stopped")
    tab.press("ArrowRight 2 ArrowRight*9 2")
    expect(tab("#saved")).to_have_text("2 edits not saved")
    tab.screenshot("7-stopped")
    assert bouts(review) == [(0, 1, "a")]
    tab.page.close()
    review.start()
    assert bouts(review) == [(0, 1, "a"), (1, 2, "b")]


def test_an_edit_waits_for_a_review_that_has_its_video(review, tab):
    review.kill()
    tab.press("1 ArrowRight*9 1")
    tab.page.close()
    (video,) = (review.folder / "videos").iterdir()
    other = video.rename(video.with_name("other.mp4"))
    tab = review.start(is_saved=False)
    expect(tab("#banners")).to_contain_text("not under review")
    expect(tab("#banners button")).to_have_text(["Discard mine"])
    tab.page.close()
    review.kill()
    other.rename(video)
    review.start()
    assert bouts(review) == [(0, 1, "a")]


def test_a_tab_notices_a_stop_and_goes_on_after_a_new_start(review, tab):
    review.kill()
    expect(tab("#banners")).to_contain_text("The server has stopped")
    tab.press("1 ArrowRight*9 1")
    review.start()
    expect(tab("#banners")).to_be_empty()
    tab.shows(9)
    tab.press("ArrowRight 2 ArrowRight*9 2")
    tab.saved()
    assert bouts(review) == [(0, 1, "a"), (1, 2, "b")]


def test_a_grid_labels_many_clips_at_once(review):
    for number in range(12):
        frames = draw_frames([MOVES[number // 6]], 2, np.random.default_rng(number))
        write_video(review.folder / "videos" / f"clip{number}.mp4", frames, FPS)
    tab = review.start()
    expect(tab("#tiles figure")).to_have_count(12)
    tab.press("k")
    tab.answer("bob, sway")
    tab.press("Shift+ArrowRight*4 1 ArrowRight*2 2*5 t")
    expect(tab("#tiles .guess").last).to_contain_text("sway?")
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


def test_relabelling_a_clip_keeps_the_users_own_source(review, flat_video):
    flat_video(review.folder / "videos" / "a.mp4", range(10))
    review.table.write_text("video,label,source\n../videos/a.mp4,x,archive\nb.mp4,y,own\n")
    tab = review.start()
    tab.press("2")
    tab.saved()
    assert review.table.read_text().splitlines()[1] == "../videos/a.mp4,y,archive"
