import csv
import errno
import json
import os
import shutil
from pathlib import Path

import pytest

from vidspan import progress
from vidspan.errors import InputError
from vidspan.labels.readers import ReadOptions, limits, read_labels, read_study
from vidspan.review.edits import Edit, Recovery, Rename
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


def row(start, end, label, video="a.mp4", arena=None, crop=None, **columns):
    place = {"video": id_of(Path(video)), "arena": arena, "crop": crop, "track": None}
    return place | {"start": start, "end": end, "label": label, "columns": columns}


def save(table, *add, remove=(), version=None, **after):
    edit = {"version": version or look(table)["version"], "add": add, "remove": remove}
    return table.save(Edit.model_validate(edit | {"after": after}))


def rows(table, video="a.mp4"):
    return look(table)["rows"][id_of(Path(video))]


def places(table, video="a.mp4"):
    return look(table)["places"][id_of(Path(video))]


def arenas(*names):
    drawn = [{"arena": name, "crop": f"{8 * n},0,8,8"} for n, name in enumerate(names)]
    return {id_of(Path("a.mp4")): drawn}


def recover(table, *numbers):
    table.recover(Recovery(version=look(table)["version"], restore=numbers))


def offered(table):
    look(table)
    return [(row.start, row.label, is_added) for row, is_added in table.undone]


def lines(name="labels.csv"):
    return Path(name).read_text("utf-8").splitlines()


def test_a_new_table_has_its_rows_in_order_and_keeps_unused_classes(folder):
    table = opened()
    assert not table.path.exists()
    save(table, classes=["rear", "unused"])
    assert look(opened())["classes"] == ["rear", "unused"]
    save(table, row(3, 4, "rear"), row(1, 5, "[scored]"))
    save(table, row(1, 2.04, "rear", source="model"))
    found = ["a.mp4,1,2.04,rear,model", "a.mp4,3,4,rear,", "a.mp4,1,5,[scored],"]
    assert lines() == [f"{HEADER},source", *found]


def test_classes_are_in_natural_order_and_have_one_spelling(folder):
    table = opened(f"{HEADER}\na.mp4,1,2,G10\na.mp4,3,4,G2\nb.mp4,1,2,g2\nb.mp4,3,4,G2\n")
    assert look(table)["classes"] == ["G2", "G10"]
    assert [each["label"] for each in rows(table, "b.mp4")] == ["G2", "G2", "[scored]"]


def test_a_wholly_labelled_video_stays_so_without_its_bouts(folder):
    table = opened(f"{HEADER}\na.mp4,1,2,x\n")
    assert rows(table) == [row(1, 2, "x"), row(None, None, "[scored]")]
    save(table, remove=[row(1, 2, "x")])
    assert [(v.segments, v.scored) for v in read_labels(table.path)] == [((), None)]


def test_the_users_own_columns_and_rows_are_kept(folder):
    text = [
        "\ufeffSubject,Video,Label,Start,End,note,day",
        "m1,a.mp4,x,0:01.5,2,sneezed,mon",
        "m1,a.mp4,[scored],0,4,dim light,mon",
        "m2,elsewhere/c.mp4,x,0:03,4,,mon",
        "m3,b.mp4,x,5,6,only row,tue",
    ]
    table = opened("\n".join(text))
    assert places(table)[0]["facts"] == [{"subject": "m1", "day": "mon"}]
    assert places(table, "b.mp4")[0]["facts"] == [{"subject": "m3", "day": "tue"}]
    old = [each for rows in look(table)["rows"].values() for each in rows if each["label"] == "x"]
    save(table, *(each | {"label": "y"} for each in old), remove=old, classes=["y"])
    assert lines() == [line.replace(",x,", ",y,") for line in text]


@pytest.mark.parametrize(
    ("text", "spelt_out"),
    [
        (
            'arena,crop\na.mp4,1,2,x,L,"0,0,8,8"\na.mp4,1,2,x,R,"8,0,8,8"\na.mp4,0,5,[scored],,',
            ['a.mp4,0,5,[scored],L,"0,0,8,8"', 'a.mp4,0,5,[scored],R,"8,0,8,8"'],
        ),
        ("Observer\na.mp4,1,2,x,Ann\na.mp4,0,5,[scored],", ["a.mp4,0,5,[scored],Ann"]),
        ("subject\na.mp4,1,2,x,m1\na.mp4,0,5,[scored],", ["a.mp4,0,5,[scored],m1"]),
    ],
)
def test_what_one_row_leaves_to_another_outlasts_that_row(folder, text, spelt_out):
    table = opened(f"{HEADER},{text}\n")
    save(table, remove=[each for each in rows(table) if each["label"] == "x"])
    assert lines()[1:] == spelt_out


