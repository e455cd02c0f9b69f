"""A label format is one file and one line in a table."""

from vidspan.labels.readers import datasets, formats

AUDACITY = """
from vidspan.labels.readers.entries import Entry

def find(file):
    return _read(file) if file.path.suffix == ".aud" else None

def _read(file):
    for line in file.text.splitlines():
        start, end, label = line.split("\\t")
        video = file.find_video(file.name, file.path.stem)
        yield Entry(video, file.name, label, (float(start), float(end)), timed=True)
"""


def test_a_new_format_is_found_in_a_folder(lab, monkeypatch):
    code = lab.write("code/audacity.py", AUDACITY)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(code.parent)])
    table = (formats.Format("Audacity", "audacity:find", ".aud"), *formats.FORMATS)
    for module in formats, datasets:
        monkeypatch.setattr(module, "FORMATS", table)
    lab.touch("data/a.mp4")
    lab.write("data/a.aud", "1\t2.5\tdig\n")
    assert lab.segments("data") == {"data/a.mp4": [(1, 2.5, "dig")]}
