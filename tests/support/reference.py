"""The reference pages, made from the program. `make reference` writes them."""

import inspect
import re
from collections import Counter
from importlib import import_module

from typer.main import get_command

import anchor_av
from anchor_av.cli import app
from anchor_av.core.items import Box, Item, Step
from anchor_av.core.requests import Reply, Request
from anchor_av.core.settings import Settings
from anchor_av.media.frames import Frame
from anchor_av.parsing.trace import Trace, TraceStep
from support.docs import ROOT

PUBLIC_MODULES = ("anchor_av", "anchor_av.driving", "anchor_av.plugins")
_GENERATED = "<!-- Written by `make reference`. -->"
_HEADER = ("| Argument | Meaning |", "|---|---|")
# An option that so many commands have is described once.
_COMMON = 4


def commands(command=None, name="anchor"):
    """Each command that does something, by the words that call it."""
    command = command or get_command(app)
    if not hasattr(command, "commands"):
        return {name: command}
    return {
        words: leaf
        for word, child in command.commands.items()
        for words, leaf in commands(child, f"{name} {word}").items()
    }


def is_option(parameter):
    return parameter.param_type_name == "option"


def command_page():
    lines = [_GENERATED, "# Commands", "", app.info.epilog, "", "| Command | Does |", "|---|---|"]
    for name, command in commands().items():
        summary = command.short_help or command.help.splitlines()[0]
        lines.append(f"| [`{name}`](#{name.replace(' ', '-')}) | {summary} |")
    uses = Counter(_row(one) for command in commands().values() for one in command.params)

    def is_common(one):
        return is_option(one) and not one.required and uses[_row(one)] >= _COMMON

    common = set()
    for name, command in commands().items():
        lines += ["", f"## {name}", "", _escaped(inspect.cleandoc(command.help)), ""]
        lines.append(f"    {_usage(name, command)}")
        if own := [_row(one) for one in command.params if not is_common(one)]:
            lines += ["", *_HEADER, *own]
        if shared := list(filter(is_common, command.params)):
            flags = ", ".join(f"`{max(one.opts, key=len)}`" for one in shared)
            lines += ["", f"It takes these [common options](#common-options): {flags}."]
            common |= set(map(_row, shared))
    lines += ["", "## Common options", "", *_HEADER, *sorted(common)]
    return "\n".join(lines) + "\n"


def _row(parameter):
    return f"| `{_written(parameter)}` | {_meaning(parameter)} |"


def _usage(name, command):
    needed = [one for one in command.params if one.required or not is_option(one)]
    words = [_written(one, short=True) for one in needed]
    return " ".join([name, *words, *(["[OPTIONS]"] if len(needed) < len(command.params) else [])])


def _written(parameter, short=False):
    value = parameter.metavar or parameter.name.upper()
    if not is_option(parameter):
        return value
    names = [*sorted(parameter.opts, key=len), *parameter.secondary_opts]
    flag = names[0] if short else ", ".join(names)
    return (flag if parameter.is_flag else f"{flag} {value}").replace("|", "\\|")


def _meaning(parameter):
    stated = parameter.show_default and parameter.default is not None and parameter.default != ""
    default = (
        f" Default: `{parameter.default}`." if stated and parameter.default is not False else ""
    )
    return _escaped(f"{parameter.help or ''}{default}".strip()).replace("|", "\\|")


def _escaped(text):
    return re.sub(r"`[^`]*`|[<*]", lambda m: m[0] if len(m[0]) > 1 else f"\\{m[0]}", text)


def public_objects():
    return {
        f"{module}.{name}": getattr(import_module(module), name)
        for module in PUBLIC_MODULES
        for name in import_module(module).__all__
    }


def python_page():
    lines = [
        _GENERATED,
        "# Python reference",
        "",
        "These names are the public interface, and keep working in later releases. All other",
        "modules may change. [From Python](python.md) is the guide, and",
        "[Fields](python-fields.md) describes the records.",
    ]
    for name, thing in public_objects().items():
        lines += ["", f"## {name}", ""]
        if inspect.isfunction(thing):
            lines += [f"`{thing.__name__}{signature(thing)}`", ""]
        summary, _, sections = inspect.getdoc(thing).partition("\n\n")
        lines += [_escaped(summary), *(["", "```text", sections, "```"] if sections else [])]
    return "\n".join(lines) + "\n"


def signature(function):
    found = inspect.signature(function)
    bare = [one.replace(annotation=one.empty) for one in found.parameters.values()]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def fields_page():
    flags = {one.name: one.help for one in commands()["anchor run"].params}
    lines = [
        _GENERATED,
        "# Fields",
        "",
        "These are the records that your own code makes or is given.",
    ]
    for kind in (Settings, Item, Step, Box, Request, Reply, Frame, Trace, TraceStep):
        summary = " ".join(inspect.getdoc(kind).partition("\n\n")[0].split())
        lines += ["", f"## {kind.__name__}", "", _escaped(summary), ""]
        lines += ["| Field | Meaning |", "|---|---|"]
        for name, comment in _comments(kind).items():
            described = getattr(getattr(kind, "model_fields", {}).get(name), "description", None)
            meaning = flags[name] if kind is Settings else described or comment
            assert meaning, f"Write a comment above {kind.__name__}.{name}."
            lines.append(f"| `{name}` | {_escaped(meaning)} |")
    return "\n".join(lines) + "\n"


def _comments(kind):
    """The comment above each field."""
    source = inspect.getsource(kind)
    above = dict(map(reversed, re.findall(r"((?:^    # .*\n)*)^    (\w+): ", source, re.MULTILINE)))
    return {name: " ".join(above[name].replace("#", "").split()) for name in kind.__annotations__}


def benchmark_page():
    table = anchor_av.list_benchmarks().tables["benchmarks"]
    rows = [table.columns, ["---"] * len(table.columns), *table.rows]
    lines = [
        _GENERATED,
        "# All benchmarks",
        "",
        "`anchor list` prints this table, and [the guide](README.md) says how to run them.",
        *table.notes,
        "",
        *(f"| {' | '.join(row)} |" for row in rows),
    ]
    return "\n".join(lines) + "\n"


PAGES = {
    "docs/commands.md": command_page,
    "docs/python-reference.md": python_page,
    "docs/python-fields.md": fields_page,
    "docs/benchmarks/list.md": benchmark_page,
}

if __name__ == "__main__":
    for page, make in PAGES.items():
        (ROOT / page).write_text(make(), "utf-8")
