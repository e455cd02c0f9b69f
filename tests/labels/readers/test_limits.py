"""Label files past a limit are refused before they fill the memory."""

import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest

CAPPED = """
import resource, sys
from vidspan.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
for path in sys.argv[1:]:
    assert main(["check", path]) == 2
"""
HEADER = "video,label\n"


def _classes(count):
    return HEADER + "".join(f"a.mp4,{number}\n" for number in range(count))


def _workbook(rows):
    plain, changed = io.BytesIO(), io.BytesIO()
    openpyxl.Workbook().save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(changed, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            sheet = f"{old.read(name).decode().partition('>')[0]}><sheetData>{rows}</sheetData>"
            new.writestr(name, sheet + "</worksheet>" if "sheet1" in name else old.read(name))
    return changed.getvalue()


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces this cap on memory.")
def test_each_limit_refuses_under_a_cap_on_memory(lab):
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(10))
    cases = {
        "rows.csv": (HEADER + "a,x\n" * 1_000_001, "1,000,000 rows"),
        "classes.csv": (_classes(10_001), "10,000 classes"),
        "columns.csv": (HEADER + "a,x" + ",1" * 999, "1,000 columns"),
        "row.csv": (HEADER + "x" * 1_000_001, "1,000,000 letters in a row"),
        "label.csv": (HEADER + "a," + "x" * 1_001, "1,000 letters in a label"),
        "path.csv": (HEADER + "a" * 1_001 + ",x", "1,000 letters in a video's path"),
        "folders.csv": (HEADER + "a/" * 51 + "b,x", "50 folders"),
        "values.json": ("[" + "{}," * 1_000_000 + "{}]", "2,000,000 JSON values"),
        "faults.json": ('{"a": {"actions": [' + "1," * 1_900_000 + "1]}}", "['actions'][0]"),
        "nested.json": ("[" * 100_000, "not valid JSON"),
        "tags.eaf": ("<a>" + "<b/>" * 2_000_000 + "</a>", "2,000,000 XML tags"),
        "entities.eaf": (f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e10;</a>', "DOCTYPE"),
        "tags.xlsx": (_workbook("<row/>" * 5_000_000), "5,000,000 XML tags"),
        "far.xlsx": (_workbook('<row><c r="XFD1"><v>1</v></c></row>'), "1,000 columns"),
        "bytes.csv": ("", "100,000,000 bytes"),
    }
    paths = [lab.write(name, content) for name, (content, _) in cases.items()]
    with paths[-1].open("wb") as file:
        file.truncate(100_000_001)

    done = subprocess.run([sys.executable, "-c", CAPPED, *paths], capture_output=True, text=True)

    assert done.returncode == 0, done.stderr
    errors = [line for line in done.stderr.splitlines() if line.startswith("Error")]
    for error, (name, (_, cause)) in zip(errors, cases.items(), strict=True):
        assert name in error
        assert cause in error


def test_the_limit_on_classes_is_allowed(lab):
    assert len(lab.labels("t.csv", _classes(10_000))["a.mp4"]) == 10_000
