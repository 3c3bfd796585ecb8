"""All that a plug-in needs to add a model, a data format or a protocol."""

from anchor_av.core.protocol import ProtocolPlugin
from anchor_av.core.requests import Picture, Reply, Request, Sound, Usage, Video
from anchor_av.formats.plugins import FormatPlugin
from anchor_av.models.base import CallError
from anchor_av.models.plugins import ModelPlugin

__all__ = [
    "CallError",
    "FormatPlugin",
    "ModelPlugin",
    "Picture",
    "ProtocolPlugin",
    "Reply",
    "Request",
    "Sound",
    "Usage",
    "Video",
]
