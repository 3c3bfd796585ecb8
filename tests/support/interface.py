"""The public interface as lines of text. `make reference` adds the new ones to those pinned."""

import dataclasses
import inspect
import shutil
import typing
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import FastAPI
from pydantic import BaseModel

from anchor_av.studio import media_routes, people
from anchor_av.studio.items.source import ItemSource
from anchor_av.studio.sites import open_site
from support.docs import ROOT
from support.reference import commands, is_option, public_objects

PINNED = ROOT / "tests" / "released" / "interface.txt"


def pinned():
    return set(PINNED.read_text("utf-8").splitlines())


def interface():
    return {*_python(), *_commands(), *_routes()}


def _python():
    objects = public_objects()
    reached = {}
    for name, thing in objects.items():
        if inspect.isfunction(thing):
            yield from _call(name, thing)
            _reach(typing.get_type_hints(thing).get("return"), f"{name}()", reached)
        else:
            yield f"{name} is {thing.__mro__[1].__name__}" if issubclass(thing, Exception) else name
    # A class that is not exported goes by the way to it, so that it can be renamed and moved.
    classes = reached | {thing: name for name, thing in objects.items() if inspect.isclass(thing)}
    waiting = list(classes)
    for kind in waiting:
        for member, hint in _members(kind).items():
            yield f"{classes[kind]}.{member}"
            _reach(hint, f"{classes[kind]}.{member}", classes)
        waiting += [found for found in classes if found not in waiting]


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


def _routes():
    with TemporaryDirectory() as copy:
        shutil.copytree(PINNED.with_name("v1"), copy, dirs_exist_ok=True)
        for name in ("items.jsonl.studio", "scenes.studio", "run"):
            with open_site(ItemSource(f"{copy}/{name}", None, None, {}), Path(copy, name)) as site:
                door = people.Door(None, "tester", cookie="name", https=False)
                routers = [people.router(door, {}, site.people), media_routes.router(site.find)]
                app = FastAPI()
                for router in (*routers, *site.routers):
                    app.include_router(router, prefix="/api")
                for path, methods in app.openapi()["paths"].items():
                    for method, route in methods.items():
                        yield from _route(f"{method.upper()} {path}", route.get("parameters", []))


def _route(name, parameters):
    yield " ".join([name, *(f"{one['name']}=" for one in parameters if one["required"])])
    yield from (f"{name} [{one['name']}]" for one in parameters if not one["required"])


if __name__ == "__main__":
    PINNED.write_text("".join(f"{line}\n" for line in sorted(pinned() | interface())), "utf-8")
