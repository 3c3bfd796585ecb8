"""The user's own functions, objects and files as models."""

import asyncio
import functools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import anchor_av
from anchor_av.core.errors import SetupError, UserCodeError
from anchor_av.core.requests import Reply, Request, Sound
from anchor_av.models.base import CallError, ModelConfig
from anchor_av.models.plugins import ModelPlugin
from anchor_av.models.prices import Prices
from anchor_av.models.registry import model_name, open_model
from support.runs import item, rows, write_items

HELLO = Request(("Hello",))


@pytest.fixture(autouse=True)
def restored_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def shout(request, ending=""):
    return request.parts[0].upper() + ending


async def shout_later(request):
    await asyncio.sleep(0)
    return Reply(status="answered", text=shout(request))


class Shouter:
    def __call__(self, request):
        return shout(request)


class Batched:
    name = "many"
    batch_size = 3

    def __init__(self, answer=lambda requests: [*map(shout, requests)]):
        self.answer, self.sizes = answer, []

    def batch(self, requests):
        self.sizes.append(len(requests))
        return self.answer(requests)


class Plugin(ModelPlugin):
    def generate(self, request):
        return shout(request, str(self.options.get("temperature", "")))


def ask_together(model, texts):
    with ThreadPoolExecutor(len(texts)) as pool:
        calls = [pool.submit(model.generate, Request((text,))) for text in texts]
        return [call.exception() or call.result().text for call in calls]


@pytest.mark.parametrize(
    ("given", "name"),
    [
        (shout, "shout"),
        (shout_later, "shout_later"),
        (functools.partial(shout, ending=""), "shout"),
        (Shouter(), "Shouter"),
        (Batched(), "many"),
        (Plugin, "Plugin"),
        (Plugin("own", {}, ""), "own"),
    ],
)
def test_each_kind_of_model_has_a_name_and_answers_inside_a_running_event_loop(given, name):
    async def cell():
        return open_model(given, {}).generate(HELLO)

    assert model_name(given) == name
    assert asyncio.run(cell()) == Reply(status="answered", text="HELLO")


@pytest.mark.parametrize(
    ("given", "message"),
    [(7, "int is not a model.*a function"), (None, "not a model"), (Shouter, r"Shouter\(\)")],
)
def test_what_is_not_a_model_is_refused(given, message):
    with pytest.raises(SetupError, match=message):
        model_name(given)


def test_a_bare_function_is_free_gets_no_sound_and_is_called_by_one_thread_at_a_time():
    inside = threading.Lock()

    def fragile(request):
        assert inside.acquire(blocking=False)
        threading.Event().wait(0.005)
        inside.release()
        return "A"

    model = open_model(fragile, {})
    assert model.profile.local
    assert ask_together(model, "abcdef") == ["A"] * 6
    with pytest.raises(CallError, match="not audio"):
        model.generate(Request((Sound(b""),)))


def test_attributes_declare_a_name_sound_and_concurrency():
    meeting = threading.Barrier(2, timeout=60)

    def mine(request):
        meeting.wait()
        return "A"

    mine.name, mine.inputs, mine.local = "ears", ["audio"], False
    model = open_model(mine, {})
    assert (model.name, model.profile.inputs) == ("ears", {"text", "audio"})
    assert ask_together(model, "ab") == ["A", "A"]


@pytest.mark.parametrize(
    ("attributes", "settings", "message"),
    [
        ({"inputs": "audio"}, {}, "must be a list of text, image"),
        ({"inputs": ["sound"]}, {}, "must be a list of text, image"),
        ({"batch_size": 0}, {}, "1 or more"),
        ({}, {"extra_body": {"seed": 1}}, "cannot be given `extra_body`"),
        ({}, {"prices": Prices(input=1, output=1)}, "local = False"),
        ({}, {"model": "openai/x"}, "another name"),
        ({}, {"guided": True}, "cannot be guided"),
    ],
)
def test_a_setting_that_cannot_hold_is_refused(attributes, settings, message):
    given = Batched()
    vars(given).update(attributes)
    with pytest.raises(SetupError, match=message):
        open_model(given, {"many": ModelConfig(**{"model": "many"} | settings)})


def test_a_function_gets_the_token_cap_and_only_a_plug_in_gets_the_temperature():
    model = open_model(lambda request: str(request.max_tokens), {}, temperature=0.5, max_tokens=9)
    assert (model.generate(HELLO).text, model.config.ignored) == ("9", ("temperature",))
    assert model.profile.identity["parameters"] == {"max_tokens": 9}
    assert open_model(Plugin, {}, temperature=0.5).generate(HELLO).text == "HELLO0.5"


def test_thinking_is_kept_apart_and_blank_text_is_an_empty_reply():
    reply = open_model(lambda request: "<think>A?</think> ", {}).generate(HELLO)
    assert (reply.status, reply.thinking) == ("empty", "A?")


