import numpy as np

from tests.subjects import pair
from vidspan.tracking import tracks_of


def test_pair(tmp_path):
    scene = pair(tmp_path / "a.mp4", seed=1)
    found = tracks_of(scene.video)
    errors = [
        [np.hypot(*(a.centres - b.centres).T).max() for a in found.tracks]
        for b in scene.tracks.tracks
    ]
    assert np.min(errors, 1).max() < 9, errors
