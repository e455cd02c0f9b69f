from vidspan.labels.labelled import amount_of, user_columns, values_of
from vidspan.labels.readers import ReadOptions, read_labels
from vidspan.labels.readers.recordings import read_recordings
from vidspan.labels.writers.table import write_table

TABLE = """video,Track,sex,start,end,label
a.mp4,0,m,1,2,sing
a.mp4,1,f,1,4,walk
a.mp4,0.0,m,5,6,walk
a.mp4,,,0,9,[scored]
"""


def read(lab, text, **options):
    return read_labels(lab.write("t.csv", text), ReadOptions(**options))


def segments(video):
    return [(each.start_seconds, each.label) for each in video.segments]


def test_each_track_has_its_own_labels_and_columns(lab):
    male, female = videos = read(lab, TABLE)
    assert (segments(male), segments(female)) == ([(1, "sing"), (5, "walk")], [(1, "walk")])
    assert male.scored == female.scored == ((0, 9),)
    assert male.key != female.key and female.name == "a.mp4 [track 1]"
    assert values_of(videos, "track") == ["0", "1"] and amount_of(videos) == "2 tracks of 1 video"
    assert user_columns(videos)[1] == {"track": "1", "sex": "f"}


def test_a_label_without_a_track_is_left_out_and_is_no_background(lab):
    male, female, stray = read(lab, TABLE + "a.mp4,,,7,8,sing\n")
    assert "names no track" in stray.fault and stray.origin == "t.csv, row 6"
    assert male.scored == female.scored == ((0, 7), (8, 9))


def test_arenas_may_use_the_same_track_names(lab):
    rows = [f"a.mp4,{arena},{track},dig" for arena in ("l,0 0 8 8", "r,8 0 8 8") for track in "12"]
    videos = read(lab, "\n".join(["video,arena,crop,track,label", *rows]))
    assert [video.key.part for video in videos] == [f"{a}, track {t}" for a in "lr" for t in "12"]


def test_tracks_survive_writing(lab):
    write_table(out := lab.root / "out.csv", out, lab.study("t.csv", TABLE))
    again = read_labels(out)
    assert [(v.track, segments(v), v.scored) for v in again] == [
        (v.track, segments(v), v.scored) for v in read(lab, TABLE)
    ]


def test_tracks_numbered_0_and_1_are_no_class_in_rows_of_frames(lab):
    lab.film("a.mp4", 1)
    rows = [f"a.mp4,{n},{track},{int(n == track)}" for n in range(5) for track in (0, 1)]
    videos = read(lab, "\n".join(["video,frame,track,dig", *rows]))
    assert [(v.track, segments(v)) for v in videos] == [("0", [(0, "dig")]), ("1", [(0.2, "dig")])]


def test_a_recordings_table_has_a_row_for_each_track(lab):
    rows = read_recordings(lab.write("r.csv", "video,track,sex\na.mp4,1,m\na.mp4,2,f\na.mp4,2,m"))
    assert [(row.track, bool(row.fault)) for row in rows] == [("1", 0), ("2", 0), ("2", 1)]


def test_a_column_of_that_name_can_be_passed_over(lab):
    (video,) = read(lab, TABLE, columns="ignore=track")
    assert video.track is None and len(video.segments) == 3
