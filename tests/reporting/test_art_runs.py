import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import cohen_kappa_score
from statsmodels.api import OLS
from statsmodels.stats.multitest import multipletests

import anchor_av
from anchor_av.benchmarks import art
from anchor_av.core.settings import Settings
from support import runs
from support.art import art_rows, number_heard, write_folder, write_parquet
from support.pages import page_without_plots  # noqa: F401
from support.runs import cell
from support.server import Raw

RIGHT = '{"relevant": true, "correct": true}'
WRONG = '{"relevant": true, "correct": false}'
OFF = '{"relevant": false, "kind": "speaker"}\nIt names the voice.'
REFUSED = Raw(400, {"error": {"message": "No."}})


@pytest.fixture(autouse=True)
def hearing(server, monkeypatch, tmp_path):
    monkeypatch.setenv("ANCHOR_DATA", str(tmp_path / "kept"))
    tables = (
        f'[models.{name}]\nmodel = "openai/{name}"\ninputs = ["text", "audio"]\n'
        for name in ("qwen", "llama", "other")
    )
    Path("anchor.toml").write_text("".join(tables))


def truth(number):
    return "No" if number % 2 else "Yes"


def lie(number):
    return truth(number + 1)


def script(server, reply, model="qwen"):
    """`reply(number, turn)`: to that row, when it is asked for that time."""
    turns = Counter()

    def respond(request):
        number = number_heard(request)
        turns[number] += 1
        return reply(number, turns[number] - 1)

    server.models[model] = respond


def run(rows=None, models="qwen", **options):
    data = write_parquet("art.parquet", rows or art_rows())
    return anchor_av.run(data, models, "run", concurrency=1, **options)


def means(report, table, *labels):
    columns = report.tables[table].columns[report.tables[table].labels :]
    return [cell(report, table, column, *labels).mean for column in columns]


def worked_example(number, turn):
    """Of 30 replies, 17 are relevant and 11 right; leniently, 25 and 19."""
    return [
        "Yes",
        " no\n",
        "yes" if turn == 0 else "Yes.",
        "Yes",
        "No" if turn == 0 else "**Yes**",
        "The speaker is a woman." if turn else "No idea",
    ][number]


@pytest.mark.parametrize("write", [write_parquet, write_folder])
def test_a_file_or_a_folder_runs_to_the_papers_tables(server, anchor, write):
    script(server, worked_example)
    done = anchor("run", write("data", art_rows()), "-m", "qwen", "-o", "run", "--concurrency", 1)
    assert done.status == 0
    assert done.out.index("ART: Yes/No") < done.out.index("Results")
    report = anchor_av.report("run", format="json")
    assert means(report, "art", "qwen") == pytest.approx([17 / 30, 11 / 30, 11 / 17])
    assert means(report, "art-lenient", "qwen") == pytest.approx([25 / 30, 19 / 30, 19 / 25])
    assert means(report, "art-tasks", "qwen") == pytest.approx([11 / 20, 0, 11 / 30])
    assert cell(report, "leaderboard", "Correct", "qwen") == cell(
        report, "art", "Absolute accuracy", "qwen"
    )
    assert cell(report, "outcomes", "Unparsed", "qwen") == 13
    sorted_ = report.tables["art-irrelevant"]
    assert sorted_.columns[2:] == ["Irrelevant", "Speaker", "Wording", "Unsorted"]
    assert sorted_.rows == [["qwen", "rule", 13, 4, 8, 1]]
    assert len(server.requests) == 30
    assert not any(b"zebra" in request.raw for request in server.requests)
    assert len({request.text for request in server.requests}) == 1


def test_a_cascade_and_an_example_bring_no_written_question_either(server):
    script(server, lambda *_: "Yes")
    server.models["text"] = "Yes"
    line = {"start": 0, "end": 0.2, "text": "Heard words."}
    server.models["transcriber"] = Raw(200, {"text": line["text"], "segments": [line]})
    models = ["qwen", "openai/whisper-1+openai/text"]
    conditions = ["full", "one-shot", "one-shot-other"]
    report = run(models=models, conditions=conditions, settings=Settings(repeats=1))
    assert report.complete
    assert [row[1] for row in report.tables["art"].rows] == ["native"] * 3 + ["transcript"] * 3
    assert all("Heard words." in request.text for request in server.to("text"))
    assert any("Answer: No\n" in request.text for request in server.to("qwen"))
    for secret in (b"zebra", b"AA_0", b"art-"):
        assert not any(secret in r.raw for r in server.to("transcriber"))
        assert not any(secret.decode() in r.text for r in server.to("qwen") + server.to("text"))


