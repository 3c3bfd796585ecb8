"""Protocols by name."""

from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.protocols.anchor import ANCHOR
from anchor_av.protocols.answer import ANSWER
from anchor_av.protocols.art import ART, ART_DESCRIPTIVE
from anchor_av.protocols.grounded import GROUNDED
from anchor_av.protocols.jointavbench import JOINTAVBENCH

_PROTOCOLS = {
    protocol.name: protocol
    for protocol in (GROUNDED, ANCHOR, ANSWER, JOINTAVBENCH, ART, ART_DESCRIPTIVE)
}


def find_protocol(name: str) -> Protocol:
    if name not in _PROTOCOLS:
        raise SetupError(f"Unknown protocol {name!r}. Choose from {', '.join(_PROTOCOLS)}.")
    return _PROTOCOLS[name]
