import socket
from dataclasses import replace

import numpy as np
import pytest

from vidspan.errors import InputError
from vidspan.tracking import (
    MOVEMENT,
    Swap,
    Track,
    Tracks,
    find_tracks,
    movement_of,
    pose_of,
    read_tracks,
    tracks_file,
    write_tracks,
)
from vidspan.video.info import VideoError
from vidspan.video.view import Crop

FRAMES = 10
# (animals, frames, parts, 2): a nose and a tail, 4 apart, that go right by 1 a frame.
POINTS = np.array(
    [[[(f + 8, y), (f + 4, y)] for f in range(FRAMES)] for y in (5, 15)], dtype=np.float32
)


@pytest.fixture
def video(tmp_path, flat_video):
    return flat_video(tmp_path / "day1.mp4", range(FRAMES))


@pytest.fixture
def tracks():
    boxes = np.dstack([POINTS.mean(2), np.full((2, FRAMES, 2), (4, 3))])
    boxes[0, 3] = np.nan
    both = map(Track.filled, ["=a, b", "007"], boxes, POINTS)
    swaps = (Swap(6, "=a, b", "007"),)
    return Tracks(32, 24, np.arange(FRAMES) / 10, tuple(both), swaps, ("Nose", "tail"))


def assert_same(one, other):
    assert (one.width, one.swaps) == (other.width, other.swaps)
    assert one.keypoint_names == other.keypoint_names and len(one.names) == len(other.names)
    assert one.seconds == pytest.approx(other.seconds)
    for track in one.tracks:
        for part in "boxes", "seen", "keypoints":
            assert np.array_equal(getattr(track, part), getattr(other.named(track.name), part))


def as_a_german_spreadsheet(text):
    head, *rows = text.replace("a, b", "a| b").replace(",", ";").splitlines()
    return "\r\n".join(
        ["Day 1;;", head, *(row.replace(".", ",") for row in rows[::-1]), ";;;"]
    ).replace("|", ",")


@pytest.mark.parametrize(
    ("resave", "encoding"),
    [(str, "utf-8"), (as_a_german_spreadsheet, "utf-8-sig"), (str, "utf-16")],
)
def test_our_table_is_read_as_it_was_written(tmp_path, tracks, resave, encoding):
    write_tracks(path := tmp_path / "a.csv", tracks)
    assert path.read_text().startswith("frame,seconds,track,x,y,width,height,seen,")
    assert "'=a, b" in path.read_text()
    path.write_bytes(resave(path.read_text()).encode(encoding))
    assert_same(read_tracks(path), tracks)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("video,label\na,b\n", "no columns frame"),
        ("frame,track,x,y\n", "no rows"),
        ("frame,track,x,y\n0,a,1,2\n1,a,one,2\n", "row 3: 'one' is not a number"),
        ("frame,track,x,y\n0.5,a,1,2\n", "row 2: '0.5' is not a frame number"),
        ("frame,track,x,y\n0,a,1,2\n0,a,1,2\n", "row 3: track 'a' is in frame 0 twice"),
        ("frame,track,x,y\n0,,1,2\n", "row 2: the track has no name"),
    ],
)
def test_a_faulty_table_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_tracks(tmp_path / "a.csv")


def test_tracks_must_fit_their_video(tmp_path, video, tracks, flat_video):
    with pytest.raises(VideoError, match="has no tracks for it"):
        find_tracks(tmp_path, video)
    write_tracks(tmp_path / "day1.csv", replace(tracks, width=64))
    with pytest.raises(VideoError, match="picture of 64×24 and not 32×24"):
        find_tracks(tmp_path, video)
    write_tracks(tmp_path / "day1.csv", tracks)
    assert_same(find_tracks(tmp_path, video), tracks)
    with pytest.raises(VideoError, match="has 10 frames and not 20"):
        find_tracks(tmp_path, flat_video(video, range(20)))


def test_a_videos_file_is_found_under_each_programs_names(tmp_path):
    names = [
        "day1DLC_resnet50_miceJan1shuffle1_1000.h5",
        "day1DLC_resnet50_miceJan1shuffle1_1000_el.csv",
        "day1DLC_resnet50_miceJan1shuffle1_1000_el_filtered.csv",
        "labels.v001.000_day1.analysis.h5",
        "day1.mp4.predictions.slp",
        "day1.csv",
        "cage2/day1.csv",
    ]
    (tmp_path / "cage2").mkdir()
    for other in "day10.csv", "day1.5.slp", "day1.5.analysis.h5", "day10DLC_resnet50.csv":
        (tmp_path / other).touch()
    assert tracks_file(tmp_path, "cage2/day1.mp4") is None
    for name in names:
        (tmp_path / name).touch()
        assert tracks_file(tmp_path, "cage2/day1.mp4") == tmp_path / name