def test_every_async_call_runs_on_one_loop():
    loops = set()

    async def mine(request):
        loops.add(asyncio.get_running_loop())
        return "A"

    for _ in range(2):
        model = open_model(mine, {})
        ask_together(model, "ab")
        model.close()
    assert len(loops) == 1


def test_batches_fill_up_and_each_reply_goes_to_its_own_request(monkeypatch):
    monkeypatch.setattr("anchor_av.models.plugins._FILL_SECONDS", 60)
    given = Batched(lambda asked: [CallError("No.") if "e" in r.parts else shout(r) for r in asked])
    replies = ask_together(open_model(given, {}), "abcdef")
    assert [*map(str, replies)] == ["A", "B", "C", "D", "No.", "F"]
    assert given.sizes == [3, 3]


def divide(request):
    return 1 / 0


async def leave(request):
    sys.exit(3)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (divide, r"(?s)in divide\n    return 1 / 0.*ZeroDivisionError"),
        (leave, r"(?s)in leave.*SystemExit: 3"),
        (Batched(divide), r"(?s)in batch.*in divide.*ZeroDivisionError"),
        (lambda: "A", "takes 0 positional arguments"),
        (lambda request: None, "returned None. Return the reply's text as a string"),
        (lambda request: {"text": "A"}, "type dict. Return"),
        (Batched(lambda requests: "A"), "type str. Return a list"),
        (Batched(lambda requests: []), "returned 0 replies to"),
    ],
)
def test_a_fault_in_the_users_code_is_shown_without_our_frames(given, message):
    for error in ask_together(open_model(given, {}), "abc"):
        with pytest.raises(UserCodeError, match=message):
            raise error
        assert "plugins.py" not in str(error)


def test_a_call_error_keeps_its_meaning():
    def mine(request):
        raise CallError("Slow down.", "busy", 7)

    with pytest.raises(CallError, match="Slow down") as caught:
        open_model(mine, {}).generate(HELLO)
    assert (caught.value.kind, caught.value.retry_after_seconds) == ("busy", 7)


def test_a_traceback_shows_no_key(monkeypatch):
    class Leaky(ModelPlugin):
        def generate(self, request):
            raise ValueError(self.key)

    monkeypatch.setenv("OWN_KEY", "sk-own-0123456789")
    with pytest.raises(UserCodeError, match=r"ValueError: \[key\]") as caught:
        open_model(Leaky, {}, api_key_env="OWN_KEY").generate(HELLO)
    assert caught.value.__cause__ is None


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (None, SetupError, "cannot be read"),
        ("other = 1", SetupError, "defines no `model`"),
        ("model = 'openai/x'", SetupError, "str is not a model"),
        ("def model(:", UserCodeError, "SyntaxError"),
        ("\nraise SystemExit(2)", UserCodeError, r'mine\.py", line 2'),
    ],
)
def test_a_faulty_file_is_explained(text, error, message):
    if text:
        Path("mine.py").write_text(text)
    with pytest.raises(error, match=message):
        open_model("mine.py:model", {})


def test_a_run_reuses_a_files_replies_until_its_weights_change(clip):
    Path("mine.py").write_text(
        "import numpy\n"
        "weights = numpy.load('weights.npy')\n"
        "def model(request):\n"
        "    with open('calls.txt', 'a') as log: log.write('.')\n"
        "    return 'Final Answer: ' + 'AB'[weights.argmax()]\n"
    )
    Path("anchor.toml").write_text('[models.tuned]\nmodel = "mine.py:model"')
    write_items(item(answer="A"))
    seen = []
    for weights in ([1, 0], [1, 0], [0, 1]):
        np.save("weights.npy", weights)
        anchor_av.run("items.jsonl", "tuned", "run")
        seen.append((rows()[0]["scores"]["correct"], len(Path("calls.txt").read_text())))
    assert seen == [(1, 1), (1, 1), (0, 2)]


def test_an_error_stops_the_run_and_the_replies_so_far_are_kept(clip):
    Path("mine.py").write_text(
        "from pathlib import Path\n"
        "def model(request):\n"
        "    if 'Second?' in request.parts[-1]: Path('needed.txt').read_text()\n"
        "    with open('calls.txt', 'a') as log: log.write('.')\n"
        "    return 'Final Answer: A'\n"
    )
    write_items(item("a", question="First?"), item("b", question="Second?"))
    with pytest.raises(UserCodeError, match=r'mine\.py", line 3'):
        anchor_av.run("items.jsonl", "mine.py:model", "run")
    assert Path("calls.txt").read_text() == "."
    Path("needed.txt").touch()
    anchor_av.run("items.jsonl", "mine.py:model", "run")
    assert (Path("calls.txt").read_text(), len(rows())) == ("..", 2)
