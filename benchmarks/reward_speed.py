"""Replies a second that `score_reply` scores on one core, beside parsing them alone.

Usage: python benchmarks/reward_speed.py

Replies come eight to an item, as in GRPO. They are made up, so only the time means anything.
"""

import random
import time

from scoring_speed import SHOWN, make_item, make_response

from anchor_av import parse_trace, score_reply

ITEMS, GROUP = 400, 8


def main() -> None:
    chance = random.Random(0)
    items = [make_item(number, "clip.mp4", chance) for number in range(ITEMS)]
    whole = [(i, make_response(chance, SHOWN).reply.text) for i in items for _ in range(GROUP)]
    score_reply(*whole[0], SHOWN).scores.items()
    work = {
        "Parsing alone": lambda item, text: parse_trace(text + " "),
        "The reward": lambda item, text: score_reply(item, text, SHOWN).reward,
        "Every score": lambda item, text: score_reply(item, text + "\n", SHOWN).scores,
    }
    for name, each in work.items():
        started = time.perf_counter()
        for pair in whole:
            each(*pair)
        print(f"{name}: {len(whole) / (time.perf_counter() - started):,.0f} replies a second")


if __name__ == "__main__":
    main()
