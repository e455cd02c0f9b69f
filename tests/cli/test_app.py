import errno
import inspect
import os
import subprocess
import sys
from importlib import import_module

import pytest

import vidspan
from vidspan.cli.app import COMMANDS
from vidspan.cli.common import show_table
from vidspan.errors import InputError


@pytest.mark.parametrize(
    ("arguments", "right"),
    [
        ("trian", "'train'"),
        ("check a --shet a.png", "--sheet"),
        ("check a --sheet a.png --fit strech", "Did you mean 'stretch'?"),
        ("train a --out b --model bagnet-9", "Did you mean 'bagnet9'?"),
        ("train a --out b --optimizer adam", "Did you mean 'adamw'?"),
    ],
)
def test_a_mistyped_name_gets_the_nearest_right_one(cli, tmp_path, monkeypatch, arguments, right):
    monkeypatch.chdir(tmp_path)
    done = cli(*arguments.split())
    assert (done.status, done.out) == (2, "")
    assert right in done.err


@pytest.mark.parametrize(
    "arguments",
    ["check gone", "train gone --out model", "evaluate gone data", "predict gone a.mp4"],
)
def test_a_missing_input_is_named_and_nothing_is_written(cli, tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    done = cli(*arguments.split(), "--json")
    assert (done.status, done.out) == (2, "")
    assert "gone does not exist" in done.err
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (InputError("[red]a\x1b[2J"), 2, "Error: [red]a\\x1b[2J\n"),
        (OSError(errno.ENOSPC, "No space", "a.csv"), 2, "a.csv: The disk is full."),
        (OSError(errno.EACCES, "Permission denied", "a.csv"), 2, "a.csv: Permission denied."),
        (MemoryError(), 2, "Out of memory."),
        (KeyboardInterrupt(), 130, "Interrupted."),
        (ZeroDivisionError("oops"), 3, "ZeroDivisionError: oops\nThis is a fault in vidspan."),
    ],
)
def test_a_failure_ends_in_a_message_and_a_status(cli, monkeypatch, error, status, message):
    def fail():
        raise error

    monkeypatch.delenv("VIDSPAN_TRACEBACK")
    monkeypatch.setattr("vidspan.engines.catalogue.list_models", fail)
    done = cli("models")
    assert (done.status, done.out) == (status, "")
    assert message in done.err


def test_torch_running_out_of_memory_is_told_as_such(cli, monkeypatch):
    import torch

    monkeypatch.setattr("vidspan.engines.catalogue.list_models", lambda: torch.empty(2**60))
    done = cli("models")
    assert (done.status, done.err[:21]) == (2, "Error: Out of memory.")


def test_a_fault_shows_its_traceback_on_request(cli, monkeypatch):
    monkeypatch.setattr("vidspan.engines.catalogue.list_models", lambda: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        cli("models")


@pytest.mark.parametrize("name", ["-x7Qa.mp4", "--x7Qa.mp4", "-h.mp4"])
def test_a_file_whose_name_starts_with_a_dash_is_no_option(
    cli, flat_video, tmp_path, monkeypatch, name
):
    flat_video(tmp_path / name, [0, 1, 2])
    (tmp_path / "--json").touch()
    monkeypatch.chdir(tmp_path)
    assert cli("check", name, "--json").json()["frames"] == 3


def test_a_table_keeps_names_as_text_and_in_line(capsys):
    show_table(("name", "n"), [("猫猫", 1), ("[b]\n\x07", 0.5), ("a\u202eb", None)])
    assert capsys.readouterr().out.splitlines() == [
        "name           n",
        "猫猫           1",
        "[b]\\n\\x07  0.500",
        "a\\u202eb       -",
    ]


def test_a_terminal_that_lacks_a_names_letters_gets_them_spelt_out(flat_video, tmp_path):
    flat_video(tmp_path / "猫" / "a.mp4", [0])
    flat_video(tmp_path / "dog" / "a.mp4", [1])
    (tmp_path / "dog" / "empty.mp4").touch()
    done = subprocess.run(
        [sys.executable, "-m", "vidspan", "check", tmp_path],
        capture_output=True,
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
    )
    assert (done.returncode, done.stderr) == (1, b"")
    assert b"\\u732b" in done.stdout


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"review", "models"}))
def test_every_flag_is_a_keyword_of_the_commands_function(name):
    """Commands pass their flags on by name, which no type check follows."""
    command = inspect.unwrap(import_module(f"vidspan.cli.{COMMANDS[name]}").command)
    taken = {*inspect.signature(getattr(vidspan, COMMANDS[name])).parameters, "as_json", "json"}
    if "settings" in taken:
        taken |= vidspan.Settings.model_fields.keys()
    assert inspect.signature(command).parameters.keys() <= taken
