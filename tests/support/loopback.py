"""The HTTP server on loopback that every stand-in for a service is built on."""

import json
import sys
import threading
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# A response that never comes.
HANG = object()


@dataclass
class Raw:
    """A response sent as it is. A status of None drops the connection."""

    status: int | None
    body: object = ""
    headers: dict = field(default_factory=dict)


@dataclass
class Chunks:
    """A body sent piece by piece, from any iterable of text. A piece of None drops the line."""

    pieces: object


class Loopback(ThreadingHTTPServer, ABC):
    """Serves within a `with`."""

    request_queue_size = 256
    # Added to the time, for a server whose clock differs from ours.
    clock_offset = 0
    # The answer to a request for the list of models, which is not recorded. None leaves it to
    # `serve`.
    listing = Raw(404)

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.closed = threading.Event()

    @abstractmethod
    def serve(self, method, path, headers, raw):
        """A `Raw` or `HANG`."""

    def now(self):
        return time.time() + self.clock_offset

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that gave up or was killed is no error."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        size = int(self.headers.get("Content-Length", 0))
        raw = self.rfile.read(size)
        headers = {name.lower(): value for name, value in self.headers.items()}
        whole = len(raw) == size
        if self.path == "/v1/models" and self.server.listing:
            response = self.server.listing
        else:
            response = (
                self.server.serve(self.command, self.path, headers, raw) if whole else Raw(None)
            )
        if response is HANG:
            self.server.closed.wait()
        if response is HANG or response.status is None:
            self.close_connection = True
            return
        self.send_response(response.status)
        for name, value in {"Content-Type": "application/json", **response.headers}.items():
            self.send_header(name, value)
        (self._stream if isinstance(response.body, Chunks) else self._write)(response.body)

    do_GET = do_HEAD = do_DELETE = do_POST  # noqa: N815

    def _write(self, body):
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def _stream(self, body):
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for piece in body.pieces:
            if piece is None:
                self.close_connection = True
                return
            if data := piece.encode():
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def date_time_string(self, timestamp=None):
        return super().date_time_string(self.server.now())

    def log_message(self, *_):
        pass
