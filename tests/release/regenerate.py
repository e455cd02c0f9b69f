"""Note the release's interface in `stored/`: `python regenerate.py CHECKOUT [PART...]`.

CHECKOUT holds the release. Only the names that its manual shows are noted.
"""

import io
import json
import os
import re
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path

if len(sys.argv) < 2:
    sys.exit(__doc__)
RELEASE = Path(sys.argv[1]).resolve()
sys.path[:0] = [str(RELEASE / "src"), str(Path(__file__).resolve().parents[1])]

import typer  # noqa: E402
from release import commands, inputs, library, outlines  # noqa: E402

import vidspan  # noqa: E402
from vidspan.cli import app, main  # noqa: E402

STORED = Path(__file__).resolve().parent / "stored"
PAGES = [RELEASE / "README.md", *(RELEASE / "docs").rglob("*.md"), RELEASE / "docs/study.ipynb"]
MANUAL = "\n".join(page.read_text() for page in PAGES if page.name != "contributing.md")
CODE = " ".join(re.findall(r'```.*?```|`[^`\n]+`|"source": \[.*?\n *\]', MANUAL, re.DOTALL))
SHOWN = {*re.findall(r"\w+", CODE), *re.findall(r"\w+\.\w+", CODE)}
# The manual has these words, but not as attributes of a result.
OTHER_SENSE = {"confusion", "key", "of", "read", "title"}


def shown(outline, names=SHOWN):
    """Without the keys that the manual lacks. One that is data stays for what lies below it."""
    if isinstance(outline, list):
        return [shown(each, names) for each in outline]
    if not isinstance(outline, dict):
        return outline
    kept = {}
    for key, value in outline.items():
        below = value if key.startswith("(") else shown(value, names)
        is_data = isinstance(below, dict) and below and not key.isidentifier()
        if key.startswith("(") or Path(key).name in names or is_data or key in inputs.STEPS:
            kept[key] = below
    return kept


def write(name, document):
    rounded = json.loads(json.dumps(document), parse_float=lambda text: round(float(text), 6))
    (STORED / f"{name}.json").write_text(_spelt(rounded, "") + "\n")


def _spelt(value, indent):
    """JSON in which whatever is short, or is a list of plain values, takes one line."""
    line = json.dumps(value)
    if isinstance(value, list) and len(line) >= 90 and "{" in line:
        return f"[{', '.join(_spelt(each, indent) for each in value)}]"
    if len(line) < 90 or not isinstance(value, dict) or (len(indent) > 1 and "{" not in line[1:]):
        return line
    rows = (f"{indent} {json.dumps(k)}: {_spelt(v, indent + ' ')}" for k, v in value.items())
    return "{\n" + ",\n".join(rows) + f"\n{indent}}}"


def flags():
    noted = {}
    for name, command in typer.main.get_command(app.build_app()).commands.items():
        options = [each for each in command.params if each.param_type_name == "option"]
        noted[name] = {
            kind: [f for o in options if o.is_flag == switch for f in o.opts + o.secondary_opts]
            for kind, switch in (("with a value", False), ("switches", True))
        }
    write("flags", noted)


def _outputs(names, file):
    noted = {}
    for number, name in enumerate(names):
        (out := Path(f"{file}-{number}")).mkdir()
        with redirect_stdout(io.StringIO()) as printed:
            status = main(arguments := commands.arguments(name, out))
        run = outlines.outline_run(arguments, status, printed.getvalue(), out)
        noted[name] = run | {key: shown(run[key]) for key in ("printed", "files")}
    write(file, noted)


def outputs():
    _outputs(commands.QUICK, "outputs")


def slow_outputs():
    _outputs(commands.SLOW, "slow_outputs")


def python():
    signatures = {}
    for name, function in library.functions().items():
        written = outlines.parameters(function)
        keywords = written[written.index("*") + 1 :] if "*" in written else []
        hidden = [each for each in keywords if each.partition("=")[0] not in SHOWN]
        # The manual says that flags become keywords, so a command's function keeps them all.
        is_public = name.rpartition(".")[0] == "vidspan"
        signatures[f"{name}()"] = [p for p in written if is_public or p not in hidden]
    results = outlines.outline(library.results(Path("returned"))) | library.declared_results()
    del results["check a video"]["video"]
    write(
        "python",
        {
            "names": vidspan.__all__,
            "settings": list(vidspan.Settings.model_fields),
            "signatures": signatures,
            "results": {
                name: shown(result, SHOWN - OTHER_SENSE) for name, result in results.items()
            },
        },
    )


def networks():
    entries = vidspan.list_models()
    labels = [*(entry.name for entry in entries), *library.VARIANTS]
    noted = {
        "options": {entry.name: shown(entry.options) for entry in entries},
        "networks": {label: library.network(label, inputs) for label in labels},
        "layers": {name: library.layer(name, inputs) for name in library.LAYERS},
    }
    write("networks", noted)


PARTS = {part.__name__: part for part in (flags, python, networks, outputs, slow_outputs)}

if __name__ == "__main__":
    if not Path(vidspan.__file__).is_relative_to(RELEASE):
        sys.exit(f"{RELEASE} does not hold vidspan.")
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        os.environ["VIDSPAN_CACHE"] = str(Path("cache").resolve())
        os.environ["VIDSPAN_BACKEND"] = "torch"
        inputs.write_videos(Path())
        commands.prepare(Path(), STORED / "models")
        for name in sys.argv[2:] or PARTS:
            PARTS[name]()
