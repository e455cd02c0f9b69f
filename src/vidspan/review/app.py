"""What the page may ask for. A request names a video by its id, and never by a path."""

from __future__ import annotations

import json
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import (
    FileResponse,
    HTMLResponse,
    JSONResponse,
    PlainTextResponse,
    Response,
)
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from vidspan.errors import InputError
from vidspan.labels.labelled import Key, key_of
from vidspan.labels.names import natural
from vidspan.labels.readers.limits import MAX_SECONDS
from vidspan.review.assistant import Assistant
from vidspan.review.edits import Edit, Recovery
from vidspan.review.following import Drawn, Following
from vidspan.review.guard import KEPT, Guard
from vidspan.review.pictures import Pictures
from vidspan.review.runner import TYPES, Runner
from vidspan.review.steps import STEPS, Choices
from vidspan.review.table import ChangedError, TableError
from vidspan.review.workspace import Workspace
from vidspan.video.view import Crop

_PAGE = Path(__file__).with_name("page")
# Windows' registry often has the wrong type for scripts, so the system is not asked.
_TYPES = {".js": "text/javascript", ".css": "text/css"}
# The first that fits. The page keeps an edit after all but the last two.
_STATUS = {ChangedError: 409, TableError: 503, OSError: 503, InputError: 422, ValidationError: 422}
_MOST_FRAMES = 2**31
# A result loads nothing. A report has a script, so it gets an origin of its own; a figure has
# none, so the page may look into it for its bars.
_RESULT_POLICY = (
    "default-src 'none'; img-src data:; media-src data:; style-src 'unsafe-inline'; "
    "script-src 'unsafe-inline'; frame-ancestors 'self'"
)
_SANDBOXES = {".html": "allow-scripts", ".svg": "allow-same-origin"}


class _Query(BaseModel):
    video: str = ""
    arena: str | None = None
    track: str | None = None
    crop: str | None = Field(None, max_length=50)
    label: str | None = None
    start: float = Field(0, ge=-MAX_SECONDS, le=MAX_SECONDS)
    end: float = Field(0, ge=-MAX_SECONDS, le=MAX_SECONDS)
    first: int = Field(0, ge=0, le=_MOST_FRAMES)
    count: int = Field(1, ge=1, le=32)
    stride: int = Field(1, ge=1, le=_MOST_FRAMES)
    width: int = Field(1280, ge=1, le=4096)
    curves: bool = True
    name: Literal["suggested", "disputed"] = "suggested"
    step: str = ""
    file: str = ""
    group: str = ""


class _Run(BaseModel):
    step: str
    chosen: Choices = Choices()


