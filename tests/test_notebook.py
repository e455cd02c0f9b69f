"""The example notebook runs, and the value of each cell displays."""

import ast
import json
import sys
from pathlib import Path

import vidspan

NOTEBOOK = Path(__file__).parents[1] / "docs" / "study.ipynb"
TINY = 'size=16, width=0.125, epochs=1, span=9, folds=1, paths="motion"'


def test_the_notebook_runs(tmp_path, monkeypatch):
    """In this process, since a kernel would spend longer on imports than on the cells."""
    monkeypatch.chdir(tmp_path)
    generate = sys.modules[vidspan.generate.__module__]
    monkeypatch.setitem(generate._DEFAULTS, "study", {"size": 32, "frames": 200})
    names, pictures = {}, 0
    for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]:
        if cell["cell_type"] != "code":
            continue
        assert cell["outputs"] == []
        source = "".join(cell["source"]).replace('time="2m"', TINY)
        *statements, last = ast.parse(source).body
        exec(compile(ast.Module(statements, []), cell["id"], "exec"), names)
        shown = eval(compile(ast.Expression(last.value), cell["id"], "eval"), names)
        if hasattr(shown, "_repr_png_"):
            pictures += shown._repr_png_().startswith(b"\x89PNG")
        else:
            assert shown._repr_html_().startswith("<div")
    assert pictures == 6
    assert names["scores"].to_pandas().arena.tolist() == ["left", "right"]
    assert names["trained"].to_pandas().step.iloc[-1] == names["trained"].kept_step
    assert names["summary"].to_pandas().subject.nunique() == 8
