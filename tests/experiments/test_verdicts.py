import pytest
from scipy import stats

from vidspan.experiments.report import over_seeds
from vidspan.experiments.verdicts import UNCLEAR, interval, judge

HIGH, LOW = (0.71, 0.74, 0.75), (0.60, 0.66, 0.62)


def row(values):
    return over_seeds([{"top1": value} for value in values])


def verdict(first, second, paper=1, videos=1000):
    return judge(row(first), row(second), "top1", seeds=len(first), videos=videos, paper=paper)


def test_the_intervals_are_students_and_welchs():
    own = stats.ttest_1samp(HIGH, 0).confidence_interval()
    assert list(interval(row(HIGH), "top1", 3).values()) == pytest.approx(own)
    found = verdict(HIGH, LOW, videos=10**12)
    welch = stats.ttest_ind(HIGH, LOW, equal_var=False).confidence_interval()
    assert (found["low"], found["high"]) == pytest.approx(welch)


def test_a_verdict_follows_the_papers_sign():
    assert [verdict(HIGH, LOW, paper)["verdict"] for paper in (0.1, -0.1)] == ["holds", "reversed"]
    assert [verdict(LOW, HIGH, paper)["verdict"] for paper in (0.1, -0.1)] == ["reversed", "holds"]


@pytest.mark.parametrize(
    ("first", "second"),
    [((0.9,), (0.1,)), ((0.502,) * 3, (0.5,) * 3), (HIGH, HIGH), ((None,) * 3, (None,) * 3)],
    ids=["one seed", "two videos", "no gain", "no videos"],
)
def test_too_little_gives_no_verdict(first, second):
    assert verdict(first, second)["verdict"] == UNCLEAR
