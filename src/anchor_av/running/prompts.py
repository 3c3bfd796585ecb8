"""Prompt templates: text files that a user can replace one by one."""

import json
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import jinja2
from jinja2 import meta
from jinja2.bccache import Bucket
from jinja2.sandbox import SandboxedEnvironment

from anchor_av.core.digests import digest
from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.running.config import read_text

_PACKAGE = Path(__file__).parents[1]
BUILT_IN = _PACKAGE / "prompts"
# A benchmark keeps its own templates in its folder.
_FOLDERS = ("prompts", "*/prompts", "*/*/prompts")
_JUDGE_PREFIX = "judge-"
_ASKING = ("media", "blind", "question", "chunk", "notes", "guided", "example")
_JUDGING = (
    "judge-correct",
    "judge-answer",
    "judge-hallucination",
    "judge-divergence",
    "judge-local",
    "judge-relevance",
    "judge-kind",
)


class _Compiled(jinja2.BytecodeCache):
    """Keeps compiled templates for the life of the process. Jinja checks each against its text."""

    def __init__(self) -> None:
        self._kept: dict[str, bytes] = {}

    def load_bytecode(self, bucket: Bucket) -> None:
        bucket.bytecode_from_string(self._kept.get(bucket.key, b""))

    def dump_bytecode(self, bucket: Bucket) -> None:
        self._kept[bucket.key] = bucket.bytecode_to_string()


COMPILED_TEMPLATES = _Compiled()


class Prompts:
    """The built-in templates and the `protocols`' own, except those that `folder` replaces."""

    def __init__(
        self, folder: str | Path | None = None, protocols: Iterable[Protocol] = ()
    ) -> None:
        originals: dict[str, str | Path] = {path.stem: path for path in _built_in()}
        own = {protocol.template_name: protocol.source for protocol in protocols}
        originals |= own
        replacements = _replacements(Path(folder), originals) if folder else {}
        self.replaced_rubrics = tuple(
            sorted(n for n in replacements if n.startswith(_JUDGE_PREFIX))
        )
        self.replaced = tuple(sorted(replacements.keys() - self.replaced_rubrics))
        given = originals | replacements
        self._sources = {name: _text(source) for name, source in given.items()}
        # What an error calls each template.
        self._paths = {n: s if isinstance(s, Path) else "The prompt" for n, s in given.items()}
        self._environment = SandboxedEnvironment(
            loader=jinja2.DictLoader(self._sources),
            bytecode_cache=COMPILED_TEMPLATES,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        self._environment.filters["seconds"] = lambda value: f"{round(value, 2) + 0.0}s"
        self._environment.filters["fenced"] = _fenced
        self._environment.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
        for name in (*replacements, *own):
            try:
                template = self._environment.get_template(name)
            except jinja2.TemplateSyntaxError as error:
                place = f"{self._paths[name]} line {error.lineno}"
                raise SetupError(f"{place}: {error.message} Fix the template.") from None
            original = (
                self._environment.from_string(_text(originals[name]))
                if name in replacements
                else template
            )
            if not self._sources[name].strip():
                raise SetupError(f"{self._paths[name]} is empty. Write the prompt, or remove it.")
            if lost := original.blocks.keys() - template.blocks.keys():
                raise SetupError(f"{self._paths[name]} lacks the block `{min(lost)}`. Add it.")

    def asking_key(self, protocol: Protocol) -> str:
        """Return the key of the prompts that ask. Changing a rubric must not buy answers again."""
        return self.key((*_ASKING, protocol.template_name))

    def source(self, name: str) -> str:
        return self._sources[name]

    def judging_key(self) -> str:
        return self.key(_JUDGING)

    def render(self, name: str, **values: object) -> str:
        """Fill in a template. Values are inserted as text, never read as a template."""
        with self._explained(name, values):
            return self._environment.get_template(name).render(values).strip()

    def render_blocks(self, name: str, **values: object) -> dict[str, str]:
        """Return the blocks of a template that holds several short texts, by name."""
        template = self._environment.get_template(name)
        with self._explained(name, values):
            context = template.new_context(values)
            return {key: "".join(block(context)).strip() for key, block in template.blocks.items()}

    def key(self, names: Iterable[str]) -> str:
        """Return the key of these templates and all that they include. Others can change freely."""
        used: dict[str, str] = {}
        waiting = list(names)
        while waiting:
            name = waiting.pop()
            if name in self._sources and name not in used:
                used[name] = self._sources[name]
                parsed = self._environment.parse(used[name])
                waiting += filter(None, meta.find_referenced_templates(parsed))
        return digest(used)

    @contextmanager
    def _explained(self, name: str, values: Iterable[str]) -> Iterator[None]:
        try:
            yield
        except (jinja2.TemplateError, TypeError) as error:
            raise SetupError(
                f"{self._paths[name]}: {error}. This prompt can use {', '.join(values)}."
            ) from None


def _replacements(folder: Path, known: Collection[str]) -> dict[str, Path]:
    found = {path.stem: path for path in folder.glob("*.txt")}
    # A folder may also serve runs under other protocols than this command's.
    unknown = sorted(name for name in found if name not in known and "protocol-" not in name)
    if unknown or not found:
        fault = f"{unknown[0]}.txt replaces no prompt" if unknown else "no .txt file is there"
        raise SetupError(
            f"{folder}: {fault}. Copy the ones to change from {BUILT_IN}, or from the `prompts` "
            f"folder of a benchmark under {_PACKAGE}."
        )
    return {name: path for name, path in found.items() if name in known}


@cache
def _built_in() -> dict[Path, str]:
    paths = (path for place in _FOLDERS for path in _PACKAGE.glob(f"{place}/*.txt"))
    return {path: path.read_text(encoding="utf-8") for path in paths}


def _text(source: str | Path) -> str:
    return (_built_in().get(source) or read_text(source)) if isinstance(source, Path) else source


def _fenced(text: str) -> str:
    # Graded text cannot close its own tag, or open another.
    return text.replace("<", "&lt;").replace(">", "&gt;")
