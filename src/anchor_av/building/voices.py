"""Synthetic speech. Piper is under the GPL, so it is optional and imported only on use."""

from collections.abc import Callable

import numpy as np
from scipy.signal import resample_poly

from anchor_av.core.errors import SetupError
from anchor_av.extras import missing_extra
from anchor_av.media.sound import SAMPLE_RATE, Samples

Voice = Callable[[str], Samples]

LJSPEECH = "en_US-ljspeech-medium"

_REPOSITORY = "rhasspy/piper-voices"


def piper_voice(name: str, length_scale: float = 1.0) -> Voice:
    """Load a voice that always says the same words the same way. Downloads 60 to 115 MB once."""
    try:
        from huggingface_hub import hf_hub_download
        from piper import PiperVoice, SynthesisConfig
    except ImportError as error:
        raise missing_extra("Synthetic speech", "build") from error
    locale, speaker, quality = name.split("-")
    stem = f"{locale.partition('_')[0]}/{locale}/{speaker}/{quality}/{name}.onnx"
    try:
        model, config = (hf_hub_download(_REPOSITORY, stem + end) for end in ("", ".json"))
    except OSError as error:
        raise SetupError(
            f"The voice {name} could not be downloaded from {_REPOSITORY} on Hugging Face. "
            "Check the connection and try again."
        ) from error
    piper = PiperVoice.load(model, config)
    # The model draws its noise inside the graph, where no seed reaches, so it is scaled to nothing.
    settings = SynthesisConfig(noise_scale=0.0, noise_w_scale=0.0, length_scale=length_scale)

    def speak(text: str) -> Samples:
        sentences = [chunk.audio_float_array for chunk in piper.synthesize(text, settings)]
        if not sentences:
            return np.zeros(0, np.float32)
        samples = resample_poly(np.concatenate(sentences), SAMPLE_RATE, piper.config.sample_rate)
        return np.asarray(samples, np.float32)

    return speak
