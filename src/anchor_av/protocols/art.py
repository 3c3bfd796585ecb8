"""ART's protocol."""

from anchor_av.core.protocol import Protocol

PROTOCOLS: tuple[Protocol, ...] = ()
