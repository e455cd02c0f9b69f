"""What is held out. The pictures' part in it is given here, and tested in data/test_scenes.py."""

from collections import Counter
from dataclasses import replace
from itertools import chain, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

from vidspan.datasets.leaks import Match
from vidspan.datasets.related_videos import Relations
from vidspan.errors import InputError
from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.labels.readers import ReadOptions
from vidspan.labels.stretches import intersect, union
from vidspan.training.data.corpus import Split, load_corpus
from vidspan.training.data.division import Request, divide
from vidspan.training.settings import Settings
from vidspan.video.cache import FrameCache
from vidspan.video.encode import write_video


def clips(labels, groups=None):
    groups = groups or [None] * len(labels)
    return [
        LabelledVideo(Path(f"{number}.mp4"), (label,), group=group)
        for number, (label, group) in enumerate(zip(labels, groups, strict=True))
    ]


def recordings(groups, labels=None):
    """Of 600 s each, in which every class has 2 s of every 10."""
    return [
        replace(
            video,
            labels=tuple(own),
            segments=tuple(
                Segment(start + 3 * turn, start + 3 * turn + 2, label)
                for start, (turn, label) in product(range(0, 600, 10), enumerate(own))
            ),
        )
        for video, own in zip(
            clips("a" * len(groups), groups), labels or ["ab"] * len(groups), strict=True
        )
    ]


def divided(videos, scenes=(), matches=(), warnings=None, share=0.125, seed=0, **options):
    paths = [video.path for video in videos]
    matches = [Match(paths[one], paths[other], kind, 1) for one, other, kind in matches]
    relations = Relations(matches, dict(zip(paths, scenes, strict=False)))
    warn = ([] if warnings is None else warnings).append
    request = Request(share, seed, **options)
    return divide(videos, dict.fromkeys(paths, 600), relations, request, warn)


def held(division):
    return sorted(sorted(int(video.path.stem) for video in side) for _, side in division.folds)


def test_each_group_is_held_out_in_turn():
    division = divided(clips("ab" * 3, "ppqqrr"), most_folds=5)
    assert held(division) == [[0, 1], [2, 3], [4, 5]]
    assert [*division.names.values()] == ["p", "q", "r"]
    assert division.sentence == "Held out whole groups: each of 3 in turn."
    assert division.last_sentence == "Held out whole groups: 1 of 3."


@pytest.mark.parametrize("options", [{}, {"most_folds": 5}])
def test_recordings_of_three_groups_are_not_cut_for_the_share_or_a_class(options):
    videos = recordings("ppqqrr", ["ab", "ab", "ac", "ac", "bc", "bc"])
    division = divided(videos, **options)
    assert division.held_out == "groups"
    assert all(side in ([0, 1], [2, 3], [4, 5]) for side in held(division))
    assert all(video.scored is None for sides in division.folds for video in sides[0] + sides[1])


@pytest.mark.parametrize("groups", ["p" * 8, "ppppqqqq"])
def test_one_or_two_groups_count_as_none_and_that_is_said(groups):
    warnings = []
    division = divided(clips("ab" * 4, groups), warnings=warnings, most_folds=4)
    assert held(division) == held(divided(clips("ab" * 4), most_folds=4))
    assert division.held_out == "videos"
    assert ["cannot speak for a new subject" in each for each in warnings] == [True]


def test_a_val_video_that_is_a_copy_of_a_training_video_gets_no_score():
    videos = [replace(v, split="val" if n > 3 else "train") for n, v in enumerate(clips("ab" * 4))]
    matches, warnings = [(0, 4, "copy"), (4, 6, "identical"), (1, 5, "scene")], []
    assert held(divided(videos, matches=matches, warnings=warnings)) == [[5, 7]]
    assert "4.mp4, 6.mp4" in warnings[0]


