"""The table of commands, and how a command ends."""

from __future__ import annotations

import errno
import io
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Annotated

import typer

import vidspan
from vidspan.errors import VidspanError

# Each command, in the order of `--help`, and the module of `vidspan.cli` with its `command`.
COMMANDS: dict[str, str] = {
    "demo": "demo",
    "check": "check",
    "train": "train",
    "evaluate": "evaluate",
    "predict": "predict",
    "models": "models",
    "import": "import_checkpoint",
    "generate": "generate",
    "reproduce": "reproduce",
}

_INTERRUPTED = 130


def build_app(only: str | None = None) -> typer.Typer:
    """All the commands, or for a quicker start only the one named."""
    # Plain help and errors: Rich would read brackets in a user's text as markup.
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(_options)
    for name, module in COMMANDS.items():
        if only not in COMMANDS or name == only:
            app.command(name)(import_module(f"vidspan.cli.{module}").command)
    return app


def run(arguments: list[str] | None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # A name that the terminal's encoding lacks must not end the command.
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _invoke(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        _drop_output()
        return 1
    except VidspanError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(_describe(error))
    except MemoryError:
        return _fail("Out of memory. Close other programs, or use a smaller size or batch.")
    if status == _INTERRUPTED:
        _tell("Interrupted.")
    return status


def _invoke(arguments: list[str] | None) -> int:
    first = next(iter(sys.argv[1:] if arguments is None else arguments), None)
    try:
        typer.main.get_command(build_app(first)).main(arguments, prog_name="vidspan")
    except SystemExit as end:
        if isinstance(end.code, int):
            return end.code
        raise
    return 0


def _version(asked: bool) -> None:
    if asked:
        print(f"vidspan {vidspan.__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Train and run video classifiers whose temporal span is a dial.

    Start with `vidspan demo`. Each command has its own --help.
    """


def _describe(error: OSError) -> str:
    # Of a rename, the second name is the one that the user gave.
    name = error.filename2 or error.filename
    where = f"{name}: " if name else ""
    if error.errno == errno.ENOSPC:
        return f"{where}The disk is full. Free some space and run the command again."
    return f"{where}{(error.strerror or str(error)).rstrip('.')}."


def _fail(message: str) -> int:
    try:
        sys.stdout.flush()
    except OSError:
        _drop_output()
    _tell(f"Error: {message}")
    return 2


def _tell(message: str) -> None:
    from vidspan.progress import printable

    with suppress(OSError):
        print(printable(message), file=sys.stderr)


def _drop_output() -> None:
    """Otherwise Python tries the failed write again as it exits, and prints that failure."""
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), sys.stdout.fileno())