def test_a_table_from_a_spreadsheet_with_decimal_commas_is_edited_in_place(folder):
    table = opened("video;start;end;label\r\na.mp4;1,5;2,25;x\r\nb.mp4;0,5;1;x\r\n;;;\r\n")
    save(table, row(3.125, 4, "x"))
    starts = [s.start_seconds for video in read_labels("labels.csv") for s in video.segments]
    assert starts == [1.5, 3.125, 0.5]
    assert lines()[:3] == ["video;start;end;label", "a.mp4;1,5;2,25;x", "a.mp4;3,1250;4;x"]
    save(table, remove=[row(1.5, 2.25, "x"), row(0.5, 1, "x", "b.mp4")])
    assert read_labels("labels.csv")[0].segments[0].start_seconds == 3.125


@pytest.mark.parametrize(("between", "end"), [(",", "\n"), (";", "\r\n"), ("\t", "\n")])
def test_rows_that_were_not_edited_stay_byte_for_byte_and_in_order(folder, between, end):
    rows = [f"{HEADER},genotype", "a.mp4,1,2.50,x,+/-", "b.mp4,0:03,4,x,-", "a.mp4,5,6,x,+/-"]
    text = end.join([*rows, "c.mp4,1,2,x,'=safe", ""]).replace(",", between)
    save(opened(text), classes=["x", "unused"])
    assert Path("labels.csv").read_bytes() == text.encode()
    save(opened(), row(7, 8, "x", genotype="+/-"))
    assert lines()[:5] == [each.replace(",", between) for each in (*rows, "a.mp4,7,8,x,+/-")]


def test_a_new_bout_does_not_inherit_what_describes_another_bout(folder):
    rows = [f"{HEADER},length,day", "a.mp4,1,2,x,1,mon", "b.mp4,1,2,x,1,tue", "b.mp4,3,5,x,2,tue"]
    assert places(opened("\n".join(rows)))[0]["facts"] == [{"day": "mon"}]


def test_a_whole_video_that_is_cleared_keeps_its_split(folder):
    table = opened("video,label,split,subject\na.mp4,x,test,m1\nb.mp4,y,train,m2\n")
    save(table, remove=rows(table))
    assert places(opened())[0]["facts"] == [{"split": "test", "subject": "m1"}]


def test_what_format_2_kept_beside_its_table_is_read(folder):
    video = id_of(Path("a.mp4"))
    kept = {
        "classes": ["y", "x"],
        "renamed": {"w": "y"},
        "arenas": {video: [["L", "0,0,8,8"], ["R", "8,0,8,8"]]},
        "facts": {video: {"R": {"split": "test"}}},
    }
    Path(".labels.csv.review").write_text(json.dumps(kept))
    table = opened('video,label,arena,crop\na.mp4,x,L,"0,0,8,8"\n')
    before = look(table)
    assert (before["classes"], before["renames"]) == (["y", "x"], [("w", "y", False)])
    assert [*places(table)[1].values()] == ["R", "8,0,8,8", None, [{"split": "test"}]]
    save(table)
    assert look(opened())["places"] == before["places"]


@pytest.mark.parametrize("name", ["a.mp4", "D:\\old\\a.mp4"])
def test_a_table_that_names_a_video_in_the_wrong_folder_gets_advice(folder, name, monkeypatch):
    Path("v").mkdir()
    Path("a.mp4").rename("v/a.mp4")
    monkeypatch.setattr(progress, "say", (said := []).append)
    opened(f"{HEADER}\n{name},1,2,x\n", videos=["v"])
    assert "add --videos" in said[-1]
    table = open_review(["v"], Path("labels.csv"), ReadOptions(videos=Path("v")))
    assert rows(table, "v/a.mp4")[0]["label"] == "x"


def test_a_class_with_an_accent_is_one_class_however_it_is_spelt(folder):
    table = opened(f"{HEADER}\na.mp4,1,2,e\u0301\nb.mp4,1,2,\xe9\n")
    assert look(table)["classes"] == ["\xe9"]


