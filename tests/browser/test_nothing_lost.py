"""Other tabs, other programs, a server that stops, and arenas that are drawn again."""

import numpy as np
from playwright.sync_api import expect

from vidspan.video.encode import write_video

TIMED = "video,start,end,label\n"
ARENAS = """video,start,end,label,arena,crop,dose
@one.mp4,0,1,a,L,"0,0,14,24",5
@one.mp4,2,3,b,R,"16,0,16,24",9
"""


def bouts(review, *columns):
    return [row for row in review.rows(*columns) if "[" not in row]


def without_polls(review):
    """A tab that learns of changes only when it saves."""
    tab = review.tab()
    tab.shows(0)
    tab.page.evaluate(
        """() => new Promise((resume) => {
            const send = fetch;
            fetch = (to, how) => to.includes("/status") ? new Promise(resume) : send(to, how);
        })"""
    )
    return tab


def test_changes_by_other_tabs_and_programs_are_joined(review, begin):
    tab = begin()
    tab.press("1 ArrowRight*9 1")
    tab.saved()
    second = without_polls(review)
    with review.table.open("a") as file:
        file.write("../videos/one.mp4,8,9,outside\n")
    expect(tab("#classes")).to_contain_text("outside")
    tab.press("ArrowRight 1 ArrowRight*9 1")
    tab.saved()
    second.press("ArrowDown x")
    second.saved()
    assert review.rows() == ["1 2 [scored] a", "1 2 a", "8 9 outside"]


def test_a_deletion_that_meets_a_change_is_put_to_the_user(review, begin):
    tab = begin(f"{TIMED}@one.mp4,0,1,a\n@one.mp4,0,1,[scored] a")
    second = without_polls(review)
    tab.press("ArrowDown 2")
    tab.saved()
    second.press("ArrowDown x")
    expect(second("#saved")).to_have_text("1 edit not saved")
    second.screenshot("clash")
    assert bouts(review) == ["0 1 b"]
    second("text=Use mine").click()
    second.saved()
    assert review.rows() == []


def test_an_undo_leaves_another_tabs_bout_counting(review, begin):
    tab = begin()
    tab.press("ArrowRight*9 c")
    tab.saved()
    second = review.tab()
    second.shows(0)
    second.press("2 ArrowRight*4 2")
    expect(tab("#recordings")).to_contain_text("1 bout")
    tab.press("Control+z")
    tab.saved()
    assert review.rows() == ["0 0.5 [scored] b", "0 0.5 b"]


def test_an_older_copy_from_a_spreadsheet_brings_an_offer(review, begin):
    tab = begin(f"{TIMED}@one.mp4,0,1,a\n@one.mp4,0,1,[scored]\n")
    older = review.table.read_text()
    tab.press("ArrowDown x Shift+ArrowRight*2 2 ArrowRight*9 2")
    tab.saved()
    newer = review.rows()
    review.table.write_text(f"{older}../videos/one.mp4,8,9,a\n")
    expect(tab("#banners")).to_contain_text("2 labels")
    tab("text=Choose…").click()
    tab.screenshot("offer")
    tab.press("Enter")
    expect(tab("#banners")).to_be_empty()
    assert review.rows() == [*newer, "8 9 a"]


def test_edits_outlast_the_server_the_tab_and_the_port(review, begin):
    tab = begin()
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
    tab.press("ArrowRight 2 2 " * 30)
    expect(tab("#saved")).to_have_text("31 edits not saved")
    tab.screenshot("stopped")
    assert bouts(review) == ["0 1 a"]
    tab.page.close()
    review.port = 0
    review.start()
    assert (len(bouts(review)), "1 4 [scored] b" in review.rows()) == (31, True)


def test_an_edit_waits_for_a_review_that_has_its_video(review, begin):
    tab = begin()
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
    assert bouts(review) == ["0 1 a"]


def test_a_tab_notices_a_stop_and_goes_on_after_a_new_start(review, begin):
    tab = begin()
    review.kill()
    expect(tab("#banners")).to_contain_text("The server has stopped")
    tab.press("1 ArrowRight*9 1")
    review.start()
    expect(tab("#banners")).to_be_empty()
    tab.shows(9)
    tab.press("ArrowRight 2 ArrowRight*9 2")
    tab.saved()
    assert bouts(review) == ["0 1 a", "1 2 b"]


def draw(tab, *corners):
    """In pixels of the picture of 32×24."""
    box = tab("dialog canvas").bounding_box()
    scale = box["width"] / 32
    tab.drag(*((box["x"] + x * scale, box["y"] + y * scale) for x, y in corners))


def save_arenas(tab):
    tab("text=Save arenas").click()
    expect(tab("dialog")).to_have_count(0)
    tab.saved()


def test_labels_stay_with_an_arena_that_is_resized_renamed_or_drawn_again(review, begin):
    tab, columns = begin(ARENAS), ("label", "dose", "arena", "crop")
    before = bouts(review, *columns)
    tab.press("b")
    draw(tab, (13.9, 12), (10, 12))
    for n, name in enumerate("RL"):
        tab("dialog [aria-label=Name]").nth(n).fill(name)
    save_arenas(tab)
    assert bouts(review, *columns) == ["a 5 R 0,0,10,24", "b 9 L 16,0,16,24"]

    tab.press("b")
    for _ in range(2):
        tab("dialog li button.bare").first.click()
    draw(tab, (18, 2), (30, 20))
    tab("text=Save arenas").click()
    expect(tab("dialog")).to_contain_text("Say where the labels go")
    draw(tab, (1, 2), (9, 20))
    tab.screenshot("arenas")
    save_arenas(tab)
    assert bouts(review, *columns) == ["a 5 B 1,2,8,18", "b 9 A 18,2,12,18"]

    tab.press("b")
    tab("dialog li button.bare").first.click()
    tab("dialog select").select_option("nowhere: delete them")
    save_arenas(tab)
    assert bouts(review, *columns) == ["a 5 B 1,2,8,18"]
    tab.press("Control+z*3")
    tab.saved()
    assert bouts(review, *columns) == before


def test_arenas_are_copied_at_each_pictures_size(review, begin):
    for name, shape in {"twice": (48, 64, 3), "wide": (24, 64, 3)}.items():
        write_video(review.folder / "videos" / f"{name}.mp4", np.zeros((2, *shape), np.uint8), 10)
    tab = begin()
    tab.press("b")
    draw(tab, (2, 2), (12, 20))
    tab("dialog [type=checkbox]").check()
    save_arenas(tab)
    expect(tab("#toast")).to_contain_text("wide.mp4")
    expect(tab("#picture")).to_have_attribute("width", "10")
    found = ["../videos/one.mp4 2,2,10,18 [unscored]", "../videos/twice.mp4 4,4,20,36 [unscored]"]
    assert review.rows("video", "crop", "label") == found
