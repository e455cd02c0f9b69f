"""What a study keeps of its labels, as a summary and as training see it."""

import gzip
import json
import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidspan
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.labels.writers.table import video_name, write_table


def observation(videos, *bouts, **fields):
    """A bout is a subject, a behaviour and one or two times."""
    events = [[time, who, what, "", ""] for who, what, *times in bouts for time in times]
    media = {"file": {"1": [*videos]}, "media_info": {"length": videos}}
    return {"type": "MEDIA", **media, "events": sorted(events), **fields}


def project(subjects=("f",), states=("groom", "rest"), **observations):
    ethogram = {code: {"code": code, "type": "State event"} for code in states}
    return json.dumps(
        {
            "subjects_conf": {name: {"name": name} for name in subjects},
            "behaviors_conf": ethogram | {"bite": {"code": "bite", "type": "Point event"}},
            "observations": observations,
        }
    )


def figures(labels, label, *columns, **options):
    rows = vidspan.summarize(labels, label=label, **options).rows
    return [tuple(row[column] for column in columns) for row in rows]


TWO, A, B = {"a.mp4": 12, "b.mp4": 12}, {"a.mp4": 12}, {"b.mp4": 12}


def test_latencies_bins_and_bouts_run_across_the_joins(lab):
    bouts = ("f", "rest", 10, 14), ("f", "groom", 15, 18)
    path = lab.write("p.boris", project(one=observation(TWO, *bouts)))
    assert figures(path, "groom", "latency_seconds", "scored_seconds", by="subject") == [(15, 24)]
    assert figures(path, "rest", "count", "total_seconds") == [(1, 4)]
    assert figures(path, "rest", "total_seconds", bin_seconds=11) == [(1,), (3,), (0,)]


def test_an_export_needs_none_of_its_videos_to_keep_its_clock(lab):
    lines = ["Observation id,x", "Player #1,a.mp4", "Player #1,b.mp4", "Time offset (s),0"]
    lines += [
        "variable,value",
        "dose,5",
        "Time,Media file path,Total length,Subject,Behavior,Status",
    ]
    lines += ["50,a.mp4,200,f,pose,START", "130,b.mp4,200,f,pose,STOP", "150,b.mp4,200,f,nip,POINT"]
    path = lab.write("e.csv", "\n".join(lines))
    columns = "dose", "count", "latency_seconds", "scored_seconds"
    assert figures(path, ["pose", "nip"], *columns) == [("5", 1, 50, 200), ("5", 1, 150, 200)]
    with pytest.raises(vidspan.InputError, match="--videos"):
        write_table(lab.root / "t.csv", lab.root / "t.csv", lab.study("e.csv"))


def test_an_export_of_the_observed_events_has_the_latency_of_its_project(lab):
    path = lab.write("e.csv", lab.sample("boris_tabular.csv").replace("60.000", "40.000"))
    assert figures(path, "dig", "latency_seconds", "scored_seconds") == [(5, 60)]


@pytest.fixture
def two_raters(lab):
    first, second = observation(A, ("f", "groom", 2, 6)), observation(A, ("f", "groom", 3, 8))
    return lab.write("p.boris", project(first=first, second=second))


@pytest.mark.parametrize("by", [(), "subject", "video"])
def test_two_raters_are_never_added_up(two_raters, by):
    rows = figures(two_raters, "groom", "rater", "total_seconds", by=by)
    assert rows == [("first", 4), ("second", 5)]


def test_a_model_learns_what_raters_agree_on_or_what_one_says(lab, two_raters, capsys):
    assert lab.segments("p.boris") == {"a.mp4": [(3, 6, "groom")]}
    assert lab.read("p.boris")["a.mp4"].scored == ((0, 2), (3, 6), (8, math.inf))
    assert "3.0 s in all" in capsys.readouterr().err
    assert lab.segments("p.boris", rater="second") == {"a.mp4": [(3, 8, "groom")]}
    assert "Did you mean 'second'?" in lab.refusal("p.boris", rater="secnd")


def test_the_raters_of_one_file_can_be_compared(lab, two_raters):
    result = vidspan.summarize(two_raters, label="groom", agreement=lab.root / "agreement.csv")
    (row,) = result.agreement.rows
    assert (row["seconds_in_first"], row["seconds_in_second"], row["seconds_in_both"]) == (4, 5, 3)


