import json

import numpy as np
import pandas as pd
import pytest

import vidspan
from vidspan.study.walking import walk_of
from vidspan.study.zones import read_zones

FPS, SECONDS = 10, 20
TIMES = np.arange(FPS * SECONDS) / FPS
# It rests for 5 s, walks 100 pixels to the right in 10 s, and rests again.
WALKER = np.column_stack([np.clip(10 * TIMES - 40, 10, 110), np.full(len(TIMES), 30)])
SITTER = np.tile([60.0, 70.0], (len(TIMES), 1))
RIGHT = [[60, 0], [128, 0], [128, 96], [60, 96]]


def walk(centres, seen=True, fps=30):
    edges = np.arange(len(centres) + 1) / fps
    return walk_of(edges, centres, np.broadcast_to(seen, len(centres)), 20)


def noise(count, sigma):
    return np.random.default_rng(0).normal(0, sigma, (count, 2))


@pytest.mark.parametrize("fps", [5, 30, 120])
@pytest.mark.parametrize("sigma", [0.3, 1, 3])
def test_jitter_is_no_distance(sigma, fps):
    found = walk(50 + noise(120 * fps, sigma), fps=fps)
    assert (found.steps.sum() < 50, found.still.mean() > 0.97) == (True, True)


@pytest.mark.parametrize("speed", [1, 20, 150])
def test_a_noisy_circle_has_its_length(speed):
    angles = np.arange(3000) / 30 * speed / 100
    centres = 100 * np.column_stack([np.cos(angles), np.sin(angles)]) + noise(3000, 1)
    centres[500] += 300
    assert walk(centres).steps.sum() == pytest.approx(100 * speed, rel=0.05)


def test_a_short_gap_is_bridged_and_a_long_one_is_unknown_whatever_was_filled_in():
    centres, seen = np.column_stack([np.arange(600.0), np.zeros(600)]), np.ones(600, bool)
    seen[100:120] = seen[300:450] = False
    centres[~seen] = 999
    found = walk(centres, seen)
    assert found.times(found.tracked) == ((0, 10), (15, 20))
    assert (found.steps.sum(), found.still.any()) == (pytest.approx(450, rel=0.03), False)


@pytest.fixture
def folder(tmp_path, monkeypatch, flat_video):
    monkeypatch.chdir(tmp_path)
    flat_video(tmp_path / "a.mp4", [0] * len(TIMES), size=(128, 96), fps=FPS)
    (tmp_path / "tracks").mkdir()
    (tmp_path / "zones.json").write_text(json.dumps({"right": RIGHT}))
    write_tracks()
    return tmp_path


def write_tracks(seen=1):
    tables = []
    for name, centres in {"1": WALKER, "2": SITTER}.items():
        x, y = (centres + noise(len(TIMES), 0.3)).T
        columns = {"frame": range(len(TIMES)), "seconds": TIMES, "track": name, "x": x, "y": y}
        tables.append(pd.DataFrame(columns | {"width": 16, "height": 8, "seen": seen}))
    pd.concat(tables).sort_values("frame", kind="stable").to_csv("tracks/a.csv", index=False)


def test_a_recordings_table_and_tracks_need_no_labels(cli, folder):
    (folder / "rows.csv").write_text("video,track,subject\na.mp4,1,ann\na.mp4,2,bob\n")
    flags = "--tracks tracks --movement m.csv --by subject --bin-seconds 10 --pixels-per-cm 2"
    assert cli("summarize", "rows.csv", *flags.split(), "--occupancy", "o.png").status == 0
    table = pd.read_csv("m.csv")
    assert ([*table.subject], {*table.unit}) == (["ann", "ann", "bob", "bob"], {"cm"})
    assert [*table.distance] == pytest.approx([25, 25, 0, 0], abs=1.5)
    assert [*table.mean_speed] == pytest.approx(table.distance / 10, abs=1e-3)
    assert [*table.still_seconds] == pytest.approx([5, 5, 10, 10], abs=0.4)


def test_being_in_a_zone_is_a_bout_and_sitting_on_its_border_is_at_most_one(folder):
    result = vidspan.summarize("a.mp4", tracks="tracks", zones="zones.json")
    walker, sitter = result.rows
    assert (walker["track"], walker["label"], walker["count"]) == ("1", "right", 1)
    assert [walker["total_seconds"], walker["latency_seconds"]] == pytest.approx([10, 10], abs=0.2)
    assert sitter["count"] <= 1
    maps = [axes.images[0].get_array() for axes in result.movement.occupancy().axes[:2]]
    assert [each.sum() for each in maps] == pytest.approx([SECONDS] * 2)
    assert np.unravel_index(maps[1].argmax(), maps[1].shape) == (26, 22)
    assert len(result.movement.plot().axes) == 3


def test_lost_and_unscored_time_count_for_nothing(folder):
    write_tracks(seen=(TIMES < 15).astype(int))
    table = pd.DataFrame({"video": ["a.mp4"], "track": "1", "start": 10, "end": 20})
    options = {"tracks": "tracks", "zones": "zones.json", "from_start": True, "bin_seconds": 5}
    result = vidspan.summarize(recordings=table, **options)
    first, second = result.movement.rows
    assert first["distance"] == pytest.approx(50, abs=3)
    assert (second["distance"], second["still_seconds"], second["tracked_seconds"]) == (
        None,
        None,
        0,
    )
    assert [row["bin_start"] for row in result.rows] == [0]
    assert "for 50.0%" in result.warnings[0] and "no row names: a.mp4 2" in result.warnings[1]


