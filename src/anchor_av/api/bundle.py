"""`anchor export --format bundle`: a run that can be taken to another machine."""

import json
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from anchor_av.core.errors import DataError, Problem, SetupError
from anchor_av.core.results import RunInfo
from anchor_av.driving.evaluation.folder import is_driving_run
from anchor_av.formats.native import write_items
from anchor_av.reporting.outputs import Exported
from anchor_av.running.portable import copy_store, relative_names
from anchor_av.running.setups import flags_of
from anchor_av.running.store import BUNDLED_MEDIA, open_store

_GUIDE = """# A run of anchor-av {version}

This folder is a run. In it, `anchor report .` gives the same tables, and needs no key.

{media}

To ask the models again:

```sh
{commands}
```
"""
_WITH_MEDIA = "The media is in `media`."
_WITHOUT_MEDIA = "The media is not included. Put it in `media`, or name its folder with `--media`."


def export_bundle(run: str | Path, out: str | Path, *, with_media: bool = False) -> Exported:
    """Copy a run into the new folder `out`, with its items and the commands that ask again.

    The copy gives the same tables. It holds no key and no absolute path, and the media only
    `with_media`.
    """
    run, out = Path(run), Path(out)
    if is_driving_run(run):
        raise SetupError("A driving run cannot be bundled. Export its rows instead.")
    if out.exists():
        raise SetupError(f"{out} exists already. Give -o a new folder.")
    with open_store(run) as store:
        store.require_scored("anchor run", "anchor score")
        info, files = store.info(), [item.media for item in store.items().values()]
    media = {path: f"{BUNDLED_MEDIA}/{name}" for path, name in relative_names(files).items()}
    models = [*(arm.model_name for arm in info.arms), *info.judges]
    folders = relative_names(name[3:] for name in models if name.startswith("hf/"))
    names = media | {f"hf/{path}": f"hf/{name}" for path, name in folders.items()}
    lost = [path for path in media if with_media and not Path(path).is_file()]
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=out.parent) as scratch:
            (folder := Path(scratch, "bundle")).mkdir()
            copy_store(run, folder, names)
            for path in media.keys() - lost if with_media else ():
                (folder / media[path]).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, folder / media[path])
            _write_guide(folder, with_media)
            folder.rename(out)
    except OSError as error:
        raise DataError(
            [Problem(str(out), None, f"cannot be written ({error.strerror}).")]
        ) from error
    notes = [
        *(f"{path} is gone, and is not in the bundle." for path in lost),
        *_own_parts(info, folders),
    ]
    return Exported((out,), tuple(notes), complete=not lost)


def _write_guide(folder: Path, with_media: bool) -> None:
    with open_store(folder) as store:
        info, items = store.info(), store.items()
    write_items(items.values(), folder / "items.jsonl")
    commands = "\n".join(dict.fromkeys(map(shlex.join, _commands(info))))
    text = _GUIDE.format(
        version=info.toolkit_version,
        media=_WITH_MEDIA if with_media else _WITHOUT_MEDIA,
        commands=commands or "# These replies were made elsewhere.",
    )
    (folder / "README.md").write_text(text, "utf-8")
    (folder / "anchor.toml").write_text("\n".join(_config(info)) + "\n", "utf-8")


def _commands(info: RunInfo) -> Iterator[list[str]]:
    for arm in info.arms:
        if arm.setup:
            options = {
                "-m": arm.model_name,
                "--protocol": info.protocol,
                "--prompt": None
                if info.own_benchmark
                else info.own_protocol and info.own_protocol.prompt,
                "--condition": arm.condition,
                "--transcriber": arm.transcriber,
                "--witness": info.witness and info.witness.model,
                "--repeats": arm.repeats,
                "--seed": arm.seed,
                "--temperature": arm.overrides.get("temperature"),
                "--max-tokens": arm.overrides.get("max_tokens"),
            }
            yield [
                *("anchor", "run", "items.jsonl", "-o", "again"),
                *(str(word) for pair in options.items() if pair[1] is not None for word in pair),
                *(word for judge in info.judges for word in ("--judge", judge)),
                *flags_of(arm.setup),
                "--shuffle-options" if arm.shuffled else "--no-shuffle-options",
                *["--circular"] * arm.circular,
            ]


def _config(info: RunInfo) -> Iterator[str]:
    """Yield the lines of an `anchor.toml` with the run's rules, and what its models' names mean."""
    tables: dict[str, Mapping[str, object]] = {"scoring": dict(info.rules)}
    for arm in info.arms:
        if arm.setup:
            facts = arm.setup.identity | (arm.setup.identity.get("parameters") or {})
            tables[f"models.{json.dumps(arm.model_name, ensure_ascii=False)}"] = {
                "model": facts.get("model"),
                "boxes": arm.setup.boxes,
                "temperature": facts.get("temperature"),
                "top_p": facts.get("top_p"),
                "max_tokens": facts.get("max_tokens") or facts.get("max_completion_tokens"),
                **(
                    {"inputs": ["text", "image", "audio"]}
                    if arm.setup.sound == "native" and not arm.setup.as_video
                    else {}
                ),
            }
    for name, values in tables.items():
        yield f"[{name}]"
        for key, value in values.items():
            if value is not None:
                yield f"{key} = {json.dumps(value, ensure_ascii=False)}"


def _own_parts(info: RunInfo, folders: Mapping[str, str]) -> Iterator[str]:
    own = [
        *(f"the prompt {name}" for name in info.replaced_prompts + info.replaced_rubrics),
        *(f"the weights in {path}" for path in folders),
        *(
            f"the metric {name}"
            for name, label in info.metrics.items()
            if label.code and label.listed
        ),
        *(f"the condition {arm.condition}" for arm in info.arms if arm.change),
        *filter(None, [info.parser, info.own_benchmark]),
    ]
    if own:
        yield f"To ask again, a colleague also needs {', '.join(dict.fromkeys(own))}."
