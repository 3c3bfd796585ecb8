"""JointAVBench's files: its questions, and the subtitles and captions that lie beside them."""

from anchor_av.formats.jointavbench.questions import READER
from anchor_av.formats.reader import Reader

READERS: dict[str, Reader] = {"jointavbench": READER}
