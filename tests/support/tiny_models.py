"""Randomly initialised models of real architectures, small enough to build in a test."""

import torch
import transformers as tf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

MEDIA_TOKENS = {
    "image_token": "<|image_pad|>",
    "video_token": "<|video_pad|>",
    "audio_token": "<|AUDIO|>",
    "vision_bos_token": "<|vision_start|>",
    "vision_eos_token": "<|vision_end|>",
    "audio_bos_token": "<|audio_bos|>",
    "audio_eos_token": "<|audio_eos|>",
}
PLACEHOLDERS = {
    "image": "<|vision_start|><|image_pad|><|vision_end|>",
    "video": "<|vision_start|><|video_pad|><|vision_end|>",
    "audio": "<|audio_bos|><|AUDIO|><|audio_eos|>",
}
_SQUARE = {"height": 32, "width": 32}
_TILES = {"size": {"longest_edge": 64}, "max_image_size": {"longest_edge": 32}}
CORPUS = [
    "Rating: 1 2 3 4 5\nCorrect: yes no N/A",
    'A dog runs by. It has a brown coat, and a horse says "hello".',
]


def chat_template(kinds=(), opening="", placeholders=PLACEHOLDERS):
    """A template that shows text and the given kinds of media, and passes over the rest."""
    media = "".join(f"{{% elif b.type == '{kind}' %}}{placeholders[kind]}" for kind in kinds)
    return (
        "{% for m in messages %}<|im_start|>{{ m.role + '\\n' }}"
        "{% if m.content is string %}{{ m.content }}{% else %}"
        "{% for b in m.content %}{% if b.type == 'text' %}{{ b.text }}" + media + "{% endif %}"
        "{% endfor %}{% endif %}<|im_end|>{{ '\\n' }}{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>{{ 'assistant\\n" + opening + "' }}{% endif %}"
    )


def tokenizer(style="split", template=None, media_tokens=MEDIA_TOKENS):
    """`split` gives a digit its own token, `glued` joins it to the space before it, and
    `metaspace` also puts a space before every string, as SentencePiece does."""
    core = Tokenizer(models.BPE())
    if style == "metaspace":
        core.pre_tokenizer = pre_tokenizers.Sequence(
            [
                pre_tokenizers.Metaspace(prepend_scheme="first"),
                pre_tokenizers.Split("\n", "isolated"),
            ]
        )
        core.decoder = decoders.Metaspace(prepend_scheme="first")
        alphabet = [chr(code) for code in range(33, 127)] + ["\n", "\u200b"]
    else:
        steps = [pre_tokenizers.Digits(individual_digits=True)] if style == "split" else []
        core.pre_tokenizer = pre_tokenizers.Sequence(
            [*steps, pre_tokenizers.ByteLevel(add_prefix_space=False)]
        )
        core.decoder = decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    specials = ["<|im_end|>", "<|im_start|>", *media_tokens.values()]
    core.train_from_iterator(
        CORPUS,
        trainers.BpeTrainer(
            special_tokens=specials, initial_alphabet=alphabet, show_progress=False
        ),
    )
    core.add_tokens(["<think>", "</think>"])
    return tf.TokenizersBackend(
        tokenizer_object=core,
        eos_token="<|im_end|>",
        pad_token="<|im_end|>",
        extra_special_tokens=media_tokens,
        chat_template=template or chat_template(),
    )


def save_text(folder, style="split", template=None, kind="llama", **settings):
    words = tokenizer(style, template)
    config = tf.AutoConfig.for_model(kind, **_text(words) | settings)
    return _save(folder, tf.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)], config, words)


def save_entailment(folder):
    words = tokenizer()
    words.pad_token = words.eos_token
    labels = dict(enumerate(("CONTRADICTION", "NEUTRAL", "ENTAILMENT")))
    sizes = _text(words) | {"pad_token_id": words.pad_token_id}
    config = tf.BertConfig(**sizes, id2label=labels)
    return _save(folder, tf.BertForSequenceClassification, config, words)


