"""Prompts without a run, and training data that the real TRL takes."""

import json
import re
import shlex
from importlib import import_module
from io import BytesIO
from pathlib import Path

import datasets
import pyarrow.parquet as pq
import pytest
from PIL import Image

import anchor_av
from anchor_av import Settings
from support.tiny_models import save_qwen3_vl

SMALL = Settings(audio="none", frames=6, max_side=64)


@pytest.fixture(scope="module")
def probes(tmp_path_factory):
    tasks = ["colour", "counting", "order", "source"]
    return anchor_av.synth_probe(tmp_path_factory.mktemp("probes"), 8, tasks=tasks, seconds=6)


def rows(folder, split="train"):
    return pq.read_table(f"{folder}/{split}.parquet").to_pylist()


def replaying(folder):
    """A model that knows a prompt only if its words and its pictures are those of the export."""
    known = {}
    for row in rows(folder):
        words = "\n".join(block["text"] for block in row["prompt"][0]["content"] if block["text"])
        known[words, *(image["bytes"] for image in row["images"])] = row["completion"][0][
            "content"
        ][0]["text"]

    def learnt(request):
        words = "\n".join(part for part in request.parts if isinstance(part, str))
        return known.get((words, *(p.jpeg for p in request.parts if hasattr(p, "jpeg"))), "?")

    return learnt


def test_the_prompt_is_what_a_run_sends(probes):
    item = anchor_av.load(probes)[3].model_copy(update={"segment": (1.0, 5.0)})
    sent = []

    def hearing(request):
        sent.append(request.parts)
        return "A"

    hearing.inputs, hearing.version = ("image", "audio"), 1
    anchor_av.run([item], hearing, "run")
    made = anchor_av.prompt(item)
    assert [made.parts] == sent
    assert made.shown.model_dump(mode="json") == next(anchor_av.export("run"))["shown"]
    kinds = [block["type"] for block in made.messages[0]["content"]]
    assert (kinds.count("image"), kinds.count("audio")) == (len(made.images), 1)
    assert len(made.sounds[0]) == 4 * 16_000
    with pytest.raises(anchor_av.SetupError, match="in parts"):
        anchor_av.prompt(item, settings=Settings(chunk_seconds=2))


@pytest.mark.parametrize("boxes", ["xyxy-1", "yxyx-1000", "xyxy-pixels"])
def test_a_model_that_learnt_the_export_is_right_and_grounded(probes, anchor, boxes):
    Path("anchor.toml").write_text(
        f'[models."openai/m"]\nboxes = "{boxes}"\n[models.learnt]\nboxes = "{boxes}"'
    )
    items = [i.model_copy(update={"segment": (0.04, 6.0)}) for i in anchor_av.load(probes)]
    settings = Settings(audio="none", clock="segment", shuffle_options=True, max_side=256)
    done = anchor_av.export_training(
        items, "sft", model="openai/m", settings=settings, test_share=0
    )
    assert not done.complete
    assert re.match(
        r"Left out \(source-0-0000-6s, source-0-0001-6s\): Its evidence would not", done.notes[0]
    )
    seen = [item for item in items if item.tags["task"] != "source"]
    report = anchor_av.run(seen, replaying("sft"), "run", settings=settings)
    assert report.value("gap", "Right and grounded") == 1
    assert report.value("grounding", "Box IoU", "learnt", "its own") > 0.95

    anchor_av.export_training("run", "again", test_share=0)
    assert rows("again") == rows("sft")


def test_the_advice_gives_the_same_prompts_and_a_run_gives_only_its_good_replies(probes, anchor):
    done = anchor(
        "export",
        str(probes),
        "--format",
        "sft",
        "-o",
        "sft",
        "--audio",
        "none",
        "--fps",
        "1",
        "--test-share",
        "0",
    )
    flags = shlex.split(re.search("run it with: (.*)", done.err)[1])
    Path("mine.py").write_text(
        f"from {__name__} import replaying\nknown = replaying('sft')\n"
        "def model(request):\n"
        "    text = known(request)\n"
        "    return text[text.find('Final'):] if 'How many' in request.parts[-1] else text\n"
        "model.version = 1\n"
    )
    assert anchor("run", str(probes), "-m", "mine.py:model", "-o", "run", *flags).status == 0
    assert anchor("export", "run", "--format", "sft", "-o", "good", "--test-share", "0").status == 0
    assert {row["id"].split("-")[0] for row in rows("good")} == {"colour", "order"}
    assert "only --format sft" in anchor("export", "run", "--format", "grpo", "-o", "x").err
    assert (
        "take no sound"
        in anchor(
            "export", str(probes), "--format", "sft", "-o", "x", "-m", "gemini/gemini-3-pro"
        ).err
    )


def test_splits_keep_groups_together_and_stay_put_as_data_grows(clip):
    items = [
        {"id": f"{n}", "media": clip, "question": f"{n}?", "answer": "x", "group": f"g{n % 20}"}
        for n in range(60)
    ]
    held = []
    for count in (40, 60):
        anchor_av.export_training(
            items[:count], "out", protocol="answer", test_share=0.3, settings=SMALL
        )
        train, test = ({int(row["id"]) % 20 for row in rows("out", s)} for s in ("train", "test"))
        assert (train & test, len(train | test)) == (set(), 20)
        assert {item.group for item in anchor_av.load("out/held-out.jsonl")} == {
            f"g{n}" for n in test
        }
        held.append(test)
    assert held[0] == held[1] != set()


def test_trls_trainers_take_the_files_and_the_reward_unchanged(probes):
    import trl

    model = str(save_qwen3_vl(Path("tiny")) or "tiny")
    common = {
        "max_steps": 1,
        "use_cpu": True,
        "bf16": False,
        "report_to": "none",
        "save_strategy": "no",
    }
    data = {}
    for format in ("sft", "grpo"):
        anchor_av.export_training(probes, format, format, settings=SMALL, test_share=0)
        data[format] = datasets.Dataset.from_parquet(f"{format}/train.parquet", cache_dir="cache")
    options = trl.SFTConfig(per_device_train_batch_size=2, max_length=None, **common)
    assert trl.SFTTrainer(model, options, train_dataset=data["sft"]).train().training_loss > 1

    options = trl.GRPOConfig(
        per_device_train_batch_size=2, num_generations=2, max_completion_length=2, **common
    )
    trainer = trl.GRPOTrainer(model, anchor_av.trl_reward, options, data["grpo"])
    trainer.train()
    assert 0 <= trainer.state.log_history[-1]["rewards/trl_reward/mean"] <= 0.5
    rewards = anchor_av.trl_reward(data["sft"]["completion"], data["grpo"]["ground_truth"])
    assert min(rewards) > 0.97


def test_verls_rows_and_reward_fit_how_its_source_reads_them(probes):
    item = anchor_av.load(probes)[0].model_copy(update={"question": "Is <image> a tag?"})
    for format in ("sft", "verl"):
        anchor_av.export_training([item], format, format, settings=SMALL, test_share=0)
    ((row,), (taught,)) = rows("verl"), rows("sft")
    assert row["prompt"][0]["content"].count("<image>") == len(row["images"]) == 6
    assert Image.open(BytesIO(row["images"][0]["bytes"])).size == (64, 48)
    assert str(probes.parent) not in json.dumps(row["reward_model"])
    found = import_module("anchor_av").verl_reward(
        data_source=row["data_source"],
        solution_str=taught["completion"][0]["content"][0]["text"],
        ground_truth=row["reward_model"]["ground_truth"],
        extra_info=row["extra_info"],
    )
    assert found["score"] > 0.97
