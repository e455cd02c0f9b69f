import csv
import io
import json

import openpyxl
import pytest

AGGREGATED = {
    "a.mp4": [(1, 3.5, "groom"), (8, 10, "groom")],
    "b.mp4": [(0, 2, "groom"), (4.75, 5.25, "jump")],
}


@pytest.fixture
def export(lab):
    lab.touch("a.mp4", "b.mp4")
    return lab.sample("boris_aggregated.csv")


def test_times_run_on_from_one_video_to_the_next(lab, export):
    assert lab.segments("e.csv", export) == AGGREGATED
    assert {video.group for video in lab.read("e.csv").values()} == {"a"}


@pytest.mark.parametrize("form", ["tabs", "decimal commas", "workbook"])
def test_an_export_saved_by_a_spreadsheet(lab, export, form):
    rows = list(csv.reader(io.StringIO(export)))
    if form == "workbook":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([float(c) if c.replace(".", "").isdigit() else c for c in row])
        book.save(lab.root / "e.xlsx")
        assert lab.segments("e.xlsx") == AGGREGATED
        return
    if form == "decimal commas":
        rows = [
            [c.replace(".", ",") if c.replace(".", "").isdigit() else c for c in r] for r in rows
        ]
    file = io.StringIO()
    csv.writer(file, delimiter="\t" if form == "tabs" else ";").writerows(rows)
    assert lab.segments("e.csv", file.getvalue()) == AGGREGATED


def test_options_for_points_subjects_and_modifiers(lab, export):
    lab.write("e.csv", export)
    assert lab.segments("e.csv", point_seconds=2)["b.mp4"][1] == (4, 6, "jump")
    assert lab.labels("e.csv", tier=("bob",)) == {"a.mp4": (), "b.mp4": ("jump",)}
    assert lab.labels("e.csv", modifiers=True)["a.mp4"] == ("groom", "groom (head, slow)")
    assert "Did you mean 'ann'?" in lab.refusal("e.csv", tier=("anne",))
    assert "--point-seconds" in lab.refusal("e.csv", point_seconds=0)


def test_the_older_export_takes_lengths_from_the_videos(lab):
    lab.film("b.mp4", 4)
    lab.write("e.tsv", lab.sample("boris_aggregated_older.tsv"))
    expected = {"a.mp4": [(0.4, 1, "groom")], "b.mp4": [(2.75, 3.25, "jump")]}
    assert lab.segments("e.tsv") == expected
    lab.film("a.mp4", 2)
    assert lab.segments("e.tsv") == expected
    assert lab.labels("e.tsv", modifiers=True)["a.mp4"] == ("groom (head, slow)",)


def test_tabular_events_are_paired_by_subject_and_lose_the_offset(lab):
    found = lab.segments("e.csv", lab.sample("boris_tabular_older.csv"))
    assert found == {"d.mp4": [(1, 4.5, "dig"), (2, 3, "dig")]}


def test_newer_tabular_events(lab):
    found = lab.segments("e.csv", lab.sample("boris_tabular.csv"))
    assert found == {"films/c.mp4": [(5, 45, "dig"), (5.75, 6.25, "jump")]}


@pytest.mark.parametrize(("lost", "cause"), [("START", "has no START"), ("STOP", "has no STOP")])
def test_an_unpaired_event_is_named(lab, lost, cause):
    message = lab.refusal("e.csv", lab.sample("boris_tabular.csv").replace(lost, "POINT"))
    assert cause in message
    assert ("row 4" if lost == "START" else "row 2") in message


def test_only_the_coded_part_is_scored(lab, capsys):
    export = lab.sample("boris_tabular.csv").replace("60.000", "40.000")
    assert lab.read("e.csv", export)["films/c.mp4"].scored == ((5, 45),)
    assert "from its first event to its last" in capsys.readouterr().err


def test_a_behaviour_can_mark_the_scored_part(lab):
    video = lab.read("e.csv", lab.sample("boris_tabular.csv").replace("dig", "[scored]"))
    assert (video["films/c.mp4"].scored, video["films/c.mp4"].labels) == (((5, 45),), ("jump",))


def test_a_live_observation_is_left_out_aloud(lab, export, capsys):
    live = export.splitlines()[1].replace("cage 1,Media file", "field,Live observation")
    assert lab.segments("e.csv", export + live) == AGGREGATED
    assert "without a video: e.csv, row 5" in capsys.readouterr().err


def test_a_video_column_added_by_hand_is_used(lab):
    table = "Observation id,Video,Subject,Behavior,Start (s),Stop (s)\n1,a.mp4,,dig,1,2\n"
    assert lab.segments("e.csv", table) == {"a.mp4": [(1, 2, "dig")]}


