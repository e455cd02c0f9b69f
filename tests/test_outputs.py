"""No command replaces or deletes a file that it did not write."""

import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest
from matplotlib.figure import Figure

import vidspan
from vidspan.experiments import costs
from vidspan.files import write_text
from vidspan.outputs import ResultFile
from vidspan.training import train as run

QUICK = ("--epochs", 1, "--size", 16, "--no-pretrained", "--paths", "motion")
TRAIN = ("--span", 9, "--width", 0.25, *QUICK)
# Each writes into `out`, in a folder that has `videos` and `model`.
AGAIN = {
    "evaluate": ("evaluate", "model", "videos", "--out", "out"),
    "audit": ("audit", "model", "videos", "--out", "out/report.html"),
    "export": ("export", "model", "--out", "out/model.onnx"),
    "sheet": ("check", "videos", "--sheet", "out/sheet.png"),
    "sheet as jpeg": ("check", "videos", "--sheet", "out/sheet.jpg"),
    "leaks": ("check", "videos", "--leaks", "out/leaks.png"),
    "reproduce": ("reproduce", "costs", "--out", "out"),
}
COMMANDS = AGAIN | {
    "table": ("check", "videos", "--table", "out/labels.csv"),
    "predict": ("predict", "model", "videos/test/up", "--csv", "out/a.csv", "--picture", "out"),
    "train": ("train", "videos", "--out", "out", *TRAIN),
    "sweep": ("sweep", "videos", "--out", "out", *QUICK),
    "crossval": ("crossval", "videos", "--out", "out", "--folds", 2, "--span", 9, *QUICK),
}


@pytest.fixture(scope="module")
def prepared(tmp_path_factory, flat_video):
    root = tmp_path_factory.mktemp("prepared")
    for split, count in ("train", 4), ("val", 2), ("test", 1):
        for n in range(count):
            levels = range(20 * n + count, 250, 9 + n)
            flat_video(root / "videos" / split / "up" / f"{n}.mp4", levels)
            flat_video(root / "videos" / split / "down" / f"{n}.mp4", levels[::-1])
    quick = {"span": 9, "width": 0.25, "epochs": 1, "pretrained": False, "paths": "motion"}
    vidspan.train(root / "videos", root / "model", **quick)
    return root


