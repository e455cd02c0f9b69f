"""Bad rows, files named after their video, times given twice, and spreadsheets' habits."""

import datetime
import json

import openpyxl
import pytest

HEADER = "video,start,end,label\n"
BOUTS = {"trial.mp4": [(1, 3, "groom"), (3.6, 4, "rest")]}
LABELS = ["background"] * 5 + ["groom"] * 10 + ["background"] * 3 + ["rest"] * 2


@pytest.mark.parametrize(
    "row",
    ["b.mp4,soon,2,x", "b.mp4,5,2,x", "b.mp4,1,2,", ",1,2,x", "b.mp4,1,5,2,5,x", "b.mp4,,2,x"],
)
def test_a_bad_row_is_named_and_the_rest_is_read(lab, row):
    table = f"{HEADER}a.mp4,1,2,x\n{row}\na.mp4,3,4,x\n"
    assert lab.segments("t.csv", table) == {"a.mp4": [(1, 2, "x"), (3, 4, "x")]}
    assert lab.left_out("t.csv").startswith("t.csv, row 3: ")


def test_the_time_of_a_bad_row_is_no_background_and_a_bad_mark_stops_all(lab):
    video = lab.read("t.csv", f"{HEADER}a.mp4,1,2,x\na.mp4,5,7,\na.mp4,0,9,[scored]\n")["a.mp4"]
    assert video.scored == ((0, 5), (7, 9))
    assert "row 3" in lab.refusal("t.csv", f"{HEADER}a.mp4,1,2,x\na.mp4,0,soon,[scored]\n")


def test_a_stop_that_is_spelt_otherwise_still_ends_its_state(lab):
    export = lab.sample("boris_tabular_older.csv").replace("ann,dig,STOP", "Ann,DIG,STOP")
    export = export.replace("104.500", "\uff11\uff10\uff14\uff0e\uff15")
    assert lab.segments("e.csv", export) == {"d.mp4": [(1, 4.5, "dig"), (2, 3, "dig")]}


def test_a_bad_file_does_not_stop_its_folder(lab):
    lab.write("good.csv", f"{HEADER}a.mp4,1,2,x\n")
    lab.write("cut.boris", '{"observations": {')
    assert (lab.labels("."), "cut.boris" in lab.left_out(".")) == ({"a.mp4": ("x",)}, True)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("trial.csv", "onset,offset,behavior\n1,3,groom\n3.6,4,rest\n"),
        ("trial_labels.csv", "id;Behaviour;start;duration\n1;groom;1;2\n2;rest;3,6;0,4\n"),
        ("trial.csv", "time,duration,label,note\n1,2,groom,\n3.6,0.4,rest,short\n"),
        ("trial.csv", "start_frame,end_frame,label\n5,14,groom\n18,19,rest\n"),
        ("trial.csv", "time,label\n" + "".join(f"{n / 5},{x}\n" for n, x in enumerate(LABELS))),
        ("groundTruth/trial.txt", "\n".join(LABELS)),
        ("trial.txt", "label\r\n" + "\r\n".join(LABELS) + "\r\n\r\n"),
        ("trial.txt", "\n".join(LABELS[:7] + [""] * 4 + LABELS[7:])),
    ],
)
def test_a_file_named_after_its_video_needs_no_video_column(lab, name, content):
    lab.film("trial.mp4", 4)
    lab.write(name, content)
    assert lab.segments(".") == BOUTS


def test_a_column_that_may_name_the_videos_is_not_passed_over(lab):
    assert "'video'" in lab.refusal("t.csv", "trial,start,end,label\none,1,2,x\ntwo,1,2,x\n")
    lab.touch("t.mp4")
    assert "'video'" in lab.refusal("t.csv", "film,start,end,label\na.mp4,1,2,x\n")


def test_lines_at_another_rate_than_the_video_s_are_not_guessed(lab):
    lab.film("trial.mp4", 4, fps=10)
    assert "at 5 a second" in lab.refusal("trial.txt", "\n".join(LABELS))
    assert lab.segments("trial.txt", label_fps=5) == BOUTS


