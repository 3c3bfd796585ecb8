"""What the Gemini and Bedrock services on loopback have in common."""

import io
import os
import threading
from abc import abstractmethod
from dataclasses import dataclass, field
from unittest import mock

import av

from anchor_av.core.requests import Video
from anchor_av.media.pictures import decode_picture
from anchor_av.media.sound import decode_wav
from support.clips import write_clip
from support.loopback import Loopback


def video_part(path, seconds=4, fps=1, sound=None):
    """A `Video` of numbered frames, as the runner would hand it to an adapter."""
    path = write_clip(path, seconds=seconds, fps=fps, sound=sound)
    key = path.name.encode().hex().ljust(32, "0")
    return Video(key, path, round(seconds * fps), seconds, (160, 120), sound is not None)


@dataclass
class Asked:
    """A request that the service accepted. `parts` are pairs of a kind and a text or bytes."""

    model: str
    headers: dict = field(repr=False)
    body: dict = field(repr=False)
    parts: list = field(repr=False)
    # The rate at which the service takes frames from the video.
    fps: float = 1

    def every(self, kind):
        return [content for found, content in self.parts if found == kind]

    @property
    def text(self):
        return "\n".join(self.every("text"))

    @property
    def pictures(self):
        return [decode_picture(jpeg) for jpeg in self.every("image")]

    @property
    def sound(self):
        """The samples of the sound that came beside the pictures or the video, or None."""
        return next(map(decode_wav, self.every("audio")), None)

    @property
    def video(self):
        """The bytes of the MP4 file, inline or uploaded, or None."""
        return next(iter(self.every("video")), None)

    @property
    def frames_seen(self):
        """The time and the picture on screen, `fps` times a second from zero."""
        with av.open(io.BytesIO(self.video)) as file:
            stream = file.streams.video[0]
            seconds = float(stream.duration * stream.time_base)
            frames = [(one.time, one.to_ndarray(format="rgb24")) for one in file.decode(stream)]
        times = [n / self.fps for n in range(max(1, round(seconds * self.fps)))]
        return [(t, [pixels for at, pixels in frames if at <= t + 1e-3][-1]) for t in times]


class RefusedError(Exception):
    """Ends the handling of a request with a `Raw`."""


class Service(Loopback):
    """As a context manager it also points the SDK's variables, `environment`, at itself.

    `answer` is a text, a `Raw`, `HANG`, a list of those used in turn, or a function of the `Asked`
    that gives one. `requests` are those that were accepted, and `log` has every method and path.
    """

    def __init__(self, answer="B"):
        super().__init__()
        self.url = self.origin
        self.answer = answer
        self.requests, self.log = [], []
        self.lock = threading.RLock()

    @property
    @abstractmethod
    def environment(self): ...

    @abstractmethod
    def respond(self, method, path, headers, raw):
        """A `Raw` or `HANG`."""

    def serve(self, method, path, headers, raw):
        self.log.append((method, path))
        try:
            return self.respond(method, path, headers, raw)
        except RefusedError as refused:
            return refused.args[0]

    def scripted(self, asked):
        self.requests.append(asked)
        script = self.answer(asked) if callable(self.answer) else self.answer
        with self.lock:
            if isinstance(script, list):
                script = script.pop(0) if len(script) > 1 else script[0]
        return script

    def __enter__(self):
        self._variables = mock.patch.dict(os.environ, self.environment)
        self._variables.start()
        return super().__enter__()

    def __exit__(self, *_):
        self._variables.stop()
        super().__exit__()
