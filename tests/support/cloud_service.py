"""What the Gemini and Bedrock services on loopback have in common."""

import io
import json
import os
import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest import mock

import av

from anchor_av.core.requests import Video
from anchor_av.media.pictures import decode_picture
from anchor_av.media.sound import decode_wav
from support.clips import write_clip
from support.server import Raw

# A script's answer that never comes.
HANG = object()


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


class Service(ThreadingHTTPServer, ABC):
    """As a context manager it also points the SDK's variables, `environment`, at itself.

    `answer` is a text, a `Raw`, `HANG`, a list of those used in turn, or a function of the `Asked`
    that gives one. `requests` are those that were accepted, and `log` has every method and path.
    """

    request_queue_size = 256

    def __init__(self, answer="B"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.answer = answer
        self.requests, self.log = [], []
        self.lock = threading.RLock()
        self.closed = threading.Event()

    @property
    @abstractmethod
    def environment(self): ...

    @abstractmethod
    def respond(self, method, path, headers, raw):
        """A `Raw` or `HANG`."""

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
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._variables.stop()
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        """A client that gave up or was killed is no error."""
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.server.log.append((self.command, self.path))
        try:
            response = self.server.respond(self.command, self.path, headers, raw)
        except RefusedError as refused:
            (response,) = refused.args
        if response is HANG:
            self.server.closed.wait()
        if response is HANG or response.status is None:
            self.close_connection = True
        else:
            self._send(response)

    do_GET = do_DELETE = do_POST  # noqa: N815

    def _send(self, response: Raw):
        body = response.body
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
