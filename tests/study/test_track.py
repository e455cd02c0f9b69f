import numpy as np
import pandas
import pytest

import vidspan
from tests.subjects import frames_of, wander
from vidspan.tracking import find_tracks
from vidspan.video.encode import write_video


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """A video with a subject in each half, and one from a camera that moves."""
    folder = tmp_path_factory.mktemp("study")
    poses = np.stack([wander(120, (96, 96), seed) for seed in (1, 2)], 1)
    poses[:, 1, 0] += 96
    write_video(folder / "cages.mp4", frames_of(poses, (192, 96)), 10)
    panned = frames_of(poses[:40], (192, 96), edit=lambda p, f: np.roll(p, 5 * f, 1))
    write_video(folder / "panned.mp4", panned, 2)
    return folder, poses


def test_a_video_that_cannot_be_tracked_is_named_and_the_others_are_done(study, tmp_path, cli):
    folder, _ = study
    done = cli("track", folder, "--out", tmp_path, "--json")
    assert done.status == 1 and "panned.mp4" in done.err and "Estimated 2 subjects" in done.err
    assert "camera moves" in done.json()["failed"][0]["problem"]
    assert sorted(each.name for each in tmp_path.glob("[!.]*")) == ["cages.csv", "cages.png"]
    table = pandas.read_csv(tmp_path / "cages.csv")
    assert table.frame.tolist() == np.arange(120).repeat(2).tolist() and table.seen.all()
    assert cli("track", folder / "cages.mp4", "--out", tmp_path, "--subjects", 0).status == 2


def test_arenas_share_a_file_in_pixels_of_the_whole_picture(study, tmp_path):
    folder, poses = study
    rows = {"video": folder / "cages.mp4", "arena": ["a", "b"], "crop": ["0,0,96,96", "96,0,96,96"]}
    result = vidspan.track(pandas.DataFrame(rows).astype(str), tmp_path)
    tracks = find_tracks(tmp_path, folder / "cages.mp4")
    assert tracks.names == ["a", "b"] == result.to_pandas("tracks").track.tolist()
    assert abs(tracks.named("b").centres - poses[:, 1, :2]).max() < 2
    assert len(result.to_pandas()) == 240 and result.plot().axes[0].images
