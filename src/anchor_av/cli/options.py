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
Run = Annotated[Path, Argument(metavar="RUN", help="A folder that `anchor run` made.")]
Media = Annotated[
    Path | None,
    Option(metavar="DIR", help="Find media here by name when a stored path does not resolve."),
]
DataFormat = Annotated[
    str | None,
    Option(
        "--format", metavar="NAME", help="Such as native, anchor or table. Detected by default."
    ),
]
Columns = Annotated[
    list[str] | None,
    Option("--map", metavar="FIELD=COLUMN", help="Where DATA has a field. Repeat for more."),
]
Judges = Annotated[
    list[str] | None, Option("--judge", metavar="MODEL", help="A judge. Repeat for a panel.")
]
Concurrency = Annotated[int, Option(metavar="N", help="Requests in flight to hosted models.")]
Batch = Annotated[
    bool,
    Option("--batch", help="Use OpenAI's and Anthropic's batch APIs: half the price, up to a day."),
]
MaxCost = Annotated[
    float | None, Option(metavar="DOLLARS", help="The most that the run folder may have spent.")
]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Decode and run hf/ models on Ray: HOST:PORT, auto or local."),
]
GpusPerWorker = Annotated[
    float | None,
    Option(metavar="N", help="With --ray, for each copy of a model: 1, or 0.5 for two to a GPU."),
]
Prompts = Annotated[
    Path | None, Option(metavar="DIR", help="Templates that replace those of the same name.")
]
Config = Annotated[Path | None, Option(metavar="FILE", help="In place of ./anchor.toml.")]

Audio = Annotated[
    str | None,
    Option(
        metavar="HOW",
        help="auto (the default: native where a model takes it, else transcript), native, "
        "transcript, subtitles or none.",
    ),
]
Video = Annotated[
    str | None,
    Option(
        metavar="HOW",
        help="auto (the default: a video file where a model takes it, else frames), native or "
        "frames.",
    ),
]
KeyFrames = Annotated[
    bool, Option("--key-frames", help="Take the nearest key frames, which is far quicker.")
]
Transcriber = Annotated[
    str | None,
    Option(metavar="MODEL", help="hf/openai/whisper-base by default; openai/whisper-1 is hosted."),
]
Fps = Annotated[float | None, Option(metavar="N", help="Frames a second, up to --max-frames.")]
MaxFrames = Annotated[int | None, Option(metavar="N", help="Frames in one request.")]
MaxSide = Annotated[int | None, Option(metavar="PIXELS", help="A frame's longer side; 512.")]
ChunkSeconds = Annotated[
    float | None, Option(metavar="S", help="A longer clip is read in parts of this length; 120.")
]
Temperature = Annotated[float | None, Option(metavar="T", help="Not sent unless it is set.")]
MaxTokens = Annotated[int | None, Option(metavar="N", help="The longest reply, with thinking.")]
Guided = Annotated[
    bool | None,
    Option(
        "--guided/--no-guided",
        help="Have an hf/ model fill in the outline field by field. On below 3B parameters.",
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


def parse_settings(context: Context) -> "Settings":
    """The options that are named after a setting, where they were given."""
    from anchor_av.core.settings import Settings, validated

    given = {
        k: v for k, v in context.params.items() if k in Settings.model_fields and v is not None
    }
    return validated(Settings, given, "Options")
