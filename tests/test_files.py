import csv
import errno
import math
import os
import re
import tempfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from vidspan.files import (
    escape_cell,
    locked,
    replacing,
    unescape_cell,
    write_csv,
    write_json,
    write_text,
)


def test_the_old_file_stays_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "new folder" / "a.txt"
    write_text(path, "old")
    with replacing(path) as partial:
        partial.write_text("new")
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("error", [KeyboardInterrupt(), OSError(errno.ENOSPC, "full")])
def test_a_failed_write_leaves_only_the_old_file(tmp_path, error):
    def rows():
        yield [1]
        raise error

    path = tmp_path / "a.csv"
    write_text(path, "old")
    with pytest.raises(type(error)):
        write_csv(path, ["n"], rows())
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("number", [errno.ENOSPC, errno.EACCES])
def test_an_error_names_the_users_file_and_not_the_hidden_one(tmp_path, number):
    with pytest.raises(OSError) as caught, replacing(tmp_path / "a.csv") as partial:
        raise OSError(number, "no", str(partial) if number == errno.EACCES else None)
    assert caught.value.filename == str(tmp_path / "a.csv")


def test_json_never_holds_a_number_that_other_readers_refuse(tmp_path):
    with pytest.raises(ValueError, match="JSON"):
        write_json(tmp_path / "a.json", {"score": math.nan})
    assert not list(tmp_path.iterdir())


@settings(max_examples=300)
@given(st.text("'=+-@\t\r\n a;\uff1d", max_size=6))
def test_a_cell_is_no_formula_and_reads_back_unchanged(text):
    assert not escape_cell(text).startswith(tuple("\t\r"))
    assert not escape_cell(text).lstrip().startswith(tuple("=+-@\uff1d"))
    # Where the comma is the decimal sign, a spreadsheet cuts rows at semicolons.
    assert not any(part.startswith(tuple("=+-@")) for part in re.split("[;\t]", escape_cell(text)))
    assert unescape_cell(escape_cell(text)) == text


def test_csv_escapes_text_and_paths_but_not_numbers(tmp_path):
    row = ["=1+1", Path("-a.mp4"), -1.5, 'a,"b"\nc', "猫", "caf\udce9.mp4"]
    write_csv(tmp_path / "a.csv", ["@x"], [row])
    with (tmp_path / "a.csv").open(encoding="utf-8", newline="") as file:
        assert list(csv.reader(file)) == [
            ["'@x"],
            ["'=1+1", "'-a.mp4", "-1.5", 'a,"b"\nc', "猫", "caf\\udce9.mp4"],
        ]


def test_a_plain_negative_number_stays_a_number():
    numbers, others = ["-5", "-0.25"], ["-", "-5+1", "-5\n", "-007", "-1,5", "+5", "'-5"]
    assert [*map(escape_cell, numbers)] == numbers
    assert [*map(escape_cell, others)] == [f"'{text}" for text in others]
    assert [*map(unescape_cell, ["-5", "'-5", "''-5"])] == ["-5", "-5", "'-5"]


@pytest.mark.parametrize("number", [None, errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS])
def test_a_lock_keeps_a_second_run_out_even_on_a_drive_without_locks(tmp_path, monkeypatch, number):
    fcntl = pytest.importorskip("fcntl")
    path, flock = tmp_path / "lock", fcntl.flock
    path.write_text("1\nanother machine\n")  # What a killed run could have left.

    def drive_without_locks(file, operation):
        if number and os.path.samestat(os.fstat(file), path.stat()):
            raise OSError(number, os.strerror(number))
        flock(file, operation)

    monkeypatch.setattr(fcntl, "flock", drive_without_locks)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for _ in range(2):
        with locked(path), pytest.raises(TimeoutError), locked(path):
            pass


@pytest.mark.parametrize("number", [errno.ENOLCK, errno.ENOTSUP, errno.ENOSYS])
def test_work_goes_on_where_nothing_can_be_locked(tmp_path, monkeypatch, number):
    def no_locks(file, operation):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", no_locks)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with locked(tmp_path / "lock"), locked(tmp_path / "lock"):
        write_text(tmp_path / "a.txt", "done")
    assert (tmp_path / "a.txt").read_text() == "done"
    assert not (tmp_path / "lock").read_bytes()


def test_a_file_that_is_open_for_a_moment_is_replaced_all_the_same(tmp_path, monkeypatch):
    refusals, replace = [PermissionError(errno.EACCES, "Access is denied")] * 2, Path.replace

    def as_on_windows(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", as_on_windows)
    monkeypatch.setattr("vidspan.files._BUSY_WAITS_SECONDS", (0, 0))
    write_json(tmp_path / "a.json", 1)
    refusals += [PermissionError(errno.EACCES, "Access is denied")] * 3
    with pytest.raises(PermissionError, match=r"close it there.*a\.json"):
        write_json(tmp_path / "a.json", 2)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["1\n"]