def test_a_recordings_table_gives_arenas_and_columns_until_they_are_redrawn(folder):
    Path("study.csv").write_text('File,arena,crop,dose\na.mp4,L,"0,0,8,8",5\na.mp4,R,"8,0,8,8",0\n')
    table = opened(videos=["study.csv"], columns="video=File")
    assert [(each["arena"], each["facts"]) for each in places(table)] == [
        ("L", [{"dose": "5"}]),
        ("R", [{"dose": "0"}]),
    ]
    save(table, places=arenas("L"))
    assert len(places(opened(videos=["study.csv"], columns="video=File"))) == 1


@pytest.mark.parametrize("text", [f"{HEADER}\na.mp4,1,2,x\n", "video,label\na.mp4,x\n"])
def test_arenas_labels_and_the_journal_outlast_a_renaming_of_the_folder(folder, text, monkeypatch):
    (study := folder / "study" / "tables").mkdir(parents=True)
    shutil.move("a.mp4", study.parent)
    monkeypatch.chdir(study.parent)
    table = opened(text := text.replace("a.mp4", "../a.mp4"), "tables/labels.csv", ["a.mp4"])
    moved = [each | {"arena": "L", "crop": "0,0,8,8"} for each in rows(table)]
    save(table, *moved, remove=rows(table), places=arenas("L", "R"))
    monkeypatch.chdir(folder)
    monkeypatch.chdir(study.parent.rename(folder / "renamed"))
    table = opened(None, "tables/labels.csv", ["a.mp4"])
    assert ([each["arena"] for each in places(table)], rows(table)[0]["arena"]) == (["L", "R"], "L")
    table.path.write_text(text)
    recover(table, *range(len(offered(table))))
    assert [each["arena"] for each in rows(table)] == ["L"] * len(moved)


def test_a_video_beside_the_tables_folder_gets_a_relative_path(folder):
    save(opened(None, "tables/labels.csv"), row(1, 2, "x"))
    assert lines("tables/labels.csv")[1] == "../a.mp4,1,2,x"


def test_what_an_older_copy_undoes_is_offered_and_the_copys_own_changes_stay(folder):
    table = opened(f"{HEADER}\na.mp4,1,2,x\na.mp4,0,9,[scored]\nb.mp4,1,2,x\n")
    save(table, row(3, 4, "x"))
    older = table.path.read_text()
    save(table, row(5, 6, "x"), row(7, 8, "x"), remove=[row(1, 2, "x"), row(3, 4, "x")])
    assert offered(table) == []
    table.path.write_text(older.replace("b.mp4,1,2", "b.mp4,1,3"))
    with table.journal.path.open("a") as file:
        file.write('\n{"id": "cut short", "add": [{"vid')
    table = opened()
    assert offered(table) == [(1, "x", False), (3, "x", False), (5, "x", True), (7, "x", True)]
    recover(table, 0, 1, 2)
    assert lines()[1:] == ["a.mp4,5,6,x", "a.mp4,0,9,[scored]", "b.mp4,1,3,x"]
    assert offered(opened()) == []


def test_a_recovery_that_would_spoil_the_table_is_refused(folder):
    table = opened()
    save(table, row(1, 2, "x", arena="L", crop="0,0,8,8"), places=arenas("L"))
    table.path.write_text(theirs := f'{HEADER},arena,crop\na.mp4,3,4,x,L,"1,1,8,8"\n')
    with pytest.raises(InputError, match="crop"):
        recover(table, *range(len(offered(table))))
    assert (table.path.read_text(), len(offered(table))) == (theirs, 1)


@pytest.mark.parametrize(("limit", "most"), [("ROWS", 2), ("BYTES", 50), ("CLASSES", 2)])
def test_a_table_is_never_saved_past_a_limit_of_the_readers(folder, monkeypatch, limit, most):
    monkeypatch.setattr(limits, f"MAX_{limit}", most)
    table = opened(f"{HEADER}\na.mp4,1,2,x\n")
    save(table, row(3, 4, "y"))
    with pytest.raises(InputError, match="limit"):
        save(table, row(5, 6, "z"))
    assert read_labels(table.path)[0].labels == ("x", "y")


