"""What `predict --segments` writes reads back unchanged."""

import csv
import unicodedata
from types import SimpleNamespace

from hypothesis import example, given, settings
from hypothesis import strategies as st

from vidspan.inference.results.tables import TableLayout, segment_rows, write_rows
from vidspan.labels.writers.table import video_name
from vidspan.store.spec import SegmentRules
from vidspan.video.view import Crop

NAMES = ["=1+1.mp4", "-a.mp4", "'@b.mp4", " c; d.mp4", "it's, 1.5.mp4", "+x/é.mp4", "video.mp4"]
# As the readers give class names: composed, and without spaces around them.
LABEL = (
    st.text("=+-@'\",; \t\n#|\\[]a0é", min_size=1, max_size=6)
    .map(lambda text: unicodedata.normalize("NFC", text.strip()))
    .filter(bool)
)
SEGMENT = st.tuples(st.integers(0, 10**7), st.integers(1, 10**5), LABEL)


@settings(max_examples=80)
@given(
    st.dictionaries(st.sampled_from(NAMES), st.lists(SEGMENT, max_size=3), min_size=1, max_size=3),
    st.sampled_from([None, Crop(1, 2, 30, 40)]),
)
@example({"-a.mp4": [(1234, 1000, '=HYPERLINK("x" )'), (2000, 5, "'=a"), (3000, 5, "007")]}, None)
def test_predicted_segments_read_back_unchanged(shared_lab, found, crop):
    shared_lab.touch(*NAMES)
    expected = {
        name: sorted(
            (start / 1000, (start + length) / 1000, label) for start, length, label in rows
        )
        for name, rows in found.items()
    }
    table = shared_lab.root / "segments.csv"
    results = [
        (
            video_name(shared_lab.root / name, table),
            SimpleNamespace(
                segments=[
                    SimpleNamespace(start_seconds=start, end_seconds=end, label=label, score=0.5)
                    for start, end, label in rows
                ],
                prediction=SimpleNamespace(arena=None, crop=crop, columns={}, unfamiliar=None),
                scored=None,
            ),
        )
        for name, rows in expected.items()
    ]
    with table.open("w", encoding="utf-8", newline="") as file:
        write_rows(file, segment_rows(results, TableLayout((), SegmentRules(), crops=bool(crop))))

    assert shared_lab.segments(table.name) == expected
    assert {video.crop for video in shared_lab.read(table.name).values()} == {crop}
    with table.open(encoding="utf-8", newline="") as file:
        assert not [
            cell for row in csv.reader(file) for cell in row if cell.startswith(tuple("=+-@"))
        ]
