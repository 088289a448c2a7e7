"""Text in any encoding into UTF-8."""

import codecs
import re

from alma_models.errors import AlmaError
from alma_models.readers.records import Log

_MARKS = {  # UTF-32's marks start like UTF-16's, so they come first
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
_FENCE = re.compile(rb"\s*+(```|~~~)[\w ]*+(\r\n|\r|\n)")


def as_utf8(name: str, content: bytes, encoding: str | None, log: Log) -> bytes:
    """The text, without a byte-order mark or the fence that it had in Markdown."""
    log.decoded = True
    if encoding := encoding or _evident_encoding(content):
        try:
            content = content.decode(encoding).encode()
        except (LookupError, TypeError) as error:
            raise AlmaError(
                f"Unknown encoding {encoding!r}. Set encoding= to one such as cp1251 or shift_jis."
            ) from error
        except UnicodeError as error:
            raise AlmaError(
                f"{name} is not {encoding} throughout ({error}). Save it as UTF-8, "
                "or name its encoding with encoding=."
            ) from error
    if b"\0" in content:
        raise AlmaError(
            f"{name} is not a text file: it has NUL bytes. "
            "Save the table as CSV in UTF-8, or as .xlsx, JSON or Parquet."
        )
    if not content.isascii():
        try:
            content.decode()
        except UnicodeDecodeError:
            log.note(
                f"{name} is not UTF-8, so it was read as Windows-1252. "
                "If names look wrong, set encoding=."
            )
            content = content.decode("cp1252", errors="backslashreplace").encode()
    content = content.removeprefix(codecs.BOM_UTF8)
    if fence := _FENCE.match(content):
        content = content[fence.end() :].rstrip().removesuffix(fence[1])
    if not content or content.isspace():
        raise AlmaError(f"{name} is empty: it has no header and no rows. Export it again.")
    return content


def _evident_encoding(content: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if content.startswith(mark):
            return encoding
    even, odd = content[:400:2], content[1:400:2]
    for text, zeros, encoding in ((even, odd, "utf-16-le"), (odd, even, "utf-16-be")):
        if zeros.count(0) > len(zeros) / 2 and text.count(0) <= len(text) / 20:
            return encoding
    return None
