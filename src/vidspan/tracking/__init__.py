"""Finding and following subjects under a fixed camera, and reading other programs' tracks.

Its modules import only `scipy` itself, whose parts load on use: most predictions never need them.
"""

from vidspan.tracking.files import find_tracks, read_tracks, tracks_file, write_tracks
from vidspan.tracking.live import Tracker
from vidspan.tracking.model import Swap, Track, TrackingError, Tracks
from vidspan.tracking.movement import MOVEMENT, movement_of, pose_of
from vidspan.tracking.scene import Scene
from vidspan.tracking.videos import scenes_of, tracks_in, tracks_of

__all__ = [
    "MOVEMENT",
    "Scene",
    "Swap",
    "Track",
    "Tracker",
    "TrackingError",
    "Tracks",
    "find_tracks",
    "movement_of",
    "pose_of",
    "read_tracks",
    "scenes_of",
    "tracks_file",
    "tracks_in",
    "tracks_of",
    "write_tracks",
]
