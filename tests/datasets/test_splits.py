import hashlib
import random
from collections import Counter
from itertools import product
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from vidspan.datasets.released_split import released_split
from vidspan.datasets.splits import hold_out, hold_out_recordings, hold_out_stretches
from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo, Segment


def labelled(rows):
    return [
        LabelledVideo(Path(f"{number}.mp4"), tuple(sorted(labels)), group=group)
        for number, (labels, group) in enumerate(rows)
    ]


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
    st.floats(0, 0.9),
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


def test_a_share_of_0_holds_out_nothing_and_1_is_refused():
    videos = labelled([("a", None)] * 9)
    assert hold_out(videos, share=0, seed=0) == (videos, [])
    with pytest.raises(InputError, match="below 1"):
        hold_out(videos, share=1, seed=0)


def test_many_recordings_are_held_out_whole():
    videos = [recording(str(number), 60) for number in range(16)]
    seconds = {video.path: 60.0 for video in videos}
    training, validation = hold_out_recordings(videos, seconds, share=0.125, seed=0)
    assert len(validation) == 2
    assert Counter(training + validation) == Counter(videos)


@pytest.mark.parametrize("seed", range(3))
def test_two_views_of_one_recording_are_cut_at_the_same_times_with_gaps(seed):
    videos = [recording(name, 600, "mouse") for name in ("top", "side")]
    seconds = {video.path: 600.0 for video in videos}
    training, validation = hold_out_stretches(
        videos, seconds, share=0.125, seed=seed, gap_seconds=2
    )
    assert validation[0].scored == validation[1].scored
    assert validation[0].labels == training[0].labels == ("a", "b")
    assert sum(end - start for start, end in validation[0].scored) == pytest.approx(75, rel=0.25)
    assert sum(end - start for start, end in training[0].scored) > 480
    for one, other in product(training[0].scored, validation[0].scored):
        assert max(one[0] - other[1], other[0] - one[1]) >= 2 - 1e-9


def random_split(seed):
    """The split of a seeded data set, with overlaps, groups, ties and unscored time, as text."""
    rng = random.Random(seed)
    videos, seconds = [], {}
    for number in range(rng.choice([1, 2, 3, 6, 40])):
        path, length = Path(str(number)), rng.choice([8, 60.0, 900.5])
        starts = [round(rng.uniform(-2, length), rng.choice([0, 3])) for _ in range(30)]
        segments = tuple(
            Segment(start, start + rng.choice([0, 0.5, 3, 40]), rng.choice("aaabbc"))
            for start in starts[: rng.randrange(31)]
        )
        edges = sorted(rng.sample(range(int(length) + 5), rng.choice([2, 4, 12])))
        scored = rng.choice([None, tuple(zip(edges[::2], edges[1::2], strict=True))])
        labels = tuple(sorted({segment.label for segment in segments}))
        group = rng.choice([None, None, "p", "q"])
        videos.append(LabelledVideo(path, labels, None, group, None, segments, scored))
        seconds[path] = length
    together = [rng.choices(list(seconds), k=2) for _ in range(rng.randrange(3))]
    options = {"share": rng.choice([0.05, 0.125, 0.4]), "seed": seed, "together": together}
    sides = *hold_out(videos, **options), *released_split(videos, seconds, **options)[0]
    return repr(
        [
            [
                (v.path.name, v.labels, [s.start_seconds for s in v.segments], rounded(v.scored))
                for v in side
            ]
            for side in sides
        ]
    )


def rounded(stretches):
    """Sums of floats differ in their last digit between versions of Python."""
    return stretches and [(round(start, 6), round(end, 6)) for start, end in stretches]


def test_the_splits_of_format_1_are_made_again():
    """Its checkpoints resume only while this holds. The digest is from commit 950ed2b."""
    digest = hashlib.sha256("".join(map(random_split, range(150))).encode()).hexdigest()
    assert digest[:16] == "10f3a8e80a454a71"
