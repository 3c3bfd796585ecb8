"""The built-in voices, and who they are to a listener."""

from typing import NamedTuple

from anchor_av.building.art.bank import ENGLISH
from anchor_av.building.voices import LJSPEECH


class Speaker(NamedTuple):
    """`voice` is Piper's name for it, or for another language eSpeak NG's."""

    voice: str
    name: str
    gender: str = ""
    accent: str = ""


# Says every question, and nothing else.
ASKER = LJSPEECH

# Only languages and variants that Whisper recognises: see benchmarks/art_speech.py.
_LANGUAGES = {"German": "de", "Polish": "pl", "Spanish": "es"}
_VARIANTS = ("m1", "m3")

# By language.
SPEAKERS = {
    ENGLISH: (
        Speaker("en_US-john-medium", "piper john", "man", "American"),
        Speaker("en_US-norman-medium", "piper norman", "man", "American"),
        Speaker("en_US-kristin-medium", "piper kristin", "woman", "American"),
        Speaker("en_GB-cori-high", "piper cori", "woman", "British"),
    ),
    **{
        language: tuple(Speaker(f"{code}+{variant}", f"espeak {variant}") for variant in _VARIANTS)
        for language, code in _LANGUAGES.items()
    },
}
