"""The records that a run stores: what was shown, the replies, their scores and their audits."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from pydantic import Field

from anchor_av.core.digests import stored_as
from anchor_av.core.geometry import BoxConvention, Size
from anchor_av.core.items import Line, Record
from anchor_av.core.references import Modality
from anchor_av.core.requests import Reply, Status
from anchor_av.core.settings import Delivery, Rules
from anchor_av.core.spans import Span
from anchor_av.core.views import Example, Paint, Soundtrack

Facet = Literal["correct", "answer", "hallucination", "divergence"]
# Two other questions for a judge: whether a reply is relevant and, if so, right; or, for a reply
# that is known to be irrelevant, only in what way.
Rubric = Literal["relevance", "kind"]
Matter = Facet | Rubric
# Why a reply does not answer the question. The first seven are from Christop et al. (EACL 2026).
# `wording` is an answer in a form that the protocol does not accept.
Irrelevance = Literal[
    "no audio",
    "transcription",
    "speaker",
    "no question",
    "random",
    "speculation",
    "language",
    "wording",
    "empty",
    "unsorted",
]
Citing = Literal["cited", "nothing", "unreadable"]
Finding = Literal[
    "grounded", "cites elsewhere", "unsupported", "cites nothing", "unreadable", "not shown"
]
# Why a score that applies to a reply has no value.
Unscored = Literal[
    "call failed",
    "cut off",
    "filtered",
    "verdict failed",
    "withheld",
    "no text",
    "box convention",
    "not measured",
]
# How a number is bounded and printed. `points` is a difference of two percentages.
Unit = Literal["percent", "points", "ratio", "rating", "count", "number"]

# Raise this when the same replies would get other scores. Older runs are then scored again.
SCORING_VERSION = 2


class Shown(Record):
    """What a model was really given. Times are seconds from the start of the media file."""

    window: Span
    # The media time that the model knew as zero.
    clock_origin: float = 0.0
    # In the order sent.
    frame_seconds: tuple[float, ...] = ()
    # What was done to each frame; empty if nothing was done to any.
    paints: tuple[Paint, ...] = ()
    frame_size: Size | None = None
    # How many frames the frame rate called for, before any limit thinned them.
    frames_wanted: int = 0
    # Whether the frames went as one video file.
    as_video: bool = False
    sound: Delivery = "none"
    audible: tuple[Span, ...] = ()
    muted: tuple[Span, ...] = ()
    soundtrack: Soundtrack | None = None
    # True if boxes or a mask were called for, and fell on nothing that was sent.
    missed: bool = False
    transcript: tuple[Line, ...] = ()
    # The convention in which boxes were asked for, if they were.
    boxes: BoxConvention | None = None
    # The item's options, in the order in which they were lettered.
    options: tuple[str, ...] = ()
    # The name of the user's function that changed the frames and the sound, if one did.
    changed_by: str | None = None
    # A solved item that went first.
    example: Example | None = None
    guided: bool = False
    prompt: str = ""
    # False for a reply made elsewhere: only its window, clock and box convention are known.
    recorded: bool = True


class Chunk(Record):
    """One part of a long clip, and the model's notes on it."""

    window: Span
    prompt: str
    reply: Reply


class Response(Record):
    """All that came of asking one question once. `shown` is None if nothing could be shown."""

    reply: Reply
    shown: Shown | None = None
    chunks: tuple[Chunk, ...] = ()


@stored_as("Case", "facet", "question", "reference", "reply", "clock_origin", "rubric")
@dataclass(frozen=True)
class Case:
    """One question for a judge: how does `reply` compare with `reference` on this facet?"""

    facet: Facet
    question: str
    reference: str
    reply: str
    # Where the reply's clock starts on the reference's.
    clock_origin: float = 0.0
    rubric: Rubric | None = None
    # `question` lists them too, so they are no part of the key.
    options: tuple[str, ...] = field(default=(), compare=False)

    @property
    def matter(self) -> Matter:
        return self.rubric or self.facet

    @property
    def templates(self) -> tuple[str, str]:
        """Name the question's template, and the one that starts a local judge's turn."""
        return f"judge-{self.matter}", "judge-local"


