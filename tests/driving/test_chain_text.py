from dataclasses import replace

import numpy as np
import pytest
from driving.chain_cases import car, frame, light, ring, sample, straight
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from anchor_av.core.errors import MediaError
from anchor_av.driving import vocabulary
from anchor_av.driving.chain.parser import MAX_SIGHTINGS, parse_chain
from anchor_av.driving.chain.prompt import attribute_request, build_request, sent_size
from anchor_av.driving.chain.target import one_line, reference_chain, segments
from anchor_av.driving.records import PANORAMA, Chain, Rated, Sighting, Style
from anchor_av.media.pictures import decode_picture
from anchor_av.running.prompts import Prompts

GROUNDED = Style()
KINDS = ("grounded", "ungrounded", "trajectory")
STATE = "<ego_state>lon=cruising 8.0 m/s | lat=n/a</ego_state>"
SCENE = (
    "<context>weather=Fog;daytime=Unknown;visibility=Unknown;scenario=Unknown;road=Merge</context>"
    "<events>Construction,Lane closure</events>"
)
CAR = "<obj type=Car><point>500,500</point><rank>1</rank><location>front</location><state>parking</state>"  # noqa: E501
LIGHT = "<obj type=Traffic light><point>38,102</point><rank>2</rank><content>red</content></obj>"
ELEMENTS = (
    f"<has_objects>yes</has_objects>{CAR}<implication>It blocks.</implication></obj>{LIGHT}"
    "<n_objects>2</n_objects>"
)
DECISION = (
    "<reason>Why.</reason><final_plan>cruise</final_plan><motion>lon=keep | lat=straight</motion>"
)
PAIRS = "[8.0, 0.0], [16.0, 0.0], [24.0, 0.0], [32.0, 0.0], [40.0, 0.0]"
TRAJ = f"<traj>{PAIRS}</traj>"
TARGET = STATE + SCENE + ELEMENTS + DECISION + TRAJ
LABELLED = sample(
    light("red", location="not asked of a light"),
    car(1448, 530, rank=1, location="front", state="parking", implication=" It\nblocks."),
    context={"road": "Merge", "weather": "Fog"},
    events=("Construction", "Lane closure"),
    reason="Why.",
    plan="cruise",
)


def text_of(chain, style=GROUNDED, part="drive"):
    return "".join(segment.text for segment in segments(chain, style, PANORAMA, part))


def read(text, style=GROUNDED):
    return parse_chain(text, style, PANORAMA)


@pytest.mark.parametrize(
    ("kind", "part", "expected"),
    [
        ("grounded", "drive", TARGET),
        (
            "grounded",
            "perceive",
            SCENE + ELEMENTS.replace("<implication>It blocks.</implication>", ""),
        ),
        ("grounded", "attribute", CAR + "</obj>"),
        ("ungrounded", "drive", STATE + SCENE + DECISION + TRAJ),
        ("ungrounded", "perceive", SCENE),
        ("trajectory", "drive", TRAJ),
    ],
)
def test_target_of_each_style_and_part(kind, part, expected):
    assert text_of(reference_chain(LABELLED), Style(chain=kind), part) == expected


def test_empty_frame_has_no_count():
    text = text_of(reference_chain(sample()))
    assert "<events>none</events><has_objects>no</has_objects><motion>" in text


def test_separator_belongs_to_the_waypoint_after_it():
    pieces = segments(reference_chain(LABELLED), GROUNDED, PANORAMA)
    assert "".join(piece.text for piece in pieces if piece.in_trajectory) == TRAJ
    assert [piece.text for piece in pieces if piece.waypoint == 1] == [", [16.0, 0.0]"]


def test_points_lie_on_the_mask_even_when_its_centroid_does_not():
    pixels, element = ring()
    rng = np.random.default_rng(0)
    drawn = {reference_chain(sample(element), rng).sightings[0].point for _ in range(800)}
    assert drawn == {(x, y) for y, x in np.argwhere(pixels)}
    assert reference_chain(sample(element)).sightings[0].point == (10, 15)


