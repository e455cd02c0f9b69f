from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidspan.datasets.splits import find_families, fold_stretches, fold_videos, one_fold
from vidspan.labels.labelled import LabelledVideo, Segment


def labelled(rows):
    return [
        LabelledVideo(Path(f"{number}.mp4"), tuple(sorted(labels)), group=group)
        for number, (labels, group) in enumerate(rows)
    ]


def hold_out(videos, share, seed=0, together=(), seconds=None, fold=fold_videos):
    members = find_families(videos, together)
    (sides,) = fold(videos, members, seconds, count=one_fold(share), seed=seed) or [(videos, [])]
    return sides


def counts(videos):
    return Counter(label for video in videos for label in video.labels)


def recording(name, seconds, group=None):
    """Every 10 s holds 2 s of `a` and then 2 s of `b`."""
    segments = tuple(
        Segment(start + offset, start + offset + 2, label)
        for start in range(0, seconds, 10)
        for offset, label in ((1, "a"), (5, "b"))
    )
    return LabelledVideo(Path(name), ("a", "b"), group=group, segments=segments)


def test_each_class_gives_its_share_and_the_seed_decides_which():
    videos = labelled([(label, None) for label in "a" * 80 + "b" * 16 + "c" * 8])
    first, again, other = (hold_out(videos, share=0.125, seed=seed) for seed in (0, 0, 1))
    assert counts(first[1]) == counts(other[1]) == {"a": 10, "b": 2, "c": 1}
    assert first == again != other


def test_groups_that_span_the_classes_are_held_out_whole():
    videos = labelled((label, str(group)) for group in range(16) for label in "aabbcc")
    _, validation = hold_out(videos, share=0.125, seed=0)
    assert sorted(Counter(video.group for video in validation).values()) == [6, 6]


@given(
    st.lists(
        st.tuples(
            st.sets(st.sampled_from("abcd"), max_size=2), st.sampled_from([None, None, *"pqr"])
        ),
        min_size=2,
        max_size=25,
    ),
    st.floats(0.001, 0.9),
    st.integers(0, 3),
)
def test_nothing_is_lost_and_nothing_tied_is_parted(rows, share, seed):
    videos = labelled(rows)
    twins = [videos[0].path, videos[-1].path]
    training, validation = hold_out(videos, share=share, seed=seed, together=[twins])
    assert Counter(training + validation) == Counter(videos)
    assert training
    assert counts(training).keys() == counts(videos).keys()
    assert {v.group for v in training} & {v.group for v in validation} <= {None}
    assert (videos[0] in training) == (videos[-1] in training)


@pytest.mark.parametrize("share", [0.01, 0.15, 0.3, 0.4, 0.75, 0.99])
def test_any_share_is_held_out(share):
    _, validation = hold_out(labelled([(label, None) for label in "ab" * 200]), share)
    assert len(validation) / 400 == pytest.approx(share, rel=0.11)


def test_many_recordings_are_held_out_whole():
    videos = [recording(str(number), 60) for number in range(16)]
    seconds = {video.path: 60.0 for video in videos}
    training, validation = hold_out(videos, 0.125, seconds=seconds)
    assert len(validation) == 2
    assert Counter(training + validation) == Counter(videos)


@pytest.mark.parametrize("seed", range(3))
def test_two_views_of_one_recording_are_cut_at_the_same_times_with_gaps(seed):
    videos = [recording(name, 600, "mouse") for name in ("top", "side")]
    seconds = {video.path: 600.0 for video in videos}
    training, validation = hold_out(videos, 0.125, seed, seconds=seconds, fold=fold_stretches)
    assert validation[0].scored == validation[1].scored
    assert validation[0].labels == training[0].labels == ("a", "b")
    assert sum(end - start for start, end in validation[0].scored) == pytest.approx(75, rel=0.25)
    assert sum(end - start for start, end in training[0].scored) > 480
    for one, other in product(training[0].scored, validation[0].scored):
        assert max(one[0] - other[1], other[0] - one[1]) >= 2 - 1e-9
