"""The Hub's client is replaced here: nothing is fetched."""

import hashlib
import json
import os
from types import SimpleNamespace

import httpx2
import huggingface_hub
import pytest
from huggingface_hub import errors

from anchor_av.core.errors import SetupError
from anchor_av.models.local.hub import download_bytes, locate

COMMIT = "a" * 40


def refusal(kind):
    request = httpx2.Request("GET", "https://hub.invalid")
    return kind("refused", response=httpx2.Response(404, request=request))


def raising(error):
    def call(*_, **__):
        raise error

    return call


@pytest.fixture(autouse=True)
def cache(monkeypatch, tmp_path):
    """An empty download cache, and the folder in it where org/model belongs."""
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return tmp_path / "cache" / "models--org--model"


def put(cache, files):
    (cache / "refs").mkdir(parents=True, exist_ok=True)
    (cache / "refs" / "main").write_text(COMMIT)
    (cache / "snapshots" / COMMIT).mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (cache / "snapshots" / COMMIT / name).write_text(text)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (errors.RepositoryNotFoundError, "neither a folder nor a model"),
        (errors.GatedRepoError, "gated. Accept its terms"),
        (errors.RevisionNotFoundError, "no revision 'v2'"),
        (errors.RemoteEntryNotFoundError, "not a transformers checkpoint"),
        (errors.HfHubHTTPError, "could not be fetched"),
    ],
)
def test_each_refusal_says_what_to_do(kind, message, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "resolve_revision", raising(refusal(kind)))
    with pytest.raises(SetupError, match=message):
        locate("org/model", "v2")


def test_without_a_network_only_a_downloaded_model_is_found(cache):
    with pytest.raises(SetupError, match="has not been downloaded"):
        locate("org/model", None)
    put(cache, {"config.json": "{}"})
    assert locate("org/model", None).version == COMMIT


@pytest.mark.parametrize("name", ["", "./no/such/folder"])
def test_a_missing_folder_is_named(name):
    with pytest.raises(SetupError, match="neither a folder nor a model"):
        locate(name, None)


def test_a_folder_must_hold_a_model_and_has_no_revision(tmp_path):
    with pytest.raises(SetupError, match=r"no config\.json"):
        locate(str(tmp_path), None)
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(SetupError, match="no revisions"):
        locate(str(tmp_path), "v2")


def test_a_folders_key_is_the_one_that_stored_replies_have(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    expected = hashlib.sha256(b"config.json\x002\x00{}").hexdigest()
    assert locate(str(tmp_path), None).version == f"sha256:{expected}"


@pytest.mark.parametrize(
    ("size", "times"), [(9, (1.7e9, 1.7e9)), (2**26 + 1, (1.7e9, 1.8e9)), (2**26 + 1, (1, 1))]
)
def test_new_weights_of_the_same_size_change_a_folders_key(tmp_path, size, times):
    (tmp_path / "config.json").write_text("{}")
    versions = set()
    for content, time in zip((b"old", b"new"), times, strict=True):
        (weights := tmp_path / "model.safetensors").write_bytes(content)
        os.truncate(weights, size)
        os.utime(weights, (time, time))
        versions.add(locate(str(tmp_path), None).version)
    assert len(versions) == 2


def test_only_the_files_that_will_be_used_are_counted(monkeypatch):
    sizes = {
        "model-00001-of-00002.safetensors": 1000,
        "model-00002-of-00002.safetensors": 2000,
        "tokenizer.json": 30,
        "config.json": 4,
        "pytorch_model.bin": 50_000,
        "onnx/model.onnx": 600_000,
    }
    files = [
        SimpleNamespace(filename=name, file_size=size, is_cached=name == "config.json")
        for name, size in sizes.items()
    ]
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: files)
    assert download_bytes("org/model") == 3030


def test_nothing_is_left_to_download_only_once_every_shard_is_here(cache, tmp_path):
    index = json.dumps({"weight_map": {"a": "one.safetensors", "b": "two.safetensors"}})
    put(cache, {"model.safetensors.index.json": index, "one.safetensors": ""})
    assert download_bytes("org/model") is None
    put(cache, {"two.safetensors": ""})
    assert download_bytes("org/model") == 0
    assert download_bytes(str(tmp_path)) == 0
