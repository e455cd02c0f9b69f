"""The table of commands, and how a command ends."""

from __future__ import annotations

import errno
import io
import os
import sys
from contextlib import redirect_stdout, suppress
from importlib import import_module
from pathlib import Path
from typing import IO, Annotated

import typer

import vidspan
from vidspan.errors import VidspanError

# Each command, in the order of `--help`, and the module of `vidspan.cli` with its `command`.
COMMANDS: dict[str, str] = {
    "demo": "demo",
    "review": "review",
    "check": "check",
    "track": "track",
    "train": "train",
    "evaluate": "evaluate",
    "predict": "predict",
    "suggest": "suggest",
    "summarize": "summarize",
    "render": "render",
    "convert": "convert",
    "audit": "audit",
    "sweep": "sweep",
    "crossval": "crossval",
    "embed": "embed",
    "export": "export",
    "models": "models",
    "import": "import_checkpoint",
    "generate": "generate",
    "reproduce": "reproduce",
    "benchmark": "benchmark",
}
_SHARED = ("train", "sweep", "crossval", "evaluate", "predict")

_BAD_INPUT, _FAULT, _INTERRUPTED = 2, 3, 130
# torch reports a failed allocation as a RuntimeError with one of these phrases.
_NO_MEMORY = ("out of memory", "can't allocate memory", "not enough memory")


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
    try:
        return _run(arguments)
    finally:
        try:
            sys.stderr.flush()
        except OSError:
            _drop(sys.stderr)


def _run(arguments: list[str] | None) -> int:
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            # A name that the terminal's encoding lacks must not end the command.
            stream.reconfigure(errors="backslashreplace")
    try:
        status = _invoke(arguments) if "LOCAL_RANK" not in os.environ else _invoke_as_one(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        status = _INTERRUPTED
    except BrokenPipeError:
        _drop(sys.stdout)
        return 1
    except VidspanError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(_describe(error))
    except Exception as error:
        if isinstance(error, MemoryError) or any(text in str(error) for text in _NO_MEMORY):
            return _fail("Out of memory. Close other programs, or use a smaller size or batch.")
        if os.environ.get("VIDSPAN_TRACEBACK"):
            raise
        _fail(
            f"{type(error).__name__}: {error}\nThis is a fault in vidspan. To see where, run the "
            "command again with the environment variable VIDSPAN_TRACEBACK=1."
        )
        return _FAULT
    if status == _INTERRUPTED:
        _tell("Interrupted.")
    return status


def _invoke_as_one(arguments: list[str] | None) -> int:
    """Of the processes that `torchrun` started, the first speaks for all."""
    from vidspan.distributed import launched

    rank, size = launched()
    first = next(iter(sys.argv[1:] if arguments is None else arguments), None)
    if size > 1 and first in COMMANDS and first not in _SHARED:
        raise VidspanError(
            f"Only {', '.join(_SHARED)} share their work. Run {first} without torchrun."
        )
    if rank == 0:
        return _invoke(arguments)
    with redirect_stdout(io.StringIO()):
        status = _invoke(arguments)
    # Failed inputs are the first's to report, and torchrun would end it before it had.
    return 0 if status == 1 else status


def _invoke(arguments: list[str] | None) -> int:
    given = sys.argv[1:] if arguments is None else arguments
    first = next(iter(given), None)
    # Given no arguments, Typer expands patterns on Windows: also `--tier *`, and `clip[1].mp4` to
    # `clip1.mp4`. So `predict` expands its own, and only the home folder is left to do.
    arguments = [f"./{each}" if _is_dashed_file(each) else each for each in given]
    if os.name == "nt":
        arguments = list(map(os.path.expanduser, arguments))
    crops = [each for each in arguments if each.partition("=")[0] == "--crop"]
    if len(crops) > 1 and first != "predict":
        raise VidspanError(
            f"--crop is given {len(crops)} times, and {first} takes one. For several arenas, "
            "give the label table the columns arena and crop."
        )
    try:
        typer.main.get_command(build_app(first)).main(arguments, prog_name="vidspan")
    except SystemExit as end:
        if isinstance(end.code, int):
            return end.code
        raise
    return 0


def _is_dashed_file(argument: str) -> bool:
    """Such as `-x7Qa.mp4`, which is how many downloaded videos are named and `*.mp4` gives them."""
    is_option = argument in ("-", "-h") or (argument.startswith("--") and "." not in argument)
    return argument.startswith("-") and not is_option and os.path.lexists(argument)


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
        _drop(sys.stdout)
    _tell(f"Error: {message}")
    return _BAD_INPUT


def _tell(message: str) -> None:
    from vidspan.progress import printable

    with suppress(OSError):
        print(printable(message), file=sys.stderr)


def _drop(stream: IO[str]) -> None:
    """Otherwise Python tries the failed write again as it exits, and prints that failure."""
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
