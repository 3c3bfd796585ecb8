"""The published clean-up of labels. It is applied to what is read, never to the files."""

from anchor_av.driving.vocabulary import EVENTS
from anchor_av.formats.values import plain_name

_EVENTS = {plain_name(event): event for event in EVENTS} | {
    "leftroadsideparking": "Roadside parking",
    "parallelparking": "Roadside parking",
    "cones": "Partially occupied lane",
}


def clean_context(dimension: str, value: str | None) -> str | None:
    """The value of a dimension that the file names, even if it leaves it empty."""
    if dimension == "scenario" and value:
        return " ".join(value.replace(",", " ").split()) or None
    return value or ("Fair" if dimension == "weather" else None)


def clean_event(name: str) -> str | None:
    """The event's name in the vocabulary. None if it is no event."""
    return _EVENTS.get(plain_name(name))
