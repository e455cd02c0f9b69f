"""Tables of video,label and video,start,end,label, as people and spreadsheets save them."""

import csv
import datetime
import io
import unicodedata
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.video.view import Crop

CLEAN = "video,start,end,label\nday/a.mp4,0.5,83.5,rear\nb.mp4,2,3,dig\n"
EXPECTED = {"b.mp4": [(2, 3, "dig")], "day/a.mp4": [(0.5, 83.5, "rear")]}
HEADER = "video,start,end,label\n"
ROWS = CLEAN.removeprefix(HEADER)

RESPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line feed": CLEAN.rstrip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".5", ",5"),
    "quoted decimal commas": CLEAN.replace("0.5,83.5", '"0,5","83,5"'),
    "capitals": HEADER.upper() + ROWS,
    "synonyms": "File name,Onset,Offset,Behaviour\n" + ROWS,
    "units": "clip,Start time (s),Stop [sec],class\n" + ROWS,
    "clock units": "video,Start (min:sec),End (hh:mm:ss.sss),label\n" + ROWS,
    "spaces": CLEAN.replace(",", " , "),
    "spaces after quotes": CLEAN.replace("b.mp4,", '"b.mp4"   ,'),
    "extra columns": "id,name,video,start,end,label,notes\n1,x,day/a.mp4,0.5,83.5,rear,a; b\n"
    "2,y,b.mp4,2,3,dig\n",
    "another order": "label,end,start,video\ndig,3,2,b.mp4\nrear,83.5,0.5,day/a.mp4\n",
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "empty rows to a sheet's end": CLEAN + ",,,\n" * (2**20 - 3),
    "title": "Video labels; cage 3, by Ana\n\n" + CLEAN,
    "title in brackets": "[draft] video,,,\n" + CLEAN,
    "code block": f"```csv\n{CLEAN}```\n",
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "files joined": CLEAN.replace("b.mp4", "\ufeff" + HEADER + "b.mp4"),
    "Windows path": CLEAN.replace("day/", ".\\day\\"),
    "another machine's path": CLEAN.replace("day/", "C:\\Users\\ana\\day\\"),
    "no extension": CLEAN.replace(".mp4", ""),
    "another case": CLEAN.replace("day/a.mp4", "Day/A.MP4"),
    "minutes and seconds": CLEAN.replace("0.5,83.5", "0:00.5,1:23.5"),
    "subtitle times": CLEAN.replace("0.5,83.5", '"00:00:00,500","00:01:23,500"'),
    "times with a unit": CLEAN.replace("0.5,83.5", "0.5 s,83.5s"),
    "milliseconds": "video,start_ms,end_ms,label\nday/a.mp4,500,83500,rear\nb.mp4,2000,3000,dig",
    "durations": "video,start,duration,label\nday/a.mp4,0.5,83,rear\nb.mp4,2,1,dig\n",
}


@pytest.mark.parametrize("name", RESPELLINGS)
def test_a_respelling_reads_as_the_clean_table(lab, name):
    lab.touch("day/a.mp4", "b.mp4")
    # On Windows, a path in another case names the same file.
    found = lab.segments("t.csv", RESPELLINGS[name])
    assert {Path(k): v for k, v in found.items()} == {Path(k): v for k, v in EXPECTED.items()}


def _workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for number, row in enumerate(rows, 1):
            for column, cell in enumerate(row, 1):
                value, shown = cell if isinstance(cell, tuple) else (cell, "General")
                sheet.cell(number, column, value).number_format = shown
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def _clock(milliseconds, parts):
    minutes, rest = divmod(milliseconds, 60_000)
    seconds = f"{rest // 1000:02}.{rest % 1000:03}"
    return (
        f"{minutes}:{seconds}" if parts == 2 else f"{minutes // 60:02}:{minutes % 60:02}:{seconds}"
    )


SPELL_TIME = [
    lambda ms: str(ms / 1000),
    lambda ms: f"{ms / 1000:.3f}",
    lambda ms: _clock(ms, 2),
    lambda ms: _clock(ms, 3),
]
SPELL_PATH = [
    lambda name: name,
    lambda name: name.replace("/", "\\"),
    lambda name: name.removesuffix(".mp4"),
    lambda name: "D:\\lab\\" + name.replace("/", "\\"),
    lambda name: unicodedata.normalize("NFD", name),
]
NAMES = ["day/a.mp4", "-b, 2.mp4", "été; 1.5.mp4", "007.mp4"]
LABELS = ["rear", "NA", "None", "007", "1.50", "dig, fast", "a;b", 'say "hi" ', "跳", "a\nb", "end"]
COLUMNS = [
    ["video", "File", "FILENAME", "video_path"],
    ["start", "Start (s)", "onset", "Begin Time"],
    ["end", "STOP", "offset", "end_time"],
    ["label", "Class", "behavior", "Action"],
    ["notes", "", "coder"],
]
ROW = st.tuples(
    st.sampled_from(NAMES), st.integers(0, 10**7), st.integers(1, 10**5), st.sampled_from(LABELS)
)


