"""Hash a user's function or object, so that stored replies are reused only while it is unchanged.

The hash covers its bytecode, the values and other functions that it refers to, and the weights that
it holds or names by path. It has no addresses, line numbers or source file names, so it is the same
in a new process and after a notebook cell is run again. Pickle-based hashers keep those, and also
count the lists and counters that a function logs its calls in.
"""

import copyreg
import dis
import gc
import hashlib
import inspect
import io
import logging
import re
import sys
import sysconfig
import threading
import uuid
from asyncio import AbstractEventLoop
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator, MappingView
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from functools import cached_property, partial
from importlib import import_module
from importlib.util import find_spec, resolve_name
from itertools import takewhile
from pathlib import Path
from types import (
    CodeType,
    FrameType,
    FunctionType,
    GeneratorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

_WEIGHT_SUFFIXES = (
    *(".bin", ".ckpt", ".gguf", ".h5", ".joblib", ".keras", ".msgpack"),
    *(".npy", ".npz", ".onnx", ".pkl", ".pt", ".pth", ".safetensors"),
)
_LARGEST_HASHED_BYTES = 64 * 2**20
_MOST_HASHED_FILES = 16
# Reproducible archives and images give every file one fixed date, before the year 2000.
_EARLIEST_REAL_MTIME = 946_684_800

_SCALARS = (type(None), type(...), bool, int, float, complex, bytes)
_CONTAINERS = (list, tuple, dict, set, frozenset, deque)
# A value of these types is a log or a counter if the code adds to it and never reads it.
_LOG_TYPES = (bool, int, float, str, list, set, dict, deque, Counter, defaultdict, OrderedDict)
_ADDING_CALLS = (["append"], ["appendleft"], ["extend"], ["add"], ["update"])
_ATTRIBUTE_LOADS = ("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR")
# Code that uses one of these may read any attribute without naming it.
_REFLECTION = {"vars", "getattr", "__dict__", "asdict", "model_dump"}
# Other library classes may read an attribute that their subclass only adds to.
_PASSIVE_BASES = ("builtins", "abc", "typing", "torch.nn.modules.module", "anchor_av.")
# The compiler's other flags say only where the function was defined.
_CALLING_FLAGS = (
    inspect.CO_VARARGS | inspect.CO_VARKEYWORDS | inspect.CO_GENERATOR | inspect.CO_COROUTINE
)
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# The flag of classes that are written in C.
_IMMUTABLE_TYPE = 1 << 8

# Their state cannot change a reply, and leads to everything else in the process.
_OPAQUE = (io.IOBase, logging.Logger, threading.Thread, AbstractEventLoop, Executor, FrameType)
# A library object's private attributes hold its connections and caches. Only these are settings.
_PRIVATE_SETTING = re.compile("model|adapter|ur[il]|endpoint|prompt|path|config")
# These public ones are credentials, or change with every call (in transformers).
_NOT_SETTINGS = ("api_key", "auth_token", "call_count", "rope_deltas", "deprecation_warnings")
_MAX_LIBRARY_DEPTH = 8


def fingerprint(target: object, *more: object) -> str:
    """Return a hash of a function, class or object with all that it refers to, and of `more`."""
    while isinstance(inner := target, partial):
        target, more = inner.func, (*more, inner.args, inner.keywords, vars(inner))
    package = str(getattr(target, "__module__", "")).partition(".")[0]
    return _Hasher(package).run([target, *more])


def code_key(name: str, target: object, *more: object) -> str:
    """Return the `fingerprint` of a user's code, or a key that matches nothing if it has none."""
    try:
        return fingerprint(target, *more)
    except Exception as error:
        logging.getLogger(__name__).warning(
            "Cannot tell whether %s has changed (%s: %s), so nothing that it gave is reused.",
            *(name, type(error).__name__, error),
        )
        return uuid.uuid4().hex


def file_stamp(path: Path) -> bytes:
    """Return bytes that change with a file: its contents, or its modification time if it is large.

    Reading gigabytes would delay every start, and a sample of them can miss a fine-tune.
    """
    stat = path.stat()
    head = f"{path.name}\0{stat.st_size}\0".encode()
    if stat.st_size <= _LARGEST_HASHED_BYTES:
        return head + path.read_bytes()
    if stat.st_mtime >= _EARLIEST_REAL_MTIME:
        return head + str(stat.st_mtime_ns).encode()
    with path.open("rb") as file:
        return head + hashlib.file_digest(file, "sha256").digest()


def weight_stats(path: str) -> tuple[tuple[str, int, int], ...]:
    """Return the name, size and modification time of each file of weights that a path names."""
    stats = {file.name: file.stat() for file in _weight_files(path)}
    return tuple((name, stat.st_size, stat.st_mtime_ns) for name, stat in stats.items())


@dataclass
class _Usage:
    """How a piece of code uses names: those that it reads, and those that it only adds to."""

    read: set[str] = field(default_factory=set)
    added_to: set[str] = field(default_factory=set)
    # Each global that is loaded, with the attributes that follow it: ("helpers", "ask").
    globals: list[tuple[str, ...]] = field(default_factory=list)
    imports: list[str] = field(default_factory=list)

    def is_log(self, name: str, value: object) -> bool:
        return type(value) in _LOG_TYPES and name in self.added_to and name not in self.read


class _Hasher:
    """Walks an object graph in a fixed order. `package` is the user's even if it is installed."""

    def __init__(self, package: str) -> None:
        ours = package == "anchor_av" or package in sys.stdlib_module_names
        self._package = None if ours else package
        self._hash = hashlib.sha256()
        # By id: the order in which objects were met. They are held so that no id is reused.
        self._seen: dict[int, tuple[int, object]] = {}
        # These two attributes only tell the runner how to call the model.
        self._usage = _Usage(added_to={"batch_size", "local"})
        # Attributes that may be logs. That is known only once all the code has been read.
        self._undecided: list[tuple[int, str, object]] = []
        torch = sys.modules.get("torch")
        self._arrays: tuple[type, ...] = (np.ndarray, torch.Tensor) if torch else (np.ndarray,)
        self._networks: tuple[type, ...] = (torch.nn.Module,) if torch else ()
        self._torch_internals = set(vars(torch.nn.Module())) - {"training"} if torch else set()

    def run(self, values: list[Any]) -> str:
        while values:
            self._walk(values)
            reflects, undecided = self._usage.read & _REFLECTION, self._undecided
            values, self._undecided = [], []
            for entry in undecided:
                is_log = not reflects and self._usage.is_log(*entry[1:])
                (self._undecided if is_log else values).append(entry)
        return self._hash.hexdigest()[:32]

    def _walk(self, root: object) -> None:
        # The number is how many library objects lie between a value and the user's own code.
        stack = [(root, 0)]
        while stack:
            value, depth = stack.pop()
            label, children, depth = self._expand(value, depth)
            self._hash.update(f"{label!a} {len(children)};".encode())
            stack += [(child, depth) for child in reversed(children)]

    def _expand(self, value: Any, depth: int) -> tuple[object, list[Any], int]:
        """Return a label for a value, the values that it holds, and their depth."""
        kind = type(value)
        if kind in _SCALARS:
            return hashlib.sha256(value).digest() if kind is bytes else value, [], depth
        if kind is str or isinstance(value, Path):
            return (str(value), *_weight_stamps(str(value))), [], depth
        # Whether equal immutable values are one object depends on the compiler.
        if kind not in (tuple, frozenset, CodeType):
            if id(value) in self._seen:
                return ("seen", self._seen[id(value)][0]), [], depth
            self._seen[id(value)] = len(self._seen), value
        if kind in _CONTAINERS:
            return kind.__name__, _contents(value), depth
        if isinstance(value, self._arrays):
            return "array", _array_parts(value), 0
        if (parts := self._code_parts(value)) is not None:
            return kind.__name__, parts, 0
        if isinstance(value, self._networks) or self._is_own(kind):
            return "object", [kind, *self._object_parts(value)], 0
        if isinstance(value, _OPAQUE) or depth >= _MAX_LIBRARY_DEPTH:
            return "opaque", [kind], depth
        return "library", [kind, *self._library_parts(value)], depth + 1

    def _code_parts(self, value: Any) -> list[Any] | None:
        """Return the parts of a function, class or module, and None for any other value."""
        if isinstance(value, CodeType):
            return [
                *(value.co_code, value.co_exceptiontable, value.co_consts, value.co_names),
                *(value.co_varnames, value.co_freevars, value.co_flags & _CALLING_FLAGS),
                *(value.co_argcount, value.co_kwonlyargcount),
            ]
        if isinstance(value, FunctionType):
            return self._function_parts(value)
        if isinstance(value, MethodType):
            # `random.choice` is a method of a hidden generator, seeded anew in every process.
            home = sys.modules.get(type(value.__self__).__module__)
            exported = vars(home).get(getattr(value, "__name__", "")) is value if home else False
            hidden = exported and not self._is_own(type(value.__self__))
            return [value.__func__] if hidden else [value.__func__, value.__self__]
        if isinstance(value, GeneratorType):
            return [value.gi_code, value.gi_frame and dict(value.gi_frame.f_locals)]
        if isinstance(value, type):
            return self._class_parts(value)
        if isinstance(value, ModuleType):
            members = vars(value).items() if self._is_own(value) else ()
            return [value.__name__, *sorted(m for m in members if not m[0].startswith("__"))]
        return None

    def _function_parts(self, function: FunctionType) -> list[Any]:
        code, closure = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):
                closure[name] = cell.cell_contents
        if not self._is_own(function):
            # A library's decorator holds the user's function, and its own settings and caches.
            settings = [value for value in closure.values() if type(value) in (str, *_SCALARS)]
            held = self._hidden_parts([*closure.values(), *vars(function).values()])
            return [function.__module__, function.__qualname__, *settings, *held]
        usage = _read_usage(code)
        self._usage.read |= usage.read
        self._usage.added_to |= usage.added_to
        referred = list(closure.items())
        for name, *attributes in usage.globals:
            if name in function.__globals__:
                value = function.__globals__[name]
                while attributes and isinstance(value, ModuleType) and self._is_own(value):
                    if attributes[0] not in vars(value):
                        break
                    value = vars(value)[name := attributes.pop(0)]
                referred.append((name, value))
        return [
            *(code, function.__defaults__, function.__kwdefaults__),
            [pair for pair in referred if not usage.is_log(*pair)],
            [self._imported(name, function) for name in usage.imports],
            self._without_logs(vars(function)),
        ]

    def _imported(self, name: str, function: FunctionType) -> ModuleType | None:
        """Return the module that a function imports when it is called, if it is the user's own."""
        # A module that cannot be imported will raise its error when the function gets to it.
        with suppress(Exception):
            name = resolve_name(name, function.__globals__.get("__package__"))
            spec = find_spec(name.partition(".")[0])
            assert spec is not None
            file = spec.origin or next(iter(spec.submodule_search_locations or ()))
            if self._is_own_file(name, file):
                return import_module(name)
        return None

    def _class_parts(self, kind: type) -> list[Any]:
        if not self._is_own(kind):
            # Not its module, which SDKs overwrite on the classes that they export.
            return [kind.__qualname__]
        # A dataclass's generated methods read every field, and its docstring can hold addresses.
        generated = ("__repr__", "__eq__", "__doc__") if is_dataclass(kind) else ()
        members = {
            name: value
            for name, value in vars(kind).items()
            if name not in generated
            and (
                not name.startswith("__")
                or name in ("__doc__", "__call__", "__pydantic_fields__")
                or isinstance(value, FunctionType)
            )
        }
        return [kind.__name__, kind.__bases__, self._without_logs(members)]

    def _object_parts(self, value: Any) -> list[Any]:
        """Return the state of a torch module, or of an instance of one of the user's classes."""
        kind, attributes, parts = type(value), _attributes(value), []
        if isinstance(value, self._networks):
            network: Any = value
            parts = [
                list(network.state_dict(keep_vars=True).items()),
                list(network.named_buffers(recurse=False)),
                list(network.named_children()),
                [*network._forward_pre_hooks.values(), *network._forward_hooks.values()],
            ]
            attributes = {k: v for k, v in attributes.items() if k not in self._torch_internals}
        if not self._is_own(kind):
            return [*parts, *self._settings(kind, attributes)]
        bases = [base for base in kind.__mro__ if not self._is_own(base)]
        if all(base.__module__.startswith(_PASSIVE_BASES) for base in bases):
            attributes = self._without_logs(attributes)
        if isinstance(value, _CONTAINERS):
            parts.append(_contents(value))
        elif isinstance(value, str | int | float):
            parts.append(list(value.__getnewargs__()))
        return [*parts, attributes]

    def _library_parts(self, value: Any) -> list[Any]:
        """Return the state of an instance of an installed class, without its connections."""
        kind, attributes = type(value), _attributes(value)
        if isinstance(value, property):
            return [value.fget]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, MappingProxyType | MappingView):
            return _contents(value)
        pickling = ("__reduce_ex__", "__reduce__", "__getstate__")
        by_default = all(getattr(kind, name) is getattr(object, name) for name in pickling)
        if attributes and by_default and not isinstance(value, _CONTAINERS):
            return self._settings(kind, attributes)
        try:
            reducer = copyreg.dispatch_table.get(kind)
            state = reducer(value) if reducer else value.__reduce_ex__(4)
        except Exception:
            # Locks, sockets and the like refuse to be pickled, each with its own error.
            state = ""
        if isinstance(state, str):
            # The wrapper of `functools.cache` holds its function and what that has loaded. Other
            # compiled functions would lead to their module's globals.
            held = [value] if "__wrapped__" in attributes or not callable(value) else []
            return [state, *self._settings(kind, attributes), *self._hidden_parts(held)]
        return [list(part) if isinstance(part, Iterator) else part for part in state]

    def _settings(self, kind: type, attributes: dict[str, Any]) -> list[Any]:
        """Return a library object's public attributes, and the weights among its private ones."""
        settings, private = [], []
        for name, value in attributes.items():
            if name in _NOT_SETTINGS or isinstance(getattr(kind, name, None), cached_property):
                continue
            if not name.startswith("_") or _PRIVATE_SETTING.search(name):
                settings.append((name, value))
            else:
                private.append(value)
        return [*settings, *self._hidden_parts(private)]

    def _hidden_parts(self, values: list[Any]) -> list[Any]:
        """Return the weights, and the user's functions and objects, that these values lead to."""
        found, seen = [], set()
        for _ in range(_MAX_LIBRARY_DEPTH):
            holders = []
            for value in values:
                if type(value) in (str, *_SCALARS) or id(value) in seen:
                    continue
                seen.add(id(value))
                if isinstance(value, (type, ModuleType, *_OPAQUE)):
                    continue
                is_weights = isinstance(value, (*self._arrays, *self._networks))
                if is_weights or isinstance(value, FunctionType) or self._is_own(type(value)):
                    found.append(value)
                else:
                    holders.append(value)
            values = gc.get_referents(*holders)
        return [one for one in found if not isinstance(one, FunctionType) or self._is_wrapper(one)]

    def _is_wrapper(self, function: FunctionType) -> bool:
        return self._is_own(function) or hasattr(function, "__wrapped__")

    def _without_logs(self, attributes: dict[str, Any]) -> dict[str, Any]:
        """Return the attributes that cannot be logs, and put the others aside for later."""
        owner, names = len(self._seen), sorted(attributes)
        maybe = [name for name in names if type(attributes[name]) in _LOG_TYPES]
        self._undecided += [(owner, name, attributes[name]) for name in maybe]
        return {name: attributes[name] for name in names if name not in maybe}

    def _is_own(self, defined: FunctionType | ModuleType | type) -> bool:
        """Return whether a function, module or class is the user's, and not a library's."""
        if isinstance(defined, FunctionType):
            name = str(defined.__globals__.get("__name__"))
            return self._is_own_file(name, defined.__code__.co_filename)
        if isinstance(defined, ModuleType):
            name, members = defined.__name__, vars(defined)
        else:
            name = str(defined.__module__)
            members = vars(sys.modules[name]) if name in sys.modules else {}
        file = members.get("__file__")
        if file is None and (package := sys.modules.get(name.partition(".")[0])):
            file = vars(package).get("__file__") or next(
                iter(vars(package).get("__path__", ())), ""
            )
        is_native = isinstance(defined, type) and defined.__flags__ & _IMMUTABLE_TYPE
        return not is_native and self._is_own_file(name, file or "")

    def _is_own_file(self, module: str, file: str) -> bool:
        package = module.partition(".")[0]
        if package in ("__main__", self._package):
            return True
        installed = "site-packages" in file or "dist-packages" in file
        standard = package in sys.stdlib_module_names and (
            not Path(file).is_absolute() or file.startswith(_STANDARD_LIBRARY)
        )
        return not (installed or standard or package == "anchor_av")


