"""`review`: the local page on which to label, retrain and correct."""

from __future__ import annotations

import os
import secrets
import socket
import sys
import threading
import webbrowser
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import uvicorn

from vidspan import progress
from vidspan.errors import InputError
from vidspan.files import PathLike
from vidspan.inference.listing import Videos
from vidspan.labels.readers.locate import absolute
from vidspan.labels.readers.options import ReadOptions
from vidspan.review.app import Answers, build_app
from vidspan.review.assistant import Assistant
from vidspan.review.opening import open_review, usual_table
from vidspan.review.pictures import Pictures
from vidspan.review.runner import Runner
from vidspan.review.workspace import Workspace
from vidspan.store.folder import is_model, read_folder

_HOST = "127.0.0.1"
# With the same port, a tab that is still open goes on after a new start.
_USUAL_PORTS = range(8417, 8437)
# A seek takes Python's lock anew for each frame that it passes. While the learner is busy, each
# of those would wait for the usual 5 ms.
_SWITCH_SECONDS = 0.0002
# The cookies that hold unsaved edits can be this long together.
_MOST_HEADER_BYTES = 2**20
_DEFAULTS = ReadOptions()


def review(
    videos: Videos,
    labels: PathLike | None = None,
    *,
    tracks: PathLike | None = None,
    model: PathLike | None = None,
    port: int | None = None,
    browser: bool = True,
    pretrained: bool = True,
    read: ReadOptions = _DEFAULTS,
) -> Path:
    """Serve the page until it is interrupted, and return the table that holds the labels.

    That is `labels`, which need not exist, or a copy beside it if it is another tool's file. By
    default it is `labels.csv` in the folder of the videos. Beside the table, with `.model` and
    `.results` in place of `.csv`, lie the retrained model and the study's results. `tracks` is a
    folder of tracks that exist already. With `pretrained=False` nothing is downloaded, and the
    model sees only motion.
    """
    labels = usual_table(videos) if labels is None else Path(labels)
    if tracks is not None and not Path(tracks).is_dir():
        raise InputError(f"--tracks {tracks} is not a folder.")
    first_model = None if model is None else Path(model)
    known = first_model or labels.with_suffix(".model")
    if read.video_fps is None and is_model(known):
        # A model remembers --video-fps. The learner reports one that is damaged.
        with suppress(InputError):
            read = replace(read, video_fps=read_folder(known).description.spec.view.video_fps)
    with _listen(port) as listener:
        table = open_review(videos, labels, read, first_model)
        folder = None if tracks is None else absolute(Path(tracks))
        study = Workspace(table, folder, pretrained=pretrained)
        with (
            closing(Assistant(study, first_model)) as assistant,
            closing(Runner(study)) as runner,
            closing(Pictures(video_fps=read.video_fps)) as pictures,
            TemporaryDirectory() as private,
        ):
            token = secrets.token_urlsafe(24)
            answers = Answers(study, pictures, assistant, runner)
            config = uvicorn.Config(
                build_app(answers, token, table.journal.secret()),
                http="h11",
                h11_max_incomplete_event_size=_MOST_HEADER_BYTES,
                lifespan="off",
                ws="none",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                timeout_graceful_shutdown=2,
            )
            address = f"http://{_HOST}:{listener.getsockname()[1]}/?token={token}"
            progress.say(
                f"Each edit is saved in {table.path}. Open this page, and stop with Ctrl+C:"
            )
            print(address, flush=True)
            threading.Thread(target=answers.prepare, daemon=True).start()
            if browser and _has_screen():
                door = _door(address, Path(private))
                threading.Thread(target=webbrowser.open, args=[door], daemon=True).start()
            _run(uvicorn.Server(config), listener)
    return table.path


def _listen(port: int | None) -> socket.socket:
    if port is None:
        for usual in _USUAL_PORTS:
            with suppress(InputError):
                return _listen(usual)
    elif not 0 <= port < 2**16:
        raise InputError(f"--port must be from 0 to 65535; got {port}.")
    try:
        listener = socket.create_server((_HOST, port or 0))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise InputError(f"Port {port} cannot be used ({reason}). Give another --port.") from None
    # Otherwise each small answer would wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _door(address: str, folder: Path) -> str:
    """A private file that leads to the page, since other users can see a browser's arguments."""
    file = folder / "review.html"
    file.write_text(f'<meta http-equiv="refresh" content="0;url={address}">', encoding="ascii")
    return file.as_uri()


def _has_screen() -> bool:
    """Without one, as over SSH, Python would start a text browser in the terminal."""
    names = "DISPLAY", "WAYLAND_DISPLAY", "BROWSER"
    return sys.platform != "linux" or any(map(os.environ.get, names))


def _run(server: uvicorn.Server, listener: socket.socket) -> None:
    """In a thread of its own, because a notebook's thread has an event loop already."""
    stopped = threading.Event()

    def run() -> None:
        try:
            server.run([listener])
        finally:
            stopped.set()

    usual = sys.getswitchinterval()
    sys.setswitchinterval(_SWITCH_SECONDS)
    threading.Thread(target=run, name="review", daemon=True).start()
    with suppress(KeyboardInterrupt):
        # On Windows, Ctrl+C does not end a wait that has no limit.
        while not stopped.wait(0.2):
            pass
    sys.setswitchinterval(usual)
    server.should_exit = True
    stopped.wait()
