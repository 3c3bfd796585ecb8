"""Files laid out as ART's are, whose audio tells a scripted model which row it is."""

import csv
import json
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet

from anchor_av.media.sound import SAMPLE_RATE, encode_wav
from support.clips import tone

_SECONDS = 0.2
_STEP_HERTZ = 25
_LOWEST_HERTZ = 200


def wav(number):
    return encode_wav(tone(_SECONDS, hertz=_LOWEST_HERTZ + _STEP_HERTZ * number))


def number_heard(request):
    """Which row's audio a request ends with."""
    sound = request.sound
    hertz = np.abs(np.fft.rfft(sound)).argmax() * SAMPLE_RATE / len(sound)
    return round((hertz - _LOWEST_HERTZ) / _STEP_HERTZ)


def art_rows(templates=("AA_0", "AA_1", "SR_0"), each=2):
    """Even rows are Yes, and odd rows No."""
    return [
        {
            "task": template.partition("_")[0],
            "template": template,
            "question": f"Does the zebra bray {number} times?",
            "answer": "No" if number % 2 else "Yes",
        }
        for number, template in enumerate(name for name in templates for _ in range(each))
    ]


def write_parquet(path, rows, *, first=0, audio="audio", metadata=None):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    embedded = [
        {audio: {"bytes": wav(number), "path": f"zebra-{number}.wav"}, **row}
        for number, row in enumerate(rows, first)
    ]
    table = pyarrow.Table.from_pylist(embedded, metadata=metadata)
    pyarrow.parquet.write_table(table, path)
    return path


def write_folder(folder, rows, *, first=0, table="metadata.csv"):
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    listed = [{"file_name": f"zebra-{number}.wav", **row} for number, row in enumerate(rows)]
    for number, row in enumerate(listed, first):
        (folder / row["file_name"]).write_bytes(wav(number))
    with (folder / table).open("w", newline="") as file:
        if table.endswith(".jsonl"):
            file.writelines(json.dumps(row) + "\n" for row in listed)
        else:
            writer = csv.DictWriter(file, list(listed[0]))
            writer.writeheader()
            writer.writerows(listed)
    return folder
