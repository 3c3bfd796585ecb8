"""Whether the time to parse a reply grows in line with its length, on the tests' hostile inputs.

Usage: PYTHONPATH=tests python benchmarks/parser_scaling.py

It prints each input that takes over 64 times as long at 16 times the length (linear is 16 and
quadratic is 256), and exits with status 1 if there is one. Run it after changing a pattern.
"""

import sys
import time

from anchor_av.parsing.choices import extract_choice
from anchor_av.parsing.parser import parse_trace
from support.hostile import PIECES, PLACES

NOISE_SECONDS = 0.05


def seconds_to_read(text: str) -> float:
    start = time.process_time()
    parse_trace(text)
    extract_choice(text, ["a dog", "1", "(a) (b)", ""])
    return time.process_time() - start


def main() -> int:
    slow = 0
    for piece in PIECES:
        for place in PLACES:
            short, long = (
                seconds_to_read(place + piece * (size // len(piece))) for size in (600, 9600)
            )
            if long >= 64 * short + NOISE_SECONDS:
                slow += 1
                print(f"{piece!r} after {place!r}: {short:.4f} s, then {long:.4f} s")
    print(f"{slow} of {len(PIECES) * len(PLACES)} inputs grow faster than their length.")
    return int(slow > 0)


if __name__ == "__main__":
    sys.exit(main())
