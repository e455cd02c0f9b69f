"""What the page may ask for. A request names a video by its id, and never by a path."""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from vidspan.errors import InputError
from vidspan.review.assistant import Assistant
from vidspan.review.edits import Edit
from vidspan.review.guard import Guard
from vidspan.review.labels import id_of
from vidspan.review.pictures import Pictures
from vidspan.review.table import ChangedError, Table, TableError
from vidspan.video.view import Crop

_PAGE = Path(__file__).with_name("page")
# Windows' registry often has the wrong type for scripts, so the system is not asked.
_TYPES = {".js": "text/javascript", ".css": "text/css"}
# The first that fits. The page keeps an edit after all but the last two.
_STATUS = {ChangedError: 409, TableError: 503, OSError: 503, InputError: 422, ValidationError: 422}


class _Query(BaseModel):
    video: str = ""
    arena: str | None = None
    crop: str | None = None
    start: float = Field(0, allow_inf_nan=False)
    end: float = Field(0, allow_inf_nan=False)
    first: int = Field(0, ge=0)
    count: int = Field(1, ge=1, le=32)
    stride: int = Field(1, ge=1)
    width: int = Field(1280, ge=1, le=4096)
    curves: bool = True
    name: Literal["suggested", "disputed"] = "suggested"


class Answers:
    """Each method answers the address of its name, with bytes or with JSON."""

    PICTURES = ("clock", "frames", "nearby", "clip")
    READS = ("labels", "status", *PICTURES, "predictions", "queue", "similar")
    WRITES = ("edit", "retrain", "cancel")

    def __init__(self, table: Table, pictures: Pictures, assistant: Assistant) -> None:
        self._table, self._pictures, self._assistant = table, pictures, assistant
        self._given = table.given
        paths = {video: own[0].path for video, own in self._given.items()}
        levels = zip(*(path.parent.parts for path in paths.values()), strict=False)
        top = [*takewhile(lambda names: len({*names}) == 1, levels)]
        self._names = [(video, "/".join(path.parts[len(top) :])) for video, path in paths.items()]
        self._names.sort(key=lambda each: re.sub(r"\d+", lambda n: n[0].zfill(20), each[1]))

    def prepare(self) -> None:
        """Scans the first video while the browser is still opening. The page reports a fault."""
        with suppress(InputError):
            self._pictures.info(self._given[self._names[0][0]][0].path)

    def labels(self, _: _Query) -> dict[str, Any]:
        with self._table.opened() as (labels, version):
            about = {"file": str(self._table.path), "videos": self._names, "version": version}
            return labels.as_json() | about

    def edit(self, body: bytes) -> dict[str, str]:
        return {"version": self._table.save(Edit.model_validate(json.loads(body)))}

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
        # The page asks once it shows a picture, which loading PyTorch would have delayed.
        self._assistant.start()
        if query.video in self._given:
            self._assistant.look_at(query.video, query.arena, query.start)
        return self._assistant.status()

    def predictions(self, query: _Query) -> dict[str, Any] | None:
        self._path(query)
        return self._assistant.predictions(query.video, query.arena, curves=query.curves)

    def queue(self, query: _Query) -> list[dict[str, Any]]:
        return self._assistant.queue(query.name)

    def similar(self, query: _Query) -> list[dict[str, Any]]:
        self._path(query)
        return self._assistant.similar(query.video, query.arena, query.start, query.end)

    def retrain(self, _: bytes) -> None:
        self._assistant.retrain()

    def cancel(self, _: bytes) -> None:
        self._assistant.learner.cancel()

    def _path(self, query: _Query) -> Path:
        if query.video not in self._given:
            raise InputError("That video is not under review.")
        return self._given[query.video][0].path


def build_app(answers: Answers, table: Path, token: str) -> ASGIApp:
    html = (_PAGE / "index.html").read_text(encoding="utf-8")
    html = html.replace("{token}", token).replace("{table}", id_of(table))
    routes = [_file(path) for path in _PAGE.iterdir() if path.suffix in _TYPES]
    routes += [_route(name, getattr(answers, name), "GET") for name in answers.READS]
    routes += [_route(name, getattr(answers, name), "POST") for name in answers.WRITES]
    page = Route("/", lambda _: HTMLResponse(html))
    return Guard(Starlette(routes=[page, Mount(f"/{token}", routes=routes)]), token)


def _file(path: Path) -> Route:
    async def respond(_: Request) -> Response:
        return Response(path.read_bytes(), media_type=_TYPES[path.suffix])

    return Route(f"/{path.name}", respond)


def _route(name: str, answer: Callable[[Any], Any], method: str) -> Route:
    def work(asked: bytes | dict[str, str]) -> Response:
        try:
            result = answer(asked if isinstance(asked, bytes) else _Query.model_validate(asked))
        except (json.JSONDecodeError, UnicodeDecodeError):
            return PlainTextResponse("The request is not JSON.", 400)
        except tuple(_STATUS) as error:
            status = next(code for kind, code in _STATUS.items() if isinstance(error, kind))
            text = error.errors()[0]["msg"] if isinstance(error, ValidationError) else str(error)
            return PlainTextResponse(text.encode(errors="backslashreplace"), status)
        if isinstance(result, bytes):
            return Response(result, media_type="application/octet-stream")
        return Response(json.dumps(result, default=float), media_type="application/json")

    async def respond(request: Request) -> Response:
        asked = await request.body() if method == "POST" else dict(request.query_params)
        return await run_in_threadpool(work, asked)

    return Route(f"/api/{name}", respond, methods=[method])


def _crop(query: _Query) -> Crop | None:
    return Crop.parse(query.crop) if query.crop else None
