"""Cut videos into scenes, and caption each scene's picture and sound apart."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from anchor_av.benchmarks.jointavbench import PROTOCOL
from anchor_av.benchmarks.jointavbench.build.records import (
    Film,
    QuestionOptions,
    Scene,
    Sense,
    Utterance,
    line_with,
    plain,
)
from anchor_av.benchmarks.jointavbench.build.roles import (
    ReplyField,
    RoleClient,
    is_nothing,
    read_records,
)
from anchor_av.building.pipeline import BlockedError, Pipeline, RejectedError, refuses, source_of
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item, Line
from anchor_av.core.requests import Part
from anchor_av.core.results import Setup
from anchor_av.core.settings import Delivery, Settings
from anchor_av.core.spans import Span
from anchor_av.formats.locate import videos_at
from anchor_av.media.pictures import decode_picture
from anchor_av.media.probe import content_digest, probe
from anchor_av.media.reader import FrameSpec, MediaReader, Stretch
from anchor_av.media.scenes import scene_cuts
from anchor_av.models.base import Model
from anchor_av.running.audio import Listener
from anchor_av.running.conversation import Conversation, RequestContext
from anchor_av.running.planning import Task
from anchor_av.running.presenting import Presenter
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import Library

# The paper's sampling for its visual captions.
_CAPTIONING = replace(PROTOCOL, fps=1, max_frames=128)
_CAPTION = ReplyField("Caption", tokens=64)
_VOICE = (ReplyField("Words"), ReplyField("Emotion", tokens=8), ReplyField("Speaker", tokens=12))
_PARTS = (ReplyField("Music"), ReplyField("Events"))
_NO_EMOTION = ("neutral", "none", "unknown", "unclear")
_MOST_REPEATS = 2


class Captioner:
    """Each method is the work of one stage."""

    def __init__(self, pipeline: Pipeline, transcriber: Model, settings: Settings) -> None:
        self._pipeline = pipeline
        self._settings = settings
        self._listener = Listener(
            pipeline.caller, {transcriber.name: transcriber}, pipeline.media_reader
        )
        self._transcriber = transcriber
        self._presenter = Presenter(self._listener, pipeline.caller.store.scratch)

    def transcribe(self, film: Film) -> Film:
        # As a whole, so that no sentence is cut. A line goes to the scene that has its middle.
        task = self._task(self._transcriber, film.media, film.span(film.whole), "transcript")
        lines = _without_loops(self._listener.hear(task, task.view.window).transcript)

        def spoken(scene: Scene) -> Scene:
            own = (line for line in lines if scene.start <= (line.start + line.end) / 2 < scene.end)
            return scene.model_copy(update={"speech": tuple(own)})

        return film.model_copy(update={"scenes": tuple(map(spoken, film.scenes))})

    def watch(self, client: RoleClient, scene: Scene) -> Scene:
        task = self._task(client.model, scene.media, (scene.start, scene.end), "none")
        media, lead = self._present(client, task)
        prompt = f"{lead}\n\n{client.text('visual')}"
        return scene.model_copy(update={"visual": client.ask(prompt, [_CAPTION], prose, media)})

    def listen(self, client: RoleClient, scene: Scene) -> Scene:
        # Silence is not sent, since a model would find something in it.
        task = self._task(client.model, scene.media, (scene.start, scene.end), "native")
        sounds, voices = "", []
        if self._presenter.present(task, task.view.window).hearing.audible:
            media, lead = self._present(client, task)
            sounds = client.ask(f"{lead}\n\n{client.text('sounds')}", [_CAPTION], prose, media)
            if scene.speech:
                voices = client.ask(f"{lead}\n\n{client.text('voices')}", _VOICE, _voices, media)
        sounds = "" if is_nothing(sounds) else sounds
        traits = refined(voices, scene.speech)
        return scene.model_copy(update={"sounds": sounds, "vocal_traits": traits})

    def _task(self, model: Model, media: str, window: Span, sound: Delivery) -> Task:
        item = Item(id="scene", media=media, segment=window, question="(a caption)")
        source = source_of(Library([item], {}, self._pipeline.media_reader), item)
        view = source.view.model_copy(update={"pictures": sound == "none"})
        return Task(
            item, model.name, setup_of(model, self._settings, sound), "", source, source, view
        )

    def _present(self, client: RoleClient, task: Task) -> tuple[list[Part], str]:
        caller, prompts = self._pipeline.caller, self._pipeline.prompts
        means = RequestContext(
            _CAPTIONING, prompts, self._presenter, lambda r: caller.call(client.model, r)
        )
        return Conversation(task, means).present(task.view.window)


def setup_of(model: Model, settings: Settings, sound: Delivery) -> Setup:
    """Return how a scene reaches a model: its picture if `sound` is none, and else its
    sound alone.
    """
    video = settings.video if sound == "none" else "frames"
    own = settings.model_copy(update={"audio": sound, "video": video, "clock": "segment"})
    setup = make_arm(model, "full", own, _CAPTIONING, None).setup
    assert setup is not None
    return setup


def separate(client: RoleClient, scene: Scene) -> Scene:
    """Return the description of a scene's sounds as music and sound events. Either may be empty."""
    if "sound" in scene.blocked:
        return scene
    music = events = ""
    if scene.sounds:
        prompt = client.text("separate", sounds=scene.sounds)
        parts = client.ask(prompt, _PARTS, lambda text: read_records(text, _PARTS))[-1]
        music, events = ("" if is_nothing(parts[f.name]) else parts[f.name] for f in _PARTS)
    return scene.model_copy(update={"music": music, "sound_event": events})