def test_a_folder_of_exports_is_one_data_set(lab, cli):
    for shade, name in enumerate(["may/a.mp4", "may/b.mp4", "june/c.mp4", "june/d.mp4"]):
        lab.film(f"videos/{name}", 1, 60 * shade)
    lab.write("exports/train/1.csv", lab.sample("boris_aggregated.csv"))
    lab.write("exports/train/test day.csv", lab.sample("boris_tabular.csv"))
    lab.write("exports/test/3.csv", lab.sample("boris_tabular_older.csv"))
    lab.write("exports/notes.txt", "Scored in May.")
    result = cli("check", lab.root / "exports", "--videos", lab.root / "videos", "--json")
    report = result.json()
    assert result.status == 0
    assert (report["classes"], report["segments"]) == (["dig", "groom", "jump"], 8)
    assert report["splits"] == {"train": 3, "test": 1}
    assert "notes.txt" in result.err


def _project(**fields):
    observation = {
        "type": "MEDIA",
        "file": {"1": ["C:/lab/a.mp4", "C:/lab/b.mp4"], "2": []},
        "media_info": {"length": {"C:/lab/a.mp4": 10, "C:/lab/b.mp4": 20}},
        "events": _events(0),
    }
    ethogram = {"0": {"code": "groom", "type": "State event"}}
    ethogram["1"] = {"code": "jump", "type": "Point event"}
    live = {"type": "LIVE", "file": [], "events": _events(0)}
    observations = {"cage 1": observation | fields, "field": live}
    return json.dumps({"behaviors_conf": ethogram, "observations": observations})


def _events(offset):
    events = [[time + offset, "ann", "groom", "", "", 0] for time in (1, 3.5, 8, 12)]
    return [*events, [15 + offset, "bob", "jump", "", ""]]


@pytest.mark.parametrize("offset", [0, 100, -0.5])
def test_a_project_reads_as_its_export(lab, export, offset):
    project = _project(**{"time offset": offset, "events": _events(offset)})
    assert lab.segments("p.boris", project) == AGGREGATED
    assert lab.read("p.boris")["a.mp4"].group == "a"
    assert [v.scored for v in lab.read("p.boris").values()] == [None, ((0, 5.25),)]


def test_only_the_interval_of_a_project_is_scored(lab, export):
    fields = {"time offset": 100, "events": _events(100), "observation time interval": [2, 13]}
    a, b = lab.read("p.boris", _project(**fields)).values()
    assert (a.scored, b.scored) == (((2, 10),), ((0, 3),))
    assert lab.segments("p.boris") == {
        "a.mp4": [(2, 3.5, "groom"), (8, 10, "groom")],
        "b.mp4": [(0, 2, "groom")],
    }


def test_a_project_can_count_from_the_dates_of_its_videos(lab, export):
    media = {"length": {"C:/lab/a.mp4": 10, "C:/lab/b.mp4": 20}}
    media["media_creation_time"] = {"C:/lab/a.mp4": 1.7e9, "C:/lab/b.mp4": 1.7e9 + 500}
    events = [[1.7e9 + time, "", "groom", "", ""] for time in (8, 502)]
    project = _project(media_info=media, events=events, media_creation_date_as_offset=True)
    expected = {"a.mp4": [(8, 10, "groom")], "b.mp4": [(0, 2, "groom")]}
    assert lab.segments("p.boris", project) == expected


def test_faults_of_a_project_are_named(lab):
    assert "cage 1, event 3" in lab.refusal("p.boris", _project(events=_events(0)[:3]))
    assert "ethogram" in lab.refusal("p.boris", _project(events=[[1, "", "dig", "", ""]]))
    assert "behaviors_conf" in lab.refusal("p.boris", "{}")


def test_a_project_beside_its_export_is_not_added_to_it(lab, export):
    lab.write("p.boris", _project())
    assert lab.segments(".") == AGGREGATED
    lab.write("z.csv", export)
    assert lab.segments(".") == AGGREGATED


def test_an_export_with_an_offset_lacks_the_end_of_its_media(lab, export):
    a, b = lab.read("e.csv", export.replace(",0.0,", ",0.5,")).values()
    assert (a.segments[0].start_seconds, a.scored, b.scored) == (0.5, None, ((0, 19.5),))


def test_an_older_export_that_leaves_out_an_earlier_video_is_refused(lab):
    lab.film("b.mp4", 2)
    header, _, second = lab.sample("boris_aggregated_older.tsv").splitlines()
    assert ".boris project" in lab.refusal("e.tsv", f"{header}\n{second}\n")


def test_events_are_cut_to_the_interval_that_an_export_states(lab, export):
    header, *rows = export.splitlines()
    header += ",Observation interval start,Observation interval stop"
    text = "\n".join([header, *(f"{row},2,9" for row in rows)])
    assert lab.segments("e.csv", text) == {
        "a.mp4": [(2, 3.5, "groom"), (8, 9, "groom")],
        "b.mp4": [],
    }
    assert [video.scored for video in lab.read("e.csv").values()] == [((2, 9),), ()]
