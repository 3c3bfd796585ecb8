import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import anchor_av
from anchor_av import Settings
from anchor_av.models.anthropic import AnthropicModel
from anchor_av.models.openai import OpenAIModel
from support.anthropic_service import AnthropicService
from support.openai_service import OpenAIService
from support.runs import cell, fair_judge, item, reply, rows, write_items
from support.server import Raw, completion

ANCHOR = Path(sys.executable).with_name("anchor")


@pytest.fixture(params=["openai", "anthropic"])
def service(request, monkeypatch, clip):
    """Its `model` answers six items, and `ask` asks them: one alone, and five in a batch."""
    kind = OpenAIService if request.param == "openai" else AnthropicService
    with kind(lambda asked: reply()) as service:
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        service.model = f"{request.param}/m"
        prices = "prices = { input = 1, output = 1000, batch = 0.5 }"
        Path("anchor.toml").write_text(f'[models."{service.model}"]\n{prices}\nmax_tokens = 20')
        write_items(*(item(str(number)) for number in range(6)))
        service.ask = lambda out="run", **named: anchor_av.run(
            "items.jsonl", service.model, out, **{"batch": True} | named
        )
        yield service


def sizes(service):
    return [len(batch.requests) for batch in service.batches]


def test_a_batch_gives_the_scores_of_single_calls_at_its_own_price(service):
    batched = service.ask()
    assert (sizes(service), len(service.requests)) == ([5], 1)
    single = service.ask("single", batch=False)
    assert [row["scores"] for row in rows()] == [row["scores"] for row in rows("single")]
    costs = [cell(report, "usage", "Cost ($)", service.model) for report in (batched, single)]
    assert costs[0] == pytest.approx(costs[1] * (1 + 5 / 2) / 6)


def test_parts_and_verdicts_go_in_rounds_and_an_unreadable_verdict_is_tried_thrice(service):
    def answer(asked):
        if '"rating"' not in asked.text:
            return reply()
        return "Hmm." if "(0)" in asked.text else fair_judge(asked)

    service.answer = answer
    service.ask(judges=service.model, settings=Settings(chunk_seconds=2))
    assert (sizes(service), len(service.requests)) == ([6, 6, 5, 18, 3, 3], 1)
    assert [row["scores"]["answer"] for row in rows()] == [None, 4, 4, 4, 4, 4]


def test_a_full_batch_is_followed_by_another(service, monkeypatch):
    for kind in (OpenAIModel, AnthropicModel):
        monkeypatch.setattr(kind, "max_batch_requests", 2)
    assert service.ask().complete
    assert sizes(service) == [2, 2, 1]


@pytest.mark.parametrize("moment", ["POST", "GET"])
def test_a_kill_at_submission_or_while_waiting_submits_nothing_twice(service, moment):
    service.hold = True
    command = [ANCHOR, "run", "items.jsonl", "-m", service.model, "-o", "run", "--batch"]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:

        def kill(method, path, response):
            if service.batches and method == moment and process.poll() is None:
                process.kill()
                process.wait()
            return response

        service.tamper = kill
        assert process.wait(120) == -signal.SIGKILL
    threading.Timer(0.3, service.release).start()
    # Even without the flag, what is out is collected and not asked again.
    assert service.ask(batch=moment == "POST").complete
    assert (sizes(service), len(service.requests)) == ([5], 1)


def test_a_submission_whose_answer_is_lost_is_found_again(service):
    lost = []

    def drop(method, path, response):
        if service.batches and not lost:
            lost.append(path)
            return Raw(500, "", {"retry-after-ms": "1"})
        return response

    service.tamper = drop
    assert service.ask().complete
    assert (len(lost), sizes(service)) == (1, [5])


def test_only_what_an_expired_batch_left_undone_is_sent_again(service):
    service.hold = True

    def expire(method, path, response):
        if service.batches and service.hold:
            service.release("expired", run=3)
        return response

    service.tamper = expire
    assert service.ask().complete
    assert sizes(service) == [5, 2]


def test_a_refused_request_fails_alone_and_is_tried_by_the_next_command(service):
    answers = iter([reply(), service.error(400)])
    service.answer = lambda asked: next(answers, reply())
    service.ask()
    assert [row["status"] for row in rows()].count("failed") == 1
    assert service.ask().complete
    assert (sizes(service), len(service.requests)) == ([5], 2)


