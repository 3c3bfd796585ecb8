"""The files of the nine benchmarks that ANCHOR draws on."""

from dataclasses import replace

from anchor_av.benchmarks import (
    animal_bench,
    avqa,
    coin,
    ego4d,
    lvbench,
    maverix,
    moviechat,
    thumos,
    video_mme,
)
from anchor_av.benchmarks.anchor.protocol import ANCHOR
from anchor_av.benchmarks.art.protocols import ART, ART_DESCRIPTIVE
from anchor_av.benchmarks.jointavbench.protocol import JOINTAVBENCH
from anchor_av.core.errors import SetupError
from anchor_av.core.protocol import Protocol, ProtocolPlugin, plugin_prompt
from anchor_av.formats.reader import Reader
from anchor_av.running.protocols import ANSWER, GROUNDED
from anchor_av.user_code import load_instance, offered

# Those that know a folder by its files' names come before those that must open the files.
READERS: dict[str, Reader] = {
    "coin": coin.READER,
    "ego4d": ego4d.READER,
    "thumos-14": thumos.READER,
    "maverix": maverix.READER,
    "avqa": avqa.READER,
    "video-mme": video_mme.READER,
    "lvbench": lvbench.READER,
    "animal-bench": animal_bench.READER,
    "moviechat": moviechat.READER,
}


# MERGED Protocols by name.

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
