"""The comparisons allow additions, and nothing else."""

import pytest

from .comparing import breaks, differences
from .outlines import outline

CALL = ["a", "b=1", "*", "c=None", "**settings"]


@pytest.mark.parametrize(
    ("new", "compatible"),
    [
        ("a b=1 d=2 * e=3 c=None **others", True),
        ("a=0 b=1 c=None **settings", True),
        ("a d=2 b=1 * c=None **settings", False),
        ("a * b=1 c=None **settings", False),
        ("a/ b=1 * c=None **settings", False),
        ("a b=2 * c=None **settings", False),
        ("a b * c=None **settings", False),
        ("a b=1 * **settings", False),
        ("a b=1 * c=None", False),
        ("a b=1 * c=None d **settings", False),
    ],
)
def test_signatures(new, compatible):
    assert (breaks({"f()": CALL}, {"f()": new.split()}) == []) == compatible


@pytest.mark.parametrize(
    ("old", "new", "compatible"),
    [
        ({"a": 1.5, "b": None}, {"a": 1, "b": "text", "c": 1}, True),
        ([{"a": 1}, {"a": None}], [{"a": None}], True),
        ({"a": 1}, {"a": 1.5}, False),
        ({"a": 1}, {"a": None}, False),
        ({"a": None}, {}, False),
        ([{"a": {"b": 1}}], [{"a": {"c": 1}}], False),
        ([{"a": 1}], [], False),
        (["a"], {"a": 1}, False),
    ],
)
def test_documents(old, new, compatible):
    assert (breaks(outline(old), outline(new)) == []) == compatible


@pytest.mark.parametrize(
    ("key", "new", "compatible"),
    [
        ("(columns)", "acb", True),
        ("(columns)", "ba", False),
        ("(columns)", "a", False),
    ],
)
def test_orders(key, new, compatible):
    assert (breaks({key: ["a", "b"]}, {key: list(new)}) == []) == compatible


@pytest.mark.parametrize("found", [[1.02], [float("nan")], [1.0, 1.0], [None]])
def test_scores(found):
    assert differences([1.0], [1.005], 0.01) == []
    assert differences([1.0], found, 0.01)