AWKWARD = [
    "<",
    ">",
    "&",
    "&lt;",
    "&lt",
    "&#59;",
    ";",
    ",",
    "|",
    "road=",
    "road:",
    "</reason>",
    TRAJ,
]
AWKWARD += ["</obj>", "<obj type=Bus>", "<think>", "</think>", "◁think▷", "```", " "]
texts = (
    st.lists(st.sampled_from(AWKWARD) | st.text(max_size=4), max_size=5).map("".join).map(one_line)
)
labels = texts.map(lambda text: one_line(f"{text or ''}z9{text or ''}"))
tenths = st.integers(-999, 999).map(lambda number: number / 10)
sightings = st.builds(
    Sighting,
    type=st.sampled_from(vocabulary.TYPES),
    point=st.none() | st.tuples(st.integers(0, 2915), st.integers(0, 1078)),
    rank=st.none() | st.integers(1, 9),
    **dict.fromkeys([*vocabulary.ATTRIBUTES, "implication"], texts),
)
chains = st.builds(
    Chain,
    context=st.dictionaries(st.sampled_from(list(vocabulary.CONTEXT)), labels),
    events=st.none() | st.lists(labels, unique=True, max_size=3),
    has_objects=st.none() | st.booleans(),
    sightings=st.lists(sightings, max_size=3),
    count=st.none() | st.integers(0, 5),
    waypoints=st.none() | st.tuples(*[st.tuples(tenths, tenths)] * 5),
    **dict.fromkeys(["ego_state", "reason", "plan", "motion"], texts),
)


@settings(max_examples=100)
@given(chains, st.sampled_from([GROUNDED, Style(points="pixels")]))
def test_any_chain_survives_being_written_and_read(chain, style):
    back = read(text_of(chain, style), style)
    but_points = {"sightings": {"__all__": {"point"}}}
    assert back.model_dump(exclude=but_points) == chain.model_dump(exclude=but_points)
    for ours, theirs in zip(chain.sightings, back.sightings, strict=True):
        assert theirs.point == (ours.point and pytest.approx(ours.point, abs=2))


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure! I give <reason> and end with <traj>.\n```xml\n{TARGET}\n```",
        TARGET.replace("><", ">\r\n  <")
        .replace("<point>", "< POINT >(")
        .replace("</point>", ")</ Point>"),
        TARGET.replace("type=Car", 'TYPE = "car" id="1"').replace(";", "; ").replace("Fog", "fog"),
        f"<think><traj>{'[1, 1]' * 5}</traj>{LIGHT}</think>{TARGET}",
        TARGET * 3,
        TARGET.removesuffix("</traj>") + ", [48.0, 0.",
        TARGET.replace("</reason>", "").replace("</rank>", ""),
        TARGET.replace(PAIRS, f"[{PAIRS}]"),
        TARGET.replace("[", "(").replace("]", ")"),
    ],
)
def test_untidy_replies_read_like_the_clean_one(reply):
    assert read(reply) == read(TARGET)


def test_raw_tags_within_a_closed_text_are_text():
    reason = f"gap < 2 m, so not <traj>{'[1, 1]' * 5}</traj> or {LIGHT}"
    assert read(TARGET.replace("Why.", reason)) == read(TARGET).model_copy(
        update={"reason": reason}
    )


def test_cut_reply_gives_only_what_was_whole():
    whole = read(TARGET)
    for length in range(len(TARGET)):
        cut = read(TARGET[:length])
        assert cut.sightings == whole.sightings[: TARGET[:length].count("</obj>")]
        assert cut.reason in (None, whole.reason)
        assert cut.waypoints == (whole.waypoints if PAIRS in TARGET[:length] else None)


@pytest.mark.parametrize("bad", ["nan, 0", "inf, 0", "1e999, 0", "9" * 5000 + ", 0", "1, 2, 3", ""])
def test_bad_number_spoils_its_field_and_shifts_nothing(bad):
    chain = read(
        f"<obj type=Car><point>{bad}</point><rank>{bad}</rank></obj><traj>[{bad}], {PAIRS}"
    )
    assert chain == Chain(sightings=[Sighting(type="Car")])


def test_numbers_without_brackets_are_no_trajectory():
    assert read("<traj>1, 0, 2, 0, 3, 0, 4, 0, 5, 0</traj>").waypoints is None


