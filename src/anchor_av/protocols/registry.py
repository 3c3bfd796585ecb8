"""Protocols by name."""

from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol
from anchor_av.protocols import art, jointavbench
from anchor_av.protocols.anchor import ANCHOR
from anchor_av.protocols.answer import ANSWER
from anchor_av.protocols.grounded import GROUNDED

_PROTOCOLS = {
    protocol.name: protocol
    for protocol in (GROUNDED, ANCHOR, ANSWER, *jointavbench.PROTOCOLS, *art.PROTOCOLS)
}


def find_protocol(name: str) -> Protocol:
    if name not in _PROTOCOLS:
        raise SetupError(f"Unknown protocol {name!r}. Choose from {', '.join(_PROTOCOLS)}.")
    return _PROTOCOLS[name]
