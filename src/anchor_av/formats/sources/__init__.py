"""The source benchmarks' files."""

from anchor_av.formats.reader import Reader

READERS: dict[str, Reader] = {}
