"""How often `extract_choice` misses or misreads a letter that a real reply plainly gives.

Usage: python benchmarks/choice_reading.py FILE...

Each line of a file is JSON with `options` and `reply`. A reply counts if one pattern, which shares
nothing with the reader, finds an offered letter: in a last line such as "the answer is (B)", or
opening a reply of one line, and with no other letter after it. Disagreements go to standard error,
since the pattern errs too.
"""

import json
import re
import sys
from pathlib import Path

from anchor_av import extract_choice

MARKUP = re.compile(r"\\(?:boxed|text\w*|math\w*)|[*$\\{}]")
LETTER = r"\(?([A-Z])(?:\)|[.:](?!\w)| *$)"
STATED = re.compile(rf"(?i:answer(?: is:?|:))[ (\[]*(?i:option )?{LETTER}")
ANOTHER = re.compile(r"(?:\(|\b(?:or|and|be|is) )([A-Z])[).]")


def plain_letter(reply: str) -> int | None:
    *earlier, last = MARKUP.sub("", reply).strip().split("\n")
    found = STATED.search(last) or (None if earlier else re.match(LETTER, last))
    if found is None or set(ANOTHER.findall(last, found.end())) - {found[1]}:
        return None
    return ord(found[1]) - ord("A")


def main() -> None:
    print("file, replies, with a plain letter, missed, read as another option")
    for path in map(Path, sys.argv[1:]):
        cases = [json.loads(line) for line in path.read_text().splitlines()]
        plain = missed = other = 0
        for case in cases:
            letter = plain_letter(case["reply"])
            if letter is None or letter >= len(case["options"]):
                continue
            read = extract_choice(case["reply"], case["options"])
            plain += 1
            if read is None or case["options"][read] != case["options"][letter]:
                missed += read is None
                other += read is not None
                print(json.dumps({**case, "letter": letter, "read": read}), file=sys.stderr)
        print(path.stem, len(cases), plain, f"{missed} ({missed / plain:.2%})", other, sep=", ")


if __name__ == "__main__":
    main()
