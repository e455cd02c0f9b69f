"""Whatever `convert` writes reads back as the same study."""

import json
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vidspan
from vidspan.labels.model import RATERS
from vidspan.labels.readers import read_study
from vidspan.labels.stretches import intersect

FORMATS = pytest.mark.parametrize("suffix", [".csv", ".boris", ".eaf"])
TABLES = {
    "subjects": """video,subject,sex,day,start,end,label,modifiers,comment,source
a.mp4,m1,m,3,1,2.5,groom,head|slow,"a <b> & ""c"" {""d"": 1}",
a.mp4,m1,m,3,2.5,4,groom,,,model
a.mp4,m1,m,3,3,3,jump,,high,
a.mp4,f1,f,3,2,6,groom,body,,
a.mp4,f1,f,3,0,8,[scored],,,
b.mp4,m1,m,4,,,,,,
""",
    "arenas and tracks": """video,arena,crop,track,split,group,own_group,start,end,label,score
a.mp4,left,0 0 8 8,1,train,g1,drug,1,2,dig,0.5
a.mp4,left,0 0 8 8,2,train,g1,drug,1,3,=dig,0.6
a.mp4,left,0 0 8 8,2,train,g1,drug,2,4,dig,0.7
a.mp4,right,8 0 8 8,1,test,g2,saline,5,6,dig,0.8
a.mp4,right,8 0 8 8,1,test,g2,saline,7,9,[unscored] dig,
""",
    "raters": """video,rater,start,end,label,source
a.mp4,Ann,1,2,dig,
a.mp4,Bo,1,3,dig,
a.mp4,Bo,5,10,[unscored],uncoded
""",
    "videos in turn": """video,observation,observation_offset,start,end,label
a.mp4,night,0,1,2,dig
b.mp4,night,10,3,4,dig
b.mp4,night,10,8,10,[unscored]
""",
    "animals": "video,animal,start,end,label\na.mp4,r1,1,2,dig\na.mp4,r2,1,3,dig\n",
}


def said(path):
    """Each recording, by video. A subject that only repeats another column is left out."""
    found = []
    for observation in read_study(path, by_name=True).observations:
        for video, each in observation.by_video():
            columns = dict(each.columns)
            if columns.get("subject") == columns.get("animal"):
                columns.pop("subject", None)
            facts = {k: v for k, v in columns.items() if k not in RATERS}
            events = [
                (e.start_seconds, e.end_seconds, e.label, e.is_point, dict(e.columns) | columns)
                for e in each.events
            ]
            for event in events:
                event[4].pop("subject", None)
            scored, coded = (intersect(times, [(0, 10)]) for times in (each.scored, each.coded))
            unknown = {name: intersect(times, scored) for name, times in each.unknown.items()}
            place = video.path.name, observation.rater, each.arena, each.track, each.subject
            more = video.offset_seconds, each.crop, each.split, each.group
            found.append((str(place[:4]), facts, more, events, scored, coded, unknown))
    return sorted(found, key=lambda each: (each[0], sorted(each[1].items())))


@pytest.fixture
def filmed(lab):
    for name in "a.mp4", "b.mp4":
        lab.film(name, 10)
    return lab


@FORMATS
@pytest.mark.parametrize("name", TABLES)
def test_labels_subjects_and_variables_read_back(filmed, name, suffix):
    table, out = filmed.write("t.csv", TABLES[name]), filmed.root / "out" / f"labels{suffix}"
    assert not vidspan.convert(table, out).failed
    assert said(out) == said(table)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 8), st.integers(0, 2), st.sampled_from("ab")), max_size=6))
@FORMATS
def test_any_events_cover_the_same_time(shared_lab, suffix, events):
    if not (shared_lab.root / "a.mp4").exists():
        shared_lab.film("a.mp4", 10)
    rows = [f"a.mp4,{start},{start + length},{label}\n" for start, length, label in events]
    table = shared_lab.write("t.csv", "video,start,end,label\na.mp4,,,\n" + "".join(rows))
    vidspan.convert(table, out := shared_lab.root / f"out{suffix}")
    ((*_, back, _, _, _),) = said(out)
    for label in "ab":
        wanted = [(start, start + length) for start, length, name in events if name == label]
        found = [(start, end) for start, end, name, *_ in back if name == label]
        assert intersect(found, [(0, 10)]) == intersect(wanted, [(0, 10)])


