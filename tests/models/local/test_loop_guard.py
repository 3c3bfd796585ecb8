import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from transformers import GenerationConfig

from anchor_av.core.requests import Request
from anchor_av.models.local.context import PromptState
from anchor_av.models.local.sampling import Bans, Guard

NO_BANS = Bans(SimpleNamespace(bad_words_ids=None, suppress_tokens=None))
HELLO = Request(("Hello",))


def barred_by_the_rule(tokens, token):
    """The published rule, spelled out on whole lists."""
    for period in range(1, 257):
        times = {1: 4, 2: 3}.get(period, 2)
        block = tokens[-period:]
        if (
            len(block) == period
            and tokens[-period * times :] == block * times
            and token == block[0]
        ):
            return True
    gram = [*tokens[-11:], token]
    return sum(tokens[n : n + 12] == gram for n in range(len(tokens) - 11)) >= 6


@pytest.mark.parametrize("seed", range(4))
def test_exactly_the_tokens_that_the_rule_names_are_barred(seed):
    rng = np.random.default_rng(seed)
    phrases = [rng.integers(4, size=size).tolist() for size in (1, 2, 3, 14)]
    guard, tokens, barred = Guard("", NO_BANS, str), [], set()
    for token in (t for n in rng.choice(4, 45, p=(0.3, 0.2, 0.1, 0.4)) for t in phrases[n]):
        found = guard.allowed(torch.zeros(4)).isinf().tolist()
        assert found == [barred_by_the_rule(tokens, each) for each in range(4)]
        barred.add(any(found))
        guard.add(token)
        tokens.append(token)
    assert barred == {True, False}


def test_repeats_are_free_once_the_marker_is_written(saved, local, monkeypatch):
    def looping(opening, **settings):
        model = local(saved(), max_tokens=30, **settings)
        tokenizer = model._template.tokenizer
        script = tokenizer.encode(opening + "7" * 40, add_special_tokens=False)
        rows = 9 * torch.eye(len(tokenizer))[script]
        rows[:, tokenizer.encode("x", add_special_tokens=False)] += 1
        monkeypatch.setattr(PromptState, "log_probabilities", lambda _, tokens: rows[len(tokens)])
        return model.generate(HELLO).text

    assert looping("<tra>").startswith("<tra>777777777")
    assert looping("<tra>", guard_until="<traj>").startswith("<tra>7777x")
    assert looping("<traj>", guard_until="<traj>").startswith("<traj>777777777")


def test_a_checkpoints_banned_tokens_are_never_written(saved, local, tmp_path, predictions):
    def written(folder):
        predictions.clear()
        local(folder, max_tokens=12, guard_until="").generate(HELLO)
        return list(max((tokens for _, tokens in predictions), key=len))

    folder = shutil.copytree(saved(), tmp_path / "model")
    free = written(folder)
    GenerationConfig(suppress_tokens=[free[0], 10**6]).save_pretrained(folder)
    assert free[0] not in written(folder)
    GenerationConfig(bad_words_ids=[free[:2]]).save_pretrained(folder)
    assert written(folder)[0] == free[0]
    assert written(folder)[1] != free[1]


def test_guarded_replies_are_the_same_in_a_batch_as_alone(saved, local, at_once):
    requests = [Request(("Hello" + " dog" * count,)) for count in (0, 3, 9)]
    model = local(saved(), max_tokens=40, guard_until="<traj>")
    alone = [model.generate(request).text for request in requests]
    assert [reply.text for reply in at_once(model, requests)] == alone


def test_the_guard_is_part_of_a_models_identity(saved, local):
    identities = [local(saved(), guard_until=text).profile.identity for text in (None, "", "<a>")]
    assert len({str(identity) for identity in identities}) == 3
