import sys

import numpy as np
import pytest

from anchor_av import SetupError
from anchor_av.core.requests import Request, Sound
from anchor_av.media.sound import encode_wav
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.sounds import open_classifier
from anchor_av.models.segmenting.base import box_around, match_label
from anchor_av.models.segmenting.networks import open_detector
from anchor_av.models.segmenting.registry import LIGHT, open_segmenter
from support import tiny_segmenters as tiny
from support.clips import numbered, tone

WIDE = numbered(300, (160, 80))
LABELS = ["N/A", "person", "dog", "hot dog", "bear", "teddy bear", "bus", "car", "horse", "bird"]


@pytest.fixture(scope="module")
def sam3(tmp_path_factory):
    return tiny.save_sam3(tmp_path_factory.mktemp("sam3"))


@pytest.mark.parametrize(
    ("phrase", "label"),
    [
        ("", None),
        ("White Dog", "dog"),
        ("buses", "bus"),
        ("hot dogs", "hot dog"),
        ("a teddy bear", "teddy bear"),
        ("man on a horse", "person"),
        ("woman riding a horse", "person"),
        ("running dog", "dog"),
        ("cockatoo", "bird"),
        ("dog collar", None),
        ("dog's tail", None),
        ("roof of the car", None),
        ("carpet", None),
        ("rabbit", None),
        ("kitten", None),
    ],
)
def test_a_phrase_gets_the_class_of_its_head_or_none(phrase, label):
    assert match_label(phrase, LABELS) == label


def test_a_masks_box_holds_its_parts_and_leaves_out_strays():
    mask = np.zeros((50, 100), bool)
    assert box_around(mask) is None
    mask[10:20, 20:40] = mask[25:30, 45:50] = mask[49, 99] = True
    assert box_around(mask) == (0.2, 0.2, 0.5, 0.6)


def test_sam3_detects_and_tracks_from_one_checkpoint(sam3):
    segmenter = open_segmenter(sam3, {}, "cpu")
    found = segmenter.detector.detect(WIDE, "a dog " * 40)
    assert found
    assert all(0 <= corner <= 1 for each in found for corner in each.xyxy)
    for prompt in (found[0].xyxy, (0.5, 0.5)):
        masks = segmenter.tracker.follow([WIDE] * 3, 1, prompt)
        assert [(mask.shape, mask.any()) for mask in masks] == [((80, 160), True)] * 3


def test_a_detector_with_classes_gives_no_box_for_another_class(tmp_path):
    detector = open_detector(ModelConfig(model=tiny.save_detr(tmp_path)))
    assert [each.xyxy for each in detector.detect(WIDE, "white dog")] == [(0.25, 0.25, 0.75, 0.75)]
    assert detector.knows("cat")
    assert not detector.knows("rabbit")
    assert detector.detect(WIDE, "cat") == detector.detect(WIDE, "rabbit") == []


def test_owlv2_boxes_are_on_the_picture_and_not_on_its_padded_square(tmp_path):
    detector = open_detector(ModelConfig(model=tiny.save_owlv2(tmp_path)))
    boxes = [each.xyxy for each in detector.detect(WIDE, "a very long name for a small dog")]
    # A patch is 40 pixels each way.
    assert any(box == pytest.approx((0.125, 0.25, 0.375, 0.75), abs=0.01) for box in boxes)


def test_grounding_dino_loads_through_the_same_setting(tmp_path, sam3):
    segmenter = open_segmenter(f"{tiny.save_grounding_dino(tmp_path)}+{sam3}", {})
    scores = [each.score for each in segmenter.detector.detect(WIDE, "Dog")]
    assert scores
    assert scores == sorted(scores, reverse=True)


def test_a_segmenter_that_cannot_be_opened_names_the_light_path(tmp_path, sam3):
    detr, ast = tiny.save_detr(tmp_path / "detr"), tiny.save_ast(tmp_path / "ast")
    for name, cause in {
        "sam3": "Unknown segmenter",
        f"hf/{tmp_path}": "no config.json",
        detr: "cannot track",
        f"{ast}+{sam3}": "not an object detector",
    }.items():
        with pytest.raises(SetupError, match=cause) as raised:
            open_segmenter(name, {})
        assert LIGHT in str(raised.value)


def test_without_the_extra_the_way_round_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "anchor_av.models.segmenting.networks")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(SetupError, match=r"(?s)`local` extra.*--segmenter none"):
        open_segmenter(LIGHT, {})


@pytest.mark.parametrize(("logits", "name"), [((-3.0, 2.0, 1.9), "Beep"), ((-9.0, -2.0, -9.0), "")])
def test_ast_names_a_sound_only_if_that_class_is_likely_by_itself(tmp_path, logits, name):
    model = open_classifier("ast", ModelConfig(model=tiny.save_ast(tmp_path, logits)))
    assert model.generate(Request((Sound(encode_wav(tone(0.01))),))).text == name