def save_qwen2_5_vl(folder, kinds=("image", "video")):
    words = tokenizer()
    config = tf.Qwen2_5_VLConfig(
        text_config=_text(words, three_axes=True),
        vision_config=_vision(fullatt_block_indexes=[0]),
        **_vision_ids(words),
    )
    processor = tf.Qwen2_5_VLProcessor(
        image_processor=tf.Qwen2VLImageProcessor(),
        video_processor=tf.Qwen2VLVideoProcessor(),
        tokenizer=words,
        chat_template=chat_template(kinds),
    )
    return _save(folder, tf.Qwen2_5_VLForConditionalGeneration, config, processor)


def save_qwen3_vl(folder, kinds=("image", "video")):
    words = tokenizer()
    config = tf.Qwen3VLConfig(
        text_config=_text(words, three_axes=True) | {"head_dim": 16},
        vision_config=_vision(deepstack_visual_indexes=[0], num_position_embeddings=16),
        **_vision_ids(words),
    )
    processor = tf.Qwen3VLProcessor(
        image_processor=tf.Qwen2VLImageProcessor(patch_size=16),
        video_processor=tf.Qwen3VLVideoProcessor(),
        tokenizer=words,
        chat_template=chat_template(kinds),
    )
    return _save(folder, tf.Qwen3VLForConditionalGeneration, config, processor)


def save_smolvlm(folder):
    words, template = _marked("<image>", image_token="<image>")
    config = tf.SmolVLMConfig(
        text_config=_text(words) | {"model_type": "llama"},
        vision_config=_square_vision(),
        scale_factor=2,
        image_token_id=words.image_token_id,
        pad_token_id=None,
    )
    processor = tf.SmolVLMProcessor(
        image_processor=tf.SmolVLMImageProcessor(**_TILES),
        video_processor=tf.SmolVLMVideoProcessor(),
        tokenizer=words,
        image_seq_len=4,
        chat_template=template,
    )
    return _save(folder, tf.SmolVLMForConditionalGeneration, config, processor)


def save_idefics3(folder):
    words, template = _marked("<image>", image_token="<image>")
    processor = tf.Idefics3Processor(
        tf.Idefics3ImageProcessor(**_TILES), words, image_seq_len=4, chat_template=template
    )
    config = tf.Idefics3Config(
        text_config=_text(words) | {"model_type": "llama"},
        vision_config=_square_vision(),
        scale_factor=2,
        image_token_id=words.image_token_id,
        pad_token_id=None,
    )
    return _save(folder, tf.Idefics3ForConditionalGeneration, config, processor)


def save_llava(folder, variant="Llava"):
    """`LlavaNext` cuts a frame into tiles, and lays them out by the frame's size."""
    words, template = _marked("<image>", image_token="<image>")
    tiled = {"image_grid_pinpoints": [[32, 64], [64, 64]]} if variant == "LlavaNext" else {}
    config = getattr(tf, f"{variant}Config")(
        text_config=_text(words) | {"model_type": "llama"},
        vision_config=_square_vision() | {"model_type": "clip_vision_model"},
        image_token_index=words.image_token_id,
        vision_feature_layer=-1,
        **tiled,
    )
    reader = getattr(tf, f"{variant}ImageProcessor")
    processor = getattr(tf, f"{variant}Processor")(
        reader(size={"shortest_edge": 32}, crop_size=_SQUARE, **tiled),
        words,
        patch_size=8,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=template,
    )
    return _save(folder, getattr(tf, f"{variant}ForConditionalGeneration"), config, processor)


