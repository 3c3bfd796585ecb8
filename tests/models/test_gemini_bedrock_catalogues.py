"""What is known of Gemini's and Bedrock's models keeps requests within their limits."""

import pytest

from anchor_av.models.base import ModelConfig
from anchor_av.models.catalogue import known_settings

# Room for the question, a transcript and the reply.
TEXT_TOKENS = 20_000


def known(model):
    return ModelConfig(model=model, **known_settings(model))


@pytest.mark.parametrize(
    "model",
    [
        "gemini/gemini-2.5-flash-lite",
        "gemini/gemini-3.1-pro-preview",
        "gemini/models/gemini-4-neon",
        "bedrock/amazon.nova-lite-v1:0",
        "bedrock/global.amazon.nova-2-lite-v1:0",
    ],
)
def test_the_largest_request_fits_the_context(model):
    config = known(model)
    rates = config.tokens
    sound = config.max_video_seconds * rates.sound_second * config.video_sound
    video = config.max_video_frames * rates.video_frame
    pictures = config.max_images * (rates.picture + rates.per_tile)
    assert max(video, pictures) + sound + TEXT_TOKENS <= config.context_tokens


def test_gemini_sees_the_longest_film_whole_at_one_frame_a_second():
    config = known("gemini/gemini-3.5-flash")
    assert min(config.max_video_frames, config.max_video_seconds) >= 114 * 60
    assert (config.video_sound, config.boxes) == (True, "yxyx-1000")
