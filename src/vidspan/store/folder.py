"""A model on disk: `model.safetensors` and `model.json`.

Two files cannot be replaced at once. So new weights first go beside the old ones, under a name made
from their checksum; replacing `model.json` switches from the old model to the new; and only then do
the weights take their usual name. A reader looks under both names.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from vidspan.errors import InputError, MissingLibraryError
from vidspan.files import PathLike, partials_in, replacing, write_text
from vidspan.outputs import check_writable, head, keep_backup
from vidspan.store.description import (
    Architecture,
    Description,
    NewerFormatError,
    from_text,
    to_text,
)
from vidspan.store.spec import ModelSpec

DESCRIPTION_FILE = "model.json"
WEIGHTS_FILE = "model.safetensors"

_MAX_DESCRIPTION_BYTES = 64_000_000


@dataclass(frozen=True)
class StoredModel:
    """A folder's two files, read and checked against each other."""

    folder: Path
    description: Description
    weights: bytes = field(repr=False)


def is_model(path: PathLike) -> bool:
    """Whether the folder holds a model, whole or damaged, that saving there would replace."""
    return any((Path(path) / name).exists() for name in (DESCRIPTION_FILE, WEIGHTS_FILE))


def is_unfinished(folder: Path) -> bool:
    return (folder / "checkpoint" / "run.json").is_file()


def check_destination(folder: Path, overwrite: bool, flag: str = "--overwrite") -> None:
    """Refuses a folder in which saving a model would fail, or would replace something unasked."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and a model is a folder. Choose another.")
    if is_model(folder) and not overwrite:
        strange = " ".join(
            f"{path} already exists, and vidspan did not write it."
            for path in foreign_model_files(folder)
        )
        why = strange or f"{folder} already holds a model."
        raise InputError(f"{why} Choose another folder, or add {flag}.")
    check_writable(folder)


def foreign_model_files(folder: Path) -> list[Path]:
    """Other programs use the same two names."""
    description = folder / DESCRIPTION_FILE
    if description.is_file() and b'"weights_sha256"' in head(description):
        return []
    return [path for path in (description, folder / WEIGHTS_FILE) if path.exists()]


def write_folder(
    folder: Path,
    architecture: Architecture,
    spec: ModelSpec,
    weights: bytes,
    check: Callable[[Description], object],
) -> None:
    """Write or replace a model. Whenever this is cut off, the old model or the new one opens."""
    digest = hashlib.sha256(weights).hexdigest()
    try:
        text = to_text(Description(architecture, digest, spec))
        check(from_text(text))
    except InputError as error:
        raise InputError(f"The model cannot be saved in {folder}: {error}.") from None

    for path in foreign_model_files(folder):
        keep_backup(path)
    pending = _pending(folder, digest)
    with replacing(pending) as partial:
        partial.write_bytes(weights)
    write_text(folder / DESCRIPTION_FILE, text)
    pending.replace(folder / WEIGHTS_FILE)
    for leftover in *folder.glob(f"pending-{'[0-9a-f]' * 16}.safetensors"), *partials_in(folder):
        if leftover.suffix == ".safetensors":
            with suppress(OSError):
                leftover.unlink()


def read_folder(path: PathLike) -> StoredModel:
    folder = Path(path)
    if folder.name in (DESCRIPTION_FILE, WEIGHTS_FILE) and folder.is_file():
        folder = folder.parent
    if not (folder / DESCRIPTION_FILE).is_file():
        raise InputError(_why_no_model(folder))
    with reading(folder):
        description = _read_description(folder)
        return StoredModel(folder, description, _read_weights(folder, description.weights_sha256))


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Turns what is found wrong with a model into an error that names it."""
    try:
        yield
    except MissingLibraryError:
        raise
    except NewerFormatError as error:
        raise InputError(
            f"The model {folder} is from a newer vidspan: {error}. Upgrade vidspan to use it."
        ) from None
    except InputError as error:
        raise InputError(
            f"The model {folder} is damaged: {error}. "
            "Undo any edit, copy the whole folder again, or train again."
        ) from None
    except OSError as error:
        raise InputError(f"{error.filename or folder} cannot be read: {error.strerror}.") from None


def _pending(folder: Path, digest: str) -> Path:
    return folder / f"pending-{digest[:16]}.safetensors"


def _why_no_model(folder: Path) -> str:
    if not folder.exists():
        return f"The model {folder} does not exist. Give the folder that `vidspan train` wrote."
    if not folder.is_dir():
        return (
            f"{folder} is a file, and a model is a folder. Give the model first, "
            "or convert a checkpoint with `vidspan import`."
        )
    if is_unfinished(folder):
        return f"Training into {folder} has not finished. Run the same command with --resume."
    return (
        f"{folder} is not a model: it has no {DESCRIPTION_FILE}. "
        "Give the folder that `vidspan train` wrote."
    )


def _read_description(folder: Path) -> Description:
    with (folder / DESCRIPTION_FILE).open("rb") as file:
        raw = file.read(_MAX_DESCRIPTION_BYTES + 1)
    try:
        if len(raw) > _MAX_DESCRIPTION_BYTES:
            raise InputError(f"the text is larger than {_MAX_DESCRIPTION_BYTES // 10**6} MB")
        return from_text(raw)
    except NewerFormatError:
        raise
    except InputError as error:
        raise InputError(f"in {DESCRIPTION_FILE}, {error}") from None


def _read_weights(folder: Path, digest: str) -> bytes:
    problem = "is missing"
    for path in _pending(folder, digest), folder / WEIGHTS_FILE:
        # A writer may rename the pending file at any moment.
        with suppress(FileNotFoundError):
            if not path.is_file():
                continue
            if hashlib.sha256(weights := path.read_bytes()).hexdigest() == digest:
                return weights
            problem = f"does not have the checksum that {DESCRIPTION_FILE} gives"
    raise InputError(f"{WEIGHTS_FILE} {problem}")
