"""Working out the settings for one model, and refusing what it cannot take."""

from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.core.results import Arm, Setup
from anchor_av.core.settings import Delivery, Settings
from anchor_av.models.base import Model
from anchor_av.running.conditions import CONDITIONS


def delivery(model: Model, settings: Settings, condition: str) -> Delivery:
    """How sound reaches this model."""
    hears = "audio" in model.profile.inputs
    if settings.audio == "none" and CONDITIONS[condition].about_sound:
        raise SetupError(f"The condition {condition} is about sound. Leave out --audio none.")
    if CONDITIONS[condition].words_only:
        return "subtitles" if settings.audio == "subtitles" else "transcript"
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
    if not CONDITIONS[condition].plays_sound:
        transcriber = None
    return Arm(
        model=model.name,
        condition=condition,
        repeats=settings.repeats or protocol.repeats,
        seed=settings.seed,
        setup=work_out(model, sound, settings, protocol, transcriber),
        overrides=settings.overrides,
        transcriber=transcriber.name if transcriber and sound == "transcript" else None,
    )


def work_out(
    model: Model, sound: Delivery, settings: Settings, protocol: Protocol, transcriber: Model | None
) -> Setup:
    profile = model.profile
    frames = settings.max_frames or profile.default_frames or protocol.max_frames
    chunk_seconds, clock = settings.chunk_seconds or 120, settings.clock
    if sound == "native":
        chunk_seconds = min(chunk_seconds, profile.max_sound_seconds or chunk_seconds)
    if clock == "auto":
        # A recording has its own clock, which starts at zero whatever the prompt says.
        clock = "segment" if sound == "native" else "media"
    return Setup(
        identity=dict(profile.identity),
        guided=profile.guided,
        sound=sound,
        transcriber=(
            dict(transcriber.profile.identity) if transcriber and sound == "transcript" else None
        ),
        fps=settings.fps or protocol.fps,
        max_frames=min(frames, model.config.max_images or frames),
        max_side=settings.max_side,
        chunk_seconds=chunk_seconds,
        chunk_from=settings.chunk_from,
        clock=clock,
        boxes=model.config.boxes if protocol.asks_boxes else None,
    )
