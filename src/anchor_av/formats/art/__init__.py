"""ART's files: Parquet with embedded audio, or audio files with a table of metadata."""

from anchor_av.formats.art.columns import recognises
from anchor_av.formats.art.files import owns, sources
from anchor_av.formats.art.rows import read_row
from anchor_av.formats.reader import Reader

READERS = {
    "art": Reader(protocol="art", recognises=recognises, read=read_row, owns=owns, sources=sources)
}
