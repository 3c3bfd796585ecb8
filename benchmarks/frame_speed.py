"""Frames from ten minutes of 720p H.264: this package beside torchcodec and decord.

    uv pip install --group bench
    python benchmarks/frame_speed.py CLIPS FOLDER [--repeats N]

CLIPS holds the real clips, and FOLDER keeps the long videos made of them. Every reader opens the
file anew, may use all cores, and gives 512 x 288 RGB. Each peer is tried in every arrangement
below, and is credited with its best. Times are the least of the repeats; imports are not counted.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from itertools import product
from pathlib import Path

import av
import numpy as np
from long_video import long_video

from anchor_av.media.frames import sample_frames
from anchor_av.media.probe import content_digest
from anchor_av.media.reader import FrameSpec, LocalMediaReader, Stretch
from anchor_av.media.workers import decoder_count

WIDTH, HEIGHT = 512, 288
CORES = decoder_count()
Reader = Callable[[Path, list[float]], object]


def with_torchcodec(path, times, *, threads, seek_mode):
    from torchcodec.decoders import VideoDecoder
    from torchcodec.transforms import Resize

    decoder = VideoDecoder(
        path,
        dimension_order="NHWC",
        num_ffmpeg_threads=threads,
        seek_mode=seek_mode,
        transforms=[Resize((HEIGHT, WIDTH))],
    )
    return decoder.get_frames_played_at(times).data


def with_decord(path, times, *, threads):
    from decord import VideoReader

    reader = VideoReader(str(path), width=WIDTH, height=HEIGHT, num_threads=threads)
    starts = reader.get_frame_timestamp(range(len(reader)))[:, 0]
    return reader.get_batch(np.searchsorted(starts, times, "right") - 1).asnumpy()


def one_for_each_core(reader, path, times):
    """Single-threaded readers side by side, each with its own part of the file."""
    with ThreadPoolExecutor(CORES) as pool:
        return list(pool.map(lambda part: reader(path, list(part)), np.array_split(times, CORES)))


def peers() -> dict[str, Reader]:
    single = {"decord": with_decord} | {
        f"torchcodec {mode}": partial(with_torchcodec, seek_mode=mode)
        for mode in ("exact", "approximate")
    }
    readers = {}
    for name, reader in single.items():
        readers[f"{name}, one reader on all cores"] = partial(reader, threads=CORES)
        readers[f"{name}, a reader for each core"] = partial(
            one_for_each_core, partial(reader, threads=1)
        )
    return readers


def with_footage(path, times):
    """What a run does with an empty cache: workers, JPEG and writing to disk are all counted."""
    with empty_cache(), closing(LocalMediaReader()) as media_reader:
        reel = FrameSpec(path, content_digest(path), WIDTH)
        return media_reader.stills(reel, Stretch((0.0, times[-1]), tuple(times)))


OURS: dict[str, Reader] = {
    "sample_frames": partial(sample_frames, max_side=WIDTH),
    "sample_frames, key frames": partial(sample_frames, max_side=WIDTH, key_frames=True),
    "a run's path, with hashing and JPEG": with_footage,
}


@contextmanager
def empty_cache():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ANCHOR_CACHE"] = folder
        yield


def spread(duration: float, count: int) -> list[float]:
    return [(number + 0.5) * duration / count for number in range(count)]


def timed(reader: Reader, path: Path, times: list[float]) -> float:
    # A file with a new time of change is one that nothing remembers.
    path.touch()
    time.sleep(0.05)
    began = time.perf_counter()
    reader(path, times)
    return time.perf_counter() - began


def compare(path: Path, times: list[float], repeats: int) -> None:
    readers = peers() | OURS
    best = dict.fromkeys(readers, np.inf)
    for _, (name, reader) in product(range(repeats), readers.items()):
        best[name] = min(best[name], timed(reader, path, times))
    fastest = min(best[name] for name in peers())
    usual = min(best[name] for name in peers() if "one reader" in name)
    print(f"\n| {len(times)} frames | Seconds | Speed against one reader | Against the best |")
    print("|---|---|---|---|")
    for name, seconds in best.items():
        print(f"| {name} | {seconds:.2f} | {usual / seconds:.2f}x | {fastest / seconds:.2f}x |")


def check_against_full_decode(path: Path, times: list[float]) -> None:
    expected = {}
    with av.open(str(path)) as container:
        track = container.streams.video[0]
        track.thread_type = "AUTO"
        origin = min(float(each.start_time * each.time_base) for each in container.streams)
        waiting, shown = sorted(set(times), reverse=True), None
        for frame in container.decode(track):
            while waiting and shown is not None and frame.time - origin > waiting[-1] + 1e-6:
                small = shown.reformat(WIDTH, HEIGHT, "rgb24", interpolation="BICUBIC", threads=1)
                expected[waiting.pop()] = small.to_ndarray()
            shown = frame
    for moment, frame in zip(times, sample_frames(path, times, WIDTH), strict=True):
        if not np.array_equal(frame.pixels, expected[moment]):
            raise SystemExit(f"The frame at {moment} s differs from that of a full decode.")
    print(f"\nAll {len(times)} frames equal those of a plain full decode, byte for byte.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clips", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    path = long_video(arguments.clips, arguments.folder, 10)
    for reader in (peers() | OURS).values():
        reader(path, spread(1, CORES))
    for count in (32, 300):
        compare(path, spread(600, count), arguments.repeats)
    check_against_full_decode(path, spread(600, 32) + spread(600, 300))


if __name__ == "__main__":
    main()