def test_a_table_names_its_raters_in_a_column(lab):
    rows = "a.mp4,Ann,2,6,groom\na.mp4,Bob,3,8,groom\na.mp4,,0,10,[scored]\nb.mp4,Ann,0,1,groom\n"
    path = lab.write("t.csv", "video,Observer,start,end,label,drug\n" + rows.replace("\n", ",x\n"))
    assert figures(path, "groom", "rater", "total_seconds", by="drug") == [("Ann", 5), ("Bob", 5)]
    assert lab.segments("t.csv", rater="bob") == {"a.mp4": [(3, 8, "groom")]}


def test_raters_of_whole_videos_leave_a_disputed_class_unknown(lab):
    text = "video,rater,label\na.mp4,ann,x\na.mp4,ann,y\na.mp4,bob,x\n"
    (video,) = lab.read("t.csv", text).values()
    assert (video.labels, [name for name, _ in video.unknown]) == (("x",), ["y"])


def test_each_focal_subject_has_its_own_scored_time(lab):
    focal = {
        "f": observation(A, ("f", "groom", 2, 3), **{"observation time interval": [0, 4]}),
        "m": observation(A, ("m", "groom", 6, 7), **{"observation time interval": [0, 10]}),
    }
    path = lab.write("p.boris", project(("f", "m"), **focal))
    assert figures(path, "groom", "subject", "scored_seconds") == [("f", 4), ("m", 10)]
    # Nobody watched the female after 4 s, so she may have groomed.
    assert dict(lab.read("p.boris")["a.mp4"].unknown)["groom"] == ((4, 6), (7, 10))
    assert lab.read("p.boris", tier=("f",))["a.mp4"].scored == ((0, 4),)


def test_an_empty_observation_has_zeros_and_does_not_train(lab):
    busy = observation(A, ("f", "groom", 2, 6))
    path = lab.write("p.boris", project(busy=busy, still=observation(B)))
    result = vidspan.summarize(path, label="groom")
    assert [row["total_seconds"] for row in result.rows] == [4, 0]
    assert "b.mp4" in result.warnings[0]
    assert [*lab.read("p.boris")] == ["a.mp4"]


def test_only_a_subject_that_is_a_role_gets_zeros_where_it_did_nothing(lab):
    pair = observation(A, ("f", "groom", 2, 6), ("m", "groom", 1, 2))
    single = observation(B, ("m", "groom", 1, 2))
    path = lab.write("p.boris", project(("f", "m"), pair=pair, single=single))
    assert figures(path, "groom", "recordings", by="subject") == [(2,), (2,)]
    path = lab.write("p.boris", project(("f", "m", "other"), pair=pair, single=single))
    assert figures(path, "groom", "recordings", by="subject") == [(1,), (2,)]


def test_a_recordings_table_gives_zeros_to_an_idle_subject_and_times_to_each_video(lab):
    path = lab.write("p.boris", project(("f", "m"), one=observation(TWO, ("f", "groom", 2, 16))))
    table = lab.write("r.csv", "video,subject,start,end\na.mp4,f,4,\nb.mp4,f,0,3\na.mp4,m,,\n")
    rows = figures(path, "groom", "subject", "total_seconds", "count", recordings=table)
    assert rows == [("f", 11, 1), ("m", 0, 0)]


def test_variables_modifiers_and_comments_are_columns(lab):
    one = observation(A, independent_variables={"Treatment": "drug", "age": 3})
    one["events"] = [[2, "f", "groom", "head|slow", "=1+1"], [6, "f", "groom", "head|slow", "end"]]
    one["events"] += [[7, "f", "bite", "", ""]]
    other = observation(B, ("f", "groom", 2, 9), independent_variables={"Treatment": "saline"})
    path = lab.write("p.boris", project(one=one, other=other))
    rows = figures(path, "groom", "Treatment", "total_seconds", by="treatment")
    assert rows == [("drug", 4), ("saline", 7)]
    assert figures(path, "groom", "modifiers", "count", by="modifiers")[1] == ("head|slow", 1)
    write_table(lab.root / "t.csv", lab.root / "t.csv", lab.study("p.boris"))
    bout, point = lab.study("t.csv").observations[0].recordings[0].events
    assert {"modifiers": "head|slow", "comment": "=1+1; end"}.items() <= dict(bout.columns).items()
    assert (point.is_point, point.start_seconds, "comment" in dict(point.columns)) == (1, 7, False)


