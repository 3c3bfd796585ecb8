"""The public interface as lines of text. `make reference` pins those that the user docs show."""

import dataclasses
import inspect
import re
import typing

from pydantic import BaseModel

from anchor_av import Item, Settings
from support.docs import ROOT
from support.reference import commands, is_option, public_objects

PINNED = ROOT / "tests" / "released" / "interface.txt"
_PYTHON_PAGES = (
    "python.md",
    "python-reference.md",
    "python-fields.md",
    "plugins.md",
    "extending.md",
)
_IN_CODE = re.compile(r"(?<=[`.(])[a-z_]\w*|(?<=, )\w+(?==)|^    \w+(?=:)", re.MULTILINE)


def pinned():
    return set(PINNED.read_text("utf-8").splitlines())


def existing():
    return {*_python(lambda kind, member: True, every_way=True), *_commands()}


def documented():
    """The references show every function and command, but not every member of every class."""
    pages = (page for page in (ROOT / "docs").glob("*.md") if page.name in _PYTHON_PAGES)
    words = {word.strip() for page in pages for word in _IN_CODE.findall(page.read_text("utf-8"))}

    def shown(kind, member):
        # An item's fields are those of its file, and the settings are named after their flags.
        whole = kind.__module__ == Item.__module__ or kind is Settings
        return member in words or (whole and member in getattr(kind, "model_fields", ()))

    return {*_python(shown), *_commands()}


def _python(wanted, every_way=False):
    objects = public_objects()
    reached = {}
    for name, thing in objects.items():
        if inspect.isfunction(thing):
            yield from _call(name, thing)
            _reach(typing.get_type_hints(thing).get("return"), f"{name}()", reached)
        else:
            yield f"{name} is {thing.__mro__[1].__name__}" if issubclass(thing, Exception) else name
    # A class that is not exported goes by each way to it, so that it can be renamed and moved.
    exported = {thing: name for name, thing in objects.items() if inspect.isclass(thing)}

    def members(kind, way, passed):
        for member, hint in _members(kind).items():
            if wanted(kind, member):
                yield f"{way}.{member}"
                inner = {}
                _reach(hint, f"{way}.{member}", inner)
                for one in inner.keys() - passed - (set() if every_way else exported.keys()):
                    yield from members(one, inner[one], {*passed, one})

    for kind, way in (reached | exported).items():
        yield from members(kind, way, {kind})


def _call(name, function):
    """A new argument without a default changes the first line, as it would break callers."""
    parameters = inspect.signature(function).parameters.values()
    needed = [
        one.name if one.kind is one.POSITIONAL_OR_KEYWORD else f"{one.name}="
        for one in parameters
        if one.default is one.empty
    ]
    yield f"{name}({', '.join(needed)})"
    for place, one in enumerate(parameters):
        if one.default is not one.empty:
            where = f"{place}: " if one.kind is one.POSITIONAL_OR_KEYWORD else ""
            yield f"{name}({where}{one.name}={one.default!r})"


def _reach(hint, way, found):
    for inner in typing.get_args(hint):
        _reach(inner, way, found)
    if inspect.isclass(hint) and hint.__module__.startswith("anchor_av."):
        found.setdefault(hint, way)


def _members(kind):
    own = [base for base in kind.__mro__ if base.__module__.startswith("anchor_av.")]
    members = {name: None for base in own for name in (*vars(base), *inspect.get_annotations(base))}
    if issubclass(kind, BaseModel):
        members |= {name: field.annotation for name, field in kind.model_fields.items()}
    elif dataclasses.is_dataclass(kind):
        members |= {field.name: field.type for field in dataclasses.fields(kind)}
    return {name: hint for name, hint in members.items() if not name.startswith(("_", "model_"))}


def _commands():
    for name, command in commands().items():
        needed = [one for one in command.params if one.required]
        words = [max(one.opts, key=len) if is_option(one) else "ARGUMENT" for one in needed]
        yield " ".join([f"$ {name}", *words])
        for one in filter(is_option, command.params):
            yield from (f"$ {name} [{flag}]" for flag in (*one.opts, *one.secondary_opts))


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | documented())), "utf-8")