def _contents(container: Any) -> list[Any]:
    if isinstance(container, dict | MappingProxyType):
        return list(container.items())
    if isinstance(container, set | frozenset):
        # A set's own order differs between processes.
        return sorted(container, key=lambda member: re.sub(r" at 0x\w+", "", repr(member)))
    return list(container)


def _weight_files(path: str) -> list[Path]:
    """Return the files of weights that a path names: itself, or those directly in the folder."""
    # Strings such as "." are far more often separators than paths.
    if "\n" in path or not path.strip("./\\~"):
        return []
    try:
        named = Path(path).expanduser()
        files = sorted(named.iterdir()) if named.is_dir() else [named]
        return [file for file in files if file.suffix in _WEIGHT_SUFFIXES and file.is_file()]
    except (OSError, RuntimeError, ValueError):
        # Most strings are not paths at all.
        return []


def _weight_stamps(path: str) -> Iterable[object]:
    files = _weight_files(path)
    if len(files) > _MOST_HASHED_FILES:
        return weight_stats(path)
    return [hashlib.sha256(file_stamp(file)).digest() for file in files]


def _attributes(value: object) -> dict[str, Any]:
    """Return what an object holds in its `__dict__` and its slots, in order of name."""
    found: dict[str, Any] = {}
    for kind in type(value).__mro__:
        for name, member in vars(kind).items():
            if name == "__dict__" or (
                "__slots__" in vars(kind) and isinstance(member, MemberDescriptorType)
            ):
                with suppress(AttributeError):
                    held = object.__getattribute__(value, name)
                    found |= held if name == "__dict__" else {name: held}
    return {name: found[name] for name in sorted(found)}


