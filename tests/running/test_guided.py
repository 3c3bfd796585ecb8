"""Whatever a guided model picks, the assembled reply must read back as just that."""

from pathlib import Path

import pytest

import anchor_av
from anchor_av import Settings
from support import tiny_models
from support.runs import item, rows, write_items


@pytest.mark.parametrize("boxes", ["xyxy-1", "xyxy-1000", "yxyx-1000", "xyxy-pixels"])
def test_a_random_model_still_cites_readable_evidence_within_its_segment(clip, tmp_path, boxes):
    tiny_models.save_qwen2_5_vl(tmp_path / "tiny")
    Path("anchor.toml").write_text(f'[models.tiny]\nmodel = "hf/tiny"\nboxes = "{boxes}"')
    settings = Settings(max_frames=2, temperature=1, repeats=2)
    assert anchor_av.run(
        write_items(item(segment=[0.7, 3])), "tiny", "run", settings=settings
    ).complete
    for row in rows():
        assert (row["shown"]["guided"], row["citing"], row["unparsed"]) == (True, "cited", False)
        assert (row["unscored"], row["scores"]["outside_shown"]) == ({}, 0)
        assert "<start>" not in row["shown"]["prompt"]
