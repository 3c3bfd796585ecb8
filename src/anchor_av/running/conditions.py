"""Conditions: each a pure change to what is shown."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from anchor_av.core.digests import seed_of
from anchor_av.core.errors import SetupError
from anchor_av.core.items import Item
from anchor_av.core.references import Reference, reference_of
from anchor_av.core.settings import Rules
from anchor_av.core.views import Example, Mask, Region, Soundtrack, View
from anchor_av.running.changes import MediaChange
from anchor_av.running.sources import ItemMedia, Library
from anchor_av.user_code import names_code, own_function


@dataclass
class ConditionInput:
    """What a condition has to work with."""

    item: Item
    source: ItemMedia
    library: Library
    run_seed: int
    # Whether its subtitles stand for its sound, so that it needs no track.
    subtitled: bool = False
    # Other items' media, where a change brings that in.
    donor: ItemMedia | None = None
    example: tuple[Item, ItemMedia] | None = None

    @property
    def seed(self) -> int:
        """The same for every model, and whatever the item is called."""
        return seed_of(self.run_seed, self.source.digest, self.source.window)

    @cached_property
    def reference(self) -> Reference:
        # Not the run's rules: a change of scoring must not change what was shown.
        return reference_of(self.item, self.source.window, Rules())

    @property
    def audible(self) -> bool:
        return self.subtitled or self.library.is_audible(self.source)


# None means that the item lacks the cue which the change is about.
Change = Callable[[View, ConditionInput], View | None]


@dataclass(frozen=True)
class Condition:
    changes: tuple[Change, ...]
    # The conditions that this one's effect is measured from.
    against: tuple[str, ...] = ("full",)
    # False where the evidence is drawn, marked or isolated, or time is rearranged.
    groundable: bool = False
    about_sound: bool = False
    # What a model gets in place of the sound, even if it could hear.
    words: Literal["transcript", "subtitles"] | None = None

    @property
    def shows_pictures(self) -> bool:
        return _without_pictures not in self.changes

    @property
    def plays_sound(self) -> bool:
        return _without_sound not in self.changes

    def apply(self, scene: ConditionInput) -> tuple[View, bool]:
        """Return the view, and whether the item had every cue.

        A change that finds none does nothing.
        """
        view, has_cue = scene.source.view, True
        if scene.subtitled:
            view = _edit(view, sound=True)
        for change in self.changes:
            changed = change(view, scene)
            view, has_cue = changed or view, has_cue and changed is not None
        altered = view.mask or view.soundtrack or not self.plays_sound
        # A spoken question would go with the sound.
        return view, has_cue and not (scene.item.question_in_media and altered)


def _edit(view: View, **fields: object) -> View:
    return view.model_copy(update=fields)


def _needs_sound(view: View, scene: ConditionInput) -> View | None:
    return view if scene.audible else None


def _needs_subtitles(view: View, scene: ConditionInput) -> View | None:
    start, end = view.window
    return view if any(s.start < end and s.end > start for s in scene.source.subtitles) else None


def _without_sound(view: View, scene: ConditionInput) -> View:
    return _edit(view, sound=False)


def _without_pictures(view: View, scene: ConditionInput) -> View:
    return _edit(view, pictures=False)


def _needs_pictures(view: View, scene: ConditionInput) -> View | None:
    return view if view.pictures else None


def _regions(reference: Reference, *, whole_frames: bool) -> tuple[Region, ...]:
    reach = reference.rules.box_seconds
    regions = [
        Region(spans=step.spans, boxes=step.boxes, reach=reach)
        for step in reference.steps
        if step.boxes or (whole_frames and step.cue == "visual" and step.spans)
    ]
    if reference.loose_boxes:
        regions.append(Region(boxes=reference.loose_boxes, reach=reach))
    return tuple(regions)


def _outline(view: View, scene: ConditionInput) -> View | None:
    regions = _regions(scene.reference, whole_frames=False)
    return _edit(view, outlines=regions) if regions and view.pictures else None


def _scatter(view: View, scene: ConditionInput) -> View | None:
    return _edit(view, scatter_seed=scene.seed) if view.outlines else None


def _shuffle(view: View, scene: ConditionInput) -> View | None:
    return _edit(view, shuffle_seed=scene.seed) if scene.source.info.kind == "video" else None


def _shift(view: View, scene: ConditionInput) -> View | None:
    # By half the clip, wrapping round: as far as every sound can be from its picture.
    start, end = view.window
    own = Soundtrack(digest=scene.source.digest, window=view.window, offset=(end - start) / 2)
    return _edit(view, soundtrack=own) if scene.audible else None


def _swap(view: View, scene: ConditionInput) -> View | None:
    if scene.audible:
        scene.donor = scene.library.donor(scene.item, scene.source, scene.seed)
    if scene.donor is None:
        return None
    return _edit(view, soundtrack=Soundtrack(digest=scene.donor.digest, window=scene.donor.window))


def _one_shot(same_template: bool) -> Change:
    def change(view: View, scene: ConditionInput) -> View | None:
        scene.example = scene.library.example(
            scene.item, scene.source, scene.seed, same_template=same_template
        )
        if scene.example is None:
            return None
        item, source = scene.example
        example = Example(
            digest=source.digest,
            window=source.window,
            question=None if item.question_in_media else item.question,
            options=item.options,
            answer=item.answer or "",
        )
        return _edit(view, example=example)

    return change


def _mask(keep: bool) -> Change:
    def change(view: View, scene: ConditionInput) -> View | None:
        regions = _regions(scene.reference, whole_frames=True) if view.pictures else ()
        sound = tuple(scene.reference.spans("audio")) if view.sound else ()
        mask = Mask(regions=regions, sound=sound, keep=keep)
        return _edit(view, mask=mask) if regions or sound else None

    return change


_SILENCED = (_needs_sound, _without_sound)
_UNSEEN = (_needs_sound, _needs_pictures, _without_pictures)
CONDITIONS = {
    "full": Condition((), against=(), groundable=True),
    "boxes": Condition((_outline,), against=("full", "random-boxes")),
    "boxes-no-audio": Condition((_outline, *_SILENCED), against=("boxes",), about_sound=True),
    "no-audio": Condition(_SILENCED, groundable=True, about_sound=True),
    "audio-only": Condition(_UNSEEN, groundable=True, about_sound=True),
    "random-boxes": Condition((_outline, _scatter)),
    "blind": Condition((_without_pictures, _without_sound)),
    "transcript-only": Condition(
        (_needs_sound, _without_pictures), groundable=True, about_sound=True, words="transcript"
    ),
    "frames-subtitles": Condition(
        (_needs_subtitles,), against=("no-audio",), groundable=True, words="subtitles"
    ),
    "shuffled-frames": Condition((_shuffle,)),
    "shifted-audio": Condition((_shift,), about_sound=True),
    "swapped-audio": Condition((_swap,), about_sound=True),
    "evidence-masked": Condition((_mask(keep=False),)),
    "evidence-only": Condition((_mask(keep=True),)),
    "one-shot": Condition((_one_shot(same_template=True),)),
    "one-shot-other": Condition((_one_shot(same_template=False),)),
}
# Nothing is known of what a user's function does, so citations under it are not scored.
_OWN = Condition(())
# ANCHOR's five, in the order and under the headings of its table.
CUE_REMOVAL = {
    "boxes": "Full cues",
    "boxes-no-audio": "No audio",
    "full": "No boxes",
    "no-audio": "No audio, no boxes",
    "audio-only": "Audio only",
}
# JointAVBench's names for its settings, and presets.
_SHORTHAND = {
    "av": ["full"],
    "v": ["no-audio"],
    "a": ["audio-only"],
    "vt": ["frames-subtitles"],
    "modalities": ["full", "no-audio", "audio-only"],
    "cue-removal": list(CUE_REMOVAL),
}


def condition_named(name: str) -> Condition:
    """Return a built-in condition, or else what is known of one that is a user's function."""
    return CONDITIONS.get(name, _OWN)


def expand(names: Iterable[str]) -> list[str]:
    """Return condition names, each once, with shorthand spelt out."""
    expanded = [one for name in names for one in _SHORTHAND.get(name, [name])]
    for name in expanded:
        if name not in CONDITIONS:
            raise SetupError(
                f"Unknown condition {name!r}. Choose from {', '.join(CONDITIONS)}, "
                f"or the shorthand {', '.join(_SHORTHAND)}, or give a function as FILE.py:NAME."
            )
    return list(dict.fromkeys(expanded))


def read_conditions(given: Iterable[object]) -> dict[str, MediaChange | None]:
    """Return the conditions by name, each with its function if it is one. By default `full`."""
    found: dict[str, MediaChange | None] = {}
    for one in given:
        if isinstance(one, str) and not names_code(one):
            found |= dict.fromkeys(expand([one]))
            continue
        change = MediaChange(*own_function(one, "condition", "frames, sound"))
        if not change.name.isidentifier():
            raise SetupError("A condition needs a name for the tables. Write it with `def`.")
        if change.name in (*CONDITIONS, *_SHORTHAND, *found):
            raise SetupError(f"There is a condition named {change.name} already. Rename yours.")
        found[change.name] = change
    return found or {"full": None}
