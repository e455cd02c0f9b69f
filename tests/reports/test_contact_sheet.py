import numpy as np
from PIL import Image

from vidspan.labels.labelled import LabelledVideo, Segment
from vidspan.reports.contact_sheet import draw_contact_sheet
from vidspan.video.decode import probe
from vidspan.video.encode import write_video
from vidspan.video.view import View


def test_a_row_shows_frames_spread_over_its_segment(tmp_path):
    path, colours = tmp_path / "a.mp4", [(0, 100 + number, 0) for number in range(20)]
    write_video(path, [np.full((8, 8, 3), c, np.uint8) for c in colours], 5, lossless=True)
    video = LabelledVideo(path, ("dig",), segments=(Segment(2, 3, "dig"),))
    views = View(8, 8), View(8, 8), lambda view, _: view
    draw_contact_sheet(tmp_path / "a.png", [video], {path: probe(path)}, *views)
    with Image.open(tmp_path / "a.png") as sheet:
        shown = {colour for _, colour in sheet.getcolors(2**16)}
    assert shown & set(colours) == set(colours[10:15])
