"""JSON and XML from files that may be damaged, or made to fill the memory."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache
from typing import Annotated, Any, TypeVar
from xml.etree import ElementTree
from xml.parsers import expat

from pydantic import FailFast, TypeAdapter, ValidationError
from pydantic_core import from_json

from vidspan.errors import InputError
from vidspan.labels.readers import limits
from vidspan.labels.readers.text import PartError

T = TypeVar("T")
Items = Annotated[list[T], FailFast()]
"""A list that is checked up to its first fault. An error for every item would fill the memory."""
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def parse_json(where: object, text: str, advice: str = "Export it again.") -> Any:
    limits.check_limit(where, sum(map(text.count, ",[{")), limits.MAX_ITEMS, "JSON values")
    try:
        return from_json(text)
    except ValueError as error:
        raise PartError(f"{where} is not valid JSON: {error}. {advice}".strip()) from None


def shaped(shape: type[T], value: object, where: object) -> T:
    """A JSON value in the shape that its format gives it."""
    try:
        return _adapter(shape).validate_python(value)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        place = "".join(f"[{part!r}]" for part in first["loc"])
        raise PartError(f"{where}{place and ', at '}{place}: {first['msg']}.") from None


def parse_xml(where: object, text: str) -> ElementTree.Element:
    limits.check_limit(where, count_tags(where, [text]), limits.MAX_ITEMS, "XML tags")
    try:
        return ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        raise PartError(f"{where} is not valid XML: {error}. Export it again.") from None


class _RootReachedError(Exception):
    pass


def count_tags(where: object, chunks: Iterable[bytes] | Iterable[str]) -> int:
    """None are counted in what is not XML. Entities, which can multiply a text, are refused."""

    def refuse(*_: object) -> None:
        raise InputError(f"{where} has an XML DOCTYPE, which no label file needs. Remove it.")

    def stop(*_: object) -> None:
        raise _RootReachedError

    parser = expat.ParserCreate()
    parser.StartDoctypeDeclHandler = refuse
    parser.StartElementHandler = stop
    in_prolog, tags = True, 0
    for chunk in chunks:
        tags += chunk.count("<") if isinstance(chunk, str) else chunk.count(b"<")
        try:
            if in_prolog:
                parser.Parse(chunk)
        except _RootReachedError:
            in_prolog = False
        except expat.ExpatError:
            return 0
    return tags