def test_a_drive_without_locks_is_no_obstacle(folder, monkeypatch):
    def fail(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", fail)
    save(opened(), row(1, 2, "x"))
    assert lines()[1:] == ["a.mp4,1,2,x"]


@pytest.mark.parametrize("name", ["=SUM(A1)", 'a,"b";c', "<b>é</b>", "007", "'x", "-1+1"])
def test_a_name_comes_back_as_it_was_typed_and_is_no_formula(folder, name):
    table = opened()
    save(table, row(1, 2, name), row(1, 2, f"[scored] {name}"))
    assert read_labels(table.path)[0].labels == (name,)
    assert not any(cell.startswith(("=", "-")) for row in csv.reader(lines()) for cell in row)


@pytest.mark.parametrize(
    "change",
    [
        lambda: {"classes": ["x", "[scored]"]},
        lambda: {"classes": ["x", " padded"]},
        lambda: {"classes": []},
        lambda: {"add": row(2, 1, "x")},
        lambda: {"add": row(None, None, "x")},
        lambda: {"add": row(1, 2, "[scord]")},
        lambda: {"add": row(1, 2, "x", "c.mp4")},
        lambda: {"add": row(1, 2, "x", arena="L", crop="0,0,8,8")},
        lambda: {"add": row(1, 2, "x", Label="y")},
        lambda: {"remove": [row(8, 9, "x")]},
        lambda: {"places": arenas("L", "R")},
        lambda: {"kind": "videos"},
    ],
)
def test_an_edit_with_a_bad_part_changes_nothing(folder, change):
    table, change = opened(f"{HEADER}\na.mp4,1,2,x\n"), change()
    before = look(table)
    with pytest.raises(ValueError):
        save(table, row(5, 6, "x"), change.pop("add", row(7, 8, "x")), **change)
    assert look(table) == before


def test_a_change_from_outside_is_never_overwritten(folder, monkeypatch):
    table, theirs = opened(f"{HEADER}\na.mp4,1,2,x\n"), f"{HEADER}\na.mp4,1,3,x\n"
    version, stat = look(table)["version"], table.path.stat()
    table.path.write_text(theirs)
    os.utime(table.path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    with pytest.raises(ChangedError):
        save(table, row(0, 1, "[scored]"), version=version)
    assert table.path.read_text() == theirs

    monkeypatch.setattr(os, "fsync", lambda _: table.path.write_text(theirs + "b.mp4,1,2,x\n"))
    with pytest.raises(ChangedError):
        save(table, row(5, 6, "x"))
    assert lines()[1:] == ["a.mp4,1,3,x", "b.mp4,1,2,x"]


def test_a_table_that_is_broken_from_outside_is_left_until_it_is_mended(folder):
    table = opened(good := f"{HEADER}\na.mp4,1,2,x\n")
    version = look(table)["version"]
    table.path.write_text(f"{HEADER}\na.mp4,1,soon,x\n")
    with pytest.raises(TableError, match="row 2"):
        save(table, row(5, 6, "x"), version=version)
    table.path.write_bytes(good.encode())
    save(table, row(5, 6, "x"), version=version)
    assert len(read_labels(table.path)[0].segments) == 2


def test_a_full_disk_leaves_the_table_whole(folder, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    table = opened(f"{HEADER}\na.mp4,1,2,x\n")
    before = look(table)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(TableError, match="No space"):
        save(table, row(5, 6, "x"))
    assert look(table) == before


def test_a_read_only_table_is_named_at_the_start(folder, monkeypatch):
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)
    monkeypatch.setattr(progress, "say", (said := []).append)
    opened(f"{HEADER}\na.mp4,1,2,x\n")
    assert "is read-only" in said[-1]


def test_a_link_to_the_table_stays_a_link(folder):
    Path("real.csv").write_text(f"{HEADER}\na.mp4,1,2,x\n")
    Path("labels.csv").symlink_to("real.csv")
    save(opened(), row(1, 2, "y"), remove=[row(1, 2, "x")])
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
    save(opened(text, name, **options), row(5, 6, "x"))
    table = opened(None, name, **options)
    assert Path(name).read_bytes() == text.encode()
    assert table.path == folder / "log.review.csv"
    (video,) = read_labels(table.path)
    assert video.path == folder / "a.mp4"
    assert [(s.start_seconds, s.end_seconds) for s in video.segments] == [(1, 2), (5, 6)]


def test_an_import_keeps_each_videos_times_and_all_that_is_said_of_an_event(folder):
    events = [
        [1, "f", "dig", "deep", "odd"],
        [2, "f", "dig", "deep", ""],
        [12.5, "m", "call", "", ""],
    ]
    observation = {
        "type": "MEDIA",
        "file": {"1": ["a.mp4", "b.mp4"]},
        "media_info": {"length": {"a.mp4": 10, "b.mp4": 10}},
        "independent_variables": {"dose": "5"},
        "time_interval": [0, 20],
        "events": events,
    }
    kinds = {"dig": "State event", "call": "Point event", "never": "State event"}
    project = {
        "project_format_version": "7.0",
        "behaviors_conf": {n: {"code": c, "type": t} for n, (c, t) in enumerate(kinds.items())},
        "observations": {"day 1": observation},
    }
    table = opened(json.dumps(project), "study.boris")
    assert look(table)["classes"] == [*kinds]
    (dig,), (call,) = (
        [r for r in rows(table, v) if r["label"] in kinds] for v in ("a.mp4", "b.mp4")
    )
    assert dig["columns"].items() >= {"modifiers": "deep", "comment": "odd", "dose": "5"}.items()
    assert (call["start"], call["end"], call["columns"]["subject"]) == (2.5, 2.5, "m")
    save(table, call | {"start": 3, "end": 3}, remove=[call])
    (again,) = read_study(table.path).observations
    assert [e.start_seconds for each in again.recordings for e in each.events] == [1, 13]


def test_class_folders_are_imported_and_then_follow_a_moved_video(folder):
    for name, video in ("x", "a.mp4"), ("y", "b.mp4"):
        Path("clips", name).mkdir(parents=True)
        shutil.move(video, Path("clips", name))
    opened(None, "clips", ["clips"])
    assert lines("clips.review.csv")[1:] == ["clips/x/a.mp4,x", "clips/y/b.mp4,y"]
    shutil.copy("clips/x/a.mp4", "clips/y/c.mp4")
    opened(None, "clips", ["clips"])
    assert lines("clips.review.csv")[3:] == ["clips/y/c.mp4,y"]


def test_a_changed_original_is_imported_again_with_the_pages_edits(folder):
    text = "File,Onset,Offset,Behavior\na.mp4,1,2,x\na.mp4,3,4,x\n"
    save(opened(text, "log.csv"), row(5, 6, "x"), remove=[row(1, 2, "x")])
    before = lines("log.review.csv")
    table = opened(f"{text}b.mp4,7,8,x\n", "log.csv")
    found = [s.start_seconds for video in read_labels(table.path) for s in video.segments]
    assert (found, lines("log.review.csv.1.bak")) == ([3, 5, 7], before)
    assert opened(text.replace(",", "\t"), "log.tsv").path.name == "log.tsv.review.csv"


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


def test_each_track_is_a_place_with_its_own_scored_time(folder):
    table = opened(f"{HEADER},track\na.mp4,1,2,x,1\na.mp4,3,4,y,\n")
    assert [each["track"] for each in rows(table)] == ["1"] * 3
    second, video = row(5, 6, "x") | {"track": "2"}, id_of(Path("a.mp4"))
    with pytest.raises(InputError, match="track"):
        save(table, second)
    with pytest.raises(InputError, match="of its own"):
        save(table, places={video: [{"track": "1"}, {}]})
    mark = second | {"label": "[scored]"}
    save(table, second, mark, places={video: [{"track": "1"}, {"track": "2"}]})
    found = {v.track: (len(v.segments), v.scored) for v in read_labels("labels.csv")}
    assert found == {"1": (2, None), "2": (1, ((5, 6),))}
    with opened().opened() as (labels, _):
        assert {v.track: len(v.segments) for v in labels.labelled()} == {"1": 2, "2": 1}


@pytest.mark.parametrize(
    ("known", "now", "names"),
    [
        ([], [("a", "c")], "cb"),
        ([("a", "c")], [("a", "c")], "ab"),
        ([], [("a", "t"), ("b", "a"), ("t", "b")], "ba"),
        ([("c", "a")], [], "cb"),
        ([("c", "a", True)], [], "ab"),
    ],
    ids=["name reused", "retrained since", "names swapped", "rename undone", "merge undone"],
)
def test_a_model_follows_only_the_renames_since_its_training(folder, known, now, names):
    save(table := opened(), classes=["a", "b", "c"], renames=now)
    with table.opened() as (labels, _):
        assert [labels.present_name(name, [Rename(*k) for k in known]) for name in "ab"] == [*names]


def test_a_column_that_would_make_the_table_unreadable_is_refused(folder):
    table, video = opened(f"{HEADER}\na.mp4,1,2,x\n"), id_of(Path("b.mp4"))
    with pytest.raises(InputError):
        save(table, row(None, None, "[unscored]", "b.mp4", roi="x", bbox="y"), places={video: [{}]})
    assert lines() == [HEADER, "a.mp4,1,2,x"]
