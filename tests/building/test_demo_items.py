"""The committed clips, decoded, against the items that describe them."""

import sys
from pathlib import Path

import pytest

from anchor_av import api
from anchor_av.api.data import load
from anchor_av.benchmarks.registry import read_dataset
from anchor_av.building.probes import demo
from anchor_av.building.probes.scene import Mixer
from anchor_av.core import spans
from anchor_av.formats.dataset import check_media
from anchor_av.media.frames import sample_frames
from support.clips import tone

FOLDER = Path(api.__file__).parent / "demo_items"
ITEMS = load(FOLDER / "items.jsonl")
every_item = pytest.mark.parametrize("item", ITEMS, ids=lambda item: item.id)


def test_the_demo_is_small_varied_and_sound():
    assert sorted(item.tags["modality"] for item in ITEMS) == ["audio", "joint", "joint", "visual"]
    positions = [item.options.index(item.answer) for item in ITEMS if item.options]
    assert len(positions) == len(set(positions)) == 3
    assert [item.segment for item in ITEMS if item.segment] == [(6, 12)]
    assert sum(path.stat().st_size for path in FOLDER.iterdir()) < 400_000
    assert check_media(read_dataset(FOLDER / "items.jsonl")).problems == ()


@every_item
def test_five_frames_catch_the_evidence_and_the_whole_clip_is_too_vague(item):
    start = item.segment[0] if item.segment else 0
    for cue in {step.cue for step in item.reference}:
        evidence = [span for step in item.reference if step.cue == cue for span in step.spans]
        assert spans.length(evidence) < 0.4 * 6
        assert any(spans.covers(evidence, start + 0.6 + 1.2 * n, -0.1) for n in range(5))


@every_item
def test_boxes_and_spans_are_where_the_pixels_and_samples_are(item, senses):
    senses.check_boxes(item)
    senses.check_sound_spans(item)


def test_what_comes_before_the_segment_leads_to_another_answer(senses):
    (item,) = [item for item in ITEMS if item.segment]
    (spec,) = [spec for spec in demo.SPECS if spec.id == item.id]
    (request,) = [s.text for s in spec.plan().lead_in.sounds if s.text.startswith("Find")]
    frames = sample_frames(item.media, [n + 0.5 for n in range(6)])
    looks = [name.split() for frame in frames for name, _ in senses.shapes_in(frame.pixels)]
    (colour,) = [colour for colour, shape in looks if shape in request]
    assert colour != item.answer


def test_the_items_are_those_that_the_generator_makes():
    lengths = {step.quote: spans.length(step.spans) for item in ITEMS for step in item.reference}
    mixer = Mixer(lambda text: tone(lengths[text]))
    relative = [item.model_copy(update={"media": Path(item.media).name}) for item in ITEMS]
    assert [spec.item(mixer) for spec in demo.SPECS] == relative


def test_without_piper_the_command_names_the_extra(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "piper", None)
    monkeypatch.setattr(sys, "argv", ["demo", "clips"])
    with pytest.raises(SystemExit, match="2"):
        demo.main()
    assert "needs the `build` extra" in capsys.readouterr().err