@pytest.mark.parametrize("animals", [["m", "f"], []])
def test_deeplabcuts_unlikely_points_are_missing(tmp_path, video, animals):
    points = POINTS[: len(animals) or 1]
    cells = np.concatenate([points, np.full((*points.shape[:3], 1), 0.9)], 3)
    cells[0, 4, 0] = cells[0, 7] = 30, 20, 0.1
    rows = [
        ["scorer", *["DLC"] * 6 * len(points)],
        ["individuals", *np.repeat(animals, 6)],
        ["bodyparts", *(["nose"] * 3 + ["tail"] * 3) * len(points)],
        ["coords", *["x", "y", "likelihood"] * 2 * len(points)],
        *([frame, *cells[:, frame].ravel()] for frame in range(FRAMES)),
    ]
    lines = (",".join(map(str, row)) for row in rows if row[1:])
    (tmp_path / "day1DLC_net.csv").write_text("\n".join(lines))
    found = find_tracks(tmp_path, video)
    assert found.names == (animals or ["1"]) and found.keypoint_names == ("nose", "tail")
    first = found.tracks[0]
    assert first.centres == pytest.approx(POINTS[0].mean(1))
    assert np.flatnonzero(~first.seen).tolist() == [7] and np.isnan(first.keypoints[4, 0]).all()


def test_deeplabcuts_pickles_are_refused(tmp_path, video):
    (tmp_path / "day1DLC_net.h5").write_bytes(b"never opened")
    with pytest.raises(VideoError, match=r"pickles.*save_as_csv"):
        find_tracks(tmp_path, video)


@pytest.mark.parametrize("name", ["predictions.slp", "day1.analysis.h5"])
def test_sleaps_files_are_read_without_opening_their_video(tmp_path, video, name, monkeypatch):
    sleap_io = pytest.importorskip("sleap_io")
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("It connected."))
    source = sleap_io.Video("elsewhere/day1.mp4", open_backend=False)
    skeleton, names = sleap_io.Skeleton(["nose", "tail"]), [*map(sleap_io.Track, "mf")]
    frames = []
    for frame in range(FRAMES):
        scores = np.array([0.05 if frame == 4 else 0.9, 0.9])
        instances = [
            sleap_io.PredictedInstance.from_numpy(each, skeleton, scores, 1.0, track=track)
            for each, track in zip(POINTS[:, frame], names, strict=True)
        ]
        frames.append(sleap_io.LabeledFrame(source, frame, instances))
    save = sleap_io.save_slp if name.endswith("slp") else sleap_io.save_analysis_h5
    save(sleap_io.Labels(frames), str(tmp_path / name))
    for method in "open", "exists":
        monkeypatch.setattr(sleap_io.Video, method, lambda *_: pytest.fail("It opened the video."))
    found = find_tracks(tmp_path, video)
    assert found.names == ["m", "f"] and (found.width, found.seconds[1]) == (32, 0.1)
    assert found.named("f").centres == pytest.approx(POINTS[1].mean(1))
    assert np.argwhere(np.isnan(found.named("f").keypoints[..., 0])).tolist() == [[4, 0]]


def test_an_hdf5_file_may_not_lead_to_another(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["tracks"] = h5py.ExternalLink(str(tmp_path / "other.h5"), "/")
    with pytest.raises(InputError, match="refers to other files"):
        read_tracks(tmp_path / "a.h5")


def test_tracks_can_be_renamed_swapped_and_chosen_by_arena(tracks):
    edited = tracks.renamed("=a, b", "male").swapped("male", "007", 6)
    assert edited.named("male").centres[:, 1].tolist() == [5] * 6 + [15] * 4
    assert edited.named("007").keypoints[:, 0, 1].tolist() == [15] * 6 + [5] * 4
    assert tracks.within(Crop(0, 10, 32, 14)).names == ["007"]
    with pytest.raises(InputError, match="already"):
        edited.renamed("male", "007")
    with pytest.raises(InputError, match=r"Unknown track 'mael'. Did you mean 'male'"):
        edited.swapped("mael", "007", 0)


def test_a_tracks_own_numbers(tracks):
    row = dict(zip(MOVEMENT, movement_of(tracks, "007", np.array([8]))[0], strict=True))
    # Its box has a diagonal of 5. It goes 10 a second, with the other 10 above it.
    assert np.sinh([row["speed"], row["speed_x"], row["speed_y"]]) == pytest.approx([2, 2, 0])
    assert (row["x"], row["nearness"], row["other_y"]) == pytest.approx((14 / 32, 1 / 3, -1))
    assert (row["other_ahead"], row["approach"]) == (0, 0) and row["other_aside"] > 0.9
    assert pose_of(tracks, "007")[8] == pytest.approx([4 / 5, 0, 0, 1, 1])
    assert np.isfinite(movement_of(tracks.within(Crop(0, 10, 32, 14)), "007")).all()
