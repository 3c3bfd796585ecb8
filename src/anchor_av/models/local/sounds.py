"""The name of a sound, from an audio classifier such as AST."""

from typing import Any

import numpy as np
import transformers

from anchor_av.core.errors import SetupError
from anchor_av.core.requests import Reply, Request, Sound, Usage
from anchor_av.media.sound import SAMPLE_RATE, decode_wav
from anchor_av.models.base import CallError, Model, ModelConfig, Profile
from anchor_av.models.local.hub import Checkpoint
from anchor_av.models.local.loading import LocalNetwork, find_settings, load_settings

_THRESHOLD = 0.3
# A click is shorter than the window that features are taken from.
_FEWEST_SAMPLES = SAMPLE_RATE // 2


def open_classifier(name: str, config: ModelConfig) -> Model | None:
    """Return None if the checkpoint is anything else, such as a chat model."""
    checkpoint, settings = find_settings(config)
    classes: Any = transformers.MODEL_FOR_AUDIO_CLASSIFICATION_MAPPING
    found = classes.get(type(settings), None)
    if found is None or found.__name__ not in (settings.architectures or ()):
        return None
    network = LocalNetwork(config, checkpoint, found, settings)
    return SoundClassifier(name, config, checkpoint, network)


class SoundClassifier(Model):
    """Takes one `Sound`, and replies with its class. The reply is empty if it is unsure."""

    def __init__(
        self, name: str, config: ModelConfig, checkpoint: Checkpoint, network: LocalNetwork
    ) -> None:
        super().__init__(name, config)
        self._network = network
        self._features = load_settings(transformers.AutoFeatureExtractor, checkpoint)
        if self._features.sampling_rate != SAMPLE_RATE:
            raise SetupError(f"{name} does not take sound at 16 kHz. Choose a model that does.")
        identity = {**network.identity, "threshold": _THRESHOLD}
        self.profile = Profile(frozenset({"audio"}), identity, local=True, deterministic=True)

    def generate(self, request: Request) -> Reply:
        if len(request.parts) != 1 or not isinstance(sound := request.parts[0], Sound):
            raise CallError(f"{self.name} names one sound and takes nothing else.")
        samples = decode_wav(sound.wav)
        usage = Usage(seconds=len(samples) / SAMPLE_RATE)
        samples = np.pad(samples, (0, max(0, _FEWEST_SAMPLES - len(samples))))
        with self._network.running() as model:
            inputs = self._features(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt")
            logits = model(**self._network.placed(inputs)).logits[0].float()
            chances = logits.sigmoid() if self._is_multi_label() else logits.softmax(0)
            chance, label = chances.max().item(), model.config.id2label[chances.argmax().item()]
        if not chance >= _THRESHOLD:
            return Reply(status="empty", usage=usage)
        return Reply(status="answered", text=label, usage=usage)

    def close(self) -> None:
        self._network.close()

    def _is_multi_label(self) -> bool:
        # AST learnt AudioSet, where sounds overlap, and its checkpoints do not say so.
        settings = self._network.settings
        if settings.problem_type is None:
            return bool(settings.model_type == "audio-spectrogram-transformer")
        return bool(settings.problem_type == "multi_label_classification")
