"""Where a checkpoint is, exactly which one it is, and what fetching it would cost."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub as hub
from huggingface_hub import errors
from huggingface_hub.utils.tqdm import tqdm

from anchor_av.core.errors import SetupError
from anchor_av.models.fingerprint import file_stamp, weight_stats

# In the order that transformers prefers them; a repository often holds both.
_WEIGHTS = (r"model([-.].*)?\.safetensors", r"pytorch_model(-.*)?\.bin")
_SETTINGS = r"[^/]+\.(json|jinja|txt|model)"


@dataclass(frozen=True)
class Checkpoint:
    """A folder, or a repository pinned to one commit so that a run cannot straddle an update."""

    path: str
    commit: str | None
    # The commit, or a fingerprint of the folder.
    version: str
    # The name, size and modification time of each of a folder's weight files when it was located.
    weights: tuple[tuple[str, int, int], ...] = ()

    def was_overwritten(self) -> bool:
        """Return whether a folder now holds other weights than those that `version` stands for."""
        return self.commit is None and weight_stats(self.path) != self.weights


def locate(model_id: str, revision: str | None) -> Checkpoint:
    """Find a folder or a Hub repository, fetching no more than its `config.json`."""
    folder = Path(model_id).expanduser()
    if model_id and folder.is_dir():
        if not (folder / "config.json").is_file():
            raise SetupError(f"{folder} has no config.json. Name the folder a model was saved to.")
        if revision is not None:
            raise SetupError(f"{folder} is a folder, which has no revisions. Remove `revision`.")
        path = str(folder.resolve())
        weights = weight_stats(path)
        return Checkpoint(path, None, _fingerprint(folder), weights)
    try:
        commit = hub.resolve_revision(model_id, revision=revision).resolved
        hub.hf_hub_download(model_id, "config.json", revision=commit, tqdm_class=_Silent)
    except Exception as error:
        raise SetupError(_explain(error, model_id, revision)) from error
    return Checkpoint(model_id, commit, commit)


def find_file(model_id: str, revision: str | None, name: str) -> Path | None:
    """Return a small file that some checkpoints have beside their weights."""
    if (folder := Path(model_id).expanduser()).is_dir():
        return folder / name if (folder / name).is_file() else None
    try:
        commit = hub.resolve_revision(model_id, revision=revision).resolved
        return Path(hub.hf_hub_download(model_id, name, revision=commit, tqdm_class=_Silent))
    except errors.EntryNotFoundError:
        return None
    except Exception as error:
        raise SetupError(_explain(error, model_id, revision)) from error


def download_bytes(model_id: str, revision: str | None = None) -> int | None:
    """Return bytes that first use would download: 0 if the weights are here, None if that is
    unknown.
    """
    if Path(model_id).expanduser().is_dir():
        return 0
    try:
        if _weights_are_cached(model_id, revision):
            return 0
        files = hub.snapshot_download(model_id, revision=revision, dry_run=True, tqdm_class=_Silent)
    except Exception:
        # An estimate must not stop a job. Opening the model says what is wrong.
        return None
    for pattern in _WEIGHTS:
        if weights := [file for file in files if re.fullmatch(pattern, file.filename)]:
            settings = [file for file in files if re.fullmatch(_SETTINGS, file.filename)]
            sizes = [file.file_size for file in weights + settings if not file.is_cached]
            return None if None in sizes else sum(size or 0 for size in sizes)
    return None


class _Silent(tqdm):
    def __init__(self, *args: object, **kwargs: object) -> None:
        super().__init__(*args, **{**kwargs, "disable": True})  # type: ignore[no-untyped-call]


def _weights_are_cached(model_id: str, revision: str | None) -> bool:
    def cached(filename: str) -> Path | None:
        found = hub.try_to_load_from_cache(model_id, filename, revision=revision)
        return Path(found) if isinstance(found, str) else None

    for single in ("model.safetensors", "pytorch_model.bin"):
        if cached(single):
            return True
        if index := cached(f"{single}.index.json"):
            return all(map(cached, set(json.loads(index.read_bytes())["weight_map"].values())))
    return False


def _fingerprint(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or not path.is_file():
            continue
        try:
            digest.update(file_stamp(path))
        except OSError as error:
            raise SetupError(f"{path} cannot be read: {error.strerror}.") from error
    return f"sha256:{digest.hexdigest()}"


def _explain(error: Exception, model_id: str, revision: str | None) -> str:
    match error:
        case errors.GatedRepoError():
            return (
                f"{model_id} is gated. Accept its terms at https://huggingface.co/{model_id}, "
                "then run `hf auth login` or set HF_TOKEN."
            )
        case errors.RevisionNotFoundError():
            return f"{model_id} has no revision {revision!r}. Give a branch, a tag or a commit."
        case errors.RepositoryNotFoundError() | errors.HFValidationError():
            return (
                f"{model_id!r} is neither a folder nor a model on the Hugging Face Hub. Check the "
                "spelling; for a private model, run `hf auth login` or set HF_TOKEN."
            )
        case errors.RemoteEntryNotFoundError():
            return f"{model_id} has no config.json, so it is not a transformers checkpoint."
        case errors.RevisionResolutionError() | errors.LocalEntryNotFoundError():
            return (
                f"{model_id} has not been downloaded and the Hugging Face Hub cannot be reached. "
                "Connect once to fetch it, or name a folder that holds it: hf/FOLDER."
            )
        case _:
            return f"{model_id} could not be fetched from the Hugging Face Hub: {error}"
