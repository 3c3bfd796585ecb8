"""A randomly initialised Qwen3-VL, small enough to learn one probe task on one core in minutes."""

from collections.abc import Iterable
from pathlib import Path

import torch
import transformers as tf
from small_driver import MEDIA_TOKENS, TEMPLATE, small_settings
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

PATCH = 8
_RAREST_MERGE = 20


def save_small_watcher(folder: Path, texts: Iterable[str], side: int) -> None:
    """Save the network and its processor, for frames whose longer `side` has so many pixels."""
    words = _tokenizer(texts)
    settings = small_settings(words)
    settings.vision_config.patch_size = PATCH
    settings.vision_config.num_position_embeddings = (side // PATCH) ** 2
    torch.manual_seed(0)
    tf.Qwen3VLForConditionalGeneration(settings).save_pretrained(folder)
    pictures = tf.Qwen2VLImageProcessor(
        patch_size=PATCH,
        temporal_patch_size=1,
        size={"shortest_edge": 4 * PATCH**2, "longest_edge": side**2},
        # The probes' background, so that a blank patch is zero.
        image_mean=[238 / 255] * 3,
        image_std=[0.5] * 3,
    )
    tf.Qwen3VLProcessor(
        image_processor=pictures,
        video_processor=tf.Qwen3VLVideoProcessor(),
        tokenizer=words,
        chat_template=TEMPLATE,
    ).save_pretrained(folder)


def _tokenizer(texts: Iterable[str]) -> tf.TokenizersBackend:
    """An option with its letter is one token, and so is each stock phrase."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(
                Regex(r"\b[A-D]\. [a-z]+|\d\.\ds - \d\.\ds| [a-z]+(?= star\.)"), "isolated"
            ),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    core.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        min_frequency=_RAREST_MERGE,
        special_tokens=["<|im_end|>", "<|im_start|>", *MEDIA_TOKENS.values()],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    core.train_from_iterator(texts, trainer)
    return tf.TokenizersBackend(
        tokenizer_object=core,
        eos_token="<|im_end|>",
        pad_token="<|im_end|>",
        extra_special_tokens=MEDIA_TOKENS,
    )
