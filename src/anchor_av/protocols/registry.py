"""Protocols by name."""

from dataclasses import replace

from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol, ProtocolPlugin, plugin_prompt
from anchor_av.entry_points import load_instance, offered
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
    if name in _PROTOCOLS:
        return _PROTOCOLS[name]
    if name not in (plugged := offered("protocols")):
        raise SetupError(
            f"Unknown protocol {name!r}. Choose from {', '.join([*_PROTOCOLS, *plugged])}, "
            "or install the plug-in that has it."
        )
    plugin = load_instance(plugged[name], ProtocolPlugin)
    return replace(
        GROUNDED if plugin.asks_evidence else ANSWER,
        name=name,
        prompt=plugin_prompt(name),
        note=plugin.note,
        fps=plugin.fps,
        max_frames=plugin.max_frames,
        repeats=plugin.repeats,
        shuffles_options=plugin.shuffles_options,
    )
