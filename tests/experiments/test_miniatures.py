"""Every row of the three real benchmarks, on a few generated videos in each release's layout.

The folders, names and label files are as the archives unpack, with the files that vidspan must
pass over. Only the networks' width, the batches, the epochs and CATER's pictures are smaller than
in a full run. Three epochs still reach each recipe's lower learning rates.
"""

import csv
import json
import os
from dataclasses import replace

import av
import numpy as np
import pytest

from vidspan.engines.loading import read_model
from vidspan.experiments.benchmarks import tfcnet

pytestmark = pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="Set VIDSPAN_SLOW=1")
NARROW = "width = 0.0625\nepochs = 3\nbatch_size = 4\nmicro_batch = 2\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))


def film(path, frames, width, height, fps):
    """A square that crosses the background that all videos share: Motion JPEG in AVI, or H.264."""
    rng = np.random.default_rng(list(path.name.encode()))
    colour, start, end = rng.integers(256, size=3), *rng.random((2, 2)) * (height - 40, width - 40)
    background = np.tile(np.linspace(60, 180, height).astype(np.uint8)[:, None, None], (width, 3))
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(f"file:{path}", "w") as container:
        if path.suffix == ".avi":
            stream = container.add_stream("mjpeg", fps, pix_fmt="yuvj420p")
        else:
            stream = container.add_stream("libx264", fps, {"preset": "ultrafast"})
        stream.width, stream.height = width, height
        for top, left in np.linspace(start, end, frames).astype(int):
            picture = background.copy()
            picture[top : top + 40, left : left + 40] = colour
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode(None))


def spoil(path):
    """Overwrites some frames in the middle, and leaves the header and the index whole."""
    with av.open(str(path)) as container:
        packets = [(packet.pos, packet.size) for packet in container.demux() if packet.size]
    data = bytearray(path.read_bytes())
    for start, size in packets[100:200]:
        data[start : start + size] = bytes(size)
    path.write_bytes(data)


def cater(folder):
    """Videos 3 and 6 are damaged, as some of the release's are. Video 7 is in neither list."""
    names = [f"CATER_new_{number:06}.avi" for number in range(8)]
    for name in names:
        film(folder / "videos" / name, 301, 320, 240, 24)
    for number in 3, 6:
        spoil(folder / "videos" / names[number])
    (cut := folder / "videos" / names[7]).write_bytes(cut.read_bytes()[:20_000])
    lists = {"train": [0, 1, 2, 3], "train_subsetT": [0, 1, 2], "train_subsetV": [3]}
    for task, labels in {
        "localize": (0, 35, 14, 14, 35, 7, 0),
        "localize_4x4": (0, 15, 5, 5, 15, 0, 0),
        "localize_8x8": (0, 63, 27, 27, 63, 9, 0),
        "actions_present": ("0,3,11",) * 7,
        "actions_order_uniq": ("4,17,300",) * 7,
    }.items():
        for split, numbers in (lists | {"val": [4, 5, 6]}).items():
            lines = "".join(f"{names[number]} {labels[number]}\n" for number in numbers)
            write(folder, {f"lists/{task}/{split}.txt": lines})
    write(folder, {f"scenes/{name[:-4]}.json": {"objects": []} for name in names})
    return folder


def diving48(folder):
    """Dives last from 24 to 822 frames. The archive also has clips that version 2 leaves out."""
    dives = {
        "train": [("-mmq0PT-u8k_00155", 0, 24), ("_8Vy3dlHg2w_00000", 47, 158)],
        "test": [("8qRmKunCjtY_00016", 47, 90)],
    }
    vocabulary = [["Back", f"{number}som", "NoTwis", "PIKE"] for number in range(48)]
    write(folder, {"Diving48_vocab.json": vocabulary})
    for split, listed in dives.items():
        entries = [
            {"vid_name": name, "label": label, "start_frame": 0, "end_frame": frames - 1}
            for name, label, frames in listed
        ]
        write(folder, {f"Diving48_V2_{split}.json": entries, f"Diving48_{split}.json": []})
        for name, _, frames in listed:
            film(folder / "rgb" / f"{name}.mp4", frames, 640, 480, 25)
    film(folder / "rgb" / "_8Vy3dlHg2w_00001.mp4", 24, 640, 480, 25)
    return folder


