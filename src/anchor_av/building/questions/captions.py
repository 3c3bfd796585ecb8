"""Five captions a scene. The picture is described without sound, and the sound without picture."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import groupby

from anchor_av.building.questions.desk import Desk
from anchor_av.building.questions.fields import Field, is_nothing, read_records
from anchor_av.building.questions.quotes import line_with, plain
from anchor_av.building.questions.records import Film, Scene, Sense, Utterance
from anchor_av.building.replies import refuses
from anchor_av.building.workshop import BlockedError, Workshop, source_of
from anchor_av.core.items import Item, Line
from anchor_av.core.requests import Part
from anchor_av.core.results import Setup
from anchor_av.core.settings import Delivery, Settings
from anchor_av.core.spans import Span
from anchor_av.models.base import Model
from anchor_av.protocols.jointavbench import JOINTAVBENCH
from anchor_av.running.exchange import Exchange, Means
from anchor_av.running.listening import Listener
from anchor_av.running.planning import Task
from anchor_av.running.presenting import Presenter
from anchor_av.running.setups import make_arm
from anchor_av.running.sources import Library

# The paper's sampling for its visual captions.
_CAPTIONING = replace(JOINTAVBENCH, fps=1, max_frames=128)
_CAPTION = Field("Caption", tokens=64)
_VOICE = (Field("Words"), Field("Emotion", tokens=8), Field("Speaker", tokens=12))
_PARTS = (Field("Music"), Field("Events"))
_NO_EMOTION = ("neutral", "none", "unknown", "unclear")
_MOST_REPEATS = 2


class Captioner:
    """Each method is the work of one stage."""

    def __init__(self, workshop: Workshop, transcriber: Model, settings: Settings) -> None:
        self._workshop = workshop
        self._settings = settings
        self._listener = Listener(
            workshop.caller, {transcriber.name: transcriber}, workshop.footage
        )
        self._transcriber = transcriber
        self._presenter = Presenter(self._listener, workshop.caller.store.scratch)

    def transcribe(self, film: Film) -> Film:
        """As a whole, so that no sentence is cut. A line goes to the scene that has its middle."""
        task = self._task(self._transcriber, film.media, film.span(film.whole), "transcript")
        lines = _without_loops(self._listener.hear(task, task.view.window).transcript)

        def spoken(scene: Scene) -> Scene:
            own = (line for line in lines if scene.start <= (line.start + line.end) / 2 < scene.end)
            return scene.model_copy(update={"speech": tuple(own)})

        return film.model_copy(update={"scenes": tuple(map(spoken, film.scenes))})

    def watch(self, desk: Desk, scene: Scene) -> Scene:
        task = self._task(desk.model, scene.media, (scene.start, scene.end), "none")
        media, lead = self._present(desk, task)
        prompt = f"{lead}\n\n{desk.text('visual')}"
        return scene.model_copy(update={"visual": desk.ask(prompt, [_CAPTION], prose, media)})

    def listen(self, desk: Desk, scene: Scene) -> Scene:
        """Silence is not sent, since a model would find something in it."""
        task = self._task(desk.model, scene.media, (scene.start, scene.end), "native")
        sounds, voices = "", []
        if self._presenter.present(task, task.view.window).hearing.audible:
            media, lead = self._present(desk, task)
            sounds = desk.ask(f"{lead}\n\n{desk.text('sounds')}", [_CAPTION], prose, media)
            if scene.speech:
                voices = desk.ask(f"{lead}\n\n{desk.text('voices')}", _VOICE, _voices, media)
        sounds = "" if is_nothing(sounds) else sounds
        traits = refined(voices, scene.speech)
        return scene.model_copy(update={"sounds": sounds, "vocal_traits": traits})

    def _task(self, model: Model, media: str, window: Span, sound: Delivery) -> Task:
        item = Item(id="scene", media=media, segment=window, question="(a caption)")
        source = source_of(Library([item], {}, self._workshop.footage), item)
        view = source.view.model_copy(update={"pictures": sound == "none"})
        return Task(
            item, model.name, setup_of(model, self._settings, sound), "", source, source, view
        )

    def _present(self, desk: Desk, task: Task) -> tuple[list[Part], str]:
        caller, prompts = self._workshop.caller, self._workshop.prompts
        means = Means(_CAPTIONING, prompts, self._presenter, lambda r: caller.call(desk.model, r))
        return Exchange(task, means).present(task.view.window)


def setup_of(model: Model, settings: Settings, sound: Delivery) -> Setup:
    """How a scene reaches a model: its picture if `sound` is none, and else its sound alone."""
    video = settings.video if sound == "none" else "frames"
    own = settings.model_copy(update={"audio": sound, "video": video, "clock": "segment"})
    setup = make_arm(model, "full", own, _CAPTIONING, None).setup
    assert setup is not None
    return setup


def separate(desk: Desk, scene: Scene) -> Scene:
    """The description of a scene's sounds as music and sound events. Either may be empty."""
    if "sound" in scene.blocked:
        return scene
    music = events = ""
    if scene.sounds:
        prompt = desk.text("separate", sounds=scene.sounds)
        parts = desk.ask(prompt, _PARTS, lambda text: read_records(text, _PARTS))[-1]
        music, events = ("" if is_nothing(parts[f.name]) else parts[f.name] for f in _PARTS)
    return scene.model_copy(update={"music": music, "sound_event": events})


def or_gap(sense: Sense, work: Callable[[Desk, Scene], Scene], desk: Desk, scene: Scene) -> Scene:
    """A blocked caption will never come, so the film goes on without it."""
    try:
        return work(desk, scene)
    except BlockedError:
        return scene.model_copy(update={"blocked": (*scene.blocked, sense)})


def refined(voices: Iterable[Mapping[str, str]], lines: Sequence[Line]) -> tuple[Utterance, ...]:
    """Those with an emotion that the transcript has too, in its words and at its times."""
    found: dict[Line, Utterance] = {}
    for voice in voices:
        line = line_with(voice["Words"], [line for line in lines if line not in found])
        if line and _is_emotion(voice["Emotion"]):
            found[line] = Utterance(
                **line.model_dump(), emotion=voice["Emotion"], speaker=voice["Speaker"]
            )
    return tuple(found[line] for line in lines if line in found)


def prose(text: str) -> str | None:
    """A reply that is one text, with or without its label. A refusal is none."""
    label, _, rest = text.partition(":")
    labelled = plain(label) in ("caption", "synopsis")
    words = " ".join((rest.lstrip("*") if labelled else text).split())
    return words if words and not refuses(words) else None


def _is_emotion(text: str) -> bool:
    return not is_nothing(text) and plain(text).partition(" ")[0] not in _NO_EMOTION


def _voices(text: str) -> list[dict[str, str]] | None:
    return [] if is_nothing(text) else read_records(text, _VOICE)


def _without_loops(lines: Iterable[Line]) -> list[Line]:
    """A transcriber that has lost its way says one line again and again."""
    runs = (list(run) for _, run in groupby(lines, lambda line: plain(line.text)))
    return [line for run in runs if len(run) <= _MOST_REPEATS for line in run if line.text]