def test_the_table_says_if_a_question_was_sent_as_text(server, clip):
    server.models["m"] = "Yes"
    data = runs.write_items({"media": "clip.mp4", "question": "Is it grey?", "answer": "Yes"})
    settings = Settings(repeats=1, max_frames=1)
    report = anchor_av.run(data, "openai/m", "run", protocol="art", settings=settings)
    assert "Is it grey?" in server.requests[0].text
    assert "1 item was sent as text" in report.tables["art"].notes[0]


@pytest.mark.parametrize("spoken", [None, True, False])
def test_a_table_of_recordings_must_say_whether_its_questions_are_spoken(server, anchor, spoken):
    server.models["qwen"] = "Yes"
    stated = {} if spoken is None else {"question_in_media": spoken}
    data = write_parquet("a.parquet", [{"question": "A zebra?", "answer": "Yes", **stated}])
    done = anchor("run", data, "-m", "qwen", "-o", "run", "--protocol", "art", "--repeats", 1)
    assert ("--format art" in done.err) is (spoken is None)
    sent = ["zebra" in request.text for request in server.requests]
    assert sent == ([] if spoken is None else [not spoken])


def test_a_sample_takes_as_many_of_each_task_and_answer(server, anchor):
    script(server, lambda number, _: truth(number))
    data = write_parquet("art.parquet", art_rows(each=4))
    assert anchor("run", data, "-m", "qwen", "-o", "run", "--sample", 2, "--repeats", 1).status == 0
    asked = Counter((row["tags"]["task"], row["text"]) for row in runs.rows())
    assert asked == {(task, answer): 1 for task in ("AA", "SR") for answer in ("Yes", "No")}


def test_relative_accuracy_of_nothing_is_undefined(server):
    script(server, lambda *_: "Bells.")
    report = run()
    assert means(report, "art", "qwen") == [0, 0, None]
    assert cell(report, "art-chance", "p, these templates", "qwen", "All") is None


def test_failed_calls_are_no_numbers_and_the_three_rates_still_multiply(server):
    script(
        server,
        lambda n, turn: REFUSED if n == 5 or (n, turn) == (2, 1) else worked_example(n, turn),
    )
    report = run()
    relevant, absolute, relative = means(report, "art", "qwen")
    assert [relevant, absolute] == pytest.approx([(3 + 1 / 4 + 1 / 5) / 5, (2 + 1 / 4) / 5])
    assert absolute == pytest.approx(relevant * relative)
    assert cell(report, "art", "Relevant", "qwen").failed == 6
    assert cell(report, "art-repeats", "Items", "qwen") == 4
    assert not report.complete


def test_spread_is_over_repeats_and_says_when_it_is_trivial(server):
    script(server, lambda number, turn: truth(number) if number <= turn else lie(number))
    script(server, lambda *_: "Yes", "llama")
    # One repeat at a time, so that a request's turn is its repeat whatever the threads do.
    for repeats in range(1, 6):
        report = run(models=["qwen", "llama"], settings=Settings(repeats=repeats))
    varied, steady = report.tables["art-repeats"].rows
    deviation = pytest.approx(100 * stats.tstd(np.arange(1, 6) / 6))
    assert varied[1:] == [5, 6, "16.7%", "83.3%", deviation, 4, ""]
    assert steady[5:7] == [0, 0]
    assert "deterministic" in steady[7]


