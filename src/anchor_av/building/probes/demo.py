"""The four probes behind `anchor demo`. Run this module with a folder to write them there."""

import argparse
from pathlib import Path

from anchor_av.building.probes.generate import ProbeSpec, write_probes
from anchor_av.building.probes.scene import Mixer, probe_voice
from anchor_av.core.errors import AnchorError

# These were chosen to suit their names, and to have evidence among five evenly spaced frames.
SPECS = (
    ProbeSpec("colour", 0, 49, seconds=6, name="passing-circle"),
    ProbeSpec("correction", 0, 5, seconds=6, name="changed-plan"),
    ProbeSpec("timing", 0, 5, seconds=6, name="this-one"),
    ProbeSpec("link", 0, 358, seconds=6, name="find-the-star", open_question=True, misleading=True),
)


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw and voice the demo's clips.")
    parser.add_argument("folder", type=Path, help="where to write the clips and items.jsonl")
    folder = parser.parse_args().folder
    try:
        write_probes(SPECS, Mixer(probe_voice()), folder)
    except AnchorError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
