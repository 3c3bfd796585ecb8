"""A randomly initialised Qwen3-VL, small enough to learn to drive on one core in minutes."""

import math
from collections.abc import Iterable
from pathlib import Path

import torch
import transformers as tf
from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

WIDTH = 128
LAYERS = 2
# Whole numbers below this are one token each.
NUMBERS = 1000

MEDIA_TOKENS = {
    "image_token": "<|image_pad|>",
    "video_token": "<|video_pad|>",
    "vision_bos_token": "<|vision_start|>",
    "vision_eos_token": "<|vision_end|>",
}
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{% for b in m.content %}"
    "{% if b.type == 'text' %}{{ b.text }}"
    "{% elif b.type == 'image' %}<|vision_start|><|image_pad|><|vision_end|>{% endif %}"
    "{% endfor %}<|im_end|>{% endfor %}{% if add_generation_prompt %}<|im_start|>{% endif %}"
)
# The part of a number before its point. A sideways offset under a metre merges with its brackets.
_WHOLE_NUMBER = r"(?<![\d.])(?!0\.\d\])\d+"
_RAREST_MERGE = 20


def save_small_driver(folder: Path, texts: Iterable[str]) -> None:
    words = _tokenizer(texts)
    torch.manual_seed(0)
    model = tf.Qwen3VLForConditionalGeneration(small_settings(words))
    _order_numbers(model, words)
    # As initialised, a patch's place would be drowned by its colours.
    model.model.visual.pos_embed.weight.data *= 12
    model.save_pretrained(folder)
    tf.Qwen3VLProcessor(
        image_processor=tf.Qwen2VLImageProcessor(patch_size=16, temporal_patch_size=1),
        video_processor=tf.Qwen3VLVideoProcessor(),
        tokenizer=words,
        chat_template=TEMPLATE,
    ).save_pretrained(folder)


def _tokenizer(texts: Iterable[str]) -> tf.TokenizersBackend:
    """Merges may span words, so that a tag or a stock phrase costs one token."""
    core = Tokenizer(models.BPE())
    core.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(_WHOLE_NUMBER), "isolated"),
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
    core.train_from_iterator([*texts, *[str(n) for n in range(NUMBERS)] * _RAREST_MERGE], trainer)
    return tf.TokenizersBackend(
        tokenizer_object=core,
        eos_token="<|im_end|>",
        pad_token="<|im_end|>",
        extra_special_tokens=MEDIA_TOKENS,
    )


def small_settings(words: tf.TokenizersBackend) -> tf.Qwen3VLConfig:
    return tf.Qwen3VLConfig(
        text_config={
            "vocab_size": len(words),
            "hidden_size": WIDTH,
            "intermediate_size": 2 * WIDTH,
            "num_hidden_layers": LAYERS,
            "num_attention_heads": WIDTH // 32,
            "num_key_value_heads": WIDTH // 32,
            "head_dim": 32,
            "max_position_embeddings": 2048,
            "rope_parameters": {
                "rope_type": "default",
                "rope_theta": 1e3,
                "mrope_section": [6, 5, 5],
            },
            "eos_token_id": words.eos_token_id,
        },
        vision_config={
            "depth": 1,
            "num_heads": 1,
            "hidden_size": 64,
            "intermediate_size": 128,
            "out_hidden_size": WIDTH,
            "temporal_patch_size": 1,
            "deepstack_visual_indexes": [],
            "num_position_embeddings": 28 * 28,
        },
        tie_word_embeddings=True,
        image_token_id=words.image_token_id,
        video_token_id=words.video_token_id,
        vision_start_token_id=words.vision_bos_token_id,
        vision_end_token_id=words.vision_eos_token_id,
    )


def _order_numbers(model: tf.PreTrainedModel, words: tf.TokenizersBackend) -> None:
    """Start near numbers with near embeddings, as pretraining would have left them."""
    periods = torch.logspace(math.log10(8), math.log10(2 * NUMBERS), WIDTH // 4)
    angles = math.tau * torch.arange(NUMBERS)[:, None] / periods
    ids = words.convert_tokens_to_ids([str(number) for number in range(NUMBERS)])
    rows = model.get_input_embeddings().weight.data
    rows[ids] = 0
    rows[ids, : WIDTH // 2] = 0.06 * torch.cat([angles.sin(), angles.cos()], dim=1)
