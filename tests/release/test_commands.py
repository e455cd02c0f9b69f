"""The release's flags, JSON keys, files, exit statuses and environment variables."""

import os
import subprocess
import sys

import pytest

import vidspan

from . import commands
from .comparing import STORED, breaks, stored
from .outlines import outline_run

pytestmark = pytest.mark.usefixtures("beside_videos")
FLAGS = stored("flags.json")
OUTPUTS = stored("outputs.json") | stored("slow_outputs.json")
SLOW = pytest.mark.skipif(not os.environ.get("VIDSPAN_SLOW"), reason="slow; set VIDSPAN_SLOW=1")
# What the changelog asks of a program that was written for the release.
UPGRADES = {"import": ["--source-defaults"]}
_columns = OUTPUTS["predict"]["files"]["segments.csv"]["(columns)"]
_columns.insert(1, _columns.pop(_columns.index("crop")))
MODEL = STORED / "models/clips"


@pytest.mark.parametrize("command", FLAGS)
def test_every_flag_is_accepted(command, cli):
    """`--help` is answered only once the whole line has been parsed."""
    valued = [f"{flag}=1" for flag in FLAGS[command]["with a value"]]
    # Each switch comes last, where one that came to need a value would lack it.
    for switch in FLAGS[command]["switches"]:
        result = cli(command, "--help", *valued, switch)
        assert result.status == 0, result.err
        valued = []
    assert cli(command, "-h", "--no-such-flag").status == 2


@pytest.mark.parametrize(
    "name", [*commands.QUICK, *(pytest.param(name, marks=SLOW) for name in commands.SLOW)]
)
def test_what_a_command_prints_and_writes(name, cli, tmp_path):
    arguments = commands.arguments(name, tmp_path) + UPGRADES.get(name, [])
    result = cli(*arguments)
    assert result.status == OUTPUTS[name]["(status)"], result.err
    found = outline_run(arguments, result.status, result.out, tmp_path)
    assert breaks(OUTPUTS[name], found) == []


def test_the_package_runs_as_a_module():
    done = subprocess.run([sys.executable, "-m", "vidspan", "--version"], capture_output=True)
    assert (done.returncode, done.stdout.split()[0]) == (0, b"vidspan")


@pytest.mark.parametrize(
    "arguments",
    [("check", "nothing"), ("train",), ("predict", MODEL, "missing.mp4"), ("no-such-command",)],
)
def test_bad_input_ends_with_status_2(arguments, cli):
    result = cli(*arguments)
    assert (result.status, bool(result.err)) == (2, True)


def test_a_fault_and_an_interruption_have_their_own_statuses(cli, monkeypatch):
    def check(error):
        def write(_):
            raise error

        with monkeypatch.context() as patch:
            patch.setattr(sys.stdout, "write", write)
            return cli("check", "new/short.mp4", "--json").status

    monkeypatch.setenv("VIDSPAN_TRACEBACK", "1")
    with pytest.raises(ZeroDivisionError):
        check(ZeroDivisionError)
    monkeypatch.delenv("VIDSPAN_TRACEBACK")
    assert check(ZeroDivisionError) == 3
    assert check(KeyboardInterrupt) == 130


@pytest.mark.parametrize(("gigabytes", "stores"), [("1", True), ("0", False)])
def test_the_variables_of_the_cache(gigabytes, stores, tmp_path, monkeypatch):
    monkeypatch.setenv("VIDSPAN_CACHE", str(tmp_path))
    monkeypatch.setenv("VIDSPAN_CACHE_GB", gigabytes)
    vidspan.VideoDataset("clips", "test", size=16, frames=4)[0]
    assert any(path.is_file() and path.stat().st_size for path in tmp_path.rglob("*")) == stores


def test_the_torch_back_end_leaves_out_int8(monkeypatch):
    monkeypatch.setenv("VIDSPAN_BACKEND", "torch")
    assert vidspan.load(STORED / "models/int8", device="cpu").precision != "int8"
