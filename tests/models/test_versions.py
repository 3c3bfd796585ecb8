"""The model version that a server reports with a reply, and in its list of models."""

import pytest

from anchor_av.core.requests import Reply, Request
from anchor_av.models.registry import open_model
from support.loopback import Loopback, Raw
from support.server import completion

LLAMA_CPP = {"id": "a.gguf", "owned_by": "llamacpp", "meta": {"n_params": 7, "size": 30}}
TAGS = {"models": [{"name": "m:latest", "digest": "abc"}, {"name": "me/m:7b", "digest": "def"}]}


class Listing(Loopback):
    listing = None

    def __init__(self, response):
        super().__init__()
        self.pages = {"/v1/models": response, "/api/tags": Raw(200, TAGS)}

    def serve(self, method, path, headers, raw):
        return self.pages[path] if method == "GET" else Raw(405)


def listing(*cards):
    return Raw(200, {"data": [card | {"created": 1_700_000_000} for card in cards]})


@pytest.mark.parametrize(
    ("name", "response", "version"),
    [
        ("m", listing({"id": "x", "root": "/old"}, {"id": "m", "root": "/step-9"}), "/step-9"),
        ("m", listing({"id": "m:latest", "owned_by": "library"}), "abc"),
        ("me/m:7b", listing({"id": "me/m:7b", "owned_by": "me"}), "def"),
        ("m", listing(LLAMA_CPP), "7 parameters in 30 bytes"),
        ("m", listing({"id": "m", "owned_by": "a gateway"}), None),
        ("m", listing({"id": "x", "owned_by": "vllm", "root": "/old"}), None),
        ("m", Raw(200, {"data": 7}), None),
        ("m", Raw(404), None),
        ("m", Raw(None), None),
    ],
)
def test_a_self_hosted_server_is_asked_what_it_serves(name, response, version):
    with Listing(response) as server:
        model = open_model(f"openai/{name}", {}, base_url=f"{server.origin}/v1")
        assert model.served_version() == version
        model.close()


@pytest.mark.parametrize(("reported", "version"), [("m-0301", "m-0301"), ("", None), (7, None)])
def test_a_reply_has_the_version_that_came_with_it(server, reported, version):
    body = completion("A").body | {"model": reported, "system_fingerprint": "fp_1"}
    server.models["m"] = Raw(200, body)
    assert open_model("openai/m", {}).generate(Request(("Hello",))).version == version


def test_a_version_is_stored_only_if_there_is_one():
    assert "version" not in Reply(status="answered").model_dump_json()
    stored = Reply(status="answered", version="v2").model_dump_json()
    assert Reply.model_validate_json(stored).version == "v2"
