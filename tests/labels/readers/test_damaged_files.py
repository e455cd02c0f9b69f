"""Whatever is done to a label file, reading it gives a result or a clear error."""

import io
import math
import re
from pathlib import Path

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.errors import InputError
from vidspan.labels.readers import ReadOptions, read_labels

SAMPLES = sorted(path.name for path in Path(__file__).with_name("samples").iterdir())
PIECES = [
    *'",;\t\n\r\0 []{}<>|#/\\:.-&%*',
    *["", "NA", "nan", "inf", "1e999", "-1", "0", "0.0", "9" * 400, "²", "٣", "\ufeff", "..", "//"],
    *["null", "true", "[]", "{}", '""', "[1]", "%00", "\\u0000", "\\ud800", "START", "[scored]"],
]
EDITS = st.lists(
    st.tuples(
        st.integers(0, 10_000),
        st.sampled_from([0, 1, 1, 1, 2, 10, 10_000]),
        st.sampled_from(PIECES) | st.text(max_size=3),
    ),
    min_size=1,
    max_size=3,
)


def _read(path):
    try:
        videos = read_labels(path, ReadOptions(tier=("*",), label_fps=25, modifiers=True))
    except InputError as error:
        assert path.name in str(error)
        return
    assert videos
    for video in videos:
        assert video.path.is_absolute()
        assert all(video.labels)
        for segment in video.segments or ():
            assert -math.inf < segment.start_seconds <= segment.end_seconds < math.inf
            assert segment.label in video.labels


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=50)
@given(edits=EDITS)
def test_edited_text(shared_lab, name, edits):
    tokens = re.findall(r"[\w.]+|.", shared_lab.sample(name), re.DOTALL)
    for place, length, piece in edits:
        start = place % len(tokens)
        tokens[start : start + length] = [piece]
    _read(shared_lab.write(name, "".join(tokens)))


@given(st.sampled_from(["t.csv", "t.txt", "t.json", "t.eaf", "t.xlsx"]), st.binary(max_size=50))
def test_any_bytes(shared_lab, name, content):
    _read(shared_lab.write(name, content))


@pytest.fixture(scope="module")
def workbook():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["video", "label"])
    book.active.append(["a.mp4", "x"])
    book.save(file)
    return file.getvalue()


@settings(max_examples=50)
@given(place=st.integers(0, 5000), piece=st.binary(max_size=4))
def test_a_damaged_workbook(shared_lab, workbook, place, piece):
    _read(shared_lab.write("t.xlsx", workbook[:place] + piece + workbook[place + 4 :]))
