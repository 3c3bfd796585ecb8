"""A data file as text, whatever encoding and line ends it was saved with."""

import codecs
import io
import os
import re
from collections.abc import Iterator
from pathlib import Path

from anchor_av.core.errors import DataError, Problem

MAX_RECORD_CHARACTERS = 256_000_000
_BLOCK_CHARACTERS = 1 << 16
# UTF-32 comes first, because its little-endian mark begins with UTF-16's.
_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
# Stands for a byte that could not be decoded.
UNDECODED = re.compile("[\udc80-\udcff]")
_DECODED = re.compile("[^\x00-\x7f\udc80-\udcff]")
# Western text has an accent here and there. Other scripts fill whole words with high bytes.
_ANOTHER_SCRIPT = re.compile("[\udc80-\udcff]{4}")
_CONTROL = re.compile("[\x00-\x08\x0e-\x19]")


def unusable(path: Path, message: str, line: int | None = None) -> DataError:
    """The error for a file that cannot be used at all."""
    return DataError([Problem(str(path), line, message)])


def unreadable(path: Path, error: OSError) -> DataError:
    if isinstance(error, FileNotFoundError):
        return unusable(path, "there is no such file. Check the path.")
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` would raise the same error again)
        inside = path / "items.jsonl"
        such = f": {inside}" if os.path.isfile(inside) else "."  # noqa: PTH113
        return unusable(path, f"this is a folder. Name the data file inside it{such}")
    return unusable(path, f"cannot be read ({error.strerror}). Check the path and its permissions.")


def too_long(path: Path, line: int) -> DataError:
    return unusable(
        path,
        f"a line or record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters. "
        "Write one record a line, and split a record that is still too long.",
        line,
    )


def read_blocks(path: Path, problems: list[Problem]) -> Iterator[str]:
    """The file in blocks of whole lines that end in `\\n`. Warnings are added to `problems`."""
    try:
        with path.open("rb") as binary:
            encoding = _encoding(binary.peek(4))
            errors = "surrogateescape" if encoding == "utf-8" else "replace"
            with io.TextIOWrapper(binary, encoding, errors) as text:
                yield from _blocks(text, path, problems)
    except OSError as error:
        raise unreadable(path, error) from error


def _encoding(head: bytes) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    if re.match(rb"[\s -~]\0[^\0]\0", head):
        return "utf-16-le"
    return "utf-16-be" if re.match(rb"\0[\s -~]\0[^\0]", head) else "utf-8"


def _blocks(text: io.TextIOWrapper, path: Path, problems: list[Problem]) -> Iterator[str]:
    line = 1
    warned = False
    while block := text.read(_BLOCK_CHARACTERS):
        if line == 1 and _is_binary(block):
            raise unusable(
                path,
                "this is a binary file, or text with control characters in it. Name the file that "
                "lists the questions, and unpack it first if it is compressed.",
            )
        rest = text.readline(MAX_RECORD_CHARACTERS)
        if len(rest) == MAX_RECORD_CHARACTERS:
            raise too_long(path, line + block.count("\n"))
        block += rest
        del rest
        if not block.isascii() and UNDECODED.search(block):
            block, first = _recode(block)
            if first is not None and not warned:
                warned = True
                message = (
                    "the text is not UTF-8 and was read as Windows-1252. "
                    "If accents look wrong, save the file as UTF-8."
                )
                problems.append(Problem(str(path), line + first, message, "warning"))
        line += block.count("\n")
        yield block


def _is_binary(head: str) -> bool:
    return not head.lstrip("\ufeff \t\n").startswith(("{", "[")) and bool(_CONTROL.search(head))


def _recode(block: str) -> tuple[str, int | None]:
    """Read as Windows-1252 the lines that plausibly are, and give the index of the first.

    Line by line, because files get joined. Statistical detection is no help: on JSON with a few
    accents it picks a neighbouring code page, and changes letters without a sign.
    """
    lines = block.split("\n")
    first = None
    for index, line in enumerate(lines):
        if (
            UNDECODED.search(line)
            and not _DECODED.search(line)
            and not _ANOTHER_SCRIPT.search(line)
        ):
            lines[index] = line.encode("utf-8", "surrogateescape").decode(
                "cp1252", "surrogateescape"
            )
            first = index if first is None else first
    return "\n".join(lines), first
