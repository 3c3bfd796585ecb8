import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.docs import ROOT
from support.manual import PAGES
from support.reference import PAGES as GENERATED
from support.reference import commands


def prose(path):
    return re.sub(r"^```.*?^```", "", path.read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


def links(page):
    for target in re.findall(r"\]\(([^)\s]+)\)", prose(ROOT / page)):
        if "://" not in target:
            file, _, part = target.partition("#")
            yield ((ROOT / page).parent / file).resolve() if file else ROOT / page, part


def headings(path):
    titles = re.findall(r"^#+ (.+)", prose(path), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def test_every_link_leads_somewhere():
    broken = [
        (page, path.name, part)
        for page in PAGES
        for path, part in links(page)
        if not path.exists() or (part and part not in headings(path))
    ]
    assert broken == []


def test_the_readme_leads_to_every_page():
    indexes = ("README.md", "docs/benchmarks/README.md")
    linked = {path for index in indexes for path, _ in links(index)} | {ROOT / "README.md"}
    assert [page for page in PAGES if ROOT / page not in linked] == []


def test_every_option_in_the_prose_is_a_real_one():
    real = {
        flag
        for command in commands().values()
        for parameter in command.params
        for flag in (*parameter.opts, *parameter.secondary_opts)
    }
    others = {
        "--help",
        "--no_python",
        "--generate",
        "--limit-mm-per-prompt",
        "--trust-request-mm-kwargs",
    }
    named = {
        (page, flag)
        for page in PAGES
        for span in re.findall(r"`([^`]+)`", prose(ROOT / page))
        for flag in re.findall(r"(?<![\w-])--[a-z][\w-]*", span)
    }
    assert {(page, flag) for page, flag in named if flag not in real | others} == set()


@pytest.mark.parametrize("page", GENERATED)
def test_a_reference_is_as_the_program_gives_it(page):
    assert (ROOT / page).read_text("utf-8") == GENERATED[page](), "Run `make reference`."


def test_every_argument_has_help():
    silent = [(n, one.name) for n, c in commands().items() for one in c.params if not one.help]
    assert silent == []


def test_the_site_builds_without_a_warning_and_can_be_searched():
    options = ["-f", ROOT / "mkdocs.yml", "-d", Path("site").resolve()]
    done = subprocess.run([sys.executable, "-m", "mkdocs", "build", *options], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert "faithfulness gap" in Path("site/search/search_index.json").read_text()
