"""The experiment on steps, with a square that goes left and right in place of a needle."""

import numpy as np

from vidspan.experiments import suturing
from vidspan.video.encode import write_video


def test_each_span_and_order_gets_held_out_scores(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(suturing, "_HEADLINE", ("1s",))
    rows, moves = ["video,start,end,label,group,split"], np.repeat([1, -1, 1, -1], 20)
    for number, split in enumerate(["train", "train", "test"]):
        rng = np.random.default_rng(number)
        floor = np.kron(rng.integers(90, size=(8, 12, 3)), np.ones((4, 4, 1))).astype(np.uint8)
        square = np.kron(rng.integers(120, 256, (4, 4, 3)), np.ones((3, 3, 1)))
        frames = np.stack([floor] * len(moves))
        for frame, left in zip(frames, 5 + moves.cumsum(), strict=True):
            frame[10:22, left : left + 12] = square
        write_video(tmp_path / f"{number}.mp4", frames, 10)
        steps = enumerate(["right", "left"] * 2)
        rows += [f"{number}.mp4,{2 * n},{2 * n + 2},{step},{number},{split}" for n, step in steps]
    (tmp_path / "labels.csv").write_text("\n".join(rows))
    (config := tmp_path / "tiny.toml").write_text(
        'pretrained = false\nepochs = 1\naugment = "none"'
    )
    flags = "--data", tmp_path, "--out", tmp_path / "out", "--config", config, "--quick", "--json"
    done = cli("reproduce", "suturing", *flags)
    assert done.status == 0, done.err
    assert [row["order"] for row in done.json()["rows"]] == ["usual", "any"]
    assert all(min(row["accuracy"], row["reordered"]) > 0.75 for row in done.json()["rows"])
    assert (tmp_path / "out/results.png").is_file()
    assert "Keeping the finished run" in cli("reproduce", "suturing", *flags).err