@pytest.mark.parametrize(
    ("learnt", "kind", "expected"),
    [
        ([0], "groups", [2, 3, 4, 5, 6, 7]),
        ([0, 3], "videos", [1, 2, 4, 5, 6, 7]),
        (range(8), "videos", []),
    ],
)
def test_what_an_earlier_model_learnt_is_in_the_training_of_every_fold(learnt, kind, expected):
    videos = clips("ab" * 4, "ppqqrrss")
    division = divided(videos, most_folds=3, learnt={videos[n].key for n in learnt})
    assert (division.held_out, sorted(chain(*held(division)))) == (kind, expected)
    assert all(len(training + validation) == 8 for training, validation in division.folds)


def test_scenes_are_held_out_whole_with_their_copies():
    scenes = [1, 1, 2, 2, 3, 3, 4, 4]
    division = divided(clips("ab" * 4), scenes, [(5, 6, "copy")], folds=0)
    assert held(division) == [[0, 1], [2, 3], [4, 5, 6, 7]]
    assert [*division.names.values()] == ["scene 1", "scene 2", "scene 3"]
    assert held(divided(clips("ab" * 4), scenes, share=0.25))[0] in ([0, 1], [2, 3], [4, 5], [6, 7])


@pytest.mark.parametrize(
    ("labels", "scenes", "reason"),
    [
        ("abc" * 4, [1] * 12, "The videos seem to come from one fixed camera"),
        ("abc" * 4, [1] * 10 + [2, 3], "Most videos"),
        ("abc" * 4, [1, 2] * 6, "only two places"),
        ("abc" * 4, [1, 2, 3] * 4, "a class of its own"),
    ],
)
def test_videos_are_held_out_where_scenes_cannot_be(labels, scenes, reason):
    division = divided(clips(labels), scenes, most_folds=4)
    assert division.sentence.startswith("Held out whole videos: all 12, in 4 folds.")
    assert reason in division.sentence
    assert all(sorted(v.labels[0] for v in side) == [*"abc"] for _, side in division.folds)


def test_a_copy_joins_two_groups_and_a_shared_place_does_not():
    videos = clips("ab" * 4, "ppqqrrss")
    names = divided(videos, matches=[(0, 2, "copy"), (4, 6, "scene")]).names.values()
    assert [*names] == ["p + q", "r", "s"]
    assert [*divided(videos[:6], matches=[(0, 2, "identical")]).names.values()] == ["p", "q", "r"]


@given(
    st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from("pqrstuv")), max_size=30),
    st.integers(2, 8),
    st.integers(0, 3),
)
def test_folds_hold_out_everything_once_and_the_last_spares_every_class(rows, most, seed):
    labels, groups = zip(*rows, ("a", "p"), ("a", "q"), ("b", "r"), strict=True)
    videos = clips(labels, groups)
    folds = divided(videos, most_folds=most, seed=seed).folds
    assert len(folds) == min(most, len(set(groups)))
    assert Counter(video for _, side in folds for video in side) == Counter(videos)
    for training, validation in folds:
        assert validation
        assert Counter(training + validation) == Counter(videos)
        assert not {video.group for video in training} & {video.group for video in validation}
    if any({v.labels[0] for v in videos if v.group != group} == set(labels) for group in groups):
        assert {video.labels[0] for video in folds[-1][0]} == set(labels)


@pytest.mark.parametrize("groups", ["p", "pp", "pq"])
def test_few_recordings_are_folded_in_stretches_with_gaps(groups):
    division = divided(recordings(groups), most_folds=5)
    assert (division.held_out, len(division.folds)) == ("stretches", 5)
    for path in {video.path for video in division.folds[0][0]}:
        own = [s for _, side in division.folds for v in side if v.path == path for s in v.scored]
        assert union(own) == ((0, 600),)
        assert sum(end - start for start, end in own) == pytest.approx(600)
    for training, validation in division.folds:
        assert sum(b - a for v in validation for a, b in v.scored) == 120 * len(groups)
        for kept, taken in product(training, validation):
            if kept.group == taken.group:
                pairs = product(kept.scored, taken.scored)
                assert min(max(a[0] - b[1], b[0] - a[1]) for a, b in pairs) >= 2


def test_three_recordings_are_held_out_whole():
    assert held(divided(recordings("ppq"), [1, 1, 1], most_folds=5)) == [[0], [1], [2]]


