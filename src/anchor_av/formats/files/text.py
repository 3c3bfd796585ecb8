"""Reading a file as text in any encoding and line ends, and the errors for a file that fails."""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anchor_av.core.errors import DataError, Problem

MAX_RECORD_CHARACTERS = 256_000_000
_BLOCK_CHARACTERS = 1 << 16
# The encoding is told from this much, since some files are too large to hold.
_SAMPLE_BYTES = 1 << 24
# Stands for a byte that could not be decoded.
UNDECODED = re.compile("[\udc80-\udcff]")
NOT_TEXT = "the text is damaged or in an unknown encoding. Save it as UTF-8."
_BINARY = (
    "this is a binary file, or text in an unknown encoding. Name a text file that is saved as "
    "UTF-8, and unpack it first if it is compressed."
)
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_HEAD_BYTES = 32
# Nearly any bytes pass for Windows-1252. These are UTF-8, or a word in another script.
_NOT_CP1252 = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}|[\x80-\xff]{4}")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]\w{0,20}")


def unusable(path: Path, message: str, line: int | None = None) -> DataError:
    """Return the error for a file that cannot be used at all."""
    return DataError([Problem(str(path), line, message)])


def unreadable(path: Path, error: OSError) -> DataError:
    """Return the error for a file that the system could not open or read."""
    if isinstance(error, FileNotFoundError):
        return unusable(path, "there is no such file. Check the path.")
    if os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` would raise the same error again)
        inside = path / "items.jsonl"
        such = f": {inside}" if os.path.isfile(inside) else "."  # noqa: PTH113
        return unusable(path, f"this is a folder. Name the data file inside it{such}")
    return unusable(path, f"cannot be read ({error.strerror}). Check the path and its permissions.")


def too_long(path: Path, line: int) -> DataError:
    """Return the error for a line or record that is past the size limit."""
    return unusable(
        path,
        f"a line or record is longer than the limit of {MAX_RECORD_CHARACTERS:,} characters. "
        "Write one record a line, and split a record that is still too long.",
        line,
    )


@contextmanager
def open_text(path: Path, problems: list[Problem]) -> Iterator[io.TextIOWrapper]:
    """Open a file in the encoding that it was saved with. Warnings are added to `problems`.

    Where no encoding fits, it is read as UTF-8, and other bytes come as `UNDECODED` characters.
    """
    try:
        with path.open("rb") as file:
            binary = file if file.seekable() else io.BytesIO(file.read())
            encoding = _detect_encoding(binary.read(_SAMPLE_BYTES), path, problems)
            binary.seek(0)
            errors = "surrogateescape" if encoding in ("utf_8", "cp1252") else "replace"
            with io.TextIOWrapper(binary, encoding.replace("utf_8", "utf_8_sig"), errors) as text:
                yield text
    except OSError as error:
        raise unreadable(path, error) from error


def read_blocks(path: Path, problems: list[Problem]) -> Iterator[str]:
    """Yield the file's text in blocks of whole lines. Warnings are added to `problems`."""
    with open_text(path, problems) as text:
        line = 1
        while block := text.read(_BLOCK_CHARACTERS):
            rest = text.readline(MAX_RECORD_CHARACTERS)
            if len(rest) == MAX_RECORD_CHARACTERS:
                raise too_long(path, line + block.count("\n"))
            block += rest
            del rest
            line += block.count("\n")
            yield block


def read_whole(path: Path, problems: list[Problem]) -> str:
    """Return the whole text of a file. Warnings are added to `problems`.

    Raises:
        DataError: The file cannot be read, or some of it is not text.
    """
    text = "".join(read_blocks(path, problems))
    if found := UNDECODED.search(text):
        raise unusable(path, NOT_TEXT, text.count("\n", 0, found.start()) + 1)
    return text


def _detect_encoding(sample: bytes, path: Path, problems: list[Problem]) -> str:
    """Detect the encoding among a few. A choice among all code pages would garble accents."""
    from charset_normalizer import from_bytes

    # The sample of a longer file must not end in half a character, of one, two or four bytes.
    end = len(sample)
    while len(sample) == _SAMPLE_BYTES and not sample[end - 4 : end].isascii():
        end -= 4
    sample = sample[:end]
    match = from_bytes(sample, cp_isolation=_ENCODINGS, preemptive_behaviour=False).best()
    encoding = match.encoding if match else "utf_8"
    if encoding != "utf_16" and b"\0" in sample[:_HEAD_BYTES].partition(b"\n")[0]:
        raise unusable(path, _BINARY)
    if encoding == "cp1252":
        if _NOT_CP1252.search(sample):
            return "utf_8"
        problems.append(_cp1252_warning(path, str(match)))
    return encoding


def _cp1252_warning(path: Path, text: str) -> Problem:
    """Return the warning that a file was read as Windows-1252, with a sample of the result."""
    found = _NOT_ASCII.search(text)
    at, end = found.span() if found else (0, 0)
    words = " ".join(text[max(text.rfind("\n", 0, at) + 1, at - 20) : end].split())
    message = (
        f'the text is not UTF-8 and was read as Windows-1252, which gives "{words}". '
        "If that is wrong, save the file as UTF-8."
    )
    return Problem(str(path), text.count("\n", 0, at) + 1, message, "warning")
