"""A key acts on what the user sees."""

from playwright.sync_api import expect

TIMED = "video,start,end,label\n"
CLIPS = {"videos": [f"clip{n}" for n in range(8)], "frames": 5}


def bouts(review):
    return [row for row in review.rows() if "[" not in row]


def test_in_the_grid_a_key_labels_the_outlined_clips(review, begin):
    tab = begin(**CLIPS)
    tiles, outlined = tab("#tiles figure"), tab(".outlined figcaption")
    tiles.nth(2).click()
    tiles.nth(5).click()
    expect(outlined).to_have_text(["clip5.mp4"])
    tab.press("1 2 Control+z*2")
    expect(outlined).to_have_text(["clip5.mp4"])
    tab.press("2")
    for n in 0, 3:
        tiles.nth(n).click(modifiers=["Control"])
    tab.press("ArrowRight")
    expect(outlined).to_have_text(["clip0.mp4", "clip3.mp4"])
    tab.screenshot("grid-selection")
    tab("#filter").focus()
    tab.press("1")
    tab.saved()
    expected = ["clip0.mp4 a", "clip3.mp4 a", "clip5.mp4 b"]
    assert review.rows("video", "label") == [f"../videos/{row}" for row in expected]


def test_play_lets_go_of_a_bout(review, begin):
    tab = begin(f"{TIMED}@one.mp4,0,9,a")
    tab.press("ArrowDown")
    tab.is_in("Bout selected")
    tab.press("Space 2")
    tab.is_in("Bout begun")
    assert bouts(review) == ["0 9 a"]


def test_a_begun_bout_is_all_that_an_undo_drops_and_is_not_left_behind(review, begin):
    tab = begin(videos=["one", "two"])
    tab.press("1 ArrowRight*4 1 ArrowRight 2 Control+z")
    tab.is_in("Nothing selected")
    tab.press("2 ArrowRight*4 PageDown n b")
    tab("#recordings li").last.click()
    expect(tab("#toast")).to_contain_text("b has begun")
    tab.screenshot("begun")
    tab.press("2")
    tab.saved()
    assert bouts(review) == ["0 0.5 a", "0.5 1 b"]


def test_a_class_chosen_by_name_begins_at_the_frame_of_the_key(review, begin):
    tab = begin()
    tab.press("Space")
    expect(tab("#frame")).not_to_contain_text("frame 0")
    tab.press("l")
    frame = int(tab("#frame").inner_text().split()[-1])
    tab.page.wait_for_timeout(500)
    tab.answer("b")
    expect(tab("#play.playing")).to_be_visible()
    tab.press("ArrowRight End o")
    tab.saved()
    assert bouts(review) == [f"{frame / 10:g} 10 b"]


def test_c_confirms_all_that_was_watched_and_nothing_unseen(review, begin):
    tab = begin()
    tab.press("ArrowRight*9 Shift+ArrowRight*2 ArrowRight*5 Home c")
    tab.saved()
    assert review.rows() == (watched := ["0 1 [scored]", "2.9 3.5 [scored]"])
    review.pretend(queue=[review.entry("one", 4, 4.5), review.entry("one", 6, 10)])
    tab("[data-given=suggested]").click()
    tab.press("n")
    tab.shows(44)
    tab.screenshot("entry")
    tab.press("c c")
    expect(tab("#toast")).to_contain_text("Watch it")
    tab.saved()
    assert review.rows() == [*watched, "4 4.5 [scored]"]


def test_a_bout_cannot_be_entered_twice(review, begin):
    tab = begin("video,start,end,label,source\n@one.mp4,0,1,a,model\n@one.mp4,0,1,b,")
    tab.press("1 ArrowRight*9 1 ArrowLeft 1 ArrowRight*6 1 Home ArrowDown 1")
    tab.saved()
    assert review.rows("start", "end", "label", "source") == ["0 1.5 a", "[scored]"]


def test_undo_gives_a_merged_or_removed_class_its_key_again(review, begin):
    tab = begin(f"{TIMED}@one.mp4,0,1,b\n@one.mp4,2,3,c")
    tab("#classes li").first.hover()
    tab("[data-action=removeClass]").click()
    tab.press("r")
    tab.answer("b")
    tab.answer("C")
    tab.press("Enter")
    tab.saved()
    assert (bouts(review), tab("#classes .whole").all_inner_texts()) == (["0 1 c", "2 3 c"], ["c"])
    tab.press("Control+z*2")
    tab.saved()
    tab.page.reload()
    expect(tab("#classes .whole")).to_have_text(["a", "b", "c"])
    assert bouts(review) == ["0 1 b", "2 3 c"]
