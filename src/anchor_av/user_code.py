"""Load and call code that is not ours: a user's file or function, or another package's plug-in."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, TypeVar

from anchor_av.core.errors import SetupError, UserCodeError

Group = Literal["models", "formats", "protocols"]
Kind = TypeVar("Kind")

_IN_FILE = re.compile(r"(.+\.py):(\w+)")
_OURS = ("anchor_av", "contextlib")


def names_code(name: str) -> bool:
    """Return whether a name has the form `FILE.py:NAME`."""
    return bool(_IN_FILE.fullmatch(name))


def load_code(name: str) -> object:
    """Return what `FILE.py:NAME` names. The file is run again only if its text has changed."""
    file, _, member = name.rpartition(":")
    module = load_module(Path(file))
    if not hasattr(module, member):
        raise SetupError(f"{file} defines no `{member}`. Name one of its functions or objects.")
    return getattr(module, member)


def load_module(path: Path) -> ModuleType:
    """Run a Python file, or a folder's `__init__.py` as a package, and return it."""
    file = (path / "__init__.py" if path.is_dir() else path).expanduser().resolve()
    try:
        return _run_file(file, file.read_bytes())
    except OSError as error:
        raise SetupError(f"{file} cannot be read: {error.strerror}. Check the path.") from None


def own_function(given: object, role: str, parameters: str) -> tuple[str, Callable[..., Any]]:
    """Return the name and the function for a `role`, such as "metric", given as code or by name."""
    function = load_code(given) if isinstance(given, str) and names_code(given) else given
    if isinstance(function, type) or not callable(function):
        raise SetupError(
            f"{given!r} is not a {role}. Give a function of ({parameters}), or FILE.py:NAME."
        )
    inner = function.func if isinstance(function, partial) else function
    name = str(getattr(function, "__name__", getattr(inner, "__name__", type(inner).__name__)))
    # Some built-in functions have no signature to check.
    with suppress(ValueError):
        try:
            inspect.signature(function).bind(*parameters.split(","))
        except TypeError:
            raise SetupError(f"The {role} {name} must take ({parameters}).") from None
    return name, function


def forget_files() -> None:
    """Make `load_code` run each file again the next time that it is named."""
    _run_file.cache_clear()


@contextmanager
def blamed_on(what: str) -> Iterator[None]:
    """Turn an error in the block into a `UserCodeError` that names `what` and has the traceback."""
    try:
        yield
    except UserCodeError:
        raise
    except (Exception, SystemExit) as error:
        raise UserCodeError(f"{what} raised an error.\n{own_traceback(error)}") from error


def own_traceback(error: BaseException) -> str:
    """Return the traceback of an error, from the first frame that is not the toolkit's."""
    frame = error.__traceback__
    while frame and frame.tb_frame.f_globals.get("__name__", "").split(".")[0] in _OURS:
        frame = frame.tb_next
    return "".join(traceback.format_exception(type(error), error, frame)).rstrip()


@lru_cache(maxsize=32)
def _run_file(path: Path, source: bytes) -> ModuleType:
    # Compiled here, since Python's own cache misses an edit made within the same second.
    is_package = path.name == "__init__.py"
    name = f"anchor_av_user_{path.parent.name if is_package else path.stem}".replace(".", "_")
    module = ModuleType(name)
    module.__file__ = str(path)
    if is_package:
        module.__path__ = [str(path.parent)]
        for member in [known for known in sys.modules if known.startswith(f"{name}.")]:
            del sys.modules[member]
    # Dataclasses look their module up by name, and a script expects to import its neighbours.
    sys.modules[module.__name__] = module
    if not is_package and str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))
    with blamed_on(path.name):
        exec(compile(source, path, "exec"), vars(module))
    return module


def offered(group: Group) -> Mapping[str, EntryPoint]:
    """Return the installed plug-ins by name, without importing them."""
    return _offered(group, tuple(sys.path))


def load_instance(point: EntryPoint, kind: type[Kind]) -> Kind:
    found: Kind = _load(point, lambda it: isinstance(it, kind), f"a {kind.__name__}")
    return found


def load_subclass(point: EntryPoint, base: Any) -> Any:
    return _load(
        point,
        lambda it: isinstance(it, type) and issubclass(it, base),
        f"a subclass of {base.__name__}",
    )


# Looking through the installed packages takes longer than reading a small data file.
@lru_cache(maxsize=8)
def _offered(group: Group, _path: tuple[str, ...]) -> dict[str, EntryPoint]:
    return {point.name: point for point in entry_points(group=f"anchor_av.{group}")}


def _load(point: EntryPoint, fits: Callable[[object], bool], wanted: str) -> Any:
    package = point.dist.name if point.dist else point.module
    named = f"The plug-in `{point.name}` ({point.value})"
    try:
        found = point.load()
    except Exception as error:
        raise SetupError(
            f"{named} cannot be loaded: {type(error).__name__}: {error}. "
            f"Mend or uninstall {package}."
        ) from error
    if not fits(found):
        raise SetupError(
            f"{named} is not {wanted} from anchor_av.plugins. Mend or uninstall {package}."
        )
    return found
