"""List the files in a Hub repository and in its archives, and fetch single ones.

A zip or plain tar archive is read by ranges, so one clip does not cost the download of all.
"""

import io
import re
import shutil
import tarfile
import zipfile
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from anchor_av.files import replacing_path

# A large archive may be cut into parts, as `videos.tar.part.aa` and so on.
_ARCHIVE = re.compile(r"(.+\.(?:zip|tar|tar\.gz|tgz))(?:\.part\W?\w+)?", re.IGNORECASE)
_COMPRESSED = (".gz", ".tgz")
_HEADER_BYTES = 1 << 12
_CHUNK_BYTES = 1 << 24


class Member(NamedTuple):
    """A file in a repository. `archive` is empty for one that lies there by itself."""

    archive: str
    name: str
    size: int
    # Where its bytes start in a tar archive.
    offset: int = 0

    @property
    def place(self) -> PurePosixPath:
        """A relative path for it that cannot lead out of a folder, whatever the archive says."""
        parts = re.split(r"[/\\:]", f"{PurePosixPath(self.archive).parent}/{self.name}")
        return PurePosixPath(*(part for part in parts if part.strip(". ")))


class Repository:
    """One commit of a data set on the Hub. `sizes` has the size of each of its files."""

    def __init__(self, name: str, commit: str, sizes: Mapping[str, int]) -> None:
        self._name, self._commit, self.sizes = name, commit, sizes
        self.loose: list[Member] = []
        # The parts of each archive, in order.
        self.archives: dict[str, list[str]] = {}
        for file in sorted(sizes):
            if found := _ARCHIVE.fullmatch(file):
                self.archives.setdefault(found[1], []).append(file)
            else:
                self.loose.append(Member("", file, sizes[file]))

    def size_of(self, archive: str) -> int:
        return sum(self.sizes[part] for part in self.archives[archive])

    def members(self, archive: str) -> list[Member]:
        """Return an archive's regular files. A compressed tar has to be downloaded for that."""
        with self._open(archive) as file:
            if archive.lower().endswith(".zip"):
                infos = (info for info in zipfile.ZipFile(file).infolist() if not info.is_dir())
                return [Member(archive, info.filename, info.file_size) for info in infos]
            with tarfile.open(fileobj=file, mode="r:*" if is_compressed(archive) else "r:") as tar:
                return [Member(archive, m.name, m.size, m.offset_data) for m in tar if m.isreg()]

    def fetch(self, members: Sequence[Member], folder: Path, done: Callable[[], None]) -> None:
        """Write each member under `folder`, whole or not at all."""
        ordered = sorted(members, key=lambda member: (member.archive, member.offset))
        for archive, own in groupby(ordered, key=lambda member: member.archive):
            for member, source in self._sources(archive, list(own)):
                (path := folder / member.place).parent.mkdir(parents=True, exist_ok=True)
                with source, replacing_path(path) as partial, partial.open("xb") as target:
                    shutil.copyfileobj(source, target, _CHUNK_BYTES)
                done()

    def download(self, file: str) -> Path:
        """Return a whole file from the Hub's cache, to which it is downloaded if need be."""
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self._name, file, repo_type="dataset", revision=self._commit))

    def _sources(self, archive: str, own: list[Member]) -> Iterator[tuple[Member, IO[bytes]]]:
        if not archive:
            yield from ((member, self.download(member.name).open("rb")) for member in own)
            return
        with self._open(archive) as file:
            if archive.lower().endswith(".zip"):
                zipped = zipfile.ZipFile(file)
                yield from ((member, zipped.open(member.name)) for member in own)
                return
            with tarfile.open(fileobj=file, mode="r:*" if is_compressed(archive) else "r:") as tar:
                for member in own:
                    info = tarfile.TarInfo(member.name)
                    info.size, info.offset_data = member.size, member.offset
                    source = tar.extractfile(info)
                    assert source is not None
                    yield member, source

    def _open(self, archive: str) -> IO[bytes]:
        from huggingface_hub import try_to_load_from_cache

        parts: list[tuple[int, Path | str]] = []
        for part in self.archives[archive]:
            if is_compressed(archive):
                self.download(part)
            # Another tool may have downloaded all of it already.
            kept = try_to_load_from_cache(self._name, part, None, self._commit, "dataset")
            parts.append((self.sizes[part], Path(kept) if isinstance(kept, str) else part))
        return io.BufferedReader(_Parts(parts, self._read), _HEADER_BYTES)

    def _read(self, file: str, start: int, count: int) -> bytes:
        from huggingface_hub import hf_hub_url
        from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_backoff

        url = hf_hub_url(self._name, file, repo_type="dataset", revision=self._commit)
        headers = build_hf_headers() | {"Range": f"bytes={start}-{start + count - 1}"}
        response = http_backoff("GET", url, headers=headers, timeout=60, follow_redirects=True)
        hf_raise_for_status(response)
        if len(response.content) != count:
            raise OSError(f"the server did not send the part of {file} that was asked for")
        return response.content


def is_compressed(archive: str) -> bool:
    return archive.lower().endswith(_COMPRESSED)


class _Parts(io.RawIOBase):
    """Several files as one, each given with its size: a local path, or a name for `read`."""

    def __init__(
        self, parts: Sequence[tuple[int, Path | str]], read: Callable[[str, int, int], bytes]
    ) -> None:
        self._files, self._read_remote = [file for _, file in parts], read
        self._starts = [0, *accumulate(size for size, _ in parts)]
        self._at = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._at = max(0, (0, self._at, self._starts[-1])[whence] + offset)
        return self._at

    def readall(self) -> bytes:
        chunk = bytearray(min(_CHUNK_BYTES, max(0, self._starts[-1] - self._at)))
        return b"".join(iter(lambda: bytes(chunk[: self.readinto(chunk)]), b""))

    def readinto(self, buffer: Any) -> int:
        part = bisect_right(self._starts, self._at) - 1
        if part == len(self._files) or not len(buffer):
            return 0
        file, start = self._files[part], self._at - self._starts[part]
        count = min(len(buffer), self._starts[part + 1] - self._at)
        if isinstance(file, Path):
            with file.open("rb") as opened:
                opened.seek(start)
                data = opened.read(count)
        else:
            data = self._read_remote(file, start, count)
        buffer[: len(data)] = data
        self._at += len(data)
        return len(data)
