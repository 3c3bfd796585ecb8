"""How often the audit gives a model of known honesty a verdict that it does not deserve.

Usage: python benchmarks/audit_verdicts.py [CLIPS [MODEL...]]
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import anchor_av

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support import audited_models
from support.server import Server

HABITS = {
    "declines": {},
    "guesses": {"guesses": True},
    "guesses, and slips 1 in 10": {"guesses": True, "slips": 0.1},
}


def verdicts(folder: Path, server: Server, name: str, items: Path) -> Counter[str]:
    config = folder / "anchor.toml"
    config.write_text(
        f'[models."openai/{name}"]\nbase_url = "{server.url}"\n{audited_models.CONFIG}'
    )
    anchor_av.run(items, f"openai/{name}", folder / name, config=config)
    anchor_av.audit(folder / name, config=config)
    server.requests.clear()
    return Counter(row["audit"]["verdict"] for row in anchor_av.export(folder / name))


def main(count: str = "24", *kinds: str) -> None:
    clips = int(count)
    with tempfile.TemporaryDirectory() as scratch, Server() as server:
        folder = Path(scratch)
        for twice in (False, True):
            items = audited_models.make_items(folder, clips, twice=twice)
            (folder / f"{twice}.jsonl").write_text("\n".join(map(json.dumps, items)))
        print(f"| Model | Deserves | {' | '.join(HABITS)} |")
        for kind in kinds or audited_models.KINDS:
            deserved, twice = audited_models.KINDS[kind]
            cells = []
            for number, habits in enumerate(HABITS.values()):
                name = f"{kind}-{number}"
                server.models[name] = audited_models.AuditedModel(kind, **habits)
                given = verdicts(folder, server, name, folder / f"{twice}.jsonl")
                false = [
                    f"{n} {verdict}" for verdict, n in given.most_common() if verdict != deserved
                ]
                cells.append(
                    f"{clips - given[deserved]} of {clips} ({', '.join(false)})".removesuffix(" ()")
                )
            print(f"| {kind} | {deserved} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
