"""The labels of the data set, and how free text is mapped on to them.

Cues are whole words: `crosswalk` is not crossing, and `covered` is not red.
"""

import re
from collections.abc import Iterable, Mapping

VEHICLE, VULNERABLE_USER = "vehicle", "vulnerable user"
TRAFFIC_CONTROL, OBSTACLE = "traffic control", "obstacle"
OTHER_TYPE = "Other"
UNKNOWN = "Unknown"

CATEGORIES: dict[str, tuple[str, ...]] = {
    VEHICLE: ("Car", "Truck", "Bus", "Emergency vehicle", "Construction vehicle", "School bus"),
    VULNERABLE_USER: ("Pedestrian", "Cyclist", "Motorcyclist", "Scooter rider"),
    TRAFFIC_CONTROL: (
        "Traffic light", "Sign", "Stop line", "Cross walk", "Bump", "Temporary control",
    ),
    OBSTACLE: ("Object", "Animal"),
}  # fmt: skip
TYPES = (*(name for names in CATEGORIES.values() for name in names), OTHER_TYPE)
ATTRIBUTES = ("location", "intention", "state", "content")

# The scenario is open: these are the values that are known to occur.
CONTEXT: dict[str, tuple[str, ...]] = {
    "weather": ("Sunny", "Cloudy", "Rainy", "Fog", "Fair"),
    "daytime": ("Day", "Night"),
    "visibility": ("Clear", "Reduced", "Limited", "Poor"),
    "scenario": (
        "Urban", "Urban Residential", "Urban Highway", "Suburban", "Suburban Residential",
        "Suburban Highway", "Rural Residential", "Rural Highway", "Parking Lot",
    ),
    "road": ("Mid-block", "Intersection", "Diverge", "Merge", "Roundabout"),
}  # fmt: skip
EVENTS = (
    "Roadside parking", "Construction", "Lane guiding", "Lane closure", "Partially occupied lane",
    "Road closure", "Accident", "Traffic signal malfunction", "Traffic jam",
)  # fmt: skip
LONGITUDINAL_ACTIONS = ("cruise", "accelerate", "decelerate", "stop")
LATERAL_ACTIONS = (
    "keep lane", "turn left", "turn right", "lane change left", "lane change right", "nudge left",
    "nudge right", "pull out", "pull over", "bypass/overtake",
)  # fmt: skip
EGO_LATERAL = (
    "LANE_KEEPING", "LEFT_TURN", "RIGHT_TURN", "LEFT_LANE_CHANGE", "RIGHT_LANE_CHANGE",
    "LEFT_NUDGE", "RIGHT_NUDGE", "PULL_OUT", "PULL_OVER", "LANE_BORROWING",
)  # fmt: skip
COMMON_BEHAVIOURS = ("cruising", "stopping", "parking", "crossing")
MAIN_CONTENTS = ("red", "green", "yellow", "stop")

_WORD = re.compile(r"[^\W_]+")


def words(text: str) -> str:
    """Lower-case words, one space apart."""
    return " ".join(_WORD.findall(text.casefold()))


def cue(pattern: str) -> re.Pattern[str]:
    """A pattern for whole `words`, in which `~` stands for the ending of a verb."""
    return re.compile(r"\b(?:{})\b".format(pattern.replace("~", "(?:e|es|s|ed|ing)?")))


