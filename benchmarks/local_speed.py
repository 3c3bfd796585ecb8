"""A local model against plain transformers, on several questions about the same frames.

Usage: python benchmarks/local_speed.py CLIP [--frames N] [--questions N] [--tokens N] [--model ID]

The peer calls `generate` for one request at a time. Both sides get the same prompts and tensors,
with tiling off, and decode greedily. Loading the weights is left out. Each of our runs starts with
no features known.
"""

import argparse
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

from anchor_av.core.requests import Picture, Request
from anchor_av.media.frames import sample_frames
from anchor_av.media.pictures import encode_jpeg
from anchor_av.models.base import ModelConfig
from anchor_av.models.local.chat import LocalModel

# After our own package, which sets how torch's threads wait for both sides.
from transformers import AutoModelForImageTextToText, AutoProcessor  # isort: skip

QUESTIONS = (
    "Describe what happens in these frames.",
    "Describe the main subject in detail.",
    "Describe the background, from left to right.",
    "What changes between the first frame and the last? Explain.",
    "Where might this have been filmed, and why do you think so?",
    "Describe the light and the colours.",
    "Write a short story about this scene.",
    "What is likely to happen next? Give your reasons.",
)
WARM_UP = Request(("Say yes.",))


def make_requests(clip: Path, frames: int, questions: int) -> list[Request]:
    parts = []
    for frame in sample_frames(clip, range(frames)):
        parts += [f"At {frame.seconds:.1f}s:", Picture(encode_jpeg(frame.pixels), frame.seconds)]
    return [Request((*parts, question)) for question in QUESTIONS[:questions]]


def ours(config: ModelConfig, requests: list[Request]) -> tuple[float, list[str]]:
    with closing(LocalModel("ours", config)) as model:
        model.generate(WARM_UP)
        started = time.perf_counter()
        with ThreadPoolExecutor(model.profile.batch_size) as pool:
            replies = [reply.text for reply in pool.map(model.generate, requests)]
        return time.perf_counter() - started, replies


def peer(config: ModelConfig, requests: list[Request]) -> tuple[float, list[str]]:
    like = LocalModel("peer", config)
    model = AutoModelForImageTextToText.from_pretrained(
        config.model_id, dtype=like.profile.identity["dtype"], device_map=like._device
    )
    processor = AutoProcessor.from_pretrained(config.model_id)

    def answer(request: Request) -> str:
        inputs = like._prompter.encode(request.parts)
        inputs = {name: value.to(model.device) for name, value in inputs.items()}
        output = model.generate(**inputs, max_new_tokens=config.max_tokens, do_sample=False)
        written = output[0, inputs["input_ids"].shape[1] :]
        return processor.decode(written, skip_special_tokens=True).strip()

    answer(WARM_UP)
    started = time.perf_counter()
    replies = [answer(request) for request in requests]
    return time.perf_counter() - started, replies


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("clip", type=Path)
    parser.add_argument("--frames", type=int, default=4, help="one a second, from the start")
    parser.add_argument("--questions", type=int, default=8, choices=range(1, len(QUESTIONS) + 1))
    parser.add_argument("--tokens", type=int, default=24, help="the longest reply")
    parser.add_argument("--model", default="HuggingFaceTB/SmolVLM2-256M-Video-Instruct")
    given = parser.parse_args()
    requests = make_requests(given.clip, given.frames, given.questions)
    config = ModelConfig(model=f"hf/{given.model}", max_tokens=given.tokens)

    plain_seconds, expected = peer(config, requests)
    print(f"{given.questions} questions, {given.frames} frames, up to {given.tokens} tokens each")
    print(f"transformers, one at a time: {plain_seconds:.1f} s")
    for name, batch_size in (("Features reused", 1), ("Features reused, and batched", None)):
        seconds, replies = ours(config.model_copy(update={"batch_size": batch_size}), requests)
        same = sum(reply == plain for reply, plain in zip(replies, expected, strict=True))
        print(
            f"{name}: {seconds:.1f} s, {plain_seconds / seconds:.1f} times as fast; "
            f"{same} of {len(replies)} replies are the same"
        )


if __name__ == "__main__":
    main()
