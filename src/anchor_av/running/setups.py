"""Working out the settings for one model, and refusing what it cannot take."""

from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import Arm, Setup
from anchor_av.core.settings import Delivery, Settings
from anchor_av.models.base import Model
from anchor_av.running.conditions import CONDITIONS

_CHUNK_SECONDS = 120
_LONGEST_VIDEO_CHUNK_SECONDS = 1800


def delivery(model: Model, settings: Settings, condition: str) -> Delivery:
    """How sound reaches this model."""
    hears, words = "audio" in model.profile.inputs, CONDITIONS[condition].words
    if settings.audio == "none" and CONDITIONS[condition].about_sound:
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


def make_arm(
    model: Model, condition: str, settings: Settings, protocol: Protocol, transcriber: Model | None
) -> Arm:
    sound = delivery(model, settings, condition)
    if sound != "transcript" or not CONDITIONS[condition].plays_sound:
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
    frames = settings.max_frames or usual or protocol.max_frames
    clock = protocol.clock if settings.clock == "auto" else settings.clock
    if clock == "auto":
        # A recording has its own clock, which starts at zero whatever the prompt says.
        clock = "segment" if sound == "native" or as_video else "media"
    return Setup(
        identity=dict(profile.identity),
        # Whether a reply is Yes or No at all is what ART measures, so no form decides it unasked.
        guided=profile.guided and (protocol.marking == "outline" or bool(config.guided)),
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
    )


def _takes_video(model: Model, settings: Settings) -> bool:
    able = "video" in model.profile.inputs
    if settings.video == "native" and not able:
        raise SetupError(
            f"{model.name} does not take video files. Use --video frames, or, if it does, "
            'add "video" to its `inputs` in anchor.toml.'
        )
    if settings.video == "auto" and model.profile.may_thin_video:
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
        settings.chunk_seconds or (usual if protocol.chunks else None),
        model.config.max_video_seconds if as_video else None,
        model.profile.max_sound_seconds if sound == "native" else None,
    ]
    return min(filter(None, limits), default=None)
