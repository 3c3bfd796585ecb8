"""Parse a plan in words, and check it against what the ego then did."""

import re
from typing import NamedTuple

from anchor_av.driving.motion import AT_REST, Longitudinal, Motion, Speeds, motion_of, speeds
from anchor_av.driving.records import DrivingFrame
from anchor_av.driving.vocabulary import SIDE, word_pattern, words

KEEP_LANE = "keep lane"

_LATER = re.compile(
    r"\b(?:then|after that|afterwards?|followed by|subsequently|thereafter)\b|;|\.\s|->|→",
    re.IGNORECASE,
)
_JOINS = word_pattern("and|but|while|whilst|by")
_OTHER_ROAD_USERS = (
    "(?:vehicles?|cars?|trucks?|bus|buses|vans?|suvs?|pedestrians?|person|people|cyclists?"
    "|motorcyclists?|riders?|traffic|animals?|lights?|signals?)"
)
# Applied to each clause in turn, these leave only what the ego itself is to do now.
_REWRITES = [
    (word_pattern(pattern), replacement)
    for pattern, replacement in (
        ("ego (?:vehicle|car)|(?:vehicle|car) (?:should|must|needs to)", "ego"),
        ("(?:u )?turn(?:ing)? (?:only )?(?:lanes?|pocket|bay)|merg~ lane", "lane"),
        ("(?:left |right |u )?turn (?:signal|arrow|light)s?|right of way|brake lights?", ""),
        ("from (?:the )?(?:left|right)(?: hand)?(?: lane)?", ""),
        (r"from (?:an? |the )?(?:\w+ )?(?:stop|stopped|standstill|halt|stationary)", ""),
        ("(?:stop|yield) (?:line|sign|bar)s?|(?:bus|way) stop", ""),
        ("(?:begin|beginning|start~|continu~|proceed~|needs?) to(?! the\\b)", ""),
        ("(?:prepar~|ready) (?:to|for) .*", ""),
        ("(?:until|once|when|if|unless|after|before|because|since|so|in order to) .*", ""),
        (r"to (?!(?:the|a|an|its|your|left|right|lanes?|stop|halt|rest|\d+)\b).*", ""),
        (
            rf"(?:the|an?|any|for|behind) (?:left |right )?\w+(?:ing|ed) (?:\w+ )?"
            f"{_OTHER_ROAD_USERS}.*",
            "",
        ),
        (f"{_OTHER_ROAD_USERS}.*", ""),
        (r"(?:without|not|never|avoid~|don t) (?:a |to )?(?:\w+ly )?\w+", ""),
        (r"(?:keep|maintain|hold)~ (?:\w+ ){0,3}(?:distance|gap|clearance)", ""),
        (r"maintain~ (?:\w+ ){0,2}(?:position|awareness|caution)", ""),
        (
            "(?:keep|maintain|hold|stay|remain)~ (?:(?:in|the|its|current|same|ego) ){0,4}lane",
            KEEP_LANE,
        ),
        ("slow (?:speed|pace)", "speed"),
    )
]
_SPEED_VERBS: dict[Longitudinal, re.Pattern[str]] = {
    "keep": word_pattern(
        r"cruis~|maintain~|(?:keep|hold)~ (?:\w+ ){0,2}speed|(?:steady|constant) speed"
    ),
    "stop": word_pattern(r"stopp?~|halt~|wait~|hold~(?! (?:\w+ ){0,2}speed)|stationary|standstill"),
    "decelerate": word_pattern(
        r"decelerat~|slow~|brak~|yield~|giv~ way|(?:reduc|lower)~ (?:\w+ )?speed"
    ),
    "accelerate": word_pattern(
        r"accelerat~|start~|resum~|pull~ out|speed~ up|increas~ (?:\w+ )?speed"
    ),
}
_GOES = word_pattern("proceed~|creep~|go|goes|going")
_GOES_ON = word_pattern(f"continu~|follow~|pass~|{KEEP_LANE} , speed")
# In order of priority.
_LATERALS = {
    "turn": word_pattern("turn~|uturn~"),
    "lane change": word_pattern(
        r"lane chang~|(?:chang|switch)~ (?:\w+ ){0,3}lanes?|merg~|mov~ (?:in)?to (?:\w+ ){0,3}lane"
    ),
    "nudge": word_pattern("nudg~"),
    "pull out": word_pattern("pull~ out"),
    "pull over": word_pattern("pull~ over"),
    "bypass/overtake": word_pattern("borrow~|bypass~|overtak~"),
    KEEP_LANE: word_pattern(r"keep lane|lane keep~|straight|(?:in|follow~) (?:\w+ ){0,2}lane"),
}
_SIDED = ("turn", "lane change", "nudge")
_U_TURN = word_pattern("u ?turn~")
_STRAIGHT = word_pattern("straight")
_TURNS = {"turn left": "left_turn", "turn right": "right_turn"}


