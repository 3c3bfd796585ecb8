"""Finding where someone speaks. Given anything else, Whisper invents words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# silero_vad would import it only on first use, too late to report a missing extra.
import onnxruntime  # type: ignore[import-untyped]  # noqa: F401
import torch
from numpy.typing import NDArray

from anchor_av.media.sound import SAMPLE_RATE

# Importing silero_vad leaves every model in the process with one thread.
_threads = torch.get_num_threads()
import silero_vad  # noqa: E402

torch.set_num_threads(_threads)

Stretch = tuple[float, float]

# Whisper hears 30 s at once, and a piece is given a margin on each side.
MAX_PIECE_SECONDS = 29.0
# Whisper's clock drifts across a long pause, so one starts a new piece.
_MAX_PAUSE_SECONDS = 2.0
# The detector is late for a soft first sound and early for a last one.
_MARGIN_SECONDS = 0.2


class Window(NamedTuple):
    """What Whisper hears at once, and the speech in it."""

    start: float
    end: float
    speech: Sequence[Stretch]


def find_speech(samples: NDArray[np.float32]) -> list[Stretch]:
    """Return stretches of speech in seconds, in order, none longer than `MAX_PIECE_SECONDS`."""
    # The default form of this small model is TorchScript, which torch can no longer load.
    detector = silero_vad.load_silero_vad(sequence=True)
    found = silero_vad.get_speech_timestamps_sequence(
        samples, detector, sampling_rate=SAMPLE_RATE, max_speech_duration_s=MAX_PIECE_SECONDS
    )
    return [(span["start"] / SAMPLE_RATE, span["end"] / SAMPLE_RATE) for span in found]


def cut_windows(speech: Sequence[Stretch]) -> list[Window]:
    pieces = group_into_pieces(speech)
    windows = []
    for index, piece in enumerate(pieces):
        # A margin must not reach into a neighbour, or a word would be heard twice.
        earliest = pieces[index - 1][-1][1] if index else 0.0
        latest = pieces[index + 1][0][0] if index + 1 < len(pieces) else np.inf
        start = max(piece[0][0] - _MARGIN_SECONDS, earliest)
        windows.append(Window(start, min(piece[-1][1] + _MARGIN_SECONDS, latest), piece))
    return windows


def group_into_pieces(speech: Sequence[Stretch]) -> list[list[Stretch]]:
    """Return runs of stretches that can be transcribed together.

    A long run is cut at a long pause.
    """
    pieces: list[list[Stretch]] = []
    first = 0
    while first < len(speech):
        end = _piece_end(speech, first)
        pieces.append(list(speech[first:end]))
        first = end
    return pieces


def _piece_end(speech: Sequence[Stretch], first: int) -> int:
    def pause_before(index: int) -> float:
        return speech[index][0] - speech[index - 1][1]

    for index in range(first + 1, len(speech)):
        if pause_before(index) > _MAX_PAUSE_SECONDS:
            return index
        if speech[index][1] - speech[first][0] > MAX_PIECE_SECONDS:
            # Only the later half is searched, so that pieces do not dwindle.
            return max(range((first + index + 1) // 2, index + 1), key=pause_before)
    return len(speech)


def tighten(start: float, end: float, speech: Sequence[Stretch]) -> Stretch | None:
    """Return a span without the silence at its ends, or None if it holds no speech."""
    overlaps = [(max(start, a), min(end, b)) for a, b in speech if a < end and start < b]
    return (overlaps[0][0], overlaps[-1][1]) if overlaps and start < end else None
