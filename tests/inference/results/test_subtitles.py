import av

from vidspan.inference.results.subtitles import write_subtitles
from vidspan.inference.segments import FoundSegment


def test_ffmpeg_reads_the_same_times_and_text(tmp_path):
    segments = [
        FoundSegment(0.0, 59.999, "<b>R&D</b>", 1),
        FoundSegment(1.001, 60.0, "00:01.000 --> 00:02.000", 1),
        FoundSegment(3599.5, 36000.25, "梳理 &amp; NOTE", 1),
    ]
    write_subtitles(tmp_path / "a.vtt", segments)
    with av.open(tmp_path / "a.vtt") as file:
        cues = [
            (packet.pts / 1000, (packet.pts + packet.duration) / 1000, text.dialogue.decode())
            for packet in file.demux()
            if packet.size
            for text in packet.decode()
        ]
    assert cues == [(one.start_seconds, one.end_seconds, one.label) for one in segments]


def test_line_breaks_in_a_label_do_not_end_its_cue(tmp_path):
    write_subtitles(tmp_path / "a.vtt", [FoundSegment(0, 1, "a\n\nb\r\x1b", 1)])
    lines = (tmp_path / "a.vtt").read_text().splitlines()
    assert lines == ["WEBVTT", "", "00:00:00.000 --> 00:00:01.000", r"a\n\nb\r\x1b"]