@pytest.mark.parametrize("loop", ["<", " ", "<obj ", "<reason>", "[", "1", "&", "road ", LIGHT])
def test_long_loops_are_read(loop):
    looped = loop * (40_000 // len(loop))
    fields = "".join(f"<{tag}>{looped}</{tag}>" for tag in ("context", "events", "traj"))
    chain = read(f"{looped}{fields}{TRAJ}<{looped}")
    assert chain.waypoints[-1] == (40, 0)
    assert len(chain.sightings) == (MAX_SIGHTINGS if loop == LIGHT else 0)


@pytest.fixture
def pictured(tmp_path):
    Image.new("RGB", (292, 108), "teal").save(tmp_path / "panorama.png")
    return replace(LABELLED, picture=tmp_path / "panorama.png", size=(292, 108))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("instructions", ["full", "brief"])
def test_prompt_knows_nothing_of_the_future_or_the_labels(pictured, kind, instructions):
    style = Style(chain=kind, instructions=instructions)
    other = frame(
        future=straight([0] * 20),
        intent_corrected="GO_LEFT",
        lateral="LEFT_TURN",
        longitudinal="STOP",
        cluster="cyclist",
        rated=[Rated(points=[(1, 1)], score=9)],
    )
    changed = replace(pictured, frame=other, annotation=None)
    for ask in ["drive"] if kind == "trajectory" else ["drive", "perceive"]:
        assert build_request(changed, style, ask=ask) == build_request(pictured, style, ask=ask)
    seen = Sighting(type="Car", point=(146, 54))
    told = seen.model_copy(update={"state": "parking", "rank": 2})
    assert attribute_request(changed, style, seen) == attribute_request(pictured, style, told)
    turning = replace(pictured, frame=frame(intent="GO_LEFT"))
    assert build_request(turning, style) != build_request(pictured, style)


@pytest.mark.parametrize("kind", KINDS)
def test_instructions_name_just_the_tags_of_the_target(pictured, kind):
    style = Style(chain=kind)
    instructions, _, question = build_request(pictured, style).parts
    chain = reference_chain(LABELLED)
    closers = {piece.text for piece in segments(chain, GROUNDED, PANORAMA) if "</" in piece.text}
    wanted = {tag for tag in closers if tag in text_of(chain, style)}
    assert {tag for tag in closers if tag in instructions} == wanted
    assert "[-4.0, 0.0], [-2.0, 0.0], [0.0, 0.0]\nIntent: GO_STRAIGHT" in question


def test_pixels_are_those_of_the_picture_as_sent(pictured):
    style = Style(points="pixels")
    instructions, picture, question = attribute_request(
        pictured, style, Sighting(type="Bus", point=(146, 54))
    ).parts
    assert decode_picture(picture.jpeg).shape == (84, 280, 3)
    assert "280 wide and 84 high" in instructions
    assert "Bus at <point>140,42</point>" in question


@pytest.mark.parametrize("size", [PANORAMA, (292, 108), (41, 15), (9000, 3330)])
def test_picture_sent_for_pixels_is_on_qwens_grid_and_within_its_limits(size):
    width, height = sent_size(Style(points="pixels"), size)
    assert (width % 28, height % 28) == (0, 0)
    assert 3136 <= width * height <= 12845056


@pytest.mark.parametrize(
    ("units", "written"),
    [
        ("thousandths", "250,500"),
        ("thousandths-yx", "500,250"),
        ("thousandths-yx", "x=250, y=500"),
        ("fractions", "0.25,0.5"),
    ],
)
def test_a_point_is_read_in_the_units_asked_for(units, written):
    chain = parse_chain(
        f"<obj type=Car><point>{written}</point></obj>", Style(points=units), (8, 2)
    )
    assert chain.sightings[0].point == (2, 1)


def test_prompt_can_be_replaced(pictured, tmp_path):
    own = "{% block instructions %}{% endblock %}{% block question %}Go: {{ intent }}{% endblock %}"
    (tmp_path / "drive.txt").write_text(own)
    assert build_request(pictured, GROUNDED, Prompts(tmp_path)).parts[1:] == ("Go: GO_STRAIGHT",)


def test_broken_picture_is_named(pictured):
    pictured.picture.write_text("no picture")
    with pytest.raises(MediaError, match=r"panorama\.png"):
        build_request(pictured, GROUNDED)