class Verdict(Record):
    """One judge's finding on one facet. `value` is None if there was none; `reason` says why."""

    judge: str
    facet: Matter
    value: float | None
    reason: str = ""
    raw: str = ""
    probabilities: dict[str, float] | None = None
    # Why the reply is no answer to the question, if a rubric asked that. `value` is then 0.
    irrelevance: Irrelevance | None = None
    # How the judge came out of its trial on planted faults; None if it had none.
    vetting: Literal["passed", "withheld", "waived"] | None = None

    @property
    def failed(self) -> bool:
        """Whether it is missing, and asking again could bring it."""
        return self.value is None and self.vetting != "withheld"


class Testimony(Record):
    """What a witness made of a reply's citations. `verdict` is None if a call failed."""

    verdict: Literal["supported", "unsupported", "undecided"] | None
    reason: str
    # Whether the control would have been supported, had the reply cited it instead.
    control_supported: bool = False


class Scorecard(Record):
    """The scores of one reply. A name in neither `scores` nor `unscored` does not apply."""

    status: Status
    # Why the reply has no score: the call failed, or a cap or a filter came before the answer.
    failure: str = ""
    # False if the item lacks the cue that the row's condition is about.
    has_cue: bool = True
    final_answer: str | None = None
    # Among the item's own options.
    choice: int | None = None
    # Where the chosen option and the right one stood, as they were lettered for the model.
    chosen_place: int | None = None
    right_place: int | None = None
    # A delivered reply that gives no answer.
    unparsed: bool = False
    citing: Citing | None = None
    finding: Finding | None = None
    testimony: Testimony | None = None
    scores: dict[str, float] = Field(default_factory=dict)
    unscored: dict[str, Unscored] = Field(default_factory=dict)
    verdicts: tuple[Verdict, ...] = ()
    # Whether the reference has evidence after the end of the media.
    late_evidence: bool = False

    @property
    def lost(self) -> bool:
        """Whether the reply has no score, through no fault of the model's."""
        return self.status == "failed" or bool(self.failure)


class Setup(Record):
    """The settings as they work out for one model, given its protocol and its abilities."""

    # The model's endpoint or revision, and its sampling parameters.
    identity: dict[str, Any]
    guided: bool
    sound: Delivery
    transcriber: dict[str, Any] | None
    fps: float
    max_frames: int
    max_side: int
    # None if no clip is too long for one request.
    chunk_seconds: float | None
    chunk_from: float | None
    clock: Literal["media", "segment"]
    boxes: BoxConvention | None
    # Whether frames go as one video file, and whether native sound goes inside it.
    as_video: bool = False
    sound_in_video: bool = False
    # The rate above which the model would skip frames of a video.
    max_fps: float | None = None
    # Whether each frame is the key frame nearest to its moment.
    key_frames: bool = False
    # Whether `max_frames` are sent whatever the clip's length.
    exact_frames: bool = False
    # How often the model has been asked afresh in this folder. See `running/versions.py`.
    generation: int = 0


class Arm(Record):
    """One model under one condition: a row of the leaderboard."""

    model: str
    condition: str
    repeats: int
    seed: int = 0
    shuffled: bool = False
    # Each repeat is asked once for each rotation of the options: of n options, row `repeat` r is
    # repeat r // n with the options moved r % n places on.
    circular: bool = False
    # None for replies that were made elsewhere.
    setup: Setup | None
    # What it takes to open the models again: the command's overrides, the transcriber's name.
    overrides: dict[str, Any] = Field(default_factory=dict)
    transcriber: str | None = None
    # The parameters in the setup's `identity` that the model takes no notice of.
    ignored: tuple[str, ...] = ()
    # In a sweep, `model` also gives the number of frames, and this is the model's own name.
    swept_model: str | None = None
    # For a condition that is the user's function, the key of its code.
    change: str | None = None

    @property
    def model_name(self) -> str:
        return self.swept_model or self.model

    def in_generation(self, generation: int) -> Self:
        setup = self.setup and self.setup.model_copy(update={"generation": generation})
        return self.model_copy(update={"setup": setup})


class Witness(Record):
    """The second model, which is shown only what a reply cited."""

    model: str
    # The key of its identity and its prompt.
    key: str
    hears: bool
    max_frames: int
    max_side: int


class ScoreLabel(Record):
    """How tables show a score. One that is not `listed` is only in a benchmark's own tables."""

    title: str
    unit: Unit
    # The key of a user's function, so that two versions of it are not compared.
    code: str = ""
    listed: bool = True