def multithumos(folder):
    """Some videos are shorter than a clip, some are at 25 fps, and most have no labels."""
    train = [f"video_validation_{number:07}" for number in (51, 52, 53, 1)]
    test = [f"video_test_{number:07}" for number in (4, 6, 270, 1)]
    for names, place in (train, "validation"), (test, "TH14_test_set_mp4"):
        for name, frames, fps in zip(names, (700, 400, 520, 30), (30, 30, 25, 30), strict=True):
            film(folder / place / f"{name}.mp4", frames, 320, 180, fps)
    segments = {
        "BaseballPitch": [(train[0], 1.5, 3.0), (train[0], 2.0, 2.0), (test[0], 0.0, 1.2)],
        "Run": [(name, 0.4, 9.9) for name in (*train[:3], *test[:3])],
        # The release has segments that start after their video's end.
        "Jump": [(train[1], 3.1, 4.0), (test[2], 180.2, 183.0)],
    }
    files = {
        f"multithumos/annotations/{name}.txt": "".join("{} {} {}\n".format(*row) for row in rows)
        for name, rows in segments.items()
    }
    listing = "".join(f"{number} {name}\n" for number, name in enumerate(segments, 1))
    files |= {"multithumos/class_list.txt": listing, "multithumos/README": "MultiTHUMOS\n"}
    files["__MACOSX/multithumos/annotations/._Run.txt"] = "\0\5\26\7"
    files["annotation/Ambiguous_val.txt"] = f"{train[0]}  1.0 2.0\n"
    write(folder, files)
    return folder


@pytest.fixture
def run(cli, tmp_path):
    """Gives a command's status and report, once the same command has given them again."""

    def reproduce(name, data, *flags):
        (tmp_path / "narrow.toml").write_text(NARROW)
        command = ("reproduce", name, "--data", data, "--out", tmp_path / "out", "--json", *flags)
        done, again = (cli(*command, "--config", tmp_path / "narrow.toml") for _ in range(2))
        assert done.status in (0, 1), done.err
        assert (again.status, again.json()) == (done.status, done.json())
        assert "Running" not in again.err
        assert (tmp_path / "out/results.png").read_bytes().startswith(b"\x89PNG")
        return done.status, done.json()

    return reproduce


def specs(out):
    return [read_model(folder)[1] for folder in sorted(out.glob("runs/*/model"))]


def test_cater(run, tmp_path, monkeypatch):
    def smaller(case):
        sides = {"size": 28, "resize": [side // 8 for side in case.recipe["resize"]]}
        return replace(case, recipe=case.recipe | sides)

    cases = [smaller(case) for case in tfcnet.CATER.cases]
    monkeypatch.setattr(tfcnet, "CATER", replace(tfcnet.CATER, cases=cases))
    status, report = run("cater", cater(tmp_path / "all_actions"))
    assert status == 1
    names = ("model", "sampling", "frames", "clips", "crops")
    assert len({tuple(row[name] for name in names) for row in report["rows"]}) == 18
    # Of the three test videos, one is damaged and one ends in a cell that training never shows.
    assert {row["top5"] for row in report["rows"]} == {1 / 3}
    with (tmp_path / "out/problems.csv").open(encoding="utf-8-sig") as file:
        assert sorted(row["path"][-10:] for row in csv.DictReader(file)) == [
            "000003.avi",
            "000006.avi",
        ]
    assert [spec.classes for spec in specs(tmp_path / "out")] == [("0", "14", "35")] * 17


def test_diving48(run, tmp_path):
    status, report = run("diving48", diving48(tmp_path / "diving48"))
    assert status == 0
    assert [(row["crops"], row["top5"], row["paper_top1"]) for row in report["rows"]] == [
        (1, 1, 0.879),
        (3, 1, 0.883),
    ]
    (spec,) = specs(tmp_path / "out")
    assert (spec.sampler.kind, spec.sampler.frames, spec.view.width) == ("video", 32, 224)


def test_multithumos(run, tmp_path):
    status, report = run("multithumos", multithumos(tmp_path / "thumos"), "--layout", "table1")
    assert status == 0
    assert [row["paper_map"] for row in report["rows"]] == [0.2245, 0.3021, 0.126, 0.2897, 0.2637]
    # Run is in every test video, and each other class is in one of the three.
    assert all(5 / 9 - 1e-9 <= row["map"] <= 1 for row in report["rows"])
    for spec in specs(tmp_path / "out"):
        assert (spec.multi_label, spec.sampler.frames, spec.view.width) == (True, 512, 64)
        assert spec.classes == ("BaseballPitch", "Jump", "Run")
