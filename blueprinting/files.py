"""Reading the files that people write, and writing files whole or not at all."""

from __future__ import annotations

import json
import os
import re
import secrets
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TypeVar

from blueprinting.errors import InputError, InvalidIR, LimitError, WriteError
from blueprinting.schema.data import from_data
from blueprinting.schema.records import Record
from blueprinting.schema.reflection import record_shape
from blueprinting.schema.text import printable
from blueprinting.schema.typecheck import check_type

R = TypeVar("R", bound=Record)
PathLike = str | os.PathLike[str]

MAX_FILE_BYTES = 2**30
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Put the name of a file, or of a place in one, before any complaint about its content."""
    try:
        yield
    except (InputError, InvalidIR) as error:
        kind = LimitError if isinstance(error, LimitError) else InputError
        raise kind(one_line(f"{place}: {error}")) from None


def one_line(message: str) -> str:
    return printable(" ".join(filter(None, map(str.strip, message.splitlines()))))


def read_bytes(path: PathLike) -> bytes:
    try:
        with Path(path).open("rb") as file, naming(path):
            _refuse_past_the_limit(os.fstat(file.fileno()).st_size)
            return _read_all(file)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _read_all(stream: BinaryIO) -> bytes:
    """In pieces, since a pipe or a device does not tell its size, and may never end."""
    pieces, size = [], 0
    while piece := stream.read(2**24):
        pieces.append(piece)
        _refuse_past_the_limit(size := size + len(piece))
    return b"".join(pieces)


def _refuse_past_the_limit(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise LimitError(f"the file is over the limit of {MAX_FILE_BYTES >> 30} GiB")


def read_text(path: PathLike) -> str:
    """UTF-8 text, without any byte-order mark."""
    data = read_bytes(path)
    with naming(path):
        return _text(data)


def _text(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"byte {error.start}: not UTF-8; save the file as UTF-8") from None


def read_piped_json(stream: BinaryIO) -> Any:
    return parse_json(_text(_read_all(stream)))


def read_json(path: PathLike) -> Any:
    """The data in a JSON file. Anything wrong with it is an InputError that names the place."""
    text = read_text(path)
    with naming(path):
        return parse_json(text)


def parse_json(text: str) -> Any:
    try:
        data = json.loads(text, object_pairs_hook=_without_duplicates)
        if _SURROGATE.search(text):  # JSON can spell half a character, which nothing can store
            json.dumps(data, ensure_ascii=False).encode()
        return data
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object[error.start]!r} is half of a character") from None
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}, column {error.colno}: {_cause(error)}") from None
    except RecursionError:
        raise LimitError("the data nests too deeply") from None
    except InputError:
        raise
    except ValueError as error:  # an integer with more digits than Python converts
        raise LimitError(str(error).partition(";")[0]) from None


def _cause(error: json.JSONDecodeError) -> str:
    rest = error.doc[error.pos :].rstrip()
    if not rest or error.msg.startswith("Unterminated"):
        return "the file ends too early; is it truncated?"
    if rest[0] in "]}" and error.doc[: error.pos].rstrip().endswith(","):
        return f"JSON allows no comma before {rest[0]}"
    return f"not valid JSON at {rest[:12]!r} ({error.msg.removesuffix(' at')})"


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members = dict(pairs)
    if len(members) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        name, value = next((pair for pair in pairs if pair[0] == "id"), pairs[0])
        start = f"{name!r}: {value!r}" if isinstance(value, str | int) else repr(name)
        raise InputError(f"the object with {start}: the key {key!r} appears twice; keep one")
    return members


def read_toml(path: PathLike) -> dict[str, Any]:
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise LimitError(f"{path}: the data nests too deeply") from None


def read_record(path: PathLike, record_type: type[R]) -> R:
    """A JSON or TOML file as a record, with its types and bounds checked."""
    data = read_toml(path) if Path(path).suffix.lower() == ".toml" else read_json(path)
    with naming(path):
        return record_from_data(record_type, data)


def record_from_data(record_type: type[R], data: Any, place: str = "") -> R:
    record: R = from_data(record_shape(record_type), data, place)
    check_type(record_shape(record_type), record)
    return record


def refuse_to_overwrite(outputs: dict[str, PathLike | None], kept: Iterable[PathLike] = ()) -> None:
    """Raise if two options, by name, would write one file, or one would write a `kept` input."""
    taken = {_identity(path): "an input" for path in kept}
    for option, path in outputs.items():
        if path is not None and str(path) != "-" and str(path) != os.devnull:
            if other := taken.get(_identity(path)):
                raise InputError(f"{path} is both {other} and the file for {option}; name another")
            taken[_identity(path)] = f"the file for {option}"


def _identity(path: PathLike) -> object:
    """The same for two names of one file."""
    try:
        status = Path(path).stat()
    except OSError:
        return os.path.realpath(path)
    return status.st_dev, status.st_ino


def write_file(path: PathLike, content: str | bytes) -> None:
    """Write atomically: after a kill at any moment there is the old file or the new one."""
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        if target.exists() and not target.is_file():  # a device or a pipe cannot be replaced
            target.write_bytes(content.encode() if isinstance(content, str) else content)
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            if target.exists():
                draft.chmod(target.stat().st_mode)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise WriteError(f"{path}: cannot write: {error.strerror}", error.strerror) from None