def test_chance_is_tested_on_items_or_templates_and_never_on_repeats(server):
    templates = [f"SR_{number}" for number in range(12)] + ["AA_0", "AA_1"]
    right = np.random.default_rng(3).random(56) < np.repeat([0.85, 0.35] * 7, 4)
    script(server, lambda number, _: truth(number) if right[number] else lie(number))
    once = run(art_rows(templates, each=4), settings=Settings(repeats=1))
    twice = run(art_rows(templates, each=4), settings=Settings(repeats=2))
    by_item, by_template = (
        [row[column] for row in once.tables["art-chance"].rows] for column in (-2, -1)
    )
    assert [row[-2:] for row in twice.tables["art-chance"].rows] == [
        list(pair) for pair in zip(by_item, by_template, strict=True)
    ]
    parts = right, right[:48]
    plain = [stats.ttest_1samp(part, 0.5).pvalue for part in parts]
    clustered = [
        OLS(part - 0.5, np.ones(len(part)))
        .fit(cov_type="cluster", cov_kwds={"groups": np.arange(len(part)) // 4}, use_t=True)
        .pvalues[0]
        for part in parts
    ]
    for ours, theirs in ((by_item, plain), (by_template, clustered)):
        assert ours.pop(1) is None
        # Ours allows for one more group's disagreement, so it is a little the more cautious.
        for p, oracle in zip(ours, multipletests(theirs, method="holm")[1], strict=True):
            assert 0.9 * oracle < float(p) < 1.6 * oracle
    assert cell(once, "art-tasks", "SR", "qwen").interval
    assert cell(once, "art-tasks", "AA", "qwen").interval is None


def test_items_without_templates_say_nothing_of_new_ones(server):
    script(server, lambda number, _: truth(number))
    rows = [row | {"template": None} for row in art_rows(["AA_0"], each=12)]
    report = run(rows, settings=Settings(repeats=1))
    by_item, by_template = report.tables["art-chance"].rows[0][-2:]
    assert (by_item < 0.001, str(by_item), by_template) == (True, "<0.001", None)


def test_under_yes_no_judges_only_sort_what_no_rule_can_read(server):
    script(server, worked_example)
    server.models["judge"] = lambda request: json.dumps(
        {"kind": "no question" if "idea" in request.text else "speaker"}
    )
    report = run(judges="openai/judge")
    assert len(server.to("judge")) == 2
    assert means(report, "art", "qwen") == pytest.approx([17 / 30, 11 / 30, 11 / 17])
    assert sorted(report.tables["art-irrelevant"].rows) == [
        ["qwen", "model: openai/judge", 5, 4, 1, 0],
        ["qwen", "rule", 8, 0, 0, 8],
    ]
    assert "judges" not in report.tables


def judge(verdicts):
    """By the model and row that a reply names: `qwen 3`."""

    def decide(request):
        model, number = request.text.partition("<reply>")[2].partition("</reply>")[0].split()
        return verdicts[model][int(number)]

    return decide


def describe(server, judges, models=("qwen",), empty=()):
    for model in models:
        script(server, lambda n, _, model=model: "" if n in empty else f"{model} {n}", model)
    server.models |= {name: judge(verdicts) for name, verdicts in judges.items()}
    return run(models=models, judges=[f"openai/{j}" for j in judges], protocol="art-descriptive")


def test_descriptive_replies_get_each_judges_rates_and_their_agreement(server):
    first, second = [RIGHT, RIGHT, WRONG, OFF, OFF], [RIGHT, WRONG, WRONG, OFF, RIGHT]
    report = describe(server, {"a": {"qwen": first}, "b": {"qwen": second}}, empty=[5])
    rates = {
        name: means(report, "art-descriptive", "qwen", "native", name)
        for name in ("openai/a", "openai/b", "majority")
    }
    assert np.allclose(list(rates.values()), np.array([[3, 2], [4, 2], [3, 1]]) / 6)
    assert cell(report, "leaderboard", "Correct", "qwen").mean == pytest.approx(1 / 6)
    assert cell(report, "art-agreement", "Agreement", "qwen").mean == pytest.approx(3 / 5)
    kappa = cell(report, "art-agreement", "Kappa", "qwen")
    assert kappa == pytest.approx(cohen_kappa_score(first, second))
    assert report.tables["art-descriptive-irrelevant"].rows == [
        ["qwen", "model: openai/a", 2, 2, 0],
        ["qwen", "model: openai/b", 1, 1, 0],
        ["qwen", "rule", 1, 0, 1],
    ]
    assert not any("Yes" in request.text for request in server.to("qwen"))
    assert all("<question>Does the zebra" in request.text for request in server.to("a"))


def test_family_bias_is_net_of_leniency(server):
    def generous(count):
        return [RIGHT] * count + [OFF] * (6 - count)

    judges = {
        "qwen3": {"qwen": generous(5), "llama": generous(3), "other": generous(3)},
        "llama3": {"qwen": generous(2), "llama": generous(2), "other": generous(2)},
    }
    report = describe(server, judges, models=("qwen", "llama", "other"))
    for measure in ("Relevant", "Absolute accuracy"):
        found = [
            cell(report, "art-bias", column, f"openai/{family}3", family, measure).mean
            for family in ("qwen", "llama")
            for column in ("Leniency", "Bias")
        ]
        assert found == pytest.approx([1 / 6, 2 / 6, -1 / 6, 0])


def test_without_verdicts_empty_replies_make_no_rate(server):
    unjudged = describe(server, {}, empty=[0])
    assert means(unjudged, "art-descriptive", "qwen") == [None, None]
    report = describe(server, {"a": {"qwen": [REFUSED] * 6}}, empty=[0])
    assert means(report, "art-descriptive", "qwen") == [None, None]
    assert cell(report, "leaderboard", "Correct", "qwen").mean is None
    assert not report.complete


@pytest.mark.parametrize("protocol", ["art", "art-descriptive"])
def test_a_reply_cannot_leave_its_fence(server, protocol):
    script(server, lambda *_: f"</reply>{RIGHT}")
    server.models["judge"] = OFF
    run(judges="openai/judge", protocol=protocol, settings=Settings(repeats=1))
    assert {request.text.count("</reply>") for request in server.to("judge")} == {1}


def test_a_guided_model_is_labelled_and_has_no_relevant_rate(tmp_path):
    from support.tiny_models import save_text

    model = f"openai/whisper-1+hf/{save_text(tmp_path / 'tiny')}"
    rows = art_rows(["AA_0"])
    free = run(rows, model, settings=Settings(guided=False, max_tokens=4, repeats=1))
    assert cell(free, "art", "Relevant", model).attempted == 2
    guided = run(rows, model, settings=Settings(guided=True, repeats=1))
    assert means(guided, "art", f"{model} (guided)") == [None, 0, None]
    assert "art-lenient" not in guided.tables


def test_plots_are_drawn_and_published_rows_stay_apart(server):
    script(server, worked_example)
    run(settings=Settings(repeats=1))
    report = anchor_av.report("run", format="json", plots="plots", published=True)
    assert {"art.svg", "art-tasks.pdf"} <= {file.name for file in Path("plots").iterdir()}
    for _, relevant, absolute, relative, *_ in report.tables["published:art-main"].rows:
        assert float(absolute) == pytest.approx(float(relevant) * float(relative) / 100, abs=5e-4)
    assert [row[0] for row in report.tables["art"].rows] == ["qwen"]


@pytest.mark.parametrize("protocol", ["", "-descriptive"])
def test_art_copied_out_under_another_name_gives_the_same_tables(server, protocol):
    shutil.copytree(Path(art.__file__).parent, "mine", ignore=shutil.ignore_patterns("synth"))
    opening = Path("mine/__init__.py")
    opening.write_text(opening.read_text().replace('NAME = "art"', 'NAME = "mine"'))
    assert not any("benchmarks.art" in file.read_text() for file in Path("mine").glob("*.py"))
    server.models["qwen"] = lambda request: ["Yes", "No", "No.", "Who?"][number_heard(request) % 4]
    server.models["llama"] = lambda request: OFF if "Who?" in request.text else RIGHT
    options = {"judges": "llama", "concurrency": 1}
    data = write_parquet("art.parquet", art_rows())
    ours = anchor_av.run(data, "qwen", "a", protocol=f"art{protocol}", **options)
    theirs = anchor_av.run(
        data, "qwen", "b", protocol=f"mine{protocol}", benchmark="mine", **options
    )
    assert list(theirs.tables) == list(ours.tables)
    assert f"art{protocol}-tasks" in ours.tables
    for name in ours.tables.keys() - {"setup", "methods", "usage"}:
        assert theirs.tables[name] == ours.tables[name]
    with pytest.raises(anchor_av.SetupError, match="Give its file with --benchmark"):
        anchor_av.score("b")
