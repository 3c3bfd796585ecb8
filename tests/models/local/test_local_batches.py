"""Requests share passes, and none can tell."""

import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from anchor_av.core.requests import Ask, Fixed, Pick, Prose, Request, Weigh
from anchor_av.models.base import CallError

FORM = (
    Fixed("Seen:"),
    Prose(3),
    Ask("Where?"),
    Pick(("0", "50", "500", "550")),
    Fixed("\nCorrect:"),
    Weigh((" yes", " maybe so", " maybe not")),
)
TEXTS = [Request(("Hello" + " dog" * count,)) for count in (0, 3, 9, 20)]
LINEAR = {"kind": "qwen3_5_text", "full_attention_interval": 2, "linear_num_key_heads": 2}
STRETCHED = {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 100.0}


def watch(model, react=lambda shape: None):
    """The rows and tokens of each pass, which `react` sees between two of the model's layers."""
    model._load()
    shapes = []

    def hook(_, inputs):
        shapes.append(tuple(inputs[0].shape[:2]))
        react(shapes[-1])

    model._model.get_decoder().layers[1].register_forward_pre_hook(hook)
    return shapes


def texts(replies):
    return [reply.text for reply in replies]


@pytest.fixture
def model(saved, local):
    return local(saved(), max_tokens=6)


@pytest.fixture
def alone(saved, local):
    return texts(map(local(saved(), max_tokens=6).generate, TEXTS))


@pytest.mark.parametrize(
    ("family", "settings"),
    [
        ("text", {}),
        ("text", {"kind": "mistral", "sliding_window": 24}),
        ("smolvlm", {}),
        ("llava", {}),
        ("gemma3", {}),
        ("internvl", {}),
        ("qwen2_5_vl", {}),
        ("qwen2_5_vl", {"kinds": ("video",)}),
        ("qwen3_vl", {}),
        ("qwen2_audio", {}),
        ("qwen2_5_omni", {}),
    ],
)
def test_a_batch_predicts_what_each_request_does_alone(
    family, settings, saved, local, picture, tone, at_once, predictions
):
    model = local(saved(family, **settings), max_tokens=8)
    shapes = watch(model)
    requests = []
    for count in range(4):
        frames = [picture(i, i) for i in range(count)] if "image" in model.profile.inputs else []
        sound = [tone(440)] * (count % 2) if "audio" in model.profile.inputs else []
        requests.append(Request((*frames, *sound, "A dog." * count), FORM if count > 1 else ()))
    expected = texts(map(model.generate, requests))
    numbers = dict(predictions)
    predictions.clear()

    assert texts(at_once(model, requests)) == expected
    torch.testing.assert_close(predictions, numbers, atol=2e-4, rtol=0)
    assert max(rows for rows, _ in shapes) == 4


def test_forced_text_of_one_length_shares_a_pass(model, at_once):
    form = (Pick(("1", "2")), Fixed(" and the horse says "), Weigh(("1", "2")))
    requests = [Request(request.parts, form) for request in TEXTS]
    expected = [model.generate(request).probabilities for request in requests]
    shapes = watch(model)
    for reply, probabilities in zip(at_once(model, requests), expected, strict=True):
        assert reply.probabilities == pytest.approx(probabilities, rel=1e-3)
    assert shapes[-1][0] == 4
    assert shapes[-1][1] > 1


@pytest.mark.parametrize("settings", [LINEAR, {"rope_parameters": STRETCHED}, {"kind": "bloom"}])
def test_a_model_that_padding_could_change_is_not_batched(settings, saved, local, at_once):
    model = local(saved(**settings), max_tokens=3)
    expected = texts(map(model.generate, TEXTS[:2]))
    rows = []
    model._model.register_forward_hook(lambda _, __, output: rows.append(len(output.logits)))
    assert texts(at_once(model, TEXTS[:2])) == expected
    assert set(rows) == {1}