def test_a_class_outside_an_ethogram_has_no_row_and_no_negatives(lab):
    lab.write("one.boris", project(one=observation(A, ("f", "groom", 2, 6))))
    lab.write("two.boris", project(states=["dig"], two=observation(B, ("f", "dig", 2, 6))))
    assert figures(lab.root, "groom", "video") == [("a.mp4",)]
    assert [[*dict(v.unknown)] for v in lab.read(".").values()] == [["dig"], ["groom", "rest"]]


@pytest.mark.parametrize(
    ("times", "interval", "scored"),
    [
        ((5, 10, 20, 30), [0, 0], ((0, 30),)),
        ((5, 10, 500, 510), [0, 0], None),
        ((5, 10, 590, 595), [0, 0], None),
        ((5, 10, 20, 30), [0, 600], ((0, 600),)),
    ],
)
def test_what_follows_the_last_event_trains_only_if_it_was_coded(lab, times, interval, scored):
    fields = {"observation time interval": interval}
    one = observation({"a.mp4": 600}, ("f", "groom", *times), **fields)
    warnings = []
    (video,) = read_labels(path := lab.write("p.boris", project(one=one)), warnings=warnings)
    assert (video.scored, len(warnings)) == (scored, scored == ((0, 30),))
    assert figures(path, "groom", "scored_seconds") == [(600,)]


def test_scan_sampling_scores_only_the_scans(lab):
    scans = ("f", "bite", 0, 10.2, 30)
    one = observation({"a.mp4": 40}, scans, media_scan_sampling_duration=10)
    path = lab.write("p.boris", project(one=one))
    scored = (0, 0.25), (9.95, 10.45), (19.75, 20.25), (29.75, 30.25)
    assert lab.read("p.boris")["a.mp4"].scored == scored
    assert figures(path, "bite", "count", "share") == [(3, 0.75)]


def test_an_unpaired_state_costs_only_its_observation(lab, cli):
    good, slip = observation(A, ("f", "groom", 2, 6)), observation(B, ("f", "rest", 3))
    packed = gzip.compress(project(good=good, slip=slip).encode())
    done = cli("summarize", lab.write("p.boris.gz", packed), "--label", "groom", "--json")
    assert (done.status, [row["total_seconds"] for row in done.json()["rows"]]) == (1, [4])
    assert "observation slip" in done.json()["failed"][0]
    assert [*lab.read(".")] == ["a.mp4"]
    assert "unpacked" in lab.refusal("p.boris.gz", packed[:-20])


def test_names_stay_apart_only_where_an_ethogram_lists_both(lab):
    bouts = ("f", "groom", 1, 2), ("F", "Groom", 3, 4)
    lab.write("p.boris", project(states=["groom", "Groom"], one=observation(A, *bouts)))
    (video,) = lab.read("p.boris").values()
    assert (video.labels, len(video.columns)) == (("Groom", "groom"), 1)
    table = (
        "video,label,group\na.mp4,Groom,M 1\nb.mp4,groom ,m1\nc.mp4,\uff47room,m1\nd.mp4,groom,m1\n"
    )
    assert {(v.labels, v.group) for v in lab.read("t.csv", table).values()} == {(("groom",), "m1")}
    assert len({*lab.labels("t.csv", columns="names=exact").values()}) == 3
    assert {v.labels for v in read_labels(lab.root / "t.csv", classes=["GROOM"])} == {("GROOM",)}


def test_two_cameras_on_one_scene_count_once(lab):
    path, read = lab.write("t.eaf", lab.sample("elan.eaf")), ReadOptions(tier=("gesture",))
    table = lab.write("r.csv", "video,day\nfront 1.mp4,1\nside.mp4,1\n")
    assert figures(path, (), "count", read=read) == [(1,), (1,)]
    assert figures(path, (), "count", read=read, recordings=table, by="day") == [(1,)]


def test_unfamiliar_recordings_are_marked_in_every_row_that_counts_them(lab):
    rows = "a.mp4,1,2,x,1,true\nb.mp4,1,2,x,1,false\nc.mp4,1,2,x,2,false\n"
    path = lab.write("t.csv", "video,start,end,label,day,unfamiliar\n" + rows)
    assert figures(path, "x", "unfamiliar", by="day") == [(True,), (False,)]
    assert "a.mp4" in vidspan.summarize(path).warnings[-1]


