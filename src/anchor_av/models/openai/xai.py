"""Grok, through the OpenAI-compatible route that xAI offers beside its gRPC SDK."""

from anchor_av.core.requests import Request
from anchor_av.models.openai.chat import ChatModel


class XAIModel(ChatModel):
    def _headers(self, request: Request) -> dict[str, str]:
        # Each of xAI's machines has its own cache. Requests with one id go to the same machine.
        return {"x-grok-conv-id": request.topic} if request.topic else {}
