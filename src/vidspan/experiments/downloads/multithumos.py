"""MultiTHUMOS (Yeung and others, 2017), with labels for whole videos."""

from __future__ import annotations

from pathlib import Path

from vidspan.errors import InputError
from vidspan.experiments.downloads.download import Download, check_listed_once
from vidspan.labels.labelled import LabelledVideo, class_names
from vidspan.labels.readers import read_labels
from vidspan.labels.readers.text import numbered_lines, read_text

_ADVICE = "Unpack multithumos.zip there."


def read_multithumos(folder: Path) -> list[LabelledVideo]:
    """A video's labels are the classes with a segment in it. `video_validation_*` is for training.

    The labels are the archive's file for each class or, without those, `multithumos.json`.
    """
    download = Download(folder)
    labels = _class_files(download) or download.optional_file("multithumos.json")
    if labels is None:
        raise InputError(
            "There is no class_list.txt beside a folder `annotations`, and no multithumos.json, "
            f"in or below {download.folder}. {_ADVICE}"
        )
    videos = []
    for video in read_labels(labels):
        if video.fault:
            raise InputError(f"{video.origin}: {video.fault}. {_ADVICE}")
        if video.split not in ("train", "test"):
            raise InputError(
                f"{video.origin}: {video.path.name} is neither a training nor a test video "
                "of THUMOS'14 (video_validation_* or video_test_*)."
            )
        path = download.video(video.path.name)
        videos.append(LabelledVideo(path, video.labels, video.split, origin=video.origin))
    if labels.is_dir() and (unread := _stems(labels) - set(class_names(videos))):
        raise InputError(f"{labels / min(unread)}.txt holds no `video start end` line. {_ADVICE}")
    return check_listed_once(videos)


def _stems(folder: Path) -> set[str]:
    return {path.stem for path in folder.glob("[!.]*.txt")}


def _class_files(download: Download) -> Path | None:
    listing = download.optional_file("class_list.txt")
    if listing is None or not (found := _stems(folder := listing.with_name("annotations"))):
        return None
    listed = {line.split()[-1] for _, line in numbered_lines(listing, read_text(listing))}
    if listed - found:
        raise InputError(f"{folder} has no {min(listed - found)}.txt. {_ADVICE}")
    if found - listed:
        raise InputError(
            f"{folder / min(found - listed)}.txt is not a class of {listing.name}. Move it away."
        )
    return folder
