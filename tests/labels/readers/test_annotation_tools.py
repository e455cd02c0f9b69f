"""Exports of ELAN, VIA and Label Studio."""

import csv
import io
import json

import pytest


@pytest.mark.parametrize(
    ("sample", "option"),
    [
        ("elan.eaf", "--tier: hand, gesture, phase."),
        ("elan.txt", "--tier: speech, gaze@A, gaze@B."),
        ("via_all.csv", "--tier: activity, place."),
        ("label_studio.json", "--label-fps"),
        ("label_studio_min.json", "--label-fps"),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(lab, cli, sample, option):
    result = cli("check", lab.write(sample, lab.sample(sample)))
    assert result.status == 2
    assert option in result.err


@pytest.mark.parametrize(
    ("tiers", "expected"),
    [
        (("gesture",), [(1, 3, "wave")]),
        (("hand",), [(1, 3, "left")]),
        (("phase",), [(1, 2, "raise"), (2, 3, "lower")]),
        (("hand", "g*"), [(1, 3, "left"), (1, 3, "wave")]),
    ],
)
def test_elan_tiers_label_every_linked_video(lab, tiers, expected):
    lab.touch("front 1.mp4", "side.mp4")
    assert lab.segments("t.eaf", lab.sample("elan.eaf"), tier=tiers) == {
        "front 1.mp4": expected,
        "side.mp4": [(start + 0.5, end + 0.5, label) for start, end, label in expected],
    }
    assert {video.group for video in lab.read("t.eaf", tier=tiers).values()} == {"front 1"}


def test_elan_mistakes(lab, capsys):
    text = lab.sample("elan.eaf")
    assert "Did you mean 'gesture'?" in lab.refusal("t.eaf", text, tier=("gestrue",))
    lab.read("t.eaf", tier=("gesture",))
    assert "without a value: t.eaf, tier gesture, annotation a2" in capsys.readouterr().err
    assert "not valid XML" in lab.refusal("t.eaf", text[:-40])
    untimed = text.replace(' TIME_VALUE="1000"', "")
    assert "a1: it has no time" in lab.left_out("t.eaf", untimed, tier=("gesture",))


def test_elan_text_labels_the_video_of_its_own_name(lab):
    lab.touch("talk.mov")
    found = lab.segments("talk.txt", lab.sample("elan.txt"), tier=("gaze@*",))
    assert found == {"talk.mov": [(1, 2.5, "away"), (3, 3.25, "down")]}


@pytest.mark.parametrize(
    "row",
    [
        "gaze\t\t00:00:01.000\t1.0\t00:00:02.500\t2.5\t00:00:01.500\t1.5\taway",
        "gaze\t1.0\t2.5\t1.5\taway",
        "gaze\tA\t1000\t2500\taway",
    ],
)
def test_elan_text_in_other_layouts(lab, row):
    lab.touch("talk.mov")
    assert lab.segments("talk.txt", row) == {"talk.mov": [(1, 2.5, "away")]}


def test_via_segments(lab):
    found = lab.segments("v.csv", lab.sample("via_segments.csv"))
    assert found == {"a.mp4": [(0.5, 2.25, "walk")], "b.mp4": [(1, 2, "run")]}


def test_via_segments_edited_by_hand(lab):
    text = (
        "metadata_id,file_list,temporal_segment_start,temporal_segment_end,metadata\n"
        r'1_a,a.mp4,1.5,2,"{\"activity\": \"walk\"}"'
    )
    assert lab.segments("v.csv", text) == {"a.mp4": [(1.5, 2, "walk")]}


def test_via_attributes_label_segments_or_whole_videos(lab):
    found = lab.segments("v.csv", lab.sample("via_all.csv"), tier=("activity",))
    assert found == {"a.mp4": [(1, 2, "talk"), (1, 2, "walk"), (4.75, 5.25, "talk")]}
    video = lab.read("v.csv", tier=("place",))["a.mp4"]
    assert (video.labels, video.segments) == (("yard",), None)
    assert "one kind or the other" in lab.refusal("v.csv", tier=("*",))


def test_label_studio_frames_count_from_one_and_include_the_last(lab, capsys):
    lab.touch("clips/a 1.MP4", "b.mp4")
    found = lab.segments("s.json", lab.sample("label_studio.json"), label_fps=10)
    assert found == {"b.mp4": [], "clips/a 1.MP4": [(0, 1, "high serve"), (2, 2.1, "bounce")]}
    assert "skipped or not annotated: s.json, task 3" in capsys.readouterr().err


def test_label_studio_minimal_export(lab):
    found = lab.segments("s.json", lab.sample("label_studio_min.json"), label_fps=10)
    assert found == {"a.mp4": [(1, 2, "serve")]}


def test_label_studio_frame_rate_comes_from_the_project(lab):
    text = lab.sample("label_studio_webhook.json")
    assert lab.segments("s.json", text) == {"a.mp4": [(1, 2, "serve")]}
    assert lab.segments("s.json", label_fps=10) == {"a.mp4": [(0.5, 1, "serve")]}


@pytest.mark.parametrize(
    "task",
    [
        {"video": "a.mp4", "annotation_id": 1, "id": 1, "created_at": "2025", "sport": "golf"},
        {"data": {"url": "a.mp4"}, "annotations": [{"result": [{"value": {"choices": ["golf"]}}]}]},
    ],
)
def test_label_studio_choices_label_whole_videos(lab, task):
    video = lab.read("s.json", json.dumps([task]))["a.mp4"]
    assert (video.labels, video.segments) == (("golf",), None)


def test_other_json_is_refused_with_advice(lab):
    assert "make a table" in lab.refusal("s.json", '{"videos": []}')
    assert "not valid JSON" in lab.refusal("s.json", lab.sample("label_studio.json")[:-9])


def test_label_studio_frame_rate_comes_from_the_task_and_never_the_video(lab):
    lab.film("a.mp4", 3)
    text = lab.sample("label_studio_min.json")
    assert "--label-fps" in lab.refusal("s.json", text)
    found = lab.segments("s.json", text.replace('"id": 1', '"id": 1, "fps": 10'))
    assert found == {"a.mp4": [(1, 2, "serve")]}


@pytest.mark.parametrize("dropped", ["", "Time_Relative_sf", "Duration_sf"])
def test_observer_events_label_the_video_of_their_observation(lab, dropped):
    lab.touch("cage 1.mp4")
    text = lab.sample("observer.txt").replace(dropped or "?", "Other")
    expected = {"cage 1.mp4": [(1.5, 3.5, "groom"), (1.75, 2.25, "jump")]}
    assert lab.segments("o.txt", text) == expected
    assert lab.labels("o.txt", modifiers=True, tier=("ann",)) == {"cage 1.mp4": ("groom (head)",)}


def test_an_observer_state_without_its_stop_needs_a_duration(lab):
    text = "\n".join(lab.sample("observer.txt").splitlines()[:2])
    assert lab.segments("o.txt", text) == {"cage 1": [(1.5, 3.5, "groom")]}
    assert "has no STOP" in lab.refusal("o.txt", text.replace("Duration_sf", "Other"))


def test_elan_milliseconds_with_a_decimal_point_are_not_seconds(lab):
    assert "seconds or milliseconds" in lab.refusal("talk.txt", "gaze\tA\t1000.0\t2500.0\taway")


def test_label_studio_regions_in_seconds_need_no_rate(lab):
    result = [{"value": {"start": 1.5, "end": 2, "labels": ["serve"]}}]
    task = {"data": {"video": "a.mp4"}, "annotations": [{"result": result}]}
    assert lab.segments("s.json", json.dumps([task])) == {"a.mp4": [(1.5, 2, "serve")]}


def test_an_elan_export_of_several_files_labels_each_ones_video(lab):
    lab.touch("a.mp4", "b.mp4")
    rows = "gaze\tA\t1000\t2500\taway\ta.eaf\ngaze\tA\t3000\t4000\tdown\tb.eaf\n"
    assert lab.segments("t.txt", rows) == {"a.mp4": [(1, 2.5, "away")], "b.mp4": [(3, 4, "down")]}


def test_a_tier_with_brackets_in_its_name_is_no_pattern(lab):
    rows = "hand [left]\tA\t1000\t2500\tup\nfoot\tA\t1000\t2500\tdown\n"
    assert lab.labels("t.txt", rows, tier=("hand [left]",)) == {"t": ("up",)}


def test_observer_milliseconds_in_a_column_of_their_own(lab):
    text = "Time_Relative_hms;Time_Relative_f;Behavior;Event_Type\n00:00:02;250;jump;Point\n"
    assert lab.segments("o.txt", text) == {"o": [(2, 2.5, "jump")]}


def test_via_options_whose_names_a_spreadsheet_garbled_are_no_classes(lab):
    resaved = io.StringIO()
    csv.writer(resaved).writerows(csv.reader(lab.sample("via_all.csv").splitlines()))
    assert "Export it again from VIA" in lab.refusal("v.csv", resaved.getvalue(), tier=("1",))