def _array_parts(array: Any) -> list[Any]:
    """Return the type, the shape and a hash of the contents of a NumPy array or a torch tensor."""
    parts = [str(array.dtype), tuple(array.shape)]
    if isinstance(array, np.ndarray):
        if array.dtype.hasobject:
            return [*parts, array.tolist()]
        data = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    elif hasattr(array, "__tensor_flatten__"):
        # Quantised and sharded tensors wrap plain ones.
        return [*parts, *(getattr(array, name) for name in array.__tensor_flatten__()[0])]
    else:
        tensor = array.detach().dequantize() if array.is_quantized else array.detach().to_dense()
        data = tensor.cpu().contiguous().view(-1).view(sys.modules["torch"].uint8).numpy()
    return [*parts, hashlib.sha256(data.data).digest()]


def _read_usage(function: CodeType) -> _Usage:
    """Find which names a function reads, and which it only adds to, as in `calls.append(x)`."""
    usage = _Usage()
    for code in _nested(function):
        steps = [step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG"]
        # The target of `a.b += 1` or `a[k] = v` starts at the same place as its statement.
        updates = {
            _start(step) for step in steps if step.argrepr == "+=" or step.opname == "STORE_SUBSCR"
        } - {None}
        for index, step in enumerate(steps):
            if step.opname == "IMPORT_NAME":
                usage.imports.append("." * steps[index - 2].argval + step.argval)
            elif step.opname == "STORE_DEREF":
                usage.added_to.add(step.argval)
            elif step.opname.startswith("LOAD_") and isinstance(step.argval, str):
                if step.opname.startswith(("LOAD_CLOSURE", "LOAD_FAST")):
                    continue
                later = takewhile(lambda one: one.opname in _ATTRIBUTE_LOADS, steps[index + 1 :])
                attributes = [one.argval for one in later]
                adds = _start(step) in updates or attributes[:1] in _ADDING_CALLS
                (usage.added_to if adds else usage.read).add(step.argval)
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    usage.globals.append((step.argval, *attributes))
    return usage


def _nested(code: CodeType) -> Iterable[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _start(step: dis.Instruction) -> tuple[int | None, int] | None:
    place = step.positions
    return None if place is None or place.col_offset is None else (place.lineno, place.col_offset)
