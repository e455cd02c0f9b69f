import csv
import math
import os
import shutil
from pathlib import Path

import pytest

from vidspan import progress
from vidspan.errors import InputError
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.review.edits import Edit
from vidspan.review.labels import id_of
from vidspan.review.opening import open_review
from vidspan.review.table import ChangedError, TableError

HEADER = "video,start,end,label"


@pytest.fixture
def folder(tmp_path, film, monkeypatch):
    for name in "ab":
        shutil.copy(film(250), tmp_path / f"{name}.mp4")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def opened(text=None, name="labels.csv", videos=("a.mp4", "b.mp4"), **options):
    if text is not None:
        Path(name).write_bytes(text.encode())
    return open_review(list(videos), Path(name), ReadOptions(**options))


def look(table):
    with table.opened() as (labels, version):
        return labels.as_json() | {"version": version}


def save(table, *steps, version=None):
    edit = {"version": version or look(table)["version"], "steps": steps}
    return table.save(Edit.model_validate(edit))


def bout(start, end, label, **more):
    return {"start": start, "end": end, "label": label, **more}


def label(video="a.mp4", **changes):
    return {"do": "label", "video": id_of(Path(video)), **changes}


def rename(old, new):
    return {"do": "class", "old": old, "new": new}


def arena(old, new):
    old, new = (each and {"arena": each[0], "crop": each[1]} for each in (old, new))
    return {"do": "arena", "video": id_of(Path("a.mp4")), "old": old, "new": new}


def lines(name="labels.csv"):
    return Path(name).read_text("utf-8").splitlines()


def test_a_new_table_records_what_was_looked_at_and_what_the_model_gave(folder):
    table = opened()
    assert not table.path.exists()
    save(table, rename(None, "rear"), rename(None, "unused"))
    assert look(opened())["classes"] == ["rear", "unused"]
    save(table, label(add=[bout(1, 2.04, "rear", source="model")], look=[(1, 2.04), (2.04, 5)]))
    assert lines() == [f"{HEADER},source", "a.mp4,1,2.04,rear,model", "a.mp4,1,5,[scored],"]
    (video,) = read_labels(table.path)
    assert (video.labels, video.scored) == (("rear",), ((1, 5),))


def test_a_video_whose_last_label_is_undone_does_not_become_background(folder):
    table = opened()
    save(table, rename(None, "x"), label(add=[bout(1, 2, "x")], look=[(1, 2)]))
    save(table, label(remove=[bout(1, 2, "x")], unlook=[(1, 2)]))
    assert lines() == [HEADER]


def test_a_wholly_labelled_video_stays_so(folder):
    table = opened(f"{HEADER}\na.mp4,1,2,x\n")
    save(table, label(remove=[bout(1, 2, "x")]))
    assert [(v.segments, v.scored) for v in read_labels(table.path)] == [((), None)]
    save(table, label(unlook=[(3, 4)]))
    assert read_labels(table.path)[0].scored == ((0, 3), (4, math.inf))


def test_the_users_own_columns_and_rows_are_kept(folder):
    rows = [
        "\ufeffSubject,Video,Label,Start,End,note,empty",
        "m1,a.mp4,x,0:01.5,2,sneezed,",
        "m1,a.mp4,[scored],0,4,dim light,",
        "m2,elsewhere/c.mp4,x,0:03,4,,",
        "m3,b.mp4,x,5,6,only row,",
    ]
    table = opened("\n".join(rows))
    new = {"add": [bout(7, 8, "x")], "look": [(7, 8)]}
    save(table, label(**new), label("b.mp4", **new))
    added = ["m1,a.mp4,x,7,8,,", "m1,a.mp4,[scored],7,8,,", "m3,b.mp4,x,7,8,,"]
    assert lines()[0] == rows[0]
    assert sorted(lines()) == sorted([*rows, *added, "m3,b.mp4,[scored],,,,"])
    save(table, rename("x", "y"))
    assert {name for video in read_labels(table.path) for name in video.labels} == {"y"}


def test_a_table_from_a_spreadsheet_with_decimal_commas_is_edited_in_place(folder):
    table = opened("video;start;end;label\r\na.mp4;1,5;2,25;x\r\nb.mp4;0,5;1;x\r\n;;;\r\n")
    save(table, label(add=[bout(3.125, 4, "x")]))
    starts = [s.start_seconds for video in read_labels("labels.csv") for s in video.segments]
    assert starts == [1.5, 3.125, 0.5]
    assert lines()[:3] == ["video;start;end;label", "a.mp4;1,5;2,25;x", "a.mp4;3,1250;4;x"]
    save(table, label(remove=[bout(1.5, 2.25, "x")]), label("b.mp4", remove=[bout(0.5, 1, "x")]))
    assert read_labels("labels.csv")[0].segments[0].start_seconds == 3.125


