"""Putting trials to a witness."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from anchor_av.core import spans
from anchor_av.core.digests import digest
from anchor_av.core.errors import MediaError, SetupError
from anchor_av.core.geometry import WHOLE_FRAME
from anchor_av.core.items import Item
from anchor_av.core.protocol import Protocol
from anchor_av.core.requests import Form, Label, Part, Pick, Picture, Prose, Reply, Request, Sound
from anchor_av.core.results import Response, Witness
from anchor_av.core.settings import Settings
from anchor_av.core.views import Paint
from anchor_av.media.pictures import decode_picture, encode_jpeg, painted
from anchor_av.media.reader import FrameSpec, MediaReader, Stretch
from anchor_av.media.sound import encode_wav
from anchor_av.models.base import Model
from anchor_av.parsing.choices import lettered_options
from anchor_av.running.calls import Caller
from anchor_av.running.limits import RequestSize, request_size
from anchor_av.running.prompts import Prompts
from anchor_av.running.sources import ItemMedia, Library
from anchor_av.running.store import Store
from anchor_av.scoring.witness.testimony import (
    MOST_FRAMES,
    Extract,
    ExtractFrame,
    WitnessTrial,
    orders,
)

_PROMPT = "witness"
_SHORT_ANSWER = Prose(32)
_EXTRACTS_REMEMBERED = 32


def witness_of(model: Model, protocol: Protocol, prompts: Prompts) -> Witness:
    """Record how a model will serve as the witness, or refuse if it cannot."""
    if not protocol.asks_evidence:
        raise SetupError(
            f"The protocol {protocol.name} asks for no citations, so a witness has nothing to "
            "look at. Run with --protocol grounded, or leave out --witness."
        )
    if "image" not in model.profile.inputs:
        raise SetupError(f"{model.name} does not take pictures. Name another with --witness.")
    side = _max_side(model)
    return Witness(
        model=model.name,
        key=digest(model.profile.identity, model.profile.guided, prompts.key([_PROMPT]), side),
        hears="audio" in model.profile.inputs,
        max_frames=_max_frames(model),
        max_side=side,
    )


def unasked(trials: Iterable[WitnessTrial], store: Store) -> list[WitnessTrial]:
    """Return one trial for each key that has no delivered reply."""
    statuses, distinct = store.statuses(), {trial.key: trial for trial in trials}
    return [trial for key, trial in distinct.items() if statuses.get(key, "failed") == "failed"]


def ask_witness(
    model: Model,
    witness: Witness,
    trials: Iterable[WitnessTrial],
    *,
    prompts: Prompts,
    caller: Caller,
    media_reader: MediaReader,
) -> None:
    """Ask the trials that have no reply yet, and store each reply as it arrives."""
    store, items = caller.store, caller.store.items()
    library, digests = Library(list(items.values()), {}, media_reader), store.digests()

    @lru_cache(_EXTRACTS_REMEMBERED)
    def media(name: str, extract: Extract, origin: float) -> tuple[Part, ...]:
        source = _source(items[name], library, digests)
        return _parts(source, extract, origin, witness.max_side, media_reader)

    def work(trial: WitnessTrial) -> None:
        try:
            timed = trial.extract.shots or trial.extract.sound
            parts = media(trial.item.id, trial.extract, trial.origin) if timed else ()
        except MediaError as error:
            reply = Reply(status="failed", reason=str(error))
        else:
            request = _question(model, trial, prompts)
            request = replace(request, parts=(*parts, *request.parts), topic=trial.media)
            reply = caller.call(model, request, repeat=trial.repeat)
        store.add_responses({trial.key: Response(reply=reply)})

    caller.run("Asking the witness", [(model, trial) for trial in unasked(trials, store)], work)


def trial_size(model: Model, trial: WitnessTrial, prompts: Prompts) -> RequestSize:
    """Return what a trial would send, with its frames taken to be 16 by 9."""
    load, side = request_size(_question(model, trial, prompts)), _max_side(model)
    load.pictures, load.picture_size = len(trial.extract.shots), (side, side * 9 // 16)
    load.sound_seconds = spans.length(trial.extract.sound)
    return load


def stand_in_trials(item: Item, model: Model) -> list[WitnessTrial]:
    """Return as many trials as a reply to this item can need, each with as many frames."""
    shots = (ExtractFrame(seconds=0, kept=()),) * _max_frames(model)
    extracts = (Extract(shots=shots), Extract(shots=shots), Extract())
    return [
        WitnessTrial(offered, "", extract, "", 0, "", repeat)
        for extract in extracts
        for offered, repeat in orders(item)
    ]


def _max_side(model: Model) -> int:
    usual = Settings().max_side
    return min(usual, model.config.max_image_side or usual)


def _max_frames(model: Model) -> int:
    return min(MOST_FRAMES, model.config.max_images or MOST_FRAMES)


def _question(model: Model, trial: WitnessTrial, prompts: Prompts) -> Request:
    """Return a trial's request, without its pictures and sound.

    It has none of the reply's words.
    """
    options, guided = lettered_options(trial.item.options), model.profile.guided
    lines = [
        {"start": line.start - trial.origin, "end": line.end - trial.origin, "text": line.text}
        for line in trial.extract.lines
    ]
    text = prompts.render(
        _PROMPT,
        question=trial.item.question,
        options=options,
        media=bool(trial.extract.shots or trial.extract.sound),
        transcript=lines,
        guided=guided,
    )
    form: Form = (Label("Final Answer: "), Pick(options) if options else _SHORT_ANSWER)
    return Request((text,), form if guided else ())


def _source(item: Item, library: Library, digests: Mapping[str, str]) -> ItemMedia:
    source = library.source(item)
    if isinstance(source, MediaError):
        raise MediaError(str(source))
    if digests.get(item.id, source.digest) != source.digest:
        raise MediaError(f"{item.media} has changed since the run. Put the original back.")
    return source


def _parts(
    source: ItemMedia, extract: Extract, origin: float, max_side: int, media_reader: MediaReader
) -> tuple[Part, ...]:
    parts: list[Part] = []
    if extract.shots and source.info.size:
        moments = tuple(shot.seconds for shot in extract.shots)
        spec, stretch = (
            FrameSpec(source.path, source.digest, max_side),
            Stretch(source.window, moments),
        )
        for shot, still in zip(extract.shots, media_reader.stills(spec, stretch), strict=True):
            jpeg, seconds = still.jpeg, round(shot.seconds - origin, 2)
            if WHOLE_FRAME not in shot.kept:
                jpeg = encode_jpeg(
                    painted(decode_picture(jpeg), Paint(kept=shot.kept, hidden=shot.hidden))
                )
            parts += [f"Frame at {seconds}s:"] if source.info.kind == "video" else []
            parts.append(Picture(jpeg, seconds))
    for start, end in extract.sound if source.info.has_sound else ():
        parts.append(f"Sound from {round(start - origin, 2)}s to {round(end - origin, 2)}s:")
        parts.append(Sound(encode_wav(media_reader.sound(source.path, source.digest, start, end))))
    return tuple(parts)