class Plan(NamedTuple):
    """A plan's first action. An axis that it says nothing on is None."""

    speed: Longitudinal | None
    # One of the ten lateral actions; or `turn`, `lane change` or `nudge`, if it names no side.
    lateral: str | None
    # Whether it says so in that word.
    straight: bool = False


class Consistency(NamedTuple):
    """A verdict, for each axis, on whether a plan agrees with the logged motion."""

    longitudinal: bool
    lateral: bool

    @property
    def agrees(self) -> bool:
        return self.longitudinal and self.lateral


def parse_plan(text: str | None, v0: float) -> Plan:
    """Return the first action of a plan.

    `v0` is the ego's speed now, which decides whether "proceed" means to accelerate.

    >>> parse_plan("Slow down before the stop line, then turn left", 8.0)
    Plan(speed='decelerate', lateral='keep lane', straight=False)
    """
    clauses = _ego_clauses(text or "")
    own = " , ".join(clauses)
    speed = _speed(own, v0)
    lateral = _lateral(clauses) or (KEEP_LANE if speed else None)
    return Plan(speed, lateral, lateral == KEEP_LANE and bool(_STRAIGHT.search(own)))


def consistency(plan: str | None, frame: DrivingFrame) -> Consistency | None:
    """Check a plan against the logged motion.

    Return None if the plan has no speed class, or the frame has no future.
    """
    measured, motion = speeds(frame), motion_of(frame)
    parsed = parse_plan(plan, measured.v0)
    if parsed.speed is None or motion is None:
        return None
    return Consistency(
        _speed_agrees(parsed.speed, motion.lon, measured), _path_agrees(parsed, motion)
    )


def repaired_plan(plan: str | None, frame: DrivingFrame) -> str | None:
    """Return the plan with the speed that was driven, or None if its speed is not in conflict."""
    found, motion = consistency(plan, frame), motion_of(frame)
    if found is None or motion is None or found.longitudinal:
        return None
    v0 = speeds(frame).v0
    wording = {
        "keep": "cruise",
        "decelerate": "decelerate",
        "accelerate": "proceed" if v0 < AT_REST else "accelerate",
        "stop": "remain stopped" if v0 < AT_REST else "stop and wait",
    }
    parsed = parse_plan(plan, v0)
    return f"{'keep straight' if parsed.straight else parsed.lateral} and {wording[motion.lon]}"


def _ego_clauses(text: str) -> list[str]:
    """Return the clauses of the first action, cut down to what the ego itself is to do."""
    first = next((action for action in _LATER.split(text) if any(map(str.isalpha, action))), "")
    clauses = []
    for phrase in first.split(","):
        for clause in _JOINS.split(words(phrase)):
            left = clause
            for pattern, replacement in _REWRITES:
                left = " ".join(pattern.sub(replacement, left).split())
            clauses.append(left)
    return clauses


def _speed(text: str, v0: float) -> Longitudinal | None:
    verbs = [
        (found.start(), speed)
        for speed, pattern in _SPEED_VERBS.items()
        for found in pattern.finditer(text)
    ]
    if verbs:
        return max(verbs)[1]
    if _GOES.search(text):
        return "accelerate" if v0 < AT_REST else "keep"
    return "keep" if _GOES_ON.search(text) else None


def _lateral(clauses: list[str]) -> str | None:
    for action, pattern in _LATERALS.items():
        for clause in clauses:
            if found := pattern.search(clause):
                side = _side(clause, found.start()) if action in _SIDED else None
                return f"{action} {side}" if side else action
    return None


def _side(clause: str, verb_at: int) -> str | None:
    if _U_TURN.search(clause):
        return "left"
    # In "a left turn into the right lane" and "merge right", the side is the one by the verb.
    nearby = " ".join(clause[:verb_at].split()[-2:])
    before = None if nearby.endswith("lane") else SIDE.search(nearby)
    found = before or SIDE.search(clause, verb_at)
    return found[0] if found else None


def _speed_agrees(planned: Longitudinal, driven: Longitudinal, measured: Speeds) -> bool:
    v0, _, v_end, _, t_start = measured
    assert v_end is not None and t_start is not None  # noqa: PT018
    about_the_same = v0 >= AT_REST and abs(v_end - v0) <= max(3.0, 0.5 * v0)
    also = {
        ("keep", "accelerate"): about_the_same,
        ("keep", "decelerate"): about_the_same,
        ("decelerate", "stop"): True,
        ("decelerate", "keep"): v_end < v0,
        ("accelerate", "keep"): v_end >= v0 - 0.5,
        ("stop", "decelerate"): True,
        ("stop", "accelerate"): v0 < AT_REST and t_start >= 2.0,
        ("stop", "keep"): v_end < 1.5,
    }
    return planned == driven or also.get((planned, driven), False)


def _path_agrees(plan: Plan, motion: Motion) -> bool:
    if plan.lateral in _TURNS:
        return _TURNS[plan.lateral] == motion.lat
    if plan.lateral == "turn":
        return motion.lat != "straight"
    return not plan.straight or motion.lat == "straight"