@pytest.mark.parametrize(("between", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\n")])
def test_rows_that_were_not_edited_stay_byte_for_byte_and_in_order(folder, between, end):
    rows = [f"{HEADER},genotype", "a.mp4,1,2.50,x,+/-", "b.mp4,0:03,4,x,-", "a.mp4,5,6,x,+/-"]
    text = end.join([*rows, "c.mp4,1,2,x,'=safe", ""]).replace(",", between)
    save(opened(text), rename(None, "unused"))
    assert Path("labels.csv").read_bytes() == text.encode()
    save(opened(), label(add=[bout(7, 8, "x")]))
    assert lines()[:5] == [row.replace(",", between) for row in (*rows, "a.mp4,7,8,x,+/-")]


def test_a_new_bout_does_not_inherit_what_describes_another_bout(folder):
    rows = [f"{HEADER},length,day", "a.mp4,1,2,x,1,mon", "b.mp4,1,2,x,1,tue", "b.mp4,3,5,x,2,tue"]
    save(opened("\n".join(rows)), label(add=[bout(4, 8, "x")]))
    assert lines()[1:3] == [rows[1], "a.mp4,4,8,x,,mon"]


def test_a_whole_video_that_is_cleared_and_labelled_again_keeps_its_split(folder):
    table = opened("video,label,split,subject\na.mp4,x,test,m1\nb.mp4,y,train,m2\n")
    save(table, label(remove=[bout(None, None, "x")]))
    save(opened(), label(add=[bout(None, None, "y")]))
    assert lines()[1:] == ["b.mp4,y,train,m2", "a.mp4,y,test,m1"]


@pytest.mark.parametrize("name", ["a.mp4", "D:\\old\\a.mp4"])
def test_a_table_that_names_a_video_in_the_wrong_folder_gets_advice(folder, name, monkeypatch):
    Path("v").mkdir()
    Path("a.mp4").rename("v/a.mp4")
    monkeypatch.setattr(progress, "say", (said := []).append)
    opened(f"{HEADER}\n{name},1,2,x\n", videos=["v"])
    assert "add --videos" in said[-1]
    table = open_review(["v"], Path("labels.csv"), ReadOptions(videos=Path("v")))
    assert len(look(table)["sheets"][id_of(Path("v/a.mp4"))][0]["bouts"]) == 1


def test_a_class_with_an_accent_is_one_class_however_it_is_spelt(folder):
    table = opened(f"{HEADER}\na.mp4,1,2,e\u0301\nb.mp4,1,2,\xe9\n")
    assert look(table)["classes"] == ["\xe9"]
    save(table, rename("\xe9", "x"))
    assert lines()[1:] == ["a.mp4,1,2,x", "b.mp4,1,2,x"]


def test_a_recordings_table_gives_arenas_and_columns(folder):
    Path("study.csv").write_text('File,arena,crop,dose\na.mp4,L,"0,0,8,8",5\na.mp4,R,"8,0,8,8",0\n')
    table = opened(videos=["study.csv"], columns="video=File")
    save(table, rename(None, "x"), label(arena="R", add=[bout(1, 2, "x")], look=[(1, 2)]))
    found = [(v.arena, str(v.crop), v.columns, v.scored) for v in read_labels(table.path)]
    assert found == [
        ("L", "0,0,8,8", (("dose", "5"),), ()),
        ("R", "8,0,8,8", (("dose", "0"),), ((1, 2),)),
    ]


@pytest.mark.parametrize("text", [f"{HEADER}\na.mp4,1,2,x\n", "video,label\na.mp4,x\n"])
def test_arenas_outlast_the_review_and_the_first_keeps_the_labels(folder, text):
    table = opened(text)
    save(table, arena((None, None), ("L", "0,0,8,8")), arena(None, ("R", "8,0,8,8")))
    sheets = look(opened())["sheets"][id_of(Path("a.mp4"))]
    found = [(each["arena"], each["crop"], len(each["bouts"])) for each in sheets]
    assert found == [("L", "0,0,8,8", 1), ("R", "8,0,8,8", 0)]


@pytest.mark.parametrize("name", ["=SUM(A1)", 'a,"b";c', "<b>é</b>", "007", "'x", "-1+1"])
def test_a_name_comes_back_as_it_was_typed_and_is_no_formula(folder, name):
    table = opened()
    save(table, rename(None, name), label(add=[bout(1, 2, name)], look=[(1, 2)]))
    assert read_labels(table.path)[0].labels == (name,)
    assert not any(cell.startswith(("=", "-")) for row in csv.reader(lines()) for cell in row)


@pytest.mark.parametrize(
    "step",
    [
        lambda: rename(None, "[scored]"),
        lambda: rename(None, " padded"),
        lambda: rename("x", None),
        lambda: label(add=[bout(2, 1, "x")]),
        lambda: label(add=[bout(None, None, "x")]),
        lambda: label(add=[bout(1, 2, "unknown")]),
        lambda: label(remove=[bout(8, 9, "x")]),
        lambda: label("c.mp4", look=[(0, 1)]),
        lambda: arena(None, ("second", "0,0,4,4")),
        lambda: {"do": "kind", "new": "videos"},
    ],
)
def test_an_edit_with_a_bad_step_changes_nothing(folder, step):
    table = opened(f"{HEADER}\na.mp4,1,2,x\n")
    before = look(table)
    with pytest.raises(ValueError):
        save(table, label(add=[bout(5, 6, "x")]), step())
    assert look(table) == before


def test_a_change_from_outside_is_never_overwritten(folder, monkeypatch):
    table, theirs = opened(f"{HEADER}\na.mp4,1,2,x\n"), f"{HEADER}\na.mp4,1,3,x\n"
    version, stat = look(table)["version"], table.path.stat()
    table.path.write_text(theirs)
    os.utime(table.path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(ChangedError):
        save(table, label(look=[(0, 1)]), version=version)
    assert table.path.read_text() == theirs

    monkeypatch.setattr(os, "fsync", lambda _: table.path.write_text(theirs + "b.mp4,1,2,x\n"))
    with pytest.raises(ChangedError):
        save(table, label(add=[bout(5, 6, "x")]))
    assert lines()[1:] == ["a.mp4,1,3,x", "b.mp4,1,2,x"]


def test_a_table_that_is_broken_from_outside_is_left_until_it_is_mended(folder):
    table = opened(good := f"{HEADER}\na.mp4,1,2,x\n")
    version = look(table)["version"]
    table.path.write_text(f"{HEADER}\na.mp4,1,soon,x\n")
    with pytest.raises(TableError, match="row 2"):
        save(table, label(add=[bout(5, 6, "x")]), version=version)
    table.path.write_text(good)
    save(table, label(add=[bout(5, 6, "x")]), version=version)
    assert len(read_labels(table.path)[0].segments) == 2


def test_a_full_disk_leaves_the_table_whole(folder, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    table = opened(f"{HEADER}\na.mp4,1,2,x\n")
    before = look(table)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(TableError, match="No space"):
        save(table, label(add=[bout(5, 6, "x")]))
    assert look(table) == before


def test_a_read_only_table_is_named_at_the_start(folder, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
    monkeypatch.setattr(progress, "say", (said := []).append)
    opened(f"{HEADER}\na.mp4,1,2,x\n")
    assert "is read-only" in said[-1]


def test_a_link_to_the_table_stays_a_link(folder):
    Path("real.csv").write_text(f"{HEADER}\na.mp4,1,2,x\n")
    Path("labels.csv").symlink_to("real.csv")
    save(opened(), rename("x", "y"))
    assert lines("real.csv")[1] == "a.mp4,1,2,y"


@pytest.mark.parametrize(
    ("name", "text", "options"),
    [
        ("log.csv", "File,Onset,Offset,Behavior\nD:\\old\\a.mp4,1,2,x\n", {}),
        ("log.csv", f"Scored in May\n{HEADER}\na.mp4,1,2,x\n", {}),
        ("log.csv", f"{HEADER}\na.mp4,25,49,x\n", {"columns": "unit=frames"}),
        ("log.tsv", "video\tstart\tend\tlabel\na.mp4\t1\t2\tx\n", {}),
    ],
)
def test_any_other_file_is_imported_once_and_never_rewritten(folder, name, text, options):
    save(opened(text, name, **options), label(add=[bout(5, 6, "x")]))
    table = opened(None, name, **options)
    assert Path(name).read_bytes() == text.encode()
    assert table.path == folder / "log.review.csv"
    (video,) = read_labels(table.path)
    assert video.path == folder / "a.mp4"
    assert [(s.start_seconds, s.end_seconds) for s in video.segments] == [(1, 2), (5, 6)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"name": "new.xlsx"}, "ending in .csv"),
        ({"videos": ["missing.mp4"]}, "does not exist"),
        ({"text": f"{HEADER}\na.mp4,1,,x\n"}, "row 2"),
        ({"columns": "video=File"}, "nothing to describe"),
    ],
)
def test_bad_input_is_refused_at_the_start(folder, arguments, message):
    with pytest.raises(InputError, match=message):
        opened(**arguments)
