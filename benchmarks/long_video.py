"""Long videos for the benchmarks: real clips end to end, as 720p H.264 with libx264's defaults.

python benchmarks/long_video.py CLIPS FOLDER MINUTES...

The clips are encoded once and then repeated without encoding again. The encoder would begin a new
group of pictures at each cut anyway, so the result is as hard to decode as one long encoding.
Needs `ffmpeg` on the path.
"""

import subprocess
import sys
from pathlib import Path

import av

_PICTURE = "scale=1280:720,setsar=1,fps=30,format=yuv420p"
_SOUND = "aformat=sample_rates=48000:channel_layouts=stereo,apad"


def long_video(clips: Path, folder: Path, minutes: int) -> Path:
    """A video with sound, made from the MP4 files in `clips` unless `folder` has it already."""
    folder.mkdir(parents=True, exist_ok=True)
    piece, whole = folder / "piece.mp4", folder / f"{minutes}-minutes.mp4"
    _make(piece, _joining(sorted(clips.glob("*.mp4"))))
    _make(whole, ["-stream_loop", "-1", "-i", str(piece), "-t", str(60 * minutes), "-c", "copy"])
    return whole


def _joining(clips: list[Path]) -> list[str]:
    if not clips:
        sys.exit("The folder of clips has no MP4 files.")
    inputs, filters, pads = [], [], ""
    for number, clip in enumerate(clips):
        with av.open(str(clip)) as container:
            sound = f"[{number}:a]" if container.streams.audio else "anullsrc,"
            seconds = int(container.duration * 30 / av.time_base) / 30
        inputs += ["-i", str(clip)]
        filters.append(f"[{number}:v]{_PICTURE},trim=duration={seconds}[v{number}]")
        filters.append(f"{sound}{_SOUND},atrim=duration={seconds}[a{number}]")
        pads += f"[v{number}][a{number}]"
    graph = ";".join([*filters, f"{pads}concat=n={len(clips)}:v=1:a=1"])
    return [*inputs, "-filter_complex", graph, "-c:v", "libx264", "-c:a", "aac"]


def _make(path: Path, arguments: list[str]) -> None:
    if not path.exists():
        partial = path.with_suffix(".partial.mp4")
        subprocess.run(["ffmpeg", "-v", "error", "-y", *arguments, str(partial)], check=True)
        partial.rename(path)


if __name__ == "__main__":
    for length in sys.argv[3:]:
        print(long_video(Path(sys.argv[1]), Path(sys.argv[2]), int(length)))
