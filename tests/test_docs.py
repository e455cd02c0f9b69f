import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import vidspan
from vidspan.engines.loading import write_model
from vidspan.store.spec import ModelSpec
from vidspan.video.sampling import Sampler
from vidspan.video.view import View

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def run(code):
    torch.manual_seed(0)
    names = {"__name__": "__main__"}
    exec(code, names)
    return names


def test_the_python_page_runs(tmp_path, monkeypatch, flat_video, capsys):
    monkeypatch.chdir(tmp_path)
    for split, first in ("train", 0), ("train", 9), ("test", 4):
        levels = range(first, first + 200, 8)
        flat_video(Path("demo/videos", split, "brighter", f"{first}.mp4"), levels, fps=15)
        flat_video(Path("demo/videos", split, "darker", f"{first}.mp4"), levels[::-1], fps=15)
    loading, loop = examples("docs/python.md")
    names = run(loop)
    assert names["vectors"].shape == (4, names["net"].fc.in_features)
    assert names["loss"] < 0.3
    assert vidspan.load("my-model").classes == ("brighter", "darker")

    Path("my-model").rename("demo/model")
    flat_video(Path("demo/new/bob-and-sway.mp4"), range(20))
    assert run(loading)["answer"].label in capsys.readouterr().out


def test_the_export_page_runs_without_torch(tmp_path, flat_video, randomised):
    torch.manual_seed(0)
    spec = ModelSpec(("a", "b", "c"), View(32, 24), Sampler(fps=15))
    write_model(tmp_path / "model", randomised(vidspan.create_model("small9", 3)), spec)
    vidspan.export(tmp_path / "model", tmp_path / "model.onnx")
    video = flat_video(
        tmp_path / "demo/new/bob-and-sway.mp4", [n * n % 251 for n in range(40)], fps=30
    )
    (example,) = examples("docs/export.md")
    assert len(example.splitlines()) <= 10
    command = [sys.executable, "-c", f"import sys; sys.modules['torch'] = None\n{example}"]
    label, score = subprocess.check_output(command, cwd=tmp_path, text=True).split()
    answer = vidspan.load(tmp_path / "model", precision="float32").predict(video)
    assert (label, float(score)) == (answer.label, pytest.approx(answer.scores[label], abs=1e-4))


def test_the_audit_page_runs(tmp_path, monkeypatch, flat_video):
    monkeypatch.chdir(tmp_path)
    for level, name in enumerate("abc"):
        flat_video(Path("demo/videos/test", name, "0.mp4"), range(level, 80, 10))
    (example,) = examples("docs/audit.md")
    assert run(example)["result"].probes["shuffle"].change == 0
    assert Path("report.html").is_file()


def test_the_models_page_runs():
    network, layers = map(run, examples("docs/models.md"))
    assert network["scores"].shape == (2, 3, len(network["net"].windows(32)))
    assert layers["out"].shape == (2, 16, 8, 14, 14)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_page_and_a_heading(page):
    for name, anchor in re.findall(
        r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