def test_max_cost_holds_over_batches_and_keeps_what_they_bought(service):
    report = service.ask(max_cost=0.035)
    assert cell(report, "usage", "Cost ($)", service.model) <= 0.035
    answered = [row["status"] for row in rows()].count("answered")
    assert 1 < answered == 1 + sum(sizes(service)) < 6


def test_a_limit_that_holds_few_requests_at_a_time_is_used_up_round_by_round(service):
    write_items(*(item(str(number)) for number in range(12)))
    assert service.ask(max_cost=0.08).complete
    assert (len(sizes(service)) > 1, sum(sizes(service))) == (True, 11)


def test_a_batch_outlives_a_refused_look_at_it_and_is_collected_though_no_longer_needed(service):
    service.tamper = lambda method, path, response: (
        service.error(400) if method == "GET" else response
    )
    assert not service.ask().complete
    service.tamper = lambda method, path, response: response
    report = service.ask(batch=False, settings=Settings(fps=1))
    assert cell(report, "usage", "Calls", service.model) == 12
    assert service.ask().complete
    assert (sizes(service), len(service.requests)) == ([5], 1 + 6)


def test_no_batch_goes_to_a_model_that_refuses_a_single_request(service):
    service.answer = lambda asked: service.error(404)
    assert not service.ask().complete
    assert (sizes(service), len(service.requests)) == ([], 1)


openai_only = pytest.mark.parametrize("service", ["openai"], indirect=True)


@openai_only
def test_a_reply_that_the_budgets_cap_cuts_off_in_a_batch_is_asked_again_with_more_room(service):
    def answer(asked):
        cap = asked.body["max_tokens"]
        if asked.path == "batch" and cap < 5000:
            return completion("Hmm", "length", {"prompt_tokens": 100, "completion_tokens": cap})
        return reply()

    Path("anchor.toml").write_text('[models."openai/m"]\nprices = { input = 0, output = 1 }')
    service.answer = answer
    report = service.ask(max_cost=1)
    assert ([row["status"] for row in rows()], sizes(service)) == (["answered"] * 6, [5, 5])
    assert cell(report, "usage", "Output", service.model) == 5 * 4096 + 6 * 10


@openai_only
def test_a_batch_that_the_provider_has_lost_counts_at_what_was_reserved(service):
    service.tamper = lambda method, path, response: (
        service.error(404) if method == "GET" else response
    )
    report = service.ask(max_cost=0.07)
    assert sizes(service) == [5]
    assert "may have billed 5 attempts" in " ".join(report.tables["usage"].notes)


@openai_only
@pytest.mark.parametrize("at_once", [False, True])
def test_a_batch_that_passes_the_limit_on_queued_tokens_is_split(service, at_once):
    def refuse_three_or_more(method, path, response):
        for batch in service.batches:
            if batch.state == "running" and len(batch.requests) > 2:
                batch.state = "failed"
                if at_once:
                    return service.error(400, "Enqueued token limit reached.")
        service.release()
        service.hold = True
        return response

    service.hold, service.tamper = True, refuse_three_or_more
    assert service.ask().complete
    assert sizes(service) == [5, 2, 2, 1]


@openai_only
def test_batches_that_fit_the_queue_one_at_a_time_wait_for_each_other(service, monkeypatch):
    def run_one_at_a_time(method, path, response):
        running = [batch for batch in service.batches if batch.state == "running"]
        for batch in running[1:]:
            batch.state = "failed"
        if method == "GET":
            service.release()
            service.hold = True
        return response

    monkeypatch.setattr(OpenAIModel, "max_batch_requests", 1)
    service.hold, service.tamper = True, run_one_at_a_time
    assert service.ask().complete
    assert [batch.state for batch in service.batches].count("ended") == 5


@openai_only
def test_a_queue_that_others_have_filled_stops_the_model(service):
    def refuse(method, path, response):
        for batch in service.batches:
            batch.state = "failed"
        return response

    service.hold, service.tamper = True, refuse
    service.ask()
    assert sizes(service) == [5, 2, 1]
    reasons = [row["reason"] for row in rows() if row["status"] == "failed"]
    assert ["Other batches fill the queue" in reason for reason in reasons] == [True] * 5
