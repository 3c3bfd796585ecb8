"""Arguments and options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Context, Option

if TYPE_CHECKING:
    from anchor_av.core.settings import Settings

# Text, because `Path` would take a slash out of "hf://".
Data = Annotated[
    str, Argument(metavar="DATA", help="Items, in any supported format, or hf://datasets/ORG/NAME.")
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
Limit = Annotated[int | None, Option(metavar="N", help="Take only the first N items.")]
Seed = Annotated[
    int | None, Option(metavar="N", help="Decides all that uses chance. By default 0.")
]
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

Audio = Annotated[
    str | None,
    Option(
        metavar="HOW",
        help="How sound is sent: native, transcript, subtitles or none. By default auto: native "
        "where a model takes it, else transcript.",
    ),
]
Video = Annotated[
    str | None,
    Option(
        metavar="HOW",
        help="How the picture is sent: native, as a video file, or frames. By default auto: "
        "native where a model takes it and its server keeps every frame.",
    ),
]
KeyFrames = Annotated[
    bool, Option("--key-frames", help="Take the nearest key frames, which is far quicker.")
]
Transcriber = Annotated[
    str | None,
    Option(
        metavar="MODEL",
        help="Such as openai/gpt-transcribe, for speech. By default hf/openai/whisper-base.",
    ),
]
Fps = Annotated[
    float | None,
    Option(metavar="N", help="Frames a second, up to --max-frames. By default the protocol's."),
]
MaxFrames = Annotated[
    int | None,
    Option(metavar="N", help="The most frames in one request. By default the protocol's."),
]
MaxSide = Annotated[
    int | None, Option(metavar="PIXELS", help="A frame's longer side. By default 512.")
]
ChunkSeconds = Annotated[
    float | None,
    Option(
        metavar="S", help="Read a longer clip in parts of this length. By default the protocol's."
    ),
]
Temperature = Annotated[
    float | None, Option(metavar="T", help="The sampling temperature. By default none is sent.")
]
MaxTokens = Annotated[int | None, Option(metavar="N", help="The longest reply, thinking included.")]
Guided = Annotated[
    bool | None,
    Option(
        "--guided/--no-guided",
        help="Have an hf/ model fill in the outline field by field. By default on below 3B "
        "parameters.",
        show_default=False,
    ),
]


def parse_columns(pairs: list[str] | None) -> dict[str, str]:
    """The values of `--map`, as the library's `columns`."""
    columns: dict[str, str] = {}
    for pair in pairs or ():
        field, _, column = (part.strip() for part in pair.partition("="))
        if not field or not column:
            message = f"{pair!r} is not FIELD=COLUMN, such as question=Frage."
            raise BadParameter(message, param_hint="--map")
        if columns.setdefault(field, column) != column:
            raise BadParameter(f"{field!r} is given two columns. Keep one.", param_hint="--map")
    return columns


def parse_tags(pairs: list[str] | None) -> dict[str, list[str]]:
    """The values of `--tag`, as the library's `tags`."""
    tags: dict[str, list[str]] = {}
    for pair in pairs or ():
        key, _, value = (part.strip() for part in pair.partition("="))
        if not key or not value:
            message = f"{pair!r} is not KEY=VALUE, such as split=test."
            raise BadParameter(message, param_hint="--tag")
        tags.setdefault(key.casefold(), []).append(value)
    return tags


def parse_settings(context: Context) -> "Settings":
    """The options that are named after a setting, where they were given."""
    from anchor_av.core.settings import Settings, validated

    given = {
        k: v for k, v in context.params.items() if k in Settings.model_fields and v is not None
    }
    return validated(Settings, given, "Options")