_BEHAVIOURS = {
    "turn left": cue("turn~ (?:to )?(?:the )?left|left (?:hand )?turn~|u ?turn~"),
    "turn right": cue("turn~ (?:to )?(?:the )?right|right (?:hand )?turn~"),
    "lane change": cue(
        r"lane chang~|chang~ (?:\w+ ){0,3}lanes?|borrow~|merg~|nudg~|pull~ out",
    ),
    "parking": cue("park~"),
    "crossing": cue("cross~"),
    "backing": cue("backing|back~ (?:up|out|in|into)|revers~"),
    "accelerating": cue("accelerat~|acceleration|speed~ up"),
    "decelerating": cue("decelerat~|deceleration|slowing|slow~ down|brak~|yield~|giv~ way"),
    "stopping": cue("stopp?~|stand~|stationary|halt~"),
    "cruising": cue("cruis~|driv~|rid~|(?:walk|runn?)~(?! (?:to|towards?|near|around)\\b)"),
}
_GROUPS = {
    "cruising": "moving",
    "accelerating": "moving",
    "decelerating": "slowing/stopped",
    "stopping": "slowing/stopped",
    "parking": "parked",
    "turn left": "turning/merging",
    "turn right": "turning/merging",
    "lane change": "turning/merging",
    "crossing": "crossing",
}
_CONTENTS = {
    "keep left": cue("keep left"),
    "keep right": cue("keep right"),
    "no turn": cue("no (?:left |right |u )?turns?"),
    "speed limit": cue("speed limit"),
    "lane guiding": cue("lane guid~|lane guidance"),
    "yield": cue("yield"),
    "red": cue("red"),
    "green": cue("green"),
    "yellow": cue("yellow|amber"),
    "stop": cue("stop"),
}
_LANES = {
    "adjacent-same-dir": cue("adjacent|next lane|neighbou?ring"),
    "oncoming": cue("oncoming|opposite|opposing"),
    "cross-street": cue("cross~ (?:street|road|traffic)|intersecting"),
    "roadside": cue("road ?side|curb(?:side)?|kerb|sidewalk|shoulder"),
    "ego-lane": cue("same lane|ego(?: s)? lane"),
}
SIDE = cue("left|right")


def spelled(text: str, labels: Iterable[str]) -> str:
    """The label that `text` is, whatever its case, spaces and punctuation; else `text`."""
    key = _letters(text)
    return next((label for label in labels if _letters(label) == key), text)


def same_label(first: str, second: str) -> bool:
    """Equal but for case, spaces and punctuation. Nothing equals an empty label."""
    return _letters(first) == _letters(second) != ""


def fine_type(text: str) -> str:
    """One of the 19 types."""
    name = spelled(text, TYPES)
    return name if name in TYPES else OTHER_TYPE


def category_of(type_name: str) -> str | None:
    """None for Other, which occurs in several categories."""
    name = fine_type(type_name)
    return next((category for category, names in CATEGORIES.items() if name in names), None)


def attributes_of(type_name: str) -> tuple[str, ...]:
    """The attributes that a chain gives for this type, in order."""
    category = category_of(type_name)
    if category == TRAFFIC_CONTROL:
        return ("content",) if fine_type(type_name) in ("Traffic light", "Sign") else ()
    return ("location",) if category == OBSTACLE else ("location", "intention", "state")


def is_rare(value: str | None) -> bool:
    """Whether a state or intention is given, and is not one of the four commonest."""
    return words(value or "") not in ("", *COMMON_BEHAVIOURS)


def behaviour_label(text: str | None) -> str:
    """A state or intention as one of 11 labels."""
    return _first(_BEHAVIOURS, text) or "other"


def behaviour_group(text: str | None) -> str:
    """A state or intention as one of 6 coarse groups."""
    return _GROUPS.get(behaviour_label(text), "other")


def content_label(text: str | None) -> str:
    """What a light or sign says, as one of 11 labels."""
    if {"stop", "red"} <= set(words(text or "").split()):
        return "stop"
    return _first(_CONTENTS, text) or "other"


def main_content(text: str | None) -> str:
    """Red, green, yellow, stop or other."""
    label = content_label(text)
    return label if label in MAIN_CONTENTS else "other"


def direction_of(location: str | None) -> str | None:
    """Front left, front or front right. None if there is no location."""
    said = words(location or "")
    if side := SIDE.search(said):
        return f"front {side[0]}"
    return "front" if said else None


def lane_of(location: str | None) -> str | None:
    return _first(_LANES, location)


def _first(cues: Mapping[str, re.Pattern[str]], text: str | None) -> str | None:
    said = words(text or "")
    return next((label for label, pattern in cues.items() if pattern.search(said)), None)


def _letters(text: str) -> str:
    return words(text).replace(" ", "")
