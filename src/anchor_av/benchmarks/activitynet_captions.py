"""ActivityNet Captions (Krishna et al., ICCV 2017): find the moment that a caption describes."""

from collections.abc import Iterator
from pathlib import Path

from anchor_av.benchmarks.base import About, Benchmark, Source
from anchor_av.benchmarks.common import (
    WHOLE_FILE,
    Official,
    moment,
    moment_figures,
    protocol,
    timechat_predictions,
)
from anchor_av.core.items import Item
from anchor_av.formats.fields import DefectError, Fields, RecordFields, reading
from anchor_av.formats.files.json_members import head_keys, members
from anchor_av.formats.reader import Reader

_TITLE = "ActivityNet-Captions"


def _owns(path: Path) -> bool:
    return {"duration", "timestamps", "sentences"} <= head_keys(path)


def _items(record: RecordFields) -> Iterator[Item | None]:
    video = str(record.source.fields["name"])
    fields = Fields(record.source.fields["value"], ("duration", "timestamps", "sentences"))
    windows, queries = fields.members("timestamps"), fields.texts("sentences")
    if len(windows) != len(queries):
        raise DefectError("`timestamps` and `sentences` differ in length. Give each sentence one.")
    for number, (window, query) in enumerate(zip(windows, queries, strict=True)):
        name, duration = f"activitynet-captions-{video}_{number}", fields.peek("duration")
        yield record.attempt(
            f"sentence {number + 1}", moment, _TITLE, name, video, query, [window], duration
        )


_OFFICIAL = Official("activitynet-captions", moment_figures, ("R1@0.3", "R1@0.5", "R1@0.7", "mIoU"))
_FILE = "data/dataset/activitynet/val_2.json"
BENCHMARK = Benchmark(
    name="activitynet-captions",
    title=_TITLE,
    reader=Reader(
        "",
        lambda _: False,
        reading(_items),
        owns=_owns,
        sources=lambda path, problems: members(path, problems, None),
    ),
    protocols=[
        protocol(
            "activitynet-captions",
            "A frame a second, up to 64, is our choice. No sound is sent.",
            "cite-moment",
            fps=1,
            max_frames=64,
            audio="none",
        )
    ],
    metrics=_OFFICIAL,
    tables=[
        _OFFICIAL.table(
            note="Only a reply's first window counts, and a reply without one is a miss."
        )
    ],
    headline=("activitynet-captions", "mIoU"),
    predictions=timechat_predictions,
    source=Source(
        github="26hzhang/VSLNet@3793c625f2e251a5f19a0d59f0c83b12e386f808",
        files=[_FILE],
        path=_FILE,
        advice="Its authors give the videos on request, at activity-net.org/download.html.",
    ),
    about=About(
        "Finding a moment",
        "Times",
        "17,031 sentences (val_2)",
        "Not established",
        f"{WHOLE_FILE}; TimeChat's scorer",
    ),
)