def test_labels_of_the_whole_picture_count_once_beside_each_track_s_movement(folder):
    labels = pd.DataFrame({"video": ["a.mp4"], "start": 1, "end": 3, "label": "chase"})
    result = vidspan.summarize(labels, tracks="tracks")
    assert [(row["track"], row["total_seconds"]) for row in result.rows] == [("", 2)]
    assert [row["track"] for row in result.movement.rows] == ["1", "2"]
    with pytest.raises(vidspan.InputError, match="which of the tracks"):
        vidspan.summarize(labels.assign(subject="ann"), tracks="tracks")


def test_two_subjects_are_never_given_one_track(folder):
    table = pd.DataFrame({"video": "a.mp4", "subject": ["ann", "bob"], "crop": "0,0,128,48"})
    with pytest.raises(vidspan.InputError, match="which of the tracks"):
        vidspan.summarize(table, tracks="tracks")


def test_distance_is_tested_like_any_measure(folder):
    for name in "bc":
        (folder / f"{name}.mp4").write_bytes((folder / "a.mp4").read_bytes())
        (folder / f"tracks/{name}.csv").write_bytes((folder / "tracks/a.csv").read_bytes())
    rows = [
        (f"{v}.mp4", t, t, scale) for v, scale in zip("abc", (1, 2, 4), strict=True) for t in "12"
    ]
    table = pd.DataFrame(rows, columns=["video", "track", "dose", "pixels_per_cm"])
    result = vidspan.summarize(table, by="dose", tracks="tracks", tests=True)
    row = result.tests.rows[0]
    assert (row["label"], row["measure"], row["n"]) == ("[movement]", "distance", 6)
    assert row["effect"] == pytest.approx(-175 / 3, rel=0.03)
    assert result.plot("distance").axes[0].get_ylabel() == "Distance (cm)"


def test_an_arena_has_the_track_and_the_zones_that_lie_in_it(folder):
    zones = [{"name": "z", "points": RIGHT, "arena": "top", "video": "./a.mp4"}]
    (folder / "zones.json").write_text(json.dumps({"zones": zones}))
    places = {"arena": ["top", "bottom"], "crop": ["0,0,128,48", "0,48,128,48"]}
    table = pd.DataFrame({"video": "a.mp4", **places, "pixels_per_cm": [10, 1]})
    result = vidspan.summarize(table, tracks="tracks", zones="zones.json")
    assert [row["distance"] for row in result.movement.rows] == pytest.approx([0, 10], abs=0.3)
    assert [row["arena"] for row in result.rows] == ["top"]


def test_a_track_that_does_not_exist_is_named_and_is_no_zero(cli, folder):
    (folder / "l.csv").write_text("video,track,start,end,label\na.mp4,1,0,1,x\na.mp4,7,0,1,x\n")
    result = cli("summarize", "l.csv", "--tracks", "tracks", "--json")
    assert (result.status, "Unknown track '7'" in result.err) == (1, True)
    assert [row["track"] for row in result.json()["movement"]] == ["1"]


@pytest.mark.parametrize(
    ("zones", "message"),
    [('{"z": [[0, 0], [1, 1]]}', "zone 1, points"), ("x,y", "not JSON"), ("3", "The form is")],
)
def test_a_bad_zones_file_is_refused(folder, zones, message):
    (folder / "zones.json").write_text(zones)
    with pytest.raises(vidspan.InputError, match=message):
        vidspan.summarize("a.mp4", tracks="tracks", zones="zones.json")


@pytest.mark.parametrize(
    ("zones", "message"),
    [
        ({"z": [[0, 0], [9, 0], [0, 9], [9, 9]]}, "'z' crosses itself"),
        ([{"name": "z", "points": RIGHT, "vidoe": "b.mp4"}], "zone 1, vidoe"),
    ],
)
def test_a_zone_that_would_be_measured_wrongly_is_refused(tmp_path, zones, message):
    (tmp_path / "zones.json").write_text(json.dumps(zones))
    with pytest.raises(vidspan.InputError, match=message):
        read_zones(tmp_path / "zones.json")


RING = [[0, 0], [9, 0], [9, 9], [0, 9], [0, 0], [3, 3], [3, 6], [6, 6], [6, 3], [3, 3]]


@pytest.mark.parametrize("zones", [{"zones": {"z": RING}}, [{"name": "z", "polygon": RING}]])
def test_zones_as_people_type_them(tmp_path, zones):
    (tmp_path / "zones.json").write_text(json.dumps(zones))
    (zone,) = read_zones(tmp_path / "zones.json")
    assert (zone.name, [*map(list, zone.points)]) == ("z", RING)


@pytest.mark.parametrize("fps", [10, 25, 60])
def test_curves_and_turns_are_not_cut_short(fps):
    times = np.arange(20 * fps) / fps
    circling = 15 * np.column_stack([np.cos(3 * times), np.sin(3 * times)])
    assert walk(circling, fps=fps).steps.sum() == pytest.approx(900, rel=0.02)
    pacing = np.column_stack([200 * np.abs(times / 4 % 2 - 1), 0 * times])
    assert walk(pacing, fps=fps).steps.sum() == pytest.approx(1000, rel=0.04)


@pytest.mark.parametrize("fps", [5, 25])
def test_jitter_does_not_make_a_slow_walk_pass_for_rest(fps):
    times = np.arange(40 * fps) / fps
    found = walk(np.column_stack([4 * times.clip(0, 20), 0 * times]) + noise(40 * fps, 1), fps=fps)
    assert found.still.sum() / fps == pytest.approx(20, abs=2)