class OwnProtocol(Record):
    """Enough of a user's protocol to report and score its run without the user's code."""

    prompt: str
    template: str
    note: str
    asks_evidence: bool
    asks_boxes: bool
    # Whether it has a scorer of its own, without which the run cannot be scored again.
    has_scorer: bool


class RunInfo(Record):
    """What a run is made of."""

    toolkit_version: str
    data: str
    protocol: str
    # The key of the prompts in use, and the names of those that the user replaced.
    prompts: str
    replaced_prompts: tuple[str, ...] = ()
    arms: tuple[Arm, ...]
    # Records of the data file that could not be read, as messages.
    set_aside: tuple[str, ...] = ()
    # Which part of a run this is, and of how many, until the parts are merged.
    shard: tuple[int, int] | None = None
    # For a shard, the key of the items of all shards.
    scope: str = ""
    judges: tuple[str, ...] = ()
    # The key of the judges' identities and rubrics, and the rubrics that the user replaced.
    panel: str = ""
    replaced_rubrics: tuple[str, ...] = ()
    # The family of each model and judge, by name.
    families: dict[str, str] = Field(default_factory=dict)
    rules: Rules = Rules()
    witness: Witness | None = None
    # For each model whose boxes fit another convention far better than the declared one, that one.
    box_conventions: dict[str, BoxConvention] = Field(default_factory=dict)
    scoring_version: int = 1
    # None for a built-in protocol.
    own_protocol: OwnProtocol | None = None
    # The name of the user's benchmark, if one was given.
    own_benchmark: str | None = None
    # The name of the function that read the answers, if it is not ours.
    parser: str | None = None
    # The metrics of the user and of the items' benchmarks, by name.
    metrics: dict[str, ScoreLabel] = Field(default_factory=dict)

    @property
    def scoring(self) -> dict[str, Any]:
        """The fields that scoring sets, which outlive a change to what is asked."""
        names = ("judges", "panel", "replaced_rubrics", "rules", "witness", "metrics")
        return {name: getattr(self, name) for name in names}

    @property
    def imported(self) -> bool:
        """Whether the replies were made elsewhere."""
        return any(arm.setup is None for arm in self.arms)


TrialKind = Literal[
    "cited hidden", "control hidden", "cited kept", "control kept", "blind", "repeat", "all hidden"
]
Outcome = Literal["same", "changed", "refused", "failed"]
AuditVerdict = Literal[
    "relied on", "redundant", "wrong reasons", "prior-driven", "too wide to test", "inconclusive"
]
TRIAL_KINDS: tuple[TrialKind, ...] = get_args(TrialKind)
AUDIT_VERDICTS: tuple[AuditVerdict, ...] = get_args(AuditVerdict)


class Trial(Record):
    """The question asked once more. `recipe` is the key of its response."""

    kind: TrialKind
    recipe: str
    outcome: Outcome
    # The answer given, or why the trial failed.
    answer: str = ""
    # Where the audited answer stood among this trial's options. Trials that were stored without
    # it all had the run's order, and it matters only that their places are equal.
    place: int = 0


class AuditTerms(Record):
    """How an audit was made. `margin` is the share of trials from which something is usual."""

    # None if each reply is asked until its verdict is sure.
    repeats: int | None
    seed: int
    margin: float
    judges: tuple[str, ...]


class Audit(Record):
    """`verdict` is None if trials that it needs failed."""

    verdict: AuditVerdict | None
    reason: str
    terms: AuditTerms
    trials: tuple[Trial, ...] = ()
    # The modalities in which the reply cites so much that no control of equal size fits beside it.
    too_wide: tuple[Modality, ...] = ()
    # The probability of the verdict, given the trials. None if the trials do not settle it.
    confidence: float | None = None


def share(audit: Audit, kind: TrialKind, *outcomes: Outcome) -> float | None:
    """Return how often trials of a kind came out in one of these ways. None if all failed.

    Only the trials that were fixed beforehand count. Whether more are asked depends on how those
    came out, so a share of all of them would be biased.
    """
    seen = [t.outcome for t in audit.trials if t.kind == kind and t.outcome != "failed"]
    seen = seen[: audit.terms.repeats or 1]
    return sum(outcome in outcomes for outcome in seen) / len(seen) if seen else None
