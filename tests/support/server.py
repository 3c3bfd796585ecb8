"""An OpenAI-compatible server on loopback, whose replies a test scripts."""

import base64
import json
import re
from dataclasses import dataclass, field

from anchor_av.media.pictures import decode_picture
from anchor_av.media.sound import decode_wav
from support.loopback import Loopback, Raw


def completion(text, finish="stop", usage=None, **message):
    choice = {"message": {"role": "assistant", "content": text, **message}, "finish_reason": finish}
    return Raw(200, {"choices": [choice], "usage": usage})


@dataclass
class Received:
    """A request, as the server saw it."""

    path: str
    headers: dict
    raw: bytes = field(repr=False)

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def model(self):
        return "transcriber" if self.path.endswith("/transcriptions") else self.body["model"]

    @property
    def parts(self):
        content = self.body["messages"][0]["content"]
        return [{"type": "text", "text": content}] if isinstance(content, str) else content

    @property
    def text(self):
        return "\n".join(part["text"] for part in self.parts if part["type"] == "text")

    @property
    def pictures(self):
        urls = (part["image_url"]["url"] for part in self.parts if part["type"] == "image_url")
        return [decode_picture(base64.b64decode(url.partition(",")[2])) for url in urls]

    @property
    def frames(self):
        """Each picture with the time in its label."""
        labels = [float(seconds) for seconds in re.findall(r"Frame at ([\d.]+)s:", self.text)]
        return list(zip(labels, self.pictures, strict=True))

    @property
    def sound(self):
        if self.model == "transcriber":
            return decode_wav(self.raw[self.raw.index(b"RIFF") : self.raw.rindex(b"\r\n--")])
        wavs = [part["input_audio"]["data"] for part in self.parts if part["type"] == "input_audio"]
        return decode_wav(base64.b64decode(wavs[0])) if wavs else None


class Server(Loopback):
    """`models[name]` is a text, a `Raw`, a list of those used in turn, or a function giving one."""

    def __init__(self):
        super().__init__()
        self.url = f"{self.origin}/v1"
        self.models = {"transcriber": Raw(200, {"text": "", "segments": []})}
        self.requests = []

    def to(self, model):
        return [request for request in self.requests if request.model == model]

    def serve(self, method, path, headers, raw):
        request = Received(path, headers, raw)
        self.requests.append(request)
        script = self.models.get(request.model, Raw(404, {"error": {"message": "No such model."}}))
        if callable(script):
            script = script(request)
        if isinstance(script, list):
            script = script.pop(0) if len(script) > 1 else script[0]
        return script if isinstance(script, Raw) else completion(script)