def test_a_val_split_is_used_unless_folds_are_asked_for():
    videos = clips("ab" * 4, "ppqqrrss")
    videos[6:] = [replace(video, split="val") for video in videos[6:]]
    division = divided(videos, most_folds=5)
    assert (division.held_out, held(division)) == ("given", [[6, 7]])
    assert [*division.names.values()] == ["p", "q", "r", "6.mp4", "7.mp4"]
    assert divided(videos, share=0, most_folds=5).folds == [(videos[:6], [])]
    assert held(divided(videos, folds=0)) == [[0, 1], [2, 3], [4, 5], [6, 7]]
    assert len(divided(videos, folds=0, most_folds=3).folds) == 3


def test_a_column_gives_the_units_even_if_they_are_two():
    videos = [
        replace(video, columns=(("day", day), ("room", "x")))
        for video, day in zip(clips("ab" * 3, "pqrpqr"), "111122", strict=True)
    ]
    assert held(divided(videos, folds=0, by="day")) == [[0, 1, 2, 3], [4, 5]]
    with pytest.raises(InputError, match="two or more values"):
        divided(videos, folds=0, by="room")


def test_too_little_to_divide():
    assert divided(clips("ab"), most_folds=5).folds == [(clips("ab"), [])]
    with pytest.raises(InputError, match="no class occurs in two"):
        divided(clips("aabbcc", "ppqqrr"), folds=0)
    with pytest.raises(InputError, match=r"too few groups for --folds 4. Give --folds 3 or"):
        divided(clips("ab" * 3, "ppqqrr"), folds=4)


@pytest.mark.parametrize("segments", [False, True])
def test_the_stored_split_is_small_and_gives_the_same_folds(segments, tmp_path):
    videos = recordings("p") if segments else clips("ab" * 10, "pqrstuvwxy" * 2)
    videos = [replace(video, path=tmp_path / video.path) for video in videos]
    for level, video in enumerate(videos):
        write_video(video.path, np.full((600 if segments else 1, 16, 16, 3), 9 * level, "u1"), 1)
    arguments = videos, ReadOptions(), Settings(), FrameCache()
    corpus = load_corpus(*arguments, most_folds=10)
    assert (corpus.everything, len(corpus.folds)) == (videos, 10)
    assert set(corpus.families.values()) == corpus.split.names.keys()
    assert sum(len(side) for fold in corpus.split.folds for side in fold) == (
        20 if segments else 40
    )
    assert all(len(training) == (1 if segments else 18) for training, _ in corpus.folds)
    adapter = TypeAdapter(Split)
    split = adapter.validate_json(adapter.dump_json(corpus.split))
    assert load_corpus(*arguments, split=split, fingerprint=corpus.fingerprint) == corpus


def test_a_run_of_format_2_keeps_its_split_where_labels_are_read_differently_now(tmp_path):
    videos = [replace(v, path=tmp_path / v.path) for v in recordings("pq")]
    for level, video in enumerate(videos):
        write_video(video.path, np.full((600, 16, 16, 3), 90 * level, "u1"), 1)
    arguments, warnings = (ReadOptions(), Settings(), FrameCache()), []
    then = load_corpus(videos, *arguments, most_folds=2)
    spelt = [replace(s, label=s.label.upper()) for s in videos[0].segments]
    now = [replace(v, labels=("A", "B"), segments=tuple(spelt), scored=((0, 590),)) for v in videos]

    def resumed(videos, split):
        stored = {"split": split, "fingerprint": then.fingerprint}
        return load_corpus(videos, *arguments, **stored, warn=warnings.append)

    old = replace(then.split, contents={}, looks={})
    for (_, was), (_, held) in zip(then.folds, resumed(now, old).folds, strict=True):
        assert [(v.key, intersect(v.scored, [(0, 590)])) for v in was] == [
            (v.key, v.scored) for v in held
        ]
    assert "not read quite as" in warnings[0]
    for videos, split in (now, then.split), (now[:1], old):
        with pytest.raises(InputError, match="same data"):
            resumed(videos, split)