@settings(max_examples=60)
@given(st.lists(ROW, min_size=1, max_size=5), st.data())
def test_any_mix_of_respellings_reads_as_the_clean_table(shared_lab, rows, data):
    def pick(choices):
        return data.draw(st.sampled_from(choices))

    shared_lab.touch(*NAMES)
    spell, mark = pick(SPELL_TIME), pick(".,")
    table = [[pick(names) for names in COLUMNS]]
    expected = {}
    for name, start, length, label in rows:
        expected.setdefault(name, []).append((start / 1000, (start + length) / 1000, label.strip()))
        times = [spell(ms).replace(".", mark) for ms in (start, start + length)]
        table += [[pick(SPELL_PATH)(name), *times, label, pick(["", "x; y, z"])]]
        table += [[""] * 5] * pick([0, 1])
    order = data.draw(st.permutations(range(5)))
    table = pick([[], [["Scores, day 1"], []]]) + [[row[n] for n in order] for row in table]
    if delimiter := pick([",", ";", "\t", None]):
        file = io.StringIO()
        style = {"lineterminator": pick(["\n", "\r\n"]), "quoting": pick([0, csv.QUOTE_ALL])}
        csv.writer(file, delimiter=delimiter, **style).writerows(table)
        found = shared_lab.segments("t.csv", pick(["", "\ufeff"]) + file.getvalue())
    else:
        found = shared_lab.segments("t.xlsx", _workbook(labels=table))
    assert found == {name: sorted(segments) for name, segments in expected.items()}


@pytest.mark.parametrize("label", ["NA", "None", "007", "nan", "null", "1.0", "1e3", "TRUE", "#1"])
def test_labels_stay_as_typed(lab, label):
    assert lab.labels("t.csv", f"video,label\na.mp4,{label}\n") == {"a.mp4": (label,)}


def test_rows_of_one_video_add_up(lab):
    videos = lab.read(
        "t.csv",
        'video,label,split,group,crop\na.mp4,x,Validation,m1,"1,2,30,40"\na.mp4,w\nb.mp4,,TEST\n',
    )
    a, b = videos.values()
    assert (a.labels, a.split, a.group, a.crop) == (("w", "x"), "val", "m1", Crop(1, 2, 30, 40))
    assert (b.labels, b.split, b.group, b.segments) == ((), "test", None, None)


def test_two_spellings_of_an_accent_are_one_name(lab):
    composed, apart = (unicodedata.normalize(form, "é") for form in ("NFC", "NFD"))
    rows = "".join(f"a.mp4,{name},{name},{name}\n" for name in (apart, composed))
    video = lab.read("t.csv", "video,label,split,group\n" + rows)["a.mp4"]
    assert (video.labels, video.split, video.group) == ((composed,), composed, composed)


def test_frames_count_from_zero_and_include_the_last(lab):
    table = "video,start_frame,end_frame,label\na.mp4,0,24,x\na.mp4,50,50,y\n"
    assert "--label-fps" in lab.refusal("t.csv", table)
    assert lab.segments("t.csv", label_fps=25) == {"a.mp4": [(0, 1, "x"), (2, 2.04, "y")]}


@pytest.mark.parametrize(
    ("cells", "times"),
    [
        ("1,234;2,5", (1.234, 2.5)),
        ("1,234;2,345", (1.234, 2.345)),
        ("1.234;2", (1.234, 2)),
        ("1,234.5;2,000.25", (1234.5, 2000.25)),
        ("1.234,5;2 000,25", (1234.5, 2000.25)),
        ("1:23;1:00:00", (83, 3600)),
        ("90:00;9E+3", (5400, 9000)),
    ],
)
def test_times(lab, cells, times):
    table = f"video;start;end;label\na.mp4;{cells};x\n"
    assert lab.segments("t.csv", table) == {"a.mp4": [(*times, "x")]}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("a.mp4,soon,2,x", "'soon' is not a time"),
        ("a.mp4,nan,2,x", "'nan' is not a time"),
        ("a.mp4,1,1e999,x", "'1e999' is not a time"),
        ("a.mp4,1,1e99,x", "'1e99' is not a time"),
        ("a.mp4,1,1:75,x", "'1:75' is not a time"),
        ("a.mp4,1,00:01:23:12,x", "is not a time"),
        ('a.mp4,900,"1,234",x', "could be 1.234 or 1234"),
        ('a.mp4,900,"1,234 s",x', "could be 1.234 or 1234"),
        ("a.mp4,,2,x", "the start is empty"),
        ("a.mp4,1,2,", "the label is empty"),
        (",1,2,x", "the video is empty"),
        ("a.mp4,5,2,x", "reversed"),
        ("a.mp4,1,5,2,5,x", "decimal comma"),
        ('a.mp4,1,2,"x\nb.mp4,1,2,y', "quote"),
        ("a.mp4,1,2,caf\udce9", "not UTF-8"),
    ],
)
def test_a_bad_row_is_named_with_its_cause(lab, row, cause):
    table = f"Title\n\n{HEADER}{row}\n".encode(errors="surrogateescape")
    message = lab.refusal("t.csv", table)
    assert "t.csv, row 4" in message
    assert cause in message


