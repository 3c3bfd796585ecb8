"""Running the manual's examples as they are printed, with a stand-in for every model."""

import re
import shlex
from pathlib import Path

from support import film_crew, journey
from support.docs import ROOT
from support.manual_inputs import MODEL

PAGES = sorted(
    str(path.relative_to(ROOT)) for path in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"))
)
_ROLES = {"-m", "--judge", "--writer", "--checker", "--complex-model"}
_PRICES = "prices = { input = 1, output = 2, batch = 0.5 }"
_HOSTED = r"\"((?:openai|gemini|anthropic)/[^\"]+)\""


def examples(page):
    """In order: the words of each `anchor` command, and the text of each Python example."""
    text = (ROOT / page).read_text("utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        if language == "python":
            yield block
            continue
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.search(r"(?:^|--no-python )anchor (.*)", line):
                assert language == "sh", f"{page}: put `{line}` in an sh fence"
                yield shlex.split(found[1], comments=True)


def stand_in(page, server):
    """Define the page's model names, as they are written, to be one model on the server."""
    names = {MODEL}
    for example in examples(page):
        if isinstance(example, str):
            names |= set(re.findall(_HOSTED, example))
        else:
            names |= {example[at + 1] for at, word in enumerate(example) if word in _ROLES}
    setup = 'inputs = ["text", "image", "audio"]\n' + _PRICES
    tables = [f'[models."{name}"]\nmodel = "openai/stand-in"\n{setup}\n' for name in sorted(names)]
    tables.append('[models."hf/openai/whisper-base"]\nmodel = "openai/whisper-1"\n' + _PRICES)
    Path("anchor.toml").write_text("".join(tables))
    if page == "docs/writing-questions.md":
        server.models |= {"stand-in": _crew, "transcriber": film_crew.transcriber}
    else:
        server.models["stand-in"] = anyone


def anyone(request):
    text = request.text
    if '{"relevant"' in text:
        return '{"relevant": true, "correct": true}'
    if '{"correct"' in text or '{"rating"' in text:
        return '{"correct": true}' if '{"correct"' in text else '{"rating": 4}'
    if "<traj>" in text:
        return "<traj>[1, 0], [2, 0], [3, 0], [4, 0], [5, 0]</traj>"
    if "Weather: VALUE" in text:
        return "Weather: Sunny\nDaytime: Day\nVisibility: Clear\nScenario: Urban\nRoad: Merge"
    if request.pictures or "Question: " in text or "Domain: NAME" in text:
        return journey.student(request)
    return "Yes"


def _crew(request):
    if "\nA. " in request.text:
        return film_crew.screener(request)
    if request.pictures or request.sound is not None:
        return (film_crew.eye if request.pictures else film_crew.ear)(request)
    writes = {"Question", "Music", "Synopsis", "Wrong 1", "Event 1"}
    role = film_crew.writer if writes & set(film_crew.fields_in(request)) else film_crew.checker
    return role(request)