class Answers:
    """Each method answers the address of its name, with a file, bytes or JSON."""

    PICTURES = ("size", "clock", "frames", "nearby", "clip")
    STUDY = ("steps", "result", "file", "bouts", "tracks", "boxes", "zones")
    READS = ("labels", "colours", "status", *PICTURES, "predictions", "queue", "similar", *STUDY)
    WRITES = ("edit", "recover", "retrain", "cancel", "run", "stop", "draw")

    def __init__(
        self, study: Workspace, pictures: Pictures, assistant: Assistant, runner: Runner
    ) -> None:
        self._study, self._table, self._given = study, study.table, study.table.given
        self._pictures, self._assistant, self._runner = pictures, assistant, runner
        self._following = Following(study)
        paths = {video: arenas[0].path for video, arenas in self._given.items()}
        levels = zip(*(path.parent.parts for path in paths.values()), strict=False)
        top = [*takewhile(lambda names: len({*names}) == 1, levels)]
        self._names = [(video, "/".join(path.parts[len(top) :])) for video, path in paths.items()]
        self._names.sort(key=lambda each: natural(each[1]))

    def prepare(self) -> None:
        """Scans the first video while the browser is still opening. The page reports a fault."""
        with suppress(InputError):
            self._pictures.info(self._given[self._names[0][0]][0].path)

    def labels(self, _: _Query) -> dict[str, Any]:
        table = self._table
        with table.opened() as (labels, version):
            return labels.as_json() | {
                "file": str(table.path),
                "videos": self._names,
                "version": version,
                "rater": table.rater,
                "saved": table.saved[:],
                "undone": [row.as_json() | {"isAdded": added} for row, added in table.undone],
            }

    def colours(self, _: _Query) -> list[tuple[str, str, str]]:
        """Each class with the colour and the short name that it has in reports and plots."""
        from vidspan.plots import class_colours, short_names

        with self._table.opened() as (labels, _version):
            names = labels.extras.classes[:]
        colours = class_colours(names)
        return [(n, colours[n], s) for n, s in zip(names, short_names(names, 22), strict=True)]

    def edit(self, body: object) -> dict[str, object]:
        edit = Edit.model_validate(body)
        tracks = self._following.changing(edit.retrack) if edit.retrack else None
        version = self._table.save(edit, tracks)
        return {"version": version, "undone": len(self._table.undone)}

    def recover(self, body: object) -> None:
        self._table.recover(Recovery.model_validate(body))

    def size(self, query: _Query) -> dict[str, int]:
        info = self._pictures.info(self._path(query))
        return {"width": info.width, "height": info.height}

    def clock(self, query: _Query) -> bytes:
        return self._pictures.clock(self._path(query))

    def frames(self, query: _Query) -> bytes:
        numbers = range(query.first, query.first + query.count * query.stride, query.stride)
        return self._pictures.frames(self._path(query), _crop(query), query.width, numbers)

    def nearby(self, query: _Query) -> bytes:
        return self._pictures.nearby(self._path(query), _crop(query), query.width, query.first)

    def clip(self, query: _Query) -> bytes:
        return self._pictures.clip(self._path(query), _crop(query))

    def status(self, query: _Query) -> dict[str, Any]:
        # The page asks once it shows a picture, which starting the learner would have delayed.
        if query.video in self._given:
            self._assistant.learner.look_at(self._key(query), query.start)
        return self._assistant.status(is_busy=self._runner.is_busy)

    def predictions(self, query: _Query) -> dict[str, Any] | None:
        return self._assistant.predictions(self._key(query), curves=query.curves)

    def queue(self, query: _Query) -> list[dict[str, Any]]:
        return self._assistant.queue(query.name)

    def similar(self, query: _Query) -> list[dict[str, Any]]:
        return self._assistant.similar(self._key(query), query.start, query.end, query.label)

    def retrain(self, _: object) -> None:
        self._assistant.retrain()

    def cancel(self, _: object) -> None:
        self._assistant.cancel()

    def steps(self, _: _Query) -> dict[str, Any]:
        return {"folder": str(self._study.folder), "steps": self._runner.status()}

    def result(self, query: _Query) -> dict[str, Any] | None:
        return self._runner.result(query.step)

    def file(self, query: _Query) -> Response:
        path = self._runner.file(query.file)
        policy = f"{_RESULT_POLICY}; sandbox {_SANDBOXES.get(path.suffix, 'allow-downloads')}"
        headers = {"Content-Security-Policy": policy}
        return FileResponse(path, headers=headers, media_type=TYPES[path.suffix])

    def bouts(self, query: _Query) -> tuple[int, list[dict[str, Any]]]:
        return self._runner.bouts(query.label, query.group)

    def run(self, body: object) -> None:
        asked = _Run.model_validate(body)
        if asked.step not in STEPS:
            raise InputError("There is no such step.")
        self._runner.start(asked.step, asked.chosen)

    def stop(self, _: object) -> None:
        self._runner.cancel()

    def tracks(self, query: _Query) -> dict[str, Any] | None:
        return self._following.outline(query.video)

    def boxes(self, query: _Query) -> bytes:
        return self._following.boxes(query.video, query.first)

    def zones(self, query: _Query) -> dict[str, Any]:
        return self._following.zones(query.video)

    def draw(self, body: object) -> None:
        self._following.draw(Drawn.model_validate(body))

    def _path(self, query: _Query) -> Path:
        return self._table.path_of(query.video)

    def _key(self, query: _Query) -> Key:
        return key_of(self._path(query), query.arena, query.track)


def build_app(answers: Answers, token: str, secret: str) -> ASGIApp:
    """`secret` is the table's own, and names the place where a browser keeps its unsaved edits."""
    html = (_PAGE / "index.html").read_text(encoding="utf-8")
    html = html.replace("{token}", token).replace("{kept}", f"/{KEPT}/{secret}")
    routes = [_file(path) for path in _PAGE.iterdir() if path.suffix in _TYPES]
    routes += [_route(name, getattr(answers, name), "GET") for name in answers.READS]
    routes += [_route(name, getattr(answers, name), "POST") for name in answers.WRITES]
    page = Route("/", lambda _: HTMLResponse(html))
    kept = Route(f"/{KEPT}/{secret}", lambda request: JSONResponse(request.cookies))
    return Guard(Starlette(routes=[page, kept, Mount(f"/{token}", routes=routes)]), token)


def _file(path: Path) -> Route:
    async def respond(_: Request) -> Response:
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    return Route(f"/{path.name}", respond)


def _route(name: str, answer: Callable[[Any], Any], method: str) -> Route:
    def work(asked: bytes | dict[str, str]) -> Response:
        try:
            body = json.loads(asked) if isinstance(asked, bytes) else None
        except (ValueError, RecursionError):
            return PlainTextResponse("The request is not JSON.", 400)
        try:
            result = answer(body if method == "POST" else _Query.model_validate(asked))
        except tuple(_STATUS) as error:
            status = next(code for kind, code in _STATUS.items() if isinstance(error, kind))
            text = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
            return PlainTextResponse(text.encode(errors="backslashreplace"), status)
        if isinstance(result, Response):
            return result
        if isinstance(result, bytes):
            return Response(result, media_type="application/octet-stream")
        return Response(json.dumps(result, default=float), media_type="application/json")

    async def respond(request: Request) -> Response:
        try:
            asked = await request.body() if method == "POST" else dict(request.query_params)
        except ClientDisconnect:
            return PlainTextResponse("The request was cut short.", 400)
        return await run_in_threadpool(work, asked)

    return Route(f"/api/{name}", respond, methods=[method])


def _crop(query: _Query) -> Crop | None:
    return Crop.parse(query.crop) if query.crop else None
