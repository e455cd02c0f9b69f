"""What a result needs in a notebook: a DataFrame, a table that displays, and a figure."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape
from typing import TYPE_CHECKING, TypeGuard

from vidspan.errors import unknown
from vidspan.progress import printable

if TYPE_CHECKING:
    from pandas import DataFrame

Row = Mapping[str, object]

_SHOWN_ROWS = 20


class Tabular:
    """Gives a result `to_pandas()` and its display, from `_rows()` and `_sentences()`."""

    def _rows(self) -> Sequence[Row]:
        raise NotImplementedError

    def _columns(self) -> Sequence[str]:
        """Those that come first, and that a table without rows still has."""
        return ()

    def _sentences(self) -> Sequence[str]:
        """What stands above the table."""
        return ()

    def _shown_rows(self) -> Sequence[Row]:
        """For a result that is better displayed by a shorter table than its DataFrame."""
        return self._rows()

    def to_pandas(self) -> DataFrame:
        """The result as a tidy table."""
        return data_frame(self._rows(), self._columns())

    def _repr_html_(self) -> str:
        rows = self._shown_rows()
        parts = [f"<p>{_text(sentence)}</p>" for sentence in self._sentences()]
        if shown := rows[:_SHOWN_ROWS]:
            names = _names(shown)
            head = "".join(f"<th>{_text(name)}</th>" for name in names)
            cells = ("".join(f"<td>{_text(row.get(name))}</td>" for name in names) for row in shown)
            body = "".join(f"<tr>{row}</tr>" for row in cells)
            parts.append(f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>")
        if len(rows) > len(shown):
            parts.append(f"<p>The first {len(shown)} of {len(rows):,} rows.</p>")
        # Jupyter would otherwise typeset the text between two dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def data_frame(rows: Sequence[Row], columns: Sequence[str] = ()) -> DataFrame:
    import pandas

    return pandas.DataFrame([dict(row) for row in rows], columns=_names(rows, columns))


def chosen_table(name: str, tables: Mapping[str, Callable[[], Iterable[Row]]]) -> DataFrame:
    """For a result with several."""
    if name not in tables:
        raise unknown("table", name, tables)
    return data_frame(list(tables[name]()))


def is_data_frame(value: object) -> TypeGuard[DataFrame]:
    """Whoever has a DataFrame has imported pandas, so this need not."""
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(value, pandas.DataFrame)


def _names(rows: Sequence[Row], first: Sequence[str] = ()) -> list[str]:
    return list(dict.fromkeys([*first, *(name for row in rows for name in row)]))


def _text(value: object) -> str:
    if isinstance(value, float):
        value = f"{value:.3f}".rstrip("0").rstrip(".")
    return "" if value is None else escape(printable(value))
