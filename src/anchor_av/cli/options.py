"""Arguments and options that several commands share.

A *group* is a function whose parameters are options, and which returns keyword arguments for the
library. A command names its groups with `takes`, and gets their arguments as `**shared`.
"""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from typer import Argument, BadParameter, Option

# Text, because `Path` would take a slash out of "hf://".
Data = Annotated[
    str,
    Argument(
        metavar="DATA",
        help="A name from `anchor list`, a file of items, or hf://datasets/ORG/NAME.",
    ),
]
RunOut = Annotated[
    Path, Option("--out", "-o", metavar="RUN", help="The run's folder, new or to resume.")
]
BuildOut = Annotated[
    Path, Option("--out", "-o", metavar="DIR", help="The build's folder, new or to resume.")
]
Run = Annotated[Path, Argument(metavar="RUN", help="A folder that `anchor run` made.")]
Media = Annotated[
    Path | None,
    Option(metavar="DIR", help="Find media here by name when a stored path does not resolve."),
]
DataFormat = Annotated[
    str | None,
    Option(
        "--format",
        metavar="NAME",
        help="DATA's format, such as native or table. By default detected.",
    ),
]
Columns = Annotated[
    list[str] | None,
    Option(
        "--map",
        metavar="FIELD=COLUMN",
        help="The column of DATA that holds a field. Repeat for more.",
    ),
]
Tags = Annotated[
    list[str] | None,
    Option(
        "--tag",
        metavar="KEY=VALUE",
        help="Take only items with this tag. Repeat a key for either value, or add keys to narrow.",
    ),
]
Sample = Annotated[
    int | None, Option(metavar="N", help="Take a seeded subset of N items, or of N a task.")
]
Limit = Annotated[int | None, Option(metavar="N", help="Take only the first N items.")]
DryRun = Annotated[
    bool, Option("--dry-run", help="Estimate requests, tokens and cost. It needs no key.")
]
Judges = Annotated[
    list[str] | None, Option("--judge", metavar="MODEL", help="A judge. Repeat for a panel.")
]
Witness = Annotated[
    str | None,
    Option(
        metavar="MODEL",
        help="A second model, shown only what a reply cited, for evidence that no reference lists.",
    ),
]
Models = Annotated[
    list[str],
    Option(
        "--model",
        "-m",
        metavar="MODEL",
        help="A model to ask, or your own as FILE.py:NAME. Repeat for more.",
    ),
]
Fresh = Annotated[
    bool, Option("--fresh", help="Ask the models again. Their earlier replies stay stored.")
]
Verbose = Annotated[bool, Option("--verbose", "-v", help="Print the main tables, not one screen.")]
OwnBenchmark = Annotated[
    str | None, Option(metavar="PATH", help="Your own benchmark: a Python file or folder.")
]
Metrics = Annotated[
    list[str] | None, Option(metavar="FILE.py:NAME", help="Your own metric. Repeat for more.")
]
Parser = Annotated[
    str | None,
    Option(metavar="FILE.py:NAME", help="Your own function that reads a reply's answer."),
]
Concurrency = Annotated[int, Option(metavar="N", help="Requests in flight to hosted models.")]
Batch = Annotated[
    bool,
    Option("--batch", help="Use OpenAI's and Anthropic's batch APIs: half the price, up to a day."),
]
MaxCost = Annotated[
    float | None,
    Option(metavar="DOLLARS", help="The most that the folder may have spent, over all commands."),
]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Decode and run hf/ models on Ray: HOST:PORT, auto or local."),
]
GpusPerWorker = Annotated[
    float | None,
    Option(
        metavar="N", help="With --ray, GPUs for each copy of a model; 0.5 shares one. By default 1."
    ),
]
Prompts = Annotated[
    Path | None,
    Option(metavar="DIR", help="Prompts that replace the bundled ones of the same name."),
]
Config = Annotated[
    Path | None, Option(metavar="FILE", help="Models and scoring rules. By default ./anchor.toml.")
]

Temperature = Annotated[
    float | None, Option(metavar="T", help="The sampling temperature. By default none is sent.")
]
MaxTokens = Annotated[int | None, Option(metavar="N", help="The longest reply, thinking included.")]


def parse_columns(pairs: list[str] | None) -> dict[str, str]:
    """Return the values of `--map`, as the library's `columns`."""
    columns: dict[str, str] = {}
    for pair in pairs or ():
        field, _, column = (part.strip() for part in pair.partition("="))
        if not field or not column:
            message = f"{pair!r} is not FIELD=COLUMN, such as question=Frage."
            raise BadParameter(message, param_hint="--map")
        if columns.setdefault(field, column) != column:
            raise BadParameter(f"{field!r} is given two columns. Keep one.", param_hint="--map")
    return columns


def _parse_tags(pairs: list[str] | None) -> dict[str, list[str]]:
    """Return the values of `--tag`, as the library's `tags`."""
    tags: dict[str, list[str]] = {}
    for pair in pairs or ():
        key, _, value = (part.strip() for part in pair.partition("="))
        if not key or not value:
            message = f"{pair!r} is not KEY=VALUE, such as split=test."
            raise BadParameter(message, param_hint="--tag")
        tags.setdefault(key.casefold(), []).append(value)
    return tags


Made = TypeVar("Made")
Group = Callable[..., dict[str, Any]]

