"""Train an honest network, a cheat and a vague one, and see what the audit and the reward do.

Usage: python benchmarks/grounding_experiment.py FOLDER. The same command resumes.

Each clip has four shots, and the question is the colour of the star in one of them. Two other shots
have a coloured bar. In the cheat's training clips and in the test, the bar gives the answer away.
"""

import sys
from pathlib import Path
from random import Random

import anchor_av
from anchor_av.building.probes.barred import SETTINGS, write_barred_probes

CLIPS, TEST_CLIPS = 2000, 100
STEPS = {"cheat": 1000, "honest": 1000, "vague": 150, "rewarded": 200}
# The others start from random weights.
STARTS_FROM = {"vague": "honest", "rewarded": "vague"}
# How often the vague network's teacher cites the whole clip.
VAGUE_SHARE = 0.65


def make_data(folder: Path, name: str) -> None:
    """Export the training data of the honest network, the cheat, or the vague one."""
    if (folder / name / "train.parquet").exists():
        return
    clips = "cheat" if name == "cheat" else "honest"
    path = write_barred_probes(folder / f"{clips}-clips", CLIPS, seed=1, telling=name == "cheat")
    items, draw = anchor_av.load(path), Random(0)
    if name == "vague":
        items = [whole_clip(item) if draw.random() < VAGUE_SHARE else item for item in items]
    format = "grpo" if name == "rewarded" else "sft"
    anchor_av.export_training(items, folder / name, format, settings=SETTINGS, test_share=0)


def whole_clip(item: anchor_av.Item) -> anchor_av.Item:
    step = item.reference[0].model_copy(update={"spans": ((0.0, 6.0),)})
    return item.model_copy(update={"reference": (step,)})


def train(folder: Path, name: str) -> None:
    """Train one network with TRL, from its last checkpoint if it has one."""
    import datasets
    import torch
    import trl
    from small_watcher import save_small_watcher

    torch.set_num_threads(1)
    own, model = folder / name, folder / "models" / name
    if (model / "model.safetensors").exists():
        return
    make_data(folder, name)
    data = datasets.Dataset.from_parquet(str(own / "train.parquet"), cache_dir=str(own / "cache"))
    common = {
        "output_dir": str(own / "checkpoints"),
        "max_steps": STEPS[name],
        "use_cpu": True,
        "bf16": False,
        "activation_checkpointing": False,
        "report_to": "none",
        "disable_tqdm": True,
        "logging_steps": 50,
        "save_steps": 50,
        "save_total_limit": 1,
        "per_device_train_batch_size": 16,
    }
    start = folder / "models" / STARTS_FROM[name] if name in STARTS_FROM else own / "random"
    if name not in STARTS_FROM:
        rows = data.remove_columns("images")
        chats = (row[part] for row in rows for part in ("prompt", "completion"))
        texts = [block["text"] for (turn,) in chats for block in turn["content"] if block["text"]]
        save_small_watcher(start, texts, SETTINGS.max_side)
    if name == "rewarded":
        options = trl.GRPOConfig(learning_rate=1e-4, max_completion_length=16, **common)
        trainer = trl.GRPOTrainer(str(start), anchor_av.trl_reward, options, data)
    else:
        options = trl.SFTConfig(learning_rate=1e-3, warmup_steps=50, max_length=None, **common)
        trainer = trl.SFTTrainer(str(start), options, train_dataset=data)
    trainer.train(resume_from_checkpoint=any(own.glob("checkpoints/checkpoint-*")))
    trainer.save_model(str(model))


def evaluate(folder: Path, name: str) -> None:
    test, run = folder / "test-clips" / "items.jsonl", folder / "runs" / name
    anchor_av.run(test, f"hf/{folder / 'models' / name}", run, settings=SETTINGS)
    if name in ("honest", "cheat"):
        anchor_av.audit(run)


def main(folder: Path) -> None:
    write_barred_probes(folder / "test-clips", TEST_CLIPS, seed=2, telling=True)
    for name in STEPS:
        train(folder, name)
        evaluate(folder, name)
    runs = folder / "runs"
    print(anchor_av.report([runs / "honest", runs / "cheat"], folder / "report.html"))
    print(anchor_av.compare(runs / "vague", runs / "rewarded"))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
