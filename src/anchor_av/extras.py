"""Optional dependencies: whether they are there, and how to get them."""

import shlex
import sys
from importlib.util import find_spec

from anchor_av.core.errors import SetupError


def installed(*modules: str) -> bool:
    """Return whether it is installed, without the seconds that importing it takes."""
    try:
        return all(find_spec(module) for module in modules)
    except ImportError:
        return False


def require(feature: str, extra: str, *modules: str) -> None:
    if not installed(*modules):
        raise missing_extra(feature, extra)


def missing_extra(feature: str, extra: str) -> SetupError:
    # The command adds to the copy that is installed, whether from a folder, a wheel or git.
    python = shlex.quote(sys.executable)
    installer = f"{python} -m pip install" if installed("pip") else f"uv pip install -p {python}"
    return SetupError(
        f'{feature} needs the `{extra}` extra. Install it with: {installer} "anchor-av[{extra}]"'
    )
