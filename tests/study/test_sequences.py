from itertools import combinations

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import vidspan
from vidspan.study.sequences import departures


def steps(**videos):
    rows = [
        (f"{video}.mp4", start, start + 0.5 + 0.5 * (name == "_"), name.replace("_", "[unscored]"))
        for video, names in videos.items()
        for start, name in enumerate(names)
    ]
    return pd.DataFrame(rows, columns=["video", "start", "end", "label"])


@pytest.mark.parametrize(
    ("done", "expected", "found"),
    [
        ("abcd", "abcd", ["", "", "", ""]),
        ("abd", "abcd", ["c", "", "", ""]),
        ("abcbcd", "abcd", ["", "bc", "", ""]),
        ("dabc", "abcd", ["", "", "d", ""]),
        ("bcxda", "abcd", ["", "", "a", "x"]),
        ("ab", "aba", ["a", "", "", ""]),
        ("", "ab", ["ab", "", "", ""]),
    ],
)
def test_departures_from_the_expected_order(done, expected, found):
    assert ["".join(each) for each in departures([*done], [*expected])] == found


@given(st.text("abcd", max_size=7), st.text("abcd", max_size=5))
def test_as_few_steps_as_possible_are_blamed(done, expected):
    def parts(text):
        return {part for size in range(len(text) + 1) for part in combinations(text, size)}

    skipped, _, moved, _ = departures([*done], [*expected])
    assert len(expected) - len(skipped + moved) == max(map(len, parts(done) & parts(expected)))


def test_the_command_writes_sequences_and_transitions(cli, tmp_path):
    labels, order, pairs = (tmp_path / f"{name}.csv" for name in ("labels", "order", "pairs"))
    steps(one="abbc", two="ac").assign(day=1).to_csv(labels, index=False)
    flags = "--by", "day", "--expected", "A, b,c", "--sequences", order, "--transitions", pairs
    assert "skipped" in cli("summarize", labels, *flags).out
    rows = pd.read_csv(order, keep_default_na=False)[["video", "sequence", "skipped", "repeated"]]
    assert rows.values.tolist() == [
        ["one.mp4", "a, b, b, c", "", "b"],
        ["two.mp4", "a, c", "b", ""],
    ]
    assert pd.read_csv(pairs).values.tolist() == [
        [1, *pair, 1, 0.5] for pair in ("ab", "ac", "bb", "bc")
    ]


def test_nothing_follows_or_repeats_across_unscored_time():
    result = vidspan.summarize(steps(one="ab_b_c"), expected="a,b,c")
    assert result.sequences.rows[0]["sequence"] == [*"abc"]
    assert result.sequences.to_pandas("transitions")[["from", "to"]].values.tolist() == [[*"ab"]]
    assert [text.get_text() for text in result.sequences.plot().axes[0].texts] == ["1"]


def test_a_step_that_a_recording_s_own_file_lacks_was_skipped(tmp_path):
    for name in "abc", "ac":
        rows = [f"{name}.mp4,{n},{n + 1},{step}\n" for n, step in enumerate(name)]
        (tmp_path / f"{name}.csv").write_text("video,start,end,label\n" + "".join(rows))
    result = vidspan.summarize(sorted(tmp_path.glob("*.csv")), expected="a,b,c")
    assert [row["skipped"] for row in result.sequences.rows] == [[], ["b"]]
