"""Whether Whisper understands the built-in speech of `anchor synth art`.

    python benchmarks/art_speech.py questions | sentences | languages

Decoding is greedy, with no prompt. For word error rates, utterances are shuffled and joined into
passages that fit Whisper's window. Words are compared after its own English normaliser, which drops
case and punctuation and writes numbers as digits. For languages, each utterance is heard alone.
"""

import argparse
from collections import Counter
from random import Random

import numpy as np
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor

from anchor_av.benchmarks.art.synth.manifest import read_bank
from anchor_av.benchmarks.art.synth.recordings import Recordings
from anchor_av.benchmarks.art.synth.templates import TEMPLATES
from anchor_av.media.sound import SAMPLE_RATE

MODEL = "openai/whisper-base"
PASSAGE_SECONDS = 27
PAUSE_SECONDS = 0.6


class Whisper:
    def __init__(self):
        self.processor = WhisperProcessor.from_pretrained(MODEL)
        self.model = WhisperForConditionalGeneration.from_pretrained(MODEL).eval()

    def features(self, samples):
        levelled = samples * 0.1 / samples.std()
        found = self.processor(levelled, sampling_rate=SAMPLE_RATE, return_tensors="pt")
        return found.input_features

    def text(self, samples):
        tokens = self.model.generate(self.features(samples), language="en")
        return self.processor.batch_decode(tokens, skip_special_tokens=True)[0].strip()

    def words(self, text):
        return self.processor.tokenizer.normalize(text).split()

    def language(self, samples):
        return self.processor.decode(self.model.detect_language(self.features(samples)))[2:-2]


def edits(said, heard):
    row = list(range(len(heard) + 1))
    for i, word in enumerate(said, 1):
        above, row = row, [i]
        for j, other in enumerate(heard, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (word != other)))
    return row[-1]


def questions(bank):
    """Each template with every value of its deciding slot, and every other value at least once."""
    covered = set()
    for template in TEMPLATES:
        for key in range(200):
            draw = template.draw(bank, str(key), 1000)
            for choice in draw.scenes:
                values = {(template.name, choice), *draw.slots.values()}
                if not values <= covered:
                    covered |= values
                    yield template.question.format(choice=choice, **draw.slots)


def passages(utterances, samples_of):
    Random(0).shuffle(utterances)
    texts, parts = [], []
    for utterance in utterances:
        samples = samples_of(utterance)
        samples = np.pad(samples / samples.std(), round(PAUSE_SECONDS / 2 * SAMPLE_RATE))
        if sum(map(len, parts)) + len(samples) > PASSAGE_SECONDS * SAMPLE_RATE:
            yield texts, np.concatenate(parts)
            texts, parts = [], []
        texts.append(getattr(utterance, "text", utterance))
        parts.append(samples)
    yield texts, np.concatenate(parts)


def word_error_rate(whisper, utterances, samples_of):
    counts = Counter()
    for texts, samples in passages(list(utterances), samples_of):
        text, heard = " ".join(texts), whisper.text(samples)
        wrong = edits(whisper.words(text), whisper.words(heard))
        counts.update(utterances=len(texts), words=len(whisper.words(text)), errors=wrong)
        print(f"{wrong}  {text}" + (f"\n-> {heard}" if wrong else ""), flush=True)
    print(f"{dict(counts)}: word error rate {counts['errors'] / counts['words']:.2%}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["questions", "sentences", "languages"])
    what, recordings, whisper = parser.parse_args().what, Recordings(), Whisper()
    bank = read_bank(None, recordings)
    if what == "questions":
        word_error_rate(whisper, questions(bank), recordings.question)
    elif what == "sentences":
        # Every text once. The voices take turns.
        texts = list(dict.fromkeys(clip.text for clip in bank.english))
        voices = list(dict.fromkeys(clip.speaker for clip in bank.english))
        clips = (c for c in bank.english if voices[texts.index(c.text) % len(voices)] == c.speaker)
        word_error_rate(whisper, clips, recordings.of)
    else:
        for clip in bank.foreign:
            print(clip.source, whisper.language(recordings.of(clip)), clip.text, flush=True)


if __name__ == "__main__":
    with torch.inference_mode():
        main()
