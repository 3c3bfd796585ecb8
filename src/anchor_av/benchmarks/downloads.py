"""Get a benchmark by its name: its annotations, and the media of the items that a run needs."""

import json
import os
import shutil
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

from rich.filesize import decimal

from anchor_av.benchmarks.base import Benchmark
from anchor_av.core.errors import AnchorError, DataError, Problem
from anchor_av.core.items import Item
from anchor_av.files import replacing
from anchor_av.formats.files.archives import Member, Repository, is_compressed
from anchor_av.formats.files.hub import explain_failure
from anchor_av.formats.locate import shared_tail, stem
from anchor_av.formats.pending import pending_of
from anchor_av.formats.subtitles import SUFFIXES
from anchor_av.running.progress import log, progress

_GITHUB = "https://raw.githubusercontent.com"


class Download:
    """A benchmark's files in the Hugging Face cache. What is there is never fetched again.

    A Hub repository is pinned to `commit` or, without one, to the commit of its first download.
    """

    def __init__(self, benchmark: Benchmark, commit: str = "") -> None:
        from huggingface_hub import cached_assets_path

        assert benchmark.source is not None
        self.name, self._source = benchmark.name, benchmark.source
        if self._source.github and commit not in ("", self._source.github.partition("@")[2]):
            raise self._error(
                f"its annotations are pinned to {self._source.github}. Leave out the commit."
            )
        self._commit = commit = "" if self._source.github else commit
        self._folder = cached_assets_path("anchor-av", benchmark.name, commit or "default")
        self.media = self._folder / "media"
        self.media.mkdir(exist_ok=True)

    @property
    def advice(self) -> str:
        """What to do about media that cannot be downloaded."""
        get = self._source.advice or f"Get it from the authors of {self.name}."
        return f"{get} Put the files under {self.media}, or name their folder with --media."

    def annotations(self) -> tuple[Path, str]:
        """Return the path to give the benchmark's reader, and the commit that it is from."""
        source = self._source
        if source.github:
            owned, _, commit = source.github.partition("@")
            root = self._folder / commit
            mirror = os.environ.get("ANCHOR_GITHUB_ENDPOINT", _GITHUB).rstrip("/")
            for file in source.files:
                if not (root / file).is_file():
                    self._get(f"{mirror}/{owned}/{commit}/{file}", root / file)
            return root / source.path, commit
        if not source.files:
            raise self._error(f"{source.advice} Then give its path in place of the name.")
        with self._hub() as (repository, commit):
            files = [
                Member("", *one)
                for one in repository.sizes.items()
                if _matches(one[0], source.files)
            ]
            if not files:
                raise self._error(
                    f"{source.hub} has no {' or '.join(source.files)}. Download its annotations "
                    "yourself, and give their path in place of the name."
                )
            if not (marker := self._folder / "announced").exists():
                size = decimal(sum(file.size for file in files))
                log.warning("%s: downloading %s of annotations.", self.name, size)
                marker.touch()
            for member in files:
                copy = repository.download(member.name)
        return copy.parents[len(member.place.parts) - 1] / source.path, commit

    def fetch_media(self, items: Sequence[Item], missing: Container[str], *, dry_run: bool) -> int:
        """Download the media and subtitles that these items lack, and return the number of files.

        `missing` has the ids of those without their media. A dry run only says the size.
        """
        wanted = {item.media for item in items if item.id in missing}
        waiting = (pending_of(item) for item in items)
        wanted |= {
            p.subtitles + suffix for p in waiting if p and p.subtitles for suffix in SUFFIXES
        }
        if not (wanted and self._source.hub and self._source.media):
            return 0
        with self._hub() as (repository, _):
            found = _find(wanted, self._members(repository, dry_run=dry_run))
            found = [member for member in found if not (self.media / member.place).is_file()]
            size = sum(member.size for member in found)
            if found:
                log.warning(
                    "%s: %d media files, %s in all, %s from %s to %s.",
                    *(self.name, len(found), decimal(size)),
                    "would be downloaded" if dry_run else "are being downloaded",
                    *(self._source.hub, self.media),
                )
            if dry_run or not found:
                return len(found)
            if size > (free := shutil.disk_usage(self.media).free):
                raise self._error(
                    f"its media needs {decimal(size)}, and the disk has {decimal(free)} free. Make "
                    "room, set HF_HOME to another disk, or take fewer items with --sample."
                )
            with progress("Downloading", len(found)) as advance:
                repository.fetch(found, self.media, advance)
        return len(found)

    def require_media(self, items: Sequence[Item], missing: Container[str]) -> None:
        """Raise one `DataError` that says what to get, if none of the items has its media."""
        if items and all(item.id in missing for item in items):
            raise self._error(f"its media, such as {items[0].media}, is not here. {self.advice}")

    def _members(self, repository: Repository, *, dry_run: bool) -> Iterator[Member]:
        patterns = self._source.media
        yield from (member for member in repository.loose if _matches(member.name, patterns))
        archives = [name for name in repository.archives if _matches(name, patterns)]
        for archive in archives:
            index = self._folder / "index" / f"{archive}.json"
            if not index.is_file() and is_compressed(archive):
                size = decimal(repository.size_of(archive))
                log.warning("%s: %s can only be downloaded whole, at %s.", self.name, archive, size)
                if dry_run:
                    continue
            elif not index.is_file():
                log.info("Listing the files in %s.", archive)
            yield from (Member(*row) for row in _kept(index, partial(repository.members, archive)))

    @contextmanager
    def _hub(self) -> Iterator[tuple[Repository, str]]:
        import huggingface_hub as hub

        name = self._source.hub

        def listing() -> object:
            revision = self._commit or None
            commit = hub.resolve_revision(name, repo_type="dataset", revision=revision).resolved
            tree = hub.list_repo_tree(name, recursive=True, repo_type="dataset", revision=commit)
            return commit, {one.path: one.size for one in tree if isinstance(one, hub.RepoFile)}

        try:
            commit, sizes = _kept(self._folder / "listing.json", listing)
            yield Repository(name, commit, sizes), commit
        except AnchorError:
            raise
        except Exception as error:
            raise self._error(
                f"{explain_failure(error, name)} What was downloaded is kept, and the same command "
                "goes on from there."
            ) from error

    def _get(self, url: str, path: Path) -> None:
        from huggingface_hub.utils import http_backoff

        log.info("Downloading %s.", url)
        try:
            response = http_backoff("GET", url, max_retries=2, timeout=60, follow_redirects=True)
            response.raise_for_status()
        except Exception as error:
            raise self._error(
                f"{url} cannot be fetched ({type(error).__name__}). Connect once to get it, or "
                f"save it as {path}."
            ) from error
        with replacing(path) as file:
            file.write(response.content)

    def _error(self, message: str) -> DataError:
        return DataError([Problem(self.name, None, message)])


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns)


def _kept(path: Path, make: Callable[[], object]) -> Any:
    """Return the JSON in a file, which is made the first time. Later calls need no network."""
    if not path.is_file():
        text = json.dumps(make())
        with replacing(path) as file:
            file.write(text.encode())
    return json.loads(path.read_bytes())


def _find(wanted: Iterable[str], members: Iterable[Member]) -> list[Member]:
    """Return the members that stored paths name. Of several, those that share most folders."""
    named: dict[str, list[Member]] = {}
    for member in members:
        for name in {member.place.name, stem(member.place.name)}:
            named.setdefault(name, []).append(member)
    found: dict[Member, None] = {}
    for path in map(PurePosixPath, sorted(wanted)):
        shared = {
            member: shared_tail(str(path), str(member.place)) for member in named.get(path.name, ())
        }
        found |= {member: None for member in shared if shared[member] == max(shared.values())}
    return list(found)
