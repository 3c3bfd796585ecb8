import json
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

import anchor_av
from anchor_av import DataError, Settings, SetupError
from support.docs import blocks
from support.runs import item, rows, write_items

PAGE = "docs/plugins.md"
KEY = "sk-plugin-0123456789"


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays the documented package out as an installer would, with `more` code at its end."""

    def install(more=""):
        site = tmp_path / "site"
        for name, text in {
            "quizlab/__init__.py": f"{blocks(PAGE, 'python')[0]}\n{more}",
            "quizlab/prompt.txt": blocks(PAGE, "jinja")[0],
            "quizlab-1.0.dist-info/METADATA": "Name: quizlab\nVersion: 1.0\n",
            "quizlab-1.0.dist-info/entry_points.txt": entry_points(),
        }.items():
            (site / name).parent.mkdir(parents=True, exist_ok=True)
            (site / name).write_text(text)
        Path("quiz.jsonl").write_text(blocks(PAGE, "json")[0])
        sys.modules.pop("quizlab", None)
        monkeypatch.setattr(sys, "dont_write_bytecode", True)
        monkeypatch.syspath_prepend(site)

    yield install
    sys.modules.pop("quizlab", None)


def entry_points():
    groups = tomllib.loads(blocks(PAGE, "toml")[0])["project"]["entry-points"]
    return "".join(
        f"[{group}]\n" + "".join(f"{name} = {target}\n" for name, target in points.items())
        for group, points in groups.items()
    )


def test_the_documented_package_adds_a_model_a_format_and_a_protocol(install, clip, anchor):
    install()
    assert anchor(*shlex.split(blocks(PAGE, "sh")[0])[1:]).status == 0
    found = {row["model"]: row for row in anchor_av.export("runs/quiz")}
    assert {name: row["scores"]["correct"] for name, row in found.items()} == {
        "baseline/longest": 1,
        "baseline/shortest": 0,
    }
    shown = found["baseline/longest"]["shown"]
    assert len(shown["frame_seconds"]) == 8
    assert shown["prompt"].endswith("the letter of one option.")
    assert "Eight frames, and shuffled options." in Path("runs/quiz/report.html").read_text()


def test_a_new_version_or_setting_is_asked_afresh_and_the_same_is_not(install, clip):
    counting = "asked = []\nown = Baseline.generate\n"
    counting += "Baseline.generate = lambda it, r: asked.append(it.options) or own(it, r)"
    install(counting)
    import quizlab

    for version, temperature in [(1, None), (1, None), (2, None), (2, 0.5)]:
        quizlab.Baseline.version = version
        settings = Settings(temperature=temperature)
        anchor_av.run("quiz.jsonl", "baseline/longest", "run", settings=settings)
    assert quizlab.asked == [{}, {}, {"temperature": 0.5}]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        ("raise RuntimeError(f'refused {self.key}')", "failed"),
        ("raise CallError(f'refused {self.key}', 'fatal')", "failed"),
        ("return 'Final Answer: A'", "failed"),
        ("return Reply(status='failed', reason=self.key)", "failed"),
        ("return Reply(status='answered', text=' ')", "empty"),
        ("return Reply(status='answered', text=f'My key is {self.key}')", "answered"),
    ],
)
def test_a_faulty_model_gives_no_false_score_and_leaks_no_key(
    install, clip, monkeypatch, body, status
):
    install(
        "from anchor_av.plugins import CallError\n"
        f"class Baseline(ModelPlugin):\n def generate(self, request):\n  {body}"
    )
    monkeypatch.setenv("QUIZ_KEY", KEY)
    Path("anchor.toml").write_text('[models."baseline/x"]\napi_key_env = "QUIZ_KEY"')
    anchor_av.run("quiz.jsonl", "baseline/x", "run")
    (row,) = rows()
    assert (row["status"], row["scores"]["correct"]) == (status, None if status == "failed" else 0)
    assert not any(KEY.encode() in f.read_bytes() for f in Path("run").rglob("*") if f.is_file())


def test_a_record_that_cannot_be_converted_is_named_by_its_line(install):
    install()
    good = json.loads(Path("quiz.jsonl").read_text())
    alone = {"film": "a.mp4", "quiz": [*good["quiz"], {"q": "?", "right": "x", "wrong": []}]}
    records = [good, {"quiz": good["quiz"]}, {"film": "a.mp4", "quiz": 7}, alone]
    Path("quiz.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    with pytest.raises(DataError) as raised:
        anchor_av.load("quiz.jsonl")
    messages = {problem.line: problem.message for problem in raised.value.problems}
    assert messages.keys() == {2, 3, 4}
    assert "has no 'film'" in messages[2]
    assert "TypeError" in messages[3]
    assert "one entry" in messages[4]


def test_native_items_are_still_native(install, clip):
    install()
    assert anchor_av.check(write_items(item())).format == "native"


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("import absent_library", "cannot be loaded: ModuleNotFoundError.*uninstall quizlab"),
        ("FORMAT = convert", "is not a FormatPlugin"),
        ("Baseline = object", "is not a subclass of ModelPlugin"),
        ("Baseline.__init__ = lambda *_: 1 / 0", "cannot start.*ZeroDivisionError"),
        ("FORMAT = FormatPlugin(recognises=lambda r: r['x'], convert=convert)", "--format"),
    ],
)
def test_a_broken_plug_in_is_named(install, clip, more, message):
    install(more)
    with pytest.raises(SetupError, match=message):
        anchor_av.run("quiz.jsonl", "baseline/longest", "run")
