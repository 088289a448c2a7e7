"""The bytes of a file or of standard input, unpacked within the limits."""

import bz2
import gzip
import io
import lzma
import re
import sys
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from typing import IO, Any

from alma_models.errors import AlmaError
from alma_models.readers import limits
from alma_models.readers.limits import require_within

STANDARD_INPUT = "-"

_PACKED: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_DAMAGE = (
    *(OSError, EOFError, ValueError, RuntimeError, OverflowError),
    *(zlib.error, lzma.LZMAError, zipfile.BadZipFile),
)
_CHUNK = 1 << 24


def contents(path: Path) -> list[tuple[str, bytes]]:
    """The file's name and bytes, or those of each member if it is an archive."""
    name = "standard input" if str(path) == STANDARD_INPUT else path.name
    content = _unpacked(name, _stored(path))
    if not content.startswith(b"PK\x03\x04"):
        return [(name, content)]
    try:
        return _members(name, content)
    except AlmaError:
        raise
    except _DAMAGE as error:
        raise AlmaError(
            f"{name} is a damaged or locked archive or workbook ({error}). Save it again."
        ) from error


def _stored(path: Path) -> bytes:
    try:
        if str(path) == STANDARD_INPUT:
            return _up_to("Standard input", sys.stdin.buffer, limits.MOST_BYTES, "bytes")
        if path.is_dir():
            raise AlmaError(f"{path} is a folder. Name the files in it, as in {path / '*.csv'}.")
        require_within(str(path), path.stat().st_size, limits.MOST_BYTES, "bytes")
        if path.is_file():
            return path.read_bytes()
        with path.open("rb") as pipe:
            return _up_to(str(path), pipe, limits.MOST_BYTES, "bytes")
    except OSError as error:
        raise AlmaError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def _unpacked(name: str, content: bytes) -> bytes:
    for mark, unpack in _PACKED.items():
        if re.match(mark, content):
            most = limits.most_unpacked(len(content))
            try:
                return _up_to(name, unpack(io.BytesIO(content)), most, "bytes unpacked")
            except AlmaError:
                raise
            except _DAMAGE as error:
                raise AlmaError(
                    f"{name} is damaged or cut short ({error}). Copy or export it again."
                ) from error
    return content


def _members(name: str, content: bytes) -> list[tuple[str, bytes]]:
    """A workbook is an archive too, but stays whole."""
    archive = zipfile.ZipFile(io.BytesIO(content))
    entries = archive.infolist()
    require_within(name, len(entries), limits.MOST_MEMBERS, "files in an archive")
    size = sum(entry.file_size for entry in entries)
    require_within(name, size, limits.most_unpacked(len(content)), "bytes unpacked")
    if "xl/workbook.xml" in archive.namelist():
        return [(name, content)]
    if {"mimetype", "[Content_Types].xml", "Index/Document.iwa"} & set(archive.namelist()):
        raise AlmaError(f"{name} is a document of another program. Save it as .xlsx or CSV.")
    wanted = [
        entry
        for entry in entries
        if not entry.is_dir()
        and not any(p.startswith((".", "__MACOSX")) for p in PurePosixPath(entry.filename).parts)
    ]
    if not wanted:
        raise AlmaError(f"The archive {name} holds no files. Export it again.")
    return [(f"{name}/{e.filename}", archive.open(e).read(e.file_size)) for e in wanted]


def _up_to(name: str, stream: IO[bytes], most: int, unit: str) -> bytes:
    gathered = io.BytesIO()
    while chunk := stream.read(_CHUNK):
        require_within(name, gathered.tell() + len(chunk), most, unit)
        gathered.write(chunk)
    return gathered.getvalue()
