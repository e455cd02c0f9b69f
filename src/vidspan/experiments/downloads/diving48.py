"""Diving48, version 2 of its labels (Li, Li and Vasconcelos, 2018)."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from vidspan.errors import InputError
from vidspan.experiments.downloads.download import Download, check_listed_once
from vidspan.labels.labelled import LabelledVideo
from vidspan.labels.readers.documents import parse_json
from vidspan.labels.readers.text import read_text

_ADVICE = "Put Diving48_vocab.json and the two Diving48_V2 label files there."


def read_diving48(folder: Path) -> list[LabelledVideo]:
    """A label is a dive's four words, `Back_15som_05Twis_FREE`; a group is a source recording.

    Each file holds one dive, so `start_frame` and `end_frame` are not needed.
    """
    download, videos = Download(folder), []
    names = _read_vocabulary(download.file("Diving48_vocab.json", _ADVICE))
    for split in "train", "test":
        path = download.file(f"Diving48_V2_{split}.json", _ADVICE)
        for number, entry in enumerate(_read_list(path), 1):
            origin = f"{path.name}, entry {number}"
            fields = entry if isinstance(entry, dict) else {}
            name, label = fields.get("vid_name"), fields.get("label")
            if not (isinstance(name, str) and name and type(label) is int and label in names):
                raise InputError(
                    f"{origin} needs a vid_name and a label from 0 to {len(names) - 1}."
                )
            recording = name.rpartition("_")[0] or name
            videos.append(
                LabelledVideo(
                    download.video(name), (names[label],), split, recording, origin=origin
                )
            )
    return check_listed_once(videos)


def _read_vocabulary(path: Path) -> dict[int, str]:
    entries = _read_list(path)
    if not all(isinstance(words, list) and words for words in entries):
        raise InputError(f"{path} must give each class as a list of words. Download it again.")
    names = ["_".join(map(str, words)) for words in entries]
    if len(set(names)) < len(names):
        raise InputError(f"{path} names a class twice. Download it again.")
    return dict(enumerate(names))


def _read_list(path: Path) -> list[Any]:
    document = parse_json(path, read_text(path), "Download it again.")
    if not isinstance(document, list) or not document:
        raise InputError(f"{path} holds no list of entries. Download it again.")
    return document