def test_a_project_declares_all_that_its_events_use(filmed):
    vidspan.convert(filmed.write("t.csv", TABLES["subjects"]), out := filmed.root / "p.boris")
    project = json.loads(out.read_bytes())
    ethogram = {each["code"]: each for each in project["behaviors_conf"].values()}
    assert ethogram["jump"]["type"] == "Point event"
    sets = [each["values"] for each in ethogram["groom"]["modifiers"].values()]
    assert sets == [["body", "head"], ["slow"]]
    assert [2.0, "f1", "groom", "body|None", ""] in project["observations"]["a"]["events"]
    assert project["observations"]["b"]["independent_variables"] == {"sex": "m", "day": "4"}
    assert [each["name"] for each in project["subjects_conf"].values()] == ["m1", "f1"]


def test_no_annotations_of_a_tier_overlap(filmed):
    vidspan.convert(filmed.write("t.csv", TABLES["arenas and tracks"]), filmed.root / "a.eaf")
    root = ElementTree.parse(filmed.root / "a.eaf").getroot()
    slots = {
        each.get("TIME_SLOT_ID"): int(each.get("TIME_VALUE")) for each in root.iter("TIME_SLOT")
    }
    for tier in root.iter("TIER"):
        aligned = tier.iter("ALIGNABLE_ANNOTATION")
        times = [slots[each.get(f"TIME_SLOT_REF{n}")] for each in aligned for n in (1, 2)]
        assert times == sorted(times)
    assert len(slots) == 2 * len([*root.iter("ALIGNABLE_ANNOTATION")]) == 10


def test_the_command_names_what_it_leaves_out_and_keeps_its_input(filmed, cli):
    table = filmed.write("t.csv", "video,start,end,label\na.mp4,1,2,dig\nb.mp4,3,,dig\n")
    done = cli("convert", table, "--out", filmed.root / "out.boris", "--json")
    assert done.status == 1 and "row 3" in done.json()["failed"][0]
    assert "also an input" in cli("convert", table, "--out", table, "--overwrite").err
    assert "must end in" in cli("convert", table, "--out", filmed.root / "o.txt").err


def test_labels_of_whole_videos_last_for_all_of_them(filmed):
    table = filmed.write("t.csv", "video,label\na.mp4,dig\nb.mp4,rear\n")
    result = vidspan.convert(table, filmed.root / "o.eaf")
    assert [file.name for file in result.files] == ["a.eaf", "b.eaf"]
    assert filmed.segments("o.eaf") == {"a.mp4": [(0, 10, "dig")], "b.mp4": [(0, 10, "rear")]}
    assert list(result.to_pandas().label) == ["dig", "rear"] and result.plot().axes


@FORMATS
@pytest.mark.parametrize("name", ["subjects", "arenas and tracks", "raters", "animals"])
def test_segments_need_no_videos(lab, name, suffix):
    table, out = lab.write("t.csv", TABLES[name]), lab.root / "out" / f"labels{suffix}"
    vidspan.convert(table, out)
    assert said(out) == said(table)


def test_a_video_that_turns_up_later_is_coded_to_its_end(lab):
    vidspan.convert(lab.write("t.csv", TABLES["animals"]), lab.root / "o.boris")
    lab.film("a.mp4", 30)
    assert lab.read("o.boris")["a.mp4"].scored is None


@pytest.mark.parametrize("name", ["o.boris", "o.eaf"])
def test_a_missing_video_is_named_where_its_length_is_needed(lab, name):
    with pytest.raises(vidspan.InputError, match=r"gone\.mp4.*--videos"):
        vidspan.convert(lab.write("t.csv", "video,label\ngone.mp4,dig\n"), lab.root / name)
    assert not (lab.root / name).exists()


@FORMATS
def test_a_class_that_never_occurs_is_kept(filmed, suffix):
    project = json.loads(filmed.sample("project.boris"))
    project["behaviors_conf"]["1"] = {"code": "rare", "type": "State event"}
    given = filmed.write("p.boris", json.dumps(project))
    vidspan.convert(given, out := filmed.root / f"out{suffix}")
    assert sorted(read_study(out).classes) == ["dig", "rare"] and said(out) == said(given)
