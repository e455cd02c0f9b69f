"""The manual's commands and examples run as they are written, and its links lead somewhere."""

import contextlib
import json
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

import vidspan
from vidspan.cli import main
from vidspan.video.encode import write_video

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
TINY = {"size": 16, "width": 0.125, "epochs": 1}
NEW = "demo/new/bob-and-sway.mp4"


def blocks(page, language="python"):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def commands(page):
    """The arguments of each `vidspan` command in the page's shell blocks."""
    lines = "".join(blocks(page, "sh")).splitlines()
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("vidspan ")]


def links(page):
    """The file and the heading that each local link names."""
    found = re.findall(r"\]\((?!https?://)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in found]


def run(code):
    torch.manual_seed(0)
    names = {"__name__": "__main__"}
    exec(code, names)
    return names


def scaled_down(arguments):
    """With one epoch of a tiny network in place of a time budget."""
    if "--time" not in arguments:
        return arguments
    at = arguments.index("--time")
    return [*arguments[:at], *(f"--{k}={v}" for k, v in TINY.items()), *arguments[at + 2 :]]


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The folder in which the tutorial's commands have run, on fewer and shorter videos."""
    folder, demo = tmp_path_factory.mktemp("tutorial"), sys.modules[vidspan.demo.__module__]
    few = {name: v for name, v in demo._VIDEOS.items() if not re.search(r"(?!0[01])\d\d", name)}
    with pytest.MonkeyPatch.context() as patch, contextlib.chdir(folder):
        patch.setattr(demo, "_VIDEOS", few)
        patch.setattr(demo, "_MOVEMENT_SECONDS", 0.4)
        patch.setattr(demo, "_SETTINGS", demo._SETTINGS | TINY)
        for arguments in commands("tutorial.md"):
            assert main(scaled_down(arguments)) == 0, arguments
    return folder


def test_the_tutorial_makes_every_file_that_it_names(tutorial):
    text = (DOCS / "tutorial.md").read_text("utf-8")
    named = re.findall(r"`((?:demo/|my-model/)[\w./-]+|[\w-]+\.(?:png|csv|html))`", text)
    named += blocks("tutorial.md", "text")[0].split()
    assert {"sheet.png", "labels.csv", "report.html", "my-model/evaluation/"} <= set(named)
    assert [name for name in named if not (tutorial / name).exists()] == []
    assert len((tutorial / "labels.csv").read_text("utf-8").splitlines()) == 4


def test_the_study_tutorial_leads_from_labels_to_the_figure(tmp_path, monkeypatch):
    page, generate = "study-tutorial.md", sys.modules[vidspan.generate.__module__]
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(generate._DEFAULTS, "study", {"size": 32, "frames": 200})
    assert len(commands(page)) == len("".join(blocks(page, "sh")).splitlines())
    for arguments in commands(page):
        quick = ["--span=9", "--folds=1", "--paths=motion"] if arguments[0] == "train" else []
        if "--tests" in arguments:
            # So small a model may find the same in every animal, which allows no test.
            arguments[1:2] = ["study/labels.csv", "--recordings", "study/recordings.csv"]
        assert main(scaled_down(arguments) + quick) == 0, arguments
    named = re.findall(r"[\w/-]+\.(?:png|csv)(?!\))", (DOCS / page).read_text("utf-8"))
    assert [name for name in named if not Path(name).exists()] == []
    table = run(*blocks("how-to/summarise-a-study.md"))["table"]
    animals = table.drop_duplicates("subject")
    assert animals.groupby(["treatment", "arena"]).size().tolist() == [2, 2, 2, 2]
    assert set(table.scored_seconds) == {7.6}


def test_the_python_reference_runs(tutorial, monkeypatch):
    monkeypatch.chdir(tutorial)
    functions, videos = blocks("reference/python.md")
    result = run(functions)["result"]
    assert (len(result.predictions), result.failed) == (3, {})
    shutil.copy(NEW, "clip.mp4")
    assert run(videos)["probe"]("small.mp4").width == 160


def test_a_model_is_used_in_a_program(tutorial, monkeypatch, capsys):
    monkeypatch.chdir(tutorial)
    label, stream, *_ = blocks("how-to/use-a-model-in-your-program.md")
    answer = run(label + stream)["answer"]
    assert re.match(rf"{answer.label} \[.*\]\nScores lag by .* s\n0\.", capsys.readouterr().out)


def test_an_exported_model_gives_the_answers_of_predict_without_torch(
    tutorial, tmp_path, monkeypatch
):
    page = "how-to/use-a-model-in-your-program.md"
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(tutorial / "demo/model", "demo/model")
    assert [main(arguments) for arguments in commands(page)] == [0]
    # Fine detail at another size and shape than the model's shows any other way of scaling.
    write_video(NEW, np.random.default_rng(0).integers(0, 256, (40, 70, 130, 3), np.uint8), 30)
    code = f"import sys; sys.modules['torch'] = None\n{''.join(blocks(page)[2:])}"
    printed = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    answer = vidspan.load(folder, precision="float32").predict(NEW)
    expected = answer.label, pytest.approx(answer.scores[answer.label], abs=1e-5)
    assert [(line.split()[0], float(line.split()[1])) for line in printed] == [expected] * 2


def test_a_training_loop_learns(tmp_path, monkeypatch, flat_video):
    monkeypatch.chdir(tmp_path)
    for split, first in ("train", 0), ("train", 9), ("test", 4):
        levels = range(first, first + 200, 8)
        flat_video(Path("demo/videos", split, "brighter", f"{first}.mp4"), levels, fps=15)
        flat_video(Path("demo/videos", split, "darker", f"{first}.mp4"), levels[::-1], fps=15)
    names = run(*blocks("how-to/write-a-training-loop.md"))
    assert names["vectors"].shape == (4, names["net"].fc.in_features)
    assert names["loss"] < 0.3
    assert vidspan.load("own-model").classes == ("brighter", "darker")


def test_a_function_is_audited(tmp_path, monkeypatch, flat_video):
    monkeypatch.chdir(tmp_path)
    for level, name in enumerate("abc"):
        flat_video(Path("demo/videos/test", name, "0.mp4"), range(level, 80, 10))
    assert run(*blocks("how-to/audit-a-model.md"))["result"].probes["shuffle"].change == 0
    assert Path("report.html").is_file()


def test_the_models_reference_runs():
    network, layers = map(run, blocks("reference/models.md"))
    assert network["scores"].shape == (2, 3, len(network["net"].windows(32)))
    assert layers["out"].shape == (2, 16, 8, 14, 14)


def test_every_key_of_a_model_is_described(tutorial):
    page = (DOCS / "reference/model-folder.md").read_text("utf-8")
    keys = json.loads((tutorial / "my-model/model.json").read_text("utf-8"))
    assert [key for key in keys if f"`{key}`" not in page] == []


def test_every_command_shown_has_its_flags(cli, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    shown = {}
    for name, *arguments in (arguments for page in PAGES for arguments in commands(page)):
        shown.setdefault(name, set()).update(each for each in arguments if each.startswith("--"))
    assert "--time" in shown["train"]
    for name, flags in shown.items():
        assert flags | {"--help"} <= set(re.findall(r"--[\w-]+", cli(name, "--help").out)), name


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in links(page):
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_links_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {target for target, _ in links(PAGES[0])}