@pytest.mark.parametrize(
    ("header", "wrong", "right"),
    [
        ("vidoe,label", "vidoe", "video"),
        ("video,lable", "lable", "label"),
        ("vidoe,lable", "vidoe", "video"),
        ("video,behavoir", "behavoir", "label"),
        ("video,strat,end,label", "strat", "start"),
        ("video,start,edn,label", "edn", "end"),
        ("video,strat,edn,label", "strat", "start"),
        ("video,Start of the bout,End of the bout,label", "Start of the bout", "start"),
        ("video,boutStart,boutStop,label", "boutStart", "start"),
        ("video,start,Stop (hours),label", "Stop (hours)", "end"),
        ("video,label,spilt", "spilt", "split"),
        ("video,label,gruop", "gruop", "group"),
    ],
)
def test_a_mistyped_column_gets_the_nearest_name(lab, header, wrong, right):
    message = lab.refusal("t.csv", f"{header}\na.mp4,1\n")
    assert f"unknown column {wrong!r}. Did you mean {right!r}?" in message


@pytest.mark.parametrize(
    "extra", ["state", "duration", "weekend,restart", "start_date,end_date", "groom", "length"]
)
def test_other_columns_are_no_typos_and_are_named(lab, capsys, extra):
    assert lab.labels("t.csv", f"video,label,{extra}\na.mp4,x,1\n") == {"a.mp4": ("x",)}
    assert f"your own columns: {extra.replace(',', ', ')}." in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("t.csv", "", "is empty"),
        ("t.csv", HEADER, "lists no videos"),
        ("t.csv", "video,start,label\na.mp4,1,x\n", "no 'end' column"),
        ("t.csv", "video,action,behaviour\na.mp4,x,y\n", "both 'action' and 'behaviour'"),
        ("t.csv", "Datei;Klasse\na.mp4;x\n", "no header with the columns video,label"),
        ("t.csv", "a.mp4,1.5,2,x\n", "no header"),
        ("t.csv", "video,label,split\na.mp4,x,train\na.mp4,y,test\n", "only one split"),
        ("t.csv", "video,label,crop\na.mp4,x,left\n", "row 2"),
        ("t.xls", "x", "Save it as .xlsx or CSV"),
        ("t.xlsx", CLEAN, "cannot be read as an .xlsx workbook"),
        ("absent.csv", None, "does not exist"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(lab, name, content, cause):
    message = lab.refusal(name, content)
    assert name in message
    assert cause in message


def test_a_workbook_reads_as_it_was_typed(lab):
    rows = [
        ["Cage 3"],
        [],
        [None, "Video", "Start", "End", "Label"],
        [None, "a.mp4", 0.1 + 0.2, (datetime.time(0, 1, 23, 500_000), "mm:ss.0"), (7, "000")],
        [None, "a.mp4", (datetime.time(1, 30), "h:mm"), (datetime.time(1, 30), "h:mm:ss"), 7],
        [None, "a.mp4", 100, (datetime.timedelta(hours=25), "[h]:mm:ss"), "NA", "a note"],
    ]
    book = _workbook(about=[["Scored in May"]], labels=rows)
    expected = [(0.3, 83.5, "007"), (90, 5400, "7"), (100, 1500, "NA")]
    assert lab.segments("t.xlsx", book) == {"a.mp4": expected}


def test_sheets_are_chosen_with_tier(lab):
    header = ["video", "label"]
    book = _workbook(train=[header, ["a.mp4", "x"]], test=[header, ["b.mp4", "y"]])
    assert "--tier: train, test" in lab.refusal("t.xlsx", book)
    assert lab.labels("t.xlsx", tier=("test",)) == {"b.mp4": ("y",)}
    assert [video.split for video in lab.read("t.xlsx", tier=("*",)).values()] == ["train", "test"]


def test_check_reports_lookalike_labels_and_stray_segments_with_their_rows(lab, cli):
    lab.film("a.mp4", 4)
    rows = "a.mp4,0,1,self groom\na.mp4,1,2,self gr\u043eom\na.mp4,7,8,dig\n"
    report = cli("check", lab.write("t.csv", HEADER + rows), "--json").json()
    outside, alike = (problem["problem"] for problem in report["problems"])
    assert "outside the video" in outside
    assert "row 4" in outside
    assert "look alike" in alike
    assert "row 2" in alike
    assert "row 3" in alike