@pytest.mark.parametrize(
    ("header", "right", "wrong"),
    [
        ("start_frame,end_frame", "5,14", "10,29"),
        ("start (ms),duration", "1000,2", "1000,1.5"),
        ("start_time,duration", "0:01,4", "0:11,4"),
    ],
)
def test_times_that_are_given_twice_must_agree(lab, header, right, wrong):
    lab.film("a.mp4", 4)
    head, row = f"video,start,end,label,{header}\n", "a.mp4,1.00,3.00,x,{}\n"
    assert lab.segments("t.csv", head + row.format(right)) == {"a.mp4": [(1, 3, "x")]}
    assert "do not agree" in lab.refusal("t.csv", head + row.format(wrong))
    assert "row 4" in lab.left_out("t.csv", head + 2 * row.format(right) + row.format(wrong))
    assert lab.labels("t.csv", head + row.format(wrong), columns=f"ignore={header}")


def test_a_row_s_frame_and_time_must_agree(lab):
    lab.film("a.mp4", 4)
    rows = "frame,time,label\n" + "".join(f"{n},{n / 5},x\n" for n in range(20))
    assert lab.segments("a.csv", rows) == {"a.mp4": [(0, 4, "x")]}
    lab.film("b.mp4", 2, fps=10)
    assert "do not agree" in lab.refusal("b.csv", rows)


def test_the_tools_own_times_must_agree(lab):
    assert "do not agree" in lab.left_out(
        "e.csv", lab.sample("boris_aggregated.csv").replace("3.500", "4.500")
    )
    log = lab.sample("observer.txt")
    assert "do not agree" in lab.left_out("o.txt", log.replace("02.000;2;", "02.000;7;"))


def test_merged_cells_hold_for_all_their_rows(lab):
    book = openpyxl.Workbook()
    rows = [["Study"], ["video", "label", "group"], ["a.mp4", "x", "m1"], ["b.mp4", "y"], ["c.mp4"]]
    for row in rows:
        book.active.append(row)
    for cells in "A1:C1", "C3:C5", "B4:B5":
        book.active.merge_cells(cells)
    book.save(lab.root / "t.xlsx")
    found = [(*video.labels, video.group) for video in lab.read("t.xlsx").values()]
    assert found == [("x", "m1"), ("y", "m1"), ("y", "m1")]


@pytest.mark.parametrize("form", ["[h]:mm:ss", "h:mm"])
def test_minutes_typed_into_a_workbook_are_never_hours(lab, form):
    book = openpyxl.Workbook()
    book.active.append(HEADER.strip().split(","))
    book.active.append(["a.mp4", datetime.time(2, 30), 25 / 24 + 10 / 1440, "x"])
    book.active["B2"].number_format, book.active["C2"].number_format = "h:mm", form
    book.save(lab.root / "t.xlsx")
    assert lab.segments("t.xlsx") == {"a.mp4": [(150, 1510, "x")]}


def test_nor_in_the_text_that_a_spreadsheet_saves(lab):
    assert lab.segments("t.csv", f"{HEADER}a.mp4,2:30,25:10:00,x")["a.mp4"] == [(150, 1510, "x")]
    assert "could be hours" in lab.refusal("t.csv", f"{HEADER}a.mp4,25:10:00,25:30:00,x")
    days = f"{HEADER}a.mp4,25:00:00,25:00:07,x"
    assert lab.segments("t.csv", days)["a.mp4"] == [(90_000, 90_007, "x")]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le"])
def test_the_observer_exports_utf_16_with_its_variables(lab, encoding):
    header, *rows = lab.sample("observer.txt").splitlines()
    text = "\r\n".join([f"{header};Sex", *(f"{row};\u2640" for row in rows)])
    (video,) = lab.read("o.txt", text.encode(encoding)).values()
    assert (video.labels, dict(video.columns)["Sex"]) == (("groom", "jump"), "\u2640")


def _task(*annotations, rate=25):
    def result(first, last):
        return {"value": {"ranges": [{"start": first, "end": last}], "timelinelabels": ["x"]}}

    done = [{"completed_by": who, "result": [result(*frames)]} for who, *frames in annotations]
    config = {"label_config": f'<View><Video frameRate="{rate}"/></View>'}
    return json.dumps([{"data": {"video": "a.mp4"}, "annotations": done, "project": config}])


def test_label_studio_takes_a_rate_below_one_for_a_frame_s_length(lab):
    assert lab.segments("t.json", _task((1, 26, 50), rate=0.04)) == {"a.mp4": [(1, 2, "x")]}


def test_label_studio_s_annotators_are_raters(lab):
    task = _task((1, 1, 10), (1, 26, 50), (2, 26, 75))
    assert lab.read("t.json", task)["a.mp4"].scored == ((0, 2), (3, float("inf")))
    assert lab.segments("t.json", rater="2") == {"a.mp4": [(1, 3, "x")]}