def or_gap(
    sense: Sense, work: Callable[[RoleClient, Scene], Scene], client: RoleClient, scene: Scene
) -> Scene:
    # A blocked caption will never come, so the film goes on without it.
    try:
        return work(client, scene)
    except BlockedError:
        return scene.model_copy(update={"blocked": (*scene.blocked, sense)})


def refined(voices: Iterable[Mapping[str, str]], lines: Sequence[Line]) -> tuple[Utterance, ...]:
    """Return those with an emotion that the transcript has too, in its words and at its times."""
    found: dict[Line, Utterance] = {}
    for voice in voices:
        line = line_with(voice["Words"], [line for line in lines if line not in found])
        if line and _is_emotion(voice["Emotion"]):
            found[line] = Utterance(
                **line.model_dump(), emotion=voice["Emotion"], speaker=voice["Speaker"]
            )
    return tuple(found[line] for line in lines if line in found)


def prose(text: str) -> str | None:
    """Return a reply that is one text, with or without its label. A refusal is none."""
    label, _, rest = text.partition(":")
    labelled = plain(label) in ("caption", "synopsis")
    words = " ".join((rest.lstrip("*") if labelled else text).split())
    return words if words and not refuses(words) else None


def _is_emotion(text: str) -> bool:
    return not is_nothing(text) and plain(text).partition(" ")[0] not in _NO_EMOTION


def _voices(text: str) -> list[dict[str, str]] | None:
    return [] if is_nothing(text) else read_records(text, _VOICE)


def _without_loops(lines: Iterable[Line]) -> list[Line]:
    # A transcriber that has lost its way says one line again and again.
    runs = (list(run) for _, run in groupby(lines, lambda line: plain(line.text)))
    return [line for run in runs if len(run) <= _MOST_REPEATS for line in run if line.text]


# From a video to its scenes: cuts, then neighbouring shots of like colours joined. The paper merged
# by a learned likeness, with code and thresholds that are not published. Colours need no model, and
# shots from one place under one light share them.

_SAMPLED_AT = (0.1, 0.5, 0.9)
_SAMPLE_SIDE = 96
_LEVELS = 8


def find_scenes(film: Film, options: QuestionOptions, media_reader: MediaReader) -> Film:
    """Return the film with scenes that cover it end to end.

    Raises `MediaError` if it is no video.
    """
    path = Path(film.media)
    spec, duration = FrameSpec(path, content_digest(path), _SAMPLE_SIDE), probe(path).duration
    # The detector leaves the last shot as short as it is.
    cuts = [
        cut
        for cut in scene_cuts(path, spec.digest, options.min_scene_seconds)
        if 0 < cut <= duration - options.min_scene_seconds
    ]
    shots = list(pairwise([0.0, *cuts, duration]))
    merged = _merged(shots, [_colours(spec, shot, media_reader) for shot in shots], options)
    spans = [part for span in merged for part in _divided(span, options.max_scene_seconds)]
    scenes = (
        Scene(
            video=film.id,
            media=film.media,
            number=number,
            scenes_in_video=len(spans),
            start=start,
            end=end,
            cuts=tuple(cut for cut in cuts if start < cut < end),
        )
        for number, (start, end) in enumerate(spans)
    )
    return film.model_copy(update={"scenes": tuple(scenes)})


def _colours(spec: FrameSpec, shot: Span, media_reader: MediaReader) -> NDArray[np.float64]:
    """Return the share of the shot's pixels in each cell of a coarse colour cube."""
    moments = tuple(shot[0] + share * (shot[1] - shot[0]) for share in _SAMPLED_AT)
    stills = media_reader.stills(spec, Stretch(shot, moments))
    pixels = np.concatenate([decode_picture(still.jpeg).reshape(-1, 3) for still in stills])
    cells = (pixels // (256 // _LEVELS)) @ np.array([_LEVELS**2, _LEVELS, 1])
    return np.bincount(cells, minlength=_LEVELS**3) / len(cells)


def _merged(
    shots: Sequence[Span], colours: Sequence[NDArray[np.float64]], options: QuestionOptions
) -> list[Span]:
    scenes = [shots[0]]
    for shot, (before, own) in zip(shots[1:], pairwise(colours), strict=True):
        alike = round(float(np.minimum(before, own).sum()), 6) > options.merge_similarity
        if alike and shot[1] - scenes[-1][0] <= options.max_scene_seconds:
            scenes[-1] = (scenes[-1][0], shot[1])
        else:
            scenes.append(shot)
    return scenes


def _divided(span: Span, longest: float) -> Iterator[Span]:
    # One caption cannot hold an hour without a cut.
    start, end = span
    parts = math.ceil((end - start) / longest)
    inner = (round(start + index * (end - start) / parts, 3) for index in range(1, parts))
    return pairwise([start, *inner, end])


def list_films(videos: Iterable[str | Path]) -> list[Film]:
    """Return files as they are given, and a folder's videos in order of name, at any depth."""
    paths = dict.fromkeys(path.absolute() for given in videos for path in videos_at(Path(given)))
    if not paths:
        raise SetupError("Name at least one video, or a folder of them.")
    films: dict[str, Film] = {}
    for path in paths:
        name, number = path.stem.strip(), 1
        while not name or name in films:
            number += 1
            name = f"{path.stem.strip()}-{number}"
        films[name] = Film(id=name, media=str(path))
    return list(films.values())


class Copies:
    """Refuses a file with the bytes of an earlier one, which would pass for another film."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}

    def __call__(self, film: Film) -> Film:
        if (first := self._first.setdefault(content_digest(film.media), film.id)) != film.id:
            raise RejectedError(f"It is a copy of another video: {first}.")
        return film
