"""From a segmenter's name to its detector and its tracker."""

from collections.abc import Mapping
from dataclasses import dataclass

from anchor_av.core.errors import SetupError
from anchor_av.extras import missing_extra
from anchor_av.models.base import ModelConfig
from anchor_av.models.segmenting.base import Detector, Tracker

LIGHT = "hf/facebook/detr-resnet-50+hf/facebook/sam2.1-hiera-tiny"
OTHER_WAYS = (
    f"The light path needs no account and runs on a CPU: --segmenter {LIGHT}. "
    "With --segmenter none, the drafting model's own boxes are kept."
)


@dataclass(frozen=True)
class Segmenter:
    """Without a `detector`, only what is marked by a box or a click can be followed."""

    detector: Detector | None
    tracker: Tracker

    def close(self) -> None:
        if self.detector:
            self.detector.close()
        self.tracker.close()


def open_segmenter(
    name: str, configured: Mapping[str, ModelConfig], device: str | None = None
) -> Segmenter:
    # `name` is SAM3, DETECTOR+TRACKER or a tracker: each `hf/NAME`, or from `anchor.toml`.
    parts = [name] if name in configured else name.split("+")
    configs = [configured.get(part) or ModelConfig(model=part) for part in parts]
    if len(configs) > 2 or any(c.provider != "hf" or not c.model_id for c in configs):
        raise SetupError(f"Unknown segmenter {name!r}. Use hf/NAME, or two of those. {OTHER_WAYS}")
    configs = [c.model_copy(update={"device": device or c.device}) for c in configs]
    try:
        # First, because it has to set up torch before that is imported.
        import anchor_av.models.local  # noqa: F401
        from anchor_av.models.segmenting.networks import LocalTracker, open_detector
    except ModuleNotFoundError as error:
        missing = missing_extra(f"The segmenter {name}", "local")
        raise SetupError(f"{missing}\nOr do without: --segmenter none.") from error
    try:
        tracker = LocalTracker(configs[-1])
        detects = len(configs) == 2 or tracker.has_detector
        return Segmenter(open_detector(configs[0]) if detects else None, tracker)
    except SetupError as error:
        if name == LIGHT:
            raise
        raise SetupError(f"{error}\n{OTHER_WAYS}") from error
