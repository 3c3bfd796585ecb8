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


def words(text: str) -> str:
    """Return the text as lower-case words, one space apart."""
    return " ".join(_WORD.findall(text.casefold()))


def word_pattern(pattern: str) -> re.Pattern[str]:
    """Compile a pattern that matches whole words, in which `~` stands for the ending of a verb."""
    return re.compile(r"\b(?:{})\b".format(pattern.replace("~", "(?:e|es|s|ed|ing)?")))


_BEHAVIOURS = {
    "turn left": word_pattern("turn~ (?:to )?(?:the )?left|left (?:hand )?turn~|u ?turn~"),
    "turn right": word_pattern("turn~ (?:to )?(?:the )?right|right (?:hand )?turn~"),
    "lane change": word_pattern(
        r"lane chang~|chang~ (?:\w+ ){0,3}lanes?|borrow~|merg~|nudg~|pull~ out",
    ),
    "parking": word_pattern("park~"),
    "crossing": word_pattern("cross~"),
    "backing": word_pattern("backing|back~ (?:up|out|in|into)|revers~"),
    "accelerating": word_pattern("accelerat~|acceleration|speed~ up"),
    "decelerating": word_pattern(
        "decelerat~|deceleration|slowing|slow~ down|brak~|yield~|giv~ way"
    ),
    "stopping": word_pattern("stopp?~|stand~|stationary|halt~"),
    "cruising": word_pattern(
        "cruis~|driv~|rid~|(?:walk|runn?)~(?! (?:to|towards?|near|around)\\b)"
    ),
}
_CONTENTS = {
    "keep left": word_pattern("keep left"),
    "keep right": word_pattern("keep right"),
    "no turn": word_pattern("no (?:left |right |u )?turns?"),
    "speed limit": word_pattern("speed limit"),
    "lane guiding": word_pattern("lane guid~|lane guidance"),
    "yield": word_pattern("yield"),
    "red": word_pattern("red"),
    "green": word_pattern("green"),
    "yellow": word_pattern("yellow|amber"),
    "stop": word_pattern("stop"),
}
_LANES = {
    "adjacent-same-dir": word_pattern("adjacent|next lane|neighbou?ring"),
    "oncoming": word_pattern("oncoming|opposite|opposing"),
    "cross-street": word_pattern("cross~ (?:street|road|traffic)|intersecting"),
    "roadside": word_pattern("road ?side|curb(?:side)?|kerb|sidewalk|shoulder"),
    "ego-lane": word_pattern("same lane|ego(?: s)? lane"),
}
SIDE = word_pattern("left|right")


def spelled(text: str, labels: Iterable[str]) -> str:
    """Return the label that `text` is, whatever its case, spaces and punctuation; else `text`."""
    key = _letters(text)
    return next((label for label in labels if _letters(label) == key), text)


def same_label(first: str, second: str) -> bool:
    """Return whether two labels are equal but for case, spaces and punctuation.

    An empty label equals nothing.
    """
    return _letters(first) == _letters(second) != ""


def fine_type(text: str) -> str:
    """Return which of the 19 types the text names. Anything unknown is Other."""
    name = spelled(text, TYPES)
    return name if name in TYPES else OTHER_TYPE


def category_of(type_name: str) -> str | None:
    """Return a type's category, or None for Other, which occurs in several."""
    name = fine_type(type_name)
    return next((category for category, names in CATEGORIES.items() if name in names), None)


def attributes_of(type_name: str) -> tuple[str, ...]:
    """Return the attributes that a chain gives for this type, in order."""
    category = category_of(type_name)
    if category == TRAFFIC_CONTROL:
        return ("content",) if fine_type(type_name) in ("Traffic light", "Sign") else ()
    return ("location",) if category == OBSTACLE else ("location", "intention", "state")


def is_rare(value: str | None) -> bool:
    """Return whether a state or intention is given, and is not one of the four commonest."""
    return words(value or "") not in ("", *COMMON_BEHAVIOURS)


def behaviour_label(text: str | None) -> str:
    """Map a state or intention to one of 11 labels."""
    return _first(_BEHAVIOURS, text) or "other"


def behaviour_group(text: str | None) -> str:
    """Map a state or intention to one of 6 coarse groups."""
    return _GROUPS.get(behaviour_label(text), "other")


def content_label(text: str | None) -> str:
    """Map what a light or sign says to one of 11 labels."""
    if {"stop", "red"} <= set(words(text or "").split()):
        return "stop"
    return _first(_CONTENTS, text) or "other"


def main_content(text: str | None) -> str:
    """Map what a light or sign says to red, green, yellow, stop or other."""
    label = content_label(text)
    return label if label in MAIN_CONTENTS else "other"


def direction_of(location: str | None) -> str | None:
    """Map a location to front left, front or front right. None if there is no location."""
    normalised = words(location or "")
    if side := SIDE.search(normalised):
        return f"front {side[0]}"
    return "front" if normalised else None


def lane_of(location: str | None) -> str | None:
    return _first(_LANES, location)


def _first(cues: Mapping[str, re.Pattern[str]], text: str | None) -> str | None:
    normalised = words(text or "")
    return next((label for label, pattern in cues.items() if pattern.search(normalised)), None)


def _letters(text: str) -> str:
    return words(text).replace(" ", "")
