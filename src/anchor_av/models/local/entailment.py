"""`hf/` judges that classify entailment, such as facebook/bart-large-mnli."""

from collections.abc import Sequence
from typing import Any

from transformers import AutoModelForSequenceClassification, AutoTokenizer

from anchor_av.core.requests import Reply, Request, Usage
from anchor_av.models.base import CallError, Model, ModelConfig, Profile
from anchor_av.models.local import loading
from anchor_av.models.local.batching import Batcher
from anchor_av.models.local.chat import LocalModel
from anchor_av.models.local.context import too_long
from anchor_av.models.local.hub import Checkpoint
from anchor_av.models.local.loading import LocalNetwork, find_settings

_BATCH_SIZE = 8
# Pairs share a pass only with those of about their length, since padding costs as much as text.
_LENGTH_STEP = 8


def open_judge(name: str, config: ModelConfig) -> Model:
    """Return an entailment model if the checkpoint has that label, and otherwise a chat model."""
    checkpoint, settings = find_settings(config)
    if "entailment" in _labels(settings):
        return EntailmentModel(name, config, checkpoint, settings)
    return LocalModel(name, config)


class EntailmentModel(Model):
    """Takes a premise and a hypothesis, and replies with the probability of each label."""

    def __init__(
        self, name: str, config: ModelConfig, checkpoint: Checkpoint, settings: Any
    ) -> None:
        super().__init__(name, config)
        self._tokenizer = loading.load_settings(AutoTokenizer, checkpoint)
        self._network = LocalNetwork(
            config, checkpoint, AutoModelForSequenceClassification, settings
        )
        self._labels = _labels(settings)
        self.profile = Profile(
            inputs=frozenset({"text"}),
            identity=self._network.identity,
            local=True,
            batch_size=config.batch_size or _BATCH_SIZE,
            deterministic=True,
            entails=True,
        )
        self._batcher = Batcher(name, self.profile.batch_size)

    def generate(self, request: Request) -> Reply:
        if [type(part) for part in request.parts] != [str, str]:
            raise CallError(f"{self.name} takes a premise and a hypothesis, and nothing else.")
        with loading.inference(self.name, self._network.device):
            return self._batcher.serve(lambda: self._answer(request))

    def close(self) -> None:
        with self._batcher.emptied():
            self._network.close()

    def _answer(self, request: Request) -> Reply:
        # A reply that holds "</s>" must not end its own half of the pair.
        pair = self._tokenizer(*request.parts, split_special_tokens=True)
        length = len(pair["input_ids"])
        if length > self._tokenizer.model_max_length:
            raise too_long(length, self._tokenizer.model_max_length)
        (shared,) = self._batcher.share([pair], length // _LENGTH_STEP, self._classify)
        probabilities = dict(zip(self._labels, shared or self._classify([pair])[0], strict=True))
        return Reply(
            status="answered",
            text=max(probabilities, key=probabilities.__getitem__),
            probabilities=probabilities,
            usage=Usage(input=length),
        )

    def _classify(self, pairs: Sequence[Any]) -> list[list[float]]:
        inputs = self._tokenizer.pad(list(pairs), return_tensors="pt")
        with self._network.running() as model:
            logits = model(**self._network.placed(inputs)).logits.float()
        if not logits.isfinite().all():
            raise loading.not_a_number()
        probabilities: list[list[float]] = logits.softmax(-1).tolist()
        return probabilities


def _labels(settings: Any) -> list[str]:
    return [label.lower() for _, label in sorted((settings.id2label or {}).items())]
