"""Both GRID experiments, on sentences in which each word is a grey level."""

import os

import numpy as np
import pytest

from vidspan.experiments import grid
from vidspan.experiments.generated.spoken_words import distant_words, read_sentences, word_order
from vidspan.experiments.reproduce import EXPERIMENTS

LEVELS = {"bin": -12, "blue": -9, "red": -6, "at": -3, "f": 0, "two": 3, "now": 6, "soon": 9}
SENTENCES = [f"bin {colour} at f two {end}" for colour, end in (("blue", "now"), ("red", "soon"))]


@pytest.fixture
def data(tmp_path, flat_video):
    """A word lasts five frames, and is one level brighter in a test sentence. The mean is 90."""
    rows = ["video,start,end,label,split"]
    for brighter, split in enumerate(("train", "test")):
        for number, sentence in enumerate(SENTENCES):
            words, name = sentence.split(), f"videos/{split}{number}.mp4"
            spoken = [LEVELS[word] + brighter for word in words]
            levels = 90 + np.repeat([0, *spoken, -sum(spoken)], 5)
            flat_video(tmp_path / "grid" / name, levels, fps=25)
            rows += [f"{name},{n / 5},{(n + 1) / 5},{w},{split}" for n, w in enumerate(words, 1)]
    (tmp_path / "grid/words.csv").write_text("\n".join(rows))
    return tmp_path / "grid"


def said(example):
    levels = (example.draw()[:, 0, 0, 0].reshape(-1, 16) - 128.0) / 4 - (example.split != "train")
    assert not np.ptp(levels, axis=1).any()
    return " ".join({level: word for word, level in LEVELS.items()}[n] for n in levels[:, 0])


def test_the_videos_show_their_labels_words_from_their_own_split(data):
    sentences = read_sentences(data)
    assert [(e.split, e.label, said(e)) for e in word_order(sentences, 8)[::2]] == [
        ("train", "blue_now", "blue now"),
        ("test", "blue_now", "blue now"),
        ("test_reordered", "blue_now", "now blue"),
    ]
    pair = [("blue_red", "blue f two red"), ("red_blue", "red f two blue")]
    assert [(each.label, said(each)) for each in distant_words(sentences, 8, 2)] == pair * 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",blue,train", ",sil,train", "train0.mp4 is not a sentence of six words"),
        ("train0.mp4", "gone.mp4", "gone.mp4 is missing"),
        (",test", ",val", "needs the split train or test"),
        (",red,test", ",blue,test", "two or more colours in the split test"),
    ],
)
def test_a_table_of_something_else_is_refused(cli, data, tmp_path, old, new, message):
    (data / "words.csv").write_text((data / "words.csv").read_text().replace(old, new))
    done = cli("reproduce", "grid-order", "--data", data, "--out", tmp_path / "out")
    assert (done.status, message in done.err) == (2, True), done.err


@pytest.mark.parametrize(
    ("name", "flags", "rows", "claims"),
    [
        ("grid-order", ["--quick"], 2, 1),
        ("grid-order", ["--seeds", 2], 5, 3),
        ("grid-distant", [], 8, 8),
    ],
)
def test_every_row_is_trained_and_judged(
    cli, data, tmp_path, monkeypatch, name, flags, rows, claims
):
    if "--quick" not in flags and not os.environ.get("VIDSPAN_SLOW"):
        pytest.skip("Set VIDSPAN_SLOW=1")
    monkeypatch.setattr(grid, "SIZE", 12)
    (config := tmp_path / "tiny.toml").write_text("width = 0.03\nepochs = 1\nbatch_size = 2\n")
    out = tmp_path / "out"
    done = cli(
        "reproduce", name, "--data", data, "--out", out, "--config", config, "--json", *flags
    )
    assert done.status == 0, done.err
    assert (len(done.json()["rows"]), len(done.json()["comparisons"])) == (rows, claims)
    assert all((out / file).is_file() for file in EXPERIMENTS[name].writes)
    assert ("reordered_low" in done.json()["rows"][0]) == ("--seeds" in flags)