@pytest.fixture(autouse=True)
def here(prepared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(costs, "_count", lambda model, **_: {"model": model, "gmac": 1.0})
    for name in "videos", "model":
        shutil.copytree(prepared / name, name)


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def results():
    return sorted(path for path in contents() if ".vidspan" not in path.parts)


def write_own(path):
    """A file of the same kind as ours, which is the hardest to tell apart."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix in (".png", ".jpg"):
        Figure().savefig(path)
    else:
        texts = {".csv": "video,label\na,b\n", ".json": '{"score": 1}', ".toml": "seed = 1\n"}
        path.write_text(texts.get(path.suffix, "mine"))


@pytest.mark.parametrize("name", COMMANDS)
def test_a_users_file_of_any_name_that_we_write_is_refused_and_survives(name, cli):
    assert cli(*COMMANDS[name]).status == 0
    written = results()
    assert written
    for path in written:
        shutil.rmtree("out")
        write_own(path)
        before = contents()
        done = cli(*COMMANDS[name])
        assert (done.status, contents()) == (2, before)
        assert f"{path} already exists" in done.err

    for path in written:
        write_own(path)
    before = contents()
    assert cli(*COMMANDS[name], "--overwrite").status == 0
    for path, own in before.items():
        assert Path(f"{path}.bak").read_bytes() == own != path.read_bytes()


@pytest.mark.parametrize("name", AGAIN)
def test_a_command_runs_again_over_its_results_but_not_over_an_edit(name, cli):
    cli(*AGAIN[name])
    written = results()
    assert cli(*AGAIN[name]).status == 0
    assert results() == written

    for path in written:
        path.write_bytes(path.read_bytes() + b"\n")
    done = cli(*AGAIN[name])
    assert done.status == 2 and all(f"{path} has changed" in done.err for path in written)


TABLES = [
    ("predict", "model", "videos/test", "--segments"),
    ("predict", "model", "videos/test", "--summary"),
    ("summarize", "found.csv", "--out"),
    ("check", "videos", "--table"),
]


@pytest.mark.parametrize("first", TABLES)
def test_no_command_or_option_replaces_the_result_of_another(first, cli):
    cli(*TABLES[0], "found.csv")
    assert cli(*first, "out/a.csv").status == 0
    before = contents()
    others = [each for each in TABLES if each != first]
    for other in others:
        done = cli(*other, "out/a.csv")
        assert (done.status, contents()) == (2, before)
        assert f"is a result of `vidspan {first[0]} {first[-1]}`" in done.err
    assert cli(*others[0], "out/a.csv", "--overwrite").status == 0
    assert Path("out/a.csv.bak").read_bytes() == before[Path("out/a.csv")]


def test_a_backup_replaces_no_other(tmp_path):
    path = tmp_path / "a.csv"
    for text in "first", "second":
        path.write_text(text)
        ResultFile(path, True, kind="a").write(lambda partial: partial.write_text("ours"))
    kept = [Path(f"{path}{end}").read_text() for end in ("", ".bak", ".bak2")]
    assert kept == ["ours", "first", "second"]


def test_a_model_needs_overwrite_and_its_own_files_need_no_backup(cli):
    shutil.copytree("model", "out")
    written = results()
    assert "already holds a model" in cli(*COMMANDS["train"]).err
    assert cli(*COMMANDS["train"], "--overwrite").status == 0
    assert results() == written


@pytest.mark.parametrize("flag", [(), ("--overwrite",), ("--resume",)])
@pytest.mark.parametrize("data", ["videos", "typo"])
@pytest.mark.parametrize(
    "names", [["lock"], ["lock", "best.pt"], ["run.json"], ["loop-0.safetensors"], ["a/b.txt"]]
)
def test_a_users_checkpoint_folder_is_never_touched(cli, names, data, flag):
    for name in names:
        write_own(Path("out/checkpoint", name))
    before = contents()
    done = cli("train", data, "--out", "out", *TRAIN, *flag)
    assert (done.status, contents()) == (2, before)
    assert "checkpoint is in the way" in done.err and "--overwrite" not in done.err


def test_what_a_user_adds_to_our_checkpoint_outlives_the_run(cli, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(run.Checkpoint, "round", mock.Mock(side_effect=KeyboardInterrupt))
        assert cli(*COMMANDS["train"]).status == 130
    added = [Path("out/checkpoint", name) for name in ("notes.txt", "epoch-3.safetensors")]
    for path in added:
        write_own(path)
    assert cli(*COMMANDS["train"], "--resume").status == 0
    assert contents("out/checkpoint") == dict.fromkeys(added, b"mine")


@pytest.mark.parametrize("name", COMMANDS)
def test_bad_input_leaves_nothing_behind(name, cli):
    command = ["typo" if "videos" in str(each) else each for each in COMMANDS[name]]
    if name in ("export", "reproduce"):
        command[1] = "typo"
    assert cli(*command).status == 2
    assert not Path("out").exists()


def test_generate_keeps_an_edited_table(cli):
    command = ("generate", "snitch", "--out", "out", "--train", 1, "--test", 1, "--size", 16)
    assert cli(*command).status == cli(*command).status == 0
    write_own(Path("out/labels.csv"))
    before = contents()
    assert "labels.csv has changed" in cli(*command).err and contents() == before
    assert cli(*command, "--overwrite").status == 0


@pytest.mark.parametrize("name", ["report.html", "model/curves.csv", "new/bob-and-sway.mp4"])
def test_a_second_demo_refuses_a_users_file_before_any_work(name, cli):
    for each in ".vidspan-demo", name:
        write_own(Path("out", each))
    before = contents()
    assert f"{name} already exists" in cli("demo", "--out", "out").err
    assert contents() == before


def test_predict_says_that_its_table_is_old_when_every_video_fails(cli):
    cli("predict", "model", "videos/test", "--csv", "out/a.csv")
    before = contents()
    Path("empty").mkdir()
    for name in "missing.mp4", "empty":
        done = cli("predict", "model", name, "--csv", "out/a.csv")
        assert (done.status, contents()) == (2, before)
        assert f"earlier run, and not updated: {Path('out/a.csv')}" in done.err
    assert "earlier run" not in cli("predict", "model", "videos/val", "--csv", "out/a.csv").err


def test_predict_expands_what_a_shell_did_not(cli):
    for name in "a[1].mp4", "a1.mp4", "b.mp4":
        shutil.copy("videos/test/up/0.mp4", name)
    for pattern, found in ("a*.mp4", ["a1.mp4", "a[1].mp4"]), ("a[1].mp?", ["a[1].mp4"]):
        assert [one["video"] for one in cli("predict", "model", pattern, "--json").json()] == found
    assert "c*.mp4: does not exist" in cli("predict", "model", "c*.mp4").err


def test_a_failed_write_names_the_users_file():
    def fill(partial):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(errno.EFBIG, "big")))
            write_text(partial, "text")

    with pytest.raises(OSError, match="big") as raised:
        ResultFile(Path("a.csv"), False, kind="a").write(fill)
    assert raised.value.filename == "a.csv"


def test_a_closed_pipe_does_not_lose_the_model():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "vidspan", *map(str, COMMANDS["train"])]
    status = subprocess.call(command, stdout=writer, stderr=writer)
    os.close(writer)
    assert vidspan.load("out").classes == ("down", "up")
    assert status == 1
