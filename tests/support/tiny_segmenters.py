"""Detectors, trackers and a sound classifier of the real classes, with tiny random weights."""

import string

import torch
import transformers as t

_LAYERS = {"hidden_size": 128, "intermediate_size": 64, "num_attention_heads": 2}
_ONE = {**_LAYERS, "num_hidden_layers": 1}
_SQUARE = {"height": 112, "width": 112}


def save_sam3(folder):
    """Laid out as facebook/sam3 is: one video model that holds a detector and a tracker."""
    backbone = {**_ONE, "image_size": 112, "pretrain_image_size": 112, "window_size": 4}
    vision = {
        "backbone_config": {**backbone, "model_type": "sam3_vit_model", "global_attn_indexes": [0]},
        "fpn_hidden_size": 128,
        "backbone_feature_sizes": [[32, 32], [16, 16], [8, 8]],
    }
    part, words = {**_LAYERS, "num_layers": 1}, _clip_words()
    detector = t.Sam3Config(
        vision_config=vision,
        text_config={**_ONE, "vocab_size": len(words), "max_position_embeddings": 32},
        geometry_encoder_config=part,
        detr_encoder_config=part,
        detr_decoder_config={**part, "num_queries": 4},
        mask_decoder_config={"hidden_size": 128, "num_attention_heads": 2},
    )
    tracker = t.Sam3TrackerVideoConfig(
        vision_config=vision,
        prompt_encoder_config={"hidden_size": 128},
        mask_decoder_config={"hidden_size": 128, "mlp_dim": 64, "num_attention_heads": 2},
        memory_attention_hidden_size=128,
        memory_attention_num_layers=1,
        memory_attention_feed_forward_hidden_size=128,
        memory_encoder_hidden_size=128,
        mask_downsampler_embed_dim=128,
        memory_fuser_embed_dim=128,
        memory_fuser_intermediate_dim=64,
    )
    tracker.image_size = 112
    torch.manual_seed(0)
    model = t.Sam3VideoModel(t.Sam3VideoConfig(detector_config=detector, tracker_config=tracker))
    # Sure that there is something, so that boxes and masks come out at all.
    for name, weights in model.named_parameters():
        if name.endswith(("presence_head.layer3.bias", "pred_obj_score_head.proj_out.bias")):
            weights.data.fill_(10)
        elif name.endswith(("scoring.text_proj.bias", "scoring.query_proj.bias")):
            weights.data.fill_(1)
    processor = t.Sam3VideoProcessor(
        t.Sam3ImageProcessor(size=_SQUARE), t.Sam2VideoVideoProcessor(size=_SQUARE), words
    )
    return _save(folder, model, processor)


def save_owlv2(folder):
    words = _clip_words()
    config = t.Owlv2Config(
        text_config={**_ONE, "vocab_size": len(words), "max_position_embeddings": 16},
        vision_config={**_ONE, "image_size": 112, "patch_size": 28},
        projection_dim=128,
    )
    torch.manual_seed(0)
    model = t.Owlv2ForObjectDetection(config)
    # With no offsets, each box is its own patch of the padded square.
    for weights in model.box_head.parameters():
        weights.data.zero_()
    model.class_head.logit_shift.weight.data.zero_()
    model.class_head.logit_shift.bias.data.fill_(10)
    return _save(folder, model, t.Owlv2Processor(t.Owlv2ImageProcessor(size=_SQUARE), words))


def save_grounding_dino(folder):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "dog"]
    config = t.GroundingDinoConfig(
        backbone_config=t.SwinConfig(
            embed_dim=8, depths=[1, 1], num_heads=[1, 1], window_size=2, out_indices=[1, 2]
        ),
        text_config={**_ONE, "model_type": "bert", "vocab_size": len(tokens)},
        d_model=64,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=64,
        decoder_ffn_dim=64,
        num_queries=4,
        num_feature_levels=2,
    )
    torch.manual_seed(0)
    processor = t.GroundingDinoProcessor(
        t.GroundingDinoImageProcessor(size={"shortest_edge": 64, "longest_edge": 96}),
        t.BertTokenizer(vocab={token: number for number, token in enumerate(tokens)}),
    )
    model = t.GroundingDinoForObjectDetection(config)
    # A score is the product of two normalised states. A shared offset makes it high.
    for module in model.modules():
        if isinstance(module, torch.nn.LayerNorm):
            module.bias.data.fill_(2)
    return _save(folder, model, processor)


def save_detr(folder):
    """It knows cats and dogs, and sees a dog in the middle of every picture."""
    config = t.DetrConfig(
        backbone_config=t.ResNetConfig(embedding_size=8, hidden_sizes=[8], depths=[1]),
        d_model=64,
        encoder_layers=1,
        decoder_layers=1,
        encoder_ffn_dim=64,
        decoder_ffn_dim=64,
        num_queries=3,
        id2label={0: "cat", 1: "dog"},
    )
    model = t.DetrForObjectDetection(config)
    for weights in (*model.bbox_predictor.parameters(), model.class_labels_classifier.weight):
        weights.data.zero_()
    model.class_labels_classifier.bias.data = torch.tensor([0.0, 10.0, 0.0])
    return _save(folder, model, t.DetrImageProcessor(size={"height": 48, "width": 64}))


def save_ast(folder, logits=(-3.0, 2.0, 1.9)):
    """It gives every sound these logits, for a bark, a beep and a bell."""
    labels = dict(enumerate(["Bark", "Beep", "Bell"]))
    model = t.ASTForAudioClassification(t.ASTConfig(**_ONE, max_length=64, id2label=labels))
    model.classifier.dense.weight.data.zero_()
    model.classifier.dense.bias.data = torch.tensor(logits)
    return _save(folder, model, t.ASTFeatureExtractor(max_length=64))


def _clip_words():
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    tokens = ["!", *letters, "<|startoftext|>", "<|endoftext|>"]
    return t.CLIPTokenizer(vocab={token: number for number, token in enumerate(tokens)}, merges=[])


def _save(folder, model, processor):
    model.save_pretrained(folder)
    processor.save_pretrained(folder)
    return f"hf/{folder}"
