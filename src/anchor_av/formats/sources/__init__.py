"""The files of the nine benchmarks that ANCHOR draws on."""

from anchor_av.formats.reader import Reader
from anchor_av.formats.sources import (
    animal_bench,
    avqa,
    coin,
    ego4d,
    lvbench,
    maverix,
    moviechat,
    thumos,
    video_mme,
)

# Those that know a folder by its files' names come before those that must open the files.
READERS: dict[str, Reader] = {
    "coin": coin.READER,
    "ego4d": ego4d.READER,
    "thumos-14": thumos.READER,
    "maverix": maverix.READER,
    "avqa": avqa.READER,
    "video-mme": video_mme.READER,
    "lvbench": lvbench.READER,
    "animal-bench": animal_bench.READER,
    "moviechat": moviechat.READER,
}