def test_a_table_beside_its_videos_names_them_so_that_the_study_can_move(tmp_path):
    video, table = tmp_path / "videos" / "a.mp4", tmp_path / "labels" / "t.csv"
    assert video_name(video, table, climb=True) == "../videos/a.mp4"


times = st.lists(st.integers(0, 24), min_size=2, max_size=2, unique=True).map(sorted)
bouts = st.dictionaries(
    st.tuples(st.sampled_from(["f", "m", ""]), st.sampled_from(["groom", "rest", "bite"])),
    times,
    min_size=1,
)
codings = st.tuples(st.sampled_from([TWO, {"c.mp4": 24}]), bouts, st.just([0, 0]) | times)


@settings(max_examples=60)
@given(st.lists(codings, min_size=1, max_size=3))
def test_a_written_table_trains_and_summarises_as_its_project(shared_lab, given):
    lab, observations = shared_lab, {}
    for name, seconds in ("a.mp4", 12), ("b.mp4", 12), ("c.mp4", 24):
        if not (lab.root / name).exists():
            lab.film(name, seconds)
    for number, (videos, own, (since, until)) in enumerate(given):
        fields = {"observation time interval": [since, until or 24]}
        events = ((*key, *value) for key, value in own.items())
        observations[f"o{number}"] = observation(videos, *events, **fields)
    path = lab.write("p.boris", project(("f", "m"), **observations))
    write_table(table := lab.root / "t.csv", table, lab.study("p.boris"))

    def summary(labels):
        columns = "label", "total_seconds", "count", "latency_seconds", "scored_seconds"
        rows = vidspan.summarize(labels, label=["groom", "bite"]).rows
        return sorted(repr([row.get("subject", ""), *map(row.get, columns)]) for row in rows)

    assert summary(table) == summary(path)
    assert lab.segments("t.csv") == lab.segments("p.boris")


def test_the_table_of_a_project_gives_its_summary_and_trains_alike(lab):
    def variables(group):
        return {"independent_variables": {"Group": group, "Duration": 5}}

    lab.film("a.mp4", 30)
    lab.film("b.mp4", 12, shade=99)
    stopped = observation({"a.mp4": 30}, ("f", "groom", 2, 6), **variables("drug"))
    path = lab.write("p.boris", project(a=stopped, b=observation(B, **variables("saline"))))
    write_table(table := lab.root / "t.csv", table, lab.study("p.boris"))
    for labels in path, table:
        found = figures(labels, "groom", "Group", "total_seconds", "scored_seconds", by="Group")
        assert found == [("drug", 4, 30), ("saline", 0, 12)]
        [video] = read_labels(labels)
        assert (video.name, video.group, video.scored[0]) == ("a.mp4", "f", (0, 6))


def test_observations_whose_videos_have_the_same_names_are_different_groups(lab):
    days = {
        day: observation({f"{day}/1.mp4": 12, f"{day}/2.mp4": 12}, ("", "groom", 2, 20))
        for day in ("mon", "tue")
    }
    first, second, third, fourth = (v.group for v in lab.read("p.boris", project(**days)).values())
    assert first == second != third == fourth


@pytest.mark.parametrize("column", ["Rater ID", "Scored by", "Animal", "subject_id"])
def test_two_raters_or_animals_are_apart_under_their_columns_usual_names(lab, column):
    path = lab.write("t.csv", f"video,{column},start,end,label\na.mp4,x,1,4,dig\na.mp4,y,3,8,dig")
    assert figures(path, "dig", column, "total_seconds") == [("x", 3), ("y", 5)]


def test_two_point_events_are_no_evenly_spaced_samples(lab):
    assert "point=NAME" in lab.refusal("a.csv", "time,behavior\n1.5,bite\n9,jump\n")


def test_a_video_whose_events_all_come_after_its_end_gets_no_zeros(lab):
    lab.film("a.mp4", 12)
    lab.film("b.mp4", 12)
    table = "video,start,end,label\na.mp4,00:02:00,00:05:00,dig\nb.mp4,2,5,dig"
    summary = vidspan.summarize(lab.write("t.csv", table))
    assert [(row["video"], row["total_seconds"]) for row in summary.rows] == [("b.mp4", 3)]
    assert "row 2" in summary.failed[0] and "minutes for hours" in summary.failed[0]
