"""Data files in a repository of the Hugging Face Hub: `hf://datasets/ORG/NAME[@REV][/PATH]`."""

import json
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from anchor_av.core.digests import digest
from anchor_av.core.errors import AnchorError, DataError, Problem
from anchor_av.formats.files.shards import CHOICES_SHOWN, ask_which, is_pattern, tables_among
from anchor_av.media.cache import Cache

SCHEME = "hf://"
_ADDRESS = re.compile(
    r"hf://datasets/(?P<repository>[\w.-]+/[\w.-]+)"
    r"(?:@(?P<revision>refs/(?:convert/\w+|pr/\d+)|[^/]+))?(?:/+(?P<path>.*?))?/*"
)
_DATA_SUFFIXES = (".parquet", ".jsonl", ".ndjson", ".json", ".csv", ".tsv", ".xlsx")
_NOT_DATA = ("dataset_infos.json", "dataset_info.json", "dataset_dict.json", "state.json")


@dataclass(frozen=True)
class Fetched:
    """The local copy of a table."""

    # A file, a folder of shards, or a pattern.
    path: Path
    # The copy of the whole repository, which holds whatever has been downloaded of it.
    root: Path
    # How to get the media, for a message about a file that is missing.
    advice: str


def fetch(address: str) -> Fetched:
    """Download the one table that an address names, at one commit, and none of the media.

    Raises:
        DataError: It cannot be reached, or the address names no table or several.
    """
    import huggingface_hub as hub

    parts = _ADDRESS.fullmatch(address)
    if not parts:
        raise _address_error(
            address, "write the address as hf://datasets/ORG/NAME[@REVISION][/PATH]."
        )
    repository, revision = parts["repository"], parts["revision"] and unquote(parts["revision"])
    base = address[: parts.end("revision" if revision else "repository")]
    try:
        commit = hub.resolve_revision(repository, repo_type="dataset", revision=revision).resolved
        name, files = _choose(address, base, parts["path"] or "", _list_files(repository, commit))
        for file in files:
            copy = hub.hf_hub_download(repository, str(file), repo_type="dataset", revision=commit)
    except AnchorError:
        raise
    except Exception as error:
        raise _address_error(address, explain_failure(error, repository)) from error
    root = Path(copy).parents[len(files[-1].parts) - 1]
    advice = (
        "If it is in the repository, download that and try again: "
        f"hf download {repository} --repo-type dataset --revision {commit} "
        "(add --include PATTERN for a part; unpack archives yourself, and give --media)."
    )
    return Fetched(root / name, root, advice)


def _address_error(address: str, message: str) -> DataError:
    return DataError([Problem(address, None, message)])


def _list_files(repository: str, commit: str) -> list[PurePosixPath]:
    """Return a repository's files. The list is cached, so a table can be read again offline."""
    from huggingface_hub import list_repo_files

    cache, key = Cache("hub"), digest(repository, commit)
    if not (stored := cache.get(key)):
        names = list_repo_files(repository, repo_type="dataset", revision=commit)
        cache.put(key, stored := json.dumps(names).encode())
    return sorted(map(PurePosixPath, json.loads(stored)))


def _choose(
    address: str, base: str, wanted: str, files: list[PurePosixPath]
) -> tuple[str, list[PurePosixPath]]:
    """Return the files to download, and the path or pattern that then stands for exactly those."""
    if PurePosixPath(wanted) in files:
        return wanted, [PurePosixPath(wanted)]
    data = [
        file
        for file in files
        if file.suffix.lower() in _DATA_SUFFIXES
        and file.name not in _NOT_DATA
        and not str(file).startswith(".")
    ]
    if is_pattern(wanted):
        chosen = [file for file in data if ("/" / file).match(f"/{wanted}")]
    else:
        chosen = [file for file in data if file.is_relative_to(wanted)]
    if not chosen:
        others = "".join(f"\n  {base}/{name}" for name in list(tables_among(data))[:CHOICES_SHOWN])
        fix = f"Name one of these:{others}" if others else "The repository has none."
        raise _address_error(address, f"no Parquet, JSON, CSV, TSV or xlsx file is there. {fix}")
    tables = list(tables_among(chosen))
    if len(tables) > 1 and not (is_pattern(wanted) and len({f.suffix for f in chosen}) == 1):
        raise _address_error(address, ask_which([f"{base}/{name}" for name in tables]))
    folder = chosen[0].parent
    # Readers that own a folder of shards know it only as a folder.
    fills_folder = chosen == [file for file in data if file.is_relative_to(folder)]
    if len(tables) == 1 and chosen[1:] and chosen[0].suffix == ".parquet" and fills_folder:
        return str(folder), chosen
    if is_pattern(wanted) and chosen[1:]:
        # Its last part must not match media that is downloaded later.
        return (wanted + chosen[0].suffix if wanted.endswith("*") else wanted), chosen
    return tables[0], chosen


def explain_failure(error: Exception, repository: str) -> str:
    """Return the cause and the fix for an error of the Hub's client."""
    from huggingface_hub import errors

    match error:
        case errors.GatedRepoError():
            return (
                f"the data set is gated. Accept its terms on the Hub's page for {repository}, "
                "then run `hf auth login` or set HF_TOKEN."
            )
        case errors.RevisionNotFoundError():
            return "there is no such revision. Give a branch, a tag or a commit."
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return (
                "there is no such data set on the Hugging Face Hub. Check the spelling; for a "
                "private one, run `hf auth login` or set HF_TOKEN."
            )
        case errors.RevisionResolutionError() | errors.LocalEntryNotFoundError():
            return (
                "it has not been downloaded, and the Hugging Face Hub cannot be reached. Connect "
                "once to fetch it, or name a local copy."
            )
        case _:
            return f"it could not be fetched from the Hugging Face Hub: {error}"
