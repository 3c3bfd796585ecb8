"""What the stand-ins for OpenAI and Anthropic share: scripts, and batches that can wait."""

import base64
import io
import json
import re
import threading
from dataclasses import dataclass, field
from urllib.parse import parse_qsl, urlsplit

from PIL import Image

from support.loopback import Loopback, Raw
from support.server import Received


class RefusedError(Exception):
    def __init__(self, message, status=400):
        self.message, self.status = message, status


def require(condition, message, status=400):
    if not condition:
        raise RefusedError(message, status)


def check_fields(record, required, optional=()):
    """`optional` may be one of an SDK's typed dictionaries, which are made from the API's spec."""
    optional = getattr(optional, "__annotations__", optional)
    require(isinstance(record, dict), f"Not an object: {record!r}")
    require(not (missing := set(required) - set(record)), f"Field required: {missing}")
    require(not (extra := set(record) - {*required, *optional}), f"Unknown field: {extra}")


def open_image(media_type, data):
    image = Image.open(io.BytesIO(base64.b64decode(data, validate=True)))
    require(Image.MIME[image.format] == media_type, f"The image is not {media_type}")
    return image


@dataclass
class Batch:
    id: str
    # Each `Received` by its custom id.
    requests: dict
    name: str | None = None
    created: float = 0.0
    # "running", "ended", "expired" or "cancelled"; at OpenAI also "failed".
    state: str = "running"
    # The response to each request that was run, by its custom id.
    results: dict = field(default_factory=dict)


class BatchService(Loopback):
    """Use it in a `with`, and set the variables in `environment`.

    answer:   `answer(request)` gives the reply's text, or a `Raw`; in a batch too.
    requests: the single requests that came, as `Received`.
    batches:  each `Batch` that was submitted.
    hold:     while true, new batches stay in progress until `release()`.
    tamper:   `tamper(method, path, response)` may replace a response, after the work was done.
    """

    key = "sk-dummy-0123456789"
    page_size = 100

    def __init__(self, answer=lambda request: "B"):
        super().__init__()
        self.answer = answer
        self.requests, self.batches = [], []
        self.hold = False
        self.tamper = lambda method, path, response: response
        self._lock = threading.RLock()

    def release(self, state="ended", run=None):
        """End the batches in progress, having run only the first `run` requests of each."""
        with self._lock:
            self.hold = False
            for batch in self.batches:
                if batch.state == "running":
                    chosen = list(batch.requests.items())[:run]
                    batch.results = {key: self._refusing(self.run, asked) for key, asked in chosen}
                    batch.state = state

    def add_batch(self, bodies, headers, name=None):
        with self._lock:
            requests = {
                k: Received("batch", headers, json.dumps(v).encode()) for k, v in bodies.items()
            }
            batch = Batch(f"batch_{len(self.batches)}", requests, name, self.now())
            self.batches.append(batch)
            if not self.hold:
                self.release()
            return batch

    def batch(self, batch_id):
        found = [batch for batch in self.batches if batch.id == batch_id]
        require(found, "No such batch.", 404)
        return found[0]

    def page(self, request, cursor):
        query = dict(parse_qsl(urlsplit(request.path).query))
        check_fields(query, (), ("limit", cursor))
        newest = self.batches[::-1]
        rest = newest[newest.index(self.batch(query[cursor])) + 1 :] if cursor in query else newest
        size = min(self.page_size, int(query.get("limit", 20)))
        return Raw(200, {"data": [*map(self.describe, rest[:size])], "has_more": len(rest) > size})

    def serve(self, method, path, headers, raw):
        request = Received(path, headers, raw)
        return self.tamper(method, path, self._refusing(self._route, method, request))

    def _route(self, method, request):
        self.admit(request.headers)
        for pattern, handler in self.routes().items():
            if found := re.fullmatch(pattern, f"{method} {urlsplit(request.path).path}"):
                return handler(request, *found.groups())
        raise RefusedError("Not found.", 404)

    def _refusing(self, action, *arguments):
        try:
            return action(*arguments)
        except RefusedError as refused:
            return self.error(refused.status, refused.message)
        except (LookupError, TypeError, ValueError, OSError) as error:
            return self.error(400, f"Invalid request: {error!r}")


def json_lines(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)