def save_gemma3(folder):
    """One layer's window is longer than a short prompt and shorter than one with pictures."""
    words, template = _marked("<boi>", boi_token="<boi>", eoi_token="<eoi>", image_token="<soft>")
    layers = {"layer_types": ["sliding_attention", "full_attention"], "sliding_window": 32}
    config = tf.Gemma3Config(
        text_config=_text(words) | layers | {"head_dim": 16},
        vision_config=_square_vision(),
        mm_tokens_per_image=4,
        boi_token_index=words.boi_token_id,
        eoi_token_index=words.eoi_token_id,
        image_token_index=words.image_token_id,
        tie_word_embeddings=False,
    )
    processor = tf.Gemma3Processor(
        tf.Gemma3ImageProcessor(size=_SQUARE), words, chat_template=template, image_seq_length=4
    )
    return _save(folder, tf.Gemma3ForConditionalGeneration, config, processor)


def save_internvl(folder):
    words, template = _marked(
        "<context>",
        start_image_token="<img>",
        end_image_token="</img>",
        context_image_token="<context>",
        video_token="<video>",
    )
    config = tf.InternVLConfig(
        text_config=_text(words) | {"model_type": "qwen2"},
        vision_config=_square_vision(),
        image_token_id=words.context_image_token_id,
        tie_word_embeddings=False,
    )
    processor = tf.InternVLProcessor(
        image_processor=tf.GotOcr2ImageProcessor(size=_SQUARE),
        video_processor=tf.InternVLVideoProcessor(),
        tokenizer=words,
        image_seq_length=4,
        chat_template=template,
    )
    return _save(folder, tf.InternVLForConditionalGeneration, config, processor)


def save_qwen2_audio(folder, sampling_rate=16000, seconds=2):
    words = tokenizer()
    config = tf.Qwen2AudioConfig(
        text_config=_text(words) | {"model_type": "qwen2"},
        audio_config=_audio(seconds) | {"model_type": "qwen2_audio_encoder"},
        audio_token_index=words.audio_token_id,
    )
    processor = tf.Qwen2AudioProcessor(
        feature_extractor=_extractor(sampling_rate, seconds),
        tokenizer=words,
        chat_template=chat_template(["audio"]),
    )
    return _save(folder, tf.Qwen2AudioForConditionalGeneration, config, processor)


def save_qwen2_5_omni(folder):
    """Saved as the published checkpoints are, with the thinker inside the model that speaks."""
    words = tokenizer()
    thinker = {
        "text_config": _text(words, three_axes=True),
        "vision_config": _vision(fullatt_block_indexes=[0]),
        "audio_config": _audio() | {"output_dim": 32},
        "image_token_index": words.image_token_id,
        "video_token_index": words.video_token_id,
        "audio_token_index": words.audio_token_id,
        "vision_start_token_id": words.vision_bos_token_id,
        "audio_start_token_id": words.audio_bos_token_id,
        "audio_end_token_id": words.audio_eos_token_id,
    }
    config = tf.Qwen2_5OmniConfig(thinker_config=thinker, enable_audio_output=False)
    processor = tf.Qwen2_5OmniProcessor(
        image_processor=tf.Qwen2VLImageProcessor(),
        video_processor=tf.Qwen2VLVideoProcessor(),
        feature_extractor=_extractor(16000),
        tokenizer=words,
        chat_template=chat_template(PLACEHOLDERS),
    )
    return _save(folder, tf.Qwen2_5OmniForConditionalGeneration, config, processor)


def save_qwen3_omni(folder):
    words = tokenizer()
    experts = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 16}
    thinker = {
        "text_config": _text(words, three_axes=True) | experts,
        "vision_config": _vision(deepstack_visual_indexes=[0], num_position_embeddings=16),
        "audio_config": _audio() | {"output_dim": 32, "downsample_hidden_size": 4},
        "audio_token_id": words.audio_token_id,
        "audio_start_token_id": words.audio_bos_token_id,
        **_vision_ids(words),
    }
    config = tf.Qwen3OmniMoeConfig(thinker_config=thinker, enable_audio_output=False)
    processor = tf.Qwen3OmniMoeProcessor(
        image_processor=tf.Qwen2VLImageProcessor(patch_size=16),
        video_processor=tf.Qwen2VLVideoProcessor(patch_size=16),
        feature_extractor=_extractor(16000),
        tokenizer=words,
        chat_template=chat_template(PLACEHOLDERS),
    )
    return _save(folder, tf.Qwen3OmniMoeForConditionalGeneration, config, processor)


