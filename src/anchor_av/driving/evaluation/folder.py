"""Telling a driving run from any other folder."""

from pathlib import Path

from anchor_av.running.database import FILE_NAME
from anchor_av.running.store import open_store

OWNER = "drive predict"


def is_driving_run(folder: str | Path) -> bool:
    if not Path(folder, FILE_NAME).is_file():
        return False
    with open_store(folder) as store:
        return store.find_build() == OWNER
