"""Work out the settings for one model, and refuse what it cannot take."""

from collections.abc import Iterable

from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import Arm, Setup
from anchor_av.core.settings import Delivery, Settings, as_list
from anchor_av.models.base import Model
from anchor_av.running.conditions import condition_named

_CHUNK_SECONDS = 120
_LONGEST_VIDEO_CHUNK_SECONDS = 1800


def delivery(model: Model, settings: Settings, condition: str) -> Delivery:
    """Return how sound reaches this model."""
    hears, words = "audio" in model.profile.inputs, condition_named(condition).words
    if settings.audio == "none" and condition_named(condition).about_sound:
        raise SetupError(f"The condition {condition} is about sound. Leave out --audio none.")
    if model.config.transcriber and words != "subtitles" and settings.audio != "none":
        return "transcript"
    if words:
        return "subtitles" if settings.audio == "subtitles" else words
    if settings.audio == "auto":
        return "native" if hears else "transcript"
    if settings.audio == "native" and not hears:
        raise SetupError(
            f"{model.name} does not take sound. Use --audio transcript, or, if it does, "
            'add "audio" to its `inputs` in anchor.toml.'
        )
    return settings.audio


def with_defaults(settings: Settings, protocol: Protocol, conditions: Iterable[str]) -> Settings:
    """Return the settings with the protocol's own frames and sound, where the user gave none."""
    by_rate = settings.fps or settings.max_frames
    if settings.frames and by_rate:
        raise SetupError("--frames sets the number of frames. Leave out --fps and --max-frames.")
    defaults: dict[str, object] = {}
    if not (settings.frames or by_rate or settings.chunk_seconds or settings.chunk_from):
        defaults["frames"] = protocol.frames
    about_sound = any(condition_named(name).about_sound for name in conditions)
    if "audio" not in settings.model_fields_set and not about_sound:
        defaults["audio"] = protocol.audio
    return settings.model_copy(update=defaults)


def sweep(name: str, settings: Settings) -> dict[str, Settings]:
    """Return the settings for each number of frames, by what tables call the model under them."""
    counts = sorted(set(as_list(settings.frames or ())))
    labels = {n: f"{name} · {n} frame{'s' * (n > 1)}" if counts[1:] else name for n in counts}
    each = {label: settings.model_copy(update={"frames": n}) for n, label in labels.items()}
    return each or {name: settings}


def make_arm(
    model: Model, condition: str, settings: Settings, protocol: Protocol, transcriber: Model | None
) -> Arm:
    sound = delivery(model, settings, condition)
    if sound != "transcript" or not condition_named(condition).plays_sound:
        transcriber = None
    shuffled = settings.shuffle_options
    return Arm(
        model=model.name,
        condition=condition,
        repeats=settings.repeats or protocol.repeats,
        seed=settings.seed,
        shuffled=protocol.shuffles_options if shuffled is None else shuffled,
        circular=settings.circular,
        setup=_work_out(model, sound, settings, protocol, transcriber),
        overrides=settings.overrides,
        transcriber=transcriber.name if transcriber else None,
        ignored=model.config.ignored,
    )


def _work_out(
    model: Model, sound: Delivery, settings: Settings, protocol: Protocol, transcriber: Model | None
) -> Setup:
    profile, config, as_video = model.profile, model.config, _takes_video(model, settings)
    if as_video:
        fps, usual, most = config.video_fps, config.max_video_frames, config.max_video_frames
    else:
        fps, usual, most = protocol.fps, profile.default_frames, config.max_images
    if isinstance(exact := settings.frames, tuple):
        raise SetupError("Only `anchor run` sweeps over numbers of frames. Give --frames one.")
    if exact and most and exact > most:
        raise SetupError(f"{model.name} takes {most} frames at most. Give --frames {most} or less.")
    frames = exact or settings.max_frames or usual or protocol.max_frames
    clock = protocol.clock if settings.clock == "auto" else settings.clock
    if clock == "auto":
        # A recording has its own clock, which starts at zero whatever the prompt says.
        clock = "segment" if sound == "native" or as_video else "media"
    return Setup(
        identity=dict(profile.identity),
        guided=profile.guided and (protocol.guides or bool(config.guided)),
        sound=sound,
        transcriber=dict(transcriber.profile.identity) if transcriber else None,
        fps=settings.fps or fps,
        max_frames=min(frames, most or frames),
        max_side=min(settings.max_side, config.max_image_side or settings.max_side),
        chunk_seconds=_chunk_seconds(model, sound, as_video, settings, protocol),
        chunk_from=settings.chunk_from,
        clock=clock,
        boxes=config.boxes if protocol.asks_boxes else None,
        as_video=as_video,
        sound_in_video=as_video and sound == "native" and config.video_sound,
        max_fps=config.max_video_fps if as_video else None,
        # A video has no labels to give a frame's true time, so its frames are always exact.
        key_frames=settings.key_frames and not as_video,
        exact_frames=exact is not None,
    )


def _takes_video(model: Model, settings: Settings) -> bool:
    able = "video" in model.profile.inputs
    if settings.video == "native" and not able:
        raise SetupError(
            f"{model.name} does not take video files. Use --video frames, or, if it does, "
            'add "video" to its `inputs` in anchor.toml.'
        )
    if settings.video == "auto" and (model.profile.may_thin_video or settings.frames):
        # Pictures reach the model one for one, so the record of what it was shown is sure.
        return able and "image" not in model.profile.inputs
    return able and settings.video != "frames"


def _chunk_seconds(
    model: Model, sound: Delivery, as_video: bool, settings: Settings, protocol: Protocol
) -> float | None:
    # A video is as long as the model can watch at its own rate.
    watched = (model.config.max_video_frames or 0) / model.config.video_fps if as_video else 0
    usual = min(max(watched, _CHUNK_SECONDS), _LONGEST_VIDEO_CHUNK_SECONDS)
    limits = [
        settings.chunk_seconds or (usual if protocol.chunks and not settings.frames else None),
        model.config.max_video_seconds if as_video else None,
        model.profile.max_sound_seconds if sound == "native" else None,
    ]
    return min(filter(None, limits), default=None)


def flags_of(setup: Setup) -> list[str]:
    """Return the options of `anchor run` that lead to this setup, whatever a model's defaults."""
    rate = [] if setup.exact_frames else ["--fps", f"{setup.fps:g}"]
    options = {
        "--frames" if setup.exact_frames else "--max-frames": setup.max_frames,
        "--max-side": setup.max_side,
        "--video": "native" if setup.as_video else "frames",
        "--audio": setup.sound,
        "--clock": setup.clock,
        "--chunk-seconds": setup.chunk_seconds,
        "--chunk-from": setup.chunk_from,
    }
    stated = (str(word) for pair in options.items() if pair[1] is not None for word in pair)
    switches = ["--guided" if setup.guided else "--no-guided", *["--key-frames"] * setup.key_frames]
    return [*rate, *stated, *switches]
