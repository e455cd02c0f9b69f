"""The page never states more than the user did."""

from playwright.sync_api import expect

from vidspan.labels.readers import read_labels

TIMED = "video,start,end,label\n"


def test_a_verdict_on_a_prediction_is_about_its_class_alone(review, begin):
    found = [{"start": 1, "end": 3, "label": name, "score": 0.9} for name in "ab"]
    tab = begin(predictions={"segments": found, "curves": []})
    tab.press("Shift+ArrowRight")
    expect(tab("#now .guess")).to_have_count(2)
    tab.press("ArrowDown a")
    expect(tab("#hints")).to_contain_text("The model sees b")
    tab.saved()
    assert review.rows() == ["1 3 [scored] a", "1 3 a"]
    tab.press("x")
    tab.saved()
    assert review.rows() == ["1 3 [scored] a", "1 3 [scored] b", "1 3 a"]


def test_rejecting_a_similar_entry_rules_out_one_class_in_its_time(review, begin):
    tab = begin(f"{TIMED}@one.mp4,0,1,a\n@one.mp4,5,6,b", videos=["one", "two"])
    review.pretend(similar=[review.entry("two", 2, 2.5, "a")])
    tab.press("ArrowDown f")
    tab("#queue li:not(.empty)").click()
    tab.shows(24)
    tab.screenshot("similar")
    tab.press("x")
    tab.saved()
    two = read_labels(review.table)[1]
    assert (two.scored, two.unknown) == (((2, 2.5),), (("b", ((2, 2.5),)),))


def test_a_deleted_bout_leaves_only_what_was_confirmed(review, begin):
    tab = begin()
    tab.press("1 ArrowRight*9 1 ArrowUp x")
    tab.saved()
    assert review.rows() == []
    tab.press("i ArrowRight*4 o c Home 1 ArrowRight*9 1 ArrowUp x")
    tab.saved()
    assert review.rows() == ["0 0.5 [scored]"]


def test_time_that_was_confirmed_says_nothing_of_a_later_class(review, begin):
    tab = begin(f"{TIMED}@one.mp4,0,1,a")
    tab.press("k")
    tab.answer("late")
    tab.press("3 ArrowRight*4 3")
    tab.saved()
    ((name, [(start, _), *_]),) = read_labels(review.table)[0].unknown
    assert (name, start) == ("late", 0.5)


def test_a_dispute_is_settled_on_its_own_bout_after_it_has_played(review, begin):
    tab = begin(f"{TIMED}@one.mp4,2,2.5,a\n@one.mp4,2.5,3,a\n@one.mp4,2.8,4,b")
    first, second = ({"start": t, "end": t + 0.5, "label": "a"} for t in (2, 2.5))
    review.pretend(
        queue=[review.entry("one", 2, 2.5, "b", first), review.entry("one", 2.5, 3, None, second)]
    )
    tab.press("q")
    tab("#queue li:not(.empty)").first.click()
    tab.shows(24)
    tab.screenshot("disputed")
    tab.press("a")
    tab.shows(29)
    tab.press("x")
    tab.saved()
    assert review.rows() == ["2 2.5 b", "2.8 4 b", "[scored]"]


def test_accepting_clips_keeps_the_users_labels_and_takes_only_sure_answers(review, begin):
    def guess(name):
        sure = [{"label": label, "score": 0.9} for label in "ab"]
        labels = [] if name == "unsure" else sure
        whole = labels[0] if labels else {"label": "a", "score": 0.02}
        return None if name == "unread" else {"whole": whole, "labels": labels}

    names = ["mine", "sure", "unread", "unsure"]
    table = "video,label,source\n@mine.mp4,b,archive"
    tab = begin(table, videos=names, frames=5, predictions=guess)
    expect(tab("#tiles figure").last).to_contain_text("2%")
    tab.press("Control+a a")
    expect(tab("#toast")).to_contain_text("1 is not read")
    expect(tab(".outlined figcaption")).to_have_text(["unread.mp4", "unsure.mp4"])
    tab.screenshot("grid-accepted")
    tab.saved()
    expected = ["mine.mp4 b archive", "sure.mp4 a model", "sure.mp4 b model"]
    assert review.rows("video", "label", "source") == [f"../videos/{row}" for row in expected]
    tab("#tiles figure").first.click()
    tab.press("1")
    tab.saved()
    assert review.rows("label", "source")[0] == "a archive"


def test_only_a_dispute_lets_the_model_replace_a_clips_label(review, begin):
    tab = begin("video,label\n@one.mp4,a\n@two.mp4,a", videos=["one", "two"], frames=5)
    bout = {"start": None, "end": None, "label": "a"}
    review.pretend(queue=[review.entry(name, 0, 0.5, "b", bout) for name in ("one", "two")])
    tab("[data-given=disputed]").click()
    expect(tab("#tiles .guess")).to_have_count(2)
    tab.press("Control+a a")
    expect(tab("#toast")).to_contain_text("one at a time")
    tab.press("Escape a")
    tab.saved()
    assert review.rows("video", "label") == ["../videos/one.mp4 b", "../videos/two.mp4 a"]


def test_each_subject_and_rater_has_their_own_bouts_points_and_time(review, begin):
    rows = ["@one.mp4,0,2,a,f,Ann,F", "@one.mp4,1,3,b,m,Ann,M"]
    tab = begin("\n".join(["video,start,end,label,subject,rater,sex", *rows]), "--rater", "Bob")
    tab.press("ArrowDown x")
    expect(tab("#hints")).to_contain_text("by f, scored by Ann")
    tab.press("Escape Shift+1 2 ArrowRight*9 2 c Home ArrowDown*2")
    expect(tab("#hints")).to_contain_text("b from")
    tab.press("s")
    tab.answer("m")
    tab.screenshot("subjects")
    tab.saved()
    assert review.rows("rater", "subject", "sex", "start", "end", "label") == [
        "Ann f F 0 2 a",
        "Ann f F [scored]",
        "Ann m M 1 3 b",
        "Ann m M [scored]",
        "Bob f F 0 0 a",
        "Bob f F 0 1 [scored]",
        "Bob m M 0 1 [scored] b",
        "Bob m M 0 1 b",
    ]