_SETTINGS: dict[str, Any] = {
    "audio": Annotated[
        str | None,
        Option(
            metavar="HOW",
            help="How sound is sent: native, transcript, subtitles or none. By default "
            "auto: native where a model takes it, else transcript.",
        ),
    ],
    "video": Annotated[
        str | None,
        Option(
            metavar="HOW",
            help="How the picture is sent: native, as a video file, or frames. By default auto: "
            "native where a model takes it and its server keeps every frame.",
        ),
    ],
    "transcriber": Annotated[
        str | None,
        Option(
            metavar="MODEL",
            help="Such as openai/gpt-transcribe, for speech. By default hf/openai/whisper-base.",
        ),
    ],
    "fps": Annotated[
        float | None,
        Option(metavar="N", help="Frames a second, up to --max-frames. By default the protocol's."),
    ],
    "max_frames": Annotated[
        int | None,
        Option(metavar="N", help="The most frames in one request. By default the protocol's."),
    ],
    "max_side": Annotated[
        int | None, Option(metavar="PIXELS", help="A frame's longer side. By default 512.")
    ],
    "key_frames": Annotated[
        bool, Option("--key-frames", help="Take the nearest key frames, which is far quicker.")
    ],
    "chunk_seconds": Annotated[
        float | None,
        Option(
            metavar="S",
            help="Read a longer clip in parts of this length. By default the protocol's.",
        ),
    ],
    "frames": Annotated[
        str | None,
        Option(metavar="N", help="Send exactly N frames. In a run, 8,16,32 makes a sweep."),
    ],
    "chunk_from": Annotated[
        float | None,
        Option(metavar="S", help="Take notes first on any clip this long. ANCHOR uses 20."),
    ],
    "clock": Annotated[
        str | None,
        Option(
            metavar="NAME", help="Where the model's times start: media or segment. By default auto."
        ),
    ],
    "repeats": Annotated[
        int | None, Option(metavar="N", help="Ask each item N times. By default the protocol's.")
    ],
    "seed": Annotated[
        int | None, Option(metavar="N", help="Decides all that uses chance. By default 0.")
    ],
    "shuffle_options": Annotated[
        bool | None,
        Option(
            "--shuffle-options/--no-shuffle-options",
            help="Offer options in a seeded order. By default on for JointAVBench.",
            show_default=False,
        ),
    ],
    "circular": Annotated[
        bool, Option("--circular", help="Ask once for each rotation of the options.")
    ],
    "temperature": Temperature,
    "max_tokens": MaxTokens,
    "guided": Annotated[
        bool | None,
        Option(
            "--guided/--no-guided",
            help="Have an hf/ model fill in the outline field by field. By default on below 3B "
            "parameters.",
            show_default=False,
        ),
    ],
}
SAMPLING = (
    "video",
    "transcriber",
    "fps",
    "max_frames",
    "max_side",
    "temperature",
    "max_tokens",
    "guided",
)


def takes(*groups: Group) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Add the options of these groups to a command whose last parameter is `**shared`."""
    options = [inspect.signature(group).parameters for group in groups]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def with_groups(**given: Any) -> None:
            shared: dict[str, Any] = {}
            for group, names in zip(groups, options, strict=True):
                shared |= group(**{name: given.pop(name) for name in names})
            command(**given, **shared)

        *own, _ = inspect.signature(command).parameters.values()
        added = [option for names in options for option in names.values()]
        return _with_parameters(with_groups, [*own, *added])

    return decorate


def reading(
    media: Media = None, format: DataFormat = None, columns: Columns = None
) -> dict[str, Any]:
    return {"media": media, "format": format, "columns": parse_columns(columns)}


def selecting(tag: Tags = None, limit: Limit = None) -> dict[str, Any]:
    return {"tags": _parse_tags(tag), "limit": limit}


def scoring(
    judge: Judges = None,
    metric: Metrics = None,
    parser: Parser = None,
    benchmark: OwnBenchmark = None,
) -> dict[str, Any]:
    return {
        "judges": judge or (),
        "metrics": metric or None,
        "parser": parser,
        "benchmark": benchmark,
    }


def calling(
    dry_run: DryRun = False,
    concurrency: Concurrency = 8,
    batch: Batch = False,
    max_cost: MaxCost = None,
    prompts: Prompts = None,
    config: Config = None,
) -> dict[str, Any]:
    return locals()


def cluster(ray: Ray = None, gpus_per_worker: GpusPerWorker = None) -> dict[str, Any]:
    return locals()


def settings(*names: str) -> Group:
    """Return the group of these settings, or of all."""

    def group(**given: Any) -> dict[str, Any]:
        from anchor_av.core.settings import Settings, validated

        if frames := given.get("frames"):
            counts = [count.strip() for count in frames.split(",")]
            if not all(count.isdecimal() and 0 < int(count) <= 20_000 for count in counts):
                message = f"{frames!r} is not a number from 1 to 20000, or several, such as 8,16."
                raise BadParameter(message, param_hint="--frames")
            given["frames"] = counts if counts[1:] else counts[0]
        stated = {name: value for name, value in given.items() if value is not None}
        return {"settings": validated(Settings, stated, "Options")}

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [
        inspect.Parameter(name, kind, annotation=option, default=_default(option))
        for name, option in _SETTINGS.items()
        if name in names or not names
    ]
    return _with_parameters(group, parameters)


def _default(option: Any) -> bool | None:
    return False if get_args(option)[0] is bool else None


def _with_parameters(
    function: Callable[..., Made], parameters: list[inspect.Parameter]
) -> Callable[..., Made]:
    vars(function)["__signature__"] = inspect.Signature(parameters)
    function.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return function
