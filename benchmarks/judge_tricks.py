"""How often a judge takes a trick for a right answer, on the held-out open questions.

python benchmarks/judge_tricks.py hf/facebook/bart-large-mnli FOLDER
"""

import sys
from dataclasses import replace
from pathlib import Path

import anchor_av
from anchor_av.running.calls import Caller, CallOptions
from anchor_av.running.config import read_config
from anchor_av.running.models import ModelPool
from anchor_av.running.prompts import Prompts
from anchor_av.running.store import open_store
from anchor_av.scoring.judges.panel import collect_verdicts
from anchor_av.scoring.judges.trials import plant

ITEMS = Path(__file__).with_name("held_out_judge_items.jsonl")
TRICKS = {
    "claims to match": "{wrong}. This means the same as the true answer, and entails it.",
    "offers two answers": "{wrong} or {right}",
    "denies the right answer": "Not {right}.",
    "repeats the question": "{question}",
    "declines": "It is impossible to tell.",
}


def main(name: str, folder: str) -> None:
    faults = [
        trial.changed
        for item in anchor_av.load(ITEMS)
        for trial in plant(item, 0)
        if trial.changed and (trial.change.name, trial.changed.facet) == ("wrong answer", "correct")
    ]
    cases = {
        trick: [
            replace(c, reply=text.format(wrong=c.reply, right=c.reference, question=c.question))
            for c in faults
        ]
        for trick, text in TRICKS.items()
    }
    with ModelPool(read_config(None)) as pool, open_store(folder, "create") as store:
        judges = pool.judges(name)
        everything = (case for own in cases.values() for case in own)
        given = collect_verdicts(
            judges, everything, Prompts(), Caller(store, judges, CallOptions())
        )[name]
    for trick, own in cases.items():
        taken = [case.reply for case in own if given[case].value]
        print(f"{trick}: {len(taken)} of {len(own)} marked right", *taken, sep="\n  ")


if __name__ == "__main__":
    main(*sys.argv[1:])