def test_a_batch_reads_a_shared_rubric_once(model, at_once):
    requests = [Request(("Judge the answer. " * 10 + name,)) for name in "abcd"]
    reused = [reply.usage.cache_read > reply.usage.input for reply in at_once(model, requests)]
    assert sorted(reused) == [False, True, True, True]


def test_more_threads_than_the_batch_size_wait_their_turn(saved, local, at_once, alone):
    model = local(saved(), max_tokens=6, batch_size=3)
    shapes = watch(model)
    assert texts(at_once(model, TEXTS * 5)) == alone * 5
    assert max(rows for rows, _ in shapes) == model.profile.batch_size == 3


@pytest.mark.parametrize("limit", [1, 2])
def test_a_batch_that_does_not_fit_is_halved(limit, model, at_once, alone):
    def run_out(shape):
        if shape[0] > limit:
            raise torch.OutOfMemoryError

    shapes = watch(model, run_out)
    assert texts(at_once(model, TEXTS)) == alone
    assert [rows for rows, _ in shapes if rows > limit] == [4, 2][: 3 - limit]
    assert (limit, 1) in shapes


def test_a_prompt_with_no_room_beside_others_is_read_after_them(model, at_once, alone):
    def run_out(shape):
        if shape[1] > 1 and model._batcher._seated > 2:
            raise torch.OutOfMemoryError

    watch(model, run_out)
    assert texts(at_once(model, TEXTS)) == alone


def test_a_prompt_that_never_fits_fails_alone_and_slows_no_later_batch(model, at_once, alone):
    def run_out(shape):
        if shape[1] > 200:
            raise torch.OutOfMemoryError

    shapes = watch(model, run_out)
    *replies, error = at_once(model, [*TEXTS, Request(("1" * 300,))])
    assert texts(replies) == alone
    assert (error.kind, "ran out of memory" in str(error)) == ("request", True)
    shapes.clear()
    at_once(model, TEXTS)
    assert (4, 1) in shapes


def test_a_request_that_breaks_a_shared_pass_fails_alone(model, at_once, alone):
    model._load()
    length = model._prompter.encode(TEXTS[-1].parts)["input_ids"].shape[1]

    def fail(_, __, inputs):
        if (inputs["position_ids"] == length + 1).any():
            raise IndexError("no such position")

    model._model.register_forward_pre_hook(fail, with_kwargs=True)
    *replies, error = at_once(model, TEXTS)
    assert texts(replies) == alone[:-1]
    assert (error.kind, "no such position" in str(error)) == ("request", True)


def test_ctrl_c_in_a_shared_pass_stops_only_its_own_thread(model, at_once, alone):
    def interrupt(shape):
        if shape[0] == 4:
            raise KeyboardInterrupt

    watch(model, interrupt)
    outcomes = at_once(model, TEXTS)
    [stopped] = [i for i, one in enumerate(outcomes) if isinstance(one, KeyboardInterrupt)]
    del outcomes[stopped], alone[stopped]
    assert texts(outcomes) == alone


def test_closing_ends_the_calls_in_progress_and_in_line(saved, local, at_once):
    model = local(saved(), max_tokens=1000, batch_size=2)
    model._end_ids = frozenset()
    started, go_on = threading.Event(), threading.Event()
    shapes = watch(model, lambda shape: shape[0] == 2 and (started.set(), go_on.wait()))
    with ThreadPoolExecutor(2) as pool:
        outcomes = pool.submit(at_once, model, TEXTS)
        started.wait()
        pool.submit(model.close)
        while not model._batcher._closing:
            go_on.wait(0.001)
        go_on.set()
    assert [(type(error), error.kind) for error in outcomes.result()] == [(CallError, "fatal")] * 4
    assert (len(shapes), model._model) == (3, None)
    assert model.generate(Request(("Hello",), FORM)).status == "answered"


def test_the_batch_size_is_no_part_of_the_identity(saved, local):
    profile = pickle.loads(pickle.dumps(local(saved(), batch_size=2).profile))
    assert (profile.batch_size, profile.identity) == (2, local(saved()).profile.identity)