def save_whisper(folder, multilingual=True):
    """Its vocabulary ends as Whisper's does, in a time mark for every 0.02 s."""
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    words = tf.WhisperTokenizer(vocab={text: i for i, text in enumerate(letters)}, merges=[])
    controls = ["startoftranscript", "en", "fr", "transcribe", "nospeech", "notimestamps"]
    words.add_tokens([f"<|{name}|>" for name in controls], special_tokens=True)
    words.add_tokens([f"<|{tick * 0.02:.2f}|>" for tick in range(1501)])
    start, en, fr, transcribe, _, no_marks = (words.vocab[f"<|{name}|>"] for name in controls)
    ids = dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), words.eos_token_id)
    config = tf.WhisperConfig(
        vocab_size=len(words),
        **_audio() | {"max_source_positions": 1500},
        decoder_layers=1,
        decoder_attention_heads=2,
        decoder_ffn_dim=16,
        decoder_start_token_id=start,
        begin_suppress_tokens=None,
        **ids,
    )
    processor = tf.WhisperProcessor(tf.WhisperFeatureExtractor(feature_size=16), words)
    _save(folder, tf.WhisperForConditionalGeneration, config, processor)
    tf.GenerationConfig(
        decoder_start_token_id=start,
        no_timestamps_token_id=no_marks,
        is_multilingual=multilingual,
        lang_to_id={"<|en|>": en, "<|fr|>": fr},
        task_to_id={"transcribe": transcribe},
        **ids,
    ).save_pretrained(folder)
    return folder


def _text(words, three_axes=False):
    settings = {
        "vocab_size": len(words),
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 2,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "max_position_embeddings": 2048,
        "bos_token_id": None,
        "eos_token_id": words.eos_token_id,
        "pad_token_id": None,
        "tie_word_embeddings": False,
    }
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [4, 2, 2]}
    return settings | ({"rope_parameters": rope} if three_axes else {})


def _vision(**settings):
    sizes = {"hidden_size": 32, "intermediate_size": 32, "out_hidden_size": 32}
    return {"depth": 1, "num_heads": 2, **sizes, **settings}


def _square_vision():
    sizes = {"hidden_size": 32, "intermediate_size": 32, "image_size": 32, "patch_size": 8}
    return {"num_hidden_layers": 1, "num_attention_heads": 2, **sizes}


def _marked(placeholder, **media_tokens):
    """A tokenizer and a template for a model with its own way to mark an image."""
    template = chat_template(["image"], placeholders={"image": placeholder})
    return tokenizer(media_tokens=media_tokens), template


def _vision_ids(words):
    return {
        "image_token_id": words.image_token_id,
        "video_token_id": words.video_token_id,
        "vision_start_token_id": words.vision_bos_token_id,
        "vision_end_token_id": words.vision_eos_token_id,
    }


def _audio(seconds=2):
    return {
        "num_mel_bins": 16,
        "d_model": 16,
        "encoder_layers": 1,
        "encoder_attention_heads": 2,
        "encoder_ffn_dim": 16,
        "max_source_positions": 50 * seconds,
    }


def _extractor(sampling_rate, seconds=2):
    return tf.WhisperFeatureExtractor(
        feature_size=16,
        sampling_rate=sampling_rate,
        hop_length=sampling_rate // 100,
        chunk_length=seconds,
    )


def _save(folder, model_class, config, processor):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = model_class(config)
        # At the usual scale attention is nearly uniform, and a wrong position would go unseen.
        for parameter in model.parameters():
            if parameter.ndim > 1:
                torch.nn.init.normal_(parameter, std=0.2)
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder
