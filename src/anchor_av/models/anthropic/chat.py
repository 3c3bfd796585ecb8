"""Claude, asked one request at a time or in batches."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path

import httpx2

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Reply, Request
from anchor_av.models.anthropic import batches
from anchor_av.models.anthropic.endpoint import Endpoint
from anchor_av.models.anthropic.messages import assemble, content_blocks, read_reply
from anchor_av.models.base import BatchModel, CallError, ModelConfig
from anchor_av.models.batching import Outcome, json_line
from anchor_av.models.delivery import check_delivered
from anchor_av.models.hosted import check_parts, hosted_profile
from anchor_av.models.service import FilteredError, Json

# The service requires a limit, and thinking counts towards it. Every Claude from 4 on allows this.
_MAX_TOKENS = 32_000


class AnthropicModel(BatchModel):
    max_batch_requests = 100_000
    # The service takes 256 MB, which must also hold what is wrapped around the lines.
    max_batch_bytes = 255_000_000

    def __init__(self, name: str, config: ModelConfig) -> None:
        super().__init__(name, config)
        if beyond := set(config.inputs or ()) - {"text", "image"}:
            raise SetupError(
                f"Anthropic takes no {' or '.join(sorted(beyond))}. "
                f"Remove that from the `inputs` of {name}."
            )
        # Thinking models refuse sampling parameters, so none is sent that the user did not set.
        chosen = {
            "max_tokens": config.max_tokens or _MAX_TOKENS,
            "temperature": config.temperature,
            "top_p": config.top_p,
        }
        self._parameters: Json = {
            k: v for k, v in chosen.items() if v is not None
        } | config.extra_body
        samples = bool(self._parameters.keys() & {"temperature", "top_p", "top_k"})
        self._endpoint = Endpoint(name, config, samples=samples)
        self.missing_key = self._endpoint.missing_key
        self.profile = hosted_profile(
            config,
            self._endpoint.address,
            self._parameters,
            max_tokens=self._parameters["max_tokens"],
        )

    def generate(self, request: Request) -> Reply:
        # Always a stream: a long reply that is not streamed can time out after it was paid for.
        events = self._events(self._body(request) | {"stream": True})
        try:
            with closing(events), self._endpoint.reading("events that make no message"):
                message = assemble(events)
        except FilteredError as error:
            return error.as_reply()
        if message is None:
            raise CallError(f"The reply from {self._endpoint.address} broke off.", "retry")
        reply = read_reply(self._endpoint, message)
        if not self._endpoint.at_home:
            check_delivered(self.config, request, reply)
        return reply

    def batch_line(self, key: str, request: Request) -> bytes:
        return json_line({"custom_id": key, "params": self._body(request)})

    def submit(self, name: str, lines: Path) -> str:
        return batches.submit(self._endpoint, lines)

    def find_batches(self, name: str, count: int, since: datetime) -> list[str]:
        return batches.find(self._endpoint, count, since)

    def collect(self, batch: str) -> Iterator[Outcome] | None:
        return batches.collect(self._endpoint, batch)

    def close(self) -> None:
        self._endpoint.close()

    def _body(self, request: Request) -> Json:
        check_parts(self.name, self.profile.inputs, request)
        messages = [{"role": "user", "content": content_blocks(request)}]
        cap = {"max_tokens": request.max_tokens} if request.max_tokens else {}
        return {"model": self.config.model_id, "messages": messages} | self._parameters | cap

    def _events(self, body: Json) -> Generator[Json]:
        """The SDK's own stream hides pings, which would keep a stalled reply open for ever."""
        endpoint = self._endpoint
        heard, began = time.monotonic(), False
        for line in endpoint.lines(
            lambda client: client.post(
                "/v1/messages", body=body, cast_to=httpx2.Response, stream=True
            )
        ):
            if not began and not line.startswith((b"event:", b"data:", b":")):
                raise endpoint.malformed(line.decode(errors="replace"))
            began = True
            event = endpoint.parse(line[5:]) if line.startswith(b"data:") else {"type": "ping"}
            if event["type"] == "error":
                raise endpoint.inner_error(event)
            if event["type"] != "ping":
                yield event
                heard = time.monotonic()
            elif time.monotonic() - heard > endpoint.timeout_seconds:
                raise endpoint.timed_out()
